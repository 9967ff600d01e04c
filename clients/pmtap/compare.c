/* pmtap compare: the figures of two runs, or of two sets of repeats, side by side. */
#include "print.h"
#include "record.h"
#include "summary.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_RUNS = 1000, HEADING = -1 /* the row above the first figure */ };

struct spread {
    double median, least, most; /* NaN if no run has the figure */
};

struct side {
    const char *folder;
    METRIC_VECTOR(struct run_outcome) runs;
    struct spread figures[FIGURES];
};

/* Percentages; NaN where none was given. */
static double general_threshold, thresholds[FIGURES];

static int take_threshold(struct cli *cli, const char *text, struct metric_error *err)
{
    const char *equals = strchr(text, '=');
    struct metric_span number = metric_span_of(equals ? equals + 1 : text);
    struct metric_span name = {text, equals ? equals - text : 0};
    double *threshold = equals ? NULL : &general_threshold;

    (void)cli;
    for (int i = 0; equals && i < FIGURES; i++)
        if (metric_span_is(name, figure_defs[i].key) || (i == ELAPSED && metric_span_is(name, "time")))
            threshold = &thresholds[i];
    if (!threshold)
        return metric_fail(err, -EINVAL,
                           "\"%.*s\" is not one of elapsed, cpu, cpu_user, cpu_system, peak_memory, allocations, "
                           "collections and gc_time",
                           METRIC_SPAN_ARGS(name));
    if (number.length && number.start[number.length - 1] == '%')
        number.length--;
    if (!metric_span_double(number, threshold) || !(*threshold >= 0) || isinf(*threshold))
        return metric_fail(err, -EINVAL, "\"%s\" needs a percentage, 0 or more", text);
    return 0;
}

static const struct cli_option options[] = {
    {0, "threshold", "LIMIT", "fail if a figure has grown by more than PERCENT, or FIGURE=PERCENT", CLI_CALL,
     .call = take_threshold},
    {0},
};

static const struct cli_program program = {
    "pmtap compare",
    "RUN_A RUN_B",
    "Show the time, CPU, peak memory, allocations and collections of two runs, and how they changed.",
    "pmtap compare before after\n"
    "pmtap compare --threshold 10 --threshold allocations=0.5 before after\n",
    options,
    CLI_FORMAT,
};

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct spread spread_of(const struct side *side, enum figure figure)
{
    double values[MOST_RUNS];
    size_t count = 0;

    for (size_t i = 0; i < side->runs.count; i++)
        if (!isnan(side->runs.items[i].figures[figure]))
            values[count++] = side->runs.items[i].figures[figure];
    if (count == 0)
        return (struct spread){NAN, NAN, NAN};
    qsort(values, count, sizeof *values, by_value);
    return (struct spread){(values[count / 2] + values[(count - 1) / 2]) / 2, values[0], values[count - 1]};
}

static bool holds_run(struct cli *cli, const char *folder)
{
    return access(metric_arena_format(&cli->arena, "%s/" RUN_FILE, folder), F_OK) == 0;
}

/* A command that failed early would look fast, so it cannot pass a threshold. */
static int add_run(struct cli *cli, struct side *side, const char *folder, bool judged, struct metric_error *err)
{
    struct run_outcome outcome;

    if (outcome_read(&outcome, folder, err) < 0)
        return err->code;
    if (outcome.status)
        cli_note(cli, "the command of %s exited with %d", folder, outcome.status);
    if (outcome.status && judged)
        cli->failed = true;
    METRIC_PUSH(side->runs, outcome);
    return 0;
}

static int load(struct cli *cli, struct side *side, bool judged, struct metric_error *err)
{
    bool single = holds_run(cli, side->folder);

    if (access(side->folder, R_OK | X_OK) < 0)
        return metric_fail_errno(err, "%s", side->folder);
    if (single && add_run(cli, side, side->folder, judged, err) < 0)
        return err->code;
    for (int i = 1; !single && i <= MOST_RUNS; i++) {
        const char *folder = metric_arena_format(&cli->arena, "%s/%d", side->folder, i);

        if (!holds_run(cli, folder))
            break;
        if (add_run(cli, side, folder, judged, err) < 0)
            return err->code;
    }
    if (side->runs.count == 0)
        return metric_fail(err, -ENOENT, "%s is not a run of pmtap: it has no " RUN_FILE, side->folder);
    for (int i = 0; i < FIGURES; i++)
        side->figures[i] = spread_of(side, i);
    return 0;
}

/* In percent. From zero, any growth is infinite. */
static double change_of(const struct side sides[2], enum figure figure)
{
    double a = sides[0].figures[figure].median;
    double b = sides[1].figures[figure].median;

    return a == b ? 0 : round((b - a) / a * 1e8) / 1e6;
}

static double threshold_of(enum figure figure)
{
    return isnan(thresholds[figure]) && figure_defs[figure].headline ? general_threshold : thresholds[figure];
}

static bool overlap(const struct side sides[2], enum figure figure)
{
    const struct spread *a = &sides[0].figures[figure];
    const struct spread *b = &sides[1].figures[figure];

    return a->least <= b->most && b->least <= a->most;
}

static const char *cell_of(struct cli *cli, const struct side *side, int figure)
{
    if (figure == HEADING && side->runs.count == 1)
        return side->folder;
    if (figure == HEADING)
        return metric_arena_format(&cli->arena, "%s (%zu runs)", side->folder, side->runs.count);

    const struct spread *spread = &side->figures[figure];
    if (side->runs.count == 1 || isnan(spread->median))
        return metric_arena_strdup(&cli->arena, figure_format(figure, spread->median).text);
    struct figure_text least = figure_format(figure, spread->least);
    struct figure_text most = figure_format(figure, spread->most);
    return metric_arena_format(&cli->arena, "%s (%.*s to %.*s)", figure_format(figure, spread->median).text,
                               (int)strcspn(least.text, " "), least.text, (int)strcspn(most.text, " "), most.text);
}

static bool is_shown(const struct side sides[2], enum figure figure)
{
    return !isnan(sides[0].figures[figure].median) || !isnan(sides[1].figures[figure].median);
}

static void print_change(const struct side sides[2], enum figure figure)
{
    double change = change_of(sides, figure);

    if (isfinite(change))
        printf("  %+8.1f%%", change);
    else
        printf("  %9s", isnan(change) ? "-" : "from 0");
    if (change > threshold_of(figure))
        printf("  over the threshold");
    if (change != 0 && overlap(sides, figure))
        printf("%s within the spread", change > threshold_of(figure) ? ", but" : " ");
}

static void print_text(struct cli *cli, const struct side sides[2])
{
    int widths[2] = {0};

    for (int figure = HEADING; figure < FIGURES; figure++)
        for (int i = 0; i < 2; i++)
            widths[i] = (int)fmax(widths[i], visible_width(cell_of(cli, &sides[i], figure)));
    for (int figure = HEADING; figure < FIGURES; figure++) {
        if (figure != HEADING && !is_shown(sides, figure))
            continue;
        printf("%-12s", figure == HEADING ? "" : figure_defs[figure].title);
        for (int i = 0; i < 2; i++)
            print_padded(cell_of(cli, &sides[i], figure), widths[i] + 3);
        if (figure == HEADING)
            printf("  %9s", "change");
        else
            print_change(sides, figure);
        putchar('\n');
    }
}

static void print_records(enum cli_format format, const struct side sides[2])
{
    struct record_writer out = {format};

    record_columns(&out, "figure,a,a_min,a_max,b,b_min,b_max,change_percent,over_threshold");
    for (int figure = 0; figure < FIGURES; figure++) {
        const struct spread *a = &sides[0].figures[figure];
        const struct spread *b = &sides[1].figures[figure];
        double change = change_of(sides, figure);

        if (!is_shown(sides, figure))
            continue;
        record_begin(&out);
        record_word(&out, "figure", figure_defs[figure].key);
        record_double(&out, "a", a->median);
        record_double(&out, "a_min", a->least);
        record_double(&out, "a_max", a->most);
        record_double(&out, "b", b->median);
        record_double(&out, "b_min", b->least);
        record_double(&out, "b_max", b->most);
        record_double(&out, "change_percent", change);
        record_bool(&out, "over_threshold", change > threshold_of(figure));
        record_end(&out);
    }
    record_writer_free(&out);
}

/* A threshold for this very figure needs it on both sides. The general one needs that only if one side has it. */
static bool is_required(const struct side sides[2], enum figure figure)
{
    if (!isnan(thresholds[figure]))
        return true;
    return !isnan(threshold_of(figure)) && is_shown(sides, figure);
}

static void judge(struct cli *cli, const struct side sides[2], enum figure figure)
{
    double before = sides[0].figures[figure].median;
    double after = sides[1].figures[figure].median;
    double change = change_of(sides, figure);
    double threshold = threshold_of(figure);

    if (isnan(change) && is_required(sides, figure)) {
        cli_note(cli, "%s has no figure for %s", isnan(before) ? sides[0].folder : sides[1].folder,
                 figure_defs[figure].key);
        cli->failed = true;
    } else if (change > threshold) {
        cli_note(cli, "%s grew from %s to %s, which is more than %g%%", figure_defs[figure].key,
                 figure_format(figure, before).text, figure_format(figure, after).text, threshold);
        cli->failed = true;
    }
}

static bool has_threshold(void)
{
    for (int i = 0; i < FIGURES; i++)
        if (!isnan(threshold_of(i)))
            return true;
    return false;
}

static int compare(struct cli *cli, struct side sides[2], struct metric_error *err)
{
    if (cli->operands.count != 2)
        return metric_fail(err, -EINVAL, "it needs the folders of two runs; see --help");
    for (size_t i = 0; i < 2; i++) {
        sides[i].folder = cli->operands.items[i];
        if (load(cli, &sides[i], has_threshold(), err) < 0)
            return err->code;
    }
    if (cli->format == CLI_TEXT_FORMAT)
        print_text(cli, sides);
    else
        print_records(cli->format, sides);
    for (int i = 0; i < FIGURES; i++)
        judge(cli, sides, i);
    return 0;
}

int compare_main(int argc, char **argv)
{
    struct side sides[2] = {{0}};
    struct metric_error err;
    struct cli cli;

    general_threshold = NAN;
    for (int i = 0; i < FIGURES; i++)
        thresholds[i] = NAN;
    cli_parse(&cli, &program, argc, argv);

    int rc = compare(&cli, sides, &err);
    free(sides[0].runs.items);
    free(sides[1].runs.items);
    return cli_finish(&cli, rc, &err);
}

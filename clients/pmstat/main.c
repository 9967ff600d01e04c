/* pmstat: one line for the whole of a machine, or of each of many. */
#include "cli.h"
#include "figures.h"
#include "print.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum { HEADER_LINES = 3, USUAL_SCREEN_LINES = 24, LEAST_NAME_WIDTH = 7 };

static bool extended, paced, ignored;

// clang-format off
static const struct cli_option options[] = {
    {'x', "xcpu",   NULL, "show waiting (wa) and stolen (st) time apart", CLI_FLAG, &extended},
    {'P', "pause",  NULL, "the same as --real-time", CLI_FLAG, &paced},
    {'l', "suffix", NULL, NULL, CLI_FLAG, &ignored}, /* PCP's choice of how to cut host names; we never do */
    {0},
};

static const struct {
    const char *key;
    int width;
} columns[FIGURES] = {
    [LOAD] = {"load", 8},
    [SWPD] = {"swpd", 7}, [FREE] = {"free", 7}, [BUFF] = {"buff", 7}, [CACHE] = {"cache", 7},
    [PI] = {"pi", 5}, [PO] = {"po", 5}, [BI] = {"bi", 5}, [BO] = {"bo", 5}, [IN] = {"in", 5}, [CS] = {"cs", 5},
    [US] = {"us", 4}, [SY] = {"sy", 4}, [ID] = {"id", 4}, [WA] = {"wa", 4}, [ST] = {"st", 4},
};
// clang-format on

static const struct cli_program program = {
    "pmstat",
    NULL,
    "Shows load, memory, swapping, disk blocks, interrupts, context switches and processor time.",
    "pmstat -t 1                          this machine, each second\n"
    "pmstat -h web1 -h web2 -h db:44421   three machines together\n"
    "pmstat -H hosts.txt --format csv     a fleet, for a spreadsheet\n",
    options,
    CLI_SOURCE | CLI_MANY | CLI_WINDOW | CLI_FORMAT,
    5 * METRIC_SECOND,
};

struct pmstat {
    struct cli *cli;
    int name_width; /* 0 with a single source */
    size_t rows_since_header;
    bool ever_answered;
};

static enum pmstat_figure figure_count(void)
{
    return extended ? FIGURES : WA;
}

/* Several sources take the room of the column for free memory, as in PCP. */
static bool is_shown(const struct pmstat *pmstat, enum pmstat_figure figure)
{
    if (figure == FREE)
        return pmstat->name_width == 0;
    return figure < figure_count();
}

/* A large figure is scaled down until it fits its column. Memory is in KiB, and has the wider one. */
static void print_figure(enum pmstat_figure figure, double value)
{
    bool is_memory = figure >= SWPD && figure <= CACHE;
    const char *suffixes = is_memory ? "mgt" : "KMG";
    double limit = is_memory ? 1e6 : 1e4;
    char suffix[2] = "";
    char text[96];

    if (!isfinite(value)) {
        snprintf(text, sizeof text, "?");
    } else if (figure == LOAD) {
        snprintf(text, sizeof text, "%.2f", value);
    } else {
        while (round(value) >= limit && *suffixes) {
            value /= is_memory ? 1024 : 1000;
            limit = is_memory ? 1e5 : 1e3; /* the suffix takes a digit's place */
            suffix[0] = *suffixes++;
        }
        snprintf(text, sizeof text, "%.0f%s", value, suffix);
    }
    printf(" %*s", columns[figure].width - 1, text);
}

static void print_header(struct pmstat *pmstat, int64_t time)
{
    bool has_names = pmstat->name_width > 0;
    int memory_width = has_names ? 21 : 28;
    int cpu_width = extended ? 20 : 12;

    printf("@ %s\n", metric_time_format(time, "%a %b %e %T %Y").text);
    if (has_names)
        print_padded("node", -pmstat->name_width);
    printf("%8s%*s%10s%10s%10s%*s\n", "loadavg", memory_width, "memory", "swap", "io", "system", cpu_width, "cpu");
    print_padded("", pmstat->name_width);
    for (enum pmstat_figure figure = 0; figure < FIGURES; figure++)
        if (is_shown(pmstat, figure))
            printf("%*s", columns[figure].width, figure == LOAD ? "1 min" : columns[figure].key);
    putchar('\n');
    pmstat->rows_since_header = 0;
}

static size_t rows_a_screen(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > HEADER_LINES + 1)
        return (size_t)size.ws_row - HEADER_LINES;
    return USUAL_SCREEN_LINES - HEADER_LINES;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool occurs_twice(const char *name, const char **sorted, size_t count)
{
    const char **found = bsearch(&name, sorted, count, sizeof *sorted, compare_texts);
    size_t at = (size_t)(found - sorted);

    if (at > 0 && strcmp(sorted[at - 1], name) == 0)
        return true;
    return at + 1 < count && strcmp(sorted[at + 1], name) == 0;
}

/* The name that each host gives itself; and its address too, where that alone would not tell it from another. */
static const char **name_hosts(const struct metric_round *round, struct metric_arena *arena)
{
    const char **names = metric_arena_alloc(arena, round->count, sizeof *names);
    const char **sorted = metric_arena_alloc(arena, round->count, sizeof *sorted);

    for (size_t i = 0; i < round->count; i++)
        sorted[i] = metric_context_about(round->readings[i].context)->hostname;
    qsort(sorted, round->count, sizeof *sorted, compare_texts);
    for (size_t i = 0; i < round->count; i++) {
        const struct metric_about *about = metric_context_about(round->readings[i].context);

        names[i] = about->hostname;
        if (occurs_twice(about->hostname, sorted, round->count))
            names[i] = metric_arena_format(arena, "%s@%s", about->hostname, about->origin);
    }
    return names;
}

static void print_row(const struct pmstat *pmstat, const char *name, const struct metric_sample *sample)
{
    double figures[FIGURES];

    if (pmstat->name_width)
        print_padded(name, -pmstat->name_width);
    if (sample->error) {
        fputs(sample->error == METRIC_ETIMEOUT ? "  not responding (" : "  no values (", stdout);
        print_visible(sample->message);
        puts(")");
        return;
    }
    figures_take(sample, extended, figures);
    for (enum pmstat_figure figure = 0; figure < FIGURES; figure++)
        if (is_shown(pmstat, figure))
            print_figure(figure, figures[figure]);
    putchar('\n');
}

static void print_table(struct pmstat *pmstat, const struct metric_round *round)
{
    struct metric_arena arena = {0};
    const char **names = name_hosts(round, &arena);
    int old_width = pmstat->name_width;

    for (size_t i = 0; round->count > 1 && i < round->count; i++) {
        int width = visible_width(names[i]);

        pmstat->name_width = MAX(pmstat->name_width, MAX(width, LEAST_NAME_WIDTH));
    }

    bool screen_is_full = pmstat->rows_since_header + round->count > rows_a_screen();
    if (round->number == 0 || pmstat->name_width != old_width || screen_is_full)
        print_header(pmstat, round->readings[0].sample->time);
    for (size_t i = 0; i < round->count; i++)
        print_row(pmstat, names[i], round->readings[i].sample);
    pmstat->rows_since_header += round->count;
    metric_arena_free(&arena);
}

static void write_heading(struct cli *cli)
{
    const char *names = "time,host,source";

    for (enum pmstat_figure figure = 0; figure < figure_count(); figure++)
        names = metric_arena_format(&cli->arena, "%s,%s", names, columns[figure].key);
    record_columns(&cli->out, metric_arena_format(&cli->arena, "%s,error", names));
}

static void write_record(struct record_writer *out, const struct metric_reading *reading)
{
    const struct metric_about *about = metric_context_about(reading->context);
    double figures[FIGURES];

    figures_take(reading->sample, extended, figures);
    record_begin(out);
    record_time(out, "time", reading->sample->time);
    record_text(out, "host", about->hostname);
    record_text(out, "source", about->origin);
    for (enum pmstat_figure figure = 0; figure < figure_count(); figure++)
        record_double(out, columns[figure].key, round(figures[figure] * 100) / 100);
    if (reading->sample->error)
        record_text(out, "error", reading->sample->message);
    record_end(out);
}

/* A host that has told its zone has answered, even if it has given no sample. */
static bool has_answered(const struct metric_reading *reading)
{
    return !reading->sample->error || metric_context_about(reading->context)->zone;
}

static int print_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    struct pmstat *pmstat = state;

    (void)err;
    for (size_t i = 0; i < round->count; i++)
        if (has_answered(&round->readings[i]))
            pmstat->ever_answered = true;
    if (pmstat->cli->format == CLI_TEXT_FORMAT) {
        print_table(pmstat, round);
        return 0;
    }
    for (size_t i = 0; i < round->count; i++)
        write_record(&pmstat->cli->out, &round->readings[i]);
    return 0;
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct pmstat pmstat = {cli};

    if (paced)
        cli->paced = true;
    if (cli_open(cli, err) < 0)
        return err->code;
    write_heading(cli);
    if (cli_watch(cli, &figures_query, METRIC_PRIMED, print_round, &pmstat, err) < 0)
        return err->code;
    if (cli->contexts.count > 1 && !pmstat.ever_answered)
        return metric_fail(err, -EHOSTDOWN, "none of the hosts answered");
    return 0;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

/* pmstat: one line for the whole of a machine, or of each of many. */
#include "cli.h"
#include "figures.h"
#include "print.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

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
    const struct cli *cli;
    int name_width; /* 0 with a single source */
    size_t rows_since_header;
    bool ever_answered;
};

/* Several sources take the room of the column for free memory, as in PCP. */
static bool is_shown(const struct pmstat *pmstat, enum figure figure)
{
    return (figure < WA || extended) && (figure != FREE || pmstat->name_width == 0);
}

static struct metric_time_text spell(enum figure figure, double value)
{
    struct metric_time_text out = {"?"};
    bool memory = figure >= SWPD && figure <= CACHE;
    const char *suffixes = memory ? "mgt" : "KMG", *suffix = "";

    if (!isfinite(value))
        return out;
    for (double limit = memory ? 1e6 : 1e4; figure != LOAD && round(value) >= limit && *suffixes;
         limit = memory ? 1e5 : 1e3) {
        value /= memory ? 1024 : 1000;
        suffix = suffixes++;
    }
    snprintf(out.text, sizeof out.text, "%.*f%.1s", figure == LOAD ? 2 : 0, value, suffix);
    return out;
}

static void print_header(struct pmstat *pmstat, int64_t time)
{
    printf("@ %s\n", metric_time_format(time, "%a %b %e %T %Y").text);
    printf("%-*s%8s%*s%10s%10s%10s%*s\n%*s", pmstat->name_width, pmstat->name_width ? "node" : "", "loadavg",
           pmstat->name_width ? 21 : 28, "memory", "swap", "io", "system", extended ? 20 : 12, "cpu",
           pmstat->name_width, "");
    for (enum figure figure = 0; figure < FIGURES; figure++)
        if (is_shown(pmstat, figure))
            printf("%*s", columns[figure].width, figure == LOAD ? "1 min" : columns[figure].key);
    putchar('\n');
    pmstat->rows_since_header = 0;
}

static size_t rows_a_screen(void)
{
    struct winsize size;

    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 4 ? size.ws_row - 3U : 21;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The name that each host gives itself; and its address too, where that alone would not tell it from another. */
static const char **name_hosts(const struct metric_round *round, struct metric_arena *arena)
{
    const char **names = metric_arena_alloc(arena, round->count, sizeof *names);
    const char **sorted = metric_arena_alloc(arena, round->count, sizeof *sorted), **last = sorted + round->count - 1;

    for (size_t i = 0; i < round->count; i++)
        names[i] = sorted[i] = metric_context_about(round->readings[i].context)->hostname;
    qsort(sorted, round->count, sizeof *sorted, compare_texts);
    for (size_t i = 0; i < round->count; i++) {
        const char **at = bsearch(&names[i], sorted, round->count, sizeof *sorted, compare_texts);

        if ((at > sorted && strcmp(at[-1], *at) == 0) || (at < last && strcmp(at[1], *at) == 0))
            names[i] =
                metric_arena_format(arena, "%s@%s", *at, metric_context_about(round->readings[i].context)->origin);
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
    for (enum figure figure = 0; figure < FIGURES; figure++)
        if (is_shown(pmstat, figure))
            printf(" %*s", columns[figure].width - 1, spell(figure, figures[figure]).text);
    putchar('\n');
}

static void print_table(struct pmstat *pmstat, const struct metric_round *round)
{
    struct metric_arena arena = {0};
    const char **names = name_hosts(round, &arena);
    int old_width = pmstat->name_width;

    for (size_t i = 0; round->count > 1 && i < round->count; i++) {
        int width = visible_width(names[i]);
        pmstat->name_width = width > pmstat->name_width ? width : pmstat->name_width < 7 ? 7 : pmstat->name_width;
    }
    if (round->number == 0 || pmstat->name_width != old_width ||
        pmstat->rows_since_header + round->count > rows_a_screen())
        print_header(pmstat, round->readings[0].sample->time);
    for (size_t i = 0; i < round->count; i++)
        print_row(pmstat, names[i], round->readings[i].sample);
    pmstat->rows_since_header += round->count;
    metric_arena_free(&arena);
}

static void print_record(const struct metric_reading *reading, bool json)
{
    const struct metric_about *about = metric_context_about(reading->context);
    void (*print_text)(const char *) = json ? print_json : print_csv;
    double figures[FIGURES];

    figures_take(reading->sample, extended, figures);
    printf(json ? "{\"time\":\"%s\",\"host\":" : "%s,", metric_time_format_iso(reading->sample->time).text);
    print_text(about->hostname);
    fputs(json ? ",\"source\":" : ",", stdout);
    print_text(about->origin);
    for (enum figure figure = 0; figure < (extended ? FIGURES : WA); figure++) {
        printf(json ? ",\"%s\":" : ",", columns[figure].key);
        if (isfinite(figures[figure]))
            print_datum(METRIC_DOUBLE, (union metric_datum){.d = round(figures[figure] * 100) / 100});
        else
            print_text(NULL);
    }
    if (!json || reading->sample->error) {
        fputs(json ? ",\"error\":" : ",", stdout);
        print_text(reading->sample->message);
    }
    puts(json ? "}" : "");
}

static int print_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    struct pmstat *pmstat = state;
    enum cli_format format = pmstat->cli->format;

    (void)err;
    if (format == CLI_TEXT_FORMAT)
        print_table(pmstat, round);
    for (size_t i = 0; i < round->count; i++) {
        pmstat->ever_answered |=
            metric_context_about(round->readings[i].context)->zone || !round->readings[i].sample->error;
        if (format != CLI_TEXT_FORMAT)
            print_record(&round->readings[i], format == CLI_JSON);
    }
    return 0;
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct pmstat pmstat = {cli};

    cli->paced |= paced;
    if (cli_open(cli, err) < 0)
        return err->code;
    if (cli->format == CLI_CSV) {
        fputs("time,host,source", stdout);
        for (enum figure figure = 0; figure < (extended ? FIGURES : WA); figure++)
            printf(",%s", columns[figure].key);
        puts(",error");
    }
    if (cli_watch(cli, &figures_query, METRIC_PRIMED, print_round, &pmstat, err) < 0)
        return err->code;
    return pmstat.ever_answered || cli->contexts.count == 1
               ? 0
               : metric_fail(err, -EHOSTDOWN, "none of the hosts answered");
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

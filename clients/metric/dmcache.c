/* `metric dmcache`: how full each cache is, and how often it is hit. */
#include "views.h"

#include "cli.h"
#include "print.h"

#include <math.h>
#include <stdlib.h>

static bool ratios, ignored;
static long repeat = 10;

// clang-format off
static const struct cli_option options[] = {
    {'r', "ratios", NULL, "show hit ratios in place of operations", CLI_FLAG, &ratios},
    {'i', "iops",   NULL, "show operations, which is the default", CLI_FLAG, &ignored},
    {'R', "repeat", "N",  "print the heading every N samples (default 10)", CLI_NUMBER, &repeat, 1, INT32_MAX},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "metric dmcache",
    "[DEVICE...]",
    "Shows the use of each dm-cache device, and its hits, misses and operations a second.",
    "metric dmcache                 every cache on this machine\n"
    "metric --host db dmcache -r    another's, with hit ratios\n",
    options,
    CLI_SOURCE | CLI_WINDOW | CLI_FORMAT,
    METRIC_SECOND,
};

enum {
    META_USED,
    META_TOTAL,
    CACHE_USED,
    CACHE_TOTAL,
    READ_HITS,
    READ_MISSES,
    READS,
    WRITE_HITS,
    WRITE_MISSES,
    WRITES,
    INPUTS
};
enum { META, CACHE, FIRST_RATE, FIGURES = FIRST_RATE + 6 };

static const struct metric_selector selectors[INPUTS] = {
    {"dmcache.metadata.used"}, {"dmcache.metadata.total"}, {"dmcache.cache.used"}, {"dmcache.cache.total"},
    {"dmcache.read_hits"},     {"dmcache.read_misses"},    {"disk.dm.read"},       {"dmcache.write_hits"},
    {"dmcache.write_misses"},  {"disk.dm.write"},
};

/* By name, since disks and caches are different instance domains. */
static double input(const struct metric_sample *sample, uint32_t selector, const char *device)
{
    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++)
        for (size_t i = 0; result->desc->selector == selector && result->desc->indom && i < result->count; i++)
            if (strcmp(result->values[i].instance->name, device) == 0)
                return metric_datum_double(result->desc->type, result->values[i].datum);
    return NAN;
}

static bool is_percentage(int figure)
{
    return figure < FIRST_RATE || (ratios && (figure - FIRST_RATE) % 3 == 2);
}

static void take_figures(const struct metric_sample *sample, const char *device, double figures[FIGURES])
{
    figures[META] = 100 * input(sample, META_USED, device) / input(sample, META_TOTAL, device);
    figures[CACHE] = 100 * input(sample, CACHE_USED, device) / input(sample, CACHE_TOTAL, device);
    for (int i = FIRST_RATE; i < FIGURES; i++) {
        figures[i] = input(sample, (uint32_t)(READ_HITS + i - FIRST_RATE), device);
        if (!is_percentage(i))
            continue;
        double hits = figures[i - 2], all = isnan(figures[i]) ? hits + figures[i - 1] : figures[i];
        figures[i] = isnan(hits + all) ? NAN : all > 0 ? fmin(100 * hits / all, 100) : 0;
    }
}

static void print_figure(int figure, double value)
{
    const char *suffix = " KMGT";
    char text[32];

    for (; !is_percentage(figure) && value >= 999.995 && suffix[1]; suffix++)
        value /= 1000;
    if (!isfinite(value))
        snprintf(text, sizeof text, "?%s", is_percentage(figure) ? "%" : "");
    else if (is_percentage(figure))
        snprintf(text, sizeof text, "%.*f%%", value < 99.95, value);
    else
        snprintf(text, sizeof text, "%.2f%.*s", value, *suffix != ' ', suffix);
    printf(" %*s", figure < FIRST_RATE ? 5 : 7, text);
}

static const char *key_of(int figure)
{
    static const char *const keys[FIGURES] = {"meta_used", "cache_used", "read_hits",    "read_misses",
                                              "read_ops",  "write_hits", "write_misses", "write_ops"};

    return figure < FIRST_RATE || !is_percentage(figure) ? keys[figure]
           : figure < FIGURES - 1                        ? "read_ratio"
                                                         : "write_ratio";
}

static void print_device(const struct cli *cli, const struct metric_sample *sample, const char *device, int width)
{
    bool json = cli->format == CLI_JSON;
    double figures[FIGURES];

    take_figures(sample, device, figures);
    if (cli->format == CLI_TEXT_FORMAT) {
        print_padded(device, -width);
        for (int i = 0; i < FIGURES; i++)
            print_figure(i, figures[i]);
        putchar('\n');
        return;
    }
    printf(json ? "{\"time\":\"%s\",\"device\":" : "%s,", metric_time_format_iso(sample->time).text);
    (json ? print_json : print_csv)(device);
    for (int i = 0; i < FIGURES; i++) {
        printf(json ? ",\"%s\":" : ",", key_of(i));
        if (json || isfinite(figures[i]))
            print_datum_json(METRIC_DOUBLE, (union metric_datum){.d = figures[i]});
    }
    puts(json ? "}" : "");
}

static void print_heading(const struct metric_reading *reading, int width)
{
    static const char dashes[] = "----------------------------------------------------------------";
    const char *last = ratios ? "ratio" : "ops";
    int before = (width - 6) / 2;

    printf("@ %s (host ", metric_time_format(reading->sample->time, "%a %b %e %T %Y").text);
    print_visible(metric_context_about(reading->context)->hostname);
    printf(")\n%.*sdevice%.*s ---%%used--- ---------reads--------- --------writes---------\n", before, dashes,
           width - 6 - before, dashes);
    printf("%*s  meta cache     hit    miss %7s     hit    miss %7s\n", width, "", last, last);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int print_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    const struct cli *cli = state;
    const struct metric_selector chosen = {NULL, cli->operands.count, cli->operands.items};
    const struct metric_sample *sample = round->readings->sample;
    const struct metric_result *caches = metric_sample_find(sample, selectors[CACHE_TOTAL].name);
    const char *problem = caches && caches->error ? result_problem(caches) : sample->message;
    METRIC_VECTOR(const char *) devices = {0};
    int width = 12;

    (void)err;
    for (size_t i = 0; caches && caches->instances && i < caches->instances->count; i++)
        if (metric_selector_takes_instance(&chosen, &caches->instances->items[i])) {
            METRIC_PUSH(devices, caches->instances->items[i].name);
            width = (int)fmax(width, visible_width(caches->instances->items[i].name));
        }
    if (devices.count)
        qsort(devices.items, devices.count, sizeof *devices.items, compare_names);
    if (cli->format == CLI_TEXT_FORMAT && round->number % (uint64_t)repeat == 0)
        print_heading(round->readings, width);
    for (size_t i = 0; i < devices.count; i++)
        print_device(cli, sample, devices.items[i], width);
    if (cli->format == CLI_TEXT_FORMAT && devices.count == 0) {
        fputs(problem ? "No values available: " : "No values available\n", stdout);
        print_lines(problem ? problem : "");
    }
    free(devices.items);
    return 0;
}

int dmcache_main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    int rc = cli_open(&cli, &err);
    for (int i = 0; rc == 0 && cli.format == CLI_CSV && i < FIGURES; i++)
        printf("%s,%s%s", i ? "" : "time,device", key_of(i), i == FIGURES - 1 ? "\n" : "");
    if (rc == 0)
        rc = cli_watch(&cli, &(struct metric_query){INPUTS, selectors}, METRIC_PRIMED, print_round, &cli, &err);
    return cli_finish(&cli, rc, &err);
}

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

// clang-format off
enum input {
    META_USED, META_TOTAL, CACHE_USED, CACHE_TOTAL, READ_HITS, READ_MISSES, READS, WRITE_HITS, WRITE_MISSES, WRITES,
    INPUTS
};
// clang-format on

static const struct metric_selector selectors[INPUTS] = {
    [META_USED] = {"dmcache.metadata.used"},
    [META_TOTAL] = {"dmcache.metadata.total"},
    [CACHE_USED] = {"dmcache.cache.used"},
    [CACHE_TOTAL] = {"dmcache.cache.total"},
    [READ_HITS] = {"dmcache.read_hits"},
    [READ_MISSES] = {"dmcache.read_misses"},
    [READS] = {"disk.dm.read"},
    [WRITE_HITS] = {"dmcache.write_hits"},
    [WRITE_MISSES] = {"dmcache.write_misses"},
    [WRITES] = {"disk.dm.write"},
};

enum { FIGURES = 8, LEAST_NAME_WIDTH = 12 };

/* One column of a device's row. NaN is unknown. */
struct cache_figure {
    const char *key;
    double value;
    bool is_percentage;
    int width;
};

/* By name, since disks and caches are different instance domains. */
static double value_of(const struct metric_sample *sample, enum input input, const char *device)
{
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_result *result = &sample->results[i];

        if (result->desc->selector != input || !result->desc->indom)
            continue;
        for (size_t j = 0; j < result->count; j++)
            if (strcmp(result->values[j].instance->name, device) == 0)
                return metric_datum_double(result->desc->type, result->values[j].datum);
    }
    return NAN;
}

/* Of all the device's operations, or if those are unknown, of those that the cache counted. */
static double hit_percentage(double hits, double misses, double operations)
{
    double all = isnan(operations) ? hits + misses : operations;

    if (isnan(hits) || isnan(all))
        return NAN;
    return all > 0 ? fmin(100 * hits / all, 100) : 0;
}

static void take_figures(const double in[INPUTS], struct cache_figure figures[FIGURES])
{
    double read_ratio = hit_percentage(in[READ_HITS], in[READ_MISSES], in[READS]);
    double write_ratio = hit_percentage(in[WRITE_HITS], in[WRITE_MISSES], in[WRITES]);
    struct cache_figure reads = {"read_ops", in[READS], false, 7};
    struct cache_figure writes = {"write_ops", in[WRITES], false, 7};

    if (ratios) {
        reads = (struct cache_figure){"read_ratio", read_ratio, true, 7};
        writes = (struct cache_figure){"write_ratio", write_ratio, true, 7};
    }

    const struct cache_figure all[FIGURES] = {
        {"meta_used", 100 * in[META_USED] / in[META_TOTAL], true, 5},
        {"cache_used", 100 * in[CACHE_USED] / in[CACHE_TOTAL], true, 5},
        {"read_hits", in[READ_HITS], false, 7},
        {"read_misses", in[READ_MISSES], false, 7},
        reads,
        {"write_hits", in[WRITE_HITS], false, 7},
        {"write_misses", in[WRITE_MISSES], false, 7},
        writes,
    };

    memcpy(figures, all, sizeof all);
}

static void print_figure(const struct cache_figure *figure)
{
    static const char *const suffixes[] = {"", "K", "M", "G", "T"};
    double value = figure->value;
    size_t scale = 0;
    char text[32];

    if (!isfinite(value)) {
        snprintf(text, sizeof text, "%s", figure->is_percentage ? "?%" : "?");
    } else if (figure->is_percentage) {
        snprintf(text, sizeof text, "%.*f%%", value < 99.95 ? 1 : 0, value);
    } else {
        while (value >= 999.995 && scale + 1 < METRIC_COUNT(suffixes)) {
            value /= 1000;
            scale++;
        }
        snprintf(text, sizeof text, "%.2f%s", value, suffixes[scale]);
    }
    printf(" %*s", figure->width, text);
}

static void print_device(struct record_writer *out, const struct metric_sample *sample, const char *device, int width)
{
    double inputs[INPUTS];
    struct cache_figure figures[FIGURES];

    for (enum input input = 0; input < INPUTS; input++)
        inputs[input] = value_of(sample, input, device);
    take_figures(inputs, figures);
    if (out->format == CLI_TEXT_FORMAT) {
        print_padded(device, -width);
        for (int i = 0; i < FIGURES; i++)
            print_figure(&figures[i]);
        putchar('\n');
        return;
    }
    record_begin(out);
    record_time(out, "time", sample->time);
    record_text(out, "device", device);
    for (int i = 0; i < FIGURES; i++)
        record_double(out, figures[i].key, figures[i].value);
    record_end(out);
}

static void write_columns(struct cli *cli)
{
    const double no_inputs[INPUTS] = {0};
    struct cache_figure figures[FIGURES];
    const char *names = "time,device";

    take_figures(no_inputs, figures);
    for (int i = 0; i < FIGURES; i++)
        names = metric_arena_format(&cli->arena, "%s,%s", names, figures[i].key);
    record_columns(&cli->out, names);
}

static void print_heading(const struct metric_reading *reading, int width)
{
    static const char dashes[] = "----------------------------------------------------------------";
    const char *last = ratios ? "ratio" : "ops";
    int padding = width - (int)strlen("device");
    int before = padding / 2;

    printf("@ %s (host ", metric_time_format(reading->sample->time, "%a %b %e %T %Y").text);
    print_visible(metric_context_about(reading->context)->hostname);
    printf(")\n%.*sdevice%.*s ---%%used--- ---------reads--------- --------writes---------\n", before, dashes,
           padding - before, dashes);
    printf("%*s  meta cache     hit    miss %7s     hit    miss %7s\n", width, "", last, last);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The caches, or those of them that the operands name. */
static struct metric_selector chosen_caches(const struct cli *cli)
{
    return (struct metric_selector){selectors[CACHE_TOTAL].name, cli->operands.count, cli->operands.items};
}

static void print_no_values(const struct metric_sample *sample, const struct metric_result *caches)
{
    const char *problem = caches && caches->error ? result_problem(caches) : sample->message;

    if (problem) {
        fputs("No values available: ", stdout);
        print_lines(problem);
    } else {
        puts("No values available");
    }
}

static int print_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    struct cli *cli = state;
    const struct metric_selector chosen = chosen_caches(cli);
    const struct metric_sample *sample = round->readings->sample;
    const struct metric_result *caches = metric_sample_find(sample, chosen.name);
    const struct metric_instances *all = caches ? caches->instances : NULL;
    METRIC_VECTOR(const char *) devices = {0};
    int width = LEAST_NAME_WIDTH;

    (void)err;
    for (size_t i = 0; all && i < all->count; i++)
        if (metric_selector_takes_instance(&chosen, &all->items[i])) {
            METRIC_PUSH(devices, all->items[i].name);
            width = (int)fmax(width, visible_width(all->items[i].name));
        }
    if (devices.count)
        qsort(devices.items, devices.count, sizeof *devices.items, compare_names);
    if (cli->format == CLI_TEXT_FORMAT && round->number % (uint64_t)repeat == 0)
        print_heading(round->readings, width);
    for (size_t i = 0; i < devices.count; i++)
        print_device(&cli->out, sample, devices.items[i], width);
    if (cli->format == CLI_TEXT_FORMAT && devices.count == 0)
        print_no_values(sample, caches);
    free(devices.items);
    return 0;
}

static int run(struct cli *cli, struct metric_error *err)
{
    const struct metric_selector chosen = chosen_caches(cli);
    const struct metric_query caches = {1, &chosen};
    const struct metric_query inputs = {INPUTS, selectors};

    if (cli_open(cli, err) < 0)
        return err->code;
    if (cli_check_instances(cli, cli->contexts.items, cli->contexts.count, &caches, err) < 0)
        return err->code;
    write_columns(cli);
    return cli_watch(cli, &inputs, METRIC_PRIMED, print_round, cli, err);
}

int dmcache_main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

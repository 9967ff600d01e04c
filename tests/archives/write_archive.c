/* write-archive FOLDER [KEEP_AGE KEEP_SIZE KEEP_FREE SYNC_PERIOD FILE_SIZE] writes what its input describes, through
 * the public interface. tests/rig/archives.py writes that input, whose fields are separated by tabs:
 *
 *   metric NAME TYPE SEMANTICS UNITS INDOM HELP      declares one, or changes it
 *   row TIME MONOTONIC EPOCH                         then for each metric: NAME COUNT, and COUNT of ID INSTANCE VALUE
 *   gap TIME MESSAGE | rotate | sleep MILLISECONDS | die
 *
 * A negative COUNT is an error, and other text a warning. A histogram is "SUM BOUND COUNT BOUND COUNT...". Each row is
 * answered with "ok" or "failed", and the monotonic times before and after it was added. */
#include <errno.h>
#include <inttypes.h>
#include <metric/archive.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct metric_arena arena;
static void *descs; /* a tree for tsearch */
static size_t desc_count;
static char *rest;

static _Noreturn void fail(const char *text)
{
    fprintf(stderr, "write-archive: %s\n", text);
    _exit(1);
}

static const char *field(void)
{
    const char *text = strsep(&rest, "\t");

    return text ? text : "";
}

static int64_t number(void)
{
    return strtoll(field(), NULL, 10);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct metric_desc *)a)->name, ((const struct metric_desc *)b)->name);
}

static void declare(void)
{
    struct metric_desc desc = {field(), METRIC_I32, METRIC_COUNTER, .labels = "{\"agent\":\"test\"}"};
    struct metric_error err;

    for (const char *type = field(); strcmp(metric_type_name(desc.type), type) != 0 && desc.type < METRIC_HISTOGRAM;)
        desc.type++;
    for (const char *word = field();
         strcmp(metric_semantics_name(desc.semantics), word) != 0 && desc.semantics < METRIC_DISCRETE;)
        desc.semantics++;
    if (metric_units_parse(field(), &desc.units, NULL, &err) < 0)
        fail(err.text);
    desc.indom = field();
    desc.indom = *desc.indom ? desc.indom : NULL;
    desc.help = field();

    struct metric_desc *kept = metric_arena_alloc(&arena, 1, sizeof *kept);
    *kept = metric_desc_copy(&desc, &arena);
    *(struct metric_desc **)tsearch(kept, &descs, compare_names) = kept; /* it replaces any earlier one */
    desc_count++;
}

static const struct metric_desc *find(const char *name)
{
    struct metric_desc *const *found = tfind(&(struct metric_desc){name}, &descs, compare_names);

    if (!found)
        fail("a metric is not declared");
    return *found;
}

static union metric_datum parse(enum metric_type type, const char *text, struct metric_arena *memory)
{
    union metric_datum datum;
    struct metric_error err;
    char *at;

    if (type == METRIC_HISTOGRAM) {
        struct metric_histogram *histogram = metric_arena_alloc(memory, 1, sizeof *histogram);
        double *bounds = metric_arena_alloc(memory, strlen(text), sizeof *bounds);
        uint64_t *counts = metric_arena_alloc(memory, strlen(text), sizeof *counts);

        for (*histogram = (struct metric_histogram){0, bounds, counts, strtod(text, &at)}; *at; histogram->buckets++) {
            bounds[histogram->buckets] = strtod(at, &at);
            counts[histogram->buckets] = strtoull(at, &at, 10);
        }
        return (union metric_datum){.h = histogram};
    }
    if (type == METRIC_DOUBLE)
        return (union metric_datum){.d = strtod(text, NULL)};
    if (metric_datum_parse(type, text, &datum, &err) < 0)
        fail(err.text);
    return datum;
}

static struct metric_result read_result(uint64_t epoch, struct metric_arena *memory)
{
    struct metric_result result = {find(field()), .epoch = epoch};
    char *warning;
    int64_t count = strtoll(field(), &warning, 10);
    struct metric_instances *list = metric_instances_new(count > 0 ? (size_t)count : 0);

    result.instances = list;
    result.error = count < 0 ? (int)count : 0;
    result.message = count < 0 ? "it broke" : *warning ? metric_arena_strdup(memory, warning) : NULL;
    result.values = metric_arena_alloc(memory, count > 0 ? (size_t)count : 0, sizeof *result.values);
    for (; (int64_t)result.count < count; result.count++) {
        struct metric_instance instance = {(uint64_t)number(), .owner = METRIC_NO_OWNER};

        instance.name = field();
        metric_instances_add(list, &instance);
        result.values[result.count] = (struct metric_value){result.desc->indom ? &list->items[result.count] : NULL,
                                                            parse(result.desc->type, field(), memory)};
    }
    return result;
}

static struct metric_sample *read_row(void)
{
    size_t most = 2 * desc_count; /* a faulty row may name a metric twice */
    struct metric_catalog *catalog = metric_catalog_new(most);
    struct metric_result *results = metric_arena_alloc(&catalog->arena, most, sizeof *results);
    int64_t time = number(), monotonic = number(), epoch = number();

    for (catalog->count = 0; rest && catalog->count < most; catalog->count++) {
        results[catalog->count] = read_result((uint64_t)epoch, &catalog->arena);
        catalog->descs[catalog->count] = *results[catalog->count].desc;
    }

    struct metric_sample *sample = metric_sample_new(catalog);
    sample->time = time;
    sample->monotonic = monotonic;
    memcpy(sample->results, results, sample->count * sizeof *results);
    metric_catalog_unref(catalog);
    return sample;
}

static void add(struct metric_writer *writer, struct metric_sample *sample)
{
    const char *host = getenv("ARCHIVE_HOST");
    struct metric_about about = {NULL, host ? host : "testhost", "America/New_York", "{\"site\":\"lab\"}", "0.1.0"};
    struct metric_error err = {0};
    int64_t before = metric_time_monotonic();
    int rc = metric_writer_add(writer, &about, sample, &err);

    printf("%s %" PRId64 " %" PRId64 " %s\n", rc == 0 ? "ok" : "failed", before, metric_time_monotonic(),
           rc == 0 ? "" : err.text);
    metric_sample_unref(sample);
}

static void obey(struct metric_writer *writer, const char *verb)
{
    struct metric_error cause;

    if (strcmp(verb, "metric") == 0) {
        declare();
    } else if (strcmp(verb, "row") == 0) {
        add(writer, read_row());
    } else if (strcmp(verb, "gap") == 0) {
        int64_t time = number();
        metric_fail(&cause, -ECONNRESET, "%s", field());
        add(writer, metric_sample_gap(NULL, time, &cause));
    } else if (strcmp(verb, "rotate") == 0) {
        metric_writer_rotate(writer);
    } else if (strcmp(verb, "sleep") == 0) {
        usleep((useconds_t)number() * 1000);
    } else if (strcmp(verb, "die") == 0) {
        raise(SIGKILL);
    }
}

int main(int argc, char **argv)
{
    struct metric_writer_options options = {0};
    struct metric_writer *writer;
    struct metric_error err;
    char *line = NULL;

    setlinebuf(stdout);
    signal(SIGXFSZ, SIG_IGN);
    if (argc == 7)
        options = (struct metric_writer_options){.keep_age = strtoll(argv[2], NULL, 10),
                                                 .keep_size = strtoull(argv[3], NULL, 10),
                                                 .keep_free = (unsigned)strtoul(argv[4], NULL, 10),
                                                 .sync_period = strtoll(argv[5], NULL, 10),
                                                 .file_size = strtoull(argv[6], NULL, 10)};
    if (argc < 2 || metric_writer_open(&writer, argv[1], &options, &err) < 0)
        fail(argc < 2 ? "it needs a folder" : err.text);
    if (metric_writer_status(writer)->warning)
        fprintf(stderr, "warning: %s\n", metric_writer_status(writer)->warning);
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        rest = line;
        line[strcspn(line, "\n")] = '\0';
        obey(writer, field());
    }
    free(line);
    if (metric_writer_close(writer, &err) < 0)
        fail(err.text);
    return 0;
}

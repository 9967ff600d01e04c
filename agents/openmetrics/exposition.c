/* From lines to metrics. A family is what TYPE and HELP speak of; a summary's is three of our metrics. */
#include "exposition.h"

#include "line.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { LONGEST_HELP = 4096, LONGEST_NAME = 1024 };

enum kind { UNTYPED, COUNTER, GAUGE, HISTOGRAM, GAUGE_HISTOGRAM, SUMMARY, INFO };
enum role { PLAIN, TOTAL, TOTAL_OF_UNITS, TOTAL_OF_EVENTS, BUCKET, SUM, COUNT, IGNORED };

struct family {
    UT_hash_handle hh;
    enum kind kind;
    const char *help;
};

/* What the samples of one name are. */
struct meaning {
    struct metric_span name, base;
    const struct family *family;
    enum role role;
    struct exposed *metric; /* once it has been looked for */
};

struct parser {
    struct exposition *exposition;
    struct meaning last;
    struct line line;
    struct metric_buffer instance, labels;
};

// clang-format off
static const struct {
    const char *suffix;
    enum kind kind;
    enum role role;
} suffixes[] = {
    {"_total",  COUNTER,         TOTAL},  {"_created", COUNTER,         IGNORED},
    {"_bucket", HISTOGRAM,       BUCKET}, {"_sum",     HISTOGRAM,       SUM},
    {"_count",  HISTOGRAM,       COUNT},  {"_created", HISTOGRAM,       IGNORED},
    {"_bucket", GAUGE_HISTOGRAM, BUCKET}, {"_gsum",    GAUGE_HISTOGRAM, SUM},
    {"_gcount", GAUGE_HISTOGRAM, COUNT},  {"_info",    INFO,            PLAIN},
    {"_sum",    SUMMARY, TOTAL_OF_UNITS}, {"_count",   SUMMARY, TOTAL_OF_EVENTS},
    {"_created", SUMMARY,        IGNORED},
};
// clang-format on

static bool drop_suffix(struct metric_span *name, const char *suffix)
{
    size_t length = strlen(suffix);
    bool has = name->length > length && memcmp(name->start + name->length - length, suffix, length) == 0;

    name->length -= has ? length : 0;
    return has;
}

/* By convention a name ends in its unit, and OpenMetrics demands it. */
static const char *units_of(struct metric_span name, bool counts)
{
    static const char *const endings[][2] = {{"_seconds", "sec"},
                                             {"_milliseconds", "ms"},
                                             {"_microseconds", "us"},
                                             {"_nanoseconds", "ns"},
                                             {"_bytes", "byte"},
                                             {"_kibibytes", "KiB"},
                                             {"_bytes_per_second", "byte / sec"}};

    drop_suffix(&name, "_total");
    for (size_t i = 0; i < METRIC_COUNT(endings); i++)
        if (drop_suffix(&name, endings[i][0]))
            return endings[i][1];
    return counts ? "count" : "none";
}

static struct family *find_family(const struct exposition *exposition, struct metric_span name)
{
    struct family *family;

    HASH_FIND(hh, exposition->families, name.start, name.length, family);
    return family;
}

static struct meaning meaning_of(const struct exposition *exposition, struct metric_span name)
{
    const struct family *own = find_family(exposition, name);
    struct metric_span base = name;

    for (size_t i = 0; i < METRIC_COUNT(suffixes) && !(own && own->kind != UNTYPED); i++, base = name) {
        const struct family *family = drop_suffix(&base, suffixes[i].suffix) ? find_family(exposition, base) : NULL;

        if (family && family->kind == suffixes[i].kind)
            return (struct meaning){name, base, family, suffixes[i].role};
    }
    enum kind kind = own ? own->kind : UNTYPED;
    return (struct meaning){name, name, own,
                            kind == COUNTER || (kind == UNTYPED && drop_suffix(&base, "_total")) ? TOTAL : PLAIN};
}

static bool is_of_histogram(enum role role)
{
    return role == BUCKET || role == SUM || role == COUNT;
}

/* With _ for each dot, as an exporter spells it for those who take no quotes. Else a.b would keep out a.b.c. */
static struct metric_span flatten(struct metric_span name, struct metric_arena *arena)
{
    char *flat = metric_arena_copy(arena, name.start, name.length);

    for (char *dot = flat; (dot = strchr(dot, '.'));)
        *dot = '_';
    return (struct metric_span){flat, name.length};
}

static struct exposed *metric_for(struct exposition *exposition, const struct meaning *meaning)
{
    bool histogram = is_of_histogram(meaning->role);
    struct metric_span name = histogram ? meaning->base : meaning->name;
    struct exposed *metric;

    HASH_FIND(hh, exposition->metrics, name.start, name.length, metric);
    if (metric || exposition->rows.count == MOST_FAMILIES)
        return metric;

    bool grows = histogram ? meaning->family->kind == HISTOGRAM : meaning->role != PLAIN;
    struct metric_span flat = flatten(name, &exposition->arena), base = {flat.start, meaning->base.length};
    metric = metric_arena_alloc(&exposition->arena, 1, sizeof *metric);
    metric->row.def =
        (struct metric_def){roster_name(&exposition->arena, exposition->prefix, flat),
                            histogram ? METRIC_HISTOGRAM : METRIC_DOUBLE, grows ? METRIC_COUNTER : METRIC_INSTANT,
                            meaning->role == TOTAL_OF_EVENTS ? "count" : units_of(base, meaning->role == TOTAL),
                            meaning->family ? meaning->family->help : NULL};
    const char *key = metric_arena_copy(&exposition->arena, name.start, name.length);
    HASH_ADD_KEYPTR(hh, exposition->metrics, key, name.length, metric);
    METRIC_PUSH(exposition->rows, &metric->row);
    return metric;
}

static struct series *series_for(struct parser *parser, struct exposed *metric)
{
    struct metric_arena *arena = &parser->exposition->arena;
    bool histogram = metric->row.def.type == METRIC_HISTOGRAM;
    struct series *series = NULL;

    line_write_instance(&parser->line, &parser->instance);
    if (histogram)
        HASH_FIND(hh, metric->by_instance, parser->instance.bytes, parser->instance.length, series);
    if (series)
        return series;
    line_write_json(&parser->line, &parser->labels);
    if (parser->labels.length > LONGEST_LABELS || parser->instance.length > METRIC_MAX_INSTANCE_NAME)
        return NULL;

    series = metric_arena_alloc(arena, 1, sizeof *series);
    series->instance = metric_arena_copy(arena, parser->instance.bytes, parser->instance.length);
    series->labels = metric_arena_copy(arena, parser->labels.bytes, parser->labels.length);
    series->value = NAN;
    if (histogram)
        HASH_ADD_KEYPTR(hh, metric->by_instance, series->instance, parser->instance.length, series);
    *(metric->last ? &metric->last->next : &metric->first) = series;
    metric->last = series;
    /* One domain for the source, so that expressions pair the series of different metrics by their labels. */
    if (parser->line.label_count)
        metric->row.indom.name = parser->exposition->prefix;
    return series;
}

/* These two return NULL, or what is wrong with the line. */

static const char *take_sample(struct parser *parser, struct metric_span text)
{
    struct line *line = &parser->line;
    struct meaning *meaning = &parser->last;
    const char *fault = line_parse(line, text);
    double bound = INFINITY; /* the count is the total of the last bucket, which may have been left out */

    if (fault || line->name.length > LONGEST_NAME)
        return fault ? fault : "its name is too long";
    if (meaning->name.length != line->name.length ||
        memcmp(meaning->name.start, line->name.start, line->name.length) != 0)
        *meaning = meaning_of(parser->exposition, line->name);
    if (meaning->role == IGNORED)
        return NULL;
    if (meaning->role == BUCKET) {
        const char *le = line_take_label(line, "le");
        if (!le || !line_parse_number(metric_span_of(le), &bound) || isnan(bound))
            return "a bucket needs a number in its label \"le\"";
    }
    if (!meaning->metric && !(meaning->metric = metric_for(parser->exposition, meaning)))
        return "it is past the limit of 10000 metrics";
    if ((meaning->metric->row.def.type == METRIC_HISTOGRAM) != is_of_histogram(meaning->role))
        return "its name is a histogram's and a number's";

    struct series *series = series_for(parser, meaning->metric);
    if (!series)
        return "its labels have more than the limit of 4096 bytes";
    if (meaning->role == BUCKET || meaning->role == COUNT)
        METRIC_PUSH(series->buckets, (struct bucket){bound, line->value});
    else
        series->value = line->value;
    if (metric_span_is(line->name, "process_start_time_seconds") && isfinite(line->value))
        parser->exposition->started += line->value;
    return NULL;
}

static const char *take_comment(struct parser *parser, struct metric_span text)
{
    static const struct {
        const char *name;
        enum kind kind;
    } kinds[] = {{"untyped", UNTYPED}, {"unknown", UNTYPED}, {"counter", COUNTER},
                 {"gauge", GAUGE},     {"stateset", GAUGE},  {"histogram", HISTOGRAM},
                 {"summary", SUMMARY}, {"info", INFO},       {"gaugehistogram", GAUGE_HISTOGRAM}};
    struct exposition *exposition = parser->exposition;
    struct metric_span keyword = metric_span_word(&text, " \t"), name = line_take_name(&text);
    bool is_help = metric_span_is(keyword, "HELP");

    if ((!is_help && !metric_span_is(keyword, "TYPE")) || !name.length || (text.length && !strchr(" \t", *text.start)))
        return NULL;
    struct family *family = find_family(exposition, name);
    if (!family && (HASH_COUNT(exposition->families) == MOST_FAMILIES || name.length > LONGEST_NAME))
        return "it is past the limit of 10000 metrics, or its name is too long";
    if (!family) {
        const char *key = metric_arena_copy(&exposition->arena, name.start, name.length);

        family = metric_arena_alloc(&exposition->arena, 1, sizeof *family);
        HASH_ADD_KEYPTR(hh, exposition->families, key, name.length, family);
    }
    parser->last = (struct meaning){0};
    text = metric_span_trim(text);
    text.length = text.length < LONGEST_HELP ? text.length : LONGEST_HELP;
    if (is_help && text.length) {
        char *help = metric_arena_alloc(&exposition->arena, text.length + 1, 1);

        line_unescape(help, text);
        family->help = help;
    }
    for (size_t i = 0; !is_help && i < METRIC_COUNT(kinds); i++)
        if (metric_span_is(text, kinds[i].name)) {
            family->kind = kinds[i].kind;
            return NULL;
        }
    return is_help ? NULL : "its type is unknown";
}

int exposition_add(struct exposition *exposition, struct metric_span text, const char *origin, struct metric_error *err)
{
    struct parser parser = {exposition};
    struct metric_span line;
    size_t good = 0, bad = 0;

    if (metric_span_skip(&text, "\xff\xfe") || metric_span_skip(&text, "\xfe\xff"))
        return metric_fail(err, -EILSEQ, "it is in UTF-16; save it as UTF-8");
    if (text.length && memchr(text.start, '\r', text.length - 1) && !memchr(text.start, '\n', text.length))
        return metric_fail(err, -EILSEQ, "its lines end in CR alone; save it with LF");
    metric_span_skip(&text, "\xef\xbb\xbf");
    for (size_t number = 1; exposition->samples <= MOST_SAMPLES && metric_span_line(&text, &line); number++) {
        if ((line = metric_span_trim(line)).length == 0)
            continue;
        bool comment = metric_span_skip(&line, "#");
        const char *fault = (comment ? take_comment : take_sample)(&parser, line);

        exposition->samples += !comment;
        good += !comment && !fault;
        /* The line is not quoted, since clients see this and the file may be one that they cannot read. */
        if (fault && bad++ == 0)
            metric_fail(err, -EPROTO, "line %zu: %s", number, fault);
    }
    metric_buffer_free(&parser.instance);
    metric_buffer_free(&parser.labels);
    if (exposition->samples > MOST_SAMPLES)
        return metric_fail(err, -E2BIG, "it has more than the limit of %d samples", MOST_SAMPLES);
    if (bad && !good)
        return metric_wrap(err, "it is not Prometheus text");
    if (bad && !exposition->skipped_count)
        metric_fail(&exposition->skipped, -EPROTO, "%s%s%s", origin ? origin : "", origin ? ": " : "", err->text);
    exposition->skipped_count += bad;
    return 0;
}

static int compare_buckets(const void *a, const void *b)
{
    const struct bucket *x = a, *y = b;

    return x->bound != y->bound ? (x->bound > y->bound) - (x->bound < y->bound)
                                : (x->total < y->total) - (x->total > y->total);
}

/* Prometheus counts all that is at most a bound, and we what lies between two. */
static bool make_histogram(struct series *series, struct metric_arena *arena)
{
    const struct bucket *buckets = series->buckets.items;
    double *bounds = metric_arena_alloc(arena, series->buckets.count, sizeof *bounds);
    uint64_t *counts = metric_arena_alloc(arena, series->buckets.count, sizeof *counts), below = 0;
    size_t count = 0;

    if (series->buckets.count)
        qsort(series->buckets.items, series->buckets.count, sizeof *buckets, compare_buckets);
    for (size_t i = 0; i < series->buckets.count; i++) {
        if (count && buckets[i].bound == bounds[count - 1])
            continue;
        if (!(buckets[i].total >= 0 && buckets[i].total < 0x1p64) || (uint64_t)buckets[i].total < below)
            return false;
        bounds[count] = buckets[i].bound;
        counts[count++] = (uint64_t)buckets[i].total - below;
        below = (uint64_t)buckets[i].total;
    }
    if (count > 0 && count <= METRIC_MAX_BUCKETS)
        series->histogram = (struct metric_histogram){count, bounds, counts, series->value};
    return series->histogram.buckets > 0;
}

void exposition_finish(struct exposition *exposition)
{
    for (struct exposed *metric = exposition->metrics; metric; metric = metric->hh.next)
        for (struct series *series = metric->by_instance; series; series = series->hh.next)
            if (!make_histogram(series, &exposition->arena) && exposition->skipped_count++ == 0)
                metric_fail(&exposition->skipped, -EPROTO, "%s: a histogram needs 1 to %d buckets, whose counts rise",
                            metric->row.def.name, METRIC_MAX_BUCKETS);
    if (exposition->skipped_count > 1)
        metric_wrap(&exposition->skipped, "%zu things are left out, such as", exposition->skipped_count);
}

void exposition_read(const struct exposition *exposition, struct metric_batch *batch)
{
    for (const struct exposed *metric = exposition->metrics; metric; metric = metric->hh.next) {
        struct metric_slot *slot = roster_slot(batch, &metric->row);

        for (const struct series *series = metric->first; slot && series; series = series->next) {
            const struct metric_indom *indom = slot->def->indom;
            struct metric_member *member =
                indom ? metric_batch_member(batch, indom, metric_span_of(series->instance)) : NULL;

            metric_member_set_labels(member, series->labels);
            if (series->histogram.buckets)
                metric_slot_histogram(slot, member, &series->histogram);
            else if (slot->def->type == METRIC_DOUBLE && !isnan(series->value))
                metric_slot_double(slot, member, series->value);
        }
    }
}

void exposition_clear(struct exposition *exposition)
{
    for (struct exposed *metric = exposition->metrics; metric; metric = metric->hh.next) {
        for (struct series *series = metric->by_instance; series; series = series->hh.next)
            free(series->buckets.items);
        HASH_CLEAR(hh, metric->by_instance);
    }
    HASH_CLEAR(hh, exposition->metrics);
    HASH_CLEAR(hh, exposition->families);
    free(exposition->rows.items);
    metric_arena_free(&exposition->arena);
    *exposition = (struct exposition){exposition->prefix};
}

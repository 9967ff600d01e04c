/* From lines to metrics. A family is what TYPE and HELP speak of; a summary's is three of our metrics.
 *
 * The texts of a source may say something twice. If they agree, that is harmless. Of two values with different times,
 * the later counts, since OpenMetrics allows a series several points. Anything else is a contradiction, which is
 * reported: a number then has no value, and a family with two types has no metrics. Only for help does the first
 * version stand, and for a histogram's total the +Inf bucket, since neither can make a figure wrong. */
#include "exposition.h"

#include "line.h"

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <metric-private/ascii.h>
#include <metric-private/secrets.h>
#include <metric-private/text.h>
#include <stdlib.h>
#include <sys/param.h>

static_assert(METRIC_MAX_BUCKETS == 1024, "a message states it");

enum { LONGEST_HELP = 4096, LONGEST_NAME = 1024 };

enum kind { UNTYPED, COUNTER, GAUGE, HISTOGRAM, GAUGE_HISTOGRAM, SUMMARY, INFO };
enum role { PLAIN, TOTAL, TOTAL_OF_UNITS, TOTAL_OF_EVENTS, BUCKET, SUM, COUNT, IGNORED };

struct exposed_family {
    UT_hash_handle hh;
    enum kind kind;
    bool has_type, has_two_types;
    const char *help;
};

/* What the samples of one name are. */
struct sample_meaning {
    struct metric_span name, base;
    const struct exposed_family *family;
    enum role role;
    struct exposed_metric *metric; /* once it has been looked for */
};

struct exposition_parser {
    struct exposition *exposition;
    struct sample_meaning last;
    struct sample_line line;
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

    if (name->length <= length || memcmp(name->start + name->length - length, suffix, length) != 0)
        return false;
    name->length -= length;
    return true;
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

static struct exposed_family *find_family(const struct exposition *exposition, struct metric_span name)
{
    struct exposed_family *family;

    HASH_FIND(hh, exposition->families, name.start, name.length, family);
    return family;
}

/* A type that is declared for the whole name decides. Otherwise a suffix may tie the name to a family, as x_bucket
 * belongs to the histogram x. A name with no type at all is taken for a counter if it ends in _total. */
static struct sample_meaning meaning_of(const struct exposition *exposition, struct metric_span name)
{
    const struct exposed_family *own = find_family(exposition, name);

    if (own && own->kind != UNTYPED)
        return (struct sample_meaning){name, name, own, own->kind == COUNTER ? TOTAL : PLAIN};
    for (size_t i = 0; i < METRIC_COUNT(suffixes); i++) {
        struct metric_span base = name;

        if (!drop_suffix(&base, suffixes[i].suffix))
            continue;
        const struct exposed_family *family = find_family(exposition, base);
        if (family && family->kind == suffixes[i].kind)
            return (struct sample_meaning){name, base, family, suffixes[i].role};
    }
    struct metric_span stem = name;
    return (struct sample_meaning){name, name, own, drop_suffix(&stem, "_total") ? TOTAL : PLAIN};
}

static bool is_of_histogram(enum role role)
{
    return role == BUCKET || role == SUM || role == COUNT;
}

/* With _ for each dot, as an exporter spells it for those who take no quotes. Else a.b would keep out a.b.c. */
static struct metric_span flatten(struct metric_span name, struct metric_arena *arena)
{
    char *flat = metric_arena_copy(arena, name.start, name.length);

    for (char *dot = strchr(flat, '.'); dot; dot = strchr(dot, '.'))
        *dot = '_';
    return (struct metric_span){flat, name.length};
}

/* A name that is not ASCII has no such spelling to keep to, so its dots are spelt out with its other characters. */
static const char *our_name(struct exposition *exposition, struct metric_span name)
{
    struct metric_arena *arena = &exposition->arena;
    struct metric_buffer ascii = {0};

    metricd_buffer_add_ascii(&ascii, metric_arena_copy(arena, name.start, name.length), "_");
    struct metric_span flat = flatten((struct metric_span){ascii.bytes, ascii.length}, arena);
    metric_buffer_free(&ascii);
    return dynamic_row_name(arena, exposition->prefix, flat);
}

static enum metric_type type_of(const struct sample_meaning *meaning)
{
    return is_of_histogram(meaning->role) ? METRIC_HISTOGRAM : METRIC_DOUBLE;
}

static enum metric_semantics semantics_of(const struct sample_meaning *meaning)
{
    bool grows = is_of_histogram(meaning->role) ? meaning->family->kind == HISTOGRAM : meaning->role != PLAIN;

    return grows ? METRIC_COUNTER : METRIC_INSTANT;
}

static struct exposed_metric *metric_for(struct exposition *exposition, const struct sample_meaning *meaning)
{
    struct metric_arena *arena = &exposition->arena;
    struct metric_span name = is_of_histogram(meaning->role) ? meaning->base : meaning->name;
    struct exposed_metric *metric;

    HASH_FIND(hh, exposition->metrics, name.start, name.length, metric);
    if (metric || HASH_COUNT(exposition->metrics) == MOST_FAMILIES)
        return metric;

    metric = metric_arena_alloc(arena, 1, sizeof *metric);
    metric->row.def = (struct metric_def){our_name(exposition, name), type_of(meaning), semantics_of(meaning)};
    if (meaning->role == TOTAL_OF_EVENTS)
        metric->row.def.units = "count";
    else
        metric->row.def.units = units_of(flatten(meaning->base, arena), meaning->role == TOTAL);
    metric->sample_name = metric_span_of(metric_arena_copy(arena, meaning->name.start, meaning->name.length));
    HASH_ADD_KEYPTR(hh, exposition->metrics, metric->sample_name.start, name.length, metric);
    return metric;
}

static struct exposed_series *series_for(struct exposition_parser *parser, struct exposed_metric *metric)
{
    struct metric_arena *arena = &parser->exposition->arena;
    struct exposed_series *series;

    line_write_instance(&parser->line, &parser->instance);
    HASH_FIND(hh, metric->series, parser->instance.bytes, parser->instance.length, series);
    if (series)
        return series;
    line_write_labels(&parser->line, &parser->labels);
    if (parser->labels.length > LONGEST_LABELS || parser->instance.length > METRIC_MAX_INSTANCE_NAME)
        return NULL;

    series = metric_arena_alloc(arena, 1, sizeof *series);
    series->instance = metric_arena_copy(arena, parser->instance.bytes, parser->instance.length);
    series->labels = metric_arena_copy(arena, parser->labels.bytes, parser->labels.length);
    HASH_ADD_KEYPTR(hh, metric->series, series->instance, parser->instance.length, series);
    /* One domain for the source, so that expressions pair the series of different metrics by their labels. */
    if (parser->line.label_count)
        metric->row.indom.name = parser->exposition->prefix;
    return series;
}

/* Adds what one more line says of a number. A line without a time has NaN there, so it is neither earlier nor later. */
static void restate(struct stated_number *known, struct stated_number news)
{
    bool agrees = known->value == news.value || (isnan(known->value) && isnan(news.value));

    if (known->state == UNSTATED || news.time > known->time)
        *known = news;
    else if (!agrees && !(news.time < known->time))
        known->state = CONTRADICTED;
}

static double value_of(struct stated_number number)
{
    return number.state == STATED ? number.value : NAN;
}

/* These two return NULL, or what is wrong with the line. */

static const char *take_sample(struct exposition_parser *parser, struct metric_span text)
{
    struct sample_line *line = &parser->line;
    struct sample_meaning *meaning = &parser->last;
    const char *fault = line_parse(line, text);
    double bound = NAN;

    if (fault)
        return fault;
    if (line->name.length > LONGEST_NAME)
        return "its name is too long";
    bool same_name_as_last = meaning->name.length == line->name.length &&
                             memcmp(meaning->name.start, line->name.start, line->name.length) == 0;
    if (!same_name_as_last)
        *meaning = meaning_of(parser->exposition, line->name);
    if (meaning->role == IGNORED)
        return NULL;
    if (meaning->role == BUCKET) {
        const char *le = line_take_label(line, "le");
        if (!le || !line_parse_number(metric_span_of(le), &bound) || isnan(bound))
            return "a bucket needs a number in its label \"le\"";
    }
    if (!meaning->metric)
        meaning->metric = metric_for(parser->exposition, meaning);
    if (!meaning->metric)
        return "it is past the limit of 10000 metrics";
    if ((meaning->metric->row.def.type == METRIC_HISTOGRAM) != is_of_histogram(meaning->role))
        return "its name is a histogram's and a number's";

    struct exposed_series *series = series_for(parser, meaning->metric);
    if (!series)
        return "its labels have more than the limit of 4096 bytes";
    struct stated_number stated = {STATED, line->value, line->time};
    if (meaning->role == BUCKET)
        METRIC_PUSH(series->buckets, (struct exposed_bucket){bound, stated});
    else
        restate(meaning->role == COUNT ? &series->count : &series->number, stated);
    return NULL;
}

static const char *take_help(struct exposition *exposition, struct exposed_family *family, struct metric_span text)
{
    if (!text.length)
        return NULL;
    text.length = MIN(text.length, LONGEST_HELP);

    char *unescaped = metric_arena_alloc(&exposition->arena, text.length + 1, 1);
    line_unescape(unescaped, text);

    /* Help is served to everyone and recorded, and some exporters say in it where they connect to. */
    struct metric_buffer masked = {0};
    const char *help = unescaped;
    if (metricd_mask(&masked, help, METRIC_TEXT_PROSE))
        help = metric_arena_strdup(&exposition->arena, masked.bytes);
    metric_buffer_free(&masked);
    if (!family->help)
        family->help = help;
    return strcmp(family->help, help) == 0 ? NULL : "its help differs from that of an earlier line, which is kept";
}

static const char *take_type(struct exposed_family *family, struct metric_span text)
{
    static const struct {
        const char *name;
        enum kind kind;
    } kinds[] = {{"untyped", UNTYPED}, {"unknown", UNTYPED}, {"counter", COUNTER},
                 {"gauge", GAUGE},     {"stateset", GAUGE},  {"histogram", HISTOGRAM},
                 {"summary", SUMMARY}, {"info", INFO},       {"gaugehistogram", GAUGE_HISTOGRAM}};

    for (size_t i = 0; i < METRIC_COUNT(kinds); i++) {
        if (!metric_span_is(text, kinds[i].name))
            continue;
        if (family->has_type && family->kind != kinds[i].kind) {
            family->has_two_types = true;
            return "its type differs from that of an earlier line, so the metric is left out";
        }
        family->has_type = true;
        family->kind = kinds[i].kind;
        return NULL;
    }
    return "its type is unknown";
}

static const char *take_comment(struct exposition_parser *parser, struct metric_span text)
{
    struct exposition *exposition = parser->exposition;
    struct metric_span keyword = metric_span_word(&text, " \t");
    struct metric_span name = line_take_name(&text);
    bool is_help = metric_span_is(keyword, "HELP");
    bool is_type = metric_span_is(keyword, "TYPE");
    bool has_name = name.length && (!text.length || strchr(" \t", *text.start));

    if (!(is_help || is_type) || !has_name)
        return NULL; /* an ordinary comment */
    struct exposed_family *family = find_family(exposition, name);
    if (!family && (HASH_COUNT(exposition->families) == MOST_FAMILIES || name.length > LONGEST_NAME))
        return "it is past the limit of 10000 metrics, or its name is too long";
    if (!family) {
        const char *key = metric_arena_copy(&exposition->arena, name.start, name.length);

        family = metric_arena_alloc(&exposition->arena, 1, sizeof *family);
        HASH_ADD_KEYPTR(hh, exposition->families, key, name.length, family);
    }
    parser->last = (struct sample_meaning){0};
    text = metric_span_trim(text);
    return is_help ? take_help(exposition, family, text) : take_type(family, text);
}

int exposition_add(struct exposition *exposition, struct metric_span text, const char *origin, struct metric_error *err)
{
    struct exposition_parser parser = {exposition};
    struct metric_span line;
    size_t good = 0;
    size_t bad = 0;

    if (text.length && memchr(text.start, '\r', text.length - 1) && !memchr(text.start, '\n', text.length))
        return metric_fail(err, -EILSEQ, "its lines end in CR alone; save it with LF");
    for (size_t number = 1; exposition->samples <= MOST_SAMPLES && metric_span_line(&text, &line); number++) {
        struct metric_error encoding;
        bool is_text = metricd_text_decode(&line, NULL, &encoding) == 0; /* by line, so that a bad one costs no other */
        const char *fault = "not UTF-8 text; save it as UTF-8";

        line = metric_span_trim(line);
        if (line.length == 0)
            continue;
        if (metric_span_skip(&line, "#")) {
            if (is_text)
                fault = take_comment(&parser, line);
        } else {
            if (is_text)
                fault = take_sample(&parser, line);
            exposition->samples++;
            if (!fault)
                good++;
        }
        if (!fault)
            continue;
        /* The line is not quoted, since clients see this and the file may be one that they cannot read. */
        if (bad == 0)
            metric_fail(err, -EPROTO, "line %zu: %s", number, fault);
        bad++;
    }
    metric_buffer_free(&parser.instance);
    metric_buffer_free(&parser.labels);
    if (exposition->samples > MOST_SAMPLES)
        return metric_fail(err, -E2BIG, "it has more than the limit of %d samples", MOST_SAMPLES);
    if (bad && !good)
        return metric_wrap(err, "it is not Prometheus text");
    if (bad && !exposition->skipped_count) {
        exposition->skipped = *err;
        if (origin)
            metric_wrap(&exposition->skipped, "%s", origin);
    }
    exposition->skipped_count += bad;
    return 0;
}

/* `what` is about the metric as a whole, and names no label, like the faults of lines. */
static void report(struct exposition *exposition, const struct exposed_metric *metric, const char *what)
{
    if (exposition->skipped_count == 0)
        metric_fail(&exposition->skipped, -EPROTO, "%s: %s", metric->row.def.name, what);
    exposition->skipped_count++;
}

static int compare_buckets(const void *a, const void *b)
{
    const struct exposed_bucket *x = a, *y = b;

    return (x->bound > y->bound) - (x->bound < y->bound);
}

/* Leaves one bucket for each bound, in order. The count stands in for a +Inf bucket that was left out. */
static void sort_buckets(struct exposed_series *series)
{
    struct exposed_bucket *buckets = series->buckets.items;
    size_t count = 0;

    if (series->buckets.count)
        qsort(buckets, series->buckets.count, sizeof *buckets, compare_buckets);
    for (size_t i = 0; i < series->buckets.count; i++) {
        if (count && buckets[i].bound == buckets[count - 1].bound)
            restate(&buckets[count - 1].total, buckets[i].total);
        else
            buckets[count++] = buckets[i];
    }
    series->buckets.count = count;
    if (count == 0 || buckets[count - 1].bound < INFINITY)
        METRIC_PUSH(series->buckets, (struct exposed_bucket){INFINITY, series->count});
}

/* Prometheus counts all that is at most a bound, and we what lies between two. Returns NULL, or what is wrong. */
static const char *make_histogram(struct exposed_series *series, struct metric_arena *arena)
{
    sort_buckets(series);

    size_t count = series->buckets.count;
    double *bounds = metric_arena_alloc(arena, count, sizeof *bounds);
    uint64_t *counts = metric_arena_alloc(arena, count, sizeof *counts);
    uint64_t below = 0;

    for (size_t i = 0; i < count; i++) {
        struct stated_number total = series->buckets.items[i].total;

        if (total.state == CONTRADICTED)
            return "a histogram is left out, since one of its buckets has two different counts";
        if (total.state == UNSTATED)
            return "a histogram needs a +Inf bucket or a count";
        bool fits_64_bits = total.value >= 0 && total.value < 0x1p64;
        if (count > METRIC_MAX_BUCKETS || !fits_64_bits || (uint64_t)total.value < below)
            return "a histogram needs 1 to 1024 buckets, whose counts rise";
        bounds[i] = series->buckets.items[i].bound;
        counts[i] = (uint64_t)total.value - below;
        below = (uint64_t)total.value;
    }
    series->histogram = (struct metric_histogram){count, bounds, counts, value_of(series->number)};
    if (series->count.state != UNSTATED && value_of(series->count) != series->buckets.items[count - 1].total.value)
        return "a histogram's count differs from its +Inf bucket, which is used";
    return NULL;
}

static void finish_series(struct exposition *exposition, const struct exposed_metric *metric,
                          struct exposed_series *series)
{
    const char *fault = metric->row.def.type == METRIC_HISTOGRAM ? make_histogram(series, &exposition->arena) : NULL;

    if (fault)
        report(exposition, metric, fault);
    if (series->number.state == CONTRADICTED)
        report(exposition, metric, "a series is given twice with different values, so it has none");
    if (metric_span_is(metric->sample_name, "process_start_time_seconds") && isfinite(value_of(series->number)))
        exposition->started += series->number.value;
}

/* Its lines were read by the types that were known then, and a later line or file may have said otherwise. */
static void finish_metric(struct exposition *exposition, struct exposed_metric *metric)
{
    struct sample_meaning meaning = meaning_of(exposition, metric->sample_name);

    if (meaning.family && meaning.family->has_two_types)
        return;
    if (type_of(&meaning) != metric->row.def.type || semantics_of(&meaning) != metric->row.def.semantics) {
        report(exposition, metric, "it is left out, since its type is given only after some of its samples");
        return;
    }
    metric->row.def.help = meaning.family ? meaning.family->help : NULL;
    for (struct exposed_series *series = metric->series; series; series = series->hh.next)
        finish_series(exposition, metric, series);
    METRIC_PUSH(exposition->rows, &metric->row);
}

void exposition_finish(struct exposition *exposition)
{
    for (struct exposed_metric *metric = exposition->metrics; metric; metric = metric->hh.next)
        finish_metric(exposition, metric);
    if (exposition->skipped_count > 1)
        metric_wrap(&exposition->skipped, "%zu things are wrong, such as", exposition->skipped_count);
}

void exposition_read(const struct exposition *exposition, struct metric_batch *batch)
{
    for (const struct exposed_metric *metric = exposition->metrics; metric; metric = metric->hh.next) {
        struct metric_slot *slot = dynamic_row_slot(batch, &metric->row);

        for (const struct exposed_series *series = metric->series; slot && series; series = series->hh.next) {
            const struct metric_indom *indom = slot->def->indom;
            struct metric_member *member =
                indom ? metric_batch_member(batch, indom, metric_span_of(series->instance)) : NULL;

            metric_member_set_labels(member, series->labels);
            if (series->histogram.buckets)
                metric_slot_histogram(slot, member, &series->histogram);
            else if (slot->def->type == METRIC_DOUBLE && !isnan(value_of(series->number)))
                metric_slot_double(slot, member, series->number.value);
        }
    }
}

void exposition_clear(struct exposition *exposition)
{
    for (struct exposed_metric *metric = exposition->metrics; metric; metric = metric->hh.next) {
        for (struct exposed_series *series = metric->series; series; series = series->hh.next)
            free(series->buckets.items);
        HASH_CLEAR(hh, metric->series);
    }
    HASH_CLEAR(hh, exposition->metrics);
    HASH_CLEAR(hh, exposition->families);
    free(exposition->rows.items);
    metric_arena_free(&exposition->arena);
    *exposition = (struct exposition){exposition->prefix};
}

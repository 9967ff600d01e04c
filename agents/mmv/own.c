/* The files that libmetric-mmv writes. */
#include "layout.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { NAME, INSTANCE, UNITS, HELP, STRINGS };

struct own_parser {
    struct file_layout *layout;
    const char *prefix;
    struct file_metric **by_line; /* the metric whose first record begins on each line of the file */
};

static bool take_strings(struct metric_span area, struct metric_span strings[STRINGS])
{
    static const size_t longest[] = {MMV_LONGEST_NAME, MMV_LONGEST_INSTANCE, MMV_LONGEST_UNITS, MMV_LONGEST_HELP};

    for (size_t i = 0; i < STRINGS; i++) {
        size_t length = strnlen(area.start, area.length);

        if (length == area.length || length > longest[i])
            return false;
        strings[i] = (struct metric_span){area.start, length};
        area = (struct metric_span){area.start + length + 1, area.length - length - 1};
    }
    return true;
}

static struct file_metric *add_metric(struct own_parser *parser, const struct mmv_record *record,
                                      const struct metric_span strings[STRINGS], uint32_t buckets)
{
    static const enum metric_type types[] = {
        [MMV_COUNTER] = METRIC_U64, [MMV_GAUGE] = METRIC_DOUBLE, [MMV_HISTOGRAM] = METRIC_HISTOGRAM};
    struct metric_arena *arena = &parser->layout->arena;
    struct metric_def def = {
        .name = dynamic_row_name(arena, parser->prefix, strings[NAME]),
        .type = types[record->kind],
        .semantics = record->kind == MMV_GAUGE ? METRIC_INSTANT : METRIC_COUNTER,
        .units = metric_arena_strdup(arena, strings[UNITS].start),
        .help = strings[HELP].length ? metric_arena_strdup(arena, strings[HELP].start) : NULL,
    };
    struct file_metric *metric = layout_add_metric(parser->layout, def);

    metric->row.indom.name = record->has_instance ? parser->prefix : NULL;
    metric->buckets = buckets;
    return metric;
}

/* `whole` is the record, which lies within the file at `offset`. */
static int take_record(struct own_parser *parser, const struct mmv_record *record, struct metric_span whole,
                       uint32_t offset, struct metric_error *err)
{
    struct metric_span strings[STRINGS];
    struct mmv_buckets cells;

    struct metric_span string_area = {whole.start + sizeof *record, record->cells - sizeof *record};
    bool has_cells = record->cells >= sizeof *record && lies_within(whole, record->cells, sizeof cells);
    if (!has_cells || !take_strings(string_area, strings))
        return metric_fail(err, -EPROTO, "its strings or its value lie outside it");
    memcpy(&cells, whole.start + record->cells, sizeof cells);
    uint64_t buckets = 0;
    if (record->kind == MMV_HISTOGRAM) {
        buckets = cells.count;
        uint64_t size = buckets * (sizeof(double) + sizeof(uint64_t)); /* a bound and a count for each */
        if (buckets == 0 || buckets > MMV_MOST_BUCKETS || !lies_within(whole, record->cells + sizeof cells, size))
            return metric_fail(err, -EPROTO, "its buckets lie outside it");
    }

    /* Each instance has a record, which points to the first record of its metric. */
    if (record->first == offset) {
        if (parser->layout->rows.count == MMV_MOST_NAMES)
            return metric_fail(err, -E2BIG, "it is past the limit of %d metrics", MMV_MOST_NAMES);
        parser->by_line[offset / MMV_LINE] = add_metric(parser, record, strings, (uint32_t)buckets);
    }
    struct file_metric *metric = record->first <= offset ? parser->by_line[record->first / MMV_LINE] : NULL;
    if (!metric || metric->buckets != buckets)
        return metric_fail(err, -EPROTO, "it belongs to no metric");
    const char *instance = metric_arena_strdup(&parser->layout->arena, strings[INSTANCE].start);
    return layout_add_place(parser->layout, metric, (struct value_place){offset + record->cells, 0, instance}, err);
}

int own_parse(struct file_layout *layout, struct metric_span bytes, const char *prefix, struct metric_error *err)
{
    struct own_parser parser = {layout, prefix, metric_alloc(bytes.length / MMV_LINE + 1, sizeof *parser.by_line)};
    struct mmv_record record = {0};
    int rc = 0;

    for (uint32_t offset = sizeof(struct mmv_header); rc == 0 && offset < bytes.length; offset += record.size) {
        if (lies_within(bytes, offset, sizeof record))
            memcpy(&record, bytes.start + offset, sizeof record);
        if (record.size == 0 || record.size % MMV_LINE || !lies_within(bytes, offset, record.size))
            rc = metric_fail(err, -EPROTO, "its size is wrong");
        else if (record.kind >= MMV_COUNTER && record.kind <= MMV_HISTOGRAM)
            rc = take_record(&parser, &record, (struct metric_span){bytes.start + offset, record.size}, offset, err);
        if (rc < 0)
            metric_wrap(err, "the record at %u", offset);
    }
    free(parser.by_line);
    return rc;
}

void own_put(const struct file_metric *metric, const char *cells, struct metric_slot *slot,
             struct metric_member *member)
{
    size_t buckets = metric->buckets;
    union metric_datum first;

    memcpy(&first, cells, sizeof first);
    if (buckets) {
        const char *rest = cells + sizeof(struct mmv_buckets);
        double bounds[MMV_MOST_BUCKETS];
        uint64_t counts[MMV_MOST_BUCKETS];

        memcpy(bounds, rest, buckets * sizeof *bounds);
        memcpy(counts, rest + buckets * sizeof *bounds, buckets * sizeof *counts);
        metric_slot_histogram(slot, member, &(struct metric_histogram){buckets, bounds, counts, first.d});
    } else if (metric->row.def.type == METRIC_U64) {
        metric_slot_u64(slot, member, first.u);
    } else if (!isnan(first.d)) {
        metric_slot_double(slot, member, first.d);
    }
}

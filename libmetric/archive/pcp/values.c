/* The value records of a PCP archive. */
#include "pcp.h"
#include "read/cursor.h"

#include <stdlib.h>

enum { IN_PLACE = 0 };

static bool get_datum(enum metric_type type, uint32_t format, uint32_t word, struct reader record,
                      union metric_datum *datum, struct metric_arena *arena)
{
    if (format != IN_PLACE) {
        /* The word counts 32-bit units from a start that lies 8 bytes before the record's. */
        get_part(&record, (size_t)word * 4 - 8);
        uint32_t head = pcp_get(&record);
        record = get_part(&record, (size_t)(head & 0xffffff) - 4);
        if (type == METRIC_STRING) {
            const char *text = (const char *)record.at;
            size_t length = strnlen(text, reader_left(&record));
            datum->s = metric_arena_copy(arena, text, length < METRIC_MAX_STRING ? length : METRIC_MAX_STRING);
            return !record.failed;
        }
        word = pcp_get(&record);
    }
    if (type == METRIC_I32) {
        datum->i = (int32_t)word;
    } else if (type == METRIC_U32) {
        datum->u = word;
    } else if (type == METRIC_FLOAT) {
        float real;
        memcpy(&real, &word, sizeof real);
        datum->d = real;
    } else if (format == IN_PLACE) {
        return false;
    } else {
        datum->u = (uint64_t)word << 32 | pcp_get(&record);
    }
    return !record.failed;
}

static int compare_values(const void *left, const void *right)
{
    uint64_t a = ((const struct metric_value *)left)->instance->id;
    uint64_t b = ((const struct metric_value *)right)->instance->id;

    return (a > b) - (a < b);
}

/* Into the order of ids, in which they mostly are already. An instance that is there twice is kept once. */
static void sort_values(struct metric_result *result)
{
    size_t kept = 1;

    while (kept < result->count && compare_values(&result->values[kept - 1], &result->values[kept]) < 0)
        kept++;
    if (kept >= result->count)
        return;
    qsort(result->values, result->count, sizeof *result->values, compare_values);
    kept = 1;
    for (size_t i = 1; i < result->count; i++)
        if (result->values[i].instance != result->values[kept - 1].instance)
            result->values[kept++] = result->values[i];
    result->count = kept;
}

/* `set` begins at its count of values. */
static bool get_result(struct pcp_meta *meta, const struct pcp_metric *metric, struct reader set, struct reader record,
                       struct metric_sample *sample, struct metric_result *result)
{
    int32_t count = (int32_t)pcp_get(&set);

    if (count < 0) {
        result->error = count > -INT32_MAX ? count : -EIO;
        result->message = metric_strerror(result->error);
        if (strcmp(result->message, metric_strerror(1)) == 0)
            result->message = metric_arena_format(&sample->arena, "PCP's error %d", count);
    }
    if (count <= 0)
        return true;

    uint32_t format = pcp_get(&set);
    result->count = metric->indom ? (size_t)count : 1;
    result->values = metric_arena_alloc(&sample->arena, result->count, sizeof *result->values);
    if (metric->indom)
        pcp_indom_advance(meta, metric->indom, sample->time);
    for (struct metric_value *value = result->values; value < result->values + result->count; value++) {
        uint32_t instance = pcp_get(&set);

        value->instance = metric->indom ? pcp_indom_find(meta, metric->indom, instance) : NULL;
        if (!get_datum(result->desc->type, format, pcp_get(&set), record, &value->datum, &sample->arena))
            return false;
    }
    sort_values(result);
    return true;
}

/* Notes where the wanted value sets are. */
static bool find_sets(struct pcp_decoder *decoder, struct reader *in, uint32_t count)
{
    const struct pcp_meta *meta = decoder->meta;

    if (!decoder->wanted) {
        decoder->wanted = metric_alloc(meta->metrics.count, sizeof *decoder->wanted);
        for (size_t i = 0; i < meta->metrics.count; i++)
            for (size_t j = 0; j < meta->metrics.items[i].descs.count; j++)
                decoder->wanted[i] |= filter_takes(decoder->filter, meta->metrics.items[i].descs.items[j].name);
    }
    decoder->numbers.count = decoder->sets.count = 0;
    for (uint32_t i = 0; i < count && !in->failed; i++) {
        uint32_t pmid = pcp_get(in);
        struct reader set = *in;
        int32_t values = (int32_t)pcp_get(in);

        /* Most records have the same metrics as the one before. */
        if (i == decoder->recent.count)
            METRIC_PUSH(decoder->recent, NULL);
        const struct pcp_metric *metric = decoder->recent.items[i];
        if (!metric || metric->pmid != pmid)
            metric = pcp_meta_find(meta, pmid);
        decoder->recent.items[i] = metric;
        if (values > 0)
            get_part(in, 4 + (size_t)values * 8);
        if (!metric && values > 0)
            decoder->undescribed = true;
        if (metric && decoder->wanted[metric - meta->metrics.items]) {
            METRIC_PUSH(decoder->numbers, (uint32_t)(metric - meta->metrics.items));
            METRIC_PUSH(decoder->sets, set);
        }
    }
    return !in->failed;
}

static const struct metric_catalog *find_catalog(struct pcp_decoder *decoder)
{
    const struct pcp_metric *metrics = decoder->meta->metrics.items;
    uint32_t number;
    size_t count = 0;

    if (!table_add(&decoder->lists, decoder->numbers.items, decoder->numbers.count * sizeof(uint32_t), &number))
        return decoder->catalogs.items[number];
    for (size_t i = 0; i < decoder->numbers.count; i++)
        count += metrics[decoder->numbers.items[i]].descs.count;

    struct metric_catalog *catalog = metric_catalog_new(count);
    for (size_t i = 0, at = 0; i < decoder->numbers.count; i++)
        for (size_t j = 0; j < metrics[decoder->numbers.items[i]].descs.count; j++)
            catalog->descs[at++] = metrics[decoder->numbers.items[i]].descs.items[j];
    METRIC_PUSH(decoder->catalogs, catalog);
    return catalog;
}

struct metric_sample *pcp_decode(struct pcp_decoder *decoder, const uint8_t *record, size_t length)
{
    struct reader whole = reader_of(record, length), in = whole;

    get_part(&in, 4);
    int64_t time = pcp_get_time(&in, decoder->meta->version);
    uint32_t count = pcp_get(&in);
    if (!find_sets(decoder, &in, count))
        return NULL;
    if (count == 0)
        return metric_sample_gap(NULL, time, &(struct metric_error){GAP_CODE, GAP_TEXT});

    struct metric_sample *sample = metric_sample_new(find_catalog(decoder));
    struct metric_result *result = sample->results;
    sample->time = time;
    for (size_t i = 0; i < decoder->numbers.count; i++) {
        const struct pcp_metric *metric = &decoder->meta->metrics.items[decoder->numbers.items[i]];

        for (size_t j = 0; j < metric->descs.count; j++)
            if (!get_result(decoder->meta, metric, decoder->sets.items[i], whole, sample, result++)) {
                metric_sample_unref(sample);
                return NULL;
            }
    }
    return sample;
}

void pcp_decoder_free(struct pcp_decoder *decoder)
{
    for (size_t i = 0; i < decoder->catalogs.count; i++)
        metric_catalog_unref(decoder->catalogs.items[i]);
    table_free(&decoder->lists);
    free(decoder->wanted);
    free(decoder->catalogs.items);
    free(decoder->numbers.items);
    free(decoder->sets.items);
    free(decoder->recent.items);
}

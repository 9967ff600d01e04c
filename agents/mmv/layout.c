/* What the two formats have in common. */
#include "layout.h"

#include "pcp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

static int header_of_pcp(struct file_header *header, struct metric_span head, uint64_t size, struct metric_error *err)
{
    struct pcp_header raw;

    memcpy(&raw, head.start, sizeof raw);
    if (raw.generation == 0 || raw.generation != raw.generation_again)
        return metric_fail(err, METRIC_EAGAIN, "it is being written");
    if (raw.version < 1 || raw.version > 3)
        return metric_fail(err, -EPROTO, "it is MMV version %u, and 1 to 3 are known", raw.version);
    *header = (struct file_header){.pcp = true, raw.version, raw.flags, raw.generation, size};
    header->pid = raw.flags & PCP_PROCESS ? raw.pid : 0;
    return 0;
}

static int header_of_ours(struct file_header *header, struct metric_span head, struct metric_error *err)
{
    struct mmv_header raw;

    memcpy(&raw, head.start, sizeof raw);
    if (raw.version != MMV_VERSION)
        return metric_fail(err, -EPROTO, "it is of version %u, and this agent reads %d", raw.version, MMV_VERSION);
    if (raw.used < sizeof raw)
        return metric_fail(err, -EPROTO, "its header is damaged");
    *header = (struct file_header){.pcp = false, raw.version, raw.flags, raw.generation, raw.used};
    header->locked = !(raw.flags & MMV_KEPT);
    return 0;
}

int file_header_parse(struct file_header *header, struct metric_span head, uint64_t size, struct metric_error *err)
{
    int rc;

    if (head.length == 0 || (head.length >= 4 && memcmp(head.start, "\0\0\0", 4) == 0))
        return metric_fail(err, METRIC_EAGAIN, "it is being written");
    if (head.length >= sizeof(struct pcp_header) && memcmp(head.start, "MMV", 4) == 0)
        rc = header_of_pcp(header, head, size, err);
    else if (head.length >= sizeof(struct mmv_header) && memcmp(head.start, MMV_MAGIC, 4) == 0)
        rc = header_of_ours(header, head, err);
    else
        return metric_fail(err, -EPROTO, "it is not a file of memory-mapped values");
    if (rc == 0 && header->length > MMV_MOST_BYTES)
        return metric_fail(err, -EFBIG, "it is larger than the limit of %d MiB", MMV_MOST_BYTES >> 20);
    return rc;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct value_place *)a)->instance, ((const struct value_place *)b)->instance);
}

static int compare_numbers(const void *a, const void *b)
{
    uint32_t x = ((const struct value_place *)a)->number, y = ((const struct value_place *)b)->number;

    return (x > y) - (x < y);
}

static int compare_offsets(const void *a, const void *b)
{
    uint32_t x = ((const struct value_place *)a)->offset, y = ((const struct value_place *)b)->offset;

    return (x > y) - (x < y);
}

/* Sorts the metric's places, and drops every one that is equal to another. */
static void drop_equal_places(struct file_metric *metric, int (*compare)(const void *, const void *))
{
    struct value_place *places = metric->places.items;
    size_t kept = 0;

    qsort(places, metric->places.count, sizeof *places, compare);
    for (size_t first = 0, end = 0; first < metric->places.count; first = end) {
        end = first + 1;
        while (end < metric->places.count && compare(&places[first], &places[end]) == 0)
            end++;
        if (end == first + 1)
            places[kept++] = places[first];
    }
    metric->places.count = kept;
}

/* If a file has two places for one value, nothing says which of them its program updates, so neither is served. */
static void drop_repeated_values(struct file_layout *layout, struct file_metric *metric)
{
    size_t before = metric->places.count;

    if (before < 2)
        return;
    if (!metric->row.indom.name) {
        metric->places.count = 0;
    } else {
        drop_equal_places(metric, compare_names);
        if (layout->header.pcp)
            drop_equal_places(metric, compare_numbers);
        qsort(metric->places.items, metric->places.count, sizeof *metric->places.items, compare_offsets);
    }
    if (metric->places.count < before && !layout->skipped.code)
        metric_fail(&layout->skipped, -EPROTO, "a value of %s is left out, since the file has it twice",
                    metric->row.def.name);
}

int layout_parse(struct file_layout *layout, const struct file_header *header, struct metric_span bytes,
                 const char *file_name, struct metric_error *err)
{
    const char *prefix = dynamic_row_name(&layout->arena, "mmv", metric_span_of(file_name));

    layout->header = *header;
    if (bytes.length != header->length)
        return metric_fail(err, -EPROTO, "it has been cut short");
    int rc = header->pcp ? pcp_parse(layout, bytes, prefix, err) : own_parse(layout, bytes, prefix, err);
    for (size_t i = 0; rc == 0 && i < layout->rows.count; i++)
        drop_repeated_values(layout, (struct file_metric *)layout->rows.items[i]);
    return rc;
}

void layout_free(struct file_layout *layout)
{
    for (size_t i = 0; i < layout->rows.count; i++)
        free(((struct file_metric *)layout->rows.items[i])->places.items);
    free(layout->rows.items);
    metric_arena_free(&layout->arena);
    *layout = (struct file_layout){0};
}

struct file_metric *layout_add_metric(struct file_layout *layout, struct metric_def def)
{
    struct file_metric *metric = metric_arena_alloc(&layout->arena, 1, sizeof *metric);

    metric->row.def = def;
    METRIC_PUSH(layout->rows, &metric->row);
    return metric;
}

int layout_add_place(struct file_layout *layout, struct file_metric *metric, struct value_place place,
                     struct metric_error *err)
{
    layout->values += metric->buckets ? metric->buckets : 1;
    if (layout->values > MMV_MOST_VALUES)
        return metric_fail(err, -E2BIG, "it has more than the limit of %d values", MMV_MOST_VALUES);
    METRIC_PUSH(metric->places, place);
    return 0;
}

static struct metric_member *member_at(const struct file_layout *layout, const struct value_place *place,
                                       struct metric_batch *batch, const struct metric_indom *indom)
{
    if (!indom)
        return NULL;
    struct metric_span name = metric_span_of(place->instance);
    if (!layout->header.pcp)
        return metric_batch_member(batch, indom, name);

    struct metric_member *member = metric_batch_numbered(batch, indom, place->number);
    metric_member_rename(member, name);
    metric_member_set_labels(member, place->labels);
    return member;
}

struct byte_range layout_extent(const struct file_layout *layout, struct metric_batch *batch)
{
    struct byte_range extent = {layout->header.length, 0};

    for (size_t i = 0; i < layout->rows.count; i++) {
        const struct file_metric *metric = (const struct file_metric *)layout->rows.items[i];
        size_t count = metric->places.count;

        if (count == 0 || !dynamic_row_slot(batch, &metric->row))
            continue;
        if (metric->row.def.type == METRIC_STRING) /* its text may be anywhere */
            return (struct byte_range){0, layout->header.length};
        size_t size = layout->header.pcp ? sizeof(struct pcp_value_record)
                                         : sizeof(struct mmv_buckets) + metric->buckets * 2 * sizeof(uint64_t);
        size_t start = metric->places.items[0].offset;
        size_t end = metric->places.items[count - 1].offset + size;
        extent = (struct byte_range){MIN(start, extent.start), MAX(end, extent.end)};
    }
    return extent.end ? extent : (struct byte_range){0};
}

void layout_read(const struct file_layout *layout, struct metric_span bytes, struct metric_batch *batch)
{
    for (size_t i = 0; i < layout->rows.count; i++) {
        const struct file_metric *metric = (const struct file_metric *)layout->rows.items[i];
        struct metric_slot *slot = dynamic_row_slot(batch, &metric->row);

        for (size_t j = 0; slot && j < metric->places.count; j++) {
            const struct value_place *place = &metric->places.items[j];
            struct metric_member *member = member_at(layout, place, batch, slot->def->indom);

            if (layout->header.pcp)
                pcp_put(layout, metric, bytes, place->offset, slot, member);
            else
                own_put(metric, bytes.start + place->offset, slot, member);
        }
    }
}

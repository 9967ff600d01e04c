/* What the two formats have in common. */
#include "layout.h"

#include "pcp.h"

#include <errno.h>
#include <stdlib.h>

static int stamp_of_pcp(struct stamp *stamp, struct metric_span head, uint64_t size, struct metric_error *err)
{
    struct pcp_header header;

    memcpy(&header, head.start, sizeof header);
    if (header.generation == 0 || header.generation != header.generation_again)
        return metric_fail(err, METRIC_EAGAIN, "it is being written");
    if (header.version < 1 || header.version > 3)
        return metric_fail(err, -EPROTO, "it is MMV version %u, and 1 to 3 are known", header.version);
    *stamp = (struct stamp){true, header.version, header.flags, header.generation, size};
    stamp->pid = header.flags & PCP_PROCESS ? header.pid : 0;
    return 0;
}

static int stamp_of_ours(struct stamp *stamp, struct metric_span head, struct metric_error *err)
{
    struct mmv_header header;

    memcpy(&header, head.start, sizeof header);
    if (header.version != MMV_VERSION)
        return metric_fail(err, -EPROTO, "it is of version %u, and this agent reads %d", header.version, MMV_VERSION);
    if (header.used < sizeof header)
        return metric_fail(err, -EPROTO, "its header is damaged");
    *stamp = (struct stamp){false, header.version, header.flags, header.generation, header.used};
    stamp->locked = !(header.flags & MMV_KEPT);
    return 0;
}

int stamp_parse(struct stamp *stamp, struct metric_span head, uint64_t size, struct metric_error *err)
{
    int rc;

    if (head.length == 0 || (head.length >= 4 && memcmp(head.start, "\0\0\0", 4) == 0))
        return metric_fail(err, METRIC_EAGAIN, "it is being written");
    if (head.length >= sizeof(struct pcp_header) && memcmp(head.start, "MMV", 4) == 0)
        rc = stamp_of_pcp(stamp, head, size, err);
    else if (head.length >= sizeof(struct mmv_header) && memcmp(head.start, MMV_MAGIC, 4) == 0)
        rc = stamp_of_ours(stamp, head, err);
    else
        return metric_fail(err, -EPROTO, "it is not a file of memory-mapped values");
    if (rc == 0 && stamp->length > MMV_MOST_BYTES)
        return metric_fail(err, -EFBIG, "it is larger than the limit of %d MiB", MMV_MOST_BYTES >> 20);
    return rc;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct place *)a)->instance, ((const struct place *)b)->instance);
}

static int compare_numbers(const void *a, const void *b)
{
    uint32_t x = ((const struct place *)a)->number, y = ((const struct place *)b)->number;

    return (x > y) - (x < y);
}

static int compare_offsets(const void *a, const void *b)
{
    uint32_t x = ((const struct place *)a)->offset, y = ((const struct place *)b)->offset;

    return (x > y) - (x < y);
}

/* Sorts the metric's places, and drops every one that is equal to another. */
static void drop_equal_places(struct published *metric, int (*compare)(const void *, const void *))
{
    struct place *places = metric->places.items;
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
static void drop_repeated_values(struct layout *layout, struct published *metric)
{
    size_t before = metric->places.count;

    if (before < 2)
        return;
    if (!metric->row.indom.name) {
        metric->places.count = 0;
    } else {
        drop_equal_places(metric, compare_names);
        if (layout->stamp.pcp)
            drop_equal_places(metric, compare_numbers);
        qsort(metric->places.items, metric->places.count, sizeof *metric->places.items, compare_offsets);
    }
    if (metric->places.count < before && !layout->skipped.code)
        metric_fail(&layout->skipped, -EPROTO, "a value of %s is left out, since the file has it twice",
                    metric->row.def.name);
}

int layout_parse(struct layout *layout, const struct stamp *stamp, struct metric_span bytes, const char *file_name,
                 struct metric_error *err)
{
    const char *prefix = roster_name(&layout->arena, "mmv", metric_span_of(file_name));

    layout->stamp = *stamp;
    if (bytes.length != stamp->length)
        return metric_fail(err, -EPROTO, "it has been cut short");
    int rc = (stamp->pcp ? pcp_parse : own_parse)(layout, bytes, prefix, err);
    for (size_t i = 0; rc == 0 && i < layout->rows.count; i++)
        drop_repeated_values(layout, (struct published *)layout->rows.items[i]);
    return rc;
}

void layout_free(struct layout *layout)
{
    for (size_t i = 0; i < layout->rows.count; i++)
        free(((struct published *)layout->rows.items[i])->places.items);
    free(layout->rows.items);
    metric_arena_free(&layout->arena);
    *layout = (struct layout){0};
}

struct published *layout_add_metric(struct layout *layout, struct metric_def def)
{
    struct published *metric = metric_arena_alloc(&layout->arena, 1, sizeof *metric);

    metric->row.def = def;
    METRIC_PUSH(layout->rows, &metric->row);
    return metric;
}

int layout_add_place(struct layout *layout, struct published *metric, struct place place, struct metric_error *err)
{
    layout->values += metric->buckets ? metric->buckets : 1;
    if (layout->values > MMV_MOST_VALUES)
        return metric_fail(err, -E2BIG, "it has more than the limit of %d values", MMV_MOST_VALUES);
    METRIC_PUSH(metric->places, place);
    return 0;
}

static struct metric_member *member_at(const struct layout *layout, const struct place *place,
                                       struct metric_batch *batch, const struct metric_indom *indom)
{
    if (!indom)
        return NULL;
    struct metric_span name = metric_span_of(place->instance);
    if (!layout->stamp.pcp)
        return metric_batch_member(batch, indom, name);

    struct metric_member *member = metric_batch_numbered(batch, indom, place->number);
    metric_member_rename(member, name);
    metric_member_set_labels(member, place->labels);
    return member;
}

struct extent layout_extent(const struct layout *layout, struct metric_batch *batch)
{
    struct extent extent = {layout->stamp.length, 0};

    for (size_t i = 0; i < layout->rows.count; i++) {
        const struct published *metric = (const struct published *)layout->rows.items[i];
        size_t count = metric->places.count;

        if (count == 0 || !roster_slot(batch, &metric->row))
            continue;
        if (metric->row.def.type == METRIC_STRING) /* its text may be anywhere */
            return (struct extent){0, layout->stamp.length};
        size_t size = layout->stamp.pcp ? sizeof(struct pcp_value)
                                        : sizeof(struct mmv_buckets) + metric->buckets * 2 * sizeof(uint64_t);
        size_t start = metric->places.items[0].offset, end = metric->places.items[count - 1].offset + size;
        extent = (struct extent){start < extent.start ? start : extent.start, end > extent.end ? end : extent.end};
    }
    return extent.end ? extent : (struct extent){0};
}

void layout_read(const struct layout *layout, struct metric_span bytes, struct metric_batch *batch)
{
    for (size_t i = 0; i < layout->rows.count; i++) {
        const struct published *metric = (const struct published *)layout->rows.items[i];
        struct metric_slot *slot = roster_slot(batch, &metric->row);

        for (size_t j = 0; slot && j < metric->places.count; j++) {
            const struct place *place = &metric->places.items[j];
            struct metric_member *member = member_at(layout, place, batch, slot->def->indom);

            if (layout->stamp.pcp)
                pcp_put(layout, metric, bytes, place->offset, slot, member);
            else
                own_put(metric, bytes.start + place->offset, slot, member);
        }
    }
}

/* A window of a timeline as slabs, with each metric's records on either side of it. */
#include "archive/read/scan.h"
#include "replay.h"

struct window_scan {
    struct tracks tracks;
    int64_t from, to;
    slab_fn *fn;
    void *argument;
};

/* A metric needs no search backwards if the first block has a record of it from before the window. */
static int note_early_record(const struct slab *slab, void *argument)
{
    struct window_scan *scan = argument;

    if (slab->desc && slab->time[0] <= scan->from)
        tracks_find(&scan->tracks, slab->desc)->settled = true;
    return 0;
}

/* And none forwards if it has had one from after it. */
static int pass_on(const struct slab *slab, void *argument)
{
    struct window_scan *scan = argument;

    for (size_t i = 0; !slab->desc && i < scan->tracks.all.count; i++)
        scan->tracks.all.items[i]->sought = false;
    if (slab->desc)
        tracks_find(&scan->tracks, slab->desc)->sought =
            slab->desc->semantics != METRIC_DISCRETE && slab->time[slab->rows - 1] < scan->to;
    return scan->fn(slab, scan->argument);
}

static int give_held(struct window_scan *scan, struct held *held)
{
    int rc = 0;

    if (held->sample && metric_type_is_numeric(held->result->desc->type))
        rc = slab_give_result(held->sample, held->result, pass_on, scan);
    held_release(held);
    return rc;
}

/* `first` is the window's first block, if it has one that can be read. */
static int give_records_before(struct window_scan *scan, struct timeline *timeline, uint64_t position,
                               const struct stretch *first)
{
    struct tracks *tracks = &scan->tracks;
    int rc = 0;

    tracks_discover(tracks, timeline, scan->from, scan->to);
    for (size_t i = 0; i < tracks->all.count; i++)
        tracks->all.items[i]->settled = !metric_type_is_numeric(tracks->all.items[i]->desc.type);
    if (first)
        scan_block(first, &(struct filter){&tracks->index}, note_early_record, scan);
    metric_sample_unref(tracks_look_back(tracks, timeline, position, scan->from));
    for (size_t i = 0; i < tracks->all.count; i++)
        tracks->all.items[i]->sought = false;
    for (size_t i = 0; rc == 0 && i < tracks->all.count; i++)
        rc = give_held(scan, &tracks->all.items[i]->previous);
    return rc;
}

static int give_records_after(struct window_scan *scan, struct timeline *timeline, uint64_t position)
{
    struct tracks *tracks = &scan->tracks;
    int rc = 0;

    tracks_look_ahead(tracks, timeline, position, scan->to);
    for (size_t i = 0; rc == 0 && i < tracks->all.count; i++)
        rc = give_held(scan, &tracks->all.items[i]->scouted);
    return rc;
}

/* Where the first block that reaches the time begins; or the end of the timeline. */
static uint64_t position_of(struct timeline *timeline, int64_t time)
{
    struct extent extent;

    if (timeline_find(timeline, 0, time, FARTHEST_TIME, &extent))
        return extent.start;
    return timeline_find_before(timeline, UINT64_MAX, &extent) ? extent.end : 0;
}

int replay_slabs(struct timeline *timeline, const struct metric_query *query, int64_t from, int64_t to, bool neighbours,
                 slab_fn *fn, void *argument)
{
    struct window_scan scan = {.from = from, to, fn, argument};
    struct walk walk = {timeline, {&scan.tracks.index}, 0, from, to};
    struct stretch stretch;
    int rc = 0;

    tracks_open(&scan.tracks, query);

    bool more = walk_next(&walk, &stretch);
    if (neighbours && !more)
        walk.position = position_of(timeline, from);
    if (neighbours && !more)
        rc = give_records_before(&scan, timeline, walk.position, NULL);
    else if (neighbours && stretch.block)
        rc = give_records_before(&scan, timeline, stretch.start, &stretch);
    if (neighbours) {
        fn = pass_on;
        argument = &scan;
    }
    while (more) {
        if (rc == 0 && stretch.block)
            rc = scan_block(&stretch, &walk.filter, fn, argument);
        else if (rc == 0)
            rc = slab_give_gap(stretch.gap_time, fn, argument);
        block_free(stretch.block);
        more = rc == 0 && walk_next(&walk, &stretch);
    }
    if (neighbours && rc == 0)
        rc = give_records_after(&scan, timeline, walk.position);
    tracks_close(&scan.tracks);
    return rc;
}

/* Tracks. */
#include "tracks.h"

#include <stdlib.h>

void release(struct held *held)
{
    metric_sample_unref(held->sample);
    *held = (struct held){0};
}

void hold(struct held *held, struct metric_sample *sample, const struct metric_result *result)
{
    metric_sample_ref(sample);
    metric_sample_unref(held->sample);
    *held = (struct held){sample, result};
}

void track_forget_ahead(struct track *track)
{
    while (track->ahead.count > track->ahead_from)
        release(&track->ahead.items[--track->ahead.count]);
    track->ahead.count = track->ahead_from = 0;
    release(&track->scouted);
    track->barren = false;
}

static void outdate(struct tracks *tracks)
{
    metric_catalog_unref(tracks->catalog);
    tracks->catalog = NULL;
}

static struct track *find_track(struct tracks *tracks, const struct metric_desc *desc)
{
    uint32_t number;

    if (table_add(&tracks->names, desc->name, strlen(desc->name), &number)) {
        struct track *track = metric_arena_alloc(&tracks->arena, 1, sizeof *track);

        track->desc = metric_desc_copy(desc, &tracks->arena);
        METRIC_PUSH(tracks->all, track);
        outdate(tracks);
    }
    return tracks->all.items[number];
}

void tracks_open(struct tracks *tracks, struct timeline *timeline, const struct metric_query *query, int64_t from,
                 int64_t to)
{
    tracks->query = metric_query_copy(query, &tracks->arena);

    struct census census = {{&tracks->query, .help = query->flags & METRIC_QUERY_HELP}, from, to};
    census_take(&census, timeline);
    for (size_t i = 0; i < census.descs.count; i++)
        find_track(tracks, &census.descs.items[i]);
    census_free(&census);
}

struct track *const *tracks_bind(struct tracks *tracks, const struct metric_sample *record)
{
    for (size_t i = 0; i < BINDINGS; i++)
        if (tracks->bindings[i].catalog == record->catalog)
            return tracks->bindings[i].tracks;

    __typeof__(&tracks->bindings[0]) binding = &tracks->bindings[tracks->bound++ % BINDINGS];
    metric_catalog_unref(binding->catalog);
    free(binding->tracks);
    binding->catalog = metric_catalog_ref(record->catalog);
    binding->tracks = metric_alloc(record->count, sizeof *binding->tracks);
    for (size_t i = 0; i < record->count; i++)
        if (record->results[i].desc->type != METRIC_NO_TYPE)
            binding->tracks[i] = find_track(tracks, record->results[i].desc);
    return binding->tracks;
}

void tracks_adopt(struct tracks *tracks, struct track *track, const struct metric_result *result)
{
    const struct metric_desc *desc = result->desc;

    if (metric_desc_same_series(&track->desc, desc))
        return;
    /* Records are read without their help. */
    track->desc.type = desc->type;
    track->desc.semantics = desc->semantics;
    track->desc.units = desc->units;
    track->desc.indom = metric_arena_strdup(&tracks->arena, desc->indom);
    outdate(tracks);
}

static int compare_tracks(const void *a, const void *b)
{
    return strcmp((*(struct track *const *)a)->desc.name, (*(struct track *const *)b)->desc.name);
}

const struct metric_catalog *tracks_catalog(struct tracks *tracks)
{
    if (tracks->catalog)
        return tracks->catalog;

    METRIC_VECTOR(struct track *) entries = {0};
    METRIC_VECTOR(uint32_t) selectors = {0};
    for (uint32_t s = 0; s < tracks->query.count; s++) {
        size_t start = entries.count;

        for (size_t i = 0; i < tracks->all.count; i++)
            if (metric_name_matches(tracks->all.items[i]->desc.name, tracks->query.selectors[s].name))
                METRIC_PUSH(entries, tracks->all.items[i]);
        if (entries.count == start)
            METRIC_PUSH(entries, NULL);
        qsort(entries.items + start, entries.count - start, sizeof *entries.items, compare_tracks);
        while (selectors.count < entries.count)
            METRIC_PUSH(selectors, s);
    }

    struct metric_catalog *catalog = tracks->catalog = metric_catalog_new(entries.count);
    for (size_t i = 0; i < entries.count && i < selectors.count; i++) {
        struct metric_desc desc = {tracks->query.selectors[selectors.items[i]].name};

        if (entries.items[i])
            desc = tracks->convert ? tracks->convert(&entries.items[i]->desc, tracks->window) : entries.items[i]->desc;
        desc.selector = selectors.items[i];
        catalog->descs[i] = metric_desc_copy(&desc, &catalog->arena);
    }
    free(selectors.items);
    free(tracks->entries);
    tracks->entries = entries.items;
    return catalog;
}

struct metric_sample *tracks_sample(struct tracks *tracks, const struct metric_sample *base)
{
    const struct metric_catalog *catalog = tracks_catalog(tracks);
    struct metric_sample *sample = base ? metric_sample_derive(base, catalog) : metric_sample_new(catalog);

    for (size_t i = 0; i < sample->count; i++)
        if (catalog->descs[i].type == METRIC_NO_TYPE) {
            sample->results[i].error = METRIC_ENAME;
            sample->results[i].message = metric_strerror(METRIC_ENAME);
        }
    return sample;
}

void tracks_copy(const struct tracks *tracks, struct metric_sample *sample, size_t index,
                 const struct metric_result *from)
{
    struct metric_result *result = &sample->results[index];
    const struct metric_selector *selector = &tracks->query.selectors[result->desc->selector];

    result->epoch = from->epoch;
    result->error = from->error;
    result->message = from->message ? metric_arena_strdup(&sample->arena, from->message) : NULL;
    if (!from->count)
        return;
    result->instances = metric_instances_ref(from->instances);
    result->values = metric_arena_alloc(&sample->arena, from->count, sizeof *result->values);
    for (size_t i = 0; i < from->count; i++) {
        struct metric_value value = from->values[i];

        if (selector->instance_count && value.instance && !metric_selector_takes_instance(selector, value.instance))
            continue;
        if (result->desc->type == METRIC_STRING)
            value.datum.s = metric_arena_strdup(&sample->arena, value.datum.s);
        else if (result->desc->type == METRIC_HISTOGRAM)
            value.datum.h = metric_histogram_copy(value.datum.h, &sample->arena);
        result->values[result->count++] = value;
    }
}

static bool is_sought(const void *argument, const char *name)
{
    const struct tracks *tracks = argument;
    uint32_t number = table_find(&tracks->names, name, strlen(name));

    return number != TABLE_MISSING && tracks->all.items[number]->sought;
}

struct filter tracks_sought(const struct tracks *tracks)
{
    return (struct filter){&tracks->query, is_sought, tracks};
}

/* Gives up on all but discrete metrics once the search has gone too far back. */
static size_t count_sought(struct tracks *tracks, bool far)
{
    size_t sought = 0;

    for (size_t i = 0; i < tracks->all.count; i++) {
        struct track *track = tracks->all.items[i];
        sought += track->sought = !track->previous.sample && (!far || track->desc.semantics == METRIC_DISCRETE);
    }
    return sought;
}

struct metric_sample *tracks_look_back(struct tracks *tracks, struct timeline *timeline, uint64_t position,
                                       int64_t time)
{
    struct cursor cursor = {{timeline, tracks_sought(tracks), position, -FARTHEST_TIME, FARTHEST_TIME, true}};
    struct metric_sample *gap = NULL;
    struct extent extent;
    struct record record;
    size_t sought = count_sought(tracks, false);
    bool found = false, far = false;

    /* A block at a time, so that the search can end between blocks that hold nothing sought. */
    while (!gap && sought && timeline_find_before(timeline, cursor.walk.position, &extent)) {
        far =
            far || llabs(time - extent.frame->last) > LONGEST_REACH || extent.frame->last > time + 600 * METRIC_SECOND;
        cursor.floor = extent.start;
        for (sought = count_sought(tracks, far); !gap && sought && cursor_previous(&cursor, &record);) {
            struct track *const *bound = tracks_bind(tracks, record.sample);

            for (size_t i = 0; i < record.sample->count; i++)
                if (bound[i]->sought) {
                    hold(&bound[i]->previous, record.sample, &record.sample->results[i]);
                    bound[i]->sought = false;
                    found = true;
                    sought--;
                }
            if (record.sample->error)
                gap = record.sample;
            else
                metric_sample_unref(record.sample);
        }
        far = far || (extent.frame->flags & FRAME_STEPPED);
    }
    cursor_close(&cursor);
    if (found)
        metric_sample_unref(gap);
    return found ? NULL : gap;
}

void tracks_close(struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++) {
        track_forget_ahead(tracks->all.items[i]);
        release(&tracks->all.items[i]->previous);
        free(tracks->all.items[i]->ahead.items);
    }
    for (size_t i = 0; i < BINDINGS; i++) {
        metric_catalog_unref(tracks->bindings[i].catalog);
        free(tracks->bindings[i].tracks);
    }
    metric_catalog_unref(tracks->catalog);
    table_free(&tracks->names);
    free(tracks->entries);
    free(tracks->all.items);
    metric_arena_free(&tracks->arena);
}

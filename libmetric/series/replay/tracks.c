/* Tracks, and the searches for their records before and after a place in the timeline. */
#include "tracks.h"

#include <stdlib.h>

void held_release(struct held *held)
{
    metric_sample_unref(held->sample);
    *held = (struct held){0};
}

void held_set(struct held *held, struct metric_sample *sample, const struct metric_result *result)
{
    metric_sample_ref(sample);
    metric_sample_unref(held->sample);
    *held = (struct held){sample, result, sample->time};
}

bool held_are_linked(const struct held *from, const struct held *to)
{
    if (!from->sample || !to->sample || to->sample->monotonic <= from->sample->monotonic)
        return false;

    const struct metric_result *before = from->result, *after = to->result;
    if (before->error || after->error || before->epoch != after->epoch)
        return false;
    return before->desc == after->desc || metric_desc_same_series(before->desc, after->desc);
}

void track_advance(struct track *track, struct held record)
{
    const struct metric_result *result = record.result;

    if (!held_are_linked(&track->previous, &record))
        track->newest = 0;
    if (result->count && value_id(&result->values[result->count - 1]) > track->newest)
        track->newest = value_id(&result->values[result->count - 1]);
    if (track->previous.sample && record.tick - track->previous.tick < LONGEST_LINK)
        track->spacing = record.tick - track->previous.tick;
    metric_sample_unref(track->previous.sample);
    track->previous = record;
}

const struct held *track_next(const struct track *track)
{
    return track->ahead.count > track->ahead_from ? &track->ahead.items[track->ahead_from] : &track->scouted;
}

void track_forget_ahead(struct track *track)
{
    while (track->ahead.count > track->ahead_from)
        held_release(&track->ahead.items[--track->ahead.count]);
    track->ahead.count = track->ahead_from = 0;
    held_release(&track->scouted);
    track->has_no_next = false;
}

static void outdate(struct tracks *tracks)
{
    metric_catalog_unref(tracks->catalog);
    tracks->catalog = NULL;
}

struct track *tracks_find(struct tracks *tracks, const struct metric_desc *desc)
{
    uint32_t number;

    if (table_add(&tracks->names, desc->name, strlen(desc->name), &number)) {
        struct track *track = metric_arena_alloc(&tracks->arena, 1, sizeof *track);

        track->desc = metric_desc_copy(desc, &tracks->arena);
        track->is_transient = has_transient_instances(desc);
        METRIC_PUSH(tracks->all, track);
        outdate(tracks);
    }
    return tracks->all.items[number];
}

void tracks_open(struct tracks *tracks, const struct metric_query *query)
{
    query_index_open(&tracks->index, query);
}

void tracks_discover(struct tracks *tracks, struct timeline *timeline, int64_t from, int64_t to)
{
    struct desc_search search = {{&tracks->index, .help = tracks->index.query.flags & METRIC_QUERY_HELP}, from, to};

    desc_search_run(&search, timeline);
    for (size_t i = 0; i < search.descs.count; i++)
        tracks_find(tracks, &search.descs.items[i]);
    desc_search_free(&search);
}

struct track *const *tracks_bind(struct tracks *tracks, const struct metric_sample *record)
{
    for (size_t i = 0; i < BINDINGS; i++)
        if (tracks->bindings[i].catalog == record->catalog)
            return tracks->bindings[i].tracks;

    struct binding *binding = &tracks->bindings[tracks->bound++ % BINDINGS];
    metric_catalog_unref(binding->catalog);
    free(binding->tracks);
    binding->catalog = metric_catalog_ref(record->catalog);
    binding->tracks = metric_alloc(record->count, sizeof *binding->tracks);
    for (size_t i = 0; i < record->count; i++)
        if (record->results[i].desc->type != METRIC_NO_TYPE)
            binding->tracks[i] = tracks_find(tracks, record->results[i].desc);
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

/* One descriptor of the catalog. */
struct entry {
    uint32_t selector;
    struct track *track; /* NULL for a selector that takes nothing */
};

struct entries {
    METRIC_VECTOR(struct entry) list;
    const struct metric_selector *selectors;
    bool *taken; /* by selector */
    struct track *track;
};

static bool add_entry(void *state, const struct metric_selector *selector)
{
    struct entries *entries = state;
    uint32_t number = (uint32_t)(selector - entries->selectors);

    METRIC_PUSH(entries->list, (struct entry){number, entries->track});
    entries->taken[number] = true;
    return false;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    if (a->selector != b->selector)
        return a->selector < b->selector ? -1 : 1;
    return strcmp(a->track->desc.name, b->track->desc.name);
}

static struct metric_desc describe_entry(const struct tracks *tracks, struct entry entry)
{
    struct metric_desc desc = {tracks->index.query.selectors[entry.selector].name};

    if (entry.track)
        desc = tracks->convert ? tracks->convert(&entry.track->desc, tracks->window) : entry.track->desc;
    desc.selector = entry.selector;
    return desc;
}

const struct metric_catalog *tracks_catalog(struct tracks *tracks)
{
    const struct metric_query *query = &tracks->index.query;

    if (tracks->catalog)
        return tracks->catalog;

    struct entries entries = {.selectors = query->selectors, .taken = metric_alloc(query->count, sizeof(bool))};
    for (size_t i = 0; i < tracks->all.count; i++) {
        entries.track = tracks->all.items[i];
        query_index_any(&tracks->index, entries.track->desc.name, add_entry, &entries);
    }
    for (uint32_t i = 0; i < query->count; i++)
        if (!entries.taken[i])
            METRIC_PUSH(entries.list, (struct entry){i});
    if (entries.list.count)
        qsort(entries.list.items, entries.list.count, sizeof *entries.list.items, compare_entries);

    free(tracks->entries);
    tracks->entries = metric_alloc(entries.list.count, sizeof *tracks->entries);
    tracks->catalog = metric_catalog_new(entries.list.count);
    for (size_t i = 0; i < entries.list.count; i++) {
        struct metric_desc desc = describe_entry(tracks, entries.list.items[i]);

        tracks->entries[i] = entries.list.items[i].track;
        tracks->catalog->descs[i] = metric_desc_copy(&desc, &tracks->catalog->arena);
    }
    free(entries.list.items);
    free(entries.taken);
    return tracks->catalog;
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
    const struct metric_selector *selector = &tracks->index.query.selectors[result->desc->selector];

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
        if (from->desc->type == METRIC_STRING)
            value.datum.s = metric_arena_strdup(&sample->arena, value.datum.s);
        else if (from->desc->type == METRIC_HISTOGRAM)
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
    return (struct filter){&tracks->index, is_sought, tracks};
}

/* Gives up on all but discrete metrics once the search has gone too far back. */
static size_t seek_previous(struct tracks *tracks, bool is_far)
{
    size_t sought = 0;

    for (size_t i = 0; i < tracks->all.count; i++) {
        struct track *track = tracks->all.items[i];

        track->sought = !track->settled && !track->previous.sample;
        track->sought = track->sought && (!is_far || track->desc.semantics == METRIC_DISCRETE);
        sought += track->sought;
    }
    return sought;
}

/* Holds the record in each track that seeks it. Returns how many do. */
static size_t hold_if_sought(struct tracks *tracks, struct metric_sample *record, bool as_previous)
{
    struct track *const *bound = tracks_bind(tracks, record);
    size_t found = 0;

    for (size_t i = 0; i < record->count; i++) {
        if (!bound[i]->sought)
            continue;
        held_set(as_previous ? &bound[i]->previous : &bound[i]->scouted, record, &record->results[i]);
        bound[i]->sought = false;
        found++;
    }
    return found;
}

struct metric_sample *tracks_look_back(struct tracks *tracks, struct timeline *timeline, uint64_t position,
                                       int64_t time)
{
    struct cursor cursor = {{timeline, tracks_sought(tracks), position, -FARTHEST_TIME, FARTHEST_TIME, true}};
    struct metric_sample *gap = NULL;
    struct extent extent;
    struct record record;
    size_t sought = seek_previous(tracks, false), found = 0;
    bool is_far = false;

    /* A block at a time, so that the search can end between blocks that hold nothing sought. */
    while (!gap && sought && timeline_find_before(timeline, cursor.walk.position, &extent)) {
        int64_t distance = time - extent.frame->last;

        is_far = is_far || distance > LONGEST_LINK || distance < -600 * METRIC_SECOND;
        cursor.floor = extent.start;
        sought = seek_previous(tracks, is_far);
        while (!gap && sought && cursor_previous(&cursor, &record)) {
            size_t here = hold_if_sought(tracks, record.sample, true);

            found += here;
            sought -= here;
            if (record.sample->error)
                gap = record.sample;
            else
                metric_sample_unref(record.sample);
        }
        is_far = is_far || (extent.frame->flags & FRAME_STEPPED);
    }
    cursor_close(&cursor);
    if (!found)
        return gap;
    metric_sample_unref(gap);
    return NULL;
}

void tracks_look_ahead(struct tracks *tracks, struct timeline *timeline, uint64_t position, int64_t time)
{
    int64_t reach = time < FARTHEST_TIME - LONGEST_LINK ? time + LONGEST_LINK : FARTHEST_TIME;
    struct cursor cursor = {{timeline, tracks_sought(tracks), position, -FARTHEST_TIME, reach, true, time}};
    struct record record;
    size_t sought = 0;

    for (size_t i = 0; i < tracks->all.count; i++)
        sought += tracks->all.items[i]->sought;
    while (sought && cursor_next(&cursor, &record)) {
        if (record.sample->error || record.stepped)
            sought = 0;
        else
            sought -= hold_if_sought(tracks, record.sample, false);
        metric_sample_unref(record.sample);
    }
    cursor_close(&cursor);
}

void tracks_close(struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++) {
        track_forget_ahead(tracks->all.items[i]);
        held_release(&tracks->all.items[i]->previous);
        free(tracks->all.items[i]->ahead.items);
    }
    for (size_t i = 0; i < BINDINGS; i++) {
        metric_catalog_unref(tracks->bindings[i].catalog);
        free(tracks->bindings[i].tracks);
    }
    metric_catalog_unref(tracks->catalog);
    query_index_close(&tracks->index);
    table_free(&tracks->names);
    free(tracks->entries);
    free(tracks->all.items);
    metric_arena_free(&tracks->arena);
}

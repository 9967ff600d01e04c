/* Replay as each step's minimum, maximum or mean. Counters become rates from record to record first. */
#include "replay.h"

#include <math.h>
#include <metric/sampler.h>
#include <stdlib.h>

struct cell {
    struct metric_instance instance; /* its strings are in the tally's arena */
    union metric_datum datum;
    double weight;
};

/* What one track has gathered in this step. */
struct tally {
    METRIC_VECTOR(struct cell) cells; /* by id */
    struct metric_arena arena;
    struct metric_instances *instances; /* of the last step */
    struct metric_rates *rates;         /* for the records in which it is the first metric */
    bool seen;
};

static unsigned rate_flags(const struct metric_window *window)
{
    return window->rates & (METRIC_RAW | METRIC_UTILISATION);
}

struct metric_desc reduced_desc(const struct metric_desc *desc, const struct metric_window *window)
{
    struct metric_desc reduced = metric_rates_desc(desc, rate_flags(window));

    if (window->replay == METRIC_REPLAY_MEAN && metric_type_is_numeric(reduced.type))
        reduced.type = METRIC_DOUBLE;
    return reduced;
}

static void tally_clear(struct tally *tally)
{
    tally->cells.count = 0;
    tally->seen = false;
    metric_arena_free(&tally->arena);
}

void tallies_free(struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++) {
        struct tally *tally = tracks->all.items[i]->tally;

        if (!tally)
            continue;
        tally_clear(tally);
        metric_instances_unref(tally->instances);
        metric_rates_free(tally->rates);
        free(tally->cells.items);
        free(tally);
    }
}

static struct tally *tally_of(struct track *track)
{
    return track->tally = track->tally ? track->tally : metric_alloc(1, sizeof *track->tally);
}

static struct cell *reach_cell(struct tally *tally, size_t *at, const struct metric_instance *instance)
{
    uint64_t id = instance ? instance->id : 0;

    while (*at < tally->cells.count && tally->cells.items[*at].instance.id < id)
        ++*at;
    if (*at == tally->cells.count || tally->cells.items[*at].instance.id != id) {
        struct cell cell = {instance ? *instance : (struct metric_instance){0}};

        cell.instance.name = metric_arena_strdup(&tally->arena, cell.instance.name);
        cell.instance.labels = metric_arena_strdup(&tally->arena, cell.instance.labels);
        METRIC_PUSH(tally->cells, cell);
        memmove(&tally->cells.items[*at + 1], &tally->cells.items[*at], (tally->cells.count - 1 - *at) * sizeof cell);
        tally->cells.items[*at] = cell;
    }
    return &tally->cells.items[*at];
}

static bool is_less(enum metric_type type, union metric_datum a, union metric_datum b)
{
    return type == METRIC_I32 || type == METRIC_I64   ? a.i < b.i
           : type == METRIC_U32 || type == METRIC_U64 ? a.u < b.u
                                                      : a.d < b.d;
}

/* The histograms of a step's intervals add up. Of any others, the last is kept. */
static void gather_histogram(struct tally *tally, struct cell *cell, const struct metric_histogram *histogram,
                             bool adds)
{
    struct metric_histogram *total = cell->weight ? (struct metric_histogram *)cell->datum.h : NULL;

    if (!total || total->buckets != histogram->buckets ||
        memcmp(total->bounds, histogram->bounds, total->buckets * sizeof(double)) != 0) {
        cell->datum.h = metric_histogram_copy(histogram, &tally->arena);
        return;
    }
    for (size_t i = 0; i < total->buckets; i++)
        ((uint64_t *)total->counts)[i] = histogram->counts[i] + (adds ? total->counts[i] : 0);
    total->sum = histogram->sum + (adds ? total->sum : 0);
}

static void gather(const struct replay *replay, struct tally *tally, const struct metric_result *result, bool rate,
                   double weight)
{
    enum metric_type type = result->desc->type;
    unsigned kind = replay->window.replay;
    size_t at = 0;

    tally->seen = true;
    for (size_t i = 0; i < result->count; i++) {
        union metric_datum datum = result->values[i].datum;
        double number = metric_datum_double(type, datum);

        if (metric_type_is_numeric(type) && isnan(number))
            continue;
        struct cell *cell = reach_cell(tally, &at, result->values[i].instance);
        if (type == METRIC_HISTOGRAM)
            gather_histogram(tally, cell, datum.h, rate);
        else if (type == METRIC_STRING)
            cell->datum.s = cell->weight && strcmp(cell->datum.s, datum.s) == 0
                                ? cell->datum.s
                                : metric_arena_strdup(&tally->arena, datum.s);
        else if (kind == METRIC_REPLAY_MEAN)
            cell->datum.d += number * weight;
        else if (!cell->weight ||
                 (kind == METRIC_REPLAY_MIN ? is_less(type, datum, cell->datum) : is_less(type, cell->datum, datum)))
            cell->datum = datum;
        cell->weight += weight;
    }
}

static struct metric_sample *rates_of(struct replay *replay, struct track *first, const struct metric_sample *record)
{
    struct tally *tally = tally_of(first);

    tally->rates = tally->rates ? tally->rates : metric_rates_new(rate_flags(&replay->window));
    return metric_rates_next(tally->rates, record);
}

static void forget(struct replay *replay)
{
    struct tracks *read = replay_read_tracks(replay);

    for (size_t i = 0; i < replay->tracks.all.count; i++)
        release(&replay->tracks.all.items[i]->previous);
    for (size_t i = 0; i < read->all.count; i++) {
        struct tally *tally = tally_of(read->all.items[i]);

        metric_rates_free(tally->rates);
        tally->rates = NULL;
    }
    if (replay->maker.make)
        metric_sample_unref(
            replay_make(replay, metric_sample_gap(NULL, replay->latest, &(struct metric_error){GAP_CODE, GAP_TEXT})));
}

static void take_result(struct replay *replay, struct track *track, struct metric_sample *record,
                        const struct metric_result *raw, const struct metric_result *converted)
{
    bool rate = raw->desc->semantics == METRIC_COUNTER && !(replay->window.rates & METRIC_RAW);
    int64_t span = rate && track->previous.sample ? record->monotonic - track->previous.sample->monotonic : 0;

    if (!metric_desc_same_series(&track->desc, raw->desc)) {
        tally_clear(tally_of(track));
        tracks_adopt(&replay->tracks, track, raw);
    }
    /* A rate belongs to the time before its record. */
    if (record->time > replay->window.start || (record->time == replay->window.start && !rate))
        gather(replay, tally_of(track), converted, rate, span > 0 ? (double)span / METRIC_SECOND : 1);
    hold(&track->previous, record, raw);
}

/* Takes a record that is no gap. */
static void take_record(struct replay *replay, struct metric_sample *record)
{
    struct track *first = tracks_bind(replay_read_tracks(replay), record)[0];
    bool made = replay->maker.make;

    record = made ? replay_make(replay, record) : record;

    struct track *const *bound = tracks_bind(&replay->tracks, record);
    struct metric_sample *rates = rates_of(replay, first, record);
    for (size_t i = 0; i < record->count; i++) {
        const struct metric_result *raw = &record->results[i];

        /* What is made has the metrics of other groups too, and one that two selectors chose twice. */
        if (!made || (bound[i] && (raw->count || raw->error) && bound[i]->previous.sample != record))
            take_result(replay, bound[i], record, raw, &rates->results[i]);
    }
    replay->offset = record->monotonic - record->time;
    metric_sample_unref(rates);
    metric_sample_unref(record);
}

static void take_in(struct replay *replay)
{
    struct metric_sample *record = replay->waiting.sample;

    replay->waiting = (struct record){0};
    metric_sample_unref(replay->gap);
    replay->gap = record->error ? record : NULL;
    if (record->error) {
        forget(replay);
        return;
    }
    replay->latest = record->time;
    take_record(replay, record);
}

static void list_instances(struct tally *tally)
{
    struct metric_instances *list = metric_instances_new(tally->cells.count);
    struct metric_arena scratch = {0};

    for (size_t i = 0; i < tally->cells.count; i++)
        metric_instances_add(list, &tally->cells.items[i].instance);

    struct metric_instances_change change = metric_instances_diff(tally->instances, list, &scratch);
    bool same = tally->instances && !change.added_count && !change.removed_count;
    metric_instances_unref(same ? list : tally->instances);
    tally->instances = same ? tally->instances : list;
    metric_arena_free(&scratch);
}

static void fill_result(struct replay *replay, struct metric_sample *sample, size_t index, struct track *track)
{
    struct tally *tally = tally_of(track);
    struct metric_result result = {.epoch = replay->gaps};

    if (!tally->seen && track->previous.sample && track->desc.semantics == METRIC_DISCRETE)
        gather(replay, tally, track->previous.result, false, 1);
    if (tally->seen && !tally->cells.count && track->previous.sample && track->previous.result->error)
        result = *track->previous.result;
    if (track->desc.indom)
        list_instances(tally);
    result.instances = track->desc.indom ? tally->instances : NULL;
    result.values = metric_arena_alloc(&tally->arena, tally->cells.count, sizeof *result.values);
    for (result.count = 0; result.count < tally->cells.count; result.count++) {
        const struct cell *cell = &tally->cells.items[result.count];
        struct metric_value *value = &result.values[result.count];

        *value = (struct metric_value){result.instances ? &result.instances->items[result.count] : NULL, cell->datum};
        if (replay->window.replay == METRIC_REPLAY_MEAN && metric_type_is_numeric(track->desc.type))
            value->datum.d /= cell->weight;
    }
    tracks_copy(&replay->tracks, sample, index, &result);
}

static bool has_gathered(const struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++)
        if (tracks->all.items[i]->tally && tracks->all.items[i]->tally->seen)
            return true;
    return false;
}

static struct metric_sample *end_step(struct replay *replay, int64_t time)
{
    struct tracks *tracks = &replay->tracks;

    replay->shown = time;
    if (replay->gap && !has_gathered(tracks))
        return replay_gap(replay, time);

    struct metric_sample *sample = tracks_sample(tracks, NULL);
    sample->time = time;
    sample->monotonic = (int64_t)((uint64_t)time + (uint64_t)replay->offset);
    for (size_t i = 0; i < sample->count; i++)
        if (tracks->entries[i])
            fill_result(replay, sample, i, tracks->entries[i]);
    for (size_t i = 0; i < tracks->all.count; i++)
        tally_clear(tally_of(tracks->all.items[i]));
    return sample;
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = (*(struct metric_sample *const *)left)->time, b = (*(struct metric_sample *const *)right)->time;

    return (a > b) - (a < b);
}

/* Shows the maker the records from before the window that its operands were last in, the oldest first. */
static void prime_maker(struct replay *replay)
{
    struct tracks *operands = &replay->operands;
    struct metric_sample **records = metric_alloc(operands->all.count, sizeof *records);
    size_t count = 0;

    for (size_t i = 0; i < operands->all.count; i++) {
        struct held *previous = &operands->all.items[i]->previous;
        bool is_new = previous->sample;

        for (size_t j = 0; is_new && j < count; j++)
            is_new = records[j] != previous->sample;
        if (is_new)
            records[count++] = metric_sample_ref(previous->sample);
        release(previous);
    }
    qsort(records, count, sizeof *records, compare_times);
    for (size_t i = 0; i < count; i++)
        take_record(replay, records[i]);
    for (size_t i = 0; i < replay->tracks.all.count; i++)
        tally_clear(tally_of(replay->tracks.all.items[i]));
    free(records);
}

static void start(struct replay *replay)
{
    replay_seat(replay);
    for (size_t i = 0; i < replay->tracks.all.count; i++) {
        struct track *track = replay->tracks.all.items[i];

        if (track->previous.sample && track->previous.result == track->previous.sample->results)
            metric_sample_unref(rates_of(replay, track, track->previous.sample));
    }
    if (replay->maker.make)
        prime_maker(replay);
    replay->started = replay->cursor.walk.timeline;
    replay->time = replay->window.start + replay->window.interval;
    replay->shown = replay->window.start - 1;
    if (replay->started && replay_peek(replay) && (replay->window.flags & METRIC_FROM_FIRST_VALUE))
        replay->time = replay->waiting.sample->time + replay->window.interval;
    replay->waiting.stepped = false;
}

int replay_reduced(struct replay *replay, struct metric_sample **out)
{
    const struct metric_window *window = &replay->window;

    if (!replay->started)
        start(replay);
    while (replay->started && !replay->finished) {
        int64_t limit = replay->time < window->end ? replay->time : window->end;
        bool more = replay_peek(replay), stepped = more && replay->waiting.stepped;

        if (more && !stepped && replay->waiting.sample->time <= limit) {
            take_in(replay);
            continue;
        }
        if (!more && replay->following && replay->timeline->last < limit)
            return METRIC_EAGAIN;
        /* A step is cut short where the records end, or the clock is set. */
        bool cut = stepped || (!more && (window->flags & METRIC_TO_LAST_VALUE) && !replay->following);
        if (cut ? has_gathered(&replay->tracks) : replay->shown < limit) {
            *out = end_step(replay, cut ? replay->latest : limit);
            replay->time += cut ? 0 : window->interval;
            return 0;
        }
        if (!stepped && (replay->finished = !replay_seek_step_back(replay)))
            break;
        if (!stepped)
            forget(replay);
        replay->waiting.stepped = false;
        replay->time = replay_step_from(replay, replay->waiting.sample->time);
        replay->time +=
            replay->time == window->start || (window->flags & METRIC_FROM_FIRST_VALUE) ? window->interval : 0;
        replay->shown = replay->waiting.sample->time - 1;
    }
    return replay->following && !replay->finished ? METRIC_EAGAIN : METRIC_EEND;
}

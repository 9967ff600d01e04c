/* The daemon's end: layouts and samples to messages. */
#include "codec.h"

/* Slots that share a list of instances are nearly always close together. */
enum { LOOK_BACK = 16 };

Metricd__Layout *wire_encode_layout(const struct metric_desc *descs, size_t count, struct metric_arena *arena)
{
    Metricd__Layout *layout = metric_arena_alloc(arena, 1, sizeof *layout);
    Metricd__Descriptor *messages = metric_arena_alloc(arena, count, sizeof *messages);

    metricd__layout__init(layout);
    layout->n_metrics = count;
    layout->metrics = metric_arena_alloc(arena, count, sizeof *layout->metrics);
    for (size_t i = 0; i < count; i++) {
        const struct metric_desc *desc = &descs[i];
        Metricd__Descriptor *message = &messages[i];

        layout->metrics[i] = message;
        metricd__descriptor__init(message);
        message->name = wire_encode_text(desc->name, arena);
        message->type = (Metricd__Type)desc->type;
        message->semantics = (Metricd__Semantics)desc->semantics;
        if (i > 0 && metric_units_equal(desc->units, descs[i - 1].units))
            message->units = messages[i - 1].units;
        else
            message->units = (char *)metric_arena_strdup(arena, metric_units_format(desc->units).text);
        message->indom = wire_encode_text(desc->indom, arena);
        message->flags = desc->flags;
        message->selector = desc->selector;
        message->source = desc->source;
        message->help = wire_encode_text(desc->help, arena);
        message->long_help = wire_encode_text(desc->long_help, arena);
        message->indom_help = wire_encode_text(desc->indom_help, arena);
        message->labels = wire_encode_text(desc->labels, arena);
    }
    return layout;
}

/* Appends to an arena array that has room for the next power of two of items. */
static void *append(struct metric_arena *arena, void *items, size_t *count, const void *item, size_t size)
{
    if ((*count & (*count - 1)) == 0) {
        void *larger = metric_arena_alloc(arena, *count ? *count * 2 : 1, size);
        items = *count ? memcpy(larger, items, *count * size) : larger;
    }
    memcpy((char *)items + (*count)++ * size, item, size);
    return items;
}

#define APPEND(arena, message, field, item)                                                                            \
    ((message)->field = append(arena, (message)->field, &(message)->n_##field, &(item), sizeof(item)))

static void encode_epoch(Metricd__Sample *sample, uint32_t slot, uint64_t epoch, struct metric_arena *arena)
{
    Metricd__EpochChange *change = sample->n_epochs ? sample->epochs[sample->n_epochs - 1] : NULL;

    if (!change || change->epoch != epoch) {
        change = metric_arena_alloc(arena, 1, sizeof *change);
        metricd__epoch_change__init(change);
        change->epoch = epoch;
        APPEND(arena, sample, epochs, change);
    }
    APPEND(arena, change, slots, slot);
}

/* NULL if the lists are alike. */
static Metricd__InstanceChange *encode_change(const struct metric_instances *before,
                                              const struct metric_instances *after, struct metric_arena *arena)
{
    struct metric_instances_change diff = metric_instances_diff(before, after, arena);

    if (diff.added_count == 0 && diff.removed_count == 0)
        return NULL;
    Metricd__InstanceChange *change = metric_arena_alloc(arena, 1, sizeof *change);
    Metricd__Instance *added = metric_arena_alloc(arena, diff.added_count, sizeof *added);

    metricd__instance_change__init(change);
    change->n_removed = diff.removed_count;
    change->removed = diff.removed;
    change->n_added = diff.added_count;
    change->added = metric_arena_alloc(arena, diff.added_count, sizeof *change->added);
    for (size_t i = 0; i < diff.added_count; i++) {
        change->added[i] = &added[i];
        metricd__instance__init(&added[i]);
        added[i].id = diff.added[i].id;
        added[i].name = wire_bytes(diff.added[i].name);
        added[i].labels = wire_encode_text(diff.added[i].labels, arena);
        added[i].owner = diff.added[i].owner + 1;
        added[i].hidden = diff.added[i].hidden;
    }
    return change;
}

struct transitions {
    size_t count;
    struct transition {
        const struct metric_instances *before, *after;
        Metricd__InstanceChange *change;
    } recent[LOOK_BACK];
};

static void encode_instances(Metricd__Sample *sample, struct transitions *seen, uint32_t slot,
                             const struct metric_instances *before, const struct metric_instances *after,
                             struct metric_arena *arena)
{
    const struct transition *found = NULL;

    for (size_t i = 0; i < seen->count && i < LOOK_BACK; i++)
        if (seen->recent[i].before == before && seen->recent[i].after == after)
            found = &seen->recent[i];
    if (!found) {
        struct transition *fresh = &seen->recent[seen->count++ % LOOK_BACK];

        *fresh = (struct transition){before, after, encode_change(before, after, arena)};
        if (fresh->change)
            APPEND(arena, sample, changes, fresh->change);
        found = fresh;
    }
    if (found->change)
        APPEND(arena, found->change, slots, slot);
}

static void encode_note(Metricd__Sample *sample, uint32_t slot, const struct metric_result *result,
                        struct metric_arena *arena)
{
    Metricd__Note *note = metric_arena_alloc(arena, 1, sizeof *note);

    metricd__note__init(note);
    note->slot = slot;
    note->code = result->error;
    note->text = wire_encode_text(result->message, arena);
    APPEND(arena, sample, notes, note);
}

static void encode_partial(Metricd__Sample *sample, uint32_t slot, const struct metric_result *result,
                           struct metric_arena *arena)
{
    Metricd__Partial *partial = metric_arena_alloc(arena, 1, sizeof *partial);

    metricd__partial__init(partial);
    partial->slot = slot;
    if (result->count && result->instances) {
        const struct metric_instance *first = result->instances->items;

        partial->present.len = (size_t)(result->values[result->count - 1].instance - first) / 8 + 1;
        partial->present.data = metric_arena_alloc(arena, partial->present.len, 1);
        for (size_t i = 0; i < result->count; i++) {
            size_t index = (size_t)(result->values[i].instance - first);
            partial->present.data[index / 8] |= 1U << (index % 8);
        }
    }
    APPEND(arena, sample, partials, partial);
}

static Metricd__Histogram *encode_histogram(const struct metric_histogram *histogram, struct metric_arena *arena)
{
    Metricd__Histogram *message = metric_arena_alloc(arena, 1, sizeof *message);

    metricd__histogram__init(message);
    message->n_bounds = message->n_counts = histogram->buckets;
    message->bounds = (double *)histogram->bounds;
    message->counts = (uint64_t *)histogram->counts;
    message->sum = histogram->sum;
    return message;
}

static void encode_values(Metricd__Sample *sample, const struct metric_result *result, struct metric_arena *arena)
{
    const struct metric_value *values = result->values;

    switch (metricd_type_of(result->desc->type)->storage) {
    case METRICD_STORED_UNSIGNED:
        for (size_t i = 0; i < result->count; i++)
            sample->unsigned_values[sample->n_unsigned_values++] = values[i].datum.u;
        break;
    case METRICD_STORED_SIGNED:
        for (size_t i = 0; i < result->count; i++)
            sample->signed_values[sample->n_signed_values++] = values[i].datum.i;
        break;
    case METRICD_STORED_REAL:
        for (size_t i = 0; i < result->count; i++)
            sample->real_values[sample->n_real_values++] = values[i].datum.d;
        break;
    case METRICD_STORED_STRING:
        for (size_t i = 0; i < result->count; i++)
            sample->string_values[sample->n_string_values++] = wire_bytes(values[i].datum.s);
        break;
    case METRICD_STORED_HISTOGRAM:
        for (size_t i = 0; i < result->count; i++)
            sample->histogram_values[sample->n_histogram_values++] = encode_histogram(values[i].datum.h, arena);
        break;
    case METRICD_STORED_NOWHERE:
        break;
    }
}

static Metricd__Sample *sample_with_room(const struct metric_result *results, size_t count, struct metric_arena *arena)
{
    Metricd__Sample *sample = metric_arena_alloc(arena, 1, sizeof *sample);
    size_t values[METRICD_STORED_HISTOGRAM + 1] = {0};

    for (size_t i = 0; i < count; i++)
        values[metricd_type_of(results[i].desc->type)->storage] += results[i].count;
    metricd__sample__init(sample);
    sample->unsigned_values = metric_arena_alloc(arena, values[METRICD_STORED_UNSIGNED], sizeof(uint64_t));
    sample->signed_values = metric_arena_alloc(arena, values[METRICD_STORED_SIGNED], sizeof(int64_t));
    sample->real_values = metric_arena_alloc(arena, values[METRICD_STORED_REAL], sizeof(double));
    sample->string_values = metric_arena_alloc(arena, values[METRICD_STORED_STRING], sizeof(ProtobufCBinaryData));
    sample->histogram_values = metric_arena_alloc(arena, values[METRICD_STORED_HISTOGRAM], sizeof(void *));
    return sample;
}

Metricd__Sample *wire_encode_sample(struct wire_memory *memory, const struct metric_result *results,
                                    struct metric_arena *arena)
{
    Metricd__Sample *sample = sample_with_room(results, memory->count, arena);
    struct transitions seen;

    seen.count = 0;
    for (uint32_t i = 0; i < memory->count; i++) {
        const struct metric_result *result = &results[i];
        struct wire_slot *slot = &memory->slots[i];

        if (result->error || result->message)
            encode_note(sample, i, result, arena);
        if (result->error)
            continue; /* its instances will most likely be the same when it recovers */
        if (result->epoch != slot->epoch) {
            slot->epoch = result->epoch;
            encode_epoch(sample, i, slot->epoch, arena);
        }
        if (result->instances != slot->instances) {
            encode_instances(sample, &seen, i, slot->instances, result->instances, arena);
            metric_instances_unref(slot->instances);
            slot->instances = metric_instances_ref(result->instances);
        }
        if (result->count != wire_full_count(result))
            encode_partial(sample, i, result, arena);
        encode_values(sample, result, arena);
    }
    return sample;
}

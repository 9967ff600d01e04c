/* The client's end: messages to catalogs and samples. The daemon is not trusted either. */
#include "codec.h"

#include <stdlib.h>

/* Over all the lists of one set. */
enum { MOST_INSTANCES_HELD = 8 * METRIC_MAX_INSTANCES };

static int fail(struct metric_error *err, const char *what)
{
    return metric_fail(err, METRIC_EPROTOCOL, "the daemon sent %s", what);
}

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

static int decode_descs(struct metric_catalog *catalog, const Metricd__Layout *layout, struct metric_error *err)
{
    struct metric_units units = {0};

    for (size_t i = 0; i < layout->n_metrics; i++) {
        const Metricd__Descriptor *message = layout->metrics[i];
        bool has_new_units = i == 0 || strcmp(message->units, layout->metrics[i - 1]->units) != 0;

        if (has_new_units && metric_units_parse(message->units, &units, NULL, err) < 0)
            return err->code;
        struct metric_desc desc = {
            .name = message->name,
            .type = (enum metric_type)message->type,
            .semantics = message->type ? (enum metric_semantics)message->semantics : METRIC_NO_SEMANTICS,
            .units = units,
            .flags = message->flags,
            .indom = text_or_null(message->indom),
            .help = text_or_null(message->help),
            .long_help = text_or_null(message->long_help),
            .indom_help = text_or_null(message->indom_help),
            .labels = text_or_null(message->labels),
            .selector = message->selector,
            .source = message->source,
        };
        if (desc.type != METRIC_NO_TYPE && metric_desc_check(&desc, err) < 0)
            return err->code;
        catalog->descs[i] = metric_desc_copy(&desc, &catalog->arena);
    }
    return 0;
}

int wire_decode_layout(struct wire_decoder *decoder, const Metricd__Layout *layout, struct metric_error *err)
{
    wire_decoder_clear(decoder);
    if (layout->n_metrics > WIRE_MOST_SLOTS)
        return fail(err, "a layout with too many metrics");
    decoder->catalog = metric_catalog_new(layout->n_metrics);
    wire_memory_reset(&decoder->memory, layout->n_metrics);
    if (decode_descs(decoder->catalog, layout, err) == 0)
        return 0;
    wire_decoder_clear(decoder); /* or the gap that follows would have a catalog that is half made */
    return metric_fail(err, METRIC_EPROTOCOL, "the daemon sent a bad descriptor: %s", err->text);
}

static bool slots_exist(const struct wire_memory *memory, const uint32_t *slots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slots[i] >= memory->count)
            return false;
    return count > 0;
}

static struct metric_instances *apply_change(const struct metric_instances *before,
                                             const Metricd__InstanceChange *message)
{
    struct metric_arena arena = {0};
    struct metric_instances_change change = {message->n_removed, message->n_added, message->removed,
                                             metric_arena_alloc(&arena, message->n_added, sizeof *change.added)};
    bool valid = true;

    for (size_t i = 0; i < message->n_added; i++) {
        const Metricd__Instance *added = message->added[i];

        valid = valid && added->name.len <= METRIC_MAX_INSTANCE_NAME;
        change.added[i] = (struct metric_instance){added->id, wire_string(added->name, &arena),
                                                   text_or_null(added->labels), added->owner - 1, added->hidden};
    }
    struct metric_instances *after = valid ? metric_instances_apply(before, &change) : NULL;
    metric_arena_free(&arena);
    return after;
}

static size_t instances_held(const struct wire_memory *memory)
{
    size_t total = 0;

    /* A list that several slots share is counted at the slot that is first to mark it. */
    const void *recent[16] = {0};
    for (size_t i = 0, next = 0; i < memory->count; i++) {
        const struct metric_instances *list = memory->slots[i].instances;
        bool counted = !list;

        for (size_t j = 0; j < METRIC_COUNT(recent); j++)
            counted = counted || recent[j] == list;
        if (!counted) {
            recent[next++ % METRIC_COUNT(recent)] = list;
            total += list->count;
        }
    }
    return total;
}

static int apply_changes(struct wire_memory *memory, const Metricd__Sample *message, struct metric_error *err)
{
    size_t made = 0;

    for (size_t i = 0; i < message->n_epochs; i++) {
        const Metricd__EpochChange *change = message->epochs[i];

        if (!slots_exist(memory, change->slots, change->n_slots))
            return fail(err, "an epoch for no slot");
        for (size_t j = 0; j < change->n_slots; j++)
            memory->slots[change->slots[j]].epoch = change->epoch;
    }
    for (size_t i = 0; i < message->n_changes; i++) {
        const Metricd__InstanceChange *change = message->changes[i];

        if (!slots_exist(memory, change->slots, change->n_slots))
            return fail(err, "instances for no slot");
        struct metric_instances *after = apply_change(memory->slots[change->slots[0]].instances, change);
        if (!after)
            return fail(err, "a change that does not fit the known instances");
        for (size_t j = 0; j < change->n_slots; j++) {
            metric_instances_unref(memory->slots[change->slots[j]].instances);
            memory->slots[change->slots[j]].instances = metric_instances_ref(after);
        }
        made += after->count;
        metric_instances_unref(after);
        if (made > MOST_INSTANCES_HELD)
            return fail(err, "too many instances");
    }
    return made && instances_held(memory) > MOST_INSTANCES_HELD ? fail(err, "too many instances") : 0;
}

/* What is left of each list of a message. */
struct unread {
    Metricd__Sample lists;
    struct metric_arena *arena;
};

#define TAKE(unread, field) ((unread)->lists.n_##field--, *(unread)->lists.field++)

static size_t values_left(const struct unread *unread, enum metricd_storage storage)
{
    switch (storage) {
    case METRICD_STORED_SIGNED:
        return unread->lists.n_signed_values;
    case METRICD_STORED_UNSIGNED:
        return unread->lists.n_unsigned_values;
    case METRICD_STORED_REAL:
        return unread->lists.n_real_values;
    case METRICD_STORED_STRING:
        return unread->lists.n_string_values;
    case METRICD_STORED_HISTOGRAM:
        return unread->lists.n_histogram_values;
    case METRICD_STORED_NOWHERE:
        break;
    }
    return 0;
}

static bool take_histogram(struct unread *unread, union metric_datum *datum)
{
    const Metricd__Histogram *message = TAKE(unread, histogram_values);
    struct metric_histogram histogram = {message->n_bounds, message->bounds, message->counts, message->sum};

    if (message->n_bounds != message->n_counts || !metric_histogram_valid(&histogram))
        return false;
    datum->h = metric_histogram_copy(&histogram, unread->arena);
    return true;
}

static bool take_datum(struct unread *unread, enum metricd_storage storage, union metric_datum *datum)
{
    switch (storage) {
    case METRICD_STORED_UNSIGNED:
        datum->u = TAKE(unread, unsigned_values);
        return true;
    case METRICD_STORED_SIGNED:
        datum->i = TAKE(unread, signed_values);
        return true;
    case METRICD_STORED_REAL:
        datum->d = TAKE(unread, real_values);
        return true;
    case METRICD_STORED_STRING: {
        ProtobufCBinaryData bytes = TAKE(unread, string_values);

        datum->s = wire_string(bytes, unread->arena);
        return bytes.len <= METRIC_MAX_STRING;
    }
    case METRICD_STORED_HISTOGRAM:
        return take_histogram(unread, datum);
    case METRICD_STORED_NOWHERE:
        break;
    }
    return false;
}

static bool bit_is_set(const ProtobufCBinaryData *bits, size_t index)
{
    return (bits->data[index / 8] >> (index % 8)) & 1;
}

static int decode_values(struct unread *unread, struct metric_result *result, const ProtobufCBinaryData *present,
                         struct metric_error *err)
{
    enum metricd_storage storage = metricd_type_of(result->desc->type)->storage;
    size_t places = wire_full_count(result);
    size_t count = present ? 0 : places;

    if (present && places > present->len * 8)
        places = present->len * 8;
    for (size_t i = 0; present && i < places; i++)
        count += bit_is_set(present, i);
    if (count > values_left(unread, storage))
        return fail(err, "too few values");

    result->values = metric_arena_alloc(unread->arena, count, sizeof *result->values);
    for (size_t i = 0; i < places; i++) {
        if (present && !bit_is_set(present, i))
            continue;
        struct metric_value *value = &result->values[result->count++];
        value->instance = result->desc->indom ? &result->instances->items[i] : NULL;
        if (!take_datum(unread, storage, &value->datum))
            return fail(err, "a bad histogram, or a string that is too long");
    }
    return 0;
}

static int decode_results(const struct wire_memory *memory, const Metricd__Sample *message,
                          struct metric_sample *sample, struct metric_error *err)
{
    struct unread unread = {*message, &sample->arena};
    const Metricd__Sample *left = &unread.lists;

    for (size_t i = 0; i < sample->count; i++) {
        struct metric_result *result = &sample->results[i];

        if (left->n_notes && left->notes[0]->slot == i) {
            const Metricd__Note *note = TAKE(&unread, notes);

            result->error = note->code > 0 ? METRIC_EPROTOCOL : note->code;
            result->message =
                *note->text ? metric_arena_strdup(&sample->arena, note->text) : metric_strerror(result->error);
        }
        if (result->error)
            continue;
        result->epoch = memory->slots[i].epoch;
        result->instances = result->desc->indom ? metric_instances_ref(memory->slots[i].instances) : NULL;

        bool partial = left->n_partials && left->partials[0]->slot == i;
        if (decode_values(&unread, result, partial ? &TAKE(&unread, partials)->present : NULL, err) < 0)
            return err->code;
    }
    if (left->n_notes || left->n_partials || left->n_unsigned_values || left->n_signed_values || left->n_real_values ||
        left->n_string_values || left->n_histogram_values)
        return fail(err, "values or notes for no slot");
    return 0;
}

int wire_decode_sample(struct wire_decoder *decoder, const Metricd__Sample *message, struct metric_sample **out,
                       struct metric_error *err)
{
    if (message->layout && wire_decode_layout(decoder, message->layout, err) < 0)
        return err->code;
    if (!decoder->catalog)
        return fail(err, "a sample before its layout");
    /* As in an archive, which leaves room to add an interval. */
    if ((uint64_t)message->time_ns >> 62 || (uint64_t)message->monotonic_ns >> 62)
        return fail(err, "a negative time, or one that is 146 years from 1970");
    if (apply_changes(&decoder->memory, message, err) < 0)
        return err->code;

    struct metric_sample *sample = metric_sample_new(decoder->catalog);
    sample->time = message->time_ns;
    sample->monotonic = message->monotonic_ns;
    if (decode_results(&decoder->memory, message, sample, err) < 0) {
        metric_sample_unref(sample);
        return err->code;
    }
    *out = sample;
    return 0;
}

/* Putting values into slots. */
#include "batch.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <sys/param.h>

static inline bool takes_values_of(const struct slot *slot, const struct metric_member *member)
{
    const struct metric_indom *indom = member ? member->domain->indom : NULL;

    return slot->public.def->indom == indom && !slot->result->error;
}

/* Runs for the slot, or for each that it stands in for, if that is of the member's domain and has not failed. */
#define FOR_EACH_TAKER(taker, given, member)                                                                           \
    for (struct slot *taker = slot_first_real((struct slot *)(given)); taker;                                          \
         taker = slot_next_real((struct slot *)(given), taker))                                                        \
        if (takes_values_of(taker, member))

/* Two figures for one thing cannot both be right. Two texts can, as two addresses of an interface are, so those are let
 * be. The instance is not named, since some who see the warning may not know of it. */
static void warn_if_different(struct slot *slot, union metric_datum earlier, union metric_datum later)
{
    const struct metric_desc *desc = &slot->row->desc;

    if (slot->contradicted || desc->type == METRIC_STRING || metricd_datum_equal(desc->type, earlier, later))
        return;
    slot->contradicted = true;
    metric_slot_warn(&slot->public, "%s was given two different values%s in one read; the later is used", desc->name,
                     desc->indom ? " for one instance" : "");
}

static void put(struct slot *slot, struct metric_member *member, union metric_datum datum)
{
    struct metric_result *result = slot->result;

    if (!member && result->count) {
        warn_if_different(slot, result->values[0].datum, datum);
        result->count = 0;
    }
    if (result->count == slot->capacity) {
        size_t capacity = member ? MAX(member->domain->members.count, slot->capacity * 2) + 4 : 1;
        struct metric_value *values = metric_arena_alloc(&slot->batch->read->arena, capacity, sizeof *values);

        if (result->count)
            memcpy(values, result->values, result->count * sizeof *values);
        result->values = values;
        slot->capacity = capacity;
    }
    result->values[result->count++] = (struct metric_value){(const void *)member, datum};
}

static bool fits_float(double value)
{
    return !isfinite(value) || fabs(value) <= FLT_MAX;
}

/* Returns false, with nothing put, unless the slot is of a real type that can hold the value. */
static bool put_if_real(struct slot *slot, struct metric_member *member, double value)
{
    const struct metricd_type *type = slot->row->type;

    if (type->storage != METRICD_STORED_REAL)
        return false;
    if (type->bits == 32 && !fits_float(value))
        return false;
    put(slot, member, (union metric_datum){.d = type->bits == 32 ? (float)value : value});
    return true;
}

/* Dividing by 1000 is exact where multiplying by 0.001 is not. */
static long double scale(long double value, double factor)
{
    if (factor >= 1)
        return value * factor;
    double divisor = round(1 / factor);
    return fabs(1 / factor - divisor) < 1e-6 ? value / divisor : value * factor;
}

/* A long double holds every 64-bit integer exactly, so one path serves all that is not a plain copy. */
static void put_converted(struct slot *slot, struct metric_member *member, long double value, bool whole)
{
    const struct metricd_type *type = slot->row->type;

    value = scale(value, slot->row->factor);
    if (put_if_real(slot, member, (double)value))
        return;
    value = whole ? truncl(value) : roundl(value);

    bool fits = metricd_type_is_integer(type) && value >= type->least && value <= type->most;
    if (!fits)
        metric_slot_fail(&slot->public, -ERANGE, "%s: a value does not fit the type %s", slot->row->desc.name,
                         type->name);
    else if (value < 0)
        put(slot, member, (union metric_datum){.i = (int64_t)value});
    else
        put(slot, member, (union metric_datum){.u = (uint64_t)value});
}

static inline void put_unsigned(struct slot *slot, struct metric_member *member, uint64_t value)
{
    const struct agent_row *row = slot->row;

    if (row->factor == 1 && metricd_type_is_integer(row->type) && value <= row->type->most)
        put(slot, member, (union metric_datum){.u = value});
    else
        put_converted(slot, member, value, true);
}

static void put_real(struct slot *slot, struct metric_member *member, double value)
{
    if (slot->row->factor != 1 || !put_if_real(slot, member, value))
        put_converted(slot, member, value, false);
}

static void put_string(struct slot *slot, struct metric_member *member, struct metric_span value)
{
    size_t length = value.length < METRIC_MAX_STRING ? value.length : METRIC_MAX_STRING;

    if (slot->row->desc.type != METRIC_STRING)
        metric_slot_fail(&slot->public, -EINVAL, "%s is not a string", slot->row->desc.name);
    else
        put(slot, member, (union metric_datum){.s = metric_arena_copy(&slot->batch->read->arena, value.start, length)});
}

void metric_slot_u64(struct metric_slot *slot, struct metric_member *member, uint64_t value)
{
    FOR_EACH_TAKER (taker, slot, member)
        put_unsigned(taker, member, value);
}

void metric_slot_i64(struct metric_slot *slot, struct metric_member *member, int64_t value)
{
    FOR_EACH_TAKER (taker, slot, member) {
        if (value >= 0)
            put_unsigned(taker, member, (uint64_t)value);
        else
            put_converted(taker, member, value, true);
    }
}

void metric_slot_double(struct metric_slot *slot, struct metric_member *member, double value)
{
    FOR_EACH_TAKER (taker, slot, member)
        put_real(taker, member, value);
}

void metric_slot_string(struct metric_slot *slot, struct metric_member *member, struct metric_span value)
{
    FOR_EACH_TAKER (taker, slot, member)
        put_string(taker, member, value);
}

void metric_slot_histogram(struct metric_slot *slot, struct metric_member *member, const struct metric_histogram *value)
{
    FOR_EACH_TAKER (taker, slot, member) {
        if (taker->row->desc.type == METRIC_HISTOGRAM && metric_histogram_valid(value))
            put(taker, member, (union metric_datum){.h = metric_histogram_copy(value, &taker->batch->read->arena)});
        else
            metric_slot_fail(&taker->public, -EINVAL, "%s needs a histogram with 1 to %d rising bounds",
                             taker->row->desc.name, METRIC_MAX_BUCKETS);
    }
}

bool metric_slot_parse(struct metric_slot *slot, struct metric_member *member, struct metric_span text)
{
    bool parsed = true;

    FOR_EACH_TAKER (taker, slot, member) {
        const struct metricd_type *type = taker->row->type;
        bool takes_fractions = !metricd_type_is_integer(type) || taker->row->factor != 1;
        union metric_datum number;

        if (type->storage == METRICD_STORED_STRING)
            put_string(taker, member, text);
        else if (metric_span_u64(text, &number.u))
            put_unsigned(taker, member, number.u);
        else if (metric_span_i64(text, &number.i))
            put_converted(taker, member, number.i, true);
        else if (takes_fractions && metric_span_double(text, &number.d))
            put_real(taker, member, number.d);
        else
            parsed = false;
    }
    return parsed;
}

void metric_batch_fields(struct metric_batch *batch, struct metric_member *member, const uint64_t *fields, size_t count)
{
    const struct metric_indom *indom = member ? member->domain->indom : NULL;

    for (struct slot *slot = batch->slots; slot < batch->slots + batch->count; slot++) {
        const struct metric_def *def = slot->public.def;

        if (def->indom != indom || def->from.key || (size_t)def->from.field >= count)
            continue;
        bool takes_number = slot->row->type->bits > 0 && !slot->result->error;
        if (takes_number && fields[def->from.field] != METRIC_UNKNOWN)
            put_unsigned(slot, member, fields[def->from.field]);
    }
}

static const struct metric_member *member_of(const struct metric_value *value)
{
    return (const void *)value->instance;
}

static bool is_in_order(const struct metric_result *result)
{
    for (size_t i = 0; i < result->count; i++)
        if (!member_is_present(member_of(&result->values[i])) ||
            (i > 0 && member_of(&result->values[i - 1])->rank >= member_of(&result->values[i])->rank))
            return false;
    return true;
}

/* Sorts by placing each value at its rank, which also lets a later value replace an earlier one. */
static void put_in_order(struct slot *slot, size_t members)
{
    struct metric_result *result = slot->result;
    struct metric_value *placed = metric_arena_alloc(&slot->batch->read->arena, members, sizeof *placed);

    for (const struct metric_value *value = result->values; value < result->values + result->count; value++) {
        if (!member_is_present(member_of(value)))
            continue;
        struct metric_value *place = &placed[member_of(value)->rank];

        if (place->instance)
            warn_if_different(slot, place->datum, value->datum);
        *place = *value;
    }
    result->count = 0;
    for (size_t i = 0; i < members; i++)
        if (placed[i].instance)
            result->values[result->count++] = placed[i];
}

void slot_finish(struct slot *slot, const struct member_domain *domain)
{
    struct metric_result *result = slot->result;

    if (!is_in_order(result))
        put_in_order(slot, domain->list->count);
    for (size_t i = 0; i < result->count; i++)
        result->values[i].instance = &domain->list->items[member_of(&result->values[i])->rank];
    result->instances = metric_instances_ref(domain->list);
}

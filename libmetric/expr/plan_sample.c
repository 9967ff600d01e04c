/* Carrying out a plan. Each step's result stands in its slot for the steps that follow. */
#include "steps.h"

#include "evaluate.h"
#include "series/change.h"

#include <metric/query.h>

/* A result with no values takes the error of an operand, and one with values takes its warning. */
static void explain(const struct derived_plan *plan, struct step *step, struct metric_arena *arena)
{
    for (size_t i = 0; i < step->operands.count && !step->result.error; i++) {
        const struct metric_result *operand = plan->host.results[step->operands.items[i]];

        if (!operand)
            continue;

        bool passes_on = operand->error ? step->result.count == 0 : operand->message != NULL;
        if (!passes_on)
            continue;
        step->result.error = operand->error;
        step->result.message =
            metric_arena_format(arena, "%s: %.400s", operand->desc->name,
                                operand->message ? operand->message : metric_strerror(operand->error));
    }
}

/* The member's instance in the result's own list, or NULL. A member may come from an operand with another list. */
static const struct metric_instance *listed_instance(const struct metric_result *result,
                                                     const struct expr_member *member)
{
    const struct metric_instance *instance = metric_instances_find(result->instances, member->id);

    return expr_same_instance(result->desc->indom, instance, member->instance) ? instance : NULL;
}

/* `most` is how many the result can come to have. */
static void add_floor(struct metric_result *result, struct expr_floor floor, size_t most, struct metric_arena *arena)
{
    struct expr_floors *floors = result->reserved;

    if (result->desc->semantics == METRIC_COUNTER)
        return;
    if (!floors)
        floors = metric_arena_alloc(arena, 1, sizeof *floors + most * sizeof *floors->items);
    floors->items[floors->count++] = floor;
    result->reserved = floors;
}

static void take_result(struct step *step, struct metric_arena *arena)
{
    const struct expr_row *row = step->tree->rows;
    struct metric_result *result = &step->result;

    *result = (struct metric_result){&step->desc, 0, metric_arena_alloc(arena, row->count, sizeof *result->values),
                                     step->desc.indom ? row->instances : NULL, row->epoch};
    for (size_t i = 0; i < row->count; i++) {
        struct metric_value value = {listed_instance(result, &row->members[i]), row->cells[i].datum};

        if (step->desc.indom && !value.instance)
            continue;
        if (row->cells[i].has_floor)
            add_floor(result, (struct expr_floor){value_id(&value), row->cells[i]}, row->count, arena);
        if (row->cells[i].state != CELL_KNOWN)
            continue;
        if (step->desc.type == METRIC_STRING)
            value.datum.s = metric_arena_strdup(arena, value.datum.s);
        else if (step->desc.type == METRIC_HISTOGRAM)
            value.datum.h = metric_histogram_copy(value.datum.h, arena);
        result->values[result->count++] = value;
    }
}

static void keep_instances(struct metric_result *result, const struct metric_selector *selector,
                           struct metric_arena *arena)
{
    const struct metric_instances *whole = result->instances;
    const struct metric_value *all = result->values;
    size_t count = result->count;

    if (!whole)
        return;
    struct metric_instances *kept = metric_instances_new(whole->count);
    for (size_t i = 0; i < whole->count; i++)
        if (metric_selector_takes_instance(selector, &whole->items[i]))
            metric_instances_add(kept, &whole->items[i]);
    result->values = metric_arena_alloc(arena, count, sizeof *result->values);
    result->count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct metric_instance *instance = metric_instances_find(kept, all[i].instance->id);

        if (instance)
            result->values[result->count++] = (struct metric_value){instance, all[i].datum};
    }
    result->instances = kept;
    metric_instances_unref(whole);
}

/* Whether a record lacks a discrete metric, whose value from an earlier record still holds. */
static bool keeps_held_value(const struct derived_plan *plan, size_t slot, const struct metric_result *result)
{
    if (!plan->held[slot] || !result || result->count || result->error)
        return false;
    return metric_desc_same_series(plan->host.results[slot]->desc, result->desc);
}

static void take_operand(struct derived_plan *plan, size_t slot, const struct metric_sample *source)
{
    bool is_there = !source->error && plan->indexes[slot] != SIZE_MAX;
    const struct metric_result *result = is_there ? &source->results[plan->indexes[slot]] : NULL;

    if (plan->held) {
        if (keeps_held_value(plan, slot, result))
            return;

        bool holds = result && result->count && result->desc->semantics == METRIC_DISCRETE;
        metric_sample_unref(plan->held[slot]);
        plan->held[slot] = holds ? metric_sample_ref(source) : NULL;
    }
    plan->host.results[slot] = result;
}

/* Whether this record is of other metrics than the step's, so that count() of them is no value, and not 0. */
static bool is_about_others(const struct derived_plan *plan, const struct step *step, bool record_has_values)
{
    bool misses = false;

    for (size_t i = 0; plan->held && i < step->operands.count; i++) {
        const struct metric_result *operand = plan->host.results[step->operands.items[i]];

        if (!operand || operand->desc->semantics == METRIC_DISCRETE)
            continue;
        if (is_recorded(operand))
            return false;
        misses = true;
    }
    return misses && record_has_values;
}

static bool has_any_value(const struct metric_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        if (sample->results[i].count)
            return true;
    return false;
}

/* A result with no values must not pass for one that is missing from the record, so it takes an operand's epoch. */
static void mark_as_recorded(const struct derived_plan *plan, struct step *step)
{
    for (size_t i = 0; i < step->operands.count && !is_recorded(&step->result); i++) {
        const struct metric_result *operand = plan->host.results[step->operands.items[i]];

        if (operand && operand->desc->semantics != METRIC_DISCRETE)
            step->result.epoch = operand->epoch;
    }
}

static void run_steps(struct derived_plan *plan, const struct metric_sample *source, struct metric_arena *arena)
{
    struct expr_env env = {.hosts = &plan->host, .time = source->time, .clock = source->monotonic};
    bool has_values = has_any_value(source);

    plan->host.clock = source->monotonic;
    plan->host.gap = source->error != 0;
    for (size_t slot = 0; slot < plan->names.list.count; slot++)
        take_operand(plan, slot, source);
    for (size_t i = 0; i < plan->steps.count; i++) {
        struct step *step = plan->steps.items[i];

        if (!step->usable)
            continue;
        step->result = (struct metric_result){&step->desc};
        if (!is_about_others(plan, step, has_values)) {
            metricd_expr_evaluate(step->tree, &env);
            take_result(step, arena);
            if (step->desc.semantics == METRIC_COUNTER)
                step->result.reserved = expr_increases(step->tree, step->tree->rows, &env, arena);
            explain(plan, step, arena);
            mark_as_recorded(plan, step);
        }
        plan->host.results[step->slot] = &step->result;
    }
}

struct metric_sample *derived_plan_sample(struct derived_plan *plan, const struct metric_sample *source)
{
    if (!source->error && source->catalog != plan->source)
        metric_catalog_unref(derived_plan_describe(plan, source->catalog));

    struct metric_sample *sample = metric_sample_derive(source, plan->catalog);
    run_steps(plan, source, &sample->arena);
    for (size_t i = 0; i < sample->count && !source->error; i++) {
        const struct outlet *outlet = &plan->outlets.items[i];
        const struct metric_selector *selector = &plan->wanted.selectors[outlet->selector];
        struct metric_result *result = &sample->results[i];

        *result = outlet->step ? outlet->step->result : source->results[outlet->index];
        result->desc = &plan->catalog->descs[i];
        metric_instances_ref(result->instances);
        if (!outlet->step)
            continue;
        if (plan->held)
            result->reserved = NULL; /* records may go on to be reduced, which has its own use for the field */
        if (result->desc->indom && selector->instance_count)
            keep_instances(result, selector, &sample->arena);
    }
    return sample;
}

/* Plans. Definitions are evaluated in order of need, and each result stands in its slot for those that follow. */
#include "plan.h"

#include "check.h"

#include <metric/query.h>
#include <stdlib.h>

enum { MOST_DEPTH = 100 };

struct step {
    const struct definition *definition;
    struct expr_node *tree;
    size_t slot;
    METRIC_VECTOR(size_t) operands; /* slots */
    const char *flaw;               /* what rules it out, whatever the source */
    bool own, finished, usable;
    struct metric_desc desc;
    struct metric_result result;
};

/* Where a result of the answer comes from. */
struct outlet {
    const struct step *step;
    size_t index; /* in the source's sample, if there is no step */
    const struct metric_desc *desc;
    uint32_t selector;
};

struct derived_plan {
    struct plan_setup setup;
    struct expr_pool pool;
    struct expr_names names;
    struct metric_query wanted, asked;
    METRIC_VECTOR(struct step *) by_slot, steps;

    const struct metric_catalog *source;
    struct metric_catalog *catalog;
    METRIC_VECTOR(struct outlet) outlets;
    size_t *indexes; /* by slot: where the source's samples have it, or SIZE_MAX */
    struct expr_host host;
};

static void note_operand(struct expr_node *node, void *state)
{
    struct step *step = state;

    if (node->op == OP_METRIC || node->op == OP_DEFINED)
        METRIC_PUSH(step->operands, node->slot);
}

/* Adds the name's definition, if it has one, after those that it needs. */
static struct step *add_step(struct derived_plan *plan, const char *name, unsigned depth)
{
    const struct definition *own = derived_find(plan->setup.own, name);
    const struct definition *definition = own ? own : derived_find(plan->setup.ready, name);
    struct metric_error err;

    if (!definition)
        return NULL;
    size_t slot = expr_names_add(&plan->names, definition->name);
    while (plan->by_slot.count <= slot)
        METRIC_PUSH(plan->by_slot, NULL);
    if (plan->by_slot.items[slot])
        return plan->by_slot.items[slot];

    struct step *step = plan->by_slot.items[slot] = metric_arena_alloc(&plan->pool.arena, 1, sizeof *step);
    *step = (struct step){definition, derived_parse(definition, &plan->pool, NULL, &err), slot, .own = own};
    if (!step->tree) {
        step->flaw = metric_arena_strdup(&plan->pool.arena, err.text);
    } else if (depth == MOST_DEPTH) {
        step->flaw = "definitions that use each other pass the limit of 100 levels";
    } else {
        expr_names_bind(&plan->names, step->tree);
        expr_walk(step->tree, note_operand, step);
    }
    for (size_t i = 0; i < step->operands.count; i++) {
        const struct step *needed = add_step(plan, plan->names.list.items[step->operands.items[i]], depth + 1);

        if (needed && !needed->finished)
            step->flaw = "it is defined in terms of itself";
    }
    step->finished = true;
    METRIC_PUSH(plan->steps, step);
    return step;
}

static bool takes(const struct metric_selector *selector, const struct step *step)
{
    return step->own ? metric_name_matches(step->definition->name, selector->name)
                     : strcmp(step->definition->name, selector->name) == 0;
}

struct derived_plan *derived_plan_new(const struct plan_setup *setup, const struct metric_query *query)
{
    struct derived_plan *plan = metric_alloc(1, sizeof *plan);
    struct metric_arena *arena = &plan->pool.arena;

    plan->setup = *setup;
    plan->wanted = metric_query_copy(query, arena);
    for (const struct metric_selector *selector = query->selectors; selector < query->selectors + query->count;
         selector++) {
        add_step(plan, selector->name, 0);
        for (size_t i = 0; setup->own && i < setup->own->definitions.count; i++)
            if (metric_name_matches(setup->own->definitions.items[i].name, selector->name))
                add_step(plan, setup->own->definitions.items[i].name, 0);
    }

    /* The derived names are asked for too: a recording may hold them, and then their operands need not be there. */
    size_t slots = plan->names.list.count;
    struct metric_selector *selectors = metric_arena_alloc(arena, query->count + slots, sizeof *selectors);
    for (size_t i = 0; i < query->count + slots; i++)
        selectors[i] = i < query->count ? plan->wanted.selectors[i]
                                        : (struct metric_selector){plan->names.list.items[i - query->count]};
    plan->asked = (struct metric_query){query->count + slots, selectors, query->flags};
    plan->indexes = metric_arena_alloc(arena, slots, sizeof *plan->indexes);
    plan->host.descs = metric_arena_alloc(arena, slots, sizeof *plan->host.descs);
    plan->host.results = metric_arena_alloc(arena, slots, sizeof *plan->host.results);
    return plan;
}

const struct metric_query *derived_plan_query(const struct derived_plan *plan)
{
    return &plan->asked;
}

bool derived_plan_answers(const struct derived_plan *plan, const struct metric_query *query)
{
    if (query->count != plan->wanted.count || query->flags != plan->wanted.flags)
        return false;
    for (size_t i = 0; i < query->count; i++) {
        const struct metric_selector *a = &query->selectors[i], *b = &plan->wanted.selectors[i];

        if (strcmp(a->name, b->name) != 0 || a->instance_count != b->instance_count)
            return false;
        for (size_t j = 0; j < a->instance_count; j++)
            if (strcmp(a->instances[j], b->instances[j]) != 0)
                return false;
    }
    return true;
}

void derived_plan_free(struct derived_plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->steps.count; i++)
        free(plan->steps.items[i]->operands.items);
    metric_catalog_unref(plan->source);
    metric_catalog_unref(plan->catalog);
    expr_names_free(&plan->names);
    expr_pool_free(&plan->pool);
    free(plan->by_slot.items);
    free(plan->steps.items);
    free(plan->outlets.items);
    free(plan);
}

static int check_step(struct derived_plan *plan, struct step *step, const char **unknown, struct metric_error *err)
{
    const struct definition *definition = step->definition;
    const struct expr_node *absent = NULL;

    if (plan->host.descs[step->slot])
        return expr_fail(definition->place, err, "the source has a metric of this name, which is used instead");
    if (step->flaw)
        return expr_fail(definition->place, err, "%s", step->flaw);
    if (expr_check(step->tree, &(struct expr_env){.hosts = &plan->host}, &absent, err) == 0)
        return 0;
    if (absent && absent->slot < plan->by_slot.count && plan->by_slot.items[absent->slot])
        return expr_fail(absent->place, err, "it needs %s, which is left out", absent->name);
    *unknown = absent ? absent->name : NULL;
    return err->code;
}

static void bind_step(struct derived_plan *plan, struct step *step)
{
    const char *unknown = NULL;
    struct metric_error err;

    step->usable = check_step(plan, step, &unknown, &err) == 0;
    if (!step->usable) {
        if (step->own || !plan->host.descs[step->slot])
            plan->setup.report(plan->setup.state, step->definition, err.text, unknown);
        if (step->tree)
            expr_forget(step->tree);
        return;
    }
    const struct expr_type *type = &step->tree->type;
    step->desc = (struct metric_desc){step->definition->name,
                                      type->type ? type->type : METRIC_U32,
                                      type->semantics,
                                      type->units,
                                      type->flags & ~(uint32_t)(METRIC_WRITABLE | METRIC_COSTLY),
                                      type->indom};
    plan->host.descs[step->slot] = &step->desc;
}

/* The first line of its comment is its help, and the rest and the expression are the long help. */
static void add_help(struct metric_desc *desc, const struct definition *definition, struct metric_arena *arena)
{
    struct metric_span expression = metric_span_trim(metric_span_of(definition->expression));
    struct metric_span rest = metric_span_of(definition->help ? definition->help : ""), first;

    desc->help =
        metric_span_line(&rest, &first) ? metric_arena_copy(arena, first.start, first.length) : "Derived metric";
    desc->long_help = metric_arena_format(arena, "%.*s%sComputed by the client as %.*s", METRIC_SPAN_ARGS(rest),
                                          rest.length ? "\n" : "", METRIC_SPAN_ARGS(expression));
}

static int compare_outlets(const void *first, const void *second)
{
    const struct outlet *a = first, *b = second;

    return a->selector != b->selector ? (a->selector > b->selector ? 1 : -1) : strcmp(a->desc->name, b->desc->name);
}

static void list_outlets(struct derived_plan *plan)
{
    bool *answered = metric_alloc(plan->wanted.count, sizeof *answered);

    plan->outlets.count = 0;
    for (uint32_t i = 0; i < plan->wanted.count; i++)
        for (struct step **step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
            if ((*step)->usable && takes(&plan->wanted.selectors[i], *step)) {
                METRIC_PUSH(plan->outlets, (struct outlet){*step, 0, &(*step)->desc, i});
                answered[i] = true;
            }
    for (size_t i = 0; i < plan->source->count; i++) {
        const struct metric_desc *desc = &plan->source->descs[i];

        if (desc->selector < plan->wanted.count && (desc->type != METRIC_NO_TYPE || !answered[desc->selector]))
            METRIC_PUSH(plan->outlets, (struct outlet){NULL, i, desc, desc->selector});
    }
    if (plan->outlets.count)
        qsort(plan->outlets.items, plan->outlets.count, sizeof *plan->outlets.items, compare_outlets);
    free(answered);
}

static void bind(struct derived_plan *plan, const struct metric_catalog *source)
{
    metric_catalog_unref(plan->source);
    plan->source = metric_catalog_ref(source);
    for (size_t slot = 0; slot < plan->names.list.count; slot++) {
        plan->indexes[slot] = SIZE_MAX;
        plan->host.descs[slot] = NULL;
    }
    for (size_t i = 0; i < source->count; i++) {
        const struct metric_desc *desc = &source->descs[i];
        size_t slot = desc->selector >= plan->wanted.count ? expr_names_find(&plan->names, desc->name) : SIZE_MAX;

        if (slot != SIZE_MAX && desc->type != METRIC_NO_TYPE) {
            plan->indexes[slot] = i;
            plan->host.descs[slot] = desc;
        }
    }
    for (size_t i = 0; i < plan->steps.count; i++)
        bind_step(plan, plan->steps.items[i]);
    list_outlets(plan);

    metric_catalog_unref(plan->catalog);
    plan->catalog = metric_catalog_new(plan->outlets.count);
    for (size_t i = 0; i < plan->outlets.count; i++) {
        const struct outlet *outlet = &plan->outlets.items[i];
        struct metric_desc *desc = &plan->catalog->descs[i];

        *desc = metric_desc_copy(outlet->desc, &plan->catalog->arena);
        desc->selector = outlet->selector;
        if (outlet->step && (plan->wanted.flags & METRIC_QUERY_HELP))
            add_help(desc, outlet->step->definition, &plan->catalog->arena);
    }
}

struct metric_catalog *derived_plan_describe(struct derived_plan *plan, const struct metric_catalog *source)
{
    if (source != plan->source)
        bind(plan, source);
    return metric_catalog_ref(plan->catalog);
}

/* A result with no values takes the error of an operand, and one with values takes its warning. */
static void explain(const struct derived_plan *plan, struct step *step, struct metric_arena *arena)
{
    for (size_t i = 0; i < step->operands.count && !step->result.error; i++) {
        const struct metric_result *operand = plan->host.results[step->operands.items[i]];

        if (!operand || !(operand->error ? step->result.count == 0 : operand->message != NULL))
            continue;
        step->result.error = operand->error;
        step->result.message =
            metric_arena_format(arena, "%s: %.400s", operand->desc->name,
                                operand->message ? operand->message : metric_strerror(operand->error));
    }
}

static void take_result(struct step *step, struct metric_arena *arena)
{
    const struct expr_row *row = step->tree->rows;
    struct metric_result *result = &step->result;

    *result = (struct metric_result){&step->desc, 0, metric_arena_alloc(arena, row->count, sizeof *result->values),
                                     step->desc.indom ? row->instances : NULL, row->epoch};
    for (size_t i = 0; i < row->count; i++) {
        struct metric_value value = {metric_instances_find(result->instances, row->members[i].id), row->cells[i].datum};

        if (row->cells[i].state != CELL_KNOWN || (step->desc.indom && !value.instance))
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

struct metric_sample *derived_plan_sample(struct derived_plan *plan, const struct metric_sample *source)
{
    if (!source->error && source->catalog != plan->source)
        bind(plan, source->catalog);

    struct metric_sample *sample = metric_sample_derive(source, plan->catalog);
    struct expr_env env = {.hosts = &plan->host, .time = source->time, .clock = source->monotonic};
    plan->host.clock = source->monotonic;
    plan->host.gap = source->error != 0;
    for (size_t slot = 0; slot < plan->names.list.count; slot++)
        plan->host.results[slot] =
            source->error || plan->indexes[slot] == SIZE_MAX ? NULL : &source->results[plan->indexes[slot]];
    for (struct step **step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++) {
        if (!(*step)->usable)
            continue;
        expr_evaluate((*step)->tree, &env);
        take_result(*step, &sample->arena);
        explain(plan, *step, &sample->arena);
        plan->host.results[(*step)->slot] = &(*step)->result;
    }
    for (size_t i = 0; i < sample->count && !source->error; i++) {
        const struct outlet *outlet = &plan->outlets.items[i];
        const struct metric_selector *selector = &plan->wanted.selectors[outlet->selector];
        struct metric_result *result = &sample->results[i];

        *result = outlet->step ? outlet->step->result : source->results[outlet->index];
        result->desc = &plan->catalog->descs[i];
        metric_instances_ref(result->instances);
        if (outlet->step && result->desc->indom && selector->instance_count)
            keep_instances(result, selector, &sample->arena);
    }
    return sample;
}

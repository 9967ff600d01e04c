/* Making a plan.
 *
 * Each definition that the query needs becomes a step, after the steps that it uses. Every name in a step gets a slot,
 * which holds either a metric of the source or the result of an earlier step. When the source's catalog is known, and
 * whenever it changes, the plan is bound to it: the steps get their types, and each result of the answer gets an
 * outlet, which says where it comes from. */
#include "steps.h"

#include "check.h"

#include <metric/query.h>
#include <stdlib.h>

enum { MOST_DEPTH = 100 };

static void note_operand(struct expr_node *node, void *state)
{
    struct step *step = state;

    if (node->op != OP_METRIC && node->op != OP_DEFINED)
        return;
    node->slot = metricd_expr_names_add(&step->plan->names, node->name);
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
    size_t slot = metricd_expr_names_add(&plan->names, definition->name);
    while (plan->by_slot.count <= slot)
        METRIC_PUSH(plan->by_slot, NULL);
    if (plan->by_slot.items[slot])
        return plan->by_slot.items[slot];

    struct step *step = metric_arena_alloc(&plan->pool.arena, 1, sizeof *step);
    plan->by_slot.items[slot] = step;
    *step =
        (struct step){definition, derived_parse(definition, &plan->pool, NULL, &err), slot, .plan = plan, .own = own};
    if (!step->tree) {
        step->flaw = metric_arena_strdup(&plan->pool.arena, err.text);
    } else if (depth == MOST_DEPTH) {
        step->flaw = "definitions that use each other pass the limit of 100 levels";
    } else {
        metricd_expr_walk(step->tree, note_operand, step);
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

struct derived_plan *derived_plan_new(const struct plan_setup *setup, const struct metric_query *query)
{
    struct derived_plan *plan = metric_alloc(1, sizeof *plan);
    struct metric_arena *arena = &plan->pool.arena;

    plan->setup = *setup;
    plan->wanted = metric_query_copy(query, arena);
    for (const struct metric_selector *selector = query->selectors; selector < query->selectors + query->count;
         selector++) {
        size_t at = 0;

        add_step(plan, selector->name, 0);
        for (const struct definition *match = derived_next_match(setup->own, selector->name, &at); match;
             match = derived_next_match(setup->own, selector->name, &at))
            add_step(plan, match->name, 0);
    }

    /* The derived names are asked for too: a recording may hold them, and then their operands need not be there. */
    size_t slots = plan->names.list.count;
    struct metric_selector *selectors = metric_arena_alloc(arena, query->count + slots, sizeof *selectors);
    for (size_t i = 0; i < query->count; i++)
        selectors[i] = plan->wanted.selectors[i];
    for (size_t slot = 0; slot < slots; slot++)
        selectors[query->count + slot].name = plan->names.list.items[slot];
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

void derived_plan_by_records(struct derived_plan *plan)
{
    plan->held = metric_arena_alloc(&plan->pool.arena, plan->names.list.count, sizeof *plan->held);
}

bool derived_plan_answers(const struct derived_plan *plan, const struct metric_query *query)
{
    return metric_query_equal(query, &plan->wanted);
}

void derived_plan_free(struct derived_plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->steps.count; i++)
        free(plan->steps.items[i]->operands.items);
    for (size_t slot = 0; plan->held && slot < plan->names.list.count; slot++)
        metric_sample_unref(plan->held[slot]);
    metric_catalog_unref(plan->source);
    metric_catalog_unref(plan->catalog);
    metricd_expr_names_free(&plan->names);
    metricd_expr_pool_free(&plan->pool);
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
        return metricd_expr_fail(definition->place, err, "the source has a metric of this name, which is used instead");
    if (step->flaw)
        return metricd_expr_fail(definition->place, err, "%s", step->flaw);
    if (metricd_expr_check(step->tree, &(struct expr_env){.hosts = &plan->host}, &absent, err) == 0)
        return 0;
    if (absent && absent->slot < plan->by_slot.count && plan->by_slot.items[absent->slot])
        return metricd_expr_fail(absent->place, err, "it needs %s, which is left out", absent->name);
    *unknown = absent ? absent->name : NULL;
    return err->code;
}

static void bind_step(struct derived_plan *plan, struct step *step)
{
    const char *unknown = NULL;
    struct metric_error err;

    step->usable = check_step(plan, step, &unknown, &err) == 0;
    if (!step->usable) {
        /* That the source has a ready metric itself is nothing to report. */
        if (step->own || !plan->host.descs[step->slot])
            plan->setup.report(plan->setup.state, step->definition, err.text, unknown);
        if (step->tree)
            metricd_expr_forget(step->tree);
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

    if (a->selector != b->selector)
        return a->selector > b->selector ? 1 : -1;
    return strcmp(a->desc->name, b->desc->name);
}

static void add_outlet_if_usable(struct derived_plan *plan, const char *name, uint32_t selector)
{
    const struct step *step = plan->by_slot.items[metricd_expr_names_find(&plan->names, name)];

    if (step->usable)
        METRIC_PUSH(plan->outlets, (struct outlet){step, 0, &step->desc, selector});
}

/* A selector takes all of the user's own definitions that it matches, but a ready one only by its full name. */
static void add_derived_outlets(struct derived_plan *plan, uint32_t selector)
{
    const struct metric_derived *own = plan->setup.own;
    const char *pattern = plan->wanted.selectors[selector].name;
    size_t at = 0;

    if (!derived_find(own, pattern) && derived_find(plan->setup.ready, pattern))
        add_outlet_if_usable(plan, pattern, selector);
    for (const struct definition *match = derived_next_match(own, pattern, &at); match;
         match = derived_next_match(own, pattern, &at))
        add_outlet_if_usable(plan, match->name, selector);
}

/* The source's "unknown name" for a selector is left out if a definition answers that selector. */
static void list_outlets(struct derived_plan *plan)
{
    bool *answered = metric_alloc(plan->wanted.count, sizeof *answered);

    plan->outlets.count = 0;
    for (uint32_t i = 0; i < plan->wanted.count; i++) {
        size_t before = plan->outlets.count;

        add_derived_outlets(plan, i);
        answered[i] = plan->outlets.count > before;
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

static void bind_plan(struct derived_plan *plan, const struct metric_catalog *source)
{
    metric_catalog_unref(plan->source);
    plan->source = metric_catalog_ref(source);
    for (size_t slot = 0; slot < plan->names.list.count; slot++) {
        plan->indexes[slot] = SIZE_MAX;
        plan->host.descs[slot] = NULL;
    }
    for (size_t i = 0; i < source->count; i++) {
        const struct metric_desc *desc = &source->descs[i];
        size_t slot =
            desc->selector >= plan->wanted.count ? metricd_expr_names_find(&plan->names, desc->name) : SIZE_MAX;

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
        bind_plan(plan, source);
    return metric_catalog_ref(plan->catalog);
}

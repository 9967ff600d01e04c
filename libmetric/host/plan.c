/* Plans: which rows a query chooses, and which feeds must be read for them. */
#include "provider.h"

#include "base/shared.h"

#include <errno.h>
#include <stdlib.h>

struct plan_choice {
    struct plan *plan;
    METRIC_VECTOR(struct plan_slot) slots;
    const struct plan_bounds *bounds;
};

static void choose_nothing(struct plan_choice *choice, const char *name, uint32_t selector)
{
    struct metric_desc *desc = metric_arena_alloc(&choice->plan->arena, 1, sizeof *desc);

    desc->name = metric_arena_strdup(&choice->plan->arena, name);
    METRIC_PUSH(choice->slots, (struct plan_slot){.desc = desc, .selector = selector});
}

static void choose_row(struct plan_choice *choice, struct agent_row *row, uint32_t selector, bool refused)
{
    METRIC_PUSH(choice->slots,
                (struct plan_slot){shared_ref(row), &row->desc, selector,
                                   row->provider->position * MOST_SOURCES + row->source, .refused = refused});
}

static void choose(struct plan_choice *choice, const struct metric_host *host, const struct metric_query *query,
                   uint32_t index)
{
    const struct metric_selector *selector = &query->selectors[index];
    const struct plan_bounds *bounds = choice->bounds;
    size_t fixed = strcspn(selector->name, "*?"), before = choice->slots.count;
    struct agent_row *refused = NULL;
    char prefix[METRIC_MAX_NAME + 1];
    bool is_glob = selector->name[fixed] != '\0';
    bool known = selector->name[0] == '\0';

    snprintf(prefix, sizeof prefix, "%.*s", (int)fixed, selector->name);
    for (size_t at = host_position(host, prefix); at < host->rows.count && choice->slots.count <= bounds->most; at++) {
        struct agent_row *row = host->rows.items[at];
        bool in_range =
            is_glob ? strncmp(row->desc.name, prefix, fixed) == 0 : metric_name_within(row->desc.name, selector->name);

        if (!in_range)
            break;
        known = known || metric_name_matches(row->desc.name, selector->name);
        if (!metric_selector_takes(selector, query->flags, &row->desc))
            continue;
        if (bounds->may_read(bounds->data, row->desc.name))
            choose_row(choice, row, index, false);
        else if (!refused)
            refused = row;
    }
    if (refused && choice->slots.count == before)
        choose_row(choice, refused, index, true);
    if (!known)
        choose_nothing(choice, selector->name, index);
}

static int compare_by_source(const void *a, const void *b, void *data)
{
    const struct plan_slot *slots = data;
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

    if (slots[x].source != slots[y].source)
        return slots[x].source < slots[y].source ? -1 : 1;
    return (x > y) - (x < y);
}

uint32_t row_list_add(struct row_list *list, struct row_places *places, struct agent_row *row)
{
    if (row->ordinal >= places->count) {
        free(places->positions);
        places->count = provider_source(row->provider, row->source)->row_count;
        places->positions = metric_alloc(places->count, sizeof *places->positions);
    }
    uint32_t *position = &places->positions[row->ordinal];
    if (*position >= list->count || list->items[*position] != row) {
        *position = (uint32_t)list->count;
        METRIC_PUSH(*list, shared_ref(row));
    }
    return *position;
}

/* The steps of one source, one for each of its feeds, follow each other and share their rows and arrays. */
static void make_steps(struct plan *plan)
{
    uint32_t *order = metric_arena_alloc(&plan->arena, plan->count, sizeof *order);
    uint32_t *positions = metric_arena_alloc(&plan->arena, plan->count, sizeof *positions);
    METRIC_VECTOR(struct plan_step) steps = {0};
    size_t count = 0;

    for (uint32_t i = 0; i < plan->count; i++)
        if (plan->slots[i].row && !plan->slots[i].refused)
            order[count++] = i;
    qsort_r(order, count, sizeof *order, compare_by_source, plan->slots);

    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct agent_row *row = plan->slots[order[first]].row;
        struct provider_source *source = provider_source(row->provider, row->source);
        struct row_list *rows = shared_new(sizeof *rows);
        const char *agent = metric_arena_strdup(&plan->arena, row->provider->settings->name);

        for (; end < count && plan->slots[order[end]].source == plan->slots[order[first]].source; end++) {
            plan->slots[order[end]].agent = agent;
            positions[end] = row_list_add(rows, &source->places, plan->slots[order[end]].row);
        }
        for (size_t i = 0; i < source->feeds.count; i++)
            METRIC_PUSH(steps, (struct plan_step){source->feeds.items[i], shared_ref(rows), &order[first],
                                                  &positions[first], end - first});
        row_list_unref(rows);
    }
    plan->step_count = steps.count;
    plan->steps = steps.items;
}

int plan_new(struct plan **out, const struct metric_host *host, const struct metric_query *query,
             const struct plan_bounds *bounds, struct metric_error *err)
{
    struct plan *plan = shared_new(sizeof *plan);
    struct plan_choice choice = {.plan = plan, .bounds = bounds};
    size_t most = bounds->most;

    for (uint32_t i = 0; i < query->count && choice.slots.count <= most; i++)
        choose(&choice, host, query, i);
    plan->generation = host->generation;
    plan->count = choice.slots.count;
    plan->slots = choice.slots.items;
    if (plan->count > most) {
        plan_unref(plan);
        return metric_fail(err, -E2BIG, "the set has more metrics than the %zu that the limits leave room for", most);
    }
    make_steps(plan);
    *out = plan;
    return 0;
}

static void clear_plan(void *object)
{
    struct plan *plan = object;

    for (size_t i = 0; i < plan->count; i++)
        row_unref(plan->slots[i].row);
    for (size_t i = 0; i < plan->step_count; i++)
        row_list_unref(plan->steps[i].rows);
    free(plan->slots);
    free(plan->steps);
    metric_arena_free(&plan->arena);
}

void plan_unref(struct plan *plan)
{
    shared_unref(plan, clear_plan);
}

bool plan_is_current(const struct plan *plan, const struct metric_host *host)
{
    return plan->generation == host->generation;
}

bool plan_same_layout(const struct plan *a, const struct plan *b)
{
    if (a == b)
        return true;
    if (!a || !b || a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->slots[i].row != b->slots[i].row || a->slots[i].selector != b->slots[i].selector)
            return false;
    return true;
}

static const char *merge_labels(const struct plan_slot *slot, struct metric_arena *arena)
{
    const struct metric_def *def = slot->row->def;
    const char *sets[] = {metric_arena_format(arena, "{\"agent\":\"%s\"}", slot->agent),
                          def->indom ? def->indom->labels : NULL, def->labels};
    struct metric_buffer merged = {0};

    metric_labels_merge(&merged, sets, METRIC_COUNT(sets));
    const char *labels = metric_arena_strdup(arena, merged.bytes);
    metric_buffer_free(&merged);
    return labels;
}

static bool same_labels(const struct plan_slot *a, const struct plan_slot *b)
{
    return a->row && a->row->def && same_text(a->agent, b->agent) && a->row->def->indom == b->row->def->indom &&
           a->row->def->labels == b->row->def->labels;
}

static void add_help(struct metric_desc *desc, const struct metric_def *def, struct metric_arena *arena)
{
    const char *newline = def->help ? strchr(def->help, '\n') : NULL;

    desc->help = newline ? metric_arena_copy(arena, def->help, (size_t)(newline - def->help)) : def->help;
    desc->long_help = newline ? newline + strspn(newline, "\n") : NULL;
    desc->indom_help = def->indom ? def->indom->help : NULL;
}

struct metric_desc *plan_describe(const struct plan *plan, bool help, struct metric_arena *arena)
{
    struct metric_desc *descs = metric_arena_alloc(arena, plan->count, sizeof *descs);

    for (size_t i = 0; i < plan->count; i++) {
        const struct plan_slot *slot = &plan->slots[i];
        struct metric_desc *desc = &descs[i];

        *desc = *slot->desc;
        desc->selector = slot->selector;
        desc->source = slot->source;
        if (!help || slot->refused) {
            desc->help = desc->long_help = desc->indom_help = desc->labels = NULL;
        } else if (slot->row && slot->row->def) {
            add_help(desc, slot->row->def, arena);
            desc->labels = i > 0 && same_labels(slot - 1, slot) ? desc[-1].labels : merge_labels(slot, arena);
        }
    }
    return descs;
}

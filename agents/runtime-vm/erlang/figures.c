/* Figures of the user's own application: a function gives a property list, and each key becomes a metric. */
#include "vm.h"

#include <ctype.h>
#include <metric/query.h>

#define PREFIX "erlang.app."

enum { MOST_FUNCTIONS = 64, MOST_KEYS = 1000, MOST_LEVELS = 8 };

struct figure_settings {
    const struct metric_node *call;
    struct metric_node_list counters;
};

static const struct metric_setting keys[] = {
    {"call", METRIC_SET_NODE, offsetof(struct figure_settings, call), .required = true},
    {"counters", METRIC_SET_TEXTS, offsetof(struct figure_settings, counters)},
    {0},
};

static int configure_one(struct vm *vm, struct app_figures *figures, const struct metric_node *entry,
                         struct metric_error *err)
{
    struct figure_settings settings = {.call = entry};
    struct metric_buffer function = {0};
    uint64_t arity = 0;

    if (!metric_name_valid(entry->key) || strchr(entry->key, '.'))
        return metric_node_fail(entry, err,
                                "\"%s\" cannot be part of a metric's name: use a letter, and then letters, "
                                "digits and _",
                                entry->key);
    if (entry->kind == METRIC_NODE_MAP && metric_node_bind(entry, keys, &settings, err) < 0)
        return err->code;
    if (function_parse(settings.call, &function, &arity, err) < 0)
        return err->code;
    const char *text = metric_arena_format(&vm->node.settings, "{M, F, _} = %s, M:F()", function.bytes);
    metric_buffer_free(&function);
    if (arity != 0)
        return metric_node_fail(settings.call, err, "%s must be a function of no arguments", settings.call->text);
    *figures = (struct app_figures){entry->key, settings.counters, {text, .guarded = true}};
    erlang_node_add(&vm->node, &figures->query);
    return 0;
}

int figures_configure(struct vm *vm, struct metric_node_list entries, struct metric_error *err)
{
    if (entries.count > MOST_FUNCTIONS)
        return metric_node_fail(entries.items, err, "a node has at most %d functions of figures", MOST_FUNCTIONS);
    vm->figures = metric_arena_alloc(&vm->node.settings, entries.count + 1, sizeof *vm->figures);
    for (; vm->figure_count < entries.count; vm->figure_count++)
        if (configure_one(vm, &vm->figures[vm->figure_count], &entries.items[vm->figure_count], err) < 0)
            return err->code;
    return 0;
}

const struct app_figures *figures_of(const struct vm *vm, const struct metric_def *row)
{
    if (strncmp(row->name, PREFIX, strlen(PREFIX)) != 0)
        return NULL;
    for (size_t i = 0; i < vm->figure_count; i++)
        if (metric_name_within(row->name + strlen(PREFIX), vm->figures[i].name))
            return &vm->figures[i];
    return NULL;
}

struct figure_walk {
    struct vm *vm;
    struct app_figures *figures;
    struct metric_batch *batch;
    struct metric_buffer name;
    size_t keys;
};

static bool is_counter(const struct app_figures *figures, const char *name)
{
    const char *key = name + strlen(PREFIX) + strlen(figures->name) + 1;

    for (size_t i = 0; i < figures->counters.count; i++)
        if (metric_name_matches(key, figures->counters.items[i].text))
            return true;
    return false;
}

static void add_row(struct figure_walk *walk)
{
    const char *name = walk->name.bytes;
    struct metric_def row = {
        name,     METRIC_DOUBLE, METRIC_INSTANT, "none", "A figure that the application gives", {&vm_source, name},
        &vm_indom};
    struct metric_error ignored; /* mostly, the row is there already */

    if (is_counter(walk->figures, name)) {
        row.type = METRIC_U64;
        row.semantics = METRIC_COUNTER;
        row.units = "count";
    }
    if (walk->figures->rows < MOST_KEYS && metric_agent_add(walk->vm->node.remote.agent, &row, &ignored) == 0)
        walk->figures->rows++;
}

static void take_value(struct figure_walk *walk, const struct erlang_term *value)
{
    struct erlang_term truth = {.kind = TERM_INTEGER, .magnitude = term_is_atom(value, "true")};

    if (truth.magnitude || term_is_atom(value, "false"))
        value = &truth;
    if (!term_is_number(value))
        return;
    if (!walk->batch) {
        add_row(walk);
        return;
    }
    struct metric_slot *slot = metricd_slot(walk->batch, walk->name.bytes);
    if (slot)
        erlang_slot_set(slot, remote_member(&walk->vm->node.remote, walk->batch, &vm_indom, metric_span_of(""), 0),
                        value);
}

/* Makes one more part of a metric's name. */
static bool add_key(struct metric_buffer *name, const struct erlang_term *key)
{
    struct metric_buffer spelt = {0};

    if (key->kind == TERM_INTEGER)
        term_outline(key, &spelt);
    struct metric_span text = spelt.length ? metric_span_of(spelt.bytes) : term_text(key);
    bool usable = text.length > 0 && name->length + text.length + 2 <= METRIC_MAX_NAME;
    for (size_t i = 0; usable && i < text.length; i++) {
        bool is_ascii = !(text.start[i] & 0x80);
        char c = is_ascii && isalnum(text.start[i]) ? text.start[i] : '_';

        if (i == 0)
            metric_buffer_add_text(name, isalpha(c) ? "." : ".n"); /* a part must begin with a letter */
        metric_buffer_add(name, &c, 1);
    }
    metric_buffer_free(&spelt);
    return usable;
}

/* Goes through a property list or a map, whose keys and values lie side by side. Nested ones lengthen the name. */
static void take_all(struct figure_walk *walk, const struct erlang_term *list, int level)
{
    bool map = list->kind == TERM_MAP;
    size_t length = walk->name.length;

    for (size_t i = 0; i < term_count(list) && walk->keys < MOST_KEYS; i += map ? 2 : 1) {
        const struct erlang_term *item = &list->items[i];

        if (!map && (item->kind != TERM_TUPLE || item->count != 2))
            continue;
        const struct erlang_term *key = map ? item : &item->items[0];
        const struct erlang_term *value = key + 1;
        if (!add_key(&walk->name, key))
            continue;
        walk->keys++;
        if (value->kind != TERM_LIST && value->kind != TERM_MAP)
            take_value(walk, value);
        else if (level < MOST_LEVELS)
            take_all(walk, value, level + 1);
        walk->name.length = length;
        walk->name.bytes[length] = '\0';
    }
}

void figures_take(struct vm *vm, struct metric_batch *batch)
{
    struct remote *remote = &vm->node.remote;

    for (size_t i = 0; i < vm->figure_count; i++) {
        struct figure_walk walk = {vm, &vm->figures[i], batch};
        const struct erlang_answer *answer = erlang_node_answer(&vm->node, &walk.figures->query);
        const struct erlang_term *list = answer->value;
        const char *name = walk.figures->name;

        if (answer->failure.code && !batch)
            metric_agent_log(remote->agent, "%s: figures %s: %s", remote->name, name, answer->failure.text);
        if (!list)
            continue;
        if (list->kind == TERM_TUPLE && list->count == 2) /* {ok, List} or {Tag, List} */
            list = &list->items[1];
        metric_buffer_printf(&walk.name, PREFIX "%s", name);
        if (list->kind == TERM_LIST || list->kind == TERM_MAP)
            take_all(&walk, list, 1);
        else
            metric_agent_log(remote->agent, "%s: figures %s: neither a property list nor a map", remote->name, name);
        if (walk.keys >= MOST_KEYS || walk.figures->rows >= MOST_KEYS)
            metric_agent_log(remote->agent, "%s: figures %s: only %d keys are taken", remote->name, name, MOST_KEYS);
        metric_buffer_free(&walk.name);
    }
}

/* Globals as a whole: their first values, what is printed of them at the end, and their form as metrics. */
#include "script.h"

#include <inttypes.h>

static bool is_own(const struct variable *global)
{
    return global->where.source->origin == FROM_SCRIPT;
}

void globals_start(struct probe_script *script)
{
    for (size_t i = 0; i < script->program.globals.count; i++) {
        struct variable *global = script->program.globals.items[i];

        if (global->initial)
            global->value = evaluate(&script->machine, global->initial);
        if (!global->array.limit)
            global->array.limit = (size_t)script->options->limits.rows;
        if (script->options->resident && is_own(global) && !global->private && !global->shape.step)
            global->shape.logarithmic = true;
    }
}

void globals_free(struct probe_script *script)
{
    for (size_t i = 0; i < script->program.globals.count; i++) {
        struct variable *global = script->program.globals.items[i];

        value_drop(&global->value, global->type);
        array_clear(&global->array, global->type);
    }
}

/* A string is quoted only if different keys could otherwise look the same. */
static bool needs_quotes(struct metric_span text, int keys)
{
    return text.length == 0 || text.start[0] == '"' || memchr(text.start, '\0', text.length) ||
           (keys > 1 && memchr(text.start, ',', text.length));
}

static void add_keys(struct metric_buffer *out, const struct variable *global, const struct array_row *row, bool quote)
{
    for (int i = 0; i < global->keys; i++) {
        struct metric_span part = key_part(row, global->key_types, (size_t)i);

        metric_buffer_add_text(out, i ? "," : "");
        if (global->key_types[i] == TYPE_LONG)
            metric_buffer_printf(out, "%" PRId64, key_number(part));
        else if (quote || needs_quotes(part, global->keys))
            add_quoted(out, part);
        else
            metric_buffer_add(out, part.start, part.length);
    }
}

static void print_value(struct probe_script *script, const struct variable *global, const struct array_row *row)
{
    struct metric_buffer *out = &script->machine.scratch;
    union value value = row ? row->value : global->value;

    metric_buffer_clear(out);
    metric_buffer_printf(out, "%s%s", global->name, row ? "[" : "");
    if (row) {
        add_keys(out, global, row, true);
        metric_buffer_add_text(out, "]");
    }
    if (global->type == TYPE_STATS) {
        for (enum op op = OP_COUNT; op <= (value.stats ? OP_AVG : OP_COUNT); op++)
            metric_buffer_printf(out, " %s=%" PRId64, op_spellings[op], stats_figure(value.stats, op));
    } else if (global->type == TYPE_STRING) {
        metric_buffer_add_text(out, "=");
        add_quoted(out, text_span(value.text));
    } else {
        metric_buffer_printf(out, "=%" PRId64, value.number);
    }
    metric_buffer_add_text(out, "\n");
    script->options->print(script->options->listener, out->bytes, out->length);
}

void globals_print_unread(struct probe_script *script)
{
    for (size_t i = 0; i < script->program.globals.count; i++) {
        const struct variable *global = script->program.globals.items[i];

        if (!is_own(global) || !global->written || global->read)
            continue;
        if (global->keys == 0)
            print_value(script, global, NULL);
        for (const struct array_row *row = global->array.rows; row; row = row->hh.next)
            print_value(script, global, row);
    }
}

static enum metric_type metric_type_of(enum type type)
{
    if (type == TYPE_STATS)
        return METRIC_HISTOGRAM;
    return type == TYPE_STRING ? METRIC_STRING : METRIC_I64;
}

static bool is_counter(const struct variable *global)
{
    return global->type == TYPE_STATS || (global->type == TYPE_LONG && global->written && !global->can_fall);
}

bool metricd_probe_global(const struct probe_script *script, size_t number, struct probe_global *out)
{
    for (size_t i = 0; i < script->program.globals.count; i++) {
        const struct variable *global = script->program.globals.items[i];

        if (!is_own(global) || global->private)
            continue;
        if (number > 0) {
            number--;
            continue;
        }
        *out = (struct probe_global){
            .name = global->name,
            .type = metric_type_of(global->type),
            .array = global->keys > 0,
            .counter = is_counter(global),
            .arguments_in_values = global->arguments,
            .arguments_in_keys = global->arguments_in_keys,
            .resets = global->resets,
            .internal = global,
        };
        return true;
    }
    return false;
}

static union metric_datum datum_of(const struct variable *global, union value value, struct metric_histogram *histogram,
                                   double *bounds, uint64_t *counts)
{
    if (global->type == TYPE_STRING)
        return (union metric_datum){.s = text_chars(value.text)};
    if (global->type == TYPE_LONG)
        return (union metric_datum){.i = value.number};
    *histogram = stats_histogram(value.stats, &global->shape, bounds, counts);
    return (union metric_datum){.h = histogram};
}

void metricd_probe_global_read(const struct probe_global *exported,
                               void (*take)(void *state, const struct probe_value *value), void *state)
{
    const struct variable *global = exported->internal;
    struct metric_buffer keys = {0};
    struct metric_histogram histogram;
    double bounds[METRIC_MAX_BUCKETS];
    uint64_t counts[METRIC_MAX_BUCKETS];

    if (!exported->array)
        take(state, &(struct probe_value){.datum = datum_of(global, global->value, &histogram, bounds, counts)});
    for (const struct array_row *row = global->array.rows; row; row = row->hh.next) {
        metric_buffer_clear(&keys);
        add_keys(&keys, global, row, false);
        take(state, &(struct probe_value){{keys.bytes, keys.length},
                                          row->serial,
                                          datum_of(global, row->value, &histogram, bounds, counts)});
    }
    metric_buffer_free(&keys);
}

/* Expressions that give variables as text: $p$, $$parms and their like. */
#include "compile.h"

enum { MAX_VALUES = 48, MAX_NESTING = 4, SHOWN_TEXT = 128 };

/* One sprintf that is being put together. */
struct pretty_text {
    struct program *program;
    struct where where;
    const char *format;
    struct nodes values;
};

static void add_words(struct pretty_text *pretty, const char *words)
{
    pretty->format = FORMAT(pretty->program, "%s%s", pretty->format, words);
}

/* Whatever cannot be read is shown as `otherwise`. */
static void add_value(struct pretty_text *pretty, struct node *text, struct node *otherwise)
{
    struct program *program = pretty->program;

    if (!otherwise)
        otherwise = node_string(program, pretty->where, metric_span_of("?"));
    add_words(pretty, "%s");
    APPEND(program, pretty->values, node_new(program, NODE_FALLBACK, pretty->where, text, otherwise));
}

static struct node *formatted(struct pretty_text *pretty, const char *format, struct c_place place)
{
    return node_print(pretty->program, pretty->where, format, place_value(pretty->program, place, pretty->where));
}

static void add_string(struct pretty_text *pretty, struct c_place place)
{
    struct program *program = pretty->program;
    bool whole = place.type->kind == C_ARRAY && place.type->size && place.type->size < SHOWN_TEXT;
    struct node *text = node_read_text(program, place_value(program, place, pretty->where),
                                       whole ? (int64_t)place.type->size : SHOWN_TEXT, place.type->target->kernel);
    struct node *address = node_new(program, NODE_FALLBACK, pretty->where, formatted(pretty, "%p", place),
                                    node_string(program, pretty->where, metric_span_of("?")));

    add_value(pretty, node_print(program, pretty->where, "\"%s\"", node_builtin(program, "text_str", text)), address);
}

static void add_place(struct pretty_text *pretty, struct c_place place, int depth, int nesting);

static void add_members(struct pretty_text *pretty, struct c_place place, int depth, int nesting)
{
    struct c_members members = place.type->members(pretty->program, place.type);

    add_words(pretty, "{");
    for (size_t i = 0; i < members.count; i++) {
        add_words(pretty, i ? ", " : "");
        if (pretty->values.count >= MAX_VALUES || i == MAX_VALUES) {
            add_words(pretty, "...");
            break;
        }
        if (members.items[i].name && !strchr(members.items[i].name, '%'))
            add_words(pretty, FORMAT(pretty->program, ".%s=", members.items[i].name));
        add_place(pretty, place_member(pretty->program, place, &members.items[i]), depth, nesting + 1);
    }
    add_words(pretty, "}");
}

static bool can_be_read(struct c_place place)
{
    const struct c_type *type = place.type;

    if (!place.address && (!place.value || type->kind == C_ARRAY))
        return false;
    if (type->kind >= C_ARRAY)
        return true;

    uint64_t bits = place.bits ? place.bits : type->size * 8;
    return type->size > 0 && type->size <= sizeof(int64_t) && place.bit_offset + bits <= 64;
}

static const char *conversion_for(const struct c_type *type, int depth)
{
    if (depth == 0 || type->kind != C_INTEGER)
        return "%#x";
    return type->is_signed ? "%d" : "%u";
}

static void add_place(struct pretty_text *pretty, struct c_place place, int depth, int nesting)
{
    const struct c_type *type = place.type;
    bool scalar = type->kind < C_ARRAY;
    int most_nesting = depth > 1 ? MAX_NESTING : depth;

    if (!can_be_read(place) || pretty->values.count >= MAX_ARGUMENTS) {
        add_words(pretty, "?");
    } else if (depth && type->target && type->target->is_char) {
        add_string(pretty, place);
    } else if (depth && !nesting && type->kind == C_POINTER && type->target && type->target->members) {
        add_members(pretty, (struct c_place){type->target, place_value(pretty->program, place, pretty->where)}, depth,
                    0);
    } else if (scalar) {
        add_value(pretty, formatted(pretty, conversion_for(type, depth), place), NULL);
    } else if (nesting >= most_nesting) {
        add_words(pretty, type->kind == C_ARRAY ? "[...]" : "{...}");
    } else if (type->target) {
        add_words(pretty, "[");
        add_place(pretty, (struct c_place){type->target, place.address}, depth, nesting + 1);
        add_words(pretty, ", ...]");
    } else {
        add_members(pretty, place, depth, nesting);
    }
}

static struct node *finish(struct pretty_text *pretty)
{
    struct node *node = node_new(pretty->program, NODE_PRINT, pretty->where, NULL, NULL);

    node->format = format_parse(pretty->program, pretty->where, metric_span_of(pretty->format));
    node->to_string = true;
    node->list = pretty->values;
    return node;
}

struct node *pretty_value(struct program *program, struct c_place place, int depth, struct where where)
{
    struct pretty_text pretty = {program, where, ""};

    add_place(&pretty, place, depth, 0);
    return finish(&pretty);
}

struct node *pretty_variables(struct program *program, const struct c_variables *variables, unsigned roles, int depth,
                              struct where where)
{
    struct pretty_text pretty = {program, where, ""};

    for (size_t i = 0; i < variables->count; i++) {
        const struct c_variable *variable = &variables->items[i];

        if (!(roles & 1U << variable->role) || strchr(variable->name, '%'))
            continue;
        add_words(&pretty, FORMAT(program, "%s%s=", *pretty.format ? " " : "", variable->name));
        add_place(&pretty, variable->place, depth, 0);
    }
    return finish(&pretty);
}

/* Expressions that give variables as text: $p$, $$parms and their like. */
#include "compile.h"

enum { MAX_VALUES = 48, MAX_NESTING = 4, SHOWN_TEXT = 128 };

/* One sprintf that is being put together. */
struct picture {
    struct program *program;
    struct where where;
    const char *format;
    struct nodes values;
};

static void add_words(struct picture *picture, const char *words)
{
    picture->format = FORMAT(picture->program, "%s%s", picture->format, words);
}

/* Whatever cannot be read is shown as `otherwise`. */
static void add_value(struct picture *picture, struct node *text, struct node *otherwise)
{
    struct program *program = picture->program;

    otherwise = otherwise ? otherwise : node_string(program, picture->where, metric_span_of("?"));
    add_words(picture, "%s");
    APPEND(program, picture->values, node_new(program, NODE_FALLBACK, picture->where, text, otherwise));
}

static struct node *formatted(struct picture *picture, const char *format, struct place place)
{
    return node_print(picture->program, picture->where, format, place_value(picture->program, place, picture->where));
}

static void add_string(struct picture *picture, struct place place)
{
    struct program *program = picture->program;
    bool whole = place.type->kind == C_ARRAY && place.type->size && place.type->size < SHOWN_TEXT;
    struct node *text = node_read_text(program, place_value(program, place, picture->where),
                                       whole ? (int64_t)place.type->size : SHOWN_TEXT, place.type->target->kernel);
    struct node *address = node_new(program, NODE_FALLBACK, picture->where, formatted(picture, "%p", place),
                                    node_string(program, picture->where, metric_span_of("?")));

    add_value(picture, node_print(program, picture->where, "\"%s\"", node_builtin(program, "text_str", text)), address);
}

static void add_place(struct picture *picture, struct place place, int depth, int nesting);

static void add_members(struct picture *picture, struct place place, int depth, int nesting)
{
    struct c_members members = place.type->members(picture->program, place.type);

    add_words(picture, "{");
    for (size_t i = 0; i < members.count; i++) {
        add_words(picture, i ? ", " : "");
        if (picture->values.count >= MAX_VALUES || i == MAX_VALUES) {
            add_words(picture, "...");
            break;
        }
        if (members.items[i].name && !strchr(members.items[i].name, '%'))
            add_words(picture, FORMAT(picture->program, ".%s=", members.items[i].name));
        add_place(picture, place_member(picture->program, place, &members.items[i]), depth, nesting + 1);
    }
    add_words(picture, "}");
}

static void add_place(struct picture *picture, struct place place, int depth, int nesting)
{
    const struct c_type *type = place.type;
    bool scalar = type->kind < C_ARRAY, closed = nesting >= (depth > 1 ? MAX_NESTING : depth);

    if ((!place.address && (!place.value || type->kind == C_ARRAY)) || picture->values.count >= MAX_ARGUMENTS ||
        (scalar && (type->size == 0 || type->size * 8 + (place.bits ? 0 : place.bit_offset) > 64 ||
                    place.bits + place.bit_offset > 64))) {
        add_words(picture, "?");
    } else if (depth && type->target && type->target->is_char) {
        add_string(picture, place);
    } else if (depth && !nesting && type->kind == C_POINTER && type->target && type->target->members) {
        add_members(picture, (struct place){type->target, place_value(picture->program, place, picture->where)}, depth,
                    0);
    } else if (scalar) {
        bool decimal = depth && type->kind == C_INTEGER;

        add_value(picture, formatted(picture, !decimal ? "%#x" : type->is_signed ? "%d" : "%u", place), NULL);
    } else if (closed) {
        add_words(picture, type->kind == C_ARRAY ? "[...]" : "{...}");
    } else if (type->target) {
        add_words(picture, "[");
        add_place(picture, (struct place){type->target, place.address}, depth, nesting + 1);
        add_words(picture, ", ...]");
    } else {
        add_members(picture, place, depth, nesting);
    }
}

static struct node *finish(struct picture *picture)
{
    struct node *node = node_new(picture->program, NODE_PRINT, picture->where, NULL, NULL);

    node->format = format_parse(picture->program, picture->where, metric_span_of(picture->format));
    node->to_string = true;
    node->list = picture->values;
    return node;
}

struct node *pretty_value(struct program *program, struct place place, int depth, struct where where)
{
    struct picture picture = {program, where, ""};

    add_place(&picture, place, depth, 0);
    return finish(&picture);
}

struct node *pretty_variables(struct program *program, const struct c_variables *variables, unsigned roles, int depth,
                              struct where where)
{
    struct picture picture = {program, where, ""};

    for (size_t i = 0; i < variables->count; i++) {
        const struct c_variable *variable = &variables->items[i];

        if (!(roles & 1U << variable->role) || strchr(variable->name, '%'))
            continue;
        add_words(&picture, FORMAT(program, "%s%s=", *picture.format ? " " : "", variable->name));
        add_place(&picture, variable->place, depth, 0);
    }
    return finish(&picture);
}

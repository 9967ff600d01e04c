/* A parsed script as text again, with every operation in brackets. */
#include "syntax.h"

#include <inttypes.h>

static void put(struct metric_buffer *out, const struct node *node, int indent);

static void put_list(struct metric_buffer *out, const struct nodes *list, int indent)
{
    for (size_t i = 0; i < list->count; i++) {
        metric_buffer_add_text(out, i ? ", " : "");
        put(out, list->items[i], indent);
    }
}

/* In the template, A to D are the children, L is the list, N the name and O the operation. */
static void put_as(struct metric_buffer *out, const char *template, const struct node *node, int indent)
{
    for (const char *at = template; *at; at++) {
        if (*at >= 'A' && *at <= 'D')
            put(out, node_child(node, (size_t)(*at - 'A')), indent);
        else if (*at == 'L')
            put_list(out, &node->list, indent);
        else if (*at == 'N')
            metric_buffer_add_text(out, node->name);
        else if (*at == 'O')
            metric_buffer_add_text(out, op_spellings[node->op]);
        else
            metric_buffer_add(out, at, 1);
    }
}

static void put_foreach(struct metric_buffer *out, const struct node *node, int indent)
{
    const char *order = node->descending ? "-" : "+";

    put_as(out, node->b ? "foreach (B = [" : "foreach ([", node, indent);
    for (size_t i = 0; i < node->list.count; i++)
        metric_buffer_printf(out, "%s%s%s", i ? ", " : "", node->list.items[i]->name,
                             node->number == (int64_t)i + 1 ? order : "");
    put_as(out, node->op ? "] in A O" : "] in A", node, indent);
    metric_buffer_add_text(out, node->number < 0 ? order : "");
    put_as(out, node->c ? " limit C) D" : ") D", node, indent);
}

static const char *template_of(const struct node *node)
{
    // clang-format off
    switch (node->kind) {
    case NODE_VARIABLE:  return "N";
    case NODE_ROW:       return "N[L]";
    case NODE_ANY:       return "*";
    case NODE_UNARY:     return "(OA)";
    case NODE_BINARY:    return "(A O B)";
    case NODE_CHOICE:    return "(A ? B : C)";
    case NODE_MATCH:     return "(A =~ B)";
    case NODE_ASSIGN:    return node->postfix ? "(AOO)" : "(A O= B)";
    case NODE_OBSERVE:   return "(A <<< B)";
    case NODE_CALL:      return "N(L)";
    case NODE_STATISTIC: return node->list.count ? "O(A, L)" : "O(A)";
    case NODE_CONTEXT:   return "$N";
    case NODE_MEMBER:    return "A->N";
    case NODE_ELEMENT:   return "A[B]";
    case NODE_ADDRESS:   return "(&A)";
    case NODE_PRETTY:    return node->number > 1 ? "A$$" : "A$";
    case NODE_DEFINED:   return "@defined(A)";
    case NODE_ENTRY:     return "@entry(A)";
    case NODE_CAST:      return node->b ? "@cast(A, \"N\", B)" : "@cast(A, \"N\")";
    case NODE_STATIC:    return node->b ? "@var(\"N\", B)" : "@var(\"N\")";
    case NODE_IF:        return node->c ? "if (A) B else C" : "if (A) B";
    case NODE_FOR:       return "for (A; B; C) D";
    case NODE_BREAK:     return "break";
    case NODE_CONTINUE:  return "continue";
    case NODE_NEXT:      return "next";
    case NODE_RETURN:    return node->a ? "return A" : "return";
    case NODE_DELETE:    return "delete A";
    case NODE_TRY:       return node->b ? "try A catch (B) C" : "try A catch C";
    default:             return "";
    }
    // clang-format on
}

static void put(struct metric_buffer *out, const struct node *node, int indent)
{
    if (!node)
        return;
    if (node->kind == NODE_NUMBER) {
        metric_buffer_printf(out, "%" PRIu64, (uint64_t)node->number);
    } else if (node->kind == NODE_STRING) {
        add_quoted(out, text_span(node->text));
    } else if (node->kind == NODE_IN) {
        put_as(out, "([L] in N)", node->a, indent);
    } else if (node->kind == NODE_FOREACH) {
        put_foreach(out, node, indent);
    } else if (node->kind == NODE_BLOCK) {
        metric_buffer_add_text(out, "{\n");
        for (size_t i = 0; i < node->list.count; i++) {
            metric_buffer_printf(out, "%*s", indent + 4, "");
            put(out, node->list.items[i], indent + 4);
            metric_buffer_add_text(out, out->bytes[out->length - 1] == '}' ? "\n" : ";\n");
        }
        metric_buffer_printf(out, "%*s}", indent, "");
    } else {
        put_as(out, template_of(node), node, indent);
    }
}

static void put_literal(struct metric_buffer *out, const struct node *literal)
{
    if (literal->kind == NODE_NUMBER)
        metric_buffer_printf(out, "%" PRId64, literal->number);
    else
        add_quoted(out, text_span(literal->text));
}

static void put_point(struct metric_buffer *out, const struct point *point)
{
    for (size_t i = 0; i < point->parts.count; i++) {
        const struct point_part *part = &point->parts.items[i];

        metric_buffer_printf(out, "%s%s", i ? "." : "", part->name);
        if (part->argument) {
            metric_buffer_add_text(out, "(");
            put_literal(out, part->argument);
            metric_buffer_add_text(out, ")");
        }
    }
}

static void put_points(struct metric_buffer *out, const struct points *points)
{
    for (const struct point *point = points->items; point < points->items + points->count; point++) {
        metric_buffer_add_text(out, point == points->items ? "" : ", ");
        put_point(out, point);
        if (point->sufficient)
            metric_buffer_add_text(out, "!");
        else if (point->optional)
            metric_buffer_add_text(out, "?");
        if (point->condition)
            put_as(out, " if (A)", &(struct node){.a = point->condition}, 0);
    }
}

static void put_probes(struct metric_buffer *out, struct probe_block *const *probes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (probes[i]->where.source->origin != FROM_SCRIPT)
            continue;
        metric_buffer_add_text(out, "probe ");
        if (probes[i]->names.count) {
            put_points(out, &probes[i]->names);
            metric_buffer_add_text(out, probes[i]->epilogue ? " += " : " = ");
        }
        put_points(out, &probes[i]->points);
        put_as(out, " A\n", &(struct node){.a = probes[i]->body}, 0);
    }
}

static const char *annotation(enum type type)
{
    if (type == TYPE_LONG)
        return ":long";
    return type == TYPE_STRING ? ":string" : "";
}

void unparse_program(const struct program *program, struct metric_buffer *out)
{
    for (size_t i = 0; i < program->globals.count; i++) {
        const struct variable *global = program->globals.items[i];

        if (global->where.source->origin != FROM_SCRIPT)
            continue;
        metric_buffer_printf(out, "%sglobal %s%s", global->private ? "private " : "", global->name,
                             global->array.wraps ? "%" : "");
        if (global->array.limit)
            metric_buffer_printf(out, "[%zu]", global->array.limit);
        if (global->initial) {
            metric_buffer_add_text(out, " = ");
            put_literal(out, global->initial);
        }
        metric_buffer_add_text(out, "\n");
    }
    for (size_t i = 0; i < program->functions.count; i++) {
        const struct script_function *function = program->functions.items[i];

        if (function->where.source->origin != FROM_SCRIPT)
            continue;
        metric_buffer_printf(out, "%sfunction %s%s(", function->private ? "private " : "", function->name,
                             annotation(function->type));
        for (size_t j = 0; j < function->parameters; j++)
            metric_buffer_printf(out, "%s%s%s", j ? ", " : "", function->scope.locals.items[j]->name,
                                 annotation(function->scope.locals.items[j]->type));
        put_as(out, ") A\n", &(struct node){.a = function->body}, 0);
    }
    put_probes(out, program->aliases.items, program->aliases.count);
    put_probes(out, program->probes.items, program->probes.count);
}

static const char *keep(struct program *program, struct metric_buffer *buffer)
{
    const char *text = metric_arena_strdup(&program->arena, metric_buffer_text(buffer));

    metric_buffer_free(buffer);
    return text;
}

const char *point_text(struct program *program, const struct point *point)
{
    struct metric_buffer out = {0};

    put_point(&out, point);
    return keep(program, &out);
}

const char *quoted(struct program *program, const char *text)
{
    struct metric_buffer out = {0};

    if (metric_text_is_utf8(text) && !strpbrk(text, "\"\\\n\r\t\033"))
        return FORMAT(program, "\"%s\"", text);
    add_quoted(&out, metric_span_of(text));
    return keep(program, &out);
}

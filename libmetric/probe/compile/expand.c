/* Aliases. An alias gives a name to other probe points, and statements that run before the handler, or after it. To
 * expand a probe is to follow each of its points through the aliases that match, gathering their statements, until
 * only points of the engine's own are left. Those are resolved into sites. A point that does not exist here fails
 * with -ENOENT, which an optional point or a wildcard passes over. */
#include "compile.h"

#include <fnmatch.h>

enum { MAX_ALIAS_DEPTH = 32, MAX_EXPANSIONS = 100000 };

struct alias_expansion {
    struct probe_script *script;
    struct handlers *handlers;
    struct handler handler; /* what the aliases so far have added */
    struct point point;
    const char *name; /* for pn(): the alias that the script itself named */
    unsigned depth;
    size_t *work;
};

static void expand_points(struct alias_expansion expansion, const struct points *points, const struct point *from,
                          size_t matched);

static bool same_argument(const struct node *a, const struct node *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind)
        return false;
    return a->kind == NODE_NUMBER ? a->number == b->number : fnmatch(a->name, b->name, 0) == 0;
}

static bool begins_with(const struct point *point, const struct point *name)
{
    if (name->parts.count > point->parts.count)
        return false;
    for (size_t i = 0; i < name->parts.count; i++)
        if (fnmatch(point->parts.items[i].name, name->parts.items[i].name, 0) != 0 ||
            !same_argument(point->parts.items[i].argument, name->parts.items[i].argument))
            return false;
    return true;
}

static struct nodes with_first(struct program *program, struct node *first, struct nodes rest)
{
    struct nodes all = {0};

    APPEND(program, all, first);
    for (size_t i = 0; i < rest.count; i++)
        APPEND(program, all, rest.items[i]);
    return all;
}

static struct point with_suffix(struct program *program, struct point point, const struct point *from, size_t matched)
{
    for (size_t i = matched; from && i < from->parts.count; i++) {
        point.parts.capacity = 0; /* so that APPEND copies the list, which the alias owns */
        APPEND(program, point.parts, from->parts.items[i]);
    }
    return point;
}

static void resolve(const struct alias_expansion *expansion)
{
    struct program *program = &expansion->script->program;
    struct resolution resolution = {expansion->script, program, &expansion->point,
                                    point_text(program, &expansion->point)};

    resolve_point(&resolution);
    for (size_t i = 0; i < resolution.sites.count; i++) {
        struct site *site = resolution.sites.items[i];
        struct handler handler = site->hidden ? (struct handler){0} : expansion->handler;

        site->name = expansion->name ? expansion->name : site->point;
        if (site->opener)
            site->opener->name = site->name;
        handler.site = site;
        APPEND(program, *expansion->handlers, handler);
        if (expansion->handlers->count > MAX_SITES)
            fail_at(program, site->where, "this stands for more than %d places", MAX_SITES);
    }
}

struct alias_use {
    struct alias_expansion expansion;
    const struct probe_block *alias;
    const struct point *name;
};

static void use_alias(void *state)
{
    const struct alias_use *use = state;
    struct alias_expansion inner = use->expansion;
    struct program *program = &inner.script->program;
    struct nodes *statements = use->alias->epilogue ? &inner.handler.after : &inner.handler.before;

    *statements = with_first(program, use->alias->body, *statements);
    if (!inner.name) {
        struct point named = with_suffix(program, *use->name, &inner.point, use->name->parts.count);

        inner.name = point_text(program, &named);
    }
    expand_points(inner, &use->alias->points, &use->expansion.point, use->name->parts.count);
    use->alias->where.source->used = true;
}

/* The aliases with the longest matching names win, and the rest of the point is added to what they stand for. */
static void expand_point(void *state)
{
    const struct alias_expansion *expansion = state;
    struct program *program = &expansion->script->program;
    size_t before = expansion->handlers->count;
    size_t longest = 0;
    LIST(struct alias_use) uses = {0};
    int rc = 0;

    ++*expansion->work;
    if (expansion->depth > MAX_ALIAS_DEPTH || *expansion->work > MAX_EXPANSIONS)
        fail_at(program, expansion->point.where, "these aliases never come to a probe point");
    for (size_t i = 0; i < program->aliases.count; i++) {
        const struct probe_block *alias = program->aliases.items[i];

        for (const struct point *name = alias->names.items; name < alias->names.items + alias->names.count; name++) {
            if (name->parts.count < longest || !begins_with(&expansion->point, name))
                continue;
            if (name->parts.count > longest)
                uses.count = 0;
            longest = name->parts.count;
            APPEND(program, uses, (struct alias_use){*expansion, alias, name});
        }
    }
    if (uses.count == 0)
        resolve(expansion);
    /* A wildcard takes those that exist here. */
    for (size_t i = 0; i < uses.count; i++) {
        rc = attempt(program, use_alias, &uses.items[i]);
        if (rc < 0 && rc != -ENOENT)
            fail_again(program);
    }
    if (expansion->handlers->count == before && rc < 0)
        fail_again(program);
}

static struct node *unless(struct program *program, struct node *condition)
{
    return node_new(program, NODE_IF, condition->where, node_unary(program, OP_NOT, condition),
                    node_new(program, NODE_NEXT, condition->where, NULL, NULL));
}

static void expand_points(struct alias_expansion expansion, const struct points *points, const struct point *from,
                          size_t matched)
{
    struct program *program = &expansion.script->program;
    size_t at_first = expansion.handlers->count;
    int rc = 0;

    for (const struct point *point = points->items; point < points->items + points->count; point++) {
        struct alias_expansion inner = expansion;
        size_t before = expansion.handlers->count;

        inner.depth++;
        inner.point = with_suffix(program, *point, from, matched);
        if (from && point->where.source->origin == FROM_ENGINE)
            inner.point.where = from->where;
        if (point->condition)
            inner.handler.before = with_first(program, unless(program, point->condition), inner.handler.before);
        rc = attempt(program, expand_point, &inner);
        if (rc < 0 && (rc != -ENOENT || !point->optional))
            fail_again(program);
        if (rc < 0)
            expansion.handlers->count = before;
        if (point->sufficient && expansion.handlers->count > before)
            return;
    }
    /* An alias that stands for nothing is as absent as its last point. */
    if (from && rc < 0 && expansion.handlers->count == at_first)
        fail_again(program);
}

struct handlers expand_probe(struct probe_script *script, const struct probe_block *probe)
{
    struct handlers handlers = {0};
    size_t work = 0;

    expand_points((struct alias_expansion){script, &handlers, {.body = probe->body}, .work = &work}, &probe->points,
                  NULL, 0);
    return handlers;
}

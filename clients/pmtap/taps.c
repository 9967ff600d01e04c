/* The ready taps, and those that the user makes. */
#include "taps.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

enum { MOST_NAME = 64 };

// clang-format off
#define METRICS(...) (const struct tap_metric[]){__VA_ARGS__, {0}}

static const struct tap ready[] = {
    {"procstat", OF_PROCESSES, false, "tap.",      METRICS({"tap"})},
    {"gcstat",   OF_RUBY,      true,  "",          METRICS({"ruby.sample.age", "age"}, {"ruby.gc.stat", ""})},
    {"objspace", OF_RUBY,      true,  "",          METRICS({"ruby.objectspace.age", "age"}, {"ruby.objectspace.total", "TOTAL"},
                                                           {"ruby.objectspace.free", "FREE"}, {"ruby.objectspace.count", "T_"})},
    {"jvm",      OF_JVM,       true,  "jvm.",      METRICS({"jvm"})},
    {"erlang",   OF_NODE,      false, "erlang.",   METRICS({"erlang"})},
    {"mnesia",   OF_MNESIA,    false, "mnesia.",   METRICS({"mnesia"})},
    {"ejabberd", OF_NODE,      false, "ejabberd.", METRICS({"ejabberd"})},
    {"system",   OF_SYSTEM,    false, "kernel.all.", METRICS({"hinv.ncpu"}, {"kernel.all.cpu"}, {"kernel.all.load"}, {"kernel.all.pswitch"},
                                                           {"mem.physmem"}, {"mem.util.available"}, {"mem.util.cached"}, {"mem.util.dirty"},
                                                           {"swap.used"}, {"disk.all.read"}, {"disk.all.write"}, {"disk.all.read_bytes"},
                                                           {"disk.all.write_bytes"}, {"network.interface.in.bytes"}, {"network.interface.out.bytes"})},
};

static const struct tap of_expression =
    {NULL, OF_RUBY, true, "", METRICS({"ruby.expression.age", "age"}, {"ruby.expression.number", ""}, {"ruby.expression.text", ""})};

/* All other subtrees are the os agent's. */
static const struct {
    const char *subtree;
    enum subject subject;
} owners[] = {
    {"tap", OF_PROCESSES}, {"ruby", OF_RUBY}, {"jvm", OF_JVM}, {"erlang", OF_NODE}, {"ejabberd", OF_NODE},
    {"mnesia", OF_MNESIA}, {"db", OF_MNESIA},
};
// clang-format on

static const struct tap *find_named(const struct tap *taps, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(taps[i].name, name) == 0)
            return &taps[i];
    return NULL;
}

static int add(struct taps *taps, struct tap tap, struct metric_error *err)
{
    if (find_named(taps->items, taps->count, tap.name))
        return metric_fail(err, -EEXIST, "%s is given twice", tap.name);
    if (taps->count == MOST_TAPS - METRIC_COUNT(ready))
        return metric_fail(err, -E2BIG, "more than the limit of %zu taps", taps->count);
    tap.named = true;
    taps->items[taps->count++] = tap;
    return 0;
}

static int add_named(struct taps *taps, const char *name, struct metric_arena *arena, struct metric_error *err)
{
    const struct tap *known = find_named(ready, METRIC_COUNT(ready), name);

    if (known)
        return add(taps, *known, err);
    if (!metric_name_valid(name))
        return metric_fail(err, -EINVAL, "\"%s\" is neither a tap nor the name of a metric", name);

    struct tap_metric *metrics = metric_arena_alloc(arena, 2, sizeof *metrics);
    struct tap tap = {name, OF_SYSTEM, false, metric_arena_format(arena, "%s.", name), metrics};
    metrics[0].name = name;
    for (size_t i = 0; i < METRIC_COUNT(owners); i++)
        if (metric_name_within(name, owners[i].subtree))
            tap.subject = owners[i].subject;
    return add(taps, tap, err);
}

static int add_expression(struct taps *taps, const char *name, const char *expression, struct metric_error *err)
{
    struct tap tap = of_expression;

    if (!metric_name_valid(name) || strchr(name, '.') || strlen(name) > MOST_NAME)
        return metric_fail(err, -EINVAL, "\"%s\" cannot name a tap: use a letter, then up to %d letters, digits and _",
                           name, MOST_NAME - 1);
    if (find_named(ready, METRIC_COUNT(ready), name))
        return metric_fail(err, -EEXIST, "%s is a ready tap; give the expression another name", name);
    if (metric_span_trim(metric_span_of(expression)).length == 0)
        return metric_fail(err, -EINVAL, "%s= needs a Ruby expression", name);
    tap.name = name;
    tap.expression = expression;
    return add(taps, tap, err);
}

int taps_add(struct taps *taps, const char *text, struct metric_arena *arena, struct metric_error *err)
{
    const char *equals = strchr(text, '=');
    struct metric_span rest = metric_span_of(text);
    size_t before = taps->count;

    if (equals)
        return add_expression(taps, metric_arena_copy(arena, text, equals - text), equals + 1, err);
    for (struct metric_span word = metric_span_word(&rest, ", "); word.length; word = metric_span_word(&rest, ", "))
        if (add_named(taps, metric_arena_copy(arena, word.start, word.length), arena, err) < 0)
            return err->code;
    return taps->count > before ? 0 : metric_fail(err, -EINVAL, "it needs a name");
}

void taps_add_ready(struct taps *taps, unsigned subjects)
{
    for (size_t i = 0; i < METRIC_COUNT(ready); i++)
        if ((ready[i].subject & subjects) && !find_named(taps->items, taps->count, ready[i].name))
            taps->items[taps->count++] = ready[i];
}

void taps_remove(struct taps *taps, size_t position)
{
    assert(position < taps->count);
    taps->count--;
    memmove(&taps->items[position], &taps->items[position + 1], (taps->count - position) * sizeof *taps->items);
}

const struct tap *taps_find(const struct taps *taps, unsigned subjects)
{
    for (size_t i = 0; i < taps->count; i++)
        if (taps->items[i].subject & subjects)
            return &taps->items[i];
    return NULL;
}

bool taps_want(const struct taps *taps, const char *subtree)
{
    for (size_t i = 0; i < taps->count; i++)
        for (const struct tap_metric *metric = taps->items[i].metrics; metric->name; metric++)
            if (metric_name_within(metric->name, subtree))
                return true;
    return false;
}

const char *taps_suggest(const char *name)
{
    struct metric_suggestion suggestion = {name};

    for (size_t i = 0; i < METRIC_COUNT(ready); i++)
        metric_suggestion_offer(&suggestion, ready[i].name);
    return suggestion.best;
}

struct metric_query taps_query(const struct taps *taps, const char *const *more, struct metric_arena *arena)
{
    METRIC_VECTOR(const char *) names = {0};
    size_t count = 0;

    for (size_t i = 0; i < taps->count; i++)
        for (const struct tap_metric *metric = taps->items[i].metrics; metric->name; metric++)
            METRIC_PUSH(names, metric->name);
    for (; *more; more++)
        METRIC_PUSH(names, *more);

    struct metric_selector *selectors = metric_arena_alloc(arena, names.count + 1, sizeof *selectors);
    for (size_t i = 0; i < names.count; i++) {
        size_t at = 0;

        while (at < count && strcmp(selectors[at].name, names.items[i]) != 0)
            at++;
        if (at == count)
            selectors[count++].name = names.items[i];
    }
    free(names.items);
    return (struct metric_query){count, selectors, METRIC_QUERY_HELP};
}

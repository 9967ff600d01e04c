/* Descriptors, and catalogs of them. */
#include <metric-private/types.h>
#include <metric/query.h>

#include "base/shared.h"

#include <errno.h>

const char *metric_semantics_name(enum metric_semantics semantics)
{
    static const char *const names[] = {"none", "counter", "instant", "discrete"};

    return names[(size_t)semantics < METRIC_COUNT(names) ? semantics : 0];
}

bool metric_desc_same_series(const struct metric_desc *a, const struct metric_desc *b)
{
    return a == b || (a->type == b->type && a->semantics == b->semantics && metric_units_equal(a->units, b->units) &&
                      strcmp(a->name, b->name) == 0 && same_text(a->indom, b->indom));
}

int metric_desc_check(const struct metric_desc *desc, struct metric_error *err)
{
    if (!desc->name || !metric_name_valid(desc->name))
        return metric_fail(err, -EINVAL,
                           "\"%.300s\" is not a metric name: each part is a letter, then letters, "
                           "digits or _",
                           desc->name ? desc->name : "");
    if (metricd_type_of(desc->type)->storage == METRICD_STORED_NOWHERE)
        return metric_fail(err, -EINVAL, "%s: unknown type %d", desc->name, desc->type);
    if (desc->semantics < METRIC_COUNTER || desc->semantics > METRIC_DISCRETE)
        return metric_fail(err, -EINVAL, "%s: unknown semantics %d", desc->name, desc->semantics);
    if (desc->type == METRIC_STRING && desc->semantics == METRIC_COUNTER)
        return metric_fail(err, -EINVAL, "%s: a string cannot be a counter", desc->name);
    if (!metric_units_valid(desc->units))
        return metric_fail(err, -EINVAL, "%s: a power or scale of its units is out of range", desc->name);
    return 0;
}

struct metric_desc metric_desc_copy(const struct metric_desc *desc, struct metric_arena *arena)
{
    struct metric_desc copy = *desc;

    copy.name = metric_arena_strdup(arena, desc->name);
    copy.indom = metric_arena_strdup(arena, desc->indom);
    copy.help = metric_arena_strdup(arena, desc->help);
    copy.long_help = metric_arena_strdup(arena, desc->long_help);
    copy.indom_help = metric_arena_strdup(arena, desc->indom_help);
    copy.labels = metric_arena_strdup(arena, desc->labels);
    return copy;
}

struct metric_catalog *metric_catalog_new(size_t count)
{
    struct metric_catalog *catalog = shared_new(sizeof *catalog);

    catalog->count = count;
    catalog->descs = metric_arena_alloc(&catalog->arena, count, sizeof *catalog->descs);
    return catalog;
}

struct metric_catalog *metric_catalog_ref(const struct metric_catalog *catalog)
{
    return shared_ref(catalog);
}

static void clear_catalog(void *catalog)
{
    metric_arena_free(&((struct metric_catalog *)catalog)->arena);
}

void metric_catalog_unref(const struct metric_catalog *catalog)
{
    shared_unref(catalog, clear_catalog);
}

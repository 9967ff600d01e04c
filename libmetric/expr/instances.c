/* Telling instances apart, and finding them by name.
 *
 * An index by name is a hash table of positions, with linear probing. It is filled only when a name is not where it
 * was expected, and takes in whatever has been added since the last search. Rows are made anew at every evaluation,
 * which is why this is not a table with an allocation for each entry. */
#include "evaluate.h"

#include "series/change.h"

#include <metric-private/hash.h>
#include <stdlib.h>

enum { FEW = 8 }; /* so few names are quicker to compare than to index */

/* The instance at a position of a row or a result; or NULL if that has none. */
typedef const struct metric_instance *instance_at_fn(const void *list, size_t position);

static bool has_name(const struct metric_instance *instance, const char *name)
{
    return instance && strcmp(instance->name, name) == 0;
}

/* The bucket that has the name, or else the empty one where it belongs. A bucket holds a position plus one. */
static uint32_t *find_bucket(const struct expr_name_index *index, const void *list, instance_at_fn *instance_at,
                             const char *name)
{
    size_t at = metricd_hash_text(name, 0) % index->size;

    while (index->buckets[at] && !has_name(instance_at(list, index->buckets[at] - 1), name))
        at = (at + 1) % index->size;
    return &index->buckets[at];
}

static void update_index(struct expr_name_index *index, const void *list, size_t count, instance_at_fn *instance_at)
{
    if (index->size < 2 * count) {
        free(index->buckets);
        index->size = (uint32_t)(4 * count);
        index->buckets = metric_alloc(index->size, sizeof *index->buckets);
        index->count = 0;
    } else if (index->count == 0) {
        memset(index->buckets, 0, index->size * sizeof *index->buckets);
    }
    for (; index->count < count; index->count++) {
        const struct metric_instance *instance = instance_at(list, index->count);
        uint32_t *bucket = instance ? find_bucket(index, list, instance_at, instance->name) : NULL;

        if (bucket && !*bucket)
            *bucket = index->count + 1;
    }
}

static uint32_t find_name(struct expr_name_index *index, const void *list, size_t count, instance_at_fn *instance_at,
                          const char *name)
{
    if (count <= FEW) {
        for (uint32_t i = 0; i < count; i++)
            if (has_name(instance_at(list, i), name))
                return i;
        return EXPR_NONE;
    }
    update_index(index, list, count, instance_at);

    uint32_t bucket = *find_bucket(index, list, instance_at, name);
    return bucket ? bucket - 1 : EXPR_NONE;
}

static const struct metric_instance *instance_of_member(const void *members, size_t position)
{
    return ((const struct expr_member *)members)[position].instance;
}

static const struct metric_instance *instance_of_value(const void *values, size_t position)
{
    return ((const struct metric_value *)values)[position].instance;
}

uint32_t metricd_expr_row_find_name(struct expr_row *row, const char *name, size_t hint)
{
    if (hint < row->count && has_name(row->members[hint].instance, name))
        return (uint32_t)hint;
    return find_name(&row->by_name, row->members, row->count, instance_of_member, name);
}

uint32_t expr_result_find_name(const struct metric_result *result, struct expr_name_index *index, const char *name)
{
    return find_name(index, result->values, result->count, instance_of_value, name);
}

/* The series layer knows which domains those are. With no metric's name to go by, it judges by the domain alone. */
static bool is_process_domain(const char *indom)
{
    return has_transient_instances(&(struct metric_desc){.name = "", .indom = indom});
}

/* A process that reuses a pid may have the very name of the one before. */
bool expr_name_identifies(const char *indom)
{
    return !is_process_domain(indom);
}

/* Ids alone do not tell: two agents may each have a domain of one name, and each numbers its own instances. */
bool expr_same_instance(const char *indom, const struct metric_instance *a, const struct metric_instance *b)
{
    if (a == b)
        return true;
    if (!a || !b || a->id != b->id)
        return false;
    if (strcmp(a->name, b->name) == 0)
        return true;

    /* A process can change its name between two reads, but not the pid with which that name begins. */
    size_t digits = strspn(a->name, "0123456789");
    return is_process_domain(indom) && digits > 0 && a->name[digits] == ' ' &&
           strncmp(a->name, b->name, digits + 1) == 0;
}

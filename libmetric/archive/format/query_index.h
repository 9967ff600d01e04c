/* Finding the selectors of a query that take a metric, without trying each of them. */
#ifndef ARCHIVE_QUERY_INDEX_H
#define ARCHIVE_QUERY_INDEX_H

#include "table.h"

#include <metric/query.h>

struct query_index {
    struct metric_query query;
    struct table names; /* of the selectors that are not globs */
    uint32_t *first;    /* for each of those names, a selector that has it */
    uint32_t *next;     /* for each selector, another of the same name, or TABLE_MISSING */
    /* A sieve in front of `names`: by first letter, a bit for each length that a name has, modulo 64. */
    uint64_t lengths[32];
    METRIC_VECTOR(uint32_t) globs;
    struct metric_arena arena;
};

/* The query is copied. */
void query_index_open(struct query_index *index, const struct metric_query *query);
/* Calls `visit` with each selector that matches the name, in no order, until it returns true. Returns whether it did.
 */
bool query_index_any(const struct query_index *index, const char *name,
                     bool (*visit)(void *state, const struct metric_selector *selector), void *state);
/* Accepts all zeros. */
void query_index_close(struct query_index *index);

#endif

/* A selector that is no glob is the metric's name or one of its subtrees, and each of those is one look-up. */
#include "query_index.h"

#include <stdlib.h>

/* The sieve has these two for the first `length` bytes of a name. */
static size_t letter_of(const char *name, size_t length)
{
    return length ? (unsigned char)name[0] % 32 : 0;
}

static uint64_t length_bit(size_t length)
{
    return UINT64_C(1) << length % 64;
}

void query_index_open(struct query_index *index, const struct metric_query *query)
{
    *index = (struct query_index){0};
    index->query = metric_query_copy(query, &index->arena);
    index->first = metric_arena_alloc(&index->arena, query->count, sizeof *index->first);
    index->next = metric_arena_alloc(&index->arena, query->count, sizeof *index->next);
    for (uint32_t i = 0; i < query->count; i++) {
        const char *name = query->selectors[i].name;
        uint32_t number;

        if (metric_name_is_glob(name)) {
            METRIC_PUSH(index->globs, i);
            continue;
        }
        bool is_new = table_add(&index->names, name, strlen(name), &number);
        index->next[i] = is_new ? TABLE_MISSING : index->first[number];
        index->first[number] = i;
        index->lengths[letter_of(name, strlen(name))] |= length_bit(strlen(name));
    }
}

bool query_index_any(const struct query_index *index, const char *name,
                     bool (*visit)(void *state, const struct metric_selector *selector), void *state)
{
    enum { FEW = 4 }; /* so few are quicker to try than to look up */
    const struct metric_selector *selectors = index->query.selectors;

    if (index->query.count <= FEW) {
        for (size_t i = 0; i < index->query.count; i++)
            if (metric_name_matches(name, selectors[i].name) && visit(state, &selectors[i]))
                return true;
        return false;
    }
    for (size_t length = 0;; length += 1 + strcspn(name + length + 1, ".")) {
        bool may_be_there = index->lengths[letter_of(name, length)] & length_bit(length);
        uint32_t number = may_be_there ? table_find(&index->names, name, length) : TABLE_MISSING;

        for (uint32_t i = number == TABLE_MISSING ? number : index->first[number]; i != TABLE_MISSING;
             i = index->next[i])
            if (visit(state, &selectors[i]))
                return true;
        if (!name[length])
            break;
    }
    for (size_t i = 0; i < index->globs.count; i++) {
        const struct metric_selector *glob = &selectors[index->globs.items[i]];

        if (metric_name_matches(name, glob->name) && visit(state, glob))
            return true;
    }
    return false;
}

void query_index_close(struct query_index *index)
{
    table_free(&index->names);
    free(index->globs.items);
    metric_arena_free(&index->arena);
}

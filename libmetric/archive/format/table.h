/* A table that numbers byte strings from 0, in the order in which they are first seen. All zeros is an empty one. */
#ifndef ARCHIVE_TABLE_H
#define ARCHIVE_TABLE_H

#include <metric/memory.h>
#include <stdbool.h>
#include <stdint.h>

#define TABLE_MISSING UINT32_MAX

struct table {
    struct table_entry *entries;
    struct metric_arena arena;
    uint32_t count;
};

uint32_t table_find(const struct table *table, const void *key, size_t length);
/* Gives the key's number, and says whether the key is new. It is copied. */
bool table_add(struct table *table, const void *key, size_t length, uint32_t *number);
void table_free(struct table *table);

#endif

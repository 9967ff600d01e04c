/* Numbering byte strings. */
#include "table.h"

#include "bytes.h"

#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)checksum(key, length, 0))
#include <metric-private/uthash.h>

struct table_entry {
    UT_hash_handle hh;
    uint32_t number;
    char key[];
};

uint32_t table_find(const struct table *table, const void *key, size_t length)
{
    struct table_entry *entry;

    HASH_FIND(hh, table->entries, key ? key : "", length, entry);
    return entry ? entry->number : TABLE_MISSING;
}

bool table_add(struct table *table, const void *key, size_t length, uint32_t *number)
{
    *number = table_find(table, key, length);
    if (*number != TABLE_MISSING)
        return false;

    struct table_entry *entry = metric_arena_alloc(&table->arena, 1, sizeof *entry + length);
    memcpy(entry->key, key ? key : "", length);
    entry->number = table->count++;
    *number = entry->number;
    HASH_ADD_KEYPTR(hh, table->entries, entry->key, length, entry);
    return true;
}

void table_free(struct table *table)
{
    HASH_CLEAR(hh, table->entries);
    metric_arena_free(&table->arena);
    table->count = 0;
}

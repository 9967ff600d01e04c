/* Keeping an agent's metrics equal to a list that changes. */
#include "dynamic_table.h"

#include <metric-private/ascii.h>
#include <metric-private/hash.h>
#include <metric-private/uthash.h>
#include <stdlib.h>

struct dynamic_entry {
    UT_hash_handle hh;
    uint64_t signature;
    bool listed;
    char name[];
};

static uint64_t signature_of(const struct dynamic_row *row)
{
    const struct metric_def *def = &row->def;
    const unsigned numbers[] = {def->type, def->semantics, def->flags};
    const char *texts[] = {def->units,      def->help,         def->labels,     row->indom.name,
                           row->indom.help, row->indom.labels, row->indom.label};
    uint64_t hash = metricd_hash(numbers, sizeof numbers, 0);

    for (size_t i = 0; i < METRIC_COUNT(texts); i++)
        hash = metricd_hash_text(texts[i], hash);
    return hash;
}

static void forget_unlisted(struct dynamic_table *table, bool remove)
{
    struct dynamic_entry *entry, *next;

    HASH_ITER (hh, table->entries, entry, next) {
        if (entry->listed) {
            entry->listed = false;
            continue;
        }
        if (remove)
            metric_agent_remove(table->agent, entry->name);
        HASH_DEL(table->entries, entry); // NOLINT(clang-analyzer-unix.Malloc): the table outlives its entries
        free(entry);
    }
}

static int add(struct dynamic_table *table, const struct dynamic_row *row, struct metric_error *err)
{
    struct metric_def def = row->def;
    size_t length = strlen(def.name);

    def.from.source = table->source;
    def.from.key = def.name;
    def.indom = row->indom.name ? &row->indom : NULL;
    def.copy_indom = true;
    if (metric_agent_add(table->agent, &def, err) < 0)
        return err->code;

    struct dynamic_entry *entry = metric_alloc(1, sizeof *entry + length + 1);
    entry->signature = signature_of(row);
    memcpy(entry->name, def.name, length + 1);
    HASH_ADD_KEYPTR(hh, table->entries, entry->name, length, entry);
    return 0;
}

int dynamic_table_set(struct dynamic_table *table, struct dynamic_row *const *rows, size_t count,
                      struct metric_error *err)
{
    struct metric_error later;
    size_t refused = 0;

    for (size_t i = 0; i < count; i++) {
        struct dynamic_entry *entry;

        HASH_FIND_STR(table->entries, rows[i]->def.name, entry);
        rows[i]->served = entry && !entry->listed && entry->signature == signature_of(rows[i]);
        if (rows[i]->served)
            entry->listed = true;
    }
    forget_unlisted(table, true);
    for (size_t i = 0; i < count; i++) {
        if (rows[i]->served)
            continue;
        if (add(table, rows[i], refused ? &later : err) == 0)
            rows[i]->served = true;
        else
            refused++;
    }
    if (refused > 1)
        return metric_wrap(err, "%zu metrics are left out, such as", refused);
    return refused ? metric_wrap(err, "a metric is left out") : 0;
}

void dynamic_table_clear(struct dynamic_table *table)
{
    forget_unlisted(table, true);
}

void dynamic_table_free(struct dynamic_table *table)
{
    forget_unlisted(table, false);
}

struct metric_slot *dynamic_row_slot(struct metric_batch *batch, const struct dynamic_row *row)
{
    struct metric_slot *slot = row->served ? metricd_slot(batch, row->def.name) : NULL;

    if (!slot)
        return NULL;
    /* A read that is under way may have a slot for what the metric was before. */
    bool had_instances = slot->def->indom != NULL;
    bool has_instances = row->indom.name != NULL;
    return slot->def->type == row->def.type && had_instances == has_instances ? slot : NULL;
}

const char *dynamic_row_name(struct metric_arena *arena, const char *prefix, struct metric_span given)
{
    struct metric_buffer spelt = {0};

    metricd_buffer_add_ascii(&spelt, metric_arena_copy(arena, given.start, given.length), "._");
    struct metric_span text = {spelt.bytes, spelt.length};
    char *name = metric_arena_alloc(arena, strlen(prefix) + 2 * text.length + 2, 1); /* each byte may get an x */
    char *next = stpcpy(name, prefix);

    *next++ = '.';
    for (size_t i = 0; i < text.length; i++) {
        char c = text.start[i];
        bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        bool digit = c >= '0' && c <= '9';
        bool starts_part = next[-1] == '.';
        bool divides_parts = c == '.' && !starts_part && i + 1 < text.length;

        if (starts_part && !letter)
            *next++ = 'x';
        *next++ = letter || digit || divides_parts ? c : '_';
    }
    metric_buffer_free(&spelt);
    return name;
}

/* Rosters. */
#include "roster.h"

#include <metric-private/ascii.h>
#include <metric-private/hash.h>
#include <metric-private/uthash.h>
#include <stdlib.h>

struct roster_entry {
    UT_hash_handle hh;
    uint64_t signature;
    bool listed;
    char name[];
};

static uint64_t signature_of(const struct roster_row *row)
{
    const struct metric_def *def = &row->def;
    const char *texts[] = {def->units,      def->help,         def->labels,     row->indom.name,
                           row->indom.help, row->indom.labels, row->indom.label};
    uint64_t hash = (uint64_t)def->flags << 16 | def->semantics << 8 | def->type;

    for (size_t i = 0; i < METRIC_COUNT(texts); i++)
        hash = metricd_hash_text(texts[i], hash);
    return hash;
}

static void forget_unlisted(struct roster *roster, bool remove)
{
    struct roster_entry *entry, *next;

    HASH_ITER (hh, roster->entries, entry, next) {
        if (entry->listed) {
            entry->listed = false;
            continue;
        }
        if (remove)
            metric_agent_remove(roster->agent, entry->name);
        HASH_DEL(roster->entries, entry); // NOLINT(clang-analyzer-unix.Malloc): the table outlives its entries
        free(entry);
    }
}

static int add(struct roster *roster, const struct roster_row *row, struct metric_error *err)
{
    struct metric_def def = row->def;
    size_t length = strlen(def.name);

    def.from.source = roster->source;
    def.from.key = def.name;
    def.indom = row->indom.name ? &row->indom : NULL;
    def.copy_indom = true;
    if (metric_agent_add(roster->agent, &def, err) < 0)
        return err->code;

    struct roster_entry *entry = metric_alloc(1, sizeof *entry + length + 1);
    entry->signature = signature_of(row);
    memcpy(entry->name, def.name, length + 1);
    HASH_ADD_KEYPTR(hh, roster->entries, entry->name, length, entry);
    return 0;
}

int roster_set(struct roster *roster, struct roster_row *const *rows, size_t count, struct metric_error *err)
{
    struct metric_error later;
    size_t refused = 0;

    for (size_t i = 0; i < count; i++) {
        struct roster_entry *entry;

        HASH_FIND_STR(roster->entries, rows[i]->def.name, entry);
        rows[i]->served = entry && !entry->listed && entry->signature == signature_of(rows[i]);
        if (rows[i]->served)
            entry->listed = true;
    }
    forget_unlisted(roster, true);
    for (size_t i = 0; i < count; i++) {
        rows[i]->served = rows[i]->served || add(roster, rows[i], refused ? &later : err) == 0;
        refused += !rows[i]->served;
    }
    if (refused > 1)
        return metric_wrap(err, "%zu metrics are left out, such as", refused);
    return refused ? metric_wrap(err, "a metric is left out") : 0;
}

void roster_clear(struct roster *roster)
{
    forget_unlisted(roster, true);
}

void roster_free(struct roster *roster)
{
    forget_unlisted(roster, false);
}

struct metric_slot *roster_slot(struct metric_batch *batch, const struct roster_row *row)
{
    struct metric_slot *slot = row->served ? metric_batch_find(batch, metric_span_of(row->def.name)) : NULL;

    /* A read that is under way may have a slot for what the metric was before. */
    return slot && slot->def->type == row->def.type && !slot->def->indom == !row->indom.name ? slot : NULL;
}

const char *roster_name(struct metric_arena *arena, const char *prefix, struct metric_span given)
{
    struct metric_buffer spelt = {0};

    metricd_buffer_add_ascii(&spelt, metric_arena_copy(arena, given.start, given.length), "._");
    struct metric_span text = {spelt.bytes, spelt.length};
    char *name = metric_arena_alloc(arena, strlen(prefix) + 2 * text.length + 2, 1), *next = stpcpy(name, prefix);

    *next++ = '.';
    for (size_t i = 0; i < text.length; i++) {
        char c = text.start[i];
        bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        bool divides = c == '.' && next[-1] != '.' && i + 1 < text.length;

        if (next[-1] == '.' && !letter)
            *next++ = 'x';
        *next++ = letter || divides || (c >= '0' && c <= '9') ? c : '_';
    }
    metric_buffer_free(&spelt);
    return name;
}

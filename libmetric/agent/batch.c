/* Running one read of one source, and what its callback may ask of the batch.
 *
 * A batch has a slot for each row that the waiting fetches want. The source finds a slot by its key, through a hash
 * table that is made at the first search, and puts values into it. Where several rows have one key, the table holds a
 * stand-in that passes each value on to all of them. When the source returns, the members that it named become the
 * instances. */
#include "batch.h"

#include <errno.h>
#include <limits.h>
#include <metric-private/hash.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void reader_new_locked(struct metric_agent *agent, uint32_t position, struct metric_target *target)
{
    struct source_reader *reader = metric_alloc(1, sizeof *reader);
    const struct metric_source *source = agent->sources.items[position];
    bool own_thread = (source->flags & METRIC_OWN_THREAD) && !(source->flags & METRIC_PER_TARGET);

    *reader =
        (struct source_reader){agent, source, position, target, own_thread ? target_new_locked(agent, NULL) : target};
    METRIC_PUSH(agent->readers, reader);
    agent->mail.changed = true;
}

void reader_close(struct source_reader *reader)
{
    for (size_t i = 0; i < reader->domains.count; i++)
        domain_free(reader->domains.items[i]);
    free(reader->domains.items);
    memset(&reader->domains, 0, sizeof reader->domains);
    if (reader->state && reader->source->close)
        reader->source->close(reader->state);
    free(reader->state);
    reader->state = NULL;
    files_close(reader);
}

static void call_source(struct metric_batch *batch)
{
    const struct metric_source *source = batch->reader->source;
    struct metric_span text;

    if (source->read) {
        source->read(batch);
        return;
    }
    int rc = files_read(batch->reader, source->path, true, &text);
    if (rc == 0)
        source->parse(text, batch);
    else
        metric_batch_fail(batch, rc == -ENOENT || rc == -EOPNOTSUPP ? METRIC_EABSENT : rc, "%s", metric_strerror(rc));
}

static void finish(struct metric_batch *batch)
{
    struct source_reader *reader = batch->reader;
    uint64_t epoch = reader->agent->epoch + reader->agent->restarts[reader->position];

    for (size_t i = 0; i < batch->count; i++) {
        struct slot *slot = &batch->slots[i];

        slot->result->epoch = epoch;
        if (slot->result->error) {
            slot->result->count = 0;
        } else if (slot->public.def->indom) {
            struct member_domain *domain = domain_of(reader, slot->public.def->indom);
            domain_publish(domain);
            slot_finish(slot, domain);
        }
    }
    for (size_t i = 0; i < reader->domains.count && !batch->failed; i++)
        if (reader->domains.items[i]->touched_in == reader->reads)
            domain_sweep(reader->domains.items[i]);
    domains_retire(reader);
    files_tidy(reader);
}

static void run_store(struct metric_batch *batch)
{
    struct read *read = batch->read;
    const struct agent_row *row = read->rows->items[0];
    struct metric_error err = {-EIO, "the agent refused it"};
    union metric_datum value;

    if (metric_datum_parse(row->desc.type, read->value, &value, &err) < 0 ||
        batch->reader->source->store(batch, row->def, read->instance, value, &err) < 0)
        read_fail(read, &err);
}

/* If the thread is held up between the two clocks, they do not tell of one moment, and are read again. */
static void note_start(struct read *read)
{
    int64_t before;

    do {
        before = metric_time_monotonic();
        read->time = metric_time_now();
        read->monotonic = metric_time_monotonic();
    } while (read->monotonic - before > METRIC_MILLISECOND);
}

void reader_run(struct source_reader *reader, struct read *read, uint64_t round)
{
    struct metric_batch batch = {reader, read, round};

    if (!reader->state)
        reader->state = metric_alloc(1, reader->source->state_size);
    read_begin(read);
    note_start(read);
    if (read->value) {
        run_store(&batch);
        return;
    }
    reader->reads++;
    batch.count = read->rows->count;
    batch.slots = metric_arena_alloc(&read->arena, batch.count, sizeof *batch.slots);
    for (size_t i = 0; i < batch.count; i++)
        batch.slots[i] = (struct slot){{read->rows->items[i]->def}, &batch, read->rows->items[i], &read->results[i]};
    call_source(&batch);
    read->duration = metric_time_monotonic() - read->monotonic;
    finish(&batch);
    read->elapsed = metric_time_monotonic() - read->monotonic;
}

struct metric_agent *metric_batch_agent(const struct metric_batch *batch)
{
    return batch->reader->agent;
}

struct metric_target *metric_batch_target(const struct metric_batch *batch)
{
    return batch->reader->target;
}

const struct metric_source *metric_batch_source(const struct metric_batch *batch)
{
    return batch->reader->source;
}

void *metric_batch_state(const struct metric_batch *batch)
{
    return batch->reader->state;
}

uint64_t metric_batch_round(const struct metric_batch *batch)
{
    return batch->round;
}

void metric_batch_restart(struct metric_batch *batch)
{
    batch->reader->agent->restarts[batch->reader->position]++;
}

struct metric_slot *metric_batch_next(struct metric_batch *batch, const struct metric_slot *slot)
{
    size_t next = slot ? (size_t)((const struct slot *)slot - batch->slots) + 1 : 0;

    return next < batch->count ? &batch->slots[next].public : NULL;
}

bool metric_batch_wants(const struct metric_batch *batch, const struct metric_indom *indom)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->slots[i].public.def->indom == indom)
            return true;
    return false;
}

static bool has_key(const struct slot *slot, struct metric_span key)
{
    return slot->row->key_length == key.length && memcmp(slot->public.def->from.key, key.start, key.length) == 0;
}

static struct slot **place_of(const struct metric_batch *batch, struct metric_span key)
{
    for (size_t at = metricd_hash(key.start, key.length, 0);; at++) {
        struct slot **place = &batch->by_key[at & batch->key_mask];

        if (!*place || has_key(*place, key))
            return place;
    }
}

static void index_keys(struct metric_batch *batch)
{
    size_t size = 16;

    while (size < batch->count * 3)
        size *= 2;
    batch->by_key = metric_arena_alloc(&batch->read->arena, size, sizeof *batch->by_key);
    batch->key_mask = size - 1;
    for (struct slot *slot = batch->slots; slot < batch->slots + batch->count; slot++) {
        if (!slot->public.def->from.key)
            continue;
        struct slot **place = place_of(batch, (struct metric_span){slot->public.def->from.key, slot->row->key_length});
        struct slot *first = *place;

        if (!first) {
            *place = slot;
            continue;
        }
        if (!first->stands_in) {
            *place = metric_arena_alloc(&batch->read->arena, 1, sizeof **place);
            **place = (struct slot){first->public, batch, first->row, .same_key = first, .stands_in = true};
        }
        slot->same_key = (*place)->same_key;
        (*place)->same_key = slot;
    }
}

struct metric_slot *metric_batch_find(struct metric_batch *batch, struct metric_span key)
{
    if (!batch->by_key)
        index_keys(batch);
    return key.start ? (struct metric_slot *)*place_of(batch, key) : NULL;
}

int metric_batch_read(struct metric_batch *batch, struct metric_span *text, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    int length = vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    *text = metric_span_of("");
    return (size_t)length < sizeof path ? files_read(batch->reader, path, false, text) : -ENAMETOOLONG;
}

/* Gives `count` slots an error, or a warning if `code` is 0. The first error of a slot stands. */
static void note(struct slot *slots, size_t count, struct metric_batch *batch, int code, const char *format,
                 va_list arguments)
{
    const struct source_reader *reader = batch->reader;
    const char *path = reader->source->path;
    char text[512];

    vsnprintf(text, sizeof text, format, arguments);
    const char *message = path ? metric_arena_format(&batch->read->arena, "%s%s: %s", reader->agent->root, path, text)
                               : metric_arena_strdup(&batch->read->arena, text);
    if (code != METRIC_EABSENT) /* that is how the machine is, not news */
        metric_agent_log(reader->agent, "%s", message);

    for (size_t i = 0; i < count; i++)
        for (struct slot *slot = slot_first_real(&slots[i]); slot; slot = slot_next_real(&slots[i], slot)) {
            struct metric_result *result = slot->result;

            if (result->error)
                continue;
            bool is_further_warning = !code && result->message && strlen(result->message) < sizeof text;
            if (is_further_warning && !strstr(result->message, message))
                result->message = metric_arena_format(&batch->read->arena, "%s; %s", result->message, message);
            else if (code || !result->message)
                result->message = message;
            result->error = code;
        }
}

#define NOTE(slots, count, batch, code)                                                                                \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        note(slots, count, batch, code, format, arguments);                                                            \
        va_end(arguments);                                                                                             \
    } while (0)

void metric_batch_fail(struct metric_batch *batch, int code, const char *format, ...)
{
    batch->failed = true;
    NOTE(batch->slots, batch->count, batch, code < 0 ? code : -EIO);
}

void metric_batch_warn(struct metric_batch *batch, const char *format, ...)
{
    NOTE(batch->slots, batch->count, batch, 0);
}

void metric_slot_fail(struct metric_slot *slot, int code, const char *format, ...)
{
    if (slot)
        NOTE((struct slot *)slot, 1, ((struct slot *)slot)->batch, code < 0 ? code : -EIO);
}

void metric_slot_warn(struct metric_slot *slot, const char *format, ...)
{
    if (slot)
        NOTE((struct slot *)slot, 1, ((struct slot *)slot)->batch, 0);
}

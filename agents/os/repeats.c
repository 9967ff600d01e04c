/* Noticing what a file names twice. */
#include "repeats.h"

#include <metric-private/uthash.h>

struct seen_name {
    UT_hash_handle hh;
    struct metric_span figures;
    unsigned namesakes; /* later things of this name, for os_distinct_name */
    char name[];
};

static bool have_same_words(struct metric_span first, struct metric_span second)
{
    for (;;) {
        struct metric_span a = metric_span_word(&first, ": \t");
        struct metric_span b = metric_span_word(&second, ": \t");

        if (a.length != b.length)
            return false;
        if (a.length == 0)
            return true;
        if (memcmp(a.start, b.start, a.length) != 0)
            return false;
    }
}

/* The figures are left out of the message, since it is logged again whenever it changes. */
static void warn(struct metric_batch *batch, const char *place, struct metric_span name)
{
    metric_batch_warn(batch, "%s%s%.*s is listed twice with different figures; the first are used", place ? place : "",
                      place ? ": " : "", METRIC_SPAN_ARGS(name));
}

static struct seen_name *find(const struct os_seen *seen, struct metric_span name)
{
    struct seen_name *entry;

    HASH_FIND(hh, seen->names, name.length ? name.start : "", name.length, entry);
    return entry;
}

static struct seen_name *add(struct os_seen *seen, struct metric_span name)
{
    struct seen_name *entry = metric_arena_alloc(&seen->arena, 1, sizeof(*entry) + name.length + 1);

    if (name.length)
        memcpy(entry->name, name.start, name.length);
    HASH_ADD_KEYPTR(hh, seen->names, entry->name, name.length, entry);
    return entry;
}

bool os_is_first(struct os_seen *seen, struct metric_span name, struct metric_span figures)
{
    const struct seen_name *earlier = find(seen, name);

    if (!earlier) {
        add(seen, name)->figures = figures;
        return true;
    }
    if (!have_same_words(earlier->figures, figures))
        warn(seen->batch, seen->place, name);
    return false;
}

struct metric_span os_distinct_name(struct os_seen *seen, struct metric_span name)
{
    struct seen_name *first = find(seen, name);

    while (first && find(seen, name)) { /* something may really be called "name#2" */
        first->namesakes++;
        name = metric_span_of(metric_arena_format(&seen->arena, "%s#%u", first->name, first->namesakes + 1));
    }
    return (struct metric_span){add(seen, name)->name, name.length};
}

void os_seen_clear(struct os_seen *seen)
{
    HASH_CLEAR(hh, seen->names);
    metric_arena_free(&seen->arena);
}

/* The text from the end of `line`, which lies within it. That starts with the line's newline, if it has one. */
static struct metric_span after(struct metric_span text, struct metric_span line)
{
    const char *end = line.start + line.length;

    return (struct metric_span){end, text.start + text.length - end};
}

bool os_find(struct metric_batch *batch, const char *place, struct metric_span text, const char *key,
             struct metric_span *rest)
{
    if (!metricd_procfs_find(text, key, rest))
        return false;
    for (struct metric_span again = *rest; metricd_procfs_find(after(text, again), key, &again);) {
        if (!have_same_words(*rest, again)) {
            warn(batch, place, metric_span_of(key));
            break;
        }
    }
    return true;
}

uint64_t os_find_number(struct metric_batch *batch, const char *place, struct metric_span text, const char *key)
{
    struct metric_span rest;
    uint64_t number;

    if (!os_find(batch, place, text, key, &rest) || metric_span_numbers(&rest, &number, 1) == 0)
        return METRIC_UNKNOWN;
    return number;
}

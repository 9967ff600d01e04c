/* Finding a value's record, or appending it.
 *
 * Records are found through two hash tables, one by name and one by name and instance, whose chains run through the
 * records themselves. A new record is written in full before the header's `used` moves past it, so a reader never sees
 * half of one. */
#include "file.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL /* this library needs nothing but libc, so it cannot call metricd_hash */
#endif
#include <xxhash.h>

/* A value as the application asked for it. */
struct wanted_value {
    enum mmv_kind kind;
    const char *name, *instance, *units, *help;
    const double *bounds;
    size_t bound_count;
};

static bool is_name(const char *name)
{
    bool at_start = true;

    for (const char *c = name; *c; c++) {
        bool letter = (*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z');
        bool may_follow = (*c >= '0' && *c <= '9') || *c == '_' || *c == '.';

        if (!letter && (at_start || !may_follow))
            return false;
        at_start = *c == '.';
    }
    return !at_start && strlen(name) <= MMV_LONGEST_NAME;
}

static const char *fault_of(const struct wanted_value *wanted)
{
    if (!is_name(wanted->name))
        return "each part of a name is a letter, then letters, digits or _, and it has at most 180 bytes";
    if (wanted->instance && (!*wanted->instance || strlen(wanted->instance) > MMV_LONGEST_INSTANCE))
        return "an instance has 1 to 255 bytes";
    if (strlen(wanted->units) > MMV_LONGEST_UNITS || strlen(wanted->help) > MMV_LONGEST_HELP)
        return "units have at most 63 bytes, and help 4095";
    if (wanted->kind == MMV_HISTOGRAM &&
        (!wanted->bounds || !wanted->bound_count || wanted->bound_count >= MMV_MOST_BUCKETS))
        return "a histogram has 1 to 1023 bounds";
    for (size_t i = 0; i < wanted->bound_count; i++)
        if (!isfinite(wanted->bounds[i]) || (i > 0 && wanted->bounds[i - 1] >= wanted->bounds[i]))
            return "its bounds must be finite, and rise";
    return NULL;
}

static struct mmv_record *record_at(const struct metric_mmv *mmv, uint32_t offset)
{
    return (struct mmv_record *)(mmv->bytes + offset);
}

static void *cells_of(struct mmv_record *record)
{
    return (char *)record + record->cells;
}

static uint32_t *chain_of(struct metric_mmv *mmv, int index, const struct wanted_value *wanted)
{
    uint64_t hash = XXH3_64bits(wanted->name, strlen(wanted->name));

    if (index == BY_INSTANCE)
        hash = XXH3_64bits_withSeed(wanted->instance, strlen(wanted->instance), hash);
    return &mmv->chains[index][hash % CHAINS];
}

static struct mmv_record *find(struct metric_mmv *mmv, int index, const struct wanted_value *wanted)
{
    size_t length = strlen(wanted->name);

    for (uint32_t at = *chain_of(mmv, index, wanted); at; at = record_at(mmv, at)->links[index]) {
        struct mmv_record *record = record_at(mmv, at);

        if (strcmp(record->strings, wanted->name) == 0 &&
            (index == BY_NAME || strcmp(record->strings + length + 1, wanted->instance) == 0))
            return record;
    }
    return NULL;
}

static void enter(struct metric_mmv *mmv, int index, const struct wanted_value *wanted, uint32_t offset)
{
    uint32_t *chain = chain_of(mmv, index, wanted);

    record_at(mmv, offset)->links[index] = *chain;
    __atomic_store_n(chain, offset, __ATOMIC_RELEASE);
}

static uint32_t whole_lines(size_t size)
{
    return (uint32_t)(size + MMV_LINE - 1) / MMV_LINE * MMV_LINE;
}

static void *append(struct metric_mmv *mmv, const struct wanted_value *wanted, struct mmv_record *first)
{
    const char *texts[] = {wanted->name, wanted->instance ? wanted->instance : "", first ? "" : wanted->units,
                           first ? "" : wanted->help};
    const struct mmv_buckets *model = first && wanted->kind == MMV_HISTOGRAM ? cells_of(first) : NULL;
    uint32_t buckets = 0;

    if (model)
        buckets = model->count;
    else if (wanted->kind == MMV_HISTOGRAM)
        buckets = wanted->bound_count + 1;

    uint32_t offset = mmv_header_of(mmv)->used;
    uint32_t values = buckets ? buckets : 1;
    size_t head = sizeof(struct mmv_record);

    for (size_t i = 0; i < 4; i++)
        head += strlen(texts[i]) + 1;
    uint32_t size = whole_lines(head) + whole_lines(sizeof *model + buckets * (sizeof(double) + sizeof(uint64_t)));
    if (offset + size > MMV_MOST_BYTES || mmv->values + values > MMV_MOST_VALUES ||
        (!first && mmv->names == MMV_MOST_NAMES))
        return mmv_fail(ENOSPC, "%s: a file holds at most %d names, %d values and buckets, and 16 MiB", wanted->name,
                        MMV_MOST_NAMES, MMV_MOST_VALUES);
    if (!mmv_allocate(mmv, offset + size))
        return NULL;

    struct mmv_record *record = memset(record_at(mmv, offset), 0, size);
    *record =
        (struct mmv_record){size, whole_lines(head), first ? first->first : offset, wanted->kind, !!wanted->instance};
    char *next = record->strings;
    for (size_t i = 0; i < 4; i++)
        next = stpcpy(next, texts[i]) + 1;
    if (buckets) {
        struct mmv_buckets *cells = cells_of(record);

        cells->count = buckets;
        memcpy(cells->bounds, model ? model->bounds : wanted->bounds, (buckets - 1) * sizeof(double));
        cells->bounds[buckets - 1] = INFINITY;
    }
    __atomic_store_n(&mmv_header_of(mmv)->used, offset + size, __ATOMIC_RELEASE);
    mmv->values += values;
    if (!first) {
        mmv->names++;
        enter(mmv, BY_NAME, wanted, offset);
    }
    if (wanted->instance)
        enter(mmv, BY_INSTANCE, wanted, offset);
    return cells_of(record);
}

static void *find_or_append(struct metric_mmv *mmv, const struct wanted_value *wanted)
{
    struct mmv_record *first = find(mmv, BY_NAME, wanted);

    if (first && first->kind != wanted->kind)
        return mmv_fail(EEXIST, "%s is another kind of metric already", wanted->name);
    if (first && first->has_instance != !!wanted->instance)
        return mmv_fail(EEXIST, "%s has %s already", wanted->name,
                        first->has_instance ? "instances" : "a single value");
    struct mmv_record *record = first && wanted->instance ? find(mmv, BY_INSTANCE, wanted) : first;
    return record ? cells_of(record) : append(mmv, wanted, first);
}

static void *obtain(struct metric_mmv *mmv, struct wanted_value wanted)
{
    if (!mmv)
        return NULL; /* and the message still says why it could not be opened */
    wanted.name = wanted.name ? wanted.name : "";
    wanted.units = wanted.units ? wanted.units : "";
    wanted.help = wanted.help ? wanted.help : "";

    const char *fault = fault_of(&wanted);
    if (fault)
        return mmv_fail(EINVAL, "\"%.200s\": %s", wanted.name, fault);
    /* A process that died with the lock left at worst a record that is not yet counted, or not yet in the index. */
    int rc = pthread_mutex_lock(&mmv->lock);
    if (rc && (rc != EOWNERDEAD || pthread_mutex_consistent(&mmv->lock)))
        return mmv_fail(rc, "%s: the file's lock is broken", wanted.name);
    void *cells = find_or_append(mmv, &wanted);
    pthread_mutex_unlock(&mmv->lock);
    return cells;
}

struct metric_mmv_counter *metric_mmv_get_counter(struct metric_mmv *mmv, const char *name, const char *instance,
                                                  const char *units, const char *help)
{
    return obtain(mmv, (struct wanted_value){MMV_COUNTER, name, instance, units, help});
}

struct metric_mmv_gauge *metric_mmv_get_gauge(struct metric_mmv *mmv, const char *name, const char *instance,
                                              const char *units, const char *help)
{
    return obtain(mmv, (struct wanted_value){MMV_GAUGE, name, instance, units, help});
}

struct metric_mmv_histogram *metric_mmv_get_histogram(struct metric_mmv *mmv, const char *name, const char *instance,
                                                      const char *units, const char *help, const double *bounds,
                                                      size_t count)
{
    return obtain(mmv, (struct wanted_value){MMV_HISTOGRAM, name, instance, units, help, bounds, count});
}

struct metric_mmv_histogram *metric_mmv_get_timer(struct metric_mmv *mmv, const char *name, const char *instance,
                                                  const char *help)
{
    static const double seconds[] = {1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01,
                                     0.02, 0.05, 0.1,  0.2,  0.5,  1,    2,    5,    10,   20,   50,   100};

    return metric_mmv_get_histogram(mmv, name, instance, "sec", help, seconds, sizeof seconds / sizeof *seconds);
}

/* Samples. */
#include <metric/model.h>

#include "base/shared.h"

#include <stdlib.h>

struct sample {
    struct metric_sample public;
    const struct metric_sample *base;
    uint64_t room[16]; /* its arena begins here, which spares a sample of one metric a second allocation */
};

struct metric_sample *metric_sample_new(const struct metric_catalog *catalog)
{
    struct metric_sample *sample = shared_new(sizeof(struct sample));

    sample->arena.next = (char *)((struct sample *)sample)->room;
    sample->arena.end = sample->arena.next + sizeof((struct sample *)sample)->room;
    sample->catalog = catalog ? metric_catalog_ref(catalog) : metric_catalog_new(0);
    sample->count = sample->catalog->count;
    sample->results = metric_arena_alloc(&sample->arena, sample->count, sizeof *sample->results);
    for (size_t i = 0; i < sample->count; i++)
        sample->results[i].desc = &sample->catalog->descs[i];
    return sample;
}

struct metric_sample *metric_sample_derive(const struct metric_sample *base, const struct metric_catalog *catalog)
{
    struct metric_sample *sample = metric_sample_new(catalog);

    ((struct sample *)sample)->base = metric_sample_ref(base);
    sample->time = base->time;
    sample->monotonic = base->monotonic;
    sample->error = base->error;
    sample->message = base->message;
    return sample;
}

struct metric_sample *metric_sample_gap(const struct metric_catalog *catalog, int64_t time,
                                        const struct metric_error *cause)
{
    struct metric_sample *sample = metric_sample_new(catalog);

    sample->time = time;
    sample->error = cause->code;
    sample->message = metric_arena_strdup(&sample->arena, cause->text);
    return sample;
}

struct metric_sample *metric_sample_ref(const struct metric_sample *sample)
{
    return shared_ref(sample);
}

static void clear_sample(void *object)
{
    struct sample *sample = object;

    for (size_t i = 0; i < sample->public.count; i++)
        metric_instances_unref(sample->public.results[i].instances);
    metric_catalog_unref(sample->public.catalog);
    metric_sample_unref(sample->base);
    metric_arena_free(&sample->public.arena);
}

void metric_sample_unref(const struct metric_sample *sample)
{
    shared_unref(sample, clear_sample);
}

const struct metric_result *metric_sample_find(const struct metric_sample *sample, const char *name)
{
    for (size_t i = 0; i < sample->count; i++)
        if (strcmp(sample->results[i].desc->name, name) == 0)
            return &sample->results[i];
    return NULL;
}

static int compare_with_id(const void *key, const void *item)
{
    uint64_t id = *(const uint64_t *)key, other = ((const struct metric_value *)item)->instance->id;

    return (id > other) - (id < other);
}

const struct metric_value *metric_result_find(const struct metric_result *result, uint64_t id)
{
    if (result->count == 0)
        return NULL;
    if (!result->values[0].instance)
        return result->values;
    return bsearch(&id, result->values, result->count, sizeof *result->values, compare_with_id);
}

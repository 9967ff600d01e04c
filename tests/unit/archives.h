/* For tests of the archive module, which link it: random samples, and reading them back. */
#ifndef TESTS_ARCHIVES_H
#define TESTS_ARCHIVES_H

#include "check.h"
#include "format/bytes.h"
#include "series/replay/module.h"
#include "source/context.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

extern const struct archive_module metric_archive_module;
static const struct archive_module *const archives = &metric_archive_module;
static const struct metric_query everything = {1, &(const struct metric_selector){""}, METRIC_QUERY_HELP};

/* Often one of the ends of a range, and often close to the one before. */
static inline uint64_t random_word(uint64_t *seed, enum metric_type type, uint64_t before)
{
    static const uint64_t ends[] = {
        0, 1, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN, INT32_MAX, (uint64_t)INT32_MIN, UINT32_MAX};
    static const double reals[] = {0.0,     -0.0,    NAN,       -NAN, INFINITY, -INFINITY,
                                   DBL_MAX, DBL_MIN, 0x1p-1074, 0.1,  1e15,     0x1p53};
    size_t kind = random_below(seed, 8);

    if (type == METRIC_FLOAT || type == METRIC_DOUBLE) {
        double real =
            kind == 0 ? reals[random_below(seed, METRIC_COUNT(reals))] : (double)random_below(seed, 100000) / 100;
        return kind > 4               ? before
               : type == METRIC_FLOAT ? bits_of((float)real)
               : kind == 1            ? random_next(seed)
                                      : bits_of(real);
    }

    uint64_t word = kind == 0   ? ends[random_below(seed, METRIC_COUNT(ends))]
                    : kind == 1 ? random_next(seed)
                                : before + (kind > 4 ? 0 : random_below(seed, 5) * 4096);
    return type == METRIC_I32 ? (uint64_t)(int32_t)word : type == METRIC_U32 ? (uint32_t)word : word;
}

/* A metric of each type, with and without instances, in the order of their names. */
static inline struct metric_catalog *random_catalog(uint64_t *seed, const char *subtree)
{
    struct metric_catalog *catalog = metric_catalog_new(2 * (size_t)METRIC_HISTOGRAM);

    for (size_t i = 0; i < catalog->count; i++)
        catalog->descs[i] = (struct metric_desc){metric_arena_format(&catalog->arena, "%s.m%02zu", subtree, i),
                                                 METRIC_I32 + i / 2,
                                                 METRIC_INSTANT + random_below(seed, 2),
                                                 {1, -1, 0, (int8_t)random_below(seed, 3), METRIC_SEC},
                                                 (uint32_t)random_below(seed, 32),
                                                 i % 2 ? "things" : NULL,
                                                 "One line",
                                                 i % 3 ? NULL : "More\nlines",
                                                 NULL,
                                                 "{\"a\":1}"};
    return catalog;
}

static inline union metric_datum random_datum(uint64_t *seed, enum metric_type type, uint64_t *last,
                                              struct metric_arena *arena)
{
    static const double bounds[] = {-INFINITY, -0.0, 0.25, 1e9, INFINITY};
    char text[8];

    if (type == METRIC_STRING) {
        random_text(seed, text, sizeof text, "a\xff\n");
        return (union metric_datum){.s = metric_arena_strdup(arena, text)};
    }
    if (type != METRIC_HISTOGRAM)
        return (union metric_datum){.u = *last = random_word(seed, type, *last)};

    uint64_t counts[] = {random_word(seed, METRIC_U64, 0), 7, ++*last, 0, UINT64_MAX};
    struct metric_histogram histogram = {1 + random_below(seed, 5), bounds, counts,
                                         real_of(random_word(seed, METRIC_DOUBLE, 0))};
    return (union metric_datum){.h = metric_histogram_copy(&histogram, arena)};
}

/* Instances come, go and are renamed; metrics fail, warn and restart. */
static inline struct metric_sample *random_sample(uint64_t *seed, const struct metric_catalog *catalog,
                                                  uint64_t last[][4])
{
    static const uint64_t ids[] = {0, 7, UINT64_C(1) << 32 | 7, UINT64_MAX};
    struct metric_sample *sample = metric_sample_new(catalog);
    struct metric_instances *list = metric_instances_new(4);

    for (size_t i = 0; i < 4; i++)
        metric_instances_add(list,
                             &(struct metric_instance){ids[i],
                                                       random_below(seed, 9) ? "usual"
                                                       : i % 2               ? "other"
                                                                             : "",
                                                       i % 2 ? "{\"i\":1}" : NULL, i ? 1000 : METRIC_NO_OWNER, i == 3});
    for (size_t i = 0; i < sample->count; i++) {
        struct metric_result *result = &sample->results[i];

        result->epoch = random_below(seed, 20) ? UINT64_MAX : random_next(seed);
        result->error = random_below(seed, 15) ? 0 : METRIC_ETIMEOUT;
        result->message = result->error || !random_below(seed, 15) ? "something is wrong" : NULL;
        result->instances = result->desc->indom ? metric_instances_ref(list) : NULL;
        result->values = metric_arena_alloc(&sample->arena, 4, sizeof *result->values);
        for (size_t j = 0; !result->error && j < (result->desc->indom ? 4 : 1); j++)
            if (random_below(seed, 8))
                result->values[result->count++] =
                    (struct metric_value){result->desc->indom ? &list->items[j] : NULL,
                                          random_datum(seed, result->desc->type, &last[i][j], &sample->arena)};
    }
    metric_instances_unref(list);
    return sample;
}

static inline void assert_same_text(const char *a, const char *b)
{
    assert_int_equal(!a, !b);
    assert_string_equal(a ? a : "", b ? b : "");
}

static inline void assert_same_value(enum metric_type type, const struct metric_value *a, const struct metric_value *b)
{
    assert_int_equal(!a->instance, !b->instance);
    if (a->instance && b->instance) {
        assert_true(a->instance->id == b->instance->id && a->instance->owner == b->instance->owner &&
                    a->instance->hidden == b->instance->hidden);
        assert_same_text(a->instance->name, b->instance->name);
        assert_same_text(a->instance->labels, b->instance->labels);
    }
    if (type == METRIC_STRING) {
        assert_string_equal(a->datum.s, b->datum.s);
    } else if (type == METRIC_HISTOGRAM) {
        assert_int_equal(a->datum.h->buckets, b->datum.h->buckets);
        assert_int_equal(bits_of(a->datum.h->sum), bits_of(b->datum.h->sum));
        assert_memory_equal(a->datum.h->bounds, b->datum.h->bounds, a->datum.h->buckets * 8);
        assert_memory_equal(a->datum.h->counts, b->datum.h->counts, a->datum.h->buckets * 8);
    } else {
        assert_int_equal(a->datum.u, b->datum.u);
    }
}

/* Returns false if some of its results are marked as damaged. */
static inline bool assert_same_sample(const struct metric_sample *read, const struct metric_sample *written)
{
    bool whole = true;

    assert_true(read->time == written->time && read->error == written->error && read->count == written->count);
    assert_true(read->error || read->monotonic == written->monotonic);
    assert_same_text(read->message, written->message);
    for (size_t i = 0; i < read->count; i++) {
        const struct metric_result *a = &read->results[i], *b = &written->results[i];

        assert_true(metric_desc_same_series(a->desc, b->desc) && a->desc->flags == b->desc->flags);
        whole = whole && a->error != -EBADMSG;
        if (a->error == -EBADMSG && !a->count)
            continue;
        assert_true(a->count == b->count && a->epoch == b->epoch && a->error == b->error);
        assert_same_text(a->message, b->message);
        for (size_t j = 0; j < a->count; j++)
            assert_same_value(a->desc->type, &a->values[j], &b->values[j]);
    }
    return whole;
}

#endif

/* The public face of every kind of source. Only metric_context_open knows the kinds; all else goes through the
 * context_ops of source/context.h, or through derivation.c if the query names a derived metric. */
#include "archive.h"
#include "derivation.h"
#include "source/live.h"

#include <errno.h>
#include <stdlib.h>

int metric_context_open(struct metric_context **out, const struct metric_origin *origin, unsigned flags,
                        struct metric_error *err)
{
    switch (origin->kind) {
    case METRIC_ORIGIN_DEFAULT:
    case METRIC_ORIGIN_HOST:
    case METRIC_ORIGIN_LOCAL:
        return live_open(out, origin, flags, err);
    case METRIC_ORIGIN_ARCHIVE:
        return archive_context_open(out, origin->text, err);
    }
    return metric_fail(err, -EINVAL, "unknown kind of origin %d", origin->kind);
}

void metric_context_close(struct metric_context *context)
{
    if (!context)
        return;
    derivation_free(context->derivation);
    context->ops->close(context);
}

const struct metric_about *metric_context_about(const struct metric_context *context)
{
    return &context->about;
}

int metric_context_describe(struct metric_context *context, const struct metric_query *query,
                            struct metric_catalog **out, struct metric_error *err)
{
    if (derivation_applies(context, query))
        return derivation_describe(context, query, out, err);
    return context->ops->describe(context, query, out, err);
}

int metric_context_fetch(struct metric_context *context, const struct metric_query *query, int64_t time,
                         struct metric_sample **out, struct metric_error *err)
{
    if (derivation_applies(context, query))
        return derivation_fetch(context, query, time, out, err);
    return context->ops->fetch(context, query, time, out, err);
}

int metric_context_store(struct metric_context *context, const char *name, const char *instance, const char *value,
                         struct metric_error *err)
{
    if (!context->ops->store)
        return metric_fail(err, -EROFS, "%s cannot be changed", context->about.origin);
    return context->ops->store(context, name, instance, value, err);
}

/* Subtrees are candidates too, since a user may have misspelt one of those. */
static void offer_name_and_subtrees(struct metric_suggestion *suggestion, const char *name, const char *previous,
                                    struct metric_arena *arena)
{
    metric_suggestion_offer(suggestion, name);
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        if (strncmp(name, previous, (size_t)(dot - name) + 1) != 0)
            metric_suggestion_offer(suggestion, metric_arena_copy(arena, name, (size_t)(dot - name)));
}

/* For a name that lacks a part, as in "mem.available" or "load": the shortest with the same first and last parts. */
static const char *find_by_ends(const struct metric_catalog *catalog, const char *wanted)
{
    const char *dot = strrchr(wanted, '.'), *best = NULL;
    size_t first = dot ? strcspn(wanted, ".") + 1 : 0;

    for (size_t i = 0; i < catalog->count; i++) {
        const char *name = catalog->descs[i].name, *last = strrchr(name, '.');
        bool same_end = last && strcmp(last + 1, dot ? dot + 1 : wanted) == 0;
        bool same_start = strncmp(name, wanted, first) == 0;

        if (same_start && same_end && (!best || strlen(name) < strlen(best)))
            best = name;
    }
    return best;
}

char *metric_context_suggest(struct metric_context *context, const char *name)
{
    static const struct metric_selector everything = {""};
    struct metric_suggestion suggestion = {name};
    struct metric_arena arena = {0};
    struct metric_catalog *catalog;
    struct metric_error err;

    if (context->ops->describe(context, &(struct metric_query){1, &everything, METRIC_QUERY_ALL}, &catalog, &err) < 0)
        return NULL;
    for (size_t i = 0; i < catalog->count; i++)
        offer_name_and_subtrees(&suggestion, catalog->descs[i].name, i ? catalog->descs[i - 1].name : "", &arena);
    derivation_offer_names(context, &suggestion);

    const char *by_ends = !suggestion.best || suggestion.distance > 2 ? find_by_ends(catalog, name) : NULL;
    char *best = metric_strdup(by_ends ? by_ends : suggestion.best);
    metric_arena_free(&arena);
    metric_catalog_unref(catalog);
    return best;
}

int metric_stream_open(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                       const struct metric_window *window, struct metric_error *err)
{
    if (derivation_applies(context, query))
        return derivation_stream_open(out, context, query, window, err);
    return context->ops->stream_open(out, context, query, window, err);
}

int metric_stream_next(struct metric_stream *stream, struct metric_sample **out, struct metric_error *err)
{
    return stream->context->ops->stream_next(stream, out, err);
}

void metric_stream_close(struct metric_stream *stream)
{
    if (stream)
        stream->context->ops->stream_close(stream);
}

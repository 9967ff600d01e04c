/* Derived metrics on a context. A query that takes in none of them goes straight to the source. */
#include "derivation.h"

#include "archive.h"
#include "expr/plan.h"
#include "source/context.h"

#include <metric/query.h>
#include <stdlib.h>

struct derivation {
    const struct metric_derived *own;
    struct metric_derived *ready;
    struct derived_plan *fetching; /* kept, so that delta() works from one fetch to the next */
    struct expr_names reported;    /* the problems that have been told */
    size_t suggestion_count;
    struct metric_arena arena;
    bool may_wait; /* so that a report can ask the source for a suggestion */
};

/* It has a context of its own only so that calls on the stream come here. */
struct derived_stream {
    struct metric_stream stream;
    struct metric_context dispatch;
    struct metric_stream *source;
    struct derived_plan *plan;
    bool reduced; /* then the source carries out the plan */
};

static struct derivation *derivation_of(struct metric_context *context)
{
    if (!context->derivation)
        context->derivation = metric_alloc(1, sizeof *context->derivation);
    return context->derivation;
}

static const struct metric_derived *ready_of(struct derivation *derivation)
{
    if (!derivation->ready)
        derivation->ready = derived_new_ready();
    return derivation->ready;
}

void metric_context_derive(struct metric_context *context, const struct metric_derived *derived)
{
    derivation_of(context)->own = derived;
}

void derivation_free(struct derivation *derivation)
{
    if (!derivation)
        return;
    derived_plan_free(derivation->fetching);
    metric_derived_free(derivation->ready);
    metricd_expr_names_free(&derivation->reported);
    metric_arena_free(&derivation->arena);
    free(derivation);
}

bool derivation_applies(const struct metric_context *context, const struct metric_query *query)
{
    const struct metric_derived *own = context->derivation ? context->derivation->own : NULL;

    for (size_t i = 0; i < query->count; i++) {
        const char *name = query->selectors[i].name;
        size_t at = 0;

        if (derived_is_ready(name) || derived_next_match(own, name, &at))
            return true;
    }
    return false;
}

bool metric_context_derives(const struct metric_context *context, const char *name)
{
    return derivation_applies(context, &(struct metric_query){1, &(struct metric_selector){name}});
}

void derivation_offer_names(struct metric_context *context, struct metric_suggestion *suggestion)
{
    struct derivation *derivation = derivation_of(context);
    const struct metric_derived *sets[] = {derivation->own, ready_of(derivation)};

    /* One that has the very name was left out, and is no help. */
    for (size_t i = 0; i < METRIC_COUNT(sets); i++)
        for (size_t j = 0; sets[i] && j < sets[i]->definitions.count; j++)
            if (strcmp(sets[i]->definitions.items[j].name, suggestion->wanted) != 0)
                metric_suggestion_offer(suggestion, sets[i]->definitions.items[j].name);
}

static void report(void *state, const struct definition *definition, const char *problem, const char *unknown)
{
    struct metric_context *context = state;
    struct derivation *derivation = context->derivation;
    const struct metric_derived *own = derivation->own;

    if (!own || !own->report || metricd_expr_names_find(&derivation->reported, problem) != SIZE_MAX)
        return;
    metricd_expr_names_add(&derivation->reported, metric_arena_strdup(&derivation->arena, problem));

    char *suggestion = NULL;
    if (unknown && derivation->may_wait && derivation->suggestion_count < EXPR_MOST_SUGGESTIONS) {
        derivation->suggestion_count++;
        suggestion = metric_context_suggest(context, unknown);
    }

    struct metric_buffer text = {0};
    metric_buffer_printf(&text, "derived metric %s is left out: %s", definition->name, problem);
    if (suggestion)
        metric_buffer_printf(&text, "; did you mean %s?", suggestion);
    own->report(own->state, text.bytes);
    metric_buffer_free(&text);
    free(suggestion);
}

static struct derived_plan *make_plan(struct metric_context *context, const struct metric_query *query)
{
    struct derivation *derivation = derivation_of(context);

    return derived_plan_new(&(struct plan_setup){derivation->own, ready_of(derivation), report, context}, query);
}

int derivation_describe(struct metric_context *context, const struct metric_query *query, struct metric_catalog **out,
                        struct metric_error *err)
{
    struct derived_plan *plan = make_plan(context, query);
    struct metric_catalog *source;
    int rc = context->ops->describe(context, derived_plan_query(plan), &source, err);

    if (rc == 0) {
        context->derivation->may_wait = true;
        *out = derived_plan_describe(plan, source);
        context->derivation->may_wait = false;
        metric_catalog_unref(source);
    }
    derived_plan_free(plan);
    return rc;
}

int derivation_fetch(struct metric_context *context, const struct metric_query *query, int64_t time,
                     struct metric_sample **out, struct metric_error *err)
{
    struct derivation *derivation = derivation_of(context);
    struct metric_sample *source;

    if (!derivation->fetching || !derived_plan_answers(derivation->fetching, query)) {
        derived_plan_free(derivation->fetching);
        derivation->fetching = make_plan(context, query);
    }
    if (context->ops->fetch(context, derived_plan_query(derivation->fetching), time, &source, err) != 0)
        return err->code;
    derivation->may_wait = true;
    *out = derived_plan_sample(derivation->fetching, source);
    derivation->may_wait = false;
    metric_sample_unref(source);
    return 0;
}

static int stream_next(struct metric_stream *base, struct metric_sample **out, struct metric_error *err)
{
    struct derived_stream *stream = (struct derived_stream *)base;
    struct metric_sample *source;

    if (stream->reduced)
        return metric_stream_next(stream->source, out, err);
    int rc = metric_stream_next(stream->source, &source, err);
    if (rc < 0)
        return rc;
    *out = derived_plan_sample(stream->plan, source);
    metric_sample_unref(source);
    return 0;
}

static void stream_close(struct metric_stream *base)
{
    struct derived_stream *stream = (struct derived_stream *)base;

    metric_stream_close(stream->source);
    derived_plan_free(stream->plan);
    free(stream);
}

static struct metric_sample *make_record(void *plan, const struct metric_sample *record)
{
    return derived_plan_sample(plan, record);
}

/* The greatest a / b is not the greatest a over the greatest b, so the archive derives each record before it reduces.
 */
static int open_reduced(struct derived_stream *stream, struct metric_context *context, const struct metric_query *query,
                        const struct metric_window *window, struct metric_error *err)
{
    const struct archive_module *module = archive_module_of(context, err);

    if (!module)
        return err->code;

    struct metric_selector *names = metric_alloc(query->count, sizeof *names);
    for (size_t i = 0; i < query->count; i++)
        names[i].name = query->selectors[i].name; /* the archive chooses the instances afterwards */
    stream->plan = make_plan(context, &(struct metric_query){query->count, names, query->flags});
    free(names);
    derived_plan_by_records(stream->plan);
    return module->reduce(&stream->source, context, query, window,
                          &(struct record_maker){derived_plan_query(stream->plan), make_record, stream->plan}, err);
}

static int open_source(struct derived_stream *stream, struct metric_context *context, const struct metric_query *query,
                       const struct metric_window *window, struct metric_error *err)
{
    stream->plan = make_plan(context, query);
    if (window->replay == METRIC_REPLAY_RECORDS)
        derived_plan_by_records(stream->plan);
    return context->ops->stream_open(&stream->source, context, derived_plan_query(stream->plan), window, err);
}

int derivation_stream_open(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                           const struct metric_window *window, struct metric_error *err)
{
    static const struct context_ops ops = {.stream_next = stream_next, .stream_close = stream_close};

    if (window->replay == METRIC_REPLAY_AS_WRITTEN)
        return context->ops->stream_open(out, context, query, window, err);

    struct derived_stream *stream = metric_alloc(1, sizeof *stream);
    *stream = (struct derived_stream){
        {&stream->dispatch}, {&ops}, .reduced = !context->about.live && window->replay >= METRIC_REPLAY_MIN};
    int rc = stream->reduced ? open_reduced(stream, context, query, window, err)
                             : open_source(stream, context, query, window, err);
    if (rc < 0)
        stream_close(&stream->stream);
    else
        *out = &stream->stream;
    return rc;
}

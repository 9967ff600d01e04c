/* Storing a client's health in a daemon. */
#include "health.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct health_figure {
    const char *metric, *value;
};

struct health {
    const struct cli *cli;
    char *subject, *prefix, *instance, *pid_metric;
    struct metric_origin origin;
    struct metric_context *borrowed; /* NULL once the reports are redirected */
    struct metric_context *own;      /* NULL until it is needed */
    bool redirected;
    METRIC_VECTOR(struct health_figure) figures;
    struct metric_arena arena; /* the figures' strings */
};

struct health *health_new(const struct health_options *options)
{
    struct health *health = metric_alloc(1, sizeof *health);

    health->cli = options->cli;
    health->subject = metric_strdup(options->subject);
    health->prefix = metric_strdup(options->prefix);
    health->instance = metric_strdup(options->instance);
    health->pid_metric = metric_format("%s.pid", options->prefix);
    health->origin = options->origin;
    health->borrowed = options->context;
    return health;
}

void health_free(struct health *health)
{
    if (!health)
        return;
    metric_context_close(health->own);
    metric_arena_free(&health->arena);
    free(health->figures.items);
    free(health->subject);
    free(health->prefix);
    free(health->instance);
    free(health->pid_metric);
    free(health);
}

void health_text(struct health *health, const char *name, const char *text)
{
    struct health_figure figure = {
        .metric = metric_arena_format(&health->arena, "%s.%s", health->prefix, name),
        .value = metric_arena_strdup(&health->arena, text),
    };

    METRIC_PUSH(health->figures, figure);
}

void health_count(struct health *health, const char *name, uint64_t count)
{
    health_text(health, name, metric_arena_format(&health->arena, "%" PRIu64, count));
}

void health_seconds(struct health *health, const char *name, int64_t time)
{
    health_text(health, name, metric_arena_format(&health->arena, "%.3f", (double)time / METRIC_SECOND));
}

static void forget_figures(struct health *health)
{
    health->figures.count = 0;
    metric_arena_free(&health->arena);
}

static int store_figures(struct health *health, struct metric_context *context, pid_t pid, struct metric_error *err)
{
    const char *pid_text = metric_arena_format(&health->arena, "%d", pid);
    int rc = metric_context_store(context, health->pid_metric, health->instance, pid_text, err);

    for (size_t i = 0; rc == 0 && i < health->figures.count; i++) {
        const struct health_figure *figure = &health->figures.items[i];

        rc = metric_context_store(context, figure->metric, health->instance, figure->value, err);
    }
    return rc;
}

/* Our own connection is kept only while it works, so the next report never waits for a time to reconnect. */
static int connect_and_store(struct health *health, pid_t pid, struct metric_error *err)
{
    if (health->origin.kind == METRIC_ORIGIN_LOCAL || cli_names_recording(&health->origin))
        return 0;
    if (health->borrowed)
        return store_figures(health, health->borrowed, pid, err);
    if (!health->own && metric_context_open(&health->own, &health->origin, METRIC_NO_WAIT, err) < 0)
        return err->code;
    metric_context_wait(&health->own, 1, -1, 0); /* notices a daemon that has gone since the last report */

    int rc = store_figures(health, health->own, pid, err);
    if (rc < 0) {
        metric_context_close(health->own);
        health->own = NULL;
    }
    return rc;
}

int health_send(struct health *health)
{
    struct metric_error refusal, err;
    int rc = connect_and_store(health, getpid(), &refusal);

    if (rc == METRIC_EDENIED && !health->redirected) {
        health->redirected = true;
        health->borrowed = NULL;
        health->origin = (struct metric_origin){METRIC_ORIGIN_DEFAULT};
        rc = connect_and_store(health, getpid(), &err);
        if (rc < 0)
            cli_note(health->cli, "%s is left out of %s.*: %s", health->subject, health->prefix, refusal.text);
    }
    forget_figures(health);
    return rc;
}

void health_leave(struct health *health)
{
    struct metric_error unused;

    forget_figures(health);
    connect_and_store(health, 0, &unused);
}

bool health_is_redirected(const struct health *health)
{
    return health->redirected;
}

/* The host's agents: starting them, stopping them, and their states. */
#include "provider.h"

#include "base/shared.h"
#include "base/thread.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static const int64_t time_to_close = 2 * METRIC_SECOND;
/* A child's own time-outs say more than ours, so they must come first. */
static const int64_t child_allowance = 250 * METRIC_MILLISECOND;
/* Opening is slower than reading on a busy machine, and clients are better kept waiting than given errors. */
static const int64_t least_time_to_start = 5 * METRIC_SECOND;

struct metric_host *metricd_host_new(uv_loop_t *loop, const struct metric_host_hooks *hooks)
{
    struct metric_host *host = metric_alloc(1, sizeof *host);

    host->loop = loop;
    host->hooks = *hooks;
    if (pipe2(host->closed_pipe, O_CLOEXEC) < 0)
        host->closed_pipe[0] = host->closed_pipe[1] = -1;
    return host;
}

void provider_log(const struct provider *provider, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    if (!provider->host->hooks.log)
        return;
    int length = snprintf(text, sizeof text, "agent %s: ", provider->settings->name);
    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, arguments);
    va_end(arguments);
    provider->host->hooks.log(text);
}

static void check_settled(struct metric_host *host)
{
    for (size_t i = 0; i < host->providers.count; i++)
        if (host->providers.items[i]->starting_since)
            return;
    if (host->settling) {
        host->settling = false;
        host->hooks.settled(host->hooks.data);
    }
}

void provider_set_state(struct provider *provider, const struct metric_error *problem)
{
    struct metric_error refusal;

    if (problem && (provider->state != PROVIDER_FAILED || strcmp(problem->text, provider->problem.text) != 0))
        provider_log(provider, "%s", problem->text);
    else if (!problem && provider->state != PROVIDER_RUNNING && !provider->starting_since)
        provider_log(provider, "running");
    provider->state = problem ? PROVIDER_FAILED : PROVIDER_RUNNING;
    provider->problem = problem ? *problem : (struct metric_error){0};
    provider->starting_since = 0;
    for (size_t i = 0; problem && i < provider->lanes.count; i++) {
        lane_refusal(provider->lanes.items[i], &refusal);
        lane_fail(provider->lanes.items[i], &refusal, true);
    }
    provider_watch_time(provider);
    check_settled(provider->host);
}

static int64_t start_deadline(const struct provider *provider)
{
    return provider->starting_since + MAX(provider->timeout, least_time_to_start);
}

static void on_deadline(uv_timer_t *timer)
{
    struct provider *provider = timer->data;
    int64_t now = metric_time_monotonic();

    if (provider->ops->collect)
        provider->ops->collect(provider);
    if (provider->starting_since && now >= start_deadline(provider)) {
        provider_log(provider, "still starting; going on without it");
        provider->starting_since = 0;
        check_settled(provider->host);
    }
    for (size_t i = 0; i < provider->lanes.count; i++) {
        struct lane *lane = provider->lanes.items[i];
        if (lane->job && !lane->overdue && now >= lane->busy_since + provider->timeout)
            lane_time_out(lane);
    }
    provider_watch_time(provider);
    host_dispatch(provider->host);
}

void provider_watch_time(struct provider *provider)
{
    int64_t first = provider->starting_since ? start_deadline(provider) : METRIC_NEVER;

    for (size_t i = 0; i < provider->lanes.count; i++) {
        const struct lane *lane = provider->lanes.items[i];
        if (lane->job && !lane->overdue && lane->busy_since + provider->timeout < first)
            first = lane->busy_since + provider->timeout;
    }
    if (first == METRIC_NEVER) {
        uv_timer_stop(&provider->timer); /* a job takes a running timer to be set for before its own deadline */
        return;
    }
    int64_t left = first - metric_time_monotonic();
    uv_timer_start(&provider->timer, on_deadline, left > 0 ? (uint64_t)(left / METRIC_MILLISECOND) + 1 : 1, 0);
}

struct provider_source *provider_source(struct provider *provider, uint32_t position)
{
    while (provider->sources.count <= position)
        METRIC_PUSH(provider->sources, (struct provider_source){0});
    return &provider->sources.items[position];
}

struct lane *provider_add_lane(struct provider *provider, void *handle, const char *name)
{
    struct lane *lane = metric_alloc(1, sizeof *lane);

    *lane = (struct lane){provider, handle, name};
    METRIC_PUSH(provider->lanes, lane);
    return lane;
}

struct source_feed *provider_add_feed(struct provider *provider, uint32_t source, struct lane *lane, void *handle)
{
    struct source_feed *feed = metric_alloc(1, sizeof *feed);
    struct provider_source *owner = provider_source(provider, source);

    *feed = (struct source_feed){lane, handle};
    METRIC_PUSH(owner->feeds, feed);
    return feed;
}

static int provider_new(struct provider **out, struct metric_host *host, const struct metric_settings *all,
                        const struct metric_agent_settings *own, bool isolated, const struct metric_agent_def *built_in,
                        void *state, struct metric_error *err)
{
    struct provider *provider = metric_alloc(1, sizeof *provider);

    *provider = (struct provider){.ops = &child_ops, .host = host, .settings = own, .built_in = built_in != NULL};
    provider->all_settings = all;
    provider->timeout = own->timeout + (isolated ? child_allowance : 0);
    int rc = isolated ? 0 : in_process_load(provider, built_in, state, err);
    if (rc < 0) {
        free(provider);
        return rc;
    }
    metricd_settings_ref(all);
    uv_timer_init(host->loop, &provider->timer);
    provider->timer.data = provider;
    *out = provider;
    return 0;
}

static void provider_start(struct provider *provider)
{
    provider->starting_since = metric_time_monotonic();
    provider_watch_time(provider);
    provider->ops->start(provider);
}

static void free_provider(uv_handle_t *timer)
{
    struct provider *provider = timer->data;

    for (size_t i = 0; i < provider->sources.count; i++) {
        struct provider_source *source = &provider->sources.items[i];

        for (size_t j = 0; j < source->feeds.count; j++) {
            free(source->feeds.items[j]->places.positions);
            free(source->feeds.items[j]);
        }
        free(source->feeds.items);
        free(source->places.positions);
    }
    for (size_t i = 0; i < provider->lanes.count; i++)
        free(provider->lanes.items[i]);
    for (size_t i = 0; i < provider->rows.count; i++)
        row_unref(provider->rows.items[i]);
    free(provider->sources.items);
    free(provider->lanes.items);
    free(provider->rows.items);
    metricd_settings_unref(provider->all_settings);
    free(provider);
}

static void provider_stop(struct provider *provider)
{
    struct metric_error cause;

    metric_fail(&cause, METRIC_EAGENT, "agent %s was stopped", provider->settings->name);
    for (size_t i = 0; i < provider->lanes.count; i++)
        lane_fail(provider->lanes.items[i], &cause, true);
    provider->ops->stop(provider, fcntl(provider->host->closed_pipe[1], F_DUPFD_CLOEXEC, 0));
    uv_close((uv_handle_t *)&provider->timer, free_provider);
}

int metricd_host_build_in(struct metric_host *host, const struct metric_agent_def *def, void *state,
                          struct metric_error *err)
{
    static const struct metric_node no_keys = {.file = "built in"};
    static const struct metric_agent_settings settings = {
        .name = "metricd", .node = &no_keys, .timeout = METRIC_SECOND};
    struct provider *provider;

    if (provider_new(&provider, host, NULL, &settings, false, def, state, err) != 0)
        return err->code;
    METRIC_PUSH(host->providers, provider);
    provider_start(provider);
    return 0;
}

static struct provider *find_unchanged(const struct metric_host *host, const struct metric_agent_settings *settings,
                                       bool isolated)
{
    for (size_t i = 0; i < host->providers.count; i++) {
        struct provider *provider = host->providers.items[i];
        const struct metric_agent_settings *old = provider->settings;

        /* The file matters because relative paths start there. */
        if (strcmp(old->name, settings->name) == 0 && (provider->ops == &child_ops) == isolated &&
            strcmp(old->node->file, settings->node->file) == 0 && metric_node_equal(old->node, settings->node))
            return provider;
    }
    return NULL;
}

static bool is_among(const struct provider *provider, struct provider *const *providers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (providers[i] == provider)
            return true;
    return false;
}

int metricd_host_configure(struct metric_host *host, const struct metric_settings *settings,
                           const enum metric_placement *placements, struct metric_error *err)
{
    struct provider *wanted[METRIC_MOST_AGENTS], *fresh[METRIC_MOST_AGENTS];
    size_t wanted_count = 0, fresh_count = 0, kept = 0;

    for (size_t i = 0; i < settings->agents.count; i++) {
        const struct metric_agent_settings *agent = &settings->agents.items[i];
        bool isolated = placements[i] == METRIC_IN_CHILD;

        if (placements[i] == METRIC_LEFT_OUT)
            continue;
        struct provider *provider = find_unchanged(host, agent, isolated);
        if (!provider && provider_new(&provider, host, settings, agent, isolated, NULL, NULL, err) != 0) {
            while (fresh_count)
                provider_stop(fresh[--fresh_count]);
            return err->code;
        }
        if (provider->settings == agent)
            fresh[fresh_count++] = provider;
        wanted[wanted_count++] = provider;
    }

    for (size_t i = 0; i < host->providers.count; i++) {
        struct provider *provider = host->providers.items[i];
        if (provider->built_in)
            host->providers.items[kept++] = provider;
        else if (!is_among(provider, wanted, wanted_count))
            provider_stop(provider);
    }
    host->providers.count = kept;
    for (size_t i = 0; i < wanted_count; i++)
        METRIC_PUSH(host->providers, wanted[i]);
    metricd_settings_unref(host->settings);
    host->settings = metricd_settings_ref(settings);
    host_renew_namespace(host);
    host->settling = false;
    for (size_t i = 0; i < fresh_count; i++)
        provider_start(fresh[i]);
    for (size_t i = 0; i < wanted_count; i++)
        if (wanted[i]->ops->reload && !is_among(wanted[i], fresh, fresh_count))
            wanted[i]->ops->reload(wanted[i]);
    host->settling = true;
    check_settled(host);
    host_dispatch(host);
    return 0;
}

void metricd_host_close(struct metric_host *host)
{
    if (!host)
        return;
    for (size_t i = 0; i < host->providers.count; i++)
        provider_stop(host->providers.items[i]);
    if (host->closed_pipe[0] >= 0) {
        close(host->closed_pipe[1]);
        poll_until(&(struct pollfd){host->closed_pipe[0], POLLIN}, 1, metric_time_monotonic() + time_to_close);
        close(host->closed_pipe[0]);
    }
    metricd_settings_unref(host->settings);
    free(host->providers.items);
    free(host->rows.items);
    free(host);
}

bool metricd_host_status(const struct metric_host *host, size_t index, struct metric_agent_status *status)
{
    static const char *const states[] = {"starting", "running", "failed"};

    if (index >= host->providers.count)
        return false;
    const struct provider *provider = host->providers.items[index];
    const char *state = states[provider->state];

    for (size_t i = 0; i < provider->lanes.count && provider->state == PROVIDER_RUNNING; i++) {
        const struct lane *lane = provider->lanes.items[i];
        if (lane->overdue || lane->child_error)
            state = lane->child_error == METRIC_EAGENT ? "failed" : "stalled";
    }
    *status = (struct metric_agent_status){
        .name = provider->settings->name,
        .state = state,
        .problem = state == states[PROVIDER_RUNNING] ? "" : provider->problem.text,
        .isolated = provider->ops == &child_ops,
        .pid = provider->pid,
        .metrics = provider->rows.count,
        .reads = provider->reads,
        .read_time = provider->read_time,
        .timeouts = provider->timeouts,
        .restarts = provider->restarts,
    };
    return true;
}

const struct metric_settings *host_settings(const struct metric_host *host)
{
    return host->settings;
}

int64_t host_patience(const struct metric_host *host)
{
    int64_t longest = 0;

    for (size_t i = 0; i < host->providers.count; i++)
        if (host->providers.items[i]->timeout > longest)
            longest = host->providers.items[i]->timeout;
    return 2 * longest; /* the job before its own, and then its own */
}

int64_t host_longest_stall(const struct metric_host *host)
{
    int64_t now = metric_time_monotonic(), longest = 0;

    for (size_t i = 0; i < host->providers.count; i++) {
        const struct provider *provider = host->providers.items[i];

        for (size_t j = 0; j < provider->lanes.count; j++) {
            const struct lane *lane = provider->lanes.items[j];

            if (lane->overdue && now - lane->busy_since > longest)
                longest = now - lane->busy_since;
        }
    }
    return longest;
}

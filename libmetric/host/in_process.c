/* A provider whose agent is loaded into this process. */
#include "provider.h"

#include "base/shared.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

struct in_process {
    struct metric_agent *agent;
    uv_poll_t mail;
    struct lane *loop_lane;
    size_t readers_known;
};

static struct lane *lane_for(struct provider *provider, const struct source_reader *reader)
{
    struct in_process *self = provider->handle;
    struct metric_target *thread = reader->thread;

    if ((reader->source->flags & METRIC_QUICK) && thread == self->agent->own_target && self->agent->live_proc)
        return self->loop_lane;
    if (!thread->lane)
        thread->lane = provider_add_lane(provider, thread, thread->name);
    return thread->lane;
}

static void take_changes(struct provider *provider)
{
    struct in_process *self = provider->handle;
    struct metric_agent *agent = self->agent;

    pthread_mutex_lock(&agent->lock);
    for (; self->readers_known < agent->readers.count; self->readers_known++) {
        struct source_reader *reader = agent->readers.items[self->readers_known];
        provider_add_feed(provider, reader->position, lane_for(provider, reader), reader);
    }
    provider_set_rows(provider, agent->rows.items, agent->rows.count);
    pthread_mutex_unlock(&agent->lock);
}

static void take_mail(struct provider *provider)
{
    struct mail mail = agent_take_mail(((struct in_process *)provider->handle)->agent);

    /* Until it has tried to open, it is not known which sources may run on the loop. */
    if (mail.changed && (mail.tried_open || provider->state != PROVIDER_STARTING))
        take_changes(provider);
    if (mail.tried_open)
        provider_set_state(provider, mail.failure.code ? &mail.failure : NULL);
    for (struct read *read = mail.finished, *next; read; read = next) {
        next = read->next_handed;
        lane_finish(read->feed->lane, read);
        read_unref(read);
    }
}

static void on_mail(uv_poll_t *handle, int status, int events)
{
    struct provider *provider = handle->data;

    (void)status;
    (void)events;
    take_mail(provider);
    host_dispatch(provider->host);
}

static void start(struct provider *provider)
{
    struct in_process *self = provider->handle;

    provider->pid = (uint64_t)getpid();
    uv_poll_start(&self->mail, UV_READABLE, on_mail);
    agent_start(self->agent);
}

static void read_job(struct lane *lane)
{
    struct in_process *self = lane->provider->handle;
    struct read *read;

    if (lane->on_loop) {
        uint64_t round = ++self->agent->rounds;

        while (lane->job) {
            read = lane->job;
            reader_run(read->handle, read, round);
            lane_finish(lane, read);
        }
        return;
    }
    DL_FOREACH (lane->job, read) {
        read->next_handed = read->next;
        shared_ref(read);
    }
    job_mark_waits(lane->provider->host, lane->job);
    target_hand(lane->handle, lane->job);
}

static void free_self(uv_handle_t *handle)
{
    free(handle->data);
}

static void stop(struct provider *provider, int closed_fd)
{
    struct in_process *self = provider->handle;

    self->mail.data = self;
    uv_close((uv_handle_t *)&self->mail, free_self); /* first, since the agent may take its bell with it */
    agent_stop(self->agent, closed_fd);
}

int in_process_load(struct provider *provider, const struct metric_agent_def *built_in, void *state,
                    struct metric_error *err)
{
    static const struct provider_ops ops = {start, read_job, take_mail, stop};
    struct metric_agent *agent;

    if (agent_load(&agent, provider->all_settings, provider->settings, built_in, state, provider->host->hooks.log, err))
        return err->code;

    struct in_process *self = metric_alloc(1, sizeof *self);
    self->agent = agent;
    self->loop_lane = provider_add_lane(provider, NULL, NULL);
    self->loop_lane->on_loop = true;
    uv_poll_init(provider->host->loop, &self->mail, agent->mail_bell);
    self->mail.data = provider;
    provider->ops = &ops;
    provider->handle = self;
    return 0;
}

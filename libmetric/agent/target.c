/* Targets: the threads on which an agent's reads, timers and descriptors are served.
 *
 * Each thread sleeps in poll() on its descriptors and on an eventfd, its doorbell. The host's loop hands it a job,
 * which is a chain of reads, and rings. The thread does the reads in order, and puts each into the agent's mail for the
 * loop to collect. A thread is never cancelled: when the agent is stopped, the last one to return frees it. */
#include "loaded.h"

#include "base/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct metric_target *target_new_locked(struct metric_agent *agent, const char *name)
{
    struct metric_target *target = metric_alloc(1, sizeof *target);

    *target = (struct metric_target){.agent = agent, .name = metric_strdup(name), .doorbell = -1};
    METRIC_PUSH(agent->targets, target);
    return target;
}

void target_free(struct metric_target *target)
{
    for (struct read *read = target->job, *next; read; read = next) {
        next = read->next_handed;
        read_unref(read);
    }
    if (target->doorbell >= 0)
        close(target->doorbell);
    free(target->events.items);
    free(target->name);
    free(target);
}

/* It lets go of the lock to ring, so that the loop does not wake only to wait for it. */
static void post_locked(struct metric_agent *agent, struct read *read)
{
    read->next_handed = agent->mail.finished;
    agent->mail.finished = read;
    if (agent->mail.announced || read->can_wait)
        return;
    agent->mail.announced = true;
    pthread_mutex_unlock(&agent->lock);
    eventfd_write(agent->mail_bell, 1);
    pthread_mutex_lock(&agent->lock);
}

/* The functions of the thread itself hold the lock, except while they call the agent or wait. */

static void run_job(struct metric_target *target)
{
    struct metric_agent *agent = target->agent;
    uint64_t round = ++agent->rounds;

    while (target->job && !agent->stopping) {
        struct read *read = target->job;

        target->job = read->next_handed;
        pthread_mutex_unlock(&agent->lock);
        reader_run(read->handle, read, round);
        pthread_mutex_lock(&agent->lock);
        post_locked(agent, read);
    }
}

static void call(struct metric_target *target, struct target_event event)
{
    pthread_mutex_unlock(&target->agent->lock);
    event.fn(target, event.argument);
    pthread_mutex_lock(&target->agent->lock);
}

static struct target_event *next_timer(const struct metric_target *target)
{
    struct target_event *first = NULL;

    for (size_t i = 0; i < target->events.count; i++) {
        struct target_event *event = &target->events.items[i];
        if (event->fd < 0 && (!first || event->due < first->due))
            first = event;
    }
    return first;
}

static void run_timer(struct metric_target *target)
{
    struct target_event *timer = next_timer(target);
    int64_t now = timer ? metric_time_monotonic() : 0;

    if (!timer || timer->due > now)
        return;
    timer->due += ((now - timer->due) / timer->interval + 1) * timer->interval;
    call(target, *timer);
}

static void wait_for_events(struct metric_target *target)
{
    struct pollfd *fds = metric_alloc(target->events.count + 1, sizeof *fds);
    const struct target_event *timer = next_timer(target);
    int64_t deadline = timer ? timer->due : METRIC_NEVER;
    size_t count = 0;
    eventfd_t rings;

    if (target->job)
        deadline = 0; /* only look, since there is work to do */
    fds[count++] = (struct pollfd){target->doorbell, POLLIN};
    for (size_t i = 0; i < target->events.count; i++)
        if (target->events.items[i].fd >= 0)
            fds[count++] = (struct pollfd){target->events.items[i].fd, POLLIN};
    pthread_mutex_unlock(&target->agent->lock);
    poll_until(fds, count, deadline);
    if (fds[0].revents)
        eventfd_read(target->doorbell, &rings);
    pthread_mutex_lock(&target->agent->lock);

    /* Each is looked up afresh, since one callback may end another's watch. */
    for (size_t i = 1; i < count && !target->agent->stopping; i++)
        for (size_t j = 0; fds[i].revents && j < target->events.count; j++)
            if (target->events.items[j].fd == fds[i].fd) {
                if (fds[i].revents & POLLNVAL)
                    target->events.items[j] = target->events.items[--target->events.count];
                else
                    call(target, target->events.items[j]);
                break;
            }
    free(fds);
}

static void close_readers(struct metric_target *target)
{
    struct metric_agent *agent = target->agent;

    for (size_t i = 0; i < agent->readers.count; i++) {
        struct source_reader *reader = agent->readers.items[i];

        if (reader->thread != target)
            continue;
        pthread_mutex_unlock(&agent->lock);
        reader_close(reader);
        pthread_mutex_lock(&agent->lock);
    }
}

static void *serve(void *argument)
{
    struct metric_target *target = argument;
    struct metric_agent *agent = target->agent;

    pthread_mutex_lock(&agent->lock);
    while (!agent->stopping) {
        run_timer(target);
        run_job(target);
        if (!agent->stopping)
            wait_for_events(target);
    }
    close_readers(target);
    pthread_mutex_unlock(&agent->lock);
    if (target->close)
        target->close(target->state);
    target->close = NULL;
    agent_leave(agent);
    return NULL;
}

/* Threads start when they are first needed, so a source that nobody reads costs none. */
static int start_locked(struct metric_target *target, struct metric_error *err)
{
    struct metric_agent *agent = target->agent;

    if (target->doorbell >= 0 || agent->stopping)
        return 0;
    target->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (target->doorbell < 0)
        return metric_fail_errno(err, "cannot start a thread");
    if (thread_start(NULL, target->name ? target->name : agent->settings->name, serve, target, err) < 0) {
        close(target->doorbell);
        target->doorbell = -1;
        return err->code;
    }
    agent->users++;
    return 0;
}

void target_ring_locked(struct metric_target *target)
{
    if (target->doorbell >= 0)
        eventfd_write(target->doorbell, 1);
}

void target_hand(struct metric_target *target, struct read *job)
{
    struct metric_agent *agent = target->agent;
    struct metric_error err;

    pthread_mutex_lock(&agent->lock);
    if (start_locked(target, &err) == 0) {
        target->job = job;
        job = NULL;
    }
    for (struct read *next; job; job = next) {
        next = job->next_handed;
        read_fail(job, &err);
        post_locked(agent, job);
    }
    pthread_mutex_unlock(&agent->lock);
    eventfd_write(target->doorbell, 1); /* after the unlock, so that the thread does not wake only to wait for it */
}

/* Replaces the event that is the same watch or timer, and adds this one if it is wanted. */
static void set_event(struct metric_target *target, struct target_event event, bool wanted)
{
    struct metric_error err = {0};

    pthread_mutex_lock(&target->agent->lock);
    for (size_t i = 0; i < target->events.count; i++) {
        const struct target_event *old = &target->events.items[i];
        bool same_callback = old->fn == event.fn && old->argument == event.argument;

        if (old->fd == event.fd && (event.fd >= 0 || same_callback))
            target->events.items[i] = target->events.items[--target->events.count];
    }
    if (wanted) {
        METRIC_PUSH(target->events, event);
        start_locked(target, &err);
    }
    target_ring_locked(target);
    pthread_mutex_unlock(&target->agent->lock);
    if (err.code)
        metric_agent_log(target->agent, "%s", err.text);
}

void metric_target_every(struct metric_target *target, int64_t interval, metric_event_fn *fn, void *argument)
{
    set_event(target, (struct target_event){-1, interval, metric_time_monotonic(), fn, argument}, interval > 0 && fn);
}

void metric_target_watch(struct metric_target *target, int fd, metric_event_fn *fn, void *argument)
{
    if (fd >= 0)
        set_event(target, (struct target_event){.fd = fd, .fn = fn, .argument = argument}, fn != NULL);
}

struct metric_target *metric_agent_add_target(struct metric_agent *agent, const struct metric_target_def *def)
{
    struct metric_target *target = NULL;
    struct metric_error err = {0};
    size_t named = 0;

    pthread_mutex_lock(&agent->lock);
    for (size_t i = 0; i < agent->targets.count; i++)
        named += agent->targets.items[i]->name != NULL;
    if (named < MOST_TARGETS) {
        target = target_new_locked(agent, def->name ? def->name : "");
        target->state = def->state;
        target->close = def->close;
        for (const struct metric_source *const *source = def->sources; source && *source; source++) {
            int position = agent_source_locked(agent, *source, &err);
            if (position >= 0 && ((*source)->flags & METRIC_PER_TARGET))
                reader_new_locked(agent, (uint32_t)position, target);
        }
        agent_notify_locked(agent);
    }
    pthread_mutex_unlock(&agent->lock);
    if (target && err.code)
        metric_agent_log(agent, "target %s: %s", target->name, err.text);
    return target;
}

struct metric_target *metric_agent_target(struct metric_agent *agent)
{
    return agent->own_target;
}

void *metric_target_state(const struct metric_target *target)
{
    return target->state;
}

/* The life of a connection to a server.
 *
 * A remote is in one of three states: waiting until `retry_at`, dialling on a thread of its own, or connected. A timer
 * on the target's thread moves it on once a second, and so does each read. After a failure the pause before the next
 * attempt doubles, but a change to the secret file ends the pause at once. */
#include "remote.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <metric-private/hash.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#define LEAST_DIAL_TIME (3 * METRIC_SECOND)
#define FIRST_PAUSE (250 * METRIC_MILLISECOND)
#define LONGEST_PAUSE (4 * METRIC_SECOND)
#define LONGEST_PAUSE_AFTER_REFUSAL (60 * METRIC_SECOND) /* the server logs each one */

static int64_t read_time_limit(const struct remote *remote)
{
    return metric_agent_timeout(remote->agent) / 2;
}

int remote_fail_silent(const struct remote *remote, struct metric_error *err)
{
    return metric_fail(err, METRIC_ETIMEOUT, "no answer within %s",
                       metric_interval_format(read_time_limit(remote)).text);
}

int remote_wait(int fd, short events, int64_t deadline)
{
    for (;;) {
        int64_t now = metric_time_monotonic();
        int64_t left = MAX(deadline - now, 0);
        struct timespec wait = {left / METRIC_SECOND, left % METRIC_SECOND};
        int ready = ppoll(&(struct pollfd){.fd = fd, .events = events}, 1, &wait, NULL);

        if (ready >= 0)
            return ready ? 0 : METRIC_ETIMEOUT;
        if (errno != EINTR)
            return -errno;
    }
}

/* Client libraries write to sockets that the server may have closed. */
static void block_sigpipe(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static int64_t secret_change_time(const struct remote *remote)
{
    struct stat status;

    if (!remote->secret_file || stat(remote->secret_file, &status) < 0)
        return 0;
    return status.st_ctim.tv_sec * METRIC_SECOND + status.st_ctim.tv_nsec;
}

static void *dial(void *argument)
{
    struct remote *remote = argument;
    int64_t limit = MAX(read_time_limit(remote), LEAST_DIAL_TIME);

    block_sigpipe();
    if (remote->driver->connect(remote, remote->dialled_at + limit, &remote->outcome) < 0)
        remote->driver->disconnect(remote);
    else
        remote->outcome.code = 0;
    return NULL;
}

static void start_dialling(struct remote *remote)
{
    assert(!remote->connected && !remote->dialling);
    remote->dialled_at = metric_time_monotonic();
    remote->secret_changed_at = secret_change_time(remote);
    errno = pthread_create(&remote->dialler, NULL, dial, remote);
    remote->dialling = errno == 0;
    if (!remote->dialling)
        metric_fail_errno(&remote->problem, "start a thread");
}

static void on_readable(struct metric_target *target, void *argument)
{
    struct remote *remote = argument;
    struct metric_error err;

    (void)target;
    if (remote->connected && remote->driver->receive(remote, &err) < 0)
        remote_drop(remote, &err);
}

static void back_off(struct remote *remote, const struct metric_error *cause)
{
    int64_t longest = cause->code == METRIC_EDENIED ? LONGEST_PAUSE_AFTER_REFUSAL : LONGEST_PAUSE;

    if (strcmp(remote->problem.text, cause->text) != 0)
        metric_agent_log(remote->agent, "%s: %s", remote->name, cause->text);
    remote->problem = *cause;
    remote->retry_at = metric_time_monotonic() + remote->pause;
    remote->pause = remote->pause ? remote->pause * 2 : FIRST_PAUSE;
    if (remote->pause > longest)
        remote->pause = longest;
}

/* Takes the outcome of the attempt, if it has ended by the deadline. */
static void finish_dialling(struct remote *remote, int64_t deadline)
{
    /* Not pthread_clockjoin_np, which the sanitizers do not know. */
    int64_t until = metric_time_now() + (deadline - metric_time_monotonic());
    struct timespec limit = {until / METRIC_SECOND, until % METRIC_SECOND};

    if (pthread_timedjoin_np(remote->dialler, NULL, &limit) != 0) {
        if (metric_time_monotonic() >= remote->dialled_at + read_time_limit(remote))
            remote_fail_silent(remote, &remote->problem);
        return;
    }
    remote->dialling = false;
    if (remote->outcome.code < 0) {
        back_off(remote, &remote->outcome);
        return;
    }
    if (remote->problem.code != METRIC_EAGAIN)
        metric_agent_log(remote->agent, "%s: connected", remote->name);
    fcntl(remote->fd, F_SETFD, FD_CLOEXEC);
    remote->connected = true;
    remote->connections++;
    remote->problem = (struct metric_error){0};
    if (remote->target)
        metric_target_watch(remote->target, remote->fd, on_readable, remote);
}

static void keep_connected(struct remote *remote, bool may_wait)
{
    int64_t now = metric_time_monotonic();

    bool is_paused = !remote->connected && !remote->dialling;

    if (is_paused && (now >= remote->retry_at || secret_change_time(remote) != remote->secret_changed_at))
        start_dialling(remote);
    if (remote->dialling) {
        bool wait = may_wait && remote->problem.code != METRIC_ETIMEOUT;
        finish_dialling(remote, wait ? remote->dialled_at + read_time_limit(remote) : now);
    }
}

void remote_open(struct remote *remote, struct metric_agent *agent)
{
    remote->agent = agent;
    metric_fail(&remote->problem, METRIC_EAGAIN, "still connecting");
    start_dialling(remote);
}

void remote_await(struct remote *remote)
{
    keep_connected(remote, true);
}

/* The first thing that the target's thread does. */
static void bind_to_target(struct remote *remote, struct metric_target *target)
{
    if (remote->target)
        return;
    remote->target = target;
    block_sigpipe();
    if (remote->connected)
        metric_target_watch(target, remote->fd, on_readable, remote);
}

static void on_timer(struct metric_target *target, void *argument)
{
    struct remote *remote = argument;

    bind_to_target(remote, target);
    keep_connected(remote, false);
    if (!remote->connected)
        return;
    if (metric_time_monotonic() - remote->dialled_at > LONGEST_PAUSE)
        remote->pause = 0; /* the connection has lasted, so the next failure starts afresh */
    if (remote->driver->maintain) {
        remote->round = 0;
        remote->deadline = metric_time_monotonic() + read_time_limit(remote);
        remote->driver->maintain(remote);
    }
}

/* On the target's thread, so that silent servers are waited for side by side. */
static void on_stop(void *state)
{
    struct remote *remote = state;

    if (remote->connected && remote->target)
        metric_target_watch(remote->target, remote->fd, NULL, NULL);
    remote->target = NULL;
    block_sigpipe();
    remote_close(remote);
}

void remote_serve(struct remote *remote, const struct metric_source *const *sources)
{
    struct metric_target_def def = {.name = remote->name, .sources = sources, .state = remote, .close = on_stop};
    struct metric_target *target = metric_agent_add_target(remote->agent, &def);

    assert(target); /* agents limit how many they take */
    metric_target_every(target, METRIC_SECOND, on_timer, remote);
}

void remote_close(struct remote *remote)
{
    if (remote->dialling) {
        pthread_join(remote->dialler, NULL);
        remote->connected = remote->outcome.code == 0;
    }
    if (remote->connected)
        remote->driver->disconnect(remote);
    remote->dialling = false;
    remote->connected = false;
}

bool remote_begin(struct remote *remote, struct metric_batch *batch)
{
    bind_to_target(remote, metric_batch_target(batch));
    if (remote->round != metric_batch_round(batch)) {
        remote->round = metric_batch_round(batch);
        remote->deadline = metric_time_monotonic() + read_time_limit(remote);
        keep_connected(remote, true);
    }
    return remote->connected;
}

void remote_drop(struct remote *remote, const struct metric_error *cause)
{
    if (remote->target)
        metric_target_watch(remote->target, remote->fd, NULL, NULL);
    remote->driver->disconnect(remote);
    remote->connected = false;
    back_off(remote, cause);
}

struct metric_member *remote_member(const struct remote *remote, struct metric_batch *batch,
                                    const struct metric_indom *indom, struct metric_span part, uint32_t incarnation)
{
    char name[METRIC_MAX_INSTANCE_NAME + 1];

    if (part.length)
        snprintf(name, sizeof name, "%s/%.*s", remote->name, METRIC_SPAN_ARGS(part));
    else
        snprintf(name, sizeof name, "%s", remote->name);
    struct metric_member *member = metric_batch_member(batch, indom, metric_span_of(name));
    metric_member_renew(member, (uint32_t)metricd_hash(&incarnation, sizeof incarnation, remote->connections));
    return member;
}

void remote_slot_fail(const struct remote *remote, struct metric_slot *slot, const struct metric_error *cause)
{
    metric_slot_fail(slot, cause->code, "%s: %s", remote->name, cause->text);
}

void remote_slot_health(const struct remote *remote, struct metric_batch *batch, struct metric_slot *slot, bool up,
                        const char *problem)
{
    struct metric_member *member = metric_batch_member(batch, slot->def->indom, metric_span_of(remote->name));

    if (slot->def->type == METRIC_STRING)
        metric_slot_string(slot, member, metric_span_of(problem));
    else
        metric_slot_u64(slot, member, up);
}

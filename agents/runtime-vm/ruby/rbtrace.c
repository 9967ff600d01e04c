/* Sampling a process that loads rbtrace, and its workers, side by side.
 *
 * Each process has a session (session.c). A sample sends every idle session its question, and then waits for all the
 * answers at once. A process that has not answered by the deadline is overdue: its question stays open, it gets no
 * other, and later samples wait for it only briefly. */
#include "ruby.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>

enum { MOST_PROCESSES = 256 };
enum { LONGEST_PAUSE = 64 }; /* milliseconds between two looks at the sessions */
enum { IDLE_TICKS = 5 };     /* of CPU time, which a process may use to answer us and still count as idle */
enum { GRACE = 4 }; /* a process that was late last time is waited for only until the pauses pass this many ms */

static int find_pid(const struct rbtrace *rbtrace, uint64_t *pid, struct metric_error *err)
{
    struct metric_buffer text = {0};

    *pid = rbtrace->pid;
    if (!rbtrace->pid_file)
        return 0;
    int rc = metric_text_read(&text, rbtrace->pid_file, 4096, err);
    struct metric_span rest = metric_span_of(metric_buffer_text(&text));
    if (rc == 0 && !(metric_span_u64(metric_span_word(&rest, " \t\r\n"), pid) && *pid > 0 && *pid <= INT_MAX))
        rc = metric_fail(err, -EINVAL, "%s does not hold a pid", rbtrace->pid_file);
    metric_buffer_free(&text);
    return rc;
}

/* Only a process that has loaded rbtrace is ever sent a signal. */
static int keep_session(struct rbtrace *rbtrace, uint32_t pid, struct metric_error *err)
{
    struct runtime_process process;

    if (!process_read(pid, &process))
        return metric_fail(err, -ESRCH, "there is no process %u", pid);
    for (size_t i = 0; i < rbtrace->sessions.count; i++) {
        struct rbtrace_session *session = &rbtrace->sessions.items[i];

        if (session->process.pid == pid && session->process.start == process.start) {
            session->process.cpu = process.cpu;
            session->current = true;
            return 0;
        }
    }
    int loaded = metricd_procfs_has_mapped(pid, "/rbtrace.so");
    if (loaded < 0)
        return metric_fail(err, loaded, "read /proc/%u/maps: %s; run the agent as user %u", pid,
                           metric_strerror(loaded), process.uid);
    if (!loaded)
        return metric_fail(err, METRIC_EABSENT, "process %u has not loaded rbtrace", pid);
    METRIC_PUSH(rbtrace->sessions, (struct rbtrace_session){process, .socket = -1, .current = true});
    return 0;
}

static void keep_workers(struct rbtrace *rbtrace, uint32_t parent)
{
    struct metric_buffer children = {0};
    uint64_t pids[MOST_PROCESSES - 1];
    struct metric_error ignored; /* not every child is a worker */

    metricd_procfs_file(parent, metricd_procfs_living_id(parent), "children", &children);
    struct metric_span text = metric_span_of(metric_buffer_text(&children));
    size_t count = metric_span_numbers(&text, pids, METRIC_COUNT(pids));
    for (size_t i = 0; i < count; i++)
        keep_session(rbtrace, pids[i], &ignored);
    metric_buffer_free(&children);
}

static void drop_others(struct rbtrace *rbtrace)
{
    size_t kept = 0;

    for (size_t i = 0; i < rbtrace->sessions.count; i++) {
        struct rbtrace_session *session = &rbtrace->sessions.items[i];

        if (session->current) {
            session->current = false;
            rbtrace->sessions.items[kept++] = *session;
        } else {
            rbtrace_session_close(session);
            metric_buffer_free(&session->answer);
        }
    }
    rbtrace->sessions.count = kept;
}

/* True while its answer is still to come. */
static bool advance(struct rbtrace_session *session, const struct rbtrace_question *question)
{
    if (session->socket < 0)
        return false;
    int rc = session->asked ? 0 : rbtrace_session_ask(session, question);
    if (rc == METRIC_EAGAIN || (rc == 0 && !rbtrace_session_listen(session)))
        return true;
    rbtrace_session_close(session);
    return false;
}

static void begin(struct rbtrace_session *session, const struct rbtrace_question *question)
{
    if (advance(session, question)) {
        rbtrace_session_nudge(session);
        return;
    }
    if (metric_time_monotonic() < session->ask_again_at)
        return;
    session->problem.code = 0;
    if (rbtrace_session_open(session) == 0)
        advance(session, question);
}

static void wait_for_answers(struct rbtrace *rbtrace, const struct rbtrace_question *question, int64_t deadline)
{
    int pause = 1; /* milliseconds */

    while (metric_time_monotonic() < deadline) {
        struct pollfd waiting[MOST_PROCESSES];
        nfds_t count = 0;

        for (size_t i = 0; i < rbtrace->sessions.count; i++) {
            struct rbtrace_session *session = &rbtrace->sessions.items[i];

            if ((!session->overdue || pause <= GRACE) && advance(session, question))
                waiting[count++] = (struct pollfd){session->socket, POLLIN};
        }
        if (count == 0)
            return;
        poll(waiting, count, pause);
        if (pause < LONGEST_PAUSE)
            pause *= 2;
    }
}

/* The last answer of a process that is stopped or idle still holds. But where other threads or Ractors work on, it
 * would show counters that stand still. */
static void forget_outdated_answer(struct rbtrace_session *session)
{
    struct runtime_process now;

    if (!process_read(session->process.pid, &now) || now.cpu > session->cpu_at_answer + IDLE_TICKS)
        metric_buffer_clear(&session->answer);
}

int rbtrace_sample(struct rbtrace *rbtrace, const struct rbtrace_question *question, int64_t deadline,
                   struct metric_error *err)
{
    uint64_t pid;
    int rc = find_pid(rbtrace, &pid, err);

    if (rc == 0)
        rc = keep_session(rbtrace, pid, err);
    if (rc == 0 && rbtrace->workers)
        keep_workers(rbtrace, pid);
    drop_others(rbtrace);
    for (size_t i = 0; i < rbtrace->sessions.count; i++)
        begin(&rbtrace->sessions.items[i], question);
    wait_for_answers(rbtrace, question, deadline);
    for (size_t i = 0; i < rbtrace->sessions.count; i++) {
        struct rbtrace_session *session = &rbtrace->sessions.items[i];

        session->overdue = session->socket >= 0;
        if (session->overdue)
            metric_fail(&session->problem, METRIC_ETIMEOUT, "no answer: it is stopped, or its main thread is blocked");
        if (session->problem.code < 0)
            forget_outdated_answer(session);
    }
    return rc;
}

void rbtrace_free(struct rbtrace *rbtrace)
{
    drop_others(rbtrace);
    free(rbtrace->sessions.items);
    free(rbtrace->library);
}

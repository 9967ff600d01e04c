/* Running actions beside the evaluation.
 *
 * A firing becomes a tree of tasks, with the shape of its `&` and `|`. The leaves that are not held off wait in one
 * queue, for threads that come and go. Those that must stay in order share a lane, and a lane runs one task at a time:
 * so a hung action holds one thread, and holds up only its own later runs. A task that finishes tells its parent,
 * which may then start the other side of a `|`. One lock guards everything but the performing of a job. */
#include "pmie.h"

#include <assert.h>
#include <errno.h>
#include <metric-private/hash.h>
#include <metric-private/uthash.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

enum { MOST_THREADS = 64, MOST_PENDING_OF_ONE = 16, MOST_PENDING = 4096 };

static const int64_t between_complaints = 60 * METRIC_SECOND;

/* What is known of one action of one rule on one host. */
struct action_history {
    uint64_t key;
    bool has_run;
    int64_t ran;        /* by the firings' clock */
    int64_t complained; /* when a failure was last reported */
    unsigned pending;
    UT_hash_handle hh;
};

/* An action of a firing, or a `&` or `|` of two. The last to finish frees the whole tree. */
struct action_task {
    enum metric_action_kind kind;
    struct action_task *parent, *first, *second;
    unsigned unfinished;
    bool failed;

    struct action_job job;
    char *label;
    struct action_history *history;
    int64_t clock, holdoff;
    uint64_t lane;
    bool running;
    struct action_task *prev, *next;
};

struct runner {
    const struct cli *cli;
    struct pmie_output *output;
    struct action_options options;
    pthread_mutex_t lock;
    pthread_cond_t idle;
    struct action_history *histories;
    struct action_task *queue;
    unsigned threads;
    struct action_counts counts;
};

struct runner *runner_new(const struct cli *cli, struct pmie_output *output, const struct action_options *options)
{
    struct runner *runner = metric_alloc(1, sizeof *runner);

    *runner = (struct runner){cli, output, *options, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return runner;
}

static struct action_history *history_of(struct runner *runner, const struct metric_action *action,
                                         const struct metric_firing *firing)
{
    uint64_t key = firing->key + action->number;
    struct action_history *history;

    /* The key is a hash already. */
    HASH_FIND_BYHASHVALUE(hh, runner->histories, &key, sizeof key, (unsigned)key, history);
    if (!history) {
        history = metric_alloc(1, sizeof *history);
        history->key = key;
        HASH_ADD_BYHASHVALUE(hh, runner->histories, key, sizeof key, (unsigned)key, history);
    }
    return history;
}

static bool is_held(const struct action_history *history, int64_t clock, int64_t holdoff)
{
    return history->has_run && holdoff > 0 && clock - history->ran < holdoff;
}

/* Whether any action would run now. The second of a `|` runs only after the first has. */
static bool is_due(struct runner *runner, const struct metric_action *action, const struct metric_firing *firing)
{
    if (action->first)
        return is_due(runner, action->first, firing) ||
               (action->kind == METRIC_BOTH && is_due(runner, action->second, firing));
    return !action->holdoff ||
           !is_held(history_of(runner, action, firing), firing->clock, action->holdoff - firing->slack);
}

/* A rule's recovery must not reach a webhook before its firing, so those two share a lane. */
static uint64_t lane_of(const struct metric_action *action, const struct metric_firing *firing)
{
    uint64_t lane = firing->key + action->number;

    if (action->kind != METRIC_WEBHOOK)
        return action->kind == METRIC_SHELL ? lane : action->kind;
    return metricd_hash_text(action->url, firing->key);
}

static struct action_task *make_task(struct runner *runner, struct action_task *parent,
                                     const struct metric_action *action, const struct metric_firing *firing)
{
    struct action_task *task = metric_alloc(1, sizeof *task);

    *task =
        (struct action_task){action->kind, parent, .clock = firing->clock, .holdoff = action->holdoff - firing->slack};
    if (action->first) {
        task->first = make_task(runner, task, action->first, firing);
        task->second = make_task(runner, task, action->second, firing);
        return task;
    }
    job_prepare(&task->job, runner->output, action, firing);
    task->label = runner->output->dry_run ? NULL : metric_format("%.100s: %s", firing->rule, action->name);
    task->history = history_of(runner, action, firing);
    task->lane = lane_of(action, firing);
    return task;
}

static void free_task(struct action_task *task)
{
    if (!task)
        return;
    free_task(task->first);
    free_task(task->second);
    job_free(&task->job);
    free(task->label);
    free(task);
}

static void start(struct runner *runner, struct action_task *task);

static void finish(struct runner *runner, struct action_task *task, bool failed)
{
    struct action_task *parent = task->parent;

    if (!parent) {
        free_task(task);
    } else if (parent->kind == METRIC_FALLBACK && task == parent->first && failed) {
        start(runner, parent->second);
    } else if (parent->kind == METRIC_FALLBACK) {
        finish(runner, parent, failed);
    } else {
        if (failed)
            parent->failed = true;
        parent->unfinished--;
        if (parent->unfinished == 0)
            finish(runner, parent, parent->failed);
    }
}

/* Every failure is counted, and each action's are reported once a minute. */
static void conclude(struct runner *runner, struct action_task *task, const struct metric_error *failure)
{
    if (!failure) {
        runner->counts.succeeded++;
    } else {
        int64_t now = metric_time_monotonic();

        runner->counts.failed++;
        snprintf(runner->counts.last_failure, sizeof runner->counts.last_failure, "%s failed: %.380s", task->label,
                 failure->text);
        if (!task->history->complained || now - task->history->complained >= between_complaints) {
            task->history->complained = now;
            cli_note(runner->cli, "%s", runner->counts.last_failure);
        }
    }
    finish(runner, task, failure != NULL);
}

/* The running tasks of the queue come before all others of their lanes. */
static struct action_task *next_free_task(const struct runner *runner)
{
    uint64_t busy[MOST_THREADS];
    size_t busy_count = 0;

    for (struct action_task *task = runner->queue; task; task = task->next) {
        size_t i = 0;

        while (i < busy_count && busy[i] != task->lane)
            i++;
        if (i < busy_count)
            continue;
        if (!task->running)
            return task;
        assert(busy_count < MOST_THREADS);
        busy[busy_count++] = task->lane;
    }
    return NULL;
}

static void *work(void *argument)
{
    struct runner *runner = argument;
    struct metric_error err;

    pthread_mutex_lock(&runner->lock);
    for (struct action_task *task = next_free_task(runner); task; task = next_free_task(runner)) {
        task->running = true;
        pthread_mutex_unlock(&runner->lock);
        int rc = job_perform(&task->job, &runner->options, &err);
        pthread_mutex_lock(&runner->lock);
        DL_DELETE(runner->queue, task);
        task->history->pending--;
        runner->counts.pending--;
        conclude(runner, task, rc < 0 ? &err : NULL);
    }
    runner->threads--;
    pthread_cond_signal(&runner->idle);
    pthread_mutex_unlock(&runner->lock);
    return NULL;
}

static int enqueue(struct runner *runner, struct action_task *task, struct metric_error *err)
{
    bool lane_is_served = false;
    pthread_t thread;

    if (task->history->pending == MOST_PENDING_OF_ONE || runner->counts.pending == MOST_PENDING)
        return metric_fail(err, -EBUSY, "it was dropped, since too many earlier actions have not finished");
    for (const struct action_task *other = runner->queue; other && !lane_is_served; other = other->next)
        lane_is_served = other->lane == task->lane;
    if (!lane_is_served && runner->threads < MOST_THREADS) {
        errno = pthread_create(&thread, NULL, work, runner);
        if (errno)
            return metric_fail_errno(err, "cannot start a thread");
        pthread_detach(thread);
        runner->threads++;
    }
    DL_APPEND(runner->queue, task);
    task->history->pending++;
    runner->counts.pending++;
    return 0;
}

static void start(struct runner *runner, struct action_task *task)
{
    struct action_task *second = task->kind == METRIC_BOTH ? task->second : NULL;
    struct metric_error err;

    if (task->first) {
        task->unfinished = 2;
        start(runner, task->first);
        if (second)
            start(runner, second); // NOLINT(clang-analyzer-unix.Malloc): the tree lasts until both have finished
        return;
    }
    if (is_held(task->history, task->clock, task->holdoff)) {
        finish(runner, task, false);
        return;
    }
    task->history->has_run = true;
    task->history->ran = task->clock;
    /* Among printed values, a line keeps its place. */
    if (task->job.kind == METRIC_PRINT && (runner->output->dry_run || runner->output->values)) {
        fputs(task->job.text.bytes, stdout);
        conclude(runner, task, NULL);
    } else if (enqueue(runner, task, &err) < 0) {
        conclude(runner, task, &err);
    }
}

bool runner_fire(struct runner *runner, const struct metric_firing *firing)
{
    pthread_mutex_lock(&runner->lock);
    bool due = is_due(runner, firing->action, firing);
    if (due)
        start(runner, make_task(runner, NULL, firing->action, firing));
    pthread_mutex_unlock(&runner->lock);
    return due;
}

struct action_counts runner_counts(struct runner *runner)
{
    pthread_mutex_lock(&runner->lock);
    struct action_counts counts = runner->counts;
    pthread_mutex_unlock(&runner->lock);
    return counts;
}

void runner_free(struct runner *runner)
{
    struct action_history *history = runner->histories;

    pthread_mutex_lock(&runner->lock);
    while (runner->threads)
        pthread_cond_wait(&runner->idle, &runner->lock);
    pthread_mutex_unlock(&runner->lock);
    HASH_CLEAR(hh, runner->histories);
    while (history) {
        struct action_history *next = history->hh.next;

        free(history);
        history = next;
    }
    free(runner);
}

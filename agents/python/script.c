/* Supervising a script, and asking it for values.
 *
 * A script is DOWN until its timer starts it, STARTING until it has sent its list of metrics, and then IDLE. A request
 * makes it ASKED, and the answer IDLE again. If no answer comes within the timeout it is LATE: reads then fail at once,
 * and it is killed unless it answers within `kill_after`. Whenever it ends, it is DOWN again for a pause. */
#include "script.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_STEP = 65536, KEPT_BUFFER = 1 << 20, MOST_READS_AFTER_EXIT = 32 };

static const int64_t tick = 50 * METRIC_MILLISECOND;
static const int64_t time_to_start = 60 * METRIC_SECOND;
static const int64_t time_to_leave = 500 * METRIC_MILLISECOND;
/* As for isolated agents: the pause before a restart doubles while it keeps ending soon. */
static const int64_t first_pause = 100 * METRIC_MILLISECOND;
static const int64_t longest_pause = 10 * METRIC_SECOND;
static const int64_t healthy_life = 5 * METRIC_SECOND;

static void on_timer(struct metric_target *target, void *argument);

/* The timer runs only while something is due, so a script that nobody asks costs nothing. */
static void set_due(struct python_script *script, int64_t wait)
{
    script->due = metric_time_monotonic() + wait;
    metric_target_every(script->target, wait < tick * 4 ? tick : wait / 4, on_timer, script);
}

static void become_idle(struct python_script *script)
{
    if (script->state != SCRIPT_ASKED)
        metric_target_every(script->target, 0, on_timer, script);
    script->state = SCRIPT_IDLE;
    script->problem.code = 0;
    startup_report_done(&script->first_start);
}

static void end_line(struct python_script *script)
{
    if (script->line_length == 0)
        return;
    script->line[script->line_length] = '\0';
    script->line_length = 0;
    metric_agent_log(script->agent, "%s: %s", script->name, script->line);
}

static void close_output(struct python_script *script)
{
    end_line(script);
    if (script->process.output < 0)
        return;
    metric_target_watch(script->target, script->process.output, NULL, NULL);
    close(script->process.output);
    script->process.output = -1;
}

/* Logs some of what it has printed. False if there was nothing. */
static bool take_output(struct python_script *script)
{
    char bytes[4096];
    ssize_t length = script->process.output < 0 ? -1 : read(script->process.output, bytes, sizeof bytes);

    if (length == 0)
        close_output(script);
    for (ssize_t i = 0; i < length; i++) {
        if (bytes[i] == '\n')
            end_line(script);
        else if (script->line_length < LONGEST_LINE)
            script->line[script->line_length++] = bytes[i];
    }
    return length > 0;
}

static int stop_process(struct python_script *script, int64_t time_limit)
{
    metric_target_watch(script->target, script->process.socket, NULL, NULL);
    int status = process_stop(&script->process, time_limit);
    for (int i = 0; i < MOST_READS_AFTER_EXIT && take_output(script); i++)
        continue;
    close_output(script);
    metric_buffer_free(&script->received);
    return status;
}

/* Its metrics stay, so that clients are told why they have no values. Without a cause, it has ended by itself. */
static int mark_down(struct python_script *script, const char *cause)
{
    bool was_starting = script->state == SCRIPT_STARTING;
    struct metric_error *problem = &script->problem;
    int status = 0;

    if (script->process.pid)
        status = stop_process(script, cause ? 0 : time_to_leave);
    if (cause)
        metric_fail(problem, METRIC_EAGENT, "%s", cause);
    else if (WIFSIGNALED(status))
        metric_fail(problem, METRIC_EAGENT, "it was ended by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    else if (was_starting && WEXITSTATUS(status) == 0)
        metric_fail(problem, METRIC_EAGENT, "it ended without calling run() on its agent");
    else if (was_starting && script->line[0])
        metric_fail(problem, METRIC_EAGENT, "it exited with status %d: %s", WEXITSTATUS(status), script->line);
    else
        metric_fail(problem, METRIC_EAGENT, "it exited with status %d", WEXITSTATUS(status));
    metric_agent_log(script->agent, "%s: %s", script->name, problem->text);

    if (metric_time_monotonic() - script->started_at > healthy_life)
        script->pause = first_pause;
    script->state = SCRIPT_DOWN;
    set_due(script, script->pause);
    script->pause = MIN(script->pause * 2, longest_pause);
    startup_report_done(&script->first_start);
    return problem->code;
}

static int take_catalog(struct python_script *script, struct metric_span body, struct metric_error *err)
{
    struct metric_arena arena = {0};
    struct dynamic_row **rows;
    size_t count;
    int rc = frame_parse_catalog(body, &arena, &rows, &count, err);

    script->asked.rows.count = 0;
    script->refusal.code = 0;
    if (rc == 0 && dynamic_table_set(&script->table, rows, count, &script->refusal) < 0)
        metric_agent_log(script->agent, "%s: %s", script->name, script->refusal.text);
    if (rc == 0 && script->state == SCRIPT_STARTING)
        become_idle(script);
    metric_arena_free(&arena);
    return rc;
}

/* `batch` is given the values, and `failure` the script's error, if it is being waited for. */
static int take_frame(struct python_script *script, int letter, struct metric_span body, struct metric_batch *batch,
                      struct metric_error *failure, struct metric_error *err)
{
    bool awaited = script->state == SCRIPT_ASKED;

    if (letter == 'C')
        return take_catalog(script, body, err);
    if (letter == 'R') {
        script->restarted = true;
        return 0;
    }
    bool is_answer = letter == 'V' || letter == 'E';
    bool owes_answer = awaited || script->state == SCRIPT_LATE;
    if (!is_answer || !owes_answer)
        return metric_fail(err, METRIC_EPROTOCOL, "it sent something that was not asked for");
    become_idle(script);
    if (!awaited)
        return 0;
    if (letter == 'E') {
        metric_fail(failure, -EIO, "%.*s", METRIC_SPAN_ARGS(body));
        return 0;
    }
    return batch ? frame_parse_values(body, batch, err) : 0;
}

static int receive(struct python_script *script, struct metric_batch *batch, struct metric_error *failure)
{
    struct metric_buffer *received = &script->received;
    ssize_t length = read(script->process.socket, metric_buffer_reserve(received, READ_STEP), READ_STEP);
    struct metric_error err;

    if (length < 0 && errno == EAGAIN)
        return 0;
    if (length <= 0)
        return mark_down(script, NULL);
    received->length += (size_t)length;

    struct metric_span rest = {received->bytes, received->length};
    for (;;) {
        struct metric_span body;
        int letter = frame_take(&rest, &body, &err);

        if (letter == 0)
            break;
        if (letter < 0 || take_frame(script, letter, body, batch, failure, &err) < 0)
            return mark_down(script, err.text);
    }
    if (rest.start != received->bytes)
        memmove(received->bytes, rest.start, rest.length);
    received->length = rest.length;
    if (received->length == 0 && received->capacity > KEPT_BUFFER)
        metric_buffer_free(received);
    return 0;
}

static void on_socket(struct metric_target *target, void *script)
{
    struct metric_error unasked;

    (void)target;
    receive(script, NULL, &unasked);
}

static void on_output(struct metric_target *target, void *script)
{
    (void)target;
    take_output(script);
}

static void start(struct python_script *script)
{
    struct metric_error err;

    script->started_at = metric_time_monotonic();
    script->starts++;
    script->restarted = true;
    script->line[0] = '\0';
    if (process_start(&script->process, &script->command, &err) < 0) {
        mark_down(script, err.text);
        return;
    }
    if (!script->problem.code) /* else why it last ended says more */
        metric_fail(&script->problem, METRIC_EAGAIN, "it is starting");
    script->state = SCRIPT_STARTING;
    set_due(script, time_to_start);
    metric_target_watch(script->target, script->process.socket, on_socket, script);
    metric_target_watch(script->target, script->process.output, on_output, script);
}

static void on_timer(struct metric_target *target, void *argument)
{
    struct python_script *script = argument;

    (void)target;
    if (metric_time_monotonic() < script->due)
        return;
    if (script->state == SCRIPT_DOWN)
        start(script);
    else if (script->state == SCRIPT_LATE)
        mark_down(script, "it hung, and was killed");
    else
        mark_down(script, "it did not call run() within a minute, and was killed");
}

static int give_up(struct python_script *script, bool all_sent)
{
    if (!all_sent)
        return mark_down(script, "it read no request, and was killed");
    kill(script->process.pid, SIGRTMAX); /* on which it prints where it is */
    script->state = SCRIPT_LATE;
    set_due(script, script->kill_after);
    return metric_fail(&script->problem, METRIC_ETIMEOUT, "it did not answer within the timeout of %s",
                       metric_interval_format(metric_agent_timeout(script->agent)).text);
}

/* Sends the request, and waits a little less than the host would. Fails if the script cannot answer; if it answers
 * that it failed, that goes into `failure`. */
static int ask(struct python_script *script, struct metric_batch *batch, struct metric_error *failure)
{
    int64_t deadline = metric_time_monotonic() + metric_agent_timeout(script->agent) / 10 * 9;
    struct metric_span unsent = {script->request.bytes, script->request.length};

    if (script->state != SCRIPT_IDLE)
        return script->problem.code;
    script->state = SCRIPT_ASKED;
    while (script->state == SCRIPT_ASKED) {
        ssize_t sent = unsent.length ? send(script->process.socket, unsent.start, unsent.length, MSG_NOSIGNAL) : 0;
        if (sent > 0)
            unsent = (struct metric_span){unsent.start + sent, unsent.length - (size_t)sent};

        struct pollfd fds[] = {{script->process.socket, POLLIN | (unsent.length ? POLLOUT : 0)},
                               {script->process.output, POLLIN}};
        int64_t left = deadline - metric_time_monotonic();
        if (left <= 0)
            return give_up(script, unsent.length == 0);
        poll(fds, METRIC_COUNT(fds), (int)(left / METRIC_MILLISECOND) + 1);
        if (fds[1].revents)
            take_output(script);
        if ((fds[0].revents & ~POLLOUT) && receive(script, batch, failure) < 0)
            return script->problem.code;
    }
    return 0;
}

static void read_script(struct metric_batch *batch)
{
    struct python_script *script = metric_target_state(metric_batch_target(batch));
    struct metric_error failure = {0};

    if (script->state == SCRIPT_IDLE) /* or it would not be sent */
        frame_fetch(&script->request, batch, &script->asked);
    if (ask(script, batch, &failure) < 0)
        failure = script->problem;
    if (script->restarted)
        metric_batch_restart(batch);
    script->restarted = false;
    if (failure.code)
        metric_batch_fail(batch, failure.code, "%s: %s", script->name, failure.text);
}

static int store(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                 union metric_datum value, struct metric_error *err)
{
    struct python_script *script = metric_target_state(metric_batch_target(batch));
    struct metric_error failure = {0};

    frame_store(&script->request, row, instance, value);
    if (ask(script, NULL, &failure) < 0)
        failure = script->problem;
    return failure.code ? metric_fail(err, failure.code, "%s: %s", script->name, failure.text) : 0;
}

static void close_script(void *state)
{
    struct python_script *script = state;

    if (script->process.pid)
        stop_process(script, time_to_leave);
    dynamic_table_free(&script->table);
    metric_buffer_free(&script->request);
    free(script->asked.rows.items);
}

void script_serve(struct python_script *script, struct metric_agent *agent, const struct metric_source *status)
{
    script->agent = agent;
    script->source = (struct metric_source){.read = read_script, .flags = METRIC_PER_TARGET, .store = store};
    script->table = (struct dynamic_table){agent, &script->source};
    script->process = (struct script_process){0, -1, -1};
    metric_fail(&script->problem, METRIC_EAGAIN, "it is starting");

    const struct metric_source *const sources[] = {&script->source, status, NULL};
    script->target =
        metric_agent_add_target(agent, &(struct metric_target_def){script->name, sources, script, close_script});
    script->pause = first_pause;
    metric_target_every(script->target, tick, on_timer, script);
}

const char *script_problem(const struct python_script *script)
{
    if (script->problem.code)
        return script->problem.text;
    return script->refusal.code ? script->refusal.text : "";
}

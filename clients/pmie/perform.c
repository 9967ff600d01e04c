/* Carrying out one action. */
#include "pmie.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_LOG_LINE = 8000, LONGEST_PAUSE_MS = 100, WEBHOOK_TRIES = 6 };

static const int64_t longest_request = 10 * METRIC_SECOND, first_retry = METRIC_SECOND / 2;

void job_prepare(struct action_job *job, struct pmie_output *output, const struct metric_action *action,
                 const struct metric_firing *firing)
{
    *job = (struct action_job){output->dry_run ? METRIC_PRINT : action->kind, .url = metric_strdup(action->url)};
    if (job->kind == METRIC_SYSLOG)
        metric_buffer_printf(&job->text, "<%d>%s %s[%d]: ", action->priority,
                             metric_time_format(firing->time, "%b %e %H:%M:%S").text, action->tag, getpid());
    if (job->kind == METRIC_PRINT || job->kind == METRIC_ALARM)
        output_action_line(output, action, firing, &job->text);
    else if (job->kind == METRIC_WEBHOOK)
        webhook_payload(action, firing, &job->text);
    else
        metric_action_text(action, firing, &job->text, job->kind == METRIC_SHELL ? &job->variables : NULL);
}

void job_free(struct action_job *job)
{
    metric_buffer_free(&job->text);
    metric_buffer_free(&job->variables);
    free(job->url);
}

/* Not through stdio, whose lock would pass a stuck reader's delay on to the evaluator. */
static int write_all(int fd, const char *text, struct metric_error *err)
{
    while (*text) {
        ssize_t written = write(fd, text, strlen(text));

        if (written < 0)
            return metric_fail_errno(err, "cannot write \"%.*s\"", (int)strcspn(text, "\n"), text);
        text += written;
    }
    return 0;
}

/* syslog(3) would not say whether anybody got the message. */
static int send_to_syslog(const struct action_job *job, const char *path, int type, struct metric_error *err)
{
    struct sockaddr_un address = {AF_UNIX};
    size_t length = job->text.length < LONGEST_LOG_LINE ? job->text.length : LONGEST_LOG_LINE;
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0), rc = 0;

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){5}, sizeof(struct timeval)) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        send(fd, job->text.bytes, length, MSG_NOSIGNAL) < 0)
        rc = metric_fail_errno(err, "\"%.300s\" to %s", strstr(job->text.bytes, "]: ") + 3, path);
    if (fd >= 0)
        close(fd);
    return rc == -EPROTOTYPE && type == SOCK_DGRAM ? send_to_syslog(job, path, SOCK_STREAM, err) : rc;
}

/* PMIE_1 and so on, which pmie may itself have been given if an action of another pmie started it. */
static bool is_for_a_name(const char *variable)
{
    return strncmp(variable, "PMIE_", 5) == 0 && variable[5] >= '1' && variable[5] <= '9';
}

/* Starts the shell in a process group of its own. Returns 0 or an errno. */
static int spawn_shell(const struct action_job *job, pid_t *pid)
{
    METRIC_VECTOR(char *) variables = {0};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;

    for (char **variable = environ; *variable; variable++)
        if (!is_for_a_name(*variable))
            METRIC_PUSH(variables, *variable);
    for (size_t at = 0; at < job->variables.length; at += strlen(job->variables.bytes + at) + 1)
        METRIC_PUSH(variables, job->variables.bytes + at);
    METRIC_PUSH(variables, NULL);

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    char *const arguments[] = {"sh", "-c", "--", (char *)metric_buffer_text(&job->text), NULL};
    int rc = posix_spawn(pid, "/bin/sh", &files, &attributes, arguments, variables.items);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    free(variables.items);
    return rc;
}

/* Waits for the shell, and kills its whole group if it takes too long. */
static int await_shell(pid_t pid, int64_t timeout, int *status, struct metric_error *err)
{
    int64_t deadline = metric_time_monotonic() + timeout;
    int pause = 1;

    for (;;) {
        pid_t ended = waitpid(pid, status, WNOHANG);

        if (ended < 0)
            return metric_fail_errno(err, "cannot wait for /bin/sh");
        if (ended > 0)
            return 0;
        if (metric_time_monotonic() > deadline) {
            kill(-pid, SIGKILL);
            waitpid(pid, NULL, 0);
            return metric_fail(err, METRIC_ETIMEOUT, "it was killed after %s", metric_interval_format(timeout).text);
        }
        poll(NULL, 0, pause);
        if (pause < LONGEST_PAUSE_MS)
            pause *= 2;
    }
}

static int run_shell(const struct action_job *job, int64_t timeout, struct metric_error *err)
{
    pid_t pid;
    int status = 0;

    errno = spawn_shell(job, &pid);
    if (errno)
        return metric_fail_errno(err, "cannot start /bin/sh");
    if (await_shell(pid, timeout, &status, err) < 0)
        return err->code;
    if (WIFSIGNALED(status))
        return metric_fail(err, -ECHILD, "it was ended by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) ? metric_fail(err, -ECHILD, "it exited with status %d", WEXITSTATUS(status)) : 0;
}

static int post(const struct action_job *job, int64_t timeout, struct metric_error *err)
{
    int64_t deadline = metric_time_monotonic() + timeout;

    for (int64_t tries = 1, pause = first_retry;; tries++, pause *= 2) {
        int64_t left = deadline - metric_time_monotonic();
        int64_t allowed = left < longest_request ? left : longest_request;
        int rc = metric_webhook_post(job->url, job->text.bytes, allowed > 0 ? allowed : 0, err);

        if (rc != -EAGAIN)
            return rc;
        if (tries == WEBHOOK_TRIES || metric_time_monotonic() + pause >= deadline)
            return metric_wrap(err, "after %d %s", (int)tries, tries == 1 ? "try" : "tries");
        poll(NULL, 0, (int)(pause / METRIC_MILLISECOND));
    }
}

int job_perform(const struct action_job *job, const struct action_options *options, struct metric_error *err)
{
    switch (job->kind) {
    case METRIC_SYSLOG:
        return send_to_syslog(job, options->syslog_socket, SOCK_DGRAM, err);
    case METRIC_SHELL:
        return run_shell(job, options->timeout, err);
    case METRIC_WEBHOOK:
        return post(job, options->timeout, err);
    case METRIC_ALARM:
        if (isatty(STDERR_FILENO))
            write_all(STDERR_FILENO, "\a", err);
        return write_all(STDERR_FILENO, job->text.bytes, err);
    default:
        return write_all(STDOUT_FILENO, job->text.bytes, err);
    }
}

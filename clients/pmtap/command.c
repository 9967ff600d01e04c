/* The command, and the signals that come while it runs.
 *
 * The command stays in our process group, so the terminal and job control work as they would without us. A signal
 * that is sent to pmtap alone must be passed on, but one that is sent to the whole group has reached the command
 * already, and nothing in a signal says which it was. So we keep an idle process in the group, the group listener,
 * which gets only the second kind. For each signal that comes, we ask whether it got the same. */
#include "command.h"

#include <assert.h>
#include <errno.h>
#include <metric/memory.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The group listener */

#define TITLE "metricd-witness"

enum { BY_SIGNAL = 128 }; /* a shell adds it to the signal that ended a command */

/* Or a signal for every process called pmtap would seem to be for the group. */
static void take_other_name(char **last_words)
{
    while (last_words[1])
        last_words++;

    size_t room = (size_t)(strchr(*last_words, '\0') - program_invocation_name);
    memset(program_invocation_name, 0, room);
    snprintf(program_invocation_name, room, "%s", TITLE);
    prctl(PR_SET_NAME, TITLE);
}

/* Answers each signal's number with the sender of one that is pending, or -1. */
static _Noreturn void answer_questions(int socket)
{
    sigset_t signals;
    siginfo_t info;
    int number;

    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    while (recv(STDIN_FILENO, &number, sizeof number, 0) == sizeof number) {
        sigemptyset(&signals);
        sigaddset(&signals, number);

        pid_t sender = sigtimedwait(&signals, &info, &(struct timespec){0}) == number ? info.si_pid : -1;
        send(STDIN_FILENO, &sender, sizeof sender, MSG_NOSIGNAL);
    }
    _exit(0);
}

/* Does without one if it cannot be started. `last_words` are the last of our own arguments, and end with NULL. */
static void listener_start(struct group_listener *listener, char **last_words)
{
    struct timeval patience = {.tv_sec = 1};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        take_other_name(last_words);
        answer_questions(ends[1]);
    }
    close(ends[1]);
    *listener = (struct group_listener){pid > 0 ? pid : 0, ends[0], true};
}

/* Ask once for each signal that we get. The kernel signals a group's youngest first, so the listener has it by then. */
static bool listener_saw(struct group_listener *listener, int number, pid_t sender)
{
    pid_t seen;

    if (!listener->pid)
        return false;
    if (send(listener->socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number &&
        TEMP_FAILURE_RETRY(recv(listener->socket, &seen, sizeof seen, 0)) == sizeof seen)
        return seen == sender;
    /* A late answer would be taken for that to the next question. */
    shutdown(listener->socket, SHUT_RDWR);
    return false;
}

static void listener_stop(struct group_listener *listener)
{
    if (listener->started)
        close(listener->socket);
    if (listener->pid && kill(listener->pid, SIGKILL) == 0)
        waitpid(listener->pid, NULL, 0);
    *listener = (struct group_listener){0};
}

/* Signals */

int signals_open(struct signals *signals, struct metric_error *err)
{
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t taken;

    sigfillset(&taken);
    for (size_t i = 0; i < METRIC_COUNT(left_alone); i++)
        sigdelset(&taken, left_alone[i]);
    sigprocmask(SIG_BLOCK, &taken, &signals->first_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->first_on_child);
    signals->fd = signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
    return signals->fd < 0 ? metric_fail_errno(err, "cannot wait for signals") : 0;
}

static bool asks_to_stop(int number)
{
    struct sigaction action;

    /* Under nohup, a hang-up is ignored. */
    if (number == SIGHUP)
        return sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

/* The terminal signals the whole group, except that it tells only a session's leader of a hang-up. */
static bool is_for_us_alone(const struct signalfd_siginfo *info, struct tapped_command *command)
{
    pid_t sender = (pid_t)info->ssi_pid;
    bool from_kernel = info->ssi_code > 0;

    if (info->ssi_signo == SIGCHLD && from_kernel)
        return false;
    if (listener_saw(&command->listener, (int)info->ssi_signo, sender) && getpgid(command->gate.pid) == getpgrp())
        return false;
    if (from_kernel)
        return info->ssi_signo == SIGALRM || (info->ssi_signo == SIGHUP && getsid(0) == getpid());
    return sender != command->gate.pid && sender != getpid();
}

void signals_take(struct signals *signals, struct tapped_command *command)
{
    struct signalfd_siginfo info;

    while (read(signals->fd, &info, sizeof info) == sizeof info) {
        if (asks_to_stop((int)info.ssi_signo)) {
            signals->stop = (int)info.ssi_signo;
            signals->from_terminal = info.ssi_code > 0;
        }
        if (command && is_for_us_alone(&info, command))
            kill(command->gate.pid, (int)info.ssi_signo);
    }
}

void signals_end_like(const struct signals *signals, int status)
{
    if (signals->stop != SIGINT || !signals->from_terminal || status != BY_SIGNAL + SIGINT)
        return;
    raise(SIGINT);
    sigprocmask(SIG_SETMASK, &signals->first_mask, NULL);
}

/* The command */

static int check_file(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return -EISDIR;
    return access(path, X_OK) < 0 ? -errno : 0;
}

/* As execvp searches: -EACCES if the only files of that name may not be run. */
static int check_on_path(const char *name)
{
    const char *setting = getenv("PATH");
    char *folders = metric_strdup(setting ? setting : "/bin:/usr/bin");
    int rc = -ENOENT;

    for (char *rest = folders; rest && rc < 0;) {
        const char *folder = strsep(&rest, ":");
        char *path = metric_format("%s/%s", *folder ? folder : ".", name);
        int outcome = check_file(path);

        if (outcome == 0 || (outcome == -EACCES && access(path, F_OK) == 0))
            rc = outcome;
        free(path);
    }
    free(folders);
    return rc;
}

int command_check(const char *name, struct metric_error *err)
{
    bool is_path = strchr(name, '/');
    int rc = is_path ? check_file(name) : check_on_path(name);

    if (rc == -ENOENT && !is_path)
        return metric_fail(err, rc, "cannot run %s: command not found", name);
    return rc < 0 ? metric_fail(err, rc, "cannot run %s: %s", name, metric_strerror(rc)) : 0;
}

static _Noreturn void run_child(const struct gate *gate, char **words, const struct signals *signals)
{
    gate_wait(gate);
    sigaction(SIGCHLD, &signals->first_on_child, NULL);
    sigprocmask(SIG_SETMASK, &signals->first_mask, NULL);
    _exit(gate_exec(gate, words[0], words));
}

int command_prepare(struct tapped_command *command, char **words, const struct signals *signals,
                    struct metric_error *err)
{
    /* Servers that detach themselves then stay our descendants. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* It comes first, since what is younger than the command counts as its orphan. */
    listener_start(&command->listener, words);

    pid_t pid = gate_fork(&command->gate, words[0], err);
    if (pid == 0)
        run_child(&command->gate, words, signals);
    return pid < 0 ? err->code : 0;
}

int command_release(struct tapped_command *command, const char *name, struct metric_error *err)
{
    gate_open(&command->gate);
    return gate_check_exec(&command->gate, name, err);
}

bool command_has_ended(struct tapped_command *command)
{
    for (;;) {
        siginfo_t info = {0};

        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == command->gate.pid)
            return true;
        if (info.si_pid == 0)
            return false;
        waitpid(info.si_pid, NULL, 0);
        if (info.si_pid == command->listener.pid)
            command->listener.pid = 0;
    }
}

int command_finish(struct tapped_command *command, int *signal_number)
{
    int status = 0;

    assert(command->gate.pid > 0);
    gate_close(&command->gate);
    waitpid(command->gate.pid, &status, 0);
    *signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return WIFSIGNALED(status) ? BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

void command_free(struct tapped_command *command)
{
    listener_stop(&command->listener);
}

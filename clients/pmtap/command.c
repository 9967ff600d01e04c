/* The command, and signals. It stays in our process group, so the terminal and job control work as without us. */
#include "command.h"

#include <errno.h>
#include <metric/memory.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127, BY_SIGNAL = 128 };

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

    return (number == SIGINT || number == SIGTERM || number == SIGQUIT ||
            (number == SIGHUP && sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN));
}

/* The terminal signals the whole group, except that it tells only a session's leader of a hang-up. */
static bool is_for_us_alone(const struct signalfd_siginfo *info, pid_t command)
{
    if (info->ssi_code > 0)
        return info->ssi_signo == SIGALRM || (info->ssi_signo == SIGHUP && getsid(0) == getpid());
    return (pid_t)info->ssi_pid != command && (pid_t)info->ssi_pid != getpid();
}

void signals_take(struct signals *signals, pid_t command)
{
    struct signalfd_siginfo info;

    while (read(signals->fd, &info, sizeof info) == sizeof info) {
        if (asks_to_stop((int)info.ssi_signo)) {
            signals->stop = (int)info.ssi_signo;
            signals->from_terminal = info.ssi_code > 0;
        }
        if (command && is_for_us_alone(&info, command))
            kill(command, (int)info.ssi_signo);
    }
}

void signals_end_like(const struct signals *signals, int status)
{
    if (signals->stop != SIGINT || !signals->from_terminal || status != BY_SIGNAL + SIGINT)
        return;
    raise(SIGINT);
    sigprocmask(SIG_SETMASK, &signals->first_mask, NULL);
}

static int check_file(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return -errno;
    return S_ISDIR(status.st_mode) ? -EISDIR : access(path, X_OK) < 0 ? -errno : 0;
}

static int fail_to_run(const char *name, int code, struct metric_error *err)
{
    return metric_fail(err, code, "cannot run %s: %s", name,
                       code == -ENOENT && !strchr(name, '/') ? "command not found" : metric_strerror(code));
}

int command_check(const char *name, struct metric_error *err)
{
    const char *folders = getenv("PATH");
    int rc = strchr(name, '/') ? check_file(name) : -ENOENT;

    for (const char *at = folders ? folders : "/bin:/usr/bin"; rc < 0 && !strchr(name, '/'); at++) {
        size_t length = strcspn(at, ":");
        char *path = metric_format("%.*s/%s", length ? (int)length : 1, length ? at : ".", name);
        int outcome = check_file(path);

        rc = outcome == 0 || (outcome == -EACCES && access(path, F_OK) == 0) ? outcome : rc;
        free(path);
        if (!*(at += length))
            break;
    }
    return rc < 0 ? fail_to_run(name, rc, err) : 0;
}

int command_failure_status(int code)
{
    return code == -ENOENT ? NOT_FOUND : CANNOT_RUN;
}

static _Noreturn void run_child(int gate, char **words, const struct signals *signals)
{
    char go;

    if (read(gate, &go, 1) != 1)
        _exit(CANNOT_RUN);
    sigaction(SIGCHLD, &signals->first_on_child, NULL);
    sigprocmask(SIG_SETMASK, &signals->first_mask, NULL);
    execvp(words[0], words);

    int code = -errno;
    send(gate, &code, sizeof code, MSG_NOSIGNAL);
    _exit(command_failure_status(code));
}

int command_prepare(struct command *command, char **words, const struct signals *signals, struct metric_error *err)
{
    int ends[2];

    /* Servers that detach themselves then stay our descendants. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return metric_fail_errno(err, "cannot start %s", words[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], words, signals);
    }
    int rc = pid < 0 ? metric_fail_errno(err, "cannot start %s", words[0]) : 0;
    close(ends[1]);
    if (rc < 0)
        close(ends[0]);
    else
        *command = (struct command){pid, ends[0]};
    return rc;
}

int command_release(struct command *command, const char *name, struct metric_error *err)
{
    int code = 0;

    send(command->gate, "", 1, MSG_NOSIGNAL);
    bool failed = recv(command->gate, &code, sizeof code, 0) == sizeof code;
    close(command->gate);
    command->gate = -1;
    if (failed && code == -ENOENT)
        return metric_fail(err, code, "cannot run %s: its interpreter is missing", name);
    return failed ? fail_to_run(name, code, err) : 0;
}

bool command_has_ended(const struct command *command)
{
    for (;;) {
        siginfo_t info = {0};

        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == command->pid)
            return true;
        if (info.si_pid == 0)
            return false;
        waitpid(info.si_pid, NULL, 0);
    }
}

int command_finish(struct command *command, int *signal_number)
{
    int status = 0;

    if (command->gate >= 0)
        close(command->gate);
    waitpid(command->pid, &status, 0);
    *signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return WIFSIGNALED(status) ? BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

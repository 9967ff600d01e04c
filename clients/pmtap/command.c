/* The command. It stays in our process group, so the terminal and job control work as without us. */
#include "command.h"

#include <errno.h>
#include <metric/memory.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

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
    /* It comes first, since what is younger than the command counts as its orphan. */
    witness_start(&command->witness, words);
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
        *command = (struct command){pid, ends[0], command->witness};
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

bool command_has_ended(struct command *command)
{
    for (;;) {
        siginfo_t info = {0};

        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == command->pid)
            return true;
        if (info.si_pid == 0)
            return false;
        waitpid(info.si_pid, NULL, 0);
        if (info.si_pid == command->witness.pid)
            command->witness.pid = 0;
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

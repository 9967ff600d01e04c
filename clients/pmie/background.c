/* Logging to a file, and leaving the terminal.
 *
 * The fork must come before any thread is started, and so before pmie knows whether its rules are right or what its
 * sources are. The parent therefore stays until the child says that it has started, and the two end together if that
 * is never said. */
#include "pmie.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void await_child(pid_t child, int ready_fd)
{
    char ready;
    int status;

    if (read(ready_fd, &ready, 1) == 1)
        _exit(0);
    if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
        _exit(1);
    _exit(WEXITSTATUS(status));
}

int background_begin(int *ready_fd, struct metric_error *err)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

    if (child < 0)
        return metric_fail_errno(err, "cannot go into the background");
    if (child > 0) {
        close(ends[1]);
        await_child(child, ends[0]);
    }
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    close(ends[0]);
    *ready_fd = ends[1];
    return 0;
}

void background_ready(int ready_fd)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
    if (write(ready_fd, "", 1) < 0)
        perror("pmie: cannot tell its parent that it has started");
    close(ready_fd);
}

int redirect_output(const char *path, struct metric_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0640);

    if (fd < 0)
        return metric_fail_errno(err, "log file %s", path);
    fflush(stdout);
    dup2(fd, STDOUT_FILENO);
    dup2(fd, STDERR_FILENO);
    close(fd);
    return 0;
}

/* Logging to a file, and leaving the terminal. */
#include "pmie.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int background_begin(int *ready_fd, struct metric_error *err)
{
    int ends[2];
    char ready;

    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0)
        return metric_fail_errno(err, "cannot go into the background");
    close(ends[child ? 1 : 0]);
    if (child)
        _exit(read(ends[0], &ready, 1) != 1);
    *ready_fd = ends[1];
    return 0;
}

void background_ready(int ready_fd)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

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

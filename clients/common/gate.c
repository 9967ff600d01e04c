/* The gate is a pair of sockets. The parent sends one byte to open it. The child sends an errno back if its exec fails;
 * if that succeeds, it closes the child's end, and the parent reads nothing. */
#include "gate.h"

#include <assert.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

pid_t gate_fork(struct gate *gate, const char *name, struct metric_error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return metric_fail_errno(err, "cannot start %s", name);

    pid_t pid = fork();
    if (pid < 0) {
        metric_fail_errno(err, "cannot start %s", name);
        close(ends[0]);
        close(ends[1]);
        return err->code;
    }
    int own = pid == 0 ? 1 : 0;

    close(ends[1 - own]);
    *gate = (struct gate){pid, ends[own]};
    return pid;
}

void gate_wait(const struct gate *gate)
{
    char byte;

    if (TEMP_FAILURE_RETRY(recv(gate->socket, &byte, 1, 0)) != 1)
        _exit(CANNOT_RUN);
}

int gate_exec(const struct gate *gate, const char *program, char *const *words)
{
    execvp(program, words);

    int code = -errno;
    send(gate->socket, &code, sizeof code, MSG_NOSIGNAL);
    return gate_failure_status(code);
}

void gate_open(struct gate *gate)
{
    assert(gate->pid > 0 && gate->socket >= 0 && !gate->opened);
    send(gate->socket, "", 1, MSG_NOSIGNAL);
    gate->opened = true;
}

int gate_check_exec(const struct gate *gate, const char *name, struct metric_error *err)
{
    int code;

    assert(gate->opened);
    if (TEMP_FAILURE_RETRY(recv(gate->socket, &code, sizeof code, 0)) != sizeof code)
        return 0;
    /* Callers have found the program before they fork, so what is missing is the one that would run it. */
    if (code == -ENOENT)
        return metric_fail(err, code, "cannot run %s: its interpreter is missing", name);
    return metric_fail(err, code, "cannot run %s: %s", name, metric_strerror(code));
}

void gate_close(struct gate *gate)
{
    if (gate->pid > 0 && gate->socket >= 0)
        close(gate->socket);
    gate->socket = -1;
}

int gate_failure_status(int code)
{
    return code == -ENOENT ? NOT_FOUND : CANNOT_RUN;
}

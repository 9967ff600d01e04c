/* Starting and stopping a script's process. */
#include "process.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/capability.h>
#include <metric/time.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SCRIPT_FD = 3, SPARE_FD = 10 };

/* The package lies beside the agents' folder, so a script finds the one that matches this agent. */
static const char *python_path(struct metric_arena *arena)
{
    static const char anchor;
    const char *rest = getenv("PYTHONPATH");
    Dl_info info;
    char *self = dladdr(&anchor, &info) ? realpath(info.dli_fname, NULL) : NULL;
    const char *path = metric_arena_format(arena, "PYTHONPATH=%s/python", self ? dirname(dirname(self)) : "");

    free(self);
    return rest && *rest ? metric_arena_format(arena, "%s:%s", path, rest) : path;
}

static const char **make_environment(struct metric_arena *arena)
{
    size_t count = 0, kept = 0;

    while (environ[count])
        count++;
    const char **variables = metric_arena_alloc(arena, count + 3, sizeof *variables);
    variables[kept++] = python_path(arena);
    variables[kept++] = metric_arena_format(arena, "METRICD_AGENT_FD=%d", SCRIPT_FD);
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "PYTHONPATH=", 11) != 0 && strncmp(environ[i], "METRICD_AGENT_FD=", 17) != 0)
            variables[kept++] = environ[i];
    return variables;
}

static const char **make_arguments(const struct script_command *command, struct metric_arena *arena)
{
    const char *first[] = {command->interpreter, "-uB", command->file}; /* unbuffered, and it leaves no .pyc files */
    const char **words = metric_arena_alloc(arena, METRIC_COUNT(first) + command->arguments.count + 1, sizeof *words);

    memcpy(words, first, sizeof first);
    for (size_t i = 0; i < command->arguments.count; i++)
        words[METRIC_COUNT(first) + i] = command->arguments.items[i].text;
    return words;
}

/* Running a program would lose the capabilities that the configuration gave this agent, which are for its scripts. */
static void pass_on_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

    if (geteuid() == 0 || syscall(SYS_capget, &header, sets) < 0 || !(sets[0].permitted | sets[1].permitted))
        return;
    for (size_t i = 0; i < METRIC_COUNT(sets); i++)
        sets[i].inheritable = sets[i].permitted;
    syscall(SYS_capset, &header, sets);
    for (unsigned bit = 0; bit < 64; bit++)
        if (sets[CAP_TO_INDEX(bit)].permitted & (1U << (bit % 32)))
            prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, bit, 0, 0);
}

/* The parent has other threads, so this makes only system calls. */
static _Noreturn void become_script(const char **words, const char **variables, int socket, int output, pid_t parent)
{
    static const char failure[] = "the interpreter cannot be run\n";
    sigset_t none;

    setsid();
    pass_on_capabilities();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) /* it ended before the line above took effect */
        _exit(126);
    /* Either may have one of the numbers that are about to be replaced. */
    socket = fcntl(socket, F_DUPFD, SPARE_FD);
    output = fcntl(output, F_DUPFD, SPARE_FD);
    int nothing = open("/dev/null", O_RDONLY);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 ||
        dup2(socket, SCRIPT_FD) < 0)
        _exit(126);
    close_range(SCRIPT_FD + 1, ~0U, 0);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(words[0], (char **)words, (char **)variables);
    _exit(write(STDERR_FILENO, failure, sizeof failure - 1) < 0 ? 126 : 127);
}

/* End 0 of each pair is ours, and does not block. */
static bool open_channels(int sockets[2], int output[2])
{
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0 || pipe2(output, O_CLOEXEC) < 0)
        return false;
    return fcntl(sockets[0], F_SETFL, O_NONBLOCK) == 0 && fcntl(output[0], F_SETFL, O_NONBLOCK) == 0;
}

int process_start(struct script_process *process, const struct script_command *command, struct metric_error *err)
{
    struct metric_arena arena = {0};
    const char **words = make_arguments(command, &arena);
    const char **variables = make_environment(&arena);
    int sockets[2] = {-1, -1};
    int output[2] = {-1, -1};
    pid_t parent = getpid();
    int rc = 0;

    pid_t pid = open_channels(sockets, output) ? fork() : -1;
    if (pid == 0)
        become_script(words, variables, sockets[1], output[1], parent);
    if (pid > 0) {
        *process = (struct script_process){pid, sockets[0], output[0]};
    } else {
        rc = metric_fail_errno(err, "cannot start its process");
        *process = (struct script_process){0, -1, -1};
        close(sockets[0]);
        close(output[0]);
    }
    close(sockets[1]);
    close(output[1]);
    metric_arena_free(&arena);
    return rc;
}

/* Waits until the process ends or the deadline passes, without reaping it. False if it is no child of ours any more. */
static bool await_end(pid_t pid, int64_t deadline)
{
    for (;;) {
        siginfo_t ended = {0};

        if (waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0)
            return false;
        if (ended.si_pid || metric_time_monotonic() >= deadline)
            return true;
        usleep(2000);
    }
}

int process_stop(struct script_process *process, int64_t time_limit)
{
    int status = 0;

    assert(process->pid > 0); /* or the signal would go to our own group */
    close(process->socket);
    /* It is reaped last, so that its number cannot yet be another's. */
    if (await_end(process->pid, metric_time_monotonic() + time_limit)) {
        kill(-process->pid, SIGKILL);
        kill(process->pid, SIGKILL); /* it may not have made its group yet */
        waitpid(process->pid, &status, 0);
    }
    process->pid = 0;
    process->socket = -1;
    return status;
}

/* Starting and stopping a script's process. */
#include "process.h"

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
    const char *path = metric_arena_format(arena, "PYTHONPATH=%s/python%s%s", self ? dirname(dirname(self)) : "",
                                           rest && *rest ? ":" : "", rest ? rest : "");

    free(self);
    return path;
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

static const char **make_arguments(const struct command *command, struct metric_arena *arena)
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
        if (sets[bit / 32].permitted >> bit % 32 & 1)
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
    socket = fcntl(socket, F_DUPFD, SPARE_FD);
    output = fcntl(output, F_DUPFD, SPARE_FD);
    if (getppid() != parent || dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0 || dup2(socket, SCRIPT_FD) < 0)
        _exit(126);
    close_range(SCRIPT_FD + 1, ~0U, 0);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(words[0], (char **)words, (char **)variables);
    _exit(write(STDERR_FILENO, failure, sizeof failure - 1) < 0 ? 126 : 127);
}

int process_start(struct process *process, const struct command *command, struct metric_error *err)
{
    struct metric_arena arena = {0};
    const char **words = make_arguments(command, &arena), **variables = make_environment(&arena);
    int sockets[2] = {-1, -1}, output[2] = {-1, -1};
    pid_t parent = getpid(), pid = -1;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 && pipe2(output, O_CLOEXEC) == 0 &&
        fcntl(sockets[0], F_SETFL, O_NONBLOCK) == 0 && fcntl(output[0], F_SETFL, O_NONBLOCK) == 0)
        pid = fork();
    if (pid == 0)
        become_script(words, variables, sockets[1], output[1], parent);
    int rc = pid < 0 ? metric_fail_errno(err, "cannot start its process") : 0;
    for (int end = pid < 0 ? 0 : 1; end < 2; end++) {
        close(sockets[end]);
        close(output[end]);
    }
    metric_arena_free(&arena);
    *process = pid < 0 ? (struct process){0, -1, -1} : (struct process){pid, sockets[0], output[0]};
    return rc;
}

int process_stop(struct process *process, int64_t patience)
{
    int64_t deadline = metric_time_monotonic() + patience;
    siginfo_t ended = {0};
    int status = 0, rc;

    close(process->socket);
    /* It is reaped last, so that its number cannot yet be another's. */
    while ((rc = waitid(P_PID, (id_t)process->pid, &ended, WEXITED | WNOHANG | WNOWAIT)) == 0 && !ended.si_pid &&
           metric_time_monotonic() < deadline)
        usleep(2000);
    if (rc == 0) {
        kill(-process->pid, SIGKILL);
        kill(process->pid, SIGKILL); /* it may not have made its group yet */
        waitpid(process->pid, &status, 0);
    }
    process->pid = 0;
    process->socket = -1;
    return status;
}

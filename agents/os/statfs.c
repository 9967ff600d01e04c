/* statfs in helper processes. A thread would not do: one that waits for a dead FUSE server cannot be killed, and
 * would keep its whole process from ending. */
#include "statfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct statfs_question {
    bool only_mounted;
    char path[PATH_MAX];
};

struct statfs_answer {
    int code;
    struct statfs result;
};

int os_statfs(const char *path, bool only_mounted, struct statfs *result)
{
    struct statx about;

    if (only_mounted) {
        bool exists = statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, 0, &about) == 0;

        if (!exists || !(about.stx_attributes & STATX_ATTR_MOUNT_ROOT))
            return -ENOENT;
    }
    return statfs(path, result) < 0 ? -errno : 0;
}

/* Runs after a fork in a process with threads, so it makes system calls and nothing else. */
static _Noreturn void serve(int socket)
{
    struct statfs_question question;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "metricd-statfs");
    if (dup2(socket, 0) < 0)
        _exit(1);
    if (close_range(1, ~0U, 0) < 0)
        for (long fd = sysconf(_SC_OPEN_MAX); fd > 0; fd--)
            close(fd);
    while (recv(0, &question, sizeof(question), 0) > 0) {
        struct statfs_answer answer = {0};

        answer.code = os_statfs(question.path, question.only_mounted, &answer.result);
        send(0, &answer, sizeof(answer), MSG_NOSIGNAL);
    }
    _exit(0);
}

static int start(struct statfs_helper *helper)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    pid_t pid = fork();
    if (pid == 0)
        serve(ends[1]);
    int rc = pid < 0 ? -errno : 0;
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *helper = (struct statfs_helper){pid, ends[0]};
    return rc;
}

/* One that is stuck cannot be waited for. It ends when its file system answers or is torn down. */
static void stop(struct statfs_helper *helper)
{
    if (waitpid(helper->pid, NULL, WNOHANG) == 0) {
        kill(helper->pid, SIGKILL);
        if (!helper->stuck_on)
            waitpid(helper->pid, NULL, 0);
    }
    close(helper->socket);
    free(helper->stuck_on);
    *helper = (struct statfs_helper){0};
}

static bool has_answered(const struct statfs_helper *helper, int64_t time_limit)
{
    struct pollfd wanted = {helper->socket, POLLIN};

    return poll(&wanted, 1, time_limit / METRIC_MILLISECOND) > 0;
}

/* Sets `chosen` to a helper that is free or not yet started, unless one is still waiting for this path. */
static int choose(struct statfs_helpers *helpers, const char *path, struct statfs_helper **chosen)
{
    *chosen = NULL;
    for (struct statfs_helper *helper = helpers->all; helper < helpers->all + STATFS_MAX_HELPERS; helper++) {
        if (helper->stuck_on && has_answered(helper, 0)) {
            free(helper->stuck_on);
            helper->stuck_on = NULL;
            stop(helper);
        }
        if (helper->stuck_on && strcmp(helper->stuck_on, path) == 0)
            return -ETIMEDOUT;
        if (!helper->stuck_on && (!*chosen || helper->pid))
            *chosen = helper;
    }
    return *chosen ? 0 : -EAGAIN;
}

int os_statfs_timed(struct statfs_helpers *helpers, const char *path, bool only_mounted, int64_t time_limit,
                    struct statfs *result)
{
    struct statfs_question question = {only_mounted};
    struct statfs_helper *helper;
    struct statfs_answer answer;
    size_t size = strlen(path) + 1;

    if (size > sizeof(question.path))
        return -ENAMETOOLONG;
    memcpy(question.path, path, size);
    int rc = choose(helpers, path, &helper);
    if (rc == 0 && !helper->pid)
        rc = start(helper);
    if (rc < 0)
        return rc;
    bool sent = send(helper->socket, &question, offsetof(struct statfs_question, path) + size, MSG_NOSIGNAL) > 0;
    if (sent && !has_answered(helper, time_limit)) {
        helper->stuck_on = metric_strdup(path);
        return -ETIMEDOUT;
    }
    if (!sent || recv(helper->socket, &answer, sizeof(answer), 0) != sizeof(answer)) {
        stop(helper);
        return -EPIPE;
    }
    *result = answer.result;
    return answer.code;
}

void os_statfs_close(void *helpers)
{
    struct statfs_helper *all = ((struct statfs_helpers *)helpers)->all;

    for (size_t i = 0; i < STATFS_MAX_HELPERS; i++)
        if (all[i].pid)
            stop(&all[i]);
}

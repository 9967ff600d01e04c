/* The launcher, and the daemon's end of its socket. */
#include "launcher.h"

#include "children.h"
#include "log.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A little longer than it waits for its own children to leave. */
static const int64_t time_to_stop = 4 * METRIC_SECOND;
enum { WAKE_PERIOD_MS = 100 };

struct order {
    enum { CHECK, COMMIT, LAUNCH } kind;
    char agent[64];
};

union passed_fd {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

struct launcher_state {
    int socket;
    const char *path;
    struct metric_settings *current, *checked;
    struct children children;
};

static void send_verdict(struct launcher_state *state, struct config_verdict verdict)
{
    if (verdict.error.code) {
        metricd_settings_unref(state->checked);
        state->checked = NULL;
    }
    send(state->socket, &verdict, sizeof verdict, MSG_NOSIGNAL);
}

static void carry_out(struct launcher_state *state, const struct order *order, int fd)
{
    struct config_verdict verdict = {0};

    if (order->kind == CHECK) {
        metricd_settings_unref(state->checked);
        state->checked = NULL;
        if (metricd_settings_open(&state->checked, state->path, &verdict.error) == 0)
            verdict = check_settings(state->checked, false);
        send_verdict(state, verdict);
    } else if (order->kind == COMMIT && state->checked) {
        metricd_settings_unref(state->current);
        state->current = state->checked;
        state->checked = NULL;
        children_dismiss_unlisted(&state->children, state->current);
    } else if (order->kind == LAUNCH && state->current && fd >= 0) {
        children_start(&state->children, state->current, order->agent, fd);
    }
}

/* False when the daemon has gone. */
static bool take_order(struct launcher_state *state)
{
    struct order order;
    union passed_fd control;
    struct msghdr message = {.msg_iov = &(struct iovec){&order, sizeof order},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    int fd = -1;

    if (recvmsg(state->socket, &message, MSG_CMSG_CLOEXEC) != sizeof order)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    order.agent[sizeof order.agent - 1] = '\0';
    carry_out(state, &order, fd);
    if (fd >= 0)
        close(fd);
    return true;
}

static _Noreturn void serve(struct launcher_state state)
{
    struct signalfd_siginfo unused;
    sigset_t child_ended;

    /* Signals to the whole group are for the daemon; the launcher follows it. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child_ended, NULL);
    prctl(PR_SET_NAME, "metricd-launch");
    prctl(PR_SET_PDEATHSIG, SIGCONT); /* so that it cleans up after a killed daemon, even if it was stopped */
    close_all_but(state.socket);
    send_verdict(&state, check_settings(state.checked, false));

    struct pollfd fds[] = {{state.socket, POLLIN}, {signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN}};
    for (;;) {
        int wait_ms = children_tend(&state.children);

        if (fds[0].fd < 0 && wait_ms < 0)
            _exit(0);
        poll(fds, METRIC_COUNT(fds), wait_ms);
        while (read(fds[1].fd, &unused, sizeof unused) > 0)
            continue;
        if (fds[0].revents && !take_order(&state)) {
            fds[0].fd = -1;
            children_dismiss_unlisted(&state.children, NULL);
        }
    }
}

int launcher_start(struct launcher *launcher, const char *path, struct metric_settings *settings,
                   struct metric_error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return metric_fail_errno(err, "cannot start the launcher");
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        serve((struct launcher_state){ends[1], path, .checked = settings});
    }
    int rc = pid < 0 ? metric_fail_errno(err, "cannot start the launcher") : 0;
    close(ends[1]);
    *launcher = (struct launcher){pid, ends[0], .verdicts_owed = 1};
    return rc;
}

/* This is allowed even after the daemon has given up root, since the two share a session. */
void launcher_wake(const struct launcher *launcher)
{
    if (launcher->pid > 0)
        kill(launcher->pid, SIGCONT);
}

/* Waits, but not for long, until it has sent something or ended. */
static bool wake_and_wait(const struct launcher *launcher)
{
    launcher_wake(launcher);
    return poll(&(struct pollfd){launcher->socket, POLLIN}, 1, WAKE_PERIOD_MS) > 0;
}

/* Its end of the socket closes only when it exits. */
static bool wait_for_exit(const struct launcher *launcher)
{
    int64_t deadline = metric_time_monotonic() + time_to_stop;
    struct config_verdict unwanted;

    while (metric_time_monotonic() < deadline)
        if (wake_and_wait(launcher) && recv(launcher->socket, &unwanted, sizeof unwanted, MSG_DONTWAIT) <= 0)
            return true;
    return false;
}

void launcher_stop(struct launcher *launcher)
{
    if (launcher->pid <= 0)
        return;
    shutdown(launcher->socket, SHUT_WR);
    if (wait_for_exit(launcher))
        waitpid(launcher->pid, NULL, 0);
    else if (kill(launcher->pid, SIGKILL) == 0)
        log_line("the launcher does not answer, and was killed");
    else
        log_line("the launcher does not answer; it will end, with its agents, when it next runs");
    close(launcher->socket);
    launcher->pid = 0;
}

static int give_order(struct launcher *launcher, struct order order, int fd, struct metric_error *err)
{
    union passed_fd control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&order, sizeof order}, .msg_iovlen = 1};

    if (fd >= 0) {
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    launcher_wake(launcher);
    if (sendmsg(launcher->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return metric_fail_errno(err, "the launcher does not answer, so metricd needs a restart");
    return 0;
}

int launcher_check(struct launcher *launcher, struct metric_error *err)
{
    if (give_order(launcher, (struct order){CHECK}, -1, err) < 0)
        return err->code;
    launcher->verdicts_owed++;
    return 0;
}

int launcher_verdict(struct launcher *launcher, struct config_verdict *verdict, struct metric_error *err)
{
    while (!wake_and_wait(launcher))
        continue;
    if (recv(launcher->socket, verdict, sizeof *verdict, 0) != sizeof *verdict) {
        launcher->verdicts_owed = 0;
        return metric_fail(err, -ECHILD, "the launcher has ended; restart metricd to isolate agents or to reload");
    }
    launcher->verdicts_owed--;
    return 0;
}

void launcher_commit(struct launcher *launcher)
{
    struct metric_error reported_by_the_next_launch;

    give_order(launcher, (struct order){COMMIT}, -1, &reported_by_the_next_launch);
}

int launcher_launch(struct launcher *launcher, const char *agent, int fd, struct metric_error *err)
{
    struct order order = {LAUNCH};

    snprintf(order.agent, sizeof order.agent, "%s", agent);
    return give_order(launcher, order, fd, err);
}

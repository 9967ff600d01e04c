/* Starting, reaping and killing isolated agents. */
#include "children.h"

#include "check.h"
#include "log.h"
#include "privilege.h"

#include <errno.h>
#include <metric-private/server.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_CHILDREN = 4 * METRIC_MOST_AGENTS, SECONDS_TO_OBEY = 3 };

/* A little longer than a child waits for its own agent to close. */
static const int64_t time_to_leave = 2500 * METRIC_MILLISECOND;

static timer_t second_sigterm;

static void put_off_sigterm(int number)
{
    (void)number;
    timer_settime(second_sigterm, 0, &(struct itimerspec){.it_value.tv_sec = SECONDS_TO_OBEY}, NULL);
}

/* A SIGTERM to the whole group or service reaches the daemon too, which then closes its agents in good order. So one
 * takes effect here only if that has not happened a little later. */
static void catch_sigterm(void)
{
    struct sigevent again = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTERM};

    if (timer_create(CLOCK_MONOTONIC, &again, &second_sigterm) == 0)
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = put_off_sigterm, .sa_flags = SA_RESETHAND | SA_RESTART},
                  NULL);
    else
        signal(SIGTERM, SIG_DFL);
}

static _Noreturn void run_agent(const struct metric_settings *settings, const struct metric_agent_settings *agent,
                                int fd, pid_t launcher)
{
    struct privilege privilege;
    struct metric_solo *solo = NULL;
    struct metric_error err;
    char title[16];
    sigset_t none;

    close_all_but(fd);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    catch_sigterm();
    snprintf(title, sizeof title, "md-%.12s", agent->name);
    prctl(PR_SET_NAME, title);

    int rc = privilege_find(&privilege, settings, agent, &err);
    if (rc == 0)
        rc = privilege_assume(&privilege, &err);
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* only now, since a change of user clears it */
    if (getppid() != launcher)
        _exit(1);
    if (rc == 0 && metricd_solo_open(&solo, settings, agent->name, fd, log_line, &err) == 0) {
        metricd_solo_run(solo);
        _exit(0);
    }
    log_printf("agent %s: %s", agent->name, err.text);
    _exit(1);
}

static void dismiss(struct agent_process *child)
{
    if (!child->kill_at)
        child->kill_at = metric_time_monotonic() + time_to_leave;
}

void children_start(struct children *children, const struct metric_settings *settings, const char *agent, int fd)
{
    const struct metric_agent_settings *listed = metricd_settings_agent(settings, agent);
    pid_t launcher = getpid();

    if (!listed || children->running.count == MOST_CHILDREN)
        return;
    for (size_t i = 0; i < children->running.count; i++)
        if (strcmp(children->running.items[i].agent, agent) == 0)
            dismiss(&children->running.items[i]);

    struct agent_process child = {fork()};
    if (child.pid == 0)
        run_agent(settings, listed, fd, launcher);
    snprintf(child.agent, sizeof child.agent, "%s", agent);
    if (child.pid < 0)
        log_printf("agent %s: cannot start its process: %s", agent, metric_strerror(-errno));
    else
        METRIC_PUSH(children->running, child);
}

void children_dismiss_unlisted(struct children *children, const struct metric_settings *settings)
{
    for (size_t i = 0; i < children->running.count; i++) {
        struct agent_process *child = &children->running.items[i];
        const struct metric_agent_settings *listed = settings ? metricd_settings_agent(settings, child->agent) : NULL;

        if (!listed || (listed->isolate_given && !listed->isolate))
            dismiss(child);
    }
}

static void reap(struct children *children, pid_t pid, int status)
{
    for (size_t i = 0; i < children->running.count; i++) {
        struct agent_process *child = &children->running.items[i];

        if (child->pid != pid)
            continue;
        if (WIFSIGNALED(status))
            log_printf("agent %s: process %d was ended by signal %d (%s)", child->agent, pid, WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
        else if (WEXITSTATUS(status) != 0)
            log_printf("agent %s: process %d exited with status %d", child->agent, pid, WEXITSTATUS(status));
        *child = children->running.items[--children->running.count];
    }
}

int children_tend(struct children *children)
{
    int64_t now = metric_time_monotonic(), first = METRIC_NEVER;
    int status;

    for (pid_t pid = waitpid(-1, &status, WNOHANG); pid > 0; pid = waitpid(-1, &status, WNOHANG))
        reap(children, pid, status);
    for (size_t i = 0; i < children->running.count; i++) {
        struct agent_process *child = &children->running.items[i];

        if (child->kill_at && child->kill_at <= now) {
            kill(child->pid, SIGKILL);
            child->kill_at = METRIC_NEVER; /* and it is not waited for: it may be stuck in the kernel */
        }
        if (child->kill_at && child->kill_at < first)
            first = child->kill_at;
    }
    return first == METRIC_NEVER ? -1 : (int)((first - now) / METRIC_MILLISECOND) + 1;
}

/* Checking a configuration. */
#include "check.h"

#include "gate.h"
#include "privilege.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS_TO_CHECK = 10 };

struct agent_check {
    struct metric_error error;
    bool isolate;
};

void close_all_but(int kept)
{
    if (kept > 3)
        close_range(3, (unsigned)kept - 1, 0);
    close_range((unsigned)kept + 1, ~0U, 0);
}

static _Noreturn void check_in_child(const struct metric_settings *settings, const struct metric_agent_settings *agent,
                                     const struct privilege *privilege, int report)
{
    struct agent_check finding = {0};

    close_all_but(report);
    int rc = privilege ? privilege_assume(privilege, &finding.error) : 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* only now, since a change of user clears it */
    if (rc < 0)
        metric_node_fail(agent->node, &finding.error, "agent %s: %s", agent->name, finding.error.text);
    else if (metricd_agent_check(settings, agent, &finding.isolate, &finding.error) == 0)
        finding.error.code = 0;
    _exit(write(report, &finding, sizeof finding) != sizeof finding);
}

static int check_agent(const struct metric_settings *settings, const struct metric_agent_settings *agent, bool dry,
                       enum metric_placement *placement, struct metric_error *err)
{
    struct privilege privilege;
    struct agent_check finding;
    int ends[2];

    if (privilege_find(&privilege, settings, agent, err) < 0)
        return err->code;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return metric_fail_errno(err, "cannot check agent %s", agent->name);
    pid_t child = fork();
    if (child == 0)
        check_in_child(settings, agent, dry && geteuid() != 0 ? NULL : &privilege, ends[1]);
    if (child < 0)
        metric_fail_errno(err, "cannot check agent %s", agent->name);
    close(ends[1]);

    bool in_time = poll(&(struct pollfd){ends[0], POLLIN}, 1, SECONDS_TO_CHECK * 1000) > 0;
    bool reported = in_time && read(ends[0], &finding, sizeof finding) == sizeof finding;
    close(ends[0]);
    if (child < 0)
        return err->code;
    kill(child, SIGKILL);
    waitpid(child, NULL, in_time ? 0 : WNOHANG);
    if (!reported)
        return metric_node_fail(agent->node, err, "agent %s %s while it was being loaded", agent->name,
                                in_time ? "crashed" : "hung");
    finding.error.text[sizeof finding.error.text - 1] = '\0';
    *placement = finding.isolate || agent->isolate ? METRIC_IN_CHILD : METRIC_IN_PROCESS;
    return finding.error.code ? metric_fail(err, finding.error.code, "%s", finding.error.text) : 0;
}

struct config_verdict check_settings(const struct metric_settings *settings, bool dry)
{
    struct config_verdict verdict = {0};
    struct privilege privilege;
    struct access access;
    struct gate gate;
    int rc = privilege_find(&privilege, settings, NULL, &verdict.error);

    if (rc == 0)
        rc = access_read(&access, settings, &verdict.error);
    if (rc == 0)
        access_free(&access);
    for (size_t i = 0; i < settings->agents.count && rc == 0; i++)
        rc = check_agent(settings, &settings->agents.items[i], dry, &verdict.placements[i], &verdict.error);
    if (rc == 0)
        rc = gate_read(&gate, settings, dry, &verdict.error);
    if (rc == 0)
        gate_free(&gate);
    verdict.error.code = rc;
    return verdict;
}

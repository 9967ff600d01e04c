/* Users and capabilities. */
#include "privilege.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { CAPABILITY_BITS = 64 };

static int add_capability(struct privilege *privilege, const struct metric_node *node, struct metric_error *err)
{
    char name[64];
    cap_value_t value;

    snprintf(name, sizeof name, "%s%s", strncasecmp(node->text, "cap_", 4) == 0 ? "" : "cap_", node->text);
    if (strpbrk(name, " ,=+-") || cap_from_name(name, &value) < 0 || value >= CAPABILITY_BITS)
        return metric_node_fail(node, err, "unknown capability \"%s\"; use a name like sys_ptrace", node->text);
    privilege->capabilities |= UINT64_C(1) << value;
    return 0;
}

int privilege_find(struct privilege *privilege, const struct metric_settings *settings,
                   const struct metric_agent_settings *agent, struct metric_error *err)
{
    const struct metric_node *user = agent && agent->user ? metric_node_get(agent->node, "user") : settings->user;

    *privilege = (struct privilege){.uid = geteuid(), .gid = getegid()};
    if (user) {
        const struct passwd *entry = getpwnam(user->text);

        if (!entry)
            return metric_node_fail(user, err, "there is no user \"%s\"", user->text);
        if (entry->pw_uid != privilege->uid)
            *privilege = (struct privilege){user->text, entry->pw_uid, entry->pw_gid, .limited = true};
    }
    if (agent && metric_node_get(agent->node, "capabilities"))
        privilege->limited = true;
    for (size_t i = 0; agent && i < agent->capabilities.count; i++)
        if (add_capability(privilege, &agent->capabilities.items[i], err) < 0)
            return err->code;
    return 0;
}

static int keep_only(uint64_t capabilities, struct metric_error *err)
{
    cap_t set = cap_init();

    for (cap_value_t value = 0; value < CAPABILITY_BITS; value++)
        if (capabilities >> value & 1) {
            cap_set_flag(set, CAP_PERMITTED, 1, &value, CAP_SET);
            cap_set_flag(set, CAP_EFFECTIVE, 1, &value, CAP_SET);
        }
    int rc = cap_set_proc(set) < 0 ? metric_fail_errno(err, "metricd must have a capability to grant it") : 0;
    cap_free(set);
    return rc;
}

int privilege_assume(const struct privilege *privilege, struct metric_error *err)
{
    uid_t uid = privilege->uid;
    gid_t gid = privilege->gid;

    if (!privilege->limited)
        return 0;
    if (privilege->user && geteuid() != 0)
        return metric_fail(err, -EPERM, "metricd must be started as root to become user %s", privilege->user);
    if (privilege->user && (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0 || initgroups(privilege->user, gid) < 0 ||
                            setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0))
        return metric_fail_errno(err, "cannot become user %s", privilege->user);
    /* Or root could get its capabilities back by running any program. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return metric_fail_errno(err, "cannot give up gaining privileges");
    return keep_only(privilege->capabilities, err);
}

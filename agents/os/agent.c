/* The os agent: what Linux tells of itself in /proc and /sys. */
#include "blockdev.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <unistd.h>

// clang-format off
#define TABLES(X) \
    X(load) X(cpu) X(pressure) X(interrupts) X(system) X(logins) X(processors) X(hwmon) \
    X(meminfo) X(vmstat) X(numa) X(zones) X(slabs) X(swap) X(zfs) X(ipc) \
    X(disk) X(disk_details) X(filesys) X(adapters) X(nfs) \
    X(netdev) X(link) X(ip) X(icmp) X(tcp) X(mptcp) X(sockstat) X(softnet) X(kernel_tables) \
    X(process) X(cgroup) X(cgroup_v1) X(dmcache)
// clang-format on

#define DECLARE(name) extern const struct os_table os_##name##_table;
#define LIST(name) &os_##name##_table,
TABLES(DECLARE)
static const struct os_table *const tables[] = {TABLES(LIST)};

static const struct metric_setting settings[] = {
    {"root", METRIC_SET_PATH, offsetof(struct os, root)},
    {"clock_ticks", METRIC_SET_NUMBER, offsetof(struct os, clock_ticks), .least = 1, .most = 1000000},
    {"page_size", METRIC_SET_SIZE, offsetof(struct os, page_size), .least = 1024, .most = 1 << 30},
    {"dm_status_file", METRIC_SET_PATH, offsetof(struct os, dm_status_file)},
    {"init_mounts", METRIC_SET_BOOL, offsetof(struct os, init_mounts)},
    {"kept_files", METRIC_SET_NUMBER, offsetof(struct os, kept_files), .most = 1000000},
    {0},
};

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    struct os *os = metric_agent_state(agent);

    os->disks = metric_alloc(1, sizeof(*os->disks));
    os->root = "/";
    os->clock_ticks = sysconf(_SC_CLK_TCK);
    os->page_size = sysconf(_SC_PAGESIZE);
    os->kept_files = 32768;
    if (metric_node_bind(config, settings, os, err) < 0)
        return err->code;
    if (os->page_size & (os->page_size - 1))
        return metric_node_fail(metric_node_get(config, "page_size"), err, "page_size must be a power of two");
    metric_agent_set_root(agent, os->root);
    os->root = metric_agent_root(agent);
    for (size_t i = 0; i < METRIC_COUNT(tables); i++)
        if (metric_agent_add_table(agent, tables[i]->rows, tables[i]->count, err) < 0)
            return err->code;
    return 0;
}

static int check_root(const struct os *os, struct metric_error *err)
{
    char *inside = metric_format("%s/.", os->root);
    int rc = access(inside, X_OK) < 0 ? metric_fail_errno(err, "root %s", os->root) : 0;

    free(inside);
    return rc;
}

static bool has_live_proc(const struct os *os)
{
    char *proc = metric_format("%s/proc", os->root);
    struct statfs about;
    bool live = statfs(proc, &about) == 0 && about.f_type == PROC_SUPER_MAGIC;

    free(proc);
    return live;
}

static int start(struct metric_agent *agent, struct metric_error *err)
{
    struct os *os = metric_agent_state(agent);

    if (check_root(os, err) < 0)
        return err->code;
    os->live = has_live_proc(os);
    for (size_t i = 0; i < METRIC_COUNT(tables); i++)
        if (tables[i]->discover)
            tables[i]->discover(agent, tables[i]);
    return 0;
}

static void stop(struct metric_agent *agent)
{
    struct os *os = metric_agent_state(agent);

    if (os->disks)
        os_block_close(os->disks);
    free(os->disks);
}

METRIC_AGENT_WITH("os", .state_size = sizeof(struct os), .configure = configure, .open = start, .close = stop);

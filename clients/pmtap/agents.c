/* The configuration of the agents that a run needs. */
#include "pmtap.h"

#include <metric-private/procfs.h>
#include <metric/install.h>

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool agent_is_installed(const char *name)
{
    char *relative = metric_format("agents/%s.so", name), *path = metric_install_path(relative);
    bool installed = access(path, F_OK) == 0;

    free(relative);
    free(path);
    return installed;
}

static void add_text(struct metric_buffer *config, const char *key, const char *text)
{
    metric_buffer_printf(config, "%s: ", key);
    metric_buffer_add_json(config, text);
    metric_buffer_add_text(config, ", ");
}

static void add_node(struct metric_buffer *config, const char *key, const struct request *request)
{
    metric_buffer_printf(config, "%s: [{", key);
    add_text(config, "node", request->node);
    add_text(config, "cookie_file", request->cookie_file);
    if (request->node_port)
        metric_buffer_printf(config, "port: %ld", request->node_port);
    metric_buffer_add_text(config, "}], ");
}

static const char *has_other_mounts(pid_t pid)
{
    struct stat ours, theirs;
    char path[32];

    snprintf(path, sizeof path, "/proc/%u/ns/mnt", metricd_procfs_living_id((uint32_t)pid));
    return stat("/proc/self/ns/mnt", &ours) == 0 && stat(path, &theirs) == 0 && ours.st_ino != theirs.st_ino ? "true"
                                                                                                             : "false";
}

static void add_ruby(struct metric_buffer *config, const struct request *request, pid_t pid, const char *scratch)
{
    metric_buffer_add_text(config, "ruby: {");
    if (request->command) {
        add_text(config, "directory", scratch);
        metric_buffer_add_text(config, "ended: true, containers: false");
    } else {
        metric_buffer_printf(config, "under: %d, containers: %s, ", pid, has_other_mounts(pid));
    }
    if (request->rbtrace) {
        metric_buffer_printf(config, "rbtrace: [{pid: %d, workers: true, ", pid);
        if (scratch)
            add_text(config, "expressions", scratch);
        metric_buffer_add_text(config, "}]");
    }
    metric_buffer_add_text(config, "}, ");
}

static void compose(struct metric_buffer *config, const struct request *request, pid_t pid, const char *scratch)
{
    const struct taps *taps = &request->taps;

    metric_buffer_add_text(config, "agents:\n");
    if (pid) {
        metric_buffer_printf(config, "  process-tap: {timeout: 10s, watch: [{name: target, pid: %d", pid);
        if (request->command)
            metric_buffer_printf(config, ", reaper: %d", getpid());
        metric_buffer_add_text(config, "}]}\n");
    }
    if (taps_find(taps, OF_RUBY | OF_JVM) || request->node) {
        metric_buffer_add_text(config, "  runtime-vm: {timeout: 10s, ");
        if (request->node)
            add_node(config, "erlang", request);
        if (pid && taps_find(taps, OF_RUBY))
            add_ruby(config, request, pid, scratch);
        if (pid && taps_find(taps, OF_JVM))
            metric_buffer_printf(config, "jvm: {under: %d, ended: true, containers: %s}",
                                 request->command ? getpid() : pid, has_other_mounts(pid));
        metric_buffer_add_text(config, "}\n");
    }
    if (taps_find(taps, OF_MNESIA)) {
        metric_buffer_add_text(config, "  db-txn: {timeout: 10s, ");
        add_node(config, "mnesia", request);
        metric_buffer_add_text(config, "}\n");
    }
    if (taps_find(taps, OF_SYSTEM))
        metric_buffer_add_text(config, "  os: {}\n");
}

/* The user wrote no file, so a message names none. */
static void drop_position(struct metric_error *err, const char *path)
{
    const char *at = strstr(err->text, path), *rest = at ? strstr(at, ": ") : NULL;

    if (rest)
        memmove(err->text, rest + 2, strlen(rest + 2) + 1);
}

int agents_open(struct metric_context **out, const struct request *request, pid_t pid, const char *scratch,
                struct metric_error *err)
{
    struct metric_buffer config = {0};
    int fd = memfd_create("agents", MFD_CLOEXEC), rc;
    char path[32];

    compose(&config, request, pid, scratch);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (fd < 0 || write(fd, config.bytes, config.length) != (ssize_t)config.length)
        rc = metric_fail_errno(err, "cannot configure the agents");
    else if ((rc = metric_context_open(out, &(struct metric_origin){METRIC_ORIGIN_LOCAL, path}, 0, err)) < 0)
        drop_position(err, path);
    if (fd >= 0)
        close(fd);
    metric_buffer_free(&config);
    return rc;
}

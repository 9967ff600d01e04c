/* A first look at a process or a node that is already running. */
#include "pmtap.h"

#include <metric-private/procfs.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_MAPS = 1 << 20 };

static bool file_holds(long pid, const char *name, const char *part)
{
    struct metric_buffer text = {0};
    char path[64];

    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    bool holds =
        metricd_procfs_read(AT_FDCWD, path, false, MOST_MAPS, &text) == 0 && strstr(metric_buffer_text(&text), part);
    metric_buffer_free(&text);
    return holds;
}

static bool has_mapped(long pid, const char *part)
{
    return file_holds(metricd_procfs_living_id((uint32_t)pid), "maps", part);
}

static int check_process(long pid, struct metric_error *err)
{
    struct metric_buffer text = {0};
    char path[64];

    if (kill((pid_t)pid, 0) < 0 && errno == ESRCH)
        return metric_fail(err, -ESRCH, "there is no process %ld", pid);
    snprintf(path, sizeof path, "/proc/%ld/status", pid);
    int rc = metricd_procfs_read(AT_FDCWD, path, false, 4096, &text);
    struct metric_span status = metric_span_of(metric_buffer_text(&text));
    if (rc < 0)
        metric_fail(err, rc, "no permission to read /proc/%ld; run pmtap as the user of that process", pid);
    else if (metricd_procfs_number(status, "Tgid") != (uint64_t)pid)
        rc = metric_fail(err, -ESRCH, "%ld is a thread of process %u", pid,
                         (unsigned)metricd_procfs_number(status, "Tgid"));
    else if (strstr(status.start, "\nState:\tZ") && metricd_procfs_number(status, "Threads") <= 1)
        rc = metric_fail(err, -ESRCH, "process %ld has ended", pid);
    metric_buffer_free(&text);
    return rc;
}

static int take_sample(struct request *request, const char *scratch, const char *const *more,
                       struct metric_sample **sample, struct metric_error *err)
{
    struct metric_query query = taps_query(&(struct taps){0}, more, &request->cli.arena);
    struct metric_context *context;

    if (agents_open(&context, request, (pid_t)request->pid, scratch, err) < 0)
        return err->code;
    int rc = metric_context_fetch(context, &query, 0, sample, err);
    metric_context_close(context);
    return rc;
}

static const union metric_datum *first_value(const struct metric_sample *sample, const char *name)
{
    const struct metric_result *result = metric_sample_find(sample, name);

    return result && result->count ? &result->values[0].datum : NULL;
}

static bool is_this_host(const char *node)
{
    const char *at = strchr(node, '@'), *host = at ? at + 1 : "localhost";
    char own[256] = "";

    gethostname(own, sizeof own - 1);
    size_t length = strcspn(own, ".");
    return strcmp(host, "localhost") == 0 || strncmp(host, "127.", 4) == 0 ||
           (strcspn(host, ".") == length && strncmp(host, own, length) == 0);
}

static int inspect_node(struct request *request, const struct metric_sample *sample, struct metric_error *err)
{
    const union metric_datum *pid = first_value(sample, "erlang.pid"), *why = first_value(sample, "erlang.error");

    if (!pid)
        return metric_fail(err, -ECONNREFUSED, "node %s: %s", request->node, why ? why->s : "it does not answer");
    if (!request->pid && is_this_host(request->node) && file_holds((long)pid->u, "comm", "beam"))
        request->pid = (long)pid->u;
    return 0;
}

static int fail_ruby(const struct request *request, const struct metric_sample *sample, struct metric_error *err)
{
    const union metric_datum *why = first_value(sample, "ruby.rbtrace.error");
    long pid = request->pid;

    if (request->rbtrace)
        return metric_fail(err, METRIC_EABSENT, "rbtrace: %s", why ? why->s : "it gave nothing");
    if (!has_mapped(pid, "/"))
        return metric_fail(err, METRIC_EDENIED, "no permission to look into process %ld; run pmtap as its user", pid);
    if (has_mapped(pid, "/rbtrace.so"))
        return metric_fail(err, METRIC_EABSENT,
                           "process %ld has loaded rbtrace, so add --rbtrace; but each sample then ends any sleep of "
                           "its main thread",
                           pid);
    if (has_mapped(pid, "/libruby") || has_mapped(pid, "/bin/ruby"))
        return metric_fail(err, METRIC_EABSENT,
                           "process %ld has not loaded rbtrace; have it do so and add --rbtrace, or start it with "
                           "pmtap -- COMMAND",
                           pid);
    return metric_fail(err, -ENOEXEC, "process %ld is not Ruby", pid);
}

/* A process that has the probe from elsewhere gives what it was started to give. */
static bool can_run(const struct request *request, const struct tap *tap, const struct metric_sample *sample)
{
    if (tap->subject == OF_JVM)
        return first_value(sample, "jvm.running");
    if (tap->subject == OF_RUBY && tap->expression)
        return request->rbtrace && first_value(sample, "ruby.running");
    if (tap->subject == OF_RUBY)
        return first_value(sample, strcmp(tap->name, "objspace") == 0 ? "ruby.objectspace.total" : "ruby.running");
    return tap->subject != OF_PROCESSES || request->pid;
}

static int sift_taps(struct request *request, const struct metric_sample *sample, struct metric_error *err)
{
    struct taps *taps = &request->taps;
    bool told = false;

    for (size_t i = 0; i < taps->count;) {
        const struct tap *tap = &taps->items[i];

        if (can_run(request, tap, sample)) {
            i++;
            continue;
        }
        if (!request->pid)
            metric_fail(err, -ESRCH, "node %s is not a process of this machine", request->node);
        else if (tap->subject == OF_RUBY)
            fail_ruby(request, sample, err);
        else
            metric_fail(err, -ENOEXEC, "process %ld is not a JVM whose file in /tmp/hsperfdata_USER can be read",
                        request->pid);
        if (tap->named || (request->rbtrace && tap->subject == OF_RUBY && !first_value(sample, "ruby.running")))
            return metric_wrap(err, "tap %s cannot run", tap->name);
        if (err->code == METRIC_EABSENT && !told && !first_value(sample, "ruby.running"))
            cli_note(&request->cli, "the Ruby taps cannot run: %s", err->text);
        told |= err->code == METRIC_EABSENT;
        taps_remove(taps, i);
    }
    return 0;
}

int target_inspect(struct request *request, const char *scratch, struct metric_error *err)
{
    const struct taps *taps = &request->taps;
    const char *names[8] = {0}, **next = names;
    struct metric_sample *sample = NULL;

    if (request->pid && check_process(request->pid, err) < 0)
        return err->code;
    if (request->node) {
        *next++ = "erlang.pid";
        *next++ = "erlang.error";
    }
    if (request->pid && taps_find(taps, OF_RUBY)) {
        *next++ = "ruby.running";
        *next++ = "ruby.rbtrace.error";
    }
    if (request->pid && taps_want(taps, "ruby.objectspace"))
        *next++ = "ruby.objectspace.total";
    if (request->pid && taps_find(taps, OF_JVM))
        *next++ = "jvm.running";
    if (next == names)
        return 0;

    int rc = take_sample(request, scratch, names, &sample, err);
    if (rc == 0 && request->node)
        rc = inspect_node(request, sample, err);
    if (rc == 0)
        rc = sift_taps(request, sample, err);
    metric_sample_unref(sample);
    return rc;
}

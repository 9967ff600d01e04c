/* Getting at the program that is to be recorded.
 *
 * pmtap reads nothing itself. It loads the agents that its taps need into its own process, with a configuration that
 * points them at the target. A Ruby that it starts is given a probe through its environment, and reports through
 * files in a scratch folder. A target that is running already gets a first sample, which shows what taps can work on
 * it. */
#include "target.h"

#include "output.h"
#include "record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <metric-private/procfs.h>
#include <metric/install.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The agents */

bool agent_is_installed(const char *name)
{
    char *relative = metric_format("agents/%s.so", name);
    char *path = metric_install_path(relative);
    bool installed = access(path, F_OK) == 0;

    free(relative);
    free(path);
    return installed;
}

static void add_node(struct record_writer *config, const char *key, const struct tap_request *request)
{
    record_begin_list(config, key);
    record_begin_object(config, NULL);
    record_text(config, "node", request->node);
    record_text(config, "cookie_file", request->cookie_file);
    if (request->node_port)
        record_i64(config, "port", request->node_port);
    record_end_object(config);
    record_end_list(config);
}

static bool has_other_mounts(pid_t pid)
{
    struct procfs_path path = metricd_procfs_path(metricd_procfs_living_id((uint32_t)pid), 0, "ns/mnt");
    struct stat ours, theirs;

    if (stat("/proc/self/ns/mnt", &ours) < 0 || stat(path.text, &theirs) < 0)
        return false;
    return ours.st_ino != theirs.st_ino;
}

static void add_ruby(struct record_writer *config, const struct tap_request *request, pid_t pid, const char *scratch)
{
    record_begin_object(config, "ruby");
    if (request->command) {
        record_text(config, "directory", scratch);
        record_bool(config, "ended", true);
        record_bool(config, "containers", false);
    } else {
        record_i64(config, "under", pid);
        record_bool(config, "containers", has_other_mounts(pid));
    }
    if (request->rbtrace) {
        record_begin_list(config, "rbtrace");
        record_begin_object(config, NULL);
        record_i64(config, "pid", pid);
        record_bool(config, "workers", true);
        record_optional_text(config, "expressions", scratch);
        record_end_object(config);
        record_end_list(config);
    }
    record_end_object(config);
}

static void add_jvm(struct record_writer *config, const struct tap_request *request, pid_t pid)
{
    record_begin_object(config, "jvm");
    /* A command's orphans become our children. */
    record_i64(config, "under", request->command ? getpid() : pid);
    record_bool(config, "ended", true);
    record_bool(config, "containers", has_other_mounts(pid));
    record_end_object(config);
}

static void add_watch(struct record_writer *config, const struct tap_request *request, pid_t pid)
{
    record_begin_list(config, "watch");
    record_begin_object(config, NULL);
    record_text(config, "name", "target");
    record_i64(config, "pid", pid);
    if (request->command)
        record_i64(config, "reaper", getpid());
    record_end_object(config);
    record_end_list(config);
}

static void begin_agent(struct record_writer *config, const char *name)
{
    record_begin_object(config, name);
    record_text(config, "timeout", "10s");
}

/* It is JSON, which is YAML too. */
static void write_config(struct record_writer *config, const struct tap_request *request, pid_t pid,
                         const char *scratch)
{
    const struct taps *taps = &request->taps;

    record_begin(config);
    record_begin_object(config, "agents");
    if (pid) {
        begin_agent(config, "process-tap");
        add_watch(config, request, pid);
        record_end_object(config);
    }
    if (taps_find(taps, OF_RUBY | OF_JVM) || request->node) {
        begin_agent(config, "runtime-vm");
        if (request->node)
            add_node(config, "erlang", request);
        if (pid && taps_find(taps, OF_RUBY))
            add_ruby(config, request, pid, scratch);
        if (pid && taps_find(taps, OF_JVM))
            add_jvm(config, request, pid);
        record_end_object(config);
    }
    if (taps_find(taps, OF_MNESIA)) {
        begin_agent(config, "db-txn");
        add_node(config, "mnesia", request);
        record_end_object(config);
    }
    if (taps_find(taps, OF_SYSTEM)) {
        record_begin_object(config, "os");
        record_end_object(config);
    }
    record_end_object(config);
    record_end(config);
}

/* The user wrote no file, so a message names none. */
static void drop_position(struct metric_error *err, const char *path)
{
    const char *at = strstr(err->text, path);
    const char *rest = at ? strstr(at, ": ") : NULL;

    if (rest)
        memmove(err->text, rest + 2, strlen(rest + 2) + 1);
}

int agents_open(struct metric_context **out, const struct tap_request *request, pid_t pid, const char *scratch,
                struct metric_error *err)
{
    struct metric_buffer config = {0};
    int fd = memfd_create("agents", MFD_CLOEXEC);
    char path[32];
    int rc;

    write_config(&(struct record_writer){CLI_JSON, &config}, request, pid, scratch);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (fd < 0 || write(fd, config.bytes, config.length) != (ssize_t)config.length)
        rc = metric_fail_errno(err, "cannot configure the agents");
    else
        rc = metric_context_open(out, &(struct metric_origin){METRIC_ORIGIN_LOCAL, path}, 0, err);
    if (rc < 0)
        drop_position(err, path);
    if (fd >= 0)
        close(fd);
    metric_buffer_free(&config);
    return rc;
}

/* Ruby */

#define PREFIX "pmtap-scratch-"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* A pmtap that was killed leaves its folder, unlocked. A new folder gets some time to be locked. */
static void remove_if_abandoned(const char *path)
{
    enum { SECONDS_TO_LOCK = 60 };
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0) {
        bool is_ours = status.st_uid == geteuid();
        bool is_old = status.st_mtime < time(NULL) - SECONDS_TO_LOCK;

        if (is_ours && is_old && flock(fd, LOCK_EX | LOCK_NB) == 0)
            remove_tree(path);
    }
    close(fd);
}

static void remove_abandoned_folders(const char *parent)
{
    DIR *listing = opendir(parent);

    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        char *path = metric_format("%s/%s", parent, entry->d_name);

        remove_if_abandoned(path);
        free(path);
    }
    closedir(listing);
}

/* A command's probe reports there. A running process only takes expressions from there. */
static bool needs_scratch(const struct tap_request *request)
{
    if (request->command)
        return taps_find(&request->taps, OF_RUBY) != NULL;
    return taps_want(&request->taps, "ruby.expression");
}

static int write_expressions(const struct scratch_folder *scratch, const struct taps *taps, struct metric_error *err)
{
    int rc = 0;

    for (const struct tap *tap = taps->items; rc == 0 && tap < taps->items + taps->count; tap++) {
        if (!tap->expression)
            continue;
        char *path = metric_format("%s/%s.rb", scratch->path, tap->name);
        rc = file_create(path, metric_span_of(tap->expression), err);
        chmod(path, 0644);
        free(path);
    }
    return rc;
}

int scratch_open(struct scratch_folder *scratch, const struct tap_request *request, struct metric_error *err)
{
    const char *parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";

    *scratch = (struct scratch_folder){NULL, -1};
    if (!needs_scratch(request))
        return 0;
    remove_abandoned_folders(parent);
    char *path = metric_format("%s/" PREFIX "XXXXXX", parent);
    if (!mkdtemp(path)) {
        free(path);
        return metric_fail_errno(err, "cannot make a folder in %s for the Ruby taps", parent);
    }
    *scratch = (struct scratch_folder){path, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    flock(scratch->lock, LOCK_SH);
    if (!request->command) /* the process may be another user's */
        chmod(path, 0755);
    return write_expressions(scratch, &request->taps, err);
}

void scratch_close(struct scratch_folder *scratch)
{
    if (!scratch->path)
        return;
    remove_tree(scratch->path);
    close(scratch->lock);
    free(scratch->path);
}

static void extend_variable(const char *variable, const char *separator, const char *more)
{
    const char *old = getenv(variable);
    char *value = old && *old ? metric_format("%s%s%s", old, separator, more) : metric_strdup(more);

    setenv(variable, value, 1);
    free(value);
}

void ruby_set_environment(const struct tap_request *request, const char *scratch)
{
    char *probe = metric_install_path("ruby/metricd_probe.rb");
    char *option = metric_format("-r%s", probe);
    char interval[32];

    /* RUBYOPT has no quoting. */
    if (strpbrk(probe, " \t\n")) {
        extend_variable("RUBYLIB", ":", dirname(probe));
        extend_variable("RUBYOPT", " ", "-rmetricd_probe");
    } else {
        extend_variable("RUBYOPT", " ", option);
    }
    setenv("METRICD_RUBY_DIRECTORY", scratch, 1);
    setenv("METRICD_RUBY_KEEP", "1", 1);
    if (taps_want(&request->taps, "ruby.objectspace"))
        setenv("METRICD_RUBY_OBJECTS", "1", 1);
    if (taps_want(&request->taps, "ruby.expression"))
        setenv("METRICD_RUBY_EXPRESSIONS", scratch, 1);
    if (request->ruby_thread) {
        snprintf(interval, sizeof interval, "%.3f", (double)request->cli.window.interval / METRIC_SECOND);
        setenv("METRICD_RUBY_INTERVAL", interval, 1);
    }
    free(probe);
    free(option);
}

/* A process or a node that is running already */

static bool is_beam(uint32_t pid)
{
    struct metric_buffer name = {0};
    bool found = metricd_procfs_file(pid, 0, "comm", &name) == 0 && strstr(metric_buffer_text(&name), "beam");

    metric_buffer_free(&name);
    return found;
}

static bool has_mapped(long pid, const char *part)
{
    return metricd_procfs_has_mapped((uint32_t)pid, part) > 0;
}

/* Its first thread may have ended, so long as another lives. */
static bool has_ended(uint32_t pid)
{
    struct metric_buffer text = {0};
    struct procfs_stat stat;
    bool ended = true;

    if (metricd_procfs_stat(pid, 0, PROCFS_THREADS, &text, &stat))
        ended = metricd_procfs_thread_has_ended(&stat) && !metricd_procfs_lost_first_thread(&stat);
    metric_buffer_free(&text);
    return ended;
}

static int check_process(long pid, struct metric_error *err)
{
    if (kill((pid_t)pid, 0) < 0 && errno == ESRCH)
        return metric_fail(err, -ESRCH, "there is no process %ld", pid);

    uint64_t process = metricd_procfs_status_number((uint32_t)pid, "Tgid");
    if (process == PROCFS_UNKNOWN)
        return metric_fail(err, -EACCES, "no permission to read /proc/%ld; run pmtap as the user of that process", pid);
    if (process != (uint64_t)pid)
        return metric_fail(err, -ESRCH, "%ld is a thread of process %u", pid, (unsigned)process);
    if (has_ended((uint32_t)pid))
        return metric_fail(err, -ESRCH, "process %ld has ended", pid);
    return 0;
}

static int fetch_once(struct tap_request *request, const char *scratch, const char *const *more,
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
    const char *at = strchr(node, '@');
    const char *host = at ? at + 1 : "localhost";
    char own[256] = "";

    gethostname(own, sizeof own - 1);

    size_t length = strcspn(own, ".");
    bool is_loopback = strcmp(host, "localhost") == 0 || strncmp(host, "127.", 4) == 0;
    bool has_our_name = strcspn(host, ".") == length && strncmp(host, own, length) == 0;
    return is_loopback || has_our_name;
}

static int inspect_node(struct tap_request *request, const struct metric_sample *sample, struct metric_error *err)
{
    const union metric_datum *pid = first_value(sample, "erlang.pid");
    const union metric_datum *why = first_value(sample, "erlang.error");

    if (!pid)
        return metric_fail(err, -ECONNREFUSED, "node %s: %s", request->node, why ? why->s : "it does not answer");
    if (!request->pid && is_this_host(request->node) && is_beam((uint32_t)pid->u))
        request->pid = (long)pid->u;
    return 0;
}

static int fail_ruby(const struct tap_request *request, const struct metric_sample *sample, struct metric_error *err)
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
static bool can_run(const struct tap_request *request, const struct tap *tap, const struct metric_sample *sample)
{
    if (tap->subject == OF_JVM)
        return first_value(sample, "jvm.running");
    if (tap->subject == OF_RUBY && tap->expression)
        return request->rbtrace && first_value(sample, "ruby.running");
    if (tap->subject == OF_RUBY)
        return first_value(sample, strcmp(tap->name, "objspace") == 0 ? "ruby.objectspace.total" : "ruby.running");
    return tap->subject != OF_PROCESSES || request->pid;
}

static int drop_unfit_taps(struct tap_request *request, const struct metric_sample *sample, struct metric_error *err)
{
    struct taps *taps = &request->taps;
    bool has_ruby = first_value(sample, "ruby.running");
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
        /* What the user asked for by name, or with --rbtrace, is not dropped in silence. */
        if (tap->named || (request->rbtrace && tap->subject == OF_RUBY && !has_ruby))
            return metric_wrap(err, "tap %s cannot run", tap->name);
        if (err->code == METRIC_EABSENT && !told && !has_ruby)
            cli_note(&request->cli, "the Ruby taps cannot run: %s", err->text);
        if (err->code == METRIC_EABSENT)
            told = true;
        taps_remove(taps, i);
    }
    return 0;
}

int target_inspect(struct tap_request *request, const char *scratch, struct metric_error *err)
{
    const struct taps *taps = &request->taps;
    const char *names[8] = {0};
    const char **next = names;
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

    int rc = fetch_once(request, scratch, names, &sample, err);
    if (rc == 0 && request->node)
        rc = inspect_node(request, sample, err);
    if (rc == 0)
        rc = drop_unfit_taps(request, sample, err);
    metric_sample_unref(sample);
    return rc;
}

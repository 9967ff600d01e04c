/* What a watch selects. */
#include "selector.h"

#include "../pid_file.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>

enum { MOST_NAME = 200, MOST_STEPS = 100000, MOST_KIB = 4096 };

static const struct metric_setting keys[] = {
    {"name", METRIC_SET_TEXT, offsetof(struct watch_selector, name), .required = true},
    {"pid", METRIC_SET_NUMBER, offsetof(struct watch_selector, pid), .least = 1, .most = INT_MAX},
    {"pid_file", METRIC_SET_PATH, offsetof(struct watch_selector, pid_file)},
    {"command", METRIC_SET_TEXT, offsetof(struct watch_selector, command)},
    {"user", METRIC_SET_TEXT, offsetof(struct watch_selector, user)},
    {"cgroup", METRIC_SET_TEXT, offsetof(struct watch_selector, cgroup)},
    {"descendants", METRIC_SET_BOOL, offsetof(struct watch_selector, descendants)},
    {"reaper", METRIC_SET_NUMBER, offsetof(struct watch_selector, reaper), .least = 1, .most = INT_MAX},
    {0},
};

static int compile(struct watch_selector *selector, const struct metric_node *node, struct metric_error *err)
{
    PCRE2_UCHAR cause[200];
    PCRE2_SIZE offset;
    int problem;

    selector->pattern = pcre2_compile((PCRE2_SPTR)selector->command, PCRE2_ZERO_TERMINATED,
                                      PCRE2_DOLLAR_ENDONLY | PCRE2_DOTALL, &problem, &offset, NULL);
    if (!selector->pattern) {
        pcre2_get_error_message(problem, cause, sizeof cause);
        return metric_node_fail(node, err, "command: %s, after %zu characters of the pattern", (char *)cause, offset);
    }
    selector->match = pcre2_match_data_create(1, NULL);
    selector->limits = pcre2_match_context_create(NULL);
    if (!selector->match || !selector->limits)
        abort();
    pcre2_set_match_limit(selector->limits, MOST_STEPS);
    pcre2_set_heap_limit(selector->limits, MOST_KIB);
    return 0;
}

static int find_user(struct watch_selector *selector, const struct metric_node *node, struct metric_error *err)
{
    struct passwd entry, *found = NULL;
    char room[16384];

    if (metric_span_u64(metric_span_of(selector->user), &selector->uid))
        return 0;
    if (getpwnam_r(selector->user, &entry, room, sizeof room, &found) != 0 || !found)
        return metric_node_fail(node, err, "there is no user \"%s\"", selector->user);
    selector->uid = found->pw_uid;
    return 0;
}

int selector_configure(struct watch_selector *selector, const struct metric_node *entry, struct metric_error *err)
{
    selector->descendants = true;
    if (metric_node_bind(entry, keys, selector, err) < 0)
        return err->code;
    if (!selector->name[0] || strlen(selector->name) > MOST_NAME)
        return metric_node_fail(entry, err, "a watch's name has 1 to %d bytes", MOST_NAME);
    if (!selector->pid && !selector->pid_file && !selector->command && !selector->user && !selector->cgroup)
        return metric_node_fail(entry, err, "watch %s needs \"pid\", \"pid_file\", \"command\", \"user\" or \"cgroup\"",
                                selector->name);
    if (selector->pid && selector->pid_file)
        return metric_node_fail(entry, err, "give either \"pid\" or \"pid_file\", not both");
    if (selector->reaper && (!selector->pid || !selector->descendants))
        return metric_node_fail(entry, err, "\"reaper\" needs a \"pid\" with its descendants");
    if (selector->command && compile(selector, metric_node_get(entry, "command"), err) < 0)
        return err->code;
    return selector->user ? find_user(selector, metric_node_get(entry, "user"), err) : 0;
}

void selector_free(struct watch_selector *selector)
{
    pcre2_match_context_free(selector->limits);
    pcre2_match_data_free(selector->match);
    pcre2_code_free(selector->pattern);
    free(selector->rejected.items);
}

/* By its effective user. The owner of its folder will not do: that is root for a process that has changed users. */
static bool has_user(const struct watch_selector *selector, struct proc_reader *reader, uint32_t pid)
{
    struct metric_span text = {0};
    uint64_t uids[2]; /* real and effective */

    if (reader_text(reader, NULL, pid, 0, "status", &text) != 0)
        return false;
    return metricd_procfs_numbers(text, "Uid", uids, 2) == 2 && uids[1] == selector->uid;
}

static bool lies_within(struct metric_span path, struct metric_span group)
{
    for (;;) {
        struct metric_span wanted = metric_span_word(&group, "/");
        struct metric_span own = metric_span_word(&path, "/");

        if (wanted.length == 0)
            return true;
        if (own.length != wanted.length || memcmp(own.start, wanted.start, wanted.length) != 0)
            return false;
    }
}

/* Each hierarchy has a line of ID:CONTROLLERS:PATH. */
static bool has_cgroup(const struct watch_selector *selector, struct proc_reader *reader, uint32_t pid)
{
    struct metric_span text = {0}, line;

    if (reader_text(reader, NULL, pid, 0, "cgroup", &text) != 0)
        return false;
    while (metric_span_line(&text, &line)) {
        metric_span_word(&line, "/");
        if (lies_within(line, metric_span_of(selector->cgroup)))
            return true;
    }
    return false;
}

static bool matches(const struct watch_selector *selector, const char *start, const char *end)
{
    return pcre2_match(selector->pattern, (PCRE2_SPTR)start, end - start, 0, 0, selector->match, selector->limits) >= 0;
}

static bool has_command(const struct watch_selector *selector, struct proc_reader *reader, uint32_t pid)
{
    struct metric_span text = {0};

    if (reader_text(reader, NULL, pid, 0, "cmdline", &text) != 0 || text.length == 0)
        return false;
    metricd_procfs_join_words(&reader->text);

    /* "^puma" is meant to find /usr/bin/puma too. */
    const char *line = reader->text.bytes;
    const char *end = line + reader->text.length;
    const char *slash = memrchr(line, '/', strcspn(line, " "));
    return matches(selector, line, end) || (slash && matches(selector, slash + 1, end));
}

/* The command comes last, since reading it can block. */
static bool fits(const struct watch_selector *selector, struct proc_reader *reader, uint32_t pid)
{
    uint32_t id = metricd_procfs_living_id(pid);

    if (selector->user && !has_user(selector, reader, id))
        return false;
    if (selector->cgroup && !has_cgroup(selector, reader, id))
        return false;
    return !selector->command || has_command(selector, reader, id);
}

static void search(struct watch_selector *selector, struct process_family *family)
{
    __typeof__(selector->rejected) old = selector->rejected;
    struct procfs_stat stat;
    procfs_ids pids = {0};
    size_t at = 0;

    memset(&selector->rejected, 0, sizeof selector->rejected);
    metricd_procfs_list_processes(&pids);
    for (size_t i = 0; i < pids.count; i++) {
        uint32_t pid = pids.items[i];

        if (family_has(family, pid))
            continue;
        int64_t cpu_clock = selector->cgroup ? -1 : metricd_procfs_cpu_clock(pid); /* others can move it to a cgroup */
        while (at < old.count && old.items[at].pid < pid)
            at++;
        bool unchanged = at < old.count && old.items[at].pid == pid && old.items[at].cpu_clock == cpu_clock;
        if (!unchanged && fits(selector, &family->reader, pid) && reader_stat(&family->reader, NULL, pid, &stat) == 0)
            family_add(family, pid, stat.fields[PROCFS_START_TIME]);
        else if (cpu_clock > 0)
            METRIC_PUSH(selector->rejected, (struct rejected_process){pid, cpu_clock});
    }
    free(old.items);
    free(pids.items);
}

static void remember_named(struct watch_selector *selector, struct proc_reader *reader, uint32_t pid)
{
    struct procfs_stat stat;
    int rc = reader_stat(reader, NULL, pid, &stat);

    if (rc != 0)
        rc = kill((pid_t)pid, 0) < 0 && errno == EPERM ? -EACCES : -ESRCH;
    else if (stat.fields[PROCFS_EXIT_SIGNAL] == UINT64_MAX) /* the id of a thread */
        rc = -ESRCH;
    selector->named.pid = pid;
    selector->named.start = rc == 0 ? stat.fields[PROCFS_START_TIME] : 0;
    selector->named.error = rc;
}

void selector_open(struct watch_selector *selector, struct process_family *family)
{
    if (selector->pid)
        remember_named(selector, &family->reader, selector->pid);
    if (selector->reaper && selector->named.error == 0)
        family_set_reaper(family, selector->reaper, selector->named.pid, selector->named.start);
}

static int follow_pid_file(struct watch_selector *selector, struct proc_reader *reader, struct metric_error *err)
{
    struct pid_file file = {0};

    if (pid_file_read(selector->pid_file, &file, err) < 0)
        return err->code;
    if (file.pid != selector->named.pid || file.written != selector->named.written) {
        remember_named(selector, reader, file.pid);
        selector->named.written = file.written;
        if (selector->named.error == 0 && pid_file_is_stale(&file))
            selector->named.error = -ESTALE;
    }
    return selector->named.error == -ESTALE ? pid_file_fail_stale(selector->pid_file, &file, err) : 0;
}

int selector_apply(struct watch_selector *selector, struct process_family *family, struct metric_error *err)
{
    if (!selector->pid && !selector->pid_file) {
        search(selector, family);
        return 0;
    }
    if (selector->pid_file && follow_pid_file(selector, &family->reader, err) < 0)
        return err->code;

    uint32_t pid = selector->named.pid;
    if (selector->named.error == -EACCES)
        return metric_fail(err, -EACCES, "no permission to read /proc/%u", pid);
    if (selector->named.error == 0 && !family_has(family, pid) && fits(selector, &family->reader, pid))
        family_add(family, pid, selector->named.start);
    if (family_has(family, pid))
        return 0;
    if (selector->named.error)
        return metric_fail(err, -ESRCH, "there is no process %u", pid);
    return metric_fail(err, -ESRCH, "process %u has ended, or does not fit the watch", pid);
}

/* What a watch selects. */
#include "choice.h"

#include "../pid_file.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>

enum { MOST_NAME = 200, MOST_STEPS = 100000, MOST_KIB = 4096 };

static const struct metric_setting keys[] = {
    {"name", METRIC_SET_TEXT, offsetof(struct choice, name), .required = true},
    {"pid", METRIC_SET_NUMBER, offsetof(struct choice, pid), .least = 1, .most = INT_MAX},
    {"pid_file", METRIC_SET_PATH, offsetof(struct choice, pid_file)},
    {"command", METRIC_SET_TEXT, offsetof(struct choice, command)},
    {"user", METRIC_SET_TEXT, offsetof(struct choice, user)},
    {"cgroup", METRIC_SET_TEXT, offsetof(struct choice, cgroup)},
    {"descendants", METRIC_SET_BOOL, offsetof(struct choice, descendants)},
    {"reaper", METRIC_SET_NUMBER, offsetof(struct choice, reaper), .least = 1, .most = INT_MAX},
    {0},
};

static int compile(struct choice *choice, const struct metric_node *node, struct metric_error *err)
{
    PCRE2_UCHAR cause[200];
    PCRE2_SIZE offset;
    int problem;

    choice->pattern = pcre2_compile((PCRE2_SPTR)choice->command, PCRE2_ZERO_TERMINATED,
                                    PCRE2_DOLLAR_ENDONLY | PCRE2_DOTALL, &problem, &offset, NULL);
    if (!choice->pattern) {
        pcre2_get_error_message(problem, cause, sizeof cause);
        return metric_node_fail(node, err, "command: %s, after %zu characters of the pattern", (char *)cause, offset);
    }
    choice->match = pcre2_match_data_create(1, NULL);
    choice->limits = pcre2_match_context_create(NULL);
    if (!choice->match || !choice->limits)
        abort();
    pcre2_set_match_limit(choice->limits, MOST_STEPS);
    pcre2_set_heap_limit(choice->limits, MOST_KIB);
    return 0;
}

static int find_user(struct choice *choice, const struct metric_node *node, struct metric_error *err)
{
    struct passwd entry, *found = NULL;
    char room[16384];

    if (metric_span_u64(metric_span_of(choice->user), &choice->uid))
        return 0;
    if (getpwnam_r(choice->user, &entry, room, sizeof room, &found) != 0 || !found)
        return metric_node_fail(node, err, "there is no user \"%s\"", choice->user);
    choice->uid = found->pw_uid;
    return 0;
}

int choice_configure(struct choice *choice, const struct metric_node *entry, struct metric_error *err)
{
    choice->descendants = true;
    if (metric_node_bind(entry, keys, choice, err) < 0)
        return err->code;
    if (!choice->name[0] || strlen(choice->name) > MOST_NAME)
        return metric_node_fail(entry, err, "a watch's name has 1 to %d bytes", MOST_NAME);
    if (!choice->pid && !choice->pid_file && !choice->command && !choice->user && !choice->cgroup)
        return metric_node_fail(entry, err, "watch %s needs \"pid\", \"pid_file\", \"command\", \"user\" or \"cgroup\"",
                                choice->name);
    if (choice->pid && choice->pid_file)
        return metric_node_fail(entry, err, "give either \"pid\" or \"pid_file\", not both");
    if (choice->reaper && (!choice->pid || !choice->descendants))
        return metric_node_fail(entry, err, "\"reaper\" needs a \"pid\" with its descendants");
    if (choice->command && compile(choice, metric_node_get(entry, "command"), err) < 0)
        return err->code;
    return choice->user ? find_user(choice, metric_node_get(entry, "user"), err) : 0;
}

void choice_free(struct choice *choice)
{
    pcre2_match_context_free(choice->limits);
    pcre2_match_data_free(choice->match);
    pcre2_code_free(choice->pattern);
    free(choice->strangers.items);
}

/* By its effective user. The owner of its folder will not do: that is root for a process that has changed users. */
static bool has_user(const struct choice *choice, struct reader *reader, uint32_t pid)
{
    struct metric_span text = {0}, line;
    uint64_t uids[2];

    return reader_text(reader, NULL, pid, 0, "status", &text) == 0 && metricd_procfs_find(text, "Uid", &line) &&
           metric_span_numbers(&line, uids, 2) == 2 && uids[1] == choice->uid;
}

static bool lies_within(struct metric_span path, struct metric_span group)
{
    for (struct metric_span part; (part = metric_span_word(&group, "/")).length;) {
        struct metric_span own = metric_span_word(&path, "/");

        if (own.length != part.length || memcmp(own.start, part.start, part.length) != 0)
            return false;
    }
    return true;
}

/* Each hierarchy has a line of ID:CONTROLLERS:PATH. */
static bool has_cgroup(const struct choice *choice, struct reader *reader, uint32_t pid)
{
    struct metric_span text = {0}, line;

    if (reader_text(reader, NULL, pid, 0, "cgroup", &text) != 0)
        return false;
    while (metric_span_line(&text, &line)) {
        metric_span_word(&line, "/");
        if (lies_within(line, metric_span_of(choice->cgroup)))
            return true;
    }
    return false;
}

static bool has_command(const struct choice *choice, struct reader *reader, uint32_t pid)
{
    struct metric_span text = {0};

    if (reader_text(reader, NULL, pid, 0, "cmdline", &text) != 0 || text.length == 0)
        return false;
    metricd_procfs_join_words(&reader->text);

    /* "^puma" is meant to find /usr/bin/puma too. */
    const char *line = reader->text.bytes, *end = line + reader->text.length;
    const char *slash = memrchr(line, '/', strcspn(line, " "));
    return pcre2_match(choice->pattern, (PCRE2_SPTR)line, end - line, 0, 0, choice->match, choice->limits) >= 0 ||
           (slash && pcre2_match(choice->pattern, (PCRE2_SPTR)slash + 1, end - slash - 1, 0, 0, choice->match,
                                 choice->limits) >= 0);
}

/* The command comes last, since reading it can block. */
static bool fits(const struct choice *choice, struct reader *reader, uint32_t pid)
{
    uint32_t id = metricd_procfs_living_id(pid);

    return (!choice->user || has_user(choice, reader, id)) && (!choice->cgroup || has_cgroup(choice, reader, id)) &&
           (!choice->command || has_command(choice, reader, id));
}

static void search(struct choice *choice, struct family *family)
{
    __typeof__(choice->strangers) old = choice->strangers;
    struct procfs_stat stat;
    pid_list pids = {0};
    size_t at = 0;

    memset(&choice->strangers, 0, sizeof choice->strangers);
    reader_list(0, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        uint32_t pid = pids.items[i];

        if (family_has(family, pid))
            continue;
        int64_t cpu_clock = choice->cgroup ? -1 : reader_cpu_clock(pid); /* others can move it to a cgroup */
        while (at < old.count && old.items[at].pid < pid)
            at++;
        bool unchanged = at < old.count && old.items[at].pid == pid && old.items[at].cpu_clock == cpu_clock;
        if (!unchanged && fits(choice, &family->reader, pid) && reader_stat(&family->reader, NULL, pid, &stat) == 0)
            family_add(family, pid, stat.fields[PROCFS_START_TIME]);
        else if (cpu_clock > 0)
            METRIC_PUSH(choice->strangers, (struct stranger){pid, cpu_clock});
    }
    free(old.items);
    free(pids.items);
}

static void pin(struct choice *choice, struct reader *reader, uint32_t pid)
{
    struct procfs_stat stat;
    int rc = reader_stat(reader, NULL, pid, &stat);

    if (rc != 0)
        rc = kill((pid_t)pid, 0) < 0 && errno == EPERM ? -EACCES : -ESRCH;
    else if (stat.fields[PROCFS_EXIT_SIGNAL] == UINT64_MAX) /* the id of a thread */
        rc = -ESRCH;
    choice->named.pid = pid;
    choice->named.start = rc == 0 ? stat.fields[PROCFS_START_TIME] : 0;
    choice->named.error = rc;
}

void choice_open(struct choice *choice, struct family *family)
{
    if (choice->pid)
        pin(choice, &family->reader, choice->pid);
    if (choice->reaper && choice->named.error == 0)
        family_set_reaper(family, choice->reaper, choice->named.pid, choice->named.start);
}

static int follow_pid_file(struct choice *choice, struct reader *reader, struct metric_error *err)
{
    struct pid_file file = {0};

    if (pid_file_read(choice->pid_file, &file, err) < 0)
        return err->code;
    if (file.pid != choice->named.pid || file.written != choice->named.written) {
        pin(choice, reader, file.pid);
        choice->named.written = file.written;
        if (choice->named.error == 0 && pid_file_is_stale(&file))
            choice->named.error = -ESTALE;
    }
    return choice->named.error == -ESTALE ? pid_file_fail_stale(choice->pid_file, &file, err) : 0;
}

int choice_apply(struct choice *choice, struct family *family, struct metric_error *err)
{
    if (!choice->pid && !choice->pid_file) {
        search(choice, family);
        return 0;
    }
    if (choice->pid_file && follow_pid_file(choice, &family->reader, err) < 0)
        return err->code;

    uint32_t pid = choice->named.pid;
    if (choice->named.error == -EACCES)
        return metric_fail(err, -EACCES, "no permission to read /proc/%u", pid);
    if (choice->named.error == 0 && !family_has(family, pid) && fits(choice, &family->reader, pid))
        family_add(family, pid, choice->named.start);
    if (family_has(family, pid))
        return 0;
    return choice->named.error ? metric_fail(err, -ESRCH, "there is no process %u", pid)
                               : metric_fail(err, -ESRCH, "process %u has ended, or does not fit the watch", pid);
}

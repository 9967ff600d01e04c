/* Who is logged in: /run/utmp, or where there is none, the sessions of systemd-logind.
 *
 * logind keeps a file for each session, which is all that sd_get_sessions(3) and its kin read. Those functions cannot
 * be given another root, so the files are read here. Nothing then waits for logind or for D-Bus. */
#include "os.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utmp.h>

#define UTMP "/run/utmp"
#define LOGIND "/run/systemd/sessions"

enum { USERS, ROOTS, SESSIONS, FIELDS };
enum { MAX_SESSION_FILE = 64 << 10 };

static void count_utmp(struct metric_span text, uint64_t *fields)
{
    struct utmp entry;

    for (size_t at = 0; at + sizeof(entry) <= text.length; at += sizeof(entry)) {
        memcpy(&entry, text.start + at, sizeof(entry));
        fields[SESSIONS]++;
        if (entry.ut_type == USER_PROCESS && entry.ut_user[0]) {
            fields[USERS]++;
            if (memcmp(entry.ut_user, "root", sizeof("root")) == 0)
                fields[ROOTS]++;
        }
    }
}

/* What follows a key like "UID=". As in systemd's own reading, a later line replaces an earlier one. */
static struct metric_span value_of(struct metric_span text, const char *key)
{
    struct metric_span line, value = metric_span_of("");

    while (metric_span_line(&text, &line))
        if (metric_span_skip(&line, key))
            value = line;
    return value;
}

/* Logins have the classes "user", "user-early" and so on; others are of greeters, cron jobs and service managers. A
 * session is "closing" when its user has logged out and left a process behind. */
static void count_session(struct metric_span text, uint64_t *fields)
{
    struct metric_span class = value_of(text, "CLASS=");

    fields[SESSIONS]++;
    if (!metric_span_skip(&class, "user") || metric_span_is(value_of(text, "STATE="), "closing"))
        return;
    fields[USERS]++;
    if (metric_span_is(value_of(text, "UID="), "0"))
        fields[ROOTS]++;
}

/* Beside the sessions lie drafts, like ".#7abc", and pipes, like "7.ref". logind takes the closing of such a pipe for
 * the end of its session, so it is never opened. */
static bool is_session(int folder, const char *name)
{
    struct stat about;

    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c))
            return false;
    return fstatat(folder, name, &about, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(about.st_mode);
}

/* Returns 0 or a negative errno. */
static int count_logind(struct metric_batch *batch, uint64_t *fields)
{
    int64_t deadline = metric_time_monotonic() + metric_agent_timeout(metric_batch_agent(batch)) / 2;
    char *path = metric_format("%s" LOGIND, os_of(batch)->root);
    DIR *folder = os_open_folder(AT_FDCWD, path);
    int rc = folder ? 0 : -errno;
    struct metric_buffer text = {0};

    free(path);
    if (!folder)
        return rc;
    for (const struct dirent *entry = readdir(folder); entry && rc == 0; entry = readdir(folder)) {
        if (!is_session(dirfd(folder), entry->d_name))
            continue;
        rc = metricd_procfs_read(dirfd(folder), entry->d_name, false, MAX_SESSION_FILE, &text);
        if (rc == 0)
            count_session((struct metric_span){metric_buffer_text(&text), text.length}, fields);
        if (rc == -ENOENT) /* it has just ended */
            rc = 0;
        if (metric_time_monotonic() > deadline)
            rc = -ETIMEDOUT;
    }
    metric_buffer_free(&text);
    closedir(folder);
    return rc;
}

static void read_logins(struct metric_batch *batch)
{
    const char *root = os_of(batch)->root;
    uint64_t fields[FIELDS] = {0};
    struct metric_span text;
    int utmp_rc = metric_batch_read(batch, &text, UTMP);

    /* A utmp that is kept up has at least the record of the boot, so an empty one is a leftover. */
    if (utmp_rc == 0 && text.length > 0) {
        count_utmp(text, fields);
        metric_batch_fields(batch, NULL, fields, FIELDS);
        return;
    }
    int logind_rc = count_logind(batch, fields);
    if (logind_rc == 0 || (logind_rc == -ENOENT && utmp_rc == 0))
        metric_batch_fields(batch, NULL, fields, FIELDS);
    else if (logind_rc != -ENOENT)
        os_fail(batch, logind_rc, LOGIND);
    else if (utmp_rc != -ENOENT)
        os_fail(batch, utmp_rc, UTMP);
    else
        metric_batch_fail(batch, METRIC_EABSENT, "there is neither %s" UTMP " nor logind's %s" LOGIND, root, root);
}

static const struct metric_source logins = {.read = read_logins};

// clang-format off
#define ROW(leaf, tally, help) \
    {"kernel.all." leaf, METRIC_U32, METRIC_INSTANT, "none", help "\nFrom /run/utmp, or where there is none, from systemd-logind.", {&logins, .field = tally}}

static const struct metric_def rows[] = {
    ROW("nusers", USERS, "Login sessions of users"),
    ROW("nroots", ROOTS, "Login sessions of root"),
    ROW("nsessions", SESSIONS, "Login records of any kind, ended ones too"),
};
// clang-format on

OS_TABLE(logins, rows);

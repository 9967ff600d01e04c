/* The names of users and groups: from the system's name service, or from the files of another root. */
#include "accounts.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ENTRY = 1 << 16 }; /* bytes; a group lists its members */

static void ask_system(struct account *account)
{
    char *space = metric_alloc(MAX_ENTRY, 1);
    struct passwd user, *found_user = NULL;
    struct group group, *found_group = NULL;

    if (account->is_group)
        getgrgid_r(account->id, &group, space, MAX_ENTRY, &found_group);
    else
        getpwuid_r(account->id, &user, space, MAX_ENTRY, &found_user);
    if (found_user || found_group)
        snprintf(account->name, sizeof(account->name), "%s", found_user ? user.pw_name : group.gr_name);
    free(space);
}

/* Lines begin with "name:password:id:". */
static void search_file(struct account *account, struct metric_batch *batch)
{
    struct metric_span text, line;
    uint64_t id;

    if (!os_read_text(batch, &text, "/etc/%s", account->is_group ? "group" : "passwd"))
        return;
    while (metric_span_line(&text, &line)) {
        struct metric_span name = metric_span_word(&line, ":");

        if (!metric_span_skip(&line, "::"))
            metric_span_word(&line, ":");
        if (metric_span_u64(metric_span_word(&line, ":"), &id) && id == account->id) {
            snprintf(account->name, sizeof(account->name), "%.*s", METRIC_SPAN_ARGS(name));
            return;
        }
    }
}

const char *os_account_name(struct os_accounts *accounts, struct metric_batch *batch, uint32_t id, bool is_group)
{
    struct account *account = &accounts->known[(id * 2 + is_group) % METRIC_COUNT(accounts->known)];
    int64_t now = metric_time_monotonic();

    if (account->id == id && account->is_group == is_group && now < account->expires)
        return account->name;
    *account = (struct account){id, is_group, now + 60 * METRIC_SECOND};
    snprintf(account->name, sizeof(account->name), "%u", id);
    if (*os_of(batch)->root)
        search_file(account, batch);
    else
        ask_system(account);
    return account->name;
}

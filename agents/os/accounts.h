/* The names of users and groups. */
#ifndef OS_ACCOUNTS_H
#define OS_ACCOUNTS_H

#include "os.h"

/* Remembers names for a minute; all zeros is an empty one. */
struct os_accounts {
    struct account {
        uint32_t id;
        bool is_group;
        int64_t expires;
        char name[40];
    } known[256];
};

/* The id in digits if it has no name. The text lasts until the next call. */
const char *os_account_name(struct os_accounts *accounts, struct metric_batch *batch, uint32_t id, bool is_group);

#endif

/* What a watch selects: one entry of the configuration, and the search for the processes that fit all of it. */
#ifndef TAP_SELECTOR_H
#define TAP_SELECTOR_H

#include "family.h"

#include <metric/config.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct rejected_process {
    uint32_t pid;
    int64_t cpu_clock;
};

struct watch_selector {
    const char *name, *pid_file, *command, *user, *cgroup;
    uint64_t pid, reaper;
    bool descendants;

    uint64_t uid;
    pcre2_code *pattern;
    pcre2_match_data *match;
    pcre2_match_context *limits;

    /* The process that `pid` or `pid_file` stands for. No later one with its pid does. */
    struct {
        uint32_t pid;
        uint64_t start;
        int64_t written; /* the time of the pid file */
        int error;
    } named;
    /* Processes that did not fit, by rising pid. One that has not run since cannot have changed. */
    METRIC_VECTOR(struct rejected_process) rejected;
};

/* Fills a zeroed selector from an entry of `watch`. Free it even if this fails. */
int selector_configure(struct watch_selector *selector, const struct metric_node *entry, struct metric_error *err);
/* Notes which process a `pid` means now, and tells the family of its `reaper`. */
void selector_open(struct watch_selector *selector, struct process_family *family);
/* Adds the processes that fit. An error tells why one that is named is missing. */
int selector_apply(struct watch_selector *selector, struct process_family *family, struct metric_error *err);
/* Releases what it holds. */
void selector_free(struct watch_selector *selector);

#endif

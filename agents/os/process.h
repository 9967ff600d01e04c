/* Processes. process_scan.c visits each one, process_files.c reads what a visit needs, process_values.c turns that
 * into values, and process.c has the rows. */
#ifndef OS_PROCESS_H
#define OS_PROCESS_H

#include "accounts.h"
#include "guarded.h"
#include "kept.h"

enum process_file {
    /* These change only when the process runs, so they are remembered until it has. */
    FILE_CMDLINE,
    FILE_IDS, /* the lines of status that say who it is */
    FILE_IO,
    REMEMBERED_FILES,
    FILE_STATUS = REMEMBERED_FILES,
    FILE_STATM,
    FILE_SCHEDSTAT,
    FILE_WCHAN,
    FILE_CGROUP,
    FILE_OOM_SCORE,
    FILE_AUTOGROUP,
    FILE_LABEL,
    FILE_SMAPS,
    FILE_MAPS,
    FILE_ENVIRON,
    PROCESS_FILES,
    FILE_STAT, /* always read, and parsed */
    NO_FILE,
};

/* What is remembered of one. */
struct process {
    uint64_t start_time;
    uint64_t name_hash; /* of its short name when it was last named */
    int64_t named_at;
    int64_t cpu_clock;   /* when `remembered` was last found fresh */
    unsigned remembered; /* a bit for each of `texts` */
    uint32_t owner;
    bool owner_known, owner_fresh;
    struct metric_buffer texts[REMEMBERED_FILES];
};

/* A source's state. */
struct process_scanner {
    struct os_kept kept;
    struct os_guarded guarded;
    struct os_accounts accounts;
    struct metric_buffer stat, texts[PROCESS_FILES];
    bool listed_threads;
};

/* One read of a source, at one process or thread. */
struct visit {
    struct metric_batch *batch;
    const struct os *os;
    struct process_scanner *scanner;
    const struct metric_indom *indom;
    int proc;           /* the open folder */
    bool own_pids;      /* its pids are those that system calls take */
    uint32_t stuck_pid; /* one whose memory could not be read */

    uint32_t pid, tid; /* `tid` is 0 for a whole process */
    struct metric_member *member;
    struct process *process;
    struct procfs_stat stat;
    unsigned tried, held; /* a bit for each file */
    bool checked;         /* whether it has run */
};

struct process_path {
    char text[64];
};

/* The path of one of its files, from /proc. */
struct process_path os_process_path(const struct visit *visit, const char *name);
/* A file's text, which lasts for the visit. False if it is gone or forbidden. */
bool os_process_file(struct visit *visit, enum process_file file, struct metric_span *text);
/* Names the instance, if it is new or may have changed. */
void os_process_name(struct visit *visit, int64_t now);
/* Sets the owner to the user whom the kernel would let inspect it. Unless that is `needed` or the process is `hidden`,
 * the last one known will do. */
void os_process_own(struct visit *visit, bool needed, bool hidden);
void os_process_forget(void *process);

/* A row's from.data: where its value is. from.field is the field of stat, or the word on the key's line. */
struct origin {
    void (*put)(struct visit *visit, struct metric_slot *slot);
    enum process_file file;
    const char *key; /* NULL for the whole file */
};

typedef void process_put_fn(struct visit *visit, struct metric_slot *slot);
process_put_fn os_put_number, os_put_signed, os_put_ticks, os_put_pages, os_put_bytes_as_kib, os_put_address,
    os_put_text, os_put_user, os_put_group, os_put_pid, os_put_cmd, os_put_state, os_put_arguments, os_put_policy,
    os_put_terminal, os_put_wchan, os_put_cgroups, os_put_container, os_put_link, os_put_descriptors,
    os_put_memory_held, os_put_autogroup;

/* from.field of the single values. */
enum { RUNNABLE, BLOCKED, SLEEPING, STOPPED, DEFUNCT, KERNEL, SWAPPED, UNKNOWN_STATE, PROCESSES, PROCESS_COUNTS };

extern const struct metric_indom os_processes, os_threads;
void os_scan_processes(struct metric_batch *batch);
void os_scanner_close(void *state);

#endif

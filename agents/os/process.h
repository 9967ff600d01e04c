/* Processes. process_scan.c visits each one, process_files.c reads what a visit needs, process_values.c turns that
 * into values, process_threads.c takes account of all its threads, and process.c has the rows. */
#ifndef OS_PROCESS_H
#define OS_PROCESS_H

#include "accounts.h"
#include "stat_files.h"
#include "timed_read.h"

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
    FILE_LIMITS,
    FILE_SMAPS,
    FILE_MAPS,
    FILE_ENVIRON,
    PROCESS_FILES,
    FILE_STAT, /* always read, and parsed */
    NO_FILE,
};

/* Counters that the kernel keeps only for each thread. */
enum thread_counter {
    NOT_SUMMED,
    RUN_TIME,
    RUN_DELAY,
    TIMESLICES,
    VOLUNTARY_SWITCHES,
    FORCED_SWITCHES,
    BLOCK_IO_TIME,
    THREAD_COUNTERS,
};

struct thread_counts {
    uint32_t tid;
    unsigned fresh; /* a bit for each counter that was read since the thread last ran */
    uint64_t counts[THREAD_COUNTERS];
};

/* Those counters, over all the threads that a process has been seen to have. */
struct thread_sums {
    size_t count;
    struct thread_counts *threads; /* by rising id */
    uint64_t totals[THREAD_COUNTERS];
    unsigned known, fresh; /* a bit for each counter that was ever read, and that was read the last time */
    int64_t cpu_clock;     /* the last time */
    int64_t unseen;        /* how much of that clock no thread accounted for */
};

/* A process whose threads were all asleep. */
struct sleeper {
    uint32_t pid;
    int64_t cpu_clock;
};

typedef METRIC_VECTOR(struct sleeper) sleeper_list;

/* What is remembered of a process. */
struct known_process {
    uint64_t start_time;
    uint64_t name_hash; /* of its short name when it was last named */
    int64_t named_at;
    int64_t cpu_clock;   /* when `remembered` was last found fresh */
    unsigned remembered; /* a bit for each of `texts` */
    uint32_t owner;
    bool owner_known, owner_fresh;
    struct metric_buffer texts[REMEMBERED_FILES];
    struct thread_sums *sums; /* NULL until it is seen to have several threads */
};

/* A source's state. */
struct process_scanner {
    struct os_stat_files kept;
    struct os_timed_readers readers;
    struct os_accounts accounts;
    struct metric_buffer stat, arguments, thread_text, texts[PROCESS_FILES];
    sleeper_list sleepers; /* of the last scan that judged states, by rising pid */
    bool listed_threads;
};

/* One read of a source, at one process or thread. */
struct process_visit {
    struct metric_batch *batch;
    const struct os *os;
    struct process_scanner *scanner;
    const struct metric_indom *indom;
    int proc;                 /* the open folder */
    bool own_pids;            /* its pids are those that system calls take */
    uint32_t stuck_pid;       /* one whose memory could not be read */
    unsigned wanted_sums;     /* a bit for each thread_counter */
    int64_t time_for_threads; /* what is left of it; below 0 once that has run out */
    sleeper_list sleepers;    /* so far */
    size_t next_sleeper;      /* among the scanner's */
    bool judged_any_state;

    uint32_t pid, tid; /* `tid` is 0 for a whole process */
    struct metric_member *member;
    struct known_process *process;
    struct procfs_stat stat;
    unsigned tried, held; /* a bit for each file that was read in this visit, and for each whose text is at hand */
    bool checked;         /* we have looked whether it has run since the last visit */
    uint32_t stand_in;    /* the thread through which it is read, if its first has ended; else 0 */
    bool reads_as_empty;  /* its thread has ended and none stands in, so its memory and descriptors read as empty */
    uint32_t most_active; /* the thread that gave it its state, unless that is the one through which it is read */
    bool state_judged, state_known, sums_updated, sums_known;
};

struct process_path {
    char text[64];
};

/* The path from /proc of a file of one of its threads. */
struct process_path os_thread_path(const struct process_visit *visit, uint32_t tid, const char *name);
/* The same for a file of the process, by way of its stand-in if it has one. */
struct process_path os_process_path(const struct process_visit *visit, const char *name);
/* A file's text, which lasts for the visit. False if it is gone or forbidden. */
bool os_process_file(struct process_visit *visit, enum process_file file, struct metric_span *text);
/* Names the instance, if it is new or may have changed. */
void os_process_name(struct process_visit *visit, int64_t now);
/* Sets the owner to the user whom the kernel would let inspect it. Unless that is `needed` or the process is `hidden`,
 * the last one known will do. */
void os_process_set_owner(struct process_visit *visit, bool needed, bool hidden);
/* Releases what a struct known_process holds. */
void os_process_forget(void *state);
/* The nanoseconds for which all its threads have run, or 0 if that is unknown. Far cheaper than any of its files. */
int64_t os_process_cpu_clock(const struct process_visit *visit);

/* Sets `stand_in` and `reads_as_empty` for a stat that has just been read, and puts the stand-in's fields into that. */
void os_process_find_stand_in(struct process_visit *visit);
/* Whether what was just read of its memory or descriptors is true. It is not if the stand-in has ended meanwhile. */
bool os_process_reading_holds(struct process_visit *visit);
/* Gives its stat the state, processor and wchan of its most active thread. False if those are unknown. */
bool os_process_judge_state(struct process_visit *visit);
/* Whether the counters of one thread would not be those of the process. If so, os_process_sum gives them. */
bool os_process_needs_sums(const struct process_visit *visit);
/* Sets `total` to a counter's sum over all the threads. False if that is unknown. */
bool os_process_sum(struct process_visit *visit, enum thread_counter counter, uint64_t *total);

/* A row's from.data: where its value is. from.field is the field of stat, or the word on the key's line. */
struct process_origin {
    void (*put)(struct process_visit *visit, struct metric_slot *slot);
    enum process_file file;
    const char *key;         /* NULL for the whole file */
    enum thread_counter sum; /* if the file has only one thread's share of it */
};

/* The ways to turn what a row's origin names into its value. Each leaves a value that is unknown absent. */
typedef void process_put_fn(struct process_visit *visit, struct metric_slot *slot);
process_put_fn os_put_number, os_put_signed, os_put_ticks, os_put_pages, os_put_bytes_as_kib, os_put_address,
    os_put_text, os_put_user, os_put_group, os_put_pid, os_put_cmd, os_put_state, os_put_arguments, os_put_policy,
    os_put_terminal, os_put_wchan, os_put_cgroups, os_put_container, os_put_link, os_put_descriptors,
    os_put_memory_held, os_put_autogroup, os_put_run_time, os_put_processor, os_put_is_waiting;

/* from.field of the single values. */
enum { RUNNABLE, BLOCKED, SLEEPING, STOPPED, DEFUNCT, KERNEL, SWAPPED, UNKNOWN_STATE, PROCESSES, PROCESS_COUNTS };

extern const struct metric_indom os_processes, os_threads;
/* The `read` and the `close` of every source of processes. */
void os_scan_processes(struct metric_batch *batch);
void os_scanner_close(void *state);

#endif

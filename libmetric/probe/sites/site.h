/* Sites: the single places that probe points stand for. A point such as process("app").function("parse_*") is
 * resolved into one site for each function that matches. A site says where to attach and which variables are there.
 * The compiler then gives it a copy of the handler of its own. */
#ifndef PROBE_SITE_H
#define PROBE_SITE_H

#include "c_type.h"

#include <metric-private/procfs.h>

enum { MAX_SITES = 20000, ANY_SYSCALL = -1 };

enum site_kind {
    SITE_BEGIN,
    SITE_END,
    SITE_ERROR,
    SITE_NEVER,
    SITE_TIMER,
    /* BPF or ptrace reports these. */
    SITE_USER,
    SITE_SYSCALL,
    SITE_EXEC,
    SITE_FORK,
    SITE_EXIT,
    /* Only BPF reports these. */
    SITE_KERNEL,
    SITE_TRACEPOINT,
    SITE_PERF,
    SITE_NETFILTER,
};

enum { MAX_CAPTURES = 256, MAX_CAPTURED_TEXT = 512, TASK_NAME_SIZE = 16 };

/* Something that BPF copies into an event's record: a number, or a length and then text. */
struct capture {
    struct node *what;
    uint32_t offset;
    uint32_t fault_offset; /* of a byte that is set if a read failed; 0 if none can */
    uint32_t capacity;     /* of text; 0 for a number */
};

struct site {
    enum site_kind kind;
    uint32_t index;
    struct where where;
    const char *point, *name, *function; /* for pp(), pn() and ppfunc() */
    const char *prologue;                /* statements that come before the handler, or NULL */
    bool hidden;                         /* it has only its prologue, and serves another site */
    bool returns;
    bool traced;     /* ptrace reports it */
    bool expendable; /* a wildcard chose it, and the kernel may refuse it */

    int64_t number; /* order of a begin or an end; a timer's interval; a syscall */
    pid_t pid;      /* only this process; or 0 */
    struct image *image;
    uint64_t address;                /* as the image was linked, or in the running kernel */
    uint64_t entry;                  /* the function's first instruction, if that will do when no variable is read */
    uint64_t semaphore;              /* of a marker */
    const char *symbol;              /* a kernel function that has no address, a tracepoint or a marker */
    const char *provider, *operands; /* of a marker */
    struct {
        uint32_t type;
        uint64_t config, period, frequency;
    } perf;
    struct {
        uint32_t family, hook;
        int32_t priority;
    } netfilter;

    void (*find_variables)(struct probe_script *script, struct site *site); /* fills `variables`; may be NULL */
    const void *origin;                                                     /* for that function */
    struct c_variables variables;
    bool variables_found;
    struct node *frame; /* the stack pointer after this call returns, or NULL if that is unknown */

    /* A return has an opener at the entry, which keeps values for it. */
    struct site *opener;
    bool is_opener, paired;
    struct nodes saves;

    /* The compiler fills the rest. */
    struct node *body;
    struct scope scope;
    bool reads_variables;
    struct node *guard; /* BPF drops the event if this is 0 */
    LIST(struct capture) captures;
    uint32_t record_size;
    bool only_counts; /* the handler only counts, so it can run late and without a record */
};

static inline bool site_has_events(const struct site *site)
{
    return site->kind >= SITE_USER;
}

static inline bool site_uses_bpf(const struct site *site)
{
    return site_has_events(site) && !site->traced;
}

/* One probe point that is being turned into sites. */
struct resolution {
    struct probe_script *script;
    struct program *program;
    const struct point *point;
    const char *text;
    LIST(struct site *) sites;
};

/* points.c */

/* Fails with -ENOENT if the point stands for nothing here, which an optional one may. */
void resolve_point(struct resolution *resolution);
#define fail_absent(resolution, ...) fail_with((resolution)->program, -ENOENT, (resolution)->point->where, __VA_ARGS__)
#define fail_point(resolution, ...) fail_at((resolution)->program, (resolution)->point->where, __VA_ARGS__)
/* These give NULL if the point has no such part, or the part no such argument. */
const struct point_part *point_part(const struct point *point, const char *name);
const char *point_string(const struct point *point, const char *name);
int64_t point_number(const struct point *point, const char *name, int64_t otherwise);

/* site.c */

/* Adds a site to the resolution. Fails if we lack the privilege for its kind, or if there are too many. */
struct site *site_add(struct resolution *resolution, enum site_kind kind) METRIC_NEVER_NULL;
/* Makes a site fire at the return, and keeps what it was as its opener. */
void site_make_return(struct resolution *resolution, struct site *site);
/* For a site's find_variables function. */
void site_add_variable(struct program *program, struct site *site, const char *name, enum role role,
                       struct c_place place);
/* The context variables of a site, which are looked up at the first call. */
const struct c_variables *site_variables(struct probe_script *script, struct site *site);

/* One for each family of points in points.c. Each adds the sites of a point to its resolution, or fails. */

void resolve_life_cycle(struct resolution *resolution);
void resolve_timer(struct resolution *resolution);
void resolve_perf(struct resolution *resolution);
void resolve_netfilter(struct resolution *resolution);
void resolve_process_life(struct resolution *resolution);
void resolve_process_code(struct resolution *resolution);
void resolve_marks(struct resolution *resolution);
void resolve_java(struct resolution *resolution);
void resolve_syscalls(struct resolution *resolution);
void resolve_any_syscall(struct resolution *resolution);
void resolve_kernel_code(struct resolution *resolution);
void resolve_tracepoints(struct resolution *resolution);

/* syscalls.c */

struct syscall {
    int number;
    const char *name;
    const char *arguments; /* see syscall_table.c */
};

extern const struct syscall syscall_table[];
/* Adds a site for each syscall that matches, named as the kernel's function for it; returns how many. */
size_t add_syscall_functions(struct resolution *resolution, const char *pattern);

/* kernel.c */

/* A type from the kernel's BTF, or NULL. Fails if the kernel has no BTF. */
const struct c_type *kernel_type(struct probe_script *script, struct where where, const char *name);
/* The name of the kernel function at an address; NULL if it is unknown. */
const char *kernel_symbol_at(struct probe_script *script, uint64_t address);
/* Frees what was read of the kernel. */
void kernel_free(struct probe_script *script);

/* tasks.c */

struct tasks {
    pid_t *items;
    size_t count, capacity;
};

struct task_name {
    char text[64];
};

/* The number after a key in /proc/TID/status; or -1. */
int64_t task_status(pid_t tid, const char *key);
/* The thread's short name; or "" if it has gone. */
struct task_name task_name(pid_t tid);
/* The processor on which the thread ran last. */
int64_t task_processor(pid_t tid);
/* The path of a process's "exe", "root" or the like, through a living thread if its first one has ended. */
struct procfs_path process_path(pid_t pid, const char *name);
/* Appends the living threads of a process. */
void add_threads(struct tasks *threads, pid_t pid);
/* `root` and then its descendants, but for `self` and its own. Release `items` with free(). */
struct tasks family_processes(pid_t root, pid_t self);
/* The living threads of those. */
struct tasks family_threads(pid_t root, pid_t self);

/* process.c */

/* The file that a name in a script stands for. */
struct image *image_named(struct probe_script *script, struct where where, const char *name);
/* These give a NULL type or NULL if the image's DWARF has no such thing. A name may be "variable@file.c". */
struct c_place image_variable(struct probe_script *script, struct site *site, const char *name);
const struct c_type *image_type(struct program *program, struct image *image, const char *name);
/* Closes all the files that the script has opened. */
void images_free(struct probe_script *script);

#endif

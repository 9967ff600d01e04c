/* What /proc says of a process. */
#ifndef RUNTIME_PROCESS_H
#define RUNTIME_PROCESS_H

#include <metric/agent.h>
#include <sys/types.h>

struct process {
    uint32_t pid;
    uint32_t inner_pid; /* by which it knows itself, in a container */
    uid_t uid;          /* effective */
    uint64_t start;     /* in clock ticks since boot */
    uint32_t parent;
    bool ended;   /* then these are its last figures */
    uint64_t cpu; /* clock ticks that all its threads have used */
};

/* False if there is none, or only a zombie. One that has lost its first thread, and has others, lives. */
bool process_read(uint32_t pid, struct process *process);
/* Whether it is `ancestor`, or descends from it. */
bool process_is_under(const struct process *process, uint32_t ancestor);
/* 1 if it has mapped a file whose path holds `part`, 0 if not, or a negative errno. */
int process_maps(const struct process *process, const char *part);
/* The instance "PID title". Another process with that pid is another instance. */
struct metric_member *process_member(const struct process *process, struct metric_batch *batch,
                                     const struct metric_indom *indom, struct metric_span title);
/* The instance "PID/part". */
struct metric_member *process_part(const struct process *process, struct metric_batch *batch,
                                   const struct metric_indom *indom, struct metric_span part);
/* The first word of a command, without its folder. Arguments are left out, since they may hold secrets. */
struct metric_span process_title(struct metric_span command);

/* Reads up to `size` - 1 bytes of a small file under /proc/PID, and ends them with a NUL. Empty on failure. */
struct metric_span process_file(uint32_t pid, const char *name, char *bytes, size_t size);

#endif

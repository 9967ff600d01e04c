/* A process that runs Ruby or a JVM: who it is, and the instances that are named after it. */
#ifndef RUNTIME_PROCESS_H
#define RUNTIME_PROCESS_H

#include <metric-private/procfs.h>
#include <metric-private/slots.h>
#include <sys/types.h>

struct runtime_process {
    uint32_t pid;
    uint32_t inner_pid; /* by which it knows itself, in a container */
    uid_t uid;          /* effective */
    uint64_t start;     /* in clock ticks since boot */
    uint32_t parent;
    bool ended;   /* then these are its last figures */
    uint64_t cpu; /* clock ticks that all its threads have used */
};

/* False if there is none, or only a zombie. One that has lost its first thread, and has others, lives. */
bool process_read(uint32_t pid, struct runtime_process *process);
/* Whether it is `ancestor`, or descends from it. */
bool process_is_under(const struct runtime_process *process, uint32_t ancestor);
/* The instance "PID title". Another process with that pid is another instance. */
struct metric_member *process_member(const struct runtime_process *process, struct metric_batch *batch,
                                     const struct metric_indom *indom, struct metric_span title);
/* The instance "PID/part". */
struct metric_member *process_part(const struct runtime_process *process, struct metric_batch *batch,
                                   const struct metric_indom *indom, struct metric_span part);
/* The first word of a command, without its folder. Arguments are left out, since they may hold secrets. */
struct metric_span process_title(struct metric_span command);

#endif

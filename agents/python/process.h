/* A script's process. */
#ifndef PYTHON_PROCESS_H
#define PYTHON_PROCESS_H

#include <metric/config.h>
#include <sys/types.h>

struct command {
    const char *interpreter, *file;
    struct metric_node_list arguments;
};

struct process {
    pid_t pid;  /* 0 while there is none; it leads a process group */
    int socket; /* neither of these blocks */
    int output; /* its stdout and stderr */
};

/* The process is killed if the calling thread ends. */
int process_start(struct process *process, const struct command *command, struct metric_error *err);
/* Closes the socket, waits up to `patience` for it to end, and kills its group. Returns its status, as waitpid does.
 * The caller closes `output`, once it has read the last words. */
int process_stop(struct process *process, int64_t patience);

#endif

/* A script's process. */
#ifndef PYTHON_PROCESS_H
#define PYTHON_PROCESS_H

#include <metric/config.h>
#include <sys/types.h>

struct script_command {
    const char *interpreter, *file;
    struct metric_node_list arguments;
};

struct script_process {
    pid_t pid;  /* 0 while there is none; it leads a process group */
    int socket; /* neither of these blocks */
    int output; /* its stdout and stderr */
};

/* Runs the command, with the socket as its descriptor 3. The process is killed if the calling thread ends. */
int process_start(struct script_process *process, const struct script_command *command, struct metric_error *err);
/* Closes the socket, waits up to `time_limit` for it to end, and kills its group. Returns its status, as waitpid does.
 * The caller closes `output`, once it has read what is left there. */
int process_stop(struct script_process *process, int64_t time_limit);

#endif

/* Starting a child behind a gate. The child is forked at once, so that its pid is known, but it runs its program only
 * when the parent opens the gate. Meanwhile the parent can set up whatever must see the program from its very start.
 * If the parent closes the gate instead, or dies, the child ends without having run.
 *
 *     pid_t pid = gate_fork(&gate, name, err);
 *     if (pid == 0) {
 *         gate_wait(&gate);
 *         _exit(gate_exec(&gate, program, words));
 *     }
 *     ...
 *     gate_open(&gate);
 */
#ifndef CLIENTS_GATE_H
#define CLIENTS_GATE_H

#include <metric/error.h>
#include <stdbool.h>
#include <sys/types.h>

/* All zeros is a gate with no child. */
struct gate {
    pid_t pid;
    int socket; /* the parent's end, or in the child its own; -1 once it is closed */
    bool opened;
};

/* Like fork(), returns the child's pid in the parent and 0 in the child; or a negative code. `name` is for the message.
 * Reaping the child is left to the caller. */
pid_t gate_fork(struct gate *gate, const char *name, struct metric_error *err);

/* In the child: returns when the gate is opened, and exits if it is closed instead. */
void gate_wait(const struct gate *gate);
/* In the child: runs the program as execvp does. If that fails, tells the parent why, and returns the status to
 * exit with. */
int gate_exec(const struct gate *gate, const char *program, char *const *words);

/* Lets the child go on, and does not wait for it. */
void gate_open(struct gate *gate);
/* After gate_open, waits until the child has run its program or has ended. Fails if the program could not be run. */
int gate_check_exec(const struct gate *gate, const char *name, struct metric_error *err);
/* Releases the parent's end. It may be called again, and for a gate with no child. */
void gate_close(struct gate *gate);

/* The exit status that a shell gives when exec fails with this negative errno. */
int gate_failure_status(int code);

#endif

/* Nothing in a signal says whether it was sent to us or to our whole process group, and so to the command too. The
 * witness is an idle process in the group, which gets only the second kind. */
#ifndef PMTAP_WITNESS_H
#define PMTAP_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

/* All zeros is none, which sees nothing. */
struct witness {
    pid_t pid; /* set it to 0 on reaping the process */
    int socket;
    bool started;
};

/* Does without one if it cannot be started. `last_words` are the last of our own arguments, and end with NULL. */
void witness_start(struct witness *witness, char **last_words);
/* Ask once for each signal that we get. The kernel signals a group's youngest first, so the witness has it by then. */
bool witness_saw(struct witness *witness, int number, pid_t sender);
void witness_stop(struct witness *witness);

#endif

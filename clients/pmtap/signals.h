/* Signals: those that stop a recording, and passing them on to the command. */
#ifndef PMTAP_SIGNALS_H
#define PMTAP_SIGNALS_H

#include "witness.h"

#include <metric/error.h>
#include <signal.h>

enum { BY_SIGNAL = 128 }; /* a shell adds it to the signal that ended a command */

struct signals {
    int fd; /* readable when some have come */
    sigset_t first_mask;
    struct sigaction first_on_child;
    int stop;           /* the latest of those that ask a program to end, or 0 */
    bool from_terminal; /* that one */
};

/* Call it before any thread starts. */
int signals_open(struct signals *signals, struct metric_error *err);
/* Takes those that have come. Unless `command` is 0, passes on those that did not reach it anyway. */
void signals_take(struct signals *signals, pid_t command, struct witness *witness);
/* A shell stops its script at Ctrl-C only if that has killed its child. So if it killed the command, it kills us. */
void signals_end_like(const struct signals *signals, int status);

#endif

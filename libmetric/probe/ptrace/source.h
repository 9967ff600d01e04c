/* Events from ptrace. The probed thread waits while its handler runs, so that can read anything, and write.
 *
 * The tracer is a process of its own. However we end, it takes its breakpoints out and lets the target go. */
#ifndef PROBE_PTRACE_SOURCE_H
#define PROBE_PTRACE_SOURCE_H

#include "script.h"

/* Forks the tracer, and returns once that has taken hold of the target and set its breakpoints. */
int ptrace_source_open(struct probe_script *script, struct metric_error *err);
/* Handles events for as long as they follow each other closely, but for a twentieth of a second at most. */
void ptrace_source_serve(struct probe_script *script);
/* Has the tracer let go, and handles what it reports until then. */
void ptrace_source_close(struct probe_script *script);

#endif

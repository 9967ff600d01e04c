/* Events from BPF. Small programs copy what handlers need into one ring, and the probed program never waits. */
#ifndef PROBE_BPF_SOURCE_H
#define PROBE_BPF_SOURCE_H

#include "script.h"

enum { MAX_RECORD = 32768 };

/* The site's captures follow. */
struct ring_record {
    uint32_t site, unused;
    pid_t tid, pid;
    int64_t time;
};

/* Whether this process may load tracing programs. */
bool bpf_permitted(void);
/* False only if the machine is known to lack the site's event. */
bool bpf_has_perf_event(const struct site *site);

/* Makes the maps and attaches the sites. Call bpf_source_close even if this fails. */
int bpf_source_open(struct probe_script *script, struct metric_error *err);
/* Forgets all that has happened so far. */
void bpf_source_start(struct probe_script *script);
/* Handles the events that wait. False if the deadline came first. */
bool bpf_source_drain(struct probe_script *script, int64_t deadline);
/* Hits for which the kernel ran no program, since that was still running on the same processor. */
uint64_t bpf_source_skipped(const struct probe_script *script);
/* Handles the last events, and detaches. */
void bpf_source_finish(struct probe_script *script);
/* Detaches and frees all. It does nothing for a script that does not use BPF. */
void bpf_source_close(struct probe_script *script);

#endif

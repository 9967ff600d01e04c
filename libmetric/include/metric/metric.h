/* Everything that a client needs. Agents include <metric/agent.h> instead. */
#ifndef METRIC_METRIC_H
#define METRIC_METRIC_H

#include <metric/credentials.h>
#include <metric/sampler.h>

/* The library's release, such as "0.1.0". */
const char *metric_version(void);

#endif

/* What the targets of agents share. */
#ifndef FUZZ_AGENTS_H
#define FUZZ_AGENTS_H

#include "fuzz.h"

/* Starts one agent in this process. `keys` are YAML, in which a path is relative to the folder of fuzz_path. */
struct metric_context *start_agent(const char *name, const char *keys);
/* Fetches a subtree, costly metrics too, and checks the sample. */
void fetch_subtree(struct metric_context *agent, const char *subtree);

#endif

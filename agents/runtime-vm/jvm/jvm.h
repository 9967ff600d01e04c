/* Java virtual machines, found and read through their hsperfdata files. */
#ifndef RUNTIME_JVM_H
#define RUNTIME_JVM_H

#include "published.h"

/* `config` may be NULL. */
int jvm_configure(struct published *files, struct metric_agent *agent, const struct metric_node *config,
                  struct metric_error *err);
void jvm_open(struct published *files, struct metric_agent *agent);

#endif

/* Java virtual machines, found and read through their hsperfdata files. */
#ifndef RUNTIME_JVM_H
#define RUNTIME_JVM_H

#include "published.h"

/* Reads the settings under `jvm` into `files`, and adds the rows. `config` may be NULL. */
int jvm_configure(struct published_files *files, struct metric_agent *agent, const struct metric_node *config,
                  struct metric_error *err);
/* Adds the target that reads all JVMs. */
void jvm_open(struct published_files *files, struct metric_agent *agent);

#endif

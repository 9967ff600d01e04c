/* Derived metrics: expressions over other metrics, which a context then serves as if its source had them.
 *
 * Every context also has the ready ones, such as disk.dev.await, for a query that names them in full. */
#ifndef METRIC_DERIVED_H
#define METRIC_DERIVED_H

#include <metric/context.h>

/* A set of definitions. Once a context has it, it must not change, and threads may then share it. */
struct metric_derived;

/* `report` is told why a definition is left out: when it is added, if its syntax is wrong; and once for each context,
 * on that context's thread, if it does not fit the source's metrics. */
struct metric_derived *metric_derived_new(void (*report)(void *state, const char *text), void *state) METRIC_NEVER_NULL;
void metric_derived_free(struct metric_derived *derived);

/* These add lines of `name = expression`, and return how many were left out, or a negative code.
 * Limits: 1 MiB a file, and 10000 definitions in all. */

/* `origin` stands for the file in messages. */
int metric_derived_add_text(struct metric_derived *derived, const char *origin, const char *text,
                            struct metric_error *err);
/* A file; or the files of a folder, by name, apart from hidden ones and backups. */
int metric_derived_add_path(struct metric_derived *derived, const char *path, struct metric_error *err);

/* Call it before the context's first query. The set must outlive the context. */
void metric_context_derive(struct metric_context *context, const struct metric_derived *derived);
/* Whether a name, subtree or glob takes in a derived metric, which an archive must compute record by record. */
bool metric_context_derives(const struct metric_context *context, const char *name);

#endif

/* Reading a request's parameters. Each leaves its result alone if the parameter is missing. */
#ifndef PMPROXY_PARAMETERS_H
#define PMPROXY_PARAMETERS_H

#include "request.h"

enum { MOST_REPEATS = 64 };

/* All the values of one that may be repeated, in the request's arena. */
int parameter_list(struct request *request, const char *name, struct cli_texts *list, struct metric_error *err);
int parameter_number(const struct request *request, const char *name, size_t least, size_t most, size_t *number,
                     struct metric_error *err);
int parameter_interval(const struct request *request, const char *name, int64_t *interval, struct metric_error *err);
/* Each end is a moment; or "-10m", which gives a negative number. A time of day is resolved against the source, as -S
 * and -T are. `to_name` and `to` may be NULL. */
int parameter_window(struct request *request, const struct chart_source *source, const char *from_name,
                     const char *to_name, int64_t *from, int64_t *to, struct metric_error *err);
/* The name is only ever compared with those of the configured sources. */
int parameter_source(const struct request *request, const char *name, const struct chart_source **source,
                     struct metric_error *err);
int find_source(const struct request *request, const char *name, const struct chart_source **source,
                struct metric_error *err);
/* A context on `source`, or else on the first. A host that is known to be down is not waited for; with `recorded`, its
 * recording stands in for it. */
int parameter_connect(struct request *request, bool recorded, struct metric_context **out, struct metric_error *err);
/* The metrics that `metric` names, or else the whole tree. */
int parameter_query(struct request *request, struct metric_query *query, struct metric_error *err);

#endif

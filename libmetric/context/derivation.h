/* Where a context hands over a query that takes in derived metrics. The contracts are those of <metric/context.h>. */
#ifndef CONTEXT_DERIVATION_H
#define CONTEXT_DERIVATION_H

#include <metric/archive.h>

struct derivation;

bool derivation_applies(const struct metric_context *context, const struct metric_query *query);
int derivation_describe(struct metric_context *context, const struct metric_query *query, struct metric_catalog **out,
                        struct metric_error *err);
int derivation_fetch(struct metric_context *context, const struct metric_query *query, int64_t time,
                     struct metric_sample **out, struct metric_error *err);
int derivation_stream_open(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                           const struct metric_window *window, struct metric_error *err);
/* Offers the names of the context's derived metrics, and the ready ones. */
void derivation_offer_names(struct metric_context *context, struct metric_suggestion *suggestion);
void derivation_free(struct derivation *derivation);

#endif

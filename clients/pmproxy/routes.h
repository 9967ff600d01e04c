/* The routes, and their answers. docs/proxy.md describes them. */
#ifndef PMPROXY_ROUTES_H
#define PMPROXY_ROUTES_H

#include "request.h"

/* Each connection has a thread, so this may wait. The code of a failure chooses the status. */
typedef int route_fn(struct request *request, struct response *response, struct metric_error *err);

enum queue { NO_QUEUE, READING, SEARCHING, SCRAPING, QUEUE_COUNT };

struct route {
    const char *path; /* one that ends in a slash takes all below it too */
    route_fn *answer;
    enum queue queue;
    const char *parameters; /* with a space before and after each; NULL ignores any */
};

/* NULL if there is none. */
const struct route *route_find(const char *path);
/* Whether it takes the request's parameters. Only then may it be asked to answer. */
int route_check(const struct route *route, struct request *request, struct metric_error *err);

route_fn answer_page, answer_scrape;
route_fn answer_sources, answer_views, answer_metrics, answer_values;
route_fn answer_charts, answer_interesting, answer_pivot, answer_compare;

/* What answer_scrape keeps between requests. */
struct scrapers *scrapers_new(void);
void scrapers_free(struct scrapers *scrapers);

#endif

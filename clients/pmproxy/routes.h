/* The answers to the routes of http.c. docs/proxy.md describes them. */
#ifndef PMPROXY_ROUTES_H
#define PMPROXY_ROUTES_H

#include "http.h"

route_fn answer_page, answer_scrape;
route_fn answer_sources, answer_views, answer_metrics, answer_values;
route_fn answer_charts, answer_interesting, answer_pivot, answer_compare;

struct scrapers *scrapers_new(void);
void scrapers_free(struct scrapers *scrapers);

#endif

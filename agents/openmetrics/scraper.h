/* One source of text, on a target of its own. Every read scrapes it afresh. Between reads it is scraped now and then,
 * to learn of new metrics; and no read waits for a source that is known to be too slow. */
#ifndef OPENMETRICS_SCRAPER_H
#define OPENMETRICS_SCRAPER_H

#include "download.h"
#include "exposition.h"
#include "startup.h"

struct source_scraper {
    /* Set these first, with the exposition's prefix; and the download's URL, if there is no path. */
    const char *name, *path;
    int64_t rescan;
    struct startup_report first_scrape;
    struct download download;
    struct exposition exposition;

    struct metric_agent *agent;
    struct metric_target *target;
    struct metric_source source;
    struct dynamic_table table;
    int64_t began_at, ended_at;  /* of the last scrape, by the monotonic clock */
    double started;              /* when the exporter says that it started */
    bool slow;                   /* it takes longer than a read may wait */
    bool restarted;              /* since the last read */
    struct metric_error failure; /* of the last scrape; its code is 0 if there was none */
    struct metric_error warning; /* why some of it was left out */
};

/* Gives it a target, which `status` is read on too. */
void scraper_serve(struct source_scraper *scraper, struct metric_agent *agent, const struct metric_source *status);
/* Scrapes it, unless that has been done within the last `age`. */
void scraper_refresh(struct source_scraper *scraper, int64_t age);

#endif

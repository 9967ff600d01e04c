/* What pminfo was asked to show, and its three ways of showing it. */
#ifndef PMINFO_PMINFO_H
#define PMINFO_PMINFO_H

#include <metric/model.h>

struct show {
    bool desc, values, oneline, help, labels;
    const char *host_labels;
};

/* The result has values, or at least instances, only if they were asked for. */
void show_text(const struct show *show, const struct metric_result *result);
void show_json(const struct show *show, const struct metric_result *result);
void show_csv_header(const struct show *show);
void show_csv(const struct show *show, const struct metric_result *result);

#endif

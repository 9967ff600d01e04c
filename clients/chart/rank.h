/* Finding what matters in a recording. Each of these makes a figure with a panel for each of the best series. */
#ifndef CHART_RANK_H
#define CHART_RANK_H

#include "figure.h"

enum { RANK_COLUMNS = 300, DEFAULT_FINDINGS = 20, MOST_FINDINGS = 200000 };

struct rank_request {
    /* The first source is the one that is ranked. Its `width` is not used; `top` is at most MOST_FINDINGS. */
    struct figure_request figure;
    struct metric_query query; /* the candidates */
    bool fold;                 /* give one panel to series that have the same values, as a total and its only part do */
    bool without_values;       /* the panels need only their findings, and get no lines */

    struct metric_selector pivot; /* BY_CORRELATION: it must choose one series */
    bool per_unit;                /* draw each divided by the pivot over time, and not against it */

    /* BY_CHANGE: the earlier window, as in figure_request. With one source and no times, it is the same length just
     * before the later one; or, if that takes in the start of the recording, the later one is cut in half. */
    const struct chart_source *baseline;
    int64_t baseline_from, baseline_to;
};

/* The figure needs figure_free even after a failure. */
int figure_of_ranking(struct figure *figure, enum ranking ranking, const struct rank_request *request,
                      struct metric_error *err);

#endif

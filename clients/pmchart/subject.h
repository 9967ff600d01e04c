/* What the command line asked to see, for any window of time. */
#ifndef PMCHART_SUBJECT_H
#define PMCHART_SUBJECT_H

#include "rank.h"

struct subject {
    struct view view;
    enum ranking ranking;
    struct rank_request request; /* a view needs only its `figure` */
    bool live;
    int64_t interval;
};

/* The request's own times and step are replaced by these. */
static inline int subject_figure(const struct subject *subject, int64_t from, int64_t to, int64_t step, size_t width,
                                 struct figure *figure, struct metric_error *err)
{
    struct rank_request request = subject->request;

    request.figure.from = from;
    request.figure.to = to;
    request.figure.step = step;
    request.figure.width = width;
    return subject->ranking ? figure_of_ranking(figure, subject->ranking, &request, err)
                            : figure_of_view(figure, &subject->view, &request.figure, err);
}

#endif

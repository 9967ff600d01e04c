/* A ranking that is being made. rank.c reads the series, judge.c scores them, and findings.c makes the panels. */
#ifndef CHART_FINDINGS_H
#define CHART_FINDINGS_H

#include "rank.h"

/* A comparison has both windows, and any other ranking only the first. */
enum rank_side { AFTER, BEFORE, SIDES };

/* Only so many of the series that follow a finding are tried for having the same values. */
enum { NEIGHBOURS = 100 };

/* A series that has earned a place in the ranking. */
struct candidate {
    struct chart_series *series[SIDES]; /* in a comparison, one of them may be NULL */
    double score;
    bool is_folded; /* into a finding that has the same values */
};

struct rank_window {
    struct rank_job *job;
    struct open_source reader;
    struct chart_table table;
    int64_t from, to;
};

struct rank_job {
    struct figure *figure;
    const struct rank_request *request;
    size_t sides;
    struct rank_window windows[SIDES];
    int64_t deadline;
    size_t wanted; /* the most candidates that can be of use */
    struct chart_table pivot_table;
    const struct chart_series *pivot; /* or NULL */
    size_t pivot_count;               /* of the columns in which it has a value */
    METRIC_VECTOR(struct candidate) candidates;
    bool has_forgotten; /* a table has dropped series, so one that came back was scored on a part of its values */
    size_t forgotten_baseline; /* series of the baseline that were dropped before they could be compared */
};

static inline const struct identity *identity_of_candidate(const struct candidate *candidate)
{
    return &candidate->series[candidate->series[AFTER] ? AFTER : BEFORE]->is;
}

/* How a window's table must be filled, so that its series can be scored. A baseline must be read first. */
struct table_user judge_table_user(struct rank_window *window);
/* Lists the candidates among the series of the tables, the best first, and counts both in the figure. */
void judge_all(struct rank_job *job);
/* Scores the candidates anew after a second reading, and puts them in order again. */
void judge_again(struct rank_job *job);
/* Fills in all that the ranking says of a candidate but its rank and those alike. `factor` takes the table's values to
 * the finding's unit. */
void judge(const struct rank_job *job, const struct candidate *candidate, struct finding *finding, double *factor);

/* Gives the figure its grid, and panels for the first `top` candidates. */
void present_findings(struct rank_job *job, size_t top);

#endif

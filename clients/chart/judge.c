/* Scoring the series of a ranking.
 *
 * A few running sums are kept for each series while its columns go by, and its score comes from those alone. When there
 * are many series, those that have ended are scored at once, and all but the best are forgotten. A baseline cannot be
 * scored before the later window has been read, so of its ended series those that lived longest are kept. */
#include "findings.h"

#include "panel.h"
#include "score.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum {
    FEWEST_PAIRS = 5,       /* that a correlation needs */
    PROMISING = 2000,       /* series that are remembered beyond those wanted, in case they come back */
    BASELINE_SERIES = 50000 /* that are remembered after they have ended */
};

struct score_notes {
    struct running_moments moments;
    union {
        struct {
            double lowest, highest; /* of all values, and not only of the columns' means */
        };                          /* BY_INTEREST */
        struct running_fit fit;     /* BY_CORRELATION */
        bool is_compared;           /* BY_CHANGE, in the baseline: its counterpart has been scored and forgotten */
    };
};

static struct score_notes *notes_of(const struct chart_series *series)
{
    assert(series);
    return series->notes;
}

static void observe(void *state, struct chart_series *series, size_t column, struct value_summary value)
{
    const struct rank_job *job = ((struct rank_window *)state)->job;
    struct score_notes *notes = series->notes;

    if (job->figure->ranking == BY_CORRELATION) {
        fit_add(&notes->fit, series_at(job->pivot, column).mean, value.mean);
    } else if (job->figure->ranking == BY_INTEREST) {
        notes->lowest = notes->moments.count ? fmin(notes->lowest, value.min) : value.min;
        notes->highest = notes->moments.count ? fmax(notes->highest, value.max) : value.max;
    }
    moments_add(&notes->moments, column, value.mean);
}

/* Scores. Each of these fills in its figures in the table's units, and says whether the series deserves a place. */

static bool judge_interest(const struct chart_series *series, struct finding *finding)
{
    const struct score_notes *notes = notes_of(series);
    struct moments moments = moments_of(&notes->moments);

    finding->score = interest_score(&moments);
    finding->min = notes->lowest;
    finding->mean = moments.mean;
    finding->max = notes->highest;
    finding->deviation = moments.deviation;
    return notes->highest - notes->lowest > 1e-12 * fabs(moments.mean);
}

static bool is_pivot(const struct rank_job *job, const struct identity *is)
{
    const struct identity *pivot = &job->pivot->is;

    return is->percentile == pivot->percentile && strcmp(is->metric, pivot->metric) == 0 &&
           strcmp(identity_instance_key(is), identity_instance_key(pivot)) == 0;
}

static bool judge_correlation(const struct rank_job *job, const struct chart_series *series, struct finding *finding)
{
    const struct running_fit *points = &notes_of(series)->fit;
    struct line_fit fit = fit_of(points);
    double presence = (double)points->count / (double)job->pivot_count;

    finding->slope = fit.slope;
    finding->correlation = fit.correlation;
    /* A few points fit a line by chance, so a series that was there for less than half the time counts for less. */
    finding->score = fabs(fit.correlation) * sqrt(fmin(1, 2 * presence));
    return points->count >= FEWEST_PAIRS && !isnan(fit.correlation) && !is_pivot(job, &series->is);
}

/* A last step that is cut short counts for that much less in the mean. `series` may be NULL. */
static struct moments moments_in_window(const struct chart_series *series, const struct series_grid *grid)
{
    static const struct running_moments none;
    const struct running_moments *running = series ? &notes_of(series)->moments : &none;
    struct moments moments = moments_of(running);
    double missing = (double)grid->cut / (double)grid->step;

    if (moments.count > 1 && running->last_column == grid->columns - 1)
        moments.mean -= (running->last - moments.mean) * missing / ((double)moments.count - missing);
    return moments;
}

static bool judge_change(const struct rank_job *job, const struct candidate *candidate, struct finding *finding)
{
    struct moments before = moments_in_window(candidate->series[BEFORE], &job->windows[BEFORE].table.grid);
    struct moments after = moments_in_window(candidate->series[AFTER], &job->windows[AFTER].table.grid);

    finding->before = before.mean;
    finding->after = after.mean;
    if (before.count && after.count) {
        finding->score = change_score(&before, &after);
        return finding->score > 0;
    }
    /* It came or went, as processes do all the time. Those go last, with no score. */
    if (after.count)
        return after.mean != 0;
    return before.count && before.mean != 0;
}

static bool score(const struct rank_job *job, const struct candidate *candidate, struct finding *finding)
{
    *finding = (struct finding){0};
    if (job->figure->ranking == BY_INTEREST)
        return judge_interest(candidate->series[AFTER], finding);
    if (job->figure->ranking == BY_CORRELATION)
        return judge_correlation(job, candidate->series[AFTER], finding);
    return judge_change(job, candidate, finding);
}

void judge(const struct rank_job *job, const struct candidate *candidate, struct finding *finding, double *factor)
{
    const struct identity *is = identity_of_candidate(candidate);

    score(job, candidate, finding);
    finding->unit = unit_of_quotient(is, NULL, AS_FITS, factor);
    finding->min *= *factor;
    finding->mean *= *factor;
    finding->max *= *factor;
    finding->deviation *= *factor;
    finding->before *= *factor;
    finding->after *= *factor;
    if (job->pivot) {
        double slope_factor;

        finding->slope_unit = unit_of_quotient(is, &job->pivot->is, AS_FITS, &slope_factor);
        finding->slope *= slope_factor;
    }
}

/* Lists of candidates */

/* The source matched the query against raw names. It must not serve to guess at what was redacted. */
static bool is_asked_for(const struct rank_job *job, const struct identity *is)
{
    const struct metric_query *query = &job->request->query;

    for (size_t i = 0; is->raw_instance && i < query->count; i++)
        if (plot_takes(&(struct plot){query->selectors[i]}, is->metric, is->instance))
            return true;
    return !is->raw_instance;
}

/* Appends it to the job's candidates if it deserves that. */
static void examine(struct rank_job *job, struct candidate candidate)
{
    struct finding finding;

    if (!score(job, &candidate, &finding))
        return;
    candidate.score = finding.score;
    METRIC_PUSH(job->candidates, candidate);
}

static struct candidate candidate_of(struct rank_job *job, struct chart_series *series)
{
    struct candidate candidate = {.series[AFTER] = series};

    if (job->sides == SIDES)
        candidate.series[BEFORE] = table_find(&job->windows[BEFORE].table, &series->is);
    return candidate;
}

static int best_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return identity_compare(identity_of_candidate(a), identity_of_candidate(b));
}

static void sort_candidates(struct rank_job *job)
{
    if (job->candidates.count)
        qsort(job->candidates.items, job->candidates.count, sizeof *job->candidates.items, best_first);
}

/* Examines the series of the later window: all of them, or only those that have ended. Returns how many they are. */
static size_t examine_window(struct rank_job *job, bool only_ended)
{
    size_t examined = 0;

    job->candidates.count = 0;
    for (struct table_metric *metric = job->windows[AFTER].table.metrics; metric; metric = metric->hh.next) {
        for (struct chart_series *series = metric->series; series; series = series->hh.next) {
            if ((only_ended && !series->has_ended) || !is_asked_for(job, &series->is))
                continue;

            struct candidate candidate = candidate_of(job, series);
            if (candidate.series[BEFORE])
                notes_of(candidate.series[BEFORE])->is_compared = true;
            examine(job, candidate);
            examined++;
        }
    }
    return examined;
}

void judge_all(struct rank_job *job)
{
    job->figure->examined += examine_window(job, false);
    for (struct table_metric *metric = job->windows[BEFORE].table.metrics; metric; metric = metric->hh.next) {
        for (struct chart_series *series = metric->series; series; series = series->hh.next) {
            if (notes_of(series)->is_compared || !is_asked_for(job, &series->is))
                continue;
            examine(job, (struct candidate){.series[BEFORE] = series});
            job->figure->examined++;
        }
    }
    job->figure->ranked += job->candidates.count;
    sort_candidates(job);
}

void judge_again(struct rank_job *job)
{
    size_t count = job->candidates.count;

    job->candidates.count = 0;
    for (size_t i = 0; i < count; i++)
        examine(job, job->candidates.items[i]);
    sort_candidates(job);
}

/* Making room */

static void keep_best_scores(struct rank_job *job)
{
    size_t examined = examine_window(job, true);
    size_t kept = job->wanted + PROMISING;

    sort_candidates(job);
    if (kept > job->candidates.count)
        kept = job->candidates.count;
    for (size_t i = 0; i < kept; i++)
        job->candidates.items[i].series[AFTER]->is_needed = true;
    job->figure->examined += examined - kept;
    job->figure->ranked += job->candidates.count - kept;
    job->candidates.count = 0;
}

static int longest_lived_first(const void *left, const void *right)
{
    const struct running_moments *a = &notes_of(*(struct chart_series *const *)left)->moments;
    const struct running_moments *b = &notes_of(*(struct chart_series *const *)right)->moments;

    if (a->count != b->count)
        return a->count < b->count ? 1 : -1;
    return (a->last_column < b->last_column) - (a->last_column > b->last_column);
}

static void keep_longest_lived(struct rank_job *job)
{
    METRIC_VECTOR(struct chart_series *) ended = {0};

    for (struct table_metric *metric = job->windows[BEFORE].table.metrics; metric; metric = metric->hh.next)
        for (struct chart_series *series = metric->series; series; series = series->hh.next)
            if (series->has_ended)
                METRIC_PUSH(ended, series);
    if (ended.count > BASELINE_SERIES) {
        qsort(ended.items, ended.count, sizeof *ended.items, longest_lived_first);
        job->forgotten_baseline += ended.count - BASELINE_SERIES;
        ended.count = BASELINE_SERIES;
    }
    for (size_t i = 0; i < ended.count; i++)
        ended.items[i]->is_needed = true;
    free(ended.items);
}

static void make_room(void *state, struct chart_table *table)
{
    struct rank_job *job = ((struct rank_window *)state)->job;
    size_t before = table->series_count;

    if (table == &job->windows[BEFORE].table)
        keep_longest_lived(job);
    else
        keep_best_scores(job);
    table_forget_ended(table);
    if (table->series_count < before)
        job->has_forgotten = true;
}

struct table_user judge_table_user(struct rank_window *window)
{
    return (struct table_user){
        .notes_size = sizeof(struct score_notes), .observe = observe, .make_room = make_room, .state = window};
}

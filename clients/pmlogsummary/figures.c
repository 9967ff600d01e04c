/* Adding a run of values to a series' figures. This is where the time goes, so each kind of number has its own loop,
 * and a run that is constant has none. */
#include "summary.h"

#include <math.h>

#define INLINE static inline __attribute__((always_inline))

/* The types that are alike in a datum. */
static enum metric_type widest(enum metric_type type)
{
    return type == METRIC_I32     ? METRIC_I64
           : type == METRIC_U32   ? METRIC_U64
           : type == METRIC_FLOAT ? METRIC_DOUBLE
                                  : type;
}

static void add_to_bin(const struct summary *summary, struct series *series, double value, uint64_t count)
{
    double width = (series->figures.most - series->figures.least) / (double)summary->bin_count;
    double place = width > 0 ? ceil((value - series->figures.least) / width) - 1 : 0;
    series->bins = series->bins ? series->bins : metric_alloc(summary->bin_count, sizeof *series->bins);
    series->bins[!(place > 0)                         ? 0
                 : place < (double)summary->bin_count ? (size_t)place
                                                      : summary->bin_count - 1] += count;
}

static void distribute(const struct summary *summary, struct series *series, double value, uint64_t count)
{
    if (summary->binning)
        add_to_bin(summary, series, value, count);
    else
        sketch_add(&series->sketch, value, count);
}

void series_bin_pile(const struct summary *summary, struct series *series)
{
    for (size_t i = 0; i < series->pile.bounds.count; i++)
        add_to_bin(summary, series, series->pile.bounds.items[i], series->pile.counts.items[i]);
}

struct work {
    const struct summary *summary;
    struct series *series;
    struct figures figures;
    double factor;
    bool distributes;
};

INLINE void observe(struct work *work, double value, int64_t time, uint64_t count)
{
    struct figures *figures = &work->figures;

    figures_widen(figures, value, value, time);
    figures->count += count;
    figures->total += value * (double)count;
    if (work->distributes)
        distribute(work->summary, work->series, value, count);
}

INLINE double number_of(enum metric_type type, union metric_datum datum)
{
    return type == METRIC_I64 ? (double)datum.i : type == METRIC_U64 ? (double)datum.u : datum.d;
}

/* Takes the step to `now` from `before`, which was `elapsed` earlier; or if that is 0, from nothing. */
INLINE void take_step(struct work *work, enum metric_type type, bool counter, union metric_datum before,
                      union metric_datum now, int64_t elapsed, int64_t time)
{
    if (!counter) {
        if (elapsed > 0 && (type != METRIC_DOUBLE || !isnan(before.d))) {
            work->figures.area += number_of(type, before) * ((double)elapsed * 1e-9);
            work->figures.span += elapsed;
        }
        if (type != METRIC_DOUBLE || !isnan(now.d))
            observe(work, number_of(type, now), time, 1);
    } else if (elapsed > 0 && (type == METRIC_I64   ? now.i >= before.i
                               : type == METRIC_U64 ? now.u >= before.u
                                                    : now.d - before.d >= 0)) {
        double increase = type == METRIC_DOUBLE ? now.d - before.d : (double)(now.u - before.u);

        work->figures.area += increase;
        work->figures.span += elapsed;
        observe(work, increase * work->factor / (double)elapsed, time, 1);
    }
}

INLINE void take_steps(struct work *outer, const struct metric_run *run, enum metric_type type, bool counter)
{
    struct work work = *outer; /* which can live in registers */

    for (size_t i = 1; i < run->count; i++)
        take_step(&work, type, counter, run->values[i - 1], run->values[i], run->monotonic[i] - run->monotonic[i - 1],
                  run->time[i]);
    *outer = work;
}

static void take_rest(struct work *work, const struct metric_run *run, enum metric_type type, bool counter)
{
    double value = number_of(type, run->values[0]);
    int64_t span = run->monotonic[run->count - 1] - run->monotonic[0];

    if (run->constant) {
        if (run->count == 1 || isnan(value))
            return;
        work->figures.area += counter ? 0 : value * ((double)span * 1e-9);
        work->figures.span += span;
        observe(work, counter ? 0 : value, run->time[1], run->count - 1);
    } else if (type == METRIC_U64) {
        counter ? take_steps(work, run, METRIC_U64, true) : take_steps(work, run, METRIC_U64, false);
    } else if (type == METRIC_I64) {
        counter ? take_steps(work, run, METRIC_I64, true) : take_steps(work, run, METRIC_I64, false);
    } else {
        counter ? take_steps(work, run, METRIC_DOUBLE, true) : take_steps(work, run, METRIC_DOUBLE, false);
    }
}

void series_add(const struct summary *summary, const struct metric *metric, struct series *series,
                const struct metric_run *run)
{
    struct work work = {summary, series, series->figures, metric->factor, summary->binning || summary->percentiles};
    enum metric_type type = widest(run->desc->type);
    bool counter = metric->desc.semantics == METRIC_COUNTER;
    bool follows = series->has_last && series->gaps == summary->gaps && series->type == type &&
                   (series->epoch == run->epoch || !counter);
    size_t last = run->count - 1;

    take_step(&work, type, counter, series->last, run->values[0], follows ? run->monotonic[0] - series->monotonic : 0,
              run->time[0]);
    take_rest(&work, run, type, counter);
    if (!summary->binning)
        series->figures = work.figures;
    series->has_last = true;
    series->last = run->values[run->constant ? 0 : last];
    series->type = type;
    series->time = run->time[last];
    series->monotonic = run->monotonic[last];
    series->epoch = run->epoch;
    series->gaps = summary->gaps;
}

void series_extend(struct series *series, int64_t time)
{
    double value = number_of(series->type, series->last);

    if (!series->has_last || time <= series->time || isnan(value))
        return;
    series->figures.area += value * ((double)(time - series->time) * 1e-9);
    series->figures.span += time - series->time;
}

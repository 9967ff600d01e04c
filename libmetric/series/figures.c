/* Summing up slabs over one window. This is where a summary's time goes, so each kind of number gets a loop of its own,
 * by inlining, and a run that is constant needs none. */
#include "links.h"
#include "readers.h"

#include <math.h>
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

struct figures {
    const struct series_figures_reader *reader;
    int64_t start, end;
    struct links links;
};

/* The time at which a row counts, as far as that edge of the window is concerned. */
static int64_t tick_at(const struct linked_rows *rows, size_t row, int64_t edge)
{
    const struct slab *slab = rows->slab;
    int64_t previous = row ? slab->time[row - 1] : rows->metric->time;

    return metricd_series_tick(slab->time[row], slab->monotonic[row], previous, edge, 0);
}

static bool is_before_window(const struct figures *figures, const struct linked_rows *rows, size_t row)
{
    return rows->slab->time[row] < figures->start && tick_at(rows, row, figures->start) < figures->start;
}

static bool is_after_window(const struct figures *figures, const struct linked_rows *rows, size_t row)
{
    return rows->slab->time[row] > figures->end && tick_at(rows, row, figures->end) > figures->end;
}

static void take_rows(void *state, struct linked_rows *rows)
{
    while (rows->begin < rows->end && is_before_window(state, rows, rows->begin))
        rows->begin++;
    while (rows->end > rows->begin && is_after_window(state, rows, rows->end - 1))
        rows->end--;
    rows->linked = rows->linked && rows->begin == 0;

    /* If the clock was set back into the window, the record before is not the last one that was taken. */
    if (rows->begin >= rows->end)
        rows->metric->failed = true;
}

static void *find_figures(void *state, const struct linked_rows *rows, const struct linked_run *run, void *current)
{
    const struct series_figures_reader *reader = ((struct figures *)state)->reader;

    (void)rows;
    return reader->find(reader->state, &run->key, current);
}

/* The figures are a copy, which can live in registers. */
struct sums {
    const struct series_figures_reader *reader;
    struct series_figures *answer;
    struct series_figures figures;
};

INLINE void observe(struct sums *sums, double value, int64_t time, uint64_t count)
{
    series_figures_widen(&sums->figures, value, value, time);
    sums->figures.count += count;
    sums->figures.total += value * (double)count;
    if (sums->reader->observe)
        sums->reader->observe(sums->reader->state, sums->answer, value, count);
}

/* Takes the link from `before` to `value`; or with no time elapsed, the value alone. */
INLINE void add_link(struct sums *sums, enum metric_type type, bool is_counter, union metric_datum before,
                     union metric_datum value, int64_t elapsed, int64_t time)
{
    double seconds = seconds_of(elapsed);
    double amount;

    if (is_counter) {
        if (elapsed <= 0 || !counter_increase(type, before, value, &amount))
            return;
        sums->figures.area += amount;
        sums->figures.seconds += seconds;
        observe(sums, amount / seconds, time, 1);
        return;
    }
    if (elapsed > 0 && !isnan(number_of(type, before))) {
        sums->figures.area += number_of(type, before) * seconds;
        sums->figures.seconds += seconds;
    }
    if (!isnan(number_of(type, value)))
        observe(sums, number_of(type, value), time, 1);
}

INLINE void add_links(struct sums *outer, const struct slab *slab, const struct linked_run *run, enum metric_type type)
{
    const int64_t *time = slab->time + run->first, *monotonic = slab->monotonic + run->first;
    const union metric_datum *values = run->values;
    struct sums sums = *outer;

    if (slab->desc->semantics == METRIC_COUNTER)
        for (size_t i = 1; i < run->count; i++)
            add_link(&sums, type, true, values[i - 1], values[i], monotonic[i] - monotonic[i - 1], time[i]);
    else
        for (size_t i = 1; i < run->count; i++)
            add_link(&sums, type, false, values[i - 1], values[i], monotonic[i] - monotonic[i - 1], time[i]);
    *outer = sums;
}

static void add_constant_links(struct sums *sums, const struct slab *slab, const struct linked_run *run)
{
    double value = number_of(slab->desc->type, run->values[0]);
    double seconds = seconds_of(slab->monotonic[run->first + run->count - 1] - slab->monotonic[run->first]);

    if (run->count == 1 || isnan(value))
        return;
    if (slab->desc->semantics == METRIC_COUNTER)
        value = 0;
    sums->figures.area += value * seconds;
    sums->figures.seconds += seconds;
    observe(sums, value, slab->time[run->first + 1], run->count - 1);
}

static void add_numbers(struct sums *sums, const struct linked_rows *rows, const struct linked_run *run)
{
    const struct slab *slab = rows->slab;
    enum metric_type type = slab->desc->type;
    int64_t previous = run->first > rows->begin ? slab->monotonic[run->first - 1] : rows->metric->monotonic;
    int64_t elapsed = run->has_before ? slab->monotonic[run->first] - previous : 0;
    const struct live_instance *left = run->returns_from;

    /* The window is one step, so what happened during an absence counts. A discrete value was held until that began. */
    if (left && slab->desc->semantics == METRIC_DISCRETE)
        elapsed = slab->time[run->first] - left->absent_from;
    else if (left)
        elapsed = slab->monotonic[run->first] - left->monotonic;
    add_link(sums, type, slab->desc->semantics == METRIC_COUNTER, left ? left->value : run->before, run->values[0],
             elapsed, slab->time[run->first]);
    if (run->constant)
        add_constant_links(sums, slab, run);
    else if (metricd_is_unsigned(type))
        add_links(sums, slab, run, METRIC_U64);
    else if (metricd_is_signed(type))
        add_links(sums, slab, run, METRIC_I64);
    else
        add_links(sums, slab, run, METRIC_DOUBLE);
}

static void add_histograms(const struct sums *sums, const struct slab *slab, const struct linked_run *run)
{
    const struct metric_histogram *before = run->has_before ? run->before.h : NULL;
    struct metric_arena arena = {0};

    if (run->returns_from)
        before = run->returns_from->value.h;
    for (size_t i = 0; i < run->count; i++) {
        const struct metric_histogram *value = run_value(run, i).h;
        const struct metric_histogram *added = value;

        if (slab->desc->semantics == METRIC_COUNTER)
            added = before ? histogram_increase(before, value, &arena) : NULL;
        if (added)
            sums->reader->histogram(sums->reader->state, sums->answer, added, slab->time[run->first + i]);
        before = value;
    }
    metric_arena_free(&arena);
}

static void take_run(void *state, const struct linked_rows *rows, const struct linked_run *run, void *answer)
{
    struct sums sums = {((struct figures *)state)->reader, answer, *(struct series_figures *)answer};

    if (rows->slab->desc->type != METRIC_HISTOGRAM) {
        add_numbers(&sums, rows, run);
        *sums.answer = sums.figures;
    } else if (sums.reader->histogram) {
        add_histograms(&sums, rows->slab, run);
    }
}

static void end_instance(void *state, const struct live_metric *metric, const struct live_instance *instance,
                         int64_t until)
{
    const struct figures *figures = state;
    struct series_figures *answer = instance->answer;

    if (until > figures->end)
        until = figures->end;
    if (metric->desc.semantics == METRIC_DISCRETE && metric_type_is_numeric(metric->desc.type) && instance->is_known &&
        until > instance->time) {
        double value = number_of(metric->desc.type, instance->value);
        double seconds = isnan(value) ? 0 : seconds_of(until - instance->time);

        answer->area += seconds > 0 ? value * seconds : 0;
        answer->seconds += seconds;
    }
    if (figures->reader->end)
        figures->reader->end(figures->reader->state, answer);
}

struct figures *figures_open(const struct series_figures_reader *reader, int64_t start, int64_t end)
{
    static const struct link_reader link_reader = {take_rows, find_figures, take_run, end_instance};
    struct figures *figures = metric_alloc(1, sizeof *figures);

    *figures = (struct figures){reader, start, end, {&link_reader, figures}};
    return figures;
}

int figures_add(const struct slab *slab, void *state)
{
    struct figures *figures = state;
    const struct series_figures_reader *reader = figures->reader;

    links_add(&figures->links, slab);
    return reader->check ? reader->check(reader->state, slab->time[0]) : 0;
}

void figures_close(struct figures *figures, int64_t last)
{
    links_close(&figures->links, last);
    free(figures);
}

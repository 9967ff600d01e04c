/* Placing values in even steps of time. */
#include "change.h"

#include <math.h>
#include <stdlib.h>

static int64_t shorter(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Enough for a busy machine to have read its processes, and yet a small part of the time between two records. */
static int64_t slack_for(int64_t spacing, int64_t step)
{
    int64_t usual = 250 * METRIC_MILLISECOND;
    int64_t slack = shorter(spacing / 10, spacing / 60 > usual ? spacing / 60 : usual);

    return shorter(shorter(slack, LARGEST_SLACK), step ? step / 2 : LARGEST_SLACK);
}

int64_t metricd_series_tick(int64_t time, int64_t monotonic, int64_t previous, int64_t origin, int64_t step)
{
    int64_t spacing = step ? shorter(step, METRIC_SECOND) : METRIC_SECOND;
    int64_t off = time - origin;

    if (previous && previous < time)
        spacing = time - previous;
    if (step) {
        off %= step;
        if (off > step / 2)
            off -= step;
        else if (off < -step / 2)
            off += step;
    }
    if (llabs(off) >= slack_for(spacing, step))
        return time;
    if (monotonic != time)
        return time - off;

    /* PCP's records, which have no monotonic clock, are seldom made on a tick. They must be just after a round time. */
    bool is_just_after = off >= 0 && off < 5 * METRIC_MILLISECOND && (time - off) % METRIC_SECOND == 0;
    return is_just_after ? time - off : time;
}

/* How much of the rise has come by that time. */
static double risen_by(const struct rise *rise, int64_t time)
{
    double part = rise->amount * ((double)(time - rise->from) / (double)(rise->to - rise->from));

    return rise->is_whole ? floor(part + 0.5) : part;
}

void rise_add_part(struct series_total *total, const struct rise *rise, int64_t begin, int64_t end, double factor)
{
    double sum = total->sum;

    begin = begin > rise->from ? begin : rise->from;
    end = shorter(end, rise->to);
    if (begin >= end)
        return;

    double seconds = seconds_of(end - begin) * ((double)rise->elapsed / (double)(rise->to - rise->from));
    series_total_add(total, rise->amount * factor / seconds_of(rise->elapsed), seconds);
    total->sum = sum + (risen_by(rise, end) - risen_by(rise, begin)) * factor;
}

void rise_spread(const struct series_grid *grid, struct series_total *columns, const struct rise *rise, double factor)
{
    if (rise->to <= rise->from || rise->to - rise->from > LONGEST_LINK)
        return;

    ptrdiff_t first = series_column_of(grid, rise->from + 1);
    ptrdiff_t last = series_column_of(grid, rise->to);
    for (size_t column = first < 0 ? 0 : (size_t)first; (ptrdiff_t)column <= last && column < grid->columns; column++)
        rise_add_part(&columns[column], rise, series_column_label(grid, column) - grid->step,
                      series_column_end(grid, column), factor);
}

void metricd_series_spread(const struct series_grid *grid, struct series_total *columns, int64_t from, int64_t to,
                           double rate)
{
    if (isfinite(rate))
        rise_spread(grid, columns, &(struct rise){from, to, to - from, rate * seconds_of(to - from)}, 1);
}

void metricd_series_hold(const struct series_grid *grid, struct series_total *columns, int64_t from, int64_t to,
                         double value)
{
    ptrdiff_t end = series_column_of(grid, to);

    if (!isfinite(value))
        return;
    for (ptrdiff_t column = series_column_of(grid, from) + 1; column < end; column++)
        series_total_add(&columns[column], value, 1);
}

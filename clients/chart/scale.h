/* Numbers and times as people read them, and the marks along an axis. */
#ifndef CHART_SCALE_H
#define CHART_SCALE_H

#include <metric/metric.h>

enum unit_kind { UNIT_NUMBER, UNIT_BYTES, UNIT_SECONDS, UNIT_PERCENT };

struct unit {
    enum unit_kind kind;
    char suffix[48]; /* follows the scaled number, such as "/s" */
    char name[64];   /* "percent", or as metric_units_format spells it */
};

/* For base units. */
struct unit unit_of(struct metric_units units, bool percent);
/* Whether values of the two can share an axis. */
bool unit_fits(const struct unit *a, const struct unit *b);

struct label {
    char text[80];
};

/* Three or four digits with a fitting prefix, such as "1.25 MiB/s"; "-" for NaN. */
struct label value_label(double value, const struct unit *unit);
/* Such as "1h30m", to no finer than a millisecond. */
struct label span_label(int64_t span);

/* Round marks from `first` on, `step` apart, that all lie from `low` to `high`. */
struct axis {
    double low, high, first, step;
    size_t marks;
};

/* Takes in `low` and `high` with about `marks` marks. An end that is not `fixed` moves outwards to a mark. */
struct axis axis_over(double low, double high, bool fixed_low, bool fixed_high, size_t marks, const struct unit *unit);
struct label axis_label(const struct axis *axis, size_t mark, const struct unit *unit);

enum { MOST_TIME_MARKS = 64 };

struct time_marks {
    size_t count;
    int64_t times[MOST_TIME_MARKS];
    struct label labels[MOST_TIME_MARKS];
};

/* At most `most` round times of the current zone; or with `elapsed`, round distances from 0. */
void time_marks_over(struct time_marks *marks, int64_t from, int64_t to, size_t most, bool elapsed);

#endif

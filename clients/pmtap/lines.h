/* Turning a sample into flat lines of keys and values, in seconds and bytes. */
#ifndef PMTAP_LINES_H
#define PMTAP_LINES_H

#include "summary.h"

struct tap_cell {
    const char *key;
    enum metric_type type; /* METRIC_NO_TYPE if the value is unknown */
    union metric_datum datum;
};

struct tap_line {
    size_t tap;          /* its position */
    uint32_t pid;        /* 0 for a tap that has one line for all */
    size_t first, count; /* among the cells */
};

/* All zeros, with `request` set, is ready. The lines last until the next sample, and borrow from their own. */
struct tap_lines {
    const struct tap_request *request;
    double elapsed, timestamp;
    METRIC_VECTOR(struct tap_line) lines; /* by tap, and then from the oldest process */
    METRIC_VECTOR(struct tap_cell) cells;
    const char *problems[MOST_TAPS]; /* why a tap lacks values, or NULL */

    const struct metric_catalog *catalog;
    METRIC_VECTOR(struct tap_column) columns; /* for that catalog */
    struct metric_arena column_arena, arena;
    double last_cpu, last_elapsed;
};

/* Replaces the lines with those of this sample, which was taken `elapsed` nanoseconds into the run. Processes whose
 * last figures `totals` has had before get no line. */
void lines_make(struct tap_lines *lines, const struct metric_sample *sample, int64_t elapsed,
                const struct run_totals *totals);
/* Frees what it holds, but not the struct itself. */
void lines_free(struct tap_lines *lines);

#endif

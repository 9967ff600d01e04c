/* Turning a sample into flat lines of keys and values, in seconds and bytes. */
#ifndef PMTAP_LINES_H
#define PMTAP_LINES_H

#include "totals.h"

struct cell {
    const char *key;
    enum metric_type type; /* METRIC_NO_TYPE if the value is unknown */
    union metric_datum datum;
};

struct line {
    size_t tap;          /* its position */
    uint32_t pid;        /* 0 for a tap that has one line for all */
    size_t first, count; /* among the cells */
};

/* All zeros, with `request` set, is ready. The lines last until the next sample, and borrow from their own. */
struct lines {
    const struct request *request;
    double elapsed, timestamp;
    METRIC_VECTOR(struct line) lines; /* by tap, and then from the oldest process */
    METRIC_VECTOR(struct cell) cells;
    const char *problems[MOST_TAPS]; /* why a tap lacks values, or NULL */

    const struct metric_catalog *catalog;
    METRIC_VECTOR(struct column) columns; /* for that catalog */
    struct metric_arena column_arena, arena;
    double last_cpu, last_elapsed;
};

/* Processes whose last figures `totals` has had before this sample get no line. */
void lines_make(struct lines *lines, const struct metric_sample *sample, int64_t elapsed, const struct totals *totals);
void lines_free(struct lines *lines);

#endif

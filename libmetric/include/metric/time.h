/* Times, intervals, zones and time windows. All are nanoseconds; wall times count from 1970 in UTC. */
#ifndef METRIC_TIME_H
#define METRIC_TIME_H

#include <metric/error.h>
#include <stdint.h>

#define METRIC_MILLISECOND INT64_C(1000000)
#define METRIC_SECOND INT64_C(1000000000)
#define METRIC_NEVER INT64_MAX

struct metric_time_text {
    char text[96];
};

int64_t metric_time_now(void);
int64_t metric_time_monotonic(void);
/* The first multiple of `interval` at or after `time`. */
int64_t metric_time_align(int64_t time, int64_t interval);

/* Reads "0.5", "500ms", "1h30m", "2 minutes" or ISO 8601's "PT1H30M". The limit is 100 years. */
int metric_interval_parse(const char *text, int64_t *interval, struct metric_error *err);
/* The shortest exact spelling that metric_interval_parse reads back, such as "1m30s". */
struct metric_time_text metric_interval_format(int64_t interval);

/* Reads a moment in the current zone: "13:07", "1:08pm", "2026-03-04T13:07:47Z", "Mar 4", "yesterday",
 * "5 minutes ago", or seconds since 1970. Missing large fields are those of `reference`. */
int metric_time_parse(const char *text, int64_t reference, int64_t *time, struct metric_error *err);
/* strftime in the current zone, with %f for microseconds, %L for milliseconds and %:z for an offset like -06:00. */
struct metric_time_text metric_time_format(int64_t time, const char *format);
/* ISO 8601 with microseconds and the current zone's offset: 2026-03-04T13:07:47.250000-06:00. */
struct metric_time_text metric_time_format_iso(int64_t time);

/* Sets the zone of the whole process: "Asia/Tokyo", "UTC", "+05:30", or a POSIX rule such as "EST+5". */
int metric_zone_set(const char *zone, struct metric_error *err);
/* The current zone, in a form that metric_zone_set takes on another machine. */
struct metric_time_text metric_zone_name(void);

/* What an archive's stream gives. */
enum metric_replay {
    METRIC_REPLAY_STEPS,      /* the values at each step, from the records on either side of it */
    METRIC_REPLAY_RECORDS,    /* the records themselves, in which metrics of other groups have no values */
    METRIC_REPLAY_AS_WRITTEN, /* the same, but each has a catalog of only its own metrics, by name */
    /* Of all the records since the step before. Counters have become rates, as metric_rates_desc describes them. */
    METRIC_REPLAY_MIN,
    METRIC_REPLAY_MAX,
    METRIC_REPLAY_MEAN,
};

/* These too matter only to archives. */
enum metric_window_flags {
    METRIC_FOLLOW = 1 << 0,   /* wait at the end for more to be recorded */
    METRIC_PACED = 1 << 1,    /* give the samples in real time */
    METRIC_BACKWARD = 1 << 2, /* records from the last to the first */
    /* The user chose no start, or no end: steps begin at the query's first record, or close with its last. A `start`
     * or an `end` of 0 implies these. */
    METRIC_FROM_FIRST_VALUE = 1 << 3,
    METRIC_TO_LAST_VALUE = 1 << 4,
};

/* Which samples a client wants. Zero the whole struct before filling it in. */
struct metric_window {
    int64_t start;    /* of the first sample; 0 is now, or the start of an archive */
    int64_t end;      /* inclusive; 0 is never, or the end of an archive */
    int64_t interval; /* between samples */
    uint64_t samples; /* stop after so many; 0 is no limit */
    uint16_t replay;  /* enum metric_replay */
    uint16_t rates;   /* enum metric_sampler_flags, for a replay that takes rates itself; the sampler sets it */
    uint32_t flags;
    uint64_t reserved[3];
};

/* The texts of -S, -T, -O and -A; NULL where not given. */
struct metric_window_options {
    const char *start, *finish, *origin, *align;
};

/* Sets the window's start and end for a source that has samples from `first` to `last`. For a live one those are
 * now and METRIC_NEVER. In a recording, a time of day means its latest occurrence; in -T, its first after -S. A window
 * that holds none of that time is an error, except that with METRIC_FOLLOW it may end after `last`. */
int metric_window_resolve(struct metric_window *window, const struct metric_window_options *options, int64_t first,
                          int64_t last, struct metric_error *err);

#endif

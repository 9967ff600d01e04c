/* The summary of a run: the figures that sum it up over all its processes, and run.json, which keeps them. */
#ifndef PMTAP_SUMMARY_H
#define PMTAP_SUMMARY_H

#include "pmtap.h"

#define RUN_FILE "run.json"

enum figure { ELAPSED, CPU, CPU_USER, CPU_SYSTEM, PEAK_MEMORY, ALLOCATIONS, COLLECTIONS, GC_TIME, FIGURES };
enum figure_units { SECONDS, BYTES, COUNT };

struct figure_def {
    const char *key, *title;
    enum figure_units units;
    bool headline; /* a threshold without a name applies to it */
};

extern const struct figure_def figure_defs[FIGURES];

/* The sums so far. All zeros, with `request` set, is empty. */
struct run_totals {
    const struct tap_request *request;
    struct source_totals *sources;
    struct metric_catalog *counter; /* describes one plain counter */
    struct metric_arena arena;
};

enum { MOST_TOTAL_METRICS = 24 };

/* The metrics that totals and lines need besides those of the taps. The list ends with NULL. */
void totals_metrics(const struct tap_request *request, const char *names[MOST_TOTAL_METRICS]);
/* Takes in the next sample, which is no gap. */
void totals_add(struct run_totals *totals, const struct metric_sample *sample);
/* Whether an earlier sample held the last figures of this Ruby process or JVM. */
bool totals_has_seen_end(const struct run_totals *totals, enum subject subject, const struct metric_instance *process);
/* Sets all but ELAPSED. A figure that is not known for the whole program is NaN. */
void totals_get(const struct run_totals *totals, double figures[FIGURES]);
/* Frees what it holds, but not the struct itself. */
void totals_free(struct run_totals *totals);

/* What run.json holds. */
struct run_outcome {
    int64_t started;
    bool finished;
    int status, signal_number; /* of a command */
    double figures[FIGURES];   /* NaN where unknown */
};

struct figure_text {
    char text[48];
};

/* Such as "2.31 s", "54.2 MiB" or "1,204"; "-" for NaN. */
struct figure_text figure_format(enum figure figure, double value);

/* Creates the file for a run that has not finished, and replaces it for one that has. */
int outcome_write(const struct run_outcome *outcome, const struct tap_request *request, const char *folder,
                  struct metric_error *err);
/* Reads the status and the figures. Fails with -ENOENT if the folder has no run. */
int outcome_read(struct run_outcome *outcome, const char *folder, struct metric_error *err);
/* Two lines on stderr. */
void outcome_print(const struct run_outcome *outcome, const struct tap_request *request, const char *folder);

#endif

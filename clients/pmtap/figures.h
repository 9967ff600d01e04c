/* The figures that sum a run up, and run.json, which keeps them. */
#ifndef PMTAP_FIGURES_H
#define PMTAP_FIGURES_H

#include "pmtap.h"

enum figure { ELAPSED, CPU, CPU_USER, CPU_SYSTEM, PEAK_MEMORY, ALLOCATIONS, COLLECTIONS, GC_TIME, FIGURES };
enum figure_units { SECONDS, BYTES, COUNT };

extern const struct figure_def {
    const char *key, *title;
    enum figure_units units;
    bool headline; /* a threshold without a name applies to it */
} figure_defs[FIGURES];

struct outcome {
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
int outcome_write(const struct outcome *outcome, const struct request *request, const char *folder,
                  struct metric_error *err);
/* Reads the status and the figures. Fails with -ENOENT if the folder has no run. */
int outcome_read(struct outcome *outcome, const char *folder, struct metric_error *err);
/* Two lines on stderr. */
void outcome_print(const struct outcome *outcome, const struct request *request, const char *folder);

#endif

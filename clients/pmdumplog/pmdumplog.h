/* The parts of an archive that pmdumplog prints. */
#ifndef PMDUMPLOG_PMDUMPLOG_H
#define PMDUMPLOG_PMDUMPLOG_H

#include "archives.h"

struct dump {
    struct cli *cli;
    struct metric_context *archive;
    struct metric_query query;
    bool label, zone, descs, instances, labels, help, index, records, marks; /* the parts to print */
    bool backward, dates, follow;
};

/* The label, descriptors, labels, help and index, as far as they are asked for. */
int dump_metadata(const struct dump *dump, struct metric_error *err);
/* Each instance when it first has a value, and when it is renamed. */
int dump_instances(const struct dump *dump, struct metric_error *err);
/* The records and gaps, or only the gaps. */
int dump_records(const struct dump *dump, struct metric_error *err);

/* A time as the text shows it. */
struct metric_time_text dump_time(const struct dump *dump, int64_t time);
/* Calls `fn` with each record of the window. */
int dump_each_record(const struct dump *dump, bool backward,
                     void (*fn)(const struct dump *, const struct metric_sample *, void *), void *state,
                     struct metric_error *err);

#endif

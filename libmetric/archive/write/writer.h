/* The writer. The contracts are those of the metric_writer functions in <metric/archive.h>. */
#ifndef ARCHIVE_WRITER_H
#define ARCHIVE_WRITER_H

#include <metric/archive.h>

int writer_open(struct metric_writer **out, const char *folder, const struct metric_writer_options *options,
                struct metric_error *err);
int writer_add(struct metric_writer *writer, const struct metric_about *about, const struct metric_sample *sample,
               struct metric_error *err);
int writer_sync(struct metric_writer *writer, struct metric_error *err);
void writer_rotate(struct metric_writer *writer);
const struct metric_writer_status *writer_status(const struct metric_writer *writer);
int writer_close(struct metric_writer *writer, struct metric_error *err);

#endif

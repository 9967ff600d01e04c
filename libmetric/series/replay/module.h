/* The one symbol of the archive module, through which libmetric reaches it. */
#ifndef SERIES_MODULE_H
#define SERIES_MODULE_H

#include "source/slab.h"

#include <metric/archive.h>

#define ARCHIVE_MODULE_SYMBOL "metric_archive_module"

/* Makes other metrics of each record, before a replay reduces them. */
struct record_maker {
    const struct metric_query *query; /* what it needs */
    /* Takes samples as METRIC_REPLAY_RECORDS gives them, and returns a new one. */
    struct metric_sample *(*make)(void *state, const struct metric_sample *record);
    void *state;
};

/* The contracts are those of the public functions. */
struct archive_module {
    const struct context_ops *context_ops;
    int (*open)(struct metric_context **out, const char *path, struct metric_error *err);
    /* metric_stream_open, for a window that reduces; `query` chooses among what is made. The maker is copied. */
    int (*reduce)(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                  const struct metric_window *window, const struct record_maker *maker, struct metric_error *err);
    __typeof__(metric_archive_note) *note;
    /* Gives the numbers of the blocks that reach into the window, which may be NULL. With `neighbours`, each metric's
     * last record before those blocks and its first after them come too. Returns 0, or the first other result of `fn`.
     */
    int (*slabs)(struct metric_context *context, const struct metric_query *query, const struct metric_window *window,
                 bool neighbours, slab_fn *fn, void *argument);
    __typeof__(metric_archive_blocks) *blocks;
    __typeof__(metric_writer_open) *writer_open;
    __typeof__(metric_writer_add) *writer_add;
    __typeof__(metric_writer_sync) *writer_sync;
    __typeof__(metric_writer_rotate) *writer_rotate;
    __typeof__(metric_writer_status) *writer_status;
    __typeof__(metric_writer_close) *writer_close;
    __typeof__(metric_writer_preview) *writer_preview;
    __typeof__(metric_archive_has_file) *has_file;
};

#endif

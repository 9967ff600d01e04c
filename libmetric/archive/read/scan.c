/* Handing out columns as runs, and listing blocks. */
#include "scan.h"

#include <stdlib.h>

struct scan {
    struct walk walk;
    metric_run_fn *fn;
    void *argument;
    struct block *block;
    uint64_t *words;
    uint32_t begin, end; /* rows that have no gap between them */
};

static int give_gap(const struct scan *scan, int64_t time)
{
    if (time < scan->walk.from || time > scan->walk.to)
        return 0;
    return scan->fn(&(struct metric_run){.count = 1, .time = &time, .monotonic = &time}, scan->argument);
}

/* Gives the values of the rows from `begin` up to `end`, in which the series is present, as one run an epoch. */
static int give_span(const struct scan *scan, const struct block_metric *metric, const struct series *series,
                     uint32_t begin, uint32_t end, uint32_t bias, bool constant)
{
    const struct schedule *schedule = metric->schedule;
    uint32_t at = schedule->rank[begin], stop = schedule->rank[end];
    int rc = 0;

    while (at < stop && schedule->time[at] < scan->walk.from)
        at++;
    while (at < stop && schedule->time[stop - 1] > scan->walk.to)
        stop--;
    while (at < stop && rc == 0) {
        uint64_t epoch = status_at(metric->statuses, metric->status_count, schedule->rows[at])->epoch;
        uint32_t until = stop;

        for (const struct status *status = metric->statuses; status < metric->statuses + metric->status_count; status++)
            if (status->row > schedule->rows[at] && status->epoch != epoch && schedule->rank[status->row] < until)
                until = schedule->rank[status->row];

        struct metric_instance instance;
        if (series->member)
            instance = block_instance(scan->block, series->member, schedule->rows[until - 1]);
        const union metric_datum *values = (const union metric_datum *)scan->words + (constant ? 0 : at - bias);
        rc = scan->fn(&(struct metric_run){&metric->desc, series->member ? &instance : NULL, epoch, until - at,
                                           schedule->time + at, schedule->monotonic + at, values, constant},
                      scan->argument);
        at = until;
    }
    return rc;
}

static int give_series(const struct scan *scan, const struct block_metric *metric, const struct series *series)
{
    const uint32_t *rank = metric->schedule->rank;
    size_t count = 0;
    int rc = 0;

    for (uint32_t i = 0, bias = 0; rc == 0 && i < series->flip_count; i += 2) {
        uint32_t comes = series->flips[i], goes = i + 1 < series->flip_count ? series->flips[i + 1] : scan->block->rows;
        uint32_t begin = comes > scan->begin ? comes : scan->begin, end = goes < scan->end ? goes : scan->end;

        bias += rank[comes];
        if (begin < end && rank[begin] < rank[end] &&
            (count || (count = scan->block->read(scan->block, metric, series, scan->words))))
            rc = give_span(scan, metric, series, begin, end, bias, count == 1);
        bias -= rank[goes];
    }
    return rc;
}

static int give_rows(const struct scan *scan)
{
    const struct block *block = scan->block;
    int rc = 0;

    for (const struct block_metric *metric = block->metrics; metric < block->metrics + block->metric_count; metric++) {
        if (!metric->wanted || metric->lost || !metric_type_is_numeric(metric->desc.type))
            continue;
        bool all = filter_takes_instance(&scan->walk.filter, metric->desc.name, NULL);
        for (size_t i = 0; rc == 0 && i < metric->series_count; i++)
            if (all || series_is_wanted(block, metric, &metric->series[i], &scan->walk.filter))
                rc = give_series(scan, metric, &metric->series[i]);
    }
    return rc;
}

static int give_block(struct scan *scan)
{
    const struct block *block = scan->block;
    int rc = 0;

    /* Nothing may be worked out across the lost values of a metric. */
    for (size_t i = 0; rc == 0 && i < block->metric_count; i++)
        if (block->metrics[i].lost) {
            rc = give_gap(scan, block->time[0]);
            break;
        }
    for (scan->begin = 0; rc == 0 && scan->begin < block->rows; scan->begin = scan->end + 1) {
        for (scan->end = scan->begin; scan->end < block->rows && block->group_of[scan->end] != GAP_GROUP;)
            scan->end++;
        if (scan->end > scan->begin)
            rc = give_rows(scan);
        if (rc == 0 && scan->end < block->rows)
            rc = give_gap(scan, block->time[scan->end]);
    }
    return rc;
}

int scan_runs(struct timeline *timeline, const struct metric_query *query, int64_t from, int64_t to, metric_run_fn *fn,
              void *argument)
{
    struct scan scan = {
        {timeline, {query}, 0, from, to}, fn, argument, .words = metric_alloc(MOST_ROWS, sizeof(uint64_t))};
    struct stretch stretch;
    int rc = 0;

    while (rc == 0 && walk_next(&scan.walk, &stretch)) {
        scan.block = stretch.block;
        rc = scan.block ? give_block(&scan) : give_gap(&scan, stretch.gap_time);
        block_free(scan.block);
    }
    free(scan.words);
    return rc;
}

static void verify_block(struct timeline *timeline, const struct extent *extent, uint64_t *words)
{
    const char *loss;
    struct block *block = timeline_read(timeline, extent, &(struct filter){0}, &loss);

    for (size_t i = 0; block && i < block->metric_count; i++) {
        struct block_metric *metric = &block->metrics[i];

        for (size_t j = 0; !metric->lost && j < metric->series_count; j++)
            if ((metric->lost = metric->series[j].count && !block->read(block, metric, &metric->series[j], words)))
                timeline_note_loss(timeline, extent->volume->path, "a column makes no sense", metric->desc.name,
                                   extent->frame->first, extent->frame->last);
    }
    if (block && extent->volume->ops->verify)
        extent->volume->ops->verify(timeline, extent->volume, extent->frame);
    block_free(block);
}

int scan_blocks(struct timeline *timeline, int64_t from, int64_t to, bool verify, metric_block_fn *fn, void *argument)
{
    uint64_t *words = metric_alloc(MOST_ROWS, sizeof *words);
    struct extent extent = {0};
    int rc = 0;

    while (rc == 0 && timeline_find(timeline, extent.end, from, to, &extent)) {
        const struct frame *frame = extent.frame;

        if (verify)
            verify_block(timeline, &extent, words);
        rc = fn(&(struct metric_block){extent.volume->path, extent.volume->format, frame->offset, frame->length,
                                       frame->rows, frame->first, frame->last, extent.volume->expires},
                argument);
    }
    free(words);
    return rc;
}

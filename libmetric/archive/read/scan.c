/* Handing out a block's columns as slabs, and listing blocks. */
#include "scan.h"

#include <stdlib.h>

struct block_scan {
    const struct block *block;
    uint64_t position; /* of the block */
    const struct filter *filter;
    slab_fn *fn;
    void *argument;
    const struct block_metric *metric;
    METRIC_VECTOR(struct slab_run) runs;

    /* The column that was decoded last. */
    const struct block_series *loaded;
    size_t word_count;
    uint64_t *words;
};

static const union metric_datum *load_run(const struct slab *slab, const struct slab_run *run, bool *constant)
{
    struct block_scan *scan = slab->loader;

    if (scan->loaded != run->column) {
        scan->loaded = run->column;
        scan->word_count = scan->block->read(scan->block, scan->metric, scan->loaded, scan->words);
    }
    if (!scan->word_count)
        return NULL;
    *constant = scan->word_count == 1;
    return (const union metric_datum *)scan->words + (*constant ? 0 : run->offset);
}

/* Adds the runs that a series has among the metric's records from number `begin` up to `end`. */
static void add_runs(struct block_scan *scan, const struct block_series *series, uint32_t begin, uint32_t end)
{
    const struct schedule *schedule = scan->metric->schedule;
    uint32_t words_before = 0;

    for (uint32_t i = 0; i < series->flip_count; i += 2) {
        uint32_t comes = schedule->rank[series->flips[i]];
        uint32_t goes = schedule->rank[series_goes_at(scan->block, series, i)];
        uint32_t first = comes > begin ? comes : begin;
        uint32_t last = goes < end ? goes : end;

        if (first < last) {
            struct slab_run run = {{0}, first - begin, last - first, series, words_before + first - comes};

            if (series->member)
                run.instance = block_instance(scan->block, series->member, schedule->rows[last - 1]);
            METRIC_PUSH(scan->runs, run);
        }
        words_before += goes - comes;
    }
}

static int give_slab(struct block_scan *scan, const struct status *status, uint32_t begin, uint32_t end)
{
    const struct block_metric *metric = scan->metric;
    bool all = filter_takes_instance(scan->filter, metric->desc.name, NULL);

    scan->runs.count = 0;
    for (size_t i = 0; !status->error && i < metric->series_count; i++)
        if (all || series_is_wanted(scan->block, metric, &metric->series[i], scan->filter))
            add_runs(scan, &metric->series[i], begin, end);

    struct slab slab = {
        .desc = &metric->desc,
        .epoch = status->epoch,
        .failed = status->error != 0,
        .lost = metric->lost,
        .rows = end - begin,
        .time = metric->schedule->time + begin,
        .monotonic = metric->schedule->monotonic + begin,
        .block = scan->position + 1,
        .run_count = scan->runs.count,
        .runs = scan->runs.items,
        .load = load_run,
        .loader = scan,
    };
    return scan->fn(&slab, scan->argument);
}

/* The first of the metric's records after number `at` in which its source has restarted, failed or recovered. */
static uint32_t next_change(const struct block_metric *metric, const struct status *status, uint32_t at)
{
    const struct schedule *schedule = metric->schedule;

    for (const struct status *next = metric->statuses; next && next < metric->statuses + metric->status_count; next++)
        if (next->row > schedule->rows[at] && (next->epoch != status->epoch || !next->error != !status->error))
            return schedule->rank[next->row];
    return schedule->count;
}

/* Gives the rows from `first_row` up to `end_row`, none of which is a gap. */
static int give_metric(struct block_scan *scan, uint32_t first_row, uint32_t end_row)
{
    const struct block_metric *metric = scan->metric;
    const struct schedule *schedule = metric->schedule;
    uint32_t at = schedule->rank[first_row], stop = schedule->rank[end_row];
    int rc = 0;

    while (at < stop && rc == 0) {
        const struct status *status = status_at(metric->statuses, metric->status_count, schedule->rows[at]);
        uint32_t change = next_change(metric, status, at);
        uint32_t until = change < stop ? change : stop;

        /* Nothing may be worked out across values that are lost. */
        rc = give_slab(scan, metric->lost ? &(struct status){.error = -EBADMSG} : status, at, until);
        at = until;
    }
    return rc;
}

static int give_rows(struct block_scan *scan, uint32_t first_row, uint32_t end_row)
{
    const struct block *block = scan->block;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < block->metric_count; i++) {
        scan->metric = &block->metrics[i];
        if (scan->metric->wanted && metric_type_is_numeric(scan->metric->desc.type))
            rc = give_metric(scan, first_row, end_row);
    }
    return rc;
}

int scan_block(const struct stretch *stretch, const struct filter *filter, slab_fn *fn, void *argument)
{
    const struct block *block = stretch->block;
    struct block_scan scan = {block, stretch->start, filter, fn, argument};
    int rc = 0;

    scan.words = metric_grow(NULL, &(size_t){0}, block->rows, sizeof *scan.words);
    for (uint32_t begin = 0, end = 0; rc == 0 && begin < block->rows; begin = ++end) {
        while (end < block->rows && block->group_of[end] != GAP_GROUP)
            end++;
        if (end > begin)
            rc = give_rows(&scan, begin, end);
        if (rc == 0 && end < block->rows)
            rc = slab_give_gap(block->time[end], fn, argument);
    }
    free(scan.words);
    free(scan.runs.items);
    return rc;
}

static void verify_block(struct timeline *timeline, const struct extent *extent, uint64_t *words)
{
    const char *loss;
    struct block *block = timeline_read(timeline, extent, &(struct filter){0}, &loss);

    for (size_t i = 0; block && i < block->metric_count; i++) {
        struct block_metric *metric = &block->metrics[i];

        for (size_t j = 0; !metric->lost && j < metric->series_count; j++) {
            metric->lost = metric->series[j].count && !block->read(block, metric, &metric->series[j], words);
            if (metric->lost)
                timeline_note_loss(timeline, extent->volume->path, "a column makes no sense", metric->desc.name,
                                   extent->frame->first, extent->frame->last);
        }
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

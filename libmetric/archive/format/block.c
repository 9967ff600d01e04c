/* What is common to blocks, wherever they came from. */
#include "block.h"

#include "table.h"

#include <assert.h>
#include <metric-private/types.h>
#include <stdlib.h>

static bool takes_anything(void *unused, const struct metric_selector *selector)
{
    (void)unused;
    (void)selector;
    return true;
}

static bool takes_nothing(const void *unused, const char *name)
{
    (void)unused;
    (void)name;
    return false;
}

const struct filter filter_of_nothing = {.also = takes_nothing};

bool filter_takes(const struct filter *filter, const char *name)
{
    if (filter->index && !query_index_any(filter->index, name, takes_anything, NULL))
        return false;
    return !filter->also || filter->also(filter->argument, name);
}

static bool takes_instance(void *instance, const struct metric_selector *selector)
{
    return instance ? metric_selector_takes_instance(selector, instance) : selector->instance_count == 0;
}

bool filter_takes_instance(const struct filter *filter, const char *name, const struct metric_instance *instance)
{
    return !filter->index || query_index_any(filter->index, name, takes_instance, (void *)instance);
}

static struct schedule *make_schedule(struct block *block, const uint32_t *groups, size_t group_count)
{
    struct schedule *schedule = metric_arena_alloc(&block->arena, 1, sizeof *schedule);
    bool *chosen = metric_alloc(block->group_count, sizeof *chosen);
    uint32_t *rank = metric_arena_alloc(&block->arena, block->rows + 1, sizeof *rank);

    schedule->rank = rank;
    for (size_t i = 0; i < group_count; i++)
        chosen[groups[i]] = true;
    for (uint32_t row = 0; row < block->rows; row++)
        rank[row + 1] = rank[row] + chosen[block->group_of[row]];
    free(chosen);

    schedule->count = rank[block->rows];
    schedule->rows = metric_arena_alloc(&block->arena, schedule->count, sizeof *schedule->rows);
    schedule->time = metric_arena_alloc(&block->arena, schedule->count, sizeof *schedule->time);
    schedule->monotonic = metric_arena_alloc(&block->arena, schedule->count, sizeof *schedule->monotonic);
    for (uint32_t row = 0; row < block->rows; row++)
        if (rank[row + 1] > rank[row]) {
            schedule->rows[rank[row]] = row;
            schedule->time[rank[row]] = block->time[row];
            schedule->monotonic[rank[row]] = block->monotonic[row];
        }
    return schedule;
}

/* Metrics that are in the same groups share a schedule. */
static bool find_schedules(struct block *block)
{
    METRIC_VECTOR(uint32_t) *groups = metric_alloc(block->metric_count, sizeof *groups);
    METRIC_VECTOR(struct schedule *) schedules = {0};
    struct table known = {0};
    bool sane = true;

    for (uint32_t g = 0; g < block->group_count; g++)
        for (uint32_t i = 0; i < block->groups[g].count; i++)
            if (block->metrics[block->groups[g].metrics[i]].wanted)
                METRIC_PUSH(groups[block->groups[g].metrics[i]], g);
    for (uint32_t i = 0, number; i < block->metric_count; i++) {
        if (sane && block->metrics[i].wanted) {
            table_add(&known, groups[i].items, groups[i].count * sizeof(uint32_t), &number);
            while (schedules.count <= number)
                METRIC_PUSH(schedules, make_schedule(block, groups[i].items, groups[i].count));
            block->metrics[i].schedule = schedules.items[number];
            sane = schedules.count * block->rows < MOST_WORDS / 4;
        }
        free(groups[i].items);
    }
    table_free(&known);
    free(schedules.items);
    free(groups);
    return sane;
}

/* Whether the series suits its metric, and follows the one before in the order of ids and parts. */
static bool series_fits(const struct block_metric *metric, const struct block_series *series)
{
    const struct block_series *before = series > metric->series ? series - 1 : NULL;
    uint32_t parts = metric->desc.type == METRIC_HISTOGRAM ? PART_COUNTS + METRIC_MAX_BUCKETS : 1;

    if (series->part >= parts || !series->member != !metric->desc.indom)
        return false;
    if (series->member && !series->member->naming_count)
        return false;
    if (before && before->member && series->member && before->member != series->member)
        return before->member->id < series->member->id;
    return !before || before->part < series->part;
}

static bool measure_series(const struct block *block, struct block_metric *metric, uint64_t *words)
{
    const uint32_t *rank = metric->schedule->rank;

    for (struct block_series *series = metric->series; series < metric->series + metric->series_count; series++) {
        if (!series_fits(metric, series))
            return false;
        for (uint32_t i = 0; i < series->flip_count; i += 2)
            series->count += rank[series_goes_at(block, series, i)] - rank[series->flips[i]];
        *words += series->count + series->flip_count;
    }
    return *words <= MOST_WORDS;
}

bool block_finish(struct block *block)
{
    uint64_t words = 0;

    for (uint32_t row = 0; row < block->rows; row++)
        if (!time_is_sane(block->time[row]) || !time_is_sane(block->monotonic[row]))
            return false;
    if (!find_schedules(block))
        return false;
    for (uint32_t i = 0; i < block->metric_count; i++)
        if (block->metrics[i].wanted && !measure_series(block, &block->metrics[i], &words))
            return false;
    return true;
}

void block_free(struct block *block)
{
    if (!block)
        return;
    if (block->release)
        block->release(block->source);
    metric_arena_free(&block->arena);
    free(block);
}

/* The last of some rising rows, `stride` bytes apart, that is at most `row`; or the first. */
static size_t latest(const uint32_t *rows, size_t stride, size_t count, uint32_t row)
{
    size_t low = 0;

    while (count > 1) {
        size_t half = count / 2;
        if (*(const uint32_t *)((const char *)rows + (low + half) * stride) <= row)
            low += half;
        count -= half;
    }
    return low;
}

const struct naming *member_naming(const struct member *member, uint32_t row)
{
    assert(member->naming_count > 0);
    return &member->namings[latest(&member->namings->row, sizeof(struct naming), member->naming_count, row)];
}

const struct status *status_at(const struct status *statuses, uint32_t count, uint32_t row)
{
    static const struct status none;

    if (!count || statuses->row > row)
        return &none;
    return &statuses[latest(&statuses->row, sizeof *statuses, count, row)];
}

struct metric_instance block_instance(const struct block *block, const struct member *member, uint32_t row)
{
    const struct naming *naming = member_naming(member, row);
    const char *name = block_string(block, naming->name);

    return (struct metric_instance){member->id, name ? name : "", block_string(block, naming->labels), naming->owner,
                                    naming->hidden};
}

bool series_is_real(const struct block_metric *metric, const struct block_series *series)
{
    enum metric_type type = metric->desc.type;

    return metricd_is_real(type) || (type == METRIC_HISTOGRAM && series->part == PART_SUM);
}

void desc_put(struct metric_buffer *out, const struct metric_desc *desc)
{
    const struct metric_units *units = &desc->units;
    int8_t bytes[] = {units->space,       units->time,       units->count,
                      units->space_scale, units->time_scale, units->count_scale};

    put_text(out, desc->name);
    put_number(out, desc->type);
    put_number(out, desc->semantics);
    metric_buffer_add(out, bytes, sizeof bytes);
    put_number(out, desc->flags);
    put_text(out, desc->indom);
}

void desc_get(struct reader *in, struct metric_desc *desc)
{
    struct metric_error unused;
    int8_t bytes[6];

    *desc = (struct metric_desc){.name = get_text(in)};
    desc->type = get_below(in, UINT8_MAX); /* metric_desc_check knows which there are */
    desc->semantics = get_below(in, METRIC_DISCRETE + 1);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (int8_t)get_fixed(in, 1);
    desc->units = (struct metric_units){bytes[0], bytes[1], bytes[2], bytes[3], bytes[4], bytes[5]};
    desc->flags = get_below(in, UINT64_MAX);
    desc->indom = get_text(in);
    if (metric_desc_check(desc, &unused) < 0)
        reader_fail(in);
}

void desc_put_help(struct metric_buffer *out, const struct metric_desc *desc)
{
    put_text(out, desc->help);
    put_text(out, desc->long_help);
    put_text(out, desc->indom_help);
    put_text(out, desc->labels);
}

void desc_get_help(struct reader *in, struct metric_desc *desc)
{
    desc->help = get_text(in);
    desc->long_help = get_text(in);
    desc->indom_help = get_text(in);
    desc->labels = get_text(in);
}

int get_error(struct reader *in)
{
    return -(int)get_below(in, INT32_MAX);
}

/* Turning the columns of a block back into samples.
 *
 * A metric is decoded when it is first needed. We then list which of its series are present, and work out for how many
 * rows that list will hold: until some series comes, goes or is renamed. Within those rows, a sample costs only one
 * look-up for each value, and shares its list of instances with the sample before. */
#include "cursor.h"

#include <stdlib.h>

struct decoded_column {
    const uint64_t *words; /* NULL for an instance that is not wanted */
    bool constant;
};

/* A series that is present. */
struct active {
    const struct block_series *series;
    const uint64_t *words;
    uint32_t bias; /* its word is number rank - bias */
    bool constant;
};

struct unpacked {
    struct decoded_column *columns;
    /* The rest holds for the rows from `from` up to `until`, between which no series comes, goes or is renamed. */
    uint32_t from, until, active_count, value_count;
    struct active *active;
    struct metric_instances *instances;
};

struct row_plan {
    struct metric_catalog *catalog;
    uint32_t *metrics;
};

struct rows {
    struct block *block;
    const struct filter *filter;
    struct unpacked **metrics;
    struct row_plan *plans;
    /* The latest list of instances, which the next metric will probably share. */
    struct metric_instances *list;
    METRIC_VECTOR(const struct naming *) listed, wanted;
};

struct rows *rows_open(struct block *block, const struct filter *filter)
{
    struct rows *rows = metric_alloc(1, sizeof *rows);

    *rows = (struct rows){block, filter, metric_arena_alloc(&block->arena, block->metric_count, sizeof *rows->metrics),
                          metric_arena_alloc(&block->arena, block->group_count, sizeof *rows->plans)};
    return rows;
}

void rows_close(struct rows *rows)
{
    if (!rows)
        return;
    for (size_t i = 0; i < rows->block->metric_count; i++)
        if (rows->metrics[i])
            metric_instances_unref(rows->metrics[i]->instances);
    for (size_t i = 0; i < rows->block->group_count; i++)
        metric_catalog_unref(rows->plans[i].catalog);
    metric_instances_unref(rows->list);
    free(rows->listed.items);
    free(rows->wanted.items);
    block_free(rows->block);
    free(rows);
}

bool series_is_wanted(const struct block *block, const struct block_metric *metric, const struct block_series *series,
                      const struct filter *filter)
{
    for (size_t i = 0; series->member && i < series->member->naming_count; i++) {
        struct metric_instance instance = block_instance(block, series->member, series->member->namings[i].row);
        if (filter_takes_instance(filter, metric->desc.name, &instance))
            return true;
    }
    return !series->member;
}

static struct unpacked *unpack(struct rows *rows, struct block_metric *metric)
{
    struct block *block = rows->block;
    struct unpacked *unpacked = metric_arena_alloc(&block->arena, 1, sizeof *unpacked);
    uint64_t *words = metric_grow(NULL, &(size_t){0}, block->rows, sizeof *words);
    bool all = filter_takes_instance(rows->filter, metric->desc.name, NULL);

    unpacked->columns = metric_arena_alloc(&block->arena, metric->series_count, sizeof *unpacked->columns);
    unpacked->active = metric_arena_alloc(&block->arena, metric->series_count, sizeof *unpacked->active);
    for (size_t i = 0; i < metric->series_count && !metric->lost; i++) {
        if (!metric->series[i].count || (!all && !series_is_wanted(block, metric, &metric->series[i], rows->filter)))
            continue;
        size_t count = block->read(block, metric, &metric->series[i], words);
        unpacked->columns[i] =
            (struct decoded_column){(void *)metric_arena_copy(&block->arena, words, count * 8), count == 1};
        metric->lost = !count;
    }
    free(words);
    return unpacked;
}

/* Narrows the rows around `row` for which the list holds, so that they do not reach across a change. 0 is none. */
static void narrow(struct unpacked *unpacked, uint32_t row, uint32_t change)
{
    if (change <= row && change > unpacked->from)
        unpacked->from = change;
    if (change > row && change < unpacked->until)
        unpacked->until = change;
}

static struct metric_instances *list_instances(struct rows *rows, const struct unpacked *unpacked, uint32_t row)
{
    size_t count = rows->wanted.count;

    if (rows->list && count == rows->listed.count &&
        memcmp(rows->wanted.items, rows->listed.items, count * sizeof *rows->wanted.items) == 0)
        return metric_instances_ref(rows->list);
    metric_instances_unref(rows->list);
    rows->list = metric_instances_new(count);
    rows->listed.count = 0;
    for (size_t i = 0; i < unpacked->active_count; i++)
        if (unpacked->active[i].series->part == 0) {
            struct metric_instance instance = block_instance(rows->block, unpacked->active[i].series->member, row);
            metric_instances_add(rows->list, &instance);
        }
    for (size_t i = 0; i < count; i++)
        METRIC_PUSH(rows->listed, rows->wanted.items[i]);
    return metric_instances_ref(rows->list);
}

static void find_active(struct rows *rows, const struct block_metric *metric, struct unpacked *unpacked, uint32_t row)
{
    const uint32_t *rank = metric->schedule->rank;

    unpacked->from = unpacked->active_count = unpacked->value_count = 0;
    unpacked->until = rows->block->rows;
    rows->wanted.count = 0;
    for (size_t i = 0; i < metric->series_count; i++) {
        const struct block_series *series = &metric->series[i];
        const struct decoded_column *column = &unpacked->columns[i];
        uint32_t passed = 0, bias = 0;

        if (!column->words)
            continue;
        for (; passed < series->flip_count && series->flips[passed] <= row; passed++) {
            if (passed % 2 == 0)
                bias += rank[series->flips[passed]];
            else
                bias -= rank[series->flips[passed]];
        }
        narrow(unpacked, row, passed ? series->flips[passed - 1] : 0);
        narrow(unpacked, row, passed < series->flip_count ? series->flips[passed] : 0);
        if (passed % 2 == 0)
            continue;
        unpacked->active[unpacked->active_count++] = (struct active){series, column->words, bias, column->constant};
        unpacked->value_count += series->part == 0;
        if (series->member && series->part == 0) {
            const struct naming *naming = member_naming(series->member, row);

            narrow(unpacked, row, naming->row);
            if (naming + 1 < series->member->namings + series->member->naming_count)
                narrow(unpacked, row, naming[1].row);
            METRIC_PUSH(rows->wanted, naming);
        }
    }
    metric_instances_unref(unpacked->instances);
    unpacked->instances = rows->wanted.count ? list_instances(rows, unpacked, row) : NULL;
}

static uint64_t word_of(const struct active *active, uint32_t rank)
{
    return active->words[active->constant ? 0 : rank - active->bias];
}

/* NULL if its parts do not fit together. */
static const struct metric_histogram *join_histogram(const struct block *block, const struct active *parts, size_t left,
                                                     uint32_t rank, struct metric_arena *arena)
{
    uint64_t layout = word_of(parts, rank);
    size_t buckets = layout < block->string_count ? block->strings[layout].length / 8 : 0;

    if (!buckets || left < PART_COUNTS + buckets)
        return NULL;
    const struct block_series *last = parts[PART_COUNTS + buckets - 1].series;
    if (last->member != parts->series->member || last->part != PART_COUNTS + buckets - 1)
        return NULL;

    struct metric_histogram *histogram = metric_arena_alloc(arena, 1, sizeof *histogram);
    struct reader in = reader_of(block->strings[layout].start, buckets * 8);
    double *bounds = metric_arena_alloc(arena, buckets, sizeof *bounds);
    uint64_t *counts = metric_arena_alloc(arena, buckets, sizeof *counts);
    for (size_t i = 0; i < buckets; i++) {
        bounds[i] = real_of(get_fixed(&in, 8));
        counts[i] = word_of(&parts[PART_COUNTS + i], rank);
    }
    *histogram = (struct metric_histogram){buckets, bounds, counts, real_of(word_of(&parts[PART_SUM], rank))};
    return metric_histogram_valid(histogram) ? histogram : NULL;
}

static bool fill_values(const struct block *block, const struct unpacked *unpacked, uint32_t rank,
                        struct metric_result *result, struct metric_arena *arena)
{
    enum metric_type type = result->desc->type;

    result->values = metric_arena_alloc(arena, unpacked->value_count, sizeof *result->values);
    for (size_t i = 0; i < unpacked->active_count; i++) {
        const struct active *active = &unpacked->active[i];
        if (type == METRIC_HISTOGRAM && active->series->part != 0)
            continue;

        struct metric_value *value = &result->values[result->count];
        value->instance = unpacked->instances ? &unpacked->instances->items[result->count] : NULL;
        value->datum.u = word_of(active, rank);
        result->count++;
        if (type == METRIC_STRING) {
            value->datum.s = metric_arena_strdup(arena, block_string(block, value->datum.u));
            if (!value->datum.s)
                return false;
        } else if (type == METRIC_HISTOGRAM) {
            value->datum.h = join_histogram(block, active, unpacked->active_count - i, rank, arena);
            if (!value->datum.h)
                return false;
        }
    }
    result->instances = metric_instances_ref(unpacked->instances);
    return true;
}

static void fill_result(struct rows *rows, uint32_t number, uint32_t row, struct metric_result *result,
                        struct metric_arena *arena)
{
    struct block_metric *metric = &rows->block->metrics[number];
    const struct status *status = status_at(metric->statuses, metric->status_count, row);

    if (!rows->metrics[number])
        rows->metrics[number] = unpack(rows, metric);

    struct unpacked *unpacked = rows->metrics[number];

    result->epoch = status->epoch;
    result->error = status->error;
    if (status->message)
        result->message = metric_arena_strdup(arena, block_string(rows->block, status->message));
    if (!metric->lost && (row < unpacked->from || row >= unpacked->until))
        find_active(rows, metric, unpacked, row);

    bool damaged = metric->lost;
    if (!damaged && !result->error && unpacked->value_count)
        damaged = !fill_values(rows->block, unpacked, metric->schedule->rank[row], result, arena);
    if (damaged)
        *result = (struct metric_result){result->desc, .error = -EBADMSG, .message = "the archive is damaged here"};
    else if (result->error && !result->message)
        result->message = metric_strerror(result->error);
}

static void make_plan(struct block *block, const struct group *group, struct row_plan *plan)
{
    size_t count = 0;

    plan->metrics = metric_arena_alloc(&block->arena, group->count, sizeof *plan->metrics);
    for (size_t i = 0; i < group->count; i++)
        if (block->metrics[group->metrics[i]].wanted)
            plan->metrics[count++] = group->metrics[i];
    plan->catalog = metric_catalog_new(count);
    for (size_t i = 0; i < count; i++)
        plan->catalog->descs[i] = metric_desc_copy(&block->metrics[plan->metrics[i]].desc, &plan->catalog->arena);
}

struct metric_sample *rows_sample(struct rows *rows, uint32_t row)
{
    struct block *block = rows->block;
    struct row_plan *plan = &rows->plans[block->group_of[row]];

    if (!plan->catalog)
        make_plan(block, &block->groups[block->group_of[row]], plan);
    if (!plan->catalog->count && block->group_of[row] != GAP_GROUP)
        return NULL;

    struct metric_sample *sample = metric_sample_new(plan->catalog);
    sample->time = block->time[row];
    sample->monotonic = block->monotonic[row];
    for (size_t i = 0; i < sample->count; i++)
        fill_result(rows, plan->metrics[i], row, &sample->results[i], &sample->arena);
    if (block->group_of[row] == GAP_GROUP) {
        const struct status *gap = status_at(block->gaps, block->gap_count, row);
        const char *message = block_string(block, gap->message);

        sample->error = gap->error ? gap->error : GAP_CODE;
        sample->message = metric_arena_strdup(&sample->arena, message ? message : GAP_TEXT);
    }
    return sample;
}

/* A block's layout: all that it holds but descriptors and columns.
 *
 * Most of that repeats. The forty metrics of a process all come and go in the same rows, and fail together. So three
 * kinds of thing are each stored once, in a numbered list: a presence (the rows at which a series comes and goes), a
 * history (a metric's changes of status) and a shape (a metric's series, each with its member and presence). A metric
 * is then just the numbers of its history and its shape. */
#include "column.h"
#include "sealed.h"
#include "table.h"

#include <stdlib.h>

/* Stores `item` in `list` unless it is there, empties it, and returns its number. */
static uint32_t share(struct table *known, struct metric_buffer *list, struct metric_buffer *item)
{
    uint32_t number;

    if (table_add(known, item->bytes, item->length, &number))
        put_bytes(list, item->bytes, item->length);
    item->length = 0;
    return number;
}

static void put_statuses(struct metric_buffer *out, const struct status *statuses, size_t count)
{
    put_number(out, count);
    for (size_t i = 0; i < count; i++) {
        put_number(out, statuses[i].row - (i ? statuses[i - 1].row : 0));
        put_number(out, statuses[i].epoch);
        put_number(out, (uint64_t)-statuses[i].error);
        put_number(out, statuses[i].message);
    }
}

static void put_rows(struct metric_buffer *out, const struct block *block)
{
    for (size_t i = 0; i < ABOUT_FIELDS; i++)
        put_number(out, block->about[i]);
    put_statuses(out, block->gaps, block->gap_count);
    put_number(out, block->group_count - 1);
    for (const struct group *group = block->groups + 1; group < block->groups + block->group_count; group++) {
        put_number(out, group->count);
        for (size_t i = 0; i < group->count; i++)
            put_number(out, group->metrics[i] - (i ? group->metrics[i - 1] + 1 : 0));
    }
}

static void put_members(struct metric_buffer *out, const struct block *block)
{
    struct member previous = {0};
    uint64_t name = 0;

    put_number(out, block->member_count);
    for (const struct member *member = block->members; member < block->members + block->member_count; member++) {
        put_number(out, member->domain - previous.domain);
        put_number(out, member->id - (member->domain == previous.domain ? previous.id : 0));
        put_number(out, member->naming_count);
        for (const struct naming *naming = member->namings; naming < member->namings + member->naming_count; naming++) {
            put_number(out, naming->row - (naming > member->namings ? naming[-1].row : 0));
            put_signed(out, naming->name - name);
            put_number(out, naming->labels);
            put_number(out, (uint32_t)(naming->owner + 1));
            put_number(out, naming->hidden);
            name = naming->name;
        }
        previous = *member;
    }
}

void layout_write(const struct block *block, struct metric_buffer parts[LAYOUT_PARTS])
{
    struct table presences = {0}, histories = {0}, shapes = {0};
    struct metric_buffer item = {0}, shape = {0};

    put_rows(&parts[LAYOUT_ROWS], block);
    for (size_t i = 1; i < block->string_count; i++)
        put_bytes(&parts[LAYOUT_STRINGS], block->strings[i].start, block->strings[i].length);
    put_members(&parts[LAYOUT_MEMBERS], block);
    for (const struct block_metric *metric = block->metrics; metric < block->metrics + block->metric_count; metric++) {
        uint64_t previous = 0;

        put_number(&shape, metric->series_count);
        for (const struct block_series *series = metric->series; series < metric->series + metric->series_count;
             series++) {
            uint64_t member = series->member ? (uint64_t)(series->member - block->members) + 1 : 0;

            for (size_t i = 0; i < series->flip_count; i++)
                put_number(&item, series->flips[i] - (i ? series->flips[i - 1] + 1 : 0));
            put_number(&shape, member - previous);
            put_number(&shape, series->part);
            put_number(&shape, share(&presences, &parts[LAYOUT_PRESENCES], &item));
            previous = member;
        }
        put_statuses(&item, metric->statuses, metric->status_count);
        put_number(&parts[LAYOUT_METRICS], share(&histories, &parts[LAYOUT_HISTORIES], &item));
        put_number(&parts[LAYOUT_METRICS], share(&shapes, &parts[LAYOUT_SHAPES], &shape));
    }
    table_free(&presences);
    table_free(&histories);
    table_free(&shapes);
    metric_buffer_free(&item);
    metric_buffer_free(&shape);
}

/* A shared item, which is decoded when it is first needed. */
struct shared_item {
    struct reader bytes;
    void *decoded;
    uint32_t count;
};

struct shared_items {
    size_t count;
    struct shared_item *items;
};

static struct shared_items get_items(struct reader *in, struct metric_arena *arena)
{
    struct shared_items list = {0};

    for (struct reader counter = *in; reader_left(&counter) && list.count < MOST_THINGS; list.count++)
        get_bytes(&counter);
    list.items = metric_arena_alloc(arena, list.count, sizeof *list.items);
    for (size_t i = 0; i < list.count; i++)
        list.items[i].bytes = get_bytes(in);
    return list;
}

static struct status *get_statuses(struct reader *in, struct block *block, uint32_t *count)
{
    *count = get_below(in, reader_left(in) < MOST_ROWS + 1 ? reader_left(in) : MOST_ROWS + 1);

    struct status *statuses = metric_arena_alloc(&block->arena, *count, sizeof *statuses);
    for (uint32_t i = 0, row = 0; i < *count; i++) {
        row += get_below(in, block->rows - row);
        statuses[i].row = row;
        statuses[i].epoch = get_number(in);
        statuses[i].error = get_error(in);
        statuses[i].message = get_below(in, block->string_count);
    }
    return statuses;
}

static void get_strings(struct reader *in, struct block *block, struct metric_arena *scratch)
{
    struct shared_items list = get_items(in, scratch);

    block->string_count = (uint32_t)list.count + 1;
    block->strings = metric_arena_alloc(&block->arena, block->string_count, sizeof *block->strings);
    block->strings[0].start = "";
    for (size_t i = 0; i < list.count; i++) {
        size_t length = reader_left(&list.items[i].bytes);
        block->strings[i + 1] =
            (struct metric_span){metric_arena_copy(&block->arena, list.items[i].bytes.at, length), length};
    }
}

static void get_rows(struct reader *in, struct block *block)
{
    for (size_t i = 0; i < ABOUT_FIELDS; i++)
        block->about[i] = get_below(in, block->string_count);
    block->gaps = get_statuses(in, block, &block->gap_count);
    block->group_count = get_below(in, MOST_ROWS) + 1;
    block->groups = metric_arena_alloc(&block->arena, block->group_count, sizeof *block->groups);
    for (struct group *group = block->groups + 1; group < block->groups + block->group_count; group++) {
        group->count = get_count(in);
        group->metrics = metric_arena_alloc(&block->arena, group->count, sizeof *group->metrics);
        for (uint32_t i = 0, least = 0; i < group->count && !in->failed; i++) {
            group->metrics[i] = least + get_below(in, block->metric_count - least);
            least = group->metrics[i] + 1;
        }
    }
}

static void get_members(struct reader *in, struct block *block)
{
    struct member previous = {0};
    uint64_t name = 0;

    block->member_count = get_below(in, reader_left(in) < MOST_THINGS ? reader_left(in) : MOST_THINGS);
    block->members = metric_arena_alloc(&block->arena, block->member_count, sizeof *block->members);
    for (struct member *member = block->members; member < block->members + block->member_count; member++) {
        member->domain = previous.domain + get_below(in, MOST_THINGS - previous.domain);
        member->id = get_number(in) + (member->domain == previous.domain ? previous.id : 0);
        member->naming_count = get_below(in, reader_left(in) / 5 + 1);
        member->namings = metric_arena_alloc(&block->arena, member->naming_count, sizeof *member->namings);
        for (uint32_t i = 0, row = 0; i < member->naming_count; i++) {
            struct naming *naming = &member->namings[i];

            row += get_below(in, block->rows - row);
            name += get_signed(in);
            naming->row = row;
            naming->name = (uint32_t)name;
            naming->labels = get_below(in, block->string_count);
            naming->owner = get_below(in, UINT64_MAX) - 1;
            naming->hidden = get_number(in) & 1;
        }
        previous = *member;
    }
}

static bool get_presence(struct shared_item *item, struct block *block)
{
    if (item->decoded)
        return true;

    uint32_t *flips = metric_arena_alloc(&block->arena, reader_left(&item->bytes), sizeof *flips);
    for (uint32_t least = 0; reader_left(&item->bytes); item->count++) {
        flips[item->count] = least + get_below(&item->bytes, block->rows - least);
        least = flips[item->count] + 1;
    }
    item->decoded = flips;
    return !item->bytes.failed;
}

static bool get_series(struct reader shape, struct block *block, struct block_metric *metric,
                       struct shared_items presences, size_t column)
{
    metric->series = metric_arena_alloc(&block->arena, metric->series_count, sizeof *metric->series);
    for (uint32_t i = 0, member = 0; i < metric->series_count; i++) {
        member += get_below(&shape, block->member_count + 1 - member);
        uint32_t part = get_below(&shape, UINT32_MAX);
        struct shared_item *presence = &presences.items[get_below(&shape, presences.count)];

        if (shape.failed || !get_presence(presence, block))
            return false;
        metric->series[i] = (struct block_series){member ? &block->members[member - 1] : NULL, part,
                                                  (uint32_t)column + i, presence->count, presence->decoded};
    }
    return true;
}

/* Also counts the columns. Those after the last wanted metric's are of no use, since a column refers only backwards. */
static bool get_metrics(struct reader *parts, struct block *block, size_t *column, struct metric_arena *scratch)
{
    struct shared_items presences = get_items(&parts[LAYOUT_PRESENCES], scratch);
    struct shared_items histories = get_items(&parts[LAYOUT_HISTORIES], scratch);
    struct shared_items shapes = get_items(&parts[LAYOUT_SHAPES], scratch);
    struct reader *in = &parts[LAYOUT_METRICS];
    size_t needed = block->metric_count;

    while (needed && !block->metrics[needed - 1].wanted)
        needed--;
    for (struct block_metric *metric = block->metrics; metric < block->metrics + needed; metric++) {
        struct shared_item *history = &histories.items[get_below(in, histories.count)];
        uint32_t number = get_below(in, shapes.count);
        if (in->failed)
            return false;

        struct reader shape = shapes.items[number].bytes;
        uint32_t count = get_count(&shape);
        *column += count;
        if (shape.failed || *column > MOST_THINGS)
            return false;
        if (!metric->wanted)
            continue;
        if (!history->decoded)
            history->decoded = get_statuses(&history->bytes, block, &history->count);
        metric->statuses = history->decoded;
        metric->status_count = history->count;
        metric->series_count = count;
        if (history->bytes.failed || !get_series(shape, block, metric, presences, *column - count))
            return false;
    }
    return true;
}

bool layout_read(struct block *block, struct reader in, struct column_input *columns)
{
    struct reader parts[LAYOUT_PARTS + HEAD_STREAMS];
    struct metric_arena scratch = {0};

    for (size_t i = 0; i < METRIC_COUNT(parts); i++)
        parts[i] = get_bytes(&in);
    get_strings(&parts[LAYOUT_STRINGS], block, &scratch);
    get_rows(&parts[LAYOUT_ROWS], block);
    get_members(&parts[LAYOUT_MEMBERS], block);
    columns->count = 1 + 2 * (size_t)block->group_count;

    bool sane = get_metrics(parts, block, &columns->count, &scratch);
    metric_arena_free(&scratch);
    for (size_t i = 0; i < METRIC_COUNT(parts); i++)
        sane = sane && !parts[i].failed;
    if (!sane)
        return false;
    columns->heads = metric_grow(NULL, &(size_t){0}, columns->count, sizeof *columns->heads);
    return column_read_heads(columns, &parts[LAYOUT_PARTS]);
}

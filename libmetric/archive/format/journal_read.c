/* Reading journal records into a block. A first pass learns what there is, and a second sorts the values by series. */
#include "journal.h"

#include <stdlib.h>

struct draft_metric {
    struct block_metric metric;
    uint32_t number, place; /* in the journal, and in the block */
    METRIC_VECTOR(struct status) statuses;
};

struct draft_member {
    struct member member;
    uint32_t number, place;
    METRIC_VECTOR(struct naming) namings;
};

/* Its changes are pairs of numbers: rows since the last change, and the difference of the word. */
struct draft_series {
    uint32_t metric, member, part, flip_count;
    uint32_t last_flip, last_change; /* 1 + the row */
    uint32_t size;
    bool wanted;
    uint32_t *flips;
    uint8_t *changes, *end;
};

struct draft {
    struct block *block;
    const struct filter *filter;
    uint32_t row;
    bool filling; /* the second pass */
    METRIC_VECTOR(struct metric_span) strings;
    METRIC_VECTOR(struct draft_metric) metrics;
    METRIC_VECTOR(struct draft_member) members;
    METRIC_VECTOR(struct draft_series) series;
    METRIC_VECTOR(struct group) groups;
    METRIC_VECTOR(struct status) gaps;
};

static void read_metric(struct draft *draft, struct reader *in)
{
    struct draft_metric entry = {.number = (uint32_t)draft->metrics.count};
    struct metric_desc desc;

    desc_get(in, &desc);
    if (in->failed)
        return;
    entry.metric.wanted = filter_takes(draft->filter, desc.name);
    if (entry.metric.wanted && draft->filter->help)
        desc_get_help(in, &desc);
    entry.metric.desc = metric_desc_copy(&desc, &draft->block->arena);
    METRIC_PUSH(draft->metrics, entry);
}

static void read_group(struct draft *draft, struct reader *in)
{
    struct group group = {.metrics = metric_arena_alloc(&draft->block->arena, reader_left(in), sizeof(uint32_t))};

    for (uint64_t number = 0; reader_left(in);) {
        number += get_signed(in);
        if (number >= draft->metrics.count)
            reader_fail(in);
        group.metrics[group.count++] = (uint32_t)number;
    }
    METRIC_PUSH(draft->groups, group);
}

static void read_naming(struct draft *draft, struct reader *in)
{
    uint32_t member = get_below(in, draft->members.count);
    struct naming naming = {.row = draft->row, .name = get_below(in, draft->strings.count)};

    naming.labels = get_below(in, draft->strings.count);
    naming.owner = get_below(in, UINT64_MAX) - 1;
    naming.hidden = get_number(in) & 1;
    if (!in->failed)
        METRIC_PUSH(draft->members.items[member].namings, naming);
}

static void read_series(struct draft *draft, struct reader *in)
{
    struct draft_series series = {.metric = get_below(in, draft->metrics.count)};

    series.member = get_below(in, draft->members.count + 1);
    series.part = get_below(in, PART_COUNTS + METRIC_MAX_BUCKETS);
    if (in->failed)
        return;
    struct block_metric *metric = &draft->metrics.items[series.metric].metric;
    series.wanted = metric->wanted;
    metric->series_count += series.wanted;
    METRIC_PUSH(draft->series, series);
}

static struct status read_cause(struct draft *draft, struct reader *in, uint64_t epoch)
{
    struct status status = {.row = draft->row, .epoch = epoch, .error = get_error(in)};

    status.message = get_below(in, draft->strings.count);
    return status;
}

/* The first pass only counts flips, so that the second has room for them. */
static void add_flip(struct draft *draft, struct draft_series *series, struct reader *in)
{
    if (series->last_flip > draft->row)
        reader_fail(in); /* twice in one row */
    if (draft->filling)
        series->flips[series->flip_count] = draft->row;
    series->flip_count++;
    series->last_flip = draft->row + 1;
}

/* Likewise, the first pass only measures changes. */
static void add_change(struct draft *draft, struct draft_series *series, uint64_t difference, struct reader *in)
{
    uint8_t spare[2 * LONGEST_VARINT];
    uint8_t *start = draft->filling ? series->end : spare;

    if (series->last_change > draft->row)
        reader_fail(in);

    uint8_t *end = write_varint(start, draft->row + 1 - series->last_change);
    end = write_varint(end, difference);
    if (draft->filling)
        series->end = end;
    else
        series->size += (uint32_t)(end - start);
    series->last_change = draft->row + 1;
}

/* Reads flips, or with `values`, changes. */
static void read_changes(struct draft *draft, struct reader *in, bool values)
{
    for (uint64_t number = 0; reader_left(in);) {
        number += get_signed(in);
        uint64_t difference = values ? get_number(in) : 0;
        if (number >= draft->series.count) {
            reader_fail(in);
            return;
        }

        struct draft_series *series = &draft->series.items[number];
        if (series->wanted && values)
            add_change(draft, series, difference, in);
        else if (series->wanted)
            add_flip(draft, series, in);
    }
}

static void read_entry(struct draft *draft, uint64_t tag, struct reader *in)
{
    struct block *block = draft->block;

    if (tag == ENTRY_ROW) {
        block->group_of[draft->row] = get_below(in, draft->groups.count);
        block->monotonic[draft->row] = (int64_t)((uint64_t)block->time[draft->row] + get_signed(in));
    } else if (tag == ENTRY_STRING) {
        size_t length = reader_left(in);
        METRIC_PUSH(draft->strings, (struct metric_span){metric_arena_copy(&block->arena, in->at, length), length});
    } else if (tag == ENTRY_ABOUT) {
        for (size_t i = 0; i < ABOUT_FIELDS; i++)
            block->about[i] = get_below(in, draft->strings.count);
    } else if (tag == ENTRY_METRIC) {
        read_metric(draft, in);
    } else if (tag == ENTRY_GROUP) {
        read_group(draft, in);
    } else if (tag == ENTRY_MEMBER) {
        struct draft_member entry = {{.domain = get_below(in, MOST_THINGS)}, (uint32_t)draft->members.count};
        entry.member.id = get_number(in);
        METRIC_PUSH(draft->members, entry);
    } else if (tag == ENTRY_NAMING) {
        read_naming(draft, in);
    } else if (tag == ENTRY_SERIES) {
        read_series(draft, in);
    } else if (tag == ENTRY_STATUS) {
        uint32_t metric = get_below(in, draft->metrics.count);
        struct status status = read_cause(draft, in, get_number(in));
        if (!in->failed)
            METRIC_PUSH(draft->metrics.items[metric].statuses, status);
    } else if (tag == ENTRY_GAP) {
        METRIC_PUSH(draft->gaps, read_cause(draft, in, 0));
    } else if (tag == ENTRY_STEP) {
        block->stepped = true;
    } else if (tag < ENTRY_OPTIONAL) {
        reader_fail(in);
    }
}

static bool is_too_large(const struct draft *draft)
{
    return draft->metrics.count > MOST_THINGS || draft->members.count > MOST_THINGS ||
           draft->series.count > MOST_THINGS || draft->strings.count > MOST_THINGS || draft->groups.count > MOST_ROWS;
}

static bool read_records(struct draft *draft, struct reader in)
{
    struct journal_record record;

    for (draft->row = 0; draft->row < draft->block->rows && journal_get_record(&in, &record); draft->row++) {
        draft->block->time[draft->row] = record.time;
        while (reader_left(&record.entries)) {
            uint64_t tag = get_number(&record.entries);
            struct reader body = get_bytes(&record.entries);

            if (tag == ENTRY_VALUES || tag == ENTRY_FLIPS)
                read_changes(draft, &body, tag == ENTRY_VALUES);
            else if (!draft->filling)
                read_entry(draft, tag, &body);
            if (body.failed || is_too_large(draft))
                return false;
        }
    }
    return true;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_metrics(const void *left, const void *right)
{
    const struct draft_metric *a = left, *b = right;
    int order = strcmp(a->metric.desc.name, b->metric.desc.name);

    return order ? order : ORDER(a->number, b->number);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return a->domain != b->domain ? ORDER(a->domain, b->domain) : ORDER(a->id, b->id);
}

static int compare_series(const void *left, const void *right)
{
    const struct block_series *a = left, *b = right;

    return a->member != b->member ? ORDER((uintptr_t)a->member, (uintptr_t)b->member) : ORDER(a->part, b->part);
}

static int compare_numbers(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

#define KEEP(block, vector)                                                                                            \
    (void *)metric_arena_copy(&(block)->arena, (vector).items, (vector).count * sizeof *(vector).items)

/* Sorts the metrics and the members. Afterwards entry number N has the place of what was number N. */
static void place_names(struct draft *draft)
{
    struct block *block = draft->block;

    block->metric_count = (uint32_t)draft->metrics.count;
    block->metrics = metric_arena_alloc(&block->arena, block->metric_count, sizeof *block->metrics);
    if (block->metric_count)
        qsort(draft->metrics.items, block->metric_count, sizeof *draft->metrics.items, compare_metrics);
    for (uint32_t i = 0; i < block->metric_count; i++) {
        struct draft_metric *entry = &draft->metrics.items[i];
        struct block_metric *metric = &block->metrics[i];

        draft->metrics.items[entry->number].place = i;
        metric->desc = entry->metric.desc;
        metric->wanted = entry->metric.wanted;
        metric->statuses = KEEP(block, entry->statuses);
        metric->status_count = (uint32_t)entry->statuses.count;
        metric->series = metric_arena_alloc(&block->arena, entry->metric.series_count, sizeof *metric->series);
    }

    block->member_count = (uint32_t)draft->members.count;
    block->members = metric_arena_alloc(&block->arena, block->member_count, sizeof *block->members);
    if (block->member_count)
        qsort(draft->members.items, block->member_count, sizeof *draft->members.items, compare_members);
    for (uint32_t i = 0; i < block->member_count; i++) {
        struct draft_member *entry = &draft->members.items[i];

        draft->members.items[entry->number].place = i;
        block->members[i] = (struct member){entry->member.id, entry->member.domain, (uint32_t)entry->namings.count,
                                            KEEP(block, entry->namings)};
    }
}

static void place_series(struct draft *draft)
{
    struct block *block = draft->block;

    for (uint32_t i = 0; i < draft->series.count; i++) {
        struct draft_series *entry = &draft->series.items[i];
        if (!entry->wanted)
            continue;
        struct block_metric *metric = &block->metrics[draft->metrics.items[entry->metric].place];
        struct member *member = entry->member ? &block->members[draft->members.items[entry->member - 1].place] : NULL;

        entry->flips = metric_arena_alloc(&block->arena, entry->flip_count, sizeof *entry->flips);
        entry->changes = metric_arena_alloc(&block->arena, entry->size, 1);
        entry->end = entry->changes;
        metric->series[metric->series_count++] =
            (struct block_series){member, entry->part, i, entry->flip_count, entry->flips};
        entry->flip_count = entry->last_flip = entry->last_change = 0;
    }
    for (uint32_t i = 0; i < block->metric_count; i++)
        qsort(block->metrics[i].series, block->metrics[i].series_count, sizeof(struct block_series), compare_series);
}

static bool place_groups(struct draft *draft)
{
    for (struct group *group = draft->groups.items + 1; group < draft->groups.items + draft->groups.count; group++) {
        for (uint32_t i = 0; i < group->count; i++)
            group->metrics[i] = draft->metrics.items[group->metrics[i]].place;
        qsort(group->metrics, group->count, sizeof *group->metrics, compare_numbers);
        for (uint32_t i = 1; i < group->count; i++)
            if (group->metrics[i - 1] == group->metrics[i])
                return false;
    }
    return true;
}

static size_t read_words(const struct block *block, const struct block_metric *metric,
                         const struct block_series *series, uint64_t *words)
{
    const struct draft_series *entry = (const struct draft_series *)block->source + series->column;
    const struct schedule *schedule = metric->schedule;
    struct reader in = reader_of(entry->changes, entry->size);
    uint64_t word = 0;
    uint64_t due = entry->size ? get_number(&in) : UINT64_MAX; /* 1 + the row of its next change */
    size_t count = 0;

    for (uint32_t i = 0; i < series->flip_count; i += 2) {
        uint32_t end = schedule->rank[series_goes_at(block, series, i)];

        for (uint32_t at = schedule->rank[series->flips[i]]; at < end; at++) {
            while (due <= schedule->rows[at] + 1) {
                word += get_signed(&in);
                due = reader_left(&in) ? due + get_number(&in) : UINT64_MAX;
            }
            words[count++] = word;
            if (count == 1 && due == UINT64_MAX)
                return 1;
        }
    }
    return count;
}

static bool assemble(struct draft *draft, struct reader in)
{
    struct block *block = draft->block;

    place_names(draft);
    place_series(draft);
    draft->filling = true;
    if (!place_groups(draft) || !read_records(draft, in))
        return false;
    block->strings = KEEP(block, draft->strings);
    block->string_count = (uint32_t)draft->strings.count;
    block->groups = KEEP(block, draft->groups);
    block->group_count = (uint32_t)draft->groups.count;
    block->gaps = KEEP(block, draft->gaps);
    block->gap_count = (uint32_t)draft->gaps.count;
    return block_finish(block);
}

struct block *journal_read(const void *records, size_t length, const struct filter *filter)
{
    struct block *block = metric_alloc(1, sizeof *block);
    struct draft draft = {block, filter};
    struct journal_record record;

    for (struct reader in = reader_of(records, length); reader_left(&in) && journal_get_record(&in, &record);)
        block->rows++;
    block->time = metric_arena_alloc(&block->arena, block->rows, sizeof *block->time);
    block->monotonic = metric_arena_alloc(&block->arena, block->rows, sizeof *block->monotonic);
    block->group_of = metric_arena_alloc(&block->arena, block->rows, sizeof *block->group_of);
    METRIC_PUSH(draft.strings, (struct metric_span){""});
    METRIC_PUSH(draft.groups, (struct group){0});

    bool sane = read_records(&draft, reader_of(records, length)) && assemble(&draft, reader_of(records, length));
    block->read = read_words;
    block->release = free;
    block->source = draft.series.items;
    for (size_t i = 0; i < draft.metrics.count; i++)
        free(draft.metrics.items[i].statuses.items);
    for (size_t i = 0; i < draft.members.count; i++)
        free(draft.members.items[i].namings.items);
    free(draft.strings.items);
    free(draft.metrics.items);
    free(draft.members.items);
    free(draft.groups.items);
    free(draft.gaps.items);
    if (sane)
        return block;
    block_free(block);
    return NULL;
}

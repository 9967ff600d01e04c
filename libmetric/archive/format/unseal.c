/* Reading a sealed block: only the sections that hold what is wanted.
 *
 * The names and the layout are always read. Then the pages that the wanted metrics need are decompressed, while the
 * file is still at hand; their columns are decoded later, one by one. A metric whose page is damaged is marked as lost,
 * and the others are unharmed. Damaged names or help are taken from another block of the volume that has the same. */
#include "column.h"
#include "sealed.h"

#include <stdlib.h>

struct residual_page {
    uint64_t start; /* among the residuals of all the block's columns */
    struct section *section;
};

struct opened {
    struct sealed sealed; /* valid only while the block is being read */
    size_t count;
    struct section *sections;
    METRIC_VECTOR(struct residual_page) pages;
    struct metric_catalog *names;
    struct column_input columns;
};

void unsealer_free(struct unsealer *unsealer)
{
    ZSTD_freeDCtx(unsealer->zstd);
    metric_catalog_unref(unsealer->names);
}

static void close_block(void *source)
{
    struct opened *opened = source;

    if (!opened)
        return;
    for (size_t i = 0; i < opened->count; i++)
        free(opened->sections[i].bytes);
    metric_catalog_unref(opened->names);
    column_input_free(&opened->columns);
    free(opened->columns.heads);
    free(opened->pages.items);
    free(opened->sections);
    free(opened);
}

static bool get_sections(struct opened *opened, struct reader in, const struct frame *frame)
{
    uint64_t offset = frame->offset + FRAME_SIZE + TABLE_LEAD_SIZE + reader_left(&in);
    uint64_t total = 0, residuals = 0;

    opened->count = reader_left(&in) / SECTION_ENTRY_SIZE;
    opened->sections = metric_alloc(opened->count, sizeof *opened->sections);
    for (struct section *section = opened->sections; reader_left(&in); section++) {
        section->kind = (uint32_t)get_fixed(&in, 4);
        section->stored = (uint32_t)get_fixed(&in, 4);
        section->size = (uint32_t)get_fixed(&in, 4);
        section->check = get_fixed(&in, 8);
        section->offset = offset;
        offset += section->stored;
        total += section->size + (uint64_t)section->stored;
        if (section->kind == SECTION_PAGE) {
            METRIC_PUSH(opened->pages, (struct residual_page){residuals, section});
            residuals += section->size;
        }
    }
    return offset == frame->offset + frame->length && total <= 2 * (uint64_t)LARGEST_PART;
}

/* Reads the table of sections. */
static struct opened *open_block(const struct sealed *sealed, const struct frame *frame)
{
    uint8_t lead[TABLE_LEAD_SIZE];
    struct reader in = reader_of(lead, sizeof lead);

    if ((frame->flags & FLAGS_REQUIRED) || !read_at(sealed->fd, lead, sizeof lead, frame->offset + FRAME_SIZE))
        return NULL;
    size_t count = get_fixed(&in, 4), size = count * SECTION_ENTRY_SIZE;
    if (count > MOST_SECTIONS || size > frame->length)
        return NULL;

    struct opened *opened = metric_alloc(1, sizeof *opened);
    uint8_t *table = metric_alloc(size, 1);
    bool whole = read_at(sealed->fd, table, size, frame->offset + FRAME_SIZE + sizeof lead) &&
                 checksum(table, size, frame->first_row) == get_fixed(&in, 8) &&
                 get_sections(opened, reader_of(table, size), frame);
    free(table);
    opened->sealed = *sealed;
    if (whole)
        return opened;
    close_block(opened);
    return NULL;
}

/* The decompressed bytes, which the section keeps; NULL if they are damaged, or stored elsewhere. */
static const void *load(const struct sealed *sealed, struct section *section)
{
    if (section->tried || !section->stored)
        return section->bytes;
    section->tried = true;
    if (!sealed->unsealer->zstd)
        sealed->unsealer->zstd = ZSTD_createDCtx();
    if (!sealed->unsealer->zstd)
        abort();

    void *stored = metric_grow(NULL, &(size_t){0}, section->stored, 1);
    if (read_at(sealed->fd, stored, section->stored, section->offset) &&
        checksum(stored, section->stored, 0) == section->check) {
        section->bytes = metric_grow(NULL, &(size_t){0}, section->size, 1);
        if (ZSTD_decompressDCtx(sealed->unsealer->zstd, section->bytes, section->size, stored, section->stored) !=
            section->size) {
            free(section->bytes);
            section->bytes = NULL;
        }
    }
    free(stored);
    return section->bytes;
}

static struct section *find_section(const struct opened *opened, enum section_kind kind)
{
    for (size_t i = 0; opened && i < opened->count; i++)
        if (opened->sections[i].kind == kind)
            return &opened->sections[i];
    return NULL;
}

/* Copies the section with this checksum from whichever block of the volume has it whole, this one first. */
static struct reader load_copy(const struct sealed *sealed, enum section_kind kind, uint64_t check,
                               struct metric_arena *arena)
{
    struct reader copy = {.failed = true};

    for (size_t i = 0; copy.failed && i <= sealed->sibling_count; i++) {
        const struct frame *frame = i ? &sealed->siblings[i - 1] : sealed->frame;
        bool may_have_it = kind == SECTION_HELP || frame->names == sealed->frame->names;
        struct opened *opened = may_have_it ? open_block(sealed, frame) : NULL;
        struct section *section = find_section(opened, kind);

        if (section && section->check == check && load(sealed, section))
            copy = reader_of(metric_arena_copy(arena, section->bytes, section->size), section->size);
        close_block(opened);
    }
    return copy;
}

static struct metric_catalog *read_names(const struct sealed *sealed)
{
    enum { SHORTEST_DESCRIPTOR = 12 };
    struct metric_arena arena = {0};
    struct reader in = load_copy(sealed, SECTION_NAMES, sealed->frame->names, &arena);

    if (in.failed)
        return NULL;

    /* The descriptors borrow their texts, so the catalog keeps the bytes. */
    struct metric_catalog *names = metric_catalog_new(get_below(&in, reader_left(&in) / SHORTEST_DESCRIPTOR + 1));
    if (!in.failed)
        in = reader_of(metric_arena_copy(&names->arena, in.at, reader_left(&in)), reader_left(&in));
    metric_arena_free(&arena);
    for (size_t i = 0; i < names->count && !in.failed; i++)
        desc_get(&in, &names->descs[i]);
    if (!in.failed)
        return names;
    metric_catalog_unref(names);
    return NULL;
}

static void add_help(const struct sealed *sealed, struct metric_catalog *names)
{
    struct opened *opened = open_block(sealed, sealed->frame);
    const struct section *section = find_section(opened, SECTION_HELP);
    struct reader in = section ? load_copy(sealed, SECTION_HELP, section->check, &names->arena) : reader_of("", 0);

    if (!in.failed && get_number(&in) == names->count)
        for (size_t i = 0; i < names->count; i++)
            desc_get_help(&in, &names->descs[i]);
    close_block(opened);
}

struct metric_catalog *sealed_names(const struct sealed *sealed, bool help)
{
    struct unsealer *unsealer = sealed->unsealer;

    if (!help && unsealer->names && unsealer->names_check == sealed->frame->names)
        return metric_catalog_ref(unsealer->names);

    struct metric_catalog *names = read_names(sealed);
    if (names && help) {
        add_help(sealed, names);
    } else if (names) {
        metric_catalog_unref(unsealer->names);
        unsealer->names = metric_catalog_ref(names);
        unsealer->names_check = sealed->frame->names;
    }
    return names;
}

bool sealed_spares_verify(const struct sealed *sealed)
{
    struct opened *opened = open_block(sealed, sealed->frame);
    bool whole = true;

    for (size_t i = 0; opened && i < opened->count; i++) {
        struct section *section = &opened->sections[i];
        if ((section->kind == SECTION_NAMES || section->kind == SECTION_HELP) && section->stored)
            whole = whole && load(sealed, section);
    }
    close_block(opened);
    return whole;
}

static const uint8_t *find_residuals(void *source, const struct head *head)
{
    struct opened *opened = source;
    size_t low = 0;

    for (size_t count = opened->pages.count; count > 1; count -= count / 2)
        if (opened->pages.items[low + count / 2].start <= head->offset)
            low += count / 2;
    if (!opened->pages.count)
        return NULL;

    const struct residual_page *page = &opened->pages.items[low];
    bool file_at_hand = opened->sealed.unsealer != NULL;
    const uint8_t *bytes = file_at_hand ? load(&opened->sealed, page->section) : page->section->bytes;
    if (!bytes || (uint64_t)head->offset + head->length > page->start + page->section->size)
        return NULL;
    return bytes + (head->offset - page->start);
}

static bool read_all(struct column_input *columns, size_t column, uint64_t *words, size_t count)
{
    size_t got = column_read(columns, column, words, count);

    for (size_t i = got; got && i < count; i++)
        words[i] = words[0];
    return got;
}

/* Times are stored group by group, and are dealt back into the order of the rows. `words` has room for two a row. */
static bool read_rows(struct block *block, struct column_input *columns, uint64_t *words)
{
    uint32_t *next = metric_alloc(block->group_count + 1, sizeof *next); /* where each group's times start */
    uint64_t *offsets = words + block->rows;
    bool sane = read_all(columns, 0, words, block->rows);

    block->group_of = metric_arena_alloc(&block->arena, block->rows, sizeof *block->group_of);
    block->time = metric_arena_alloc(&block->arena, block->rows, sizeof *block->time);
    block->monotonic = metric_arena_alloc(&block->arena, block->rows, sizeof *block->monotonic);
    for (size_t row = 0; sane && row < block->rows; row++) {
        sane = words[row] < block->group_count;
        block->group_of[row] = sane ? (uint32_t)words[row] : GAP_GROUP;
        next[block->group_of[row] + 1]++;
    }
    for (size_t group = 0; sane && group < block->group_count; group++) {
        uint32_t count = next[group + 1];
        next[group + 1] += next[group];
        sane = !count || (read_all(columns, 1 + 2 * group, words + next[group], count) &&
                          read_all(columns, 2 + 2 * group, offsets + next[group], count));
    }
    for (size_t row = 0; sane && row < block->rows; row++) {
        uint32_t at = next[block->group_of[row]]++;
        block->time[row] = (int64_t)words[at];
        block->monotonic[row] = (int64_t)(words[at] + offsets[at]);
    }
    free(next);
    return sane;
}

static size_t read_series(const struct block *block, const struct block_metric *metric __attribute__((unused)),
                          const struct block_series *series, uint64_t *words)
{
    struct opened *opened = block->source;

    return series->count ? column_read(&opened->columns, series->column, words, series->count) : 0;
}

static bool fill_block(struct block *block, struct opened *opened, const struct filter *filter)
{
    struct section *layout = find_section(opened, SECTION_LAYOUT);

    if (!layout || !load(&opened->sealed, layout))
        return false;
    opened->names = sealed_names(&opened->sealed, filter->help);
    if (!opened->names)
        return false;
    block->metric_count = (uint32_t)opened->names->count;
    block->metrics = metric_arena_alloc(&block->arena, block->metric_count, sizeof *block->metrics);
    for (size_t i = 0; i < block->metric_count; i++) {
        block->metrics[i].wanted = filter_takes(filter, opened->names->descs[i].name);
        if (block->metrics[i].wanted)
            block->metrics[i].desc = opened->names->descs[i];
    }
    opened->columns = (struct column_input){.residuals = find_residuals, .source = opened};
    if (!layout_read(block, reader_of(layout->bytes, layout->size), &opened->columns))
        return false;

    uint64_t *words = metric_alloc(2 * (size_t)block->rows, sizeof *words);
    bool sane = read_rows(block, &opened->columns, words) && block_finish(block);
    free(words);
    for (struct block_metric *metric = block->metrics; sane && metric < block->metrics + block->metric_count; metric++)
        for (size_t i = 0; i < metric->series_count && !metric->lost; i++)
            metric->lost = !column_is_whole(&opened->columns, metric->series[i].column);
    return sane;
}

struct block *sealed_read(const struct sealed *sealed, const struct filter *filter)
{
    if (sealed->frame->rows == 0 || sealed->frame->rows > MOST_ROWS)
        return NULL;

    struct opened *opened = open_block(sealed, sealed->frame);
    if (!opened)
        return NULL;

    struct block *block = metric_alloc(1, sizeof *block);
    *block = (struct block){.rows = sealed->frame->rows,
                            .stepped = sealed->frame->flags & FRAME_STEPPED,
                            .read = read_series,
                            .release = close_block,
                            .source = opened};
    bool sane = fill_block(block, opened, filter);
    opened->sealed = (struct sealed){0};
    if (sane)
        return block;
    block_free(block);
    return NULL;
}

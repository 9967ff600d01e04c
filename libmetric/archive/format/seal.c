/* Sealing a block: turning the rows of a journal into the compact form in which they are kept.
 *
 * A sealed block is a frame, a table, and sections. The names section holds the descriptors, the help section their
 * texts, and the layout all other structure with the heads of the columns. The residuals of the columns follow in
 * pages. Each section is compressed and checksummed by itself, so a reader decompresses only what it wants, and damage
 * costs only the section that it hits. */
#include "column.h"
#include "sealed.h"

#include <assert.h>
#include <stdlib.h>

enum { COMPRESSION_LEVEL = 7, WINDOW_LOG = 20, TABLE_LOG = 17 };
enum { SHORTEST_PIECE = 256 }; /* a shorter one does not repay entropy tables of its own */

struct sealer {
    ZSTD_CCtx *zstd;
    struct metric_buffer table, body;
    uint32_t sections;
};

static void put_entry(struct sealer *sealer, enum section_kind kind, size_t stored, size_t size, uint64_t check)
{
    put_u32(&sealer->table, kind);
    put_u32(&sealer->table, (uint32_t)stored);
    put_u32(&sealer->table, (uint32_t)size);
    put_u64(&sealer->table, check);
    sealer->sections++;
}

/* Compresses some pieces as one section, and returns its checksum. Each piece gets entropy tables of its own. */
static uint64_t put_section(struct sealer *sealer, enum section_kind kind, const char *bytes, const size_t *ends,
                            size_t pieces)
{
    size_t size = ends[pieces - 1], room = ZSTD_compressBound(size) + 64 * pieces, done = 0;
    ZSTD_outBuffer out = {metric_buffer_reserve(&sealer->body, room), room};

    ZSTD_CCtx_setPledgedSrcSize(sealer->zstd, size);
    for (size_t i = 0; i < pieces; i++) {
        ZSTD_inBuffer in = {bytes, ends[i], done};
        bool last = i + 1 == pieces;

        if (!last && ends[i] - done < SHORTEST_PIECE)
            continue;
        /* With room for the worst case, it can fail only for want of memory. */
        if (ZSTD_compressStream2(sealer->zstd, &out, &in, last ? ZSTD_e_end : ZSTD_e_flush) != 0)
            abort();
        done = ends[i];
    }

    uint64_t check = checksum(out.dst, out.pos, 0);
    sealer->body.length += out.pos;
    put_entry(sealer, kind, out.pos, size, check);
    return check;
}

static uint64_t put_names(struct sealer *sealer, const struct block *block)
{
    struct metric_buffer names = {0};

    put_number(&names, block->metric_count);
    for (size_t i = 0; i < block->metric_count; i++)
        desc_put(&names, &block->metrics[i].desc);

    uint64_t check = put_section(sealer, SECTION_NAMES, names.bytes, &names.length, 1);
    metric_buffer_free(&names);
    return check;
}

/* The same help is stored at its 1st, 2nd, 4th, 8th... use: cheap, and no one fault takes all the copies. */
static void put_help(struct sealer *sealer, const struct block *block, struct help_memory *memory)
{
    struct metric_buffer help = {0};

    put_number(&help, block->metric_count);
    for (size_t i = 0; i < block->metric_count; i++)
        desc_put_help(&help, &block->metrics[i].desc);

    uint64_t content = checksum(help.bytes, help.length, 0);
    if (content != memory->content)
        *memory = (struct help_memory){content};
    memory->uses++;

    bool power_of_two = (memory->uses & (memory->uses - 1)) == 0;
    if (power_of_two)
        memory->check = put_section(sealer, SECTION_HELP, help.bytes, &help.length, 1);
    else
        put_entry(sealer, SECTION_HELP, 0, help.length, memory->check);
    metric_buffer_free(&help);
}

/* The wall times of a group's rows; or with `offsets`, how far the monotonic clock was from them. */
static void write_times(struct column_output *out, const struct block *block, uint32_t group, bool offsets,
                        uint64_t *words)
{
    size_t count = 0;

    words[0] = 0; /* a column with no words still has a head */
    for (size_t row = 0; row < block->rows; row++)
        if (block->group_of[row] == group)
            words[count++] = (uint64_t)(offsets ? block->monotonic[row] - block->time[row] : block->time[row]);
    column_write(out, words, count ? count : 1, false);
}

static void write_row_columns(struct column_output *out, const struct block *block, uint64_t *words)
{
    for (size_t row = 0; row < block->rows; row++)
        words[row] = block->group_of[row];
    column_write(out, words, block->rows, false);
    for (uint32_t group = 0; group < block->group_count; group++) {
        write_times(out, block, group, false, words);
        write_times(out, block, group, true, words);
    }
    /* Every reader needs these, so they have a small page to themselves. */
    column_end_page(out);
}

static void write_columns(struct column_output *out, const struct block *block)
{
    uint64_t *words = metric_alloc(block->rows, sizeof *words);

    write_row_columns(out, block, words);
    for (const struct block_metric *metric = block->metrics; metric < block->metrics + block->metric_count; metric++)
        for (const struct block_series *series = metric->series; series < metric->series + metric->series_count;
             series++) {
            size_t count = block->read(block, metric, series, words);
            column_write(out, words, count ? count : 1, series_is_real(metric, series));
        }
    column_end_page(out);
    free(words);
}

static void put_layout(struct sealer *sealer, const struct block *block, const struct column_output *columns)
{
    struct metric_buffer parts[LAYOUT_PARTS] = {0}, layout = {0};
    size_t ends[LAYOUT_PARTS + HEAD_STREAMS];

    layout_write(block, parts);
    for (size_t i = 0; i < METRIC_COUNT(ends); i++) {
        const struct metric_buffer *part = i < LAYOUT_PARTS ? &parts[i] : &columns->heads[i - LAYOUT_PARTS];
        put_bytes(&layout, part->bytes, part->length);
        ends[i] = layout.length;
    }
    put_section(sealer, SECTION_LAYOUT, layout.bytes, ends, METRIC_COUNT(ends));
    for (size_t i = 0; i < LAYOUT_PARTS; i++)
        metric_buffer_free(&parts[i]);
    metric_buffer_free(&layout);
}

void block_seal(const struct block *block, struct frame *frame, struct help_memory *help, struct metric_buffer *out)
{
    struct sealer sealer = {ZSTD_createCCtx()};
    struct column_output columns = {0};

    assert(block->rows > 0);
    if (!sealer.zstd)
        abort();
    ZSTD_CCtx_setParameter(sealer.zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(sealer.zstd, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(sealer.zstd, ZSTD_c_hashLog, TABLE_LOG);
    frame->names = put_names(&sealer, block);
    put_help(&sealer, block, help);
    write_columns(&columns, block);
    put_layout(&sealer, block, &columns);
    for (size_t i = 0, start = 0; i < columns.page_ends.count; i++) {
        size_t size = columns.page_ends.items[i] - start;

        put_section(&sealer, SECTION_PAGE, columns.residuals.bytes + start, &size, 1);
        start += size;
    }

    frame->kind = FRAME_BLOCK;
    frame->flags = block->stepped ? FRAME_STEPPED : 0;
    frame->length = (uint32_t)(FRAME_SIZE + TABLE_LEAD_SIZE + sealer.table.length + sealer.body.length);
    frame->rows = block->rows;
    frame->first = frame->last = block->time[0];
    for (size_t row = 1; row < block->rows; row++) {
        if (block->time[row] < frame->first)
            frame->first = block->time[row];
        if (block->time[row] > frame->last)
            frame->last = block->time[row];
    }
    frame_put(out, frame);
    put_u32(out, sealer.sections);
    put_u64(out, checksum(sealer.table.bytes, sealer.table.length, frame->first_row));
    metric_buffer_add(out, sealer.table.bytes, sealer.table.length);
    metric_buffer_add(out, sealer.body.bytes, sealer.body.length);

    column_output_free(&columns);
    metric_buffer_free(&sealer.table);
    metric_buffer_free(&sealer.body);
    ZSTD_freeCCtx(sealer.zstd);
}

/* Our archive format. Checksums and compression would stop every mutation at the door, so the input is an archive
 * taken apart, and this puts it together with true lengths and checksums. After a byte that chooses how it is read,
 * each part begins with a letter:
 *
 *   V, J     a volume or the journal begins, with these bytes of its header from the version on
 *   R        a record of the journal, from its row on
 *   1 to 9   a section of that kind, for the next block; empty help is that of an earlier block
 *   B        the block ends, with this frame
 *   I        the index, with this frame
 *   D        damage: a 16-bit distance back from the end, and then bytes to write there; with none, the file is cut
 *
 * Anything else goes into the file as it is. */
#include "archives.h"

#include "archive/format/file.h"

#include <metric/archive.h>

enum { WRITE_ON = 16 };

struct builder {
    const char *name;
    unsigned volumes;
    uint64_t first_row, names, help;
    struct metric_buffer file, table, sections, frames;
};

static void fill(uint8_t *bytes, size_t size, struct metric_span with)
{
    memcpy(bytes, with.start, with.length < size ? with.length : size);
}

static void set_number(uint8_t *at, uint64_t number, size_t size)
{
    memcpy(at, &(uint64_t){htole64(number)}, size);
}

static uint64_t number_at(const uint8_t *at)
{
    struct reader in = reader_of(at, 8);

    return get_fixed(&in, 8);
}

static void add_checked(struct metric_buffer *out, const uint8_t *bytes, size_t size)
{
    metric_buffer_add(out, bytes, size);
    put_u64(out, checksum(bytes, size, 0));
}

static void end_file(struct builder *builder)
{
    if (builder->name)
        fuzz_file(builder->name, (struct metric_span){metric_buffer_text(&builder->file), builder->file.length});
    metric_buffer_clear(&builder->file);
    metric_buffer_clear(&builder->frames);
}

static void begin_file(struct builder *builder, bool journal, struct metric_span fields)
{
    uint8_t head[FILE_HEAD_SIZE - 8] = "metricd\n";

    end_file(builder);
    builder->name = journal
                        ? "archive/" JOURNAL_NAME
                        : metric_arena_format(&fuzz_arena, "archive/%08u-20231114T221320Z.metrics", ++builder->volumes);
    fill(head + 8, sizeof head - 8, fields);
    builder->first_row = number_at(head + 24);
    add_checked(&builder->file, head, sizeof head);
}

static void add_record(struct builder *builder, struct metric_span rest)
{
    size_t length = 4 + rest.length;
    uint8_t *record = metric_arena_alloc(&fuzz_arena, length, 1);

    set_number(record, 8 + length, 4);
    fill(record + 4, rest.length, rest);
    put_u64(&builder->file, checksum(record, length, builder->first_row));
    metric_buffer_add(&builder->file, record, length);
}

static void add_section(struct builder *builder, uint32_t kind, struct metric_span contents)
{
    size_t start = builder->sections.length;
    uint64_t check = builder->help;

    if (kind != 2 || contents.length) {
        add_zstd_frame(&builder->sections, contents);
        check = checksum(builder->sections.bytes + start, builder->sections.length - start, 0);
    }
    builder->names = kind == 1 ? check : builder->names;
    builder->help = kind == 2 ? check : builder->help;
    put_u32(&builder->table, kind);
    put_u32(&builder->table, (uint32_t)(builder->sections.length - start));
    put_u32(&builder->table, (uint32_t)contents.length);
    put_u64(&builder->table, check);
}

static void add_block(struct builder *builder, struct metric_span fields)
{
    struct metric_buffer *file = &builder->file, *table = &builder->table, *sections = &builder->sections;
    uint8_t frame[FRAME_SIZE - 8] = "\x89mf";

    fill(frame + 3, sizeof frame - 3, fields);
    set_number(frame + 8, file->length, 8);
    set_number(frame + 16, FRAME_SIZE + 12 + table->length + sections->length, 4);
    set_number(frame + 48, builder->names, 8);
    add_checked(&builder->frames, frame, sizeof frame);
    add_checked(file, frame, sizeof frame);
    put_u32(file, (uint32_t)table->length / 20);
    put_u64(file, checksum(table->bytes, table->length, number_at(frame + 24)));
    metric_buffer_add(file, table->bytes, table->length);
    metric_buffer_add(file, sections->bytes, sections->length);
    metric_buffer_clear(table);
    metric_buffer_clear(sections);
}

static void add_index(struct builder *builder, struct metric_span fields)
{
    uint8_t frame[FRAME_SIZE - 8] = "\x89mf";

    metric_buffer_add(&builder->file, builder->frames.bytes, builder->frames.length);
    fill(frame + 3, sizeof frame - 3, fields);
    set_number(frame + 8, builder->file.length, 8);
    set_number(frame + 16, FRAME_SIZE + builder->frames.length, 4);
    add_checked(&builder->file, frame, sizeof frame);
}

static void damage(struct metric_buffer *file, struct metric_span how)
{
    size_t distance = fuzz_byte(&how);

    distance += (size_t)fuzz_byte(&how) << 8;
    if (distance == 0 || distance > file->length)
        return;
    fill((uint8_t *)file->bytes + file->length - distance, distance, how);
    file->length -= how.length ? 0 : distance;
}

static void add_part(struct builder *builder, struct metric_span part)
{
    struct metric_span rest = part;
    uint8_t letter = fuzz_byte(&rest);

    if (letter == 'V' || letter == 'J')
        begin_file(builder, letter == 'J', rest);
    else if (letter == 'R')
        add_record(builder, rest);
    else if (letter >= '1' && letter <= '9')
        add_section(builder, letter - '0', rest);
    else if (letter == 'B')
        add_block(builder, part);
    else if (letter == 'I')
        add_index(builder, part);
    else if (letter == 'D')
        damage(&builder->file, rest);
    else
        metric_buffer_add(&builder->file, rest.start, rest.length);
}

/* A logger that starts on the folder seals whatever its journal holds. */
static void write_on(const char *path)
{
    struct metric_writer *writer;
    struct metric_error err;

    if (fuzz_ok(metric_writer_open(&writer, path, NULL, &err), &err))
        fuzz_ok(metric_writer_close(writer, &err), &err);
}

void fuzz_one(struct metric_span input)
{
    struct builder builder = {0};
    uint8_t choice = fuzz_byte(&input);

    fuzz_clear("archive");
    while (input.length)
        add_part(&builder, fuzz_part(&input));
    end_file(&builder);
    metric_buffer_free(&builder.file);
    metric_buffer_free(&builder.table);
    metric_buffer_free(&builder.sections);
    metric_buffer_free(&builder.frames);
    if (choice & WRITE_ON)
        write_on(fuzz_path("archive"));
    read_archive(fuzz_path("archive"), choice);
}

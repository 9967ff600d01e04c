/* Every flipped byte and every truncation is reported, costs no more than it must, and gives no wrong value. */
#include "archives.h"
#include "format/journal.h"
#include "read/cursor.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

/* Two closed volumes of two blocks, an open one of two, and a journal. */
enum { ROWS_A_BLOCK = 4, ROWS = 7 * ROWS_A_BLOCK, FILES = 4 };

static struct metric_sample *samples[ROWS];
static glob_t files;

static int make_archive(void **state __attribute__((unused)))
{
    static uint64_t last[16][4];
    uint64_t seed = 4;
    struct metric_catalog *catalog = random_catalog(&seed, "m");
    struct metric_writer *writer;
    struct metric_error err;
    char journal[4096];

    catalog->count = 3;
    assert_int_equal(archives->writer_open(&writer, "damaged", NULL, &err), 0);
    for (size_t i = 0; i < ROWS; i++) {
        samples[i] = random_sample(&seed, catalog, last);
        samples[i]->monotonic = (int64_t)(i + 1) * METRIC_SECOND;
        /* A step of the clock seals a block. */
        samples[i]->time = samples[i]->monotonic + (int64_t)(1700000000 + i / ROWS_A_BLOCK * 100) * METRIC_SECOND;
        if (i == 2 * (size_t)ROWS_A_BLOCK || i == 4 * (size_t)ROWS_A_BLOCK)
            archives->writer_rotate(writer);
        assert_int_equal(archives->writer_add(writer, NULL, samples[i], &err), 0);
    }

    /* Putting the journal back leaves the archive as a crash just before closing would have. */
    int fd = open("damaged/journal", O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, journal, sizeof journal);
    struct file_head head;
    assert_int_equal(file_head_read(fd, FILE_JOURNAL, &head, &err), 0);
    close(fd);
    assert_int_equal(archives->writer_close(writer, &err), 0);
    fd = open("damaged/journal", O_WRONLY | O_CLOEXEC);
    assert_true(size > 0 && size < (ssize_t)sizeof journal && write(fd, journal, (size_t)size) == size);
    close(fd);
    assert_true(glob("damaged/[0j]*", 0, NULL, &files) == 0 && files.gl_pathc == FILES);
    assert_int_equal(truncate(files.gl_pathv[2], (off_t)head.volume_length), 0);
    metric_catalog_unref(catalog);
    return 0;
}

static int release(void **state __attribute__((unused)))
{
    for (size_t i = 0; i < ROWS; i++)
        metric_sample_unref(samples[i]);
    globfree(&files);
    return 0;
}

struct outcome {
    bool whole[ROWS], excused[ROWS]; /* read back in full; within the time that a note calls lost */
    size_t notes, lost;
};

static int pass(const struct metric_block *block __attribute__((unused)), void *argument __attribute__((unused)))
{
    return 0;
}

static struct outcome read_back(void)
{
    struct metric_window window = {.replay = METRIC_REPLAY_AS_WRITTEN};
    struct outcome outcome = {0};
    struct metric_context *archive;
    struct metric_stream *stream;
    struct metric_sample *sample;
    struct metric_error err;

    assert_int_equal(archives->open(&archive, "damaged", &err), 0);
    assert_int_equal(archive->ops->stream_open(&stream, archive, &everything, &window, &err), 0);
    for (size_t row = 0; archive->ops->stream_next(stream, &sample, &err) == 0; metric_sample_unref(sample)) {
        if (sample->error)
            continue;
        while (row < ROWS - 1 && samples[row]->time != sample->time)
            row++;
        outcome.whole[row] = assert_same_sample(sample, samples[row]);
        assert_non_null(sample->results[0].desc->help);
    }
    archive->ops->stream_close(stream);
    assert_int_equal(archives->blocks(archive, NULL, true, pass, NULL, &err), 0);
    for (const struct metric_note *note; (note = archives->note(archive)); outcome.notes++) {
        assert_true(note->damage);
        assert_true(!note->last || strstr(note->text, " metrics") || strstr(note->text, "lost m.m0"));
        for (size_t row = 0; row < ROWS; row++)
            outcome.excused[row] |= samples[row]->time >= note->first && samples[row]->time <= note->last;
    }
    for (size_t row = 0; row < ROWS; row++)
        outcome.lost += !outcome.whole[row];
    archive->ops->close(archive);
    return outcome;
}

static void assert_loss_is_reported(const struct outcome *outcome, const char *path, off_t offset)
{
    for (size_t row = 0; row < ROWS; row++)
        if (!outcome->notes || (!outcome->whole[row] && !outcome->excused[row]))
            fail_msg("%s, byte %ld: %zu notes, and none covers row %zu", path, (long)offset, outcome->notes, row);
}

TEST(the_archive_is_whole_at_first)
{
    struct outcome outcome = read_back();

    assert_true(outcome.notes == 0 && outcome.lost == 0);
}

TEST(any_flipped_byte_is_reported_and_costs_one_block_at_most)
{
    for (size_t i = 0; i < FILES; i++) {
        int fd = open(files.gl_pathv[i], O_RDWR | O_CLOEXEC);
        uint8_t byte;

        for (off_t offset = 0; pread(fd, &byte, 1, offset) == 1; offset++) {
            assert_int_equal(pwrite(fd, &(uint8_t){byte ^ 1 << offset % 8}, 1, offset), 1);

            struct outcome outcome = read_back();
            assert_loss_is_reported(&outcome, files.gl_pathv[i], offset);
            assert_in_range(outcome.lost, 0, ROWS_A_BLOCK);
            assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
        }
        close(fd);
    }
}

/* The journal is left out where it is cut between two records, since it might as well have ended there. */
TEST(any_truncation_is_reported_and_costs_only_the_blocks_that_are_cut)
{
    for (size_t i = 0; i < FILES; i++) {
        int fd = open(files.gl_pathv[i], O_RDWR | O_CLOEXEC);
        static char bytes[1 << 16];
        ssize_t size = pread(fd, bytes, sizeof bytes, 0);
        size_t before = 0, unnoticed = 0;

        for (off_t length = size - 1; length >= 0; length--) {
            assert_int_equal(ftruncate(fd, length), 0);

            struct outcome outcome = read_back();
            if (i == FILES - 1 && !outcome.notes)
                unnoticed++;
            else
                assert_loss_is_reported(&outcome, files.gl_pathv[i], length);
            assert_in_range(outcome.lost, before, before + ROWS_A_BLOCK);
            before = outcome.lost;
        }
        assert_int_equal(before, i == FILES - 1 ? ROWS_A_BLOCK : 2 * ROWS_A_BLOCK);
        assert_int_equal(unnoticed, i == FILES - 1 ? ROWS_A_BLOCK : 0);
        assert_int_equal(pwrite(fd, bytes, (size_t)size, 0), size);
        close(fd);
    }
}

static void garble(uint64_t *seed, char *bytes, size_t length)
{
    for (size_t flips = 1 + random_below(seed, 3); flips > 0; flips--)
        bytes[random_below(seed, length)] = (char)(random_below(seed, 2) ? random_below(seed, 4) : random_next(seed));
}

static size_t read_all_rows(struct block *block)
{
    static const struct filter all;
    struct rows *rows = rows_open(block, &all);
    size_t count = block->rows;

    for (uint32_t row = 0; row < count; row++)
        metric_sample_unref(rows_sample(rows, row));
    rows_close(rows);
    return count;
}

/* Replaces the block's layout or one of its pages with a garbled one whose checksums are right. */
static struct block *reseal_garbled(uint64_t *seed, const struct metric_buffer *sealed, struct frame frame, int fd)
{
    struct reader in = reader_of(sealed->bytes + FRAME_SIZE, sealed->length - FRAME_SIZE);
    size_t count = get_fixed(&in, 4), chosen = 2 + (random_below(seed, 3) ? 0 : random_below(seed, count - 2));
    struct metric_buffer table = {0}, body = {0}, out = {0};
    static char raw[1 << 16], packed[1 << 17];

    get_fixed(&in, 8);
    struct reader entries = get_part(&in, count * SECTION_ENTRY_SIZE);
    for (size_t i = 0; i < count; i++) {
        put_u32(&table, (uint32_t)get_fixed(&entries, 4));
        struct reader stored = get_part(&in, get_fixed(&entries, 4));
        size_t size = ZSTD_decompress(raw, sizeof raw, stored.at, reader_left(&stored));

        get_part(&entries, 12);
        if (i == chosen) {
            garble(seed, raw, size);
            stored = reader_of(packed, ZSTD_compress(packed, sizeof packed, raw, size, 1));
        }
        put_u32(&table, (uint32_t)reader_left(&stored));
        put_u32(&table, (uint32_t)size);
        put_u64(&table, checksum(stored.at, reader_left(&stored), 0));
        metric_buffer_add(&body, stored.at, reader_left(&stored));
    }
    frame.length = (uint32_t)(FRAME_SIZE + 12 + table.length + body.length);
    frame_put(&out, &frame);
    put_u32(&out, (uint32_t)count);
    put_u64(&out, checksum(table.bytes, table.length, 0));
    metric_buffer_add(&out, table.bytes, table.length);
    metric_buffer_add(&out, body.bytes, body.length);
    assert_int_equal(pwrite(fd, out.bytes, out.length, 0), out.length);

    struct unsealer unsealer = {0};
    struct block *block = sealed_read(&(struct sealed){&unsealer, fd, &frame}, &(struct filter){0});
    unsealer_free(&unsealer);
    metric_buffer_free(&table);
    metric_buffer_free(&body);
    metric_buffer_free(&out);
    return block;
}

/* Checksums stop accidents, but not someone who makes a file on purpose. The sanitizers are the judge here. */
TEST(nonsense_behind_good_checksums_does_no_harm)
{
    static uint64_t last[16][4];
    uint64_t seed = 5;
    struct metric_catalog *catalog = random_catalog(&seed, "m");
    struct journal_encoder *encoder = journal_encoder_new(0, false);
    struct metric_buffer sealed = {0};
    struct frame frame = {0};
    struct metric_error err;
    size_t accepted[2] = {0};

    for (int64_t row = 1; row <= 6; row++) {
        struct metric_sample *sample = random_sample(&seed, catalog, last);
        sample->time = row * METRIC_SECOND;
        assert_int_equal(journal_encoder_add(encoder, NULL, sample, &err), 0);
        metric_sample_unref(sample);
    }
    struct block *block = journal_read(encoder->records.bytes, encoder->records.length, &(struct filter){0});
    block_seal(block, &frame, &(struct help_memory){0}, &sealed);
    block_free(block);

    int fd = open("nonsense", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    char *records = metric_alloc(encoder->records.length, 1);
    for (size_t round = 0; round < 2000; round++) {
        garble(&seed, memcpy(records, encoder->records.bytes, encoder->records.length), encoder->records.length);
        if ((block = journal_read(records, encoder->records.length, &(struct filter){.help = true})))
            accepted[0] += read_all_rows(block) > 0;
        struct journal_digest digest = {0};
        if ((block = journal_read_from(&digest, records, encoder->records.length, 3, &(struct filter){0})))
            read_all_rows(block);
        journal_digest_free(&digest);
        if ((block = reseal_garbled(&seed, &sealed, frame, fd)))
            accepted[1] += read_all_rows(block) > 0;
    }
    assert_in_range(accepted[0], 100, 1900);
    assert_in_range(accepted[1], 100, 1900);
    close(fd);
    free(records);
    metric_buffer_free(&sealed);
    journal_encoder_free(encoder);
    metric_catalog_unref(catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_archive_is_whole_at_first),
        cmocka_unit_test(any_flipped_byte_is_reported_and_costs_one_block_at_most),
        cmocka_unit_test(any_truncation_is_reported_and_costs_only_the_blocks_that_are_cut),
        cmocka_unit_test(nonsense_behind_good_checksums_does_no_harm),
    };
    return cmocka_run_group_tests(tests, make_archive, release);
}

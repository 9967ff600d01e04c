/* Whatever goes into an archive comes out again, bit for bit. */
#include "archives.h"
#include "format/column.h"

enum { COLUMNS = 40, LONGEST = 120, ROWS = 2200 };

static const uint8_t *residuals_of(void *output, const struct head *head)
{
    return (const uint8_t *)((struct column_output *)output)->residuals.bytes + head->offset;
}

/* Besides random ones, columns that each mode and reference is meant for. */
static bool make_column(uint64_t *seed, uint64_t columns[][LONGEST], size_t at, size_t count)
{
    const uint64_t *a = columns[at ? random_below(seed, at) : 0], *b = columns[at ? random_below(seed, at) : 0];
    uint64_t *words = columns[at], step = random_word(seed, METRIC_I64, 3);
    size_t kind = random_below(seed, at ? 10 : 6);
    enum metric_type type = METRIC_I32 + random_below(seed, 6);

    for (size_t i = 0; i < count; i++) {
        double decimal = (double)random_below(seed, 5000) / 100 - 9;
        const uint64_t choices[] = {step,
                                    step * i + 5,
                                    step * i * i + random_below(seed, 2),
                                    random_word(seed, type, i ? words[i - 1] : 0),
                                    bits_of(decimal),
                                    bits_of((float)decimal),
                                    a[i] * 1024 + step,
                                    a[i] + b[i],
                                    step - a[i],
                                    a[i] + random_below(seed, 2)};
        words[i] = choices[kind];
    }
    return kind == 4 || kind == 5 || (kind == 3 && type >= METRIC_FLOAT);
}

TEST(columns_round_trip)
{
    unsigned modes = 0, references = 0, decimals = 0;

    for (uint64_t seed = 1, round = 0; round < 400; round++) {
        static uint64_t columns[COLUMNS][LONGEST], words[LONGEST];
        size_t count = 1 + random_below(&seed, round % 4 ? LONGEST : 3);
        struct column_output out = {0};
        struct head heads[COLUMNS];
        struct column_input in = {COLUMNS, heads, residuals_of, &out};
        struct reader streams[HEAD_STREAMS];

        for (size_t i = 0; i < COLUMNS; i++) {
            bool real = make_column(&seed, columns, i, count);
            column_write(&out, memcpy(words, columns[i], sizeof words), count, real);
        }
        for (size_t i = 0; i < HEAD_STREAMS; i++)
            streams[i] = reader_of(out.heads[i].bytes, out.heads[i].length);
        assert_true(column_read_heads(&in, streams));
        for (size_t i = 0; i < COLUMNS; i++) {
            size_t got = column_read(&in, i, words, count);

            assert_true(got == 1 || got == count);
            for (size_t j = 0; j < count; j++)
                assert_int_equal(words[got == 1 ? 0 : j], columns[i][j]);
            modes |= 1U << heads[i].mode;
            references |= 1U << heads[i].reference_count;
            decimals |= heads[i].decimal ? 1U << heads[i].decimal % 2 : 0;
        }
        column_input_free(&in);
        column_output_free(&out);
    }
    assert_true(modes == 15 && (references & 7) == 7 && decimals == 3);
}

static void assert_archive_holds(const char *path, struct metric_sample *const *samples, size_t count, bool backward)
{
    struct metric_window window = {.replay = METRIC_REPLAY_AS_WRITTEN, .flags = backward ? METRIC_BACKWARD : 0};
    struct metric_context *archive;
    struct metric_stream *stream;
    struct metric_sample *sample;
    struct metric_error err;

    assert_int_equal(archives->open(&archive, path, &err), 0);
    assert_int_equal(archive->ops->stream_open(&stream, archive, &everything, &window, &err), 0);
    for (size_t i = 0; i < count; i++) {
        const struct metric_sample *written = samples[backward ? count - 1 - i : i];

        assert_int_equal(archive->ops->stream_next(stream, &sample, &err), 0);
        assert_true(assert_same_sample(sample, written));
        for (size_t j = 0; j < sample->count; j++) {
            assert_same_text(sample->results[j].desc->help, written->results[j].desc->help);
            assert_same_text(sample->results[j].desc->long_help, written->results[j].desc->long_help);
            assert_same_text(sample->results[j].desc->labels, written->results[j].desc->labels);
        }
        metric_sample_unref(sample);
    }
    assert_int_equal(archive->ops->stream_next(stream, &sample, &err), METRIC_EEND);
    assert_null(archives->note(archive));
    archive->ops->stream_close(stream);
    archive->ops->close(archive);
}

TEST(samples_round_trip_through_the_journal_and_through_blocks)
{
    static struct metric_sample *samples[ROWS];
    static uint64_t last[2][16][4];
    uint64_t seed = 2;
    struct metric_catalog *catalogs[] = {random_catalog(&seed, "quick"), random_catalog(&seed, "slow")};
    struct metric_writer *writer;
    struct metric_error err = {-ECONNRESET, "the host was lost"};

    assert_int_equal(archives->writer_open(&writer, "samples", NULL, &err), 0);
    for (size_t i = 0; i < ROWS; i++) {
        size_t group = random_below(&seed, 5) == 0;
        int64_t time =
            INT64_C(1700000000) * METRIC_SECOND + (int64_t)i * METRIC_SECOND + (int64_t)random_below(&seed, 1000000);

        if (i % 500 == 499) { /* the descriptors change */
            metric_catalog_unref(catalogs[0]);
            catalogs[0] = random_catalog(&seed, "quick");
        }
        samples[i] =
            i % 300 == 150 ? metric_sample_gap(NULL, time, &err) : random_sample(&seed, catalogs[group], last[group]);
        samples[i]->time = time;
        samples[i]->monotonic = time - INT64_C(1699999000) * METRIC_SECOND + (int64_t)random_below(&seed, 100);
        assert_int_equal(archives->writer_add(writer, NULL, samples[i], &err), 0);
    }
    assert_archive_holds("samples", samples, ROWS, false);
    assert_int_equal(archives->writer_close(writer, &err), 0);
    assert_archive_holds("samples", samples, ROWS, false);
    assert_archive_holds("samples", samples, ROWS, true);
    for (size_t i = 0; i < ROWS; i++)
        metric_sample_unref(samples[i]);
    metric_catalog_unref(catalogs[0]);
    metric_catalog_unref(catalogs[1]);
}

/* It reads only the end of the journal, and must yet know each value, name and status that has not changed. */
TEST(a_follower_gets_the_same_samples_a_few_at_a_time)
{
    static uint64_t last[2][16][4];
    uint64_t seed = 3;
    struct metric_catalog *catalogs[] = {random_catalog(&seed, "quick"), random_catalog(&seed, "slow")};
    struct metric_window window = {.replay = METRIC_REPLAY_AS_WRITTEN, .flags = METRIC_FOLLOW};
    struct metric_error err, lost = {-ECONNRESET, "the host was lost"};
    struct metric_sample *written[3], *read;
    struct metric_context *archive = NULL;
    struct metric_stream *stream = NULL;
    struct metric_writer *writer;

    assert_int_equal(archives->writer_open(&writer, "followed", NULL, &err), 0);
    for (int64_t row = 0; row < ROWS / 4;) {
        size_t count = 1 + random_below(&seed, METRIC_COUNT(written));

        for (size_t i = 0; i < count; i++, row++) {
            size_t group = random_below(&seed, 5) == 0;

            if (row == 300)
                archives->writer_rotate(writer);
            written[i] =
                row % 50 == 25 ? metric_sample_gap(NULL, 0, &lost) : random_sample(&seed, catalogs[group], last[group]);
            written[i]->time = written[i]->monotonic = (1700000000 + row) * METRIC_SECOND;
            assert_int_equal(archives->writer_add(writer, NULL, written[i], &err), 0);
        }
        if (!archive) {
            assert_int_equal(archives->open(&archive, "followed", &err), 0);
            assert_int_equal(archive->ops->stream_open(&stream, archive, &everything, &window, &err), 0);
        }
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(archive->ops->stream_next(stream, &read, &err), 0);
            assert_true(assert_same_sample(read, written[i]));
            metric_sample_unref(read);
            metric_sample_unref(written[i]);
        }
        assert_int_equal(archive->ops->stream_next(stream, &read, &err), METRIC_EAGAIN);
    }
    assert_null(archives->note(archive));
    archive->ops->stream_close(stream);
    archive->ops->close(archive);
    assert_int_equal(archives->writer_close(writer, &err), 0);
    metric_catalog_unref(catalogs[0]);
    metric_catalog_unref(catalogs[1]);
}

TEST(a_sample_that_breaks_the_model_is_refused_and_the_writer_goes_on)
{
    static uint64_t last[16][4];
    uint64_t seed = 3;
    struct metric_catalog *catalog = random_catalog(&seed, "m");
    struct metric_sample *sample = random_sample(&seed, catalog, last);
    struct metric_writer *writer;
    struct metric_error err;

    assert_int_equal(archives->writer_open(&writer, "refused", NULL, &err), 0);
    sample->time = INT64_MAX;
    assert_int_equal(archives->writer_add(writer, NULL, sample, &err), -ERANGE);
    sample->time = sample->monotonic = METRIC_SECOND;
    catalog->descs[3].name = "not a name";
    assert_int_equal(archives->writer_add(writer, NULL, sample, &err), -EINVAL);
    assert_contains(err.text, "not a name");
    catalog->descs[3].name = "m.m03";
    assert_int_equal(archives->writer_add(writer, NULL, sample, &err), 0);
    assert_int_equal(archives->writer_status(writer)->dropped, 2);
    assert_int_equal(archives->writer_close(writer, &err), 0);
    assert_archive_holds("refused", &sample, 1, false);
    metric_sample_unref(sample);
    metric_catalog_unref(catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_round_trip),
        cmocka_unit_test(samples_round_trip_through_the_journal_and_through_blocks),
        cmocka_unit_test(a_follower_gets_the_same_samples_a_few_at_a_time),
        cmocka_unit_test(a_sample_that_breaks_the_model_is_refused_and_the_writer_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Reading an archive in every way. */
#include "archives.h"

#include <endian.h>
#include <metric/archive.h>
#include <metric/sampler.h>

enum { MOST_SAMPLES = 12, MOST_RUNS = 2000 };

void add_zstd_frame(struct metric_buffer *out, struct metric_span bytes)
{
    metric_buffer_add(out, "\x28\xb5\x2f\xfd\xa0", 5); /* one segment, with its size in four bytes */
    metric_buffer_add(out, &(uint32_t){htole32((uint32_t)bytes.length)}, 4);
    metric_buffer_add(out, &(uint32_t){htole32((uint32_t)bytes.length << 3 | 1)}, 3); /* the last block, and raw */
    metric_buffer_add(out, bytes.start, bytes.length);
}

static void replay(struct metric_context *archive, const struct metric_query *query, struct metric_window window)
{
    struct metric_stream *stream;
    struct metric_sample *sample;
    struct metric_error err;

    if (!fuzz_ok(metric_stream_open(&stream, archive, query, &window, &err), &err))
        return;
    struct metric_rates *rates = metric_rates_new(0);
    for (int i = 0; i < MOST_SAMPLES && fuzz_ok(metric_stream_next(stream, &sample, &err), &err); i++) {
        fuzz_check_sample(sample);
        metric_sample_unref(metric_rates_next(rates, sample));
        metric_sample_unref(sample);
    }
    metric_rates_free(rates);
    metric_stream_close(stream);
}

static int check_run(const struct metric_run *run, void *runs)
{
    EXPECT(run->count > 0);
    fuzz_read(metric_time_format(run->time[run->count - 1], "%T").text);
    fuzz_read(run->instance ? run->instance->name : NULL);
    if (run->desc) {
        EXPECT(metric_type_is_numeric(run->desc->type) && !run->instance == !run->desc->indom);
        metric_datum_double(run->desc->type, run->values[run->constant ? 0 : run->count - 1]);
    }
    return ++*(int *)runs == MOST_RUNS;
}

static int check_block(const struct metric_block *block, void *unused)
{
    (void)unused;
    fuzz_read(block->file);
    fuzz_read(block->format);
    return 0;
}

static void read_opened(struct metric_context *archive, uint8_t choice)
{
    const struct metric_selector selectors[] = {{""}, {"*i*", 2, (const char *[]){"sda", "1"}}};
    const struct metric_query query = {1, &selectors[choice >> 7], METRIC_QUERY_ALL | METRIC_QUERY_HELP};
    const struct metric_about *about = metric_context_about(archive);
    int64_t middle = choice & 64 ? about->first / 2 + about->last / 2 : 0, part = about->last / 5 - about->first / 5;
    struct metric_window window = {middle, .interval = choice & 32 && part > 0 ? part : METRIC_SECOND};
    struct metric_catalog *catalog;
    struct metric_sample *sample;
    struct metric_error err;

    fuzz_read(about->hostname);
    fuzz_read(about->zone);
    fuzz_read(about->labels);
    window.replay = choice & 7;
    window.flags = choice & 8 && window.replay == METRIC_REPLAY_RECORDS ? METRIC_BACKWARD : 0;
    if (window.replay <= METRIC_REPLAY_MEAN) {
        replay(archive, &query, window);
    } else if (window.replay == METRIC_REPLAY_MEAN + 1) {
        metric_archive_scan(archive, &query, &window, check_run, &(int){0}, &err);
        metric_archive_blocks(archive, NULL, true, check_block, NULL, &err);
    } else if (fuzz_ok(metric_context_describe(archive, &query, &catalog, &err), &err)) {
        fuzz_check_catalog(catalog);
        metric_catalog_unref(catalog);
        if (fuzz_ok(metric_context_fetch(archive, &query, middle, &sample, &err), &err)) {
            fuzz_check_sample(sample);
            metric_sample_unref(sample);
        }
    }
}

void read_archive(const char *path, uint8_t choice)
{
    struct metric_context *archive;
    struct metric_error err;

    if (!fuzz_ok(metric_context_open(&archive, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, path}, 0, &err), &err))
        return;
    read_opened(archive, choice);
    for (const struct metric_note *note; (note = metric_archive_note(archive));)
        fuzz_read(note->text);
    metric_context_close(archive);
}

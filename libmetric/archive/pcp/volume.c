/* A PCP archive as a volume of a timeline. Runs of its records stand in for blocks, by way of a journal in memory. */
#include "format/journal.h"
#include "pcp.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum { RUN_RECORDS = 900, RUN_BYTES = 16 << 20 };

struct pcp_volume {
    struct volume public;
    struct pcp_label label;
    struct pcp_meta meta;
    bool meta_read;
    int64_t last_values;   /* the time of its last record that is not a mark */
    struct pcp_file *file; /* the data file that was read last */
    uint64_t file_number;
};

static void cut_suffix(char *path, const char *suffix)
{
    size_t length = strlen(path), cut = strlen(suffix);

    if (length > cut && strcmp(path + length - cut, suffix) == 0)
        path[length - cut] = '\0';
}

static bool has_meta(const char *base)
{
    char *stem = metric_format("%s.meta", base);
    bool exists = pcp_file_exists(stem);

    free(stem);
    return exists;
}

char *pcp_base_name(const char *path)
{
    char *base = metric_strdup(path);

    if (has_meta(base))
        return base;
    cut_suffix(base, ".xz");
    cut_suffix(base, ".zst");

    char *dot = strrchr(base, '.');
    if (dot && (strcmp(dot, ".meta") == 0 || strcmp(dot, ".index") == 0 ||
                metric_span_u64(metric_span_of(dot + 1), &(uint64_t){0}))) {
        *dot = '\0';
        if (has_meta(base))
            return base;
    }
    free(base);
    return NULL;
}

static void close_volume(struct volume *volume)
{
    struct pcp_volume *pcp = (struct pcp_volume *)volume;

    pcp_meta_free(&pcp->meta);
    pcp_file_close(pcp->file);
    pcp->file = NULL;
    pcp->meta_read = false;
}

/* Only one archive at a time holds memory and files, however many years of them there are. */
static void focus(struct timeline *timeline, struct volume *volume)
{
    for (size_t i = 0; i < timeline->volumes.count; i++)
        if (timeline->volumes.items[i] != volume && timeline->volumes.items[i]->ops == volume->ops)
            close_volume(timeline->volumes.items[i]);
}

static struct pcp_meta *meta_of(struct timeline *timeline, struct pcp_volume *pcp, bool help)
{
    if (!pcp->meta_read) {
        focus(timeline, &pcp->public);
        pcp_meta_read(&pcp->meta, pcp->public.path, timeline);
    }
    pcp->meta_read = true;
    pcp->meta.version = pcp->label.version;
    if (help)
        pcp_meta_add_help(&pcp->meta);
    return &pcp->meta;
}

static struct pcp_file *file_of(struct timeline *timeline, struct pcp_volume *pcp, uint64_t number)
{
    struct metric_error err;

    if (pcp->file && pcp->file_number == number)
        return pcp->file;
    focus(timeline, &pcp->public);
    pcp_file_close(pcp->file);
    pcp->file = NULL;
    pcp->file_number = number;

    char *stem = metric_format("%s.%" PRIu64, pcp->public.path, number);
    if (pcp_file_open(&pcp->file, stem, &err) < 0)
        timeline_note(timeline, true, "%s", err.text);
    free(stem);
    return pcp->file;
}

/* Adds a record to the last run, or begins another. A run's `names` is the number of its data file. */
static void add_record(struct volume *volume, struct frame record, int64_t *previous)
{
    size_t runs = volume->frames.count;
    struct frame *run = runs ? &volume->frames.items[runs - 1] : NULL;

    record.flags = runs && record.first < *previous ? FRAME_STEPPED : 0;
    *previous = record.first;
    if (!runs || record.flags || run->names != record.names || run->rows == RUN_RECORDS || run->length > RUN_BYTES) {
        METRIC_PUSH(volume->frames, record);
        return;
    }
    run->length += record.length;
    run->rows++;
    run->last = record.last;
}

/* Reads only the length and the time of each record. Leaves a hole in the row numbers if the file is damaged. */
static void list_file(struct timeline *timeline, struct pcp_volume *pcp, uint64_t number, uint64_t *row,
                      int64_t *previous)
{
    struct pcp_file *file = file_of(timeline, pcp, number);
    size_t lead = pcp->label.version == 2 ? 12 : 16;
    uint8_t bytes[16];
    struct pcp_label label;
    struct metric_error err;

    if (file && pcp_label_read(file, &label, &err) < 0)
        timeline_note(timeline, true, "%s", err.text);
    else if (file)
        for (uint64_t offset = label.length;; ++*row) {
            struct reader in = reader_of(bytes, pcp_file_read(file, bytes, lead, offset));
            if (!reader_left(&in) && !pcp_file_is_broken(file))
                return;

            uint32_t length = pcp_get(&in);
            int64_t time = pcp_get_time(&in, pcp->label.version);
            bool sane = !in.failed && length >= lead + 8 && length <= PCP_LARGEST_RECORD;
            in = reader_of(bytes, sane ? pcp_file_read(file, bytes, 4, offset + length - 4) : 0);
            if (pcp_get(&in) != length || in.failed) {
                timeline_note_loss(timeline, pcp_file_path(file), "it is damaged or cut short", "its metrics",
                                   *previous, FARTHEST_TIME);
                break;
            }
            add_record(&pcp->public, (struct frame){FRAME_BLOCK, 0, offset, length, 1, *row, time, time, number},
                       previous);
            pcp->last_values = length > lead + 8 ? time : pcp->last_values;
            offset += length;
        }
    ++*row;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The numbers of its data files, rising, for free(). */
static uint64_t *find_files(const char *base, size_t *count)
{
    const char *slash = strrchr(base, '/'), *name = slash ? slash + 1 : base;
    char *folder = slash ? metric_format("%.*s/", (int)(slash - base), base) : metric_strdup(".");
    DIR *listing = opendir(folder);
    METRIC_VECTOR(uint64_t) numbers = {0};

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct metric_span rest = metric_span_of(entry->d_name);
        uint64_t number;

        if (!metric_span_skip(&rest, name) || !metric_span_skip(&rest, ".") ||
            !metric_span_u64(metric_span_word(&rest, "."), &number))
            continue;
        /* Another archive's name may be this one's with ".NUMBER" after it. */
        if (!rest.length || metric_span_is(rest, ".xz") || metric_span_is(rest, ".zst") ||
            metric_span_is(rest, ".gz") || metric_span_is(rest, ".bz2"))
            METRIC_PUSH(numbers, number);
    }
    if (listing)
        closedir(listing);
    free(folder);
    if (numbers.count)
        qsort(numbers.items, numbers.count, sizeof *numbers.items, compare_numbers);
    *count = numbers.count;
    return numbers.items;
}

static void list(struct timeline *timeline, struct volume *volume)
{
    size_t count;
    uint64_t *numbers = find_files(volume->path, &count), row = 0;
    int64_t previous = volume->first;

    if (!count)
        timeline_note(timeline, true, "%s has no file of values, such as %s.0", volume->path, volume->path);
    for (size_t i = 0; i < count; i++) {
        if (i && numbers[i] > numbers[i - 1] + 1) {
            timeline_note(timeline, true, "%s.%" PRIu64 " is missing", volume->path, numbers[i - 1] + 1);
            row++;
        }
        if (!i || numbers[i] != numbers[i - 1])
            list_file(timeline, (struct pcp_volume *)volume, numbers[i], &row, &previous);
    }
    free(numbers);
    volume->end = volume->start;
    volume_measure(volume);
}

static void describe(struct timeline *timeline, struct volume *volume, struct census *census)
{
    if (census->descs.count && (volume->last < census->from || volume->first > census->to))
        return;

    const struct pcp_meta *meta = meta_of(timeline, (struct pcp_volume *)volume, census->filter.help);
    for (size_t i = 0; i < meta->metrics.count; i++)
        for (size_t j = 0; j < meta->metrics.items[i].descs.count; j++)
            census_offer(census, &meta->metrics.items[i].descs.items[j]);
}

static bool transcribe(struct timeline *timeline, struct pcp_volume *pcp, const struct frame *run,
                       struct pcp_decoder *decoder, struct scribe *scribe)
{
    struct pcp_file *file = file_of(timeline, pcp, run->names);
    struct metric_about about = {.hostname = pcp->label.host, .zone = pcp->label.zone, .labels = decoder->meta->labels};
    struct metric_buffer record = {0};
    struct metric_error err;
    bool whole = file;

    for (uint64_t offset = run->offset; whole && scribe->rows < run->rows; offset += record.length) {
        metric_buffer_clear(&record);
        struct reader in = reader_of(metric_buffer_reserve(&record, 4), 4);
        whole = pcp_file_read(file, record.bytes, 4, offset) == 4;

        size_t length = whole ? pcp_get(&in) : 0;
        if (!(whole = length > 8 && length <= PCP_LARGEST_RECORD &&
                      pcp_file_read(file, metric_buffer_reserve(&record, length) + 4, length - 4, offset + 4) ==
                          length - 4))
            break;
        record.length = length;

        struct metric_sample *sample = pcp_decode(decoder, (uint8_t *)record.bytes, length);
        if (!sample || scribe_check(sample, &err) < 0) {
            in = reader_of(record.bytes + 4, length - 4);
            int64_t time = pcp_get_time(&in, pcp->label.version);
            metric_fail(
                &err, -EBADMSG, "%s",
                timeline_note_loss(timeline, pcp_file_path(file), "a record is damaged", "its metrics", time, time));
            metric_sample_unref(sample);
            sample = metric_sample_gap(NULL, time, &err);
        }
        whole = scribe_add(scribe, &about, sample, &err) == 0;
        metric_sample_unref(sample);
    }
    metric_buffer_free(&record);
    return whole;
}

static struct block *read_run(struct timeline *timeline, struct volume *volume, const struct frame *run,
                              const struct filter *filter)
{
    struct pcp_volume *pcp = (struct pcp_volume *)volume;
    struct pcp_decoder decoder = {meta_of(timeline, pcp, filter->help), filter};
    struct scribe *scribe = scribe_new(0, run->flags & FRAME_STEPPED);
    struct block *block = NULL;

    if (transcribe(timeline, pcp, run, &decoder, scribe))
        block = journal_read(scribe->records.bytes, scribe->records.length, filter);
    if (decoder.strangers)
        timeline_note(timeline, true, "%s: skipping values whose metrics have no descriptor", volume->path);
    scribe_free(scribe);
    pcp_decoder_free(&decoder);
    return block;
}

static void tell(struct timeline *timeline, struct volume *volume, struct metric_about *about)
{
    struct pcp_volume *pcp = (struct pcp_volume *)volume;

    if (pcp->last_values && volume->frames.items[volume->frames.count - 1].last == about->last)
        about->last = pcp->last_values;
    about->hostname = metric_arena_strdup(&timeline->arena, pcp->label.host);
    about->zone = pcp->label.zone[0] ? metric_arena_strdup(&timeline->arena, pcp->label.zone) : NULL;
    about->labels = metric_arena_strdup(&timeline->arena, meta_of(timeline, pcp, false)->labels);
}

static const struct volume_ops ops = {list, describe, read_run, .close = close_volume, .tell = tell};

int pcp_open(struct timeline *timeline, const char *base, struct metric_error *err)
{
    char *stem = metric_format("%s.meta", base);
    struct pcp_file *file = NULL;
    struct pcp_label label;
    int rc = pcp_file_open(&file, stem, err);

    if (rc == 0)
        rc = pcp_label_read(file, &label, err);
    pcp_file_close(file);
    free(stem);
    if (rc != 0)
        return rc;

    const struct volume *other = timeline->volumes.count ? timeline->volumes.items[timeline->volumes.count - 1] : NULL;
    const char *host = other && other->ops == &ops ? ((const struct pcp_volume *)other)->label.host : label.host;
    if (strcmp(host, label.host) != 0)
        return metric_fail(err, -EINVAL, "%s is from %s, but %s is from %s", base, label.host, other->path, host);

    struct pcp_volume *pcp = metric_alloc(1, sizeof *pcp);
    uint64_t start = timeline->parts * PART_POSITIONS;
    pcp->label = label;
    pcp->public = (struct volume){&ops,
                                  metric_strdup(base),
                                  label.version == 2 ? "PCP 2" : "PCP 3",
                                  start,
                                  start,
                                  start + PART_POSITIONS / 2,
                                  label.start,
                                  FARTHEST_TIME};
    METRIC_PUSH(timeline->volumes, &pcp->public);
    return 0;
}

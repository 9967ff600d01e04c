/* A PCP archive as a volume of a timeline.
 *
 * PCP stores row after row, with no blocks. So we list its records once, reading only their lengths and times, and cut
 * them into runs of up to 900, which stand in for blocks. To read a run, we decode its records into samples, encode
 * those as a journal in memory, and read that as any journal. Replay then need not know whose archive it has. */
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

/* Reads only the length and the time of each record. False if the file is damaged. */
static bool list_records(struct timeline *timeline, struct pcp_volume *pcp, uint64_t offset, uint64_t *row,
                         int64_t *previous)
{
    struct pcp_file *file = pcp->file;
    size_t lead = pcp->label.version == 2 ? 12 : 16;
    uint8_t bytes[16];

    for (;; ++*row) {
        struct reader in = reader_of(bytes, pcp_file_read(file, bytes, lead, offset));
        if (!reader_left(&in) && !pcp_file_is_broken(file))
            return true;

        uint32_t length = pcp_get(&in);
        int64_t time = pcp_get_time(&in, pcp->label.version);
        bool sane = !in.failed && length >= lead + 8 && length <= PCP_LARGEST_RECORD;

        /* A record ends with its length again. */
        in = reader_of(bytes, sane ? pcp_file_read(file, bytes, 4, offset + length - 4) : 0);
        if (pcp_get(&in) != length || in.failed) {
            timeline_note_loss(timeline, pcp_file_path(file), "it is damaged or cut short", "its metrics", *previous,
                               FARTHEST_TIME);
            return false;
        }
        add_record(&pcp->public, (struct frame){FRAME_BLOCK, 0, offset, length, 1, *row, time, time, pcp->file_number},
                   previous);
        if (length > lead + 8) /* or else it is a mark, which holds no values */
            pcp->last_values = time;
        offset += length;
    }
}

/* False if the file is missing or damaged. */
static bool list_file(struct timeline *timeline, struct pcp_volume *pcp, uint64_t number, uint64_t *row,
                      int64_t *previous)
{
    struct pcp_file *file = file_of(timeline, pcp, number);
    struct pcp_label label;
    struct metric_error err;

    if (!file)
        return false;
    if (pcp_label_read(file, &label, &err) < 0) {
        timeline_note(timeline, true, "%s", err.text);
        return false;
    }
    return list_records(timeline, pcp, label.length, row, previous);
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
        if (i && numbers[i] == numbers[i - 1])
            continue; /* it is there both plain and compressed */
        if (!list_file(timeline, (struct pcp_volume *)volume, numbers[i], &row, &previous))
            row++; /* a hole in the numbers is a gap */
    }
    free(numbers);
    volume->end = volume->start;
    volume_measure(volume);
}

static void describe(struct timeline *timeline, struct volume *volume, struct desc_search *search)
{
    if (search->descs.count && (volume->last < search->from || volume->first > search->to))
        return;

    const struct pcp_meta *meta = meta_of(timeline, (struct pcp_volume *)volume, search->filter.help);
    for (size_t i = 0; i < meta->metrics.count; i++)
        for (size_t j = 0; j < meta->metrics.items[i].descs.count; j++)
            desc_search_offer(search, &meta->metrics.items[i].descs.items[j]);
}

static bool read_record(struct pcp_file *file, uint64_t offset, struct metric_buffer *record)
{
    uint8_t lead[4];
    struct reader in = reader_of(lead, pcp_file_read(file, lead, sizeof lead, offset));
    size_t length = pcp_get(&in);

    if (length <= 8 || length > PCP_LARGEST_RECORD)
        return false;

    /* The lead is not read again, since going back in a compressed file is costly. */
    size_t rest = length - sizeof lead;
    metric_buffer_clear(record);
    metric_buffer_add(record, lead, sizeof lead);
    record->length += pcp_file_read(file, metric_buffer_reserve(record, rest), rest, offset + sizeof lead);
    return record->length == length;
}

/* A record that makes no sense becomes a gap. */
static struct metric_sample *decode_record(struct timeline *timeline, const struct pcp_volume *pcp,
                                           struct pcp_decoder *decoder, const struct metric_buffer *record)
{
    struct metric_sample *sample = pcp_decode(decoder, (const uint8_t *)record->bytes, record->length);
    struct metric_error err;

    if (sample && journal_check_sample(sample, &err) == 0)
        return sample;
    metric_sample_unref(sample);

    struct reader in = reader_of(record->bytes + 4, record->length - 4);
    int64_t time = pcp_get_time(&in, pcp->label.version);
    const char *loss =
        timeline_note_loss(timeline, pcp_file_path(pcp->file), "a record is damaged", "its metrics", time, time);
    metric_fail(&err, -EBADMSG, "%s", loss);
    return metric_sample_gap(NULL, time, &err);
}

static bool encode_run(struct timeline *timeline, struct pcp_volume *pcp, const struct frame *run,
                       struct pcp_decoder *decoder, struct journal_encoder *encoder)
{
    struct pcp_file *file = file_of(timeline, pcp, run->names);
    struct metric_about about = {.hostname = pcp->label.host, .zone = pcp->label.zone, .labels = decoder->meta->labels};
    struct metric_buffer record = {0};
    struct metric_error err;
    bool whole = file != NULL;

    for (uint64_t offset = run->offset; whole && encoder->rows < run->rows; offset += record.length) {
        whole = read_record(file, offset, &record);
        if (!whole)
            break;

        struct metric_sample *sample = decode_record(timeline, pcp, decoder, &record);
        whole = journal_encoder_add(encoder, &about, sample, &err) == 0;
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
    struct journal_encoder *encoder = journal_encoder_new(0, run->flags & FRAME_STEPPED);
    struct block *block = NULL;

    if (encode_run(timeline, pcp, run, &decoder, encoder))
        block = journal_read(encoder->records.bytes, encoder->records.length, filter);
    if (decoder.undescribed)
        timeline_note(timeline, true, "%s: skipping values whose metrics have no descriptor", volume->path);
    journal_encoder_free(encoder);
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
    pcp->public = (struct volume){
        .ops = &ops,
        .path = metric_strdup(base),
        .format = label.version == 2 ? "PCP 2" : "PCP 3",
        .base = start,
        .start = start,
        .first = label.start,
        /* Where it ends is not known until it is listed. */
        .end = start + PART_POSITIONS / 2,
        .last = FARTHEST_TIME,
    };
    METRIC_PUSH(timeline->volumes, &pcp->public);
    return 0;
}

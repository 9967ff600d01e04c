/* One file of a PCP archive: plain, xz or zstd. */
#include "pcp.h"

#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <unistd.h>

enum compression { PLAIN, XZ, ZSTD, COMPRESSIONS };
enum { INPUT_SIZE = 65536, XZ_MEMORY_LIMIT = 256 << 20, MOST_KEPT = 32 << 20 };

static const char *const suffixes[COMPRESSIONS] = {"", ".xz", ".zst"};

struct pcp_file {
    char *path;
    int fd;
    enum compression compression;
    lzma_stream xz;
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer input;
    uint64_t taken, given; /* bytes of the file, and of its contents */
    /* The start of its contents. A file is read once to list its records, and again for their values. */
    struct metric_buffer kept;
    bool started, ended, broken, between_frames;
    uint8_t buffer[INPUT_SIZE], discard[INPUT_SIZE];
};

static char *find_file(const char *stem, enum compression *compression)
{
    for (*compression = PLAIN; *compression < COMPRESSIONS; ++*compression) {
        char *path = metric_format("%s%s", stem, suffixes[*compression]);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

bool pcp_file_exists(const char *stem)
{
    char *path = find_file(stem, &(enum compression){PLAIN});

    free(path);
    return path != NULL;
}

int pcp_file_open(struct pcp_file **out, const char *stem, struct metric_error *err)
{
    enum compression compression;
    char *path = find_file(stem, &compression);

    if (!path)
        return metric_fail(err, -ENOENT, "%s is missing, or compressed with something other than xz or zstd", stem);
    int fd = open_regular(AT_FDCWD, path, &(uint64_t){0}, err);
    if (fd < 0) {
        metric_wrap(err, "%s", path);
        free(path);
        return fd;
    }
    *out = metric_alloc(1, sizeof **out);
    (*out)->path = path;
    (*out)->fd = fd;
    (*out)->compression = compression;
    return 0;
}

const char *pcp_file_path(const struct pcp_file *file)
{
    return file->path;
}

bool pcp_file_is_broken(const struct pcp_file *file)
{
    return file->broken;
}

void pcp_file_close(struct pcp_file *file)
{
    if (!file)
        return;
    lzma_end(&file->xz);
    ZSTD_freeDCtx(file->zstd);
    metric_buffer_free(&file->kept);
    close(file->fd);
    free(file->path);
    free(file);
}

static void restart(struct pcp_file *file)
{
    file->input = (ZSTD_inBuffer){file->buffer};
    file->taken = file->given = 0;
    file->started = true;
    ZSTD_freeDCtx(file->zstd);
    file->zstd = NULL;
    if (file->compression == ZSTD) {
        file->zstd = ZSTD_createDCtx();
        file->broken = !file->zstd;
    } else {
        file->broken = lzma_stream_decoder(&file->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) != LZMA_OK;
    }
    file->ended = file->broken;
}

static void step_xz(struct pcp_file *file, ZSTD_outBuffer *out, bool last)
{
    file->xz.next_in = file->buffer + file->input.pos;
    file->xz.avail_in = file->input.size - file->input.pos;
    file->xz.next_out = (uint8_t *)out->dst + out->pos;
    file->xz.avail_out = out->size - out->pos;

    lzma_ret outcome = lzma_code(&file->xz, last ? LZMA_FINISH : LZMA_RUN);
    file->input.pos = file->input.size - file->xz.avail_in;
    out->pos = out->size - file->xz.avail_out;
    file->ended = outcome != LZMA_OK;
    file->broken = file->ended && outcome != LZMA_STREAM_END;
}

static void step_zstd(struct pcp_file *file, ZSTD_outBuffer *out, bool last)
{
    size_t before = out->pos;
    size_t outcome = ZSTD_decompressStream(file->zstd, out, &file->input);

    file->ended = ZSTD_isError(outcome) || (last && out->pos == before);
    file->broken = file->ended && (ZSTD_isError(outcome) || !file->between_frames);
    file->between_frames = outcome == 0;
}

static size_t decompress(struct pcp_file *file, void *bytes, size_t length)
{
    ZSTD_outBuffer out = {bytes, length};

    while (out.pos < length && !file->ended) {
        if (file->input.pos == file->input.size) {
            ssize_t got = pread(file->fd, file->buffer, sizeof file->buffer, (off_t)file->taken);
            file->input = (ZSTD_inBuffer){file->buffer, got > 0 ? (size_t)got : 0};
            file->taken += file->input.size;
        }

        bool last = file->input.size == 0;
        if (file->compression == XZ)
            step_xz(file, &out, last);
        else
            step_zstd(file, &out, last);
    }
    file->given += out.pos;
    return out.pos;
}

/* Decompresses up to `end` into what is kept, unless that is too much or the stream has gone past it. */
static void keep_up_to(struct pcp_file *file, uint64_t end)
{
    struct metric_buffer *kept = &file->kept;

    if (end > kept->length && end <= MOST_KEPT && file->given == kept->length)
        kept->length += decompress(file, metric_buffer_reserve(kept, end - kept->length), end - kept->length);
}

size_t pcp_file_read(struct pcp_file *file, void *bytes, size_t length, uint64_t offset)
{
    if (file->compression == PLAIN) {
        ssize_t got = pread(file->fd, bytes, length, (off_t)offset);
        file->broken = got < 0;
        return got > 0 ? (size_t)got : 0;
    }
    if (!file->started)
        restart(file);
    keep_up_to(file, offset + length);

    size_t known = offset >= file->kept.length ? 0 : file->kept.length - offset;
    if (known > length)
        known = length;
    if (known)
        memcpy(bytes, file->kept.bytes + offset, known);
    if (known == length)
        return length;
    offset += known;
    if (offset < file->given)
        restart(file);
    while (file->given < offset && !file->ended)
        decompress(file, file->discard, offset - file->given < INPUT_SIZE ? offset - file->given : INPUT_SIZE);
    return known + decompress(file, (char *)bytes + known, length - known);
}

int64_t pcp_get_time(struct reader *in, int version)
{
    int64_t seconds = pcp_get(in);

    /* Version 3 has 64 bits of seconds, the low half first. */
    if (version > 2 && pcp_get(in) != 0)
        reader_fail(in);
    int64_t fraction = (int64_t)pcp_get(in) * (version > 2 ? 1 : 1000);
    return fraction < METRIC_SECOND ? seconds * METRIC_SECOND + fraction : reader_fail(in);
}

static void get_field(struct reader *in, char *text, size_t size)
{
    struct reader field = get_part(in, size);

    memcpy(text, field.at, reader_left(&field));
    text[reader_left(&field)] = '\0';
}

int pcp_label_read(struct pcp_file *file, struct pcp_label *label, struct metric_error *err)
{
    enum { MAGIC = 0x500526, SIZE_2 = 132, SIZE_3 = 808 };
    uint8_t bytes[SIZE_3];
    struct reader in = reader_of(bytes, pcp_file_read(file, bytes, 8, 0));

    *label = (struct pcp_label){.length = pcp_get(&in)};
    uint32_t tag = pcp_get(&in);
    label->version = (int)(tag & 0xff);
    if (tag >> 8 != MAGIC)
        return metric_fail(err, -EINVAL, "%s does not begin with the label of a PCP archive", file->path);
    if (label->version != 2 && label->version != 3)
        return metric_fail(err, -ENOTSUP, "%s is in version %d of PCP's format; only 2 and 3 can be read", file->path,
                           label->version);
    if (label->length != (label->version == 2 ? SIZE_2 : SIZE_3))
        return metric_fail(err, -EBADMSG, "%s: its label is damaged", file->path);

    in = reader_of(bytes, pcp_file_read(file, bytes, label->length - 8, 8));
    pcp_get(&in); /* the logger's pid */
    label->start = pcp_get_time(&in, label->version);
    get_part(&in, label->version == 2 ? 4 : 12); /* the volume's number, and features */
    get_field(&in, label->host, label->version == 2 ? 64 : 256);
    get_field(&in, label->zone, label->version == 2 ? 40 : 256);
    if (label->version > 2 && reader_left(&in) > 1 && in.at[0] == ':' && in.at[1]) {
        get_part(&in, 1);
        get_field(&in, label->zone, 255); /* a name such as Australia/Melbourne knows about daylight saving */
    }
    return in.failed ? metric_fail(err, -EBADMSG, "%s: its label is damaged", file->path) : 0;
}

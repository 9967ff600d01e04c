/* Headers, frames and file names. */
#include "file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <metric/time.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Below these, no sum of rows or of offsets can overflow. */
#define ROW_LIMIT (UINT64_C(1) << 44)
#define OFFSET_LIMIT (UINT64_C(1) << 62)

static const char file_magic[] = {'m', 'e', 't', 'r', 'i', 'c', 'd', '\n'};
static const char frame_magic[] = {'\x89', 'm', 'f'};

/* Pads what began at `start` with zeros, and ends it with its checksum. */
static void put_checksum(struct metric_buffer *out, size_t start, size_t size)
{
    while (out->length < start + size - 8)
        metric_buffer_add(out, "", 1);
    put_u64(out, checksum(out->bytes + start, size - 8, 0));
}

static bool verifies(const uint8_t *bytes, size_t size)
{
    struct reader end = reader_of(bytes + size - 8, 8);

    return checksum(bytes, size - 8, 0) == get_fixed(&end, 8);
}

void file_head_put(struct metric_buffer *out, const struct file_head *head)
{
    size_t start = out->length;

    metric_buffer_add(out, file_magic, sizeof file_magic);
    put_u32(out, FORMAT_VERSION | head->kind << 16);
    put_u32(out, head->flags);
    put_u64(out, head->archive);
    put_u64(out, head->first_row);
    put_u64(out, (uint64_t)head->time);
    put_u64(out, head->volume_length);
    metric_buffer_add_text(out, head->volume);
    put_checksum(out, start, FILE_HEAD_SIZE);
}

bool file_has_magic(int fd)
{
    char bytes[sizeof file_magic + 2];

    /* The version's high byte tells it from a text whose first line is our name. */
    return read_at(fd, bytes, sizeof bytes, 0) && memcmp(bytes, file_magic, sizeof file_magic) == 0 &&
           bytes[sizeof bytes - 1] == 0;
}

int file_head_read(int fd, enum file_kind kind, struct file_head *head, struct metric_error *err)
{
    uint8_t bytes[FILE_HEAD_SIZE];
    struct reader in = reader_of(bytes + sizeof file_magic, sizeof bytes - sizeof file_magic);

    *head = (struct file_head){0};
    if (!read_at(fd, bytes, sizeof bytes, 0))
        return metric_fail(err, -EBADMSG, "its header is cut short");
    if (memcmp(bytes, file_magic, sizeof file_magic) != 0 || !verifies(bytes, sizeof bytes))
        return metric_fail(err, -EBADMSG, "its header is damaged");

    struct file_head read = {.version = (uint32_t)get_fixed(&in, 2)};
    read.kind = (uint32_t)get_fixed(&in, 2);
    read.flags = (uint32_t)get_fixed(&in, 4);
    read.archive = get_fixed(&in, 8);
    read.first_row = get_fixed(&in, 8);
    read.time = (int64_t)get_fixed(&in, 8);
    read.volume_length = get_fixed(&in, 8);
    memcpy(read.volume, in.at, sizeof read.volume - 1);
    if (read.version != FORMAT_VERSION || (read.flags & FLAGS_REQUIRED))
        return metric_fail(err, -ENOTSUP, "it needs a later release (format version %u, flags %#x)", read.version,
                           read.flags);

    bool volume_is_named_well = !read.volume[0] || volume_name_parse(read.volume, &(uint64_t){0});
    if (read.kind != kind || !time_is_sane(read.time) || read.first_row >= ROW_LIMIT || !volume_is_named_well)
        return metric_fail(err, -EBADMSG, "its header makes no sense");
    *head = read;
    return 0;
}

void frame_put(struct metric_buffer *out, const struct frame *frame)
{
    size_t start = out->length;

    metric_buffer_add(out, frame_magic, sizeof frame_magic);
    metric_buffer_add(out, &(uint8_t){(uint8_t)frame->kind}, 1);
    put_u32(out, frame->flags);
    put_u64(out, frame->offset);
    put_u32(out, frame->length);
    put_u32(out, frame->rows);
    put_u64(out, frame->first_row);
    put_u64(out, (uint64_t)frame->first);
    put_u64(out, (uint64_t)frame->last);
    put_u64(out, frame->names);
    put_checksum(out, start, FRAME_SIZE);
}

bool frame_get(const void *bytes, struct frame *frame)
{
    struct reader in = reader_of((const char *)bytes + sizeof frame_magic, FRAME_SIZE - sizeof frame_magic);

    if (memcmp(bytes, frame_magic, sizeof frame_magic) != 0 || !verifies(bytes, FRAME_SIZE))
        return false;
    frame->kind = (uint32_t)get_fixed(&in, 1);
    frame->flags = (uint32_t)get_fixed(&in, 4);
    frame->offset = get_fixed(&in, 8);
    frame->length = (uint32_t)get_fixed(&in, 4);
    frame->rows = (uint32_t)get_fixed(&in, 4);
    frame->first_row = get_fixed(&in, 8);
    frame->first = (int64_t)get_fixed(&in, 8);
    frame->last = (int64_t)get_fixed(&in, 8);
    frame->names = get_fixed(&in, 8);
    return frame->length >= FRAME_SIZE && frame->first_row < ROW_LIMIT && frame->offset < OFFSET_LIMIT &&
           time_is_sane(frame->first) && time_is_sane(frame->last);
}

void volume_name_make(char name[VOLUME_NAME_SIZE], uint64_t number, int64_t time)
{
    time_t seconds = time / METRIC_SECOND;
    struct tm fields;
    int length = snprintf(name, VOLUME_NAME_SIZE, "%08" PRIu64, number);

    strftime(name + length, VOLUME_NAME_SIZE - (size_t)length, "-%Y%m%dT%H%M%SZ.metrics", gmtime_r(&seconds, &fields));
}

bool volume_name_parse(const char *name, uint64_t *number)
{
    static const char shape[] = "-00000000T000000Z.metrics";
    size_t digits = strspn(name, "0123456789");

    if (digits < 8 || digits > 16)
        return false;
    for (size_t i = 0; i < sizeof shape; i++) {
        char c = name[digits + i];
        bool fits = shape[i] == '0' ? c >= '0' && c <= '9' : c == shape[i];

        if (!fits)
            return false;
    }
    return metric_span_u64((struct metric_span){name, digits}, number);
}

int64_t volume_name_time(const char *name)
{
    struct tm fields = {0};

    if (!strptime(strchr(name, '-'), "-%Y%m%dT%H%M%SZ", &fields))
        return 0;

    time_t seconds = timegm(&fields);
    return llabs(seconds) < FARTHEST_TIME / METRIC_SECOND ? seconds * METRIC_SECOND : 0;
}

/* A longer name has a larger number. */
static int compare_names(const void *a, const void *b)
{
    size_t left = strlen(a), right = strlen(b);

    return left != right ? (left > right) - (left < right) : strcmp(a, b);
}

int volume_names_list(int folder, struct volume_names *names, struct metric_error *err)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        return metric_fail_errno(err, "cannot list it");
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        struct volume_name name = {0};
        if (!volume_name_parse(entry->d_name, &(uint64_t){0}))
            continue;
        memcpy(name.text, entry->d_name, strlen(entry->d_name));
        METRIC_PUSH(*names, name);
    }
    closedir(listing);
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
    return 0;
}

int open_regular(int folder, const char *name, uint64_t *size, struct metric_error *err)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;

    if (fd < 0)
        return metric_fail_errno(err, "cannot open it");
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        close(fd);
        return metric_fail(err, -EINVAL, "it is not a regular file");
    }
    *size = (uint64_t)status.st_size;
    return fd;
}

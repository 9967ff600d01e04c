/* The files of a process in /proc. */
#include "procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Takes " 123" or " -1". It is the inner loop of every process scan. */
static bool take_number(const char **cursor, const char *end, uint64_t *number)
{
    const char *at = *cursor;
    uint64_t value = 0;

    if (at == end || *at++ != ' ')
        return false;
    bool negative = at < end && *at == '-';
    const char *first = at += negative;
    for (unsigned digit; at < end && (digit = (unsigned char)*at - '0') <= 9; at++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, digit, &value))
            return false;
    if (at == first || (at < end && *at != ' ' && *at != '\n' && *at != '\r'))
        return false;
    *number = negative ? -value : value;
    *cursor = at;
    return true;
}

bool procfs_parse_stat(struct metric_span text, enum procfs_field last, struct procfs_stat *stat)
{
    if (text.length == 0)
        return false;
    /* The name may hold brackets, but nothing after it does. */
    const char *open = memchr(text.start, '(', text.length), *close = memrchr(text.start, ')', text.length);
    const char *end = text.start + text.length;

    if (!open || !close || close < open || end - close < 3 || close[1] != ' ')
        return false;
    stat->name = (struct metric_span){open + 1, close - open - 1};
    stat->state = close[2];

    const char *at = close + 3;
    int wanted = last > PROCFS_RSS ? last : PROCFS_RSS, field = PROCFS_PPID;
    while (field <= wanted && take_number(&at, end, &stat->fields[field]))
        field++;
    stat->last = field - 1;
    return stat->last >= PROCFS_RSS;
}

bool procfs_find(struct metric_span text, const char *key, struct metric_span *rest)
{
    size_t length = strlen(key);

    if (text.length == 0)
        return false;
    const char *end = text.start + text.length;
    for (const char *at = text.start; (at = memmem(at, end - at, key, length)); at += length) {
        const char *after = at + length;

        if ((at == text.start || at[-1] == '\n') && after < end && (*after == ':' || *after == ' ' || *after == '\t')) {
            text = (struct metric_span){after + 1, end - after - 1};
            *rest = (struct metric_span){after, 0};
            metric_span_line(&text, rest);
            return true;
        }
    }
    return false;
}

uint64_t procfs_number(struct metric_span text, const char *key)
{
    struct metric_span rest;
    uint64_t number;

    return procfs_find(text, key, &rest) && metric_span_numbers(&rest, &number, 1) ? number : PROCFS_UNKNOWN;
}

void procfs_join_words(struct metric_buffer *text)
{
    while (text->length && text->bytes[text->length - 1] == '\0')
        text->length--;
    for (size_t i = 0; i < text->length; i++)
        if (text->bytes[i] == '\0')
            text->bytes[i] = ' ';
}

int procfs_read(int folder, const char *path, bool one_read, size_t limit, struct metric_buffer *text)
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NOCTTY), rc = 0;

    metric_buffer_clear(text);
    if (fd < 0)
        return -errno;
    while (text->length < limit) {
        size_t room = text->length < 4096 ? 4096 : text->length;

        room = room < limit - text->length ? room : limit - text->length;
        ssize_t got = read(fd, metric_buffer_reserve(text, room), room);
        if (got < 0)
            rc = -errno;
        text->length += got > 0 ? got : 0;
        text->bytes[text->length] = '\0';
        if (got <= 0 || (one_read && (size_t)got < room))
            break;
    }
    close(fd);
    return rc;
}

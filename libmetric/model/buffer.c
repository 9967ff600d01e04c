/* Growing text, and filling it from a file. */
#include <metric/text.h>

#include <errno.h>
#include <fcntl.h>
#include <metric/memory.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

char *metric_buffer_reserve(struct metric_buffer *buffer, size_t size)
{
    buffer->bytes = metric_grow(buffer->bytes, &buffer->capacity, buffer->length + size + 1, 1);
    return buffer->bytes + buffer->length;
}

void metric_buffer_add(struct metric_buffer *buffer, const void *bytes, size_t length)
{
    char *at = metric_buffer_reserve(buffer, length);

    if (length)
        memcpy(at, bytes, length);
    at[length] = '\0';
    buffer->length += length;
}

void metric_buffer_add_text(struct metric_buffer *buffer, const char *text)
{
    metric_buffer_add(buffer, text, strlen(text));
}

void metric_buffer_printf(struct metric_buffer *buffer, const char *format, ...)
{
    for (size_t room = 64;;) {
        va_list arguments;

        va_start(arguments, format);
        int length = vsnprintf(metric_buffer_reserve(buffer, room), room + 1, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length <= room) {
            buffer->length += (size_t)length;
            return;
        }
        room = (size_t)length;
    }
}

const char *metric_buffer_text(const struct metric_buffer *buffer)
{
    if (!buffer->bytes)
        return "";
    buffer->bytes[buffer->length] = '\0';
    return buffer->bytes;
}

void metric_buffer_clear(struct metric_buffer *buffer)
{
    buffer->length = 0;
    if (buffer->bytes)
        buffer->bytes[0] = '\0';
}

void metric_buffer_free(struct metric_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct metric_buffer){0};
}

static int read_bounded(struct metric_buffer *buffer, int fd, size_t limit, struct metric_error *err)
{
    enum { STEP = 16384 };

    for (;;) {
        ssize_t got = read(fd, metric_buffer_reserve(buffer, STEP), STEP);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return metric_fail_errno(err, "cannot read it");
        buffer->length += got > 0 ? (size_t)got : 0;
        if (buffer->length > limit)
            return metric_fail(err, -EFBIG, "larger than the limit of %zu bytes", limit);
    }
}

static int check_encoding(const struct metric_buffer *buffer, struct metric_error *err)
{
    struct metric_span text = {metric_buffer_text(buffer), buffer->length};

    if (metric_span_skip(&text, "\xff\xfe") || metric_span_skip(&text, "\xfe\xff"))
        return metric_fail(err, -EILSEQ, "it is in UTF-16; save it as UTF-8");
    if (strlen(text.start) != text.length)
        return metric_fail(err, -EILSEQ, "it holds a NUL byte, so it is not UTF-8 text");
    return 0;
}

/* Ends every line with LF alone. Any line may begin with a byte-order mark, as where two files were joined. */
static void tidy_lines(struct metric_buffer *buffer)
{
    char *out = buffer->bytes;

    for (const char *at = buffer->bytes; *at;) {
        if (strncmp(at, "\xef\xbb\xbf", 3) == 0)
            at += 3;
        size_t length = strcspn(at, "\r\n"), returns = strspn(at + length, "\r");
        bool has_feed = at[length + returns] == '\n';

        out = (char *)memmove(out, at, length) + length;
        /* CR CR LF is a CRLF that was converted twice. */
        out = (char *)memset(out, '\n', has_feed ? 1 : returns) + (has_feed ? 1 : returns);
        at += length + returns + has_feed;
    }
    *out = '\0';
    buffer->length = (size_t)(out - buffer->bytes);
}

int metric_text_read(struct metric_buffer *buffer, const char *path, size_t limit, struct metric_error *err)
{
    bool standard = strcmp(path, "-") == 0;
    int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return metric_fail_errno(err, "%s", path);
    int rc = read_bounded(buffer, fd, limit, err);
    if (!standard)
        close(fd);
    if (rc == 0)
        rc = check_encoding(buffer, err);
    if (rc == 0) {
        tidy_lines(buffer);
        return 0;
    }
    metric_buffer_free(buffer);
    return metric_wrap(err, "%s", standard ? "standard input" : path);
}

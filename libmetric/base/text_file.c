/* Reading a file as a person may have saved it. */
#include <metric/text.h>

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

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

/* Reading text, which is UTF-8, with or without a byte-order mark, and with LF or CRLF at the ends of its lines.
 * Anything else is refused with its line and cause. Nothing is guessed or repaired. */
#include <metric-private/text.h>

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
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
        if (got > 0)
            buffer->length += (size_t)got;
        if (buffer->length > limit)
            return metric_fail(err, -EFBIG, "larger than the limit of %zu bytes", limit);
    }
}

static size_t line_number_at(const char *start, const char *at)
{
    size_t number = 1;

    for (const char *c = start; c < at; c++)
        if (*c == '\n')
            number++;
    return number;
}

static int fail_at_byte(const char *name, const char *start, const char *at, struct metric_error *err)
{
    metric_fail(err, -EILSEQ, "not UTF-8 text (byte 0x%02x); save it as UTF-8", (unsigned char)*at);
    return name ? metric_wrap(err, "%s:%zu", name, line_number_at(start, at)) : err->code;
}

static bool is_ascii(struct metric_span bytes)
{
    for (size_t i = 0; i < bytes.length; i++)
        if ((unsigned char)bytes.start[i] >= 0x80)
            return false;
    return true;
}

int metricd_text_decode(struct metric_span *bytes, const char *name, struct metric_error *err)
{
    if (is_ascii(*bytes)) /* as nearly all are, and a scrape asks for each of its lines */
        return 0;

    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    char *next = (char *)bytes->start;
    size_t left = bytes->length;
    wchar_t characters[1024];
    bool valid = true;

    if ((intptr_t)decoder == -1)
        return metric_fail_errno(err, "cannot decode UTF-8");
    while (left > 0 && valid) {
        char *out = (char *)characters;
        size_t room = sizeof characters;

        valid = iconv(decoder, &next, &left, &out, &room) != (size_t)-1 || errno == E2BIG;
    }
    iconv_close(decoder);
    explicit_bzero(characters, sizeof characters); /* the text may be a password */
    if (!valid)
        return fail_at_byte(name, bytes->start, next, err);
    metric_span_skip(bytes, "\xef\xbb\xbf");
    return 0;
}

/* Leaves the buffer as one string whose lines end in LF. */
static int make_lines(struct metric_buffer *buffer, const char *name, struct metric_error *err)
{
    struct metric_span text = {metric_buffer_text(buffer), buffer->length};

    if (metricd_text_decode(&text, name, err) < 0)
        return err->code;

    char *out = buffer->bytes;
    for (const char *at = text.start; at < text.start + text.length; at++) {
        if (*at == '\0') {
            *out = '\0';
            return fail_at_byte(name, buffer->bytes, out, err);
        }
        if (*at != '\r')
            *out++ = *at;
        else if (at[1] != '\n')
            return metric_fail(err, -EILSEQ, "%s:%zu: a CR without an LF after it; end lines with LF or CRLF", name,
                               line_number_at(buffer->bytes, out));
    }
    *out = '\0';
    buffer->length = (size_t)(out - buffer->bytes);
    return 0;
}

int metric_text_read(struct metric_buffer *buffer, const char *path, size_t limit, struct metric_error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "standard input" : path;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return metric_fail_errno(err, "%s", path);
    int rc = read_bounded(buffer, fd, limit, err);
    if (!is_stdin)
        close(fd);
    if (rc < 0)
        metric_wrap(err, "%s", name);
    else
        rc = make_lines(buffer, name, err);
    if (rc < 0)
        metric_buffer_free(buffer);
    return rc;
}

/* Building text, and keeping other people's bytes harmless in it. */
#ifndef METRIC_TEXT_H
#define METRIC_TEXT_H

#include <metric/error.h>
#include <metric/span.h>

/* Growing bytes, with a NUL after them once anything was added; all zeros is an empty buffer. */
struct metric_buffer {
    char *bytes;
    size_t length, capacity;
};

/* Makes room for `size` more bytes and a NUL, and returns where they go. The caller advances `length`. */
char *metric_buffer_reserve(struct metric_buffer *buffer, size_t size);
void metric_buffer_add(struct metric_buffer *buffer, const void *bytes, size_t length);
void metric_buffer_add_text(struct metric_buffer *buffer, const char *text);
void metric_buffer_printf(struct metric_buffer *buffer, const char *format, ...) METRIC_PRINTF(2, 3);
/* The contents as a string, until the buffer next changes. */
const char *metric_buffer_text(const struct metric_buffer *buffer);
void metric_buffer_clear(struct metric_buffer *buffer);
void metric_buffer_free(struct metric_buffer *buffer);

/* For a terminal or a log. Controls and bytes that are not UTF-8 become \xNN, and a backslash before an x becomes
 * \x5c, so different texts stay different. */
void metric_buffer_add_visible(struct metric_buffer *buffer, const char *text);
/* A quoted JSON string in valid UTF-8. Bytes that are not UTF-8 are spelt \xNN within it, as above. */
void metric_buffer_add_json(struct metric_buffer *buffer, const char *text);
/* A quoted CSV field of visible text, led by an apostrophe if a spreadsheet would take it for a formula. */
void metric_buffer_add_csv(struct metric_buffer *buffer, const char *text);

bool metric_text_is_utf8(const char *text);

/* Reads a file that a person wrote ("-" is standard input) into an empty buffer, without a leading byte-order mark, and
 * with LF for each CRLF. Refuses more than `limit` bytes, what is not UTF-8, a NUL, and a CR that is not before an LF.
 */
int metric_text_read(struct metric_buffer *buffer, const char *path, size_t limit, struct metric_error *err);

/* "Did you mean": set `wanted`, offer every candidate, then read `best`. It is NULL if none was close. */
struct metric_suggestion {
    const char *wanted;
    const char *best; /* borrowed from the candidate */
    size_t distance;
};

void metric_suggestion_offer(struct metric_suggestion *suggestion, const char *candidate);

#endif

/* Spans: scanning borrowed text that needs no terminator. */
#ifndef METRIC_SPAN_H
#define METRIC_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct metric_span {
    const char *start;
    size_t length;
};

/* The arguments for printf's "%.*s". */
#define METRIC_SPAN_ARGS(span) (int)(span).length, (span).start

static inline struct metric_span metric_span_of(const char *text)
{
    return (struct metric_span){text, strlen(text)};
}

static inline bool metric_span_is(struct metric_span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.start, text, span.length) == 0;
}

/* Drops `prefix` from the front of `span`, if it is there. */
static inline bool metric_span_skip(struct metric_span *span, const char *prefix)
{
    size_t length = strlen(prefix);

    if (span->length < length || memcmp(span->start, prefix, length) != 0)
        return false;
    *span = (struct metric_span){span->start + length, span->length - length};
    return true;
}

/* Takes the next line, without its LF or CRLF. False at the end of the text. */
bool metric_span_line(struct metric_span *text, struct metric_span *line);
/* Skips leading separators, then takes all up to the next one. Empty at the end of the text. */
struct metric_span metric_span_word(struct metric_span *text, const char *separators);
/* Without white space at either end. */
struct metric_span metric_span_trim(struct metric_span span);

/* Whole-span decimal numbers, whatever the locale. False for anything else, and on overflow. */
bool metric_span_u64(struct metric_span span, uint64_t *number);
bool metric_span_i64(struct metric_span span, int64_t *number);
bool metric_span_double(struct metric_span span, double *number);
/* Takes up to `most` blank-separated unsigned decimals, stops before any other word, and returns how many. */
size_t metric_span_numbers(struct metric_span *text, uint64_t *numbers, size_t most);

#endif

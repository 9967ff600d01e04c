/* Scanning spans. Every kernel file goes through here, so the loops are tight. */
#include <metric/span.h>

#include "decimal.h"

#include <math.h>
#include <stdlib.h>

bool metric_span_line(struct metric_span *text, struct metric_span *line)
{
    if (text->length == 0)
        return false;
    const char *newline = memchr(text->start, '\n', text->length);
    size_t length = newline ? (size_t)(newline - text->start) : text->length;
    size_t taken = newline ? length + 1 : length;

    if (length > 0 && text->start[length - 1] == '\r')
        length--;
    *line = (struct metric_span){text->start, length};
    *text = (struct metric_span){text->start + taken, text->length - taken};
    return true;
}

static inline bool set_has(const uint64_t set[4], unsigned char byte)
{
    return (set[byte / 64] >> (byte % 64)) & 1;
}

struct metric_span metric_span_word(struct metric_span *text, const char *separators)
{
    uint64_t set[4] = {0};
    const unsigned char *bytes = (const unsigned char *)text->start;
    size_t first = 0;

    if (text->length == 0)
        return *text;
    for (const unsigned char *s = (const unsigned char *)separators; *s; s++)
        set[*s / 64] |= UINT64_C(1) << (*s % 64);
    while (first < text->length && set_has(set, bytes[first]))
        first++;
    size_t end = first;
    while (end < text->length && !set_has(set, bytes[end]))
        end++;

    struct metric_span word = {text->start + first, end - first};
    *text = (struct metric_span){text->start + end, text->length - end};
    return word;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

struct metric_span metric_span_trim(struct metric_span span)
{
    while (span.length && is_space(span.start[0]))
        span = (struct metric_span){span.start + 1, span.length - 1};
    while (span.length && is_space(span.start[span.length - 1]))
        span.length--;
    return span;
}

/* Returns how many digits it read, or 0 on overflow. */
static inline size_t take_digits(const char *text, size_t length, uint64_t *number)
{
    uint64_t value = 0;
    size_t i = 0;

    for (; i < length; i++) {
        unsigned digit = (unsigned char)text[i] - (unsigned)'0';
        if (digit > 9)
            break;
        if (i < 19)
            value = value * 10 + digit;
        else if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, digit, &value))
            return 0;
    }
    *number = value;
    return i;
}

bool metric_span_u64(struct metric_span span, uint64_t *number)
{
    uint64_t value;

    if (span.length == 0 || take_digits(span.start, span.length, &value) != span.length)
        return false;
    *number = value;
    return true;
}

bool metric_span_i64(struct metric_span span, int64_t *number)
{
    bool negative = metric_span_skip(&span, "-");
    uint64_t magnitude;

    if (!metric_span_u64(span, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *number = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

/* "12.34" is one exact integer divided by another, which rounds as strtod would, in a fraction of the time. */
static bool short_decimal(struct metric_span span, double *number)
{
    uint64_t digits = 0, divisor = 0;

    if (span.length > 15)
        return false;
    for (size_t i = 0; i < span.length; i++) {
        unsigned digit = (unsigned char)span.start[i] - (unsigned)'0';
        if (digit <= 9) {
            digits = digits * 10 + digit;
            divisor *= 10;
        } else if (span.start[i] == '.' && divisor == 0 && i > 0) {
            divisor = 1;
        } else {
            return false;
        }
    }
    *number = (double)digits / (double)(divisor ? divisor : 1);
    return true;
}

bool metric_span_double(struct metric_span span, double *number)
{
    char text[400], *end;

    if (span.length == 0 || span.length >= sizeof text)
        return false;
    if (short_decimal(span, number))
        return true;
    memcpy(text, span.start, span.length);
    text[span.length] = '\0';
    if (strspn(text, "+-.0123456789eE") != span.length)
        return false;
    double value = strtod_l(text, &end, decimal_locale());
    if (*end || isinf(value))
        return false;
    *number = value;
    return true;
}

size_t metric_span_numbers(struct metric_span *text, uint64_t *numbers, size_t most)
{
    const char *start = text->start;
    size_t count = 0, taken = 0, length = text->length;

    if (length == 0)
        return 0;
    while (count < most) {
        size_t at = taken;
        uint64_t value;

        while (at < length && (start[at] == ' ' || start[at] == '\t'))
            at++;
        size_t digits = take_digits(start + at, length - at, &value);
        at += digits;
        if (digits == 0 || (at < length && !is_space(start[at])))
            break;
        numbers[count++] = value;
        taken = at;
    }
    *text = (struct metric_span){start + taken, length - taken};
    return count;
}

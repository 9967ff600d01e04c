/* Error codes and messages. Some names are in parentheses because the linter wraps them in macros. */
#include <metric/error.h>

#include "utf8.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *metric_strerror(int code)
{
    switch (code) {
#define METRIC_CODE(name, number, text)                                                                                \
    case name:                                                                                                         \
        return text;
        METRIC_ERRORS(METRIC_CODE)
#undef METRIC_CODE
    default:
        break;
    }
    const char *text = code <= 0 && code > -4096 ? strerrordesc_np(-code) : NULL;
    return text ? text : "Unknown error";
}

/* A message that quotes what is wrong is no help if that looks right. */
static void name_quoted_character(char *text, size_t size)
{
    const char *first = strchr(text, '"');
    const char *last = strrchr(text, '"');

    if (!first || strstr(last, "U+"))
        return;
    uint32_t character = utf8_first_beyond_ascii((struct metric_span){first, (size_t)(last - first)});
    size_t length = strlen(text);
    if (character)
        snprintf(text + length, size - length, "; it holds " UTF8_NOT_ASCII, character);
}

/* Formats into a spare buffer, since an argument may be err->text itself. */
static int compose(struct metric_error *err, int code, const char *cause, const char *format, va_list arguments)
{
    char text[sizeof err->text];
    size_t room = sizeof text;

    /* A long input must not push the cause out of the message. */
    if (cause)
        room -= strnlen(cause, sizeof text * 3 / 4) + 2;
    vsnprintf(text, room, format, arguments);
    if (cause) {
        size_t length = strlen(text);
        snprintf(text + length, sizeof text - length, ": %s", cause);
    } else if (code == -EINVAL) {
        name_quoted_character(text, sizeof text);
    }
    memcpy(err->text, text, sizeof text);
    err->code = code < 0 ? code : -EIO;
    return err->code;
}

int(metric_fail)(struct metric_error *err, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    code = compose(err, code, NULL, format, arguments);
    va_end(arguments);
    return code;
}

int(metric_fail_errno)(struct metric_error *err, const char *format, ...)
{
    int code = -errno;
    va_list arguments;

    va_start(arguments, format);
    code = compose(err, code, metric_strerror(code), format, arguments);
    va_end(arguments);
    return code;
}

int(metric_wrap)(struct metric_error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int code = compose(err, err->code, err->text, format, arguments);
    va_end(arguments);
    return code;
}

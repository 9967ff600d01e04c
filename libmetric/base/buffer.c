/* Growing text. */
#include <metric/text.h>

#include <metric/memory.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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

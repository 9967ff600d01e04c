/* Keeping untrusted bytes harmless in a terminal, in JSON and in a spreadsheet. */
#include <metric/text.h>

#include "utf8.h"

/* Besides C0 and C1, the characters that break a line or reorder the text around them. */
static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static bool looks_escaped(const char *text)
{
    return text[0] == '\\' && text[1] == 'x';
}

/* Copies the longest run of plain ASCII, and returns what follows it. */
static const char *add_plain(struct metric_buffer *buffer, const char *text)
{
    const char *end = text;

    while (*end >= ' ' && *end < 0x7f && *end != '\\' && *end != '"')
        end++;
    metric_buffer_add(buffer, text, (size_t)(end - text));
    return end;
}

static void add_visible(struct metric_buffer *buffer, const char *text, const char *quote)
{
    for (text = add_plain(buffer, text); *text; text = add_plain(buffer, text)) {
        uint32_t character;
        size_t length = utf8_decode(text, &character);

        if (length == 0 || is_control(character) || looks_escaped(text)) {
            metric_buffer_printf(buffer, "\\x%02x", (unsigned char)*text);
            length = 1;
        } else if (character == '"') {
            metric_buffer_add_text(buffer, quote);
        } else {
            metric_buffer_add(buffer, text, length);
        }
        text += length;
    }
}

void metric_buffer_add_visible(struct metric_buffer *buffer, const char *text)
{
    add_visible(buffer, text, "\"");
}

void metric_buffer_add_csv(struct metric_buffer *buffer, const char *text)
{
    char first = text[strspn(text, " ")];

    /* A leading apostrophe is guarded too, so that different texts stay different. */
    metric_buffer_add_text(buffer, first && strchr("=+-@'", first) ? "\"'" : "\"");
    add_visible(buffer, text, "\"\"");
    metric_buffer_add_text(buffer, "\"");
}

void metric_buffer_add_json(struct metric_buffer *buffer, const char *text)
{
    metric_buffer_add_text(buffer, "\"");
    for (text = add_plain(buffer, text); *text; text = add_plain(buffer, text)) {
        uint32_t character;
        size_t length = utf8_decode(text, &character);

        if (length == 0 || looks_escaped(text)) {
            metric_buffer_printf(buffer, "\\\\x%02x", (unsigned char)*text);
            length = 1;
        } else if (character == '"' || character == '\\') {
            metric_buffer_printf(buffer, "\\%c", *text);
        } else if (character == '\n') {
            metric_buffer_add_text(buffer, "\\n");
        } else if (is_control(character)) {
            metric_buffer_printf(buffer, "\\u%04x", character);
        } else {
            metric_buffer_add(buffer, text, length);
        }
        text += length;
    }
    metric_buffer_add_text(buffer, "\"");
}

/* Keeping untrusted bytes harmless in a terminal, in JSON and in a spreadsheet. */
#include <metric/text.h>

/* The length of the well-formed UTF-8 character at `text`, or 0. */
static size_t decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xc0 ? 0 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;

    *character = bytes[0];
    if (length < 2)
        return length;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (bytes[0] > 0xf4 || value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

bool metric_text_is_utf8(const char *text)
{
    uint32_t character;

    for (size_t length; *text; text += length)
        if ((length = decode(text, &character)) == 0)
            return false;
    return true;
}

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
    while (*(text = add_plain(buffer, text))) {
        uint32_t character;
        size_t length = decode(text, &character);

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
    while (*(text = add_plain(buffer, text))) {
        uint32_t character;
        size_t length = decode(text, &character);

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

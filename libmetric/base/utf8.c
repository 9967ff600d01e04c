/* Single characters of UTF-8. */
#include "utf8.h"

#include <metric/text.h>

static size_t length_from_first_byte(unsigned char byte)
{
    if (byte < 0x80)
        return 1;
    if (byte < 0xc0 || byte > 0xf4)
        return 0;
    if (byte < 0xe0)
        return 2;
    return byte < 0xf0 ? 3 : 4;
}

size_t utf8_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = length_from_first_byte(bytes[0]);

    *character = bytes[0];
    if (length < 2)
        return length;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = value >= 0xd800 && value <= 0xdfff;
    if (value < smallest[length] || value > 0x10ffff || is_surrogate)
        return 0;
    *character = value;
    return length;
}

uint32_t utf8_first_beyond_ascii(struct metric_span text)
{
    for (size_t i = 0; i < text.length; i++) {
        uint32_t character;

        if (utf8_decode(text.start + i, &character) > 1)
            return character;
    }
    return 0;
}

bool metric_text_is_utf8(const char *text)
{
    while (*text) {
        uint32_t character;
        size_t length = utf8_decode(text, &character);

        if (length == 0)
            return false;
        text += length;
    }
    return true;
}

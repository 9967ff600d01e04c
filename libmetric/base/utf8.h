/* Single characters of UTF-8. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <metric/span.h>

/* The length of the well-formed character at `text`, which is in a string; or 0, and then `character` is the byte. */
size_t utf8_decode(const char *text, uint32_t *character);
/* The first character beyond ASCII in a part of a string, or 0 if it has none. Malformed bytes are passed over. */
uint32_t utf8_first_beyond_ascii(struct metric_span text);

/* How a message names such a character, which may be invisible or may look like another. */
#define UTF8_NOT_ASCII "U+%04X, which is not ASCII"

#endif

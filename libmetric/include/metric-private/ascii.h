/* Making names from other people's text, where only ASCII is allowed. */
#ifndef METRIC_PRIVATE_ASCII_H
#define METRIC_PRIVATE_ASCII_H

#include <metric/text.h>

/* Appends text that is all ASCII as it is. In any other text, whatever is not an ASCII letter, a digit or one of `kept`
 * is spelt as its code point: u00f8, or U0001f600 beyond four digits. If the text is not UTF-8, bytes are spelt as xf8.
 * So two such texts stay different even after their punctuation has been made into underscores. */
void metricd_buffer_add_ascii(struct metric_buffer *buffer, const char *text, const char *kept);

#endif

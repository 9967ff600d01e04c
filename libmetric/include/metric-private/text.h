/* Turning bytes into text. Every file that a person writes, and every scraped page, comes through here. */
#ifndef METRIC_PRIVATE_TEXT_H
#define METRIC_PRIVATE_TEXT_H

#include <metric/text.h>

/* Checks that the bytes are UTF-8, and drops a byte-order mark from their front. No other encoding is looked for.
 * It fails with -EILSEQ and "NAME:LINE: cause", or with the cause alone if `name` is NULL. */
int metricd_text_decode(struct metric_span *bytes, const char *name, struct metric_error *err);

#endif

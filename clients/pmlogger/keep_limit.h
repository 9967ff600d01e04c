/* The limits on what an archive keeps, as people write them.
 *
 * A limit that is misread deletes history at once. So these are read more strictly than other intervals and sizes: a
 * spelling that people use for two different amounts is refused. */
#ifndef PMLOGGER_KEEP_LIMIT_H
#define PMLOGGER_KEEP_LIMIT_H

#include <metric/text.h>

enum keep_limit { KEEP_AGE, KEEP_SIZE, KEEP_FREE, KEEP_LIMITS };

extern const char *const keep_names[KEEP_LIMITS];

/* Gives nanoseconds, bytes or a percentage; 0 is no limit. */
int limit_parse(enum keep_limit limit, const char *text, uint64_t *value, struct metric_error *err);
/* Appends a spelling that limit_parse reads back. */
void limit_format(struct metric_buffer *text, enum keep_limit limit, uint64_t value);

#endif

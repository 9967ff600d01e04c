/* Characters that pass for ASCII, or cannot be seen. Text that is pasted from a page or a document brings them. */
#ifndef BASE_LOOKALIKE_H
#define BASE_LOOKALIKE_H

#include <metric/span.h>

/* What to call one such character in the text, as "a no-break space (U+00A0)"; NULL if it has none. */
const char *lookalike_in(struct metric_span text);

#endif

/* The protocol between the agent and a script, whose side is in metricd/_serve.py. Nothing here does I/O, or trusts a
 * byte.
 *
 * A frame is a u32 length, a letter and a body. Numbers are in the host's byte order. The agent asks:
 *   F  the names of the wanted metrics, each with a NUL after it; or none, for the same as last time
 *   S  a name, an instance and a value to store, each with a NUL after it
 * The script answers each with V or E, and may send C and R at any time:
 *   V  a result for each name: - for none; e and a text for a failure; a code and a datum for a single value; or I, a
 *      u32 count, a text of as many instance names with NULs between them, a code, and as many data. Or, for several
 *      names at once: N, a text of a code for each, and a datum for each
 *   E  why it failed
 *   C  all its metrics, each as CATALOG_FIELDS strings with a NUL after them
 *   R  what it reads has restarted
 * A text is a u32 length and its bytes. The codes are q (i64), Q (u64), d (double), s (text), and h: a u32 count, a
 * double sum, and that many double bounds and then u64 counts. */
#ifndef PYTHON_FRAMES_H
#define PYTHON_FRAMES_H

#include "dynamic_table.h"

enum { LARGEST_FRAME = 64 << 20, MOST_METRICS = 100000 };

/* The rows that the last F frame named. */
struct asked_rows {
    METRIC_VECTOR(const struct metric_def *) rows;
};

/* Takes a whole frame from the front of `bytes`. Returns its letter; 0 if it is not all there yet; or a negative code.
 */
int frame_take(struct metric_span *bytes, struct metric_span *body, struct metric_error *err);
/* Replaces `frame` with an F for the batch, and brings `asked` up to date. Empty that when the rows change. */
void frame_fetch(struct metric_buffer *frame, struct metric_batch *batch, struct asked_rows *asked);
/* Replaces `frame` with an S. */
void frame_store(struct metric_buffer *frame, const struct metric_def *row, const char *instance,
                 union metric_datum value);

/* Parses the body of a C. The rows are in `arena`, and borrow from `body`. */
int frame_parse_catalog(struct metric_span body, struct metric_arena *arena, struct dynamic_row ***rows, size_t *count,
                        struct metric_error *err);
/* Gives the results to the slots that frame_fetch asked for. */
int frame_parse_values(struct metric_span body, struct metric_batch *batch, struct metric_error *err);

#endif

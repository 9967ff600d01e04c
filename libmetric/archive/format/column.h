/* The column codec, which stores the 64-bit words of one series without loss.
 *
 * A column is its first word and its steps, the differences from each word to the next, divided by their greatest
 * common divisor. The steps are then predicted, and only what the prediction misses is stored: the residuals. A gauge
 * that hovers is best predicted by its usual level, a steady counter by its usual step, and a clock by the step before.
 * Many metrics move together, as free and used memory do, so the steps of up to three earlier columns may be added or
 * taken away first. Reals that are really short decimals are stored as scaled integers.
 *
 * What a reader needs to know of all that is the column's head. Heads are small and always read. Residuals go into
 * pages, which are compressed one by one, so that reading one metric decompresses little else. All arithmetic wraps at
 * 64 bits, which is why no input can overflow it. docs/archive-format.md gives the bytes. */
#ifndef ARCHIVE_COLUMN_H
#define ARCHIVE_COLUMN_H

#include "bytes.h"

enum column_mode { COLUMN_CONSTANT, COLUMN_LEVEL, COLUMN_DELTA, COLUMN_DELTA2 };

/* The bits of a head's first byte, above its mode and its count of references. */
enum { HEAD_DIVISOR = 1 << 4, HEAD_BASE = 1 << 5, HEAD_RESIDUALS = 1 << 6, HEAD_DECIMAL = 1 << 7 };

enum { MOST_REFERENCES = 3, DEEPEST_REFERENCE = 3, MOST_DIGITS = 9, PAGE_SIZE_WANTED = 16384 };

struct head {
    uint64_t first, divisor, base;
    uint32_t offset, length;              /* of its residuals, among those of all the block's columns */
    uint32_t references[MOST_REFERENCES]; /* twice the distance back to a column, plus 1 to subtract it */
    uint8_t mode, reference_count, depth;
    uint8_t decimal; /* 0, or 1 + twice the digits after the point + 1 if it is rounded to a float */
};

/* The three streams that the heads of a block are spread over, since like compresses well with like. */
enum { HEAD_MODES, HEAD_FIRSTS, HEAD_DETAILS, HEAD_STREAMS };

struct column_output {
    size_t count;
    struct metric_buffer heads[HEAD_STREAMS], residuals;
    METRIC_VECTOR(size_t) page_ends;
    struct column_pool *pool;
};

/* Adds a column of at least one word to an output that began as all zeros. It spoils `words`. */
void column_write(struct column_output *out, uint64_t *words, size_t count, bool real);
/* Makes the residuals since the last page, if there are any, a page. */
void column_end_page(struct column_output *out);
void column_output_free(struct column_output *out);

enum { REMEMBERED_COLUMNS = 64 };

/* The steps of a column that another has referred to. Many more usually will. */
struct remembered_steps {
    uint64_t *steps;
    size_t column, count;
};

/* Set the first four; the rest begins as zeros. */
struct column_input {
    size_t count;
    struct head *heads;
    /* The residuals of a head that has some; NULL if they are lost. */
    const uint8_t *(*residuals)(void *source, const struct head *head);
    void *source;
    struct remembered_steps remembered[REMEMBERED_COLUMNS]; /* by the column's number, modulo their count */
};

/* Frees what it remembers, but not the heads. */
void column_input_free(struct column_input *in);
/* Reads the first `count` heads, for which `in` has room. */
bool column_read_heads(struct column_input *in, struct reader streams[HEAD_STREAMS]);
/* Whether the residuals of the column, and of those that it refers to, can be had. */
bool column_is_whole(const struct column_input *in, size_t column);
/* Returns `count`; or 1 if all the words equal words[0], which alone is set; or 0 for a column that is damaged. */
size_t column_read(struct column_input *in, size_t column, uint64_t *words, size_t count);

/* The bits of the double that a scaled integer stands for. */
static inline uint64_t column_unscale(uint64_t word, unsigned decimal)
{
    static const double powers[MOST_DIGITS + 1] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    double real = (double)(int64_t)word / powers[(decimal - 1) / 2];
    bool was_float = decimal % 2 == 0;

    return bits_of(was_float ? (float)real : real);
}

#endif

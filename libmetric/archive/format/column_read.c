/* Decoding columns. All arithmetic wraps at 64 bits. */
#include "column.h"

#include <assert.h>
#include <stdlib.h>

static void read_references(struct column_input *in, size_t column, struct reader *details)
{
    struct head *head = &in->heads[column];

    for (size_t i = 0; i < head->reference_count; i++) {
        head->references[i] = get_below(details, 2 * column + 2);

        const struct head *other = head - head->references[i] / 2;
        if (other == head || other->depth == DEEPEST_REFERENCE)
            reader_fail(details);
        else if (other->depth >= head->depth)
            head->depth = other->depth + 1;
    }
}

bool column_read_heads(struct column_input *in, struct reader streams[HEAD_STREAMS])
{
    struct reader *details = &streams[HEAD_DETAILS];
    uint32_t offset = 0;

    if (reader_left(&streams[HEAD_MODES]) < in->count)
        return false;
    for (size_t i = 0; i < in->count; i++) {
        struct head *head = &in->heads[i];
        uint8_t bits = streams[HEAD_MODES].at[i];

        *head = (struct head){.divisor = 1, .mode = bits & 3, .reference_count = bits >> 2 & 3};
        head->first = get_signed(&streams[HEAD_FIRSTS]);
        if (!bits)
            continue;
        if (bits & HEAD_DECIMAL)
            head->decimal = (uint8_t)(1 + get_below(details, 2 * MOST_DIGITS + 2));
        if (bits & HEAD_DIVISOR)
            head->divisor = get_number(details);
        if (bits & HEAD_BASE)
            head->base = get_signed(details);
        read_references(in, i, details);
        head->offset = offset;
        if (bits & HEAD_RESIDUALS)
            head->length = get_below(details, UINT32_MAX - offset);
        offset += head->length;
    }
    return !details->failed && !streams[HEAD_FIRSTS].failed;
}

bool column_is_whole(const struct column_input *in, size_t column)
{
    const struct head *head = &in->heads[column];

    for (size_t i = 0; i < head->reference_count; i++)
        if (!column_is_whole(in, column - head->references[i] / 2))
            return false;
    return !head->length || in->residuals(in->source, head);
}

static bool read_residuals(const struct column_input *in, const struct head *head, uint64_t *out, size_t count)
{
    memset(out, 0, count * sizeof *out);
    if (!head->length)
        return true;
    const uint8_t *bytes = in->residuals(in->source, head);
    if (!bytes)
        return false;

    struct reader page = reader_of(bytes, head->length);
    for (size_t i = 0; page.at < page.end; i++) {
        uint64_t word = *page.at < 0x80 ? *page.at++ : get_number(&page);
        if (i >= count)
            return false;
        if (word)
            out[i] = unzigzag(word);
        else
            i += get_below(&page, count); /* a zero is followed by how many more there are */
    }
    return !page.failed;
}

static bool read_steps(struct column_input *in, size_t column, uint64_t *steps, size_t count);

/* They last until the next call. NULL if the column is damaged. */
static const uint64_t *referred_steps(struct column_input *in, size_t column, size_t count)
{
    struct remembered_steps *known = &in->remembered[column % REMEMBERED_COLUMNS];

    if (known->steps && known->column == column && known->count == count)
        return known->steps;

    uint64_t *steps = metric_grow(NULL, &(size_t){0}, count, sizeof *steps);
    if (!read_steps(in, column, steps, count)) {
        free(steps);
        return NULL;
    }
    free(known->steps);
    *known = (struct remembered_steps){steps, column, count};
    return steps;
}

/* Turns residuals into steps, as far as the column's own mode goes. */
static void undo_mode(const struct head *head, uint64_t *steps, size_t count)
{
    uint64_t base = head->base, last = 0;

    if (head->mode == COLUMN_LEVEL) {
        for (size_t i = 0; i < count; i++) {
            uint64_t level = steps[i] + base;

            steps[i] = level - last;
            last = level;
        }
    } else if (head->mode == COLUMN_DELTA2) {
        for (size_t i = 0; i < count; i++) {
            last += steps[i] + base;
            steps[i] = last;
        }
    } else if (base) {
        for (size_t i = 0; i < count; i++)
            steps[i] += base;
    }
}

/* The differences between a column's words, in units of its divisor. */
static bool read_steps(struct column_input *in, size_t column, uint64_t *steps, size_t count)
{
    const struct head *head = &in->heads[column];

    if (!read_residuals(in, head, steps, count))
        return false;
    undo_mode(head, steps, count);
    for (size_t r = 0; count && r < head->reference_count; r++) {
        const uint64_t *other = referred_steps(in, column - head->references[r] / 2, count);
        uint64_t sign = head->references[r] & 1 ? UINT64_MAX : 1;

        if (!other)
            return false;
        for (size_t i = 0; i < count; i++)
            steps[i] += sign * other[i];
    }
    return true;
}

void column_input_free(struct column_input *in)
{
    for (size_t i = 0; i < REMEMBERED_COLUMNS; i++)
        free(in->remembered[i].steps);
}

size_t column_read(struct column_input *in, size_t column, uint64_t *words, size_t count)
{
    const struct head *head = &in->heads[column];
    uint64_t word = head->first, divisor = head->divisor;
    unsigned decimal = head->decimal;

    assert(column < in->count && count > 0);
    words[0] = word;
    if (head->mode == COLUMN_CONSTANT)
        count = 1;
    else if (!read_steps(in, column, words + 1, count - 1))
        return 0;
    for (size_t i = 1; i < count; i++) {
        word += words[i] * divisor;
        words[i] = word;
    }
    for (size_t i = 0; decimal && i < count; i++)
        words[i] = column_unscale(words[i], decimal);
    return count;
}

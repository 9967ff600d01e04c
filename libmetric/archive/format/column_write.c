/* Encoding columns. Every mode is tried, and the one whose residuals look cheapest wins. Then we look for an earlier
 * column that moves as this one does, take its steps away, and try the modes again on what is left, for as long as that
 * gets cheaper. Comparing with every earlier column in full would be quadratic, so only the latest are remembered,
 * those are compared at a dozen places, and just the best three in full. */
#include "column.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum {
    POOL_SIZE = 512,     /* how many earlier columns are remembered */
    PROBES = 12,         /* steps on which they are first compared */
    FINALISTS = 3,       /* how many are then compared in full */
    REFERENCE_COST = 28, /* in bits */
};

struct earlier_column {
    uint64_t *steps, hash;
    size_t count, capacity, column;
    uint8_t depth;
};

struct column_pool {
    struct earlier_column ring[POOL_SIZE];
    size_t added;
    uint64_t *best, *trial, *rest; /* residuals: the cheapest so far, one being tried, and what references leave */
    size_t capacity;
};

/* About how many bits a residual takes once it is compressed. */
static unsigned bits_for(uint64_t residual)
{
    unsigned width = 64 - (unsigned)__builtin_clzll(zigzag(residual) | 1);

    return residual ? width + width / 4 + 3 : 0;
}

static size_t cost_of(const uint64_t *residuals, size_t count)
{
    size_t cost = 0;

    for (size_t i = 0; i < count; i++) {
        bool begins_zeros = i && !residuals[i] && residuals[i - 1];

        cost += bits_for(residuals[i]) + (begins_zeros ? 3 : 0);
    }
    return cost;
}

static bool scales(const uint64_t *words, size_t count, unsigned decimal, uint64_t *scaled)
{
    double power = pow(10, (decimal - 1) >> 1);

    for (size_t i = 0; i < count; i++) {
        double number = real_of(words[i]) * power;
        if (!(fabs(number) < 0x1p53))
            return false;
        scaled[i] = (uint64_t)llround(number);
        if (column_unscale(scaled[i], decimal) != words[i])
            return false;
    }
    return true;
}

/* Turns reals into scaled integers, if every one of them returns bit for bit. */
static uint8_t scale_reals(uint64_t *words, size_t count, uint64_t *spare)
{
    for (unsigned decimal = 1; decimal <= 2 * MOST_DIGITS + 2; decimal++)
        if (scales(words, count, decimal, spare)) {
            memcpy(words, spare, count * sizeof *words);
            return (uint8_t)decimal;
        }
    return 0;
}

/* Divides the steps by their greatest common divisor, and returns it; 0 if all are 0. */
static uint64_t divide_steps(uint64_t *steps, size_t count)
{
    uint64_t divisor = 0;

    for (size_t i = 0; i < count && divisor != 1; i++)
        for (uint64_t other = (int64_t)steps[i] < 0 ? 0 - steps[i] : steps[i]; other;) {
            uint64_t remainder = divisor % other;
            divisor = other;
            other = remainder;
        }
    if (divisor > INT64_MAX)
        return 1;
    for (size_t i = 0; divisor > 1 && i < count; i++)
        steps[i] = steps[i] ? (uint64_t)((int64_t)steps[i] / (int64_t)divisor) : 0;
    return divisor;
}

/* The median of an even spread of them. */
static uint64_t typical(const uint64_t *numbers, size_t count)
{
    int64_t sorted[21];
    size_t taken = count < METRIC_COUNT(sorted) ? count : METRIC_COUNT(sorted);

    for (size_t i = 0; i < taken; i++) {
        int64_t number = (int64_t)numbers[i * count / taken];
        size_t at = i;
        for (; at && sorted[at - 1] > number; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = number;
    }
    return taken ? (uint64_t)sorted[taken / 2] : 0;
}

struct encoding {
    struct head head;
    size_t cost;
};

/* Takes the residuals in `trial`, less `head.base`, if they are the cheapest so far. */
static void offer(struct column_pool *pool, size_t count, struct head head, struct encoding *choice)
{
    uint64_t *trial = pool->trial;

    for (size_t i = 0; head.base && i < count; i++)
        trial[i] -= head.base;
    size_t cost = cost_of(trial, count) + bits_for(head.base) + head.reference_count * REFERENCE_COST;
    if (cost >= choice->cost)
        return;
    *choice = (struct encoding){head, cost};
    pool->trial = pool->best;
    pool->best = trial;
}

static void try_modes(struct column_pool *pool, const uint64_t *steps, size_t count, struct head head,
                      struct encoding *choice)
{
    head.mode = COLUMN_DELTA;
    memcpy(pool->trial, steps, count * sizeof *steps);
    offer(pool, count, head, choice);
    head.base = typical(steps, count);
    if (head.base) {
        memcpy(pool->trial, steps, count * sizeof *steps);
        offer(pool, count, head, choice);
    }

    head.mode = COLUMN_LEVEL;
    for (size_t i = 0; i < count; i++)
        pool->trial[i] = steps[i] + (i ? pool->trial[i - 1] : 0);
    head.base = typical(pool->trial, count);
    offer(pool, count, head, choice);

    head.mode = COLUMN_DELTA2;
    head.base = 0;
    for (size_t i = 0; i < count; i++)
        pool->trial[i] = steps[i] - (i ? steps[i - 1] : 0);
    offer(pool, count, head, choice);
}

struct match {
    const struct earlier_column *candidate;
    bool subtract;
    size_t cost;
};

/* Puts it among the finalists, which are in the order of their cost. */
static void rank_match(struct match *finalists, struct match match)
{
    for (size_t i = 0; i < FINALISTS; i++)
        if (match.cost < finalists[i].cost) {
            struct match worse = finalists[i];
            finalists[i] = match;
            match = worse;
        }
}

/* Compares earlier columns with the steps at a few places where those move. The effort is in proportion to `count`. */
static void find_finalists(const struct column_pool *pool, const uint64_t *steps, size_t count, struct match *finalists)
{
    size_t places[PROBES], probes = 0, alone = 0;
    uint64_t hash = checksum(steps, count * sizeof *steps, 0);

    for (size_t i = 0; i < count && probes < PROBES; i++)
        if (steps[i]) {
            places[probes++] = i;
            alone += bits_for(steps[i]);
            i += count / (PROBES + PROBES / 2);
        }
    for (size_t i = 0; i < FINALISTS; i++)
        finalists[i] = (struct match){.cost = alone};

    for (size_t back = 1; back <= POOL_SIZE && back <= pool->added; back++) {
        const struct earlier_column *other = &pool->ring[(pool->added - back) % POOL_SIZE];
        if (other->count != count)
            continue;
        if (other->hash == hash) {
            finalists[0] = (struct match){other};
            return;
        }
        if (back > count / 2 + 16)
            continue;
        size_t less = 0, more = 0;
        for (size_t i = 0; i < probes; i++) {
            less += bits_for(steps[places[i]] - other->steps[places[i]]);
            more += bits_for(steps[places[i]] + other->steps[places[i]]);
        }
        bool opposite = more < less;
        rank_match(finalists, (struct match){other, .subtract = opposite, .cost = opposite ? more : less});
    }
}

static void take_away(uint64_t *out, const uint64_t *steps, size_t count, struct match match)
{
    for (size_t i = 0; i < count; i++)
        out[i] = match.subtract ? steps[i] + match.candidate->steps[i] : steps[i] - match.candidate->steps[i];
}

/* Adds one reference after another, for as long as what is left gets cheaper. */
static void try_references(struct column_output *out, const uint64_t *steps, size_t count, struct head head,
                           struct encoding *choice)
{
    struct column_pool *pool = out->pool;
    size_t left = cost_of(steps, count);

    while (head.reference_count < MOST_REFERENCES &&
           choice->cost > (size_t)(head.reference_count + 1) * REFERENCE_COST) {
        struct match finalists[FINALISTS], best = {.cost = left};

        find_finalists(pool, steps, count, finalists);
        for (size_t i = 0; i < FINALISTS && finalists[i].candidate && best.cost; i++) {
            take_away(pool->trial, steps, count, finalists[i]);
            finalists[i].cost = cost_of(pool->trial, count);
            if (finalists[i].cost < best.cost)
                best = finalists[i];
        }
        if (!best.candidate)
            return;
        take_away(pool->rest, steps, count, best);
        steps = pool->rest;
        left = best.cost;

        size_t distance = out->count - best.candidate->column;
        head.references[head.reference_count++] = (uint32_t)(2 * distance + best.subtract);
        if (head.depth <= best.candidate->depth)
            head.depth = best.candidate->depth + 1;
        assert(head.depth <= DEEPEST_REFERENCE);
        try_modes(pool, steps, count, head, choice);
    }
}

static void remember(struct column_output *out, const uint64_t *steps, size_t count, uint8_t depth)
{
    struct earlier_column *candidate = &out->pool->ring[out->pool->added++ % POOL_SIZE];

    candidate->steps = metric_grow(candidate->steps, &candidate->capacity, count, sizeof *steps);
    memcpy(candidate->steps, steps, count * sizeof *steps);
    candidate->hash = checksum(steps, count * sizeof *steps, 0);
    candidate->count = count;
    candidate->column = out->count;
    candidate->depth = depth;
}

static size_t open_page_size(const struct column_output *out)
{
    size_t pages = out->page_ends.count;

    return out->residuals.length - (pages ? out->page_ends.items[pages - 1] : 0);
}

void column_end_page(struct column_output *out)
{
    if (open_page_size(out))
        METRIC_PUSH(out->page_ends, out->residuals.length);
}

/* Returns how many bytes they took. Zeros at the end take none. */
static uint32_t put_residuals(struct column_output *out, const uint64_t *residuals, size_t count)
{
    size_t start = out->residuals.length, zeros = 0;

    for (size_t i = 0; i < count; i++) {
        if (!residuals[i]) {
            zeros++;
            continue;
        }
        if (zeros) {
            put_number(&out->residuals, 0);
            put_number(&out->residuals, zeros - 1);
        }
        put_signed(&out->residuals, residuals[i]);
        zeros = 0;
    }
    if (open_page_size(out) >= PAGE_SIZE_WANTED)
        column_end_page(out);
    return (uint32_t)(out->residuals.length - start);
}

static void put_head(struct column_output *out, const struct head *head)
{
    struct metric_buffer *details = &out->heads[HEAD_DETAILS];
    uint8_t bits = (uint8_t)(head->mode | head->reference_count << 2);

    if (head->divisor > 1)
        bits |= HEAD_DIVISOR;
    if (head->base)
        bits |= HEAD_BASE;
    if (head->length)
        bits |= HEAD_RESIDUALS;
    if (head->decimal)
        bits |= HEAD_DECIMAL;

    metric_buffer_add(&out->heads[HEAD_MODES], &bits, 1);
    put_signed(&out->heads[HEAD_FIRSTS], head->first);
    if (bits & HEAD_DECIMAL)
        put_number(details, head->decimal - 1U);
    if (bits & HEAD_DIVISOR)
        put_number(details, head->divisor);
    if (bits & HEAD_BASE)
        put_signed(details, head->base);
    for (size_t i = 0; i < head->reference_count; i++)
        put_number(details, head->references[i]);
    if (bits & HEAD_RESIDUALS)
        put_number(details, head->length);
    out->count++;
}

static struct column_pool *prepare_pool(struct column_output *out, size_t count)
{
    if (!out->pool)
        out->pool = metric_alloc(1, sizeof *out->pool);

    struct column_pool *pool = out->pool;
    if (count > pool->capacity) {
        pool->best = metric_grow(pool->best, &(size_t){0}, count, sizeof(uint64_t));
        pool->trial = metric_grow(pool->trial, &(size_t){0}, count, sizeof(uint64_t));
        pool->rest = metric_grow(pool->rest, &(size_t){0}, count, sizeof(uint64_t));
        pool->capacity = count;
    }
    return pool;
}

void column_write(struct column_output *out, uint64_t *words, size_t count, bool real)
{
    assert(count > 0);

    struct column_pool *pool = prepare_pool(out, count);
    struct head head = {.decimal = real ? scale_reals(words, count, pool->trial) : 0};
    uint64_t *steps = words;

    head.first = words[0];
    count--;
    for (size_t i = 0; i < count; i++)
        steps[i] = words[i + 1] - words[i];
    head.divisor = divide_steps(steps, count);
    if (head.divisor) { /* or else it is constant */
        struct encoding choice = {.cost = SIZE_MAX};

        try_modes(pool, steps, count, head, &choice);
        try_references(out, steps, count, head, &choice);
        head = choice.head;
        head.length = put_residuals(out, pool->best, count);
        if (head.depth < DEEPEST_REFERENCE && (head.length || head.reference_count > 1))
            remember(out, steps, count, head.depth);
    }
    put_head(out, &head);
}

void column_output_free(struct column_output *out)
{
    for (size_t i = 0; i < HEAD_STREAMS; i++)
        metric_buffer_free(&out->heads[i]);
    metric_buffer_free(&out->residuals);
    free(out->page_ends.items);
    if (!out->pool)
        return;
    for (size_t i = 0; i < POOL_SIZE; i++)
        free(out->pool->ring[i].steps);
    free(out->pool->best);
    free(out->pool->trial);
    free(out->pool->rest);
    free(out->pool);
}

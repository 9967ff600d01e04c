/* Totals over processes that come and go. */
#include "totals.h"

static uint64_t rise(uint64_t *counted, uint64_t now)
{
    uint64_t more = now > *counted ? now - *counted : 0;

    *counted += more;
    return more;
}

void totals_add(struct usage_totals *totals, struct process_usage *counted, const struct process_usage *now)
{
    for (int i = 0; i < COUNTERS; i++) {
        totals->sums[i] += rise(&counted->own[i], now->own[i]);
        totals->inherited[i] += rise(&counted->inherited[i], now->inherited[i]);
    }
}

void totals_expect_back(struct usage_totals *totals, const struct process_usage *counted, enum counter end)
{
    totals->departures = true;
    for (int i = 0; i < (int)end; i++)
        totals->expected[i] += counted->own[i] + counted->inherited[i];
}

static void cancel_out(uint64_t *a, uint64_t *b)
{
    uint64_t common = *a < *b ? *a : *b;

    *a -= common;
    *b -= common;
}

/* A child may go just after its parent was read, so what is expected gets one more round to come; and so may that
 * parent in its turn. What has not come after a round without departures went to a process outside the watch. */
void totals_end_round(struct usage_totals *totals)
{
    for (int i = 0; i < COUNTERS; i++) {
        cancel_out(&totals->inherited[i], &totals->overdue[i]);
        cancel_out(&totals->inherited[i], &totals->expected[i]);
        totals->sums[i] += totals->inherited[i];
        totals->overdue[i] = totals->departures ? totals->overdue[i] + totals->expected[i] : 0;
        totals->inherited[i] = totals->expected[i] = 0;
    }
    totals->departures = false;
}

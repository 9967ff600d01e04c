/* Totals over processes that come and go. */
#include "ledger.h"

static uint64_t rise(uint64_t *counted, uint64_t now)
{
    uint64_t more = now > *counted ? now - *counted : 0;

    *counted += more;
    return more;
}

void ledger_advance(struct ledger *ledger, struct usage *counted, const struct usage *now)
{
    for (int i = 0; i < COUNTERS; i++) {
        ledger->totals[i] += rise(&counted->own[i], now->own[i]);
        ledger->inherited[i] += rise(&counted->inherited[i], now->inherited[i]);
    }
}

void ledger_expect(struct ledger *ledger, const struct usage *counted, enum counter end)
{
    ledger->departures = true;
    for (int i = 0; i < (int)end; i++)
        ledger->expected[i] += counted->own[i] + counted->inherited[i];
}

static void offset(uint64_t *a, uint64_t *b)
{
    uint64_t common = *a < *b ? *a : *b;

    *a -= common;
    *b -= common;
}

/* A child may go just after its parent was read, so what is expected gets one more round to come; and so may that
 * parent in its turn. What has not come after a round without departures went to a stranger. */
void ledger_settle(struct ledger *ledger)
{
    for (int i = 0; i < COUNTERS; i++) {
        offset(&ledger->inherited[i], &ledger->overdue[i]);
        offset(&ledger->inherited[i], &ledger->expected[i]);
        ledger->totals[i] += ledger->inherited[i];
        ledger->overdue[i] = ledger->departures ? ledger->overdue[i] + ledger->expected[i] : 0;
        ledger->inherited[i] = ledger->expected[i] = 0;
    }
    ledger->departures = false;
}

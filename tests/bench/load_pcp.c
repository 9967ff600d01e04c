/* The load for PCP's daemon, through libpcp. */
#include "load.h"

#include <pcp/pmapi.h>

static int *contexts;
static size_t context_count;
static pmID *ids;
static int id_count;

static int checked(int rc, const char *what)
{
    if (rc < 0)
        load_fail(what, pmErrStr(rc));
    return rc;
}

void load_open(const char *host, size_t wanted, const char **names, size_t count)
{
    contexts = calloc(context_count = wanted, sizeof *contexts);
    ids = calloc(count, sizeof *ids);
    id_count = (int)count;
    for (size_t i = 0; i < wanted; i++)
        contexts[i] = checked(pmNewContext(PM_CONTEXT_HOST, host), host);
    if (checked(pmLookupName(id_count, names, ids), "lookup") != id_count)
        load_fail("lookup", "PCP does not know all the names");
}

static size_t fetch_with(int context)
{
    pmResult *result;
    size_t values = 0;

    checked(pmUseContext(context), "context");
    checked(pmFetch(id_count, ids, &result), "fetch");
    for (int i = 0; i < result->numpmid; i++)
        values += result->vset[i]->numval > 0 ? (size_t)result->vset[i]->numval : 0;
    pmFreeResult(result);
    return values;
}

size_t load_fetch(void)
{
    return fetch_with(contexts[0]);
}

/* PCP's clients each keep their own time, so their fetches are spread over the second. */
size_t load_watch(size_t seconds)
{
    const long billion = 1000000000;
    struct timespec due;
    size_t values = 0;

    clock_gettime(CLOCK_MONOTONIC, &due);
    for (size_t i = 0; i < seconds * context_count; i++) {
        values += fetch_with(contexts[i % context_count]);
        due.tv_nsec += billion / (long)context_count;
        due = (struct timespec){due.tv_sec + due.tv_nsec / billion, due.tv_nsec % billion};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    return values;
}

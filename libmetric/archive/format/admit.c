/* Getting a sample ready for the scribe. */
#include "journal.h"

#include <errno.h>

enum { LARGEST_SAMPLE_WORDS = 1 << 21, LARGEST_SAMPLE_TEXT = 64 << 20 };

static const char *check_values(const struct metric_result *result, size_t *words, size_t *text)
{
    const struct metric_desc *desc = result->desc;

    for (const struct metric_value *value = result->values; value && value < result->values + result->count; value++) {
        if (!value->instance != !desc->indom)
            return "its values do not fit its instance domain";
        if (value > result->values && (!value->instance || value[-1].instance->id >= value->instance->id))
            return "its values are not in the order of their instances' ids";
        if (desc->type == METRIC_STRING)
            *text += strlen(value->datum.s);
        if (desc->type == METRIC_HISTOGRAM && !metric_histogram_valid(value->datum.h))
            return "its histogram's bounds do not rise, or are too many";
        *words += desc->type == METRIC_HISTOGRAM ? PART_COUNTS + value->datum.h->buckets : 1;
    }
    return NULL;
}

int scribe_check(const struct metric_sample *sample, struct metric_error *err)
{
    size_t words = sample->count, text = 0;

    if (!time_is_sane(sample->time) || !time_is_sane(sample->monotonic))
        return metric_fail(err, -ERANGE, "a sample's time is more than 146 years from 1970");
    for (size_t i = 0; i < sample->count; i++) {
        const char *fault = check_values(&sample->results[i], &words, &text);
        if (fault)
            return metric_fail(err, -EINVAL, "%s: %s", sample->results[i].desc->name, fault);
    }
    if (words > LARGEST_SAMPLE_WORDS || text > LARGEST_SAMPLE_TEXT)
        return metric_fail(err, -EFBIG, "a sample holds more than %d values or %d MiB of text", LARGEST_SAMPLE_WORDS,
                           LARGEST_SAMPLE_TEXT >> 20);
    return 0;
}

void scribe_join(struct metric_result *into, const struct metric_result *other, struct metric_arena *arena)
{
    struct metric_value *values = metric_arena_alloc(arena, into->count + other->count, sizeof *values);
    size_t count = 0;

    for (size_t a = 0, b = 0; a < into->count || b < other->count; count++) {
        uint64_t mine = a < into->count && into->values[a].instance ? into->values[a].instance->id : 0;
        uint64_t theirs = b < other->count && other->values[b].instance ? other->values[b].instance->id : 0;
        bool take_mine = a < into->count && (b == other->count || mine <= theirs);

        values[count] = take_mine ? into->values[a++] : other->values[b];
        b += b < other->count && (!take_mine || mine == theirs);
    }
    into->values = values;
    into->count = count;
    into->instances = NULL; /* its values now point into two lists */
    into->error = count ? 0 : into->error;
}

/* Checking that a sample can be stored, before any of it is. */
#include "journal.h"

#include <errno.h>

enum { LARGEST_SAMPLE_WORDS = 1 << 21, LARGEST_SAMPLE_TEXT = 64 << 20 };

/* Returns what is wrong, or NULL. Adds to the counts of words and of bytes of text. */
static const char *check_values(const struct metric_result *result, size_t *words, size_t *text)
{
    const struct metric_desc *desc = result->desc;

    for (size_t i = 0; i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        if (!value->instance != !desc->indom)
            return "its values do not fit its instance domain";
        if (i > 0 && (!value->instance || value[-1].instance->id >= value->instance->id))
            return "its values are not in the order of their instances' ids";
        if (desc->type == METRIC_STRING)
            *text += strlen(value->datum.s);
        if (desc->type == METRIC_HISTOGRAM && !metric_histogram_valid(value->datum.h))
            return "its histogram's bounds do not rise, or are too many";
        *words += desc->type == METRIC_HISTOGRAM ? PART_COUNTS + value->datum.h->buckets : 1;
    }
    return NULL;
}

int journal_check_sample(const struct metric_sample *sample, struct metric_error *err)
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

/* Thinning out keeps real records, so that counters and their rates stay true: each group's first in every interval,
 * and its last before a gap. */
#include "extract.h"

#include <stdlib.h>

enum { MOST_GROUPS = 256 };

static int write_record(struct extract *extract, const struct metric_about *about, const struct metric_sample *sample,
                        struct metric_error *err)
{
    if (extract->limit && extract->written == extract->limit)
        return METRIC_EEND;
    extract->written += !sample->error;
    return metric_writer_add(extract->writer, about, sample, err);
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = ((const struct kept *)left)->sample->time, b = ((const struct kept *)right)->sample->time;

    return (a > b) - (a < b);
}

int extract_flush(struct extract *extract, struct metric_error *err)
{
    int rc = 0;

    if (extract->groups.count)
        qsort(extract->groups.items, extract->groups.count, sizeof *extract->groups.items, compare_times);
    for (size_t i = 0; i < extract->groups.count; i++) {
        const struct kept *kept = &extract->groups.items[i];

        /* A group that stopped earlier has been overtaken, and time must not run backwards. */
        if (rc == 0 && !kept->written && kept->sample->time >= extract->last_written)
            rc = write_record(extract, kept->about, kept->sample, err);
        metric_sample_unref(kept->sample);
    }
    extract->groups.count = 0;
    return rc;
}

static bool same_group(const struct metric_catalog *a, const struct metric_catalog *b)
{
    for (size_t i = 0; a != b && a->count == b->count && i < a->count; i++)
        if (strcmp(a->descs[i].name, b->descs[i].name) != 0)
            return false;
    return a->count == b->count;
}

int extract_put(struct extract *extract, const struct metric_about *about, const struct metric_sample *sample,
                struct metric_error *err)
{
    struct kept *kept = NULL;
    int rc = sample->error || extract->groups.count == MOST_GROUPS ? extract_flush(extract, err) : 0;

    if (rc < 0 || sample->error || !extract->interval)
        return rc < 0 ? rc : write_record(extract, about, sample, err);
    for (size_t i = 0; !kept && i < extract->groups.count; i++)
        kept = same_group(extract->groups.items[i].sample->catalog, sample->catalog) ? &extract->groups.items[i] : NULL;

    bool due = !kept || kept->sample->time / extract->interval != sample->time / extract->interval;
    struct kept latest = {metric_sample_ref(sample), about, due};
    if (kept) {
        metric_sample_unref(kept->sample);
        *kept = latest;
    } else {
        METRIC_PUSH(extract->groups, latest);
    }
    extract->last_written = due ? sample->time : extract->last_written;
    return due ? write_record(extract, about, sample, err) : 0;
}

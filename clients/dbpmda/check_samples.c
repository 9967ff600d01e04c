/* What can be wrong with values and instances, from one sample to the next. */
#include "check.h"

#include "print.h"

#include <errno.h>
#include <metric-private/types.h>
#include <stdlib.h>

/* One metric in each sample; NULL where it failed, or was another. */
struct result_history {
    const struct metric_desc *desc;
    const struct metric_result *results[MOST_SAMPLES];
    size_t count;
};

/* A metric is nearly always at the same position in every sample, so that is tried first. */
static const struct metric_result *find_result(const struct metric_sample *sample, size_t likely,
                                               const struct metric_desc *desc)
{
    const struct metric_result *result = likely < sample->count ? &sample->results[likely] : NULL;

    if (!result || strcmp(result->desc->name, desc->name) != 0)
        result = metric_sample_find(sample, desc->name);
    return result && metric_desc_same_series(result->desc, desc) ? result : NULL;
}

/* Whether rates would be taken from the sample before this one. */
static bool continues(const struct result_history *history, size_t at)
{
    const struct metric_result *before = history->results[at - 1], *now = history->results[at];

    return before && now && before->epoch == now->epoch;
}

static bool has_fallen(enum metric_type type, union metric_datum before, union metric_datum now)
{
    if (metricd_is_signed(type))
        return now.i < before.i;
    if (metricd_is_unsigned(type))
        return now.u < before.u;
    if (type != METRIC_HISTOGRAM)
        return now.d < before.d;
    for (size_t i = 0; before.h->buckets == now.h->buckets && i < now.h->buckets; i++)
        if (now.h->counts[i] < before.h->counts[i])
            return true;
    return false;
}

static void report_fall(struct agent_check *check, const struct metric_desc *desc, const struct metric_value *before,
                        const struct metric_value *now)
{
    struct metric_buffer text = {0};

    if (now->instance)
        metric_buffer_printf(&text, "for \"%s\" ", now->instance->name);
    metric_buffer_add_text(&text, "from ");
    metric_buffer_add_datum(&text, desc->type, before->datum);
    metric_buffer_add_text(&text, " to ");
    metric_buffer_add_datum(&text, desc->type, now->datum);
    check_report(check, ERROR, desc->name, "it is a counter, but fell %s", text.bytes);
    metric_buffer_free(&text);
}

static void check_counter(struct agent_check *check, const struct result_history *history)
{
    size_t restarts = 0;

    for (size_t at = 1; at < history->count; at++) {
        const struct metric_result *result = history->results[at];

        if (!result || !history->results[at - 1])
            continue;
        if (!continues(history, at)) {
            restarts++;
            continue;
        }
        for (size_t i = 0; i < result->count; i++) {
            const struct metric_value *now = &result->values[i];
            const struct metric_value *before =
                metric_result_find(history->results[at - 1], now->instance ? now->instance->id : 0);

            if (before && has_fallen(history->desc->type, before->datum, now->datum)) {
                report_fall(check, history->desc, before, now);
                return;
            }
        }
    }
    if (restarts > 1 && restarts == history->count - 1)
        check_report(check, ERROR, history->desc->name, "its source restarts at every fetch, so it can have no rate");
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct metric_instance *)a)->name, ((const struct metric_instance *)b)->name);
}

/* For free(). */
static struct metric_instance *sorted_by_name(const struct metric_instances *list)
{
    struct metric_instance *items = metric_alloc(list->count, sizeof *items);

    if (list->count) {
        memcpy(items, list->items, list->count * sizeof *items);
        qsort(items, list->count, sizeof *items, compare_names);
    }
    return items;
}

/* Returns whether all is well. */
static bool check_naming(struct agent_check *check, const char *metric, const struct metric_instances *list)
{
    struct metric_instance *items = sorted_by_name(list);
    size_t errors = check->errors;

    if (list->count && !items[0].name[0])
        check_report(check, ERROR, metric, "an instance has no name");
    for (size_t i = 1; i < list->count && errors == check->errors; i++)
        if (strcmp(items[i - 1].name, items[i].name) == 0)
            check_report(check, ERROR, metric, "two instances are called \"%s\"", items[i].name);
    free(items);
    return errors == check->errors;
}

/* Returns how many names go on, and leaves in `*renumbered` one that does so under another id. */
static size_t count_kept_names(const struct metric_instances *before, const struct metric_instances *now,
                               const char **renumbered)
{
    struct metric_instance *known = sorted_by_name(before);
    size_t kept = 0;

    for (size_t i = 0; i < now->count; i++) {
        const struct metric_instance *old = bsearch(&now->items[i], known, before->count, sizeof *known, compare_names);

        if (!old)
            continue;
        kept++;
        if (old->id != now->items[i].id)
            *renumbered = now->items[i].name;
    }
    free(known);
    return kept;
}

/* Things do come, go and restart, so it takes more than one change to be an error. */
static void check_instances(struct agent_check *check, const struct result_history *history)
{
    const char *metric = history->desc->name;
    const char *example = NULL;
    size_t renumberings = 0, replacements = 0;

    for (size_t at = 0; at < history->count; at++) {
        const struct metric_instances *now = history->results[at] ? history->results[at]->instances : NULL;
        const char *renumbered = NULL;

        if (now && !check_naming(check, metric, now))
            return;
        if (!now || !now->count || at == 0 || !continues(history, at))
            continue;

        const struct metric_instances *before = history->results[at - 1]->instances;
        if (!before || !before->count)
            continue;
        if (count_kept_names(before, now, &renumbered) == 0)
            replacements++;
        if (renumbered) {
            renumberings++;
            example = renumbered;
        }
    }
    if (example)
        check_report(check, renumberings > 1 ? ERROR : WARNING, metric,
                     "its instances are unstable: ids changed between %zu of the samples, as that of \"%s\" did",
                     renumberings + 1, example);
    if (replacements > 1 && replacements == history->count - 1)
        check_report(check, ERROR, metric, "its instances are unstable: every sample has other names than the last");
}

/* Agents say what is wrong with them in a string metric of this name. */
static void check_problems(struct agent_check *check, const struct metric_result *result)
{
    const char *leaf = strrchr(result->desc->name, '.');

    if (!leaf || strcmp(leaf, ".problem") != 0)
        return;
    for (size_t i = 0; i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        if (value->datum.s[0])
            check_report(check, ERROR, value->instance ? value->instance->name : NULL, "%s", value->datum.s);
    }
}

/* One cause often fails many metrics, and is reported once. */
static void check_failure(struct agent_check *check, const struct metric_result *result, struct metric_buffer *reported)
{
    bool denied = result->error == METRIC_EDENIED || result->error == -EACCES || result->error == -EPERM;

    if (!result->error || result->error == METRIC_EABSENT || result->error == METRIC_EAGAIN)
        return;
    if (strstr(metric_buffer_text(reported), result_problem(result)))
        return;
    metric_buffer_printf(reported, "%s\n", result_problem(result));
    check_report(check, denied ? WARNING : ERROR, result->desc->name, "%s", result_problem(result));
}

void check_samples(struct agent_check *check, struct metric_sample *const *samples, size_t count)
{
    const struct metric_sample *last = samples[count - 1];
    const struct metric_instances *checked = NULL;
    struct metric_buffer reported = {0};

    for (size_t i = 0; i < last->count; i++) {
        const struct metric_result *latest = &last->results[i];
        struct result_history history = {latest->desc, .count = count};

        for (size_t at = 0; at < count; at++) {
            const struct metric_result *result = find_result(samples[at], i, history.desc);

            if (result)
                check_failure(check, result, &reported);
            history.results[at] = result && !result->error ? result : NULL;
        }
        if (history.desc->semantics == METRIC_COUNTER)
            check_counter(check, &history);
        if (history.desc->type == METRIC_STRING)
            check_problems(check, latest);
        if (latest->instances && latest->instances != checked) { /* the metrics of a domain share one list */
            check_instances(check, &history);
            checked = latest->instances;
        }
    }
    metric_buffer_free(&reported);
}

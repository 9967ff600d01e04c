/* From a sample to series: units, statistics of histograms, and ranking. */
#include "pmrep.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static const char *const usual_statistics[] = {"count", "mean", "p50", "p95", "p99"};

static const char *short_units(struct metric_units units, bool each_second, struct metric_arena *arena)
{
    static const char *const swaps[][2] = {{" / ", "/"},       {"/ ", "/"},  {"nanosec", "ns"}, {"microsec", "us"},
                                           {"millisec", "ms"}, {"sec", "s"}, {"none", ""}};
    struct metric_units_text full = metric_units_format(units);
    struct metric_span rest = metric_span_of(full.text);
    char *text = metric_arena_alloc(arena, rest.length + sizeof "/s", 1), *end = text;

    while (rest.length) {
        size_t i = 0;

        while (i < METRIC_COUNT(swaps) && !metric_span_skip(&rest, swaps[i][0]))
            i++;
        if (i < METRIC_COUNT(swaps)) {
            end = stpcpy(end, swaps[i][1]);
        } else {
            *end++ = *rest.start++;
            rest.length--;
        }
    }
    memcpy(end, "/s", each_second ? 2 : 0);
    return text;
}

/* Takes the scale of each dimension that `text` has. A rate's own "/ sec" is left alone unless `text` has one too. */
static int apply_scale(struct metric_units *units, const char *text, bool must_fit, struct metric_error *err)
{
    struct metric_units wanted;

    if (!text)
        return 0;
    if (metric_units_parse(text, &wanted, NULL, err) < 0)
        return err->code;
    if (must_fit && ((wanted.space && wanted.space != units->space) || (wanted.time && wanted.time != units->time) ||
                     (wanted.count && wanted.count != units->count)))
        return metric_fail(err, -EINVAL, "it is in %s, which cannot be shown as %s", metric_units_format(*units).text,
                           text);
    units->space_scale = wanted.space ? wanted.space_scale : units->space_scale;
    units->time_scale = wanted.time && wanted.time == units->time ? wanted.time_scale : units->time_scale;
    units->count_scale = wanted.count ? wanted.count_scale : units->count_scale;
    return 0;
}

/* The rate of a counter of time keeps the counter's units, so only the catalog tells that it is one. */
static bool is_time_each_second(const struct report *report, const struct series *series)
{
    const struct metric_desc *desc = series->result->desc;

    if (desc->semantics == METRIC_COUNTER || series->statistic ||
        !metric_units_same_dimension(desc->units, (struct metric_units){.time = 1}))
        return false;
    for (size_t i = 0; i < report->catalog->count; i++)
        if (report->catalog->descs[i].selector == desc->selector &&
            strcmp(report->catalog->descs[i].name, desc->name) == 0)
            return report->catalog->descs[i].semantics == METRIC_COUNTER;
    return false;
}

static int choose_units(const struct report *report, struct series *series, struct metric_arena *arena,
                        struct metric_error *err)
{
    struct metric_units own = series->result->desc->units, shown = own;
    const char *unit = series->field->unit;
    bool each_second = is_time_each_second(report, series);

    if (series->statistic && strcmp(series->statistic, "count") == 0) {
        series->factor = 1;
        series->units = "count";
    } else if (unit && strcmp(unit, "%") == 0) {
        if (!each_second && !metric_units_equal(own, (struct metric_units){0}))
            return metric_fail(err, -EINVAL, "only a plain number or a counter of time can be shown in %%");
        series->factor = 100 * metric_units_factor(own, metric_units_base(own));
        series->units = unit;
    } else {
        if (apply_scale(&shown, report->space_scale, false, err) < 0 ||
            apply_scale(&shown, report->time_scale, false, err) < 0 ||
            apply_scale(&shown, report->count_scale, false, err) < 0 || apply_scale(&shown, unit, true, err) < 0)
            return err->code;
        series->factor = metric_units_factor(own, shown);
        series->units = short_units(shown, each_second, arena);
    }
    return 0;
}

static double statistic_of(const struct metric_histogram *histogram, const char *statistic)
{
    if (strcmp(statistic, "sum") == 0)
        return histogram->sum;
    if (strcmp(statistic, "mean") == 0)
        return metric_histogram_count(histogram) ? histogram->sum / (double)metric_histogram_count(histogram) : NAN;
    return metric_histogram_quantile(histogram, strtod(statistic + 1, NULL) / 100);
}

enum metric_type series_value(const struct series *series, const struct metric_instance *instance,
                              union metric_datum *datum)
{
    const struct metric_value *value = metric_result_find(series->result, instance ? instance->id : 0);
    enum metric_type type = series->result->desc->type;

    if (!value)
        return METRIC_NO_TYPE;
    *datum = value->datum;
    if (series->statistic && strcmp(series->statistic, "count") == 0) {
        datum->u = metric_histogram_count(value->datum.h);
        return METRIC_U64;
    }
    if (type == METRIC_STRING || (!series->statistic && series->factor == 1))
        return type;
    datum->d = series->factor *
               (series->statistic ? statistic_of(datum->h, series->statistic) : metric_datum_double(type, *datum));
    return isnan(datum->d) ? METRIC_NO_TYPE : METRIC_DOUBLE;
}

size_t series_size(const struct series *series)
{
    const struct metric_result *result = series->result;

    if (series->ranked_by)
        return series->ranked_by->top_count;
    return !result->desc->indom ? 1 : result->instances ? result->instances->count : 0;
}

const struct metric_instance *series_instance(const struct series *series, size_t index)
{
    if (series->ranked_by)
        return series->ranked_by->top[index];
    return series->result->desc->indom ? &series->result->instances->items[index] : NULL;
}

const char *series_title(const struct series *series, bool shortened, struct metric_arena *arena)
{
    const char *name = series->field->label ? series->field->label : series->result->desc->name;

    if (shortened && !series->field->label) {
        char *cut = metric_arena_alloc(arena, strlen(name) + 1, 1), *end = cut;

        for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
            *end++ = *name;
            *end++ = '.';
        }
        memcpy(end, name, strlen(name) + 1);
        name = cut;
    }
    if (!series->statistic || (series->field->label && series->field->statistic))
        return name;
    return metric_arena_format(arena, "%s:%s", name, series->statistic);
}

struct contender {
    double score;
    const struct metric_instance *instance;
};

static int compare_contenders(const void *a, const void *b)
{
    const struct contender *x = a, *y = b;

    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    return (x->instance->id > y->instance->id) - (x->instance->id < y->instance->id);
}

static void find_top(struct series *series, long rank, struct metric_arena *arena)
{
    struct contender *all = metric_arena_alloc(arena, series->result->count, sizeof *all);
    size_t count = 0;

    for (size_t i = 0; i < series->result->count; i++) {
        const struct metric_instance *instance = series->result->values[i].instance;
        union metric_datum datum = {0};
        enum metric_type type = series_value(series, instance, &datum);
        double score = metric_datum_double(type, datum);

        if (!isnan(score))
            all[count++] = (struct contender){rank < 0 ? -score : score, instance};
    }
    qsort(all, count, sizeof *all, compare_contenders);
    series->top_count = rank && (size_t)labs(rank) < count ? (size_t)labs(rank) : count;
    series->top = metric_arena_alloc(arena, series->top_count, sizeof *series->top);
    for (size_t i = 0; i < series->top_count; i++)
        series->top[i] = all[i].instance;
}

static bool can_rank(const struct series *series)
{
    return series->result->desc->indom && series->result->desc->type != METRIC_STRING;
}

/* The series whose values choose this one's instances: the sort metric; else the first, for rows; else itself. */
static struct series *judge_of(const struct report *report, const struct view *view, struct series *series)
{
    if (!report->sort_metric && !report->rows_title && can_rank(series))
        return series;
    for (struct series *other = view->series; other < view->series + view->count; other++)
        if (can_rank(other) && other->domain == series->domain &&
            (!report->sort_metric || strcmp(other->result->desc->name, report->sort_metric) == 0))
            return other;
    return NULL;
}

static void rank_all(const struct report *report, struct view *view)
{
    for (struct series *series = view->series; series < view->series + view->count; series++) {
        struct series *judge = series->result->desc->indom ? judge_of(report, view, series) : NULL;

        if (judge && !judge->top)
            find_top(judge, report->rank, &view->arena);
        series->ranked_by = judge;
    }
}

/* Two agents may give their instance domains one name, and then one id stands for different things. */
static bool share_instances(const struct metric_result *a, const struct metric_result *b)
{
    if (strcmp(a->desc->indom, b->desc->indom) != 0)
        return false;
    for (size_t i = 0; a->instances != b->instances && i < a->count; i++) {
        const struct metric_instance *instance = a->values[i].instance;
        const struct metric_value *other = metric_result_find(b, instance->id);

        if (other && strcmp(other->instance->name, instance->name) != 0)
            return false;
    }
    return true;
}

static bool fits_domain(const struct view *view, const struct series *series, size_t domain)
{
    for (const struct series *other = view->series; other < series; other++)
        if (other->domain == domain && !share_instances(other->result, series->result))
            return false;
    return true;
}

static void find_domains(struct view *view)
{
    for (struct series *series = view->series; series < view->series + view->count; series++) {
        if (!series->result->desc->indom)
            continue;
        series->domain = 1;
        while (!fits_domain(view, series, series->domain))
            series->domain++;
    }
}

int view_make(struct view *view, const struct report *report, const struct metric_reading *reading,
              struct metric_error *err)
{
    const struct metric_sample *sample = reading->sample;

    *view = (struct view){sample};
    view->series =
        metric_arena_alloc(&view->arena, sample->count * METRIC_COUNT(usual_statistics), sizeof *view->series);
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_desc *desc = sample->results[i].desc;
        const struct field *field =
            desc->selector < report->fields.count ? &report->fields.items[desc->selector] : NULL;
        bool histogram = desc->type == METRIC_HISTOGRAM;

        if (!field || desc->type == METRIC_NO_TYPE || (report->omit_flat && !desc->indom))
            continue;
        if (field->statistic && !histogram)
            return metric_fail(err, -EINVAL, "%s is not a histogram, so it has no %s", desc->name, field->statistic);
        for (size_t j = 0; j < (histogram && !field->statistic ? METRIC_COUNT(usual_statistics) : 1); j++) {
            struct series *series = &view->series[view->count++];
            bool raw = field->raw && reading->raw->count == sample->count;

            series->field = field;
            series->result = raw ? &reading->raw->results[i] : &sample->results[i];
            series->statistic = !histogram ? NULL : field->statistic ? field->statistic : usual_statistics[j];
            if (choose_units(report, series, &view->arena, err) < 0)
                return metric_wrap(err, "%s", desc->name);
        }
    }
    if (report->rank || report->sort_metric || report->rows_title)
        find_domains(view);
    if (report->rank || report->sort_metric)
        rank_all(report, view);
    return 0;
}

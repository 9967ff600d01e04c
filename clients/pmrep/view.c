/* From a sample to series: units, statistics of histograms, and ranking. */
#include "pmrep.h"

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

static const char *const usual_statistics[] = {"count", "mean", "p50", "p95", "p99"};

/* If `rest` begins with something that has a shorter spelling, skips it and returns that; else returns NULL. */
static const char *take_abbreviation(struct metric_span *rest)
{
    static const struct {
        const char *full, *brief;
    } spellings[] = {{" / ", "/"},       {"/ ", "/"},  {"nanosec", "ns"}, {"microsec", "us"},
                     {"millisec", "ms"}, {"sec", "s"}, {"none", ""}};

    for (size_t i = 0; i < METRIC_COUNT(spellings); i++)
        if (metric_span_skip(rest, spellings[i].full))
            return spellings[i].brief;
    return NULL;
}

static const char *short_units(struct metric_units units, bool each_second, struct metric_arena *arena)
{
    struct metric_units_text full = metric_units_format(units);
    struct metric_span rest = metric_span_of(full.text);
    char *text = metric_arena_alloc(arena, rest.length + sizeof "/s", 1);
    char *end = text;

    while (rest.length) {
        const char *brief = take_abbreviation(&rest);

        if (brief) {
            end = stpcpy(end, brief);
        } else {
            *end++ = *rest.start++;
            rest.length--;
        }
    }
    if (each_second)
        memcpy(end, "/s", sizeof "/s");
    return text;
}

/* Whether every dimension that `wanted` has is the same in `units`. */
static bool has_dimensions_of(struct metric_units units, struct metric_units wanted)
{
    bool space_fits = !wanted.space || wanted.space == units.space;
    bool time_fits = !wanted.time || wanted.time == units.time;
    bool count_fits = !wanted.count || wanted.count == units.count;

    return space_fits && time_fits && count_fits;
}

/* Takes the scale of each dimension that `text` has. A rate's own "/ sec" is left alone unless `text` has one too. */
static int apply_scale(struct metric_units *units, const char *text, bool must_fit, struct metric_error *err)
{
    struct metric_units wanted;

    if (!text)
        return 0;
    if (metric_units_parse(text, &wanted, NULL, err) < 0)
        return err->code;
    if (must_fit && !has_dimensions_of(*units, wanted))
        return metric_fail(err, -EINVAL, "it is in %s, which cannot be shown as %s", metric_units_format(*units).text,
                           text);
    if (wanted.space)
        units->space_scale = wanted.space_scale;
    if (wanted.time && wanted.time == units->time)
        units->time_scale = wanted.time_scale;
    if (wanted.count)
        units->count_scale = wanted.count_scale;
    return 0;
}

/* The report's scales apply wherever they can. The field's own unit comes last, and must suit the metric. */
static int apply_scales(struct metric_units *units, const struct report *report, const struct report_field *field,
                        struct metric_error *err)
{
    const char *scales[] = {report->space_scale, report->time_scale, report->count_scale};

    for (size_t i = 0; i < METRIC_COUNT(scales); i++)
        if (apply_scale(units, scales[i], false, err) < 0)
            return err->code;
    return apply_scale(units, field->unit, true, err);
}

static bool shows_count(const struct report_series *series)
{
    return series->statistic && strcmp(series->statistic, "count") == 0;
}

/* The rate of a counter of time keeps the counter's units, so only the catalog tells that it is one. */
static bool is_time_each_second(const struct report *report, const struct report_series *series)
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

static int choose_units(const struct report *report, struct report_series *series, struct metric_arena *arena,
                        struct metric_error *err)
{
    struct metric_units own = series->result->desc->units;
    struct metric_units shown = own;
    const char *unit = series->field->unit;
    bool each_second = is_time_each_second(report, series);

    if (shows_count(series)) {
        series->factor = 1;
        series->units = "count";
    } else if (unit && strcmp(unit, "%") == 0) {
        if (!each_second && !metric_units_equal(own, (struct metric_units){0}))
            return metric_fail(err, -EINVAL, "only a plain number or a counter of time can be shown in %%");
        series->factor = 100 * metric_units_factor(own, metric_units_base(own));
        series->units = unit;
    } else {
        if (apply_scales(&shown, report, series->field, err) < 0)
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

enum metric_type series_value(const struct report_series *series, const struct metric_instance *instance,
                              union metric_datum *datum)
{
    const struct metric_value *value = metric_result_find(series->result, instance ? instance->id : 0);
    enum metric_type type = series->result->desc->type;

    if (!value)
        return METRIC_NO_TYPE;
    *datum = value->datum;
    if (shows_count(series)) {
        datum->u = metric_histogram_count(value->datum.h);
        return METRIC_U64;
    }
    if (type == METRIC_STRING || (!series->statistic && series->factor == 1))
        return type;

    double number = series->statistic ? statistic_of(datum->h, series->statistic) : metric_datum_double(type, *datum);
    datum->d = number * series->factor;
    return isnan(datum->d) ? METRIC_NO_TYPE : METRIC_DOUBLE;
}

size_t series_size(const struct report_series *series)
{
    const struct metric_result *result = series->result;

    if (series->ranked_by)
        return series->ranked_by->top_count;
    if (!result->desc->indom)
        return 1;
    return result->instances ? result->instances->count : 0;
}

const struct metric_instance *series_instance(const struct report_series *series, size_t index)
{
    if (series->ranked_by)
        return series->ranked_by->top[index];
    return series->result->desc->indom ? &series->result->instances->items[index] : NULL;
}

/* "disk.dev.read" becomes "d.d.read". */
static const char *shorten(const char *name, struct metric_arena *arena)
{
    char *shortened = metric_arena_alloc(arena, strlen(name) + 1, 1);
    char *end = shortened;

    for (const char *dot = strchr(name, '.'); dot; dot = strchr(name, '.')) {
        *end++ = name[0];
        *end++ = '.';
        name = dot + 1;
    }
    memcpy(end, name, strlen(name) + 1);
    return shortened;
}

const char *series_title(const struct report_series *series, bool shortened, struct metric_arena *arena)
{
    const char *name = series->result->desc->name;

    if (series->field->label)
        name = series->field->label;
    else if (shortened)
        name = shorten(name, arena);
    if (!series->statistic || (series->field->label && series->field->statistic))
        return name;
    return metric_arena_format(arena, "%s:%s", name, series->statistic);
}

struct ranked_instance {
    double score;
    const struct metric_instance *instance;
};

static int compare_ranked_instances(const void *a, const void *b)
{
    const struct ranked_instance *x = a, *y = b;

    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    return (x->instance->id > y->instance->id) - (x->instance->id < y->instance->id);
}

/* `rank` is how many to keep: negative for the lowest, and 0 for all. */
static void find_top(struct report_series *series, long rank, struct metric_arena *arena)
{
    struct ranked_instance *all = metric_arena_alloc(arena, series->result->count, sizeof *all);
    size_t count = 0;

    for (size_t i = 0; i < series->result->count; i++) {
        const struct metric_instance *instance = series->result->values[i].instance;
        union metric_datum datum = {0};
        enum metric_type type = series_value(series, instance, &datum);
        double score = metric_datum_double(type, datum);

        if (!isnan(score))
            all[count++] = (struct ranked_instance){rank < 0 ? -score : score, instance};
    }
    qsort(all, count, sizeof *all, compare_ranked_instances);
    series->top_count = count;
    if (rank != 0 && (size_t)labs(rank) < count)
        series->top_count = (size_t)labs(rank);
    series->top = metric_arena_alloc(arena, series->top_count, sizeof *series->top);
    for (size_t i = 0; i < series->top_count; i++)
        series->top[i] = all[i].instance;
}

static bool can_rank(const struct report_series *series)
{
    return series->result->desc->indom && series->result->desc->type != METRIC_STRING;
}

/* The series whose values choose this one's instances: the sort metric; else the first, for rows; else itself. */
static struct report_series *ranking_series_of(const struct report *report, const struct report_view *view,
                                               struct report_series *series)
{
    if (!report->sort_metric && !report->rows_title && can_rank(series))
        return series;
    for (struct report_series *other = view->series; other < view->series + view->count; other++) {
        if (!can_rank(other) || other->domain != series->domain)
            continue;
        if (!report->sort_metric || strcmp(other->result->desc->name, report->sort_metric) == 0)
            return other;
    }
    return NULL;
}

static void rank_all(const struct report *report, struct report_view *view)
{
    for (struct report_series *series = view->series; series < view->series + view->count; series++) {
        struct report_series *ranking = series->result->desc->indom ? ranking_series_of(report, view, series) : NULL;

        if (ranking && !ranking->top)
            find_top(ranking, report->rank, &view->arena);
        series->ranked_by = ranking;
    }
}

/* Two agents may give their instance domains one name, and then one id stands for different things. */
static bool share_instances(const struct metric_result *a, const struct metric_result *b)
{
    assert(a->desc->indom && b->desc->indom);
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

static bool fits_domain(const struct report_view *view, const struct report_series *series, size_t domain)
{
    for (const struct report_series *other = view->series; other < series; other++)
        if (other->domain == domain && !share_instances(other->result, series->result))
            return false;
    return true;
}

static void find_domains(struct report_view *view)
{
    for (struct report_series *series = view->series; series < view->series + view->count; series++) {
        if (!series->result->desc->indom)
            continue;
        series->domain = 1;
        while (!fits_domain(view, series, series->domain))
            series->domain++;
    }
}

static int add_series(struct report_view *view, const struct report *report, const struct report_field *field,
                      const struct metric_result *result, const char *statistic, struct metric_error *err)
{
    struct report_series *series = &view->series[view->count++];

    *series = (struct report_series){field, result, statistic};
    if (choose_units(report, series, &view->arena, err) < 0)
        return metric_wrap(err, "%s", result->desc->name);
    return 0;
}

/* A metric gives one series, except that a histogram with no chosen statistic gives the usual ones. */
static int add_metric(struct report_view *view, const struct report *report, const struct report_field *field,
                      const struct metric_result *result, struct metric_error *err)
{
    const struct metric_desc *desc = result->desc;
    bool is_histogram = desc->type == METRIC_HISTOGRAM;

    if (field->statistic && !is_histogram)
        return metric_fail(err, -EINVAL, "%s is not a histogram, so it has no %s", desc->name, field->statistic);
    if (field->statistic || !is_histogram)
        return add_series(view, report, field, result, field->statistic, err);
    for (size_t i = 0; i < METRIC_COUNT(usual_statistics); i++)
        if (add_series(view, report, field, result, usual_statistics[i], err) < 0)
            return err->code;
    return 0;
}

int view_make(struct report_view *view, const struct report *report, const struct metric_reading *reading,
              struct metric_error *err)
{
    const struct metric_sample *sample = reading->sample;
    size_t most_series = sample->count * METRIC_COUNT(usual_statistics);

    *view = (struct report_view){sample};
    view->series = metric_arena_alloc(&view->arena, most_series, sizeof *view->series);
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_result *result = &sample->results[i];
        const struct metric_desc *desc = result->desc;

        if (desc->selector >= report->fields.count || desc->type == METRIC_NO_TYPE)
            continue;
        if (report->omit_flat && !desc->indom)
            continue;

        const struct report_field *field = &report->fields.items[desc->selector];
        if (field->raw && reading->raw->count == sample->count)
            result = &reading->raw->results[i];
        if (add_metric(view, report, field, result, err) < 0)
            return err->code;
    }
    if (report->rank || report->sort_metric || report->rows_title)
        find_domains(view);
    if (report->rank || report->sort_metric)
        rank_all(report, view);
    return 0;
}

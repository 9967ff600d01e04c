/* Views, a live host's history, scores and axes. */
#include "check.h"

#include <history.h>
#include <math.h>
#include <scale.h>
#include <score.h>
#include <stdio.h>
#include <stdlib.h>
#include <view.h>

static double random_number(uint64_t *seed, int decades)
{
    return ((double)random_below(seed, 2000001) - 1e6) / 1e6 *
           pow(10, (double)random_below(seed, 2 * (size_t)decades) - decades);
}

TEST(any_jumble_of_words_is_a_view_or_an_error_with_its_line)
{
    static const char *const words[] = {
        "\nchart ",  "\nplot ",  "metric a.b ", "\"", "title ",  "style ", "bar ",  "scale ",
        "1e999 ",    "5 ",       "matching ",   "(",  "color ",  "#12345", "\r\n",  "\xff",
        "instance ", "charts: ", "[{",          "}]", "plots: ", ", ",     "min: ", "per: "};
    struct metric_buffer text = {0};
    struct metric_error err;
    uint64_t seed = 1;
    int accepted = 0;

    for (int round = 0; round < 6000; round++) {
        struct view view = {0};

        metric_buffer_clear(&text);
        metric_buffer_add_text(&text, round % 2 ? "#kmchart\nchart " : "charts: [{plots: [a");
        for (size_t count = random_below(&seed, 7); count; count--)
            metric_buffer_add_text(&text, words[random_below(&seed, METRIC_COUNT(words))]);
        metric_buffer_add_text(&text, round % 2 ? "" : "]}]");
        if (view_parse(&view, "file", text.bytes, &err) == 0)
            accepted++;
        else
            assert_contains(err.text, "file:");
        view_free(&view);
    }
    assert_in_range(accepted, 500, 5000);
    metric_buffer_free(&text);
}

static const struct metric_desc counter = {"a", METRIC_DOUBLE, METRIC_COUNTER};
static const struct metric_desc gauge = {"a", METRIC_DOUBLE, METRIC_INSTANT};

/* `value` is that of a gauge, or the rate of a counter. `instance` may be NULL. */
static void add(struct host_history *history, const struct metric_desc *desc, const char *instance, int64_t previous,
                int64_t tick, double value)
{
    struct metric_value entry = {instance ? &(struct metric_instance){1, instance} : NULL, {.d = value}};
    struct metric_sample sample = {.count = 1, .results = &(struct metric_result){desc, 1, &entry}};

    history_add(history, &sample, &sample, previous, tick);
}

static struct chart_table read_all(const struct host_history *history, struct series_grid grid)
{
    struct chart_table table = {grid};

    history_read(history, &(struct metric_query){1, &(struct metric_selector){""}}, 0, &table);
    return table;
}

TEST(columns_of_any_width_keep_the_extremes_and_the_total)
{
    uint64_t seed = 2;

    for (int round = 0; round < 300; round++) {
        struct host_history history = {1000};
        int64_t time = 1000;
        double most = -INFINITY, total = 0;

        for (int i = 0; i < 200; i++) {
            int64_t from = time + (random_below(&seed, 10) ? 0 : 5000);
            double value = (double)random_below(&seed, i % 20 ? 3 : 1000);

            time = from + 1 + (int64_t)random_below(&seed, 2000);
            add(&history, &counter, NULL, from, time, value);
            most = fmax(most, value);
            total += value * (double)(time - from);
        }

        struct chart_table table = read_all(&history, grid_over(1000, time, 100 + (int64_t)random_below(&seed, 50000)));
        const struct chart_series *series = table.metrics->series;
        double highest = -INFINITY;
        for (size_t i = 0; i < series->cells.count; i++) {
            struct value_summary column = series_at(series, series->first + i);

            assert_false(column.min > column.mean || column.mean > column.max);
            highest = fmax(highest, column.max);
            total -= series->cells.items[i].sum * METRIC_SECOND;
        }
        assert_true(fabs(highest - most) <= 1e-9 * most && fabs(total) < 1e-3);
        table_free(&table);
        history_free(&history);
    }
}

TEST(a_live_gauge_is_the_mean_of_its_samples_and_holds_between_them)
{
    static const double values[] = {1, 1, 1, 9, 5, 5, 5, 5};
    struct host_history history = {10};

    for (int64_t i = 0; i < 8; i++) /* with a gap before the last two */
        add(&history, &gauge, NULL, i == 6 ? 0 : 10 * i, 10 * (i + 1), values[i]);

    struct chart_table wide = read_all(&history, (struct series_grid){0, 40, 2});
    assert_true(series_at(wide.metrics->series, 0).mean == 3 && series_at(wide.metrics->series, 1).mean == 5);

    struct chart_table fine = read_all(&history, (struct series_grid){0, 5, 16});
    static const double expected[] = {-1, 1, 1, 1, 1, 1, 1, 9, 9, 5, 5, 5, -1, 5, 5, 5};
    for (size_t i = 0; i < METRIC_COUNT(expected); i++)
        assert_true(fmax(series_at(fine.metrics->series, i).mean, -1) == expected[i]);
    table_free(&wide);
    table_free(&fine);
    history_free(&history);
}

TEST(a_history_stays_within_its_limit_by_forgetting_the_oldest)
{
    struct host_history history = {METRIC_SECOND};
    int64_t now = METRIC_SECOND;

    for (int i = 0; i < MOST_PAST + 10; i++, now += METRIC_SECOND)
        add(&history, &counter, NULL, now, now + METRIC_SECOND, i);
    history_trim(&history, 0, now);

    struct chart_table table = read_all(&history, (struct series_grid){0, now, 1});
    double seconds = table.metrics->series->cells.items->weight;
    assert_in_range(seconds, MOST_PAST / 2, MOST_PAST);
    assert_int_equal(seconds, now / METRIC_SECOND - table.thinned_until / METRIC_SECOND);
    table_free(&table);
    history_free(&history);
}

TEST(churn_costs_the_smallest_series_and_the_table_says_so)
{
    static const struct metric_desc other = {"b", METRIC_DOUBLE, METRIC_INSTANT};
    struct host_history history = {METRIC_SECOND};
    int64_t now = 0;
    char name[32];

    for (int second = 1; second <= 100; second++) {
        now += METRIC_SECOND;
        for (int i = 0; i < 2000; i++) {
            snprintf(name, sizeof name, "%d-%d", second, i);
            add(&history, &gauge, name, now - METRIC_SECOND, now, i == 1999 ? 9000 : 1);
        }
        add(&history, &other, NULL, now - METRIC_SECOND, now, second);
    }
    history_trim(&history, 0, now);

    struct chart_table table = read_all(&history, (struct series_grid){0, METRIC_SECOND, 100});
    assert_in_range(table.series_count, 100000, 160000);
    for (int second = 1; second <= 100; second++) {
        snprintf(name, sizeof name, "%d-1999", second);
        assert_true(series_at(table_find(&table, &(struct identity){"a", name}), second - 1).mean == 9000);
        assert_true(series_at(table_find(&table, &(struct identity){"b"}), second - 1).mean == second);
    }
    assert_string_equal(table.thinned_metric, "a");
    table_free(&table);
    history_free(&history);
}

TEST(an_axis_takes_in_its_values_with_a_few_different_labels)
{
    uint64_t seed = 3;

    for (int round = 0; round < 20000; round++) {
        struct unit unit = {(enum unit_kind)random_below(&seed, 4)};
        double a = round % 2 ? random_number(&seed, 12) : 0, b = round % 7 ? random_number(&seed, 12) : a;
        struct axis axis = axis_over(fmin(a, b), fmax(a, b), false, false, 5, &unit);

        assert_true(axis.low <= fmin(a, b) + axis.step / 1e6 && axis.high >= fmax(a, b) - axis.step / 1e6);
        assert_in_range(axis.marks, 2, 7);
        for (size_t mark = 1; mark < axis.marks; mark++)
            assert_string_not_equal(axis_label(&axis, mark - 1, &unit).text, axis_label(&axis, mark, &unit).text);
    }
}

TEST(labels_have_scaled_units)
{
    struct unit bytes = unit_of((struct metric_units){1, -1, .time_scale = METRIC_SEC}, false);

    assert_string_equal(value_label(1536, &bytes).text, "1.5 KiB/s");
    assert_string_equal(value_label(-0.00025, &(struct unit){UNIT_SECONDS}).text, "-250 µs");
    assert_string_equal(value_label(12345678, &(struct unit){UNIT_NUMBER}).text, "12.3M");
    assert_string_equal(value_label(100, &(struct unit){UNIT_PERCENT}).text, "100%");
    assert_string_equal(value_label(NAN, &bytes).text, "-");
}

TEST(running_moments_equal_those_of_all_the_values)
{
    enum { COUNT = 50 };
    uint64_t seed = 4;

    for (int round = 0; round < 200; round++) {
        struct running_moments running = {0};
        double values[COUNT], level = 1e9, sum = 0, count = 0, squares = 0, products = 0;

        for (size_t i = 0; i < COUNT; i++) {
            level += (double)random_below(&seed, 201) - 100;
            values[i] = random_below(&seed, 8) ? level : NAN;
            moments_add(&running, i, values[i]);
            sum += isnan(values[i]) ? 0 : values[i];
            count += !isnan(values[i]);
        }
        for (size_t i = 0; i < COUNT; i++) {
            if (!isnan(values[i]))
                squares += pow(values[i] - sum / count, 2);
            if (i && !isnan(values[i] + values[i - 1]))
                products += (values[i] - sum / count) * (values[i - 1] - sum / count);
        }

        struct moments moments = moments_of(&running);
        assert_true(fabs(moments.mean - sum / count) < 1e-5);
        assert_true(fabs(moments.deviation - sqrt(squares / (count - 1))) < 1e-5);
        assert_true(fabs(moments.memory - fmax(products / squares, 0)) < 1e-6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_jumble_of_words_is_a_view_or_an_error_with_its_line),
        cmocka_unit_test(columns_of_any_width_keep_the_extremes_and_the_total),
        cmocka_unit_test(a_history_stays_within_its_limit_by_forgetting_the_oldest),
        cmocka_unit_test(churn_costs_the_smallest_series_and_the_table_says_so),
        cmocka_unit_test(a_live_gauge_is_the_mean_of_its_samples_and_holds_between_them),
        cmocka_unit_test(an_axis_takes_in_its_values_with_a_few_different_labels),
        cmocka_unit_test(labels_have_scaled_units),
        cmocka_unit_test(running_moments_equal_those_of_all_the_values),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

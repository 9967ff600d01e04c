/* Views, columns, axes and numbers in JSON. */
#include "check.h"

#include <export.h>
#include <history.h>
#include <math.h>
#include <stdlib.h>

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

TEST(columns_of_any_width_keep_the_extremes_and_the_total)
{
    const struct identity identity = {"a"};
    uint64_t seed = 2;

    for (int round = 0; round < 300; round++) {
        struct history history = {0};
        int64_t time = 1000;
        double most = -INFINITY, total = 0;

        for (int i = 0; i < 200; i++) {
            int64_t from = time + (random_below(&seed, 10) ? 0 : 5000);
            double value = (double)random_below(&seed, i % 20 ? 3 : 1000);

            time = from + 1 + (int64_t)random_below(&seed, 2000);
            history_add(&history, &identity, from, time, value);
            most = fmax(most, value);
            total += value * (double)(time - from);
        }

        struct table table = {grid_over(1000, time, 100 + (int64_t)random_below(&seed, 50000))};
        double highest = -INFINITY;
        history_read(&history, &(struct metric_query){1, &(struct metric_selector){"a"}}, 0, &table);
        for (size_t i = 0; i < table.grid.columns; i++) {
            struct summary column = series_at(*table.series.items, i);

            assert_false(column.min > column.mean || column.mean > column.max);
            highest = fmax(highest, column.max);
            total -= (*table.series.items)->cells[i].sum * METRIC_SECOND;
        }
        assert_true(fabs(highest - most) <= 1e-9 * most && fabs(total) < 1e-3);
        table_free(&table);
        history_free(&history);
    }
}

TEST(a_history_stays_within_its_limit_by_forgetting_the_oldest)
{
    struct history history = {0};
    int64_t now = 0;

    for (int i = 0; i < MOST_STRETCHES + 10; i++, now += METRIC_SECOND)
        history_add(&history, &(struct identity){"a"}, now, now + METRIC_SECOND, i);
    history_trim(&history, 0, now);
    assert_in_range(history.stretches, MOST_STRETCHES / 2, MOST_STRETCHES);
    assert_int_equal(history.stretches, (now - history.forgotten + METRIC_SECOND - 1) / METRIC_SECOND);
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

TEST(numbers_read_back_to_nine_digits_and_whole_ones_exactly)
{
    struct metric_buffer text = {0};
    uint64_t seed = 4;

    for (int round = 0; round < 50000; round++) {
        double number =
            round % 2 ? random_number(&seed, 20) : (double)(random_next(&seed) >> (11 + random_below(&seed, 53)));
        char *end;

        metric_buffer_clear(&text);
        json_number(&text, "n", number);
        assert_true(fabs(strtod(text.bytes + strlen(",\"n\":"), &end) - number) <= (round % 2) * fabs(number) * 1e-8);
        assert_string_equal(end, "");
    }
    metric_buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_jumble_of_words_is_a_view_or_an_error_with_its_line),
        cmocka_unit_test(columns_of_any_width_keep_the_extremes_and_the_total),
        cmocka_unit_test(a_history_stays_within_its_limit_by_forgetting_the_oldest),
        cmocka_unit_test(an_axis_takes_in_its_values_with_a_few_different_labels),
        cmocka_unit_test(labels_have_scaled_units),
        cmocka_unit_test(numbers_read_back_to_nine_digits_and_whole_ones_exactly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

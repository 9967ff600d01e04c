/* Units and sizes. */
#include "check.h"

#include <math.h>
#include <metric/memory.h>
#include <metric/units.h>

static struct metric_units parsed(const char *text)
{
    struct metric_units units = {0};
    struct metric_error err;

    if (metric_units_parse(text, &units, NULL, &err) < 0)
        fail_msg("%s", err.text);
    return units;
}

TEST(spellings_print_as_in_pcp)
{
    static const char *const cases[][2] = {
        {"MiB/s", "Mbyte / sec"},
        {"ms / count", "millisec / count"},
        {"/second", "/ sec"},
        {"", "none"},
        {"KB^2 / s^2", "Kbyte^2 / sec^2"},
        {"count x 10", "count x 10"},
        {"Kcount", "count x 10^3"},
        {"SECONDS kilobytes", "Kbyte sec"},
        {"byte/byte", "none"},
        {"hr", "hour"},
        {"count x 10^-2 / us", "count x 10^-2 / microsec"},
    };

    for (size_t i = 0; i < METRIC_COUNT(cases); i++)
        assert_string_equal(metric_units_format(parsed(cases[i][0])).text, cases[i][1]);
}

TEST(factors_are_returned_or_refused)
{
    struct metric_units units;
    struct metric_error err;
    double factor;

    assert_int_equal(metric_units_parse("10 KB / 2 s", &units, &factor, &err), 0);
    assert_true(factor == 5 && metric_units_equal(units, parsed("Kbyte / sec")));
    assert_int_equal(metric_units_parse("ms / s", &units, &factor, &err), 0);
    assert_true(factor == 0.001 && metric_units_equal(units, parsed("none")));
    assert_true(metric_units_parse("10 KB", &units, NULL, &err) < 0);
}

TEST(nonsense_is_named)
{
    static const char *const cases[][2] = {
        {"furlong / sec", "unknown unit \"furlong\""},
        {"byte /", "must follow"},
        {"byte^9", "power"},
        {"byte^7 byte", "power"},
        {"0 byte", "zero"},
        {"byte // s", "must follow"},
    };
    struct metric_units units;
    struct metric_error err;
    double factor;

    for (size_t i = 0; i < METRIC_COUNT(cases); i++) {
        assert_true(metric_units_parse(cases[i][0], &units, &factor, &err) < 0);
        assert_contains(err.text, cases[i][1]);
    }
}

TEST(conversion_is_exact)
{
    assert_true(metric_units_factor(parsed("Mbyte"), parsed("Kbyte")) == 1024);
    assert_true(metric_units_factor(parsed("byte / ms"), parsed("byte / min")) == 60000);
    assert_true(metric_units_factor(parsed("Kcount"), metric_units_base(parsed("Mcount"))) == 1000);
    assert_true(isnan(metric_units_factor(parsed("byte"), parsed("sec"))));
}

TEST(any_units_survive_printing)
{
    uint64_t seed = 1;

    for (int i = 0; i < 20000; i++) {
        struct metric_units units = {random_below(&seed, 16) - 8, random_below(&seed, 16) - 8,
                                     random_below(&seed, 16) - 8, random_below(&seed, 9),
                                     random_below(&seed, 6),      random_below(&seed, 16) - 8};
        assert_true(metric_units_equal(parsed(metric_units_format(units).text), units));
    }
}

TEST(whatever_parses_is_valid)
{
    uint64_t seed = 2;
    int accepted = 0;

    for (int i = 0; i < 50000; i++) {
        struct metric_units units;
        struct metric_error err;
        double factor;
        char text[12];

        random_text(&seed, text, sizeof text, "KBsmh/^ 129.-x\xc2");
        if (metric_units_parse(text, &units, &factor, &err) == 0) {
            assert_true(metric_units_valid(units) && factor > 0);
            accepted++;
        }
    }
    assert_true(accepted > 1000);
}

TEST(sizes)
{
    struct metric_error err;
    uint64_t bytes;

    assert_true(metric_size_parse("1.5 GiB", &bytes, &err) == 0 && bytes == 3ULL << 29);
    assert_true(metric_size_parse("10m", &bytes, &err) == 0 && bytes == 10 << 20);
    assert_true(metric_size_parse("4096", &bytes, &err) == 0 && bytes == 4096);
    assert_true(metric_size_parse("3 sec", &bytes, &err) < 0);
    assert_true(metric_size_parse("9 YB", &bytes, &err) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_print_as_in_pcp),
        cmocka_unit_test(factors_are_returned_or_refused),
        cmocka_unit_test(nonsense_is_named),
        cmocka_unit_test(conversion_is_exact),
        cmocka_unit_test(any_units_survive_printing),
        cmocka_unit_test(whatever_parses_is_valid),
        cmocka_unit_test(sizes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

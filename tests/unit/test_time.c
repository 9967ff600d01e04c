/* Intervals, moments, zones, windows and the pace of subscriptions. */
#include "check.h"

#include "server/session.h"

#include <metric/time.h>

#define S METRIC_SECOND
#define MS METRIC_MILLISECOND

static struct metric_error err;

static int64_t moment(const char *text, int64_t reference)
{
    int64_t time = 0;

    if (metric_time_parse(text, reference, &time, &err) < 0)
        fail_msg("%s", err.text);
    return time;
}

static void use_zone(const char *zone)
{
    assert_int_equal(metric_zone_set(zone, &err), 0);
}

TEST(intervals)
{
    static const struct {
        const char *text;
        int64_t length;
    } cases[] = {
        {"0.5", 500 * MS},
        {"500ms", 500 * MS},
        {"2min", 120 * S},
        {"1h30m", 5400 * S},
        {" 4D 6.5 H ", 369000 * S},
        {"250 msec", 250 * MS},
        {"PT1H30M", 5400 * S},
        {"P1DT0.5S", 86400 * S + 500 * MS},
        {".001", MS},
        {"1m 30", 90 * S},
    };
    static const char *const wrong[] = {"", "-1", "s", "5 parsecs", "P1M", "1e9", "101 weeks 36500d", "1,5"};
    int64_t length;

    for (size_t i = 0; i < METRIC_COUNT(cases); i++) {
        assert_int_equal(metric_interval_parse(cases[i].text, &length, &err), 0);
        assert_int_equal(length, cases[i].length);
    }
    for (size_t i = 0; i < METRIC_COUNT(wrong); i++) {
        assert_true(metric_interval_parse(wrong[i], &length, &err) < 0);
        assert_contains(err.text, wrong[i]);
    }
}

TEST(any_interval_survives_printing)
{
    uint64_t seed = 1;

    for (int i = 0; i < 20000; i++) {
        int64_t length = (int64_t)(random_next(&seed) >> (3 + random_below(&seed, 60))), back;

        assert_int_equal(metric_interval_parse(metric_interval_format(length).text, &back, &err), 0);
        assert_int_equal(back, length);
    }
}

TEST(moments_take_missing_fields_from_the_reference)
{
    static const char *const cases[][2] = {
        {"13:08", "2026-07-15T13:08:00.000000+02:00"},
        {"13:07:50.25", "2026-07-15T13:07:50.250000+02:00"},
        {"2026-03-04 13:07:47", "2026-03-04T13:07:47.000000+01:00"},
        {"2026-03-04T13:07:47Z", "2026-03-04T14:07:47.000000+01:00"},
        {"2026-03-04T13:07:47.5-06:00", "2026-03-04T20:07:47.500000+01:00"},
        {"Mon Mar 4 13:07:47 1996", "1996-03-04T13:07:47.000000+01:00"},
        {"Mar 4", "2026-03-04T00:00:00.000000+01:00"},
        {"4 March 2020, 12am", "2020-03-04T00:00:00.000000+01:00"},
        {"03/04/96", "1996-03-04T00:00:00.000000+01:00"},
        {"1:08pm", "2026-07-15T13:08:00.000000+02:00"},
        {"1772629667.25", "2026-03-04T14:07:47.250000+01:00"},
    };

    use_zone("Europe/Oslo");
    for (size_t i = 0; i < METRIC_COUNT(cases); i++)
        assert_string_equal(metric_time_format_iso(moment(cases[i][0], moment("2026-07-15 09:30", 0))).text,
                            cases[i][1]);
}

TEST(relative_moments_count_from_now)
{
    use_zone("UTC");
    int64_t before = metric_time_now(), ago = moment("5 minutes ago", 0), yesterday = moment("yesterday 23:00", 0);

    assert_in_range(ago, before - 300 * S, metric_time_now() - 300 * S);
    assert_int_equal(yesterday % (86400 * S), 23 * 3600 * S);
    assert_in_range(metric_time_now() - yesterday, 3600 * S, 26 * 3600 * S);
}

TEST(impossible_moments_are_refused)
{
    static const char *const wrong[] = {"Feb 30", "25:00", "13pm", "2026-13-01", "1:00 2:00", "soon", "", "9999-01-01"};
    int64_t time;

    for (size_t i = 0; i < METRIC_COUNT(wrong); i++)
        assert_true(metric_time_parse(wrong[i], 0, &time, &err) < 0);
}

TEST(a_repeated_hour_can_be_told_apart)
{
    use_zone("America/New_York");
    int64_t first = moment("2024-11-03 01:30", 0);

    assert_string_equal(metric_time_format_iso(first).text, "2024-11-03T01:30:00.000000-04:00");
    assert_string_equal(metric_time_format_iso(first + 3600 * S).text, "2024-11-03T01:30:00.000000-05:00");
    assert_int_equal(moment("2024-11-03 01:30 -05:00", 0), first + 3600 * S);
}

TEST(any_moment_survives_printing_and_no_text_crashes)
{
    static const char *const zones[] = {"UTC", "Asia/Kathmandu", "CST+6", "-03:30", "America/New_York"};
    uint64_t seed = 2;

    for (int i = 0; i < 5000; i++) {
        int64_t time = (int64_t)(100000000000000 + random_below(&seed, 4000000000000000)) * 1000, unused;
        char text[20];

        if (i % 1000 == 0)
            use_zone(zones[i / 1000]);
        assert_int_equal(moment(metric_time_format_iso(time).text, 0), time);
        random_text(&seed, text, sizeof text, "0123459 :-/.+TZpm");
        assert_true(metric_time_parse(text, time, &unused, &err) == 0 || strstr(err.text, text));
    }
}

TEST(zones)
{
    use_zone("+05:30");
    assert_string_equal(metric_time_format(0, "%H:%M %:z %L").text, "05:30 +05:30 000");
    use_zone(metric_zone_name().text);
    assert_string_equal(metric_time_format(0, "%:z").text, "+05:30");
    assert_true(metric_zone_set("Mars/Olympus", &err) < 0 && metric_zone_set("../../../etc/passwd", &err) < 0);
}

TEST(windows)
{
    static const struct {
        struct metric_window_options options;
        int start, end; /* in seconds; an end of -1 is an error */
    } cases[] = {
        {{0}, 1000, 5000},
        {{"10m", "10m"}, 1600, 2200},
        {{"-10m", "-1m"}, 4400, 4940},
        {{"@00:00:05", "2h"}, 1000, 5000},
        {{"1970-01-01T00:20:00Z"}, 1200, 5000},
        {{.finish = "20m", .origin = "-0"}, 2200, 2200},
        {{.align = "1h"}, 3600, 5000},
        {{"2h"}, 0, -1},
        {{.finish = "@00:00:05"}, 0, -1},
        {{.align = "2h"}, 0, -1},
    };

    use_zone("UTC");
    for (size_t i = 0; i < METRIC_COUNT(cases); i++) {
        struct metric_window window = {.end = -S};

        metric_window_resolve(&window, &cases[i].options, 1000 * S, 5000 * S, &err);
        assert_int_equal(window.start, cases[i].start * S);
        assert_int_equal(window.end, cases[i].end * S);
    }
}

TEST(a_time_of_day_is_its_latest_occurrence_in_a_recording)
{
    static const char *const cases[][3] = {
        {"@03:00", "@04:00", "06 03:00 to 06 04:00"},       {"@23:00", "@01:00", "05 23:00 to 06 01:00"},
        {"@11:00", "@11:30", "05 11:00 to 05 11:30"},       {NULL, "@11:00", "04 12:00 to 05 11:00"},
        {"@Mar 6 09:00", "@09:30", "06 09:00 to 06 09:30"}, {"@Mar 6 09:00", "@23:00", "06 09:00 to 06 10:00"},
        {"@Mar 3", "@13:00", "04 12:00 to 04 13:00"},
    };

    use_zone("Europe/Oslo");
    for (size_t i = 0; i < METRIC_COUNT(cases); i++) {
        struct metric_window window = {0};
        char text[256];

        assert_int_equal(metric_window_resolve(&window, &(struct metric_window_options){cases[i][0], cases[i][1]},
                                               moment("2026-03-04 12:00", 0), moment("2026-03-06 10:00", 0), &err),
                         0);
        snprintf(text, sizeof text, "%s to %s", metric_time_format(window.start, "%d %R").text,
                 metric_time_format(window.end, "%d %R").text);
        assert_string_equal(text, cases[i][2]);
    }
}

TEST(a_step_of_the_wall_clock_causes_no_burst_and_no_pause)
{
    const int64_t interval = 10 * S;
    int64_t offset = 1700000000 * S, due = ticks_next(interval, 0, 5 * S + offset, 5 * S);
    uint64_t seed = 3;

    for (int i = 0; i < 5000; i++) {
        bool steps = i % 5 == 4;

        if (steps)
            offset += (int64_t)random_below(&seed, 7200 * S) - 3600 * S;
        int64_t now = due + (int64_t)random_below(&seed, MS), next = ticks_next(interval, due, now + offset, now);
        assert_in_range(next - due, steps ? interval / 2 : interval, steps ? interval * 3 / 2 : interval);
        assert_int_equal((next + offset) % interval, 0);
        due = next;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals),
        cmocka_unit_test(any_interval_survives_printing),
        cmocka_unit_test(moments_take_missing_fields_from_the_reference),
        cmocka_unit_test(relative_moments_count_from_now),
        cmocka_unit_test(impossible_moments_are_refused),
        cmocka_unit_test(a_repeated_hour_can_be_told_apart),
        cmocka_unit_test(any_moment_survives_printing_and_no_text_crashes),
        cmocka_unit_test(zones),
        cmocka_unit_test(windows),
        cmocka_unit_test(a_time_of_day_is_its_latest_occurrence_in_a_recording),
        cmocka_unit_test(a_step_of_the_wall_clock_causes_no_burst_and_no_pause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Spans, escaping, numbers as text, labels, and the syntax of names. */
#include "check.h"

#include <fnmatch.h>
#include <json.h>
#include <math.h>
#include <metric/query.h>
#include <stdio.h>
#include <stdlib.h>

TEST(numbers_are_whole_and_do_not_overflow)
{
    struct metric_span line = metric_span_of(" 1\t18446744073709551615 3x 4");
    uint64_t numbers[4], whole;
    int64_t negative;
    double real;

    assert_int_equal(metric_span_numbers(&line, numbers, 4), 2);
    assert_true(numbers[1] == UINT64_MAX && metric_span_is(line, " 3x 4"));
    assert_false(metric_span_u64(metric_span_of("18446744073709551616"), &whole));
    assert_true(metric_span_i64(metric_span_of("-9223372036854775808"), &negative) && negative == INT64_MIN);
    assert_false(metric_span_i64(metric_span_of("9223372036854775808"), &negative));
    assert_false(metric_span_double(metric_span_of("nan"), &real) ||
                 metric_span_double(metric_span_of("1e999"), &real));
}

TEST(decimals_read_as_strtod_reads_them)
{
    uint64_t seed = 1;

    for (int i = 0; i < 100000; i++) {
        char text[20], *end;
        double ours;

        random_text(&seed, text, sizeof text, "01234567890123456789.-");
        double theirs = strtod(text, &end);
        assert_int_equal(metric_span_double(metric_span_of(text), &ours), *text && !*end);
        assert_true(!*text || *end || ours == theirs);
    }
}

TEST(any_value_survives_printing)
{
    struct metric_buffer text = {0};
    struct metric_error err;
    uint64_t seed = 2;

    for (int i = 0; i < 30000; i++) {
        enum metric_type type = (enum metric_type[]){METRIC_I64, METRIC_U64, METRIC_DOUBLE}[i % 3];
        union metric_datum value = {.u = random_next(&seed) << random_below(&seed, 64)}, back;

        if (type == METRIC_DOUBLE && !isfinite(value.d))
            continue;
        metric_buffer_clear(&text);
        metric_buffer_add_datum(&text, type, value);
        assert_int_equal(metric_datum_parse(type, text.bytes, &back, &err), 0);
        assert_int_equal(back.u, value.u);
    }
    metric_buffer_free(&text);
}

/* Undoes the \xNN spelling in place. That it can be undone is why different texts stay different. */
static void unescape(char *text)
{
    char *out = text;

    for (; *text; text++) {
        if (text[0] != '\\' || text[1] != 'x') {
            *out++ = *text;
            continue;
        }
        *out++ = (char)strtol((char[]){text[2], text[3], 0}, NULL, 16);
        text += 3;
    }
    *out = '\0';
}

TEST(any_bytes_become_safe_text_and_lose_nothing)
{
    uint64_t seed = 3;

    for (int i = 0; i < 30000; i++) {
        struct metric_buffer visible = {0}, json = {0};
        char bytes[12];

        random_text(&seed, bytes, sizeof bytes, "\\x5c\"\n\x1b\x7f\xc2\x9b\xe2\x80\xae\xed\xa0\xf0\x9f\xff");
        metric_buffer_add_visible(&visible, bytes);
        assert_true(metric_text_is_utf8(visible.bytes) && !strpbrk(visible.bytes, "\n\x1b\x7f"));
        assert_true(!strstr(visible.bytes, "\xc2\x9b") && !strstr(visible.bytes, (char[]){-30, -128, -82, 0}));
        unescape(visible.bytes);
        assert_string_equal(visible.bytes, bytes);

        metric_buffer_add_json(&json, bytes);
        json_object *parsed = json_tokener_parse(json.bytes);
        char *decoded = metric_strdup(json_object_get_string(parsed));
        assert_true(metric_text_is_utf8(json.bytes));
        unescape(decoded);
        assert_string_equal(decoded, bytes);
        free(decoded);
        json_object_put(parsed);
        metric_buffer_free(&visible);
        metric_buffer_free(&json);
    }
}

TEST(narrower_labels_override_wider_ones)
{
    struct metric_buffer merged = {0};

    metric_labels_merge(&merged, (const char *[]){"{\"z\":1,\"a\":\"host\"}", NULL, "[", "{\"a\":\"x/\\u001b\"}"}, 4);
    assert_string_equal(merged.bytes, "{\"a\":\"x/\\u001b\",\"z\":1}");
    assert_false(metric_labels_valid("[1]") || metric_labels_valid("{\"a\":1} x") || metric_labels_valid(""));
    metric_buffer_free(&merged);
}

TEST(merging_keeps_any_labels_as_they_are)
{
    static const char *const pieces[] = {"a",        "\\\\x",   "\\\"",    ":",           "'",
                                         "\xc3\xb8", "\\u0000", "\\u001b", "\xe2\x80\xae"};
    char picks[6];
    uint64_t seed = 9;

    for (int i = 0; i < 2000; i++) {
        struct metric_buffer text = {0}, merged = {0};

        random_text(&seed, picks, sizeof picks, "012345678");
        for (const char *pick = picks; *pick; pick++)
            metric_buffer_add_text(&text, pieces[*pick - '0']);
        const char *inner = metric_buffer_text(&text);
        char *labels = metric_format("{\"a\":\"%s\",\"b\":[1.5,null,{\"c\":[\"%s\"]}]}", inner, inner);
        char *twice = metric_format("{\"a\":[{\"c\":\"%s\",\"c\":1}]}", inner);

        assert_true(metric_labels_valid(labels));
        assert_false(metric_labels_valid(twice));
        metric_labels_merge(&merged, (const char *[]){labels}, 1);
        json_object *before = json_tokener_parse(labels), *after = json_tokener_parse(merged.bytes);
        assert_true(json_object_equal(before, after));
        assert_null(strstr(merged.bytes, "\xe2\x80\xae")); /* which would reorder the text around it */
        json_object_put(before);
        json_object_put(after);
        free(labels);
        free(twice);
        metric_buffer_free(&text);
        metric_buffer_free(&merged);
    }
}

TEST(globs_agree_with_fnmatch_on_a_name_or_its_subtrees)
{
    uint64_t seed = 4;

    for (int i = 0; i < 100000; i++) {
        char name[9], pattern[7], below[12];

        random_text(&seed, name, sizeof name, "ab.");
        random_text(&seed, pattern, sizeof pattern, "ab.*?");
        snprintf(below, sizeof below, "%s.*", pattern);
        assert_int_equal(metric_name_matches(name, pattern),
                         !*pattern || fnmatch(pattern, name, 0) == 0 || fnmatch(below, name, 0) == 0);
    }
}

TEST(specs)
{
    static const char *const cases[][2] = {
        {"a.b", "0  a.b"},
        {"a.b[]", "0  a.b"},
        {"host:a[x, y z]", "1 host a <x> <y> <z>"},
        {"host:44:a[\"1 minute\",b\\,c]", "1 host:44 a <1 minute> <b,c>"},
        {"[::1]:44:a[/dev/sda:1]", "1 [::1]:44 a </dev/sda:1>"},
        {"unix:/run/s:a['[kworker]']", "1 unix:/run/s a <[kworker]>"},
        {"/var/log/day:1/a", "3 /var/log/day:1 a"},
        {"a[\"x]", NULL},
        {"host:", NULL},
    };

    for (size_t i = 0; i < METRIC_COUNT(cases); i++) {
        struct metric_arena arena = {0};
        struct metric_selector selector;
        struct metric_origin origin;
        struct metric_error err;

        assert_int_equal(metric_spec_parse(cases[i][0], &origin, &selector, &arena, &err) == 0, cases[i][1] != NULL);
        char *text =
            metric_arena_format(&arena, "%d %s %s", origin.kind, origin.text ? origin.text : "", selector.name);
        for (size_t j = 0; j < selector.instance_count; j++)
            text = metric_arena_format(&arena, "%s <%s>", text, selector.instances[j]);
        if (cases[i][1])
            assert_string_equal(text, cases[i][1]);
        metric_arena_free(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_whole_and_do_not_overflow),
        cmocka_unit_test(decimals_read_as_strtod_reads_them),
        cmocka_unit_test(any_value_survives_printing),
        cmocka_unit_test(any_bytes_become_safe_text_and_lose_nothing),
        cmocka_unit_test(narrower_labels_override_wider_ones),
        cmocka_unit_test(merging_keeps_any_labels_as_they_are),
        cmocka_unit_test(globs_agree_with_fnmatch_on_a_name_or_its_subtrees),
        cmocka_unit_test(specs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

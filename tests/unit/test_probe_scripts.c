/* Random scripts: each is refused with its place, or else prints back as itself and runs within its limits. */
#include "check.h"

#include <metric-private/probe.h>

#include <ctype.h>

/* A capital stands for one of the lines that begin with it. */
static const char *const grammar[] = {
    "Ni",
    "Nn",
    "N-1",
    "N0",
    "N(N + N)",
    "N(N / N)",
    "NN << N",
    "NN < N && N",
    "N(N ? N : N)",
    "Na[N, T]",
    "N([N, *] in a)",
    "Nf(N)",
    "N(i += N)",
    "N(n++)",
    "Nstrlen(T)",
    "N(T =~ \"a|(b)\")",
    "N@count(s[N])",
    "N@max(s[N])",
    "N(T < T)",
    "N(a[N, T] = N)",
    "Tt",
    "T\"\"",
    "T\"b\\n\"",
    "T(T . T)",
    "Tsprint(N, T)",
    "Tsubstr(T, N, N)",
    "T(t .= T)",
    "Tmatched(N)",
    "Tg(T)",
    "Tsprintf(\"%*s\", N, T)",
    "Tb[T]",
    "T(b[T] = T)",
    "Ttokenize(T, T)",
    "SN;",
    "ST;",
    "SS S",
    "Sif (N) { S } else { S }",
    "Swhile (N) { S }",
    "Ss[N] <<< N;",
    "Stry { S } catch (t) { S }",
    "Sforeach ([i, t] in a- limit N) { S }",
    "Sforeach (t = u+ in b) { S }",
    "Sdelete a[*, T];",
    "Sdelete s;",
    "Sdelete b[T];",
    "Sprintln(N, T);",
    "Sprint(@hist_log(s[N]));",
    "Snext;",
};

static void grow(uint64_t *seed, struct metric_buffer *out, const char *text, int depth)
{
    for (; *text; text++) {
        if (!isupper((unsigned char)*text)) {
            metric_buffer_add(out, text, 1);
            continue;
        }
        const char *rule;

        do
            rule = grammar[random_below(seed, METRIC_COUNT(grammar))];
        while (*rule != *text || (depth > 5 && strlen(rule) > 3));
        grow(seed, out, rule + 1, depth + 1);
    }
}

static void ignore_output(void *listener, const char *bytes, size_t length)
{
    (void)listener, (void)bytes, (void)length;
}

static void ignore_warning(void *listener, const char *text)
{
    (void)listener, (void)text;
}

static struct probe_options options_for(const char *text)
{
    return (struct probe_options){"random", text, .limits = {100, 4, 8, 64}, .print = ignore_output,
                                  .warn = ignore_warning};
}

static bool try_script(const char *text)
{
    struct probe_options options = options_for(text);
    struct metric_buffer once = {0}, twice = {0};
    struct probe_script *script = NULL;
    struct metric_error err;

    if (metricd_probe_parse(&options, &once, &err) == 0) {
        struct probe_options again = options_for(metric_buffer_text(&once));

        assert_int_equal(metricd_probe_parse(&again, &twice, &err), 0);
        assert_string_equal(metric_buffer_text(&once), metric_buffer_text(&twice));
    }
    int rc = metricd_probe_compile(&script, &options, &err);

    if (rc == 0) {
        metricd_probe_begin(script);
        rc = metricd_probe_end(script, &err);
    }
    if (rc < 0)
        assert_contains(err.text, "random:");
    metricd_probe_free(script);
    metric_buffer_free(&once);
    metric_buffer_free(&twice);
    return script != NULL;
}

TEST(random_scripts_whole_and_damaged)
{
    struct metric_buffer text = {0};
    uint64_t seed = 9;
    int compiled = 0;

    for (int round = 0; round < 100; round++) {
        metric_buffer_clear(&text);
        grow(&seed, &text,
             "global a, b%, s, n function f(i) { S return N } function g(t) { S return T } probe begin { S S S }", 0);
        compiled += try_script(text.bytes);
        text.bytes[random_below(&seed, text.length)] = "(){}[]\"@$%*,;x1 "[random_below(&seed, 16)];
        try_script(text.bytes);
    }
    assert_in_range(compiled, 50, 100);
    metric_buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_scripts_whole_and_damaged)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}

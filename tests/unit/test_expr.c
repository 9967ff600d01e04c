/* Properties of the expression engine, on random text. */
#include "check.h"

#include "expr/definitions.h"
#include "expr/evaluate.h"
#include "source/context.h"

#include <metric-private/rules_module.h>

static void add_words(struct metric_buffer *text, uint64_t *seed, const char *const *words, size_t count)
{
    for (size_t n = 1 + random_below(seed, 12); n > 0; n--)
        metric_buffer_printf(text, "%s%s", words[random_below(seed, count)], random_below(seed, 8) ? " " : "");
}

static void check_place(void *reports, const char *text)
{
    assert_memory_equal(text, "t:", 2);
    *(size_t *)reports += !strstr(text, ": warning: ");
}

static int find_host(void *unused, const char *name, struct metric_context **out, struct metric_error *err)
{
    (void)unused;
    (void)out;
    return metric_fail(err, -1, "no host %s", name);
}

TEST(any_rule_text_parses_or_has_a_placed_fault)
{
    static const char *const words[] = {"a.b",
                                        "1",
                                        "2.5e",
                                        "sec",
                                        "(",
                                        ")",
                                        "+",
                                        "/",
                                        ">",
                                        "&&",
                                        "!",
                                        "->",
                                        "print",
                                        "shell",
                                        "syslog",
                                        "\"%i\"",
                                        "\"-p",
                                        "\"",
                                        "'",
                                        "some_inst",
                                        "%",
                                        "_host",
                                        "@",
                                        "..",
                                        "#",
                                        ":",
                                        ";",
                                        "m =",
                                        "$m",
                                        "$'",
                                        "\\",
                                        "/*",
                                        "//",
                                        "\n",
                                        "ruleset",
                                        "else",
                                        "for",
                                        "delta =",
                                        "unknown",
                                        "recovered",
                                        "&",
                                        "percentile(",
                                        ",",
                                        "^",
                                        "\xff",
                                        "a.b > 1",
                                        "true -> print \"x\""};
    struct metric_context host = {0}, *hosts = &host;
    size_t statements = 0, faults = 0;
    uint64_t seed = 1;

    for (int round = 0; round < 30000; round++) {
        struct metric_buffer text = {0};
        struct metric_error err;
        size_t reports = 0;
        struct metric_rules *rules = metricd_rules_module.create(
            &(struct metric_rules_setup){METRIC_SECOND, 1, &hosts, &reports, find_host, check_place});

        metric_buffer_add_text(&text, round % 2 ? "m = 3 min;" : "");
        add_words(&text, &seed, words, METRIC_COUNT(words));
        assert_int_equal(metricd_rules_module.add_text(rules, "t", text.bytes, &err), 0);
        assert_int_equal(metricd_rules_module.status(rules)->faults, reports);
        statements += metricd_rules_module.status(rules)->statements;
        faults += reports;
        metricd_rules_module.free(rules);
        metric_buffer_free(&text);
    }
    assert_true(statements > 100 && faults > 100);
}

TEST(any_definition_parses_or_has_a_placed_fault)
{
    static const char *const words[] = {"a.b",  "1", "Kbyte",    "(",        ")",          "-",     "/",   "<", "?",
                                        ":",    "[", "]",        "\"",       "matchinst(", "!",     ",",   "#", "\\\n",
                                        "sum(", "=", "mkconst(", "rescale(", "defined(",   "units", "type"};
    uint64_t seed = 2;
    size_t accepted = 0;

    for (int round = 0; round < 30000; round++) {
        struct metric_buffer text = {0};
        struct metric_error err;
        size_t reports = 0;
        struct metric_derived *derived = metric_derived_new(check_place, &reports);

        metric_buffer_add_text(&text, "x = ");
        add_words(&text, &seed, words, METRIC_COUNT(words));
        int left_out = metric_derived_add_text(derived, "t", text.bytes, &err);
        assert_int_equal(left_out, reports);
        accepted += derived_find(derived, "x") != NULL;
        metric_derived_free(derived);
        metric_buffer_free(&text);
    }
    assert_true(accepted > 100);
}

/* Writes a random expression with only the brackets that precedence needs, and returns its value. */
static int64_t add_sum(struct metric_buffer *text, uint64_t *seed, int depth)
{
    int64_t sum = 0;

    for (size_t term = 0, terms = 1 + random_below(seed, 3); term < terms; term++) {
        int64_t product = term && random_below(seed, 2) ? -1 : 1;

        metric_buffer_add_text(text, !term ? "" : product < 0 ? " - " : " + ");
        for (size_t factor = 0, factors = 1 + random_below(seed, 2); factor < factors; factor++) {
            int digit = (int)random_below(seed, 19) - 9;

            metric_buffer_add_text(text, factor ? " * " : "");
            if (depth > 0 && random_below(seed, 3) == 0) {
                metric_buffer_add_text(text, "(");
                product *= add_sum(text, seed, depth - 1);
                metric_buffer_add_text(text, ")");
            } else {
                metric_buffer_printf(text, "%d", digit);
                product *= digit;
            }
        }
        sum += product;
    }
    return sum;
}

TEST(integer_arithmetic_is_that_of_c)
{
    uint64_t seed = 3;

    for (int round = 0; round < 3000; round++) {
        struct metric_buffer text = {0};
        struct expr_pool pool = {0};
        const struct expr_env env = {0};
        const struct expr_node *unknown;
        struct metric_error err;
        int64_t value = add_sum(&text, &seed, 2);
        struct expr_node *tree = derived_parse(&(struct definition){"x", text.bytes}, &pool, NULL, &err);

        assert_non_null(tree);
        assert_int_equal(metricd_expr_check(tree, &env, &unknown, &err), 0);
        metricd_expr_evaluate(tree, &env);
        assert_int_equal(tree->rows->cells->state, CELL_KNOWN);
        assert_true(expr_number(tree->type.type, tree->rows->cells->datum) == value);
        metricd_expr_pool_free(&pool);
        metric_buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_rule_text_parses_or_has_a_placed_fault),
        cmocka_unit_test(any_definition_parses_or_has_a_placed_fault),
        cmocka_unit_test(integer_arithmetic_is_that_of_c),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

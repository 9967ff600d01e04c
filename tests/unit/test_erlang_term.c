/* Our reader of Erlang terms, against libei's writer. */
#include "check.h"

#include "term.h"

#include <ei.h>
#include <stdlib.h>

enum shape { NATURAL, NEGATIVE, REAL, ATOM, BINARY, PID, STRING, TUPLE, LIST, MAP, SHAPES };

/* Writes a random term if `x` is set, and checks `term` against it if that is. The same seed gives the same term. */
static void random_term(uint64_t *seed, int depth, ei_x_buff *x, const struct erlang_term *term)
{
    enum shape shape = random_below(seed, depth < 4 ? SHAPES : TUPLE);
    uint64_t number = random_next(seed);
    size_t count = random_below(seed, 5);
    char text[40];

    number >>= random_below(seed, 64);
    random_text(seed, text, sizeof text, "abc @_");
    if (shape == NEGATIVE)
        number = number / 2 + 1;
    if (x) {
        shape == NATURAL    ? ei_x_encode_ulonglong(x, number)
        : shape == NEGATIVE ? ei_x_encode_longlong(x, -(long long)(number - 1) - 1)
        : shape == REAL     ? ei_x_encode_double(x, (double)number / 7)
        : shape == ATOM     ? ei_x_encode_atom(x, text)
        : shape == BINARY   ? ei_x_encode_binary(x, text, (int)strlen(text))
        : shape == PID      ? ei_x_encode_pid(x, &(erlang_pid){"a@b", 1, 2, 5})
        : shape == STRING   ? ei_x_encode_string(x, text)
        : shape == TUPLE    ? ei_x_encode_tuple_header(x, (long)count)
        : shape == LIST     ? ei_x_encode_list_header(x, (long)count)
                            : ei_x_encode_map_header(x, (long)count);
    } else if (shape <= NEGATIVE) {
        assert_true(term->kind == TERM_INTEGER && term->magnitude == number && term->negative == (shape == NEGATIVE));
    } else if (shape == REAL) {
        assert_true(term->kind == TERM_FLOAT && term->real == (double)number / 7);
    } else if (shape == PID) {
        assert_int_equal(term->kind, TERM_OTHER);
    } else if (shape < TUPLE) {
        assert_true(metric_span_is(term_text(term), text));
        assert_int_equal(term_count(term), shape == STRING ? strlen(text) : 0);
    } else {
        assert_int_equal(term_count(term), shape == MAP ? 2 * count : count);
    }
    for (size_t i = 0; shape >= TUPLE && i < (shape == MAP ? 2 * count : count); i++)
        random_term(seed, depth + 1, x, term_item(term, i));
    if (x && shape == LIST && count > 0)
        ei_x_encode_empty_list(x);
}

/* From memory of just that size, so that a read past its end is caught. */
static bool decodes(const char *bytes, size_t length)
{
    struct metric_arena arena = {0};
    char *copy = memcpy(metric_alloc(length ? length : 1, 1), bytes, length);
    bool decoded = term_decode(&(struct metric_span){copy, length}, &arena) != NULL;

    metric_arena_free(&arena);
    free(copy);
    return decoded;
}

TEST(terms_read_back_and_damage_is_harmless)
{
    for (uint64_t round = 0; round < 2000; round++) {
        struct metric_arena arena = {0};
        uint64_t seed = round;
        ei_x_buff x;

        ei_x_new_with_version(&x);
        random_term(&seed, 0, &x, NULL);
        struct metric_span bytes = {x.buff, x.index};
        const struct erlang_term *term = term_decode(&bytes, &arena);
        assert_non_null(term);
        assert_int_equal(bytes.length, 0);
        assert_int_equal(term->encoded.length, x.index - 1);
        random_term(&(uint64_t){round}, 0, NULL, term);

        assert_false(decodes(x.buff, random_below(&seed, x.index)));
        for (int i = 0; i < 10; i++) {
            x.buff[random_below(&seed, x.index)] = (char)random_next(&seed);
            decodes(x.buff, x.index);
        }
        metric_arena_free(&arena);
        ei_x_free(&x);
    }
}

TEST(counts_and_depth_are_bounded)
{
    struct metric_buffer nested = {0};

    assert_false(decodes("\x83l\x77\x35\x94\x00j", 7)); /* a list of 2000000000 */
    metric_buffer_add_text(&nested, "\x83");
    for (int depth = 1; depth <= TERM_MAX_DEPTH + 1; depth++) {
        metric_buffer_add_text(&nested, "h\x01j");
        assert_int_equal(decodes(nested.bytes, nested.length), depth <= TERM_MAX_DEPTH);
        nested.length--;
    }
    metric_buffer_free(&nested);
}

TEST(an_outline_shows_no_data)
{
    struct metric_arena arena = {0};
    struct metric_buffer text = {0};
    ei_x_buff x;

    ei_x_new(&x);
    ei_x_format(&x, "{badmatch, {login, ~s, -3}}", "secret");
    term_outline(term_decode(&(struct metric_span){x.buff, x.index}, &arena), &text);
    assert_string_equal(text.bytes, "{badmatch,{login,...,-3}}");
    metric_buffer_free(&text);
    metric_arena_free(&arena);
    ei_x_free(&x);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terms_read_back_and_damage_is_harmless),
        cmocka_unit_test(counts_and_depth_are_bounded),
        cmocka_unit_test(an_outline_shows_no_data),
    };

    ei_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

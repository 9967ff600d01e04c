/* Patterns, by PCRE2. Names are bytes, so they are matched as bytes. */
#include "regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <errno.h>
#include <metric/memory.h>
#include <pcre2.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STEPS = 100000, MOST_KIB = 4096, CACHE_BITS = 6 };

/* The same names come at every evaluation, mostly at the same addresses, which choose their places here. */
struct cached_match {
    bool filled;
    signed char matches;
    char name[30];
};

struct compiled_pattern {
    struct expr_regex regex;
    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *limits;
    struct cached_match cache[1 << CACHE_BITS];
};

static int match(struct expr_regex *regex, const char *text)
{
    struct compiled_pattern *pattern = (struct compiled_pattern *)regex;
    struct cached_match *cached = &pattern->cache[(uintptr_t)text * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];

    if (cached->filled && strcmp(cached->name, text) == 0)
        return cached->matches;
    size_t length = strlen(text);
    int rc = pcre2_match(pattern->code, (PCRE2_SPTR)text, length, 0, 0, pattern->data, pattern->limits);
    int matches = 1;

    if (rc < 0)
        matches = rc == PCRE2_ERROR_NOMATCH ? 0 : -1;
    if (length < sizeof cached->name) {
        *cached = (struct cached_match){true, (signed char)matches};
        memcpy(cached->name, text, length + 1);
    }
    return matches;
}

static void release(struct expr_regex *regex)
{
    struct compiled_pattern *pattern = (struct compiled_pattern *)regex;

    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->data);
    pcre2_code_free(pattern->code);
    free(pattern);
}

static int compile(struct expr_regex **out, const char *text, struct metric_error *err)
{
    PCRE2_UCHAR cause[200];
    PCRE2_SIZE offset;
    int problem;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, PCRE2_DOLLAR_ENDONLY | PCRE2_DOTALL,
                                     &problem, &offset, NULL);

    if (!code) {
        pcre2_get_error_message(problem, cause, sizeof cause);
        return metric_fail(err, -EINVAL, "%s, after %zu characters of the pattern", (char *)cause, (size_t)offset);
    }
    struct compiled_pattern *pattern = metric_alloc(1, sizeof *pattern);
    *pattern = (struct compiled_pattern){
        {match, release}, code, pcre2_match_data_create(1, NULL), pcre2_match_context_create(NULL)};
    if (!pattern->data || !pattern->limits)
        abort();
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* where it is not allowed, matching is only slower */
    pcre2_set_match_limit(pattern->limits, MOST_STEPS);
    pcre2_set_heap_limit(pattern->limits, MOST_KIB);
    *out = &pattern->regex;
    return 0;
}

__attribute__((visibility("default"))) const struct expr_regex_module expr_regex_module = {compile};

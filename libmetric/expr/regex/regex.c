/* Patterns, by PCRE2. Names are bytes, so they are matched as bytes. */
#include "regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <errno.h>
#include <metric/memory.h>
#include <pcre2.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STEPS = 100000, MOST_KIB = 4096, VERDICT_BITS = 6 };

/* The same names come at every evaluation, mostly at the same addresses, which choose their places here. */
struct verdict {
    bool filled;
    signed char matches;
    char name[30];
};

struct pattern {
    struct expr_regex regex;
    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *limits;
    struct verdict verdicts[1 << VERDICT_BITS];
};

static int match(struct expr_regex *regex, const char *text)
{
    struct pattern *pattern = (struct pattern *)regex;
    struct verdict *verdict = &pattern->verdicts[(uintptr_t)text * UINT64_C(0x9e3779b97f4a7c15) >> (64 - VERDICT_BITS)];

    if (verdict->filled && strcmp(verdict->name, text) == 0)
        return verdict->matches;
    size_t length = strlen(text);
    int rc = pcre2_match(pattern->code, (PCRE2_SPTR)text, length, 0, 0, pattern->data, pattern->limits);
    int matches = rc >= 0 ? 1 : rc == PCRE2_ERROR_NOMATCH ? 0 : -1;

    if (length < sizeof verdict->name) {
        *verdict = (struct verdict){true, (signed char)matches};
        memcpy(verdict->name, text, length + 1);
    }
    return matches;
}

static void release(struct expr_regex *regex)
{
    struct pattern *pattern = (struct pattern *)regex;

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
    struct pattern *pattern = metric_alloc(1, sizeof *pattern);
    *pattern =
        (struct pattern){{match, release}, code, pcre2_match_data_create(1, NULL), pcre2_match_context_create(NULL)};
    if (!pattern->data || !pattern->limits)
        abort();
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* where it is not allowed, matching is only slower */
    pcre2_set_match_limit(pattern->limits, MOST_STEPS);
    pcre2_set_heap_limit(pattern->limits, MOST_KIB);
    *out = &pattern->regex;
    return 0;
}

__attribute__((visibility("default"))) const struct expr_regex_module expr_regex_module = {compile};

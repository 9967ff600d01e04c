/* Patterns for instances' names. PCRE2 is in a module, so that only a program with a pattern loads it. */
#ifndef EXPR_REGEX_H
#define EXPR_REGEX_H

#include <metric-private/expr.h>

/* The module's one symbol. */
struct expr_regex_module {
    int (*compile)(struct expr_regex **out, const char *pattern, struct metric_error *err);
};

extern const struct expr_regex_module expr_regex_module;

static inline void expr_regex_free(struct expr_regex *regex)
{
    if (regex)
        regex->free(regex);
}

#endif

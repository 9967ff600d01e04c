/* The words of a file in PCP's pmlogger syntax, after its comments, %directives and macros are dealt with. */
#ifndef PMLOGGER_LEXER_H
#define PMLOGGER_LEXER_H

#include <metric/memory.h>
#include <metric/text.h>

struct token {
    const char *text; /* a word, a quoted string's contents, or one of { } [ ] , */
    bool quoted;
    const char *place; /* FILE:LINE */
};

struct tokens {
    size_t count, capacity;
    struct token *items;
};

/* The strings go into the arena. */
int lex(struct tokens *tokens, const char *path, const char *text, struct metric_arena *arena,
        struct metric_error *err);

#endif

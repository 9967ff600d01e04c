/* Text to tokens, one statement at a time, with macros pasted in. */
#ifndef METRIC_PRIVATE_EXPR_LEXER_H
#define METRIC_PRIVATE_EXPR_LEXER_H

#include <metric-private/expr.h>

enum { LEXER_MOST_NESTED_MACROS = 16, LEXER_MOST_PASTED = 4 << 20, LEXER_LONGEST_TOKEN = 16384 };

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED, /* 'any text', [an instance] or /a pattern/ */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SIGN,
    TOKEN_VARIABLE, /* $name, where that is no macro */
};

struct expr_token {
    enum token_kind kind;
    const char *text;
    struct expr_place place;
};

/* Set `rules`, `arena`, `macros`, the first of `inputs` and `place`, and zero the rest. Tokens' texts go into the
 * arena. */
struct expr_lexer {
    bool rules; /* else a derived metric, which has no macros */
    struct metric_arena *arena;
    struct expr_macros *macros;
    const char *inputs[1 + LEXER_MOST_NESTED_MACROS]; /* the text, and the macros that are being pasted */
    size_t depth, pasted;
    struct expr_place place;
    struct expr_place macro_place; /* where the outermost macro was named */
    const char *problem;
    struct expr_place problem_place;
    struct metric_buffer text;
    METRIC_VECTOR(struct expr_token) tokens;
};

struct expr_macro {
    const char *text;
    bool used; /* with this text or an earlier one */
};

struct expr_macros {
    struct expr_names names;
    METRIC_VECTOR(struct expr_macro) by_slot;
};

/* Both strings are borrowed. */
void metricd_expr_macros_define(struct expr_macros *macros, const char *name, const char *text);
/* Whether the macro has been pasted anywhere. */
bool metricd_expr_macros_used(const struct expr_macros *macros, const char *name);
void metricd_expr_macros_free(struct expr_macros *macros);

/* Sets `tokens` to those of the next statement and a TOKEN_END. After an error it is at the statement after. */
int metricd_lexer_statement(struct expr_lexer *lexer, struct metric_error *err);
/* Whether no text is left. */
bool metricd_lexer_finished(const struct expr_lexer *lexer);
void metricd_lexer_free(struct expr_lexer *lexer);

#endif

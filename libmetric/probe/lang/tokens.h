/* From text to tokens, and the parser's place among them. */
#ifndef PROBE_TOKENS_H
#define PROBE_TOKENS_H

#include "syntax.h"

enum { MAX_TOKENS = 2000000 };

enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_STRING, TOKEN_SIGN };

struct script_token {
    enum token_kind kind;
    const char *text; /* of a string: what it stands for */
    int64_t number;   /* of a string: its length */
    struct where where;
};

struct script_tokens {
    struct script_token *items;
    size_t count, capacity;
};

static inline bool token_is(const struct script_token *token, const char *text)
{
    return token->kind != TOKEN_STRING && token->text[0] == text[0] && strcmp(token->text, text) == 0;
}

/* The last token is TOKEN_END. */
struct script_tokens tokenize(struct program *program, struct script_file *source, const char *text);
/* Puts in arguments and macros, and chooses among conditional text. */
struct script_tokens preprocess(struct program *program, struct script_tokens tokens);

struct script_parser {
    struct program *program;
    const struct script_token *token;
    unsigned depth;
};

/* Moves past the token if it is this name or sign, and says whether it was. */
bool parser_take(struct script_parser *parser, const char *text);
/* The same, but fails if it is not. */
void parser_expect(struct script_parser *parser, const char *text);
/* Fails with "expected ..., not ...". */
_Noreturn void parser_reject(struct script_parser *parser, const char *expected);
/* The name of a variable or a function. */
const char *parser_name(struct script_parser *parser, const char *expected);
/* Pairs with `depth--`. */
void parser_nest(struct script_parser *parser);

/* Each of the following parses one thing from the present token on, and moves past it or fails. */
struct node *parse_expression(struct script_parser *parser);
/* A number, perhaps negative, or a string. */
struct node *parse_literal(struct script_parser *parser);
/* An array's name, and its keys if a bracket follows. */
struct node *parse_row(struct script_parser *parser);
/* The operation of the token if it is @count or the like, else OP_NONE. */
enum op statistic_of(const struct script_token *token);
/* Statements in braces. */
struct node *parse_block(struct script_parser *parser);
struct node *parse_statement(struct script_parser *parser);
/* Probe points with commas between them. Braces in them are multiplied out. */
struct points parse_points(struct script_parser *parser);

#endif

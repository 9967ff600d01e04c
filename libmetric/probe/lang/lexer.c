/* Cutting text into tokens. */
#include "tokens.h"

#include <ctype.h>
#include <stdlib.h>

struct script_lexer {
    struct program *program;
    const char *at;
    struct where where;
};

/* Longer ones come first. */
static const char *const signs[] = {
    ">>>=", "<<<", ">>>", "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "=~", "!~", "&&",
    "||",   "++",  "--",  "->",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", ".=", "%(",
    "%?",   "%:",  "%)",  "+",   "-",   "*",  "/",  "%",  "&",  "|",  "^",  "~",  "!",  "<",
    ">",    "=",   "?",   ":",   ";",   ",",  ".",  "(",  ")",  "[",  "]",  "{",  "}",
};

static void advance(struct script_lexer *lexer, size_t count)
{
    for (; count; count--, lexer->at++) {
        if (*lexer->at == '\n') {
            lexer->where.line++;
            lexer->where.column = 1;
        } else if ((*lexer->at & 0xc0) != 0x80) {
            lexer->where.column++;
        }
    }
}

static bool starts(const struct script_lexer *lexer, const char *text)
{
    return *lexer->at == *text && strncmp(lexer->at, text, strlen(text)) == 0;
}

static void skip_blanks(struct script_lexer *lexer)
{
    for (;;) {
        if (isspace((unsigned char)*lexer->at)) {
            advance(lexer, 1);
        } else if (*lexer->at == '#' || starts(lexer, "//")) {
            advance(lexer, strcspn(lexer->at, "\n"));
        } else if (starts(lexer, "/*")) {
            const char *end = strstr(lexer->at + 2, "*/");

            if (!end)
                fail_at(lexer->program, lexer->where, "this comment has no end");
            advance(lexer, (size_t)(end + 2 - lexer->at));
        } else {
            return;
        }
    }
}

/* Reads up to `most` digits as the value of one byte. */
static char read_code(const char **at, const char *alphabet, size_t most, int base)
{
    char digits[4] = "";
    size_t count = strspn(*at, alphabet);

    if (count > most)
        count = most;
    memcpy(digits, *at, count);
    *at += count;
    return (char)strtol(digits, NULL, base);
}

/* Reads what follows a backslash. An unknown escape keeps the backslash, which suits regular expressions. */
static char unescape(const char **at)
{
    static const char letters[] = "abfnrtv\"\\";
    static const char meanings[] = "\a\b\f\n\r\t\v\"\\";
    const char *letter = strchr(letters, **at);

    if (letter) {
        ++*at;
        return meanings[letter - letters];
    }
    if (**at == 'x' && isxdigit((unsigned char)(*at)[1])) {
        ++*at;
        return read_code(at, "0123456789abcdefABCDEF", 2, 16);
    }
    if (**at >= '0' && **at <= '7')
        return read_code(at, "01234567", 3, 8);
    return '\\';
}

static void read_string(struct script_lexer *lexer, struct script_token *token)
{
    const char *end = lexer->at + 1;

    while (*end != '"') {
        if (!*end || *end == '\n')
            fail_at(lexer->program, lexer->where, "this string has no closing quote on its line");
        bool is_escape = *end == '\\' && end[1] && end[1] != '\n';

        end += is_escape ? 2 : 1;
    }

    char *text = metric_arena_alloc(&lexer->program->arena, (size_t)(end - lexer->at), 1);
    for (const char *at = lexer->at + 1; at < end;) {
        char byte = *at++;

        text[token->number++] = byte == '\\' ? unescape(&at) : byte;
    }
    token->kind = TOKEN_STRING;
    token->text = text;
    advance(lexer, (size_t)(end + 1 - lexer->at));
}

static void read_word(struct script_lexer *lexer, struct script_token *token)
{
    size_t length = starts(lexer, "$#") || starts(lexer, "@#") ? 2 : 1;
    char *end;

    while (isalnum((unsigned char)lexer->at[length]) || lexer->at[length] == '_' || lexer->at[length] == '$')
        length++;
    token->kind = isdigit((unsigned char)*lexer->at) ? TOKEN_NUMBER : TOKEN_NAME;
    token->text = metric_arena_copy(&lexer->program->arena, lexer->at, length);
    advance(lexer, length);
    if (token->kind != TOKEN_NUMBER)
        return;
    errno = 0;
    token->number = (int64_t)strtoull(token->text, &end, 0);
    if (*end || errno)
        fail_at(lexer->program, token->where, "%s is not a whole number of 64 bits", token->text);
}

static void read_sign(struct script_lexer *lexer, struct script_token *token)
{
    int length = 1; /* of a character in UTF-8 */

    if (starts(lexer, "%{"))
        fail_at(lexer->program, lexer->where, "embedded C is not supported, since nothing is compiled");
    for (size_t i = 0; i < METRIC_COUNT(signs); i++)
        if (starts(lexer, signs[i])) {
            token->kind = TOKEN_SIGN;
            token->text = signs[i];
            advance(lexer, strlen(signs[i]));
            return;
        }
    while (length < 4 && (lexer->at[length] & 0xc0) == 0x80)
        length++;

    const char *advice = "";
    if (*lexer->at & 0x80)
        advice = ": it is not ASCII";
    else if (*lexer->at == '\'')
        advice = ": strings take double quotes";
    fail_at(lexer->program, lexer->where, "the character \"%.*s\" has no meaning here%s", length, lexer->at, advice);
}

struct script_tokens tokenize(struct program *program, struct script_file *source, const char *text)
{
    struct script_lexer lexer = {program, text, {source, 1, 1}};
    struct script_tokens tokens = {0};

    for (;;) {
        skip_blanks(&lexer);

        struct script_token token = {TOKEN_END, "", 0, lexer.where};
        if (*lexer.at == '"')
            read_string(&lexer, &token);
        else if (isalnum((unsigned char)*lexer.at) || *lexer.at == '_' || *lexer.at == '$' || *lexer.at == '@')
            read_word(&lexer, &token);
        else if (*lexer.at)
            read_sign(&lexer, &token);
        APPEND(program, tokens, token);
        if (token.kind == TOKEN_END)
            return tokens;
    }
}

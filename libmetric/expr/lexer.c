/* The lexer, for both rules and derived metrics.
 *
 * Macros are pasted beneath the level of tokens, since one may be part of a name: $disk.read. The input is therefore a
 * stack of texts. peek() pushes a macro's text when it meets one, and pops a text that has ended; here() and take()
 * see only the top. The first problem in a statement is kept, and reading goes on to that statement's end. */
#include <metric-private/expr_lexer.h>

#include <stdlib.h>

void metricd_expr_macros_define(struct expr_macros *macros, const char *name, const char *text)
{
    size_t slot = metricd_expr_names_add(&macros->names, name);

    if (slot == macros->by_slot.count)
        METRIC_PUSH(macros->by_slot, (struct expr_macro){0});
    macros->by_slot.items[slot].text = text;
}

bool metricd_expr_macros_used(const struct expr_macros *macros, const char *name)
{
    size_t slot = metricd_expr_names_find(&macros->names, name);

    return slot != SIZE_MAX && macros->by_slot.items[slot].used;
}

void metricd_expr_macros_free(struct expr_macros *macros)
{
    metricd_expr_names_free(&macros->names);
    free(macros->by_slot.items);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static void note_problem(struct expr_lexer *lexer, struct expr_place place, const char *problem)
{
    if (lexer->problem)
        return;
    lexer->problem = problem;
    lexer->problem_place = place;
}

/* Nothing after a limit was passed is worth reading. */
static void give_up(struct expr_lexer *lexer, struct expr_place place, const char *problem)
{
    note_problem(lexer, place, problem);
    lexer->depth = 0;
    lexer->inputs[0] = "";
}

static const char *here(const struct expr_lexer *lexer)
{
    return lexer->inputs[lexer->depth];
}

static char take(struct expr_lexer *lexer)
{
    char c = *here(lexer);

    if (!c)
        return c;
    lexer->inputs[lexer->depth]++;
    if (lexer->depth == 0 && (c == '\n' || (c == '\r' && *here(lexer) != '\n')))
        lexer->place = (struct expr_place){lexer->place.file, lexer->place.line + 1, 1};
    else if (lexer->depth == 0 && (c & 0xc0) != 0x80)
        lexer->place.column++;
    return c;
}

/* At $name or $'name'. False if that is no macro. */
static bool paste(struct expr_lexer *lexer)
{
    const char *start = here(lexer) + 1;
    bool is_quoted = *start == '\'';
    size_t length = 0;
    char name[METRIC_MAX_NAME + 1];

    if (is_quoted)
        start++;
    for (; length < METRIC_MAX_NAME && start[length]; length++) {
        bool is_end = is_quoted ? start[length] == '\'' : !is_letter(start[length]) && !is_digit(start[length]);

        if (is_end)
            break;
        name[length] = start[length];
    }
    name[length] = '\0';
    size_t slot = metricd_expr_names_find(&lexer->macros->names, name);
    if (slot == SIZE_MAX)
        return false;

    const char *text = lexer->macros->by_slot.items[slot].text;
    lexer->macros->by_slot.items[slot].used = true;
    if (lexer->depth == 0)
        lexer->macro_place = lexer->place;
    size_t spelt_length = length + strlen(is_quoted ? "$''" : "$");
    for (size_t i = 0; i < spelt_length; i++)
        take(lexer);
    lexer->pasted += strlen(text) + 1;
    if (lexer->depth == LEXER_MOST_NESTED_MACROS)
        give_up(lexer, lexer->macro_place, "macros within macros pass the limit of 16 levels");
    else if (lexer->pasted > LEXER_MOST_PASTED)
        give_up(lexer, lexer->macro_place, "the text of macros passes the limit of 4 MiB");
    else
        lexer->inputs[++lexer->depth] = text;
    return true;
}

static char peek(struct expr_lexer *lexer)
{
    for (;;) {
        char c = *here(lexer);

        if (!c && lexer->depth)
            lexer->depth--;
        else if (c != '$' || !lexer->macros || !paste(lexer))
            return c;
    }
}

static void keep(struct expr_lexer *lexer, char c)
{
    if (lexer->text.length == LEXER_LONGEST_TOKEN)
        give_up(lexer, lexer->place, "a word or a string passes the limit of 16384 bytes");
    else
        metric_buffer_add(&lexer->text, &c, 1);
}

static void skip_comment(struct expr_lexer *lexer, bool block)
{
    struct expr_place start = lexer->place;
    const char *end = block ? strstr(here(lexer) + 2, "*/") : here(lexer) + strcspn(here(lexer), "\r\n");

    if (!end) {
        give_up(lexer, start, "this comment has no end");
        return;
    }
    while (here(lexer) < end + (block ? 2 : 0))
        take(lexer);
}

/* Returns where the next token begins; for one from a macro, that is where the macro is named. */
static struct expr_place skip_space(struct expr_lexer *lexer)
{
    for (;;) {
        char c = peek(lexer);

        if (c && strchr(" \t\r\n\f", c))
            take(lexer);
        else if (c == '/' && lexer->rules && (here(lexer)[1] == '/' || here(lexer)[1] == '*'))
            skip_comment(lexer, here(lexer)[1] == '*');
        else if (c == '#' && !lexer->rules)
            skip_comment(lexer, false);
        else
            return lexer->depth ? lexer->macro_place : lexer->place;
    }
}

static void scan_word(struct expr_lexer *lexer)
{
    for (char c = peek(lexer); is_letter(c) || is_digit(c) || c == '.'; c = peek(lexer))
        keep(lexer, take(lexer));
}

static void scan_digits(struct expr_lexer *lexer)
{
    while (is_digit(peek(lexer)))
        keep(lexer, take(lexer));
}

static void scan_number(struct expr_lexer *lexer)
{
    scan_digits(lexer);
    if (peek(lexer) == '.' && here(lexer)[1] != '.') {
        keep(lexer, take(lexer));
        scan_digits(lexer);
    }
    if (peek(lexer) != 'e' && peek(lexer) != 'E')
        return;

    size_t before_digits = here(lexer)[1] == '+' || here(lexer)[1] == '-' ? 2 : 1;
    if (!is_digit(here(lexer)[before_digits]))
        return;
    for (size_t i = 0; i < before_digits; i++)
        keep(lexer, take(lexer));
    scan_digits(lexer);
}

/* After a backslash. One that escapes nothing is kept, so that a pattern can say \. for a dot. */
static void scan_escape(struct expr_lexer *lexer, char closing)
{
    char next = *here(lexer);

    if (closing == '"' && (next == 'n' || next == 't')) {
        keep(lexer, take(lexer) == 'n' ? '\n' : '\t');
    } else if (next == '\n' || (next == '\r' && here(lexer)[1] == '\n')) {
        while (take(lexer) != '\n')
            continue;
    } else {
        bool is_escape = next == closing || (closing != '/' && (next == '\\' || next == '$'));

        if (!is_escape)
            keep(lexer, '\\');
        keep(lexer, take(lexer));
    }
}

/* After the opening mark. What a macro pastes in can neither close the quotation nor escape anything. */
static void scan_quoted(struct expr_lexer *lexer, char closing, struct expr_place start)
{
    size_t depth = lexer->depth;

    for (;;) {
        char c = peek(lexer);
        bool is_pasted = lexer->depth > depth;

        if (!c || (c == '\n' && !is_pasted)) {
            note_problem(lexer, start, "this is not closed on its line");
            return;
        }
        take(lexer);
        if (c == closing && !is_pasted)
            return;
        if (c == '\\' && !is_pasted && *here(lexer))
            scan_escape(lexer, closing);
        else
            keep(lexer, c);
    }
}

static void scan_sign(struct expr_lexer *lexer, struct expr_place place)
{
    static const char pairs[] = "->&&||<=>===!=..";
    char first = take(lexer);

    keep(lexer, first);
    for (const char *pair = pairs; *pair; pair += 2)
        if (pair[0] == first && pair[1] == *here(lexer)) {
            keep(lexer, take(lexer));
            return;
        }
    if (strchr("+-*/<>=!&|()?:#@%^,;", first) || lexer->problem)
        return;
    while ((*here(lexer) & 0xc0) == 0x80) /* the rest of it, in UTF-8 */
        keep(lexer, take(lexer));
    note_problem(lexer, place,
                 metric_arena_format(lexer->arena, "this character has no meaning here: \"%.4s\"", lexer->text.bytes));
}

static bool follows(const struct expr_lexer *lexer, size_t back, const char *text)
{
    const struct expr_token *token =
        lexer->tokens.count >= back ? &lexer->tokens.items[lexer->tokens.count - back] : NULL;

    return token && (token->kind == TOKEN_SIGN || token->kind == TOKEN_WORD) && strcmp(token->text, text) == 0;
}

static bool opens_pattern(const struct expr_lexer *lexer)
{
    size_t back = follows(lexer, 1, "!") ? 2 : 1;

    return follows(lexer, back, "(") && follows(lexer, back + 1, "matchinst");
}

static bool opens_quotation(const struct expr_lexer *lexer, char c)
{
    if (c == '"')
        return true;
    if (lexer->rules)
        return c == '\'';
    return c == '[' || (c == '/' && opens_pattern(lexer));
}

static enum token_kind scan(struct expr_lexer *lexer, struct expr_place place)
{
    char c = peek(lexer);
    bool names_member = lexer->rules && (follows(lexer, 1, ":") || follows(lexer, 1, "#"));

    if (!c)
        return TOKEN_END;
    if (is_letter(c) || (is_digit(c) && names_member)) {
        scan_word(lexer);
        return TOKEN_WORD;
    }
    if (is_digit(c) || (c == '.' && is_digit(here(lexer)[1]))) {
        scan_number(lexer);
        return TOKEN_NUMBER;
    }
    if (opens_quotation(lexer, c)) {
        take(lexer);
        scan_quoted(lexer, c == '[' ? ']' : c, place);
        return c == '"' ? TOKEN_STRING : TOKEN_QUOTED;
    }
    if (c == '$' && lexer->rules) {
        take(lexer);
        while (is_letter(*here(lexer)) || is_digit(*here(lexer)))
            keep(lexer, take(lexer));
        return TOKEN_VARIABLE;
    }
    scan_sign(lexer, place);
    return TOKEN_SIGN;
}

int metricd_lexer_statement(struct expr_lexer *lexer, struct metric_error *err)
{
    struct expr_token token;

    lexer->tokens.count = 0;
    lexer->problem = NULL;
    do {
        metric_buffer_clear(&lexer->text);
        token.place = skip_space(lexer);
        token.kind = scan(lexer, token.place);
        token.text = metric_arena_strdup(lexer->arena, metric_buffer_text(&lexer->text));
        if (lexer->rules && token.kind == TOKEN_SIGN && token.text[0] == ';')
            token.kind = TOKEN_END;
        if (lexer->tokens.count == EXPR_MOST_TOKENS && token.kind != TOKEN_END)
            give_up(lexer, token.place, "this passes the limit of 10000 words and signs in one expression");
        METRIC_PUSH(lexer->tokens, token);
    } while (token.kind != TOKEN_END);
    return lexer->problem ? metricd_expr_fail(lexer->problem_place, err, "%s", lexer->problem) : 0;
}

bool metricd_lexer_finished(const struct expr_lexer *lexer)
{
    return lexer->depth == 0 && !*here(lexer);
}

void metricd_lexer_free(struct expr_lexer *lexer)
{
    metric_buffer_free(&lexer->text);
    free(lexer->tokens.items);
}

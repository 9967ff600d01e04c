/* Arguments, macros and conditional text. This works on tokens, before the parser sees them. It puts in an argument
 * for $1 as tokens and for @1 as a string, keeps each `@define name(a, b) %( ... %)`, puts in its text for @name,
 * and chooses one side of each `%( test %? yes %: no %)`. Limits on depth and on the number of tokens end any
 * recursion. */
#include "tokens.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/utsname.h>

enum { MAX_EXPANSION_DEPTH = 64 };

/* The release of SystemTap whose language this is. */
#define LANGUAGE_VERSION "4.8"

struct token_range {
    const struct script_token *at, *end;
};

struct script_macro {
    const char *name;
    struct where where;
    LIST(const char *) parameters;
    struct token_range body;
};

/* Where tokens go, and the arguments of the macro that is being expanded. */
struct macro_expansion {
    struct program *program;
    struct script_tokens *out;
    const struct script_macro *macro;
    const struct script_tokens *arguments;
    unsigned depth;
};

static void expand(struct macro_expansion expansion, struct token_range range);

static void count_token(struct program *program, const struct script_token *token)
{
    program->token_count++;
    if (program->token_count > MAX_TOKENS)
        fail_at(program, token->where, "the script expands to more than %d tokens", MAX_TOKENS);
}

static void emit(const struct macro_expansion *expansion, struct script_token token)
{
    count_token(expansion->program, &token);
    APPEND(expansion->program, *expansion->out, token);
}

static bool take(struct token_range *range, const char *text)
{
    bool found = range->at < range->end && token_is(range->at, text);

    if (found)
        range->at++;
    return found;
}

static int change_of_depth(const struct script_token *token, bool brackets)
{
    if (token_is(token, "%("))
        return 1;
    if (token_is(token, "%)"))
        return -1;
    if (brackets && (token_is(token, "(") || token_is(token, "[")))
        return 1;
    if (brackets && (token_is(token, ")") || token_is(token, "]")))
        return -1;
    return 0;
}

/* Takes all before the first of two signs that is not nested, or before the closing one. */
static struct token_range take_until(struct program *program, struct token_range *range,
                                     const struct script_token *opening, const char *sign, const char *closing)
{
    bool brackets = *closing == ')';
    struct token_range taken = {range->at};

    for (int depth = 0; range->at < range->end; range->at++) {
        const struct script_token *token = range->at;

        if (depth == 0 && (token_is(token, sign) || token_is(token, closing))) {
            taken.end = token;
            return taken;
        }
        depth += change_of_depth(token, brackets);
    }
    fail_at(program, opening->where, "this \"%s\" has no closing \"%s\"", opening->text, closing);
}

static struct script_tokens expanded(struct macro_expansion expansion, struct token_range range)
{
    struct script_tokens tokens = {0};

    expansion.out = &tokens;
    expand(expansion, range);
    return tokens;
}

static void define(struct program *program, struct token_range *range, const struct script_token *keyword)
{
    struct script_macro *macro = NEW(program, struct script_macro);

    if (range->at == range->end || range->at->kind != TOKEN_NAME)
        fail_at(program, keyword->where, "@define needs a name");
    macro->where = range->at->where;
    macro->name = range->at->text;
    range->at++;
    if (take(range, "(")) {
        while (range->at < range->end && range->at->kind == TOKEN_NAME) {
            APPEND(program, macro->parameters, range->at->text);
            range->at++;
            take(range, ",");
        }
        if (!take(range, ")"))
            fail_at(program, macro->where, "the parameters of @%s must be names", macro->name);
    }
    if (!take(range, "%("))
        fail_at(program, macro->where, "the text of @%s must stand between %%( and %%)", macro->name);
    macro->body = take_until(program, range, range->at - 1, "%)", "%)");
    range->at++;
    APPEND(program, program->macros, macro);
}

static const char *kernel_setting(struct program *program, const struct script_token *name)
{
    if (!program->kernel_config)
        fail_at(program, name->where, "%s is unknown, since neither /proc nor /boot has the kernel's configuration",
                name->text);

    const char *line = FORMAT(program, "\n%s=", name->text);
    const char *found = strstr(program->kernel_config, line);
    return found ? metric_arena_copy(&program->arena, found + strlen(line), strcspn(found + strlen(line), "\n")) : "";
}

/* What a name such as kernel_v stands for in a test. */
static const char *system_fact(struct program *program, const struct script_token *name)
{
    struct utsname system;

    uname(&system);
    if (token_is(name, "kernel_v"))
        return metric_arena_copy(&program->arena, system.release, strspn(system.release, "0123456789."));
    if (token_is(name, "kernel_vr"))
        return metric_arena_strdup(&program->arena, system.release);
    if (token_is(name, "arch"))
        return metric_arena_strdup(&program->arena, system.machine);
    if (token_is(name, "systemtap_v"))
        return LANGUAGE_VERSION;
    if (token_is(name, "runtime"))
        return "kernel";
    if (strncmp(name->text, "CONFIG_", 7) == 0)
        return kernel_setting(program, name);
    fail_at(program, name->where, "%s cannot be tested; kernel_v, arch, CONFIG_NAME and arguments can", name->text);
}

/* Negative, zero or positive, as the left side of a test is less than, equal to or more than the right. */
static int order_of(struct program *program, const struct script_token *left, const struct script_token *right)
{
    if (token_is(left, "guru_mode") && right->kind == TOKEN_NUMBER)
        return program->options->guru != (right->number != 0);
    if (left->kind == TOKEN_NUMBER && right->kind == TOKEN_NUMBER)
        return (left->number > right->number) - (left->number < right->number);
    if (left->kind == TOKEN_NUMBER || right->kind != TOKEN_STRING)
        fail_at(program, right->where, "the two sides of this test are of different kinds");
    if (left->kind == TOKEN_STRING)
        return strcmp(left->text, right->text);

    const char *value = system_fact(program, left);
    return fnmatch(right->text, value, 0) == 0 ? 0 : strverscmp(value, right->text);
}

/* A test is comparisons of three tokens each, with && or || between them. */
static bool holds(struct program *program, struct script_tokens test, const struct script_token *opening)
{
    bool any = false; /* of the alternatives before the last || */
    bool all = true;  /* of the comparisons since then */

    for (size_t i = 0; i + 3 <= test.count; i += 4) {
        const struct script_token *left = &test.items[i];
        enum op op = OP_EQUAL;

        while (op <= OP_AT_LEAST && !token_is(left + 1, op_spellings[op]))
            op++;
        if (!op_compares(op))
            break;
        all = all && arithmetic(op, order_of(program, left, left + 2), 0);
        if (i + 3 == test.count)
            return any || all;
        if (token_is(left + 3, "||")) {
            any = any || all;
            all = true;
        } else if (!token_is(left + 3, "&&")) {
            break;
        }
    }
    fail_at(program, opening->where, "expected comparisons such as $# > 1, and then %%?");
}

static void choose(const struct macro_expansion *expansion, struct token_range *range,
                   const struct script_token *opening)
{
    struct program *program = expansion->program;
    struct token_range test = take_until(program, range, opening, "%?", "%)");

    if (!take(range, "%?"))
        fail_at(program, opening->where, "this %%( has no %%?");

    struct token_range yes = take_until(program, range, opening, "%:", "%)");
    take(range, "%:");

    struct token_range no = take_until(program, range, opening, "%)", "%)");
    range->at++;
    expand(*expansion, holds(program, expanded(*expansion, test), opening) ? yes : no);
}

static void put_argument(const struct macro_expansion *expansion, const struct script_token *token)
{
    struct program *program = expansion->program;
    const struct probe_texts *arguments = &program->options->arguments;
    char *suffix = "";
    size_t number = token->text[1] == '#' ? 0 : strtoul(token->text + 1, &suffix, 10);

    if (token->text[1] != '#' && (number == 0 || number > arguments->count))
        fail_at(program, token->where, "the script needs argument %zu, but was given %zu", number, arguments->count);

    const char *text = number ? FORMAT(program, "%s%s", arguments->items[number - 1], suffix)
                              : FORMAT(program, "%zu", arguments->count);
    if (token->text[0] == '@') {
        emit(expansion, (struct script_token){TOKEN_STRING, text, (int64_t)strlen(text), token->where});
        return;
    }
    struct script_file *source = NEW(program, struct script_file);
    source->name = FORMAT(program, "argument %zu", number);

    struct script_tokens pasted = tokenize(program, source, text);
    for (size_t i = 0; i + 1 < pasted.count; i++) {
        pasted.items[i].where = token->where;
        emit(expansion, pasted.items[i]);
    }
}

static bool put_parameter(const struct macro_expansion *expansion, const struct script_token *token)
{
    for (size_t i = 0; expansion->macro && i < expansion->macro->parameters.count; i++)
        if (strcmp(expansion->macro->parameters.items[i], token->text + 1) == 0) {
            for (size_t j = 0; j < expansion->arguments[i].count; j++)
                emit(expansion, expansion->arguments[i].items[j]);
            return true;
        }
    return false;
}

static bool put_macro(const struct macro_expansion *expansion, struct token_range *range,
                      const struct script_token *token)
{
    struct program *program = expansion->program;
    const struct script_macro *macro = NULL;
    LIST(struct script_tokens) arguments = {0};

    for (size_t i = 0; i < program->macros.count; i++)
        if (strcmp(program->macros.items[i]->name, token->text + 1) == 0)
            macro = program->macros.items[i];
    if (!macro)
        return false;
    if (macro->parameters.count && take(range, "(")) {
        const struct script_token *opening = range->at - 1;

        do {
            struct script_tokens argument = expanded(*expansion, take_until(program, range, opening, ",", ")"));
            APPEND(program, arguments, argument);
        } while (take(range, ","));
        range->at++;
    } else if (range->end - range->at >= 2 && token_is(range->at, "(") && token_is(range->at + 1, ")")) {
        range->at += 2;
    }
    if (arguments.count != macro->parameters.count)
        fail_at(program, token->where, "%s takes %zu arguments, not %zu", token->text, macro->parameters.count,
                arguments.count);

    size_t first = expansion->out->count;
    expand((struct macro_expansion){program, expansion->out, macro, arguments.items, expansion->depth}, macro->body);
    for (size_t i = first; i < expansion->out->count; i++)
        if (expansion->out->items[i].where.source->origin == FROM_ENGINE)
            expansion->out->items[i].where = token->where;
    return true;
}

/* False unless the token is @NAME for a parameter or a macro. */
static bool put_defined(const struct macro_expansion *expansion, struct token_range *range,
                        const struct script_token *token)
{
    if (token->kind != TOKEN_NAME || token->text[0] != '@')
        return false;
    return put_parameter(expansion, token) || put_macro(expansion, range, token);
}

static void expand(struct macro_expansion expansion, struct token_range range)
{
    expansion.depth++;
    if (expansion.depth > MAX_EXPANSION_DEPTH && range.at < range.end)
        fail_at(expansion.program, range.at->where, "macros nest more than %d deep", MAX_EXPANSION_DEPTH);
    while (range.at < range.end) {
        const struct script_token *token = range.at++;
        bool marked = token->kind == TOKEN_NAME && (token->text[0] == '@' || token->text[0] == '$');

        /* Tokens that vanish count too, or macros that expand to nothing could go on for ever. */
        if (marked)
            count_token(expansion.program, token);
        if (token_is(token, "%("))
            choose(&expansion, &range, token);
        else if (token_is(token, "@define"))
            define(expansion.program, &range, token);
        else if (marked && (token->text[1] == '#' || isdigit((unsigned char)token->text[1])))
            put_argument(&expansion, token);
        else if (!put_defined(&expansion, &range, token))
            emit(&expansion, *token);
    }
}

struct script_tokens preprocess(struct program *program, struct script_tokens tokens)
{
    return expanded((struct macro_expansion){program}, (struct token_range){tokens.items, tokens.items + tokens.count});
}

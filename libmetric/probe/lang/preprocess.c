/* Arguments, macros and conditional text. */
#include "tokens.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/utsname.h>

enum { MAX_EXPANSION_DEPTH = 64 };

/* The release of SystemTap whose language this is. */
#define LANGUAGE_VERSION "4.8"

struct range {
    const struct token *at, *end;
};

struct macro {
    const char *name;
    struct where where;
    LIST(const char *) parameters;
    struct range body;
};

/* Where tokens go, and the arguments of the macro that is being expanded. */
struct expansion {
    struct program *program;
    struct tokens *out;
    const struct macro *macro;
    const struct tokens *arguments;
    unsigned depth;
};

static void expand(struct expansion expansion, struct range range);

static void emit(const struct expansion *expansion, struct token token)
{
    if (++expansion->program->token_count > MAX_TOKENS)
        fail_at(expansion->program, token.where, "the script expands to more than %d tokens", MAX_TOKENS);
    APPEND(expansion->program, *expansion->out, token);
}

static bool take(struct range *range, const char *text)
{
    bool found = range->at < range->end && token_is(range->at, text);

    range->at += found;
    return found;
}

/* Takes all before the first of two signs that is not nested, or before the closing one. */
static struct range take_until(struct program *program, struct range *range, const struct token *opening,
                               const char *sign, const char *closing)
{
    bool brackets = *closing == ')';
    struct range taken = {range->at};

    for (int depth = 0; range->at < range->end; range->at++) {
        const struct token *token = range->at;

        if (depth == 0 && (token_is(token, sign) || token_is(token, closing))) {
            taken.end = token;
            return taken;
        }
        depth += token_is(token, "%(") + (brackets && (token_is(token, "(") || token_is(token, "[")));
        depth -= token_is(token, "%)") + (brackets && (token_is(token, ")") || token_is(token, "]")));
    }
    fail_at(program, opening->where, "this \"%s\" has no closing \"%s\"", opening->text, closing);
}

static struct tokens expanded(struct expansion expansion, struct range range)
{
    struct tokens tokens = {0};

    expansion.out = &tokens;
    expand(expansion, range);
    return tokens;
}

static void define(struct program *program, struct range *range, const struct token *keyword)
{
    struct macro *macro = NEW(program, struct macro);

    if (range->at == range->end || range->at->kind != TOKEN_NAME)
        fail_at(program, keyword->where, "@define needs a name");
    macro->where = range->at->where;
    macro->name = range->at++->text;
    if (take(range, "(")) {
        while (range->at < range->end && range->at->kind == TOKEN_NAME) {
            APPEND(program, macro->parameters, range->at++->text);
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

static const char *kernel_setting(struct program *program, const struct token *name)
{
    if (!program->kernel_config)
        fail_at(program, name->where, "%s is unknown, since neither /proc nor /boot has the kernel's configuration",
                name->text);

    const char *line = FORMAT(program, "\n%s=", name->text), *found = strstr(program->kernel_config, line);
    return found ? metric_arena_copy(&program->arena, found + strlen(line), strcspn(found + strlen(line), "\n")) : "";
}

/* Negative, zero or positive, as the left side of a test is less than, equal to or more than the right. */
static int order_of(struct program *program, const struct token *left, const struct token *right)
{
    struct utsname system;

    uname(&system);
    if (token_is(left, "guru_mode") && right->kind == TOKEN_NUMBER)
        return program->options->guru != (right->number != 0);
    if (left->kind == TOKEN_NUMBER && right->kind == TOKEN_NUMBER)
        return (left->number > right->number) - (left->number < right->number);
    if (left->kind == TOKEN_NUMBER || right->kind != TOKEN_STRING)
        fail_at(program, right->where, "the two sides of this test are of different kinds");
    if (left->kind == TOKEN_STRING)
        return strcmp(left->text, right->text);
    if (token_is(left, "kernel_v"))
        system.release[strspn(system.release, "0123456789.")] = '\0';

    const char *value = token_is(left, "kernel_v") || token_is(left, "kernel_vr") ? system.release
                        : token_is(left, "systemtap_v")                           ? LANGUAGE_VERSION
                        : token_is(left, "arch")                                  ? system.machine
                        : token_is(left, "runtime")                               ? "kernel"
                        : strncmp(left->text, "CONFIG_", 7) == 0                  ? kernel_setting(program, left)
                                                                                  : NULL;
    if (!value)
        fail_at(program, left->where, "%s cannot be tested; kernel_v, arch, CONFIG_NAME and arguments can", left->text);
    return fnmatch(right->text, value, 0) == 0 ? 0 : strverscmp(value, right->text);
}

static bool holds(struct program *program, struct tokens test, const struct token *opening)
{
    bool any = false, all = true;

    for (size_t i = 0; i + 3 <= test.count; i += 4) {
        const struct token *left = &test.items[i];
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

static void choose(const struct expansion *expansion, struct range *range, const struct token *opening)
{
    struct program *program = expansion->program;
    struct range test = take_until(program, range, opening, "%?", "%)");

    if (!take(range, "%?"))
        fail_at(program, opening->where, "this %%( has no %%?");

    struct range yes = take_until(program, range, opening, "%:", "%)");
    take(range, "%:");

    struct range no = take_until(program, range, opening, "%)", "%)");
    range->at++;
    expand(*expansion, holds(program, expanded(*expansion, test), opening) ? yes : no);
}

static void put_argument(const struct expansion *expansion, const struct token *token)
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
        emit(expansion, (struct token){TOKEN_STRING, text, (int64_t)strlen(text), token->where});
        return;
    }
    struct source *source = NEW(program, struct source);
    source->name = FORMAT(program, "argument %zu", number);

    struct tokens pasted = tokenize(program, source, text);
    for (size_t i = 0; i + 1 < pasted.count; i++) {
        pasted.items[i].where = token->where;
        emit(expansion, pasted.items[i]);
    }
}

static bool put_parameter(const struct expansion *expansion, const struct token *token)
{
    for (size_t i = 0; expansion->macro && i < expansion->macro->parameters.count; i++)
        if (strcmp(expansion->macro->parameters.items[i], token->text + 1) == 0) {
            for (size_t j = 0; j < expansion->arguments[i].count; j++)
                emit(expansion, expansion->arguments[i].items[j]);
            return true;
        }
    return false;
}

static bool put_macro(const struct expansion *expansion, struct range *range, const struct token *token)
{
    struct program *program = expansion->program;
    const struct macro *macro = NULL;
    LIST(struct tokens) arguments = {0};

    for (size_t i = 0; i < program->macros.count; i++)
        if (strcmp(program->macros.items[i]->name, token->text + 1) == 0)
            macro = program->macros.items[i];
    if (!macro)
        return false;
    if (macro->parameters.count && take(range, "(")) {
        const struct token *opening = range->at - 1;

        do {
            struct tokens argument = expanded(*expansion, take_until(program, range, opening, ",", ")"));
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
    expand((struct expansion){program, expansion->out, macro, arguments.items, expansion->depth}, macro->body);
    for (size_t i = first; i < expansion->out->count; i++)
        if (expansion->out->items[i].where.source->origin == FROM_ENGINE)
            expansion->out->items[i].where = token->where;
    return true;
}

static void expand(struct expansion expansion, struct range range)
{
    if (++expansion.depth > MAX_EXPANSION_DEPTH && range.at < range.end)
        fail_at(expansion.program, range.at->where, "macros nest more than %d deep", MAX_EXPANSION_DEPTH);
    while (range.at < range.end) {
        const struct token *token = range.at++;
        bool marked = token->kind == TOKEN_NAME && (token->text[0] == '@' || token->text[0] == '$');

        /* Tokens that vanish count too, or macros that expand to nothing could go on for ever. */
        if (marked && ++expansion.program->token_count > MAX_TOKENS)
            fail_at(expansion.program, token->where, "the script expands to more than %d tokens", MAX_TOKENS);
        if (token_is(token, "%("))
            choose(&expansion, &range, token);
        else if (token_is(token, "@define"))
            define(expansion.program, &range, token);
        else if (marked && (token->text[1] == '#' || isdigit((unsigned char)token->text[1])))
            put_argument(&expansion, token);
        else if (!marked || token->text[0] == '$' ||
                 !(put_parameter(&expansion, token) || put_macro(&expansion, &range, token)))
            emit(&expansion, *token);
    }
}

struct tokens preprocess(struct program *program, struct tokens tokens)
{
    return expanded((struct expansion){program}, (struct range){tokens.items, tokens.items + tokens.count});
}

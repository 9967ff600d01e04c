/* Splitting PCP's pmlogger syntax into words. */
#include "lexer.h"

#include <errno.h>
#include <stdlib.h>

enum {
    DEEPEST_INCLUDE = 8,
    MOST_INCLUDES = 1000,
    MOST_TOKENS = 1 << 20,
    LARGEST_FILE = 1 << 20,
    MOST_EXPANDED = 16 << 20 /* bytes of all lines, with their macros replaced */
};

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct macro {
    const char *name, *value;
};

struct lexer {
    struct tokens *tokens;
    struct metric_arena *arena;
    METRIC_VECTOR(struct macro) macros; /* a later one hides an earlier */
    unsigned depth, includes;
    unsigned conditions, skipping_from; /* open %ifdefs, and which of them is false; 0 if none is */
    size_t expanded;
    bool in_comment;
};

static int lex_text(struct lexer *lexer, const char *path, const char *text, struct metric_error *err);

static const char *find_macro(const struct lexer *lexer, struct metric_span name)
{
    for (size_t i = lexer->macros.count; i-- > 0;)
        if (metric_span_is(name, lexer->macros.items[i].name))
            return lexer->macros.items[i].value;
    return NULL;
}

/* Drops comments, and replaces %name and %{name}. */
static void expand(struct lexer *lexer, const char *at, struct metric_buffer *out)
{
    for (bool quoted = false; *at && lexer->expanded + out->length <= MOST_EXPANDED; at++) {
        if (lexer->in_comment || (!quoted && strncmp(at, "/*", 2) == 0)) {
            const char *end = strstr(at + (lexer->in_comment ? 0 : 2), "*/");
            if ((lexer->in_comment = !end))
                return;
            at = end + 1;
            metric_buffer_add_text(out, " ");
            continue;
        }
        if (*at == '#' && !quoted)
            return;
        quoted ^= *at == '"';

        size_t brace = at[0] == '%' && at[1] == '{';
        struct metric_span name = {at + 1 + brace, *at == '%' ? strspn(at + 1 + brace, NAME_CHARACTERS) : 0};
        const char *value = name.length && (!brace || name.start[name.length] == '}') ? find_macro(lexer, name) : NULL;
        metric_buffer_add(out, value ? value : at, value ? strlen(value) : 1);
        at += value ? name.length + 2 * brace : 0;
    }
}

static const char *unquote(struct lexer *lexer, struct metric_span text)
{
    text = metric_span_trim(text);
    if (text.length >= 2 && strchr("\"'<", text.start[0]) && strchr("\"'>", text.start[text.length - 1]))
        text = (struct metric_span){text.start + 1, text.length - 2};
    return metric_arena_copy(lexer->arena, text.start, text.length);
}

static int include(struct lexer *lexer, const char *from, const char *name, struct metric_error *err)
{
    const char *slash = strrchr(from, '/');
    const char *path =
        name[0] == '/' || !slash ? name : metric_arena_format(lexer->arena, "%.*s/%s", (int)(slash - from), from, name);
    struct metric_buffer file = {0};

    if (lexer->depth == DEEPEST_INCLUDE || lexer->includes++ == MOST_INCLUDES)
        return metric_fail(err, -ELOOP, "more than %d files, or %d within each other", MOST_INCLUDES, DEEPEST_INCLUDE);
    lexer->depth++;
    int rc = metric_text_read(&file, path, LARGEST_FILE, err);
    if (rc == 0)
        rc = lex_text(lexer, path, metric_buffer_text(&file), err);
    lexer->depth--;
    metric_buffer_free(&file);
    return rc;
}

static int obey(struct lexer *lexer, const char *path, struct metric_span line, struct metric_error *err)
{
    struct metric_span word = metric_span_word(&line, " \t"), rest = line, name = metric_span_word(&rest, " \t");
    bool ends = metric_span_is(word, "%endif"), turns = metric_span_is(word, "%else");

    if (metric_span_is(word, "%ifdef") || metric_span_is(word, "%ifndef")) {
        lexer->conditions++;
        if (!lexer->skipping_from && !find_macro(lexer, name) == metric_span_is(word, "%ifdef"))
            lexer->skipping_from = lexer->conditions;
    } else if (ends || turns) {
        if (!lexer->conditions)
            return metric_fail(err, -EINVAL, "%.*s has no %%ifdef", METRIC_SPAN_ARGS(word));
        if (lexer->skipping_from == lexer->conditions)
            lexer->skipping_from = 0;
        else if (turns && !lexer->skipping_from)
            lexer->skipping_from = lexer->conditions;
        lexer->conditions -= ends;
    } else if (lexer->skipping_from) {
        return 0;
    } else if (metric_span_is(word, "%define") || metric_span_is(word, "%undef")) {
        METRIC_PUSH(lexer->macros,
                    (struct macro){unquote(lexer, name), word.start[1] == 'd' ? unquote(lexer, rest) : NULL});
    } else if (metric_span_is(word, "%include")) {
        return include(lexer, path, unquote(lexer, line), err);
    } else {
        return metric_fail(err, -EINVAL, "%.*s is neither a macro nor %%define, %%undef, %%include or a condition",
                           METRIC_SPAN_ARGS(word));
    }
    return 0;
}

static int split(struct lexer *lexer, const char *at, const char *place, struct metric_error *err)
{
    while (*(at += strspn(at, " \t\r\f"))) {
        bool quoted = *at == '"';
        size_t length = quoted ? strcspn(++at, "\"") : strchr("{}[],", *at) ? 1 : strcspn(at, " \t\r\f{}[],\"");

        if (quoted && !at[length])
            return metric_fail(err, -EINVAL, "a quote is not closed");
        if (lexer->tokens->count == MOST_TOKENS)
            return metric_fail(err, -E2BIG, "more than %d words", MOST_TOKENS);
        METRIC_PUSH(*lexer->tokens, (struct token){metric_arena_copy(lexer->arena, at, length), quoted, place});
        at += length + quoted;
    }
    return 0;
}

static int lex_text(struct lexer *lexer, const char *path, const char *text, struct metric_error *err)
{
    struct metric_span rest = metric_span_of(text), line;
    struct metric_buffer expanded = {0};
    int rc = 0;

    for (unsigned number = 1; rc == 0 && metric_span_line(&rest, &line); number++) {
        const char *place = metric_arena_format(lexer->arena, "%s:%u", path, number);

        metric_buffer_clear(&expanded);
        expand(lexer, metric_arena_copy(lexer->arena, line.start, line.length), &expanded);
        line = metric_span_trim(metric_span_of(metric_buffer_text(&expanded)));
        if ((lexer->expanded += expanded.length + 1) > MOST_EXPANDED)
            rc = metric_fail(err, -E2BIG, "with its macros and includes, the text passes the limit of 16 MiB");
        else if (line.length && line.start[0] == '%')
            rc = obey(lexer, path, line, err);
        else if (!lexer->skipping_from)
            rc = split(lexer, metric_buffer_text(&expanded), place, err);
        if (rc < 0)
            metric_wrap(err, "%s", place);
    }
    metric_buffer_free(&expanded);
    return rc;
}

int lex(struct tokens *tokens, const char *path, const char *text, struct metric_arena *arena, struct metric_error *err)
{
    struct lexer lexer = {tokens, arena};
    int rc = lex_text(&lexer, path, text, err);

    free(lexer.macros.items);
    if (rc == 0 && (lexer.conditions || lexer.in_comment))
        return metric_fail(err, -EINVAL, "%s: %s is not closed", path, lexer.conditions ? "an %ifdef" : "a comment");
    return rc;
}

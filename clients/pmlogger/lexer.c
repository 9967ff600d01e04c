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

#define BLANKS " \t\r\f"
#define PUNCTUATION "{}[],"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct macro {
    const char *name, *value;
};

struct pcp_lexer {
    struct tokens *tokens;
    struct metric_arena *arena;
    METRIC_VECTOR(struct macro) macros; /* a later one hides an earlier */
    unsigned depth, includes;
    unsigned conditions, skipping_from; /* open %ifdefs, and which of them is false; 0 if none is */
    size_t expanded;
    bool in_comment;
};

static int lex_text(struct pcp_lexer *lexer, const char *path, const char *text, struct metric_error *err);

static const char *find_macro(const struct pcp_lexer *lexer, struct metric_span name)
{
    for (size_t i = lexer->macros.count; i-- > 0;)
        if (metric_span_is(name, lexer->macros.items[i].name))
            return lexer->macros.items[i].value;
    return NULL;
}

/* Adds the value of the macro that begins here, as %name or %{name}, or else one character. Returns how many it took.
 */
static size_t expand_one(const struct pcp_lexer *lexer, const char *at, struct metric_buffer *out)
{
    if (*at == '%') {
        bool braced = at[1] == '{';
        const char *start = at + 1 + braced;
        struct metric_span name = {start, strspn(start, NAME_CHARACTERS)};
        bool whole = name.length && (!braced || start[name.length] == '}');
        const char *value = whole ? find_macro(lexer, name) : NULL;

        if (value) {
            metric_buffer_add_text(out, value);
            return 1 + name.length + (braced ? 2 : 0);
        }
    }
    metric_buffer_add(out, at, 1);
    return 1;
}

/* Drops the comments of one line, and replaces its macros. */
static void expand(struct pcp_lexer *lexer, const char *at, struct metric_buffer *out)
{
    bool quoted = false;

    while (*at && lexer->expanded + out->length <= MOST_EXPANDED) {
        if (lexer->in_comment || (!quoted && strncmp(at, "/*", 2) == 0)) {
            const char *end = strstr(at + (lexer->in_comment ? 0 : 2), "*/");

            lexer->in_comment = !end;
            if (lexer->in_comment)
                return;
            at = end + 2;
            metric_buffer_add_text(out, " ");
            continue;
        }
        if (*at == '#' && !quoted)
            return;
        if (*at == '"')
            quoted = !quoted;
        at += expand_one(lexer, at, out);
    }
}

static const char *unquote(struct pcp_lexer *lexer, struct metric_span text)
{
    text = metric_span_trim(text);
    if (text.length >= 2 && strchr("\"'<", text.start[0]) && strchr("\"'>", text.start[text.length - 1]))
        text = (struct metric_span){text.start + 1, text.length - 2};
    return metric_arena_copy(lexer->arena, text.start, text.length);
}

static int include(struct pcp_lexer *lexer, const char *from, const char *name, struct metric_error *err)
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

static int read_directive(struct pcp_lexer *lexer, const char *path, struct metric_span line, struct metric_error *err)
{
    struct metric_span word = metric_span_word(&line, " \t");
    struct metric_span rest = line;
    struct metric_span name = metric_span_word(&rest, " \t");
    bool is_endif = metric_span_is(word, "%endif"), is_else = metric_span_is(word, "%else");

    if (metric_span_is(word, "%ifdef") || metric_span_is(word, "%ifndef")) {
        bool defined = find_macro(lexer, name) != NULL;

        lexer->conditions++;
        if (!lexer->skipping_from && defined != metric_span_is(word, "%ifdef"))
            lexer->skipping_from = lexer->conditions;
    } else if (is_endif || is_else) {
        if (!lexer->conditions)
            return metric_fail(err, -EINVAL, "%.*s has no %%ifdef", METRIC_SPAN_ARGS(word));
        if (lexer->skipping_from == lexer->conditions)
            lexer->skipping_from = 0;
        else if (is_else && !lexer->skipping_from)
            lexer->skipping_from = lexer->conditions;
        if (is_endif)
            lexer->conditions--;
    } else if (lexer->skipping_from) {
        return 0;
    } else if (metric_span_is(word, "%define") || metric_span_is(word, "%undef")) {
        METRIC_PUSH(lexer->macros, (struct macro){unquote(lexer, name),
                                                  metric_span_is(word, "%define") ? unquote(lexer, rest) : NULL});
    } else if (metric_span_is(word, "%include")) {
        return include(lexer, path, unquote(lexer, line), err);
    } else {
        return metric_fail(err, -EINVAL, "%.*s is neither a macro nor %%define, %%undef, %%include or a condition",
                           METRIC_SPAN_ARGS(word));
    }
    return 0;
}

static int split(struct pcp_lexer *lexer, const char *at, const char *place, struct metric_error *err)
{
    for (at += strspn(at, BLANKS); *at; at += strspn(at, BLANKS)) {
        bool quoted = *at == '"';
        size_t length = 1;

        if (quoted) {
            at++;
            length = strcspn(at, "\"");
        } else if (!strchr(PUNCTUATION, *at)) {
            length = strcspn(at, BLANKS PUNCTUATION "\"");
        }
        if (quoted && !at[length])
            return metric_fail(err, -EINVAL, "a quote is not closed");
        if (lexer->tokens->count == MOST_TOKENS)
            return metric_fail(err, -E2BIG, "more than %d words", MOST_TOKENS);
        METRIC_PUSH(*lexer->tokens, (struct token){metric_arena_copy(lexer->arena, at, length), quoted, place});
        at += length + quoted;
    }
    return 0;
}

static int lex_text(struct pcp_lexer *lexer, const char *path, const char *text, struct metric_error *err)
{
    struct metric_span rest = metric_span_of(text), line;
    struct metric_buffer expanded = {0};
    int rc = 0;

    for (unsigned number = 1; rc == 0 && metric_span_line(&rest, &line); number++) {
        const char *place = metric_arena_format(lexer->arena, "%s:%u", path, number);

        metric_buffer_clear(&expanded);
        expand(lexer, metric_arena_copy(lexer->arena, line.start, line.length), &expanded);
        line = metric_span_trim(metric_span_of(metric_buffer_text(&expanded)));
        lexer->expanded += expanded.length + 1;
        if (lexer->expanded > MOST_EXPANDED)
            rc = metric_fail(err, -E2BIG, "with its macros and includes, the text passes the limit of 16 MiB");
        else if (line.length && line.start[0] == '%')
            rc = read_directive(lexer, path, line, err);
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
    struct pcp_lexer lexer = {tokens, arena};
    int rc = lex_text(&lexer, path, text, err);

    free(lexer.macros.items);
    if (rc == 0 && (lexer.conditions || lexer.in_comment))
        return metric_fail(err, -EINVAL, "%s: %s is not closed", path, lexer.conditions ? "an %ifdef" : "a comment");
    return rc;
}

/* Sets of derived metrics, from files of `name = expression`. */
#include "definitions.h"

#include <errno.h>
#include <metric-private/embed.h>
#include <metric/query.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_DEFINITIONS = 10000 };

/* conf/derived/ready.conf, with a NUL after it. */
METRICD_EMBED(ready_definitions, READY_DEFINITIONS);

struct metric_derived *metric_derived_new(void (*report)(void *state, const char *text), void *state)
{
    struct metric_derived *derived = metric_alloc(1, sizeof *derived);

    derived->report = report;
    derived->state = state;
    return derived;
}

void metric_derived_free(struct metric_derived *derived)
{
    if (!derived)
        return;
    metricd_expr_names_free(&derived->names);
    metric_arena_free(&derived->arena);
    free(derived->definitions.items);
    free(derived);
}

const struct definition *derived_find(const struct metric_derived *derived, const char *name)
{
    size_t slot = derived ? metricd_expr_names_find(&derived->names, name) : SIZE_MAX;

    return slot == SIZE_MAX ? NULL : &derived->definitions.items[slot];
}

struct expr_node *derived_parse(const struct definition *definition, struct expr_pool *pool,
                                const struct metric_derived *warner, struct metric_error *err)
{
    struct lexer lexer = {
        .arena = &pool->arena, .inputs = {definition->expression}, .place = definition->expression_place};
    struct expr_node *tree = NULL;

    if (metricd_lexer_statement(&lexer, err) == 0) {
        struct parser parser = {.at = lexer.tokens.items,
                                .pool = pool,
                                .err = err,
                                .term = parse_derived_term,
                                .state = warner ? warner->state : NULL,
                                .warn = warner ? warner->report : NULL};

        tree = parse_derived(&parser);
        if (tree && parser.at->kind != TOKEN_END)
            tree = metricd_parser_expected(&parser, "an operator or the end of the line");
    }
    metricd_lexer_free(&lexer);
    return tree;
}

/* `text` is one definition, which may go over several lines. */
static int define(struct metric_derived *derived, const char *text, struct expr_place place, const char *help,
                  struct metric_error *err)
{
    const char *equals = strchr(text, '=');
    struct expr_pool pool = {0};

    if (!equals || equals[1] == '=')
        return metricd_expr_fail(place, err, "syntax error: expected NAME = EXPRESSION");
    struct metric_span name = metric_span_trim((struct metric_span){text, (size_t)(equals - text)});
    struct definition definition = {metric_arena_copy(&derived->arena, name.start, name.length),
                                    metric_arena_strdup(&derived->arena, equals + 1),
                                    metric_arena_strdup(&derived->arena, help), place, place};
    const struct definition *earlier = derived_find(derived, definition.name);

    definition.expression_place.column += (unsigned)(equals + 1 - text);
    if (!metric_name_valid(definition.name))
        return metricd_expr_fail(place, err, "\"%.100s\" cannot be the name of a metric", definition.name);
    if (earlier)
        return metricd_expr_fail(place, err, "%s is already defined, at %.100s:%u", definition.name,
                                 earlier->place.file, earlier->place.line);
    bool parses = derived_parse(&definition, &pool, derived, err);
    metricd_expr_pool_free(&pool);
    if (!parses)
        return err->code;
    metricd_expr_names_add(&derived->names, definition.name);
    METRIC_PUSH(derived->definitions, definition);
    return 0;
}

/* Takes the rest of a definition that begins with `line`. Lines stay lines, so that messages can point into them. */
static void join_lines(struct metric_buffer *joined, struct metric_span line, struct metric_span *rest,
                       unsigned *number)
{
    metric_buffer_clear(joined);
    for (bool more = true; more;) {
        struct metric_span trimmed = metric_span_trim(line);

        more = trimmed.length && trimmed.start[trimmed.length - 1] == '\\';
        metric_buffer_add(joined, line.start, (size_t)(trimmed.start - line.start) + trimmed.length - more);
        if ((more = more && metric_span_line(rest, &line))) {
            metric_buffer_add_text(joined, "\n");
            ++*number;
        }
    }
}

int metric_derived_add_text(struct metric_derived *derived, const char *origin, const char *text,
                            struct metric_error *err)
{
    struct expr_place place = {metric_arena_strdup(&derived->arena, origin), 0, 1};
    struct metric_buffer joined = {0}, help = {0};
    struct metric_span rest = metric_span_of(text);
    struct metric_error problem;
    int left_out = 0;

    if (rest.length > EXPR_LARGEST_FILE)
        return metric_fail(err, -EFBIG, "%s: more than the limit of %d bytes", origin, EXPR_LARGEST_FILE);
    for (struct metric_span line; left_out >= 0 && metric_span_line(&rest, &line);) {
        struct metric_span words = metric_span_trim(line);
        struct expr_place start = {place.file, ++place.line, 1};

        if (metric_span_skip(&words, "#")) {
            metric_buffer_printf(&help, "%s%.*s", help.length ? "\n" : "", METRIC_SPAN_ARGS(metric_span_trim(words)));
            continue;
        }
        join_lines(&joined, line, &rest, &place.line);
        if (words.length && derived->definitions.count == MOST_DEFINITIONS) {
            left_out = metricd_expr_fail(start, err, "more than the limit of %d derived metrics", MOST_DEFINITIONS);
        } else if (words.length &&
                   define(derived, metric_buffer_text(&joined), start, help.length ? help.bytes : NULL, &problem) < 0) {
            left_out++;
            if (derived->report)
                derived->report(derived->state, problem.text);
        }
        metric_buffer_clear(&help);
    }
    metric_buffer_free(&joined);
    metric_buffer_free(&help);
    return left_out;
}

static int take_text(void *derived, const char *origin, const char *text, struct metric_error *err)
{
    return metric_derived_add_text(derived, origin, text, err);
}

int metric_derived_add_path(struct metric_derived *derived, const char *path, struct metric_error *err)
{
    return metricd_expr_read_path(path, take_text, derived, err);
}

bool derived_is_ready(const char *name)
{
    size_t length = strlen(name);

    for (const char *at = ready_definitions; length && (at = strstr(at + 1, name));)
        if (at[-1] == '\n' && at[length] == ' ' && at[length + 1] == '=')
            return true;
    return false;
}

struct metric_derived *derived_new_ready(void)
{
    struct metric_derived *ready = metric_derived_new(NULL, NULL);
    struct metric_error err;

    metric_derived_add_text(ready, "ready.conf", ready_definitions, &err);
    return ready;
}

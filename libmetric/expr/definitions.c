/* Sets of derived metrics, from files of `name = expression`. */
#include "definitions.h"

#include <assert.h>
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
    for (size_t i = 0; i < derived->within.count; i++)
        free(derived->within.items[i].items);
    free(derived->within.items);
    metricd_expr_names_free(&derived->subtrees);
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

const struct definition *derived_next_match(const struct metric_derived *derived, const char *pattern, size_t *at)
{
    if (!derived)
        return NULL;
    if (*pattern && !metric_name_is_glob(pattern)) {
        size_t subtree = metricd_expr_names_find(&derived->subtrees, pattern);

        if (subtree == SIZE_MAX || *at == derived->within.items[subtree].count)
            return NULL;
        return &derived->definitions.items[derived->within.items[subtree].items[(*at)++]];
    }
    while (*at < derived->definitions.count) {
        const struct definition *definition = &derived->definitions.items[(*at)++];

        if (metric_name_matches(definition->name, pattern))
            return definition;
    }
    return NULL;
}

struct expr_node *derived_parse(const struct definition *definition, struct expr_pool *pool,
                                const struct metric_derived *warner, struct metric_error *err)
{
    struct expr_lexer lexer = {
        .arena = &pool->arena, .inputs = {definition->expression}, .place = definition->expression_place};
    struct expr_node *tree = NULL;

    if (metricd_lexer_statement(&lexer, err) == 0) {
        struct expr_parser parser = {.at = lexer.tokens.items,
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

static void add_to_subtree(struct metric_derived *derived, const char *name, size_t length, size_t position)
{
    char subtree[METRIC_MAX_NAME + 1];

    snprintf(subtree, sizeof subtree, "%.*s", (int)length, name);
    size_t number = metricd_expr_names_find(&derived->subtrees, subtree);
    if (number == SIZE_MAX) {
        number = metricd_expr_names_add(&derived->subtrees, metric_arena_strdup(&derived->arena, subtree));
        METRIC_PUSH(derived->within, (struct definition_list){0});
    }
    METRIC_PUSH(derived->within.items[number], position);
}

static void keep_definition(struct metric_derived *derived, struct definition definition)
{
    const char *name = definition.name;
    size_t position = metricd_expr_names_add(&derived->names, name);

    assert(position == derived->definitions.count);
    METRIC_PUSH(derived->definitions, definition);
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        add_to_subtree(derived, name, (size_t)(dot - name), position);
    add_to_subtree(derived, name, strlen(name), position);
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
    keep_definition(derived, definition);
    return 0;
}

/* Takes the rest of a definition that begins with `line`. Lines stay lines, so that messages can point into them. */
static void join_lines(struct metric_buffer *joined, struct metric_span line, struct metric_span *rest,
                       unsigned *number)
{
    metric_buffer_clear(joined);
    for (;;) {
        struct metric_span trimmed = metric_span_trim(line);
        size_t length = (size_t)(trimmed.start - line.start) + trimmed.length;
        bool continues = trimmed.length && trimmed.start[trimmed.length - 1] == '\\';

        metric_buffer_add(joined, line.start, continues ? length - 1 : length);
        if (!continues || !metric_span_line(rest, &line))
            return;
        metric_buffer_add_text(joined, "\n");
        ++*number;
    }
}

/* Returns false if the definition is left out, and then reports why. */
static bool define_or_report(struct metric_derived *derived, const char *text, struct expr_place place,
                             const char *help)
{
    struct metric_error problem;

    if (define(derived, text, place, help, &problem) == 0)
        return true;
    if (derived->report)
        derived->report(derived->state, problem.text);
    return false;
}

int metric_derived_add_text(struct metric_derived *derived, const char *origin, const char *text,
                            struct metric_error *err)
{
    struct expr_place place = {metric_arena_strdup(&derived->arena, origin), 0, 1};
    struct metric_buffer joined = {0}, help = {0};
    struct metric_span rest = metric_span_of(text), line;
    int left_out = 0, rc = 0;

    if (rest.length > EXPR_LARGEST_FILE)
        return metric_fail(err, -EFBIG, "%s: more than the limit of %d bytes", origin, EXPR_LARGEST_FILE);
    while (rc == 0 && metric_span_line(&rest, &line)) {
        struct metric_span words = metric_span_trim(line);

        place.line++;
        if (metric_span_skip(&words, "#")) {
            metric_buffer_printf(&help, "%s%.*s", help.length ? "\n" : "", METRIC_SPAN_ARGS(metric_span_trim(words)));
            continue;
        }
        if (words.length) {
            struct expr_place start = place;

            join_lines(&joined, line, &rest, &place.line);
            if (derived->definitions.count == MOST_DEFINITIONS)
                rc = metricd_expr_fail(start, err, "more than the limit of %d derived metrics", MOST_DEFINITIONS);
            else if (!define_or_report(derived, metric_buffer_text(&joined), start, help.length ? help.bytes : NULL))
                left_out++;
        }
        metric_buffer_clear(&help);
    }
    metric_buffer_free(&joined);
    metric_buffer_free(&help);
    return rc < 0 ? rc : left_out;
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

    if (length == 0)
        return false;
    /* The file begins with a comment, and each of its definitions begins a line. */
    for (const char *at = strstr(ready_definitions + 1, name); at; at = strstr(at + 1, name))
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

/* Parsing statements: macros, expressions, rules and rulesets. pmie(5) has the grammar.
 *
 * The lexer gives the tokens of one statement at a time, so a mistake costs only its own statement, and a macro that
 * one statement defines is in force for the next. */
#include "engine.h"

#include <metric-private/hash.h>
#include <stdlib.h>

enum { MOST_STATEMENTS = 10000, MOST_TOKENS_IN_ALL = 500000 };

/* A macro that may have been meant to set the interval. */
struct doubtful_macro {
    const char *name;
    struct expr_place place;
    size_t statements_before;
    bool like_delta; /* in its name; or else it is a time */
};

struct doubtful_macros {
    size_t count, capacity;
    struct doubtful_macro *items;
};

struct statement_reader {
    struct metric_rules *rules;
    struct doubtful_macros *doubtful;
    struct expr_parser parser;
    struct statement statement;
    unsigned action_count;
    int64_t interval;
};

static bool has_webhook(const struct metric_action *action)
{
    return action && (action->kind == METRIC_WEBHOOK || has_webhook(action->first) || has_webhook(action->second));
}

/* Whether the bracket that opens here has an arrow within it. */
static bool brackets_rule(const struct expr_token *token)
{
    for (int depth = 0; token->kind != TOKEN_END; token++) {
        if (metricd_token_is(token, "("))
            depth++;
        else if (metricd_token_is(token, ")"))
            depth--;
        if (depth == 0 || metricd_token_is(token, "->"))
            return depth > 0;
    }
    return false;
}

static bool parse_arrow(struct statement_reader *reader, const struct metric_action **action)
{
    if (!metricd_parser_require(&reader->parser, "->"))
        return false;
    *action = parse_actions(&reader->parser, &reader->action_count);
    return *action != NULL;
}

/* `word -> actions`, if the word comes next. */
static bool parse_optional_arrow(struct statement_reader *reader, const char *word, const struct metric_action **action)
{
    return !metricd_parser_accept(&reader->parser, word) || parse_arrow(reader, action);
}

static bool is_edge(const struct expr_node *tree)
{
    while ((tree->op == OP_SOME || tree->op == OP_ALL) && tree->domain != OVER_SAMPLES)
        tree = tree->operands[0];
    return tree->op == OP_RISING || tree->op == OP_FALLING;
}

static bool parse_consequences(struct statement_reader *reader, struct clause *clause)
{
    struct expr_parser *parser = &reader->parser;
    const struct expr_node *tree = metricd_parser_demand(parser, clause->tree, true, "->");

    if (!tree)
        return false;
    if (metricd_parser_accept(parser, "for") && !parse_duration(parser, &clause->must_hold))
        return false;
    if (clause->must_hold && is_edge(tree))
        metricd_parser_fail(parser, tree->place, "a rise or a fall never lasts, so with \"for\" this would never fire");
    if (tree->width > 1)
        metricd_parser_fail(
            parser, tree->place,
            "a rule needs one truth, and this has one for each sample; use some_sample, all_sample or N%%_sample");
    if (tree->hosts_named && tree->host_count > 1)
        metricd_parser_fail(
            parser, tree->place,
            "a rule needs one truth, and this has one for each host; use some_host, all_host or N%%_host");
    if (!parse_arrow(reader, &clause->action) || !parse_optional_arrow(reader, "recovered", &clause->recovery))
        return false;
    clause->keeps_alerts = clause->must_hold || clause->recovery || has_webhook(clause->action);
    reader->statement.is_rule = true;
    return !parser->failed;
}

static bool parse_clause(struct statement_reader *reader, struct clause *clause, bool needs_action)
{
    struct expr_parser *parser = &reader->parser;

    if (brackets_rule(parser->at)) {
        parser->at++;
        bool parsed =
            metricd_parser_descend(parser) && parse_clause(reader, clause, true) && metricd_parser_require(parser, ")");
        parser->nesting--;
        return parsed;
    }
    clause->tree = metricd_parse_binary(parser, LEVEL_LOGIC);
    if (!clause->tree)
        return false;
    if (!reader->statement.widest || clause->tree->host_count > reader->statement.widest->host_count)
        reader->statement.widest = clause->tree;
    if (needs_action || metricd_token_is(parser->at, "->") || metricd_token_is(parser->at, "for"))
        return parse_consequences(reader, clause);
    return true;
}

static bool parse_body(struct statement_reader *reader)
{
    struct expr_parser *parser = &reader->parser;
    struct statement *statement = &reader->statement;
    const struct expr_token *first = parser->at;
    size_t most = 1;

    while (metricd_token_is(first, "("))
        first++;
    if (starts_action(first)) {
        statement->is_rule = true;
        statement->otherwise = parse_actions(parser, &reader->action_count);
        return statement->otherwise != NULL;
    }
    for (const struct expr_token *token = parser->at; token->kind != TOKEN_END; token++)
        if (metricd_token_is(token, "else"))
            most++;
    statement->clauses = metric_arena_alloc(&parser->pool->arena, most, sizeof *statement->clauses);

    bool is_set = metricd_parser_accept(parser, "ruleset");
    do {
        if (!parse_clause(reader, &statement->clauses[statement->count++], is_set))
            return false;
    } while (is_set && metricd_parser_accept(parser, "else"));
    if (!is_set)
        return true;
    return parse_optional_arrow(reader, "unknown", &statement->unknown) &&
           parse_optional_arrow(reader, "otherwise", &statement->otherwise);
}

static void add_unit(struct metric_buffer *text, const char *unit, int power)
{
    if (power)
        metric_buffer_printf(text, " %s%s^%d", power < 0 ? "/ " : "", unit, abs(power));
}

static void note_if_doubtful(struct statement_reader *reader, const struct expr_token *name,
                             const struct expr_node *value)
{
    struct metric_suggestion suggestion = {name->text};

    metric_suggestion_offer(&suggestion, "delta");
    bool like_delta = suggestion.best && suggestion.distance <= 1;
    if (like_delta || metric_units_same_dimension(value->type.units, (struct metric_units){.time = 1}))
        METRIC_PUSH(*reader->doubtful,
                    (struct doubtful_macro){name->text, name->place, reader->rules->statements.count, like_delta});
}

/* At the end of a file. One that holds only macros may be for the files after it. */
static void report_unused(struct metric_rules *rules, const struct doubtful_macros *doubtful)
{
    struct metric_error err;

    for (size_t i = 0; i < doubtful->count; i++) {
        const struct doubtful_macro *macro = &doubtful->items[i];

        if (macro->statements_before == rules->statements.count ||
            metricd_expr_macros_used(&rules->macros, macro->name))
            continue;
        if (macro->like_delta)
            metricd_expr_fail(macro->place, &err, "%s is a macro that this file never uses; did you mean delta?",
                              macro->name);
        else
            metricd_expr_fail(macro->place, &err,
                              "warning: %.100s is a macro that this file never uses; only delta sets the interval",
                              macro->name);
        if (macro->like_delta)
            rules->status.faults++;
        rules_report(rules, "%s", err.text);
    }
}

/* A constant is kept as text too, so that it can stand wherever a number can: @0..$n, or $share %_inst. */
static void define_macro(struct statement_reader *reader, const struct expr_token *name, struct expr_node *node)
{
    struct metric_buffer text = {0};
    union metric_datum value = {0};

    if (!fold_constant(&reader->parser, node, &value))
        return;
    note_if_doubtful(reader, name, node);
    if (node->type.type == METRIC_STRING) {
        metric_buffer_add_text(&text, value.s);
    } else if (node->truth) {
        metric_buffer_add_text(&text, value.u ? "true" : "false");
    } else {
        metric_buffer_add_datum(&text, METRIC_DOUBLE, value);
        add_unit(&text, "byte", node->type.units.space);
        add_unit(&text, "count", node->type.units.count);
        add_unit(&text, "sec", node->type.units.time);
    }
    metricd_expr_macros_define(&reader->rules->macros, name->text,
                               metric_arena_strdup(&reader->parser.pool->arena, metric_buffer_text(&text)));
    metric_buffer_free(&text);
}

static void parse_delta(struct statement_reader *reader)
{
    struct expr_parser *parser = &reader->parser;
    struct expr_place place = parser->at->place;
    int64_t interval = 0;

    if (parse_duration(parser, &interval) && interval < METRIC_MILLISECOND)
        metricd_parser_fail(parser, place, "delta must be at least 1 msec");
    if (!parser->failed)
        reader->interval = interval;
}

static uint64_t digest_tokens(const struct expr_token *token, int64_t interval)
{
    uint64_t hash = (uint64_t)interval;

    for (; token->kind != TOKEN_END; token++)
        hash = metricd_hash_text(token->text, expr_mix(hash, token->kind));
    return hash;
}

static void keep_statement(struct statement_reader *reader, const struct expr_token *first)
{
    struct metric_rules *rules = reader->rules;
    struct statement *statement = &reader->statement;

    if (!statement->name)
        statement->name = metric_arena_format(&rules->pool.arena, "expr_%zu", ++rules->unnamed_count);
    statement->place = first->place;
    statement->interval = reader->interval;
    statement->digest = digest_tokens(first, reader->interval);
    rules_add_statement(rules, statement);
}

static void parse_statement(struct statement_reader *reader)
{
    struct expr_parser *parser = &reader->parser;
    struct statement *statement = &reader->statement;
    const struct expr_token *first = parser->at;

    if ((first->kind == TOKEN_WORD || first->kind == TOKEN_QUOTED) && metricd_token_is(first + 1, "=")) {
        statement->name = first->text;
        parser->at += 2;
    }
    bool is_delta = statement->name && strcmp(statement->name, "delta") == 0;
    if (is_delta)
        parse_delta(reader);
    else
        parse_body(reader);
    if (parser->at->kind != TOKEN_END)
        metricd_parser_expected(parser, statement->is_rule || is_delta ? "\";\"" : "an operator, \"->\" or \";\"");
    if (parser->failed || is_delta)
        return;
    if (statement->name && !statement->is_rule && statement->clauses->tree->fixed)
        define_macro(reader, first, statement->clauses->tree);
    else
        keep_statement(reader, first);
}

static void pass_warning(void *rules, const char *text)
{
    rules_report(rules, "%s", text);
}

static struct expr_parser parser_for(struct metric_rules *rules, const struct expr_token *tokens,
                                     struct metric_error *err)
{
    return (struct expr_parser){
        .rules = true,
        .at = tokens,
        .pool = &rules->pool,
        .err = err,
        .term = parse_rule_term,
        .state = rules,
        .warn = pass_warning,
        .default_hosts = rules->default_hosts,
        .default_host_count = rules->setup.host_count,
        .find_host = rules_find_host,
    };
}

void rules_parse(struct metric_rules *rules, const char *origin, const char *text)
{
    struct expr_lexer lexer = {
        .rules = true,
        .arena = &rules->pool.arena,
        .macros = &rules->macros,
        .inputs = {text},
        .place = {metric_arena_strdup(&rules->pool.arena, origin), 1, 1},
    };
    int64_t interval = rules->setup.interval;
    struct doubtful_macros doubtful = {0};
    struct metric_error err;

    for (bool full = false; !full && !metricd_lexer_finished(&lexer);) {
        int rc = metricd_lexer_statement(&lexer, &err);
        struct statement_reader reader = {rules, &doubtful, parser_for(rules, lexer.tokens.items, &err),
                                          .interval = interval};

        if (rc == 0 && reader.parser.at->kind == TOKEN_END)
            continue;
        reader.parser.failed = rc < 0;
        rules->token_count += lexer.tokens.count;
        full = rules->token_count > MOST_TOKENS_IN_ALL || rules->statements.count == MOST_STATEMENTS;
        if (full)
            metricd_parser_fail(&reader.parser, reader.parser.at->place,
                                "the rules pass the limit of %d statements or %d words and signs", MOST_STATEMENTS,
                                MOST_TOKENS_IN_ALL);
        if (!reader.parser.failed)
            parse_statement(&reader);
        interval = reader.interval;
        if (reader.parser.failed) {
            rules->status.faults++;
            rules_report(rules, "%s", err.text);
        }
    }
    report_unused(rules, &doubtful);
    free(doubtful.items);
    metricd_lexer_free(&lexer);
}

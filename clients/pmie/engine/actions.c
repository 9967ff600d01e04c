/* Parsing actions, and the constant times that they and other statements have. */
#include "engine.h"

#define SYSLOG_NAMES

#include <stddef.h>
#include <strings.h>
#include <syslog.h>

enum { MOST_ACTIONS = 100, LONGEST_TAG = 48 };

static const char kinds[][8] = {[METRIC_PRINT] = "print",
                                [METRIC_SYSLOG] = "syslog",
                                [METRIC_SHELL] = "shell",
                                [METRIC_ALARM] = "alarm",
                                [METRIC_WEBHOOK] = "webhook"};

bool starts_action(const struct expr_token *token)
{
    for (size_t i = 0; i < METRIC_COUNT(kinds); i++)
        if (metricd_token_is(token, kinds[i]))
            return true;
    return metricd_token_is(token, "stomp");
}

bool fold_constant(struct expr_parser *parser, struct expr_node *node, union metric_datum *value)
{
    const struct expr_env env = {.rules = true};
    const struct expr_node *unknown;

    if (!node)
        return false;
    if (!node->fixed) {
        metricd_parser_fail(parser, node->place, "this must be a constant, such as 30 sec");
    } else if (metricd_expr_check(node, &env, &unknown, parser->err) < 0) {
        parser->failed = true;
    } else {
        metricd_expr_evaluate(node, &env);
        *value = node->rows->cells->datum;
        if (node->rows->cells->state != CELL_KNOWN)
            metricd_parser_fail(parser, node->place, "this constant has no value");
    }
    return !parser->failed;
}

bool parse_duration(struct expr_parser *parser, int64_t *duration)
{
    struct expr_place place = parser->at->place;
    struct expr_node *node = metricd_parse_binary(parser, LEVEL_ADD);
    union metric_datum seconds = {0};

    if (!fold_constant(parser, node, &seconds))
        return false;

    bool has_units_of_time = metric_units_same_dimension(node->type.units, (struct metric_units){.time = 1});
    if (node->type.type != METRIC_DOUBLE || !(node->type.bare || has_units_of_time))
        metricd_parser_fail(parser, place, "this must be a time, such as 30 sec");
    else if (!(seconds.d >= 0 && seconds.d <= 366 * 86400))
        metricd_parser_fail(parser, place, "a time must be from 0 to 366 days");
    else
        *duration = (int64_t)(seconds.d * METRIC_SECOND + 0.5);
    return !parser->failed;
}

static int find_code(const CODE *codes, struct metric_span name)
{
    for (; codes->c_name; codes++)
        if (strlen(codes->c_name) == name.length && strncasecmp(codes->c_name, name.start, name.length) == 0)
            return codes->c_val;
    return -1;
}

/* "warning", "local0.warning", or a number. Negative if it is none of them. */
static int find_priority(struct metric_span text)
{
    const char *dot = memchr(text.start, '.', text.length);
    struct metric_span level = text;
    int facility = LOG_DAEMON;
    uint64_t number;

    if (metric_span_u64(text, &number) && number <= (LOG_LOCAL7 | LOG_DEBUG))
        return number <= LOG_DEBUG ? LOG_DAEMON | (int)number : (int)number;
    if (dot) {
        size_t before_dot = (size_t)(dot - text.start);

        facility = find_code(facilitynames, (struct metric_span){text.start, before_dot});
        level = (struct metric_span){dot + 1, text.length - before_dot - 1};
    }

    int severity = find_code(prioritynames, level);
    if (facility < 0 || facility > LOG_LOCAL7 || severity < 0 || severity > LOG_DEBUG)
        return -1;
    return facility | severity;
}

/* Takes -p PRIORITY and -t TAG off the front of a string. */
static const char *take_syslog_options(struct expr_parser *parser, struct metric_action *action,
                                       const struct expr_token *token)
{
    struct metric_span rest = metric_span_of(token->text);

    for (bool taken = false;; taken = true) {
        struct metric_span after = rest, option = metric_span_word(&after, " \t");
        bool is_tag = metric_span_skip(&option, "-t");

        if (!is_tag && !metric_span_skip(&option, "-p"))
            return rest.start + (taken ? strspn(rest.start, " \t") : 0);
        struct metric_span value = option.length ? option : metric_span_word(&after, " \t");
        if (is_tag && (value.length == 0 || value.length > LONGEST_TAG))
            return metricd_parser_fail(parser, token->place, "-t needs a tag of at most %d characters", LONGEST_TAG);
        if (is_tag)
            action->tag = metric_arena_copy(&parser->pool->arena, value.start, value.length);
        else
            action->priority = find_priority(value);
        if (action->priority < 0)
            return metricd_parser_fail(parser, token->place,
                                       "\"%.*s\" is not a priority, such as warning or local0.err",
                                       METRIC_SPAN_ARGS(value));
        rest = after;
    }
}

static bool parse_strings(struct expr_parser *parser, struct metric_action *action)
{
    size_t count = 0;

    while (parser->at[count].kind == TOKEN_STRING)
        count++;
    const char **strings = metric_arena_alloc(&parser->pool->arena, count, sizeof *strings);
    action->strings = strings;
    for (; parser->at->kind == TOKEN_STRING && !parser->failed; parser->at++) {
        const char *text = parser->at->text;

        if (action->kind == METRIC_SYSLOG && action->string_count == 0)
            text = take_syslog_options(parser, action, parser->at);
        if (action->kind == METRIC_WEBHOOK && !action->url) {
            action->url = text;
            if (strncmp(text, "http://", 7) != 0 && strncmp(text, "https://", 8) != 0)
                metricd_parser_fail(parser, parser->at->place,
                                    "a webhook's first string is its URL: http://... or https://...");
        } else if (text && *text) {
            strings[action->string_count++] = text;
        }
    }
    if (count == 0)
        metricd_parser_expected(parser, "a string in double quotes");
    return !parser->failed;
}

static const struct metric_action *fail_unknown_action(struct expr_parser *parser)
{
    struct metric_suggestion suggestion = {parser->at->text};

    if (metricd_token_is(parser->at, "stomp"))
        return metricd_parser_fail(parser, parser->at->place,
                                   "the stomp action is not supported; use webhook or shell");
    for (size_t i = 0; i < METRIC_COUNT(kinds); i++)
        metric_suggestion_offer(&suggestion, kinds[i]);
    if (parser->at->kind == TOKEN_WORD && suggestion.best)
        return metricd_parser_fail(parser, parser->at->place, "there is no action %.60s; did you mean %s?",
                                   parser->at->text, suggestion.best);
    return metricd_parser_expected(parser, "an action: print, syslog, shell, alarm or webhook");
}

static const struct metric_action *parse_action(struct expr_parser *parser, unsigned *count)
{
    const struct expr_token *token = parser->at;
    size_t kind = 0;

    if (metricd_parser_accept(parser, "(")) {
        const struct metric_action *inner = metricd_parser_descend(parser) ? parse_actions(parser, count) : NULL;

        parser->nesting--;
        return inner && metricd_parser_require(parser, ")") ? inner : NULL;
    }
    while (kind < METRIC_COUNT(kinds) && !metricd_token_is(token, kinds[kind]))
        kind++;
    if (kind == METRIC_COUNT(kinds))
        return fail_unknown_action(parser);
    if (*count == MOST_ACTIONS)
        return metricd_parser_fail(parser, token->place, "this passes the limit of %d actions in a rule", MOST_ACTIONS);

    struct metric_action *action = metric_arena_alloc(&parser->pool->arena, 1, sizeof *action);
    *action = (struct metric_action){kind, .name = kinds[kind], .number = (*count)++, .tag = "pmie",
                                     .priority = LOG_DAEMON | LOG_INFO};
    parser->at++;
    bool has_holdoff =
        parser->at->kind == TOKEN_NUMBER || parser->at->kind == TOKEN_VARIABLE || metricd_token_is(parser->at, "(");
    if (has_holdoff && !parse_duration(parser, &action->holdoff))
        return NULL;
    if (!parse_strings(parser, action))
        return NULL;
    if (kind == METRIC_SHELL && message_has_name_in_arithmetic(action))
        return metricd_parser_fail(parser, token->place,
                                   "a name cannot be kept from being run within $(( )); take it out");
    return action;
}

const struct metric_action *parse_actions(struct expr_parser *parser, unsigned *count)
{
    const struct metric_action *action = parse_action(parser, count);

    while (action && (metricd_token_is(parser->at, "&") || metricd_token_is(parser->at, "|"))) {
        struct metric_action *pair = metric_arena_alloc(&parser->pool->arena, 1, sizeof *pair);

        pair->kind = metricd_token_is(parser->at++, "&") ? METRIC_BOTH : METRIC_FALLBACK;
        pair->first = action;
        pair->second = parse_action(parser, count);
        action = pair->second ? pair : NULL;
    }
    return action;
}

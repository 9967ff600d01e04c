/* PCP's pmlogger syntax: log mandatory on every 10 sec { kernel.all.load [ "1 minute" ], disk.dev } */
#include "lexer.h"
#include "settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

struct pcp_parser {
    struct settings *settings;
    const struct token *at, *end;
    struct metric_error *err;
};

static bool sees(const struct pcp_parser *parser, const char *word)
{
    return parser->at < parser->end && !parser->at->quoted && strcmp(parser->at->text, word) == 0;
}

static bool takes(struct pcp_parser *parser, const char *word)
{
    bool seen = sees(parser, word);

    parser->at += seen;
    return seen;
}

static int expected(const struct pcp_parser *parser, const char *what)
{
    if (parser->at == parser->end)
        return metric_fail(parser->err, -EINVAL, "%s: expected %s before the end", parser->at[-1].place, what);
    return metric_fail(parser->err, -EINVAL, "%s: expected %s, but found \"%s\"", parser->at->place, what,
                       parser->at->text);
}

static int parse_when(struct pcp_parser *parser, int64_t *interval)
{
    bool once = takes(parser, "once");

    *interval = once ? ONCE : USUAL_INTERVAL;
    if (once || takes(parser, "default"))
        return 0;
    takes(parser, "every");
    if (parser->at == parser->end || !isdigit((unsigned char)parser->at->text[0]))
        return expected(parser, "once, default, or an interval such as 10 sec");

    const struct token *number = parser->at++;
    const char *text = number->text;
    if (!isalpha((unsigned char)text[strlen(text) - 1])) {
        if (parser->at == parser->end || !isalpha((unsigned char)parser->at->text[0]))
            return expected(parser, "a unit such as sec");
        text = metric_arena_format(&parser->settings->arena, "%s %s", text, parser->at++->text);
    }
    if (metric_interval_parse(text, interval, parser->err) < 0 ||
        (*interval && check_interval(*interval, parser->err) < 0))
        return metric_wrap(parser->err, "%s", number->place);
    if (*interval == 0)
        *interval = ONCE;
    return 0;
}

static bool sees_access(const struct pcp_parser *parser)
{
    return sees(parser, "[") && parser->end - parser->at >= 3 && !parser->at[1].quoted &&
           strcmp(parser->at[1].text, "access") == 0;
}

static int parse_instances(struct pcp_parser *parser, struct rule *rule)
{
    size_t most = 0;

    while (parser->at + most < parser->end && (parser->at[most].quoted || parser->at[most].text[0] != ']'))
        most++;

    const char **names = metric_arena_alloc(&parser->settings->arena, most, sizeof *names);
    rule->selector.instances = names;
    while (!takes(parser, "]")) {
        if (takes(parser, ","))
            continue;
        if (parser->at == parser->end || (!parser->at->quoted && strchr("{}[", parser->at->text[0])))
            return expected(parser, "an instance or ]");
        if (!parser->at->quoted && strncmp(parser->at->text, "\u201c", 3) == 0)
            return expected(parser, "straight quotes");
        /* A process's name begins with its id, so the daemon can find those by itself. */
        bool is_number = !parser->at->quoted && metric_span_u64(metric_span_of(parser->at->text), &(uint64_t){0});
        if (is_number && !metric_name_within(rule->selector.name, "proc"))
            rule->by_number = true;
        names[rule->selector.instance_count++] = parser->at++->text;
    }
    return 0;
}

static int parse_metric(struct pcp_parser *parser, struct rule rule, const char *what)
{
    if (parser->at == parser->end || !(metric_name_valid(parser->at->text) || metric_name_is_glob(parser->at->text)))
        return expected(parser, what);
    rule.selector.name = parser->at->text;
    rule.place = parser->at++->place;
    if (!sees_access(parser) && takes(parser, "[") && parse_instances(parser, &rule) < 0)
        return parser->err->code;
    METRIC_PUSH(parser->settings->rules, rule);
    return 0;
}

static int parse_statement(struct pcp_parser *parser)
{
    struct rule rule = {0};

    takes(parser, "log");
    rule.mandatory = takes(parser, "mandatory");
    if (!rule.mandatory)
        takes(parser, "advisory");
    if (takes(parser, "off"))
        rule.state = RULE_OFF;
    else if (rule.mandatory && takes(parser, "maybe"))
        rule.state = RULE_MAYBE;
    else if (!takes(parser, "on"))
        return expected(parser, rule.mandatory ? "on, off or maybe" : "on or off");
    else if (parse_when(parser, &rule.interval) < 0)
        return parser->err->code;

    if (!takes(parser, "{"))
        return parse_metric(parser, rule, "a metric or {");
    while (!takes(parser, "}"))
        if (!takes(parser, ",") && parse_metric(parser, rule, "a metric or }") < 0)
            return parser->err->code;
    return 0;
}

int settings_parse_pcp(struct settings *settings, const char *path, const char *text, struct metric_error *err)
{
    struct tokens tokens = {0};
    int rc = lex(&tokens, path, text, &settings->arena, err);
    struct pcp_parser parser = {settings, tokens.items, tokens.count ? tokens.items + tokens.count : NULL, err};
    bool records = false;

    /* The [access] section says who may control a running logger. Nobody can. */
    while (rc == 0 && parser.at != parser.end && !sees_access(&parser))
        rc = parse_statement(&parser);
    free(tokens.items);
    for (size_t i = 0; i < settings->rules.count; i++)
        records = records || settings->rules.items[i].state == RULE_ON;
    return rc == 0 && !records ? metric_fail(err, -EINVAL, "%s: no statement turns logging on", path) : rc;
}

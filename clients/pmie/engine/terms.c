/* The operands and prefix operators of pmie's language. */
#include "engine.h"

#include <math.h>

static const struct prefix_operator {
    char word[14];
    enum expr_op op;
    enum level operand_level;
    bool takes_truth, gives_truth;
} prefixes[] = {
    {"!", OP_NOT, LEVEL_COMPARE, true, true},
    {"rising", OP_RISING, LEVEL_COMPARE, true, true},
    {"falling", OP_FALLING, LEVEL_COMPARE, true, true},
    {"match_inst", OP_MATCH, LEVEL_COMPARE, true, true},
    {"nomatch_inst", OP_MATCH, LEVEL_COMPARE, true, true},
    {"-", OP_NEGATE, LEVEL_TERM},
    {"rate", OP_RATE, LEVEL_TERM},
    {"instant", OP_INSTANT, LEVEL_TERM},
    /* A domain follows each of these. */
    {"some", OP_SOME, LEVEL_COMPARE, true, true},
    {"all", OP_ALL, LEVEL_COMPARE, true, true},
    {"", OP_SHARE, LEVEL_COMPARE, true, true},
    {"count", OP_COUNT_TRUE, LEVEL_COMPARE, true},
    {"sum", OP_SUM, LEVEL_TERM},
    {"avg", OP_AVERAGE, LEVEL_TERM},
    {"min", OP_MIN, LEVEL_TERM},
    {"max", OP_MAX, LEVEL_TERM},
};

static const char domains[][8] = {[OVER_INSTANCES] = "_inst", [OVER_HOSTS] = "_host", [OVER_SAMPLES] = "_sample"};

static const struct prefix_operator *find_prefix(const struct expr_token *token, enum expr_domain *domain)
{
    if (token->kind != TOKEN_WORD && token->kind != TOKEN_SIGN)
        return NULL;
    for (const struct prefix_operator *prefix = prefixes; prefix < prefixes + METRIC_COUNT(prefixes); prefix++) {
        struct metric_span rest = metric_span_of(token->text);

        if (!metric_span_skip(&rest, prefix->word))
            continue;
        if (prefix->op < OP_SUM && rest.length == 0)
            return prefix;
        for (*domain = 0; prefix->op >= OP_SUM && *domain < METRIC_COUNT(domains); ++*domain)
            if (metric_span_is(rest, domains[*domain]))
                return prefix;
    }
    return NULL;
}

static void leave_raw(struct expr_node *node, void *unused)
{
    (void)unused;
    node->raw = true;
}

static struct expr_node *parse_prefixed(struct expr_parser *parser, const struct prefix_operator *prefix,
                                        enum expr_domain domain)
{
    const struct expr_token *token = parser->at++;
    struct expr_node *node = metricd_parser_leaf(parser, prefix->op, token);

    node->truth = prefix->gives_truth;
    node->domain = domain;
    node->inverted = metricd_token_is(token, "nomatch_inst");
    if (prefix->op == OP_MATCH) {
        node->regex = metricd_parse_pattern(parser);
        if (!node->regex)
            return NULL;
    }

    struct expr_node *operand = metricd_parse_binary(parser, prefix->operand_level);
    if (!metricd_parser_attach(parser, node, metricd_parser_demand(parser, operand, prefix->takes_truth, token->text)))
        return NULL;
    if (prefix->op == OP_INSTANT)
        metricd_expr_walk(operand, leave_raw, NULL);
    if (prefix->op >= OP_SUM && domain == OVER_SAMPLES)
        node->width = 1;
    if (prefix->op >= OP_SUM && domain == OVER_HOSTS) {
        node->host_count = 0;
        node->hosts_named = false;
    }
    return node;
}

/* 75 %_sample */
static struct expr_node *parse_share(struct expr_parser *parser)
{
    struct expr_place place = parser->at->place;
    enum expr_domain domain;
    double percent;

    if (!metricd_parse_number(parser, &percent))
        return NULL;
    if (percent > 100)
        return metricd_parser_fail(parser, place, "a share is from 0 to 100 percent");
    parser->at++; /* the % */

    const struct prefix_operator *prefix = find_prefix(parser->at, &domain);
    if (!prefix || prefix->op != OP_SHARE)
        return metricd_parser_expected(parser, "%_inst, %_host or %_sample");

    struct expr_node *node = parse_prefixed(parser, prefix, domain);
    if (node)
        node->constant.d = percent;
    return node;
}

static bool parse_sample_number(struct expr_parser *parser, size_t *number)
{
    double value;

    if (!metricd_parse_number(parser, &value))
        return false;
    if (value >= EXPR_MOST_SAMPLES || value != floor(value))
        metricd_parser_fail(parser, parser->at[-1].place, "a sample's number is a whole number below the limit of %d",
                            EXPR_MOST_SAMPLES);
    else
        *number = (size_t)value;
    return !parser->failed;
}

static struct expr_node *parse_samples(struct expr_parser *parser, struct expr_node *reading)
{
    const struct expr_token *token = parser->at++;
    size_t first = 0, last = 0;

    if (!parse_sample_number(parser, &first))
        return NULL;
    last = first;
    if (metricd_parser_accept(parser, "..") && !parse_sample_number(parser, &last))
        return NULL;
    if (last < first)
        return metricd_parser_fail(parser, token->place, "samples go from the newer to the older: @%zu..%zu", last,
                                   first);
    if (last == 0)
        return reading;

    struct expr_node *node = metricd_parser_unary(parser, OP_HISTORY, token, reading);
    node->place = reading->place;
    node->skipped = first;
    node->width = last - first + 1;
    return node;
}

/* How many `mark NAME` pairs come next. */
static size_t count_marked(struct expr_parser *parser, const char *mark, const char *what)
{
    size_t count = 0;

    for (const struct expr_token *token = parser->at; metricd_token_is(token, mark); token += 2, count++)
        if (token[1].kind != TOKEN_WORD && token[1].kind != TOKEN_QUOTED) {
            parser->at = token + 1;
            metricd_parser_expected(parser, what);
            return 0;
        }
    return count;
}

static bool parse_hosts(struct expr_parser *parser, struct expr_node *metric)
{
    size_t count = count_marked(parser, ":", "a host, as a word or in single quotes");
    uint32_t *hosts = metric_arena_alloc(&parser->pool->arena, count, sizeof *hosts);
    struct metric_error cause;

    metric->hosts_named = count > 0;
    metric->hosts = count ? hosts : parser->default_hosts;
    metric->host_count = count ? count : parser->default_host_count;
    for (size_t i = 0; i < count && !parser->failed; i++, parser->at += 2)
        if (parser->find_host(parser->state, parser->at[1].text, &hosts[i], &cause) < 0)
            metricd_parser_fail(parser, parser->at[1].place, "%s", cause.text);
    return !parser->failed;
}

static struct expr_node *parse_metric(struct expr_parser *parser)
{
    const struct expr_token *token = parser->at;
    struct expr_node *metric = metricd_parse_name(parser, OP_METRIC);

    if (!metric || !parse_hosts(parser, metric))
        return NULL;
    metric->instance_count = count_marked(parser, "#", "an instance, as a word or in single quotes");
    metric->instances = metric_arena_alloc(&parser->pool->arena, metric->instance_count, sizeof *metric->instances);
    for (size_t i = 0; i < metric->instance_count; i++, parser->at += 2)
        metric->instances[i] = parser->at[1].text;
    if (parser->failed)
        return NULL;

    struct expr_node *reading = metricd_parser_unary(parser, OP_READING, token, metric);
    return metricd_token_is(parser->at, "@") ? parse_samples(parser, reading) : reading;
}

static struct expr_node *parse_variable(struct expr_parser *parser)
{
    static const char clocks[][12] = {
        [CLOCK_MINUTE] = "minute", [CLOCK_HOUR] = "hour",           [CLOCK_DAY] = "day",    [CLOCK_MONTH] = "month",
        [CLOCK_YEAR] = "year",     [CLOCK_WEEKDAY] = "day_of_week", [CLOCK_DELTA] = "delta"};
    const struct expr_token *token = parser->at++;

    for (size_t i = 0; i < METRIC_COUNT(clocks); i++)
        if (strcmp(token->text, clocks[i]) == 0) {
            struct expr_node *node = metricd_parser_leaf(parser, OP_CLOCK, token);

            node->constant.u = i;
            return node;
        }
    return metricd_parser_fail(parser, token->place, "no macro called $%.255s has been defined", token->text);
}

static struct expr_node *parse_truth(struct expr_parser *parser)
{
    struct expr_node *node = metricd_parser_leaf(parser, OP_CONSTANT, parser->at);

    node->truth = true;
    node->type = (struct expr_type){METRIC_U32, METRIC_DISCRETE};
    node->constant.u = metricd_token_is(parser->at++, "true");
    return node;
}

struct expr_node *parse_rule_term(struct expr_parser *parser)
{
    const struct expr_token *token = parser->at;
    enum expr_domain domain = OVER_INSTANCES;
    const struct prefix_operator *prefix = find_prefix(token, &domain);

    if (prefix && prefix->op != OP_SHARE)
        return parse_prefixed(parser, prefix, domain);
    if (token->kind == TOKEN_NUMBER && metricd_token_is(token + 1, "%"))
        return parse_share(parser);
    if (token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING)
        return metricd_parse_constant(parser);
    if (token->kind == TOKEN_VARIABLE)
        return parse_variable(parser);
    if (metricd_token_is(token, "true") || metricd_token_is(token, "false"))
        return parse_truth(parser);
    if (metricd_token_is(token, "percentile") && metricd_token_is(token + 1, "(")) {
        parser->at += 2;
        return metricd_parse_percentile(parser, token, metricd_parse_binary(parser, LEVEL_TERM));
    }
    if (!metricd_parser_accept(parser, "("))
        return parse_metric(parser);

    struct expr_node *node = metricd_parse_binary(parser, LEVEL_LOGIC);
    if (!node || !metricd_parser_require(parser, ")"))
        return NULL;
    node->grouped = true;
    return node;
}

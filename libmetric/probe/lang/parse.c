/* Declarations, and the parser's small steps. The parser is recursive descent over the tokens that preprocess()
 * gives. It never backs up, and the first mistake ends it. */
#include "tokens.h"

enum { MAX_DECLARATIONS = 10000 };

static const char *const keywords[] = {"probe",    "global", "private", "function", "if",    "else",
                                       "while",    "for",    "foreach", "in",       "limit", "break",
                                       "continue", "next",   "return",  "delete",   "try",   "catch"};

bool parser_take(struct script_parser *parser, const char *text)
{
    bool found = token_is(parser->token, text);

    if (found)
        parser->token++;
    return found;
}

void parser_reject(struct script_parser *parser, const char *expected)
{
    const struct script_token *token = parser->token;

    if (token->kind == TOKEN_END)
        fail_at(parser->program, token->where, "expected %s, but the script ends", expected);
    fail_at(parser->program, token->where, "expected %s, not %s\"%.60s\"", expected,
            token->kind == TOKEN_STRING ? "the string " : "", token->text);
}

void parser_expect(struct script_parser *parser, const char *text)
{
    if (!parser_take(parser, text))
        parser_reject(parser, FORMAT(parser->program, "\"%s\"", text));
}

static bool is_keyword(const struct script_token *token)
{
    for (size_t i = 0; i < METRIC_COUNT(keywords); i++)
        if (token_is(token, keywords[i]))
            return true;
    return false;
}

const char *parser_name(struct script_parser *parser, const char *expected)
{
    bool plain = parser->token->kind == TOKEN_NAME && !strpbrk(parser->token->text, "$@");

    if (!plain || is_keyword(parser->token))
        parser_reject(parser, expected);

    const char *name = parser->token->text;
    parser->token++;
    return name;
}

void parser_nest(struct script_parser *parser)
{
    parser->depth++;
    if (parser->depth > MAX_DEPTH)
        fail_at(parser->program, parser->token->where, "this nests more than %d deep", MAX_DEPTH);
}

static enum type parse_type(struct script_parser *parser)
{
    if (!parser_take(parser, ":"))
        return TYPE_UNKNOWN;
    if (parser_take(parser, "long"))
        return TYPE_LONG;
    if (!parser_take(parser, "string"))
        parser_reject(parser, "long or string");
    return TYPE_STRING;
}

static void parse_global(struct script_parser *parser, bool private)
{
    struct program *program = parser->program;
    struct variable *global = NEW(program, struct variable);

    *global = (struct variable){.where = parser->token->where, .global = true, .private = private, .keys = -1};
    global->name = parser_name(parser, "the name of a global");
    for (size_t i = 0; i < program->globals.count; i++) {
        const struct variable *other = program->globals.items[i];

        if (other->where.source == global->where.source && strcmp(other->name, global->name) == 0)
            fail_at(program, global->where, "%s is already a global, from line %u", other->name, other->where.line);
    }
    global->array.wraps = parser_take(parser, "%");
    if (parser_take(parser, "[")) {
        struct node *size = parse_literal(parser);

        if (size->kind != NODE_NUMBER || size->number < 1 || size->number > METRIC_MAX_INSTANCES)
            fail_at(program, size->where, "an array's size is a number from 1 to %d", METRIC_MAX_INSTANCES);
        global->array.limit = (size_t)size->number;
        parser_expect(parser, "]");
    } else if (!global->array.wraps && parser_take(parser, "=")) {
        global->initial = parse_literal(parser);
        global->type = global->initial->kind == NODE_NUMBER ? TYPE_LONG : TYPE_STRING;
        global->keys = 0;
    }
    APPEND(program, program->globals, global);
}

static void parse_parameter(struct script_parser *parser, struct script_function *function)
{
    struct variable *parameter = NEW(parser->program, struct variable);

    *parameter = (struct variable){.where = parser->token->where, .written = true, .slot = function->parameters++};
    parameter->name = parser_name(parser, "the name of a parameter");
    parameter->type = parse_type(parser);
    if (function->parameters > MAX_ARGUMENTS)
        fail_at(parser->program, parameter->where, "there can be at most %d parameters", MAX_ARGUMENTS);
    for (size_t i = 0; i < parameter->slot; i++)
        if (strcmp(function->scope.locals.items[i]->name, parameter->name) == 0)
            fail_at(parser->program, parameter->where, "there is already a parameter %s", parameter->name);
    APPEND(parser->program, function->scope.locals, parameter);
}

static bool gives_value(const struct node *node, const void *unused)
{
    (void)unused;
    return node->kind == NODE_RETURN && node->a;
}

static void parse_function(struct script_parser *parser, bool private)
{
    struct program *program = parser->program;
    struct script_function *function = NEW(program, struct script_function);

    *function = (struct script_function){.where = parser->token->where, .private = private};
    function->name = parser_name(parser, "the name of a function");
    function->type = parse_type(parser);
    parser_expect(parser, "(");
    if (!parser_take(parser, ")")) {
        do
            parse_parameter(parser, function);
        while (parser_take(parser, ","));
        parser_expect(parser, ")");
    }
    function->body = parse_block(parser);
    function->returns_value = function->type || node_any(function->body, gives_value, NULL);
    for (size_t i = 0; i < program->functions.count; i++) {
        const struct script_function *other = program->functions.items[i];

        if (other->where.source == function->where.source && other->parameters == function->parameters &&
            strcmp(other->name, function->name) == 0)
            fail_at(program, function->where, "%s is already a function, from line %u", other->name, other->where.line);
    }
    APPEND(program, program->functions, function);
}

static void parse_probe(struct script_parser *parser)
{
    struct program *program = parser->program;
    struct probe_block *probe = NEW(program, struct probe_block);

    probe->where = parser->token->where;
    probe->points = parse_points(parser);
    probe->epilogue = parser_take(parser, "+=");
    if (probe->epilogue || parser_take(parser, "=")) {
        probe->names = probe->points;
        probe->points = parse_points(parser);
    }
    probe->body = parse_block(parser);
    if (probe->names.count)
        APPEND(program, program->aliases, probe);
    else
        APPEND(program, program->probes, probe);
}

static struct script_parser parser_of(struct program *program, const char *name, enum origin origin, const char *text)
{
    struct script_file *source = NEW(program, struct script_file);

    *source = (struct script_file){name, origin, origin == FROM_SCRIPT};
    return (struct script_parser){program, preprocess(program, tokenize(program, source, text)).items};
}

void parse_file(struct program *program, const char *name, enum origin origin, const char *text)
{
    struct script_parser parser = parser_of(program, name, origin, text);

    while (parser.token->kind != TOKEN_END) {
        bool private = parser_take(&parser, "private");

        if (parser_take(&parser, "function")) {
            parse_function(&parser, private);
        } else if (parser_take(&parser, "global") || private) {
            do
                parse_global(&parser, private);
            while (program->globals.count <= MAX_DECLARATIONS && parser_take(&parser, ","));
        } else if (parser_take(&parser, "probe")) {
            parse_probe(&parser);
        } else if (!parser_take(&parser, ";")) {
            parser_reject(&parser, "probe, global or function");
        }
        if (program->globals.count + program->functions.count + program->aliases.count > MAX_DECLARATIONS)
            fail_at(program, parser.token->where, "there are more than %d declarations", MAX_DECLARATIONS);
    }
}

struct node *parse_statements(struct program *program, const char *text)
{
    struct script_parser parser = parser_of(program, "<tapset>", FROM_ENGINE, FORMAT(program, "{%s}", text));

    return parse_block(&parser);
}

struct probe_block *parse_probe_points(struct program *program, const char *text)
{
    struct script_parser parser = parser_of(program, "<point>", FROM_SCRIPT, text);
    struct probe_block *probe = NEW(program, struct probe_block);

    probe->points = parse_points(&parser);
    if (parser.token->kind != TOKEN_END)
        parser_reject(&parser, "the end of the probe point");
    return probe;
}

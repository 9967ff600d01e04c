/* Lowering calls: of the script's functions, of the built-in ones, and of print and its relatives. */
#include "compile.h"

enum { MAX_CALL_DEPTH = 32 };

static const struct builtin *const builtin_tables[] = {system_builtins, text_builtins};

static const struct builtin *find_builtin(const char *name)
{
    for (size_t i = 0; i < METRIC_COUNT(builtin_tables); i++)
        for (const struct builtin *builtin = builtin_tables[i]; builtin->name; builtin++)
            if (strcmp(builtin->name, name) == 0)
                return builtin;
    return NULL;
}

static struct script_function *find_function(const struct program *program, const char *prefix, const struct node *call,
                                             struct where user)
{
    struct script_function *best = NULL;
    size_t length = strlen(prefix);
    int best_rank = 0;

    for (size_t i = 0; i < program->functions.count; i++) {
        struct script_function *function = program->functions.items[i];

        if (function->parameters != call->list.count || strncmp(function->name, prefix, length) != 0 ||
            strcmp(function->name + length, call->name) != 0)
            continue;
        int rank = visibility(function->where, function->private, user);

        if (rank > best_rank) {
            best = function;
            best_rank = rank;
        }
    }
    return best;
}

/* The built-in tapset has other forms of some functions for BPF, and for the moment when a process is forked. */
static struct script_function *choose_function(struct lowering *lowering, const struct node *call)
{
    const struct program *program = lowering->program;
    struct script_function *plain = find_function(program, "", call, call->where);

    if (plain && plain->where.source->origin != FROM_ENGINE)
        return plain;

    struct where engine = {&(struct script_file){.origin = FROM_ENGINE}};
    struct script_function *forked = find_function(program, "__fork_", call, engine);
    struct script_function *captured = find_function(program, "__bpf_", call, engine);
    bool bpf = site_uses_bpf(lowering->site);

    if (forked || captured)
        ++*lowering->context_uses;
    if (bpf && forked && lowering->site->kind == SITE_FORK)
        return forked;
    return bpf && captured ? captured : plain;
}

static struct node *with_arguments(struct lowering *lowering, enum node_kind kind, const struct node *call,
                                   size_t first)
{
    struct node *made = node_new(lowering->program, kind, blamed(lowering, call), NULL, NULL);

    made->name = call->name;
    for (size_t i = first; i < call->list.count; i++) {
        struct node *argument = lower(lowering, call->list.items[i]);

        APPEND(lowering->program, made->list, argument);
    }
    return made;
}

/* A function's body is lowered anew for each call, since it may read the site's variables. One that turns out not to
 * is kept for all calls. */
static struct lowered_function *instantiate(struct lowering *lowering, struct script_function *function,
                                            const struct node *call)
{
    size_t uses = *lowering->context_uses;
    size_t depth = 0;

    if (function->shared)
        return function->shared;
    for (struct lowered_function *caller = lowering->instance; caller; caller = caller->caller, depth++) {
        if (caller->function != function)
            continue;
        for (struct lowered_function *within = lowering->instance; within != caller->caller; within = within->caller)
            within->recursive = true;
        if (caller != lowering->instance)
            ++*lowering->context_uses;
        return caller;
    }
    if (depth == MAX_CALL_DEPTH)
        fail_at(lowering->program, call->where, "functions call each other more than %d deep", MAX_CALL_DEPTH);

    struct lowered_function *instance = NEW(lowering->program, struct lowered_function);
    struct lowering inner = *lowering;

    *instance = (struct lowered_function){function, .caller = lowering->instance};
    inner.scope = &function->scope;
    inner.instance = instance;
    inner.blame = call->where;
    inner.loops = 0;
    for (size_t i = 0; i < function->scope.locals.count; i++)
        function->scope.locals.items[i]->c_type = i < call->list.count ? call->list.items[i]->c_type : NULL;
    instance->body = lower(&inner, function->body);
    instance->shared = *lowering->context_uses == uses;
    /* The tapset's errors are blamed on each call, so its functions are not kept. */
    if (instance->shared && function->where.source->origin != FROM_ENGINE)
        function->shared = instance;
    function->where.source->used = true;
    APPEND(lowering->program, lowering->script->instances, instance);
    return instance;
}

struct node *node_print(struct program *program, struct where where, const char *format, struct node *argument)
{
    struct node *node = node_new(program, NODE_PRINT, where, NULL, NULL);

    node->format = format_parse(program, where, metric_span_of(format));
    node->to_string = true;
    APPEND(program, node->list, argument);
    return node;
}

struct node *node_builtin(struct program *program, const char *name, struct node *argument)
{
    struct node *node = node_new(program, NODE_BUILTIN, argument->where, NULL, NULL);

    node->builtin = find_builtin(name);
    APPEND(program, node->list, argument);
    return node;
}

static struct format *plain_format(struct program *program, size_t count, struct metric_span between, bool line)
{
    struct format *format = NEW(program, struct format);

    for (size_t i = 0; i < count; i++)
        APPEND(program, format->conversions,
               (struct conversion){i ? between : metric_span_of(""), 'v', .width = NOT_GIVEN, .precision = NOT_GIVEN});
    if (line)
        APPEND(program, format->conversions, (struct conversion){metric_span_of("\n")});
    return format;
}

static size_t count_values(const struct format *format)
{
    size_t count = 0;

    for (size_t i = 0; i < format->conversions.count; i++) {
        const struct conversion *conversion = &format->conversions.items[i];

        if (conversion->width == FROM_ARGUMENT)
            count++;
        if (conversion->precision == FROM_ARGUMENT)
            count++;
        if (conversion->letter)
            count++;
    }
    return count;
}

/* [s]print followed by nothing, ln, f, d or dln. NULL for another name. */
static struct node *lower_print(struct lowering *lowering, const struct node *call)
{
    struct program *program = lowering->program;
    struct metric_span name = metric_span_of(call->name);
    bool to_string = metric_span_skip(&name, "s");
    bool prints = metric_span_skip(&name, "print");
    bool formatted = metric_span_skip(&name, "f");
    bool delimited = !formatted && metric_span_skip(&name, "d");
    bool line = !formatted && metric_span_skip(&name, "ln");
    bool literal = formatted || delimited; /* the first argument is not a value */

    if (!prints || name.length)
        return NULL;
    if (literal && (!call->list.count || call->list.items[0]->kind != NODE_STRING))
        fail_at(program, blamed(lowering, call), "the first argument of %s must be a string in quotes", call->name);

    struct node *made = with_arguments(lowering, NODE_PRINT, call, literal);
    struct metric_span text = literal ? text_span(call->list.items[0]->text) : metric_span_of("");

    made->to_string = to_string;
    made->format = formatted ? format_parse(program, blamed(lowering, call->list.items[0]), text)
                             : plain_format(program, made->list.count, text, line);

    size_t wanted = count_values(made->format);
    if (wanted != made->list.count)
        fail_at(program, made->where, "the format takes %zu value%s, not %zu", wanted, wanted == 1 ? "" : "s",
                made->list.count);
    return made;
}

static _Noreturn void fail_unknown(struct lowering *lowering, const struct node *call)
{
    struct program *program = lowering->program;
    struct metric_suggestion suggestion = {call->name};
    const struct builtin *builtin = find_builtin(call->name);
    ssize_t parameters = builtin ? (ssize_t)strlen(builtin->signature) - 1 : -1;

    for (size_t i = 0; i < program->functions.count; i++) {
        const struct script_function *function = program->functions.items[i];

        if (!visibility(function->where, function->private, call->where))
            continue;
        metric_suggestion_offer(&suggestion, function->name);
        if (strcmp(function->name, call->name) == 0)
            parameters = (ssize_t)function->parameters;
    }
    if (parameters >= 0)
        fail_at(program, blamed(lowering, call), "%s takes %zd argument%s, not %zu", call->name, parameters,
                parameters == 1 ? "" : "s", call->list.count);
    for (size_t i = 0; i < METRIC_COUNT(builtin_tables); i++)
        for (builtin = builtin_tables[i]; builtin->name; builtin++)
            metric_suggestion_offer(&suggestion, builtin->name);
    metric_suggestion_offer(&suggestion, "printf");
    metric_suggestion_offer(&suggestion, "println");
    metric_suggestion_offer(&suggestion, "sprintf");
    suggest_intrinsics(&suggestion);
    fail_at(program, blamed(lowering, call), "there is no function %s%s", call->name, hint(program, &suggestion));
}

struct node *lower_call(struct lowering *lowering, const struct node *call)
{
    struct script_function *function = choose_function(lowering, call);
    const struct builtin *builtin = find_builtin(call->name);
    struct node *made;

    if (function) {
        made = with_arguments(lowering, NODE_CALL, call, 0);
        made->instance = instantiate(lowering, function, made);
        made->c_type = made->instance->c_type;
        return made;
    }
    if (builtin && strlen(builtin->signature) == call->list.count + 1) {
        made = with_arguments(lowering, NODE_BUILTIN, call, 0);
        made->builtin = builtin;
        if (strcmp(call->name, "system") == 0)
            lowering->script->spawns = true;
        if (strcmp(call->name, "usymname") == 0 || strcmp(call->name, "umodname") == 0)
            lowering->script->names_addresses = true;
        return made;
    }
    made = lower_print(lowering, call);
    if (!made)
        made = lower_intrinsic(lowering, call);
    if (!made)
        fail_unknown(lowering, call);
    return made;
}

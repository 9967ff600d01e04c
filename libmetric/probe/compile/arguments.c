/* Finding the globals that may hold the arguments of a process. In the agent they are metrics, and arguments often
 * hold passwords, so those must not reach every client.
 *
 * Arguments enter a script from cmdline_str(), or as text that it reads where they are passed or kept. From there we
 * follow every string through assignments, keys, calls and built-in functions, pass after pass until nothing changes.
 * The order of statements is ignored, so this errs on the side of caution. Numbers are not followed. */
#include "compile.h"

#include <assert.h>
#include <fnmatch.h>
#include <sys/syscall.h>

struct argument_trace {
    struct probe_script *script;
    struct script_function *function; /* NULL in a handler */
    enum probe_arguments in_machine;  /* in the text that matched(), tokenize() or a catch can give back */
    bool changed;
};

bool is_name_of_arguments(const char *name)
{
    return fnmatch("@(*argv*|*envp*|*environ|arg_start|env_start|*cmdline*|*command_line*)", name, FNM_EXTMATCH) == 0;
}

static bool is_given_arguments(const char *function)
{
    return fnmatch("*(_)@(main|libc_start_main*|?(f|do_|sys_)exec[lv]*|posix_spawn*|getopt*|?(libc_)system|*popen)",
                   function, FNM_EXTMATCH) == 0;
}

/* The path of the program that is to run is no secret. */
static bool is_path_of_exec(const struct site *site, const struct node *address)
{
    if (site->kind != SITE_SYSCALL || address->kind != NODE_REGISTER)
        return false;
    if (site->number == SYS_execve)
        return address->number == syscall_arguments[0];
    return site->number == SYS_execveat && address->number == syscall_arguments[1];
}

bool may_be_argument(const struct probe_script *script, const struct site *site, const struct node *what)
{
    if (what->kind != NODE_READ_TEXT || what->kernel || is_path_of_exec(site, what->a))
        return false;
    if (site->kind == SITE_SYSCALL && site->number == ANY_SYSCALL)
        return true;
    return script->names_argv || is_given_arguments(site->function);
}

static enum probe_arguments worse_of(enum probe_arguments a, enum probe_arguments b)
{
    return a > b ? a : b;
}

/* What is left once a string has been cut, joined or formatted. */
static enum probe_arguments reworked(enum probe_arguments arguments)
{
    return arguments == PROBE_NO_ARGUMENTS ? PROBE_NO_ARGUMENTS : PROBE_ANY_ARGUMENTS;
}

static void mark(struct argument_trace *trace, enum probe_arguments *place, enum probe_arguments arguments)
{
    if (arguments <= *place)
        return;
    *place = arguments;
    trace->changed = true;
}

static enum probe_arguments follow(struct argument_trace *trace, const struct node *node);

static enum probe_arguments follow_children(struct argument_trace *trace, const struct node *node)
{
    enum probe_arguments worst = PROBE_NO_ARGUMENTS;

    for (size_t i = 0; i < node_children(node); i++)
        worst = worse_of(worst, follow(trace, node_child(node, i)));
    return worst;
}

/* Only a write makes a row, so only that can put arguments into the keys. */
static void follow_written_keys(struct argument_trace *trace, const struct node *target)
{
    if (follow_children(trace, target) == PROBE_NO_ARGUMENTS || target->variable->arguments_in_keys)
        return;
    target->variable->arguments_in_keys = true;
    trace->changed = true;
}

static enum probe_arguments follow_assignment(struct argument_trace *trace, const struct node *node)
{
    struct variable *variable = node->a->variable;
    enum probe_arguments value = follow(trace, node->b);

    follow_written_keys(trace, node->a);
    if (node->op == OP_JOIN)
        value = reworked(worse_of(value, variable->arguments));
    mark(trace, &variable->arguments, value);
    return variable->arguments;
}

static enum probe_arguments follow_call(struct argument_trace *trace, const struct node *call)
{
    struct script_function *function = call->instance->function;
    bool is_built_in = function->where.source->origin == FROM_ENGINE;

    for (size_t i = 0; i < call->list.count; i++)
        mark(trace, &function->scope.locals.items[i]->arguments, follow(trace, call->list.items[i]));
    if (is_built_in && strcmp(function->name, "cmdline_str") == 0)
        return PROBE_COMMAND_LINE;
    if (is_built_in && strcmp(function->name, "__bpf___command_bytes") == 0)
        return PROBE_ANY_ARGUMENTS;
    return function->arguments;
}

static enum probe_arguments follow_builtin(struct argument_trace *trace, const struct node *call)
{
    const char *name = call->builtin->name;
    enum probe_arguments given = reworked(follow_children(trace, call));

    if (strcmp(name, "__command_bytes") == 0)
        return PROBE_ANY_ARGUMENTS;
    if (strcmp(name, "tokenize") == 0 || strcmp(name, "error") == 0)
        mark(trace, &trace->in_machine, given);
    if (strcmp(name, "tokenize") == 0 || strcmp(name, "matched") == 0)
        return trace->in_machine;
    return given;
}

static void bind_foreach(struct argument_trace *trace, const struct node *loop)
{
    const struct variable *array = loop->a->variable;

    if (loop->b)
        mark(trace, &loop->b->variable->arguments, array->arguments);
    for (size_t i = 0; array->arguments_in_keys && i < loop->list.count; i++)
        if (array->key_types[i] == TYPE_STRING)
            mark(trace, &loop->list.items[i]->variable->arguments, PROBE_ANY_ARGUMENTS);
}

static enum probe_arguments follow_any(struct argument_trace *trace, const struct node *node)
{
    switch (node->kind) {
    case NODE_VARIABLE:
    case NODE_ROW:
        follow_children(trace, node);
        return node->variable->arguments;
    case NODE_CAPTURED:
        return node->is_argument ? PROBE_ANY_ARGUMENTS : PROBE_NO_ARGUMENTS;
    case NODE_SAVED:
        return follow(trace, node->saved);
    case NODE_ASSIGN:
    case NODE_OBSERVE:
        return follow_assignment(trace, node);
    case NODE_CALL:
        return follow_call(trace, node);
    case NODE_BUILTIN:
        return follow_builtin(trace, node);
    case NODE_CHOICE:
    case NODE_FALLBACK:
        return follow_children(trace, node);
    case NODE_MATCH:
        mark(trace, &trace->in_machine, reworked(follow(trace, node->a)));
        return PROBE_NO_ARGUMENTS;
    case NODE_RETURN:
        assert(trace->function);
        mark(trace, &trace->function->arguments, follow(trace, node->a));
        return PROBE_NO_ARGUMENTS;
    case NODE_FOREACH:
        bind_foreach(trace, node);
        return follow_children(trace, node);
    case NODE_TRY:
        if (node->b)
            mark(trace, &node->b->variable->arguments, trace->in_machine);
        return follow_children(trace, node);
    default:
        return reworked(follow_children(trace, node));
    }
}

/* Marks what a tree writes to, and returns what its own value may hold. */
static enum probe_arguments follow(struct argument_trace *trace, const struct node *node)
{
    if (!node)
        return PROBE_NO_ARGUMENTS;

    enum probe_arguments arguments = follow_any(trace, node);
    if (node->type != TYPE_STRING)
        return PROBE_NO_ARGUMENTS;
    if (arguments != PROBE_NO_ARGUMENTS)
        trace->script->reads_arguments = true;
    return arguments;
}

void trace_arguments(struct probe_script *script)
{
    struct argument_trace trace = {script};

    do {
        trace.changed = false;
        trace.function = NULL;
        for (size_t i = 0; i < script->sites.count; i++)
            follow(&trace, script->sites.items[i]->body);
        for (size_t i = 0; i < script->instances.count; i++) {
            trace.function = script->instances.items[i]->function;
            follow(&trace, script->instances.items[i]->body);
        }
    } while (trace.changed);
}

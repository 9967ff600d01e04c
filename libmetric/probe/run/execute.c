/* Statements and calls. */
#include "script.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    FEW_LOCALS = 16,
    GRACE_STEPS = 1000,  /* for a catch block, once the steps have run out */
    MAX_STACK = 2 << 20, /* bytes, whatever the limit on nesting */
};

static void discard(struct machine *machine, const struct node *node)
{
    union value value = evaluate(machine, node);

    if (node->type == TYPE_STRING)
        text_drop(value.text);
}

bool loop_goes_on(struct machine *machine)
{
    bool broken = machine->flow == FLOW_BREAK;

    if (broken || machine->flow == FLOW_CONTINUE)
        machine->flow = FLOW_ON;
    return !broken && !machine->flow;
}

static void execute_for(struct machine *machine, const struct node *loop)
{
    if (loop->a)
        discard(machine, loop->a);
    while ((!loop->b || evaluate_number(machine, loop->b)) && !machine->flow) {
        execute(machine, loop->d);
        if (!loop_goes_on(machine))
            break;
        if (loop->c)
            discard(machine, loop->c);
    }
}

static void execute_try(struct machine *machine, const struct node *node)
{
    execute(machine, node->a);
    if (machine->flow != FLOW_ERROR)
        return;
    machine->flow = FLOW_ON;
    if (node->b)
        variable_set(machine, node->b, (union value){.text = text_new(machine->error, strlen(machine->error))});
    execute(machine, node->c);
}

static void execute_return(struct machine *machine, const struct node *node)
{
    union value value = node->a ? evaluate(machine, node->a) : (union value){0};

    if (!machine->flow) {
        machine->result = value;
        machine->flow = FLOW_RETURN;
    } else if (node->a) {
        value_drop(&value, node->a->type);
    }
}

void execute(struct machine *machine, const struct node *node)
{
    machine->steps_left--;
    if (machine->steps_left < 0) {
        machine_fail(machine, node, "the handler ran more than %" PRId64 " statements (MAXACTION)",
                     machine->step_limit);
        machine->steps_left = machine->overran ? 0 : GRACE_STEPS;
        machine->overran = true;
        return;
    }
    switch (node->kind) {
    case NODE_BLOCK:
        for (size_t i = 0; i < node->list.count && !machine->flow; i++)
            execute(machine, node->list.items[i]);
        break;
    case NODE_IF:
        node = evaluate_number(machine, node->a) ? node->b : node->c;
        if (node && !machine->flow)
            execute(machine, node);
        break;
    case NODE_FOR:
        execute_for(machine, node);
        break;
    case NODE_FOREACH:
        execute_foreach(machine, node);
        break;
    case NODE_BREAK:
        machine->flow = FLOW_BREAK;
        break;
    case NODE_CONTINUE:
        machine->flow = FLOW_CONTINUE;
        break;
    case NODE_NEXT:
        machine->flow = FLOW_NEXT;
        break;
    case NODE_RETURN:
        execute_return(machine, node);
        break;
    case NODE_DELETE:
        variable_delete(machine, node->a);
        break;
    case NODE_TRY:
        execute_try(machine, node);
        break;
    default:
        discard(machine, node);
    }
}

static union value *locals_new(const struct scope *scope, union value few[FEW_LOCALS])
{
    if (scope->locals.count > FEW_LOCALS)
        return metric_alloc(scope->locals.count, sizeof *few);
    for (size_t i = 0; i < scope->locals.count; i++)
        few[i] = (union value){0};
    return few;
}

static void locals_free(const struct scope *scope, union value *locals, const union value *few)
{
    for (size_t i = 0; i < scope->locals.count; i++)
        value_drop(&locals[i], scope->locals.items[i]->type);
    if (locals != few)
        free(locals);
}

union value call_function(struct machine *machine, const struct node *call)
{
    const struct script_function *function = call->instance->function;
    union value few[FEW_LOCALS];
    union value *locals = locals_new(&function->scope, few);
    union value *outer = machine->locals;
    union value result = {0};

    for (size_t i = 0; i < call->list.count; i++)
        locals[i] = evaluate(machine, call->list.items[i]);
    if (machine->nesting >= machine->limits->nesting ||
        machine->stack_top - (const char *)__builtin_frame_address(0) > MAX_STACK) {
        machine_fail(machine, call, "calls nest more than %" PRId64 " deep (%s)", machine->nesting,
                     machine->nesting < machine->limits->nesting ? "the stack is full" : "MAXNESTING");
        machine->overran = true;
    }
    if (!machine->flow) {
        machine->locals = locals;
        machine->nesting++;
        execute(machine, call->instance->body);
        machine->nesting--;
        machine->locals = outer;
    }
    if (machine->flow == FLOW_RETURN) {
        machine->flow = FLOW_ON;
        result = machine->result;
    }
    locals_free(&function->scope, locals, few);
    return result;
}

bool machine_run(struct machine *machine, struct probe_event *event, void (*work)(struct machine *machine, void *state),
                 void *state)
{
    const struct site *site = event->site;
    bool runs_once = site->kind == SITE_BEGIN || site->kind == SITE_END || site->kind == SITE_ERROR;
    union value few[FEW_LOCALS];
    union value *locals = locals_new(&site->scope, few);

    assert(!machine->event); /* no handler runs within another */
    machine->event = event;
    machine->locals = locals;
    machine->flow = FLOW_ON;
    machine->overran = false;
    machine->step_limit = machine->limits->steps * (runs_once ? 10 : 1);
    machine->steps_left = machine->step_limit;
    machine->stack_top = __builtin_frame_address(0);
    work(machine, state);
    locals_free(&site->scope, locals, few);
    machine->locals = NULL;
    machine->event = NULL;
    machine->groups = 0;
    return machine->flow != FLOW_ERROR;
}

void machine_free(struct machine *machine)
{
    metric_buffer_free(&machine->key);
    metric_buffer_free(&machine->scratch);
    text_drop(machine->subject);
    text_drop(machine->tokens);
}

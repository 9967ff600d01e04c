/* Capture plans. Under BPF a handler runs after its event, so the kernel must copy beforehand all that the handler
 * may read.
 *
 * We walk the handler in the order in which it runs, and keep for each local an expression in terms of the event
 * alone, if it has one (see symbolic.c). Each read of the probed program is rewritten in those terms and added to
 * the site's captures, and its node is replaced by one that takes the value from the event's record. A read that
 * cannot be rewritten needs ptrace. Leading tests of the event become the site's guard, with which the kernel drops
 * events that would do nothing. */
#include "bpf/source.h"
#include "compile.h"

enum { MAX_GUARDS = 8 };

struct planning {
    const struct probe_script *script;
    struct program *program;
    struct site *site;
    struct known known;
    unsigned uncertain; /* within something that may not be evaluated */
};

static void plan(struct planning *planning, struct node *node);

static bool is_context(const struct node *node)
{
    /* Every record has the pid and the tid anyway. */
    if (node->kind == NODE_TASK)
        return node->number != TASK_PID && node->number != TASK_TID;
    return node->kind >= NODE_REGISTER && node->kind <= NODE_READ_TEXT;
}

static bool is_read(const struct node *node, const void *unused)
{
    (void)unused;
    return node->kind == NODE_READ || node->kind == NODE_READ_TEXT;
}

static bool has_registers(const struct site *site)
{
    return site->kind == SITE_USER || site->kind == SITE_SYSCALL || site->kind == SITE_KERNEL ||
           site->kind == SITE_PERF;
}

/* Never true, but fails if the site cannot give this. */
static bool check_available(const struct node *node, const void *state)
{
    const struct planning *planning = state;
    const struct site *site = planning->site;
    bool kernel = (is_read(node, NULL) && node->kernel) || (node->kind == NODE_TASK && node->number == TASK_POINTER);

    if (node->kind == NODE_REGISTER && !has_registers(site))
        fail_at(planning->program, node->where, "there are no registers to read at %s", site->name);
    if ((kernel || is_read(node, NULL)) && !site_has_events(site))
        fail_at(planning->program, node->where, "there is no memory to read at %s, which runs in no probed program",
                site->name);
    if (kernel && site->traced)
        fail_with(planning->program, -EPERM, node->where,
                  "this reads the kernel, which ptrace cannot; BPF can, given root, or CAP_BPF and CAP_PERFMON");
    return false;
}

static void capture(struct planning *planning, struct node *node)
{
    struct site *site = planning->site;
    struct node *what = symbolic(planning->program, &planning->known, node);
    bool traceable = site->kind <= SITE_EXIT && !node->kernel;
    size_t position = 0;

    if (!what)
        fail_with(planning->program, traceable ? NEEDS_PTRACE : -EINVAL, node->where,
                  "this address depends on more than the event, so BPF cannot read it in time%s%s",
                  site->returns ? " (within @entry it can, at the entry)" : "", traceable ? "; only ptrace can" : "");
    node_any(what, check_available, planning);
    while (position < site->captures.count && !symbolic_equal(site->captures.items[position].what, what))
        position++;
    if (position == MAX_CAPTURES)
        fail_at(planning->program, node->where, "a handler can read at most %d values", MAX_CAPTURES);
    if (position == site->captures.count)
        APPEND(planning->program, site->captures, (struct capture){what});
    *node = (struct node){NODE_CAPTURED, .type = node->type, .where = node->where, .number = (int64_t)position,
                          .is_argument = may_be_argument(planning->script, site, what)};
}

static void set_local(const struct planning *planning, const struct node *target, struct node *value)
{
    if (target && !target->variable->global)
        planning->known.locals[target->variable->slot] = planning->uncertain ? NULL : value;
}

/* Never true, but forgets the locals that this sets. */
static bool forget(const struct node *node, const void *planning)
{
    if (node->kind == NODE_ASSIGN || node->kind == NODE_DELETE)
        set_local(planning, node->a, NULL);
    if (node->kind == NODE_FOREACH) {
        set_local(planning, node->b, NULL);
        for (size_t i = 0; i < node->list.count; i++)
            set_local(planning, node->list.items[i], NULL);
    }
    return false;
}

static void plan_assignment(struct planning *planning, struct node *node)
{
    struct node combined = {NODE_BINARY, node->op, .where = node->where, .a = node->a, .b = node->b};
    struct node *value = symbolic(planning->program, &planning->known, node->op ? &combined : node->b);

    plan(planning, node->a);
    plan(planning, node->b);
    set_local(planning, node->a, value);
}

static void plan_if(struct planning *planning, struct node *node)
{
    struct node *test = symbolic(planning->program, &planning->known, node->a);

    plan(planning, node->a);

    struct planning otherwise = *planning;
    size_t count = planning->known.count;

    otherwise.known.locals = metric_arena_alloc(&planning->program->arena, count + 1, sizeof(struct node *));
    memcpy(otherwise.known.locals, planning->known.locals, count * sizeof(struct node *));
    plan(planning, node->b);
    plan(&otherwise, node->c);
    for (size_t i = 0; i < count; i++)
        planning->known.locals[i] =
            symbolic_choice(planning->program, test, planning->known.locals[i], otherwise.known.locals[i]);
}

static void plan_call(struct planning *planning, struct node *call)
{
    struct lowered_function *instance = call->instance;
    struct planning inner = {planning->script, planning->program, planning->site,
                             known_new(planning->program, &instance->function->scope)};

    for (size_t i = 0; i < call->list.count; i++) {
        inner.known.locals[i] =
            instance->recursive ? NULL : symbolic(planning->program, &planning->known, call->list.items[i]);
        plan(planning, call->list.items[i]);
    }
    if (instance->shared || instance->visiting)
        return;
    instance->visiting = true;
    plan(&inner, instance->body);
    instance->visiting = false;
}

static void plan(struct planning *planning, struct node *node)
{
    if (!node)
        return;
    check_available(node, planning);
    if (is_context(node) && site_uses_bpf(planning->site)) {
        capture(planning, node);
    } else if (node->kind == NODE_ASSIGN) {
        plan_assignment(planning, node);
    } else if (node->kind == NODE_IF) {
        plan_if(planning, node);
    } else if (node->kind == NODE_CALL) {
        plan_call(planning, node);
    } else {
        /* The parts of these may run many times, or only half. */
        bool jumps = node->kind == NODE_FOR || node->kind == NODE_FOREACH || node->kind == NODE_TRY;
        bool skips = node->kind == NODE_CHOICE || node->op == OP_AND || node->op == OP_OR;

        planning->uncertain += skips;
        for (size_t i = 0; i < node_children(node); i++) {
            if (jumps && (i > 0 || node->kind != NODE_TRY))
                node_any(node, forget, planning);
            plan(planning, node_child(node, i));
        }
        planning->uncertain -= skips;
        if (jumps || node->kind == NODE_DELETE)
            node_any(node, forget, planning);
    }
}

/* Whether anything but the handler's own locals could tell that this ran. */
static bool acts(const struct node *node, const void *unused)
{
    switch (node->kind) {
    case NODE_ASSIGN:
    case NODE_OBSERVE:
    case NODE_DELETE:
        return node->a->variable->global;
    case NODE_CALL:
        return node->instance->recursive || node_any(node->instance->body, acts, unused);
    case NODE_BUILTIN:
        return node->builtin->nature == BUILTIN_ACTS;
    case NODE_PRINT:
        return !node->to_string;
    default:
        return node->kind == NODE_FOREACH || node->kind == NODE_STORE;
    }
}

static bool is_next(const struct node *node)
{
    return node->kind == NODE_NEXT ||
           (node->kind == NODE_BLOCK && node->list.count == 1 && is_next(node->list.items[0]));
}

/* What must be true for the handler to do anything from this statement on; or NULL. */
static struct node *condition_of(struct planning *planning, const struct node *statement, bool last)
{
    if (statement->kind != NODE_IF || statement->c || (!last && !is_next(statement->b)))
        return NULL;

    struct node *test = symbolic(planning->program, &planning->known, statement->a);
    return test && is_next(statement->b) ? node_unary(planning->program, OP_NOT, test) : test;
}

static void plan_body(struct planning *planning, bool guarding)
{
    struct site *site = planning->site;
    const struct nodes *statements = &site->body->list;

    for (size_t i = 0, guards = 0; i < statements->count; i++) {
        struct node *test = guarding ? condition_of(planning, statements->items[i], i + 1 == statements->count) : NULL;

        if (test) {
            node_any(test, check_available, planning);
            site->guard = site->guard ? node_binary(planning->program, OP_AND, site->guard, test) : test;
            guards++;
        }
        if (guarding && (guards == MAX_GUARDS || node_any(statements->items[i], acts, NULL)))
            guarding = false;
        plan(planning, statements->items[i]);
    }
}

static bool varies(const struct node *node, const void *unused)
{
    (void)unused;
    if (node->kind == NODE_BUILTIN)
        return node->builtin->nature != BUILTIN_OF_SITE;
    return node->kind == NODE_VARIABLE ? node->variable->global : node->kind > NODE_STRING;
}

/* Whether the handler comes to the same whenever it runs, and in whatever order with others. */
static bool does_nothing_but_count(const struct node *body)
{
    for (size_t i = 0; i < body->list.count; i++) {
        const struct node *statement = body->list.items[i];

        if (statement->kind != NODE_OBSERVE && statement->kind != NODE_ASSIGN)
            return false;
        if (statement->kind == NODE_ASSIGN && statement->a->variable->global && statement->op != OP_ADD)
            return false;
        for (size_t key = 0; key < statement->a->list.count; key++)
            if (node_any(statement->a->list.items[key], varies, NULL))
                return false;
        if (node_any(statement->b, varies, NULL))
            return false;
    }
    return true;
}

static void lay_out(struct site *site)
{
    uint32_t size = sizeof(struct ring_record);

    for (struct capture *item = site->captures.items; item < site->captures.items + site->captures.count; item++) {
        const struct node *what = item->what;
        bool name = what->kind == NODE_TASK && what->number == TASK_NAME;

        /* Text has room for a NUL too. */
        if (name)
            item->capacity = TASK_NAME_SIZE;
        else if (what->kind == NODE_READ_TEXT)
            item->capacity = (uint32_t)what->number + 1;
        item->offset = size;
        size += sizeof(int64_t) + (item->capacity + 7) / 8 * 8;
    }
    for (struct capture *item = site->captures.items; item < site->captures.items + site->captures.count; item++)
        if (node_any(item->what, is_read, NULL))
            item->fault_offset = size++;
    site->record_size = (size + 7) / 8 * 8;
}

void plan_captures(struct probe_script *script, struct site *site)
{
    struct program *program = &script->program;
    struct planning planning = {script, program, site, known_new(program, &site->scope)};
    bool bpf = site_uses_bpf(site);

    plan(&planning, site->frame);
    for (size_t i = 0; i < site->saves.count; i++)
        plan(&planning, site->saves.items[i]);
    /* A return that BPF dropped would look like one that was missed. */
    if (site->body)
        plan_body(&planning, bpf && (!site->paired || site->kind == SITE_SYSCALL));
    if (!bpf)
        return;
    lay_out(site);
    site->only_counts = site->body && !site->paired && does_nothing_but_count(site->body);
    if (site->record_size > MAX_RECORD)
        fail_at(program, site->where, "the handler reads more than %d bytes at %s", MAX_RECORD, site->point);
}

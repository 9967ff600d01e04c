/* Lowering statements and expressions, and binding their names. To lower a handler is to copy its tree for one site.
 * In the copy each name points to its variable or function, constants are worked out, and a branch that cannot be
 * taken is left out, so that it may mention variables which this site lacks. */
#include "compile.h"

enum { MAX_LOCALS = 1000 };

struct where blamed(const struct lowering *lowering, const struct node *node)
{
    return node->where.source->origin == FROM_ENGINE ? lowering->blame : node->where;
}

int visibility(struct where declared, bool private, struct where user)
{
    enum origin origin = declared.source->origin;

    if (declared.source == user.source || (origin == FROM_ENGINE && user.source->origin == FROM_ENGINE))
        return 3;
    /* A tapset does not see the script, and the built-in tapset sees neither. */
    if (private || origin < user.source->origin)
        return 0;
    return origin == FROM_ENGINE ? 1 : 2;
}

static struct variable *find_global(const struct program *program, const struct node *node)
{
    struct variable *best = NULL;
    int best_rank = 0;

    for (size_t i = 0; i < program->globals.count; i++) {
        struct variable *global = program->globals.items[i];
        int rank = strcmp(global->name, node->name) == 0 ? visibility(global->where, global->private, node->where) : 0;

        if (rank > best_rank) {
            best = global;
            best_rank = rank;
        }
    }
    return best;
}

static struct variable *find_variable(struct lowering *lowering, const struct node *node)
{
    struct scope *scope = lowering->scope;
    size_t parameters = lowering->instance ? lowering->instance->function->parameters : 0;
    struct variable *variable = find_global(lowering->program, node);

    /* Only a parameter hides a global. */
    size_t candidates = variable ? parameters : scope->locals.count;
    for (size_t i = 0; i < candidates; i++)
        if (strcmp(scope->locals.items[i]->name, node->name) == 0)
            return scope->locals.items[i];
    if (variable) {
        variable->used = true;
        variable->where.source->used = true;
        return variable;
    }
    if (scope->locals.count == MAX_LOCALS)
        fail_at(lowering->program, node->where, "there are more than %d local variables", MAX_LOCALS);
    variable = NEW(lowering->program, struct variable);
    *variable = (struct variable){node->name, node->where, .slot = scope->locals.count};
    APPEND(lowering->program, scope->locals, variable);
    return variable;
}

static struct node *copy(struct lowering *lowering, const struct node *node)
{
    struct node *made = node_new(lowering->program, node->kind, node->where, NULL, NULL);

    *made = *node;
    made->where = blamed(lowering, node);
    made->a = NULL;
    made->b = NULL;
    made->c = NULL;
    made->d = NULL;
    made->list = (struct nodes){0};
    return made;
}

enum variable_use {
    USE_READ = 1,
    USE_WRITE = 2,
    USE_SLICE = 4, /* a key may be * */
    USE_WHOLE = 8, /* an array may stand without keys */
};

static void check_key_count(struct program *program, const struct node *node, size_t keys)
{
    struct variable *variable = node->variable;

    if (!variable->global && keys)
        fail_at(program, node->where, "%s is used as an array, so it must be declared global", variable->name);
    if (variable->keys < 0 && keys == 0 && (variable->array.limit || variable->array.wraps))
        fail_at(program, node->where, "%s is an array, and needs keys", variable->name);
    if (variable->keys >= 0 && (size_t)variable->keys != keys)
        fail_at(program, node->where, "%s has %zu key%s here, but %d elsewhere", variable->name, keys,
                keys == 1 ? "" : "s", variable->keys);
    variable->keys = (int)keys;
}

static struct node *lower_variable(struct lowering *lowering, const struct node *node, unsigned use)
{
    struct node *made = copy(lowering, node);
    struct variable *variable = find_variable(lowering, node);

    if (use & USE_READ)
        variable->read = true;
    if (use & USE_WRITE)
        variable->written = true;
    made->variable = variable;
    made->c_type = variable->c_type;
    if (node->kind == NODE_ROW || !(use & USE_WHOLE))
        check_key_count(lowering->program, made, node->list.count);
    for (size_t i = 0; i < node->list.count; i++) {
        const struct node *key = node->list.items[i];

        if (key->kind == NODE_ANY && !(use & USE_SLICE))
            fail_at(lowering->program, key->where, "a key can be * only after in, delete and foreach");

        struct node *lowered = key->kind == NODE_ANY ? copy(lowering, key) : lower(lowering, key);
        APPEND(lowering->program, made->list, lowered);
    }
    return made;
}

static bool is_variable(const struct node *node)
{
    return node->kind == NODE_VARIABLE || node->kind == NODE_ROW;
}

/* A statement's value is not used, so x++ by itself does not count as reading x. */
static struct node *lower_assignment(struct lowering *lowering, const struct node *node, bool statement)
{
    if (!is_variable(node->a))
        return lower_store(lowering, node);

    struct node *made = copy(lowering, node);
    made->b = lower(lowering, node->b);
    made->a = lower_variable(lowering, node->a, USE_WRITE | (node->op && !statement ? USE_READ : 0));

    struct variable *variable = made->a->variable;
    if (node->kind == NODE_OBSERVE && !variable->global)
        fail_at(lowering->program, made->a->where, "%s is used as an aggregate, so it must be declared global",
                variable->name);
    if (node->op != OP_ADD || (made->b->kind == NODE_NUMBER && made->b->number < 0))
        variable->can_fall = true;
    if (!variable->global)
        variable->c_type = node->op ? NULL : made->b->c_type;
    return made;
}

static struct node *lower_statement(struct lowering *lowering, const struct node *node)
{
    if (!node)
        return NULL;
    return node->kind == NODE_ASSIGN ? lower_assignment(lowering, node, true) : lower(lowering, node);
}

static struct node *lower_statistic(struct lowering *lowering, const struct node *node)
{
    struct node *made = copy(lowering, node);

    made->a = lower_variable(lowering, node->a, USE_READ);

    struct shape *shape = &made->a->variable->shape;
    if (!made->a->variable->global)
        fail_at(lowering->program, made->a->where, "%s is not a global, so it is no aggregate", made->a->name);
    if (node->op == OP_HIST_LOG)
        shape->logarithmic = true;
    if (node->op != OP_HIST_LINEAR)
        return made;

    int64_t low = node->list.items[0]->number;
    int64_t high = node->list.items[1]->number;
    int64_t step = node->list.items[2]->number;
    if (step < 1 || high <= low || ((uint64_t)high - (uint64_t)low) / (uint64_t)step > MAX_LINEAR_BUCKETS)
        fail_at(lowering->program, made->where, "a histogram goes from low to high in at most %d steps",
                MAX_LINEAR_BUCKETS);
    if (shape->step && (shape->low != low || shape->high != high || shape->step != step))
        fail_at(lowering->program, made->where, "%s already has a linear histogram with other buckets", made->a->name);
    *shape = (struct shape){shape->logarithmic, low, high, step};
    return made;
}

static struct node *lower_operation(struct lowering *lowering, const struct node *node)
{
    struct node *a = lower(lowering, node->a);
    struct node *made;

    /* The other side may name a variable that @defined has just ruled out. */
    if (a->kind == NODE_NUMBER && node->op == (a->number ? OP_OR : OP_AND))
        return node_number(lowering->program, a->where, a->number != 0);
    made = node->b ? node_binary(lowering->program, node->op, a, lower(lowering, node->b))
                   : node_unary(lowering->program, node->op, a);
    made->where = blamed(lowering, node);
    return made;
}

static struct node *lower_branches(struct lowering *lowering, const struct node *node)
{
    struct node *(*branch)(struct lowering *, const struct node *) = node->kind == NODE_IF ? lower_statement : lower;
    struct node *made = copy(lowering, node);

    made->a = lower(lowering, node->a);
    if (made->a->kind == NODE_NUMBER) {
        const struct node *taken = made->a->number ? node->b : node->c;

        return taken ? branch(lowering, taken) : node_new(lowering->program, NODE_BLOCK, made->where, NULL, NULL);
    }
    made->b = branch(lowering, node->b);
    made->c = node->c ? branch(lowering, node->c) : NULL;
    return made;
}

static bool changes(const struct node *node, const void *array)
{
    return (node->kind == NODE_ASSIGN || node->kind == NODE_OBSERVE || node->kind == NODE_DELETE) &&
           node->a->variable == array;
}

static struct node *lower_loop(struct lowering *lowering, const struct node *node)
{
    struct node *made = copy(lowering, node);

    if (node->kind == NODE_FOR) {
        made->a = lower_statement(lowering, node->a);
        made->b = node->b ? lower(lowering, node->b) : NULL;
        made->c = lower_statement(lowering, node->c);
    } else {
        made->a = lower_variable(lowering, node->a, USE_READ | USE_SLICE | USE_WHOLE);
        check_key_count(lowering->program, made->a, node->list.count);
        made->b = node->b ? lower_variable(lowering, node->b, USE_READ | USE_WRITE) : NULL;
        made->c = node->c ? lower(lowering, node->c) : NULL;
        for (size_t i = 0; i < node->list.count; i++) {
            struct node *key = lower_variable(lowering, node->list.items[i], USE_READ | USE_WRITE);

            key->variable->can_fall = true;
            APPEND(lowering->program, made->list, key);
        }
    }
    lowering->loops++;
    made->d = lower_statement(lowering, node->d);
    lowering->loops--;
    if (node->kind == NODE_FOREACH && node_any(made->d, changes, made->a->variable))
        fail_at(lowering->program, made->where, "%s cannot change while this foreach goes through it", made->a->name);
    return made;
}

static struct node *lower_simple(struct lowering *lowering, const struct node *node)
{
    struct program *program = lowering->program;
    struct node *made = copy(lowering, node);

    if ((node->kind == NODE_BREAK || node->kind == NODE_CONTINUE) && !lowering->loops)
        fail_at(program, made->where, "there is no loop to %s", node->kind == NODE_BREAK ? "break" : "continue");
    if (node->kind == NODE_RETURN && !lowering->instance)
        fail_at(program, made->where, "return belongs in a function; next leaves a probe");
    if (node->kind == NODE_IN || node->kind == NODE_DELETE) {
        made->a = lower_variable(lowering, node->a, USE_SLICE | (node->kind == NODE_IN ? USE_READ : USE_WHOLE));
        if (node->kind == NODE_DELETE)
            made->a->variable->can_fall = true;
    } else if (node->kind == NODE_TRY) {
        made->a = lower(lowering, node->a);
        made->b = node->b ? lower_variable(lowering, node->b, USE_READ | USE_WRITE) : NULL;
        made->c = lower(lowering, node->c);
    } else if (node->a) {
        made->a = lower(lowering, node->a);
    }
    if (node->kind == NODE_MATCH) {
        /* The parsed tree keeps it, for all the sites. */
        if (!node->pattern)
            ((struct node *)node)->pattern = pattern_compile(lowering->script, node->b);
        made->pattern = node->pattern;
    }
    if (node->kind == NODE_RETURN && made->a)
        lowering->instance->c_type = made->a->c_type;
    for (size_t i = 0; i < node->list.count; i++) {
        struct node *statement = lower_statement(lowering, node->list.items[i]);

        APPEND(program, made->list, statement);
    }
    return made;
}

struct node *lower(struct lowering *lowering, const struct node *node)
{
    switch (node->kind) {
    case NODE_VARIABLE:
    case NODE_ROW:
        return lower_variable(lowering, node, USE_READ);
    case NODE_UNARY:
    case NODE_BINARY:
        return lower_operation(lowering, node);
    case NODE_CHOICE:
    case NODE_IF:
        return lower_branches(lowering, node);
    case NODE_ASSIGN:
    case NODE_OBSERVE:
        return lower_assignment(lowering, node, false);
    case NODE_CALL:
        return lower_call(lowering, node);
    case NODE_STATISTIC:
        return lower_statistic(lowering, node);
    case NODE_FOR:
    case NODE_FOREACH:
        return lower_loop(lowering, node);
    default:
        if (node->kind >= NODE_CONTEXT && node->kind <= NODE_STATIC)
            return lower_context(lowering, node);
        return lower_simple(lowering, node);
    }
}

static bool mentions(const struct node *node, const void *name)
{
    return node->kind == NODE_VARIABLE && strcmp(node->name, name) == 0;
}

static bool may_act(const struct node *node, const void *unused)
{
    (void)unused;
    return node->kind == NODE_CALL || node->kind == NODE_ASSIGN || node->kind == NODE_OBSERVE;
}

/* An alias offers many variables. Those that nothing uses are not worked out, and need not even exist. */
static bool is_needless(const struct program *program, const struct node *statement, const struct nodes *later)
{
    if (statement->kind != NODE_ASSIGN || statement->a->kind != NODE_VARIABLE || find_global(program, statement->a))
        return false;
    if (statement->where.source->origin != FROM_ENGINE && node_any(statement->b, may_act, NULL))
        return false;
    for (size_t i = 0; i < later->count; i++)
        if (node_any(later->items[i], mentions, statement->a->name))
            return false;
    return true;
}

static void keep_needed(struct probe_script *script, struct node *prologue, struct nodes *reversed)
{
    struct nodes statements = prologue->kind == NODE_BLOCK ? prologue->list : (struct nodes){&prologue, 1};

    for (size_t i = statements.count; i-- > 0;)
        if (script->listing || !is_needless(&script->program, statements.items[i], reversed))
            APPEND(&script->program, *reversed, statements.items[i]);
}

void lower_handler(struct probe_script *script, const struct handler *handler)
{
    struct program *program = &script->program;
    struct site *site = handler->site;
    size_t context_uses = 0;
    struct lowering lowering = {
        script, program, site, &site->scope, .blame = site->where, .context_uses = &context_uses};
    struct nodes reversed = {0}; /* from the last, since later statements decide which earlier ones are needed */

    for (size_t i = handler->after.count; i-- > 0;)
        APPEND(program, reversed, handler->after.items[i]);
    if (handler->body)
        APPEND(program, reversed, handler->body);
    for (size_t i = handler->before.count; i-- > 0;)
        keep_needed(script, handler->before.items[i], &reversed);
    if (site->prologue)
        keep_needed(script, parse_statements(program, site->prologue), &reversed);

    site->body = node_new(program, NODE_BLOCK, site->where, NULL, NULL);
    for (size_t i = reversed.count; i-- > 0;) {
        struct node *made = lower_statement(&lowering, reversed.items[i]);
        struct nodes statements = made->kind == NODE_BLOCK ? made->list : (struct nodes){&made, 1};

        for (size_t j = 0; j < statements.count; j++)
            APPEND(program, site->body->list, statements.items[j]);
    }
}

/* Context variables: from $p->items[2] to the reads that give it. Each step of such an expression is a place, which
 * is a C type and either an address or a value, both as trees. A member adds an offset to the address, and a
 * pointer's value becomes the address of what it points to. Only at the end is the place read, and cut to its size
 * and sign. */
#include "compile.h"

#include <sys/syscall.h>

enum { MAX_ANONYMOUS_DEPTH = 16, MAX_LISTED = 12 };

static struct c_place place_of(struct lowering *lowering, const struct node *node);

/* The nodes of a variable's place serve every mention of it, and each of those is changed later. */
static struct node *copy_tree(struct program *program, const struct node *node, struct where where)
{
    if (!node)
        return NULL;
    struct node *made = node_new(program, node->kind, where, NULL, NULL);

    *made = *node;
    made->where = where;
    if (node->kind >= NODE_REGISTER || node->kind == NODE_BINARY || node->kind == NODE_UNARY) {
        made->a = copy_tree(program, node->a, where);
        made->b = copy_tree(program, node->b, where);
    }
    return made;
}

struct node *place_value(struct program *program, struct c_place place, struct where where)
{
    const struct c_type *type = place.type;
    bool aggregate = type->kind >= C_ARRAY;
    unsigned bits = place.bits ? place.bits : (unsigned)type->size * 8;
    unsigned size = (place.bit_offset + bits + 7) / 8;
    struct node *value = copy_tree(program, place.address ? place.address : place.value, where);

    if (!value)
        fail_with(program, -ENOENT, where, "this was optimised out, and has no value here");

    bool fits = aggregate ? place.address != NULL : size > 0 && size <= sizeof(int64_t);
    if (!fits)
        fail_with(program, -ENOENT, where, "a value of type %s does not fit a number", type->name);
    if (aggregate) {
        value->c_type = c_pointer(program, type->kind == C_ARRAY ? type->target : type);
        return value;
    }
    if (place.address)
        value = node_read(program, value, size, type->kernel);
    if (place.bit_offset)
        value = node_binary(program, OP_RIGHT_UNSIGNED, value, node_number(program, where, place.bit_offset));
    value = node_extend(program, value, bits, type->is_signed);
    value->c_type = type->kind == C_POINTER ? type : NULL;
    return value;
}

struct c_place place_member(struct program *program, struct c_place whole, const struct c_member *member)
{
    struct c_place place = {member->type, .bits = member->bits};

    if (whole.address) {
        place.address = node_offset(program, whole.address, (int64_t)(member->bit_offset / 8));
        place.bit_offset = member->bit_offset % 8;
    } else if (whole.value && whole.bit_offset + member->bit_offset < 64) {
        place.value = whole.value;
        place.bit_offset = whole.bit_offset + (unsigned)member->bit_offset;
    }
    return place;
}

static bool find_member(struct program *program, struct c_place *place, struct metric_suggestion *wanted, int depth)
{
    struct c_members members = place->type->members(program, place->type);

    for (const struct c_member *member = members.items; member < members.items + members.count; member++) {
        if (member->name && strcmp(member->name, wanted->wanted) != 0) {
            metric_suggestion_offer(wanted, member->name);
            continue;
        }
        struct c_place inner = place_member(program, *place, member);
        bool found = member->name != NULL;

        /* The members of an anonymous struct or union count as those of the outer one. */
        if (!found && inner.type->members && depth < MAX_ANONYMOUS_DEPTH)
            found = find_member(program, &inner, wanted, depth + 1);
        if (found) {
            *place = inner;
            return true;
        }
    }
    return false;
}

static struct c_place member_of(struct lowering *lowering, const struct node *node)
{
    struct program *program = lowering->program;
    struct where where = blamed(lowering, node);
    struct c_place place = place_of(lowering, node->a);
    struct metric_suggestion suggestion = {node->name};

    if (place.type->kind == C_POINTER || place.type->kind == C_ARRAY)
        place = (struct c_place){place.type->target, place_value(program, place, where)};
    if (!place.type->members)
        fail_with(program, -ENOENT, where, "%s has no members", place.type->name);
    if (!find_member(program, &place, &suggestion, 0))
        fail_with(program, -ENOENT, where, "%s has no member %s%s", place.type->name, node->name,
                  hint(program, &suggestion));
    return place;
}

static struct c_place element_of(struct lowering *lowering, const struct node *node)
{
    struct program *program = lowering->program;
    struct where where = blamed(lowering, node);
    struct c_place array = place_of(lowering, node->a);
    const struct c_type *element = array.type->target;

    if (!element || !element->size)
        fail_with(program, -ENOENT, where, "%s has no elements", array.type->name);

    struct node *offset = node_binary(program, OP_MULTIPLY, lower(lowering, node->b),
                                      node_number(program, where, (int64_t)element->size));
    return (struct c_place){element, node_binary(program, OP_ADD, place_value(program, array, where), offset)};
}

static struct c_place cast_of(struct lowering *lowering, const struct node *node)
{
    struct probe_script *script = lowering->script;
    struct where where = blamed(lowering, node);
    const char *module = node->b ? node->b->name : "";
    bool kernel = *module ? strncmp(module, "kernel", 6) == 0 : !lowering->site->image;

    if (*module == '<')
        fail_at(lowering->program, where, "types cannot come from headers, since nothing is compiled; name a program");

    const struct c_type *type;
    if (kernel)
        type = kernel_type(script, where, node->name);
    else if (*module)
        type = image_type(lowering->program, image_named(script, where, module), node->name);
    else
        type = image_type(lowering->program, lowering->site->image, node->name);
    if (!type)
        fail_with(lowering->program, -ENOENT, where, "%s has no type %s", kernel ? "the kernel" : "the program",
                  node->name);
    return (struct c_place){c_pointer(lowering->program, type), .value = lower(lowering, node->a)};
}

static const struct c_variable *find_variable(struct probe_script *script, struct site *site, const char *name)
{
    const struct c_variables *variables = site_variables(script, site);

    /* Inner scopes come last. */
    for (size_t i = variables->count; i-- > 0;)
        if (strcmp(variables->items[i].name, name) == 0)
            return &variables->items[i];
    return NULL;
}

static _Noreturn void fail_missing(struct lowering *lowering, const struct node *node)
{
    struct program *program = lowering->program;
    struct site *site = lowering->site;
    const struct c_variables *variables = site_variables(lowering->script, site);
    const char *names = "";

    if (strcmp(node->name, "return") == 0)
        fail_with(program, -ENOENT, blamed(lowering, node), "there is no $return at %s: %s", site->point,
                  site->returns ? "it gives no value that fits a register" : "it is not a .return probe");
    for (size_t i = 0; i < variables->count && i < MAX_LISTED; i++)
        names = FORMAT(program, "%s $%s", names, variables->items[i].name);

    const char *advice = "it has no variables";
    if (variables->count)
        advice = FORMAT(program, "there are%s%s", names, variables->count > MAX_LISTED ? " ..." : "");
    else if (site->image && !site->find_variables)
        advice = "the program has no debug information";
    fail_with(program, -ENOENT, blamed(lowering, node), "there is no $%s at %s; %s", node->name, site->point, advice);
}

/* A syscall gives its arguments back as it got them, unless it loads all the registers anew. */
static bool keeps_registers(const struct site *site)
{
    if (site->kind != SITE_SYSCALL || site->number == ANY_SYSCALL)
        return false;
    return site->number != SYS_execve && site->number != SYS_execveat && site->number != SYS_rt_sigreturn;
}

static bool is_register_alone(const struct node *node)
{
    return node->kind == NODE_REGISTER || (node->kind == NODE_EXTEND && is_register_alone(node->a));
}

/* Has the site's opener work out an expression, and keep it for the return. */
static struct node *at_entry(struct lowering *lowering, const struct node *expression, struct where where)
{
    struct site *site = lowering->site;
    struct lowering entry = {lowering->script, lowering->program, site->opener, .blame = where,
                             .context_uses = lowering->context_uses};

    if (!site->opener)
        fail_at(lowering->program, where, "@entry belongs in a .return probe");
    entry.scope = &site->opener->scope;

    struct node *value = lower(&entry, expression);
    if (keeps_registers(site) && is_register_alone(value))
        return value;

    struct node *saved = node_leaf(lowering->program, NODE_SAVED, where, (int64_t)site->opener->saves.count);
    saved->saved = value;
    saved->c_type = value->c_type;
    APPEND(lowering->program, site->opener->saves, value);
    return saved;
}

static struct c_place typed(struct lowering *lowering, struct node *value)
{
    if (!value->c_type)
        fail_with(lowering->program, -ENOENT, value->where, "this is not known to be a pointer; use @cast");
    return (struct c_place){value->c_type, .value = value};
}

static struct c_place variable_of(struct lowering *lowering, const struct node *node)
{
    struct site *site = lowering->site;
    struct where where = blamed(lowering, node);
    const struct c_variable *variable = find_variable(lowering->script, site, node->name);
    struct c_place place = variable ? variable->place : (struct c_place){0};

    if (node->kind == NODE_STATIC && node->b)
        fail_at(lowering->program, where, "@var reads only the file that is probed, so it takes no second argument");
    if (!variable && site->opener && node->kind == NODE_CONTEXT &&
        find_variable(lowering->script, site->opener, node->name)) {
        struct node *kept = at_entry(lowering, node, where);

        return (struct c_place){kept->c_type ? kept->c_type : c_integer(lowering->program, "long", 8, true),
                                .value = kept};
    }
    if (!place.type && site->image)
        place = image_variable(lowering->script, site, node->name);
    if (!place.type)
        fail_missing(lowering, node);
    if (!place.address && !place.value)
        fail_with(lowering->program, -ENOENT, where, "$%s was optimised out, and has no value at %s", node->name,
                  site->point);
    site->reads_variables = true;
    return place;
}

static struct c_place place_of(struct lowering *lowering, const struct node *node)
{
    bool is_named = node->kind == NODE_CONTEXT || node->kind == NODE_STATIC || node->kind == NODE_MEMBER;

    if (is_named && node->where.source->origin != FROM_ENGINE && is_name_of_arguments(node->name))
        lowering->script->names_argv = true;
    switch (node->kind) {
    case NODE_CONTEXT:
    case NODE_STATIC:
        return variable_of(lowering, node);
    case NODE_MEMBER:
        return member_of(lowering, node);
    case NODE_ELEMENT:
        return element_of(lowering, node);
    case NODE_CAST:
        return cast_of(lowering, node);
    default:
        return typed(lowering, lower(lowering, node));
    }
}

/* The roles that $$parms and its like stand for; 0 for another node. */
static unsigned roles_of(const struct node *node)
{
    unsigned locals = 1U << ROLE_LOCAL | 1U << ROLE_STATIC;

    if (node->kind != NODE_CONTEXT)
        return 0;
    if (strcmp(node->name, "$parms") == 0)
        return 1U << ROLE_PARAMETER;
    if (strcmp(node->name, "$locals") == 0)
        return locals;
    if (strcmp(node->name, "$vars") == 0)
        return 1U << ROLE_PARAMETER | locals;
    if (strcmp(node->name, "$return") == 0)
        return 1U << ROLE_RETURN;
    return 0;
}

/* In a return probe, all but $return have the values that they had at the entry. */
static bool belongs_to_entry(const struct site *site, const struct node *node)
{
    while (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT || node->kind == NODE_PRETTY ||
           node->kind == NODE_ADDRESS)
        node = node->a;
    if (!site->opener || site->kind == SITE_SYSCALL || node->kind != NODE_CONTEXT)
        return false;
    return strcmp(node->name, "return") != 0 && strcmp(node->name, "$return") != 0;
}

struct trial {
    struct lowering lowering;
    const struct node *node;
};

static void try_lowering(void *state)
{
    struct trial *trial = state;

    trial->node = lower(&trial->lowering, trial->node);
}

static bool is_defined(struct lowering *lowering, const struct node *node)
{
    struct site *opener = lowering->site->opener;
    size_t saves = opener ? opener->saves.count : 0;
    int rc = attempt(lowering->program, try_lowering, &(struct trial){*lowering, node});

    if (rc < 0 && rc != -ENOENT)
        fail_again(lowering->program);
    if (opener)
        opener->saves.count = saves;
    return rc == 0;
}

static struct node *address_of(struct lowering *lowering, const struct node *node, struct where where)
{
    struct c_place place = place_of(lowering, node);

    if (!place.address || place.bits)
        fail_with(lowering->program, -ENOENT, where, "this has no address: it is a register, a bit field or a result");

    struct node *address = copy_tree(lowering->program, place.address, where);
    address->c_type = c_pointer(lowering->program, place.type);
    return address;
}

struct node *lower_context(struct lowering *lowering, const struct node *node)
{
    struct program *program = lowering->program;
    struct site *site = lowering->site;
    struct where where = blamed(lowering, node);
    const struct node *subject = node->kind == NODE_PRETTY ? node->a : node;
    int depth = node->kind == NODE_PRETTY ? (int)node->number : 0;

    ++*lowering->context_uses;
    if (node->kind == NODE_DEFINED)
        return node_number(program, where, is_defined(lowering, node->a));
    if (node->kind == NODE_ENTRY || belongs_to_entry(site, node))
        return at_entry(lowering, node->kind == NODE_ENTRY ? node->a : node, where);
    if (node->kind == NODE_ADDRESS)
        return address_of(lowering, node->a, where);
    if (node->kind == NODE_CONTEXT && strcmp(node->name, "$name") == 0)
        return node_string(program, where, metric_span_of(site->symbol ? site->symbol : site->function));
    if (node->kind == NODE_CONTEXT && site->provider && strcmp(node->name, "$provider") == 0)
        return node_string(program, where, metric_span_of(site->provider));
    if (roles_of(subject)) {
        site->reads_variables = true;
        return pretty_variables(program, site_variables(lowering->script, site), roles_of(subject), depth, where);
    }
    if (depth)
        return pretty_value(program, place_of(lowering, subject), depth, where);
    return place_value(program, place_of(lowering, node), where);
}

static void check_may_write(struct lowering *lowering, struct where where)
{
    const struct probe_options *options = lowering->script->options;
    struct program *program = lowering->program;

    if (options->resident)
        fail_at(program, where, "a script in the agent cannot change the program that it probes");
    if (!options->guru)
        fail_at(program, where, "changing the probed program needs guru mode (-g)");
    if (lowering->site->kind != SITE_USER && lowering->site->kind != SITE_SYSCALL)
        fail_at(program, where, "only probes on a program's code and its syscalls can change anything");
    if (!lowering->site->traced)
        fail_with(program, NEEDS_PTRACE, where, "only ptrace can change the probed program");
}

static bool can_be_set(struct c_place place)
{
    if (place.type->kind >= C_ARRAY || place.type->kernel || place.type->size > sizeof(int64_t))
        return false;
    if (place.bits || place.bit_offset)
        return false;
    return place.address || (place.value && place.value->kind == NODE_REGISTER);
}

struct node *lower_store(struct lowering *lowering, const struct node *assignment)
{
    struct program *program = lowering->program;
    struct where where = blamed(lowering, assignment->a);

    ++*lowering->context_uses;
    check_may_write(lowering, where);

    struct c_place place = place_of(lowering, assignment->a);
    struct node *value = lower(lowering, assignment->b);
    struct node *target = copy_tree(program, place.value, where);

    if (place.address)
        target = node_read(program, copy_tree(program, place.address, where), (unsigned)place.type->size, false);
    if (!can_be_set(place))
        fail_at(program, where, "this cannot be set: only a whole number or pointer in memory or a register can");
    if (assignment->op)
        value = node_binary(program, assignment->op, place_value(program, place, where), value);
    value = node_new(program, NODE_STORE, where, target,
                     node_extend(program, value, (unsigned)place.type->size * 8, place.type->is_signed));
    if (!assignment->postfix)
        return value;
    return node_offset(program, value, assignment->op == OP_ADD ? -1 : 1);
}

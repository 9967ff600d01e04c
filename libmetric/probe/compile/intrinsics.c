/* Functions that read the probed program, and so become registers and reads. */
#include "compile.h"

enum form { FORM_TASK, FORM_INTEGER, FORM_STRING, FORM_BYTES, FORM_ARGUMENT, FORM_REGISTER, FORM_NAMED, FORM_TARGET };

struct intrinsic {
    const char *name;
    enum form form;
    size_t parameters;
    int detail; /* a fact, a register, or a size that is negative if signed */
};

/* Those that begin with "user_" can begin with "kernel_" too. */
// clang-format off
static const struct intrinsic intrinsics[] = {
    {"pid", FORM_TASK, 0, TASK_PID},        {"tid", FORM_TASK, 0, TASK_TID},        {"uid", FORM_TASK, 0, TASK_UID},
    {"gid", FORM_TASK, 0, TASK_GID},        {"cpu", FORM_TASK, 0, TASK_CPU},        {"execname", FORM_TASK, 0, TASK_NAME},
    {"__task", FORM_TASK, 0, TASK_POINTER}, {"target", FORM_TARGET},
    {"user_char", FORM_INTEGER, 1, -1},     {"user_short", FORM_INTEGER, 1, -2},    {"user_int", FORM_INTEGER, 1, -4},
    {"user_long", FORM_INTEGER, 1, -8},     {"user_ushort", FORM_INTEGER, 1, 2},    {"user_ulong", FORM_INTEGER, 1, 8},
    {"user_int8", FORM_INTEGER, 1, -1},     {"user_int16", FORM_INTEGER, 1, -2},    {"user_int32", FORM_INTEGER, 1, -4},
    {"user_int64", FORM_INTEGER, 1, -8},    {"user_uint8", FORM_INTEGER, 1, 1},     {"user_uint16", FORM_INTEGER, 1, 2},
    {"user_uint32", FORM_INTEGER, 1, 4},    {"user_uint64", FORM_INTEGER, 1, 8},    {"user_pointer", FORM_INTEGER, 1, 8},
    {"user_string", FORM_STRING, 1},        {"user_string_n", FORM_STRING, 2},      {"user_bytes", FORM_BYTES, 3},
    {"int_arg", FORM_ARGUMENT, 1, -4},      {"uint_arg", FORM_ARGUMENT, 1, 4},      {"long_arg", FORM_ARGUMENT, 1, -8},
    {"ulong_arg", FORM_ARGUMENT, 1, 8},     {"pointer_arg", FORM_ARGUMENT, 1, 8},   {"s32_arg", FORM_ARGUMENT, 1, -4},
    {"u32_arg", FORM_ARGUMENT, 1, 4},       {"s64_arg", FORM_ARGUMENT, 1, -8},      {"u64_arg", FORM_ARGUMENT, 1, 8},
    {"returnval", FORM_REGISTER, 0, REGISTER_AX}, {"addr", FORM_REGISTER, 0, REGISTER_IP}, {"register", FORM_NAMED, 1},
};
// clang-format on

void suggest_intrinsics(struct metric_suggestion *suggestion)
{
    for (size_t i = 0; i < METRIC_COUNT(intrinsics); i++)
        metric_suggestion_offer(suggestion, intrinsics[i].name);
}

struct node *node_read_text(struct program *program, struct node *address, int64_t most, bool kernel)
{
    if (most < 0 || most > MAX_CAPTURED_TEXT)
        most = MAX_CAPTURED_TEXT;

    struct node *node =
        node_new(program, NODE_READ_TEXT, address->where, address, node_number(program, address->where, most));

    node->number = most;
    node->kernel = kernel;
    node->terminated = true;
    return node;
}

static struct node *sized(struct program *program, struct node *value, int size)
{
    return node_extend(program, value, 8U * (unsigned)abs(size), size < 0);
}

static struct node *lower_text(struct lowering *lowering, const struct node *call, enum form form, bool kernel)
{
    struct program *program = lowering->program;
    struct node *address = lower(lowering, call->list.items[0]);
    struct node *length = call->list.count > 1 ? lower(lowering, call->list.items[1]) : NULL;
    struct node *most = form == FORM_BYTES ? lower(lowering, call->list.items[2]) : length;

    if (form == FORM_BYTES && most->kind != NODE_NUMBER)
        fail_at(program, most->where, "the most that %s reads must be a plain number", call->name);

    struct node *node = node_read_text(program, address, most && most->kind == NODE_NUMBER ? most->number : -1, kernel);
    if (length)
        node->b = length;
    node->terminated = form == FORM_STRING;
    return node;
}

static struct node *lower_argument(struct lowering *lowering, const struct node *call, struct where where)
{
    const struct node *position = lower(lowering, call->list.items[0]);

    if (position->kind != NODE_NUMBER || position->number < 1 || position->number > REGISTER_ARGUMENTS)
        fail_at(lowering->program, where, "%s takes a plain number from 1 to %d", call->name, REGISTER_ARGUMENTS);
    if (lowering->site->returns && lowering->site->kind != SITE_SYSCALL)
        fail_at(lowering->program, where, "the arguments are gone at a return; use @entry(%s(N))", call->name);
    return node_leaf(lowering->program, NODE_REGISTER, where,
                     lowering->site->kind == SITE_SYSCALL ? syscall_arguments[position->number - 1]
                                                          : function_arguments[position->number - 1]);
}

static struct node *lower_as(struct lowering *lowering, const struct node *call, const struct intrinsic *intrinsic,
                             bool kernel)
{
    struct program *program = lowering->program;
    struct where where = blamed(lowering, call);
    struct node *node;

    switch (intrinsic->form) {
    case FORM_TASK:
        return node_leaf(program, NODE_TASK, where, intrinsic->detail);
    case FORM_REGISTER:
        return node_leaf(program, NODE_REGISTER, where, intrinsic->detail);
    case FORM_TARGET:
        return node_number(program, where, lowering->script->options->target);
    case FORM_INTEGER:
        node = node_read(program, lower(lowering, call->list.items[0]), (unsigned)abs(intrinsic->detail), kernel);
        node->where = where;
        return sized(program, node, intrinsic->detail);
    case FORM_ARGUMENT:
        return sized(program, lower_argument(lowering, call, where), intrinsic->detail);
    case FORM_NAMED:
        node = call->list.items[0];
        if (node->kind != NODE_STRING || register_named(text_span(node->text)) < 0)
            fail_at(program, where, "register takes the name of one in quotes, such as \"rax\"");
        return node_leaf(program, NODE_REGISTER, where, register_named(text_span(node->text)));
    default:
        node = lower_text(lowering, call, intrinsic->form, kernel);
        node->where = where;
        return node;
    }
}

struct node *lower_intrinsic(struct lowering *lowering, const struct node *call)
{
    bool kernel = strncmp(call->name, "kernel_", 7) == 0;
    const char *name = kernel ? FORMAT(lowering->program, "user_%s", call->name + 7) : call->name;

    for (const struct intrinsic *intrinsic = intrinsics; intrinsic < intrinsics + METRIC_COUNT(intrinsics);
         intrinsic++) {
        if (strcmp(intrinsic->name, name) != 0)
            continue;
        if (intrinsic->parameters != call->list.count)
            fail_at(lowering->program, blamed(lowering, call), "%s takes %zu argument%s, not %zu", call->name,
                    intrinsic->parameters, intrinsic->parameters == 1 ? "" : "s", call->list.count);
        ++*lowering->context_uses;
        return lower_as(lowering, call, intrinsic, kernel);
    }
    return NULL;
}

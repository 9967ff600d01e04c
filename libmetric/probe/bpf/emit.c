/* BPF instructions for the expressions of a capture plan (see compile/capture.c). Every expression leaves its value
 * in R0. A binary operation keeps its left side in a slot of the stack frame while it works out the right, so there
 * is no allocation of registers. The code has no loops for the verifier to object to. */
#include "programs.h"

#include <assert.h>

void emit(struct code *code, int operation, int target, int source, int offset, int32_t number)
{
    METRIC_PUSH(*code, (struct bpf_insn){(uint8_t)operation, target, source, (int16_t)offset, number});
}

void emit_move(struct code *code, int target, int source)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_X, target, source, 0, 0);
}

static void emit_wide(struct code *code, int target, int kind, uint64_t number)
{
    emit(code, BPF_LD | BPF_DW, target, kind, 0, (int32_t)number);
    emit(code, 0, 0, 0, 0, (int32_t)(number >> 32));
}

void emit_number(struct code *code, int target, int64_t number)
{
    if (number == (int32_t)number)
        emit(code, BPF_ALU64 | BPF_MOV, target, 0, 0, (int32_t)number);
    else
        emit_wide(code, target, 0, (uint64_t)number);
}

void emit_address(struct code *code, int target, int base, int offset)
{
    emit_move(code, target, base);
    emit(code, BPF_ALU64 | BPF_ADD, target, 0, 0, offset);
}

void emit_load(struct code *code, int target, int base, int offset)
{
    emit(code, BPF_LDX | BPF_MEM | BPF_DW, target, base, offset, 0);
}

void emit_store(struct code *code, int base, int offset, int source)
{
    emit(code, BPF_STX | BPF_MEM | BPF_DW, base, source, offset, 0);
}

void emit_call(struct code *code, enum bpf_func_id helper)
{
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void emit_map(struct code *code, int target, int fd, bool value)
{
    emit_wide(code, target, value ? BPF_PSEUDO_MAP_VALUE : BPF_PSEUDO_MAP_FD, (uint32_t)fd);
}

size_t emit_jump(struct code *code, int condition, int target, int32_t number)
{
    emit(code, BPF_JMP | condition, target, 0, 0, number);
    return code->count - 1;
}

void emit_land(struct code *code, size_t jump)
{
    assert(jump < code->count && BPF_CLASS(code->items[jump].code) == BPF_JMP);
    code->items[jump].off = (int16_t)(code->count - jump - 1);
}

static void note_fault(struct code *code)
{
    emit(code, BPF_ALU64 | BPF_OR | BPF_X, FAULTS, R0, 0, 0);
}

/* Unlike the others, the helper that may sleep waits for a page that is not in memory yet. */
static enum bpf_func_id reader(const struct emitter *emitter, bool kernel)
{
    if (kernel)
        return BPF_FUNC_probe_read_kernel;
    return emitter->sleepable ? BPF_FUNC_copy_from_user : BPF_FUNC_probe_read_user;
}

/* From the address in R3. */
static void emit_read(const struct emitter *emitter, unsigned size, bool kernel, bool may_fail)
{
    struct code *code = emitter->code;

    emit(code, BPF_ST | BPF_MEM | BPF_DW, FRAME, 0, AT_SCRATCH, 0);
    emit_address(code, R1, FRAME, AT_SCRATCH);
    emit_number(code, R2, size);
    emit_call(code, reader(emitter, kernel));
    if (may_fail)
        note_fault(code);
    emit_load(code, R0, FRAME, AT_SCRATCH);
}

static void emit_register(const struct emitter *emitter, int number)
{
    struct code *code = emitter->code;

    /* A syscall's tracepoints get the registers, and then its number or its result. */
    if (emitter->site->kind != SITE_SYSCALL) {
        emit_load(code, R0, CONTEXT, 8 * number);
    } else if (number == (emitter->site->returns ? REGISTER_AX : REGISTER_SYSCALL)) {
        emit_load(code, R0, CONTEXT, 8);
    } else {
        emit_load(code, R3, CONTEXT, 0);
        emit(code, BPF_ALU64 | BPF_ADD, R3, 0, 0, 8 * number);
        emit_read(emitter, 8, true, false);
    }
}

static void emit_extend(struct code *code, int bits, bool is_signed)
{
    emit(code, BPF_ALU64 | BPF_LSH, R0, 0, 0, 64 - bits);
    emit(code, BPF_ALU64 | (is_signed ? BPF_ARSH : BPF_RSH), R0, 0, 0, 64 - bits);
}

static void emit_site_address(const struct emitter *emitter)
{
    if (emitter->site->returns) {
        emit_move(emitter->code, R1, CONTEXT);
        emit_call(emitter->code, BPF_FUNC_get_func_ip);
    } else {
        emit_register(emitter, REGISTER_IP);
    }
}

/* The kernel gives the pid and the tid as the halves of one number, and likewise the gid and the uid. */
static void emit_fact(const struct emitter *emitter, enum task_fact fact)
{
    struct code *code = emitter->code;

    switch (fact) {
    case TASK_PID:
        emit_load(code, R0, FRAME, AT_IDS);
        emit(code, BPF_ALU64 | BPF_RSH, R0, 0, 0, 32);
        break;
    case TASK_TID:
        emit_load(code, R0, FRAME, AT_IDS);
        emit_extend(code, 32, false);
        break;
    case TASK_GID:
        emit_call(code, BPF_FUNC_get_current_uid_gid);
        emit(code, BPF_ALU64 | BPF_RSH, R0, 0, 0, 32);
        break;
    case TASK_UID:
        emit_call(code, BPF_FUNC_get_current_uid_gid);
        emit_extend(code, 32, false);
        break;
    case TASK_CPU:
        emit_call(code, BPF_FUNC_get_smp_processor_id);
        break;
    case TASK_POINTER:
        emit_call(code, BPF_FUNC_get_current_task);
        break;
    default:
        emit_site_address(emitter);
    }
}

/* R0 = R0 condition R1 */
static void emit_test(struct code *code, int condition)
{
    emit_move(code, R2, R0);
    emit_number(code, R0, 1);
    emit(code, BPF_JMP | condition | BPF_X, R2, R1, 1, 0);
    emit_number(code, R0, 0);
}

static void emit_binary(const struct emitter *emitter, const struct node *node, int depth)
{
    static const uint8_t operations[OP_LAST] = {
        [OP_ADD] = BPF_ADD,      [OP_SUBTRACT] = BPF_SUB, [OP_MULTIPLY] = BPF_MUL,       [OP_LEFT] = BPF_LSH,
        [OP_RIGHT] = BPF_ARSH,   [OP_BIT_AND] = BPF_AND,  [OP_RIGHT_UNSIGNED] = BPF_RSH, [OP_BIT_OR] = BPF_OR,
        [OP_BIT_XOR] = BPF_XOR,  [OP_EQUAL] = BPF_JEQ,    [OP_UNEQUAL] = BPF_JNE,        [OP_LESS] = BPF_JSLT,
        [OP_AT_MOST] = BPF_JSLE, [OP_GREATER] = BPF_JSGT, [OP_AT_LEAST] = BPF_JSGE};
    struct code *code = emitter->code;
    int temporary = AT_TEMPORARIES - 8 * depth;

    emit_value(emitter, node->a, depth);
    if (node->op == OP_AND || node->op == OP_OR) {
        size_t decided = emit_jump(code, node->op == OP_AND ? BPF_JEQ : BPF_JNE, R0, 0);

        emit_value(emitter, node->b, depth);
        emit_land(code, decided);
        emit_number(code, R1, 0);
        emit_test(code, BPF_JNE);
        return;
    }
    if (node->b->kind == NODE_NUMBER) {
        emit_number(code, R1, node->b->number);
    } else {
        emit_store(code, FRAME, temporary, R0);
        emit_value(emitter, node->b, depth + 1);
        emit_move(code, R1, R0);
        emit_load(code, R0, FRAME, temporary);
    }
    if (node->op >= OP_LEFT && node->op <= OP_RIGHT_UNSIGNED)
        emit(code, BPF_ALU64 | BPF_AND, R1, 0, 0, 63);
    if (op_compares(node->op))
        emit_test(code, operations[node->op]);
    else
        emit(code, BPF_ALU64 | operations[node->op] | BPF_X, R0, R1, 0, 0);
}

static void emit_unary(struct code *code, enum op op)
{
    if (op == OP_NOT) {
        emit_number(code, R1, 0);
        emit_test(code, BPF_JEQ);
    } else if (op == OP_NEGATE) {
        emit(code, BPF_ALU64 | BPF_NEG, R0, 0, 0, 0);
    } else {
        emit(code, BPF_ALU64 | BPF_XOR, R0, 0, 0, -1);
    }
}

static void emit_choice(const struct emitter *emitter, const struct node *node, int depth)
{
    emit_value(emitter, node->a, depth);

    size_t otherwise = emit_jump(emitter->code, BPF_JEQ, R0, 0);
    emit_value(emitter, node->b, depth);

    size_t done = emit_jump(emitter->code, BPF_JA, 0, 0);
    emit_land(emitter->code, otherwise);
    emit_value(emitter, node->c, depth);
    emit_land(emitter->code, done);
}

void emit_value(const struct emitter *emitter, const struct node *node, int depth)
{
    struct code *code = emitter->code;

    switch (node->kind) {
    case NODE_REGISTER:
        emit_register(emitter, (int)node->number);
        break;
    case NODE_ARGUMENT:
        if (emitter->site->kind != SITE_NETFILTER) {
            emit_load(code, R0, CONTEXT, 8 * (int)node->number);
            break;
        }
        /* A plain load would give a pointer that the verifier lets nobody calculate with. */
        emit_address(code, R3, CONTEXT, 8 * (int)node->number);
        emit_read(emitter, 8, true, false);
        break;
    case NODE_TASK:
        emit_fact(emitter, (enum task_fact)node->number);
        break;
    case NODE_READ:
        emit_value(emitter, node->a, depth);
        emit_move(code, R3, R0);
        emit_read(emitter, node->size, node->kernel, true);
        break;
    case NODE_EXTEND:
        emit_value(emitter, node->a, depth);
        emit_extend(code, (int)node->number, node->is_signed);
        break;
    case NODE_UNARY:
        emit_value(emitter, node->a, depth);
        emit_unary(code, node->op);
        break;
    case NODE_BINARY:
        emit_binary(emitter, node, depth);
        break;
    case NODE_CHOICE:
        emit_choice(emitter, node, depth);
        break;
    default:
        emit_number(code, R0, node->number);
    }
}

/* The length is in the record, and the address at AT_ADDRESS. */
static void emit_copy(const struct emitter *emitter, const struct capture *capture)
{
    const struct node *what = capture->what;
    struct code *code = emitter->code;

    emit_load(code, R2, RECORD, (int)capture->offset);
    emit(code, BPF_JMP | BPF_JLE, R2, 0, 1, (int32_t)what->number);
    emit_number(code, R2, what->number);
    emit_store(code, RECORD, (int)capture->offset, R2);
    emit(code, BPF_ALU64 | BPF_ADD, R2, 0, 0, what->terminated);
    emit_address(code, R1, RECORD, (int)capture->offset + 8);
    emit_load(code, R3, FRAME, AT_ADDRESS);
    if (what->terminated)
        emit_call(code, what->kernel ? BPF_FUNC_probe_read_kernel_str : BPF_FUNC_probe_read_user_str);
    else
        emit_call(code, reader(emitter, what->kernel));
}

static void emit_text(const struct emitter *emitter, const struct capture *capture)
{
    const struct node *what = capture->what;
    struct code *code = emitter->code;

    emit_value(emitter, what->b, 0);
    emit_store(code, RECORD, (int)capture->offset, R0);
    emit_value(emitter, what->a, 0);
    emit_store(code, FRAME, AT_ADDRESS, R0);
    emit_copy(emitter, capture);
    /* No helper for strings waits for a page, so a read of one byte brings in the first page, and then the next. */
    bool retries = emitter->sleepable && what->terminated && !what->kernel;
    for (int page = 0; retries && page < 2; page++) {
        size_t done = emit_jump(code, BPF_JSGE, R0, 0);

        emit_load(code, R3, FRAME, AT_ADDRESS);
        emit(code, BPF_ALU64 | BPF_ADD, R3, 0, 0, page * (int32_t)what->number);
        emit_read(emitter, 1, false, false);
        emit_copy(emitter, capture);
        emit_land(code, done);
    }
    note_fault(code);
}

void emit_capture(const struct emitter *emitter, const struct capture *capture)
{
    struct code *code = emitter->code;

    emit_number(code, FAULTS, 0);
    if (capture->what->kind == NODE_READ_TEXT) {
        emit_text(emitter, capture);
    } else if (capture->capacity) {
        emit(code, BPF_ST | BPF_MEM | BPF_DW, RECORD, 0, (int)capture->offset, TASK_NAME_SIZE);
        emit_address(code, R1, RECORD, (int)capture->offset + 8);
        emit_number(code, R2, TASK_NAME_SIZE);
        emit_call(code, BPF_FUNC_get_current_comm);
    } else {
        emit_value(emitter, capture->what, 0);
        emit_store(code, RECORD, (int)capture->offset, R0);
    }
    if (capture->fault_offset) {
        emit(code, BPF_ALU64 | BPF_RSH, FAULTS, 0, 0, 63);
        emit(code, BPF_STX | BPF_MEM | BPF_B, RECORD, FAULTS, (int)capture->fault_offset, 0);
    }
}

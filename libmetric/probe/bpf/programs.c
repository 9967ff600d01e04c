/* Whole BPF programs. Each learns from its cookie which site was hit, drops the event unless it is of a process that
 * we want, and then jumps to the site's plan. A plan reserves a record in the ring, copies into it what the handler
 * will read, and submits it. If the ring is full, the plan counts the loss in the shared table instead.
 *
 * The family is the target and its descendants. Without a target it is ourselves and the commands that we start,
 * whose events are unwanted. Three more programs keep a map of its members up to date. */
#include "programs.h"

#include <stdlib.h>

enum {
    WAKE_FRACTION = 8,   /* of the ring, at each multiple of which the reader is woken */
    ENOUGH_CODE = 30000, /* instructions, after which further plans go to another program */
};

static void emit_exit(struct code *code, const struct site *site)
{
    emit_number(code, R0, site && site->kind == SITE_NETFILTER); /* NF_ACCEPT */
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void exit_unless(struct code *code, const struct site *site, int condition, int target, int32_t number)
{
    size_t stay = emit_jump(code, condition, target, number);

    emit_exit(code, site);
    emit_land(code, stay);
}

/* Outside our namespace, a task has the ids 0. */
static void emit_ids(struct code *code, const struct bpf_source *source)
{
    if (!source->namespace_inode) {
        emit_call(code, BPF_FUNC_get_current_pid_tgid);
        emit_store(code, FRAME, AT_IDS, R0);
        return;
    }
    emit_number(code, R1, (int64_t)source->namespace_device);
    emit_number(code, R2, (int64_t)source->namespace_inode);
    emit_address(code, R3, FRAME, AT_IDS);
    emit_number(code, R4, 8);
    emit_call(code, BPF_FUNC_get_ns_current_pid_tgid);
}

static void emit_pid(struct code *code)
{
    emit_load(code, R0, FRAME, AT_IDS);
    emit(code, BPF_ALU64 | BPF_RSH, R0, 0, 0, 32);
}

/* With R0 as the key. */
static void emit_family_call(struct code *code, const struct bpf_source *source, enum bpf_func_id helper)
{
    emit_store(code, FRAME, AT_SCRATCH, R0);
    emit_map(code, R1, source->family, false);
    emit_address(code, R2, FRAME, AT_SCRATCH);
    if (helper == BPF_FUNC_map_update_elem) {
        emit_move(code, R3, R2);
        emit_number(code, R4, BPF_ANY);
    }
    emit_call(code, helper);
}

/* Exits unless the current task is of the family, or else if it is. A task that was forked while we watched is known by
 * its address, which needs no knowledge of the kernel's types. */
static void emit_tid(struct code *code)
{
    emit_value(&(struct emitter){code}, &(struct node){NODE_TASK, .number = TASK_TID}, 0);
}

/* Exits unless the current task is of the family, or else if it is. A task that was forked while we watched is known by
 * its address, which needs no knowledge of the kernel's types. An older one is known by its tid. */
static void emit_family_test(struct code *code, const struct bpf_source *source, const struct site *site, bool wanted)
{
    size_t members[3]; /* the jumps that a member takes */
    size_t count = 0;

    emit_pid(code);
    members[count++] = emit_jump(code, BPF_JEQ, R0, source->root);
    if (source->has_relatives) {
        emit_tid(code);
        emit_family_call(code, source, BPF_FUNC_map_lookup_elem);
        members[count++] = emit_jump(code, BPF_JNE, R0, 0);
    }
    if (source->family >= 0) {
        emit_call(code, BPF_FUNC_get_current_task);
        emit_family_call(code, source, BPF_FUNC_map_lookup_elem);
        members[count++] = emit_jump(code, BPF_JNE, R0, 0);
    }
    if (wanted) {
        emit_exit(code, site);
        for (size_t i = 0; i < count; i++)
            emit_land(code, members[i]);
    } else {
        size_t stranger = emit_jump(code, BPF_JA, 0, 0);

        for (size_t i = 0; i < count; i++)
            emit_land(code, members[i]);
        emit_exit(code, site);
        emit_land(code, stranger);
    }
}

/* Adds 1 to a slot, counted from the address in R1. */
static void emit_count(struct code *code, int slot)
{
    emit_number(code, R2, 1);
    emit(code, BPF_STX | BPF_ATOMIC | BPF_DW, R1, R2, 8 * slot, BPF_ADD);
}

/* R1 = the address of the slot whose number is in R0, which must be below `limit`. */
static void emit_slot(struct code *code, const struct site_group *group, size_t limit)
{
    exit_unless(code, group->sites[0], BPF_JLT, R0, (int32_t)limit);
    emit(code, BPF_ALU64 | BPF_LSH, R0, 0, 0, 3);
    emit_map(code, R1, group->source->table, true);
    emit(code, BPF_ALU64 | BPF_ADD | BPF_X, R1, R0, 0, 0);
}

static void emit_site_index(struct code *code, int target)
{
    emit(code, BPF_ALU | BPF_MOV | BPF_X, target, COOKIE, 0, 0);
    emit(code, BPF_ALU | BPF_SUB, target, 0, 0, 1);
}

static void emit_reserve(struct code *code, const struct site_group *group, const struct site *site)
{
    const struct bpf_source *source = group->source;

    emit_map(code, R1, source->ring, false);
    emit_number(code, R2, site->record_size);
    emit_number(code, R3, 0);
    emit_call(code, BPF_FUNC_ringbuf_reserve);

    size_t reserved = emit_jump(code, BPF_JNE, R0, 0);
    emit_site_index(code, R0);
    emit_slot(code, group, source->slot_count - SLOT_SITES);
    emit_count(code, SLOT_SITES);
    emit_map(code, R1, source->table, true);
    emit_count(code, SLOT_OVERFLOWS);
    emit_exit(code, site);
    emit_land(code, reserved);
    emit_move(code, RECORD, R0);
}

/* A wake-up costs more than the probe, so only a record that takes the ring past a mark wakes the reader. */
static void emit_submit(struct code *code, const struct bpf_source *source, const struct site *site)
{
    int32_t mark = (int32_t)(source->ring_size / WAKE_FRACTION);

    emit_map(code, R1, source->ring, false);
    emit_number(code, R2, BPF_RB_AVAIL_DATA);
    emit_call(code, BPF_FUNC_ringbuf_query);
    emit_number(code, R2, BPF_RB_NO_WAKEUP);

    size_t low = emit_jump(code, BPF_JLT, R0, mark);
    emit(code, BPF_ALU64 | BPF_AND, R0, 0, 0, mark - 1);

    /* Other processors may have added theirs since this record crossed the mark. */
    size_t between = emit_jump(code, BPF_JGE, R0, 4 * (int32_t)(site->record_size + BPF_RINGBUF_HDR_SZ));
    emit_number(code, R2, BPF_RB_FORCE_WAKEUP);
    emit_land(code, low);
    emit_land(code, between);
    emit_move(code, R1, RECORD);
    emit_call(code, BPF_FUNC_ringbuf_submit);
    emit_exit(code, site);
}

static struct code write_plan(const struct site_group *group, const struct site *site)
{
    struct code code = {0};
    struct emitter emitter = {&code, site, group->sleepable};

    if (site->guard) {
        emit_number(&code, FAULTS, 0);
        emit_value(&emitter, site->guard, 0);

        /* A read that fails is for the handler to report. */
        size_t failed = emit_jump(&code, BPF_JSLT, FAULTS, 0);
        exit_unless(&code, site, BPF_JNE, R0, 0);
        emit_land(&code, failed);
    }
    emit_reserve(&code, group, site);
    emit_site_index(&code, R1);
    emit_store(&code, RECORD, offsetof(struct ring_record, site), R1);
    emit_load(&code, R1, FRAME, AT_IDS);
    emit_store(&code, RECORD, offsetof(struct ring_record, tid), R1);
    emit_call(&code, BPF_FUNC_ktime_get_ns);
    emit_store(&code, RECORD, offsetof(struct ring_record, time), R0);
    for (size_t i = 0; i < site->captures.count; i++)
        emit_capture(&emitter, &site->captures.items[i]);
    emit_submit(&code, group->source, site);
    return code;
}

static void emit_cookie(struct code *code, const struct site_group *group)
{
    const struct site *site = group->sites[0];
    struct emitter emitter = {code, site};

    if (group->syscall_slots) {
        emit_value(&emitter, &(struct node){NODE_REGISTER, .number = REGISTER_SYSCALL}, 0);
        emit_slot(code, group, MAX_SYSCALL);
        emit(code, BPF_ALU64 | BPF_ADD, R1, 0, 0, 8 * (int32_t)group->syscall_slots);
        emit_load(code, COOKIE, R1, 0);
        exit_unless(code, site, BPF_JNE, COOKIE, 0);
    } else if (group->count == 1) {
        emit_number(code, COOKIE, (int64_t)group->cookies[0]);
    } else {
        emit_move(code, R1, CONTEXT);
        emit_call(code, BPF_FUNC_get_attach_cookie);
        emit_move(code, COOKIE, R0);
    }
}

static void emit_filter(struct code *code, const struct bpf_source *source, const struct site *site)
{
    emit_ids(code, source);
    if (site->kind == SITE_NETFILTER)
        return;
    if (source->namespace_inode && site->kind <= SITE_EXIT) {
        emit_pid(code);
        exit_unless(code, site, BPF_JNE, R0, 0);
    }
    if (site->pid) {
        emit_pid(code);
        exit_unless(code, site, BPF_JEQ, R0, site->pid);
    }
    emit_family_test(code, source, site, source->confined);
    if (site->kind == SITE_SYSCALL) {
        emit_value(&(struct emitter){code, site}, &(struct node){NODE_REGISTER, .number = REGISTER_CS}, 0);
        exit_unless(code, site, BPF_JEQ, R0, USER_CODE_SEGMENT);
    }
}

static bool same_code(struct code a, struct code b)
{
    return a.count == b.count && memcmp(a.items, b.items, a.count * sizeof *a.items) == 0;
}

struct code write_program(struct site_group *group)
{
    struct code plans[MAX_PLANS_IN_PROGRAM], code = {0};
    size_t plan_count = 0;
    size_t size = 0;  /* of all the plans, in instructions */
    size_t taken = 0; /* sites */

    for (; taken < group->count && plan_count < MAX_PLANS_IN_PROGRAM && size < ENOUGH_CODE; taken++) {
        struct code plan = write_plan(group, group->sites[taken]);
        size_t number = 0;

        while (number < plan_count && !same_code(plans[number], plan))
            number++;
        if (number == plan_count) {
            plans[plan_count++] = plan;
            size += plan.count;
        } else {
            free(plan.items);
        }
        group->cookies[taken] = (uint64_t)number << 32 | (group->sites[taken]->index + 1);
    }
    group->count = taken;
    emit_move(&code, CONTEXT, R1);
    emit_cookie(&code, group);
    emit_filter(&code, group->source, group->sites[0]);
    emit_move(&code, R0, COOKIE);
    emit(&code, BPF_ALU64 | BPF_RSH, R0, 0, 0, 32);
    for (size_t i = 0; i < plan_count; i++) {
        size_t other = i + 1 < plan_count ? emit_jump(&code, BPF_JNE, R0, (int32_t)i) : 0;

        for (size_t j = 0; j < plans[i].count; j++)
            METRIC_PUSH(code, plans[i].items[j]);
        if (other)
            emit_land(&code, other);
        free(plans[i].items);
    }
    return code;
}

struct code write_family_program(const struct bpf_source *source, enum family_event event)
{
    struct code code = {0};

    emit_move(&code, CONTEXT, R1);
    if (event == FAMILY_FORK) {
        emit_ids(&code, source);
        emit_family_test(&code, source, NULL, true);
        emit_load(&code, R0, CONTEXT, 8);
        emit_family_call(&code, source, BPF_FUNC_map_update_elem);
        exit_unless(&code, NULL, BPF_JNE, R0, 0);
        emit_map(&code, R1, source->table, true);
        emit_count(&code, SLOT_UNFOLLOWED);
    } else if (event == FAMILY_FREE) {
        emit_load(&code, R0, CONTEXT, 0);
        emit_family_call(&code, source, BPF_FUNC_map_delete_elem);
    } else {
        emit_ids(&code, source);
        emit_tid(&code);
        emit_family_call(&code, source, BPF_FUNC_map_delete_elem);
    }
    emit_exit(&code, NULL);
    return code;
}

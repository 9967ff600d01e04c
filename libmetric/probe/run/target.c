/* Reading the probed program: from the record that BPF made, or directly while ptrace holds the thread. */
#include "script.h"

#include <assert.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/uio.h>

static union value task_fact(const struct probe_event *event, enum task_fact fact)
{
    switch (fact) {
    case TASK_PID:
        return number_value(event->pid);
    case TASK_TID:
        return number_value(event->tid);
    case TASK_UID:
    case TASK_GID:
        return number_value(task_status(event->tid, fact == TASK_UID ? "Uid" : "Gid"));
    case TASK_CPU:
        return number_value(event->registers ? task_processor(event->tid) : sched_getcpu());
    case TASK_NAME: {
        struct task_name name = task_name(event->tid);

        return (union value){.text = text_new(name.text, strlen(name.text))};
    }
    default:
        return number_value((int64_t)event->site_address);
    }
}

static union value captured(struct machine *machine, const struct node *node)
{
    const struct capture *capture = &machine->event->site->captures.items[node->number];
    const char *record = machine->event->record;
    const char *text = record + capture->offset + sizeof(int64_t);
    int64_t number;

    if (capture->fault_offset && record[capture->fault_offset]) {
        machine_fail(machine, node, "cannot read this: the address is wrong, or its page is not in memory");
        return (union value){0};
    }
    memcpy(&number, record + capture->offset, sizeof number);
    if (!capture->capacity)
        return number_value(number);

    size_t length = (uint64_t)number < capture->capacity ? (size_t)number : capture->capacity;
    bool counted = capture->what->kind == NODE_READ_TEXT && !capture->what->terminated;

    return (union value){.text = machine_text(machine, text, counted ? length : strnlen(text, length))};
}

static bool transfer(struct machine *machine, const struct node *node, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size};
    struct iovec there = {(void *)address, size};
    bool writing = node->kind == NODE_STORE;
    ssize_t moved;

    if (machine->flow)
        return false;
    if (writing)
        moved = process_vm_writev(machine->event->tid, &here, 1, &there, 1, 0);
    else
        moved = process_vm_readv(machine->event->tid, &here, 1, &there, 1, 0);
    if (moved != (ssize_t)size)
        machine_fail(machine, node, "cannot %s at %#" PRIx64, writing ? "write" : "read", address);
    return !machine->flow;
}

static struct text *read_text(struct machine *machine, const struct node *node)
{
    uint64_t address = (uint64_t)evaluate_number(machine, node->a);
    uint64_t wanted = (uint64_t)evaluate_number(machine, node->b);
    size_t size = wanted < (uint64_t)node->number ? wanted : (size_t)node->number;
    size_t length = 0;
    char text[MAX_CAPTURED_TEXT];

    assert(size <= sizeof text);
    /* A page at a time, since a string may end just before one that is not there. */
    while (length < size) {
        size_t part = PAGE - (address + length) % PAGE;

        part = part < size - length ? part : size - length;
        if (!transfer(machine, node, address + length, text + length, part))
            return NULL;
        if (node->terminated && memchr(text + length, '\0', part))
            return machine_text(machine, text, strlen(text));
        length += part;
    }
    return machine_text(machine, text, length);
}

static int64_t store(struct machine *machine, const struct node *node)
{
    int64_t value = evaluate_number(machine, node->b);

    if (node->a->kind == NODE_READ)
        transfer(machine, node, (uint64_t)evaluate_number(machine, node->a->a), &value, node->a->size);
    else if (!machine->flow)
        machine->event->registers[node->a->number] = (uint64_t)value;
    return value;
}

static union value saved(struct machine *machine, const struct node *node)
{
    const struct saved_value *kept = &machine->event->saved[node->number];

    if (kept->failed)
        machine_fail(machine, node, "this could not be read when the call began");
    if (node->type == TYPE_STRING)
        text_hold(kept->value.text);
    return kept->value;
}

union value evaluate_context(struct machine *machine, const struct node *node)
{
    int64_t number = 0;

    switch (node->kind) {
    case NODE_CAPTURED:
        return captured(machine, node);
    case NODE_SAVED:
        return saved(machine, node);
    case NODE_TASK:
        return task_fact(machine->event, (enum task_fact)node->number);
    case NODE_REGISTER:
        return number_value((int64_t)machine->event->registers[node->number]);
    case NODE_READ_TEXT:
        return (union value){.text = read_text(machine, node)};
    case NODE_STORE:
        return number_value(store(machine, node));
    default:
        transfer(machine, node, (uint64_t)evaluate_number(machine, node->a), &number, node->size);
        return number_value(number);
    }
}

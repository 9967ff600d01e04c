/* Reading the probed program: from the record that BPF made, or directly while ptrace holds the thread. */
#include "script.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096, STAT_PROCESSOR = 39 };

static const char *read_task_file(pid_t tid, const char *name, char *text, size_t size)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

    if (fd >= 0)
        close(fd);
    text[length < 0 ? 0 : length] = '\0';
    return text;
}

int64_t task_status(pid_t tid, const char *key)
{
    char text[2048], line[32];

    snprintf(line, sizeof line, "\n%s:", key);

    const char *found = strstr(read_task_file(tid, "status", text, sizeof text), line);
    return found ? strtoll(found + strlen(line), NULL, 10) : -1;
}

static int64_t task_processor(pid_t tid)
{
    char text[1024];
    const char *at = strrchr(read_task_file(tid, "stat", text, sizeof text), ')');

    for (int field = 2; at && field < STAT_PROCESSOR; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : 0;
}

static union value task_fact(const struct event *event, enum task_fact fact)
{
    char name[64];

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
        const char *text = read_task_file(event->tid, "comm", name, sizeof name);

        return (union value){.text = text_new(text, strcspn(text, "\n"))};
    }
    default:
        return number_value((int64_t)event->site_address);
    }
}

static union value captured(struct machine *machine, const struct node *node)
{
    const struct capture *capture = &machine->event->site->captures.items[node->number];
    const char *record = machine->event->record, *text = record + capture->offset + sizeof(int64_t);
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
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    bool writing = node->kind == NODE_STORE;

    if (!machine->flow &&
        (writing ? process_vm_writev : process_vm_readv)(machine->event->tid, &here, 1, &there, 1, 0) != (ssize_t)size)
        machine_fail(machine, node, "cannot %s at %#" PRIx64, writing ? "write" : "read", address);
    return !machine->flow;
}

static struct text *read_text(struct machine *machine, const struct node *node)
{
    uint64_t address = (uint64_t)evaluate_number(machine, node->a);
    uint64_t wanted = (uint64_t)evaluate_number(machine, node->b);
    size_t size = wanted < (uint64_t)node->number ? wanted : (size_t)node->number, length = 0;
    char text[MAX_CAPTURED_TEXT];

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

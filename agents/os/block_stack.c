/* Following /sys/block/NAME/slaves down to the disks. */
#include "block_stack.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_UNLISTED = 1024, MAX_BENEATH = 4096 };

/* The drivers of devices that are no disks, by their names in /proc/devices. Some have a fixed major number. */
static const struct {
    const char *name;
    uint64_t major;
    enum block_kind kind;
} drivers[] = {
    {"ramdisk", 1, BLOCK_OTHER},    {"loop", 7, BLOCK_OTHER},     {"md", 9, BLOCK_MD},  {"sr", 11, BLOCK_OTHER},
    {"drbd", 147, BLOCK_STACKED},   {"zvol", 230, BLOCK_STACKED}, {"mdp", 0, BLOCK_MD}, {"zram", 0, BLOCK_ZRAM},
    {"device-mapper", 0, BLOCK_DM}, {"bcache", 0, BLOCK_STACKED},
};

static bool is_part_of(const char *name, const char *device)
{
    return strcmp(name, device) == 0 || os_block_is_partition_of(name, device);
}

/* The whole device of which `name` is all or a partition; NULL if it is not listed. */
static const struct block_device *whole_device(const struct block_stack *stack, const char *name)
{
    for (size_t i = 0; i < stack->devices->now.count; i++) {
        const struct block_device *device = &stack->devices->now.items[i];

        if (device->kind != BLOCK_PARTITION && is_part_of(name, device->name))
            return device;
    }
    return NULL;
}

static void add_name(struct block_stack *stack, struct block_underlay *underlay, const char *name)
{
    char *copy = metric_arena_copy(&stack->arena, name, strlen(name));

    for (char *c = copy; *c; c++) /* /sys spells cciss/c0d0 as cciss!c0d0 */
        if (*c == '!')
            *c = '/';
    for (size_t i = 0; i < underlay->names.count; i++)
        if (strcmp(underlay->names.items[i], copy) == 0)
            return;
    if (underlay->names.count < MAX_BENEATH)
        METRIC_PUSH(underlay->names, copy);
}

static void add_slaves(struct block_stack *stack, struct block_underlay *underlay, const struct block_device *device)
{
    struct os_listing slaves = os_list(stack->batch, "%s/slaves", os_block_folder(device).path);

    if (slaves.count == 0)
        underlay->reaches_disks = false;
    for (int i = 0; i < slaves.count; i++)
        add_name(stack, underlay, slaves.entries[i]->d_name);
    os_listing_free(&slaves);
}

/* The result lasts until the next call. */
static const struct block_underlay *underlay_of(struct block_stack *stack, const struct block_device *device)
{
    struct block_underlay underlay = {device, .reaches_disks = true};

    for (size_t i = 0; i < stack->underlays.count; i++)
        if (stack->underlays.items[i].device == device)
            return &stack->underlays.items[i];

    if (device->kind == BLOCK_PARTITION)
        add_name(stack, &underlay, device->name);
    else
        add_slaves(stack, &underlay, device);
    for (size_t i = 0; i < underlay.names.count; i++) { /* the list grows as it is gone through */
        const struct block_device *lower = whole_device(stack, underlay.names.items[i]);

        if (lower && lower->kind != BLOCK_DISK)
            add_slaves(stack, &underlay, lower);
    }
    METRIC_PUSH(stack->underlays, underlay);
    return &stack->underlays.items[stack->underlays.count - 1];
}

static bool holds_storage(const struct block_device *device)
{
    return device->kind != BLOCK_OTHER && device->kind != BLOCK_ZRAM;
}

/* The usual order of the layers, from the bottom. */
static int height_of(const struct block_device *device)
{
    switch (device->kind) {
    case BLOCK_DISK:
    case BLOCK_PARTITION:
        return 0;
    case BLOCK_MD:
        return 1;
    case BLOCK_STACKED:
        return 2;
    default:
        return 3;
    }
}

static bool lies_beneath(const struct block_device *other, const struct block_underlay *underlay)
{
    if (other == underlay->device || !holds_storage(other))
        return false;
    for (size_t i = 0; i < underlay->names.count; i++)
        if (is_part_of(underlay->names.items[i], other->name))
            return true;
    return !underlay->reaches_disks && height_of(other) < height_of(underlay->device);
}

bool os_block_is_lowest(struct block_stack *stack, const struct block_device *device)
{
    if (device->kind == BLOCK_DISK)
        return true;
    if (!holds_storage(device) || (device->kind == BLOCK_PARTITION && !whole_device(stack, device->name)))
        return false;

    const struct block_underlay *underlay = underlay_of(stack, device);
    for (size_t i = 0; i < stack->in_use.count; i++) {
        const struct block_device *other = stack->in_use.items[i];

        if (!os_block_is_partition_of(other->name, device->name) && lies_beneath(other, underlay))
            return false;
    }
    return true;
}

/* After its heading, the last part of /proc/devices has lines like "253 device-mapper". */
static struct metric_span driver_of(struct metric_batch *batch, uint64_t major)
{
    struct metric_span text, line;
    bool is_block = false;
    uint64_t number;

    if (!os_read_text(batch, &text, "/proc/devices"))
        return metric_span_of("");
    while (metric_span_line(&text, &line)) {
        if (metric_span_is(line, "Block devices:"))
            is_block = true;
        if (is_block && metric_span_numbers(&line, &number, 1) && number == major)
            return metric_span_trim(line);
    }
    return metric_span_of("");
}

static enum block_kind kind_by_major(struct metric_batch *batch, uint64_t major)
{
    struct metric_span driver = driver_of(batch, major);

    for (size_t i = 0; i < METRIC_COUNT(drivers); i++) {
        bool has_its_major = major != 0 && major == drivers[i].major;

        if (metric_span_is(driver, drivers[i].name) || (driver.length == 0 && has_its_major))
            return drivers[i].kind;
    }
    return BLOCK_DISK;
}

const struct block_device *os_block_unlisted(struct block_stack *stack, struct metric_span numbers)
{
    uint64_t major, minor;

    if (!os_block_parse_numbers(numbers, &major, &minor))
        return NULL;
    for (size_t i = 0; i < stack->unlisted.count; i++)
        if (stack->unlisted.items[i]->major == major && stack->unlisted.items[i]->minor == minor)
            return stack->unlisted.items[i];
    if (stack->unlisted.count == MAX_UNLISTED)
        return NULL;

    struct block_device *device = metric_arena_alloc(&stack->arena, 1, sizeof(*device));
    *device = (struct block_device){.major = major, .minor = minor, .kind = kind_by_major(stack->batch, major)};
    snprintf(device->name, sizeof(device->name), "%.*s", METRIC_SPAN_ARGS(numbers));
    METRIC_PUSH(stack->unlisted, device);
    return device;
}

void os_block_stack_free(struct block_stack *stack)
{
    for (size_t i = 0; i < stack->underlays.count; i++)
        free(stack->underlays.items[i].names.items);
    free(stack->underlays.items);
    free(stack->unlisted.items);
    free(stack->in_use.items);
    metric_arena_free(&stack->arena);
}

/* Noticing when the parts of a total change. */
#include "total.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

void os_total_note(struct os_total *total, struct metric_span name, uint64_t progress)
{
    struct total_part part = {.progress = progress};

    memcpy(part.name, name.start, MIN(name.length, sizeof(part.name) - 1));
    if (total->noted == total->parts.count) {
        total->has_jumped = true;
        METRIC_PUSH(total->parts, part);
    }
    struct total_part *before = &total->parts.items[total->noted++];
    if (strcmp(before->name, part.name) != 0 || progress < before->progress)
        total->has_jumped = true;
    *before = part;
}

void os_total_note_cpu(struct os_total *total, uint64_t number)
{
    char name[24];

    snprintf(name, sizeof(name), "%llu", (unsigned long long)number);
    os_total_note(total, metric_span_of(name), 0);
}

void os_total_end(struct os_total *total, struct metric_batch *batch)
{
    if (total->was_read && (total->has_jumped || total->noted < total->parts.count))
        metric_batch_restart(batch);
    total->parts.count = total->noted;
    total->noted = 0;
    total->has_jumped = false;
    total->was_read = true;
}

void os_total_close(void *total)
{
    free(((struct os_total *)total)->parts.items);
}

/* The ready parsers. */
#include "batch.h"

#include <errno.h>

static size_t count_slots(const struct slot *found)
{
    size_t count = 0;

    for (const struct slot *slot = found->same_key; found->stands_in && slot; slot = slot->same_key)
        count++;
    return count ? count : 1;
}

void metric_parse_keyed(struct metric_span text, struct metric_batch *batch)
{
    struct metric_span line;
    size_t missing = batch->count;

    for (int number = 1; missing > 0 && metric_span_line(&text, &line); number++) {
        struct metric_slot *slot = metric_batch_find(batch, metric_span_word(&line, ": \t"));

        if (!slot)
            continue;
        if (!((struct slot *)slot)->found)
            missing -= count_slots((struct slot *)slot);
        ((struct slot *)slot)->found = true;
        if (!metric_slot_parse(slot, NULL, metric_span_word(&line, ": \t")))
            metric_slot_fail(slot, -EINVAL, "line %d: not a number", number);
    }
}

void metric_parse_words(struct metric_span text, struct metric_batch *batch)
{
    for (struct metric_slot *slot = metric_batch_next(batch, NULL); slot; slot = metric_batch_next(batch, slot)) {
        struct metric_span rest = text, word = {0};

        for (int i = 0; i <= slot->def->from.field; i++)
            word = metric_span_word(&rest, " \t\r\n");
        if (word.length && !metric_slot_parse(slot, NULL, word))
            metric_slot_fail(slot, -EINVAL, "word %d: not a number", slot->def->from.field + 1);
    }
}

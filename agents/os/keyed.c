/* Files of "key value" or "key: value" lines. */
#include "repeats.h"

#include <errno.h>

/* Up to so many keys, searching for each beats looking up every line. */
enum { FEW_KEYS = 8 };

static const char separators[] = ": \t";

static void parse_every_line(struct metric_span text, struct metric_batch *batch)
{
    struct os_seen seen = {batch};
    struct metric_span line;

    for (unsigned n = 1; metric_span_line(&text, &line); n++) {
        struct metric_span key = metric_span_word(&line, separators);
        struct metric_slot *slot = metric_batch_find(batch, key);

        if (!slot || !os_is_first(&seen, key, line))
            continue;
        if (!metric_slot_parse(slot, NULL, metric_span_word(&line, separators)))
            metric_slot_fail(slot, -EINVAL, "line %u: not a number", n);
    }
    os_seen_clear(&seen);
}

void os_parse_keyed(struct metric_span text, struct metric_batch *batch)
{
    struct metric_slot *few[FEW_KEYS];
    struct metric_span rest;
    size_t count = 0;

    METRICD_EACH_SLOT (slot, batch) {
        if (!slot->def->from.key)
            continue;
        if (count == FEW_KEYS) {
            parse_every_line(text, batch);
            return;
        }
        few[count++] = slot;
    }
    for (size_t i = 0; i < count; i++) {
        if (os_find(batch, NULL, text, few[i]->def->from.key, &rest) &&
            !metric_slot_parse(few[i], NULL, metric_span_word(&rest, separators))) {
            parse_every_line(text, batch); /* which tells the line */
            return;
        }
    }
}

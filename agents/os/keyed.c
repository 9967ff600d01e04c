/* Files of "key value" or "key: value" lines. */
#include "os.h"

/* Up to so many keys, searching for each beats looking up every line. */
enum { FEW_KEYS = 8 };

static const char separators[] = ": \t";

void os_parse_keyed(struct metric_span text, struct metric_batch *batch)
{
    struct metric_slot *few[FEW_KEYS];
    struct metric_span rest;
    size_t count = 0;

    OS_EACH_SLOT (slot, batch) {
        if (!slot->def->from.key)
            continue;
        if (count == FEW_KEYS) {
            metric_parse_keyed(text, batch);
            return;
        }
        few[count++] = slot;
    }
    for (size_t i = 0; i < count; i++) {
        if (procfs_find(text, few[i]->def->from.key, &rest) &&
            !metric_slot_parse(few[i], NULL, metric_span_word(&rest, separators))) {
            metric_parse_keyed(text, batch); /* which tells the line */
            return;
        }
    }
}

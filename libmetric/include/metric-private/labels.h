/* Building a set of labels, which is a JSON object, one label at a time. Start with an empty buffer. After each call
 * it holds a whole object. Keys must differ. */
#ifndef METRIC_PRIVATE_LABELS_H
#define METRIC_PRIVATE_LABELS_H

#include <inttypes.h>
#include <metric/text.h>

/* For the functions below: opens the object, or takes its closing brace back, and writes the key. */
static inline void metricd_labels_add_key(struct metric_buffer *labels, const char *key)
{
    if (labels->length == 0)
        metric_buffer_add_text(labels, "{");
    else
        labels->bytes[labels->length - 1] = ',';
    metric_buffer_add_json(labels, key);
    metric_buffer_add_text(labels, ":");
}

/* Adds a label whose value is a string. */
static inline void metricd_labels_add_text(struct metric_buffer *labels, const char *key, const char *value)
{
    metricd_labels_add_key(labels, key);
    metric_buffer_add_json(labels, value);
    metric_buffer_add_text(labels, "}");
}

/* Adds a label whose value is a number. */
static inline void metricd_labels_add_number(struct metric_buffer *labels, const char *key, uint64_t value)
{
    metricd_labels_add_key(labels, key);
    metric_buffer_printf(labels, "%" PRIu64 "}", value);
}

#endif

/* Command lines, names and labels, through the masking of secrets. */
#include "fuzz.h"

#include <metric-private/secrets.h>

static size_t count_nuls(const char *bytes, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i < length; i++)
        count += bytes[i] == '\0';
    return count;
}

static void check_text(const char *text, enum metric_text_kind kind)
{
    struct metric_buffer masked = {0};
    bool changed = metricd_mask(&masked, text, kind);

    EXPECT(masked.length == strlen(masked.bytes));
    EXPECT(changed == (strcmp(masked.bytes, text) != 0));
    EXPECT(!changed || strstr(masked.bytes, METRIC_MASK));
    metric_buffer_free(&masked);
}

static void check_instance(const char *indom, const char *text)
{
    struct metric_instances *list = metric_instances_new(1);

    metric_instances_add(list, &(struct metric_instance){1, text, metric_labels_valid(text) ? text : NULL});

    struct metric_instances *redacted = metricd_redact_instances(indom, list, METRIC_HIDE_ARGUMENTS);
    EXPECT(redacted->count == 1 && redacted->items->id == 1);
    EXPECT(!redacted->items->labels || metric_labels_valid(redacted->items->labels));
    metric_instances_unref(redacted);
    metric_instances_unref(list);
}

void fuzz_one(struct metric_span input)
{
    struct metric_buffer masked = {0};
    struct metric_buffer joined = {0};

    metricd_mask_arguments(&masked, input);
    EXPECT(count_nuls(masked.bytes, masked.length) == count_nuls(input.start, input.length));
    metricd_join_arguments(&joined, input);
    EXPECT(joined.length >= input.length && joined.length == strlen(joined.bytes));

    check_text(joined.bytes, METRIC_TEXT_PROSE);
    check_text(joined.bytes, METRIC_TEXT_COMMAND);
    check_text(joined.bytes, METRIC_TEXT_UNQUOTED_COMMAND);
    check_instance("process", joined.bytes);
    check_instance("other", fuzz_text(input));
    metric_buffer_free(&masked);
    metric_buffer_free(&joined);
}

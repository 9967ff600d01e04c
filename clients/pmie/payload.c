/* The body of a webhook: what Alertmanager sends to its own webhooks (version 4), or the list that its API takes. */
#include "pmie.h"

#include <inttypes.h>
#include <metric-private/hash.h>
#include <metric-private/secrets.h>
#include <stdio.h>

enum { MOST_ALERTS = 1000 };

/* How Alertmanager spells the end of an alert that has not ended. */
static const char no_end[] = "0001-01-01T00:00:00Z";

/* A webhook takes its texts off the machine, often into a chat. */
static void write_masked(struct record_writer *out, const char *name, const char *text, enum metric_text_kind kind)
{
    struct metric_buffer masked = {0};

    metricd_mask(&masked, text, kind);
    record_text(out, name, metric_buffer_text(&masked));
    metric_buffer_free(&masked);
}

static void write_hex(struct record_writer *out, const char *name, uint64_t number)
{
    char text[17];

    snprintf(text, sizeof text, "%016" PRIx64, number);
    record_text(out, name, text);
}

/* Any string may be a command line. */
static enum metric_text_kind kind_of_text(const struct metric_firing *firing)
{
    for (size_t i = 0; i < firing->count; i++)
        if (firing->figures[i].type == METRIC_STRING)
            return METRIC_TEXT_COMMAND;
    return METRIC_TEXT_PROSE;
}

static void write_summary(struct record_writer *out, const struct metric_action *action,
                          const struct metric_firing *firing)
{
    struct metric_buffer text = {0};

    metric_action_text(action, firing, &text, NULL);
    write_masked(out, "summary", text.length ? text.bytes : firing->rule, kind_of_text(firing));
    metric_buffer_free(&text);
}

/* Returns the alert's fingerprint. Receivers keep those, so it must stay the hash of just this text: the object of
 * labels, up to but not including its end. */
static uint64_t write_labels(struct record_writer *out, const char *rule, const struct metric_figure *figure)
{
    record_begin_object(out, "labels");

    size_t start = out->buffer->length - 1;
    record_text(out, "alertname", rule);
    if (figure->host)
        record_text(out, "host", metric_context_about(figure->host)->hostname);
    if (figure->instance)
        write_masked(out, "instance", figure->instance, METRIC_TEXT_PROSE);

    uint64_t fingerprint = metricd_hash_for_names(out->buffer->bytes + start);
    record_end_object(out);
    return fingerprint;
}

static void write_annotations(struct record_writer *out, const struct metric_action *action,
                              const struct metric_firing *firing, const struct metric_figure *figure)
{
    struct metric_firing alone = *firing;
    struct metric_buffer value = {0};

    alone.count = 1;
    alone.figures = figure;
    metric_buffer_add_figure(&value, figure);
    record_begin_object(out, "annotations");
    write_summary(out, action, &alone);
    write_masked(out, "value", metric_buffer_text(&value), METRIC_TEXT_COMMAND);
    record_end_object(out);
    metric_buffer_free(&value);
}

static void write_alert(struct record_writer *out, const struct metric_action *action,
                        const struct metric_firing *firing, const struct metric_figure *figure, bool for_api)
{
    record_begin_object(out, NULL);

    uint64_t fingerprint = write_labels(out, firing->rule, figure);
    write_annotations(out, action, firing, figure);
    record_time(out, "startsAt", figure->since ? figure->since : firing->time);
    if (firing->recovered)
        record_time(out, "endsAt", firing->time);
    else if (!for_api)
        record_text(out, "endsAt", no_end);
    if (!for_api) {
        record_text(out, "status", firing_status(firing));
        record_text(out, "generatorURL", "");
        write_hex(out, "fingerprint", fingerprint);
    }
    record_end_object(out);
}

static size_t count_alerts(const struct metric_firing *firing)
{
    return firing->count < MOST_ALERTS ? firing->count : MOST_ALERTS;
}

/* For the API, the list is the whole document. */
static void write_alerts(struct record_writer *out, const struct metric_action *action,
                         const struct metric_firing *firing, bool for_api)
{
    record_begin_list(out, for_api ? NULL : "alerts");
    for (size_t i = 0; i < count_alerts(firing); i++)
        write_alert(out, action, firing, &firing->figures[i], for_api);
    record_end_list(out);
}

static void write_rule_label(struct record_writer *out, const char *name, const char *rule)
{
    record_begin_object(out, name);
    record_text(out, "alertname", rule);
    record_end_object(out);
}

static void write_notification(struct record_writer *out, const struct metric_action *action,
                               const struct metric_firing *firing)
{
    record_begin_object(out, NULL);
    record_text(out, "version", "4");
    record_text(out, "receiver", "pmie");
    record_text(out, "status", firing_status(firing));
    record_text(out, "externalURL", "");
    write_hex(out, "groupKey", firing->key);
    record_u64(out, "truncatedAlerts", firing->count - count_alerts(firing));
    write_rule_label(out, "groupLabels", firing->rule);
    write_rule_label(out, "commonLabels", firing->rule);
    record_begin_object(out, "commonAnnotations");
    write_summary(out, action, firing);
    record_end_object(out);
    write_alerts(out, action, firing, false);
    record_end_object(out);
}

static bool is_alertmanager_api(const char *url)
{
    static const char path[] = "/api/v2/alerts";
    size_t length = strlen(url);

    return length > strlen(path) && strcmp(url + length - strlen(path), path) == 0;
}

void webhook_payload(const struct metric_action *action, const struct metric_firing *firing, struct metric_buffer *json)
{
    struct record_writer out = {CLI_JSON, json};

    if (is_alertmanager_api(action->url))
        write_alerts(&out, action, firing, true);
    else
        write_notification(&out, action, firing);
}

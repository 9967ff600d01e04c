/* The body of a webhook: what Alertmanager sends to its own webhooks (version 4), or the list that its API takes. */
#include "pmie.h"

#include <inttypes.h>
#include <metric-private/hash.h>
#include <metric-private/secrets.h>

enum { MOST_ALERTS = 1000 };

static void add_pair(struct metric_buffer *json, const char *lead, const char *text)
{
    metric_buffer_add_text(json, lead);
    metric_buffer_add_json(json, text);
}

/* A webhook takes its texts off the machine, often into a chat. */
static void add_masked_pair(struct metric_buffer *json, const char *lead, const char *text, enum metric_text_kind kind)
{
    struct metric_buffer masked = {0};

    metricd_mask(&masked, text, kind);
    add_pair(json, lead, masked.bytes);
    metric_buffer_free(&masked);
}

/* Any string may be a command line. */
static enum metric_text_kind kind_of_text(const struct metric_firing *firing)
{
    for (size_t i = 0; i < firing->count; i++)
        if (firing->figures[i].type == METRIC_STRING)
            return METRIC_TEXT_COMMAND;
    return METRIC_TEXT_PROSE;
}

static void add_summary(struct metric_buffer *json, const char *lead, const struct metric_action *action,
                        const struct metric_firing *firing)
{
    struct metric_buffer text = {0};

    metric_action_text(action, firing, &text, NULL);
    add_masked_pair(json, lead, text.length ? text.bytes : firing->rule, kind_of_text(firing));
    metric_buffer_free(&text);
}

static void add_alert(struct metric_buffer *json, const struct metric_action *action,
                      const struct metric_firing *firing, const struct metric_figure *figure, bool for_api)
{
    struct metric_firing alone = *firing;
    struct metric_buffer value = {0};

    metric_buffer_add_text(json, "{\"labels\":");
    size_t labels = json->length;
    add_pair(json, "{\"alertname\":", firing->rule);
    if (figure->host)
        add_pair(json, ",\"host\":", metric_context_about(figure->host)->hostname);
    if (figure->instance)
        add_masked_pair(json, ",\"instance\":", figure->instance, METRIC_TEXT_PROSE);
    uint64_t identity = metricd_hash_for_names(json->bytes + labels);

    alone.count = 1;
    alone.figures = figure;
    add_summary(json, "},\"annotations\":{\"summary\":", action, &alone);
    metric_buffer_add_figure(&value, figure);
    add_masked_pair(json, ",\"value\":", metric_buffer_text(&value), METRIC_TEXT_COMMAND);
    metric_buffer_free(&value);

    add_pair(json, "},\"startsAt\":", metric_time_format_iso(figure->since ? figure->since : firing->time).text);
    if (firing->recovered || !for_api)
        add_pair(json, ",\"endsAt\":",
                 firing->recovered ? metric_time_format_iso(firing->time).text : "0001-01-01T00:00:00Z");
    if (!for_api)
        metric_buffer_printf(json, ",\"status\":\"%s\",\"generatorURL\":\"\",\"fingerprint\":\"%016" PRIx64 "\"",
                             firing->recovered ? "resolved" : "firing", identity);
    metric_buffer_add_text(json, "}");
}

void webhook_payload(const struct metric_action *action, const struct metric_firing *firing, struct metric_buffer *json)
{
    static const char api[] = "/api/v2/alerts";
    size_t length = strlen(action->url), count = firing->count < MOST_ALERTS ? firing->count : MOST_ALERTS;
    bool for_api = length > strlen(api) && strcmp(action->url + length - strlen(api), api) == 0;

    if (!for_api) {
        metric_buffer_printf(json,
                             "{\"version\":\"4\",\"receiver\":\"pmie\",\"status\":\"%s\",\"externalURL\":\"\","
                             "\"groupKey\":\"%016" PRIx64 "\",\"truncatedAlerts\":%zu",
                             firing->recovered ? "resolved" : "firing", firing->key, firing->count - count);
        add_pair(json, ",\"groupLabels\":{\"alertname\":", firing->rule);
        add_pair(json, "},\"commonLabels\":{\"alertname\":", firing->rule);
        add_summary(json, "},\"commonAnnotations\":{\"summary\":", action, firing);
        metric_buffer_add_text(json, "},\"alerts\":");
    }
    for (size_t i = 0; i < count; i++) {
        metric_buffer_add_text(json, i ? "," : "[");
        add_alert(json, action, firing, &firing->figures[i], for_api);
    }
    metric_buffer_add_text(json, for_api ? "]" : "]}");
}

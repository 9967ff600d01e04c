/* What an agent may ask about itself, and its log. */
#include "loaded.h"

#include <metric-private/hash.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const int64_t repeat_after = 3600 * METRIC_SECOND, flood_window = 60 * METRIC_SECOND;

void *metric_agent_state(const struct metric_agent *agent)
{
    return agent->state;
}

const char *metric_agent_name(const struct metric_agent *agent)
{
    return agent->settings->name;
}

int64_t metric_agent_timeout(const struct metric_agent *agent)
{
    return agent->settings->timeout;
}

void metric_agent_set_root(struct metric_agent *agent, const char *root)
{
    char *copy = metric_strdup(root);

    for (size_t length = strlen(copy); length > 0 && copy[length - 1] == '/'; length--)
        copy[length - 1] = '\0';
    free(agent->root);
    agent->root = copy;
}

const char *metric_agent_root(const struct metric_agent *agent)
{
    return agent->root;
}

/* Returns the line, a notice in its place, or NULL if it was logged lately or too many others were. */
static const char *limit_logging_locked(struct metric_agent *agent, const char *line)
{
    uint64_t hash = metricd_hash_text(line, 0);
    int64_t now = metric_time_monotonic();
    int64_t *times = agent->logged.times;
    size_t oldest = agent->logged.next % REMEMBERED_LINES;

    for (size_t i = 0; i < REMEMBERED_LINES; i++)
        if (agent->logged.hashes[i] == hash && now - times[i] < repeat_after)
            return NULL;
    bool was_flooding = agent->logged.flooding;
    agent->logged.flooding = agent->logged.next >= REMEMBERED_LINES && now - times[oldest] < flood_window;
    if (agent->logged.flooding)
        return was_flooding ? NULL : "too many messages; dropping them for up to a minute";
    agent->logged.hashes[oldest] = hash;
    times[oldest] = now;
    agent->logged.next++;
    return line;
}

void metric_agent_log(struct metric_agent *agent, const char *format, ...)
{
    char text[2048];
    va_list arguments;

    if (!agent->log)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&agent->lock);
    const char *allowed = limit_logging_locked(agent, text);
    pthread_mutex_unlock(&agent->lock);
    if (allowed) {
        char *line = metric_format("agent %s: %s", agent->settings->name, allowed);
        agent->log(line);
        free(line);
    }
}

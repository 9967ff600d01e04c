/* The namespace: the rows of every agent, in order of name, so that a subtree is one run of them. */
#include "provider.h"

#include "base/shared.h"

#include <stdlib.h>

void provider_set_rows(struct provider *provider, struct agent_row *const *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        shared_ref(rows[i]);
    for (size_t i = 0; i < provider->rows.count; i++)
        row_unref(provider->rows.items[i]);
    provider->rows.count = 0;
    for (size_t i = 0; i < provider->sources.count; i++)
        provider->sources.items[i].row_count = 0;
    for (size_t i = 0; i < count; i++) {
        rows[i]->provider = provider;
        rows[i]->ordinal = provider_source(provider, rows[i]->source)->row_count++;
        METRIC_PUSH(provider->rows, rows[i]);
    }
    host_renew_namespace(provider->host);
}

/* The next of the providers' rows by name; among equals, that of the agent listed first. */
static struct agent_row *take_first(const struct metric_host *host, size_t *taken)
{
    struct agent_row *first = NULL;

    for (size_t i = 0; i < host->providers.count; i++) {
        const struct provider *provider = host->providers.items[i];

        if (taken[i] < provider->rows.count &&
            (!first || strcmp(provider->rows.items[taken[i]]->desc.name, first->desc.name) < 0))
            first = provider->rows.items[taken[i]];
    }
    if (first)
        taken[first->provider->position]++;
    return first;
}

void host_renew_namespace(struct metric_host *host)
{
    size_t *taken = metric_alloc(host->providers.count, sizeof *taken), clashes = 0;
    const struct agent_row *loser = NULL, *winner = NULL;

    for (size_t i = 0; i < host->providers.count; i++)
        host->providers.items[i]->position = (uint32_t)i;
    host->rows.count = 0;
    const struct agent_row *last = NULL;
    for (struct agent_row *row = take_first(host, taken); row; row = take_first(host, taken)) {
        if (!last || !metric_name_within(row->desc.name, last->desc.name)) {
            METRIC_PUSH(host->rows, row);
            last = row;
            continue;
        }
        if (clashes == 0) {
            loser = row;
            winner = last;
        }
        clashes++;
    }
    free(taken);
    if (loser && clashes != host->clashes)
        provider_log(loser->provider, "%s is left out, since agent %s serves %s (%zu such metrics in all)",
                     loser->desc.name, winner->provider->settings->name, winner->desc.name, clashes);
    host->clashes = clashes;
    host->generation++;
    if (host->changed)
        host->changed(host->observer);
}

void host_observe(struct metric_host *host, void (*changed)(void *observer), void *observer)
{
    host->changed = changed;
    host->observer = observer;
}

size_t host_position(const struct metric_host *host, const char *name)
{
    return rows_position(host->rows.items, host->rows.count, name);
}

struct agent_row *host_find(const struct metric_host *host, const char *name)
{
    size_t at = host_position(host, name);

    return at < host->rows.count && strcmp(host->rows.items[at]->desc.name, name) == 0 ? host->rows.items[at] : NULL;
}

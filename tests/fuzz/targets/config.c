/* The daemon's configuration, checked as far as it can be without touching anything: the YAML, the daemon's keys,
 * and the keys of our own agents. A second part is the file that `include: more` finds. */
#include "fuzz.h"

#include "daemon/gate.h"

/* No input may choose a file to read, or code to load. */
static bool stays_here(const struct metric_node *node)
{
    if (node->key && strcmp(node->key, "include") == 0)
        return node->text && strcmp(node->text, "more") == 0;
    for (size_t i = 0; i < node->count; i++)
        if (!stays_here(&node->items[i]))
            return false;
    return true;
}

static bool write_file(const char *name, struct metric_span text)
{
    struct metric_config *config;
    struct metric_error err;

    if (!fuzz_ok(metric_config_open(&config, fuzz_file(name, text), &err), &err))
        return true;
    bool safe = stays_here(metric_config_root(config));
    EXPECT(metric_node_equal(metric_config_root(config), metric_config_root(config)));
    metric_config_close(config);
    return safe;
}

void fuzz_one(struct metric_span input)
{
    struct metric_settings *settings;
    struct metric_error err;
    struct access access;
    struct gate gate;

    if (!write_file("metricd.yaml", fuzz_part(&input)) || !write_file("more/more.yaml", input) ||
        !fuzz_ok(metricd_settings_open(&settings, fuzz_path("metricd.yaml"), &err), &err))
        return;
    if (fuzz_ok(access_read(&access, settings, &err), &err))
        access_free(&access);
    if (fuzz_ok(gate_read(&gate, settings, false, &err), &err))
        gate_free(&gate);
    for (size_t i = 0; i < settings->agents.count; i++)
        if (!metric_node_get(settings->agents.items[i].node, "path"))
            fuzz_ok(metricd_agent_check(settings, &settings->agents.items[i], &(bool){0}, &err), &err);
    metricd_settings_unref(settings);
}

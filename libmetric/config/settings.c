/* The keys of the daemon's configuration, and its includes. */

#include "base/shared.h"

#include <dirent.h>
#include <errno.h>
#include <metric-private/settings.h>
#include <metric/install.h>
#include <metric/query.h>
#include <metric/time.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_MAX_CLIENTS = 16000, MOST_FILES = 256, LONGEST_AGENT_NAME = 63 };

static const char default_text[] = "agents: {os: {}}";

struct file_keys {
    struct metric_node_list listen, allow, access, include, agents, labels;
    const struct metric_node *tls;
    const char *user, *hostname;
    uint64_t max_clients;
};

static const struct metric_setting file_keys[] = {
    {"listen", METRIC_SET_TEXTS, offsetof(struct file_keys, listen)},
    {"allow", METRIC_SET_TEXTS, offsetof(struct file_keys, allow)},
    {"tls", METRIC_SET_NODE, offsetof(struct file_keys, tls)},
    {"access", METRIC_SET_LIST, offsetof(struct file_keys, access)},
    {"user", METRIC_SET_TEXT, offsetof(struct file_keys, user)},
    {"hostname", METRIC_SET_TEXT, offsetof(struct file_keys, hostname)},
    {"labels", METRIC_SET_MAP, offsetof(struct file_keys, labels)},
    {"max_clients", METRIC_SET_NUMBER, offsetof(struct file_keys, max_clients), .least = 1, .most = 1000000},
    {"include", METRIC_SET_TEXTS, offsetof(struct file_keys, include)},
    {"agents", METRIC_SET_MAP, offsetof(struct file_keys, agents)},
    {0},
};

#define AGENT_FIELD(field) offsetof(struct metric_agent_settings, field)

static const struct metric_setting agent_keys[] = {
    {"path", METRIC_SET_PATH, AGENT_FIELD(path)},
    {"module", METRIC_SET_TEXT, AGENT_FIELD(module)},
    {"isolate", METRIC_SET_BOOL, AGENT_FIELD(isolate)},
    {"user", METRIC_SET_TEXT, AGENT_FIELD(user)},
    {"capabilities", METRIC_SET_TEXTS, AGENT_FIELD(capabilities)},
    {"timeout", METRIC_SET_INTERVAL, AGENT_FIELD(timeout), .least = METRIC_MILLISECOND, .most = 300 * METRIC_SECOND},
    {"metrics", METRIC_SET_TEXTS, AGENT_FIELD(metrics)},
    {"exclude", METRIC_SET_TEXTS, AGENT_FIELD(exclude)},
    {0},
};

static bool is_plain_name(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");

    return length > 0 && length <= LONGEST_AGENT_NAME && name[length] == '\0';
}

static bool is_common_key(const char *key)
{
    for (const struct metric_setting *setting = agent_keys; setting->key; setting++)
        if (strcmp(setting->key, key) == 0)
            return true;
    return false;
}

/* A map like `node`, with only the keys that every agent takes, or only the others. */
static struct metric_node part_of(const struct metric_node *node, bool common, struct metric_arena *arena)
{
    struct metric_node part = *node, *items = metric_arena_alloc(arena, node->count, sizeof *items);

    part.items = items;
    part.count = 0;
    for (size_t i = 0; node->kind == METRIC_NODE_MAP && i < node->count; i++)
        if (is_common_key(node->items[i].key) == common)
            items[part.count++] = node->items[i];
    return part;
}

static int fail_no_such_agent(const struct metric_node *node, const char *module, struct metric_error *err)
{
    struct metric_suggestion suggestion = {module};
    struct metric_arena arena = {0};
    char *folder = metric_install_path("agents");
    DIR *listing = opendir(folder);

    if (listing) {
        for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
            metric_suggestion_offer(&suggestion, metric_arena_copy(&arena, entry->d_name, strcspn(entry->d_name, ".")));
        closedir(listing);
    }
    if (suggestion.best)
        metric_node_fail(node, err, "unknown agent \"%s\"; did you mean \"%s\"?", module, suggestion.best);
    else
        metric_node_fail(node, err, "agent \"%s\" is not in %s; install it, or give its \"path\"", module, folder);
    free(folder);
    metric_arena_free(&arena);
    return err->code;
}

static int locate_agent(struct metric_agent_settings *agent, struct metric_arena *arena, struct metric_error *err)
{
    const char *module = agent->module ? agent->module : agent->name;

    if (agent->path && agent->module)
        return metric_node_fail(agent->node, err, "give either \"path\" or \"module\", not both");
    if (agent->path)
        return 0;
    char *path = metric_install_path(metric_arena_format(arena, "agents/%s.so", module));
    agent->path = metric_arena_strdup(arena, path);
    free(path);
    if (!is_plain_name(module) || (access(agent->path, F_OK) < 0 && errno == ENOENT))
        return fail_no_such_agent(agent->node, module, err);
    return 0;
}

static int check_subtrees(struct metric_node_list list, struct metric_error *err)
{
    for (size_t i = 0; i < list.count; i++)
        if (!metric_name_valid(list.items[i].text))
            return metric_node_fail(&list.items[i], err, "\"%s\" is not the name of a subtree", list.items[i].text);
    return 0;
}

static int add_agent(struct metric_settings *settings, const struct metric_node *node, struct metric_error *err)
{
    struct metric_agent_settings agent = {.name = node->key, .node = node, .timeout = 2 * METRIC_SECOND};
    const struct metric_agent_settings *twin = metricd_settings_agent(settings, node->key);
    struct metric_node *common = metric_arena_alloc(&settings->arena, 1, sizeof *common);

    if (!is_plain_name(agent.name) || strcmp(agent.name, "metricd") == 0)
        return metric_node_fail(node, err,
                                "an agent cannot be called \"%s\": use up to %d letters, digits, - and _, "
                                "other than \"metricd\"",
                                agent.name, LONGEST_AGENT_NAME);
    if (twin)
        return metric_node_fail(node, err, "agent \"%s\" is already in %s:%u", agent.name, twin->node->file,
                                twin->node->line);
    if (settings->agents.count == METRIC_MOST_AGENTS)
        return metric_node_fail(node, err, "more than the limit of %d agents", METRIC_MOST_AGENTS);

    *common = part_of(node, true, &settings->arena);
    agent.own = part_of(node, false, &settings->arena);
    agent.own.taken = agent_keys;
    if (metric_node_bind(common, agent_keys, &agent, err) < 0 || locate_agent(&agent, &settings->arena, err) < 0 ||
        check_subtrees(agent.metrics, err) < 0 || check_subtrees(agent.exclude, err) < 0)
        return err->code;

    agent.isolate_given = metric_node_get(node, "isolate") != NULL;
    if (agent.user || metric_node_get(node, "capabilities")) {
        if (agent.isolate_given && !agent.isolate)
            return metric_node_fail(node, err, "\"user\" and \"capabilities\" need \"isolate: true\"");
        agent.isolate = agent.isolate_given = true;
    }
    METRIC_PUSH(settings->agents, agent);
    return 0;
}

static int add_labels(struct metric_settings *settings, struct metric_node_list labels, struct metric_error *err)
{
    struct metric_buffer json = {0};
    int rc = 0;

    for (size_t i = 0; i < labels.count && rc == 0; i++) {
        if (labels.items[i].kind != METRIC_NODE_TEXT)
            rc = metric_node_fail(&labels.items[i], err, "label \"%s\" needs a single value", labels.items[i].key);
        metric_buffer_add_text(&json, i ? "," : "{");
        metric_buffer_add_json(&json, labels.items[i].key);
        metric_buffer_add_text(&json, ":");
        metric_buffer_add_json(&json, rc == 0 ? labels.items[i].text : "");
    }
    if (labels.count && rc == 0) {
        settings->labels = metric_arena_format(&settings->arena, "%s}", json.bytes);
        if (json.length > 2048)
            rc = metric_node_fail(labels.items, err, "the labels are over the limit of 2048 bytes");
    }
    metric_buffer_free(&json);
    return rc;
}

static int add_file(struct metric_settings *settings, const char *path, bool included, struct metric_error *err);

static int is_yaml(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');

    return entry->d_name[0] != '.' && dot && (strcmp(dot, ".yaml") == 0 || strcmp(dot, ".yml") == 0);
}

static int add_include(struct metric_settings *settings, const struct metric_node *node, struct metric_error *err)
{
    const char *path = metric_node_path(node, node->text);
    struct dirent **entries;
    int count = scandir(path, &entries, is_yaml, alphasort);
    int rc = 0;

    if (count < 0 && errno == ENOTDIR)
        return add_file(settings, path, true, err);
    if (count < 0)
        return metric_node_fail(node, err, "include %s: %s", path, metric_strerror(-errno));
    for (int i = 0; i < count; i++) {
        if (rc == 0)
            rc =
                add_file(settings, metric_arena_format(&settings->arena, "%s/%s", path, entries[i]->d_name), true, err);
        free(entries[i]);
    }
    free(entries);
    return rc;
}

static int add_keys(struct metric_settings *settings, const struct metric_node *root, bool included,
                    struct metric_error *err)
{
    static const char *const main_only[] = {"include", "user", "hostname", "labels", "max_clients"};
    struct file_keys keys = {.max_clients = DEFAULT_MAX_CLIENTS};

    if (metric_node_bind(root, file_keys, &keys, err) < 0)
        return err->code;
    for (size_t i = 0; included && i < METRIC_COUNT(main_only); i++)
        if (metric_node_get(root, main_only[i]))
            return metric_node_fail(metric_node_get(root, main_only[i]), err, "\"%s\" belongs in the main file",
                                    main_only[i]);
    if (keys.hostname && (keys.hostname[0] == '\0' || strlen(keys.hostname) > 255))
        return metric_node_fail(metric_node_get(root, "hostname"), err, "a host name has 1 to 255 bytes");
    if (!included) {
        settings->user = metric_node_get(root, "user");
        settings->hostname = keys.hostname;
        settings->max_clients = keys.max_clients;
    }
    if (keys.tls && settings->tls)
        return metric_node_fail(keys.tls, err, "\"tls\" is already in %s:%u", settings->tls->file, settings->tls->line);
    if (keys.tls)
        settings->tls = keys.tls;
    if (metric_node_get(root, "access"))
        settings->has_access = true;
    for (size_t i = 0; i < keys.access.count; i++)
        METRIC_PUSH(settings->access, &keys.access.items[i]);
    for (size_t i = 0; i < keys.listen.count; i++)
        METRIC_PUSH(settings->listen, &keys.listen.items[i]);
    for (size_t i = 0; i < keys.allow.count; i++)
        METRIC_PUSH(settings->allow, &keys.allow.items[i]);

    int rc = add_labels(settings, keys.labels, err);
    for (size_t i = 0; i < keys.agents.count && rc == 0; i++)
        rc = add_agent(settings, &keys.agents.items[i], err);
    for (size_t i = 0; i < keys.include.count && rc == 0; i++)
        rc = add_include(settings, &keys.include.items[i], err);
    return rc;
}

static int add_file(struct metric_settings *settings, const char *path, bool included, struct metric_error *err)
{
    struct metric_config *config;

    if (settings->files.count == MOST_FILES)
        return metric_fail(err, -E2BIG, "%s: more than the limit of %d configuration files", path, MOST_FILES);
    int rc = path ? metric_config_open(&config, path, err)
                  : metric_config_parse(&config, "the default configuration", default_text, err);
    if (rc < 0)
        return rc;
    METRIC_PUSH(settings->files, config);
    return add_keys(settings, metric_config_root(config), included, err);
}

int metricd_settings_open(struct metric_settings **out, const char *path, struct metric_error *err)
{
    struct metric_settings *settings = shared_new(sizeof *settings);
    int rc = add_file(settings, path, false, err);

    settings->is_default = !path;
    if (rc < 0)
        metricd_settings_unref(settings);
    else
        *out = settings;
    return rc;
}

int metricd_settings_parse(struct metric_settings **out, const char *name, const char *text, struct metric_error *err)
{
    struct metric_config *config;

    if (metric_config_parse(&config, name, text, err) < 0)
        return err->code;
    struct metric_settings *settings = shared_new(sizeof *settings);
    METRIC_PUSH(settings->files, config);
    int rc = add_keys(settings, metric_config_root(config), false, err);
    if (rc < 0)
        metricd_settings_unref(settings);
    else
        *out = settings;
    return rc;
}

struct metric_settings *metricd_settings_ref(const struct metric_settings *settings)
{
    return shared_ref(settings);
}

static void clear_settings(void *object)
{
    struct metric_settings *settings = object;

    for (size_t i = 0; i < settings->files.count; i++)
        metric_config_close(settings->files.items[i]);
    free(settings->files.items);
    free(settings->listen.items);
    free(settings->allow.items);
    free(settings->access.items);
    free(settings->agents.items);
    metric_arena_free(&settings->arena);
}

void metricd_settings_unref(const struct metric_settings *settings)
{
    shared_unref(settings, clear_settings);
}

const struct metric_agent_settings *metricd_settings_agent(const struct metric_settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->agents.count; i++)
        if (strcmp(settings->agents.items[i].name, name) == 0)
            return &settings->agents.items[i];
    return NULL;
}

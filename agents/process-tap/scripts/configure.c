/* The `scripts` key. */
#include "resident.h"
#include "scripts.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <metric/query.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_SCRIPTS = 64, MAX_SCRIPT_NAME = 64, MIB = 1 << 20 };

struct scripts {
    size_t count;
    struct resident items[];
};

struct script_entry {
    const char *file, *name, *pid_file, *vmlinux;
    struct metric_node_list arguments, tapsets, globals, limits;
    uint64_t pid, buffer;
    bool admin_only;
};

// clang-format off
static const struct metric_setting keys[] = {
    {"file",       METRIC_SET_TEXT,   offsetof(struct script_entry, file), true},
    {"name",       METRIC_SET_TEXT,   offsetof(struct script_entry, name)},
    {"arguments",  METRIC_SET_TEXTS,  offsetof(struct script_entry, arguments)},
    {"globals",    METRIC_SET_MAP,    offsetof(struct script_entry, globals)},
    {"tapsets",    METRIC_SET_TEXTS,  offsetof(struct script_entry, tapsets)},
    {"limits",     METRIC_SET_MAP,    offsetof(struct script_entry, limits)},
    {"buffer",     METRIC_SET_SIZE,   offsetof(struct script_entry, buffer), .least = 1000000, .most = 1 << 30},
    {"pid",        METRIC_SET_NUMBER, offsetof(struct script_entry, pid), .least = 1, .most = INT_MAX},
    {"pid_file",   METRIC_SET_PATH,   offsetof(struct script_entry, pid_file)},
    {"vmlinux",    METRIC_SET_PATH,   offsetof(struct script_entry, vmlinux)},
    {"admin_only", METRIC_SET_BOOL,   offsetof(struct script_entry, admin_only)},
    {0},
};
// clang-format on

/* Takes each item as it is, or with `paths` as a path from the folder of the configuration. */
static int take_texts(struct resident *resident, struct metric_node_list list, bool paths, struct probe_texts *texts,
                      struct metric_error *err)
{
    *texts = (struct probe_texts){list.count, metric_arena_alloc(&resident->arena, list.count + 1, sizeof(char *))};
    for (size_t i = 0; i < list.count; i++) {
        const struct metric_node *item = &list.items[i];

        if (!item->text)
            return metric_node_fail(item, err, "a single value is needed here");
        texts->items[i] = paths ? metric_node_path(item, item->text) : item->text;
    }
    return 0;
}

/* Takes each entry of a map as KEY=VALUE. */
static int take_settings(struct resident *resident, struct metric_node_list map, struct probe_texts *texts,
                         struct metric_error *err)
{
    if (take_texts(resident, map, false, texts, err) < 0)
        return err->code;
    for (size_t i = 0; i < map.count; i++)
        texts->items[i] = metric_arena_format(&resident->arena, "%s=%s", map.items[i].key, texts->items[i]);
    return 0;
}

/* slow-queries.stp gives slow_queries. */
static const char *name_of(struct resident *resident, const char *file)
{
    const char *base = basename(file);
    const char *dot = strrchr(base, '.');
    char *name = metric_arena_copy(&resident->arena, base, dot ? (size_t)(dot - base) : strlen(base));

    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return name;
}

static bool is_fit_name(const char *name)
{
    if (!metric_name_valid(name) || strchr(name, '.'))
        return false;
    return strlen(name) <= MAX_SCRIPT_NAME && strcmp(name, "status") != 0;
}

/* A file wins over a built-in script of the same name. */
static int read_script(struct resident *resident, const struct metric_node *node, const char *file,
                       struct metric_error *err)
{
    struct probe_options *options = &resident->options;
    const char *path = metric_node_path(node, file);
    const char *built_in = metricd_probe_ready_script(file);
    struct metric_buffer text = {0};

    if (built_in && access(path, F_OK) < 0) {
        options->name = file;
        options->text = built_in;
        return 0;
    }
    int rc = metric_text_read(&text, path, PROBE_MAX_SCRIPT, err);

    options->name = path;
    options->text = metric_arena_strdup(&resident->arena, metric_buffer_text(&text));
    metric_buffer_free(&text);
    return rc;
}

static int take_entry(struct resident *resident, const struct metric_node *node, struct metric_error *err)
{
    struct probe_options *options = &resident->options;
    struct script_entry entry = {node->text};
    struct probe_texts limits;

    if (!node->text && metric_node_bind(node, keys, &entry, err) < 0)
        return err->code;
    resident->name = entry.name ? entry.name : name_of(resident, entry.file);
    resident->pid = entry.pid;
    resident->pid_file = entry.pid_file;
    resident->admin_only = entry.admin_only;
    if (!is_fit_name(resident->name))
        return metric_node_fail(node, err,
                                "a script cannot be called \"%s\"; give it a name of up to %d letters, digits "
                                "and underscores, other than status",
                                resident->name, MAX_SCRIPT_NAME);
    if (entry.pid && entry.pid_file)
        return metric_node_fail(node, err, "give pid or pid_file, not both");

    *options =
        (struct probe_options){.limits = metricd_probe_default_limits, .kernel_debug = entry.vmlinux, .resident = true};
    if (entry.buffer)
        options->limits.buffer = (int64_t)((entry.buffer + MIB - 1) / MIB);
    if (take_texts(resident, entry.arguments, false, &options->arguments, err) < 0 ||
        take_texts(resident, entry.tapsets, true, &options->tapsets, err) < 0 ||
        take_settings(resident, entry.globals, &options->globals, err) < 0 ||
        take_settings(resident, entry.limits, &limits, err) < 0)
        return err->code;
    for (size_t i = 0; i < entry.limits.count; i++)
        if (metricd_probe_limits_set(&options->limits, limits.items[i], err) < 0)
            return metric_wrap(err, "%s:%u", node->file, entry.limits.items[i].line);
    if (read_script(resident, node, entry.file, err) < 0 || metricd_probe_parse(options, NULL, err) < 0)
        return metric_wrap(err, "%s:%u", node->file, node->line);
    return 0;
}

static int configure(struct scripts **out, struct metric_agent *agent, struct metric_node_list entries,
                     struct metric_error *err)
{
    if (entries.count > MAX_SCRIPTS)
        return metric_node_fail(&entries.items[MAX_SCRIPTS], err, "there can be at most %d scripts", MAX_SCRIPTS);

    struct scripts *scripts = metric_alloc(1, sizeof *scripts + entries.count * sizeof *scripts->items);
    *out = scripts;
    for (size_t i = 0; i < entries.count; i++) {
        struct resident *resident = &scripts->items[scripts->count++];

        resident->agent = agent;
        if (take_entry(resident, &entries.items[i], err) < 0)
            return err->code;
        for (size_t j = 0; j < i; j++)
            if (strcmp(scripts->items[j].name, resident->name) == 0)
                return metric_node_fail(&entries.items[i], err,
                                        "there is already a script called %s; give this one a name", resident->name);
    }
    return add_status_rows(agent, err);
}

static void open_scripts(struct scripts *scripts)
{
    for (size_t i = 0; i < scripts->count; i++)
        resident_open(&scripts->items[i]);
}

static void free_scripts(struct scripts *scripts)
{
    for (size_t i = 0; i < scripts->count; i++)
        metric_arena_free(&scripts->items[i].arena);
    free(scripts);
}

__attribute__((visibility("default")))
const struct scripts_module scripts_module = {configure, open_scripts, free_scripts};

/* The `scripts` key. */
#include "resident.h"
#include "scripts.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <metric/query.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_SCRIPTS = 64, MAX_SCRIPT_NAME = 64 };

struct scripts {
    size_t count;
    struct resident items[];
};

struct entry {
    const char *file, *name, *pid_file, *vmlinux;
    struct metric_node_list arguments, tapsets, globals, limits;
    uint64_t pid, buffer;
    bool admin_only;
};

// clang-format off
static const struct metric_setting keys[] = {
    {"file",       METRIC_SET_TEXT,   offsetof(struct entry, file), true},
    {"name",       METRIC_SET_TEXT,   offsetof(struct entry, name)},
    {"arguments",  METRIC_SET_TEXTS,  offsetof(struct entry, arguments)},
    {"globals",    METRIC_SET_MAP,    offsetof(struct entry, globals)},
    {"tapsets",    METRIC_SET_TEXTS,  offsetof(struct entry, tapsets)},
    {"limits",     METRIC_SET_MAP,    offsetof(struct entry, limits)},
    {"buffer",     METRIC_SET_SIZE,   offsetof(struct entry, buffer), .least = 1000000, .most = 1 << 30},
    {"pid",        METRIC_SET_NUMBER, offsetof(struct entry, pid), .least = 1, .most = INT_MAX},
    {"pid_file",   METRIC_SET_PATH,   offsetof(struct entry, pid_file)},
    {"vmlinux",    METRIC_SET_PATH,   offsetof(struct entry, vmlinux)},
    {"admin_only", METRIC_SET_BOOL,   offsetof(struct entry, admin_only)},
    {0},
};
// clang-format on

/* Each item as it is, as a path, or as KEY=VALUE. */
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
    const char *base = strrchr(file, '/') ? strrchr(file, '/') + 1 : file, *dot = strrchr(base, '.');
    char *name = metric_arena_copy(&resident->arena, base, dot ? (size_t)(dot - base) : strlen(base));

    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    return name;
}

static int take_text(struct resident *resident, const struct metric_node *node, const char *file,
                     struct metric_error *err)
{
    struct probe_options *options = &resident->options;
    struct metric_buffer text = {0};
    int rc = 0;

    options->name = metric_node_path(node, file);
    if (access(options->name, F_OK) < 0 && (options->text = metricd_probe_ready_script(file)))
        options->name = file;
    else if ((rc = metric_text_read(&text, options->name, PROBE_MAX_SCRIPT, err)) == 0)
        options->text = metric_arena_strdup(&resident->arena, metric_buffer_text(&text));
    metric_buffer_free(&text);
    return rc < 0 ? rc : metricd_probe_parse(options, NULL, err);
}

static int take_entry(struct resident *resident, const struct metric_node *node, struct metric_error *err)
{
    struct probe_options *options = &resident->options;
    struct entry entry = {node->text};
    struct probe_texts limits;

    if (!node->text && metric_node_bind(node, keys, &entry, err) < 0)
        return err->code;
    resident->name = entry.name ? entry.name : name_of(resident, entry.file);
    resident->pid = entry.pid;
    resident->pid_file = entry.pid_file;
    resident->admin_only = entry.admin_only;
    if (!metric_name_valid(resident->name) || strchr(resident->name, '.') || strlen(resident->name) > MAX_SCRIPT_NAME ||
        strcmp(resident->name, "status") == 0)
        return metric_node_fail(node, err,
                                "a script cannot be called \"%s\"; give it a name of up to %d letters, digits "
                                "and underscores, other than status",
                                resident->name, MAX_SCRIPT_NAME);
    if (entry.pid && entry.pid_file)
        return metric_node_fail(node, err, "give pid or pid_file, not both");

    *options =
        (struct probe_options){.limits = metricd_probe_default_limits, .kernel_debug = entry.vmlinux, .resident = true};
    options->limits.buffer = entry.buffer ? (int64_t)(entry.buffer + (1 << 20) - 1) >> 20 : options->limits.buffer;
    if (take_texts(resident, entry.arguments, false, &options->arguments, err) < 0 ||
        take_texts(resident, entry.tapsets, true, &options->tapsets, err) < 0 ||
        take_settings(resident, entry.globals, &options->globals, err) < 0 ||
        take_settings(resident, entry.limits, &limits, err) < 0)
        return err->code;
    for (size_t i = 0; i < entry.limits.count; i++)
        if (metricd_probe_limits_set(&options->limits, limits.items[i], err) < 0)
            return metric_wrap(err, "%s:%u", node->file, entry.limits.items[i].line);
    return take_text(resident, node, entry.file, err) < 0 ? metric_wrap(err, "%s:%u", node->file, node->line) : 0;
}

static int configure(struct scripts **out, struct metric_agent *agent, struct metric_node_list entries,
                     struct metric_error *err)
{
    if (entries.count > MAX_SCRIPTS)
        return metric_node_fail(&entries.items[MAX_SCRIPTS], err, "there can be at most %d scripts", MAX_SCRIPTS);

    struct scripts *scripts = *out = metric_alloc(1, sizeof *scripts + entries.count * sizeof *scripts->items);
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

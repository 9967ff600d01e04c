/* The mmv agent: metrics that applications publish in memory-mapped files. */
#include "files.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_DIRECTORIES = 64 };

struct mmv {
    struct metric_node_list directories;
    int64_t rescan;
    char *pcp_directory;
    struct served_files files;
};

static const struct metric_setting keys[] = {
    {"directory", METRIC_SET_TEXTS, offsetof(struct mmv, directories)},
    {"rescan", METRIC_SET_INTERVAL, offsetof(struct mmv, rescan), .least = 10 * METRIC_MILLISECOND},
    {0},
};

static const struct metric_indom file_indom = {"mmv_file", "Files of memory-mapped values", .label = "file"};

static void read_status(struct metric_batch *batch)
{
    const struct served_files *files = &((struct mmv *)metric_agent_state(metric_batch_agent(batch)))->files;
    uint64_t served = 0;
    uint64_t excess = 0;

    for (size_t i = 0; i < files->directories.count; i++)
        excess += files->directories.items[i].excess;
    for (size_t i = 0; i < files->entries.count; i++) {
        const struct served_file *file = files->entries.items[i];

        if (!file->path)
            continue;
        struct metric_member *member = metric_batch_member(batch, &file_indom, metric_span_of(file->path));
        metric_member_set_owner(member, file->owner, file->private);
        metric_slot_string(metricd_slot(batch, "problem"), member,
                           metric_span_of(file->problem.code ? file->problem.text : ""));
        if (file->layout.rows.count > 0)
            served++;
    }
    metric_slot_u64(metricd_slot(batch, "files"), NULL, served);
    metric_slot_u64(metricd_slot(batch, "excess"), NULL, excess);
}

static const struct metric_source status = {.read = read_status};

// clang-format off
static const struct metric_def rows[] = {
    {"mmv.control.files",   METRIC_U32,    METRIC_INSTANT, "count", "Files whose metrics are being served", {&status, "files"}},
    {"mmv.control.excess",  METRIC_U32,    METRIC_INSTANT, "count", "Files that are left out, as their user or the agent has too many", {&status, "excess"}},
    {"mmv.control.problem", METRIC_STRING, METRIC_INSTANT, "",      "Why a file, or a part of it, is left out; else empty", {&status, "problem"}, &file_indom},
};
// clang-format on

static const char *from_environment(const char *variable, const char *otherwise)
{
    const char *value = getenv(variable);

    return value && *value ? value : otherwise;
}

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    struct mmv *mmv = metric_agent_state(agent);

    *mmv = (struct mmv){.rescan = METRIC_SECOND, .files.agent = agent};
    if (metric_node_bind(config, keys, mmv, err) < 0)
        return err->code;
    if (mmv->directories.count > MOST_DIRECTORIES)
        return metric_node_fail(mmv->directories.items, err, "more than the limit of %d directories", MOST_DIRECTORIES);
    for (size_t i = 0; i < mmv->directories.count; i++)
        METRIC_PUSH(mmv->files.directories,
                    (struct searched_directory){metric_node_path(config, mmv->directories.items[i].text)});
    if (mmv->directories.count)
        return 0;

    const char *ours = from_environment(MMV_DIRECTORY_VARIABLE, MMV_DIRECTORY);
    mmv->pcp_directory = metric_format("%s/mmv", from_environment("PCP_TMP_DIR", "/var/lib/pcp/tmp"));
    METRIC_PUSH(mmv->files.directories, (struct searched_directory){ours});
    METRIC_PUSH(mmv->files.directories, (struct searched_directory){mmv->pcp_directory});
    return 0;
}

static void scan(struct metric_target *target, void *files)
{
    (void)target;
    files_scan(files);
}

static int open_mmv(struct metric_agent *agent, struct metric_error *err)
{
    struct mmv *mmv = metric_agent_state(agent);
    const char *first = mmv->files.directories.items[0].path;

    (void)err;
    /* As in /tmp, anyone may add a file, and only its owner may take it away. */
    if (mkdir(first, 01777) == 0)
        chmod(first, 01777);
    files_scan(&mmv->files);
    metric_target_every(metric_agent_target(agent), mmv->rescan, scan, &mmv->files);
    return 0;
}

static void close_mmv(struct metric_agent *agent)
{
    struct mmv *mmv = metric_agent_state(agent);

    files_free(&mmv->files);
    free(mmv->pcp_directory);
}

METRIC_AGENT("mmv", rows, .isolate = true, .state_size = sizeof(struct mmv), .configure = configure, .open = open_mmv,
             .close = close_mmv);

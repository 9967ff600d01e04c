/* An agent with a source of its own, and instances: how much room there is in the folders for scratch files. */
#include <metric/agent.h>
#include <sys/statvfs.h>

static const struct metric_indom folders = {"scratch_folder", "Folders for scratch files", .label = "folder"};

enum { FREE, FILES, FIELDS };

static void read_folders(struct metric_batch *batch)
{
    static const char *const paths[] = {"/tmp", "/var/tmp", "/dev/shm"};
    struct statvfs status;

    for (size_t i = 0; i < METRIC_COUNT(paths); i++) {
        if (statvfs(paths[i], &status) < 0)
            continue; /* no value is better than a wrong one */
        uint64_t fields[FIELDS] = {status.f_bavail * status.f_frsize, status.f_favail};
        metric_batch_fields(batch, metric_batch_member(batch, &folders, metric_span_of(paths[i])), fields, FIELDS);
    }
}

static const struct metric_source source = {.read = read_folders};

// clang-format off
static const struct metric_def rows[] = {
    {"scratch.free",  METRIC_U64, METRIC_INSTANT, "byte",  "Space that anyone may still use", {&source, .field = FREE},  &folders},
    {"scratch.files", METRIC_U64, METRIC_INSTANT, "count", "Files that can still be made",    {&source, .field = FILES}, &folders},
};
// clang-format on

METRIC_AGENT("scratch", rows);

/* The text of /proc and /sys, through the os agent. The first part is the subtree to fetch; with a ! before it, a new
 * agent is started, which looks for keys that it does not know. Each other part is a line with a path, and that file.
 */
#include "agents.h"

#include <sys/stat.h>

enum { MOST_FILES = 100 };

/* It must stay within the root, and be a name that any file system takes. */
static bool is_plain_path(const char *path)
{
    size_t length = strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:!@/");

    return length > 0 && length < 200 && !path[length] && !strstr(path, "..");
}

static struct metric_context *start_os(void)
{
    return start_agent("os", "root: root, dm_status_file: root/dmsetup-status.txt");
}

void fuzz_one(struct metric_span input)
{
    static struct metric_context *lasting;
    struct metric_span subtree = fuzz_part(&input), path;
    bool anew = metric_span_skip(&subtree, "!");

    if (!metric_name_valid(fuzz_text(subtree)))
        return;
    fuzz_clear("root");
    mkdir(fuzz_path("root"), 0700);
    lasting = lasting ? lasting : start_os();
    for (int i = 0; i < MOST_FILES && input.length; i++) {
        struct metric_span file = fuzz_part(&input);

        if (metric_span_line(&file, &path) && is_plain_path(fuzz_text(path)))
            fuzz_file(metric_arena_format(&fuzz_arena, "root/%s", fuzz_text(path)), file);
    }

    struct metric_context *agent = anew ? start_os() : lasting;
    fetch_subtree(agent, fuzz_text(subtree));
    if (anew)
        metric_context_close(agent);
}

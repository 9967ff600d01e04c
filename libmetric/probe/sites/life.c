/* Probes on the beginning and the end of processes and threads. They are sites on fork, exec and exit, with
 * statements in front of the handler that drop the events of other processes. The arrays and functions in those
 * statements are declared in conf/tapset/tasks.stp. */
#include "image.h"

#include <inttypes.h>
#include <stdlib.h>

/* BPF sees a fork in the parent, and the tapset needs the child. */
static void find_child(struct probe_script *script, struct site *site)
{
    struct program *program = &script->program;

    site_add_variable(program, site, "child", ROLE_PARAMETER,
                      (struct c_place){c_integer(program, "long", 8, true),
                                       .value = node_leaf(program, NODE_ARGUMENT, site->where, 1)});
}

static void add_life_site(struct resolution *resolution, enum site_kind kind, const char *prologue, bool hidden)
{
    struct site *site = site_add(resolution, kind);

    site->prologue = prologue;
    site->hidden = hidden;
    if (kind == SITE_FORK && !site->traced && !resolution->script->listing)
        site->find_variables = find_child;
}

/* A process has lost its program by the time that BPF sees it end, so those that run it are noted beforehand. */
static void track_processes(struct resolution *resolution, const struct image *image, const char *runs, int key)
{
    struct program *program = resolution->program;
    procfs_ids all = {0};
    const char *running = "";
    struct stat status;

    metricd_procfs_list_processes(&all);
    for (size_t i = 0; i < all.count; i++) {
        pid_t pid = (pid_t)all.items[i];

        if (stat(process_path(pid, "exe").text, &status) < 0)
            continue;
        if (status.st_ino == image->status.st_ino && status.st_dev == image->status.st_dev)
            running = FORMAT(program, "%s __running[%d, %d] = 1;", running, key, pid);
    }
    free(all.items);

    const char *note =
        FORMAT(program, "if (%s) __running[%d, pid()] = 1; else delete __running[%d, pid()]", runs, key, key);

    add_life_site(resolution, SITE_BEGIN, running, true);
    add_life_site(resolution, SITE_EXEC, note, true);
    add_life_site(resolution, SITE_FORK, note, true);
}

void resolve_process_life(struct resolution *resolution)
{
    struct program *program = resolution->program;
    const char *text;
    const char *only = "";  /* statements that drop the events of other processes */
    const char *runs = "1"; /* an expression: whether this process runs the program */
    bool threads = point_part(resolution->point, "thread");
    pid_t pid = point_pid(resolution);
    struct image *image = point_string(resolution->point, "process") ? point_image(resolution, &text) : NULL;
    int key = ++resolution->script->serial;

    if (pid)
        only = FORMAT(program, "if (pid() != %d) next;", pid);
    if (image) {
        runs = FORMAT(program, "__runs(%" PRIu64 ", %" PRId64 ")", image->status.st_ino, image->status.st_size);
        resolution->text = FORMAT(program, "%s%s.%s", text, threads ? ".thread" : "",
                                  point_part(resolution->point, "begin") ? "begin" : "end");
    }
    if (point_part(resolution->point, "begin")) {
        only = FORMAT(program, "%s if (!%s) next;", only, runs);
        add_life_site(resolution, SITE_FORK,
                      FORMAT(program, "if (pid() %s tid()) next; %s", threads ? "==" : "!=", only), false);
        if (!threads)
            add_life_site(resolution, SITE_EXEC, only, false);
        return;
    }
    if (image) {
        track_processes(resolution, image, runs, key);
        only = FORMAT(program, "if (!([%d, pid()] in __running)) next;", key);
    }

    const char *prologue;
    if (threads)
        prologue = FORMAT(program, "if (pid() == tid()) next; %s", only);
    else if (image)
        prologue = FORMAT(program, "if (!__last_thread()) next; %s delete __running[%d, pid()];", only, key);
    else
        prologue = FORMAT(program, "%s if (!__last_thread()) next; if (__ended[%d, pid()]++) next;", only, key);
    add_life_site(resolution, SITE_EXIT, prologue, false);
}

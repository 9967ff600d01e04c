/* What the engine asks of /proc about processes and threads. */
#include "image.h"

#include <stdio.h>
#include <stdlib.h>

int64_t task_status(pid_t tid, const char *key)
{
    uint64_t number = metricd_procfs_status_number((uint32_t)tid, key);

    return number == PROCFS_UNKNOWN ? -1 : (int64_t)number;
}

struct task_name task_name(pid_t tid)
{
    struct task_name name = {""};
    struct metric_buffer text = {0};

    if (metricd_procfs_file((uint32_t)tid, (uint32_t)tid, "comm", &text) == 0) {
        const char *line = metric_buffer_text(&text);

        snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(line, "\n"), line);
    }
    metric_buffer_free(&text);
    return name;
}

int64_t task_processor(pid_t tid)
{
    struct metric_buffer text = {0};
    struct procfs_stat stat;
    int64_t processor = 0;

    if (metricd_procfs_stat((uint32_t)tid, (uint32_t)tid, PROCFS_PROCESSOR, &text, &stat))
        processor = (int64_t)stat.fields[PROCFS_PROCESSOR];
    metric_buffer_free(&text);
    return processor;
}

struct procfs_path process_path(pid_t pid, const char *name)
{
    return metricd_procfs_path(metricd_procfs_living_id((uint32_t)pid), 0, name);
}

struct tasks family_processes(pid_t root, pid_t self)
{
    struct tasks family = {0};
    procfs_ids all = {0};

    metricd_procfs_list_processes(&all);

    pid_t *parents = metric_alloc(all.count + 1, sizeof *parents);
    for (size_t i = 0; i < all.count; i++)
        parents[i] = (pid_t)task_status((pid_t)all.items[i], "PPid");
    METRIC_PUSH(family, root);
    for (size_t next = 0; next < family.count; next++) {
        for (size_t i = 0; i < all.count; i++) {
            /* We may be among them, when the target is the shell that started us. */
            if (parents[i] != family.items[next] || (pid_t)all.items[i] == self)
                continue;
            METRIC_PUSH(family, (pid_t)all.items[i]);
            parents[i] = 0;
        }
    }
    free(parents);
    free(all.items);
    return family;
}

void add_threads(struct tasks *threads, pid_t pid)
{
    procfs_ids own = {0};
    bool first_has_ended = metricd_procfs_living_id((uint32_t)pid) != (uint32_t)pid;

    metricd_procfs_list_threads((uint32_t)pid, &own);
    for (size_t i = 0; i < own.count; i++)
        if (!first_has_ended || own.items[i] != (uint32_t)pid)
            METRIC_PUSH(*threads, (pid_t)own.items[i]);
    free(own.items);
}

struct tasks family_threads(pid_t root, pid_t self)
{
    struct tasks processes = family_processes(root, self);
    struct tasks threads = {0};

    for (size_t i = 0; i < processes.count; i++)
        add_threads(&threads, processes.items[i]);
    free(processes.items);
    return threads;
}

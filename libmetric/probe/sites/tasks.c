/* What /proc says of processes: their state, who descends from whom, and what each has mapped. */
#include "image.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STAT_PROCESSOR = 39 };

static int open_task_file(pid_t tid, const char *name)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

size_t task_read(pid_t tid, const char *name, char *text, size_t size)
{
    int fd = open_task_file(tid, name);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    size_t length = got < 0 ? 0 : (size_t)got;

    if (fd >= 0)
        close(fd);
    text[length] = '\0';
    return length;
}

/* Line by line, since a user's groups can make the file long. */
int64_t task_status(pid_t tid, const char *key)
{
    int fd = open_task_file(tid, "status");
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    size_t size = 0, length = strlen(key);
    int64_t number = -1;
    char *line = NULL;

    while (file && number < 0 && getline(&line, &size, file) > 0)
        if (strncmp(line, key, length) == 0 && line[length] == ':')
            number = strtoll(line + length + 1, NULL, 10);
    free(line);
    if (file)
        fclose(file);
    return number;
}

struct task_name task_name(pid_t tid)
{
    struct task_name name;

    task_read(tid, "comm", name.text, sizeof name.text);
    name.text[strcspn(name.text, "\n")] = '\0';
    return name;
}

int64_t task_processor(pid_t tid)
{
    char text[1024];

    task_read(tid, "stat", text, sizeof text);

    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < STAT_PROCESSOR; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : 0;
}

struct tasks numbered_entries(const char *path)
{
    struct tasks tasks = {0};
    DIR *folder = opendir(path);
    uint64_t number;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (metric_span_u64(metric_span_of(entry->d_name), &number))
            METRIC_PUSH(tasks, (pid_t)number);
    if (folder)
        closedir(folder);
    return tasks;
}

struct tasks process_family(pid_t root, pid_t self, bool threads)
{
    struct tasks all = numbered_entries("/proc"), family = {0}, tasks = {0};
    pid_t *parents = metric_alloc(all.count + 1, sizeof *parents);

    for (size_t i = 0; i < all.count; i++)
        parents[i] = (pid_t)task_status(all.items[i], "PPid");
    METRIC_PUSH(family, root);
    for (size_t next = 0; next < family.count; next++)
        for (size_t i = 0; i < all.count; i++)
            /* We may be among them, when the target is the shell that started us. */
            if (parents[i] == family.items[next] && all.items[i] != self) {
                METRIC_PUSH(family, all.items[i]);
                parents[i] = 0;
            }
    free(parents);
    free(all.items);
    if (!threads)
        return family;
    for (size_t i = 0; i < family.count; i++) {
        char *path = metric_format("/proc/%d/task", family.items[i]);
        struct tasks own = numbered_entries(path);

        for (size_t j = 0; j < own.count; j++)
            METRIC_PUSH(tasks, own.items[j]);
        free(own.items);
        free(path);
    }
    free(family.items);
    return tasks;
}

bool each_mapping(pid_t pid, bool (*take)(const struct mapping *mapping, void *state), void *state)
{
    char path[64], *line = NULL, *at;
    size_t size = 0;
    bool taken = false;

    snprintf(path, sizeof path, "/proc/%d/maps", pid);

    FILE *file = fopen(path, "re");
    while (file && !taken && getline(&line, &size, file) > 0) {
        struct mapping mapping = {.start = strtoull(line, &at, 16)};

        mapping.end = strtoull(at + 1, &at, 16);
        mapping.executable = at[3] == 'x' && at[4] == 'p';
        mapping.offset = strtoull(at + 5, &at, 16);
        at += 1 + strcspn(at + 1, " ");
        mapping.inode = strtoull(at, &at, 10);
        at[strcspn(at, "\n")] = '\0';
        mapping.path = at + strspn(at, " ");
        taken = take(&mapping, state);
    }
    free(line);
    if (file)
        fclose(file);
    return taken;
}

/* Finding a thread that can speak for its process. */
#include <metric-private/procfs.h>

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINKS_OF_AN_EMPTY_FOLDER = 2 };

/* A thread gives up the memory and the descriptors some time before its state becomes Z. */
bool metricd_procfs_thread_has_ended(const struct procfs_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X' || (stat->fields[PROCFS_FLAGS] & PROCFS_EXITING);
}

bool metricd_procfs_lost_first_thread(const struct procfs_stat *stat)
{
    return stat->fields[PROCFS_THREADS] > 1 && metricd_procfs_thread_has_ended(stat);
}

uint32_t metricd_procfs_find_living_thread(int folder, const char *tasks, enum procfs_field last,
                                           struct metric_buffer *text, struct procfs_stat *stat)
{
    int fd = openat(folder, tasks, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *threads = fd < 0 ? NULL : fdopendir(fd);
    uint32_t living = 0;

    if (!threads) {
        if (fd >= 0)
            close(fd);
        return 0;
    }
    /* The kernel lists the oldest first, and that is the likeliest to last. */
    for (const struct dirent *entry = readdir(threads); entry && !living; entry = readdir(threads)) {
        char path[32];
        uint64_t tid;

        if (!metric_span_u64(metric_span_of(entry->d_name), &tid) || tid > INT32_MAX)
            continue;
        snprintf(path, sizeof path, "%u/stat", (uint32_t)tid);
        if (metricd_procfs_read_stat(fd, path, last, text, stat) && !metricd_procfs_thread_has_ended(stat))
            living = (uint32_t)tid;
    }
    closedir(threads);
    return living;
}

uint32_t metricd_procfs_living_id(uint32_t pid)
{
    struct procfs_path tasks = metricd_procfs_path(pid, 0, "task");
    struct metric_buffer text = {0};
    struct procfs_stat first;
    struct stat folder;
    uint32_t living = 0;

    /* The folder has a link for each thread, which costs less to learn than any file. */
    if (stat(tasks.text, &folder) < 0 || folder.st_nlink == LINKS_OF_AN_EMPTY_FOLDER + 1)
        return pid;
    if (metricd_procfs_stat(pid, pid, PROCFS_RSS, &text, &first) && metricd_procfs_lost_first_thread(&first))
        living = metricd_procfs_find_living_thread(AT_FDCWD, tasks.text, PROCFS_RSS, &text, &first);
    metric_buffer_free(&text);
    return living ? living : pid;
}

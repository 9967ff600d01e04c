/* Reading a pid file, and judging its age. */
#include "pid_file.h"

#include <metric-private/procfs.h>
#include <metric-private/text.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <metric/time.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const int64_t clock_slack = 2 * METRIC_SECOND;

int pid_file_read(const char *path, struct pid_file *file, struct metric_error *err)
{
    char bytes[64];
    struct stat status;
    uint64_t pid;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return metric_fail_errno(err, "open %s", path);
    bool is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    ssize_t length = is_regular ? read(fd, bytes, sizeof bytes) : 0;
    close(fd);

    struct metric_span text = {bytes, length > 0 ? length : 0};
    if (metricd_text_decode(&text, NULL, err) < 0) /* its message would quote a byte of a file that may be private */
        return metric_fail(err, -EINVAL, "%s does not hold a pid: it is not UTF-8 text", path);
    if (length <= 0 || !metric_span_u64(metric_span_word(&text, " \t\r\n"), &pid) || pid == 0 || pid > INT_MAX)
        return metric_fail(err, -EINVAL, "%s does not hold a pid", path);
    *file = (struct pid_file){(uint32_t)pid, status.st_mtim.tv_sec * METRIC_SECOND + status.st_mtim.tv_nsec};
    return 0;
}

bool pid_file_is_stale(const struct pid_file *file)
{
    struct metric_buffer text = {0};
    struct procfs_stat stat;
    struct timespec uptime;

    bool found = metricd_procfs_stat(file->pid, 0, PROCFS_RSS, &text, &stat);
    metric_buffer_free(&text);
    if (!found)
        return false;
    clock_gettime(CLOCK_BOOTTIME, &uptime);

    int64_t boot = metric_time_now() - uptime.tv_sec * METRIC_SECOND - uptime.tv_nsec;
    int64_t start = boot + (int64_t)stat.fields[PROCFS_START_TIME] * (METRIC_SECOND / sysconf(_SC_CLK_TCK));
    return start > file->written + clock_slack;
}

int pid_file_fail_stale(const char *path, const struct pid_file *file, struct metric_error *err)
{
    return metric_fail(err, -ESTALE, "%s is stale: process %u started after it was written", path, file->pid);
}

/* Cookies and passwords, from files. No message here may quote what a file holds. */
#include "remote.h"

#include <errno.h>
#include <fcntl.h>
#include <metric-private/text.h>
#include <sys/stat.h>
#include <unistd.h>

static int take_first_line(struct metric_span text, char *secret, const char *path, struct metric_error *err)
{
    struct metric_span line = {0};

    metric_span_line(&text, &line);
    if (metricd_text_decode(&line, path, err) < 0)
        return metric_fail(err, -EILSEQ, "%s:1: not UTF-8 text; save it as UTF-8", path);
    if (line.length == 0)
        return metric_fail(err, -EINVAL, "the first line of %s is empty", path);
    if (line.length > REMOTE_MAX_SECRET || memchr(line.start, '\0', line.length))
        return metric_fail(err, -EINVAL, "the first line of %s is not text of at most %d bytes", path,
                           REMOTE_MAX_SECRET);
    memcpy(secret, line.start, line.length);
    secret[line.length] = '\0';
    return 0;
}

int remote_read_secret(const struct remote *remote, char secret[REMOTE_MAX_SECRET + 1], struct metric_error *err)
{
    const char *path = remote->secret_file;
    char bytes[REMOTE_MAX_SECRET + 8];
    struct stat status;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return metric_fail_errno(err, "open %s as user %u", path, geteuid());
    if (fstat(fd, &status) == 0 && (status.st_mode & S_IROTH) && S_ISREG(status.st_mode))
        metric_agent_log(remote->agent, "%s holds a secret, but every user may read it", path);

    ssize_t length = read(fd, bytes, sizeof bytes);
    int rc = length < 0 ? metric_fail_errno(err, "read %s", path)
                        : take_first_line((struct metric_span){bytes, (size_t)length}, secret, path, err);
    explicit_bzero(bytes, sizeof bytes);
    close(fd);
    return rc;
}

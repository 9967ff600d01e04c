/* Listening sockets. */
#include "bind.h"

#include "access.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 4096, LOCK_TRIES = 50 };

static const char *path_of(const struct metric_endpoint *endpoint)
{
    return endpoint->address.ss_family == AF_UNIX ? ((const struct sockaddr_un *)&endpoint->address)->sun_path : NULL;
}

/* Keeps two daemons that start together from each taking the other's new socket for a stale one. Anyone can hold a
 * shared folder's lock, so it is not waited for long. */
static int lock_folder(const char *path, const struct privilege *owner)
{
    char *copy = metric_strdup(path), *folder = dirname(copy);
    bool made = mkdir(folder, 0755) == 0;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (made ? O_NOFOLLOW : 0));

    free(copy);
    if (fd >= 0 && made && (fchmod(fd, 0755) < 0 || fchown(fd, owner->uid, owner->gid) < 0))
        errno = 0; /* the socket then merely stays behind at the end */
    for (int i = 0; fd >= 0 && i < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; i++)
        usleep(2000);
    return fd;
}

static int reclaim(const struct metric_endpoint *endpoint, struct metric_error *err)
{
    const char *path = path_of(endpoint);
    struct stat status;

    if (metricd_socket_folder_is_unsafe(path))
        return metric_fail(err, -EPERM, "its folder is not yours alone");
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return metric_fail(err, -EEXIST, "something that is not a socket is there");

    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return metric_fail_errno(err, "socket");
    bool stale =
        connect(probe, (const struct sockaddr *)&endpoint->address, endpoint->length) < 0 && errno == ECONNREFUSED;
    close(probe);
    if (!stale)
        return metric_fail(err, -EADDRINUSE, "it is in use by another daemon");
    return unlink(path) < 0 ? metric_fail_errno(err, "cannot remove the stale socket") : 0;
}

static int bind_and_listen(struct bound *bound, struct metric_error *err)
{
    const struct metric_endpoint *endpoint = &bound->endpoint;
    const char *path = path_of(endpoint);
    const int on = 1;
    struct stat status;

    bound->fd = socket(endpoint->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bound->fd >= 0 && !path)
        setsockopt(bound->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bound->fd >= 0 && endpoint->address.ss_family == AF_INET6)
        setsockopt(bound->fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    if (bound->fd < 0 || bind(bound->fd, (const struct sockaddr *)&endpoint->address, endpoint->length) < 0 ||
        listen(bound->fd, BACKLOG) < 0)
        return metric_fail(err, -errno, "%s", metric_strerror(-errno));
    if (path && lstat(path, &status) == 0 && S_ISSOCK(status.st_mode)) {
        bound->inode = status.st_ino;
        /* Anyone may connect; what each may see goes by its uid. */
        fchmodat(AT_FDCWD, path, 0666, AT_SYMLINK_NOFOLLOW);
    }
    return 0;
}

int bound_open(struct bound *bound, const struct metric_endpoint *endpoint, const struct privilege *owner,
               struct metric_error *err)
{
    const char *path = path_of(endpoint);
    int lock = path ? lock_folder(path, owner) : -1;

    *bound = (struct bound){-1, *endpoint};
    int rc = path ? reclaim(endpoint, err) : 0;
    if (rc == 0)
        rc = bind_and_listen(bound, err);
    if (lock >= 0)
        close(lock);
    if (rc == 0)
        return 0;
    bound_close(bound);
    return metric_wrap(err, "cannot listen on %s", endpoint_format(endpoint).text);
}

void bound_make_way(const struct bound *bound, const struct metric_endpoint *endpoint)
{
    /* The port is at the same place in both families. */
    const struct sockaddr_in *own = (const void *)&bound->endpoint.address, *other = (const void *)&endpoint->address;

    if (!path_of(endpoint) && own->sin_family == other->sin_family && own->sin_port == other->sin_port)
        shutdown(bound->fd, SHUT_RD);
}

void bound_resume(const struct bound *bound)
{
    listen(bound->fd, BACKLOG);
}

void bound_close(struct bound *bound)
{
    const char *path = path_of(&bound->endpoint);
    struct stat status;

    if (bound->inode && lstat(path, &status) == 0 && status.st_ino == bound->inode)
        unlink(path);
    if (bound->fd >= 0)
        close(bound->fd);
    *bound = (struct bound){-1};
}

/* usage: load HOST CLIENTS NAME...
 *
 * Connects, and then obeys lines of "fetch N" and "watch SECONDS". It answers each with the number of values and of
 * bytes that it received, so that the benchmark can read the server's processor time around just that work. */
#include "load.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t received;

/* Both libraries read their sockets with this. */
ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    ssize_t got = syscall(SYS_recvfrom, fd, buf, n, flags, NULL, NULL);

    received += got > 0 ? (size_t)got : 0;
    return got;
}

void load_fail(const char *what, const char *cause)
{
    fprintf(stderr, "load: %s: %s\n", what, cause);
    exit(1);
}

int main(int argc, char **argv)
{
    char line[64];

    if (argc < 4)
        load_fail("usage", "HOST CLIENTS NAME...");
    load_open(argv[1], strtoul(argv[2], NULL, 10), (const char **)argv + 3, (size_t)argc - 3);
    while (fgets(line, sizeof line, stdin)) {
        size_t amount = strtoul(line + strlen("fetch"), NULL, 10), values = 0;

        received = 0;
        if (line[0] == 'w')
            values = load_watch(amount);
        for (size_t i = 0; line[0] == 'f' && i < amount; i++)
            values += load_fetch();
        printf("%zu %zu\n", values, received);
        fflush(stdout);
    }
    return 0;
}

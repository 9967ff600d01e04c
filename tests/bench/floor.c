/* usage: floor FILE COUNT
 *
 * The least that a request can cost a daemon: it wakes, reads the request and a kernel file that it keeps open, and
 * sends the file back, with nothing parsed or encoded. Prints the server's processor seconds for each request. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char text[4096];

static int serve(int client, int file)
{
    struct epoll_event event = {EPOLLIN};
    int events = epoll_create1(0);

    epoll_ctl(events, EPOLL_CTL_ADD, client, &event);
    while (epoll_wait(events, &event, 1, -1) > 0 && recv(client, text, sizeof text, 0) > 0) {
        ssize_t length = pread(file, text, sizeof text, 0);

        if (length <= 0 || send(client, text, (size_t)length, 0) != length)
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0, answered = 0;
    int file = count > 0 ? open(argv[1], O_RDONLY) : -1, ends[2];
    struct rusage used;

    if (file < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return 1;
    pid_t server = fork();
    close(ends[server == 0]);
    if (server == 0)
        return serve(ends[0], file);
    while (answered < count && send(ends[1], "fetch", 5, 0) > 0 && poll(&(struct pollfd){ends[1], POLLIN}, 1, -1) > 0 &&
           recv(ends[1], text, sizeof text, 0) > 0)
        answered++;
    close(ends[1]);
    if (wait4(server, NULL, 0, &used) < 0 || answered < count)
        return 1;
    double microseconds = (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
    printf("%g\n", ((double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) + microseconds / 1e6) / (double)count);
    return 0;
}

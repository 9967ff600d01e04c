/* Makes the kernel do a little of everything, on files and loopback sockets of its own; then waits N seconds. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char block[4096];

static void need(long result)
{
    if (result < 0)
        exit(1);
}

/* The C library no longer uses the syscall open, which older scripts probe. */
static void use_files(void)
{
    char name[] = "/tmp/chores.tar.gz", missing[] = "/tmp/missing";
    int fd = (int)syscall(SYS_open, name, O_CREAT | O_RDWR, 0600);

    for (int i = 0; i < 10; i++)
        need(write(fd, block, sizeof block));
    need(lseek(fd, 0, SEEK_SET));
    for (int i = 0; i < 5; i++)
        need(read(fd, block, sizeof block));
    need(close(fd));
    syscall(SYS_open, missing, O_RDONLY, 0);
}

static void use_sockets(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);

    need(bind(listener, (struct sockaddr *)&address, sizeof address));
    need(listen(listener, 1));
    need(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    need(connect(client, (struct sockaddr *)&address, sizeof address));

    int server = accept(listener, NULL, NULL);
    need(send(client, block, 1234, 0));
    need(recv(server, block, sizeof block, 0));
    need(close(server));
}

static void use_processes(void)
{
    char path[] = "/bin/true"; /* on the stack, where a probe can read it in a new child */
    pid_t child = fork();

    if (child == 0)
        _exit(execl(path, "true", "chore", (char *)NULL));
    need(waitpid(child, NULL, 0));
    if ((child = fork()) == 0)
        _exit(pause());
    need(child);
    need(kill(child, SIGKILL));
    need(waitpid(child, NULL, 0));
}

int main(int argc, char **argv)
{
    struct timespec moment = {0, 20000000};

    use_files();
    use_sockets();
    use_processes();
    syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &moment);
    need(syscall(SYS_nanosleep, &moment, NULL));
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    sleep(argc > 1 ? (unsigned)strtol(argv[1], NULL, 10) : 0);
    return 0;
}

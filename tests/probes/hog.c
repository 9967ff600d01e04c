/* Like stress --cpu N: forks that many children, which burn processor time while it waits. */
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void hogcpu(long milliseconds);

static volatile unsigned long sink;

__attribute__((noinline)) void hogcpu(long milliseconds)
{
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
        for (unsigned long i = 0; i < 1000000; i++)
            sink += i;
}

int main(int argc, char **argv)
{
    for (long children = argc > 2 ? strtol(argv[2], NULL, 10) : 1; children > 0; children--)
        if (fork() == 0) {
            hogcpu(200);
            _exit(0);
        }
    while (wait(NULL) > 0)
        continue;
    return 0;
}

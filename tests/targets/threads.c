/* A process whose first thread tells nothing of it. That thread sleeps, or with the argument "exit" ends. A second one
 * holds 32 MiB and 20 more descriptors, and does what each line of input says, answering when it has done or begun:
 *
 *   switch   sleeps 200 times, and writes 1 MiB
 *   hire     has a third thread sleep 200 times, which then waits
 *   dismiss  ends that thread
 *   churn    has 20 threads, one after the other, work for 5 ms each
 *   spin     runs until the next line comes
 *   block    sleeps uninterruptibly, in vfork, until the next line comes
 *   drop     becomes the user 61001 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { HELD = 32 << 20, WRITTEN = 1 << 20, DESCRIPTORS = 20, SLEEPS = 200, USER = 61001 };

static sem_t has_slept, is_dismissed;

static void answer(void)
{
    if (write(STDOUT_FILENO, "ok\n", 3) != 3)
        _exit(1);
}

static void sleep_often(void)
{
    for (int i = 0; i < SLEEPS; i++)
        usleep(100);
}

static void *be_hired(void *unused)
{
    sleep_often();
    sem_post(&has_slept);
    sem_wait(&is_dismissed);
    return unused;
}

static void *work_briefly(void *unused)
{
    struct timespec used = {0};

    while (used.tv_nsec < 5000000)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return unused;
}

static void await_line(int timeout)
{
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, timeout) == 0)
        continue;
}

static void block(void)
{
    // NOLINTBEGIN(clang-analyzer-*fork): the wait that it causes is the very point
    if (vfork() == 0) {
        await_line(-1);
        _exit(0);
    }
    // NOLINTEND(clang-analyzer-*fork)
    wait(NULL);
}

static void obey(const char *order, const char *memory, int sink)
{
    static pthread_t hired;

    if (strcmp(order, "switch\n") == 0) {
        sleep_often();
        if (write(sink, memory, WRITTEN) != WRITTEN)
            _exit(1);
    } else if (strcmp(order, "hire\n") == 0) {
        pthread_create(&hired, NULL, be_hired, NULL);
        sem_wait(&has_slept);
    } else if (strcmp(order, "dismiss\n") == 0) {
        sem_post(&is_dismissed);
        pthread_join(hired, NULL);
    } else if (strcmp(order, "churn\n") == 0) {
        for (int i = 0; i < 20; i++) {
            pthread_t brief;

            pthread_create(&brief, NULL, work_briefly, NULL);
            pthread_join(brief, NULL);
        }
    } else if (strcmp(order, "drop\n") == 0) {
        if (setgid(USER) < 0 || setuid(USER) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
            _exit(1);
    }
    answer();
    if (strcmp(order, "spin\n") == 0)
        await_line(0);
    else if (strcmp(order, "block\n") == 0)
        block();
}

static void *serve(void *unused)
{
    char *memory = mmap(NULL, HELD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    char order[32];
    int sink = -1;

    for (int i = 0; i < DESCRIPTORS; i++)
        sink = open("/dev/null", O_WRONLY);
    prctl(PR_SET_NAME, "worker");
    answer();
    while (fgets(order, sizeof order, stdin))
        obey(order, memory, sink);
    _exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t worker;

    sem_init(&has_slept, 0, 0);
    sem_init(&is_dismissed, 0, 0);
    pthread_create(&worker, NULL, serve, NULL);
    if (argc > 1 && strcmp(argv[1], "exit") == 0)
        pthread_exit(NULL);
    return pthread_join(worker, NULL);
}

/* A program that outlives its first thread. It takes the same kind of orders as the shop: "leave" ends the first
 * thread and goes on in another, "tick" calls that function, "pid" tells its id,
 * and "exec" starts the program anew. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int tick(int number)
{
    return number + 1;
}

static void answer(void)
{
    puts("done");
    fflush(stdout);
}

/* Returns true at the order to leave, and false at the end of the input. */
static int serve(void)
{
    char line[64];

    while (fgets(line, sizeof line, stdin)) {
        if (strcmp(line, "leave\n") == 0)
            return 1;
        if (strcmp(line, "exec\n") == 0)
            execl("/proc/thread-self/exe", "headless", "again", NULL);
        if (strcmp(line, "tick\n") == 0)
            tick(6);
        if (strcmp(line, "pid\n") == 0)
            printf("%d\n", getpid());
        answer();
    }
    return 0;
}

/* The second thread is there from the start, and so is older than any probe. */
static void *take_over(void *first)
{
    pthread_join(*(pthread_t *)first, NULL);
    answer();
    serve();
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t first, second;

    first = pthread_self();
    pthread_create(&second, NULL, take_over, &first);
    if (argc > 1 && strcmp(argv[1], "again") == 0)
        answer();
    if (serve())
        pthread_exit(NULL);
    return 0;
}

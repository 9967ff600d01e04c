/* A program to probe: parameters of many types, statics, threads, children, recursion and markers. */
#define _SDT_HAS_SEMAPHORES 1

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))

struct customer {
    const char *name;
    short level;
    unsigned flag : 1;
    int debt : 7;
};

struct order {
    long id;
    struct customer *customer;
    struct {
        int width, height;
    } box;
    int items[3];
    char note[8];
};

long price(struct order *order, int discount, const char *coupon);
long tick(long number);
int descend(int depth);

__attribute__((section(".probes"))) volatile unsigned short shop_sold_semaphore;
volatile long orders_taken = 40;
static volatile long sink;
static long calls_each;

static inline __attribute__((always_inline)) long with_tax(long amount)
{
    sink = amount;
    return amount + amount / 10;
}

KEEP long price(struct order *order, int discount, const char *coupon)
{
    static volatile int priced;
    long total = order->items[0] + order->items[1] + order->items[2];

    priced++;
    orders_taken++;
    sink = (long)strlen(coupon) + total; /* the total is known */
    return with_tax(total) + discount;
}

KEEP long tick(long number)
{
    sink = number;
    return number + 1;
}

KEEP int descend(int depth)
{
    int below = depth > 1 ? descend(depth - 1) : 0;

    sink = below;
    return below + 1;
}

static void *count(void *unused)
{
    long done = 0;

    while (done < calls_each)
        done = tick(done);
    return unused;
}

static void sell(void)
{
    struct customer ada = {"Ada", -3, 1, -20};
    struct order order = {77, &ada, {4, 5}, {10, 20, 70}, "rush"};
    long total = price(&order, -7, "SPRING");

    if (shop_sold_semaphore)
        STAP_PROBE3(shop, sold, total, ada.name, ada.level);
    printf("price %ld\n", total);
}

static void count_in_threads(long threads)
{
    pthread_t ids[16];

    for (long i = 0; i < threads; i++)
        pthread_create(&ids[i], NULL, count, NULL);
    for (long i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
}

static void count_in_children(long children)
{
    for (long i = 0; i < children; i++)
        if (fork() == 0) {
            count(NULL);
            _exit(0);
        }
    while (wait(NULL) > 0)
        continue;
}

static void use_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    long (*function)(long) = library ? (long (*)(long))dlsym(library, "tick") : NULL;

    if (function) {
        sink = function(41);
        dlclose(library);
    }
}

static void obey(const char *verb, const char *first, const char *second)
{
    long number = strtol(first, NULL, 10);

    calls_each = strtol(second, NULL, 10);
    if (strcmp(verb, "sell") == 0)
        sell();
    else if (strcmp(verb, "threads") == 0)
        count_in_threads(number);
    else if (strcmp(verb, "children") == 0)
        count_in_children(number);
    else if (strcmp(verb, "descend") == 0)
        sink = descend((int)number);
    else if (strcmp(verb, "library") == 0)
        use_library(first);
    else if (strcmp(verb, "write") == 0)
        sink = write((int)number, second, strlen(second));
    else if (strcmp(verb, "open") == 0)
        for (FILE *file = fopen(first, "r"); file; file = NULL)
            fclose(file);
}

/* Does what its arguments say; or, with none, what each line of its input says. */
int main(int argc, char **argv)
{
    char line[512], verb[16], first[256], second[64];

    if (argc > 1)
        obey(argv[1], argc > 2 ? argv[2] : "", argc > 3 ? argv[3] : "");
    while (argc == 1 && fgets(line, sizeof line, stdin)) {
        *verb = *first = *second = '\0';
        if (sscanf(line, "%15s %255s %63s", verb, first, second) > 0)
            obey(verb, first, second);
        puts("done");
        fflush(stdout);
    }
    return 0;
}

/* counter-cost FOLDER KIND prints the processor nanoseconds of one update: "bare", "counter" or "timer". */
#include <metric/mmv.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { UPDATES = 5000000 };

static double processor_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    static uint64_t bare;
    struct metric_mmv *mmv = argc == 3 ? metric_mmv_open("cost", argv[1], 0) : NULL;
    /* Loaded and tested at each update, as a handle in a global would be. */
    struct metric_mmv_counter *volatile counter = metric_mmv_get_counter(mmv, "calls", NULL, "count", NULL);
    struct metric_mmv_histogram *timer = metric_mmv_get_timer(mmv, "time", NULL, NULL);

    if (!mmv || !timer)
        return 1;
    double began = processor_nanoseconds();
    if (strcmp(argv[2], "bare") == 0)
        for (int i = 0; i < UPDATES; i++)
            __atomic_fetch_add(&bare, 1, __ATOMIC_RELAXED);
    else if (strcmp(argv[2], "counter") == 0)
        for (int i = 0; i < UPDATES; i++)
            metric_mmv_count(counter, 1);
    else
        for (int i = 0; i < UPDATES; i++)
            metric_mmv_timer_stop(timer, metric_mmv_timer_start());
    printf("%f\n", (processor_nanoseconds() - began) / UPDATES);
    metric_mmv_close(mmv);
    return 0;
}

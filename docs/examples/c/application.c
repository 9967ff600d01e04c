/* An application that counts and times its own work: here, reading lines. They appear as mmv.lines.*. */
#include <metric/mmv.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    static const double sizes[] = {10, 80, 1000};
    struct metric_mmv *mmv = metric_mmv_open("lines", NULL, 0);
    char line[4096];

    if (!mmv)
        fprintf(stderr, "going on without metrics: %s\n", metric_mmv_error());
    struct metric_mmv_counter *count = metric_mmv_get_counter(mmv, "count", NULL, "count", "Lines that were read");
    struct metric_mmv_gauge *last = metric_mmv_get_gauge(mmv, "last", NULL, "byte", "Length of the last line");
    struct metric_mmv_histogram *lengths = metric_mmv_get_histogram(mmv, "length", NULL, "byte", "Lengths", sizes, 3);
    struct metric_mmv_histogram *wait = metric_mmv_get_timer(mmv, "wait", NULL, "Time spent waiting for a line");

    for (int64_t start = metric_mmv_timer_start(); fgets(line, sizeof line, stdin); start = metric_mmv_timer_start()) {
        metric_mmv_timer_stop(wait, start);
        metric_mmv_set(last, (double)strlen(line));
        metric_mmv_observe(lengths, (double)strlen(line));
        metric_mmv_count(count, 1);
    }
    metric_mmv_close(mmv);
    return 0;
}

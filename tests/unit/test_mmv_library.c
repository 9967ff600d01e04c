/* The library for applications, from inside one. What the agent makes of its files is in test_mmv.py. */
#include "check.h"

#include <metric-private/mmv_format.h>

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <metric/mmv.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 4, ROUNDS = 20000, INSTANCES = 200 };

static char folder[] = "/tmp/metricd-XXXXXX";
static const double bounds[] = {1, 10};

static uint64_t bucket(const struct metric_mmv_histogram *histogram, size_t index)
{
    const struct mmv_buckets *cells = (const void *)histogram;

    return ((const uint64_t *)(cells->bounds + cells->count))[index];
}

static int status_of(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void *work(void *mmv)
{
    struct metric_mmv_gauge *gauge = metric_mmv_get_gauge(mmv, "level", NULL, NULL, NULL);
    struct metric_mmv_histogram *histogram = metric_mmv_get_histogram(mmv, "size", NULL, NULL, NULL, bounds, 2);
    char instance[16];

    for (int i = 0; i < ROUNDS; i++) {
        snprintf(instance, sizeof instance, "n%d", i % INSTANCES);
        metric_mmv_count(metric_mmv_get_counter(mmv, "calls", instance, "count", "Calls"), 1);
        metric_mmv_adjust(gauge, 0.5);
        metric_mmv_observe(histogram, 2);
    }
    return NULL;
}

TEST(threads_and_forks_lose_no_update_while_they_add_values)
{
    struct metric_mmv *mmv = metric_mmv_open("busy", folder, 0);
    pthread_t threads[WORKERS];
    pid_t children[WORKERS];
    char instance[16];

    for (int i = 0; i < WORKERS; i++)
        if ((children[i] = fork()) == 0) {
            work(mmv);
            metric_mmv_close(mmv);
            _exit(0);
        }
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, work, mmv);
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(status_of(children[i]), 0);
    }
    for (int i = 0; i < INSTANCES; i++) {
        snprintf(instance, sizeof instance, "n%d", i);
        assert_int_equal(*(uint64_t *)metric_mmv_get_counter(mmv, "calls", instance, NULL, NULL),
                         2 * WORKERS * ROUNDS / INSTANCES);
    }
    assert_true(*(double *)metric_mmv_get_gauge(mmv, "level", NULL, NULL, NULL) == WORKERS * ROUNDS);
    struct metric_mmv_histogram *histogram = metric_mmv_get_histogram(mmv, "size", NULL, NULL, NULL, bounds, 2);
    assert_int_equal(bucket(histogram, 1), 2 * WORKERS * ROUNDS);
    assert_true(((struct mmv_buckets *)histogram)->sum == 4 * WORKERS * ROUNDS);

    assert_null(metric_mmv_open("busy", folder, 0)); /* the children's closing left it in place */
    assert_int_equal(errno, EBUSY);
    metric_mmv_close(mmv);
}

TEST(the_file_stays_until_the_last_process_closes_it)
{
    struct metric_mmv *mmv = metric_mmv_open("forked", folder, 0);
    char path[sizeof folder + 8], unused;
    int parent_done[2];

    snprintf(path, sizeof path, "%s/forked", folder);
    assert_int_equal(pipe(parent_done), 0);
    pid_t child = fork();
    if (child == 0) {
        close(parent_done[1]);
        bool stayed = read(parent_done[0], &unused, 1) == 0 && access(path, F_OK) == 0;
        metric_mmv_close(mmv);
        _exit(!stayed);
    }
    metric_mmv_close(mmv);
    close(parent_done[0]);
    close(parent_done[1]);
    assert_int_equal(status_of(child), 0);
    assert_int_equal(access(path, F_OK), -1);
}

/* Any but the one that ends the process then kills it. */
static bool forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0;
}

TEST(an_update_makes_no_system_call)
{
    struct metric_mmv *mmv = metric_mmv_open("quiet", folder, 0);
    struct metric_mmv_counter *counter = metric_mmv_get_counter(mmv, "calls", NULL, NULL, NULL);
    struct metric_mmv_gauge *gauge = metric_mmv_get_gauge(mmv, "level", NULL, NULL, NULL);
    struct metric_mmv_histogram *histogram = metric_mmv_get_histogram(mmv, "size", NULL, NULL, NULL, bounds, 2);
    const double values[] = {-1, 1, 1.5, 10, 11, NAN, INFINITY};
    pid_t child = fork();

    if (child == 0) {
        if (!forbid_system_calls())
            _exit(77);
        metric_mmv_count(counter, 3);
        metric_mmv_set(gauge, 5);
        metric_mmv_adjust(gauge, -1);
        for (size_t i = 0; i < sizeof values / sizeof *values; i++)
            metric_mmv_observe(histogram, values[i]);
        syscall(SYS_exit_group, 0);
    }
    int status = status_of(child);
    if (WEXITSTATUS(status) == 77) {
        metric_mmv_close(mmv);
        skip(); /* the kernel has no seccomp */
    }
    assert_int_equal(status, 0);
    assert_true(*(uint64_t *)counter == 3 && *(double *)gauge == 4 && ((struct mmv_buckets *)histogram)->sum == 22.5);
    assert_true(bucket(histogram, 0) == 2 && bucket(histogram, 1) == 2 && bucket(histogram, 2) == 1);
    metric_mmv_close(mmv);
}

#define assert_refused(call, code, text)                                                                               \
    do {                                                                                                               \
        assert_null(call);                                                                                             \
        assert_int_equal(errno, code);                                                                                 \
        assert_contains(metric_mmv_error(), text);                                                                     \
    } while (0)

TEST(a_failure_is_explained_and_its_result_is_harmless)
{
    struct metric_mmv *mmv = metric_mmv_open("strict", folder, 0);

    assert_refused(metric_mmv_open("../up", folder, 0), EINVAL, "\"../up\" cannot name a file");
    assert_refused(metric_mmv_open("fine", "/nonexistent", 0), ENOENT, "/nonexistent: No such file");
    assert_refused(metric_mmv_get_counter(mmv, "a..b", NULL, NULL, NULL), EINVAL, "\"a..b\": each part");
    assert_refused(metric_mmv_get_counter(mmv, "a", "", NULL, NULL), EINVAL, "an instance has");
    assert_refused(metric_mmv_get_histogram(mmv, "a", NULL, NULL, NULL, (double[]){2, 1}, 2), EINVAL, "rise");
    assert_non_null(metric_mmv_get_counter(mmv, "a", NULL, NULL, NULL));
    assert_refused(metric_mmv_get_gauge(mmv, "a", NULL, NULL, NULL), EEXIST, "another kind");
    assert_refused(metric_mmv_get_counter(mmv, "a", "one", NULL, NULL), EEXIST, "a single value already");
    metric_mmv_close(mmv);

    assert_null(metric_mmv_get_timer(NULL, "a", NULL, NULL));
    metric_mmv_count(NULL, 1);
    metric_mmv_set(NULL, 1);
    metric_mmv_adjust(NULL, 1);
    metric_mmv_observe(NULL, 1);
    metric_mmv_timer_stop(NULL, metric_mmv_timer_start());
    metric_mmv_close(NULL);
}

/* Adds instances until it cannot, and returns how many. */
static int fill(struct metric_mmv *mmv)
{
    char instance[16];

    for (int count = 0;; count++) {
        snprintf(instance, sizeof instance, "%d", count);
        if (!metric_mmv_get_counter(mmv, "many", instance, NULL, NULL))
            return count;
    }
}

TEST(a_full_file_refuses_more_and_goes_on_working)
{
    struct metric_mmv *mmv = metric_mmv_open("full", folder, 0);

    assert_int_equal(fill(mmv), MMV_MOST_VALUES);
    assert_int_equal(errno, ENOSPC);
    assert_non_null(metric_mmv_get_counter(mmv, "many", "7", NULL, NULL));
    metric_mmv_close(mmv);
}

TEST(a_limit_on_file_size_raises_no_signal)
{
    pid_t child = fork();

    if (child == 0) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){50000, 50000});
        struct metric_mmv *mmv = metric_mmv_open("limited", folder, 0);
        bool stopped = fill(mmv) > 100 && errno == EFBIG;
        metric_mmv_close(mmv);
        _exit(!stopped);
    }
    assert_int_equal(status_of(child), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_and_forks_lose_no_update_while_they_add_values),
        cmocka_unit_test(the_file_stays_until_the_last_process_closes_it),
        cmocka_unit_test(an_update_makes_no_system_call),
        cmocka_unit_test(a_failure_is_explained_and_its_result_is_harmless),
        cmocka_unit_test(a_full_file_refuses_more_and_goes_on_working),
        cmocka_unit_test(a_limit_on_file_size_raises_no_signal),
    };

    if (!mkdtemp(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures + (rmdir(folder) < 0); /* every file was taken away */
}

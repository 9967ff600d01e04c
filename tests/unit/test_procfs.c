/* The parsers of /proc/PID. */
#include "check.h"

#include <errno.h>
#include <inttypes.h>
#include <metric-private/procfs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

TEST(any_name_and_numbers_read_back)
{
    uint64_t seed = 1, fields[PROCFS_LAST_FIELD + 1];
    struct metric_buffer line = {0};
    struct procfs_stat stat;
    char name[64];

    for (int round = 0; round < 2000; round++) {
        int last = PROCFS_RSS + random_below(&seed, PROCFS_LAST_FIELD - PROCFS_RSS + 1);

        random_text(&seed, name, sizeof(name), "()) S R1-\n\t\xff");
        metric_buffer_clear(&line);
        metric_buffer_printf(&line, "7 (%s) D", name);
        for (int i = PROCFS_PPID; i <= last; i++) {
            fields[i] = random_next(&seed) >> random_below(&seed, 64);
            metric_buffer_printf(&line, i % 2 ? " %" PRIu64 : " %" PRId64, fields[i]);
        }
        assert_true(metricd_procfs_parse_stat(metric_span_of(line.bytes), PROCFS_LAST_FIELD, &stat));
        assert_true(metric_span_is(stat.name, name));
        assert_int_equal(stat.state, 'D');
        assert_int_equal(stat.last, last);
        assert_memory_equal(stat.fields + PROCFS_PPID, fields + PROCFS_PPID,
                            (last - PROCFS_PPID + 1) * sizeof(*fields));
    }
    metric_buffer_free(&line);
}

TEST(a_line_cut_before_the_size_in_memory_is_refused)
{
    const char *whole = "7 (a) S 1 1 1 0 -1 0 0 0 0 0 250 0 0 0 20 0 1 0 5 4096 3";
    struct procfs_stat stat;

    for (size_t length = 1; length <= strlen(whole); length++) {
        char *exact = memcpy(malloc(length), whole, length); /* so that reading past its end is caught */

        assert_int_equal(metricd_procfs_parse_stat((struct metric_span){exact, length}, PROCFS_LAST_FIELD, &stat),
                         length == strlen(whole));
        free(exact);
    }
    assert_false(metricd_procfs_parse_stat(
        metric_span_of("7 (a) S 18446744073709551616 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5 4 3"), PROCFS_RSS, &stat));
}

TEST(a_key_is_found_only_as_the_whole_first_word)
{
    struct metric_span text = metric_span_of("Name:\tPid: 9\nPPid:\t1\nPidfd: 3\nPid:\t2\nEmpty:\nLast 4");

    assert_int_equal(metricd_procfs_number(text, "Pid"), 2);
    assert_int_equal(metricd_procfs_number(text, "Last"), 4);
    assert_int_equal(metricd_procfs_number(text, "Empty"), PROCFS_UNKNOWN);
    assert_int_equal(metricd_procfs_number(text, "id"), PROCFS_UNKNOWN);
}

TEST(any_mapping_reads_back)
{
    uint64_t seed = 2;
    struct metric_buffer line = {0};
    struct procfs_mapping mapping;
    char name[64];

    for (int round = 0; round < 2000; round++) {
        uint64_t start = random_next(&seed), end = random_next(&seed), offset = random_next(&seed);
        uint64_t inode = random_next(&seed) >> random_below(&seed, 64);
        bool executable = random_below(&seed, 2), shared = random_below(&seed, 2);

        name[0] = round % 4 ? '/' : '\0';
        random_text(&seed, name + 1, sizeof name - 1, "a/ -:0\xff");
        metric_buffer_clear(&line);
        metric_buffer_printf(&line, "%08" PRIx64 "-%08" PRIx64 " r-%c%c %08" PRIx64 " fe:01 %" PRIu64 "%*s%s", start,
                             end, executable ? 'x' : '-', shared ? 's' : 'p', offset, inode, 1 + round % 20, "", name);
        assert_true(metricd_procfs_parse_mapping(line.bytes, &mapping));
        assert_true(mapping.start == start && mapping.end == end && mapping.offset == offset && mapping.inode == inode);
        assert_true(mapping.executable == executable && mapping.shared == shared);
        assert_string_equal(mapping.path, name);
    }
    assert_false(metricd_procfs_parse_mapping("1000-2000 r-xp 0 fe:01", &mapping));
    metric_buffer_free(&line);
}

TEST(this_process_is_described)
{
    uint32_t pid = getpid();
    struct metric_buffer text = {0};
    procfs_ids ids = {0};

    assert_int_equal(metricd_procfs_status_number(pid, "PPid"), getppid());
    assert_int_equal(metricd_procfs_list_threads(pid, &ids), 0);
    assert_int_equal(ids.count, 1);
    assert_int_equal(ids.items[0], pid);
    assert_int_equal(metricd_procfs_exe(pid, &text), 0);
    assert_string_equal(strrchr(text.bytes, '/'), "/test_procfs");
    assert_int_equal(metricd_procfs_has_mapped(pid, text.bytes), 1);
    assert_int_equal(metricd_procfs_has_mapped(pid, "/no/such/library"), 0);
    assert_int_equal(metricd_procfs_has_mapped(INT32_MAX, "libc"), -ENOENT);
    assert_true(metricd_procfs_cpu_clock(pid) > 0);
    metric_buffer_free(&text);
    free(ids.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_name_and_numbers_read_back),
        cmocka_unit_test(a_line_cut_before_the_size_in_memory_is_refused),
        cmocka_unit_test(a_key_is_found_only_as_the_whole_first_word),
        cmocka_unit_test(any_mapping_reads_back),
        cmocka_unit_test(this_process_is_described),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

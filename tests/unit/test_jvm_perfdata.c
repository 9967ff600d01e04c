/* Reading hsperfdata of either byte order, whole and damaged. */
#include "check.h"

#include "perfdata.h"

#include <stdlib.h>

enum { HEADER = 32, ENTRY = 48, SIZE = HEADER + 2 * ENTRY };

static void put(char *at, uint64_t number, int width, bool little)
{
    for (int i = 0; i < width; i++)
        at[little ? i : width - 1 - i] = (char)(number >> 8 * i);
}

static void put_entry(char *at, const char *name, char type, int vector, bool little)
{
    put(at, ENTRY, 4, little);
    put(at + 4, 20, 4, little);
    put(at + 8, vector, 4, little);
    at[12] = type;
    at[14] = type == 'J' ? 3 : 5;
    put(at + 16, 40, 4, little);
    memcpy(at + 20, name, strlen(name) + 1);
}

static char *make_file(bool little)
{
    char *file = metric_alloc(SIZE, 1);

    put(file, 0xcafec0c0, 4, false);
    file[4] = (char)little;
    file[5] = 2;
    file[7] = 1;
    put(file + 24, HEADER, 4, little);
    put(file + 28, 2, 4, little);
    put_entry(file + HEADER, "gc.0.time", 'J', 0, little);
    put(file + HEADER + 40, 9007199254740993, 8, little);
    put_entry(file + HEADER + ENTRY, "cause", 'B', 8, little);
    memset(file + SIZE - 8, 'x', 8); /* text that fills its room, and so has no NUL */
    return file;
}

TEST(either_byte_order_is_read)
{
    for (int little = 0; little <= 1; little++) {
        char *file = make_file(little);
        struct perfdata data = {0};
        struct metric_error err;

        assert_int_equal(perfdata_parse(&data, (struct metric_span){file, SIZE}, &err), 0);
        assert_int_equal(perfdata_find(&data, "gc.%d.time", 0)->number, 9007199254740993);
        assert_true(perfdata_find(&data, "gc.0.time")->in_ticks);
        assert_true(metric_span_is(perfdata_find(&data, "cause")->text, "xxxxxxxx"));
        assert_null(perfdata_find(&data, "gc.0"));
        for (size_t length = 0; length < SIZE; length++)
            assert_true(perfdata_parse(&data, (struct metric_span){file, length}, &err) < 0);
        file[7] = 0;
        assert_int_equal(perfdata_parse(&data, (struct metric_span){file, SIZE}, &err), METRIC_EAGAIN);
        free(data.entries.items);
        free(file);
    }
}

TEST(damage_never_leads_outside_the_file)
{
    struct perfdata data = {0};
    struct metric_error err;
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        char *file = make_file(round % 2);

        for (int i = 0; i <= round % 3; i++)
            file[random_below(&seed, SIZE)] = (char)random_next(&seed);
        perfdata_parse(&data, (struct metric_span){file, SIZE}, &err);
        for (size_t i = 0; i < data.entries.count; i++) {
            const struct perfdata_entry *entry = &data.entries.items[i];

            assert_true(entry->name.start + entry->name.length <= file + SIZE);
            assert_true(!entry->is_text || entry->text.start + entry->text.length <= file + SIZE);
        }
        free(file);
    }
    free(data.entries.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(either_byte_order_is_read),
        cmocka_unit_test(damage_never_leads_outside_the_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

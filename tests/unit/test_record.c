/* The record writer. */
#include "check.h"

#include "record.h"

#include <math.h>
#include <stdlib.h>

static void write_disks(struct record_writer *out, size_t count)
{
    static const char *const names[] = {"sda", "=a,\"b\""};

    record_begin(out);
    record_word(out, "name", "disk.read");
    record_optional_text(out, "error", NULL);
    record_begin_list(out, "values");
    for (size_t i = 0; i < count; i++) {
        record_begin_object(out, NULL);
        record_text(out, "instance", names[i]);
        if (i == 0)
            record_u64(out, "value", UINT64_MAX);
        record_end_object(out);
    }
    record_end_list(out);
    record_end(out);
}

static void check_disks(enum cli_format format, const char *expected)
{
    struct metric_buffer text = {0};
    struct record_writer out = {format, &text};

    record_columns(&out, "value,instance,name");
    write_disks(&out, 2);
    write_disks(&out, 0);
    assert_string_equal(text.bytes, expected);
    record_writer_free(&out);
    metric_buffer_free(&text);
}

TEST(the_same_fields_give_every_format)
{
    check_disks(CLI_JSON, "{\"name\":\"disk.read\",\"values\":[{\"instance\":\"sda\",\"value\":18446744073709551615},"
                          "{\"instance\":\"=a,\\\"b\\\"\"}]}\n{\"name\":\"disk.read\",\"values\":[]}\n");
    check_disks(CLI_CSV, "value,instance,name\n18446744073709551615,\"sda\",disk.read\n"
                         ",\"'=a,\"\"b\"\"\",disk.read\n,,disk.read\n");
    check_disks(CLI_TEXT_FORMAT, "disk.read ? sda 18446744073709551615 =a,\"b\"\ndisk.read ?\n");
}

TEST(csv_without_columns_keeps_the_order_of_its_fields)
{
    struct metric_buffer text = {0};
    struct record_writer out = {CLI_CSV, &text};

    record_begin(&out);
    record_double(&out, NULL, NAN);
    record_i64(&out, NULL, INT64_MIN);
    record_rounded(&out, NULL, -2.0 / 3);
    record_fixed(&out, NULL, 1.5, 2);
    record_seconds(&out, NULL, -1500000000);
    record_word(&out, NULL, "a,b");
    record_bool(&out, NULL, true);
    record_end(&out);
    assert_string_equal(text.bytes, ",-9223372036854775808,-0.666666667,1.50,-1.500000,\"a,b\",true\n");
    metric_buffer_free(&text);
}

TEST(doubles_are_spelt_as_the_library_spells_them)
{
    struct metric_buffer ours = {0}, expected = {0};
    struct record_writer out = {CLI_JSON, &ours};
    unsigned short seed[3] = {1, 2, 3};

    for (int i = 0; i < 20000; i++) {
        double value = round((erand48(seed) - 0.5) * pow(10, i % 18)) / pow(10, i % 11);

        metric_buffer_clear(&ours);
        record_begin_list(&out, NULL);
        record_double(&out, NULL, value);
        record_end_list(&out);

        metric_buffer_clear(&expected);
        metric_buffer_add_text(&expected, "[");
        metric_buffer_add_datum(&expected, METRIC_DOUBLE, (union metric_datum){.d = value});
        metric_buffer_add_text(&expected, "]");
        assert_string_equal(ours.bytes, expected.bytes);
    }
    metric_buffer_free(&ours);
    metric_buffer_free(&expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_fields_give_every_format),
        cmocka_unit_test(csv_without_columns_keeps_the_order_of_its_fields),
        cmocka_unit_test(doubles_are_spelt_as_the_library_spells_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

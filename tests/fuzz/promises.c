/* What clients may rely on, whatever bytes a catalog, a sample or an error came from. */
#include "fuzz.h"

bool fuzz_ok(int rc, const struct metric_error *err)
{
    EXPECT(rc >= 0 || (err->code == rc && err->text[0] && memchr(err->text, '\0', sizeof err->text)));
    return rc >= 0;
}

void fuzz_read(const char *text)
{
    size_t length = text ? strlen(text) : 0;

    __asm__ volatile("" : : "r"(length)); /* so that it is not optimised away */
}

void fuzz_check_catalog(const struct metric_catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];
        struct metric_error err;

        EXPECT(desc->name && (desc->type == METRIC_NO_TYPE || metric_desc_check(desc, &err) == 0));
        fuzz_read(desc->name);
        fuzz_read(desc->indom);
        fuzz_read(desc->help);
        fuzz_read(desc->long_help);
        fuzz_read(desc->indom_help);
        fuzz_read(desc->labels);
        fuzz_read(metric_units_format(desc->units).text);
    }
}

static void check_instances(const struct metric_instances *list)
{
    for (size_t i = 0; list && i < list->count; i++) {
        EXPECT(i == 0 || list->items[i - 1].id < list->items[i].id);
        EXPECT(strlen(list->items[i].name) <= METRIC_MAX_INSTANCE_NAME);
        fuzz_read(list->items[i].labels);
    }
}

static void check_result(const struct metric_result *result)
{
    EXPECT(result->error <= 0);
    EXPECT(result->count == 0 || (result->error == 0 && result->desc->type != METRIC_NO_TYPE));
    EXPECT(result->count <= 1 || result->desc->indom);
    fuzz_read(result->message);
    for (size_t i = 0; i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        EXPECT(!value->instance == !result->desc->indom);
        EXPECT(!value->instance || value->instance == metric_instances_find(result->instances, value->instance->id));
        EXPECT(i == 0 || (value->instance && value[-1].instance->id < value->instance->id));
        EXPECT(result->desc->type != METRIC_STRING || strlen(value->datum.s) <= METRIC_MAX_STRING);
        EXPECT(result->desc->type != METRIC_HISTOGRAM || metric_histogram_valid(value->datum.h));
    }
}

void fuzz_check_sample(const struct metric_sample *sample)
{
    EXPECT(sample->error <= 0 && sample->count == sample->catalog->count);
    fuzz_read(sample->message);
    fuzz_read(metric_time_format_iso(sample->time).text);
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_result *result = &sample->results[i];

        EXPECT(result->desc == &sample->catalog->descs[i]);
        EXPECT(!sample->error || result->count == 0);
        if (i == 0 || result->instances != result[-1].instances)
            check_instances(result->instances);
        check_result(result);
    }
}

/* Counters to rates, and histograms. */
#include "check.h"

#include <math.h>
#include <metric/sampler.h>

static const struct metric_desc bytes = {"a", METRIC_U64, METRIC_COUNTER, {.space = 1}, .indom = "d"};

/* A sample of one metric with one instance, in a catalog of its own. */
static struct metric_sample *sample_of(struct metric_desc desc, double seconds, uint64_t id, union metric_datum datum)
{
    struct metric_catalog *catalog = metric_catalog_new(1);
    struct metric_instances *list = metric_instances_new(1);

    catalog->descs[0] = desc;
    metric_instances_add(list, &(struct metric_instance){id, "same name"});

    struct metric_sample *sample = metric_sample_new(catalog);
    struct metric_value *value = metric_arena_alloc(&sample->arena, 1, sizeof *value);
    *value = (struct metric_value){list->items, datum};
    sample->monotonic = (int64_t)(seconds * METRIC_SECOND);
    sample->results[0] = (struct metric_result){catalog->descs, 1, value, list};
    metric_catalog_unref(catalog);
    return sample;
}

/* Takes the sample. NaN is no rate. */
static double rate_after(struct metric_rates *rates, struct metric_sample *raw)
{
    struct metric_sample *sample = metric_rates_next(rates, raw);
    double rate = sample->count && sample->results[0].count ? sample->results[0].values[0].datum.d : NAN;

    metric_sample_unref(sample);
    metric_sample_unref(raw);
    return rate;
}

static struct metric_sample *count_at(double seconds, uint64_t count)
{
    return sample_of(bytes, seconds, 1, (union metric_datum){.u = count});
}

TEST(all_64_bits_count_and_a_reset_is_not_a_wrap)
{
    struct metric_rates *rates = metric_rates_new(0);

    assert_true(isnan(rate_after(rates, count_at(1, 9007199254740993))));
    assert_true(rate_after(rates, count_at(1.5, 9007199254740994)) == 2);
    assert_true(isnan(rate_after(rates, count_at(2, 300))));
    assert_true(rate_after(rates, count_at(4, 310)) == 5);
    metric_rates_free(rates);
}

TEST(no_rate_crosses_a_gap_an_epoch_an_id_or_a_change_of_units)
{
    struct metric_desc kibibytes = bytes;

    kibibytes.units.space_scale = METRIC_KIB;
    struct metric_sample *breaks[] = {metric_sample_gap(NULL, 0, &(struct metric_error){METRIC_ETIMEOUT}),
                                      count_at(2, 20), sample_of(bytes, 2, 2, (union metric_datum){.u = 20}),
                                      sample_of(kibibytes, 2, 1, (union metric_datum){.u = 20})};

    breaks[1]->results[0].epoch = 7;
    for (size_t i = 0; i < METRIC_COUNT(breaks); i++) {
        struct metric_rates *rates = metric_rates_new(0);

        rate_after(rates, count_at(1, 10));
        assert_true(isnan(rate_after(rates, breaks[i])));
        assert_true(isnan(rate_after(rates, count_at(3, 30))));
        assert_true(rate_after(rates, count_at(4, 40)) == 10);
        metric_rates_free(rates);
    }
}

TEST(a_step_of_the_wall_clock_does_not_change_a_rate)
{
    struct metric_rates *rates = metric_rates_new(0);
    struct metric_sample *later = count_at(11, 50);

    rate_after(rates, count_at(1, 0));
    later->time = -3590 * METRIC_SECOND;
    assert_true(rate_after(rates, later) == 5);
    metric_rates_free(rates);
}

TEST(time_becomes_a_utilisation_on_request)
{
    const struct metric_desc busy = {
        "a", METRIC_U64, METRIC_COUNTER, {.time = 1, .time_scale = METRIC_MSEC}, .indom = "d"};

    for (unsigned flags = 0; flags <= METRIC_UTILISATION; flags += METRIC_UTILISATION) {
        struct metric_rates *rates = metric_rates_new(flags);

        rate_after(rates, sample_of(busy, 1, 1, (union metric_datum){.u = 0}));
        assert_float_equal(rate_after(rates, sample_of(busy, 3, 1, (union metric_datum){.u = 1000})), flags ? 0.5 : 500,
                           1e-9);
        assert_string_equal(metric_units_format(metric_rates_desc(&busy, flags).units).text,
                            flags ? "none" : "millisec");
        metric_rates_free(rates);
    }
    assert_string_equal(metric_units_format(metric_rates_desc(&bytes, 0).units).text, "byte / sec");
}

TEST(a_histogram_becomes_that_of_the_interval)
{
    const struct metric_desc latency = {"a", METRIC_HISTOGRAM, METRIC_COUNTER, .indom = "d"};
    const double bounds[] = {10, 20, INFINITY};
    const struct metric_histogram before = {3, bounds, (uint64_t[]){100, 0, 1}, 900},
                                  after = {3, bounds, (uint64_t[]){100, 9, 2}, 1100};
    struct metric_rates *rates = metric_rates_new(0);
    struct metric_sample *raw = sample_of(latency, 2, 1, (union metric_datum){.h = &after});

    rate_after(rates, sample_of(latency, 1, 1, (union metric_datum){.h = &before}));
    struct metric_sample *sample = metric_rates_next(rates, raw);
    const struct metric_histogram *change = sample->results[0].values[0].datum.h;

    assert_true(metric_histogram_count(change) == 10 && change->sum == 200);
    assert_float_equal(metric_histogram_quantile(change, 0.45), 15, 1e-9);
    assert_true(isnan(metric_histogram_quantile(change, 0.99)));
    metric_sample_unref(sample);
    metric_sample_unref(raw);
    metric_rates_free(rates);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_64_bits_count_and_a_reset_is_not_a_wrap),
        cmocka_unit_test(no_rate_crosses_a_gap_an_epoch_an_id_or_a_change_of_units),
        cmocka_unit_test(a_step_of_the_wall_clock_does_not_change_a_rate),
        cmocka_unit_test(time_becomes_a_utilisation_on_request),
        cmocka_unit_test(a_histogram_becomes_that_of_the_interval),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The protocol's codec: random series of samples through a real socket, whole and damaged. */
#include "check.h"

#include "wire/channel.h"
#include "wire/metricd/codec.h"

#include <math.h>
#include <sys/socket.h>

enum { SLOTS = 16, IDS = 20 };

static struct metric_catalog *every_kind(void)
{
    struct metric_catalog *catalog = metric_catalog_new(SLOTS);

    for (int i = 0; i < SLOTS; i++)
        catalog->descs[i] = (struct metric_desc){metric_arena_format(&catalog->arena, "m%d", i),
                                                 METRIC_I32 + i / 2,
                                                 METRIC_INSTANT,
                                                 {.time = -1},
                                                 .indom = i % 2 ? "d" : NULL};
    return catalog;
}

static struct metric_instances *random_list(uint64_t *seed)
{
    struct metric_instances *list = metric_instances_new(IDS);

    for (uint64_t id = 0; id < IDS; id++)
        if (random_below(seed, 3))
            metric_instances_add(list, &(struct metric_instance){id << 59, random_below(seed, 9) ? "name" : "\xff",
                                                                 NULL, random_below(seed, 9) ? METRIC_NO_OWNER : 0});
    return list;
}

static union metric_datum random_datum(uint64_t *seed, enum metric_type type)
{
    static const double bounds[] = {-0.0, INFINITY};
    static const uint64_t counts[] = {UINT64_MAX, 0};
    static const struct metric_histogram histograms[] = {{1, bounds, counts, 1.5}, {2, bounds, counts, -2}};

    if (type == METRIC_STRING)
        return (union metric_datum){.s = &"any \xfe bytes"[random_below(seed, 12)]};
    if (type == METRIC_HISTOGRAM)
        return (union metric_datum){.h = &histograms[random_below(seed, 2)]};
    return (union metric_datum){.u = random_below(seed, 4) ? random_next(seed) >> random_below(seed, 64)
                                                           : ~random_below(seed, 2)};
}

static struct metric_sample *random_sample(uint64_t *seed, const struct metric_catalog *catalog,
                                           struct metric_instances *lists[2])
{
    struct metric_sample *sample = metric_sample_new(catalog);
    size_t changed = random_below(seed, 4);

    if (changed < 2) {
        metric_instances_unref(lists[changed]);
        lists[changed] = random_list(seed);
    }
    for (struct metric_result *result = sample->results; result < sample->results + SLOTS; result++) {
        bool whole = random_below(seed, 2);

        result->message = random_below(seed, 5) ? NULL : "a note";
        result->error = result->message && random_below(seed, 2) ? METRIC_ETIMEOUT : 0;
        if (result->error)
            continue;
        result->epoch = random_below(seed, 9) == 0;
        result->instances = result->desc->indom ? metric_instances_ref(lists[random_below(seed, 2)]) : NULL;
        result->values = metric_arena_alloc(&sample->arena, IDS, sizeof *result->values);
        for (size_t i = 0; i < (result->instances ? result->instances->count : !result->desc->indom); i++)
            if (whole || random_below(seed, 2))
                result->values[result->count++] = (struct metric_value){
                    result->instances ? &result->instances->items[i] : NULL, random_datum(seed, result->desc->type)};
    }
    return sample;
}

static void assert_same_result(const struct metric_result *sent, const struct metric_result *got)
{
    struct metric_arena arena = {0};
    struct metric_instances_change change = metric_instances_diff(sent->instances, got->instances, &arena);

    assert_true(metric_desc_same_series(sent->desc, got->desc) && change.added_count + change.removed_count == 0);
    assert_true(got->error == sent->error && got->epoch == sent->epoch && !got->message == !sent->message);
    assert_int_equal(got->count, sent->count);
    for (const struct metric_value *a = sent->values, *b = got->values; a && a < sent->values + sent->count; a++, b++) {
        assert_true(a->instance ? a->instance->id == b->instance->id : !b->instance);
        if (sent->desc->type == METRIC_STRING)
            assert_string_equal(a->datum.s, b->datum.s);
        else if (sent->desc->type == METRIC_HISTOGRAM)
            assert_true(a->datum.h->sum == b->datum.h->sum && a->datum.h->buckets == b->datum.h->buckets &&
                        b->datum.h->counts[0] == UINT64_MAX);
        else
            assert_int_equal(a->datum.u, b->datum.u);
    }
    metric_arena_free(&arena);
}

/* Returns how many samples were decoded before one was refused. */
static int converse(uint64_t seed, int samples, bool damage)
{
    struct metric_catalog *catalog = every_kind();
    struct metric_instances *lists[2] = {0};
    struct wire_memory memory = {0};
    struct wire_decoder decoder = {0};
    struct metric_error err;
    int ends[2], decoded = 0;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct channel out = channel_open(ends[0], &wire_metricd_protocol, 0),
                   in = channel_open(ends[1], &wire_metricd_protocol, WIRE_LARGEST_REPLY);
    wire_memory_reset(&memory, SLOTS);
    for (bool good = true; good && decoded < samples; decoded += good) {
        struct metric_arena arena = {0};
        struct metric_sample *sent = random_sample(&seed, catalog, lists), *got = NULL;
        Metricd__Sample *message = wire_encode_sample(&memory, sent->results, &arena);

        message->layout = decoded ? NULL : wire_encode_layout(catalog->descs, SLOTS, &arena);
        wire_queue_message(&out, &message->base);
        if (damage && decoded)
            out.out.bytes[4 + random_below(&seed, out.out.length - 4)] ^= 1 << random_below(&seed, 8);
        assert_int_equal(channel_flush(&out, &err), 0);
        while (!channel_has_frame(&in))
            assert_int_equal(channel_receive(&in, &err), 1);
        good = wire_next_message(&in, &metricd__sample__descriptor, &arena, &message, &err) == 1 &&
               wire_decode_sample(&decoder, message, &got, &err) == 0;
        for (size_t i = 0; good && !damage && i < SLOTS; i++)
            assert_same_result(&sent->results[i], &got->results[i]);
        assert_true(good || err.code == METRIC_EPROTOCOL);
        metric_sample_unref(sent);
        metric_sample_unref(got);
        metric_arena_free(&arena);
    }
    channel_close(&out);
    channel_close(&in);
    wire_memory_reset(&memory, 0);
    wire_decoder_clear(&decoder);
    metric_instances_unref(lists[0]);
    metric_instances_unref(lists[1]);
    metric_catalog_unref(catalog);
    return decoded;
}

TEST(any_series_of_samples_arrives_as_it_was)
{
    for (uint64_t seed = 0; seed < 50; seed++)
        assert_int_equal(converse(seed, 60, false), 60);
}

TEST(a_flipped_bit_is_refused_or_harmless)
{
    int refused = 0;

    for (uint64_t seed = 0; seed < 1500; seed++)
        refused += converse(seed, 6, true) < 6;
    assert_true(refused > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_series_of_samples_arrives_as_it_was),
        cmocka_unit_test(a_flipped_bit_is_refused_or_harmless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

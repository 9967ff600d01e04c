/* The short texts of options and settings: units, sizes, times, zones, names, addresses, values and labels.
 * Whatever can be written out again must read back the same. */
#include "fuzz.h"

#include <json.h>
#include <math.h>
#include <metric-private/address.h>

static const int64_t now = 1700000000 * METRIC_SECOND;

static void try_units(const char *text)
{
    struct metric_units units, again;
    struct metric_error err;
    double factor;
    uint64_t bytes;

    fuzz_ok(metric_size_parse(text, &bytes, &err), &err);
    if (fuzz_ok(metric_units_parse(text, &units, &factor, &err), &err))
        EXPECT(metric_units_valid(units) && isfinite(factor));
    if (!fuzz_ok(metric_units_parse(text, &units, NULL, &err), &err))
        return;
    EXPECT(metric_units_parse(metric_units_format(units).text, &again, NULL, &err) == 0);
    EXPECT(metric_units_equal(units, again) && metric_units_factor(units, metric_units_base(units)) > 0);
}

static void try_interval(const char *text)
{
    struct metric_error err;
    int64_t interval, again;

    if (fuzz_ok(metric_interval_parse(text, &interval, &err), &err))
        EXPECT(metric_interval_parse(metric_interval_format(interval).text, &again, &err) == 0 && again == interval);
}

static void try_moment(const char *text)
{
    struct metric_error err;
    int64_t time, again;

    if (!fuzz_ok(metric_time_parse(text, now, &time, &err), &err))
        return;
    if (time > 0 && metric_time_parse(metric_time_format_iso(time).text, now, &again, &err) == 0)
        EXPECT(llabs(again - time) < 1000);
}

/* The lines are -S, -T, -O and -A. */
static void try_window(const char *text)
{
    struct metric_span rest = metric_span_of(text), line;
    const char *given[4] = {0};
    struct metric_error err;

    for (size_t i = 0; i < METRIC_COUNT(given) && metric_span_line(&rest, &line); i++)
        given[i] = line.length ? fuzz_text(line) : NULL;
    for (int live = 0; live <= 1; live++) {
        struct metric_window window = {.interval = METRIC_SECOND};
        struct metric_window_options options = {given[0], given[1], given[2], given[3]};

        if (fuzz_ok(metric_window_resolve(&window, &options, now, live ? METRIC_NEVER : 2 * now, &err), &err))
            EXPECT(window.end == 0 || window.start <= window.end);
    }
}

static void try_zone(const char *text)
{
    struct metric_error err;

    fuzz_read(metric_time_format(now, text).text);
    if (!fuzz_ok(metric_zone_set(text, &err), &err))
        return;
    fuzz_read(metric_time_format_iso(now).text);
    EXPECT(metric_zone_set(metric_zone_name().text, &err) == 0);
    EXPECT(metric_zone_set("UTC", &err) == 0);
}

static void try_names(const char *text)
{
    struct metric_selector selector = {0};
    struct metric_suggestion suggestion = {text};
    struct metric_address address;
    struct metric_origin origin;
    struct metric_error err;

    metric_suggestion_offer(&suggestion, "kernel.all.load");
    EXPECT(!metric_name_valid(text) || metric_name_matches(text, text));
    fuzz_ok(metricd_address_parse(&address, text, &err), &err);
    fuzz_ok(metric_selector_add_instances(&selector, text, &fuzz_arena, &err), &err);
    if (!fuzz_ok(metric_spec_parse(text, &origin, &selector, &fuzz_arena, &err), &err))
        return;
    fuzz_read(origin.text);
    metric_name_matches("aaaaaaaaaaaaaaaa.aaaaaaaaaaaaaaaa.load", selector.name);
    metric_selector_takes_instance(&selector, &(struct metric_instance){7, "000007 sleep"});
}

static void try_values(const char *text)
{
    for (enum metric_type type = METRIC_I32; type <= METRIC_HISTOGRAM; type++) {
        struct metric_buffer written = {0};
        union metric_datum datum, again;
        struct metric_error err;

        if (!fuzz_ok(metric_datum_parse(type, text, &datum, &err), &err) || !metric_type_is_numeric(type))
            continue;
        metric_buffer_add_datum(&written, type, datum);
        EXPECT(metric_datum_parse(type, written.bytes, &again, &err) == 0);
        EXPECT(again.u == datum.u || metric_datum_double(type, again) == metric_datum_double(type, datum) ||
               isnan(metric_datum_double(type, datum)));
        metric_buffer_free(&written);
    }
}

static void expect_harmless(const char *text)
{
    EXPECT(metric_text_is_utf8(text));
    for (; *text; text++)
        EXPECT((unsigned char)*text >= ' ' && *text != 0x7f);
}

static void try_escaping(const char *text)
{
    struct metric_buffer json = {0}, shown = {0};

    metric_buffer_add_json(&json, text);
    metric_buffer_add_visible(&shown, text);
    metric_buffer_add_csv(&shown, text);
    expect_harmless(json.bytes);
    expect_harmless(shown.bytes);

    json_object *string = json_tokener_parse(json.bytes);
    EXPECT(json_object_is_type(string, json_type_string));
    EXPECT(!metric_text_is_utf8(text) || strstr(text, "\\x") || strcmp(json_object_get_string(string), text) == 0);
    json_object_put(string);
    metric_buffer_free(&json);
    metric_buffer_free(&shown);
}

static void try_labels(const char *text)
{
    struct metric_buffer merged = {0};

    metric_labels_merge(&merged, (const char *[]){"{\"a\":1}", text}, 2);
    expect_harmless(merged.bytes);
    EXPECT(merged.length > 4096 || metric_labels_valid(merged.bytes));
    metric_buffer_free(&merged);
}

void fuzz_one(struct metric_span input)
{
    static void (*const readers[])(const char *) = {try_units, try_interval, try_moment,   try_window, try_zone,
                                                    try_names, try_values,   try_escaping, try_labels};
    const char *text = fuzz_text(input);

    for (size_t i = 0; i < METRIC_COUNT(readers); i++)
        readers[i](text);
}

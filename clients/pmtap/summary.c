/* The summary of a run: adding it up from the samples, and showing, writing and reading it.
 *
 * Each figure is a sum over sources. A source is the family of processes as a whole for CPU and memory, and
 * otherwise one Ruby process, one JVM or the Erlang node. The counters of a command began at zero, so their last
 * values are what it used. For a target that was running already, we add up what they gained while we watched.
 *
 * Not every runtime gives every figure: no JVM counts allocations, and one with Shenandoah counts no collections. If
 * any source lacks a figure, the sum of the others is not the program's, and the figure is unknown. */
#include "summary.h"

#include "output.h"
#include "record.h"

#include <assert.h>
#include <errno.h>
#include <json.h>
#include <math.h>
#include <metric-private/secrets.h>
#include <metric-private/uthash.h>
#include <metric/sampler.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Adding up */

enum when_used { ALWAYS, FOR_COMMAND, FOR_RUNNING };
enum { RUNNING = FIGURES };

/* A metric that goes into a figure, or that tells whether a process is still running. */
static const struct ingredient {
    const char *metric;
    enum subject subject;
    int figure; /* or RUNNING */
    enum when_used use;
} ingredients[] = {
    {"ruby.running", OF_RUBY, RUNNING},
    {"jvm.running", OF_JVM, RUNNING},
    {"tap.cpu.total", OF_PROCESSES, CPU},
    {"tap.cpu.user", OF_PROCESSES, CPU_USER},
    {"tap.cpu.system", OF_PROCESSES, CPU_SYSTEM},
    {"tap.memory.peak", OF_PROCESSES, PEAK_MEMORY},
    {"ruby.own.allocations", OF_RUBY, ALLOCATIONS, FOR_COMMAND},
    {"ruby.own.collections", OF_RUBY, COLLECTIONS, FOR_COMMAND},
    {"ruby.own.gc_time", OF_RUBY, GC_TIME, FOR_COMMAND},
    {"ruby.objects.allocated", OF_RUBY, ALLOCATIONS, FOR_RUNNING},
    {"ruby.gc.count", OF_RUBY, COLLECTIONS, FOR_RUNNING},
    {"ruby.gc.time", OF_RUBY, GC_TIME, FOR_RUNNING},
    {"jvm.gc.count", OF_JVM, COLLECTIONS},
    {"jvm.gc.time", OF_JVM, GC_TIME},
    {"erlang.gc.count", OF_NODE, COLLECTIONS},
};

struct source_key {
    uint64_t subject, instance;
};

/* What one source has given to one figure. */
struct share {
    double amount; /* NaN until it has given any */
    /* For a counter of a target that was running already: */
    struct metric_rates *rates;
    int64_t readings;
};

struct source_totals {
    struct source_key key;
    bool ended;
    struct share shares[FIGURES];
    UT_hash_handle hh;
};

static bool is_used(const struct ingredient *ingredient, const struct tap_request *request)
{
    if (ingredient->use == (request->command ? FOR_RUNNING : FOR_COMMAND))
        return false;
    if (ingredient->subject == OF_PROCESSES)
        return request->command || request->pid;
    return taps_find(&request->taps, ingredient->subject) != NULL;
}

static bool is_in_a_tap(const struct taps *taps, const char *name)
{
    for (size_t i = 0; i < taps->count; i++)
        for (const struct tap_metric *metric = taps->items[i].metrics; metric->name; metric++)
            if (metric_name_within(name, metric->name))
                return true;
    return false;
}

void totals_metrics(const struct tap_request *request, const char *names[MOST_TOTAL_METRICS])
{
    for (size_t i = 0; i < METRIC_COUNT(ingredients); i++)
        if (is_used(&ingredients[i], request) && !is_in_a_tap(&request->taps, ingredients[i].metric))
            *names++ = ingredients[i].metric;
    if (request->pid && !is_in_a_tap(&request->taps, "tap.processes.count"))
        *names++ = "tap.processes.count";
    if (taps_want(&request->taps, "ruby.expression"))
        *names++ = "ruby.expression.error";
    /* The usual names, for those who read the archive. */
    if (taps_want(&request->taps, "ruby.gc.stat") && request->command &&
        !is_in_a_tap(&request->taps, "ruby.gc.count")) {
        *names++ = "ruby.gc.count";
        *names++ = "ruby.gc.time";
        *names++ = "ruby.objects.allocated";
    }
    if (taps_want(&request->taps, "ruby.gc.stat") && !is_in_a_tap(&request->taps, "ruby.heap"))
        *names++ = "ruby.heap";
    *names = NULL;
}

static struct source_totals *find_source(const struct run_totals *totals, enum subject subject,
                                         const struct metric_instance *instance)
{
    struct source_key key;
    struct source_totals *source;

    memset(&key, 0, sizeof key);
    key.subject = subject;
    key.instance = instance->id;
    HASH_FIND(hh, totals->sources, &key, sizeof key, source);
    return source;
}

static struct source_totals *add_source(struct run_totals *totals, enum subject subject,
                                        const struct metric_instance *instance)
{
    struct source_totals *source = metric_arena_alloc(&totals->arena, 1, sizeof *source);

    source->key = (struct source_key){subject, instance->id};
    for (int i = 0; i < FIGURES; i++)
        source->shares[i].amount = NAN;
    HASH_ADD(hh, totals->sources, key, sizeof source->key, source);
    return source;
}

/* What a counter has gained since its last reading; 0 at the first, and if it began anew. The series layer decides.
 *
 * A busy machine may leave a counter out of a sample, and a rate never crosses such a hole. So each counter has rates
 * of its own, which see only its readings. Those are stamped a second apart, which makes the rate the increase itself.
 */
static double increase_of(struct run_totals *totals, struct share *share, const struct metric_result *result,
                          double number)
{
    if (!totals->counter) {
        totals->counter = metric_catalog_new(1);
        totals->counter->descs[0] = (struct metric_desc){"counter", METRIC_DOUBLE, METRIC_COUNTER};
    }
    if (!share->rates)
        share->rates = metric_rates_new(0);
    share->readings++;

    struct metric_sample *reading = metric_sample_new(totals->counter);
    struct metric_value *value = metric_arena_alloc(&reading->arena, 1, sizeof *value);

    value->datum.d = number;
    reading->time = share->readings * METRIC_SECOND;
    reading->monotonic = reading->time;
    reading->results[0].epoch = result->epoch;
    reading->results[0].values = value;
    reading->results[0].count = 1;

    struct metric_sample *rate = metric_rates_next(share->rates, reading);
    double increase = rate->results[0].count ? rate->results[0].values[0].datum.d : 0;

    metric_sample_unref(rate);
    metric_sample_unref(reading);
    return increase;
}

static void add_value(struct run_totals *totals, const struct ingredient *ingredient,
                      const struct metric_result *result, const struct metric_value *value)
{
    const struct metric_desc *desc = result->desc;
    double to_base_units = metric_units_factor(desc->units, metric_units_base(desc->units));
    double number = metric_datum_double(desc->type, value->datum) * to_base_units;
    struct source_totals *source = find_source(totals, ingredient->subject, value->instance);

    if (!source)
        source = add_source(totals, ingredient->subject, value->instance);
    if (ingredient->figure == RUNNING) {
        source->ended = number == 0;
        return;
    }
    struct share *share = &source->shares[ingredient->figure];

    /* So after an exec, as by `bundle exec`, only the last program counts. How much of the first was seen is chance. */
    if (totals->request->command || desc->semantics != METRIC_COUNTER) {
        share->amount = number;
        return;
    }
    if (isnan(share->amount))
        share->amount = 0;
    share->amount += increase_of(totals, share, result, number);
}

void totals_add(struct run_totals *totals, const struct metric_sample *sample)
{
    for (size_t i = 0; i < METRIC_COUNT(ingredients); i++) {
        if (!is_used(&ingredients[i], totals->request))
            continue;
        const struct metric_result *result = metric_sample_find(sample, ingredients[i].metric);

        for (size_t j = 0; result && j < result->count; j++)
            add_value(totals, &ingredients[i], result, &result->values[j]);
    }
}

bool totals_has_seen_end(const struct run_totals *totals, enum subject subject, const struct metric_instance *process)
{
    const struct source_totals *source = find_source(totals, subject, process);

    return source && source->ended;
}

/* NaN if there is no source for the figure, or if any of its sources lacks it. */
static double sum_of(const struct run_totals *totals, enum figure figure)
{
    bool is_of_runtimes = figure == ALLOCATIONS || figure == COLLECTIONS || figure == GC_TIME;
    size_t sources = 0;
    double sum = 0;

    assert(figure != ELAPSED);
    for (const struct source_totals *source = totals->sources; source; source = source->hh.next) {
        bool is_runtime = source->key.subject != OF_PROCESSES;

        if (is_runtime != is_of_runtimes)
            continue;
        sum += source->shares[figure].amount;
        sources++;
    }
    return sources ? sum : NAN;
}

void totals_get(const struct run_totals *totals, double figures[FIGURES])
{
    for (int i = 0; i < FIGURES; i++)
        if (i != ELAPSED)
            figures[i] = sum_of(totals, i);
}

void totals_free(struct run_totals *totals)
{
    for (struct source_totals *source = totals->sources; source; source = source->hh.next)
        for (int i = 0; i < FIGURES; i++)
            metric_rates_free(source->shares[i].rates);
    HASH_CLEAR(hh, totals->sources);
    metric_catalog_unref(totals->counter);
    metric_arena_free(&totals->arena);
}

/* Showing, writing and reading */

enum { MOST_RUN_FILE = 16 << 20 };

const struct figure_def figure_defs[FIGURES] = {
    [ELAPSED] = {"elapsed", "time", SECONDS, true},
    [CPU] = {"cpu", "CPU", SECONDS, true},
    [CPU_USER] = {"cpu_user", "  user", SECONDS},
    [CPU_SYSTEM] = {"cpu_system", "  system", SECONDS},
    [PEAK_MEMORY] = {"peak_memory", "peak memory", BYTES, true},
    [ALLOCATIONS] = {"allocations", "allocations", COUNT, true},
    [COLLECTIONS] = {"collections", "collections", COUNT, true},
    [GC_TIME] = {"gc_time", "  their time", SECONDS},
};

/* Four digits, or more for a long time. */
static int decimals_for(double seconds)
{
    if (seconds < 10)
        return 3;
    return seconds < 100 ? 2 : 1;
}

static struct figure_text with_commas(double count)
{
    struct figure_text shown = {""};
    char *next = shown.text;
    char digits[24];

    snprintf(digits, sizeof digits, "%.0f", count);
    for (const char *digit = digits; *digit; digit++) {
        if (digit > digits && strlen(digit) % 3 == 0)
            *next++ = ',';
        *next++ = *digit;
    }
    return shown;
}

struct figure_text figure_format(enum figure figure, double value)
{
    struct figure_text shown = {"-"};

    if (isnan(value))
        return shown;
    if (figure_defs[figure].units == COUNT)
        return with_commas(value);
    if (figure_defs[figure].units == SECONDS)
        snprintf(shown.text, sizeof shown.text, "%.*f s", decimals_for(value), value);
    else
        snprintf(shown.text, sizeof shown.text, "%.1f MiB", value / (1 << 20));
    return shown;
}

static void add_command(struct record_writer *out, char *const *words)
{
    struct metric_buffer raw = {0};
    struct metric_buffer masked = {0};

    for (; *words; words++)
        metric_buffer_add(&raw, *words, strlen(*words) + 1);
    metricd_mask_arguments(&masked, (struct metric_span){raw.bytes, raw.length});
    record_begin_list(out, "command");
    for (size_t at = 0; at < masked.length; at += strlen(masked.bytes + at) + 1)
        record_text(out, NULL, masked.bytes + at);
    record_end_list(out);
    metric_buffer_free(&raw);
    metric_buffer_free(&masked);
}

static void add_outcome(struct record_writer *out, const struct run_outcome *outcome, const struct tap_request *request)
{
    record_begin(out);
    record_time(out, "started", outcome->started);
    if (request->command)
        add_command(out, request->command);
    if (request->pid)
        record_i64(out, "pid", request->pid);
    record_optional_text(out, "node", request->node);
    record_bool(out, "finished", outcome->finished);
    if (outcome->finished && request->command)
        record_i64(out, "status", outcome->status);
    for (int i = 0; outcome->finished && i < FIGURES; i++)
        record_double(out, figure_defs[i].key, round(outcome->figures[i] * 1e6) / 1e6);
    record_end(out);
}

int outcome_write(const struct run_outcome *outcome, const struct tap_request *request, const char *folder,
                  struct metric_error *err)
{
    struct metric_buffer text = {0};
    char *path = metric_format("%s/" RUN_FILE, folder);

    add_outcome(&(struct record_writer){CLI_JSON, &text}, outcome, request);

    struct metric_span whole = {text.bytes, text.length};
    int rc = outcome->finished ? file_replace(path, whole, err) : file_create(path, whole, err);
    metric_buffer_free(&text);
    free(path);
    return rc;
}

static int take_figures(struct run_outcome *outcome, const json_object *run, struct metric_error *err)
{
    if (!json_object_is_type(json_object_object_get(run, "finished"), json_type_boolean))
        return metric_fail(err, -EINVAL, "it is not the summary of a run");
    if (!json_object_get_boolean(json_object_object_get(run, "finished")))
        return metric_fail(err, -EINVAL, "the run has not finished, or its pmtap was killed");
    *outcome =
        (struct run_outcome){.finished = true, .status = json_object_get_int(json_object_object_get(run, "status"))};
    for (int i = 0; i < FIGURES; i++) {
        const json_object *value = json_object_object_get(run, figure_defs[i].key);
        bool is_number = json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
        double number = is_number ? json_object_get_double(value) : NAN;

        if (value && !(number >= 0 && number < 0x1p63))
            return metric_fail(err, -EINVAL, "\"%s\" is not a number from 0 to 2^63", figure_defs[i].key);
        outcome->figures[i] = number;
    }
    return 0;
}

int outcome_read(struct run_outcome *outcome, const char *folder, struct metric_error *err)
{
    struct metric_buffer text = {0};
    char *path = metric_format("%s/" RUN_FILE, folder);
    int rc = metric_text_read(&text, path, MOST_RUN_FILE, err);

    if (rc == 0) {
        json_object *run = json_tokener_parse(metric_buffer_text(&text));

        rc = take_figures(outcome, run, err) < 0 ? metric_wrap(err, "%s", path) : 0;
        json_object_put(run);
    }
    metric_buffer_free(&text);
    free(path);
    return rc;
}

static void add_figure(struct metric_buffer *text, const struct run_outcome *outcome, enum figure figure,
                       const char *format)
{
    if (!isnan(outcome->figures[figure]))
        metric_buffer_printf(text, format, figure_format(figure, outcome->figures[figure]).text);
}

void outcome_print(const struct run_outcome *outcome, const struct tap_request *request, const char *folder)
{
    struct metric_buffer text = {0};

    add_figure(&text, outcome, ELAPSED, "%s");
    add_figure(&text, outcome, CPU, ", CPU %s");
    add_figure(&text, outcome, CPU_USER, " (user %s");
    add_figure(&text, outcome, CPU_SYSTEM, ", system %s)");
    add_figure(&text, outcome, PEAK_MEMORY, ", peak memory %s");
    add_figure(&text, outcome, ALLOCATIONS, ", allocations %s");
    add_figure(&text, outcome, COLLECTIONS, ", collections %s");
    cli_note(&request->cli, "%s", text.bytes);
    metric_buffer_free(&text);
    if (outcome->signal_number)
        cli_note(&request->cli, "%s was ended by signal %d (%s); results are in %s", request->command[0],
                 outcome->signal_number, strsignal(outcome->signal_number), folder);
    else if (outcome->status)
        cli_note(&request->cli, "%s exited with %d; results are in %s", request->command[0], outcome->status, folder);
    else
        cli_note(&request->cli, "results are in %s", folder);
}

/* The figures of a run: showing, writing and reading them. */
#include "figures.h"

#include "folder.h"
#include "output.h"

#include <errno.h>
#include <json.h>
#include <math.h>
#include <metric-private/secrets.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

struct figure_text figure_format(enum figure figure, double value)
{
    struct figure_text shown = {"-"};
    char digits[24], *next = shown.text;

    if (isnan(value))
        return shown;
    if (figure_defs[figure].units == SECONDS) {
        snprintf(shown.text, sizeof shown.text, "%.*f s", value < 10 ? 3 : value < 100 ? 2 : 1, value);
    } else if (figure_defs[figure].units == BYTES) {
        snprintf(shown.text, sizeof shown.text, "%.1f MiB", value / (1 << 20));
    } else {
        snprintf(digits, sizeof digits, "%.0f", value);
        for (const char *digit = digits; *digit; digit++) {
            if (digit > digits && strlen(digit) % 3 == 0)
                *next++ = ',';
            *next++ = *digit;
        }
    }
    return shown;
}

static void add_command(struct metric_buffer *text, char *const *words)
{
    struct metric_buffer raw = {0};
    struct metric_buffer masked = {0};

    for (; *words; words++)
        metric_buffer_add(&raw, *words, strlen(*words) + 1);
    metricd_mask_arguments(&masked, (struct metric_span){raw.bytes, raw.length});
    metric_buffer_add_text(text, ",\"command\":[");
    for (size_t at = 0; at < masked.length; at += strlen(masked.bytes + at) + 1) {
        metric_buffer_add_text(text, at ? "," : "");
        metric_buffer_add_json(text, masked.bytes + at);
    }
    metric_buffer_add_text(text, "]");
    metric_buffer_free(&raw);
    metric_buffer_free(&masked);
}

static void add_target(struct metric_buffer *text, const struct request *request)
{
    if (request->command)
        add_command(text, request->command);
    if (request->pid)
        metric_buffer_printf(text, ",\"pid\":%ld", request->pid);
    if (request->node) {
        metric_buffer_add_text(text, ",\"node\":");
        metric_buffer_add_json(text, request->node);
    }
}

int outcome_write(const struct outcome *outcome, const struct request *request, const char *folder,
                  struct metric_error *err)
{
    struct metric_buffer text = {0};
    char *path = metric_format("%s/" RUN_FILE, folder);

    metric_buffer_printf(&text, "{\"started\":\"%s\"", metric_time_format_iso(outcome->started).text);
    add_target(&text, request);
    metric_buffer_printf(&text, ",\"finished\":%s", outcome->finished ? "true" : "false");
    if (outcome->finished && request->command)
        metric_buffer_printf(&text, ",\"status\":%d", outcome->status);
    for (int i = 0; outcome->finished && i < FIGURES; i++) {
        metric_buffer_printf(&text, ",\"%s\":", figure_defs[i].key);
        if (isnan(outcome->figures[i]))
            metric_buffer_add_text(&text, "null");
        else
            add_double(&text, round(outcome->figures[i] * 1e6) / 1e6);
    }
    metric_buffer_add_text(&text, "}\n");

    int rc = (outcome->finished ? file_replace : file_create)(path, (struct metric_span){text.bytes, text.length}, err);
    metric_buffer_free(&text);
    free(path);
    return rc;
}

static int take_figures(struct outcome *outcome, const json_object *run, struct metric_error *err)
{
    if (!json_object_is_type(json_object_object_get(run, "finished"), json_type_boolean))
        return metric_fail(err, -EINVAL, "it is not the summary of a run");
    if (!json_object_get_boolean(json_object_object_get(run, "finished")))
        return metric_fail(err, -EINVAL, "the run has not finished, or its pmtap was killed");
    *outcome = (struct outcome){.finished = true, .status = json_object_get_int(json_object_object_get(run, "status"))};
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

int outcome_read(struct outcome *outcome, const char *folder, struct metric_error *err)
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

static void add_figure(struct metric_buffer *text, const struct outcome *outcome, enum figure figure,
                       const char *format)
{
    if (!isnan(outcome->figures[figure]))
        metric_buffer_printf(text, format, figure_format(figure, outcome->figures[figure]).text);
}

void outcome_print(const struct outcome *outcome, const struct request *request, const char *folder)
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

/* Taking the samples for a check, and reporting what is found in them. */
#include "check.h"

#include "print.h"

#include <assert.h>
#include <stdarg.h>
#include <time.h>

void check_begin(struct cli *cli)
{
    record_columns(&cli->out, "agent,severity,metric,message");
}

void check_report(struct agent_check *check, enum severity severity, const char *metric, const char *format, ...)
{
    struct record_writer as_text = {.format = CLI_TEXT_FORMAT, .delimiter = ": "};
    bool is_text = check->cli->format == CLI_TEXT_FORMAT;
    struct record_writer *out = is_text ? &as_text : &check->cli->out;
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (severity == ERROR)
        check->errors++;
    else
        check->warnings++;

    record_begin(out);
    record_text(out, "agent", check->agent);
    record_text(out, "severity", severity == ERROR ? "error" : "warning");
    if (metric || !is_text)
        record_text(out, "metric", metric);
    record_text(out, "message", message);
    record_end(out);
    record_writer_free(&as_text);
}

/* Returns how many it got, which is fewer than the window asks for if the agent fails. */
static size_t take_samples(struct agent_check *check, struct agent_process *process, const struct metric_query *query,
                           struct metric_sample *samples[MOST_SAMPLES])
{
    const struct metric_window *window = &check->cli->window;
    const struct timespec pause = {window->interval / METRIC_SECOND, window->interval % METRIC_SECOND};
    struct metric_error err;

    assert(window->samples <= MOST_SAMPLES);
    for (size_t i = 0; i < window->samples; i++) {
        if (i > 0)
            nanosleep(&pause, NULL);
        if (metric_context_fetch(process->context, query, 0, &samples[i], &err) < 0) {
            agent_process_explain(process, &err);
            check_report(check, ERROR, NULL, "%s", err.text);
            return i;
        }
    }
    return window->samples;
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

size_t check_agent(struct agent_process *process, struct cli *cli, const struct metric_query *query)
{
    const struct metric_query everything = {query->count, query->selectors, METRIC_QUERY_ALL | METRIC_QUERY_HELP};
    struct agent_check check = {cli, process->name};
    struct metric_sample *samples[MOST_SAMPLES];
    size_t count = take_samples(&check, process, &everything, samples);
    size_t metrics = count ? samples[count - 1]->count : 0;

    if (metrics) {
        check_descriptors(&check, samples[count - 1]->catalog);
        check_samples(&check, samples, count);
    } else if (count) {
        check_report(&check, ERROR, NULL, "it serves no metrics");
    }
    if (cli->format == CLI_TEXT_FORMAT) {
        print_visible(process->name);
        printf(": %zu metric%s in %zu samples: %zu error%s, %zu warning%s\n", metrics, plural(metrics), count,
               check.errors, plural(check.errors), check.warnings, plural(check.warnings));
    }
    for (size_t i = 0; i < count; i++)
        metric_sample_unref(samples[i]);
    return check.errors;
}

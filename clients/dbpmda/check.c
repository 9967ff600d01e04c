/* A check's course, and its report. */
#include "check.h"

#include "print.h"

#include <stdarg.h>
#include <time.h>

void check_begin(const struct cli *cli)
{
    if (cli->format == CLI_CSV)
        puts("agent,severity,metric,message");
}

void check_report(struct check *check, enum severity severity, const char *metric, const char *format, ...)
{
    static const char *const keys[] = {"{\"agent\":", ",\"severity\":", ",\"metric\":", ",\"message\":"};
    char message[1024];
    const char *fields[] = {check->agent, severity == ERROR ? "error" : "warning", metric, message};
    enum cli_format style = check->cli->format;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (*(severity == ERROR ? &check->errors : &check->warnings))++;
    for (size_t i = 0; i < METRIC_COUNT(fields); i++) {
        if (style == CLI_TEXT_FORMAT && !fields[i])
            continue;
        fputs(style == CLI_JSON ? keys[i] : i == 0 ? "" : style == CLI_CSV ? "," : ": ", stdout);
        (style == CLI_JSON ? print_json : style == CLI_CSV ? print_csv : print_visible)(fields[i]);
    }
    puts(style == CLI_JSON ? "}" : "");
}

size_t check_subject(struct subject *subject, const struct cli *cli, const struct metric_query *query)
{
    const struct metric_query everything = {query->count, query->selectors, METRIC_QUERY_ALL | METRIC_QUERY_HELP};
    const struct timespec pause = {cli->window.interval / METRIC_SECOND, cli->window.interval % METRIC_SECOND};
    struct check check = {cli, subject->name};
    struct metric_sample *samples[MOST_SAMPLES];
    struct metric_error err;
    size_t count = 0;

    for (; count < cli->window.samples; count++) {
        if (count > 0)
            nanosleep(&pause, NULL);
        if (metric_context_fetch(subject->context, &everything, 0, &samples[count], &err) < 0) {
            subject_explain(subject, &err);
            check_report(&check, ERROR, NULL, "%s", err.text);
            break;
        }
    }
    size_t metrics = count ? samples[count - 1]->count : 0;
    if (count && !metrics)
        check_report(&check, ERROR, NULL, "it serves no metrics");
    if (metrics) {
        check_descriptors(&check, samples[count - 1]->catalog);
        check_samples(&check, samples, count);
    }
    if (cli->format == CLI_TEXT_FORMAT) {
        print_visible(subject->name);
        printf(": %zu metric%s in %zu samples: %zu error%s, %zu warning%s\n", metrics, metrics == 1 ? "" : "s", count,
               check.errors, check.errors == 1 ? "" : "s", check.warnings, check.warnings == 1 ? "" : "s");
    }
    while (count)
        metric_sample_unref(samples[--count]);
    return check.errors;
}

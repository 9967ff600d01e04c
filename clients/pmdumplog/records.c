/* Printing records. */
#include "pmdumplog.h"

#include "describe.h"
#include "print.h"

#include <errno.h>
#include <unistd.h>

struct metric_time_text dump_time(const struct dump *dump, int64_t time)
{
    if (dump->cli->format != CLI_TEXT_FORMAT)
        return metric_time_format_iso(time);
    return metric_time_format(time, dump->dates ? "%a %b %e %T.%f %Y" : "%T.%f");
}

int dump_each_record(const struct dump *dump, bool backward,
                     void (*fn)(const struct dump *, const struct metric_sample *, void *), void *state,
                     struct metric_error *err)
{
    struct metric_window window = dump->cli->window;
    struct progress progress = {dump->cli, window.start, window.end,
                                isatty(STDOUT_FILENO) || dump->follow ? METRIC_NEVER : 0};
    struct metric_stream *stream = NULL;
    struct metric_sample *sample;

    window.replay = METRIC_REPLAY_AS_WRITTEN;
    window.flags |= backward ? METRIC_BACKWARD : 0;
    int rc = metric_stream_open(&stream, dump->archive, &dump->query, &window, err);
    while ((rc == 0 || rc == METRIC_EAGAIN) && !ferror_unlocked(stdout)) {
        if ((rc = metric_stream_next(stream, &sample, err)) == 0) {
            fn(dump, sample, state);
            progress_show(&progress, sample->time);
            metric_sample_unref(sample);
        } else if (rc == METRIC_EAGAIN) {
            fflush(stdout);
            cli_archive_notes(dump->cli);
            metric_context_wait(&dump->archive, 1, -1, METRIC_NEVER);
        }
    }
    progress_hide(&progress);
    metric_stream_close(stream);
    return rc == METRIC_EEND || rc == METRIC_EAGAIN ? 0 : rc;
}

static void print_text_result(const struct metric_result *result)
{
    fputs_unlocked("    ", stdout);
    fputs_unlocked(result->desc->name, stdout);
    fputs_unlocked(result->count > 1 ? ":\n" : ": ", stdout);
    if (!result->count) {
        print_visible(result->error ? result_problem(result) : "No values returned!");
        putchar_unlocked('\n');
    }
    for (size_t i = 0; i < result->count; i++) {
        fputs_unlocked(result->count > 1 ? "        " : "", stdout);
        print_instance(result->values[i].instance);
        fputs_unlocked("value ", stdout);
        print_datum(result->desc->type, result->values[i].datum);
        putchar_unlocked('\n');
    }
}

static void print_text(const struct metric_sample *sample, const char *time)
{
    if (!sample->error) {
        printf("\n%s %zu metric%s\n", time, sample->count, sample->count == 1 ? "" : "s");
        for (size_t i = 0; i < sample->count; i++)
            print_text_result(&sample->results[i]);
        return;
    }
    printf("\n%s  <mark>", time);
    if (sample->error != -ENODATA || strcmp(sample->message, "nothing was recorded") != 0) {
        putchar(' ');
        print_visible(sample->message);
    }
    putchar('\n');
}

static void print_json_record(const struct metric_sample *sample, const char *time)
{
    if (sample->error) {
        printf("{\"time\":\"%s\"", time);
        print_json_member("gap", sample->message);
        puts("}");
    }
    for (size_t i = 0; i < sample->count; i++) {
        printf("{\"time\":\"%s\",", time);
        print_desc_json(sample->results[i].desc);
        print_result_json(&sample->results[i]);
        puts("}");
    }
}

static void print_csv_record(const struct metric_sample *sample, const char *time)
{
    if (sample->error) {
        printf("%s,,,,", time);
        print_csv(sample->message);
        putchar('\n');
    }
    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++)
        for (size_t i = 0; i < result->count || (i == 0 && result->error); i++) {
            printf("%s,%s,", time, result->desc->name);
            print_csv(result->count && result->values[i].instance ? result->values[i].instance->name : NULL);
            putchar_unlocked(',');
            if (result->count)
                print_datum_csv(result->desc->type, result->values[i].datum);
            putchar_unlocked(',');
            print_csv(result->error ? result_problem(result) : NULL);
            putchar_unlocked('\n');
        }
}

static void print_record(const struct dump *dump, const struct metric_sample *sample,
                         void *state __attribute__((unused)))
{
    enum cli_format format = dump->cli->format;

    if (dump->records || sample->error)
        (format == CLI_JSON  ? print_json_record
         : format == CLI_CSV ? print_csv_record
                             : print_text)(sample, dump_time(dump, sample->time).text);
}

int dump_records(const struct dump *dump, struct metric_error *err)
{
    struct dump chosen = *dump;

    if (!dump->records)
        chosen.query.count = 0; /* then only gaps are read */
    if (dump->cli->format == CLI_CSV)
        puts("time,name,instance,value,error");
    return dump_each_record(&chosen, dump->backward, print_record, NULL, err);
}

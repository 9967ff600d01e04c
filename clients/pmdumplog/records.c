/* Printing records. */
#include "pmdumplog.h"

#include "describe.h"
#include "print.h"

#include <errno.h>
#include <unistd.h>

struct metric_time_text dump_time(const struct dump *dump, int64_t time)
{
    bool with_date = dump->dates || dump->cli->needs_dates;

    return metric_time_format(time, with_date ? "%a %b %e %T.%f %Y" : "%T.%f");
}

int dump_each_record(const struct dump *dump, bool backward,
                     void (*fn)(const struct dump *, const struct metric_sample *, void *), void *state,
                     struct metric_error *err)
{
    struct metric_window window = dump->cli->window;
    struct progress progress = {dump->cli, window.start, window.end};
    struct metric_stream *stream = NULL;

    /* On a terminal the records themselves show the progress, and when following there is no end to get to. */
    if (isatty(STDOUT_FILENO) || dump->follow)
        progress.due = METRIC_NEVER;
    window.replay = METRIC_REPLAY_AS_WRITTEN;
    if (backward)
        window.flags |= METRIC_BACKWARD;

    int rc = metric_stream_open(&stream, dump->archive, &dump->query, &window, err);
    while (rc == 0 && !ferror_unlocked(stdout)) {
        struct metric_sample *sample;

        rc = metric_stream_next(stream, &sample, err);
        if (rc == 0) {
            fn(dump, sample, state);
            progress_show(&progress, sample->time);
            metric_sample_unref(sample);
        } else if (rc == METRIC_EAGAIN) {
            fflush(stdout);
            cli_archive_notes(dump->cli);
            metric_context_wait(&dump->archive, 1, -1, METRIC_NEVER);
            rc = 0;
        }
    }
    progress_hide(&progress);
    metric_stream_close(stream);
    return rc == METRIC_EEND ? 0 : rc;
}

static void print_result(const struct metric_result *result)
{
    bool takes_several_lines = result->count > 1;

    fputs_unlocked("    ", stdout);
    fputs_unlocked(result->desc->name, stdout);
    fputs_unlocked(takes_several_lines ? ":\n" : ": ", stdout);
    if (result->count == 0) {
        print_visible(result->error ? result_problem(result) : "No values returned!");
        putchar_unlocked('\n');
    }
    for (size_t i = 0; i < result->count; i++) {
        if (takes_several_lines)
            fputs_unlocked("        ", stdout);
        print_instance(result->values[i].instance);
        fputs_unlocked("value ", stdout);
        print_datum(result->desc->type, result->values[i].datum);
        putchar_unlocked('\n');
    }
}

static void print_record(const struct dump *dump, const struct metric_sample *sample)
{
    printf("\n%s %zu metric%s\n", dump_time(dump, sample->time).text, sample->count, sample->count == 1 ? "" : "s");
    for (size_t i = 0; i < sample->count; i++)
        print_result(&sample->results[i]);
}

static void print_gap(const struct dump *dump, const struct metric_sample *gap)
{
    bool has_no_cause = gap->error == -ENODATA && strcmp(gap->message, "nothing was recorded") == 0;

    printf("\n%s  <mark>", dump_time(dump, gap->time).text);
    if (!has_no_cause) {
        putchar(' ');
        print_visible(gap->message);
    }
    putchar('\n');
}

static void write_record(struct record_writer *out, const struct metric_sample *sample)
{
    struct metric_time_text time = metric_time_format_iso(sample->time);

    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_result *result = &sample->results[i];

        if (out->format == CLI_JSON) {
            record_begin(out);
            record_word(out, "time", time.text);
            record_desc(out, result->desc);
            record_result(out, result);
            record_end(out);
        } else if (result->count || result->error) { /* a table has only values and errors */
            record_begin(out);
            record_word(out, "time", time.text);
            record_word(out, "name", result->desc->name);
            if (result->error)
                record_text(out, "error", result_problem(result));
            record_values(out, result);
            record_end(out);
        }
    }
}

static void write_gap(struct record_writer *out, const struct metric_sample *gap)
{
    record_begin(out);
    record_time(out, "time", gap->time);
    record_optional_text(out, out->format == CLI_JSON ? "gap" : "error", gap->message);
    record_end(out);
}

static void dump_record(const struct dump *dump, const struct metric_sample *sample, void *state)
{
    (void)state;
    if (!sample->error && !dump->records)
        return;
    if (dump->cli->format != CLI_TEXT_FORMAT) {
        if (sample->error)
            write_gap(&dump->cli->out, sample);
        write_record(&dump->cli->out, sample);
    } else if (sample->error) {
        print_gap(dump, sample);
    } else {
        print_record(dump, sample);
    }
}

int dump_records(const struct dump *dump, struct metric_error *err)
{
    struct dump chosen = *dump;

    if (!dump->records)
        chosen.query.count = 0; /* then only gaps are read */
    record_columns(&dump->cli->out, "time,name,instance,value,error");
    return dump_each_record(&chosen, dump->backward, dump_record, NULL, err);
}

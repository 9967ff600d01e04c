/* pmval: watches metrics, with counters as rates. */
#include "pmval.h"

#include <errno.h>
#include <stdlib.h>

static struct pmval pmval = {.precision = -1};
static struct cli_texts instances;
static bool raw, paced;

// clang-format off
static const struct cli_option options[] = {
    {'i', "instances", "NAMES", "only these instances, separated by commas", CLI_TEXTS, &instances},
    {'r', "raw",       NULL,    "show counters as they are, and not as rates", CLI_FLAG, &raw},
    {'f', "precision", "N",     "digits after the point", CLI_NUMBER, &pmval.precision, 0, 20},
    {'w', "width",     "N",     "width of each column", CLI_NUMBER, &pmval.width, 1, 200},
    {'X', "timestamp", NULL,    "start each row with the full date and time", CLI_FLAG, &pmval.full_dates},
    {'U', "no-interpolation", "ARCHIVE", "the same as -a ARCHIVE --records", CLI_CALL, .call = cli_take_records},
    {'d', "delay",     NULL,    "the same as --real-time", CLI_FLAG, &paced},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmval",
    "[HOST:|ARCHIVE/]METRIC[[INSTANCE,...]]...",
    "Watches metrics, with counters as rates. ? is a missing value, and ! a counter that fell.",
    "pmval -s 3 disk.all.write                  three samples of writes a second\n"
    "pmval -t 500ms 'kernel.all.load[1]'        one instance, twice a second\n"
    "pmval web1:mem.freemem web2:mem.freemem    two hosts side by side\n"
    "pmval --format json disk.dev.read          for scripts\n",
    options,
    CLI_SOURCE | CLI_MANY | CLI_WINDOW | CLI_FORMAT,
    METRIC_SECOND,
};

const struct metric_result *result_of(const struct metric_sample *sample, uint32_t selector)
{
    for (size_t i = 0; sample && i < sample->count; i++)
        if (sample->results[i].desc->selector == selector)
            return &sample->results[i];
    return NULL;
}

/* A metric with no source of its own is watched on each that the options gave. */
static int parse_metrics(struct cli *cli, struct metric_error *err)
{
    struct metric_selector *selectors = metric_arena_alloc(&cli->arena, cli->operands.count, sizeof *selectors);
    size_t given = cli->origins.count;

    if (cli->operands.count == 0)
        return metric_fail(err, -EINVAL, "it needs a metric; pminfo lists them");
    pmval.query = (struct metric_query){cli->operands.count, selectors};
    for (uint32_t i = 0; i < cli->operands.count; i++) {
        size_t source = 0;
        int has_source = cli_parse_metric(cli, cli->operands.items[i], &instances, &selectors[i], &source, err);

        if (has_source < 0)
            return has_source;
        if (has_source) {
            METRIC_PUSH(pmval.watched, (struct watched){i, source});
        } else if (given == 0) {
            source = cli_add_origin(cli, (struct metric_origin){0});
            METRIC_PUSH(pmval.watched, (struct watched){i, source});
        } else {
            for (source = 0; source < given; source++)
                METRIC_PUSH(pmval.watched, (struct watched){i, source});
        }
    }
    return 0;
}

static void write_record(struct record_writer *out, const struct metric_reading *reading,
                         const struct metric_result *result)
{
    record_begin(out);
    record_time(out, "time", reading->sample->time);
    record_text(out, "host", metric_context_about(reading->context)->hostname);
    record_desc(out, result->desc);
    record_result(out, result);
    record_end(out);
}

static int write_round(void *out, const struct metric_round *round, struct metric_error *err)
{
    (void)err;
    for (size_t i = 0; i < pmval.watched.count; i++) {
        const struct watched *watched = &pmval.watched.items[i];
        const struct metric_reading *reading = &round->readings[watched->source];
        const struct metric_sample *sample = reading->sample;
        const struct metric_result *result = result_of(sample, watched->selector);

        if (result && !sample->error) {
            write_record(out, reading, result);
        } else {
            struct metric_desc desc = metric_rates_desc(&watched->desc, pmval.flags);
            struct metric_result gap = {&desc, .error = sample->error, .message = sample->message};

            write_record(out, reading, &gap);
        }
    }
    return 0;
}

/* Rows of the present need no time, since they appear as it passes. */
static const char *choose_time_format(const struct cli *cli)
{
    if (pmval.full_dates || cli->needs_dates)
        return "%a %b %e %T.%L %Y";
    return cli_has_history(cli) ? "%T.%L" : "";
}

static int run(struct cli *cli, struct metric_error *err)
{
    pmval.cli = cli;
    pmval.flags = METRIC_PRIMED | METRIC_UTILISATION;
    if (raw)
        pmval.flags |= METRIC_RAW;
    if (paced)
        cli->paced = true;
    if (parse_metrics(cli, err) < 0 || cli_open(cli, err) < 0 || check_metrics(&pmval, err) < 0)
        return err->code;
    if (cli->format != CLI_TEXT_FORMAT) {
        record_columns(&cli->out, "time,host,name,instance,value,units,error");
        return cli_watch(cli, &pmval.query, pmval.flags, write_round, &cli->out, err);
    }
    pmval.time_format = choose_time_format(cli);
    text_header(&pmval);
    return cli_watch(cli, &pmval.query, pmval.flags, text_round, &pmval, err);
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    int rc = run(&cli, &err);
    text_free(&pmval);
    free(pmval.watched.items);
    return cli_finish(&cli, rc, &err);
}

/* pmval: watches metrics, with counters as rates. */
#include "pmval.h"

#include "print.h"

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
        struct metric_origin origin;
        int rc = metric_spec_parse(cli->operands.items[i], &origin, &selectors[i], &cli->arena, err);

        for (size_t j = 0; j < instances.count && rc == 0; j++)
            rc = metric_selector_add_instances(&selectors[i], instances.items[j], &cli->arena, err);
        if (rc < 0)
            return rc;
        if (origin.kind != METRIC_ORIGIN_DEFAULT || given == 0)
            METRIC_PUSH(pmval.watched, (struct watched){i, cli_add_origin(cli, origin)});
        for (size_t j = 0; j < given && origin.kind == METRIC_ORIGIN_DEFAULT; j++)
            METRIC_PUSH(pmval.watched, (struct watched){i, j});
    }
    return 0;
}

static int check_instances(const struct metric_selector *selector, const struct metric_result *result, bool live,
                           struct metric_error *err)
{
    if (selector->instance_count && !result->desc->indom)
        return metric_fail(err, METRIC_EINSTANCE, "%s has no instances", selector->name);
    /* In an archive, an instance may be yet to come. */
    for (size_t i = 0; i < selector->instance_count && live && !result->error; i++) {
        bool known = false;

        for (size_t j = 0; result->instances && j < result->instances->count; j++)
            known = known || metric_instance_matches(&result->instances->items[j], selector->instances[i]);
        if (!known)
            return metric_fail(err, METRIC_EINSTANCE, "%s has no instance \"%s\"; pmprobe -I lists them",
                               selector->name, selector->instances[i]);
    }
    return 0;
}

/* Gives the metric's descriptor, if it can be watched. */
static int check(struct cli *cli, const struct watched *watched, struct metric_desc *desc, struct metric_error *err)
{
    struct metric_context *context = cli->contexts.items[watched->source];
    const struct metric_selector *selector = &pmval.query.selectors[watched->selector];
    struct metric_sample *sample;

    if (metric_context_fetch(context, &(struct metric_query){1, selector}, 0, &sample, err) < 0)
        return err->code;
    const struct metric_result *result = sample->count ? sample->results : NULL;
    int rc = 0;

    if (result && result->desc->type == METRIC_NO_TYPE)
        rc = cli_unknown_metric(context, selector->name, err);
    else if (!result || strcmp(result->desc->name, selector->name) != 0)
        rc = metric_fail(err, METRIC_ELEAF, "%s is not a single metric; pminfo lists what it holds", selector->name);
    else if ((rc = check_instances(selector, result, metric_context_about(context)->live, err)) == 0)
        *desc = metric_desc_copy(result->desc, &cli->arena);
    metric_sample_unref(sample);
    return rc;
}

static void print_record(const struct metric_reading *reading, const struct metric_result *result)
{
    const char *host = metric_context_about(reading->context)->hostname;
    struct metric_time_text time = metric_time_format_iso(reading->sample->time);

    if (pmval.cli->format == CLI_JSON) {
        printf("{\"time\":\"%s\"", time.text);
        print_json_member("host", host);
        putchar(',');
        print_desc_json(result->desc);
        print_result_json(result);
        puts("}");
        return;
    }
    for (size_t i = 0; i == 0 || i < result->count; i++) {
        const struct metric_value *value = result->count ? &result->values[i] : NULL;

        printf("%s,", time.text);
        print_csv(host);
        putchar(',');
        print_csv(result->desc->name);
        putchar(',');
        print_csv(value && value->instance ? value->instance->name : NULL);
        putchar(',');
        if (value)
            print_datum_csv(result->desc->type, value->datum);
        printf(",%s,", metric_units_format(result->desc->units).text);
        print_csv(result->error ? result_problem(result) : result->message);
        putchar('\n');
    }
}

static int record_round(void *descs, const struct metric_round *round, struct metric_error *err)
{
    (void)err;
    for (size_t i = 0; i < pmval.watched.count; i++) {
        const struct metric_reading *reading = &round->readings[pmval.watched.items[i].source];
        const struct metric_result *result = result_of(reading->sample, pmval.watched.items[i].selector);
        struct metric_desc desc = metric_rates_desc((struct metric_desc *)descs + i, pmval.flags);
        struct metric_result gap = {&desc, .error = reading->sample->error, .message = reading->sample->message};

        print_record(reading, result && !gap.error ? result : &gap);
    }
    return 0;
}

static int run(struct cli *cli, struct metric_error *err)
{
    pmval.cli = cli;
    cli->paced |= paced;
    pmval.flags = METRIC_PRIMED | METRIC_UTILISATION | (raw ? METRIC_RAW : 0);
    if (parse_metrics(cli, err) < 0 || cli_open(cli, err) < 0)
        return err->code;

    struct metric_desc *descs = metric_arena_alloc(&cli->arena, pmval.watched.count, sizeof *descs);
    for (size_t i = 0; i < pmval.watched.count; i++)
        if (check(cli, &pmval.watched.items[i], &descs[i], err) < 0)
            return err->code;
    if (cli->format == CLI_CSV)
        puts("time,host,name,instance,value,units,error");
    if (cli->format != CLI_TEXT_FORMAT)
        return cli_watch(cli, &pmval.query, pmval.flags, record_round, descs, err);

    pmval.show_times = pmval.full_dates || !metric_context_about(cli->contexts.items[0])->live;
    for (size_t i = 0; i < pmval.watched.count; i++)
        text_header(&pmval, &descs[i], cli->contexts.items[pmval.watched.items[i].source]);
    text_header_end(&pmval);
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

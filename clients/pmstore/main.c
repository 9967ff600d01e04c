/* pmstore: sets a writable metric. */
#include "cli.h"
#include "describe.h"
#include "print.h"

#include <errno.h>

static struct cli_texts instances;
static bool force;

// clang-format off
static const struct cli_option options[] = {
    {'i', "insts", "NAMES", "only these instances, separated by commas", CLI_TEXTS, &instances},
    {'f', "force", NULL,    "store even where there is no value now", CLI_FLAG, &force},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmstore",
    "METRIC VALUE",
    "Sets a writable metric. That needs root or the daemon's user, on the daemon's own machine.",
    "pmstore metricd.control.note 'deploy 1.4'   mark this moment in recordings\n"
    "pmstore metricd.control.log_clients 1       log who connects\n",
    options,
    CLI_HOST | CLI_FORMAT | CLI_NEEDS_DAEMON,
};

static void print_change(const struct metric_desc *desc, const struct metric_value *old, union metric_datum value)
{
    printf("%s ", desc->name);
    if (old) {
        print_instance(old->instance);
        fputs("old value=", stdout);
        print_datum(desc->type, old->datum);
        putchar(' ');
    }
    fputs("new value=", stdout);
    print_datum(desc->type, value);
    putchar('\n');
}

static void write_change(struct record_writer *out, const struct metric_desc *desc, const char *instance,
                         const struct metric_value *old, union metric_datum value)
{
    record_begin(out);
    record_word(out, "name", desc->name);
    record_text(out, "instance", instance);
    if (old)
        record_datum(out, "old", desc->type, old->datum);
    else
        record_absent(out, "old");
    record_datum(out, "new", desc->type, value);
    record_end(out);
}

/* `instance` is NULL for a single value, and `old` is NULL if there is no value now. */
static int store(struct cli *cli, const struct metric_desc *desc, const char *instance, const struct metric_value *old,
                 struct metric_error *err)
{
    const char *text = cli->operands.items[1];
    union metric_datum value;

    if (metric_datum_parse(desc->type, text, &value, err) < 0)
        return err->code;
    if (metric_context_store(cli->contexts.items[0], desc->name, instance, text, err) < 0)
        return err->code;
    if (cli->format == CLI_TEXT_FORMAT)
        print_change(desc, old, value);
    else
        write_change(&cli->out, desc, instance, old, value);
    return 0;
}

static bool has_value(const struct metric_result *result, const char *instance)
{
    for (size_t i = 0; i < result->count; i++)
        if (metric_instance_matches(result->values[i].instance, instance))
            return true;
    return false;
}

static int check_target(const struct metric_selector *selector, const struct metric_result *result,
                        struct metric_error *err)
{
    const struct metric_desc *desc = result->desc;
    bool has_no_target = result->count == 0 && selector->instance_count == 0;

    if (!(desc->flags & METRIC_WRITABLE))
        return metric_fail(err, METRIC_EDENIED, "the metric is read-only");
    if (selector->instance_count && !desc->indom)
        return metric_fail(err, METRIC_EINSTANCE, "it has no instances");
    if (result->error && !force)
        return metric_fail(err, result->error, "%s", result_problem(result));
    for (size_t i = 0; i < selector->instance_count && !force; i++)
        if (!has_value(result, selector->instances[i]))
            return metric_fail(err, METRIC_EINSTANCE, "no instance \"%s\" has a value; -f stores anyway",
                               selector->instances[i]);
    if (has_no_target && desc->indom)
        return metric_fail(err, -ENODATA, "it has no value now; -f stores anyway, with -i");
    if (has_no_target && !force)
        return metric_fail(err, -ENODATA, "it has no value now; -f stores anyway");
    return 0;
}

/* Everything is checked before anything is stored. */
static int store_all(struct cli *cli, const struct metric_selector *selector, const struct metric_result *result,
                     struct metric_error *err)
{
    const struct metric_desc *desc = result->desc;
    int rc = check_target(selector, result, err);

    if (rc < 0)
        return rc;
    record_columns(&cli->out, "name,instance,old,new");
    if (!desc->indom)
        return store(cli, desc, NULL, result->count ? result->values : NULL, err);
    for (size_t i = 0; rc == 0 && i < result->count; i++)
        rc = store(cli, desc, result->values[i].instance->name, &result->values[i], err);
    for (size_t i = 0; rc == 0 && i < selector->instance_count; i++)
        if (!has_value(result, selector->instances[i]))
            rc = store(cli, desc, selector->instances[i], NULL, err);
    return rc;
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct metric_selector selector;
    const struct metric_query query = {1, &selector};
    struct metric_sample *sample;
    size_t source;

    if (cli->operands.count != 2)
        return metric_fail(err, -EINVAL, "it needs a metric and a value; see --help");
    if (cli_parse_metric(cli, cli->operands.items[0], &instances, &selector, &source, err) < 0)
        return err->code;
    if (cli_open(cli, err) < 0 || cli_fetch(cli, &query, &sample, err) < 0)
        return err->code;

    const struct metric_result *result = sample->count ? &sample->results[0] : NULL;
    int rc = cli_check_single(cli->contexts.items[0], selector.name, result, err);
    if (rc == 0 && result && store_all(cli, &selector, result, err) < 0)
        rc = metric_wrap(err, "%s", selector.name);
    metric_sample_unref(sample);
    return rc;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

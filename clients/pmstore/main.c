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

static void report(const struct cli *cli, const struct metric_desc *desc, const char *instance,
                   const struct metric_value *old, union metric_datum value)
{
    if (cli->format == CLI_TEXT_FORMAT) {
        printf("%s ", desc->name);
        print_instance(old ? old->instance : NULL);
        if (old) {
            fputs("old value=", stdout);
            print_datum(desc->type, old->datum);
        }
        fputs(old ? " new value=" : "new value=", stdout);
        print_datum(desc->type, value);
        putchar('\n');
        return;
    }
    bool json = cli->format == CLI_JSON;
    void (*print_value)(enum metric_type, union metric_datum) = json ? print_datum_json : print_datum_csv;

    printf(json ? "{\"name\":\"%s\",\"instance\":" : "%s,", desc->name);
    (json ? print_json : print_csv)(instance);
    fputs(json ? ",\"old\":" : ",", stdout);
    if (old)
        print_value(desc->type, old->datum);
    else if (json)
        print_json(NULL);
    fputs(json ? ",\"new\":" : ",", stdout);
    print_value(desc->type, value);
    puts(json ? "}" : "");
}

static int store(struct cli *cli, const struct metric_desc *desc, const char *instance, const struct metric_value *old,
                 struct metric_error *err)
{
    const char *text = cli->operands.items[1];
    union metric_datum value;

    if (metric_datum_parse(desc->type, text, &value, err) < 0 ||
        metric_context_store(cli->contexts.items[0], desc->name, instance, text, err) < 0)
        return err->code;
    report(cli, desc, instance, old, value);
    return 0;
}

static bool has_value(const struct metric_result *result, const char *instance)
{
    for (size_t i = 0; i < result->count; i++)
        if (metric_instance_matches(result->values[i].instance, instance))
            return true;
    return false;
}

/* Everything is checked before anything is stored. */
static int store_all(struct cli *cli, const struct metric_selector *selector, const struct metric_result *result,
                     struct metric_error *err)
{
    const struct metric_desc *desc = result->desc;
    int rc = 0;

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
    if (result->count == 0 && selector->instance_count == 0 && (!force || desc->indom))
        return metric_fail(err, -ENODATA, "it has no value now; -f stores anyway%s", desc->indom ? ", with -i" : "");

    if (cli->format == CLI_CSV)
        puts("name,instance,old,new");
    for (const struct metric_value *old = result->values; rc == 0 && old < result->values + result->count; old++)
        rc = store(cli, desc, old->instance ? old->instance->name : NULL, old, err);
    for (size_t i = 0; i < selector->instance_count && rc == 0; i++)
        if (!has_value(result, selector->instances[i]))
            rc = store(cli, desc, selector->instances[i], NULL, err);
    return result->count == 0 && !desc->indom ? store(cli, desc, NULL, NULL, err) : rc;
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct metric_selector selector;
    struct metric_origin origin;
    struct metric_sample *sample;

    if (cli->operands.count != 2)
        return metric_fail(err, -EINVAL, "it needs a metric and a value; see --help");
    int rc = metric_spec_parse(cli->operands.items[0], &origin, &selector, &cli->arena, err);
    for (size_t i = 0; i < instances.count && rc == 0; i++)
        rc = metric_selector_add_instances(&selector, instances.items[i], &cli->arena, err);
    if (rc == 0 && origin.kind != METRIC_ORIGIN_DEFAULT)
        cli_add_origin(cli, origin);
    if (rc < 0 || cli_open(cli, err) < 0 || cli_fetch(cli, &(struct metric_query){1, &selector}, &sample, err) < 0)
        return err->code;

    rc = cli_check_single(cli->contexts.items[0], selector.name, sample->count ? sample->results : NULL, err);
    if (rc == 0 && store_all(cli, &selector, &sample->results[0], err) < 0)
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

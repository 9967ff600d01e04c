/* pmprobe: one line a metric, for scripts that ask whether it has values. */
#include "cli.h"
#include "print.h"

#include <errno.h>

static bool values, names, numbers;

// clang-format off
static const struct cli_option options[] = {
    {'v', "values",   NULL, "list the values", CLI_FLAG, &values},
    {'I', "external", NULL, "list the names of the instances", CLI_FLAG, &names},
    {'i', "internal", NULL, "list the numbers of the instances", CLI_FLAG, &numbers},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmprobe",
    "[METRIC|SUBTREE|GLOB...]",
    "Prints each metric's number of values, or a negative error code and its cause.",
    "pmprobe disk.dev.read        how many disks have this metric\n"
    "pmprobe -v kernel.all.load   and the values\n"
    "pmprobe -I filesys.full      and the instances\n",
    options,
    CLI_SOURCE | CLI_ORIGIN | CLI_ZONE | CLI_ALL | CLI_FORMAT,
};

static bool lists_instances(void)
{
    return values || names || numbers;
}

/* The number of values, or else the negative code of the error. */
static int count_of(const struct metric_result *result)
{
    return result->error ? result->error : (int)result->count;
}

static void print_text(const struct metric_result *result)
{
    print_visible(result->desc->name);
    printf(" %d", count_of(result));
    if (result->error) {
        putchar(' ');
        print_visible(result_problem(result));
    }
    for (size_t i = 0; lists_instances() && i < result->count; i++) {
        const struct metric_instance *instance = result->values[i].instance;

        putchar(' ');
        if (values)
            print_datum(result->desc->type, result->values[i].datum);
        else if (!instance)
            fputs("PM_IN_NULL", stdout);
        else if (names)
            print_datum(METRIC_STRING, (union metric_datum){.s = instance->name});
        else
            printf("?%u", metric_instance_number(instance));
    }
    putchar('\n');
}

static void write_record(struct record_writer *out, const struct metric_result *result)
{
    record_begin(out);
    record_text(out, "name", result->desc->name);
    record_i64(out, "count", count_of(result));
    if (result->error)
        record_text(out, "error", result_problem(result));
    else if (lists_instances())
        record_optional_text(out, "warning", result->message);
    if (lists_instances())
        record_values(out, result);
    record_end(out);
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct metric_query query = cli_query(cli, 0);
    struct metric_sample *sample;

    if (values + names + numbers > 1)
        return metric_fail(err, -EINVAL, "give only one of -v, -I and -i");
    if (cli_open(cli, err) < 0 || cli_fetch(cli, &query, &sample, err) < 0)
        return err->code;
    record_columns(&cli->out, "name,count,instance,value,error");
    for (size_t i = 0; i < sample->count; i++) {
        if (cli->format == CLI_TEXT_FORMAT)
            print_text(&sample->results[i]);
        else
            write_record(&cli->out, &sample->results[i]);
    }
    metric_sample_unref(sample);
    return 0;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

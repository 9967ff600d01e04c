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
    for (size_t i = 0; i < result->count && (values || names || numbers); i++) {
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

static void print_json_line(const struct metric_result *result)
{
    fputs("{\"name\":", stdout);
    print_json(result->desc->name);
    printf(",\"count\":%d", count_of(result));
    if (values || names || numbers)
        print_result_json(result);
    else
        print_json_member("error", result->error ? result_problem(result) : NULL);
    puts("}");
}

static void print_csv_rows(const struct metric_result *result)
{
    size_t listed = values || names || numbers ? result->count : 0;

    for (size_t i = 0; i == 0 || i < listed; i++) {
        print_csv(result->desc->name);
        printf(",%d,", count_of(result));
        print_csv(listed && result->values[i].instance ? result->values[i].instance->name : NULL);
        putchar(',');
        if (listed)
            print_datum_csv(result->desc->type, result->values[i].datum);
        putchar(',');
        print_csv(result->error ? result_problem(result) : NULL);
        putchar('\n');
    }
}

static int run(struct cli *cli, struct metric_error *err)
{
    static void (*const printers[])(const struct metric_result *) = {
        [CLI_TEXT_FORMAT] = print_text, [CLI_CSV] = print_csv_rows, [CLI_JSON] = print_json_line};
    struct metric_query query = cli_query(cli, 0);
    struct metric_sample *sample;

    if (values + names + numbers > 1)
        return metric_fail(err, -EINVAL, "give only one of -v, -I and -i");
    if (cli_open(cli, err) < 0 || cli_fetch(cli, &query, &sample, err) < 0)
        return err->code;
    if (cli->format == CLI_CSV)
        puts("name,count,instance,value,error");
    for (size_t i = 0; i < sample->count; i++)
        printers[cli->format](&sample->results[i]);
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

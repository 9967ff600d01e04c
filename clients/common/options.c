/* Parsing a command line by its tables, and the help that they give. */
#include "cli.h"

#include "outputs.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_OPTIONS = 128, FIRST_LONG = 256, OPERAND = 1, HELP_COLUMN = 28 };

struct tables {
    struct cli_option options[MOST_OPTIONS];
    size_t count;
    struct option longs[MOST_OPTIONS + 1];
    char letters[3 * MOST_OPTIONS + 3];
};

static void add(struct tables *tables, struct cli_option option)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (strcmp(tables->options[i].name, option.name) == 0)
            return;
        if (tables->options[i].letter == option.letter)
            option.letter = 0;
    }
    int argument = !option.argument ? no_argument : option.argument[0] == '[' ? optional_argument : required_argument;
    size_t length = strlen(tables->letters);

    if (option.letter && option.letter != '?')
        snprintf(tables->letters + length, 3, "%c%s", option.letter, argument == required_argument ? ":" : "");
    tables->longs[tables->count] = (struct option){option.name, argument, NULL, FIRST_LONG + (int)tables->count};
    tables->options[tables->count++] = option;
}

static void print_help(const struct cli_program *program, const struct tables *tables)
{
    printf("Usage: %s [OPTION...]%s%s\n%s\n\nOptions:\n", program->name, program->operands ? " " : "",
           program->operands ? program->operands : "", program->summary);
    for (const struct cli_option *option = tables->options; option < tables->options + tables->count; option++) {
        if (!option->help || option->kind == CLI_REFUSED)
            continue;
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        const char *argument = option->argument ? option->argument : "";

        width += printf("--%s%s%s", option->name, *argument && *argument != '[' ? " " : "", argument);
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 2, "", option->help);
    }
    printf("\nExamples:\n");
    for (struct metric_span rest = metric_span_of(program->examples), line; metric_span_line(&rest, &line);)
        printf("  %.*s\n", METRIC_SPAN_ARGS(line));
}

static void add_text(struct cli *cli, struct cli_texts *texts, const char *text)
{
    const char **items = metric_arena_alloc(&cli->arena, texts->count + 1, sizeof *items);

    for (size_t i = 0; i < texts->count; i++)
        items[i] = texts->items[i];
    items[texts->count++] = text;
    texts->items = items;
}

static int take(struct cli *cli, const struct cli_option *option, const char *argument, struct metric_error *err)
{
    int64_t number;

    switch (option->kind) {
    case CLI_FLAG:
        *(bool *)option->target = true;
        return 0;
    case CLI_TEXT:
    case CLI_OUTPUT:
        *(const char **)option->target = argument;
        return 0;
    case CLI_TEXTS:
        add_text(cli, option->target, argument);
        return 0;
    case CLI_NUMBER:
        if (!metric_span_i64(metric_span_of(argument), &number) || number < option->least || number > option->most)
            return metric_fail(err, -EINVAL, "\"%s\" is not a number from %ld to %ld", argument, option->least,
                               option->most);
        *(long *)option->target = (long)number;
        return 0;
    case CLI_CALL:
        return option->call(cli, argument, err);
    default:
        return metric_fail(err, -ENOTSUP, "%s", option->help);
    }
}

static int fail_unknown(const struct tables *tables, const char *word, struct metric_error *err)
{
    char name[64];

    if (optopt >= FIRST_LONG)
        return metric_fail(err, -EINVAL, "--%s takes no value", tables->options[optopt - FIRST_LONG].name);
    if (optopt)
        return metric_fail(err, -EINVAL, "unknown option -%c; see --help", optopt);
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);

    struct metric_suggestion suggestion = {name};
    for (size_t i = 0; i < tables->count; i++)
        metric_suggestion_offer(&suggestion, tables->options[i].name);
    return suggestion.best ? metric_fail(err, -EINVAL, "unknown option --%s; did you mean --%s?", name, suggestion.best)
                           : metric_fail(err, -EINVAL, "unknown or ambiguous option --%s; see --help", name);
}

static const struct cli_option *find(const struct tables *tables, int code)
{
    for (size_t i = 0; i < tables->count; i++)
        if (code == tables->options[i].letter || code == FIRST_LONG + (int)i)
            return &tables->options[i];
    return NULL;
}

static int take_word(struct cli *cli, const struct tables *tables, int code, const char *word, struct metric_error *err)
{
    const struct cli_option *option = find(tables, code == ':' || code == '?' ? optopt : code);

    if (code == OPERAND) {
        METRIC_PUSH(cli->operands, optarg);
        return 0;
    }
    if (!option || (code == '?' && optopt != '?'))
        return fail_unknown(tables, word, err);
    if (code == ':')
        return metric_fail(err, -EINVAL, "%s needs %s", word, option->argument);
    if (option->letter == '?' || strcmp(option->name, "version") == 0) {
        if (option->letter == '?')
            print_help(cli->program, tables);
        else
            printf("%s version %s\n", cli->program->name, metric_version());
        exit(cli_finish(cli, 0, err));
    }
    if (optarg && option->kind != CLI_OUTPUT)
        METRIC_PUSH(cli->values, optarg);
    if (take(cli, option, optarg, err) == 0)
        return 0;
    return code < FIRST_LONG ? metric_wrap(err, "-%c", code) : metric_wrap(err, "--%s", option->name);
}

static int take_all(struct cli *cli, const struct tables *tables, int argc, char **argv, struct metric_error *err)
{
    for (;;) {
        /* A negative number is an operand, unless that digit is an option. */
        while (optind < argc && argv[optind][0] == '-' && isdigit((unsigned char)argv[optind][1]) &&
               !find(tables, argv[optind][1]))
            METRIC_PUSH(cli->operands, argv[optind++]);

        int code = getopt_long(argc, argv, tables->letters, tables->longs, NULL);
        if (code == -1)
            break;
        if (take_word(cli, tables, code, argv[optind - 1], err) < 0)
            return err->code;
    }
    while (optind < argc)
        METRIC_PUSH(cli->operands, argv[optind++]);
    if (cli->operands.count && !cli->program->operands)
        return metric_fail(err, -EINVAL, "unexpected argument \"%s\"; see --help", cli->operands.items[0]);
    return 0;
}

static int check_outputs(const struct cli *cli, const struct tables *tables, struct metric_error *err)
{
    const struct cli_texts operands = {cli->operands.count, cli->operands.items};
    const struct cli_texts values = {cli->values.count, cli->values.items};

    for (const struct cli_option *option = tables->options; option < tables->options + tables->count; option++) {
        const char *path = option->kind == CLI_OUTPUT ? *(const char **)option->target : NULL;

        if (path && (output_check(path, &operands, err) < 0 || output_check(path, &values, err) < 0))
            return metric_wrap(err, "--%s", option->name);
    }
    return 0;
}

void cli_parse(struct cli *cli, const struct cli_program *program, int argc, char **argv)
{
    struct tables tables = {.letters = "-:"};
    struct metric_error err;

    *cli = (struct cli){.program = program, .window.interval = program->interval};
    for (const struct cli_option *option = program->options; option && option->name; option++)
        add(&tables, *option);
    for (const struct cli_shared_option *shared = cli_shared_options(cli); shared->option.name; shared++)
        if ((program->features & shared->feature) == shared->feature)
            add(&tables, shared->option);
    if (take_all(cli, &tables, argc, argv, &err) < 0 || check_outputs(cli, &tables, &err) < 0)
        exit(cli_finish(cli, err.code, &err));
    cli->out.format = cli->format;
    metric_credentials_set(&cli->credentials);
}

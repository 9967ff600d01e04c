/* Parsing a command line by its tables, and the help that they give.
 *
 * A program's own options and the shared ones that its features bring are joined in one table, from which we make the
 * two tables that getopt_long wants. Options and operands may come in any order. */
#include "cli.h"

#include "outputs.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_OPTIONS = 128, HELP_COLUMN = 28 };

/* What getopt_long returns, besides letters. A long option is FIRST_LONG plus its position in the table. */
enum { OPERAND = 1, MISSING_ARGUMENT = ':', NOT_UNDERSTOOD = '?', FIRST_LONG = 256 };

struct option_tables {
    struct cli_option options[MOST_OPTIONS];
    size_t count;
    struct option longs[MOST_OPTIONS + 1];
    char letters[3 * MOST_OPTIONS + 3];
};

static int argument_kind(const struct cli_option *option)
{
    if (!option->argument)
        return no_argument;
    return option->argument[0] == '[' ? optional_argument : required_argument;
}

/* An earlier option keeps its name and its letter. */
static void add_option(struct option_tables *tables, struct cli_option option)
{
    int argument = argument_kind(&option);
    size_t length = strlen(tables->letters);

    assert(tables->count < MOST_OPTIONS);
    for (size_t i = 0; i < tables->count; i++) {
        if (strcmp(tables->options[i].name, option.name) == 0)
            return;
        if (tables->options[i].letter == option.letter)
            option.letter = 0;
    }
    /* -? comes back as NOT_UNDERSTOOD, with itself in optopt. */
    if (option.letter && option.letter != '?')
        snprintf(tables->letters + length, 3, "%c%s", option.letter, argument == required_argument ? ":" : "");
    tables->longs[tables->count] = (struct option){option.name, argument, NULL, FIRST_LONG + (int)tables->count};
    tables->options[tables->count++] = option;
}

static void print_option(const struct cli_option *option)
{
    int width = 0;

    if (option->letter)
        width += printf("  -%c, --%s", option->letter, option->name);
    else
        width += printf("      --%s", option->name);
    if (argument_kind(option) == required_argument)
        width += printf(" %s", option->argument);
    else if (argument_kind(option) == optional_argument)
        width += printf("%s", option->argument);
    printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 2, "", option->help);
}

static void print_help(const struct cli_program *program, const struct option_tables *tables)
{
    struct metric_span examples = metric_span_of(program->examples);
    struct metric_span line;

    printf("Usage: %s [OPTION...]", program->name);
    if (program->operands)
        printf(" %s", program->operands);
    printf("\n%s\n\nOptions:\n", program->summary);
    for (size_t i = 0; i < tables->count; i++)
        if (tables->options[i].help && tables->options[i].kind != CLI_REFUSED)
            print_option(&tables->options[i]);
    printf("\nExamples:\n");
    while (metric_span_line(&examples, &line))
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

static int take_argument(struct cli *cli, const struct cli_option *option, const char *argument,
                         struct metric_error *err)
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
        assert(argument); /* such an option names its argument, so getopt_long has required one */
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

static int fail_unknown(const struct option_tables *tables, const char *word, struct metric_error *err)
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
    if (suggestion.best)
        return metric_fail(err, -EINVAL, "unknown option --%s; did you mean --%s?", name, suggestion.best);
    return metric_fail(err, -EINVAL, "unknown or ambiguous option --%s; see --help", name);
}

static const struct cli_option *find_option(const struct option_tables *tables, int code)
{
    for (size_t i = 0; i < tables->count; i++)
        if (code == tables->options[i].letter || code == FIRST_LONG + (int)i)
            return &tables->options[i];
    return NULL;
}

/* `code` is what getopt_long made of `word`. */
static int take_word(struct cli *cli, const struct option_tables *tables, int code, const char *word,
                     struct metric_error *err)
{
    if (code == OPERAND) {
        METRIC_PUSH(cli->operands, optarg);
        return 0;
    }

    bool is_mistake = code == MISSING_ARGUMENT || code == NOT_UNDERSTOOD;
    const struct cli_option *option = find_option(tables, is_mistake ? optopt : code);
    if (!option || (code == NOT_UNDERSTOOD && optopt != '?'))
        return fail_unknown(tables, word, err);
    if (code == MISSING_ARGUMENT)
        return metric_fail(err, -EINVAL, "%s needs %s", word, option->argument);
    if (option->letter == '?') {
        print_help(cli->program, tables);
        exit(cli_finish(cli, 0, err));
    }
    if (strcmp(option->name, "version") == 0) {
        printf("%s version %s\n", cli->program->name, metric_version());
        exit(cli_finish(cli, 0, err));
    }

    if (optarg && option->kind != CLI_OUTPUT)
        METRIC_PUSH(cli->values, optarg);
    if (take_argument(cli, option, optarg, err) == 0)
        return 0;
    return code < FIRST_LONG ? metric_wrap(err, "-%c", code) : metric_wrap(err, "--%s", option->name);
}

/* A negative number is an operand, unless its first digit is an option. */
static bool is_negative_number(const struct option_tables *tables, const char *word)
{
    return word[0] == '-' && isdigit((unsigned char)word[1]) && !find_option(tables, word[1]);
}

static int take_all(struct cli *cli, const struct option_tables *tables, int argc, char **argv,
                    struct metric_error *err)
{
    for (;;) {
        while (optind < argc && is_negative_number(tables, argv[optind]))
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

static int check_outputs(const struct cli *cli, const struct option_tables *tables, struct metric_error *err)
{
    const struct cli_texts operands = {cli->operands.count, cli->operands.items};
    const struct cli_texts values = {cli->values.count, cli->values.items};

    for (const struct cli_option *option = tables->options; option < tables->options + tables->count; option++) {
        if (option->kind != CLI_OUTPUT)
            continue;

        const char *path = *(const char **)option->target;
        if (path && (output_check(path, &operands, err) < 0 || output_check(path, &values, err) < 0))
            return metric_wrap(err, "--%s", option->name);
    }
    return 0;
}

void cli_parse(struct cli *cli, const struct cli_program *program, int argc, char **argv)
{
    struct option_tables tables = {.letters = "-:"};
    struct metric_error err;

    *cli = (struct cli){.program = program, .window.interval = program->interval};
    for (const struct cli_option *option = program->options; option && option->name; option++)
        add_option(&tables, *option);
    for (const struct cli_shared_option *shared = cli_shared_options(cli); shared->option.name; shared++)
        if ((program->features & shared->feature) == shared->feature)
            add_option(&tables, shared->option);
    if (take_all(cli, &tables, argc, argv, &err) < 0 || check_outputs(cli, &tables, &err) < 0)
        exit(cli_finish(cli, err.code, &err));
    metric_credentials_set(&cli->credentials);
}

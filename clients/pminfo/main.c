/* pminfo: what metrics there are, what they mean, and their values. */
#include "cli.h"
#include "describe.h"
#include "print.h"

#include <errno.h>

static struct describe_options show;
static bool verify;
static const char *search;

// clang-format off
static const struct cli_option options[] = {
    {'d', "desc",     NULL,    "show type, instance domain, semantics and units", CLI_FLAG, &show.desc},
    {'f', "fetch",    NULL,    "show values", CLI_FLAG, &show.values},
    {'F', "fetchall", NULL,    "the same as -f", CLI_FLAG, &show.values},
    {'t', "oneline",  NULL,    "show one line of help", CLI_FLAG, &show.oneline},
    {'T', "helptext", NULL,    "show the long help", CLI_FLAG, &show.help},
    {'l', "labels",   NULL,    "show labels", CLI_FLAG, &show.labels},
    {'k', "search",   "WORDS", "only metrics whose name or help has all these words", CLI_TEXT, &search},
    {'c', "derived",  "FILE",  "define derived metrics from a file or a folder", CLI_CALL, .call = cli_take_derived},
    {'v', "verify",   NULL,    "fetch, and report only the metrics that fail", CLI_FLAG, &verify},
    {'m', "pmid",     NULL,    "metricd has no PMIDs: a metric's name is its identity", CLI_REFUSED},
    {'M', "fullpmid", NULL,    "metricd has no PMIDs: a metric's name is its identity", CLI_REFUSED},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pminfo",
    "[METRIC|SUBTREE|GLOB...]",
    "Lists metrics, and shows what they mean and their values.",
    "pminfo disk.dev                  the names in a subtree\n"
    "pminfo -dfT kernel.all.sysfork   all about one metric\n"
    "pminfo -f 'network.*.errors'     values, by glob\n"
    "pminfo -k 'page fault'           search the help\n"
    "pminfo -f --format json mem      for scripts\n",
    options,
    CLI_SOURCE | CLI_ORIGIN | CLI_ZONE | CLI_ALL | CLI_FORMAT,
};

static bool has_word(const char *text, const char *word)
{
    return text && strcasestr(text, word);
}

/* Whether the metric's name or help has every word of -k. */
static bool is_sought(const struct metric_desc *desc)
{
    struct metric_span rest = metric_span_of(search ? search : "");

    for (;;) {
        struct metric_span span = metric_span_word(&rest, " \t");
        char word[256];

        if (span.length == 0)
            return true;
        snprintf(word, sizeof word, "%.*s", METRIC_SPAN_ARGS(span));
        if (!has_word(desc->name, word) && !has_word(desc->help, word) && !has_word(desc->long_help, word))
            return false;
    }
}

/* In PCP's form, which does not begin with the program's name. */
static void report_unknown(struct cli *cli, const char *name)
{
    struct metric_buffer line = {0};
    struct metric_error err;

    cli_unknown_metric(cli->contexts.items[0], name, &err);
    metric_buffer_add_visible(&line, err.text);
    fflush(stdout);
    fprintf(stderr, "Error: %s\n", line.bytes);
    metric_buffer_free(&line);
    cli->failed = true;
}

static void show_metric(struct cli *cli, const struct metric_result *result)
{
    if (verify && !result->error)
        return;
    if (verify && cli->format == CLI_TEXT_FORMAT) {
        printf("%s: ", result->desc->name);
        print_lines(result_problem(result));
        return;
    }
    describe_metric(&cli->out, &show, result);
}

/* Returns how many metrics -k let through. */
static size_t show_all(struct cli *cli, const struct metric_sample *sample)
{
    /* A script that asked for values gets a record for an unknown name too, with the error in it. */
    bool shows_unknown = show.values && cli->format != CLI_TEXT_FORMAT;
    size_t found = 0;

    describe_begin(&cli->out, &show, &cli->arena);
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_desc *desc = sample->results[i].desc;
        bool known = desc->type != METRIC_NO_TYPE;
        bool shown = known ? is_sought(desc) : shows_unknown;

        if (!known)
            report_unknown(cli, desc->name);
        if (shown) {
            show_metric(cli, &sample->results[i]);
            found++;
        }
    }
    return found;
}

/* Labels need a fetch too, to learn the instances. Without one, the sample is just its descriptors. */
static int get_sample(struct cli *cli, struct metric_sample **sample, struct metric_error *err)
{
    bool needs_help = show.oneline || show.help || show.labels;
    struct metric_query query = cli_query(cli, needs_help ? METRIC_QUERY_HELP : 0);

    if (show.values || show.labels)
        return cli_fetch(cli, &query, sample, err);
    query.flags |= METRIC_QUERY_ALL; /* to describe a costly metric costs nothing */
    return cli_describe(cli->contexts.items[0], &query, sample, err);
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct metric_sample *sample = NULL;

    if (verify)
        show.values = true;
    if (search && !show.help)
        show.oneline = true;
    if (cli_open(cli, err) < 0 || get_sample(cli, &sample, err) != 0 || !sample)
        return err->code;
    show.host_labels = metric_arena_strdup(&cli->arena, metric_context_about(cli->contexts.items[0])->labels);

    size_t found = show_all(cli, sample);
    if (sample->count == 0 && cli->operands.count)
        cli_note(cli, "those metrics are all costly; name them in full, or add --all");
    metric_sample_unref(sample);
    if (search && found == 0)
        return metric_fail(err, -ENOENT, "no metric's name or help has \"%s\"", search);
    return 0;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

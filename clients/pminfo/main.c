/* pminfo: what metrics there are, what they mean, and their values. */
#include "pminfo.h"

#include "cli.h"
#include "print.h"

#include <errno.h>

static struct show show;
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

static bool is_sought(const struct metric_desc *desc)
{
    struct metric_span rest = metric_span_of(search ? search : "");

    for (struct metric_span span; (span = metric_span_word(&rest, " \t")).length;) {
        char word[256];

        snprintf(word, sizeof word, "%.*s", METRIC_SPAN_ARGS(span));
        if (!strcasestr(desc->name, word) && !(desc->help && strcasestr(desc->help, word)) &&
            !(desc->long_help && strcasestr(desc->long_help, word)))
            return false;
    }
    return true;
}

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

static size_t show_all(struct cli *cli, const struct metric_sample *sample)
{
    size_t found = 0;

    if (cli->format == CLI_CSV)
        show_csv_header(&show);
    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++) {
        bool known = result->desc->type != METRIC_NO_TYPE;

        if (!known)
            report_unknown(cli, result->desc->name);
        if (known ? !is_sought(result->desc) : cli->format == CLI_TEXT_FORMAT || !show.values)
            continue;
        found++;
        if (verify && !result->error)
            continue;
        if (verify && cli->format == CLI_TEXT_FORMAT) {
            printf("%s: ", result->desc->name);
            print_lines(result_problem(result));
        } else {
            (cli->format == CLI_JSON ? show_json : cli->format == CLI_CSV ? show_csv : show_text)(&show, result);
        }
    }
    return found;
}

/* Labels need a fetch too, to learn the instances. Without one, the sample is just its descriptors. */
static int get_sample(struct cli *cli, struct metric_sample **sample, struct metric_error *err)
{
    bool fetches = show.values || show.labels;
    struct metric_query query =
        cli_query(cli, (show.oneline || show.help || show.labels || search ? METRIC_QUERY_HELP : 0) |
                           (fetches ? 0 : METRIC_QUERY_ALL));

    return fetches ? cli_fetch(cli, &query, sample, err) : cli_describe(cli->contexts.items[0], &query, sample, err);
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct metric_sample *sample = NULL;

    show.values |= verify;
    show.oneline |= search && !show.help;
    if (cli_open(cli, err) < 0 || get_sample(cli, &sample, err) != 0 || !sample)
        return err->code;
    show.host_labels = metric_arena_strdup(&cli->arena, metric_context_about(cli->contexts.items[0])->labels);

    size_t found = show_all(cli, sample);
    if (sample->count == 0 && cli->operands.count)
        cli_note(cli, "those metrics are all costly; name them in full, or add --all");
    metric_sample_unref(sample);
    return search && !found ? metric_fail(err, -ENOENT, "no metric's name or help has \"%s\"", search) : 0;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

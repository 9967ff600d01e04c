/* write-reference CONFIG prints metricd-metrics(7): the metrics of those agents, and the daemon's own. */
#include <metric/agent.h>
#include <metric/metric.h>
#include <stdio.h>

extern const struct metric_agent_def own_metrics;

static const char opening[] =
    ".TH metricd-metrics 7\n.SH NAME\nmetricd-metrics \\- the metrics that come with metricd\n.SH DESCRIPTION\n"
    "Each metric has its type, its semantics, its units, what its instances are, and who may read it.\n"
    "A counter only grows, and clients show it as a rate; a discrete value seldom changes.\n"
    "A costly metric is read only when it is named, or with \\fB\\-\\-all\\fR.\n.PP\n"
    "A daemon may have more: those that a newer kernel adds, and those of applications and scripts.\n"
    "\\fBpminfo \\-dT\\fR describes what it has.\n";

static void print_text(const char *text, size_t length)
{
    fputs("\\&", stdout);
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\\' || text[i] == '\n')
            fputs(text[i] == '\\' ? "\\e" : "\n\\&", stdout);
        else
            putchar(text[i]);
    putchar('\n');
}

static void print_metric(const struct metric_desc *desc, const char *previous)
{
    static const struct {
        unsigned flag;
        const char *words;
    } remarks[] = {{METRIC_COSTLY, "costly"},
                   {METRIC_OWNER_ONLY, "for its owner"},
                   {METRIC_ADMIN_ONLY, "for admins"},
                   {METRIC_SENSITIVE, "recorded only by name"},
                   {METRIC_ARGUMENTS, "whole only for local users"},
                   {METRIC_WRITABLE, "writable"}};
    int subtree = (int)strcspn(desc->name, ".");

    if (strncmp(desc->name, previous, (size_t)subtree + 1) != 0)
        printf(".SH %.*s\n", subtree, desc->name);
    printf(".TP\n\\fB%s\\fR (%s, %s", desc->name, metric_type_name(desc->type), metric_semantics_name(desc->semantics));
    if (!metric_units_equal(desc->units, (struct metric_units){0}))
        printf(", %s", metric_units_format(desc->units).text);
    if (desc->indom)
        printf("; by %s", desc->indom);
    for (size_t i = 0; i < METRIC_COUNT(remarks); i++)
        if (desc->flags & remarks[i].flag)
            printf("; %s", remarks[i].words);
    puts(")");

    const char *help = desc->help ? desc->help : "";
    size_t summary = strcspn(help, "\n");
    const char *more = help[summary] ? help + summary + 1 : desc->long_help;
    print_text(help, summary);
    if (more) {
        puts(".br");
        print_text(more, strlen(more));
    }
}

static int print_own(struct metric_error *err)
{
    for (size_t i = 0; i < own_metrics.row_count; i++) {
        const struct metric_def *row = &own_metrics.rows[i];
        struct metric_desc desc = {row->name,         row->type,
                                   row->semantics,    .flags = row->flags,
                                   .help = row->help, .indom = row->indom ? row->indom->name : NULL};

        if (metric_units_parse(row->units, &desc.units, NULL, err) < 0)
            return err->code;
        print_metric(&desc, i ? row[-1].name : "");
    }
    return 0;
}

int main(int argc, char **argv)
{
    const struct metric_query everything = {1, &(struct metric_selector){""}, METRIC_QUERY_ALL | METRIC_QUERY_HELP};
    struct metric_context *context = NULL;
    struct metric_catalog *catalog = NULL;
    struct metric_error err;
    int rc = metric_context_open(&context, &(struct metric_origin){METRIC_ORIGIN_LOCAL, argv[argc - 1]}, 0, &err);

    if (rc == 0 && (rc = metric_context_describe(context, &everything, &catalog, &err)) == 0) {
        fputs(opening, stdout);
        for (size_t i = 0; i < catalog->count; i++)
            print_metric(&catalog->descs[i], i ? catalog->descs[i - 1].name : "");
        rc = print_own(&err);
    }
    if (rc < 0)
        fprintf(stderr, "write-reference: %s\n", err.text);
    metric_catalog_unref(catalog);
    metric_context_close(context);
    return rc < 0 || fflush(stdout) != 0;
}

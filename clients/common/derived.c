/* Derived metrics, from --derived, the environment and a program's own options. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>

static void report(void *cli, const char *text)
{
    cli_note(cli, "%s", text);
}

static struct metric_derived *definitions_of(struct cli *cli)
{
    if (!cli->derived)
        cli->derived = metric_derived_new(report, cli);
    return cli->derived;
}

int cli_take_derived(struct cli *cli, const char *paths, struct metric_error *err)
{
    struct metric_span rest = metric_span_of(paths);

    for (struct metric_span path; (path = metric_span_word(&rest, ":")).length;) {
        int left_out =
            metric_derived_add_path(definitions_of(cli), metric_arena_copy(&cli->arena, path.start, path.length), err);

        if (left_out < 0)
            return left_out;
        cli->failed |= left_out > 0;
    }
    return 0;
}

int cli_define(struct cli *cli, const char *text, struct metric_error *err)
{
    char *lines = metric_arena_copy(&cli->arena, text, strlen(text));
    bool quoted = false;

    for (char *c = lines; *c; c++) {
        quoted ^= *c == '"';
        if (*c == ';' && !quoted)
            *c = '\n';
    }
    int left_out = metric_derived_add_text(definitions_of(cli), "<definition>", lines, err);
    return left_out > 0 ? metric_fail(err, -EINVAL, "\"%.200s\" is not a sound definition", text) : left_out;
}

int cli_derive(struct cli *cli, struct metric_context *context, struct metric_error *err)
{
    const char *variable = getenv("METRICD_DERIVED") ? "METRICD_DERIVED" : "PCP_DERIVED_CONFIG";
    const char *paths = cli->derived_from_environment ? NULL : getenv(variable);

    if (!(cli->program->features & CLI_DERIVED))
        return 0;
    cli->derived_from_environment = true;
    if (paths && cli_take_derived(cli, paths, err) < 0)
        return metric_wrap(err, "%s", variable);
    metric_context_derive(context, definitions_of(cli));
    return 0;
}

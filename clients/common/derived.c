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

    for (;;) {
        struct metric_span word = metric_span_word(&rest, ":");
        if (word.length == 0)
            return 0;

        const char *path = metric_arena_copy(&cli->arena, word.start, word.length);
        int left_out = metric_derived_add_path(definitions_of(cli), path, err);
        if (left_out < 0)
            return left_out;
        if (left_out > 0)
            cli->failed = true;
    }
}

int cli_define(struct cli *cli, const char *text, struct metric_error *err)
{
    char *lines = metric_arena_copy(&cli->arena, text, strlen(text));
    bool quoted = false;

    for (char *c = lines; *c; c++) {
        if (*c == '"')
            quoted = !quoted;
        else if (*c == ';' && !quoted)
            *c = '\n';
    }

    int left_out = metric_derived_add_text(definitions_of(cli), "<definition>", lines, err);
    if (left_out > 0)
        return metric_fail(err, -EINVAL, "\"%.200s\" is not a sound definition", text);
    return left_out;
}

static int take_environment(struct cli *cli, struct metric_error *err)
{
    const char *variable = getenv("METRICD_DERIVED") ? "METRICD_DERIVED" : "PCP_DERIVED_CONFIG";
    const char *paths = getenv(variable);

    cli->derived_from_environment = true;
    if (paths && cli_take_derived(cli, paths, err) < 0)
        return metric_wrap(err, "%s", variable);
    return 0;
}

int cli_derive(struct cli *cli, struct metric_context *context, struct metric_error *err)
{
    if (!(cli->program->features & CLI_DERIVED))
        return 0;
    if (!cli->derived_from_environment && take_environment(cli, err) < 0)
        return err->code;
    metric_context_derive(context, definitions_of(cli));
    return 0;
}

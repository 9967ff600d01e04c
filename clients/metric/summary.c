/* `metric` alone: what this installation is, and whether it is well. */
#include "views.h"

#include "cli.h"
#include "print.h"

#include <math.h>

static const struct cli_program program = {
    "metric",
    "[COMMAND [ARGUMENT...]]",
    "Sums up an installation, or runs a command with the same options:\n"
    "  top        the machine, and its busiest processes and cgroups\n"
    "  dmcache    the use, hits and misses of dm-cache devices\n"
    "  pminfo, pmval, pmstat, pmrep, pmlogger, pmie and the other programs",
    "metric                           this machine\n"
    "metric --host db dmcache         another's caches\n"
    "metric -a FOLDER -O @03:00 top   what was busy at three last night\n",
    NULL,
    CLI_SOURCE | CLI_ORIGIN | CLI_ZONE | CLI_FORMAT,
};

static const struct metric_selector selectors[] = {
    {"kernel.uname"}, {"hinv.ncpu"}, {"hinv.ndisk"}, {"hinv.nnode"}, {"hinv.physmem"}, {"metricd"},
};

struct status_page {
    struct cli *cli;
    const struct metric_sample *sample;
    struct metric_buffer line; /* the one that is being built */
    const char *last_key;      /* text shows a key only on the first of its lines */
};

static const struct metric_value *value_of(const struct status_page *summary, const char *name,
                                           const struct metric_instance *instance, enum metric_type *type)
{
    const struct metric_result *result = metric_sample_find(summary->sample, name);

    *type = result ? result->desc->type : METRIC_NO_TYPE;
    return result ? metric_result_find(result, instance ? instance->id : 0) : NULL;
}

static const char *text_of(const struct status_page *summary, const char *name, const struct metric_instance *instance)
{
    enum metric_type type;
    const struct metric_value *value = value_of(summary, name, instance, &type);

    return value && type == METRIC_STRING ? value->datum.s : "";
}

static double number_of(const struct status_page *summary, const char *name, const struct metric_instance *instance)
{
    enum metric_type type;
    const struct metric_value *value = value_of(summary, name, instance, &type);

    return value ? metric_datum_double(type, value->datum) : NAN;
}

/* Puts `separator` into the line, unless it is still empty. */
static void separate(struct status_page *summary, const char *separator)
{
    if (summary->line.length)
        metric_buffer_add_text(&summary->line, separator);
}

static void add_count(struct status_page *summary, double count, const char *noun)
{
    if (isnan(count))
        return;
    separate(summary, ", ");
    metric_buffer_printf(&summary->line, "%.0f %s%s", count, noun, count == 1 ? "" : "s");
}

/* For what is worth a word only if it has happened. */
static void add_any(struct status_page *summary, double count, const char *noun)
{
    if (count > 0)
        add_count(summary, count, noun);
}

/* A length of time, to its two or three largest units. */
static void add_duration(struct status_page *summary, const char *before, double seconds, const char *after)
{
    enum { MINUTE = 60, HOUR = 3600, DAY = 86400 };

    if (isnan(seconds) || seconds < 0 || seconds >= 1e9)
        return;

    int64_t whole = (int64_t)seconds;
    if (whole >= DAY)
        whole -= whole % HOUR;
    else if (whole >= HOUR)
        whole -= whole % MINUTE;
    metric_buffer_printf(&summary->line, "%s%s%s", before, metric_interval_format(whole * METRIC_SECOND).text, after);
}

static void add_remark(struct status_page *summary, const char *text)
{
    if (*text)
        metric_buffer_printf(&summary->line, " [%s]", text);
}

/* Prints the line that has been built, if there is one. */
static void end_line(struct status_page *summary, const char *key)
{
    const char *text = metric_buffer_text(&summary->line);
    struct record_writer *out = &summary->cli->out;

    if (text[0] && out->format == CLI_TEXT_FORMAT) {
        if (key == summary->last_key)
            printf("%11s", "");
        else
            printf("%9s: ", key);
        print_visible(text);
        putchar('\n');
    } else if (text[0]) {
        record_begin(out);
        record_word(out, "key", key);
        record_text(out, "value", text);
        record_end(out);
    }
    summary->last_key = key;
    metric_buffer_clear(&summary->line);
}

static void show_machine(struct status_page *summary, const struct metric_about *about)
{
    static const char *const parts[] = {"kernel.uname.sysname", "kernel.uname.nodename", "kernel.uname.release",
                                        "kernel.uname.version", "kernel.uname.machine"};
    double memory = number_of(summary, "hinv.physmem", NULL);

    for (size_t i = 0; i < METRIC_COUNT(parts); i++) {
        const char *part = text_of(summary, parts[i], NULL);

        if (part[0]) {
            separate(summary, " ");
            metric_buffer_add_text(&summary->line, part);
        }
    }
    end_line(summary, "platform");
    add_count(summary, number_of(summary, "hinv.ncpu", NULL), "cpu");
    add_count(summary, number_of(summary, "hinv.ndisk", NULL), "disk");
    add_count(summary, number_of(summary, "hinv.nnode", NULL), "node");
    if (!isnan(memory)) {
        separate(summary, ", ");
        metric_buffer_printf(&summary->line, "%.0fMB RAM", memory);
    }
    end_line(summary, "hardware");
    metric_buffer_add_text(&summary->line, about->zone ? about->zone : "");
    end_line(summary, "timezone");
    if (cli_has_history(summary->cli))
        metric_buffer_printf(&summary->line, "%s, from %s to %s", about->origin,
                             metric_time_format(about->first, "%F %T").text,
                             metric_time_format(about->last, "%F %T %:z").text);
    end_line(summary, "archive");
}

/* The result of a metric that has instances, or else an empty one. */
static const struct metric_result *listed(const struct status_page *summary, const char *name)
{
    static const struct metric_result nothing;
    const struct metric_result *result = metric_sample_find(summary->sample, name);

    return result && result->desc->indom ? result : &nothing;
}

static void show_daemon(struct status_page *summary)
{
    const struct metric_result *agents = listed(summary, "metricd.agent.state");

    if (*text_of(summary, "metricd.version", NULL)) {
        metric_buffer_printf(&summary->line, "Version %s", text_of(summary, "metricd.version", NULL));
        add_count(summary, (double)agents->count, "agent");
        add_count(summary, number_of(summary, "metricd.clients.count", NULL), "client");
        add_duration(summary, ", up ", number_of(summary, "metricd.uptime", NULL), "");
    } else if (!cli_has_history(summary->cli)) { /* a recording may simply lack the metric */
        metric_buffer_add_text(&summary->line, "not running");
    }
    end_line(summary, "daemon");
    for (size_t i = 0; i < agents->count; i++) {
        const struct metric_instance *agent = agents->values[i].instance;

        metric_buffer_printf(&summary->line, "%s: %s", agent->name, text_of(summary, "metricd.agent.state", agent));
        add_count(summary, number_of(summary, "metricd.agent.metrics", agent), "metric");
        add_any(summary, number_of(summary, "metricd.agent.restarts", agent), "restart");
        add_remark(summary, text_of(summary, "metricd.agent.problem", agent));
        end_line(summary, "agents");
    }
}

static void show_loggers(struct status_page *summary)
{
    const struct metric_result *loggers = listed(summary, "metricd.logger.pid");

    for (size_t i = 0; i < loggers->count; i++) {
        const struct metric_instance *logger = loggers->values[i].instance;

        metric_buffer_printf(&summary->line, "%s, pid %.0f", logger->name,
                             number_of(summary, "metricd.logger.pid", logger));
        add_duration(summary, ", last wrote ", number_of(summary, "metricd.logger.age", logger), " ago");
        add_any(summary, number_of(summary, "metricd.logger.drops", logger), "dropped sample");
        add_remark(summary, text_of(summary, "metricd.logger.problem", logger));
        end_line(summary, "pmlogger");
    }
}

static void show_rule_engines(struct status_page *summary)
{
    const struct metric_result *engines = listed(summary, "metricd.pmie.pid");

    for (size_t i = 0; i < engines->count; i++) {
        const struct metric_instance *engine = engines->values[i].instance;

        metric_buffer_add_text(&summary->line, engine->name);
        add_count(summary, number_of(summary, "metricd.pmie.rules", engine), "rule");
        add_duration(summary, ", last evaluated ", number_of(summary, "metricd.pmie.age", engine), " ago");
        add_any(summary, number_of(summary, "metricd.pmie.actions.failed", engine), "failed action");
        end_line(summary, "pmie");
    }
}

static void show_pushers(struct status_page *summary)
{
    const struct metric_result *pushers = listed(summary, "metricd.push.pid");

    for (size_t i = 0; i < pushers->count; i++) {
        const struct metric_instance *pusher = pushers->values[i].instance;

        metric_buffer_add_text(&summary->line, pusher->name);
        add_duration(summary, ", last sent ", number_of(summary, "metricd.push.age", pusher), " ago");
        add_any(summary, number_of(summary, "metricd.push.refused", pusher), "refused sample");
        add_remark(summary, text_of(summary, "metricd.push.problem", pusher));
        end_line(summary, "pmpush");
    }
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct metric_sample *sample;

    if (cli_open(cli, err) < 0 ||
        cli_fetch(cli, &(struct metric_query){METRIC_COUNT(selectors), selectors}, &sample, err) < 0)
        return err->code;

    const struct metric_about *about = metric_context_about(cli->contexts.items[0]);
    struct status_page summary = {cli, sample};
    if (cli->format == CLI_TEXT_FORMAT) {
        fputs("metricd configuration on ", stdout);
        print_visible(about->hostname);
        puts(":\n");
    } else {
        record_columns(&cli->out, "key,value");
        metric_buffer_add_text(&summary.line, about->hostname);
        end_line(&summary, "host");
    }
    show_machine(&summary, about);
    show_daemon(&summary);
    show_loggers(&summary);
    show_rule_engines(&summary);
    show_pushers(&summary);
    metric_buffer_free(&summary.line);
    metric_sample_unref(sample);
    return 0;
}

int summary_main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

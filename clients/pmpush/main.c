/* pmpush: send archives to a store that takes Prometheus's remote write. */
#include "push.h"

#include "record.h"

#include <errno.h>
#include <inttypes.h>

static struct store_options remote;
static struct feed_options feeding;
static struct cli_texts labels;
static long batch = 20000;
static struct push push = {.options = &feeding};

// clang-format off
static const struct cli_option options[] = {
    {'u', "url",           "URL",        "where the store takes remote writes", CLI_TEXT, &remote.url},
    {'a', "archive",       "ARCHIVE",    "the archive, in place of the first operand", CLI_TEXT, &push.path},
    {0,   "once",          NULL,         "stop at the archive's end, and do not follow its logger", CLI_FLAG, &feeding.once},
    {0,   "again",         NULL,         "forget how far it had got", CLI_FLAG, &feeding.again},
    {0,   "state",         "FOLDER",     "keep its place there, and not in the archive's folder", CLI_TEXT, &feeding.state_folder},
    {'l', "label",         "NAME=VALUE", "add a label to every series; may be given many times", CLI_TEXTS, &labels},
    {0,   "private",       NULL,         "also send what only its owner or root may read", CLI_FLAG, &feeding.outbox.private_too},
    {0,   "batch",         "N",          "samples in a request (default 20000)", CLI_NUMBER, &batch, 1, 1000000},
    {0,   "token-file",    "FILE",       "a bearer token", CLI_TEXT, &remote.credentials.token_file},
    {0,   "user",          "NAME",       "the user for basic authentication", CLI_TEXT, &remote.user},
    {0,   "password-file", "FILE",       "that user's password", CLI_TEXT, &remote.password_file},
    {0,   "header",        "HEADER",     "add one, such as \"X-Scope-OrgID: shop\"", CLI_TEXTS, &remote.headers},
    {0,   "ca-file",       "FILE",       "the authorities to trust, not the system's", CLI_TEXT, &remote.credentials.ca_file},
    {0,   "cert-file",     "FILE",       "the certificate to show", CLI_TEXT, &remote.credentials.cert_file},
    {0,   "key-file",      "FILE",       "the key of that certificate", CLI_TEXT, &remote.credentials.key_file},
    {0,   "no-verify",     NULL,         "take any certificate; not safe", CLI_FLAG, &remote.credentials.no_verify},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmpush",
    "ARCHIVE [METRIC...]",
    "Sends an archive to VictoriaMetrics, Prometheus or Mimir, and then whatever its logger adds. It remembers its\n"
    "place, so neither an outage nor a restart loses anything.",
    "pmpush -u http://store:8428/api/v1/write /var/log/metricd\n"
    "pmpush -u http://store:9090/api/v1/write -S -30m history kernel disk.dev\n"
    "pmpush -u http://store:8428/api/v1/write --once -l run=before old-archive\n",
    options,
    CLI_SPAN,
};

/* Checks the --label of that number. Its name is the first `*length` bytes. */
static int check_label(size_t number, size_t *length, struct metric_error *err)
{
    const char *text = labels.items[number];

    *length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (text[0] < 'a' || text[*length] != '=')
        return metric_fail(err, -EINVAL, "--label \"%s\" is not NAME=VALUE, with a name in lower case", text);
    for (size_t i = 0; i < number; i++)
        if (strncmp(labels.items[i], text, *length + 1) == 0)
            return metric_fail(err, -EINVAL, "--label: %.*s is given twice", (int)*length, text);
    return 0;
}

static int take_labels(struct cli *cli, struct metric_error *err)
{
    struct metric_buffer json = {0};
    struct record_writer out = {CLI_JSON, &json};
    size_t length;
    int rc = 0;

    if (labels.count == 0)
        return 0;
    record_begin_object(&out, NULL);
    for (size_t i = 0; i < labels.count && rc == 0; i++) {
        rc = check_label(i, &length, err);
        if (rc == 0)
            record_text(&out, metric_arena_copy(&cli->arena, labels.items[i], length), labels.items[i] + length + 1);
    }
    record_end_object(&out);
    feeding.outbox.labels = metric_arena_strdup(&cli->arena, json.bytes);
    metric_buffer_free(&json);
    if (rc == 0 && !metric_labels_valid(feeding.outbox.labels))
        return metric_fail(err, -E2BIG, "the labels are over the limit of 4096 bytes");
    return rc;
}

static void on_signal(int number)
{
    push.stop = number;
}

static int run(struct cli *cli, struct metric_error *err)
{
    if (!push.path && cli->operands.count) {
        push.path = cli->operands.items[0];
        cli->operands.count--;
        memmove(cli->operands.items, cli->operands.items + 1, cli->operands.count * sizeof *cli->operands.items);
    }
    if (!push.path || !remote.url)
        return metric_fail(err, -EINVAL, "it needs --url and an archive; see --help");
    /* The labels of metrics come with their help. */
    if (take_labels(cli, err) < 0 ||
        cli_query_instances(cli, METRIC_QUERY_ALL | METRIC_QUERY_HELP, &feeding.query, err) < 0 ||
        store_open(&push.store, &remote, &push.stop, err) < 0)
        return err->code;
    push.cli = cli;
    feeding.outbox.cli = cli;
    feeding.outbox.processes_too = cli->operands.count > 0;
    feeding.window = cli->window_options;
    if (cli->window_options.finish)
        feeding.once = true;
    feeding.store = store_name(push.store);
    feeding.batch = (size_t)batch;
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    signal(SIGPIPE, SIG_IGN);

    int rc = push_run(&push, err);
    if (rc == 0)
        cli_note(cli, "%" PRIu64 " samples sent, %" PRIu64 " refused, %" PRIu64 " left out", push.sent, push.refused,
                 push.left_out);
    cli->failed = push.stop ? feeding.once : push.refused > 0;
    store_close(push.store);
    return rc;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}

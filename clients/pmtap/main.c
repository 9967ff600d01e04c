/* pmtap: records one program from outside. */
#include "command.h"
#include "output.h"
#include "target.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static struct tap_request request;

static int take_tap(struct cli *cli, const char *text, struct metric_error *err)
{
    return taps_add(&request.taps, text, &cli->arena, err);
}

static int take_time(int64_t *time, const char *text, struct metric_error *err)
{
    if (metric_interval_parse(text, time, err) < 0)
        return err->code;
    if (*time < METRIC_MILLISECOND || *time > METRIC_SECOND * 86400 * 366)
        return metric_fail(err, -ERANGE, "\"%s\" is not from 1ms to 366d", text);
    return 0;
}

static int take_interval(struct cli *cli, const char *text, struct metric_error *err)
{
    return take_time(&cli->window.interval, text, err);
}

static int take_duration(struct cli *cli, const char *text, struct metric_error *err)
{
    (void)cli;
    return take_time(&request.duration, text, err);
}

static int take_format(struct cli *cli, const char *text, struct metric_error *err)
{
    if (strcmp(text, "csv") == 0)
        cli->format = CLI_CSV;
    else if (strcmp(text, "json") == 0 || strcmp(text, "jsonl") == 0)
        cli->format = CLI_JSON;
    else
        return metric_fail(err, -EINVAL, "\"%s\" is not one of json and csv", text);
    return 0;
}

// clang-format off
static const struct cli_option options[] = {
    {'t', "interval",    "INTERVAL", "time between samples (1s)", CLI_CALL, .call = take_interval},
    {'o', "output",      "FOLDER",   "where the results go (a new pmtap-NAME-DATE-TIME)", CLI_TEXT, &request.folder},
    {0,   "tap",         "TAP",      "record this: a ready tap, a subtree of metrics, or NAME=RUBY_EXPRESSION", CLI_CALL, .call = take_tap},
    {0,   "format",      "FORMAT",   "json, a file for each tap; or csv, one table", CLI_CALL, .call = take_format},
    {0,   "repeat",      "N",        "run the command N times, to give compare the spread", CLI_NUMBER, &request.repeat, 1, 1000},
    {0,   "ruby-thread", NULL,       "have a thread in Ruby report at each interval, and not only after collections", CLI_FLAG, &request.ruby_thread},
    {'p', "pid",         "PID",      "watch a running process and its descendants", CLI_NUMBER, &request.pid, 1, INT_MAX},
    {0,   "rbtrace",     NULL,       "with -p, read Ruby through rbtrace", CLI_FLAG, &request.rbtrace},
    {0,   "node",        "NODE",     "watch an Erlang node", CLI_TEXT, &request.node},
    {0,   "cookie-file", "FILE",     "the file that holds its cookie (~/.erlang.cookie)", CLI_TEXT, &request.cookie_file},
    {0,   "node-port",   "PORT",     "its distribution port, so that epmd is not asked", CLI_NUMBER, &request.node_port, 1, 65535},
    {'s', "samples",     "N",        "with -p or --node, stop after so many samples", CLI_NUMBER, &request.samples, 1, LONG_MAX},
    {'T', "finish",      "INTERVAL", "with -p or --node, stop after so long", CLI_CALL, .call = take_duration},
    {'q', "quiet",       NULL,       "print no summary", CLI_FLAG, &request.quiet},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmtap",
    "-- COMMAND... | -p PID | --node NODE\n       pmtap compare [OPTION...] RUN_A RUN_B",
    "Record what one program uses, in files to tail, feed to jq, replay and compare.\n"
    "The ready taps are procstat, gcstat, objspace, jvm, erlang, mnesia, ejabberd and system.",
    "pmtap -- bundle exec rake import\n"
    "pmtap -t 0.1 -o before --repeat 5 -- make -B\n"
    "pmtap compare --threshold 5 before after\n"
    "pmtap --tap 'cache={size: CACHE.size}' -- ruby server.rb\n"
    "pmtap -p 4711 -T 1m --format csv\n"
    "pmtap --node shop@localhost --cookie-file ~/.erlang.cookie\n",
    options,
    .interval = METRIC_SECOND,
};

/* A long option may be shortened to any beginning of its name. */
static bool long_option_takes_value(const char *name)
{
    for (const struct cli_option *option = options; option->name; option++)
        if (option->argument && strncmp(option->name, name, strlen(name)) == 0)
            return true;
    return false;
}

static bool letter_takes_value(char letter)
{
    for (const struct cli_option *option = options; option->name; option++)
        if (option->argument && option->letter == letter)
            return true;
    return false;
}

/* Whether the next word is the value of an option in this one, which begins with a dash. */
static bool takes_next(const char *word)
{
    if (word[1] == '-')
        return long_option_takes_value(word + 2);
    for (const char *letter = word + 1; *letter; letter++)
        if (letter_takes_value(*letter))
            return letter[1] == '\0';
    return false;
}

/* Our options end at the command, so that its own are left to it. */
static void parse(int argc, char **argv)
{
    int at = 1;

    while (at < argc && argv[at][0] == '-' && strcmp(argv[at], "--") != 0)
        at += takes_next(argv[at]) ? 2 : 1;
    if (at > argc)
        at = argc;

    int first = at; /* word of the command */
    if (first < argc && strcmp(argv[first], "--") == 0)
        first++;
    request.command = first < argc ? argv + first : NULL;
    cli_parse(&request.cli, &program, at, argv);
}

static int check_options(struct metric_error *err)
{
    const struct tap *of_node = taps_find(&request.taps, OF_NODE | OF_MNESIA);

    if (request.cli.operands.count)
        return metric_fail(err, -EINVAL, "unexpected argument \"%s\"; see --help", request.cli.operands.items[0]);
    if (!request.command && !request.pid && !request.node)
        return metric_fail(err, -EINVAL, "it needs a command after --, or -p PID, or --node NODE; see --help");
    if (request.command && (request.pid || request.samples || request.duration))
        return metric_fail(err, -EINVAL, "-p, -s and -T do not go with a command, which is watched until it ends");
    if (!request.command && (request.repeat || request.ruby_thread))
        return metric_fail(err, -EINVAL, "--repeat and --ruby-thread need a command");
    if (request.rbtrace && !request.pid)
        return metric_fail(err, -EINVAL, "--rbtrace needs -p");
    if (!request.node && (request.cookie_file || request.node_port))
        return metric_fail(err, -EINVAL, "--cookie-file and --node-port need --node");
    if (!request.node && of_node)
        return metric_fail(err, -EINVAL, "tap %s needs --node", of_node->name);
    if (!request.command && !request.pid && taps_find(&request.taps, OF_RUBY | OF_JVM))
        return metric_fail(err, -EINVAL, "the Ruby and JVM taps need a command, or -p");
    if (request.folder && !request.folder[0])
        return metric_fail(err, -EINVAL, "-o needs the name of a folder");
    return 0;
}

static int find_cookie(struct metric_error *err)
{
    struct metric_arena *arena = &request.cli.arena;
    const char *home = getenv("HOME");
    const char *given = request.cookie_file;

    if (!given)
        given = metric_arena_format(arena, "%s/.erlang.cookie", home ? home : "");

    char *path = access(given, R_OK) == 0 ? realpath(given, NULL) : NULL;
    if (!path)
        return metric_fail_errno(err, "cannot read the cookie file %s", given);
    request.cookie_file = metric_arena_strdup(arena, path);
    free(path);
    return 0;
}

/* An expression adds to the taps that the target suggests; any other name replaces them. */
static void choose_taps(void)
{
    unsigned subjects = OF_PROCESSES;

    for (size_t i = 0; i < request.taps.count; i++)
        if (!request.taps.items[i].expression)
            return;
    if (request.node)
        subjects |= OF_NODE;
    if (request.node && agent_is_installed("db-txn"))
        subjects |= OF_MNESIA;
    if ((request.command || request.pid) && agent_is_installed("runtime-vm"))
        subjects |= OF_RUBY | OF_JVM;
    taps_add_ready(&request.taps, subjects);
}

/* Or else a file of ours would take the place of one that is closed. The command still finds it closed. */
static void hold_standard_files(void)
{
    int fd;

    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

/* Stops at the first run that fails. */
static int record_all(struct signals *signals, const char *scratch, struct metric_error *err)
{
    bool existed = request.folder && access(request.folder, F_OK) == 0;
    int status = folder_make(&request, err);

    if (status == 0 && request.command && scratch)
        ruby_set_environment(&request, scratch);
    if (status == 0 && !request.repeat)
        status = record_run(&request, signals, request.folder, scratch, err);
    for (long i = 1; i <= request.repeat && status == 0 && !signals->stop; i++)
        status = record_run(&request, signals, metric_arena_format(&request.cli.arena, "%s/%ld", request.folder, i),
                            scratch, err);
    if (status < 0 && !existed && request.folder)
        rmdir(request.folder);
    return status;
}

int main(int argc, char **argv)
{
    struct signals signals = {0};
    struct scratch_folder scratch = {0};
    struct metric_error err;

    if (argc > 1 && strcmp(argv[1], "compare") == 0)
        return compare_main(argc - 1, argv + 1);
    hold_standard_files();
    parse(argc, argv);
    if (check_options(&err) < 0 || (request.node && find_cookie(&err) < 0))
        return cli_finish(&request.cli, err.code, &err);
    if (request.command && command_check(request.command[0], &err) < 0) {
        cli_finish(&request.cli, err.code, &err);
        return gate_failure_status(err.code);
    }
    choose_taps();

    int status = signals_open(&signals, &err);
    if (status == 0)
        status = scratch_open(&scratch, &request, &err);
    if (status == 0 && !request.command)
        status = target_inspect(&request, scratch.path, &err);
    if (status == 0)
        status = record_all(&signals, scratch.path, &err);
    scratch_close(&scratch);
    int failed = cli_finish(&request.cli, status < 0 ? status : 0, &err);
    signals_end_like(&signals, status);
    return status > 0 ? status : failed;
}

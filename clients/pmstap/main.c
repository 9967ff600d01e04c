/* pmstap: runs a probe script. */
#include "output.h"
#include "run.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static struct probe_options script;
static struct script_run run;
static struct cli_texts tapsets, globals;
static const char *text, *command_line, *output, *names_of, *variables_of;
static long target, pass, buffer;
static bool dump_types;

static int take_limit(struct cli *cli, const char *setting, struct metric_error *err)
{
    (void)cli;
    return metricd_probe_limits_set(&script.limits, setting, err);
}

static int take_duration(struct cli *cli, const char *duration, struct metric_error *err)
{
    (void)cli;
    if (metric_interval_parse(duration, &run.duration, err) < 0)
        return err->code;
    return run.duration > 0 ? 0 : metric_fail(err, -EINVAL, "the time must be more than 0");
}

static int take_engine(struct cli *cli, const char *name, struct metric_error *err)
{
    (void)cli;
    if (strcmp(name, "auto") == 0)
        script.engine = PROBE_AUTOMATIC;
    else if (strcmp(name, "bpf") == 0)
        script.engine = PROBE_BPF;
    else if (strcmp(name, "ptrace") == 0)
        script.engine = PROBE_PTRACE;
    else
        return metric_fail(err, -EINVAL, "\"%s\" is not auto, bpf or ptrace", name);
    return 0;
}

// clang-format off
static const struct cli_option options[] = {
    {'e', "script",           "TEXT",       "the script itself, instead of a file", CLI_TEXT, &text},
    {'c', "command",          "COMMAND",    "start this, and probe it and its children until it ends", CLI_TEXT, &command_line},
    {'x', "target",           "PID",        "probe this process and its children until it ends", CLI_NUMBER, &target, 1, INT_MAX},
    {0,   "system-wide",      NULL,         "probe all processes, although there is a target", CLI_FLAG, &script.system_wide},
    {'g', "guru",             NULL,         "let the script change the target's variables and results", CLI_FLAG, &script.guru},
    {'T', "time",             "INTERVAL",   "end after this long", CLI_CALL, .call = take_duration},
    {'l', "list",             "POINT",      "list what a probe point stands for", CLI_TEXT, &names_of},
    {'L', "list-variables",   "POINT",      "the same, with the variables of each", CLI_TEXT, &variables_of},
    {0,   "dump-probe-types", NULL,         "list the forms of probe point", CLI_FLAG, &dump_types},
    {'I', "tapsets",          "FOLDER",     "take aliases, functions and macros from its .stp files", CLI_TEXTS, &tapsets},
    {'G', "global",           "NAME=VALUE", "set a global before the script begins", CLI_TEXTS, &globals},
    {'D', "limit",            "NAME=N",     "set MAXACTION, MAXMAPENTRIES, MAXNESTING, MAXSTRINGLEN or MAXSKIPPED", CLI_CALL, .call = take_limit},
    {'s', "buffer",           "MIB",        "room for events that wait (8)", CLI_NUMBER, &buffer, 1, 1024},
    {'o', "output",           "FILE",       "write what the script prints here", CLI_OUTPUT, &output},
    {'p', "pass",             "N",          "do not run: 1 prints the parsed script, 2 to 4 check all of it", CLI_NUMBER, &pass, 1, 5},
    {0,   "engine",           "NAME",       "bpf, ptrace or auto", CLI_CALL, .call = take_engine},
    {0,   "vmlinux",          "FILE",       "the kernel's debug information", CLI_TEXT, &script.kernel_debug},
    {'v', "verbose",          NULL,         "say when the probes are in place, and how often they were hit", CLI_FLAG, &run.verbose},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmstap",
    "[FILE] [ARGUMENT...]",
    "Runs a probe script, in SystemTap's language, on a program or on the whole machine. FILE may be -, or one of\n"
    "the ready scripts: function_latency.stp, syscalls.stp, files_opened.stp and profile.stp.",
    "pmstap profile.stp -c './app --fast'     where it spends its time\n"
    "pmstap syscalls.stp -x 4242 -T 10        which syscalls it makes, and how long they take\n"
    "pmstap -L 'process(\"./app\").function(\"*\")'   its functions and their variables\n"
    "pmstap -c ./app -e 'probe process.function(\"parse\") { println($$parms$$) }'\n",
    options,
};

static void warn(void *cli, const char *warning)
{
    output_flush();
    cli_note(cli, "warning: %s", warning);
}

/* Names in the lines come from the probed files. */
static void print_lines(char *rest)
{
    struct metric_buffer visible = {0};

    while (rest && *rest) {
        const char *line = strsep(&rest, "\n");

        metric_buffer_clear(&visible);
        metric_buffer_add_visible(&visible, line);
        puts(metric_buffer_text(&visible));
    }
    metric_buffer_free(&visible);
}

/* For the options that print something instead of running the script. */
static int describe(struct metric_error *err)
{
    struct metric_buffer lines = {0};
    int rc = 0;

    if (dump_types)
        metricd_probe_list_types(&lines);
    else if (names_of || variables_of)
        rc = metricd_probe_list(&script, variables_of ? variables_of : names_of, variables_of, &lines, err);
    else
        rc = metricd_probe_parse(&script, &lines, err);
    if (rc == 0)
        print_lines(lines.bytes);
    metric_buffer_free(&lines);
    return rc;
}

static int read_script(struct cli *cli, struct metric_buffer *file, struct metric_error *err)
{
    script.name = "<input>";
    script.text = text;
    if (text)
        return 0;
    if (cli->operands.count == 0)
        return metric_fail(err, -EINVAL, "it needs a script: a file, or -e TEXT; see --help");
    script.name = script.arguments.items[0];
    script.arguments.items++;
    script.arguments.count--;
    /* A file wins over a ready script of the same name. */
    script.text = metricd_probe_ready_script(script.name);
    if (script.text && access(script.name, F_OK) < 0)
        return 0;

    int rc = metric_text_read(file, script.name, PROBE_MAX_SCRIPT, err);
    script.text = metric_buffer_text(file);
    return rc;
}

static int act(struct cli *cli, struct probed_command *command, struct metric_buffer *file, struct metric_error *err)
{
    if (command_line && target)
        return metric_fail(err, -EINVAL, "there can be one target: -c or -x");
    if (command_line && (command_find(command, command_line, err) < 0 || command_fork(command, err) < 0))
        return err->code;
    script.target = command_line ? command->gate.pid : (pid_t)target;
    script.command = command->program;
    script.command_start = command->start;
    if (dump_types || names_of || variables_of)
        return describe(err);
    if (read_script(cli, file, err) < 0)
        return err->code;
    if (pass == 1)
        return describe(err);
    if (output && output_redirect(output, err) < 0)
        return err->code;
    script.terminal = isatty(STDOUT_FILENO);
    run.check_only = pass > 1 && pass < 5;
    return run_script(&run, &script, err);
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;
    struct probed_command command = {0};
    struct metric_buffer file = {0};

    script = (struct probe_options){
        .limits = metricd_probe_default_limits, .print = output_print, .warn = warn, .listener = &cli};
    cli_parse(&cli, &program, argc, argv);
    script.arguments = (struct probe_texts){cli.operands.count, cli.operands.items};
    script.tapsets = (struct probe_texts){tapsets.count, tapsets.items};
    script.globals = (struct probe_texts){globals.count, globals.items};
    if (buffer)
        script.limits.buffer = buffer;
    run.cli = &cli;
    run.command = &command;

    int rc = act(&cli, &command, &file, &err);
    command_free(&command);
    metric_buffer_free(&file);
    return cli_finish(&cli, rc, &err);
}

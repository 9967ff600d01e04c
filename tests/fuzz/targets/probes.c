/* Probe scripts: parsed, written out, compiled, and run if all that they probe is their own life. */
#include "fuzz.h"

#include <errno.h>
#include <lang/syntax.h>
#include <metric-private/probe.h>

/* Parsing the tapsets takes a hundred times as long as an input, so most inputs do without them. */
static bool with_tapsets;

__typeof__(parse_file) __real_parse_file, __wrap_parse_file; /* NOLINT: the linker's names */

void __wrap_parse_file(struct program *program, const char *name, enum origin origin, const char *text) /* NOLINT */
{
    if (origin == FROM_SCRIPT || with_tapsets)
        __real_parse_file(program, name, origin, text);
    else if (strcmp(name, "text.stp") == 0)
        __real_parse_file(program, name, origin, "probe oneshot += begin { exit() }");
}

/* The linker sends system() here, so that no input runs a command. */
int __wrap_posix_spawn(void); /* NOLINT: the linker's name */

int __wrap_posix_spawn(void) /* NOLINT */
{
    return EPERM;
}

static void print(void *unused, const char *bytes, size_t length)
{
    (void)unused;
    fuzz_read(metric_arena_copy(&fuzz_arena, bytes, length));
}

static void warn(void *unused, const char *text)
{
    (void)unused;
    fuzz_read(text);
}

static void take_value(void *global, const struct probe_value *value)
{
    enum metric_type type = ((const struct probe_global *)global)->type;

    fuzz_read(metric_arena_copy(&fuzz_arena, value->keys.start, value->keys.length));
    fuzz_read(type == METRIC_STRING ? value->datum.s : NULL);
    EXPECT(type != METRIC_HISTOGRAM || metric_histogram_valid(value->datum.h));
}

/* Compiling these reads a program or the kernel's types, which the input must not choose. */
static bool names_a_file(const char *script)
{
    static const char *const words[] = {"process", "java", "kernel", "kprobe", "netfilter", "cast"};

    for (size_t i = 0; i < METRIC_COUNT(words); i++)
        if (strstr(script, words[i]))
            return true;
    return false;
}

static void run(const struct probe_options *options)
{
    struct probe_script *script;
    struct probe_global global;
    struct metric_error err;

    if (!fuzz_ok(metricd_probe_compile(&script, options, &err), &err))
        return;
    struct probe_status status = metricd_probe_status(script);
    if (status.bpf_sites == 0 && status.ptrace_sites == 0 && fuzz_ok(metricd_probe_attach(script, &err), &err)) {
        metricd_probe_begin(script);
        for (size_t i = 0; options->resident && metricd_probe_global(script, i, &global); i++)
            metricd_probe_global_read(&global, take_value, &global);
        fuzz_ok(metricd_probe_end(script, &err), &err);
    }
    metricd_probe_free(script);
}

void fuzz_one(struct metric_span input)
{
    struct probe_options options = {"input",
                                    fuzz_text(input),
                                    {2, (const char *[]){"7", "text"}},
                                    .limits = {.steps = 200, .rows = 50, .nesting = 20, .string = 300, .buffer = 1},
                                    .resident = input.length % 4 == 0,
                                    .terminal = true,
                                    .print = print,
                                    .warn = warn};
    struct metric_buffer parsed = {0};
    struct metric_error err;

    with_tapsets = false;
    if (fuzz_ok(metricd_probe_parse(&options, &parsed, &err), &err) && !names_a_file(options.text)) {
        with_tapsets = input.length % 32 == 1;
        run(&options);
    }
    metric_buffer_free(&parsed);
}

/* A program to be probed, which anyone may have written: its symbols, DWARF and markers. Nothing is attached or run. */
#include "fuzz.h"

#include <lang/syntax.h>
#include <metric-private/probe.h>

__typeof__(parse_file) __real_parse_file, __wrap_parse_file; /* NOLINT: the linker's names */

/* Parsing the tapsets would take most of the time. */
void __wrap_parse_file(struct program *program, const char *name, enum origin origin, const char *text) /* NOLINT */
{
    if (origin == FROM_SCRIPT)
        __real_parse_file(program, name, origin, text);
}

/* So that no input names another file to read. */
const char *__wrap_dwelf_elf_gnu_debuglink(void); /* NOLINT: the linker's name */

const char *__wrap_dwelf_elf_gnu_debuglink(void) /* NOLINT */
{
    return NULL;
}

static void ignore(void *unused, const char *warning)
{
    (void)unused;
    fuzz_read(warning);
}

static const struct {
    const char *point, *handler;
} probes[] = {
    {"function(\"*\")", "print($$vars$$)"},
    {"function(\"sell\")", "print($order->next->sizes[1], $order->paid, @var(\"sold\"))"},
    {"function(\"*\").return", "print($$return, @cast(1, \"struct order\")->name)"},
    {"statement(\"*@*:*\")", "print($$locals)"},
    {"mark(\"*\")", "print($$parms)"},
};

void fuzz_one(struct metric_span input)
{
    const char *path = fuzz_file("program", input);

    for (size_t i = 0; i < METRIC_COUNT(probes); i++) {
        char *point = metric_format("process(\"%s\").%s", path, probes[i].point);
        char *text = metric_format("probe %s { %s }", point, probes[i].handler);
        const struct probe_options options = {"input", text, .limits = metricd_probe_default_limits, .warn = ignore};
        struct metric_buffer lines = {0};
        struct probe_script *script;
        struct metric_error err;

        if (fuzz_ok(metricd_probe_list(&options, point, true, &lines, &err), &err) &&
            fuzz_ok(metricd_probe_compile(&script, &options, &err), &err))
            metricd_probe_free(script);
        metric_buffer_free(&lines);
        free(text);
        free(point);
    }
}

/* Tapsets, and the scripts that come with metricd. */
#include "syntax.h"

#include <dirent.h>
#include <metric-private/embed.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <zlib.h>

enum { NAMED_ARGUMENTS = 32, MAX_KERNEL_CONFIG = 1 << 20 };

/* Each file of conf/ becomes a string. */
#define TAPSETS(X) X(tapset, text) X(tapset, tasks) X(tapset, time)
#define FURTHER_TAPSETS(X) X(tapset, kernel) X(tapset, network)
#define READY_SCRIPTS(X) X(probes, function_latency) X(probes, syscalls) X(probes, files_opened) X(probes, profile)

#define EMBED(folder, name) METRICD_EMBED(folder##_##name, CONF_FOLDER "/" #folder "/" #name ".stp");
#define ENTRY(folder, name) {#name ".stp", folder##_##name},

TAPSETS(EMBED)
FURTHER_TAPSETS(EMBED)
READY_SCRIPTS(EMBED)

static const struct {
    const char *name, *text;
} tapsets[] = {TAPSETS(ENTRY)}, further_tapsets[] = {FURTHER_TAPSETS(ENTRY)}, ready_scripts[] = {READY_SCRIPTS(ENTRY)};

const char *metricd_probe_ready_script(const char *name)
{
    for (size_t i = 0; i < METRIC_COUNT(ready_scripts); i++)
        if (strcmp(ready_scripts[i].name, name) == 0)
            return ready_scripts[i].text;
    return NULL;
}

static const char *read_text(struct program *program, const char *path)
{
    struct metric_buffer buffer = {0};
    int rc = metric_text_read(&buffer, path, PROBE_MAX_SCRIPT, &program->failure);
    const char *text = rc < 0 ? NULL : metric_arena_strdup(&program->arena, metric_buffer_text(&buffer));

    metric_buffer_free(&buffer);
    return text;
}

static void read_kernel_config(struct program *program, const char *script)
{
    struct utsname system;

    if (program->kernel_config || !strstr(script, "CONFIG_") || uname(&system) < 0)
        return;

    gzFile file = gzopen("/proc/config.gz", "re");
    if (!file)
        file = gzopen(FORMAT(program, "/boot/config-%s", system.release), "re");
    if (!file)
        return;

    char *text = metric_arena_alloc(&program->arena, MAX_KERNEL_CONFIG + 1, 1);
    program->kernel_config = gzread(file, text, MAX_KERNEL_CONFIG) > 0 ? text : NULL;
    gzclose(file);
}

static void load_folder(struct program *program, const char *folder, const char *extension)
{
    LIST(const char *) paths = {0};
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);

    if (count < 0)
        fail_with(program, -errno, (struct where){0}, "tapset folder %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *dot = strrchr(entries[i]->d_name, '.');

        if (entries[i]->d_name[0] != '.' && dot && strcmp(dot, extension) == 0)
            APPEND(program, paths, FORMAT(program, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    for (size_t i = 0; i < paths.count; i++) {
        const char *text = read_text(program, paths.items[i]);

        if (!text)
            fail_again(program);
        read_kernel_config(program, text);
        parse_file(program, paths.items[i], FROM_TAPSET, text);
    }
}

/* The arguments, as the globals argc, argv[N] and argv_N. */
static void load_arguments(struct program *program)
{
    const struct probe_texts *arguments = &program->options->arguments;
    const char *globals = "";
    const char *rows = "";

    for (size_t i = 1; i <= NAMED_ARGUMENTS; i++) {
        bool given = i <= arguments->count;

        globals = FORMAT(program, "%s, argv_%zu = %s", globals, i, given ? FORMAT(program, "@%zu", i) : "\"\"");
        if (given)
            rows = FORMAT(program, "%s argv[%zu] = @%zu;", rows, i, i);
    }
    parse_file(program, "<arguments>", FROM_ENGINE,
               FORMAT(program,
                      "global argc = $#, argv%s probe begin(-0x7fffffffffffffff) { argv[0] = \"\"; delete argv; %s }",
                      globals, rows));
}

/* Whether the text has the name of a function or the first part of an alias that the tapset declares, or a wildcard
 * that might stand for one. To parse a tapset takes far longer than this. */
static bool may_use(const char *text, const char *tapset)
{
    for (struct metric_span rest = metric_span_of(tapset), line; metric_span_line(&rest, &line);) {
        line = metric_span_trim(line);
        if (!metric_span_skip(&line, "probe ") && !metric_span_skip(&line, "function "))
            continue;
        struct metric_span name = metric_span_word(&line, ".:( ");

        if (memmem(text, strlen(text), name.start, name.length))
            return true;
    }
    return strstr(text, "*.") != NULL;
}

static bool is_needed(const struct probe_options *options, const char *script, const char *tapset)
{
    bool needed = !script || options->tapsets.count || may_use(script, tapset);

    for (size_t i = 0; i < options->arguments.count && !needed; i++)
        needed = may_use(options->arguments.items[i], tapset);
    return needed;
}

void load_program(struct program *program, const char *script)
{
    const struct probe_options *options = program->options;

    for (size_t i = 0; i < METRIC_COUNT(tapsets); i++)
        parse_file(program, tapsets[i].name, FROM_ENGINE, tapsets[i].text);
    for (size_t i = 0; i < METRIC_COUNT(further_tapsets); i++)
        if (is_needed(options, script, further_tapsets[i].text))
            parse_file(program, further_tapsets[i].name, FROM_ENGINE, further_tapsets[i].text);
    load_arguments(program);
    /* Files of macros come first, so that every tapset can use them. */
    for (size_t i = 0; i < options->tapsets.count; i++)
        load_folder(program, options->tapsets.items[i], ".stpm");
    for (size_t i = 0; i < options->tapsets.count; i++)
        load_folder(program, options->tapsets.items[i], ".stp");
    if (script) {
        read_kernel_config(program, script);
        parse_file(program, options->name, FROM_SCRIPT, script);
    }
}

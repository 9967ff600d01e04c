/* Java methods, by way of the markers that HotSpot passes at the entry and the return of every one. A marker gives
 * the class, the method and the signature, each as an address and a length. So a point becomes a probe on that
 * marker, with statements in front of the handler that drop the events of other methods. */
#include "image.h"

#include <libgen.h>

#define FLAG "+DTraceMethodProbes"

enum { MAX_NAME_BYTES = 256 };

/* A regular expression for one type in a JVM's signature, such as "[I" for int[]. Packages may be left out. */
static const char *type_pattern(struct resolution *resolution, struct metric_span type)
{
    static const struct {
        const char *name;
        char letter;
    } primitives[] = {{"boolean", 'Z'}, {"byte", 'B'}, {"char", 'C'},  {"short", 'S'},
                      {"int", 'I'},     {"long", 'J'}, {"float", 'F'}, {"double", 'D'}};
    struct program *program = resolution->program;
    const char *arrays = "";

    for (; type.length > 2 && memcmp(type.start + type.length - 2, "[]", 2) == 0; type.length -= 2)
        arrays = FORMAT(program, "%s[[]", arrays);

    char *name = metric_arena_copy(&program->arena, type.start, type.length);
    for (size_t i = 0; i < METRIC_COUNT(primitives); i++)
        if (strcmp(name, primitives[i].name) == 0)
            return FORMAT(program, "%s%c", arrays, primitives[i].letter);
    if (strpbrk(name, "\\\"()[]{}|^+?*<> "))
        fail_point(resolution, "\"%s\" is not the name of a Java type", name);
    for (char *at = name; *at; at++)
        if (*at == '$')
            *at = '.';
    return FORMAT(program, "%sL([^;]*/)?%s;", arrays, name);
}

/* A regular expression for the beginning of the signature that has parameters such as "int, String[])". */
static const char *signature_pattern(struct resolution *resolution, const char *parameters)
{
    struct metric_span rest = {parameters, strcspn(parameters, ")")};
    const char *pattern = "^[(]";

    for (;;) {
        struct metric_span type = metric_span_trim(metric_span_word(&rest, ","));

        if (type.length == 0)
            return FORMAT(resolution->program, "%s[)]", pattern);
        pattern = FORMAT(resolution->program, "%s%s", pattern, type_pattern(resolution, type));
    }
}

/* A regular expression for one byte of a glob. */
static const char *byte_pattern(struct program *program, char byte)
{
    if (byte == '*')
        return ".*";
    if (byte == '?')
        return ".";
    return FORMAT(program, byte & 0x80 ? "%c" : "[%c]", byte);
}

/* Statements that drop the event unless the text at two arguments matches. BPF itself can test all but the last. */
static const char *name_test(struct resolution *resolution, const char *variable, int argument, const char *glob,
                             const char **guards)
{
    struct program *program = resolution->program;
    const char *pattern = "";
    size_t plain = strcspn(glob, "*?");

    if (!*glob || strlen(glob) > MAX_NAME_BYTES || strpbrk(glob, "\\\"[]^ "))
        fail_point(resolution, "\"%s\" is not the name of a Java %s", glob, variable);
    for (const char *at = glob; *at; at++)
        pattern = FORMAT(program, "%s%s", pattern, byte_pattern(program, *at));
    *guards = FORMAT(program, "%s if ($arg%d %s %zu) next;", *guards, argument + 1, glob[plain] ? "<" : "!=", plain);
    if (plain)
        *guards = FORMAT(program, "%s if (user_uint8($arg%d) != %d) next;", *guards, argument,
                         *glob == '.' ? '/' : (unsigned char)*glob);
    return FORMAT(program, "%s = str_replace(user_bytes($arg%d, $arg%d, %d), \"/\", \".\"); if (%s !~ \"^%s$\") next;",
                  variable, argument, argument + 1, MAX_NAME_BYTES, variable, pattern);
}

static bool file_mentions_flag(pid_t pid, const char *name)
{
    static const char *const flags[] = {FLAG, "+ExtendedDTraceProbes"};
    struct metric_buffer text = {0};
    bool found = false;

    metricd_procfs_file(metricd_procfs_living_id((uint32_t)pid), 0, name, &text);
    for (size_t i = 0; i < METRIC_COUNT(flags) && !found; i++)
        found = memmem(metric_buffer_text(&text), text.length, flags[i], strlen(flags[i])) != NULL;
    metric_buffer_free(&text);
    return found;
}

static const char *find_virtual_machine(struct resolution *resolution, pid_t pid)
{
    const struct probe_options *options = resolution->script->options;
    struct program *program = resolution->program;

    if (!pid && !options->target)
        fail_point(resolution, "java needs a process: write java(PID), or give a target with -c or -x");
    if (!pid && options->command)
        return FORMAT(program, "%s/../lib/server/libjvm.so", dirname(FORMAT(program, "%s", program_of(resolution, 0))));
    if (!pid)
        pid = options->target;

    const char *path = loaded_library(program, pid, "libjvm.so");
    if (!path)
        fail_absent(resolution, "process %d is not a JVM, or is not ours to read", pid);
    if (!file_mentions_flag(pid, "cmdline") && !file_mentions_flag(pid, "environ"))
        APPEND(program, resolution->script->warnings,
               FORMAT(program, "the JVM %d reports no methods unless it was started with -XX:" FLAG, pid));
    return path;
}

void resolve_java(struct resolution *resolution)
{
    struct program *program = resolution->program;
    const char *method = point_string(resolution->point, "method");
    const char *parameters = strchr(method, '(');
    const char *name = metric_arena_copy(&program->arena, method, strcspn(method, "("));
    const char *guards = "";
    const char *class_test = name_test(resolution, "class", 2, point_string(resolution->point, "class"), &guards);
    const char *method_test = name_test(resolution, "method", 4, name, &guards);
    const char *prologue = FORMAT(program, "%s %s %s signature = user_bytes($arg6, $arg7, %d);", guards, class_test,
                                  method_test, MAX_NAME_BYTES);
    pid_t pid = point_pid(resolution);
    struct image *image =
        image_named(resolution->script, resolution->point->where, find_virtual_machine(resolution, pid));

    if (parameters)
        prologue = FORMAT(program, "%s if (signature !~ \"%s\") next;", prologue,
                          signature_pattern(resolution, parameters + 1));
    if (add_mark_sites(resolution, image, "hotspot",
                       point_part(resolution->point, "return") ? "method__return" : "method__entry", "") == 0)
        fail_absent(resolution, "%s was built without markers", image->path);
    for (size_t i = 0; i < resolution->sites.count; i++) {
        struct site *site = resolution->sites.items[i];

        site->point = resolution->text;
        site->function = name;
        site->prologue = prologue;
        /* Every JVM shares the library, and none but this one is to be slowed down. */
        site->pid = pid ? pid : resolution->script->options->target;
    }
}

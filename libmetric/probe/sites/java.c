/* Java methods, by way of the markers that HotSpot passes at the entry and the return of every one. */
#include "image.h"

#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#define FLAG "+DTraceMethodProbes"

enum { MAX_NAME_BYTES = 256 };

/* The beginning of the JVM's signature for "int, String[])": a regular expression, since packages may be left out. */
static const char *signature_pattern(struct resolution *resolution, const char *parameters)
{
    static const char *const primitives[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
                                             "Iint",     "Jlong", "Ffloat", "Ddouble"};
    struct program *program = resolution->program;
    struct metric_span rest = {parameters, strcspn(parameters, ")")};
    const char *pattern = "^[(]";

    for (struct metric_span type; (type = metric_span_trim(metric_span_word(&rest, ","))).length;) {
        for (; type.length > 2 && memcmp(type.start + type.length - 2, "[]", 2) == 0; type.length -= 2)
            pattern = FORMAT(program, "%s[[]", pattern);

        char *name = metric_arena_copy(&program->arena, type.start, type.length);
        const char *code = NULL;

        for (size_t i = 0; i < METRIC_COUNT(primitives); i++)
            code = strcmp(name, primitives[i] + 1) == 0 ? FORMAT(program, "%c", primitives[i][0]) : code;
        if (strpbrk(name, "\\\"()[]{}|^+?*<> "))
            fail_point(resolution, "\"%s\" is not the name of a Java type", name);
        for (char *dollar = name; (dollar = strchr(dollar, '$'));)
            *dollar = '.';
        pattern = code ? FORMAT(program, "%s%s", pattern, code) : FORMAT(program, "%sL([^;]*/)?%s;", pattern, name);
    }
    return FORMAT(program, "%s[)]", pattern);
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
        pattern = *at == '*' || *at == '?' ? FORMAT(program, "%s.%s", pattern, *at == '*' ? "*" : "")
                  : *at & 0x80             ? FORMAT(program, "%s%c", pattern, *at)
                                           : FORMAT(program, "%s[%c]", pattern, *at);
    *guards = FORMAT(program, "%s if ($arg%d %s %zu) next;", *guards, argument + 1, glob[plain] ? "<" : "!=", plain);
    if (plain)
        *guards = FORMAT(program, "%s if (user_uint8($arg%d) != %d) next;", *guards, argument,
                         *glob == '.' ? '/' : (unsigned char)*glob);
    return FORMAT(program, "%s = str_replace(user_bytes($arg%d, $arg%d, %d), \"/\", \".\"); if (%s !~ \"^%s$\") next;",
                  variable, argument, argument + 1, MAX_NAME_BYTES, variable, pattern);
}

static bool file_mentions_flag(pid_t pid, const char *name)
{
    char path[64], *word = NULL;
    size_t size = 0;
    bool found = false;

    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);

    FILE *file = fopen(path, "re");
    while (file && !found && getdelim(&word, &size, '\0', file) > 0)
        found = strstr(word, FLAG) || strstr(word, "+ExtendedDTraceProbes");
    free(word);
    if (file)
        fclose(file);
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
    pid = pid ? pid : options->target;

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
    const char *method = point_string(resolution->point, "method"), *parameters = strchr(method, '(');
    const char *name = metric_arena_copy(&program->arena, method, strcspn(method, "(")), *guards = "";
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

/* Which file process("name") and library("name") mean. */
#include "image.h"

#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

char *metricd_probe_find_program(const char *name)
{
    const char *path = getenv("PATH");
    struct metric_span rest = metric_span_of(path ? path : "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin");
    struct stat status;

    if (strchr(name, '/'))
        return access(name, F_OK) == 0 ? metric_strdup(name) : NULL;
    for (struct metric_span folder = metric_span_word(&rest, ":"); folder.length;
         folder = metric_span_word(&rest, ":")) {
        char *candidate = metric_format("%.*s/%s", METRIC_SPAN_ARGS(folder), name);

        if (access(candidate, X_OK) == 0 && stat(candidate, &status) == 0 && S_ISREG(status.st_mode))
            return candidate;
        free(candidate);
    }
    return NULL;
}

/* "libc" and "libc.so" will do for libc.so.6. */
static bool library_matches(struct program *program, const char *pattern, const char *path)
{
    return file_matches(pattern, path) || file_matches(FORMAT(program, "%s.*", pattern), path);
}

struct library_search {
    struct program *program;
    const char *pattern, *path;
};

static bool take_library(const struct procfs_mapping *mapping, void *state)
{
    struct library_search *search = state;

    if (mapping->executable && library_matches(search->program, search->pattern, mapping->path))
        search->path = metric_arena_strdup(&search->program->arena, mapping->path);
    return search->path != NULL;
}

/* A process in a container has other files under the same names. */
static const char *as_seen_by(struct program *program, pid_t pid, const char *path)
{
    const char *through = FORMAT(program, "%s%s", process_path(pid, "root").text, path);
    struct stat theirs, ours;

    if (stat(through, &theirs) < 0)
        return path;

    bool is_ours_too = stat(path, &ours) == 0 && ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev;
    return is_ours_too ? path : through;
}

const char *loaded_library(struct program *program, pid_t pid, const char *pattern)
{
    struct library_search search = {program, pattern};

    metricd_procfs_each_mapping((uint32_t)pid, take_library, &search);
    return search.path ? as_seen_by(program, pid, search.path) : NULL;
}

/* Takes the path over. */
static const char *in_full(struct program *program, char *path)
{
    char *real = path && strncmp(path, "/proc/", 6) != 0 ? realpath(path, NULL) : NULL;
    const char *kept = metric_arena_strdup(&program->arena, real ? real : path);

    free(real);
    free(path);
    return kept;
}

const char *program_of(struct resolution *resolution, pid_t pid)
{
    const struct probe_options *options = resolution->script->options;
    struct program *program = resolution->program;
    struct metric_buffer link = {0};

    if (!pid && !options->target)
        fail_point(resolution, "%s names no program: write process(\"PATH\"), or give a target with -c or -x",
                   resolution->text);
    if (!pid && options->command)
        return in_full(program, metric_strdup(options->command));
    if (!pid)
        pid = options->target;

    int rc = metricd_procfs_exe((uint32_t)pid, &link);
    const char *path = metric_arena_strdup(&program->arena, metric_buffer_text(&link));
    metric_buffer_free(&link);
    if (rc < 0)
        fail_with(program, rc, resolution->point->where, "cannot find the program of process %d: %s", pid,
                  rc == -EACCES ? "that needs its own user, or CAP_SYS_PTRACE" : strerror(-rc));
    if (strstr(path, " (deleted)"))
        return FORMAT(program, "%s", process_path(pid, "exe").text);
    return as_seen_by(program, pid, path);
}

/* The first match that can be probed, which passes by linker scripts and 32-bit libraries; or NULL. */
static const char *first_match(struct probe_script *script, const char *pattern)
{
    glob_t found = {0};
    const char *path = NULL;
    const char *reason;

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !path; i++) {
        path = in_full(&script->program, metric_strdup(found.gl_pathv[i]));
        path = image_open(script, path, &reason) ? path : NULL;
    }
    globfree(&found);
    return path;
}

struct image *image_named(struct probe_script *script, struct where where, const char *name)
{
    struct program *program = &script->program;
    char *found = metricd_probe_find_program(name);
    const char *path = found ? in_full(program, found) : first_match(script, name);
    const char *reason;

    if (!path)
        fail_with(program, -ENOENT, where, "there is no program %s%s", name, strchr(name, '/') ? "" : " on the PATH");

    struct image *image = image_open(script, path, &reason);
    if (!image)
        fail_with(program, -ENOENT, where, "cannot probe %s: %s", path, reason);
    return image;
}

/* The folders of a program's run path, with colons between them. */
static const char *run_path(struct program *program, const struct image *image)
{
    Elf_Scn *section = image_section(image, ".dynamic");
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Shdr header;
    GElf_Dyn entry;

    for (int i = 0; data && gelf_getshdr(section, &header) && gelf_getdyn(data, i, &entry); i++) {
        if (entry.d_tag != DT_RUNPATH && entry.d_tag != DT_RPATH)
            continue;
        const char *folders = elf_strptr(image->main.elf, header.sh_link, entry.d_un.d_val);

        if (folders)
            return metric_arena_strdup(&program->arena, folders);
    }
    return "";
}

/* Searches where the loader would, for a program that is not running yet. NULL if it is in none of those folders. */
static const char *search_library_folders(struct probe_script *script, const struct image *image, const char *name)
{
    static const char *const suffixes[] = {".[0-9]*", ".so.[0-9]*", "", ".so"};
    struct program *program = &script->program;
    const char *chosen = getenv("LD_LIBRARY_PATH");
    struct metric_span rest = metric_span_of(
        FORMAT(program, "%s:%s:/usr/local/lib:/usr/lib/x86_64-linux-gnu:/lib/x86_64-linux-gnu:/usr/lib64:/usr/lib",
               chosen ? chosen : "", run_path(program, image)));

    while (rest.length) {
        struct metric_span folder = metric_span_word(&rest, ":");
        const char *origin = metric_span_skip(&folder, "$ORIGIN") ? dirname(FORMAT(program, "%s", image->path)) : "";
        const char *stem = FORMAT(program, "%s%.*s/%s", origin, METRIC_SPAN_ARGS(folder), name);

        for (size_t i = 0; i < METRIC_COUNT(suffixes); i++) {
            const char *path = first_match(script, FORMAT(program, "%s%s", stem, suffixes[i]));

            if (path)
                return path;
        }
    }
    return NULL;
}

static const char *find_library(struct resolution *resolution, const struct image *image, pid_t pid, const char *name)
{
    const char *path = NULL;

    if (strchr(name, '/'))
        return name;
    if (pid)
        path = loaded_library(resolution->program, pid, name);
    if (!path)
        path = search_library_folders(resolution->script, image, name);
    if (!path)
        fail_absent(resolution, "cannot find the library %s of %s; give its path", name, image->path);
    return path;
}

pid_t point_pid(struct resolution *resolution)
{
    const struct node *argument = resolution->point->parts.items[0].argument;

    if (!argument || argument->kind != NODE_NUMBER)
        return 0;
    if (argument->number < 1 || argument->number > INT_MAX ||
        task_status((pid_t)argument->number, "Tgid") != argument->number)
        fail_absent(resolution, "there is no process %" PRId64, argument->number);
    return (pid_t)argument->number;
}

struct image *point_image(struct resolution *resolution, const char **text)
{
    const struct probe_options *options = resolution->script->options;
    struct program *program = resolution->program;
    const char *name = point_string(resolution->point, "process");
    const char *library = point_string(resolution->point, "library");
    pid_t pid = point_pid(resolution);
    struct image *image =
        image_named(resolution->script, resolution->point->where, name ? name : program_of(resolution, pid));

    *text = pid ? FORMAT(program, "process(%d)", pid) : FORMAT(program, "process(%s)", quoted(program, image->path));
    if (!library)
        return image;
    /* A command has loaded none of its libraries yet, but a running target has. */
    if (!pid && !options->command)
        pid = options->target;
    image = image_named(resolution->script, resolution->point->where, find_library(resolution, image, pid, library));
    *text = FORMAT(program, "%s.library(%s)", *text, quoted(program, image->path));
    return image;
}

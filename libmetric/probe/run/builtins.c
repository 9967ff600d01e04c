/* Functions that need the system. Those that the language can express itself are in conf/tapset. */
#include "script.h"

#include <inttypes.h>
#include <metric/time.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CHILDREN = 256, MAX_ANCESTORS = 256 };

#define CHILD_PATIENCE (10 * METRIC_SECOND)
#define NUMBER(position) (call->arguments[position].number)
#define STRING(position) text_chars(call->arguments[position].text)
#define EVENT (call->machine->event)
#define SCRIPT (call->machine->script)

static union value run_exit(const struct call *call)
{
    SCRIPT->exited = true;
    return (union value){0};
}

static union value run_error(const struct call *call)
{
    machine_fail(call->machine, call->node, "%s", STRING(0));
    return (union value){0};
}

static union value run_warn(const struct call *call)
{
    size_t length = strlen(STRING(0));

    if (length && STRING(0)[length - 1] == '\n')
        length--;
    script_warn(SCRIPT, "%.*s", (int)length, STRING(0));
    return (union value){0};
}

void reap_children(struct probe_script *script, bool wait)
{
    int64_t deadline = wait ? metric_time_monotonic() + CHILD_PATIENCE : 0;

    for (;;) {
        for (size_t i = script->children.count; i-- > 0;)
            if (waitpid(script->children.items[i], NULL, WNOHANG) != 0)
                script->children.items[i] = script->children.items[--script->children.count];
        if (!wait || !script->children.count || metric_time_monotonic() > deadline)
            return;
        usleep(1000);
    }
}

static union value run_system(const struct call *call)
{
    struct probe_script *script = SCRIPT;
    char *arguments[] = {"sh", "-c", (char *)STRING(0), NULL};
    posix_spawnattr_t attributes;
    sigset_t signals;
    pid_t pid;

    reap_children(script, false);
    if (script->children.count >= MAX_CHILDREN) {
        machine_fail(call->machine, call->node, "%d commands of system() are still running", MAX_CHILDREN);
        return (union value){0};
    }
    /* What the script has printed comes before what the command does. */
    script->options->print(script->options->listener, "", 0);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int rc = posix_spawn(&pid, "/bin/sh", NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    if (rc)
        machine_fail(call->machine, call->node, "cannot run /bin/sh: %s", strerror(rc));
    else
        METRIC_PUSH(script->children, pid);
    return (union value){0};
}

static union value run_pp(const struct call *call)
{
    return string_value(call, EVENT->site->point);
}

static union value run_pn(const struct call *call)
{
    return string_value(call, EVENT->site->name);
}

static union value run_ppfunc(const struct call *call)
{
    return string_value(call, EVENT->site->function);
}

static union value run_monotonic(const struct call *call)
{
    return number_value(EVENT->time ? EVENT->time : metric_time_monotonic());
}

static union value run_gettimeofday(const struct call *call)
{
    return number_value(run_monotonic(call).number + SCRIPT->wall_offset);
}

static union value run_ppid(const struct call *call)
{
    return number_value(task_status(EVENT->tid, "PPid"));
}

static union value run_in_target(const struct call *call)
{
    int64_t pid = NUMBER(0);

    if (script_is_confined(SCRIPT) && site_has_events(EVENT->site) && pid == EVENT->pid)
        return number_value(EVENT->site->kind != SITE_NETFILTER);
    for (int i = 0; i < MAX_ANCESTORS && pid > 0 && pid != SCRIPT->options->target; i++)
        pid = task_status((pid_t)pid, "PPid");
    return number_value(pid > 0 && pid == SCRIPT->options->target);
}

/* It is cut to the same length as under BPF. */
static union value run_command_bytes(const struct call *call)
{
    struct metric_buffer *text = &call->machine->scratch;

    if (metricd_procfs_file((uint32_t)EVENT->tid, 0, "cmdline", text) < 0)
        return (union value){0};

    size_t length = text->length < MAX_CAPTURED_TEXT ? text->length : MAX_CAPTURED_TEXT;
    return (union value){.text = machine_text(call->machine, text->bytes, length)};
}

/* Whether the event's process runs the file with this inode and size. */
static union value run_runs(const struct call *call)
{
    struct stat file;

    if (stat(metricd_procfs_path((uint32_t)EVENT->tid, 0, "exe").text, &file) < 0)
        return number_value(false);
    return number_value((int64_t)file.st_ino == NUMBER(0) && file.st_size == NUMBER(1));
}

static union value run_last_thread(const struct call *call)
{
    return number_value(EVENT->last_thread);
}

static union value name_or_address(const struct call *call, const char *name)
{
    char text[32];

    snprintf(text, sizeof text, "0x%" PRIx64, (uint64_t)NUMBER(0));
    return string_value(call, name ? name : text);
}

static union value run_symname(const struct call *call)
{
    return name_or_address(call, kernel_symbol_at(SCRIPT, (uint64_t)NUMBER(0)));
}

static union value run_usymname(const struct call *call)
{
    return name_or_address(call, user_symbol_at(SCRIPT, EVENT, (uint64_t)NUMBER(0), false));
}

static union value run_umodname(const struct call *call)
{
    const char *name = user_symbol_at(SCRIPT, EVENT, (uint64_t)NUMBER(0), true);

    return string_value(call, name ? name : "<unknown>");
}

static union value run_randint(const struct call *call)
{
    uint64_t bits = 0; /* twice as many as the result has, so that the remainder is as good as even */

    if (NUMBER(0) < 1 || NUMBER(0) > UINT32_MAX)
        machine_fail(call->machine, call->node, "randint takes a number from 1 to %u", UINT32_MAX);
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        machine_fail(call->machine, call->node, "randint got no random bytes from the kernel");
    if (call->machine->flow)
        return (union value){0};
    return number_value((int64_t)(bits % (uint64_t)NUMBER(0)));
}

const struct builtin system_builtins[] = {
    {"exit", "-", run_exit, BUILTIN_ACTS},
    {"error", "-s", run_error, BUILTIN_ACTS},
    {"warn", "-s", run_warn, BUILTIN_ACTS},
    {"system", "-s", run_system, BUILTIN_ACTS},
    {"pp", "s", run_pp, BUILTIN_OF_SITE},
    {"pn", "s", run_pn, BUILTIN_OF_SITE},
    {"ppfunc", "s", run_ppfunc, BUILTIN_OF_SITE},
    {"probefunc", "s", run_ppfunc, BUILTIN_OF_SITE},
    {"gettimeofday_ns", "n", run_gettimeofday},
    {"local_clock_ns", "n", run_monotonic},
    {"ppid", "n", run_ppid},
    {"target_set_pid", "nn", run_in_target},
    {"symname", "sn", run_symname},
    {"usymname", "sn", run_usymname},
    {"umodname", "sn", run_umodname},
    {"randint", "nn", run_randint},
    {"__command_bytes", "s", run_command_bytes},
    {"__runs", "nnn", run_runs},
    {"__last_thread", "n", run_last_thread},
    {0},
};

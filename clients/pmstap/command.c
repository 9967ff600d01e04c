/* Starting the command of -c. */
#include "command.h"

#include <metric-private/probe.h>

#include <errno.h>
#include <metric/time.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_for_the_shell(const char *word)
{
    static const char *const own_words[] = {
        "!",     ".",    ":",      "alias",  "break", "case",    "cd",    "command", "continue", "eval",
        "exec",  "exit", "export", "for",    "hash",  "if",      "read",  "set",     "readonly", "shift",
        "times", "trap", "type",   "ulimit", "umask", "unalias", "unset", "until",   "wait",     "while"};

    for (size_t i = 0; i < METRIC_COUNT(own_words); i++)
        if (strcmp(word, own_words[i]) == 0)
            return true;
    return strchr(word, '=') != NULL;
}

/* A plain command is run directly, so that it is the target itself. NULL for anything more. */
static char **plain_words(struct probed_command *command, const char *line)
{
    int rc = wordexp(line, &command->expansion, WRDE_NOCMD);

    command->expanded = rc == 0 || rc == WRDE_NOSPACE;
    if (rc != 0 || command->expansion.we_wordc == 0)
        return NULL;

    char **words = command->expansion.we_wordv;
    if (words[1] && strcmp(words[0], "exec") == 0)
        words++;
    return is_for_the_shell(words[0]) ? NULL : words;
}

int command_find(struct probed_command *command, const char *line, struct metric_error *err)
{
    *command = (struct probed_command){.shell_words = {"sh", "-c", (char *)line}};
    command->words = plain_words(command, line);
    if (!command->words) {
        command->words = command->shell_words;
        command->program = metric_strdup("/bin/sh");
        return 0;
    }
    command->program = metricd_probe_find_program(command->words[0]);
    if (!command->program)
        return metric_fail(err, -ENOENT, "-c: there is no program %s", command->words[0]);
    return access(command->program, X_OK) < 0 ? metric_fail_errno(err, "-c: cannot run %s", command->program) : 0;
}

static _Noreturn void run_child(const struct probed_command *command)
{
    /* Yama lets only ancestors trace, and the tracer is a sibling. */
    prctl(PR_SET_PTRACER, getppid());
    gate_wait(&command->gate);
    *command->start = metric_time_monotonic();
    _exit(gate_exec(&command->gate, command->program, command->words));
}

int command_fork(struct probed_command *command, struct metric_error *err)
{
    void *shared = mmap(NULL, sizeof *command->start, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return metric_fail_errno(err, "cannot start %s", command->program);
    command->start = shared;

    pid_t pid = gate_fork(&command->gate, command->program, err);
    if (pid == 0)
        run_child(command);
    return pid < 0 ? err->code : 0;
}

int command_outcome(struct probed_command *command, struct metric_error *err)
{
    int status = 0;

    waitpid(command->gate.pid, &status, 0);
    if (gate_check_exec(&command->gate, command->program, err) < 0)
        return err->code;
    if (WIFSIGNALED(status))
        return metric_fail(err, -ECHILD, "%s was ended by signal %d (%s)", command->program, WTERMSIG(status),
                           strsignal(WTERMSIG(status)));
    return status ? metric_fail(err, -ECHILD, "%s exited with status %d", command->program, WEXITSTATUS(status)) : 0;
}

void command_free(struct probed_command *command)
{
    gate_close(&command->gate);
    if (command->gate.pid && !command->gate.opened)
        waitpid(command->gate.pid, NULL, 0);
    if (command->expanded)
        wordfree(&command->expansion);
    free(command->program);
}

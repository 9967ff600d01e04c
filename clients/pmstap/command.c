/* Starting the command of -c. */
#include "command.h"

#include <metric-private/probe.h>

#include <errno.h>
#include <fcntl.h>
#include <metric/time.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_RUN = 127 };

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
static char **plain_words(struct command *command, const char *line)
{
    int rc = wordexp(line, &command->expansion, WRDE_NOCMD);

    command->expanded = rc == 0 || rc == WRDE_NOSPACE;
    if (rc != 0 || command->expansion.we_wordc == 0)
        return NULL;

    char **words = command->expansion.we_wordv;
    words += words[1] && strcmp(words[0], "exec") == 0;
    return is_for_the_shell(words[0]) ? NULL : words;
}

int command_find(struct command *command, const char *line, struct metric_error *err)
{
    *command = (struct command){.gate = -1, .shell_words = {"sh", "-c", (char *)line}};
    if (!(command->words = plain_words(command, line))) {
        command->words = command->shell_words;
        command->program = metric_strdup("/bin/sh");
        return 0;
    }
    if (!(command->program = metricd_probe_find_program(command->words[0])))
        return metric_fail(err, -ENOENT, "-c: there is no program %s", command->words[0]);
    return access(command->program, X_OK) < 0 ? metric_fail_errno(err, "-c: cannot run %s", command->program) : 0;
}

static _Noreturn void run(const struct command *command, int gate)
{
    char byte;

    /* Yama lets only ancestors trace, and the tracer is a sibling. */
    prctl(PR_SET_PTRACER, getppid());
    if (read(gate, &byte, 1) != 1)
        _exit(NOT_RUN);
    *command->start = metric_time_monotonic();
    execv(command->program, command->words);
    fprintf(stderr, "pmstap: cannot run %s: %s\n", command->program, strerror(errno));
    _exit(NOT_RUN);
}

int command_fork(struct command *command, struct metric_error *err)
{
    void *shared = mmap(NULL, sizeof *command->start, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    command->start = shared;
    if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC) < 0 || (command->pid = fork()) < 0)
        return metric_fail_errno(err, "cannot start %s", command->program);
    if (command->pid == 0) {
        close(ends[1]);
        run(command, ends[0]);
    }
    close(ends[0]);
    command->gate = ends[1];
    return 0;
}

void command_release(struct command *command)
{
    if (command->gate >= 0 && write(command->gate, "", 1) == 1) {
        close(command->gate);
        command->gate = -1;
    }
}

int command_outcome(struct command *command, struct metric_error *err)
{
    int status = 0;

    waitpid(command->pid, &status, 0);
    if (WIFSIGNALED(status))
        return metric_fail(err, -ECHILD, "%s was ended by signal %d (%s)", command->program, WTERMSIG(status),
                           strsignal(WTERMSIG(status)));
    return status ? metric_fail(err, -ECHILD, "%s exited with status %d", command->program, WEXITSTATUS(status)) : 0;
}

void command_free(struct command *command)
{
    if (command->gate >= 0) {
        close(command->gate);
        waitpid(command->pid, NULL, 0);
    }
    if (command->expanded)
        wordfree(&command->expansion);
    free(command->program);
}

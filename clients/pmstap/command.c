/* Starting the command of -c. */
#include "command.h"

#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <metric/time.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

enum { NOT_RUN = 127 };

/* A plain command is run directly, so that it is the target itself. Anything more goes to a shell. */
static bool split(const char *line, wordexp_t *words)
{
    int rc = wordexp(line, words, WRDE_NOCMD);

    if (rc == 0 && words->we_wordc && !strchr(words->we_wordv[0], '='))
        return true;
    if (rc == 0 || rc == WRDE_NOSPACE)
        wordfree(words);
    return false;
}

int command_find(struct command *command, const char *line, struct metric_error *err)
{
    wordexp_t words;

    *command = (struct command){.gate = -1};
    if (!split(line, &words)) {
        command->program = metric_strdup("/bin/sh");
        return 0;
    }
    command->program = probe_find_program(words.we_wordv[0]);

    int rc = !command->program ? metric_fail(err, -ENOENT, "-c: there is no program %s", words.we_wordv[0])
             : access(command->program, X_OK) < 0 ? metric_fail_errno(err, "-c: cannot run %s", command->program)
                                                  : 0;
    wordfree(&words);
    return rc;
}

static _Noreturn void run(const struct command *command, const char *line, int gate)
{
    char *shell[] = {"sh", "-c", (char *)line, NULL}, byte;
    wordexp_t words;
    char **arguments = split(line, &words) ? words.we_wordv : shell;

    /* Yama lets only ancestors trace, and the tracer is a sibling. */
    prctl(PR_SET_PTRACER, getppid());
    if (read(gate, &byte, 1) != 1)
        _exit(NOT_RUN);
    *command->start = metric_time_monotonic();
    execv(command->program, arguments);
    fprintf(stderr, "pmstap: cannot run %s: %s\n", command->program, strerror(errno));
    _exit(NOT_RUN);
}

int command_fork(struct command *command, const char *line, struct metric_error *err)
{
    void *shared = mmap(NULL, sizeof *command->start, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    command->start = shared;
    if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC) < 0 || (command->pid = fork()) < 0)
        return metric_fail_errno(err, "cannot start %s", command->program);
    if (command->pid == 0) {
        close(ends[1]);
        run(command, line, ends[0]);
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
    free(command->program);
}

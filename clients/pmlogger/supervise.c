/* The main thread. SIGHUP begins new files; SIGINT and SIGTERM end the run cleanly. */
#include "supervise.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { STOP_MILLISECONDS = 1000 }; /* how long a recorder may take to stop */

int catch_signals(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then just a full disk */
    return signalfd(-1, &set, SFD_CLOEXEC);
}

/* The host as the user wrote it, with %XX for whatever could lead out of the folder, so that no two are alike.
 * A host keeps its history when it moves to TLS. */
static char *subfolder_for(const char *parent, const struct metric_origin *origin)
{
    const char *host = origin->text && *origin->text ? origin->text : "local";
    struct metric_buffer path = {0};

    metric_buffer_printf(&path, "%s/", parent);
    if (strncmp(host, "tls://", strlen("tls://")) == 0)
        host += strlen("tls://");
    for (const char *at = host; *at; at++)
        if (isalnum((unsigned char)*at) || strchr("-_:", *at) || (*at == '.' && at > host))
            metric_buffer_add(&path, at, 1);
        else
            metric_buffer_printf(&path, "%%%02X", (unsigned char)*at);
    return path.bytes;
}

char *folder_of_host(const struct cli *cli, const struct settings *settings, const char *folder, size_t host)
{
    if (cli->contexts.count > 1 || settings->hosts_apart)
        return subfolder_for(folder, &cli->origins.items[host]);
    return metric_strdup(folder);
}

/* Returns how many are still running: those that hang in a call to their host. */
static size_t await_recorders(struct recorder *recorders, size_t count, int signals, bool stopping)
{
    struct pollfd fds[] = {{recorders->done_fd, POLLIN}, {signals, POLLIN}};
    size_t running = count;

    while (running) {
        struct signalfd_siginfo signal;
        eventfd_t done;

        if (stopping)
            eventfd_write(recorders->stop_fd, 1);
        if (poll(fds, METRIC_COUNT(fds), stopping ? STOP_MILLISECONDS : -1) == 0)
            break;
        if (fds[0].revents && eventfd_read(fds[0].fd, &done) == 0)
            running -= done;
        if (!fds[1].revents || read(signals, &signal, sizeof signal) != sizeof signal)
            continue;
        stopping = stopping || signal.ssi_signo != SIGHUP;
        for (size_t i = 0; !stopping && i < count; i++)
            spool_rotate(recorders[i].spool);
    }
    return running;
}

static int count_block(const struct metric_block *block, void *totals)
{
    ((struct amount *)totals)->rows += block->rows;
    ((struct amount *)totals)->bytes += block->size;
    ((struct amount *)totals)->time += block->last - block->first;
    return 0;
}

/* Measured from the sealed blocks, since a journal is several times larger. */
static void report_growth(const struct recorder *recorder)
{
    struct metric_context *archive = NULL;
    struct amount totals = {0};
    struct metric_error err;

    if (metric_context_open(&archive, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, recorder->folder}, 0, &err) == 0 &&
        metric_archive_blocks(archive, NULL, false, count_block, &totals, &err) == 0 && totals.time)
        cli_note(recorder->cli, "%s: %" PRIu64 " rows in %" PRIu64 " bytes: %.1f MiB a day%s", recorder->folder,
                 totals.rows, totals.bytes,
                 (double)totals.bytes / (1 << 20) * 86400 * METRIC_SECOND / (double)totals.time,
                 totals.rows < 900 ? ", but a run this short is mostly names and help" : "");
    metric_context_close(archive);
}

static void finish(struct cli *cli, struct recorder *recorder, const struct logger_job *job)
{
    struct metric_error err;

    if (recorder->spool && spool_finish(recorder->spool, &err) < 0) {
        cli_note(cli, "%s", err.text);
        cli->failed = true;
    }
    if (recorder->spool && job->report_growth)
        report_growth(recorder);
}

static void pass_on(const char *message, void *recorder)
{
    cli_note(((const struct recorder *)recorder)->cli, "%s", message);
}

static int open_archive(struct recorder *recorder, const struct logger_job *job, struct metric_error *err)
{
    struct metric_writer_options options = recorder->settings->writer;
    struct keep keep = keep_recall(recorder->cli, recorder->folder, recorder->settings->keep);

    keep_apply(&keep, &options);
    options.on_delete = options.on_notice = pass_on;
    options.argument = recorder;
    return spool_open(&recorder->spool, recorder->cli, recorder->folder, &options, &keep, job->rows_a_file, err);
}

int supervise(struct cli *cli, const struct settings *settings, const struct logger_job *job, struct metric_error *err)
{
    size_t count = cli->contexts.count, running = 0;
    struct recorder *recorders = metric_alloc(count, sizeof *recorders);
    int stop = eventfd(0, EFD_CLOEXEC), done = eventfd(0, EFD_CLOEXEC);
    int rc = stop < 0 || done < 0 || job->signals < 0 ? metric_fail_errno(err, "cannot start") : 0;

    for (size_t i = 0; rc == 0 && i < count; i++) {
        recorders[i] = (struct recorder){cli,
                                         settings,
                                         cli->origins.items[i],
                                         job->limit,
                                         stop,
                                         done,
                                         folder_of_host(cli, settings, job->folder, i),
                                         .context = cli->contexts.items[i]};
        rc = open_archive(&recorders[i], job, err);
    }
    while (rc == 0 && running < count) {
        errno = pthread_create(&recorders[running].thread, NULL, recorder_run, &recorders[running]);
        if (errno)
            rc = metric_fail_errno(err, "cannot start a thread");
        else
            running++;
    }

    size_t hanging = await_recorders(recorders, running, job->signals, rc < 0);
    for (size_t i = 0; i < count; i++)
        finish(cli, &recorders[i], job);
    for (size_t i = 0; hanging && i < running; i++)
        pthread_detach(recorders[i].thread);
    if (hanging)
        _exit(cli->failed || rc < 0); /* the archives are closed, and those threads still use all the rest */
    for (size_t i = 0; i < count; i++) {
        if (i < running)
            pthread_join(recorders[i].thread, NULL);
        cli->failed |= recorders[i].failure.code != 0;
        spool_free(recorders[i].spool);
        free(recorders[i].folder);
    }
    free(recorders);
    close(stop);
    close(done);
    return rc;
}

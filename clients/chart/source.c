/* Sources. Archives are opened anew for each job, so they are as fresh as their files and need no lock. */
#include "source.h"

#include "recording.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STILL_GROWING (130 * METRIC_SECOND)

struct history_option {
    size_t origin;
    const char *path;
    const struct history_option *earlier;
};

static const struct history_option *histories;

int sources_take_history(struct cli *cli, const char *path, struct metric_error *err)
{
    struct history_option *option = metric_arena_alloc(&cli->arena, 1, sizeof *option);

    if (cli->origins.count == 0)
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_DEFAULT});
    *option = (struct history_option){cli->origins.count - 1, path, histories};
    if (cli->origins.items[option->origin].kind == METRIC_ORIGIN_ARCHIVE ||
        (histories && histories->origin == option->origin))
        return metric_fail(err, -EINVAL, "give one after each -h that has a recording");
    histories = option;
    return 0;
}

int sources_take_interval(struct cli *cli, const char *text, struct metric_error *err)
{
    if (metric_interval_parse(text, &cli->window.interval, err) < 0)
        return err->code;
    cli->interval_given = true;
    if (cli->window.interval < METRIC_MILLISECOND || cli->window.interval > METRIC_SECOND * 86400 * 366)
        return metric_fail(err, -ERANGE, "\"%s\" is not from 1ms to 366d", text);
    return 0;
}

static const char *name_of(const struct metric_origin *origin, struct metric_arena *arena)
{
    char machine[256] = "local";

    if (origin->kind == METRIC_ORIGIN_HOST)
        return origin->text;
    if (origin->kind != METRIC_ORIGIN_ARCHIVE) {
        gethostname(machine, sizeof machine - 1);
        return metric_arena_strdup(arena, machine);
    }
    size_t end = strlen(origin->text), start;
    while (end > 1 && origin->text[end - 1] == '/')
        end--;
    for (start = end - (end > 0); start > 0 && origin->text[start - 1] != '/';)
        start--;
    return metric_arena_copy(arena, origin->text + start, end - start);
}

const struct source *sources_find(const struct sources *sources, const char *name)
{
    for (size_t i = 0; i < sources->count; i++)
        if (strcmp(sources->items[i].name, name) == 0)
            return &sources->items[i];
    return NULL;
}

int sources_open(struct sources *sources, struct cli *cli, int64_t keep, struct metric_error *err)
{
    *sources = (struct sources){0, metric_arena_alloc(&cli->arena, cli->origins.count, sizeof *sources->items),
                                follower_new(cli->window.interval, keep)};
    for (; sources->count < cli->origins.count; sources->count++) {
        const struct metric_origin *origin = &cli->origins.items[sources->count];
        struct metric_buffer visible = {0};

        /* A name has to survive the trip to a page and back. */
        metric_buffer_add_visible(&visible, name_of(origin, &cli->arena));
        for (char *at = visible.bytes; at && (at = strstr(at, "\\x"));)
            *at = '_';

        const char *plain = metric_arena_strdup(&cli->arena, metric_buffer_text(&visible)), *name = plain;
        metric_buffer_free(&visible);
        for (unsigned number = 2; sources_find(sources, name); number++)
            name = metric_arena_format(&cli->arena, "%s (%u)", plain, number);

        struct source *source = &sources->items[sources->count];
        *source = (struct source){name, *origin, .derived = cli->derived};
        if (origin->kind == METRIC_ORIGIN_ARCHIVE)
            source->archive = origin->text;
        else
            source->live = follower_add(sources->follower, cli->contexts.items[sources->count]);
    }
    for (; histories; histories = histories->earlier)
        sources->items[histories->origin].archive = histories->path;
    return follower_start(sources->follower, err);
}

void sources_close(struct sources *sources)
{
    follower_free(sources->follower);
    *sources = (struct sources){0};
}

static int open_origin(const struct source *source, const struct metric_origin *origin, struct metric_context **out,
                       struct metric_error *err)
{
    int rc = metric_context_open(out, origin, 0, err);

    if (rc == 0 && source->derived)
        metric_context_derive(*out, source->derived);
    return rc;
}

int source_connect(const struct source *source, struct metric_context **out, struct metric_error *err)
{
    return open_origin(source, &source->origin, out, err);
}

int source_open_archive(const struct source *source, struct metric_context **out, struct metric_error *err)
{
    if (!source->archive)
        return metric_fail(err, -ENODATA, "%s has no recording", source->name);
    return open_origin(source, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, source->archive}, out, err);
}

void reader_open(struct reader *reader, const struct source *source)
{
    struct source_state *state = &reader->state;
    int64_t now = metric_time_now();

    *reader = (struct reader){source, .state.host.heard = true};
    if (source->archive && source_open_archive(source, &reader->archive, &reader->trouble) == 0) {
        const struct metric_about *about = metric_context_about(reader->archive);

        *state =
            (struct source_state){{true, true}, about->first, about->last, llabs(now - about->last) < STILL_GROWING};
        snprintf(state->host.hostname, sizeof state->host.hostname, "%s", about->hostname);
        reader->trouble.code = 0;
    }
    if (!source->live) {
        snprintf(state->host.problem, sizeof state->host.problem, "%s", reader->archive ? "" : reader->trouble.text);
        reader->trouble.code = 0;
        return;
    }
    int64_t interval = followed_interval(source->live);
    state->host = followed_state(source->live);
    state->last = (now - interval / 20) / interval * interval;
    state->first = state->first ? state->first : state->host.first ? state->host.first : state->last;
    state->growing = true;
}

void reader_close(struct reader *reader)
{
    metric_context_close(reader->archive);
    reader->archive = NULL;
}

struct source_state source_state(const struct source *source)
{
    struct reader reader;

    reader_open(&reader, source);
    reader_close(&reader);
    return reader.state;
}

int64_t reader_spacing(struct reader *reader, const struct metric_query *query, int64_t from, int64_t to)
{
    struct followed *live = reader->source->live;

    if (live && (!reader->archive || to > followed_since(live, query) - STILL_GROWING))
        return followed_interval(live);
    return reader->archive ? recording_spacing(reader->archive, query, from, to) : 0;
}

int reader_fill(struct reader *reader, const struct metric_query *query, struct table *table, int64_t deadline,
                struct metric_error *err)
{
    struct followed *live = reader->source->live;
    const struct series_grid *grid = &table->grid;
    int64_t recorded = reader->archive ? metric_context_about(reader->archive)->last : 0;

    if (!live)
        return reader->archive ? recording_read(reader->archive, query, table, METRIC_NEVER, deadline, err) : 0;
    if (followed_want(live, query, false, err) < 0)
        return err->code;

    /* The recording gives the time before memory begins, and memory the rest. */
    int64_t since = followed_since(live, query);
    bool reaches_back = recorded && grid->start < since;
    if (reaches_back && recording_read(reader->archive, query, table, since + METRIC_SECOND / 10, deadline, err) < 0)
        return err->code;
    table->absences.count = reader->state.host.up ? 0 : table->absences.count; /* the host knows better */
    followed_read(live, query, !reaches_back ? 0 : since < recorded ? since : recorded, table);
    return 0;
}

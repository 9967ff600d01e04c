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

    bool follows_archive = cli_names_recording(&cli->origins.items[option->origin]);
    bool is_repeated = histories && histories->origin == option->origin;
    if (follows_archive || is_repeated)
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

    if (cli_names_this_machine(origin)) {
        gethostname(machine, sizeof machine - 1);
        return metric_arena_strdup(arena, machine);
    }
    if (!cli_names_recording(origin))
        return origin->text;

    size_t end = strlen(origin->text);
    while (end > 1 && origin->text[end - 1] == '/')
        end--;

    size_t start = end > 0 ? end - 1 : 0;
    while (start > 0 && origin->text[start - 1] != '/')
        start--;
    return metric_arena_copy(arena, origin->text + start, end - start);
}

const struct chart_source *sources_find(const struct sources *sources, const char *name)
{
    for (size_t i = 0; i < sources->count; i++)
        if (strcmp(sources->items[i].name, name) == 0)
            return &sources->items[i];
    return NULL;
}

/* A name that no source has yet, and that survives the trip to a page and back. */
static const char *unique_name(const struct sources *sources, const char *wanted, struct metric_arena *arena)
{
    struct metric_buffer visible = {0};

    metric_buffer_add_visible(&visible, wanted);
    for (size_t i = 0; i + 1 < visible.length; i++)
        if (visible.bytes[i] == '\\' && visible.bytes[i + 1] == 'x')
            visible.bytes[i] = '_';

    const char *plain = metric_arena_strdup(arena, metric_buffer_text(&visible));
    const char *name = plain;
    for (unsigned number = 2; sources_find(sources, name); number++)
        name = metric_arena_format(arena, "%s (%u)", plain, number);
    metric_buffer_free(&visible);
    return name;
}

int sources_open(struct sources *sources, struct cli *cli, int64_t keep, struct metric_error *err)
{
    *sources = (struct sources){
        .items = metric_arena_alloc(&cli->arena, cli->origins.count, sizeof *sources->items),
        .follower = follower_new(cli->window.interval, keep),
    };
    for (size_t i = 0; i < cli->origins.count; i++) {
        const struct metric_origin *origin = &cli->origins.items[i];
        const char *name = unique_name(sources, name_of(origin, &cli->arena), &cli->arena);
        struct chart_source source = {name, *origin, .derived = cli->derived};

        if (metric_context_about(cli->contexts.items[i])->live)
            source.live = follower_add(sources->follower, cli->contexts.items[i]);
        else
            source.archive = origin->text;
        sources->items[sources->count++] = source;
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

static int open_origin(const struct chart_source *source, const struct metric_origin *origin,
                       struct metric_context **out, struct metric_error *err)
{
    int rc = metric_context_open(out, origin, 0, err);

    if (rc == 0 && source->derived)
        metric_context_derive(*out, source->derived);
    return rc;
}

int source_check_up(const struct chart_source *source, struct metric_error *err)
{
    struct host_state state = source->live ? followed_state(source->live) : (struct host_state){.up = true};

    if (state.heard && !state.up)
        return metric_fail(err, -EHOSTDOWN, "%s is down: %s", source->name, state.problem);
    return 0;
}

int source_connect(const struct chart_source *source, struct metric_context **out, struct metric_error *err)
{
    return open_origin(source, &source->origin, out, err);
}

int source_open_archive(const struct chart_source *source, struct metric_context **out, struct metric_error *err)
{
    if (!source->archive)
        return metric_fail(err, -ENODATA, "%s has no recording", source->name);
    return open_origin(source, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, source->archive}, out, err);
}

int source_keep_sampling(const struct chart_source *source, const struct metric_query *query, struct metric_error *err)
{
    return source->live ? followed_want(source->live, query, true, err) : 0;
}

static struct source_state state_of_archive(const struct metric_about *about)
{
    struct source_state state = {
        .host = {.up = true, .heard = true},
        .first = about->first,
        .last = about->last,
        .earliest = about->earliest,
        .latest = about->latest,
        .growing = llabs(metric_time_now() - about->last) < STILL_GROWING,
    };

    snprintf(state.host.hostname, sizeof state.host.hostname, "%s", about->hostname);
    return state;
}

/* `state` is that of the host's recording, if it has one. */
static void add_live_state(struct source_state *state, struct followed *live)
{
    int64_t interval = followed_interval(live);

    state->host = followed_state(live);
    state->last =
        (metric_time_now() - interval / 20) / interval * interval; /* the last tick that has had time to come */
    if (!state->first)
        state->first = state->host.first ? state->host.first : state->last;
    if (!state->earliest)
        state->earliest = state->first;
    state->latest = state->last;
    state->growing = true;
}

void reader_open(struct open_source *reader, const struct chart_source *source)
{
    struct source_state *state = &reader->state;

    *reader = (struct open_source){source, .state.host.heard = true};
    if (source->archive && source_open_archive(source, &reader->archive, &reader->trouble) == 0) {
        *state = state_of_archive(metric_context_about(reader->archive));
        reader->trouble.code = 0;
    }
    if (source->live) {
        add_live_state(state, source->live);
    } else if (!reader->archive) {
        snprintf(state->host.problem, sizeof state->host.problem, "%s", reader->trouble.text);
        reader->trouble.code = 0;
    }
}

void reader_close(struct open_source *reader)
{
    metric_context_close(reader->archive);
    reader->archive = NULL;
}

struct source_state source_state(const struct chart_source *source)
{
    struct open_source reader;

    reader_open(&reader, source);
    reader_close(&reader);
    return reader.state;
}

int source_resolve(const struct chart_source *source, const struct metric_window_options *options,
                   struct metric_window *window, struct metric_error *err)
{
    struct source_state state = source_state(source);
    struct metric_about about = {
        .first = state.first, .last = state.last, .earliest = state.earliest, .latest = state.latest};

    *window = (struct metric_window){0};
    if (!state.last)
        return metric_fail(err, -ENODATA, "%s holds no samples", source->name);
    return metric_window_resolve_in(window, options, &about, err);
}

int64_t reader_spacing(struct open_source *reader, const struct metric_query *query, int64_t from, int64_t to)
{
    struct followed *live = reader->source->live;

    if (live && (!reader->archive || to > followed_since(live, query) - STILL_GROWING))
        return followed_interval(live);
    return reader->archive ? recording_spacing(reader->archive, query, from, to) : 0;
}

int reader_fill(struct open_source *reader, const struct metric_query *query, struct chart_table *table,
                int64_t deadline, struct metric_error *err)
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
    if (!recorded || grid->start >= since) {
        followed_read(live, query, 0, table);
        return 0;
    }
    if (recording_read(reader->archive, query, table, since + METRIC_SECOND / 10, deadline, err) < 0)
        return err->code;
    if (reader->state.host.up && !table->is_second_reading) /* the host knows better */
        table_clear_absences(table);
    followed_read(live, query, since < recorded ? since : recorded, table);
    return 0;
}

/* prolong-archive INPUT SECONDS FOLDER [PCP_BASE] makes a long archive at one second out of a short one.
 *
 * It splices minutes of the input at random. Counters go on rising, by the input's own increases, times a factor that
 * differs from minute to minute. So no stretch repeats another, yet metrics move together as they really did. */
#include "pcp_writer.h"

#include <metric/archive.h>
#include <stdio.h>
#include <stdlib.h>

enum { STRETCH = 60, MOST_INSTANCES = 4096 };

static METRIC_VECTOR(struct metric_sample *) rows;
static struct metric_error err;

static void check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "prolong-archive: %s\n", err.text);
        exit(1);
    }
}

/* Keeps the records of the widest group. */
static void load(struct metric_context *input)
{
    struct metric_query query = {1, &(struct metric_selector){""}, METRIC_QUERY_HELP};
    struct metric_stream *stream;
    struct metric_sample *sample;

    check(
        metric_stream_open(&stream, input, &query, &(struct metric_window){.replay = METRIC_REPLAY_AS_WRITTEN}, &err));
    while (metric_stream_next(stream, &sample, &err) == 0) {
        while (rows.count && sample->count > rows.items[0]->count)
            metric_sample_unref(rows.items[--rows.count]);
        if (!rows.count || sample->count == rows.items[0]->count)
            METRIC_PUSH(rows, sample);
        else
            metric_sample_unref(sample);
    }
    metric_stream_close(stream);
    check(rows.count > 2 * (size_t)STRETCH ? 0 : metric_fail(&err, -1, "the input is too short"));
}

static void carry_on(struct metric_result *result, const struct metric_result *before, union metric_datum *totals,
                     uint64_t factor, struct metric_arena *arena)
{
    enum metric_type type = result->desc->type;
    bool real = type == METRIC_FLOAT || type == METRIC_DOUBLE;

    result->values = (void *)metric_arena_copy(arena, result->values, result->count * sizeof *result->values);
    for (size_t i = 0; i < result->count && i < MOST_INSTANCES; i++) {
        union metric_datum now = result->values[i].datum,
                           was = before->count == result->count ? before->values[i].datum : now;

        if (!totals[i].u)
            totals[i] = was;
        if (real && now.d > was.d)
            totals[i].d += (now.d - was.d) * (double)factor;
        else if (!real && now.u > was.u)
            totals[i].u = (totals[i].u + (now.u - was.u) * factor) & (type == METRIC_U32   ? UINT32_MAX
                                                                      : type == METRIC_I32 ? INT32_MAX
                                                                                           : UINT64_MAX);
        result->values[i].datum = totals[i];
    }
}

static struct metric_sample *vary(size_t row, uint64_t factor, union metric_datum **totals)
{
    struct metric_sample *sample = metric_sample_new(rows.items[0]->catalog);

    for (size_t i = 0; i < sample->count; i++) {
        struct metric_result *result = &sample->results[i];

        *result = rows.items[row]->results[i];
        result->instances = NULL; /* the rows outlive it */
        if (result->desc->semantics != METRIC_COUNTER || !result->count)
            continue;
        totals[i] = totals[i] ? totals[i] : metric_alloc(MOST_INSTANCES, sizeof *totals[i]);
        carry_on(result, &rows.items[row - 1]->results[i], totals[i], factor, &sample->arena);
    }
    return sample;
}

int main(int argc, char **argv)
{
    struct metric_context *input;
    struct metric_writer *writer;

    check(argc >= 4 ? 0 : metric_fail(&err, -1, "usage: INPUT SECONDS FOLDER [PCP_BASE]"));
    check(metric_context_open(&input, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, argv[1]}, 0, &err));
    load(input);
    check(metric_writer_open(&writer, argv[3], &(struct metric_writer_options){METRIC_WRITER_NEW | METRIC_WRITER_BULK},
                             &err));

    int64_t start = rows.items[0]->time / METRIC_SECOND * METRIC_SECOND, seconds = strtoll(argv[2], NULL, 10);
    union metric_datum **totals = metric_alloc(rows.items[0]->count, sizeof *totals);
    size_t first = 0;
    uint64_t factor = 1;
    if (argc > 4)
        pcp_writer_open(argv[4], rows.items, rows.count, start);
    srand48(1);
    for (int64_t second = 0; second < seconds; second++) {
        if (second % STRETCH == 0) {
            first = 1 + (size_t)lrand48() % (rows.count - STRETCH);
            factor = 1 + (uint64_t)lrand48() % 3;
        }

        struct metric_sample *sample = vary(first + (size_t)(second % STRETCH), factor, totals);
        sample->time = start + second * METRIC_SECOND + (second ? lrand48() % 3000 * 1000 : 0);
        check(metric_writer_add(writer, metric_context_about(input), sample, &err));
        if (argc > 4)
            pcp_writer_add(sample);
        metric_sample_unref(sample);
    }
    if (argc > 4)
        pcp_writer_close();
    check(metric_writer_close(writer, &err));
    _Exit(0);
}

/* Merging by time. The output has a gap wherever no input is recording. */
#include "extract.h"

#include <errno.h>
#include <stdlib.h>

struct input {
    struct metric_context *context;
    struct metric_stream *stream;
    struct metric_sample *next; /* NULL at its end */
    bool recording;
    uint64_t hidden_gaps; /* its own, during which another input was recording */
};

static int advance(struct input *input, struct metric_error *err)
{
    int rc = metric_stream_next(input->stream, &input->next, err);

    if (rc != 0)
        input->next = NULL;
    return rc == METRIC_EEND ? 0 : rc;
}

static bool any_recording(const struct input *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (inputs[i].recording)
            return true;
    return false;
}

/* With only the results that `keeps` takes, and their epochs moved on by `shift`. */
static struct metric_sample *adapt(const struct metric_sample *sample, bool (*keeps)(const struct metric_result *),
                                   uint64_t shift)
{
    struct metric_catalog *catalog = keeps ? metric_catalog_new(sample->count) : metric_catalog_ref(sample->catalog);
    size_t count = 0;

    for (size_t i = 0; keeps && i < sample->count; i++)
        if (keeps(&sample->results[i]))
            catalog->descs[count++] = metric_desc_copy(sample->results[i].desc, &catalog->arena);
    if (keeps)
        catalog->count = count;

    struct metric_sample *adapted = metric_sample_derive(sample, catalog);
    for (size_t i = 0, at = 0; i < sample->count; i++)
        if (!keeps || keeps(&sample->results[i])) {
            adapted->results[at] = sample->results[i];
            adapted->results[at].epoch += shift;
            metric_instances_ref(adapted->results[at].instances);
            adapted->results[at].desc = &catalog->descs[at];
            at++;
        }
    metric_catalog_unref(catalog);
    return adapted;
}

static bool is_lasting(const struct metric_result *result)
{
    return result->desc->semantics == METRIC_DISCRETE && result->count;
}

/* What was recorded once, before the cut, is still true after it: the number of processors, say. */
static int carry_over(struct extract *extract, const struct input *input, struct metric_error *err)
{
    struct metric_sample *before;
    int64_t start = extract->cli->window.start;

    if (start <= metric_context_about(input->context)->first || !input->next)
        return 0;
    if (metric_context_fetch(input->context, &extract->query, start, &before, err) < 0)
        return err->code;

    struct metric_sample *lasting = adapt(before, is_lasting, 0);
    int rc =
        lasting->count ? metric_writer_add(extract->writer, metric_context_about(input->context), lasting, err) : 0;
    metric_sample_unref(lasting);
    metric_sample_unref(before);
    return rc;
}

static bool same_series(const struct metric_result *a, const struct metric_result *b)
{
    if (strcmp(a->desc->name, b->desc->name) != 0 || a->count != b->count || !a->desc->indom != !b->desc->indom)
        return false;
    for (size_t i = 0; a->desc->indom && i < a->count; i++)
        if (a->values[i].instance->id != b->values[i].instance->id)
            return false;
    return true;
}

/* Two copies of one recording, such as overlapping backups, give each record twice. */
static bool is_repeat(const struct metric_sample *a, const struct metric_sample *b)
{
    if (!a || a->time != b->time || a->count != b->count || a->error != b->error)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!same_series(&a->results[i], &b->results[i]))
            return false;
    return true;
}

static int copy_next(struct extract *extract, struct input *inputs, size_t count, struct input *input,
                     struct metric_error *err)
{
    const struct metric_about *about = metric_context_about(input->context);
    struct metric_sample *sample = input->next;
    int rc = 0;

    for (struct input *other = inputs; rc == 0 && other < inputs + count; other++)
        if (other == input || is_repeat(other->next, sample)) {
            if (other != input)
                metric_sample_unref(other->next);
            rc = advance(other, err);
            other->recording = other->next && !sample->error;
        }

    bool covered = any_recording(inputs, count);
    if (sample->error && covered) {
        input->hidden_gaps++;
    } else if (rc == 0) {
        /* A new epoch keeps rates from crossing a gap that the output does not show. */
        struct metric_sample *copy =
            input->hidden_gaps ? adapt(sample, NULL, input->hidden_gaps) : metric_sample_ref(sample);
        rc = extract_put(extract, about, copy, err);
        metric_sample_unref(copy);
    }
    extract->gap_due = covered || sample->error ? 0 : sample->time + METRIC_MILLISECOND;
    metric_sample_unref(sample);
    return rc;
}

static int copy_all(struct extract *extract, struct input *inputs, size_t count, struct metric_error *err)
{
    struct progress progress = {extract->cli, extract->cli->window.start, extract->cli->window.end};
    int rc = 0;

    while (rc == 0) {
        struct input *first = NULL;

        for (struct input *input = inputs; input < inputs + count; input++)
            if (input->next && (!first || input->next->time < first->next->time))
                first = input;
        if (!first)
            break;
        progress_show(&progress, first->next->time);
        if (extract->gap_due) {
            int64_t time = extract->gap_due < first->next->time ? extract->gap_due : first->next->time;
            struct metric_sample *gap =
                metric_sample_gap(NULL, time, &(struct metric_error){-ENODATA, "nothing was recorded"});

            rc = extract_put(extract, NULL, gap, err);
            metric_sample_unref(gap);
        }
        if (rc == 0)
            rc = copy_next(extract, inputs, count, first, err);
    }
    progress_hide(&progress);
    return rc;
}

int extract_merge(struct extract *extract, struct metric_error *err)
{
    size_t count = extract->cli->contexts.count;
    struct input *inputs = metric_alloc(count, sizeof *inputs);
    struct metric_window window = extract->cli->window;
    struct metric_error flushing;
    int rc = 0;

    window.replay = METRIC_REPLAY_AS_WRITTEN;
    for (struct input *input = inputs; rc == 0 && input < inputs + count; input++) {
        input->context = extract->cli->contexts.items[input - inputs];
        rc = metric_stream_open(&input->stream, input->context, &extract->query, &window, err);
        if (rc == 0)
            rc = advance(input, err);
        if (rc == 0)
            rc = carry_over(extract, input, err);
    }
    if (rc == 0)
        rc = copy_all(extract, inputs, count, err);

    int flushed = extract_flush(extract, &flushing);
    if (rc == 0 && flushed < 0 && flushed != METRIC_EEND) {
        *err = flushing;
        rc = flushed;
    }
    for (size_t i = 0; i < count; i++) {
        metric_sample_unref(inputs[i].next);
        metric_stream_close(inputs[i].stream);
    }
    free(inputs);
    free(extract->groups.items);
    return rc == METRIC_EEND ? 0 : rc;
}

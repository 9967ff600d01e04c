/* Checking, before any is watched, that the metrics and their instances exist. */
#include "pmval.h"

#include <errno.h>

static int check_instances(const struct metric_selector *selector, const struct metric_result *result, bool live,
                           struct metric_error *err)
{
    if (selector->instance_count && !result->desc->indom)
        return metric_fail(err, METRIC_EINSTANCE, "%s has no instances", selector->name);
    /* In an archive, an instance may be yet to come. */
    for (size_t i = 0; i < selector->instance_count && live && !result->error; i++) {
        bool known = false;

        for (size_t j = 0; result->instances && j < result->instances->count; j++)
            known = known || metric_instance_matches(&result->instances->items[j], selector->instances[i]);
        if (!known)
            return metric_fail(err, METRIC_EINSTANCE, "%s has no instance \"%s\"; pmprobe -I lists them",
                               selector->name, selector->instances[i]);
    }
    return 0;
}

static int check_watched(struct pmval *pmval, struct watched *watched, const struct metric_result *result,
                         struct metric_error *err)
{
    struct metric_context *context = pmval->cli->contexts.items[watched->source];
    const struct metric_selector *selector = &pmval->query.selectors[watched->selector];

    if (cli_check_single(context, selector->name, result, err) < 0 || !result ||
        check_instances(selector, result, metric_context_about(context)->live, err) < 0)
        return err->code;
    watched->desc = metric_desc_copy(result->desc, &pmval->cli->arena);
    return 0;
}

static int check_in_turn(struct pmval *pmval, struct metric_error *err)
{
    int rc = 0;

    for (size_t i = 0; i < pmval->watched.count && rc == 0; i++) {
        struct watched *watched = &pmval->watched.items[i];
        const struct metric_query query = {1, &pmval->query.selectors[watched->selector]};
        struct metric_sample *sample;

        if (metric_context_fetch(pmval->cli->contexts.items[watched->source], &query, 0, &sample, err) < 0)
            return err->code;
        rc = check_watched(pmval, watched, result_of(sample, 0), err);
        metric_sample_unref(sample);
    }
    return rc;
}

/* A host that is down or frozen stops no other, and is watched for its return. */
static int check_round(struct pmval *pmval, const struct metric_round *round, struct metric_error *err)
{
    bool all_refused = true;

    for (size_t i = 0; i < pmval->watched.count; i++) {
        struct watched *watched = &pmval->watched.items[i];
        const struct metric_sample *sample = round->readings[watched->source].raw;

        watched->desc.name = pmval->query.selectors[watched->selector].name;
        if (!sample->error && check_watched(pmval, watched, result_of(sample, watched->selector), err) < 0)
            return err->code;
        all_refused = all_refused && sample->error && sample->error != METRIC_ETIMEOUT;
    }
    return all_refused ? metric_fail(err, -EHOSTDOWN, "none of the hosts answered: %s", round->readings->raw->message)
                       : 0;
}

int check_metrics(struct pmval *pmval, struct metric_error *err)
{
    const struct cli *cli = pmval->cli;
    const struct metric_round *round;
    struct metric_sampler *sampler = NULL;

    if (cli->contexts.count == 1 || !metric_context_about(cli->contexts.items[0])->live)
        return check_in_turn(pmval, err);
    int rc = metric_sampler_open(&sampler, cli->contexts.items, cli->contexts.count, &pmval->query,
                                 &(struct metric_window){0}, METRIC_RAW, err);
    if (rc == 0 && (rc = metric_sampler_next(sampler, -1, &round, err)) == 0)
        rc = check_round(pmval, round, err);
    metric_sampler_close(sampler);
    return rc;
}

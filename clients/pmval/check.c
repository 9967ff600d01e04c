/* Checking, before any is watched, that the metrics and their instances exist. */
#include "pmval.h"

#include <errno.h>

static int check_watched(struct pmval *pmval, struct watched *watched, const struct metric_result *result,
                         struct metric_error *err)
{
    struct metric_context *context = pmval->cli->contexts.items[watched->source];

    if (cli_check_single(context, pmval->query.selectors[watched->selector].name, result, err) < 0 || !result)
        return err->code;
    watched->desc = metric_desc_copy(result->desc, &pmval->cli->arena);
    return 0;
}

static int check_one_by_one(struct pmval *pmval, struct metric_error *err)
{
    int rc = 0;

    for (size_t i = 0; i < pmval->watched.count && rc == 0; i++) {
        struct watched *watched = &pmval->watched.items[i];
        const struct metric_query query = {1, &pmval->query.selectors[watched->selector]};
        struct metric_sample *sample;

        if (cli_describe(pmval->cli->contexts.items[watched->source], &query, &sample, err) < 0)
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
        if (!sample->error || sample->error == METRIC_ETIMEOUT)
            all_refused = false;
    }
    if (all_refused)
        return metric_fail(err, -EHOSTDOWN, "none of the hosts answered: %s", round->readings->raw->message);
    return 0;
}

/* One round of a sampler asks all the hosts at once, and does not wait long for any. */
static int check_together(struct pmval *pmval, struct metric_error *err)
{
    const struct cli *cli = pmval->cli;
    const struct metric_window once = {0};
    const struct metric_round *round;
    struct metric_sampler *sampler = NULL;
    int rc =
        metric_sampler_open(&sampler, cli->contexts.items, cli->contexts.count, &pmval->query, &once, METRIC_RAW, err);

    if (rc == 0)
        rc = metric_sampler_next(sampler, -1, &round, err);
    if (rc == 0)
        rc = check_round(pmval, round, err);
    metric_sampler_close(sampler);
    return rc;
}

static int check_instances(const struct pmval *pmval, struct metric_error *err)
{
    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct watched *watched = &pmval->watched.items[i];
        const struct metric_query query = {1, &pmval->query.selectors[watched->selector]};
        bool has_answered = watched->desc.type != METRIC_NO_TYPE;

        if (has_answered &&
            cli_check_instances(pmval->cli, &pmval->cli->contexts.items[watched->source], 1, &query, err) < 0)
            return err->code;
    }
    return 0;
}

int check_metrics(struct pmval *pmval, struct metric_error *err)
{
    bool some_may_be_down = pmval->cli->contexts.count > 1 && !cli_has_history(pmval->cli);
    int rc = some_may_be_down ? check_together(pmval, err) : check_one_by_one(pmval, err);

    return rc < 0 ? rc : check_instances(pmval, err);
}

/* Running rules: a sampler for each interval, and their rounds in order of time. */
#include "group.h"

#include <stdlib.h>

static int start_group(struct metric_rules *rules, int64_t interval, struct metric_error *err)
{
    struct group *group = group_new(rules, interval);
    struct metric_window window = rules->window;
    int64_t now = metric_time_now();

    METRIC_PUSH(rules->groups, group);
    group_warn_of_idle(group);
    window.interval = interval;
    if (group->source_count)
        return metric_sampler_open(&group->sampler, group->contexts, group->source_count, &group->query, &window,
                                   METRIC_RAW, err);
    group->time = window.start ? window.start : metric_context_about(rules->hosts.items->context)->first;
    group->time = rules->live && group->time < now ? now : group->time;
    group->due = metric_time_monotonic() + group->time - now;
    return 0;
}

static void inherit(struct metric_rules *rules, struct metric_rules *previous)
{
    rules->status.true_count = previous->status.true_count;
    rules->status.false_count = previous->status.false_count;
    rules->status.unknown_count = previous->status.unknown_count;
    rules->status.last_time = previous->status.last_time;
    for (size_t i = 0; i < rules->statements.count; i++)
        for (size_t j = 0; j < previous->statements.count; j++) {
            struct statement *heir = &rules->statements.items[i], *old = &previous->statements.items[j];

            for (size_t k = 0;
                 heir->key == old->key && rules->setup.host_count == previous->setup.host_count && k < heir->count; k++)
                clause_inherit(&heir->clauses[k], &old->clauses[k]);
        }
}

int rules_start(struct metric_rules *rules, const struct metric_window *window, struct metric_rules *previous,
                struct metric_error *err)
{
    rules->window = *window;
    for (size_t i = 0; i < rules->statements.count; i++) {
        int64_t interval = rules->statements.items[i].interval;
        size_t at = 0;

        while (at < rules->groups.count && rules->groups.items[at]->interval != interval)
            at++;
        if (at == rules->groups.count && start_group(rules, interval, err) < 0)
            return err->code;
    }
    if (previous)
        inherit(rules, previous);
    return 0;
}

static void poll_clock(struct group *group, int64_t *deadline)
{
    const struct metric_rules *rules = group->rules;
    int64_t last = rules->live ? METRIC_NEVER : metric_context_about(rules->hosts.items->context)->last;

    group->ended = group->time > (rules->window.end ? rules->window.end : last) ||
                   (rules->window.samples && group->rounds == rules->window.samples);
    group->ready = !group->ended && (!rules->live || metric_time_monotonic() >= group->due);
    if (group->ready && rules->live)
        group->time = metric_time_now();
    if (!group->ended && !group->ready && group->due < *deadline)
        *deadline = group->due;
}

static int poll_group(struct group *group, int64_t *deadline, struct metric_error *err)
{
    if (group->ready || group->ended)
        return 0;
    if (!group->sampler) {
        poll_clock(group, deadline);
        return 0;
    }
    int rc = metric_sampler_poll(group->sampler, deadline, &group->round, err);
    group->ready = rc == 0;
    group->ended = rc == METRIC_EEND;
    if (group->ended && !group->rules->live)
        group_warn_of_undecided(group);
    for (size_t i = group->ready ? group->round->count : 0; i-- > 0;)
        if (i + 1 == group->round->count || !group->round->readings[i].raw->error)
            group->time = group->round->readings[i].raw->time;
    return rc == METRIC_EEND || rc == METRIC_EAGAIN ? 0 : rc;
}

static void note_reach(struct metric_rules *rules, struct rules_host *host, const struct metric_sample *sample)
{
    if (!rules->live || host->down == (sample->error != 0))
        return;
    host->down = sample->error != 0;
    if (host->down)
        rules_report(rules, "%s; the rules are unknown there until it answers", sample->message);
    else
        rules_report(rules, "%s is answering", metric_context_about(host->context)->origin);
}

/* Returns whether any descriptors have changed. */
static bool take_round(struct group *group)
{
    bool changed = false;

    for (size_t i = 0; i < group->source_count; i++) {
        const struct metric_sample *sample = group->round->readings[i].raw;
        const struct group_source *source = &group->sources[i];
        struct expr_host *host = &group->hosts[source->host];

        note_reach(group->rules, &group->rules->hosts.items[source->host], sample);
        host->gap = sample->error != 0;
        host->clock = sample->monotonic;
        changed |= !host->gap && group_describe(group, i, sample->catalog);
        for (size_t slot = 0; slot < group->query.count; slot++)
            host->results[slot] = host->gap || !host->descs[slot] ? NULL : &sample->results[source->indexes[slot]];
    }
    return changed;
}

static void evaluate(struct group *group)
{
    struct metric_rules *rules = group->rules;
    struct moment moment = {
        rules,
        {true, group->hosts, group->time, rules->live ? metric_time_monotonic() : group->time, group->interval},
        rules->live ? group->interval / 20 : 0,
        group->source_count == 1  ? group->sources->host
        : rules->hosts.count == 1 ? 0
                                  : EXPR_NONE};

    moment.env.round = group->rounds + 1;
    if (take_round(group) || group->rounds == 0) {
        group_check(group, false, NULL);
        group_share_numbers(group);
    }
    for (size_t i = 0; i < group->statements.count; i++) {
        struct statement *statement = group->statements.items[i];

        for (size_t j = 0; j < statement->count; j++)
            if (statement->clauses[j].checked)
                metricd_expr_evaluate(statement->clauses[j].tree, &moment.env);
        if (statement->is_rule)
            statement_judge(&moment, statement);
    }
    group_watch_values(group);
    if (group->rounds == 1) /* an archive often has no values yet at the first */
        group_warn_of_patterns(group);
    for (size_t i = 0; rules->setup.show && i < group->statements.count; i++)
        statement_show(&moment, group->statements.items[i], i + 1 == group->statements.count);

    rules->status.last_time = group->time;
    group->rounds++;
    group->ready = false;
    group->time += group->interval;
    group->due = moment.env.clock - group->due > group->interval ? moment.env.clock + group->interval
                                                                 : group->due + group->interval;
}

static int wait_for_hosts(const struct metric_rules *rules, int fd, int64_t deadline)
{
    struct metric_context **contexts = metric_alloc(rules->hosts.count, sizeof *contexts);

    for (size_t i = 0; i < rules->hosts.count; i++)
        contexts[i] = rules->hosts.items[i].context;
    int readable = metric_context_wait(contexts, rules->hosts.count, fd, deadline);
    free(contexts);
    return readable;
}

int rules_step(struct metric_rules *rules, int fd, struct metric_error *err)
{
    bool in_order = !rules->live && !(rules->window.flags & (METRIC_FOLLOW | METRIC_PACED));

    /* The descriptor is heard even if rounds come faster than they can be evaluated. */
    for (int64_t deadline = 0;;) {
        struct group *next = NULL;
        size_t awaited = 0;

        if ((deadline || fd >= 0) && wait_for_hosts(rules, fd, deadline))
            return metric_fail(err, METRIC_EAGAIN, "%s", metric_strerror(METRIC_EAGAIN));
        deadline = METRIC_NEVER;
        for (size_t i = 0; i < rules->groups.count; i++) {
            struct group *group = rules->groups.items[i];

            if (poll_group(group, &deadline, err) < 0)
                return err->code;
            awaited += !group->ready && !group->ended;
            next = group->ready && (!next || group->time < next->time) ? group : next;
        }
        if (next && !(in_order && awaited)) {
            evaluate(next);
            return 0;
        }
        if (!awaited)
            return metric_fail(err, METRIC_EEND, "%s", metric_strerror(METRIC_EEND));
    }
}

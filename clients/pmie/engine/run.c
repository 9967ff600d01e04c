/* Running rules. Each group has a sampler of its own, and a step evaluates the group whose round is the earliest.
 *
 * On an archive, a step waits until every group has a round or has ended, so that they come in order of time. Live, it
 * takes what is ready. A group that names no metric has no sampler, and makes its rounds by the clock. */
#include "group.h"

#include <stdlib.h>

static const struct metric_about *first_host_of(const struct metric_rules *rules)
{
    return metric_context_about(rules->hosts.items[0].context);
}

static int start_group(struct rule_group *group, struct metric_error *err)
{
    const struct metric_rules *rules = group->rules;
    struct metric_window window = rules->window;
    int64_t now = metric_time_now();

    group_warn_of_idle(group);
    window.interval = group->interval;
    if (group->source_count)
        return metric_sampler_open(&group->sampler, group->contexts, group->source_count, &group->query, &window,
                                   METRIC_RAW, err);
    group->time = window.start ? window.start : first_host_of(rules)->first;
    if (rules->live && group->time < now)
        group->time = now;
    group->due = metric_time_monotonic() + group->time - now;
    return 0;
}

static struct rule_group *group_for(struct metric_rules *rules, int64_t interval)
{
    for (size_t i = rules->groups.count; i-- > 0;)
        if (rules->groups.items[i]->interval == interval)
            return rules->groups.items[i];

    struct rule_group *group = group_new(rules, interval);
    METRIC_PUSH(rules->groups, group);
    return group;
}

static void inherit(struct metric_rules *rules, struct metric_rules *previous)
{
    rules->status.true_count = previous->status.true_count;
    rules->status.false_count = previous->status.false_count;
    rules->status.unknown_count = previous->status.unknown_count;
    rules->status.last_time = previous->status.last_time;
    if (rules->setup.host_count != previous->setup.host_count)
        return;
    for (size_t i = 0; i < rules->statements.count; i++) {
        struct statement *heir = &rules->statements.items[i];
        struct statement *old = rules_find_same(previous, heir);

        for (size_t j = 0; old && j < heir->count; j++)
            clause_inherit(&heir->clauses[j], &old->clauses[j]);
    }
}

int rules_start(struct metric_rules *rules, const struct metric_window *window, struct metric_rules *previous,
                struct metric_error *err)
{
    rules->window = *window;
    for (size_t i = 0; i < rules->statements.count; i++) {
        struct statement *statement = &rules->statements.items[i];

        group_add(group_for(rules, statement->interval), statement);
    }
    for (size_t i = 0; i < rules->groups.count; i++)
        group_prepare(rules->groups.items[i]);
    for (size_t i = 0; i < rules->groups.count; i++)
        if (start_group(rules->groups.items[i], err) < 0)
            return err->code;
    if (previous)
        inherit(rules, previous);
    return 0;
}

static bool is_past_window(const struct rule_group *group)
{
    const struct metric_rules *rules = group->rules;

    if (rules->window.samples && group->rounds == rules->window.samples)
        return true;
    if (rules->window.end)
        return group->time > rules->window.end;
    return !rules->live && group->time > first_host_of(rules)->last;
}

static void poll_clock(struct rule_group *group, int64_t *deadline)
{
    if (is_past_window(group)) {
        group->ended = true;
    } else if (!group->rules->live) {
        group->ready = true;
    } else if (metric_time_monotonic() >= group->due) {
        group->ready = true;
        group->time = metric_time_now();
    } else if (group->due < *deadline) {
        *deadline = group->due;
    }
}

/* That of the first host that answered; or if none did, of the last one's gap. */
static int64_t time_of_round(const struct metric_round *round)
{
    size_t i = 0;

    while (i + 1 < round->count && round->readings[i].raw->error)
        i++;
    return round->readings[i].raw->time;
}

/* Makes the group ready or ended if it can, and else lowers the deadline to when it must be asked again. */
static int poll_group(struct rule_group *group, int64_t *deadline, struct metric_error *err)
{
    if (group->ready || group->ended)
        return 0;
    if (!group->sampler) {
        poll_clock(group, deadline);
        return 0;
    }

    int rc = metric_sampler_poll(group->sampler, deadline, &group->round, err);
    if (rc == 0) {
        group->ready = true;
        group->time = time_of_round(group->round);
    } else if (rc == METRIC_EEND) {
        group->ended = true;
        group_conclude_instances(group);
        if (!group->rules->live)
            group_warn_of_undecided(group);
    } else if (rc != METRIC_EAGAIN) {
        return rc;
    }
    return 0;
}

static void report_if_lost_or_back(struct metric_rules *rules, struct rules_host *host,
                                   const struct metric_sample *sample)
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
static bool take_round(struct rule_group *group)
{
    bool changed = false;

    for (size_t i = 0; i < group->source_count; i++) {
        const struct metric_sample *sample = group->round->readings[i].raw;

        report_if_lost_or_back(group->rules, &group->rules->hosts.items[group->sources[i].host], sample);
        if (group_take_sample(group, i, sample))
            changed = true;
    }
    return changed;
}

static struct evaluation begin_evaluation(const struct rule_group *group)
{
    struct metric_rules *rules = group->rules;
    struct evaluation evaluation = {
        .rules = rules,
        .env = {.rules = true,
                .hosts = group->hosts,
                .time = group->time,
                .clock = group->time,
                .interval = group->interval,
                .round = group->rounds + 1},
        .only_host = EXPR_NONE,
    };

    if (rules->live) {
        evaluation.env.clock = metric_time_monotonic();
        evaluation.slack = group->interval / 20;
    }
    if (group->source_count == 1)
        evaluation.only_host = group->sources[0].host;
    else if (rules->hosts.count == 1)
        evaluation.only_host = 0;
    return evaluation;
}

static void end_round(struct rule_group *group, int64_t clock)
{
    group->rules->status.last_time = group->time;
    group->rounds++;
    group->ready = false;
    group->time += group->interval;
    /* Rounds that were missed are not made up for. */
    if (clock - group->due > group->interval)
        group->due = clock;
    group->due += group->interval;
}

static void evaluate(struct rule_group *group)
{
    const struct evaluation evaluation = begin_evaluation(group);

    if (take_round(group) || group->rounds == 0) {
        group_check(group, false, NULL);
        group_share_numbers(group);
    }
    for (size_t i = 0; i < group->statements.count; i++) {
        struct statement *statement = group->statements.items[i];

        for (size_t j = 0; j < statement->count; j++)
            if (statement->clauses[j].checked)
                metricd_expr_evaluate(statement->clauses[j].tree, &evaluation.env);
        if (statement->is_rule)
            statement_judge(&evaluation, statement);
    }
    group_watch_values(group);
    if (group->rounds == 1) /* an archive often has no values yet at the first */
        group_warn_of_patterns(group);
    for (size_t i = 0; group->rules->setup.show && i < group->statements.count; i++)
        statement_show(&evaluation, group->statements.items[i], i + 1 == group->statements.count);
    end_round(group, evaluation.env.clock);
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
        struct rule_group *next = NULL;
        size_t awaited = 0;

        if ((deadline || fd >= 0) && wait_for_hosts(rules, fd, deadline))
            return metric_fail(err, METRIC_EAGAIN, "%s", metric_strerror(METRIC_EAGAIN));
        deadline = METRIC_NEVER;
        for (size_t i = 0; i < rules->groups.count; i++) {
            struct rule_group *group = rules->groups.items[i];

            if (poll_group(group, &deadline, err) < 0)
                return err->code;
            if (!group->ready && !group->ended)
                awaited++;
            if (group->ready && (!next || group->time < next->time))
                next = group;
        }
        if (next && !(in_order && awaited)) {
            evaluate(next);
            return 0;
        }
        if (!awaited)
            return metric_fail(err, METRIC_EEND, "%s", metric_strerror(METRIC_EEND));
    }
}

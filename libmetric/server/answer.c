/* Fetches, ticks and stores on their way back to the client. */
#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

static void on_ready(void *owner)
{
    struct pending_answer *answer = owner;
    struct set *set = answer->set;

    answer->ready = true;
    answers_send(set);
    session_flush(set->session);
}

static struct pending_answer *answer_new(struct set *set, uint32_t id, bool is_tick)
{
    struct pending_answer *answer = metric_alloc(1, sizeof *answer);

    *answer = (struct pending_answer){.set = set, .id = id, .is_tick = is_tick};
    DL_APPEND(set->answers, answer);
    if (is_tick)
        set->open_ticks++;
    else
        set->session->open_requests++;
    return answer;
}

static void free_first(struct set *set)
{
    struct pending_answer *answer = set->answers;

    DL_DELETE(set->answers, answer);
    if (answer->is_tick)
        set->open_ticks--;
    else
        set->session->open_requests--;
    fetch_free(answer->fetch);
    free(answer);
}

int answer_fetch(struct set *set, uint32_t id, bool is_tick, struct metric_error *err)
{
    if (set_replan(set, err) < 0)
        return err->code;
    struct pending_answer *answer = answer_new(set, id, is_tick);
    answer->fetch = fetch_start(set->session->server->host, set->plan, on_ready, answer);
    return 0;
}

void answer_store(struct client_session *session, uint32_t id, struct agent_row *row, const char *instance,
                  const char *value)
{
    if (!session->stores) {
        session->stores = metric_alloc(1, sizeof *session->stores);
        session->stores->session = session;
    }
    struct pending_answer *answer = answer_new(session->stores, id, false);
    answer->fetch = fetch_start_store(session->server->host, row, instance, value, on_ready, answer);
}

static void send_sample(struct set *set, const struct pending_answer *answer)
{
    struct metric_arena arena = {0};
    struct fetch_outcome outcome = fetch_outcome(answer->fetch, &set->history, answer->is_tick ? set->interval : 0);
    struct wire_sample sample = {
        .time = outcome.time,
        .monotonic = outcome.monotonic,
        .duration = (uint64_t)outcome.duration,
        .layout = set_announce(set, outcome.plan, &arena),
        .results = outcome.results,
        .memory = &set->memory,
    };

    filter_outcome(set, answer->fetch, &outcome, &arena);
    set->session->server->counts.samples++;
    if (!session_reply(set->session, &(struct wire_reply){WIRE_SAMPLE, answer->id, .sample = sample})) {
        /* The client missed what this sample would have told it, so the next starts afresh. */
        plan_unref(set->announced);
        set->announced = NULL;
    }
    metric_arena_free(&arena);
}

void answers_send(struct set *set)
{
    struct client_session *session = set->session;
    struct metric_error err;

    while (set->answers && set->answers->ready) {
        if (channel_backlog(&session->channel) > MOST_BACKLOG) {
            session->held_back = true;
            return;
        }
        if (set == session->stores)
            session_conclude(session, set->answers->id, fetch_store_outcome(set->answers->fetch, &err) ? &err : NULL);
        else
            send_sample(set, set->answers);
        free_first(set);
    }
}

void answers_cancel(struct set *set)
{
    static const struct metric_error cancelled = {-ECANCELED, "the set was released or prepared again"};

    while (set->answers) {
        if (!set->answers->is_tick && !set->session->closed)
            session_conclude(set->session, set->answers->id, &cancelled);
        free_first(set);
    }
}

/* Fetches, ticks and stores on their way back to the client. */
#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

static void on_ready(void *owner)
{
    struct answer *answer = owner;
    struct set *set = answer->set;

    answer->ready = true;
    answers_send(set);
    session_flush(set->session);
}

static struct answer *answer_new(struct set *set, uint32_t id, bool is_tick)
{
    struct answer *answer = metric_alloc(1, sizeof *answer);

    *answer = (struct answer){.set = set, .id = id, .is_tick = is_tick};
    DL_APPEND(set->answers, answer);
    *(is_tick ? &set->open_ticks : &set->session->open_requests) += 1;
    return answer;
}

static void free_first(struct set *set)
{
    struct answer *answer = set->answers;

    DL_DELETE(set->answers, answer);
    *(answer->is_tick ? &set->open_ticks : &set->session->open_requests) -= 1;
    fetch_free(answer->fetch);
    free(answer);
}

int answer_fetch(struct set *set, uint32_t id, bool is_tick, struct metric_error *err)
{
    if (set_replan(set, err) < 0)
        return err->code;
    struct answer *answer = answer_new(set, id, is_tick);
    answer->fetch = fetch_start(set->session->server->host, set->plan, on_ready, answer);
    return 0;
}

void answer_store(struct session *session, uint32_t id, struct row *row, const char *instance, const char *value)
{
    if (!session->stores) {
        session->stores = metric_alloc(1, sizeof *session->stores);
        session->stores->session = session;
    }
    struct answer *answer = answer_new(session->stores, id, false);
    answer->fetch = fetch_start_store(session->server->host, row, instance, value, on_ready, answer);
}

/* A sample has one time. A counter whose read was held up, behind a slow one, would give a wrong rate with it, so it
 * is left out: the next value makes up for it. A delay that is the same each time does no harm. */
static void withhold_misdated(struct set *set, const struct outcome *outcome, bool is_tick)
{
    const int64_t least = 100 * METRIC_MILLISECOND, allowed = set->interval / 4 > least ? set->interval / 4 : least;

    for (size_t i = 0; i < outcome->plan->count; i++) {
        struct metric_result *result = &outcome->results[i];
        int64_t lateness = outcome->read_at[i] ? outcome->read_at[i] - outcome->monotonic : 0;

        if (is_tick && result->count && result->desc->semantics == METRIC_COUNTER &&
            llabs(lateness - set->lateness[i]) > allowed) {
            result->count = 0;
            result->message = "its read was held up, so a rate from it would be wrong";
        }
        set->lateness[i] = lateness;
    }
}

static void send_sample(struct set *set, const struct answer *answer)
{
    struct metric_arena arena = {0};
    struct outcome outcome = fetch_outcome(answer->fetch);
    Metricd__Layout *layout = set_announce(set, outcome.plan, &arena);

    withhold_misdated(set, &outcome, answer->is_tick);
    filter_outcome(set, answer->fetch, &outcome, &arena);
    Metricd__Sample *sample = wire_encode_sample(&set->memory, outcome.results, &arena);
    sample->time_ns = outcome.time;
    sample->monotonic_ns = outcome.monotonic;
    sample->layout = layout;
    set->session->server->counts.samples++;
    if (!session_reply(set->session, answer->id, METRICD__REPLY__BODY_SAMPLE, sample)) {
        /* The client missed what this sample would have told it, so the next starts afresh. */
        plan_unref(set->announced);
        set->announced = NULL;
    }
    metric_arena_free(&arena);
}

void answers_send(struct set *set)
{
    struct session *session = set->session;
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

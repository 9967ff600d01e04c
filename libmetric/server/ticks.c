/* Subscriptions. All that are due start their fetches before any is read, and so share one read of each source. */
#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <utlist.h>

struct ticker {
    int64_t interval, due;
    struct set *sets;
    struct ticker *prev, *next;
};

struct ticks {
    struct metric_server *server;
    int timer; /* libuv's own timers are only good to a millisecond, and may be early */
    uv_poll_t poll;
    struct ticker *tickers;
    size_t count;
};

/* The wall clock gives the phase and the monotonic clock the pace, so a step of the first makes one interval longer
 * or shorter by half at most. */
int64_t ticks_next(int64_t interval, int64_t last, int64_t wall, int64_t monotonic)
{
    int64_t due = monotonic + (metric_time_align(wall + 1, interval) - wall);

    return last && due - last < interval / 2 ? due + interval : due;
}

static void advance(struct ticker *ticker)
{
    int64_t wall = metric_time_now(); /* first, so that a tick is never before its multiple */
    int64_t now = metric_time_monotonic(), last = ticker->due;

    ticker->due = ticks_next(ticker->interval, last, wall, now);
    /* A tick that was held up until just before the next stands for both: a rate between them would be noise. */
    if (last && ticker->due - now < ticker->interval / 10)
        ticker->due += ticker->interval;
}

static void set_timer(const struct ticks *ticks)
{
    const struct ticker *ticker;
    int64_t first = 0;

    DL_FOREACH (ticks->tickers, ticker)
        if (!first || ticker->due < first)
            first = ticker->due;
    timerfd_settime(ticks->timer, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = {first / METRIC_SECOND, first % METRIC_SECOND}}, NULL);
}

static void tick(struct set *set)
{
    struct client_session *session = set->session;
    struct metric_error err;

    bool is_behind =
        channel_backlog(&session->channel) > MOST_BACKLOG || session->held_back || set->open_ticks == MOST_OPEN_TICKS;
    if (is_behind || answer_fetch(set, set->tick_id, true, &err) < 0)
        session->server->counts.missed_ticks++;
}

static void on_timer(uv_poll_t *poll, int status, int events)
{
    /* Tickers whose multiples coincide are due within the time it takes to read two clocks. */
    const int64_t together = 20000;
    struct ticks *ticks = poll->data;
    int64_t now = metric_time_monotonic();
    struct ticker *ticker;
    struct set *set;

    (void)status;
    (void)events;
    DL_FOREACH (ticks->tickers, ticker) {
        if (ticker->due > now + together)
            continue;
        DL_FOREACH (ticker->sets, set)
            tick(set);
        advance(ticker);
    }
    set_timer(ticks); /* which also clears it */
    host_dispatch(ticks->server->host);
}

static void unsubscribe(struct ticks *ticks, struct set *set)
{
    struct ticker *ticker = set->ticker;

    quota_unsubscribe(set, ticker->interval);
    DL_DELETE(ticker->sets, set);
    set->ticker = NULL;
    ticks->server->counts.subscriptions--;
    if (!ticker->sets) {
        DL_DELETE(ticks->tickers, ticker);
        ticks->count--;
        free(ticker);
    }
}

int ticks_subscribe(struct set *set, int64_t interval, struct metric_error *err)
{
    struct ticks *ticks = set->session->server->ticks;
    struct ticker *ticker;

    if (set->ticker)
        unsubscribe(ticks, set);
    set->interval = interval;
    if (interval == 0)
        return 0;
    DL_SEARCH_SCALAR(ticks->tickers, ticker, interval, interval);
    if (!ticker && ticks->count == MOST_INTERVALS)
        return metric_fail(err, -E2BIG, "clients already use the limit of %d different intervals", MOST_INTERVALS);
    if (quota_subscribe(set, interval, err) < 0)
        return err->code;
    if (!ticker) {
        ticker = metric_alloc(1, sizeof *ticker);
        ticker->interval = interval;
        advance(ticker);
        DL_APPEND(ticks->tickers, ticker);
        ticks->count++;
        set_timer(ticks);
    }
    DL_APPEND(ticker->sets, set);
    set->ticker = ticker;
    ticks->server->counts.subscriptions++;
    return 0;
}

int ticks_open(struct metric_server *server, struct metric_error *err)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

    if (timer < 0)
        return metric_fail_errno(err, "cannot make a timer");
    struct ticks *ticks = metric_alloc(1, sizeof *ticks);
    server->ticks = ticks;
    ticks->server = server;
    ticks->timer = timer;
    uv_poll_init(server->loop, &ticks->poll, timer);
    ticks->poll.data = ticks;
    uv_poll_start(&ticks->poll, UV_READABLE, on_timer);
    return 0;
}

static void free_ticks(uv_handle_t *handle)
{
    free(handle->data);
}

void ticks_close(struct metric_server *server)
{
    uv_close((uv_handle_t *)&server->ticks->poll, free_ticks);
    close(server->ticks->timer);
}

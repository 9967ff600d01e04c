/* A provider whose agent runs in a child process. The child is a small daemon with one agent and one client, us,
 * and each of its sources is a set that we prepare and fetch in a lane of its own.
 *
 * A child can freeze as a whole, or in one call into its agent. We ping it each second to learn of either, whether or
 * not anyone fetches. One that stays so for ten seconds past its timeout is replaced: we close its socket and ask for
 * another, and whoever launched it kills it. */
#include "provider.h"

#include "base/shared.h"
#include "wire/request.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CATALOG_SET = MOST_SOURCES, FIRST_DELAY_MS = 100, LONGEST_DELAY_MS = 10000, PING_PERIOD_MS = 1000 };

static const struct wire_protocol *const protocol = &wire_metricd_protocol;

/* How long past its timeout an agent counts as slow, and not as frozen. */
static const int64_t time_to_recover = 10 * METRIC_SECOND;

/* A child that lasts this long was not failing, so the next restart is quick again. */
static const int64_t healthy_life = 5 * METRIC_SECOND;

struct remote_set {
    uint32_t number;
    struct row_list *rows; /* as prepared, or NULL */
    struct wire_decoder decoder;
    uint32_t prepare_id, awaited_id;
};

struct child_link {
    struct provider *provider;
    struct channel channel;
    uv_poll_t *poll;  /* NULL while there is no child */
    bool writing;     /* it is polled for room to write too */
    uv_timer_t timer; /* for the next ping; or while there is no child, for the next launch */
    uint64_t delay_ms;
    int64_t started;
    uint32_t catalog_id;

    uint32_t ping_id; /* 0 once it is answered */
    /* How long that has waited. It is counted in periods, so that time for which we were stopped too is left out. */
    int64_t silence;
    bool stalled;  /* at the last answer, a call was past its timeout */
    bool reloaded; /* since the last answer: it then gets no time to recover */
};

static void on_socket(uv_poll_t *poll, int status, int events);
static void launch(uv_timer_t *timer);

static void clear_set(struct remote_set *set)
{
    row_list_unref(set->rows);
    set->rows = NULL;
    wire_decoder_clear(&set->decoder);
    set->prepare_id = set->awaited_id = 0;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void disconnect(struct child_link *child)
{
    if (child->poll)
        uv_close((uv_handle_t *)child->poll, free_handle);
    child->poll = NULL;
    child->provider->pid = 0;
    child->ping_id = 0;
    child->stalled = child->reloaded = false;
    channel_close(&child->channel);
    for (size_t i = 0; i < child->provider->lanes.count; i++)
        clear_set(child->provider->lanes.items[i]->handle);
}

/* Its rows stay in the namespace, so that clients are told why they have no values. */
static void lose(struct child_link *child, const struct metric_error *cause)
{
    disconnect(child);
    if (metric_time_monotonic() - child->started > healthy_life)
        child->delay_ms = FIRST_DELAY_MS;
    uv_timer_start(&child->timer, launch, child->delay_ms, 0);
    child->delay_ms = MIN(child->delay_ms * 2, LONGEST_DELAY_MS);
    provider_set_state(child->provider, cause);
}

/* A failure to write shows again as the socket's end, where it is safe to act on it. */
static void send_queued(struct child_link *child)
{
    struct metric_error err;
    bool more = channel_flush(&child->channel, &err) == 0 && channel_backlog(&child->channel) > 0;

    if (more != child->writing || !uv_is_active((uv_handle_t *)child->poll))
        uv_poll_start(child->poll, UV_READABLE | (more ? UV_WRITABLE : 0), on_socket);
    child->writing = more;
}

static void ping(struct child_link *child)
{
    child->ping_id = request_ping(&child->channel);
    child->silence = 0;
    send_queued(child);
}

static int fail_frozen(struct metric_error *err)
{
    return metric_fail(err, METRIC_EAGENT, "it has stopped answering, so its process is being replaced");
}

static int64_t tolerated_silence(const struct child_link *child)
{
    const struct provider *provider = child->provider;

    if (!provider->pid) /* it answers nothing until it has loaded its agent and tried to open it */
        return provider->timeout + 2 * time_to_recover;
    return child->reloaded ? provider->timeout : provider->timeout + time_to_recover;
}

static void on_ping_due(uv_timer_t *timer)
{
    struct child_link *child = timer->data;
    struct metric_error cause;

    if (!child->ping_id) {
        ping(child);
        return;
    }
    child->silence += PING_PERIOD_MS * METRIC_MILLISECOND;
    if (child->silence <= tolerated_silence(child))
        return;
    fail_frozen(&cause);
    lose(child, &cause);
    host_dispatch(child->provider->host);
}

/* One answer is not enough: just after the whole machine has thawed, a call that is about to end looks very old. */
static int take_pong(struct child_link *child, uint64_t stalled_for, struct metric_error *err)
{
    bool too_long = child->stalled && stalled_for > (uint64_t)(child->provider->timeout + time_to_recover);

    if (too_long || (child->reloaded && stalled_for > 0))
        return fail_frozen(err);
    child->ping_id = 0;
    child->stalled = stalled_for > 0;
    child->reloaded = false;
    return 0;
}

static int connect_child(struct child_link *child, struct metric_error *err)
{
    static const struct metric_selector everything = {""};
    static const struct metric_query query = {1, &everything, METRIC_QUERY_ALL | METRIC_QUERY_HELP};
    const struct metric_host *host = child->provider->host;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return metric_fail_errno(err, "cannot make a socket for it");
    child->channel = channel_open(ends[0], protocol, WIRE_LARGEST_REPLY);
    int rc = host->hooks.launch(host->hooks.data, child->provider->settings->name, ends[1], err);
    close(ends[1]);
    if (rc < 0)
        return rc;

    child->poll = metric_alloc(1, sizeof *child->poll);
    uv_poll_init(host->loop, child->poll, ends[0]);
    child->poll->data = child;
    request_hello(&child->channel, NULL);
    child->catalog_id = request_prepare(&child->channel, CATALOG_SET, &query, true);
    send_queued(child);
    uv_timer_start(&child->timer, on_ping_due, PING_PERIOD_MS, PING_PERIOD_MS);
    return 0;
}

static void launch(uv_timer_t *timer)
{
    struct child_link *child = timer->data;
    struct metric_error err;

    if (child->started)
        child->provider->restarts++;
    child->started = metric_time_monotonic();
    if (connect_child(child, &err) < 0)
        lose(child, &err);
}

static bool same_description(const struct metric_desc *a, const struct metric_desc *b)
{
    return metric_desc_same_series(a, b) && a->flags == b->flags && a->source == b->source &&
           same_text(a->help, b->help) && same_text(a->long_help, b->long_help) && same_text(a->labels, b->labels);
}

/* The old row where nothing has changed, so that clients are sent no new layout for a mere restart. */
static struct agent_row *row_for(struct provider *provider, const struct metric_desc *desc)
{
    size_t at = rows_position(provider->rows.items, provider->rows.count, desc->name);

    if (at < provider->rows.count && same_description(&provider->rows.items[at]->desc, desc))
        return shared_ref(provider->rows.items[at]);
    if (provider_source(provider, desc->source)->feeds.count == 0) {
        struct remote_set *set = metric_alloc(1, sizeof *set);

        set->number = desc->source;
        provider_add_feed(provider, desc->source, provider_add_lane(provider, set, NULL), NULL);
    }
    struct agent_row *row = shared_new(sizeof *row);
    row->desc = metric_desc_copy(desc, &row->arena);
    row->source = desc->source;
    return row;
}

static int take_catalog(struct provider *provider, const struct wire_reply *reply, struct metric_error *err)
{
    struct wire_decoder decoder = {0};
    METRIC_VECTOR(struct agent_row *) rows = {0};
    int rc = protocol->decode_layout(&decoder, reply, err);

    for (size_t i = 0; rc == 0 && i < decoder.catalog->count; i++) {
        const struct metric_desc *desc = &decoder.catalog->descs[i];
        bool in_order = i == 0 || strcmp(desc[-1].name, desc->name) < 0;
        bool in_bounds = desc->source < MOST_SOURCES && i < MOST_ROWS;

        if (desc->type == METRIC_NO_TYPE || !in_order || !in_bounds)
            rc = metric_fail(err, METRIC_EPROTOCOL, "its list of metrics makes no sense");
        else
            METRIC_PUSH(rows, row_for(provider, desc));
    }
    if (rc == 0) {
        provider_set_rows(provider, rows.items, rows.count);
        if (provider->state != PROVIDER_RUNNING)
            provider_set_state(provider, NULL);
    }
    while (rows.count)
        row_unref(rows.items[--rows.count]);
    free(rows.items);
    wire_decoder_clear(&decoder);
    return rc;
}

static void prepare(struct child_link *child, struct remote_set *set, const struct read *read)
{
    struct metric_selector *selectors = metric_alloc(read->rows->count, sizeof *selectors);

    clear_set(set);
    set->rows = shared_ref(read->rows);
    for (size_t i = 0; i < read->rows->count; i++)
        selectors[i].name = read->rows->items[i]->desc.name;
    set->prepare_id =
        request_prepare(&child->channel, set->number, &(struct metric_query){read->rows->count, selectors}, false);
    free(selectors);
}

/* Asks for the first read of the lane's job; the next is asked for when that is answered. */
static void read_job(struct lane *lane)
{
    struct child_link *child = lane->provider->handle;
    struct remote_set *set = lane->handle;
    const struct read *read = lane->job;

    if (read->value) {
        set->awaited_id = request_store(&child->channel, read->rows->items[0]->desc.name, read->instance, read->value);
    } else {
        if (!row_list_equal(set->rows, read->rows))
            prepare(child, set, read);
        set->awaited_id = request_fetch(&child->channel, set->number);
    }
    send_queued(child);
}

/* The child has its own lanes and time-outs; this is how the daemon learns of them. */
static void note_child_error(struct lane *lane, const struct metric_result *result)
{
    struct provider *provider = lane->provider;
    bool is_stuck = result->error == METRIC_ETIMEOUT || result->error == METRIC_EAGENT;
    bool was_counted = lane->child_error == METRIC_ETIMEOUT || lane->overdue;

    if (is_stuck)
        metric_fail(&provider->problem, result->error, "%s", result->message);
    if (result->error == METRIC_ETIMEOUT && !was_counted)
        provider->timeouts++;
    lane->child_error = is_stuck ? result->error : 0;
}

static void take_sample(struct lane *lane, struct read *read, const struct metric_sample *sample)
{
    static const struct metric_error changing = {METRIC_EAGAIN, "the agent has just changed this metric"};

    read_fail(read, &changing);
    read->borrowed = sample;
    read->time = sample->time;
    read->monotonic = sample->monotonic;
    read->elapsed = metric_time_monotonic() - lane->busy_since;
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_desc *desc = sample->results[i].desc;

        if (desc->selector < read->rows->count && metric_desc_same_series(desc, read->results[desc->selector].desc))
            read->results[desc->selector] = sample->results[i];
    }
    note_child_error(lane, &read->results[0]);
}

static int take_answer(struct lane *lane, const struct wire_reply *reply, struct metric_error *err)
{
    struct remote_set *set = lane->handle;
    struct read *read = lane->job;
    struct metric_sample *sample;
    struct metric_error failure;

    if (reply->kind == WIRE_SAMPLE && !read->value) {
        if (protocol->decode_sample(&set->decoder, reply, &sample, err) != 0)
            return err->code;
        take_sample(lane, read, sample);
        /* The child's word is closer than what we can see, but cannot be more than that. */
        read->duration = read->elapsed;
        if (reply->sample.duration < (uint64_t)read->elapsed)
            read->duration = (int64_t)reply->sample.duration;
    } else if (reply->kind == WIRE_DONE) {
        read_begin(read);
    } else {
        request_failure(reply, &failure);
        read_fail(read, &failure);
        clear_set(set);
    }
    set->awaited_id = 0;
    lane_finish(lane, read);
    if (lane->job)
        read_job(lane);
    return 0;
}

static int take_reply(struct child_link *child, const struct wire_reply *reply, struct metric_error *err)
{
    struct provider *provider = child->provider;
    bool is_layout = reply->kind == WIRE_LAYOUT;

    if (reply->kind == WIRE_WELCOME)
        provider->pid = reply->welcome.pid;
    if (reply->kind == WIRE_PONG)
        return take_pong(child, reply->stalled_for, err);
    if (reply->id == 0 || reply->id == child->catalog_id)
        return is_layout ? take_catalog(provider, reply, err) : request_failure(reply, err);
    for (size_t i = 0; i < provider->lanes.count; i++) {
        struct remote_set *set = provider->lanes.items[i]->handle;

        if (reply->id == set->awaited_id)
            return take_answer(provider->lanes.items[i], reply, err);
        if (reply->id == set->prepare_id && is_layout)
            return protocol->decode_layout(&set->decoder, reply, err);
    }
    return 0;
}

static void on_socket(uv_poll_t *poll, int status, int events)
{
    struct child_link *child = poll->data;
    struct metric_error err;
    int rc = channel_receive(&child->channel, &err);

    if (rc < 0 || (rc == 0 && status < 0))
        rc = metric_fail(&err, METRIC_EAGENT, "its process has ended");
    while (rc > 0) {
        struct metric_arena arena = {0};
        struct wire_reply reply;

        rc = protocol->next_reply(&child->channel, &arena, &reply, &err);
        if (rc > 0 && take_reply(child, &reply, &err) < 0)
            rc = err.code;
        metric_arena_free(&arena);
    }
    if (rc < 0)
        lose(child, &err);
    else if (status < 0 || (events & UV_WRITABLE))
        send_queued(child);
    host_dispatch(child->provider->host);
}

static void start(struct provider *provider)
{
    struct child_link *child = metric_alloc(1, sizeof *child);

    provider->handle = child;
    *child = (struct child_link){provider, channel_open(-1, protocol, 0), .delay_ms = FIRST_DELAY_MS};
    uv_timer_init(provider->host->loop, &child->timer);
    child->timer.data = child;
    /* From the loop, so that whoever launches has by then heard of the new configuration. */
    uv_timer_start(&child->timer, launch, 0, 0);
}

static void free_child(uv_handle_t *timer)
{
    free(timer->data);
}

/* The child ends when its socket does, and whoever launched it sees to that. */
static void stop(struct provider *provider, int closed_fd)
{
    struct child_link *child = provider->handle;

    if (closed_fd >= 0)
        close(closed_fd);
    if (!child)
        return;
    disconnect(child);
    for (size_t i = 0; i < provider->lanes.count; i++)
        free(provider->lanes.items[i]->handle);
    uv_close((uv_handle_t *)&child->timer, free_child);
}

static bool has_overdue_lane(const struct provider *provider)
{
    for (size_t i = 0; i < provider->lanes.count; i++)
        if (provider->lanes.items[i]->overdue)
            return true;
    return false;
}

static void reload(struct provider *provider)
{
    struct child_link *child = provider->handle;
    struct metric_error cause;

    if (!provider->pid)
        return;
    if (has_overdue_lane(provider)) {
        fail_frozen(&cause);
        lose(child, &cause);
        return;
    }
    child->reloaded = true;
    if (!child->ping_id)
        ping(child);
}

const struct provider_ops child_ops = {start, read_job, NULL, stop, reload};

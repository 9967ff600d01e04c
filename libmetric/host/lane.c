/* Lanes, which keep a call that hangs from costing more than its own metrics.
 *
 * A lane is one place where reads can run: an agent's thread, a source of an isolated agent, or the loop itself for
 * quick sources. It runs one job at a time. Reads that are asked for meanwhile wait in its queue, where later fetches
 * of the same source join them. When the job ends, the whole queue becomes the next job. So a value is never older than
 * its request, and yet all who ask together share one read.
 *
 * A job that passes the agent's timeout makes its lane overdue. All who wait in it then get an error, and further reads
 * are refused at once, so the queue cannot grow. The call itself cannot be stopped. When it returns at last, its values
 * are dropped and the lane is used again.
 *
 * Starting a job can finish fetches, whose callbacks may ask for more. So a lane with work is only marked as due here,
 * and host_dispatch starts it once the caller is done. */
#include "provider.h"

#include "base/shared.h"

#include <assert.h>
#include <utlist.h>

static int fail_overdue(const struct lane *lane, struct metric_error *err)
{
    const struct metric_agent_settings *settings = lane->provider->settings;

    return metric_fail(err, METRIC_ETIMEOUT, "agent %s%s%s did not answer within %s", settings->name,
                       lane->name ? ": " : "", lane->name ? lane->name : "",
                       metric_interval_format(settings->timeout).text);
}

int lane_refusal(const struct lane *lane, struct metric_error *err)
{
    const struct provider *provider = lane->provider;

    if (provider->state == PROVIDER_STARTING)
        return metric_fail(err, METRIC_EAGAIN, "agent %s is starting", provider->settings->name);
    if (provider->state == PROVIDER_FAILED)
        return metric_fail(err, METRIC_EAGENT, "agent %s is not running: %s", provider->settings->name,
                           provider->problem.text);
    return lane->overdue ? fail_overdue(lane, err) : 0;
}

static void mark_due(struct lane *lane)
{
    struct metric_host *host = lane->provider->host;

    if (lane->due || lane->job || !lane->queue)
        return;
    lane->due = true;
    lane->next_due = host->due;
    host->due = lane;
}

struct read *lane_enqueue(struct source_feed *feed, struct row_list *rows)
{
    struct read *read = shared_new(sizeof *read);

    read->rows = shared_ref(rows);
    read->feed = feed;
    read->handle = feed->handle;
    DL_APPEND(feed->lane->queue, read);
    mark_due(feed->lane);
    return read;
}

static void start_job(struct lane *lane)
{
    struct read *read;

    assert(!lane->job && lane->queue);
    lane->job = lane->queue;
    lane->queue = NULL;
    DL_FOREACH (lane->job, read)
        read->feed->joinable = NULL;
    if (!lane->on_loop) {
        lane->busy_since = metric_time_monotonic();
        if (!uv_is_active((uv_handle_t *)&lane->provider->timer)) /* else it is set for an earlier time */
            provider_watch_time(lane->provider);
    }
    lane->provider->ops->read(lane);
}

/* Threads get their work first, so that they run while the loop does the quick reads. */
void lanes_start_due(struct metric_host *host)
{
    for (int on_loop = 0; on_loop <= 1; on_loop++)
        for (struct lane **link = &host->due; *link;) {
            struct lane *lane = *link;

            if (lane->on_loop && !on_loop) {
                link = &lane->next_due;
                continue;
            }
            *link = lane->next_due;
            lane->due = false;
            if (lane->queue && !lane->job)
                start_job(lane);
        }
}

void lane_finish(struct lane *lane, struct read *read)
{
    struct provider *provider = lane->provider;

    assert(lane->job && read->feed->lane == lane);
    DL_DELETE(lane->job, read);
    provider->reads++;
    provider->read_time += (uint64_t)read->elapsed;
    while (read->waiters)
        part_finish(read->waiters, NULL);
    read_unref(read);
    if (lane->overdue && !lane->job) {
        int64_t taken = metric_time_monotonic() - lane->busy_since;
        provider_log(provider, "%s%sanswered after %s, and is in use again", lane->name ? lane->name : "",
                     lane->name ? " " : "", metric_interval_format(taken - taken % METRIC_MILLISECOND).text);
        lane->overdue = false;
    }
    mark_due(lane);
}

static void fail_reads(struct read **reads, const struct metric_error *cause, bool forget)
{
    for (struct read *read = *reads, *next; read; read = next) {
        next = read->next;
        while (read->waiters)
            part_finish(read->waiters, cause);
        read->feed->joinable = NULL;
        if (forget)
            read_unref(read);
    }
    if (forget)
        *reads = NULL;
}

void lane_fail(struct lane *lane, const struct metric_error *cause, bool forget)
{
    fail_reads(&lane->queue, cause, true);
    fail_reads(&lane->job, cause, forget);
    if (forget) {
        lane->overdue = false;
        lane->child_error = 0;
    }
}

void lane_time_out(struct lane *lane)
{
    struct provider *provider = lane->provider;
    const struct read *stuck = lane->job;

    assert(stuck && !lane->overdue);
    lane->overdue = true;
    provider->timeouts++;
    fail_overdue(lane, &provider->problem);
    provider_log(provider, "%s%sdid not answer within %s when asked for %s%s", lane->name ? lane->name : "",
                 lane->name ? " " : "", metric_interval_format(provider->settings->timeout).text,
                 stuck->rows->items[0]->desc.name, stuck->rows->count > 1 || stuck->next ? " and more" : "");
    lane_fail(lane, &provider->problem, false);
}

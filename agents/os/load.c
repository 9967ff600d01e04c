/* Load averages and time since boot: /proc/loadavg and /proc/uptime. */
#include "os.h"

#include <errno.h>

static const struct metric_indom periods = {"load_period", "The spans over which load is averaged"};

static void parse_loadavg(struct metric_span text, struct metric_batch *batch)
{
    static const struct {
        uint32_t minutes;
        const char *name;
    } spans[] = {{1, "1 minute"}, {5, "5 minute"}, {15, "15 minute"}};
    struct metric_span words[6];

    for (size_t i = 0; i < METRIC_COUNT(words); i++)
        words[i] = metric_span_word(&text, " /\r\n");
    METRICD_EACH_SLOT (slot, batch) {
        bool good = slot->def->indom || metric_slot_parse(slot, NULL, words[slot->def->from.field]);

        for (size_t i = 0; slot->def->indom && i < METRIC_COUNT(spans); i++) {
            struct metric_member *member = metric_batch_numbered(batch, &periods, spans[i].minutes);

            if (!metric_member_name(member))
                metric_member_rename(member, metric_span_of(spans[i].name));
            if (!metric_slot_parse(slot, member, words[i]))
                good = false;
        }
        if (!good)
            metric_slot_fail(slot, -EINVAL, "line 1: not a number");
    }
}

static const struct metric_source loadavg = {"/proc/loadavg", parse_loadavg, .flags = METRIC_QUICK | METRIC_ONE_READ};
static const struct metric_source uptime = {"/proc/uptime", metric_parse_words,
                                            .flags = METRIC_QUICK | METRIC_ONE_READ};

// clang-format off
static const struct metric_def rows[] = {
    {"kernel.all.load", METRIC_FLOAT, METRIC_INSTANT, "none", "Load average over 1, 5 and 15 minutes\n"
        "A decaying average of the number of tasks that are running, waiting for a CPU, or in\n"
        "uninterruptible sleep (mostly for disks). Compare it with hinv.ncpu; kernel.all.pressure\n"
        "tells which resource they wait for.", {&loadavg}, &periods},
    {"kernel.all.runnable", METRIC_U32, METRIC_INSTANT, "none", "Tasks running or waiting for a CPU", {&loadavg, .field = 3}},
    {"kernel.all.nprocs", METRIC_U32, METRIC_INSTANT, "none", "Tasks that exist, counting each thread", {&loadavg, .field = 4}},
    {"kernel.all.lastpid", METRIC_U32, METRIC_INSTANT, "none", "The pid that was handed out last", {&loadavg, .field = 5}},
    {"kernel.all.uptime", METRIC_DOUBLE, METRIC_INSTANT, "sec", "Time since boot", {&uptime, .field = 0}},
    {"kernel.all.idletime", METRIC_DOUBLE, METRIC_INSTANT, "sec", "Idle time since boot, summed over all CPUs", {&uptime, .field = 1}},
};
// clang-format on

OS_TABLE(load, rows);

/* A program's instance appears with its first report, and goes when it stores a pid of 0. One that dies stays, with
 * an age that keeps growing, until it is started again, its place is needed, or its kind's patience runs out. */
#include "reports.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_REPORTERS = 1024, LONGEST_PROBLEM = 512 };

struct kind {
    const struct metric_indom *indom;
    int64_t patience;
};

struct reporter {
    char *name;
    union metric_datum fields[REPORT_FIELDS];
    bool known[REPORT_FIELDS];
    char problem[LONGEST_PROBLEM];
    int64_t heard, succeeded; /* monotonic */
};

struct reporters {
    size_t count, capacity;
    struct reporter *items;
};

static void forget(struct reporters *reporters, struct reporter *reporter)
{
    free(reporter->name);
    *reporter = reporters->items[--reporters->count];
}

static struct reporter *find_reporter(struct reporters *reporters, const char *name)
{
    size_t stalest = 0;

    for (size_t i = 0; i < reporters->count; i++) {
        if (strcmp(reporters->items[i].name, name) == 0)
            return &reporters->items[i];
        stalest = reporters->items[i].heard < reporters->items[stalest].heard ? i : stalest;
    }
    if (reporters->count == MOST_REPORTERS)
        forget(reporters, &reporters->items[stalest]);
    METRIC_PUSH(*reporters, (struct reporter){metric_strdup(name), .succeeded = metric_time_monotonic()});
    return &reporters->items[reporters->count - 1];
}

static int store_report(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                        union metric_datum value, struct metric_error *err)
{
    struct reporters *reporters = metric_batch_state(batch);
    int field = row->from.field;

    if (!instance || !*instance || strlen(instance) > METRIC_MAX_INSTANCE_NAME)
        return metric_fail(err, METRIC_EINSTANCE, "it needs an instance, which names the program that reports");

    struct reporter *reporter = find_reporter(reporters, instance);
    reporter->heard = metric_time_monotonic();
    if (row->type == METRIC_STRING) {
        snprintf(reporter->problem, sizeof reporter->problem, "%s", value.s);
        return 0;
    }
    /* The age then goes by the monotonic clock, so that setting the time raises no alarm. */
    if (field == REPORT_SUCCESS && value.u != reporter->fields[field].u) {
        double age = (double)metric_time_now() / METRIC_SECOND - value.d;
        reporter->succeeded = reporter->heard - (age > 0 && age < 1e9 ? (int64_t)(age * METRIC_SECOND) : 0);
    }
    reporter->fields[field] = value;
    reporter->known[field] = true;
    if (field == REPORT_PID && value.u == 0)
        forget(reporters, reporter);
    return 0;
}

static void read_reports(struct metric_batch *batch)
{
    const struct kind *kind = metric_batch_source(batch)->data;
    struct reporters *reporters = metric_batch_state(batch);

    for (size_t i = reporters->count; i-- > 0;)
        if (metric_time_monotonic() - reporters->items[i].heard > kind->patience)
            forget(reporters, &reporters->items[i]);
    for (size_t i = 0; i < reporters->count; i++) {
        const struct reporter *reporter = &reporters->items[i];
        struct metric_member *member = metric_batch_member(batch, kind->indom, metric_span_of(reporter->name));

        for (struct metric_slot *slot = metric_batch_next(batch, NULL); slot; slot = metric_batch_next(batch, slot)) {
            int field = slot->def->from.field;

            if (slot->def->type == METRIC_STRING)
                metric_slot_string(slot, member, metric_span_of(reporter->problem));
            else if (!(slot->def->flags & METRIC_WRITABLE))
                metric_slot_double(slot, member,
                                   (double)(metric_time_monotonic() - reporter->succeeded) / METRIC_SECOND);
            else if (reporter->known[field] && slot->def->type == METRIC_DOUBLE)
                metric_slot_double(slot, member, reporter->fields[field].d);
            else if (reporter->known[field])
                metric_slot_u64(slot, member, reporter->fields[field].u);
        }
    }
}

static void close_reports(void *state)
{
    struct reporters *reporters = state;

    while (reporters->count)
        forget(reporters, reporters->items);
    free(reporters->items);
}

const struct metric_indom logger_indom = {"logger", "The archives that pmlogger is writing, by folder",
                                          .label = "archive"};
const struct metric_indom pmie_indom = {"pmie", "The running copies of pmie, by pid and first rule file",
                                        .label = "pmie"};
const struct metric_indom push_indom = {"push", "The running copies of pmpush, by archive and store", .label = "push"};

/* A logger that starts again takes its old place. A pmie has a new pid, so its old place must go by itself. */
static const struct kind loggers = {&logger_indom, METRIC_NEVER}, pmies = {&pmie_indom, 600 * METRIC_SECOND};
static const struct kind pushes = {&push_indom, METRIC_NEVER};

#define REPORTS(kind)                                                                                                  \
    {                                                                                                                  \
        .read = read_reports, .flags = METRIC_QUICK, .data = &(kind), .state_size = sizeof(struct reporters),          \
        .close = close_reports, .store = store_report                                                                  \
    }
const struct metric_source logger_reports = REPORTS(loggers), pmie_reports = REPORTS(pmies),
                           push_reports = REPORTS(pushes);

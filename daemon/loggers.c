/* A logger's instance appears with its first report, and goes when it stores a pid of 0. One that dies stays, with
 * an age that keeps growing, until it is started again or its place is needed. */
#include "loggers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_LOGGERS = 1024, LONGEST_PROBLEM = 512 };

struct logger {
    char *name;
    union metric_datum fields[LOGGER_FIELDS];
    bool known[LOGGER_FIELDS];
    char problem[LONGEST_PROBLEM];
    int64_t heard, succeeded; /* monotonic */
};

struct loggers {
    size_t count, capacity;
    struct logger *items;
};

static void forget(struct loggers *loggers, struct logger *logger)
{
    free(logger->name);
    *logger = loggers->items[--loggers->count];
}

static struct logger *find_logger(struct loggers *loggers, const char *name)
{
    size_t stalest = 0;

    for (size_t i = 0; i < loggers->count; i++) {
        if (strcmp(loggers->items[i].name, name) == 0)
            return &loggers->items[i];
        stalest = loggers->items[i].heard < loggers->items[stalest].heard ? i : stalest;
    }
    if (loggers->count == MOST_LOGGERS)
        forget(loggers, &loggers->items[stalest]);
    METRIC_PUSH(*loggers, (struct logger){metric_strdup(name), .succeeded = metric_time_monotonic()});
    return &loggers->items[loggers->count - 1];
}

static int store_report(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                        union metric_datum value, struct metric_error *err)
{
    struct loggers *loggers = metric_batch_state(batch);
    int field = row->from.field;

    if (!instance || !*instance || strlen(instance) > METRIC_MAX_INSTANCE_NAME)
        return metric_fail(err, METRIC_EINSTANCE, "it needs an instance: the archive's folder");

    struct logger *logger = find_logger(loggers, instance);
    logger->heard = metric_time_monotonic();
    if (row->type == METRIC_STRING) {
        snprintf(logger->problem, sizeof logger->problem, "%s", value.s);
        return 0;
    }
    /* The age then goes by the monotonic clock, so that setting the time raises no alarm. */
    if (field == LOGGER_SUCCESS && value.u != logger->fields[field].u) {
        double age = (double)metric_time_now() / METRIC_SECOND - value.d;
        logger->succeeded = logger->heard - (age > 0 && age < 1e9 ? (int64_t)(age * METRIC_SECOND) : 0);
    }
    logger->fields[field] = value;
    logger->known[field] = true;
    if (field == LOGGER_PID && value.u == 0)
        forget(loggers, logger);
    return 0;
}

static void read_reports(struct metric_batch *batch)
{
    const struct loggers *loggers = metric_batch_state(batch);

    for (size_t i = 0; i < loggers->count; i++) {
        const struct logger *logger = &loggers->items[i];
        struct metric_member *member = metric_batch_member(batch, &logger_indom, metric_span_of(logger->name));

        for (struct metric_slot *slot = NULL; (slot = metric_batch_next(batch, slot));) {
            int field = slot->def->from.field;

            if (slot->def->type == METRIC_STRING)
                metric_slot_string(slot, member, metric_span_of(logger->problem));
            else if (!(slot->def->flags & METRIC_WRITABLE))
                metric_slot_double(slot, member, (double)(metric_time_monotonic() - logger->succeeded) / METRIC_SECOND);
            else if (logger->known[field] && slot->def->type == METRIC_DOUBLE)
                metric_slot_double(slot, member, logger->fields[field].d);
            else if (logger->known[field])
                metric_slot_u64(slot, member, logger->fields[field].u);
        }
    }
}

static void close_reports(void *state)
{
    struct loggers *loggers = state;

    while (loggers->count)
        forget(loggers, loggers->items);
    free(loggers->items);
}

const struct metric_indom logger_indom = {"logger", "The archives that pmlogger is writing, by folder",
                                          .label = "archive"};
const struct metric_source logger_reports = {.read = read_reports,
                                             .flags = METRIC_QUICK,
                                             .state_size = sizeof(struct loggers),
                                             .close = close_reports,
                                             .store = store_report};

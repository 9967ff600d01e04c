/* Pressure stall information: /proc/pressure. */
#include "pressure.h"

#include "repeats.h"

#include <errno.h>

static const struct metric_indom periods = {"pressure_period", "The spans over which pressure is averaged"};

bool os_pressure_field(struct metric_span line, int field, struct metric_span *value)
{
    static const char *const keys[PRESSURE_FIELDS] = {"avg10=", "avg60=", "avg300=", "total="};

    while (line.length) {
        *value = metric_span_word(&line, " ");
        if (metric_span_skip(value, keys[field]))
            return true;
    }
    return false;
}

static void put(struct metric_slot *slot, struct metric_member *member, struct metric_span line, int field)
{
    struct metric_span value;

    if (os_pressure_field(line, field, &value) && !metric_slot_parse(slot, member, value))
        metric_slot_fail(slot, -EINVAL, "%.*s is not a number", METRIC_SPAN_ARGS(value));
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    static const struct {
        uint32_t seconds;
        const char *name;
    } spans[] = {{10, "10 second"}, {60, "1 minute"}, {300, "5 minute"}};

    METRICD_EACH_SLOT (slot, batch) {
        struct metric_span line;

        if (!os_find(batch, NULL, text, slot->def->from.data, &line))
            line = metric_span_of("");
        if (!slot->def->indom)
            put(slot, NULL, line, PRESSURE_TOTAL);
        for (int i = 0; slot->def->indom && i < PRESSURE_TOTAL; i++) {
            struct metric_member *member = metric_batch_numbered(batch, &periods, spans[i].seconds);

            metric_member_rename(member, metric_span_of(spans[i].name));
            put(slot, member, line, i);
        }
    }
}

/* Not quick: reading takes a mutex that the kernel's averaging work holds. */
static const struct metric_source cpu = {"/proc/pressure/cpu", parse, .flags = METRIC_ONE_READ};
static const struct metric_source io = {"/proc/pressure/io", parse, .flags = METRIC_ONE_READ};
static const struct metric_source irq = {"/proc/pressure/irq", parse, .flags = METRIC_ONE_READ};
static const struct metric_source memory = {"/proc/pressure/memory", parse, .flags = METRIC_ONE_READ};

// clang-format off
#define STALL(file, line, when) \
    {"kernel.all.pressure." #file "." line ".avg", METRIC_FLOAT, METRIC_INSTANT, "none", "Percentage of time " when, {&file, .data = line}, &periods}, \
    {"kernel.all.pressure." #file "." line ".total", METRIC_U64, METRIC_COUNTER, "microsec", "Time " when, {&file, .data = line}}

static const struct metric_def rows[] = {
    STALL(cpu, "some", "in which some task waited for a CPU"),
    STALL(io, "some", "in which some task waited for I/O"),
    STALL(io, "full", "in which all tasks with work to do waited for I/O"),
    STALL(memory, "some", "in which some task waited for memory"),
    STALL(memory, "full", "in which all tasks with work to do waited for memory"),
    STALL(irq, "full", "that interrupts took from tasks"),
};
// clang-format on

OS_TABLE(pressure, rows);

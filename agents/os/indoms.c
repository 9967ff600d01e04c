/* The instance domains that several sources share. */
#include "os.h"

#include <metric-private/labels.h>
#include <stdarg.h>
#include <stdio.h>

const struct metric_indom os_cpus = {"cpu", "Logical processors",
                                     "{\"device_type\":\"cpu\",\"indom_name\":\"per cpu\"}"};
const struct metric_indom os_nodes = {"node", "NUMA nodes",
                                      "{\"device_type\":\"numa_node\",\"indom_name\":\"per numa_node\"}"};
const struct metric_indom os_interfaces = {
    "interface", "Network interfaces", "{\"device_type\":\"interface\",\"indom_name\":\"per interface\"}", "interface"};

static struct metric_member *numbered(struct metric_batch *batch, const struct metric_indom *indom, const char *label,
                                      uint32_t number)
{
    struct metric_member *member = metric_batch_numbered(batch, indom, number);

    if (member && !metric_member_name(member)) {
        struct metric_buffer labels = {0};
        char name[48];

        snprintf(name, sizeof(name), "%s%u", indom->name, number);
        metric_member_rename(member, metric_span_of(name));
        metricd_labels_add_number(&labels, label, number);
        metric_member_set_labels(member, labels.bytes);
        metric_buffer_free(&labels);
    }
    return member;
}

struct metric_member *os_cpu(struct metric_batch *batch, uint32_t number)
{
    return numbered(batch, &os_cpus, "cpu", number);
}

struct metric_member *os_node(struct metric_batch *batch, uint32_t number)
{
    return numbered(batch, &os_nodes, "numa_node", number);
}

struct metric_member *os_member(struct metric_batch *batch, const struct metric_indom *indom, const char *format, ...)
{
    char name[METRIC_MAX_INSTANCE_NAME + 1];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(name, sizeof(name), format, arguments);
    va_end(arguments);
    return metric_batch_member(batch, indom, metric_span_of(name));
}

bool os_numbered(struct metric_span name, const char *prefix, uint32_t limit, uint32_t *number)
{
    uint64_t found;

    if (!metric_span_skip(&name, prefix) || !metric_span_u64(name, &found) || found >= limit)
        return false;
    *number = found;
    return true;
}

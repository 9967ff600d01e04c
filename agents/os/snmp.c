/* Reading protocol counters: /proc/net/snmp, netstat and snmp6. */
#include "snmp.h"

#include "repeats.h"

#include <errno.h>

const struct metric_indom os_icmp_types = {"icmp_type", "Types of ICMP message, by number"};

/* Takes a line of names and the line of values under it, which both begin with the protocol, as in "Tcp:". */
static bool next_pair(struct metric_span *text, struct metric_span *protocol, struct metric_span *names,
                      struct metric_span *values)
{
    while (metric_span_line(text, names)) {
        struct metric_span rest = *text;

        *protocol = metric_span_word(names, " ");
        if (!metric_span_line(&rest, values))
            break;
        struct metric_span again = metric_span_word(values, " ");
        if (again.length && again.length == protocol->length && !memcmp(again.start, protocol->start, again.length)) {
            *text = rest;
            return true;
        }
    }
    return false;
}

struct protocol_key {
    char bytes[128];
    struct metric_span whole;
};

/* Takes the next name, and puts it after its protocol. */
static bool next_key(struct metric_span protocol, struct metric_span *names, struct protocol_key *key)
{
    struct metric_span name = metric_span_word(names, " ");

    if (name.length == 0 || protocol.length + name.length > sizeof(key->bytes))
        return false;
    memcpy(key->bytes, protocol.start, protocol.length);
    memcpy(key->bytes + protocol.length, name.start, name.length);
    key->whole = (struct metric_span){key->bytes, protocol.length + name.length};
    return true;
}

/* `name` is like "InType3". */
static void put_icmp_type(struct metric_batch *batch, struct metric_span name, struct metric_span value)
{
    const char *direction;

    if (metric_span_skip(&name, "In"))
        direction = "In";
    else if (metric_span_skip(&name, "Out"))
        direction = "Out";
    else
        return;
    if (metric_batch_wants(batch, &os_icmp_types))
        metric_slot_parse(metricd_slot(batch, direction), metric_batch_member(batch, &os_icmp_types, name), value);
}

static void parse_pairs(struct metric_span text, struct metric_batch *batch)
{
    struct metric_span protocol, names, values;
    struct os_seen seen = {batch};
    struct protocol_key key;

    while (next_pair(&text, &protocol, &names, &values)) {
        while (next_key(protocol, &names, &key)) {
            struct metric_span value = metric_span_word(&values, " ");

            if (value.length == 0)
                break;
            struct metric_slot *slot = metric_batch_find(batch, key.whole);
            struct metric_span icmp_type = key.whole;
            bool is_icmp_type = metric_span_skip(&icmp_type, "IcmpMsg:");

            if ((!slot && !is_icmp_type) || !os_is_first(&seen, key.whole, value))
                continue;
            if (is_icmp_type)
                put_icmp_type(batch, icmp_type, value);
            else if (!metric_slot_parse(slot, NULL, value))
                metric_slot_fail(slot, -EINVAL, "%s is not a number", slot->def->from.key);
        }
    }
    os_seen_clear(&seen);
}

const struct metric_source os_snmp = {"/proc/net/snmp", parse_pairs, .flags = METRIC_ONE_READ};
const struct metric_source os_netstat = {"/proc/net/netstat", parse_pairs, .flags = METRIC_ONE_READ};
const struct metric_source os_snmp6 = {"/proc/net/snmp6", os_parse_keyed, .flags = METRIC_ONE_READ};

/* Where the keys with each prefix belong. */
static const struct {
    const char *prefix, *subtree;
    const struct os_table *table;
} protocols[] = {
    {"Ip:", "network.ip", &os_ip_table},
    {"IpExt:", "network.ip", &os_ip_table},
    {"Ip6", "network.ip6", &os_ip_table},
    {"Udp:", "network.udp", &os_ip_table},
    {"Udp6", "network.udp6", &os_ip_table},
    {"UdpLite:", "network.udplite", &os_ip_table},
    {"UdpLite6", "network.udplite6", &os_ip_table},
    {"Icmp:", "network.icmp", &os_icmp_table},
    {"Icmp6", "network.icmp6", &os_icmp_table},
    {"Tcp:", "network.tcp", &os_tcp_table},
    {"TcpExt:", "network.tcp", &os_tcp_table},
    {"MPTcpExt:", "network.mptcp", &os_mptcp_table},
};

static void add_if_new(struct metric_agent *agent, const struct metric_source *source, struct metric_span key)
{
    struct metric_def model = {NULL, METRIC_U64, METRIC_COUNTER, "count", .from = {source}};
    struct metric_span leaf = key;

    /* Lines for single ICMP types come and go with the traffic. */
    if (metric_span_skip(&leaf, "IcmpMsg:") || metric_span_skip(&leaf, "Icmp6InType") ||
        metric_span_skip(&leaf, "Icmp6OutType"))
        return;
    for (size_t i = 0; i < METRIC_COUNT(protocols); i++) {
        if (metric_span_skip(&leaf, protocols[i].prefix)) {
            model.name = protocols[i].subtree;
            if (!os_table_has(protocols[i].table, source, key))
                os_add_found(agent, model, key, leaf);
            return;
        }
    }
    model.name = "network.other"; /* a new protocol: its name leads the leaf */
    os_add_found(agent, model, key, key);
}

static void discover_pairs(struct metric_agent *agent, const struct metric_source *source, struct metric_buffer *file)
{
    struct metric_span protocol, names, values;
    struct protocol_key key;

    if (!os_load(agent, source->path, file))
        return;
    struct metric_span text = {file->bytes, file->length};
    while (next_pair(&text, &protocol, &names, &values))
        while (next_key(protocol, &names, &key))
            add_if_new(agent, source, key.whole);
}

static void discover_lines(struct metric_agent *agent, const struct metric_source *source, struct metric_buffer *file)
{
    struct metric_span line;

    if (!os_load(agent, source->path, file))
        return;
    struct metric_span text = {file->bytes, file->length};
    while (metric_span_line(&text, &line))
        add_if_new(agent, source, metric_span_word(&line, " \t"));
}

void os_discover_protocols(struct metric_agent *agent, const struct os_table *table)
{
    struct metric_buffer file = {0};

    (void)table;
    discover_pairs(agent, &os_snmp, &file);
    discover_pairs(agent, &os_netstat, &file);
    discover_lines(agent, &os_snmp6, &file);
    metric_buffer_free(&file);
}

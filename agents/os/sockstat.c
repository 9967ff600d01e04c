/* Sockets in use: /proc/net/sockstat and sockstat6. */
#include "repeats.h"

#include <errno.h>
#include <stdio.h>

/* A line is "TCP: inuse 4 orphan 0", which holds the keys TCP:inuse and TCP:orphan. */
static void parse(struct metric_span text, struct metric_batch *batch)
{
    struct os_seen seen = {batch};
    struct metric_span line, name;
    char key[64];

    for (unsigned n = 1; metric_span_line(&text, &line); n++) {
        struct metric_span protocol = metric_span_word(&line, " ");

        while (os_next_word(&line, " ", &name) && protocol.length + name.length <= sizeof(key)) {
            memcpy(key, protocol.start, protocol.length);
            memcpy(key + protocol.length, name.start, name.length);
            struct metric_slot *slot =
                metric_batch_find(batch, (struct metric_span){key, protocol.length + name.length});
            struct metric_span value = metric_span_word(&line, " ");
            if (!slot || !os_is_first(&seen, metric_span_of(slot->def->from.key), value))
                continue;
            if (!metric_slot_parse(slot, NULL, value))
                metric_slot_fail(slot, -EINVAL, "line %u: not a number", n);
        }
    }
    os_seen_clear(&seen);
}

static const struct metric_source ipv4 = {"/proc/net/sockstat", parse, .flags = METRIC_ONE_READ};
static const struct metric_source ipv6 = {"/proc/net/sockstat6", parse, .flags = METRIC_ONE_READ};

// clang-format off
#define ROW(leaf, source, key, help) {"network.sockstat." leaf, METRIC_I64, METRIC_INSTANT, "count", help, {&source, key}}

static const struct metric_def rows[] = {
    ROW("total", ipv4, "sockets:used", "Sockets of all kinds"),
    ROW("tcp.inuse", ipv4, "TCP:inuse", "IPv4 TCP sockets that listen or are connected"),
    ROW("tcp.orphan", ipv4, "TCP:orphan", "TCP sockets that are closing, and that no process holds"),
    ROW("tcp.tw", ipv4, "TCP:tw", "TCP connections in TIME_WAIT"),
    ROW("tcp.alloc", ipv4, "TCP:alloc", "TCP sockets in any state but TIME_WAIT"),
    ROW("tcp.mem", ipv4, "TCP:mem", "Pages of TCP buffers"),
    ROW("udp.inuse", ipv4, "UDP:inuse", "IPv4 UDP sockets"),
    ROW("udp.mem", ipv4, "UDP:mem", "Pages of UDP buffers"),
    ROW("udplite.inuse", ipv4, "UDPLITE:inuse", "IPv4 UDP-Lite sockets"),
    ROW("raw.inuse", ipv4, "RAW:inuse", "Raw IPv4 sockets"),
    ROW("frag.inuse", ipv4, "FRAG:inuse", "IPv4 packets being reassembled"),
    ROW("frag.memory", ipv4, "FRAG:memory", "Bytes held by IPv4 packets being reassembled"),
    ROW("tcp6.inuse", ipv6, "TCP6:inuse", "IPv6 TCP sockets that listen or are connected"),
    ROW("udp6.inuse", ipv6, "UDP6:inuse", "IPv6 UDP sockets"),
    ROW("udplite6.inuse", ipv6, "UDPLITE6:inuse", "IPv6 UDP-Lite sockets"),
    ROW("raw6.inuse", ipv6, "RAW6:inuse", "Raw IPv6 sockets"),
    ROW("frag6.inuse", ipv6, "FRAG6:inuse", "IPv6 packets being reassembled"),
    ROW("frag6.memory", ipv6, "FRAG6:memory", "Bytes held by IPv6 packets being reassembled"),
};
// clang-format on

OS_TABLE(sockstat, rows);

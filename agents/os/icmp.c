/* Counters of ICMP, versions 4 and 6. */
#include "snmp.h"

// clang-format off
#define ICMP(leaf, key, help) OS_PROTOCOL_ROW("icmp." leaf, os_snmp, "Icmp:" key, help)
#define ICMP6(leaf, key, help) OS_PROTOCOL_ROW("icmp6." leaf, os_snmp6, "Icmp6" key, help)
#define KIND(leaf, key, what) ICMP("in" leaf, "In" key, what " received"), ICMP("out" leaf, "Out" key, what " sent")
#define KIND6(leaf, key, what) ICMP6("in" leaf, "In" key, what " received"), ICMP6("out" leaf, "Out" key, what " sent")

static const struct metric_def rows[] = {
    ICMP("inerrors", "InErrors", "Bad messages received"),
    ICMP("outerrors", "OutErrors", "Messages that could not be sent"),
    ICMP("incsumerrors", "InCsumErrors", "Messages received with a bad checksum"),
    KIND("msgs", "Msgs", "ICMP messages"),
    KIND("destunreachs", "DestUnreachs", "Reports of an unreachable destination"),
    KIND("timeexcds", "TimeExcds", "Reports of an expired time to live"),
    KIND("parmprobs", "ParmProbs", "Reports of a bad header"),
    KIND("srcquenchs", "SrcQuenchs", "Requests to slow down"),
    KIND("redirects", "Redirects", "Redirections"),
    KIND("echos", "Echos", "Pings"),
    KIND("echoreps", "EchoReps", "Replies to pings"),
    KIND("timestamps", "Timestamps", "Requests for the time"),
    KIND("timestampreps", "TimestampReps", "Replies with the time"),
    KIND("addrmasks", "AddrMasks", "Requests for an address mask"),
    KIND("addrmaskreps", "AddrMaskReps", "Replies with an address mask"),
    ICMP6("inerrors", "InErrors", "Bad messages received"),
    ICMP6("outerrors", "OutErrors", "Messages that could not be sent"),
    ICMP6("incsumerrors", "InCsumErrors", "Messages received with a bad checksum"),
    KIND6("msgs", "Msgs", "ICMPv6 messages"),
    KIND6("destunreachs", "DestUnreachs", "Reports of an unreachable destination"),
    KIND6("pkttoobigs", "PktTooBigs", "Reports of a packet too big for the path"),
    KIND6("timeexcds", "TimeExcds", "Reports of an expired hop limit"),
    KIND6("parmproblems", "ParmProblems", "Reports of a bad header"),
    KIND6("echos", "Echos", "Pings"),
    KIND6("echoreplies", "EchoReplies", "Replies to pings"),
    KIND6("groupmembqueries", "GroupMembQueries", "Queries for multicast listeners"),
    KIND6("groupmembresponses", "GroupMembResponses", "Reports of listening to a multicast group"),
    KIND6("groupmembreductions", "GroupMembReductions", "Notices of leaving a multicast group"),
    KIND6("routersolicits", "RouterSolicits", "Router solicitations"),
    KIND6("routeradvertisements", "RouterAdvertisements", "Router advertisements"),
    KIND6("neighborsolicits", "NeighborSolicits", "Neighbour solicitations"),
    KIND6("neighboradvertisements", "NeighborAdvertisements", "Neighbour advertisements"),
    KIND6("redirects", "Redirects", "Redirections"),
    KIND6("mldv2reports", "MLDv2Reports", "Multicast listener reports of version 2"),
    {"network.icmpmsg.intype", METRIC_U64, METRIC_COUNTER, "count", "ICMP messages received, by type", {&os_snmp, "In"}, &os_icmp_types},
    {"network.icmpmsg.outtype", METRIC_U64, METRIC_COUNTER, "count", "ICMP messages sent, by type", {&os_snmp, "Out"}, &os_icmp_types},
};
// clang-format on

OS_TABLE(icmp, rows);

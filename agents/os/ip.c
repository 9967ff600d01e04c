/* Counters of IP and UDP, versions 4 and 6. */
#include "snmp.h"

// clang-format off
#define IP(leaf, key, help) OS_PROTOCOL_ROW("ip." leaf, os_snmp, "Ip:" key, help)
#define IP_EXT(leaf, key, help) OS_PROTOCOL_ROW("ip." leaf, os_netstat, "IpExt:" key, help)
#define IP6(leaf, key, help) OS_PROTOCOL_ROW("ip6." leaf, os_snmp6, "Ip6" key, help)
#define BOTH(leaf, key, help) IP(leaf, key, help), IP6(leaf, key, help)
#define BOTH_EXT(leaf, key, help) IP_EXT(leaf, key, help), IP6(leaf, key, help)
#define ECN(leaf, key, help) IP_EXT(leaf, "In" key, help), IP6("in" leaf, "In" key, help)
#define UDP(leaf, leaf6, key, help) \
    OS_PROTOCOL_ROW("udp." leaf, os_snmp, "Udp:" key, help), OS_PROTOCOL_ROW("udp6." leaf6, os_snmp6, "Udp6" key, help), \
    OS_PROTOCOL_ROW("udplite." leaf, os_snmp, "UdpLite:" key, help), OS_PROTOCOL_ROW("udplite6." leaf6, os_snmp6, "UdpLite6" key, help)

static const struct metric_def rows[] = {
    BOTH("inreceives", "InReceives", "Packets received"),
    BOTH("inhdrerrors", "InHdrErrors", "Packets dropped for a bad header"),
    BOTH("inaddrerrors", "InAddrErrors", "Packets dropped for a destination that is not here"),
    BOTH("inunknownprotos", "InUnknownProtos", "Packets dropped for an unknown protocol"),
    BOTH("indiscards", "InDiscards", "Good packets dropped on the way in, as for want of memory"),
    BOTH("indelivers", "InDelivers", "Packets passed up to a protocol"),
    BOTH("outrequests", "OutRequests", "Packets that protocols handed down to be sent"),
    BOTH("outdiscards", "OutDiscards", "Good packets dropped on the way out"),
    BOTH("outnoroutes", "OutNoRoutes", "Packets not sent for want of a route"),
    BOTH("reasmtimeout", "ReasmTimeout", "Reassemblies that timed out"),
    BOTH("reasmreqds", "ReasmReqds", "Fragments received"),
    BOTH("reasmoks", "ReasmOKs", "Packets reassembled"),
    BOTH("reasmfails", "ReasmFails", "Failures of reassembly"),
    BOTH("fragoks", "FragOKs", "Packets split into fragments"),
    BOTH("fragfails", "FragFails", "Packets dropped because they could not be split"),
    BOTH("fragcreates", "FragCreates", "Fragments made"),
    BOTH_EXT("innoroutes", "InNoRoutes", "Packets received and dropped for want of a route"),
    BOTH_EXT("intruncatedpkts", "InTruncatedPkts", "Packets shorter than their header said"),
    BOTH_EXT("inmcastpkts", "InMcastPkts", "Multicast packets received"),
    BOTH_EXT("outmcastpkts", "OutMcastPkts", "Multicast packets sent"),
    BOTH_EXT("inoctets", "InOctets", "Bytes received"),
    BOTH_EXT("outoctets", "OutOctets", "Bytes sent"),
    BOTH_EXT("inmcastoctets", "InMcastOctets", "Multicast bytes received"),
    BOTH_EXT("outmcastoctets", "OutMcastOctets", "Multicast bytes sent"),
    BOTH_EXT("inbcastoctets", "InBcastOctets", "Broadcast bytes received"),
    BOTH_EXT("outbcastoctets", "OutBcastOctets", "Broadcast bytes sent"),
    ECN("noectpkts", "NoECTPkts", "Packets received that cannot signal congestion"),
    ECN("ect1pkts", "ECT1Pkts", "Packets received with the ECN mark ECT(1)"),
    ECN("ect0pkts", "ECT0Pkts", "Packets received with the ECN mark ECT(0)"),
    ECN("cepkts", "CEPkts", "Packets received with the mark of congestion"),
    IP("forwarding", "Forwarding", "1 if packets are forwarded, 2 if not; a setting, not a count"),
    IP("defaultttl", "DefaultTTL", "Time to live of packets sent; a setting, not a count"),
    IP("forwdatagrams", "ForwDatagrams", "Packets forwarded"),
    IP_EXT("inbcastpkts", "InBcastPkts", "Broadcast packets received"),
    IP_EXT("outbcastpkts", "OutBcastPkts", "Broadcast packets sent"),
    IP_EXT("csumerrors", "InCsumErrors", "Packets with a bad header checksum"),
    IP_EXT("reasmoverlaps", "ReasmOverlaps", "Packets dropped for overlapping fragments"),
    IP6("intoobigerrors", "InTooBigErrors", "Packets too big to forward"),
    IP6("outforwdatagrams", "OutForwDatagrams", "Packets forwarded"),
    UDP("indatagrams", "indatagrams", "InDatagrams", "Datagrams delivered"),
    UDP("outdatagrams", "outdatagrams", "OutDatagrams", "Datagrams sent"),
    UDP("noports", "noports", "NoPorts", "Datagrams for a port that nobody had open"),
    UDP("inerrors", "inerrors", "InErrors", "Datagrams that could not be delivered to an open port"),
    UDP("incsumerrors", "incsumerrors", "InCsumErrors", "Datagrams with a bad checksum"),
    UDP("recvbuferrors", "rcvbuferrors", "RcvbufErrors", "Datagrams dropped because the receive buffer was full"),
    UDP("sndbuferrors", "sndbuferrors", "SndbufErrors", "Datagrams not sent for want of buffer space"),
    UDP("ignoredmulti", "ignoredmulti", "IgnoredMulti", "Multicast datagrams that no socket wanted"),
    UDP("memerrors", "memerrors", "MemErrors", "Datagrams dropped at the protocol's memory limit"),
};
// clang-format on

OS_TABLE(ip, rows, os_discover_protocols);

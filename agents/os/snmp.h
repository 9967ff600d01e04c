/* The sources of protocol counters, whose tables are a file a protocol. A key is the protocol's name as the kernel
 * spells it, and then the counter's: "Tcp:InSegs", "Ip6InReceives". */
#ifndef OS_SNMP_H
#define OS_SNMP_H

#include "os.h"

extern const struct metric_source os_snmp, os_netstat, os_snmp6;
extern const struct metric_indom os_icmp_types;
extern const struct os_table os_ip_table, os_icmp_table, os_tcp_table, os_mptcp_table;

/* Finds the new keys of all protocols. */
void os_discover_protocols(struct metric_agent *agent, const struct os_table *table);

// clang-format off
#define OS_PROTOCOL_ROW(name, source, key, help) {"network." name, METRIC_U64, METRIC_COUNTER, "count", help, {&source, key}}
// clang-format on

#endif

/* Counting TCP sockets by netlink. */
#ifndef OS_TCP_DIAG_H
#define OS_TCP_DIAG_H

#include <stdbool.h>
#include <stdint.h>

enum { TCP_DIAG_STATES = 12 };

/* Adds to each array at the kernel's number for a socket's state. False if the kernel cannot tell this way. */
bool os_tcp_diag(uint64_t *ipv4, uint64_t *ipv6);

#endif

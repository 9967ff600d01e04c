/* What each network interface is, and which of them count towards network.all.
 *
 * interfaces_netlink.c asks the running kernel, interfaces_sysfs.c makes do with files and names, and interfaces.c
 * chooses from what they found. */
#ifndef OS_INTERFACES_H
#define OS_INTERFACES_H

#include "os.h"

enum interface_kind {
    INTERFACE_UNKNOWN,
    INTERFACE_HARDWARE, /* a device is behind it, which may be a hypervisor's */
    INTERFACE_PAIR,     /* one end of a veth pair, or the like */
    INTERFACE_TAP,      /* Ethernet to a program, such as the one that connects a rootless container */
    INTERFACE_TUNNEL,   /* wraps packets, and sends them through another interface */
    INTERFACE_STACKED,  /* passes packets to others as they are: a bond, bridge, VLAN or macvlan */
    INTERFACE_INTERNAL, /* no packet leaves by it: loopback, dummy, ifb */
};

struct interface {
    const char *name;
    enum interface_kind kind;
    bool leads_outside;       /* its peer, or the interface beneath it, is in another network namespace */
    struct interface *master; /* the bridge or bond that it is a port of, or NULL */
    uint64_t index, link;     /* the kernel's numbers for it and for its peer or parent; 0 if unknown */
    bool counted;
};

struct interfaces {
    METRIC_VECTOR(struct interface) list; /* in the order of /proc/net/dev */
    struct metric_arena arena;
};

/* Takes a list that has only names, and sets `counted` in each. Returns whether there is hardware among them. */
bool os_interfaces_choose(struct interfaces *interfaces, struct metric_batch *batch);

/* Describes the interfaces that this process's network namespace has. If the kernel will not tell, they stay
 * unknown. It can wait for the lock that any change to the network holds. */
void os_interfaces_ask_kernel(struct interfaces *interfaces);
/* Describes all that are still unknown, from /sys under the root, or else by their names. */
void os_interfaces_read_sysfs(struct interfaces *interfaces, struct metric_batch *batch);

/* The kind for the kernel's word for a driver, such as "bridge"; INTERFACE_UNKNOWN for any other word. */
enum interface_kind os_interface_kind(struct metric_span driver);
/* Whether it is named as network cards are. Container runtimes give such names to a container's way out. */
bool os_is_named_like_card(const char *name);
/* Whether it is named as the host's end of a link to a container or a virtual machine is. */
bool os_is_named_for_guest(const char *name);
/* Whether the name matches one of these shell patterns, which are separated by spaces. */
bool os_name_matches(const char *name, const char *patterns);
/* NULL if there is none. */
struct interface *os_interface_numbered(struct interfaces *interfaces, uint64_t index);

#endif

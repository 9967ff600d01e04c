/* Asking the kernel what its interfaces are: RTM_GETLINK in rtnetlink(7). */
#include "interfaces.h"

#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REPLY_SIZE = 32 << 10 };

struct link_query {
    struct interfaces *interfaces;
    uint32_t *masters; /* the kernel's number for each one's master, or 0 */
    size_t next;       /* replies have the order of /proc/net/dev, so the search starts after the last one found */
};

/* The contents of the attribute of this type; its start is NULL if there is none. */
static struct metric_span attribute(struct metric_span attributes, unsigned type)
{
    long left = attributes.length;

    for (const struct rtattr *at = (const void *)attributes.start; RTA_OK(at, left); at = RTA_NEXT(at, left))
        if ((at->rta_type & NLA_TYPE_MASK) == type)
            return (struct metric_span){RTA_DATA(at), RTA_PAYLOAD(at)};
    return (struct metric_span){0};
}

static struct metric_span text_attribute(struct metric_span attributes, unsigned type)
{
    struct metric_span text = attribute(attributes, type);

    if (!text.start)
        return metric_span_of("");
    return (struct metric_span){text.start, strnlen(text.start, text.length)};
}

static enum interface_kind kind_of(unsigned type, struct metric_span driver)
{
    if (type == ARPHRD_LOOPBACK || type == ARPHRD_IEEE80211_RADIOTAP) /* the latter overhears a wireless card */
        return INTERFACE_INTERNAL;
    if (driver.length == 0) /* only drivers whose interfaces can be made by `ip link add` give their name */
        return INTERFACE_HARDWARE;

    enum interface_kind kind = os_interface_kind(driver);
    if (kind != INTERFACE_UNKNOWN)
        return kind;
    return type == ARPHRD_ETHER ? INTERFACE_TAP : INTERFACE_TUNNEL;
}

static void take_link(struct link_query *query, const struct nlmsghdr *reply)
{
    const struct ifinfomsg *link = NLMSG_DATA(reply);
    struct metric_span attributes = {(const char *)IFLA_RTA(link), IFLA_PAYLOAD(reply)};
    struct metric_span name = text_attribute(attributes, IFLA_IFNAME);
    struct metric_span driver = text_attribute(attribute(attributes, IFLA_LINKINFO), IFLA_INFO_KIND);
    struct metric_span master = attribute(attributes, IFLA_MASTER);
    size_t count = query->interfaces->list.count;

    for (size_t i = 0; i < count; i++) {
        size_t at = (query->next + i) % count;
        struct interface *interface = &query->interfaces->list.items[at];

        if (!metric_span_is(name, interface->name))
            continue;
        interface->kind = kind_of(link->ifi_type, driver);
        interface->index = link->ifi_index;
        interface->leads_outside = attribute(attributes, IFLA_LINK_NETNSID).start != NULL;
        if (master.length == sizeof(uint32_t))
            memcpy(&query->masters[at], master.start, master.length);
        query->next = at + 1;
        return;
    }
}

/* False once there are no more to come. */
static bool take_replies(struct link_query *query, int fd, struct nlmsghdr *replies)
{
    long left = recv(fd, replies, REPLY_SIZE, 0);

    if (left <= 0)
        return false;
    for (struct nlmsghdr *reply = replies; NLMSG_OK(reply, left); reply = NLMSG_NEXT(reply, left)) {
        if (reply->nlmsg_type != RTM_NEWLINK || reply->nlmsg_len < NLMSG_SPACE(sizeof(struct ifinfomsg)))
            return false;
        take_link(query, reply);
    }
    return true;
}

void os_interfaces_ask_kernel(struct interfaces *interfaces)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg body;
        struct rtattr filter;
        uint32_t mask;
    } request = {
        .header = {sizeof(request), RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP},
        .filter = {RTA_LENGTH(sizeof(uint32_t)), IFLA_EXT_MASK},
        .mask = RTEXT_FILTER_SKIP_STATS,
    };
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (fd < 0)
        return;
    struct link_query query = {interfaces, metric_alloc(interfaces->list.count + 1, sizeof(uint32_t))};
    struct nlmsghdr *replies = metric_alloc(REPLY_SIZE, 1);
    bool more = send(fd, &request, sizeof(request), 0) > 0;

    while (more)
        more = take_replies(&query, fd, replies);
    for (size_t i = 0; i < interfaces->list.count; i++)
        interfaces->list.items[i].master = os_interface_numbered(interfaces, query.masters[i]);
    free(query.masters);
    free(replies);
    close(fd);
}

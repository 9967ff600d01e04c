/* sock_diag(7). Walking the kernel's buckets is most of the cost of counting sockets, and this walks them once for
 * both versions of IP, where /proc/net/tcp and tcp6 walk them once each. */
#include "tcp_diag.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <metric/memory.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REPLY_SIZE = 32 << 10 };

static bool count_replies(int fd, struct nlmsghdr *replies, uint64_t *ipv4, uint64_t *ipv6)
{
    for (;;) {
        long left = recv(fd, replies, REPLY_SIZE, 0);

        if (left <= 0)
            return false;
        for (struct nlmsghdr *reply = replies; NLMSG_OK(reply, left); reply = NLMSG_NEXT(reply, left)) {
            if (reply->nlmsg_type == NLMSG_DONE) /* it holds an error if the kernel lacks tcp_diag */
                return reply->nlmsg_len < NLMSG_LENGTH(sizeof(int)) || *(const int *)NLMSG_DATA(reply) >= 0;
            const struct inet_diag_msg *socket = NLMSG_DATA(reply);
            if (reply->nlmsg_type != TCPDIAG_GETSOCK || reply->nlmsg_len < NLMSG_LENGTH(sizeof(*socket)))
                return false;
            uint64_t *by_state = socket->idiag_family == AF_INET6 ? ipv6 : ipv4;
            if (socket->idiag_state < TCP_DIAG_STATES)
                by_state[socket->idiag_state]++;
        }
    }
}

bool os_tcp_diag(uint64_t *ipv4, uint64_t *ipv6)
{
    /* Only this older form of the request covers all families. */
    struct {
        struct nlmsghdr header;
        struct inet_diag_req body;
    } request = {{sizeof(request), TCPDIAG_GETSOCK, NLM_F_REQUEST | NLM_F_DUMP},
                 {.idiag_states = (1 << TCP_DIAG_STATES) - 1}};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    if (fd < 0)
        return false;
    struct nlmsghdr *replies = metric_alloc(REPLY_SIZE, 1);
    bool done = send(fd, &request, sizeof(request), 0) > 0 && count_replies(fd, replies, ipv4, ipv6);
    free(replies);
    close(fd);
    return done;
}

/* Joining a node. libei speaks, over a socket of ours: so it keeps to a deadline, and we hear why it failed. */
#include "link.h"

#include <errno.h>
#include <metric/time.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* Each name that a node ever sees costs it an atom, so there are few of them. */
enum { MOST_NAMES = 16 };

static int use_link(void **context, void *link)
{
    *context = link;
    return 0;
}

static int do_nothing(void *context)
{
    (void)context;
    return 0;
}

static int already_connected(void *context, void *address, int length, unsigned milliseconds)
{
    (void)context, (void)address, (void)length, (void)milliseconds;
    return 0;
}

static int as_errno(struct erlang_link *link, int rc)
{
    link->silent = rc == METRIC_ETIMEOUT;
    return link->silent ? ETIMEDOUT : -rc;
}

static int write_bytes(void *context, const char *bytes, ssize_t *length, unsigned milliseconds)
{
    struct erlang_link *link = context;

    (void)milliseconds;
    return as_errno(link, link_write(link->fd, bytes, *length, link->deadline));
}

static int read_bytes(void *context, char *bytes, ssize_t *length, unsigned milliseconds)
{
    struct erlang_link *link = context;
    size_t got = *length;
    int rc = link_read(link->fd, bytes, &got, link->deadline);

    (void)milliseconds;
    if (rc == 0)
        metric_buffer_add(&link->heard, bytes, got);
    *length = (ssize_t)got;
    return as_errno(link, rc);
}

static int header_size(void *context, int *size)
{
    (void)context;
    *size = 2;
    return 0;
}

static int get_fd(void *context, int *fd)
{
    *fd = ((struct erlang_link *)context)->fd;
    return 0;
}

static ei_socket_callbacks callbacks = {
    .flags = EI_SCLBK_FLG_FULL_IMPL,
    .socket = use_link,
    .close = do_nothing,
    .connect = already_connected,
    .write = write_bytes,
    .read = read_bytes,
    .handshake_packet_header_size = header_size,
    .connect_handshake_complete = do_nothing,
    .accept_handshake_complete = do_nothing,
    .get_fd = get_fd,
};

/* The node's first message is a status: two bytes of length, an "s" and a word. */
static int explain(const struct erlang_link *link, struct metric_error *err)
{
    struct metric_span status = metric_span_of("");

    if (link->heard.length > 2)
        status = (struct metric_span){link->heard.bytes + 2, link->heard.length - 2};
    if (link->silent)
        return metric_fail(err, METRIC_ETIMEOUT, "no answer to our greeting");
    if (metric_span_skip(&status, "salive") || metric_span_skip(&status, "snok"))
        return metric_fail(err, -EADDRINUSE, "%d other metricd programs on this host have joined it", MOST_NAMES);
    if (metric_span_skip(&status, "snot_allowed"))
        return metric_fail(err, METRIC_EDENIED, "the node does not allow %s to connect", link->self.thisnodename);
    if (metric_span_skip(&status, "sok") && status.length > 0)
        return metric_fail(err, METRIC_EDENIED, "wrong cookie: the node refused ours");
    return metric_fail(err, -ECONNRESET, "no Erlang handshake at that port (distribution over TLS is not supported)");
}

static void start_libei(void)
{
    ei_init();
}

static int shake_hands(struct erlang_link *link, const char *role, int number, const char *cookie,
                       struct metric_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char host[65] = "localhost";
    char name[EI_MAXALIVELEN + 1];
    char node[sizeof host + sizeof name];
    struct in_addr unused = {htonl(INADDR_LOOPBACK)};

    pthread_once(&once, start_libei);
    gethostname(host, sizeof host - 1);
    snprintf(name, sizeof name, "metricd-%.40s-%d", role, number);
    snprintf(node, sizeof node, "%s@%s", name, host);
    /* With a new creation, the node drops what it still has for an earlier holder of the name. 0 to 3 are reserved. */
    unsigned creation = (unsigned)(metric_time_now() / 1000) | 4;
    if (ei_connect_xinit_ussi(&link->self, host, name, node, &unused, cookie, creation, &callbacks, sizeof callbacks,
                              link) < 0)
        return metric_fail(err, -EINVAL, "a cookie has at most %d bytes", EI_MAX_COOKIE_SIZE - 1);

    link->open = ei_xconnect_host_port(&link->self, &unused, 1) >= 0;
    explicit_bzero(link->self.ei_connect_cookie, sizeof link->self.ei_connect_cookie);
    return link->open ? 0 : explain(link, err);
}

int link_open(struct erlang_link *link, const struct link_address *address, const char *role, const char *cookie,
              int64_t deadline, struct metric_error *err)
{
    int hang_ups = 0;

    for (int number = 1;; number++) {
        *link = (struct erlang_link){.deadline = deadline};
        if (link_dial(address, deadline, &link->fd, err) < 0)
            return err->code;

        int rc = shake_hands(link, role, number, cookie, err);
        metric_buffer_free(&link->heard);
        if (rc == 0)
            return 0;
        close(link->fd);
        /* A node also just hangs up, if another program is joining by that name at the same moment. */
        if (rc == -ECONNRESET)
            hang_ups++;
        bool name_may_be_taken = rc == -EADDRINUSE || (rc == -ECONNRESET && hang_ups == 1);
        if (!name_may_be_taken || number == MOST_NAMES)
            return rc;
    }
}

void link_close(struct erlang_link *link)
{
    if (link->open) {
        ei_close_connection(link->fd);
        close(link->fd);
    }
    metric_buffer_free(&link->heard);
    *link = (struct erlang_link){0};
}

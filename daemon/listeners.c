/* Accepting clients, and turning them away. */
#include "listeners.h"

#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <metric-private/address.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ACCEPTS_A_TURN = 64, IDLE_SECONDS = 60 };

static const int64_t complain_every = 60 * METRIC_SECOND;

struct open_listener {
    struct listeners *owner;
    struct bound bound;
    uv_poll_t poll;
};

static void complain(void *data, int fd, const struct metric_error *cause)
{
    struct listeners *listeners = data;
    struct metric_endpoint from = {.length = sizeof from.address};
    int64_t now = metric_time_monotonic();

    if (listeners->last_complaint && now - listeners->last_complaint < complain_every)
        return;
    listeners->last_complaint = now;
    if (getpeername(fd, (struct sockaddr *)&from.address, &from.length) < 0 || from.address.ss_family == AF_UNIX)
        log_printf("refused a client: %s", cause->text);
    else
        log_printf("refused a client from %s: %s", endpoint_format(&from).text, cause->text);
}

static void refuse(struct listeners *listeners, int fd, const struct metric_error *cause)
{
    complain(listeners, fd, cause);
    metricd_server_refuse(listeners->server, fd, cause);
}

static void take_client(struct listeners *listeners, int fd, const struct metric_endpoint *from)
{
    struct ucred credentials = {.uid = METRIC_NO_OWNER};
    bool local = from->address.ss_family == AF_UNIX;
    struct metric_error cause;

    if (local)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials});
    else
        metricd_socket_tune(fd, IDLE_SECONDS);
    const struct metric_peer peer = {credentials.uid, credentials.uid == 0 || credentials.uid == geteuid(),
                                     .quota = endpoint_quota(from, credentials.uid)};
    if (access_check(&listeners->access, from, &cause) < 0 ||
        metricd_server_has_room(listeners->server, &peer, listeners->max_clients, &cause) < 0) {
        refuse(listeners, fd, &cause);
        return;
    }
    if (listeners->log_clients && local)
        log_printf("new client: pid %d, uid %u", credentials.pid, credentials.uid);
    else if (listeners->log_clients)
        log_printf("new client: %s", endpoint_format(from).text);
    metricd_server_adopt(listeners->server, fd, peer);
}

static void refuse_for_want_of_descriptors(struct open_listener *listener)
{
    static const struct metric_error cause = {-EMFILE, "the daemon is at its limit of open files"};
    struct listeners *listeners = listener->owner;

    if (listeners->spare_fd >= 0)
        close(listeners->spare_fd);
    int fd = accept4(listener->bound.fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0)
        refuse(listeners, fd, &cause);
    listeners->spare_fd = open("/", O_PATH | O_CLOEXEC);
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    struct open_listener *listener = poll->data;

    (void)status;
    (void)events;
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        struct metric_endpoint from = {.length = sizeof from.address};
        int fd = accept4(listener->bound.fd, (struct sockaddr *)&from.address, &from.length, SOCK_CLOEXEC);

        if (fd < 0) {
            if (errno == EMFILE || errno == ENFILE)
                refuse_for_want_of_descriptors(listener);
            return;
        }
        take_client(listener->owner, fd, &from);
    }
}

static bool is_listed(const struct access *access, const struct metric_endpoint *endpoint)
{
    for (size_t i = 0; i < access->places.count; i++)
        if (endpoint_equal(&access->places.items[i].endpoint, endpoint))
            return true;
    return false;
}

static void free_listener(uv_handle_t *handle)
{
    free(handle->data);
}

static void close_unlisted(struct listeners *listeners)
{
    size_t kept = 0;

    for (size_t i = 0; i < listeners->open.count; i++) {
        struct open_listener *listener = listeners->open.items[i];

        if (is_listed(&listeners->access, &listener->bound.endpoint)) {
            listeners->open.items[kept++] = listener;
        } else {
            uv_close((uv_handle_t *)&listener->poll, free_listener);
            bound_close(&listener->bound);
        }
    }
    listeners->open.count = kept;
}

static int add_listener(struct listeners *listeners, const struct listen_address *place, const struct privilege *owner,
                        struct metric_error *err)
{
    struct bound bound;

    for (size_t i = 0; i < listeners->open.count; i++)
        if (!is_listed(&listeners->proposed, &listeners->open.items[i]->bound.endpoint))
            bound_make_way(&listeners->open.items[i]->bound, &place->endpoint);
    if (bound_open(&bound, &place->endpoint, owner, err) < 0)
        return place->optional && (err->code == -EADDRNOTAVAIL || err->code == -EAFNOSUPPORT) ? 0 : err->code;

    struct open_listener *listener = metric_alloc(1, sizeof *listener);
    *listener = (struct open_listener){listeners, bound};
    uv_poll_init(listeners->loop, &listener->poll, bound.fd);
    listener->poll.data = listener;
    METRIC_PUSH(listeners->open, listener);
    return 0;
}

int listeners_propose(struct listeners *listeners, const struct metric_settings *settings, struct metric_error *err)
{
    struct privilege owner;

    if (privilege_find(&owner, settings, NULL, err) < 0 || access_read(&listeners->proposed, settings, err) < 0)
        return err->code;
    if (gate_read(&listeners->proposed_gate, settings, true, err) < 0) {
        listeners_abandon(listeners);
        return err->code;
    }
    for (size_t i = 0; i < listeners->proposed.places.count; i++) {
        const struct listen_address *place = &listeners->proposed.places.items[i];

        if (!is_listed(&listeners->access, &place->endpoint) && add_listener(listeners, place, &owner, err) < 0) {
            listeners_abandon(listeners);
            return err->code;
        }
    }
    return 0;
}

void listeners_abandon(struct listeners *listeners)
{
    access_free(&listeners->proposed);
    gate_free(&listeners->proposed_gate);
    close_unlisted(listeners);
    for (size_t i = 0; i < listeners->open.count; i++)
        bound_resume(&listeners->open.items[i]->bound);
}

static int judge_client(void *data, const struct metric_proof *proof, struct metric_rights *rights,
                        struct metric_error *err)
{
    const struct listeners *listeners = data;
    struct metric_endpoint from = {.length = sizeof from.address}, own = from;

    if (getpeername(proof->fd, (struct sockaddr *)&from.address, &from.length) < 0 ||
        getsockname(proof->fd, (struct sockaddr *)&own.address, &own.length) < 0)
        return metric_fail_errno(err, "the connection was lost");
    if (access_check(&listeners->access, &from, err) < 0)
        return err->code;
    return gate_authorize(&listeners->gate, &from, access_is_tls_only(&listeners->access, &own), proof, rights, err);
}

/* Clients must not take the descriptors that agents need to read anything at all. */
static uint64_t room_for_clients(void)
{
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur - MIN(files.rlim_cur / 4, 1024);
}

void listeners_commit(struct listeners *listeners, const struct metric_settings *settings)
{
    uint64_t room = room_for_clients();

    access_free(&listeners->access);
    listeners->access = listeners->proposed;
    listeners->proposed = (struct access){0};
    listeners->max_clients = MIN(settings->max_clients, room);
    close_unlisted(listeners);
    gate_free(&listeners->gate);
    listeners->gate = listeners->proposed_gate;
    listeners->proposed_gate = (struct gate){0};
    metricd_server_set_gate(listeners->server, &(struct metric_gate){listeners->gate.tls, listeners->gate.tls_context,
                                                                     judge_client, complain, listeners});
    if (listeners->accepting)
        listeners_start(listeners);
}

void listeners_start(struct listeners *listeners)
{
    if (!listeners->accepting)
        listeners->spare_fd = open("/", O_PATH | O_CLOEXEC);
    listeners->accepting = true;
    for (size_t i = 0; i < listeners->open.count; i++)
        uv_poll_start(&listeners->open.items[i]->poll, UV_READABLE, on_connection);
}

void listeners_describe(const struct listeners *listeners, struct metric_buffer *text)
{
    for (size_t i = 0; i < listeners->open.count; i++)
        metric_buffer_printf(text, "%s%s", i ? ", " : "",
                             endpoint_format(&listeners->open.items[i]->bound.endpoint).text);
}

void listeners_close(struct listeners *listeners)
{
    access_free(&listeners->access);
    gate_free(&listeners->gate);
    listeners_abandon(listeners);
    free(listeners->open.items);
    if (listeners->accepting && listeners->spare_fd >= 0)
        close(listeners->spare_fd);
}

/* Listening addresses and allowed networks. */
#include "access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <metric/span.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

enum { MAPPED_BITS = 96, ALL_BITS = 128, MOST_PLACES = 64 };

static struct in6_addr mapped(struct in_addr four)
{
    struct in6_addr six = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

    memcpy(&six.s6_addr[MAPPED_BITS / 8], &four, sizeof four);
    return six;
}

static struct in6_addr address_of(const struct metric_endpoint *endpoint)
{
    return endpoint->address.ss_family == AF_INET ? mapped(((const struct sockaddr_in *)&endpoint->address)->sin_addr)
                                                  : ((const struct sockaddr_in6 *)&endpoint->address)->sin6_addr;
}

bool endpoint_is_local(const struct metric_endpoint *endpoint)
{
    if (endpoint->address.ss_family == AF_UNIX)
        return true;
    struct in6_addr address = address_of(endpoint);
    return IN6_IS_ADDR_LOOPBACK(&address) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

struct metric_quota_key endpoint_quota(const struct metric_endpoint *endpoint, uint32_t uid)
{
    struct metric_quota_key key = {{0xff, endpoint->address.ss_family == AF_UNIX}}; /* no client is multicast */

    if (endpoint_is_local(endpoint)) {
        memcpy(key.bytes + sizeof uid, &uid, sizeof uid);
        return key;
    }
    struct in6_addr address = address_of(endpoint);
    memcpy(key.bytes, &address, IN6_IS_ADDR_V4MAPPED(&address) ? sizeof address : sizeof address / 2);
    return key;
}

struct endpoint_text endpoint_format(const struct metric_endpoint *endpoint)
{
    const struct sockaddr_in *four = (const struct sockaddr_in *)&endpoint->address;
    struct endpoint_text out;
    char host[INET6_ADDRSTRLEN];

    if (endpoint->address.ss_family == AF_UNIX)
        snprintf(out.text, sizeof out.text, "unix:%.107s", ((const struct sockaddr_un *)&endpoint->address)->sun_path);
    else if (endpoint->address.ss_family == AF_INET)
        snprintf(out.text, sizeof out.text, "%s:%u", inet_ntop(AF_INET, &four->sin_addr, host, sizeof host),
                 ntohs(four->sin_port));
    else
        snprintf(out.text, sizeof out.text, "[%s]:%u",
                 inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)four)->sin6_addr, host, sizeof host),
                 ntohs(four->sin_port));
    return out;
}

bool endpoint_equal(const struct metric_endpoint *a, const struct metric_endpoint *b)
{
    return a->length == b->length && memcmp(&a->address, &b->address, a->length) == 0;
}

int networks_add(struct networks *networks, const char *key, const struct metric_node *node, struct metric_error *err)
{
    size_t length = strcspn(node->text, "/");
    struct network network;
    struct in_addr four;
    char host[INET6_ADDRSTRLEN + 1];

    snprintf(host, sizeof host, "%.*s", (int)length, node->text);
    bool is_four = inet_pton(AF_INET, host, &four) == 1;
    uint64_t most = is_four ? ALL_BITS - MAPPED_BITS : ALL_BITS, bits = most;

    if (is_four)
        network.address = mapped(four);
    bool is_address = is_four || inet_pton(AF_INET6, host, &network.address) == 1;
    bool has_prefix = node->text[length] == '/';
    bool prefix_is_good =
        !has_prefix || (metric_span_u64(metric_span_of(node->text + length + 1), &bits) && bits <= most);
    if (!is_address || !prefix_is_good)
        return metric_node_fail(node, err, "%s: \"%s\" is not an address or a network, such as 10.0.0.0/8", key,
                                node->text);
    network.bits = (unsigned)(bits + ALL_BITS - most);
    METRIC_PUSH(networks->list, network);
    return 0;
}

static struct listen_address *find_place(const struct access *access, const struct metric_endpoint *endpoint)
{
    for (size_t i = 0; i < access->places.count; i++)
        if (endpoint_equal(&access->places.items[i].endpoint, endpoint))
            return &access->places.items[i];
    return NULL;
}

static int add_places(struct access *access, const char *text, struct metric_error *err)
{
    struct metric_address address;

    if (metricd_address_parse(&address, text, err) < 0)
        return err->code;
    if (address.name[0])
        return metric_fail(err, -EINVAL, "\"%s\" is not unix:PATH or a numeric address, such as 127.0.0.1:44421", text);
    for (size_t i = 0; i < address.endpoint_count; i++) {
        const struct metric_endpoint *endpoint = &address.endpoints[i];

        if (!endpoint_is_local(endpoint) && access->allowed.list.count == 0)
            return metric_fail(err, -EINVAL, "%s is beyond loopback, so \"allow\" must say who may read", text);
        if (access->places.count == MOST_PLACES)
            return metric_fail(err, -E2BIG, "more than the limit of %d addresses", MOST_PLACES);

        struct listen_address *known = find_place(access, endpoint);
        bool optional = endpoint->address.ss_family == AF_INET6 && !strstr(text, "::");
        if (!known)
            METRIC_PUSH(access->places, (struct listen_address){*endpoint, optional, address.tls});
        else if (address.tls)
            known->tls_only = true;
    }
    return 0;
}

/* A path that is empty is the default socket. */
static int add_socket(struct access *access, const char *path, struct metric_error *err)
{
    char *standard = metricd_default_socket(), *text = metric_format("unix:%s", *path ? path : standard);
    int rc = add_places(access, text, err);

    free(standard);
    free(text);
    return rc;
}

static int add_listed(struct access *access, const struct metric_node *node, bool has_tls, struct metric_error *err)
{
    struct metric_span path = metric_span_of(node->text);
    int rc = metric_span_skip(&path, "unix:")
                 ? add_socket(access, path.length ? metric_node_path(node, path.start) : "", err)
                 : add_places(access, node->text, err);

    for (size_t i = 0; rc == 0 && !has_tls && i < access->places.count; i++)
        if (access->places.items[i].tls_only)
            rc = metric_fail(err, -EINVAL, "%s needs the \"tls\" key, with a certificate", node->text);
    return rc < 0 ? metric_node_fail(node, err, "listen: %s", err->text) : 0;
}

int access_read(struct access *access, const struct metric_settings *settings, struct metric_error *err)
{
    int rc = 0;

    *access = (struct access){0};
    for (size_t i = 0; i < settings->allow.count && rc == 0; i++)
        rc = networks_add(&access->allowed, "allow", settings->allow.items[i], err);
    for (size_t i = 0; i < settings->listen.count && rc == 0; i++)
        rc = add_listed(access, settings->listen.items[i], settings->tls != NULL, err);
    if (rc == 0 && settings->is_default)
        rc = add_socket(access, "", err);
    if (rc == 0 && settings->is_default)
        rc = add_places(access, "localhost", err);
    if (rc == 0 && access->places.count == 0)
        rc = metric_node_fail(metric_config_root(settings->files.items[0]), err,
                              "no client could connect: add a line like \"listen: [127.0.0.1:44421]\"");
    if (rc < 0)
        access_free(access);
    return rc;
}

void access_free(struct access *access)
{
    free(access->places.items);
    free(access->allowed.list.items);
    *access = (struct access){0};
}

static bool contains(const struct network *network, const struct in6_addr *address)
{
    size_t whole = network->bits / 8, rest = network->bits % 8;

    /* "::/0" means all of IPv6, and not IPv4 as well. */
    if (IN6_IS_ADDR_V4MAPPED(address) && network->bits < MAPPED_BITS)
        return false;
    return memcmp(&network->address, address, whole) == 0 &&
           (rest == 0 || (network->address.s6_addr[whole] ^ address->s6_addr[whole]) >> (8 - rest) == 0);
}

bool networks_contain(const struct networks *networks, const struct metric_endpoint *endpoint)
{
    struct in6_addr address = address_of(endpoint);

    for (size_t i = 0; i < networks->list.count; i++)
        if (contains(&networks->list.items[i], &address))
            return true;
    return false;
}

int access_check(const struct access *access, const struct metric_endpoint *peer, struct metric_error *err)
{
    if (endpoint_is_local(peer) || networks_contain(&access->allowed, peer))
        return 0;
    return metric_fail(err, METRIC_EDENIED, "the daemon's \"allow\" list does not have %s", endpoint_format(peer).text);
}

bool access_is_tls_only(const struct access *access, const struct metric_endpoint *own)
{
    struct metric_endpoint any = {.address.ss_family = own->address.ss_family, .length = own->length};

    /* The port is at the same place in both families. */
    ((struct sockaddr_in *)&any.address)->sin_port = ((const struct sockaddr_in *)&own->address)->sin_port;
    for (size_t i = 0; i < access->places.count; i++) {
        const struct listen_address *place = &access->places.items[i];

        if (place->tls_only && (endpoint_equal(&place->endpoint, own) || endpoint_equal(&place->endpoint, &any)))
            return true;
    }
    return false;
}

/* The load for metricd, through libmetric's own protocol code. */
#include "load.h"

#include "wire/request.h"

#include <metric-private/address.h>
#include <metric/time.h>
#include <poll.h>
#include <stdlib.h>

static struct client {
    struct channel channel;
    struct wire_decoder decoder;
} * clients;
static size_t client_count;
static struct metric_error err;

static void check(int rc)
{
    if (rc < 0)
        load_fail("metricd", err.text);
}

/* Handles replies until one of the given kind, and returns the number of values in that one. */
static size_t await(struct client *client, enum wire_reply_kind kind)
{
    check(channel_flush(&client->channel, &err));
    for (;;) {
        struct metric_arena arena = {0};
        struct metric_sample *sample = NULL;
        struct wire_reply reply;
        size_t values = 0;
        int rc;

        while ((rc = wire_metricd_protocol.next_reply(&client->channel, &arena, &reply, &err)) == 0) {
            poll(&(struct pollfd){client->channel.fd, POLLIN}, 1, -1);
            check(channel_receive(&client->channel, &err));
        }
        check(rc);
        enum wire_reply_kind came = reply.kind;
        if (came == WIRE_ERROR)
            check(request_failure(&reply, &err));
        if (came == WIRE_LAYOUT)
            check(wire_metricd_protocol.decode_layout(&client->decoder, &reply, &err));
        if (came == WIRE_SAMPLE)
            check(wire_metricd_protocol.decode_sample(&client->decoder, &reply, &sample, &err));
        for (size_t i = 0; sample && i < sample->count; i++)
            values += sample->results[i].count;
        metric_sample_unref(sample);
        metric_arena_free(&arena);
        if (came == kind)
            return values;
    }
}

void load_open(const char *host, size_t wanted, const char **names, size_t count)
{
    struct metric_selector *selectors = metric_alloc(count, sizeof *selectors);
    struct metric_address address;

    for (size_t i = 0; i < count; i++)
        selectors[i].name = names[i];
    check(metricd_address_parse(&address, host, &err));
    clients = metric_alloc(client_count = wanted, sizeof *clients);
    for (struct client *client = clients; client < clients + client_count; client++) {
        int fd = socket(address.endpoints[0].address.ss_family, SOCK_STREAM, 0);

        if (connect(fd, (struct sockaddr *)&address.endpoints[0].address, address.endpoints[0].length) < 0)
            check(metric_fail_errno(&err, "%s", host));
        client->channel = channel_open(fd, &wire_metricd_protocol, WIRE_LARGEST_REPLY);
        request_hello(&client->channel, NULL);
        request_prepare(&client->channel, 1, &(struct metric_query){count, selectors}, false);
        await(client, WIRE_LAYOUT);
    }
    for (size_t i = 0; i < clients->decoder.catalog->count; i++)
        if (clients->decoder.catalog->descs[i].type == METRIC_NO_TYPE)
            load_fail(clients->decoder.catalog->descs[i].name, "metricd does not know it");
    free(selectors);
}

size_t load_fetch(void)
{
    request_fetch(&clients->channel, 1);
    return await(clients, WIRE_SAMPLE);
}

static void subscribe_all(int64_t interval)
{
    for (struct client *client = clients; client < clients + client_count; client++) {
        request_subscribe(&client->channel, 1, interval);
        await(client, WIRE_DONE);
    }
}

/* Subscribing and unsubscribing are counted too, which PCP's side has no match for. */
size_t load_watch(size_t seconds)
{
    size_t values = 0;

    subscribe_all(METRIC_SECOND);
    for (size_t i = 0; i < seconds * client_count; i++)
        values += await(&clients[i % client_count], WIRE_SAMPLE);
    subscribe_all(0);
    return values;
}

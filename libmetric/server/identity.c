/* What the server says of its host. */
#include "session.h"

#include <metric/metric.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The host's name and zone can change under us, but a crowd of clients need not each cause a look. */
static const int64_t good_for = METRIC_SECOND;

struct host_identity {
    const struct metric_settings *settings;
    int64_t made;
    struct metric_arena arena;
    char *hostname, *zone, *labels;
};

void identity_free(struct host_identity *identity)
{
    if (identity) {
        metric_arena_free(&identity->arena);
        metricd_settings_unref(identity->settings);
    }
    free(identity);
}

/* The machine's id is left out: its manual asks that it be kept off the network. */
static char *make_labels(struct host_identity *identity, const struct utsname *names)
{
    struct metric_buffer own = {0}, merged = {0};

    metric_buffer_add_text(&own, "{\"hostname\":");
    metric_buffer_add_json(&own, identity->hostname);
    if (names->domainname[0] && strcmp(names->domainname, "(none)") != 0) {
        metric_buffer_add_text(&own, ",\"domainname\":");
        metric_buffer_add_json(&own, names->domainname);
    }
    metric_buffer_add_text(&own, "}");
    metric_labels_merge(&merged, (const char *[]){own.bytes, identity->settings->labels}, 2);

    char *labels = metric_arena_copy(&identity->arena, merged.bytes, merged.length);
    metric_buffer_free(&own);
    metric_buffer_free(&merged);
    return labels;
}

static const struct host_identity *current(struct metric_server *server)
{
    const struct metric_settings *settings = host_settings(server->host);
    struct host_identity *identity = server->identity;
    int64_t now = metric_time_monotonic();
    struct utsname names = {0};

    if (identity && identity->settings == settings && now - identity->made < good_for)
        return identity;
    identity_free(identity);
    identity = metric_alloc(1, sizeof *identity);
    server->identity = identity;
    identity->settings = metricd_settings_ref(settings);
    identity->made = now;
    uname(&names);

    struct metric_arena *arena = &identity->arena;
    identity->hostname =
        wire_encode_text(metric_arena_strdup(arena, settings->hostname ? settings->hostname : names.nodename), arena);
    identity->zone = wire_encode_text(metric_arena_strdup(arena, metric_zone_name().text), arena);
    identity->labels = make_labels(identity, &names);
    return identity;
}

const char *metricd_server_hostname(struct metric_server *server)
{
    return current(server)->hostname;
}

struct wire_welcome identity_welcome(struct metric_server *server)
{
    const struct host_identity *identity = current(server);

    return (struct wire_welcome){
        .release = metric_version(),
        .hostname = identity->hostname,
        .zone = identity->zone,
        .labels = identity->labels,
        .timeout = (uint64_t)host_patience(server->host),
        .pid = (uint32_t)getpid(),
    };
}

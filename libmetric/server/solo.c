/* A host and a server for one client. */

#include <metric-private/server.h>
#include <stdlib.h>
#include <unistd.h>

struct metric_solo {
    uv_loop_t loop;
    struct metric_host *host;
    struct metric_server *server;
    int fd;
};

static void on_settled(void *data)
{
    struct metric_solo *solo = data;

    metricd_server_adopt(solo->server, solo->fd, (struct metric_peer){geteuid(), .admin = true, .trusted = true});
}

static void on_left(void *data)
{
    uv_stop(&((struct metric_solo *)data)->loop);
}

static void close_solo(struct metric_solo *solo)
{
    metricd_server_close(solo->server);
    metricd_host_close(solo->host);
    uv_run(&solo->loop, UV_RUN_DEFAULT);
    uv_loop_close(&solo->loop);
    free(solo);
}

int metricd_solo_open(struct metric_solo **out, const struct metric_settings *settings, const char *agent, int fd,
                      metric_log_fn *log, struct metric_error *err)
{
    struct metric_solo *solo = metric_alloc(1, sizeof *solo);
    enum metric_placement placements[METRIC_MOST_AGENTS];
    int rc = uv_loop_init(&solo->loop);

    if (rc < 0) {
        free(solo);
        return metric_fail(err, rc, "cannot start an event loop: %s", uv_strerror(rc));
    }
    for (size_t i = 0; i < settings->agents.count; i++)
        placements[i] =
            !agent || strcmp(settings->agents.items[i].name, agent) == 0 ? METRIC_IN_PROCESS : METRIC_LEFT_OUT;
    solo->fd = fd;
    solo->host = metricd_host_new(&solo->loop, &(struct metric_host_hooks){log, .settled = on_settled, .data = solo});
    rc = metricd_server_new(&solo->server, &solo->loop, solo->host, on_left, solo, err);
    if (rc == 0)
        rc = metricd_host_configure(solo->host, settings, placements, err);
    if (rc < 0)
        close_solo(solo);
    else
        *out = solo;
    return rc;
}

void metricd_solo_run(struct metric_solo *solo)
{
    uv_run(&solo->loop, UV_RUN_DEFAULT);
    close_solo(solo);
}

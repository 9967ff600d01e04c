/* A daemon in small, with no thread, so that an input always takes the same path. */
#include "serving.h"

#include <endian.h>
#include <sys/socket.h>

static void on_settled(void *unused)
{
    (void)unused;
}

void serving_open(struct serving *serving, struct metric_host_hooks hooks)
{
    struct metric_error err;

    hooks.settled = on_settled;
    EXPECT(uv_loop_init(&serving->loop) == 0);
    serving->host = metricd_host_new(&serving->loop, &hooks);
    EXPECT(metricd_server_new(&serving->server, &serving->loop, serving->host, NULL, NULL, &err) == 0);
}

void serving_open_built_in(struct serving *serving, const struct metric_agent_def *agent)
{
    static struct metric_settings *settings;
    struct metric_error err;

    EXPECT(settings || metricd_settings_open(&settings, fuzz_file("empty.yaml", metric_span_of("")), &err) == 0);
    serving_open(serving, (struct metric_host_hooks){0});
    EXPECT(metricd_host_build_in(serving->host, agent, NULL, &err) == 0);
    EXPECT(metricd_host_configure(serving->host, settings, NULL, &err) == 0);
}

int serving_connect(struct serving *serving, struct metric_peer peer)
{
    int ends[2];

    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    metricd_server_adopt(serving->server, ends[1], peer);
    return ends[0];
}

int serving_connect_watcher(struct serving *serving)
{
    static const char hello[] = "\0\0\0\6\x08\1\x12\2\x08\1";
    static const char prepare[] = "\0\0\0\x0c\x08\2\x1a\x08\x12\0\x18\1\x20\1\x28\1"; /* all, help and follow */
    int watcher = serving_connect(serving, (struct metric_peer){1000});

    send(watcher, hello, sizeof hello - 1, MSG_NOSIGNAL);
    send(watcher, prepare, sizeof prepare - 1, MSG_NOSIGNAL);
    serving_run(serving, watcher);
    return watcher;
}

void serving_fetch(struct serving *serving, int watcher)
{
    static const char fetch[] = "\0\0\0\4\x08\3\x22\0";

    send(watcher, fetch, sizeof fetch - 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    serving_run(serving, watcher);
}

void serving_run(struct serving *serving, int client)
{
    enum { MOST_TURNS = 50 };
    static char replies[1 << 18];

    for (int turn = 0, idle = 0; turn < MOST_TURNS && idle < 2; turn++) {
        uv_run(&serving->loop, UV_RUN_NOWAIT);
        idle = recv(client, replies, sizeof replies, MSG_DONTWAIT) > 0 ? 0 : idle + 1;
    }
}

void serving_close(struct serving *serving)
{
    metricd_server_close(serving->server);
    metricd_host_close(serving->host);
    uv_run(&serving->loop, UV_RUN_DEFAULT);
    EXPECT(uv_loop_close(&serving->loop) == 0);
}

void send_part(int fd, struct metric_span *input)
{
    struct metric_span part = fuzz_part(input);
    struct metric_buffer frame = {0};

    if (part.length == 0 || part.start[0] != '\0')
        metric_buffer_add(&frame, &(uint32_t){htobe32((uint32_t)part.length)}, 4);
    metric_buffer_add(&frame, part.start, part.length);
    send(fd, frame.bytes, frame.length, MSG_NOSIGNAL | MSG_DONTWAIT);
    metric_buffer_free(&frame);
}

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
    serving->host = metric_host_new(&serving->loop, &hooks);
    EXPECT(metric_server_new(&serving->server, &serving->loop, serving->host, NULL, NULL, &err) == 0);
}

int serving_connect(struct serving *serving, struct metric_peer peer)
{
    int ends[2];

    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    metric_server_adopt(serving->server, ends[1], peer);
    return ends[0];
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
    metric_server_close(serving->server);
    metric_host_close(serving->host);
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

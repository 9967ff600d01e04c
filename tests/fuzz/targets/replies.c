/* What a daemon sends to a client; or, if the first byte is odd, what an isolated agent sends to the daemon. */
#include "serving.h"

#include <fcntl.h>
#include <metric/sampler.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The client dials a socket in our own folder. */
static int accept_client(struct metric_context **context)
{
    static struct sockaddr_un address = {AF_UNIX};
    static int listener = -1;
    struct metric_error err;

    if (listener < 0) {
        snprintf(address.sun_path, sizeof address.sun_path, "%s", fuzz_path("socket"));
        listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        EXPECT(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 8) == 0);
    }
    for (int late; (late = accept(listener, NULL, NULL)) >= 0;) /* the last client's next try */
        close(late);

    struct metric_origin origin = {METRIC_ORIGIN_HOST, metric_arena_format(&fuzz_arena, "unix:%s", address.sun_path)};
    EXPECT(metric_context_open(context, &origin, METRIC_NO_WAIT, &err) == 0);
    int fd = accept(listener, NULL, NULL);
    EXPECT(fd >= 0);
    return fd;
}

/* Its requests are 1 Hello, 2 Prepare, 3 Fetch and 4 Subscribe. */
static void answer_client(struct metric_span input)
{
    const struct metric_query query = {1, &(const struct metric_selector){""}, METRIC_QUERY_HELP};
    struct metric_rates *rates = metric_rates_new(0);
    struct metric_context *context;
    struct metric_stream *stream;
    struct metric_sample *sample;
    struct metric_error err;
    int fd = accept_client(&context);

    EXPECT(metric_stream_open(&stream, context, &query, &(struct metric_window){.interval = METRIC_MILLISECOND},
                              &err) == 0);
    while (input.length) {
        send_part(fd, &input);
        if (input.length == 0)
            shutdown(fd, SHUT_WR);
        for (int turn = input.length > 0; turn < 2; turn++)
            metric_context_wait(&context, 1, -1, 0);
        while (fuzz_ok(metric_stream_next(stream, &sample, &err), &err)) {
            fuzz_check_catalog(sample->catalog);
            fuzz_check_sample(sample);
            metric_sample_unref(metric_rates_next(rates, sample));
            metric_sample_unref(sample);
        }
    }
    fuzz_read(metric_context_about(context)->hostname);
    metric_stream_close(stream);
    metric_context_close(context);
    metric_rates_free(rates);
    close(fd);
}

static int keep_socket(void *kept, const char *agent, int fd, struct metric_error *err)
{
    (void)agent;
    if (*(int *)kept >= 0)
        return metric_fail(err, METRIC_EAGENT, "it is launched only once");
    *(int *)kept = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return 0;
}

/* The daemon's requests are 1 Hello, 2 Prepare for the catalog, and 3 Prepare. A client then has it fetch everything
 * after each frame, from 4 on. */
static void answer_daemon(struct metric_span input)
{
    static struct metric_settings *settings;
    struct serving serving;
    struct metric_error err;
    int fd = -1;

    EXPECT(settings ||
           metricd_settings_open(&settings, fuzz_file("yaml", metric_span_of("agents: {a: {path: a.so}}")), &err) == 0);
    serving_open(&serving, (struct metric_host_hooks){.launch = keep_socket, .data = &fd});
    EXPECT(metricd_host_configure(serving.host, settings, (enum metric_placement[]){METRIC_IN_CHILD}, &err) == 0);

    int client = serving_connect_watcher(&serving);
    EXPECT(fd >= 0);
    while (input.length) {
        send_part(fd, &input);
        serving_run(&serving, client);
        serving_fetch(&serving, client);
    }
    close(fd);
    serving_run(&serving, client);
    EXPECT(metricd_server_counts(serving.server)->clients == 1); /* whatever the agent did */
    close(client);
    serving_close(&serving);
}

void fuzz_one(struct metric_span input)
{
    bool to_daemon = fuzz_byte(&input) & 1;

    (to_daemon ? answer_daemon : answer_client)(input);
}

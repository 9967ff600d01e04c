/* Requests to pmproxy, which has the two archives as its sources. The lines are a path, a header that stands for both
 * Host and Accept, and then parameters as NAME=VALUE. */
#include "fuzz.h"

#include "clients/pmproxy/listen.h"
#include "clients/pmproxy/routes.h"

#include <embedded.h>
#include <json.h>

const struct embedded page_files[] = {{"index.html", "<!doctype html>"}, {0}};

static const struct proxy *the_proxy(void)
{
    static const char view[] = "charts: [{style: stack, top: 1, plots: [disk, {metric: i, per: d}, h]}]";
    static struct chart_source sources[2];
    static struct cli cli;
    static struct proxy proxy = {&cli, {METRIC_COUNT(sources), sources}};
    struct metric_error err;

    if (proxy.scrapers)
        return &proxy;
    for (size_t i = 0; i < METRIC_COUNT(sources); i++) {
        const char *path = metric_context_about(fuzz_host(i))->origin;

        sources[i] = (struct chart_source){i ? "b" : "a", {METRIC_ORIGIN_ARCHIVE, path}, .archive = path};
    }
    METRIC_PUSH(proxy.views, (struct view){"v"});
    EXPECT(view_parse(proxy.views.items, "v", view, &err) == 0);
    proxy.scrapers = scrapers_new();
    return &proxy;
}

static const char *next_line(struct metric_span *input)
{
    struct metric_span line;

    return metric_span_line(input, &line) ? fuzz_text(line) : "";
}

static void check_response(const struct response *response)
{
    const char *body = response->fixed_body ? response->fixed_body : metric_buffer_text(&response->body);
    /* Long ones would take most of the time. */
    json_object *parsed = response->type || response->body.length > 20000 ? NULL : json_tokener_parse(body);

    EXPECT(metric_text_is_utf8(body));
    EXPECT(parsed || response->type || response->body.length > 20000);
    json_object_put(parsed);
}

void fuzz_one(struct metric_span input)
{
    struct request request = {the_proxy(), next_line(&input), .public_only = true};
    const struct route *route = route_find(request.path);
    struct response response = {0};
    struct metric_error err;

    request.accept = next_line(&input);
    listener_answers_to(&(struct listener){.on_loopback = true}, &(struct cli_texts){0}, request.accept);
    while (input.length) {
        char *value = (char *)next_line(&input), *name = strsep(&value, "=");

        METRIC_PUSH(request.parameters, (struct parameter){name, value});
    }
    if (route && fuzz_ok(route_check(route, &request, &err), &err) &&
        fuzz_ok(route->answer(&request, &response, &err), &err))
        check_response(&response);
    metric_buffer_free(&response.body);
    free(request.parameters.items);
    metric_arena_free(&request.arena);
}

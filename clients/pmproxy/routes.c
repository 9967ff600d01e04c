/* The table of routes. */
#include "routes.h"

#include <errno.h>

enum { LONGEST_QUERY = 8 << 10 };

/* A browser asks its user for a token only when it is refused without one. */
static int answer_login(struct request *request, struct response *response, struct metric_error *err)
{
    if (request->proxy->guard.tokens.count == 0)
        return metric_fail(err, -ENOENT, "pmproxy was started without --client-token-file");
    response->type = "text/html; charset=utf-8";
    response->fixed_body = "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url=.\"><title>metricd</title>\n";
    return request->has_token ? 0 : metric_fail(err, METRIC_EDENIED, "give the token as the password");
}

// clang-format off
static const struct route routes[] = {
    {"/api/v1/sources",     answer_sources,     READING,   " "},
    {"/api/v1/views",       answer_views,       NO_QUEUE,  " "},
    {"/api/v1/metrics",     answer_metrics,     READING,   " source metric "},
    {"/api/v1/values",      answer_values,      READING,   " source metric time "},
    {"/api/v1/charts",      answer_charts,      READING,   " source view metric style from to width step top format "},
    {"/api/v1/interesting", answer_interesting, SEARCHING, " source metric from to step top format "},
    {"/api/v1/pivot",       answer_pivot,       SEARCHING, " source metric from to step top format pivot per_unit "},
    {"/api/v1/compare",     answer_compare,     SEARCHING, " source metric from to step top format baseline baseline_from baseline_to "},
    {"/metrics",            answer_scrape,      SCRAPING,  " source metric "},
    {"/login",              answer_login,       NO_QUEUE,  " "},
    {"/",                   answer_page,        NO_QUEUE,  NULL},
};
// clang-format on

const struct route *route_find(const char *path)
{
    for (const struct route *route = routes; route < routes + METRIC_COUNT(routes); route++) {
        size_t length = strlen(route->path);

        if (strncmp(path, route->path, length) == 0 && (!path[length] || route->path[length - 1] == '/'))
            return route;
    }
    return NULL;
}

int route_check(const struct route *route, struct request *request, struct metric_error *err)
{
    size_t length = 0;

    for (size_t i = 0; route->parameters && i < request->parameters.count; i++) {
        const struct parameter *parameter = &request->parameters.items[i];

        if (!parameter->value)
            return metric_fail(err, -EINVAL, "%.100s: a parameter cannot hold a NUL", parameter->name);
        length += strlen(parameter->name) + strlen(parameter->value) + 2;
        if (length > LONGEST_QUERY)
            return metric_fail(err, -ENAMETOOLONG, "the query is longer than the limit of %d bytes", LONGEST_QUERY);

        const char *as_listed = metric_arena_format(&request->arena, " %s ", parameter->name);
        if (strchr(parameter->name, ' ') || !strstr(route->parameters, as_listed))
            return metric_fail(err, -EINVAL, "unknown parameter \"%.100s\"; %s takes%s%.*s", parameter->name,
                               route->path, route->parameters[1] ? ":" : " none", (int)strlen(route->parameters) - 1,
                               route->parameters);
    }
    return 0;
}

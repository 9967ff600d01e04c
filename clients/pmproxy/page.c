/* The web page's files, which are built in: no request ever names one on disk. */
#include "routes.h"

#include "embedded.h"

#include <errno.h>

extern const struct embedded page_files[];

static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                       {".css", "text/css; charset=utf-8"},
                                       {".js", "text/javascript; charset=utf-8"},
                                       {".svg", "image/svg+xml"}};

int answer_page(struct request *request, struct response *response, struct metric_error *err)
{
    const char *name = request->path[1] ? request->path + 1 : "index.html";

    for (const struct embedded *file = page_files; file->name; file++)
        for (size_t i = 0; i < METRIC_COUNT(types) && strcmp(file->name, name) == 0; i++)
            if (strcmp(strrchr(file->name, '.'), types[i][0]) == 0) {
                *response = (struct response){types[i][1], .fixed_body = file->text};
                return 0;
            }
    return metric_fail(err, -ENOENT, "there is no %.200s here", request->path);
}

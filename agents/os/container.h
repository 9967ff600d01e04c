/* Telling containers by their cgroups. */
#ifndef OS_CONTAINER_H
#define OS_CONTAINER_H

#include <metric/span.h>

/* Docker, Podman, containerd and CRI-O all put an id of 64 hexadecimal digits into the cgroup's path. This is the
 * last one in the text, or an empty span. */
static inline struct metric_span os_container_id(struct metric_span path)
{
    struct metric_span id = {0};
    size_t run = 0;

    for (size_t i = 0; i <= path.length; i++) {
        char c = i < path.length ? path.start[i] : '\0';

        if ((c >= '0' && c <= '9') || (c >= 'a' && c <= 'f')) {
            run++;
            continue;
        }
        if (run == 64)
            id = (struct metric_span){path.start + i - run, run};
        run = 0;
    }
    return id;
}

#endif

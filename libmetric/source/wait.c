/* Waiting on any number of sources, of any kinds, in one thread. */
#include "context.h"

#include "base/thread.h"

#include <stdlib.h>

int metric_context_wait(struct metric_context *const *contexts, size_t count, int fd, int64_t deadline)
{
    struct pollfd *fds = metric_alloc(count + 1, sizeof *fds);
    int64_t *dues = metric_alloc(count, sizeof *dues);

    for (size_t i = 0; i < count; i++) {
        fds[i].fd = -1;
        dues[i] = contexts[i]->ops->watch(contexts[i], &fds[i]);
        deadline = dues[i] < deadline ? dues[i] : deadline;
    }
    fds[count] = (struct pollfd){fd, POLLIN};
    poll_until(fds, count + 1, deadline);

    int64_t now = metric_time_monotonic();
    for (size_t i = 0; i < count; i++)
        if (fds[i].revents || dues[i] <= now)
            contexts[i]->ops->step(contexts[i], fds[i].revents);
    int readable = fds[count].revents != 0;
    free(fds);
    free(dues);
    return readable;
}

/* Threads that the program around the library does not notice, and waiting. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <metric/error.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>

/* The thread takes no signals. With a NULL `thread` it is detached. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument, struct metric_error *err);
/* poll(), until a monotonic deadline, which may be METRIC_NEVER. */
int poll_until(struct pollfd *fds, size_t count, int64_t deadline);

#endif

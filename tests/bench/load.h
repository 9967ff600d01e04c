/* A load generator's two halves: the driver, and what it needs of each daemon's client library. Errors exit. */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include <stddef.h>

/* Connects the clients, and looks up the names once for each. */
void load_open(const char *host, size_t wanted, const char **names, size_t count);
/* Fetches once with the first client. Returns the number of values. */
size_t load_fetch(void);
/* Has every client sample once a second, in its library's usual way. Returns the number of values. */
size_t load_watch(size_t seconds);

_Noreturn void load_fail(const char *what, const char *cause);

#endif

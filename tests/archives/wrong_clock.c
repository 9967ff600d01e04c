/* For LD_PRELOAD: adds CLOCK_ERROR seconds to the wall clock, as its reader sees it. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int clock_gettime(clockid_t clock, struct timespec *now)
{
    const char *error = getenv("CLOCK_ERROR");
    int rc = (int)syscall(SYS_clock_gettime, clock, now);

    if (rc == 0 && clock == CLOCK_REALTIME && error)
        now->tv_sec += strtol(error, NULL, 10);
    return rc;
}

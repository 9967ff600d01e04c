/* The release number, which the build sets. */
#include <metric/metric.h>

const char *metric_version(void)
{
    return METRIC_VERSION;
}

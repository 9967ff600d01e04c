/* Text files that are built into a program, by metricd_embed in CMakeLists.txt. */
#ifndef CHART_EMBEDDED_H
#define CHART_EMBEDDED_H

#include <metric-private/embed.h>

/* A table of these ends with {0}. */
struct embedded {
    const char *name, *text;
};

#endif

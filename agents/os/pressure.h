/* The format of pressure stall information, for the machine and for a cgroup. */
#ifndef OS_PRESSURE_H
#define OS_PRESSURE_H

#include "os.h"

enum { PRESSURE_AVG10, PRESSURE_AVG60, PRESSURE_AVG300, PRESSURE_TOTAL, PRESSURE_FIELDS };

/* Finds a field of the line "some" or "full". */
bool os_pressure_find(struct metric_span text, const char *line, int field, struct metric_span *value);

#endif

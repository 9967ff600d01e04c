/* The format of pressure stall information, for the machine and for a cgroup. */
#ifndef OS_PRESSURE_H
#define OS_PRESSURE_H

#include "os.h"

enum { PRESSURE_AVG10, PRESSURE_AVG60, PRESSURE_AVG300, PRESSURE_TOTAL, PRESSURE_FIELDS };

/* Finds a field in what follows "some" or "full" on a line. */
bool os_pressure_field(struct metric_span line, int field, struct metric_span *value);

#endif

/* Finding the sensors of /sys/class/hwmon, and naming them. hwmon.c reads them. */
#ifndef OS_SENSORS_H
#define OS_SENSORS_H

#include "repeats.h"

enum sensor_kind { SENSOR_TEMPERATURE, SENSOR_FAN, SENSOR_POWER, SENSOR_KINDS };

/* One driver's sensors on one device. Paths are under the root. */
struct chip {
    const char *driver; /* such as "nvme" */
    const char *name;   /* such as "nvme::0000:01:00.0"; no other chip has it */
    const char *entry;  /* its folder in /sys/class/hwmon, whose number changes from boot to boot */
    const char *folder; /* where its files are */
    const char *device; /* the whole real path of its device, or "" */
    unsigned slow;      /* for hwmon.c: how many of its sensors have not answered in time */
};

struct sensor {
    struct chip *chip;
    enum sensor_kind kind;
    const char *name;    /* such as "nvme::0000:01:00.0::Composite"; no other sensor of its kind has it */
    const char *stem;    /* its files' paths begin with this, as in ".../temp1_" */
    const char *reading; /* the end of the name of the file with its value: "input" or "average" */
    bool has_limit, has_fault_flag;
};

/* All zeros is an empty list. */
struct sensors {
    METRIC_VECTOR(struct sensor) list;
    struct metric_arena arena;
};

/* Fills an empty list. It reads only names and labels, for which drivers do not ask their hardware. */
void os_sensors_find(struct sensors *sensors, struct metric_batch *batch);
/* Releases the list and its chips. */
void os_sensors_free(struct sensors *sensors);

#endif

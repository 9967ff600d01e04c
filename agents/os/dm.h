/* Asking the device-mapper for the status of its targets. */
#ifndef OS_DM_H
#define OS_DM_H

#include "os.h"

struct dm_status {
    struct metric_span device, type;
    uint64_t sectors;
    struct metric_span text; /* as the target words it */
};

typedef void os_dm_fn(const struct dm_status *status, void *argument);

/* Calls `fn` for each target of each device, by ioctl. The kernel asks for CAP_SYS_ADMIN. */
int os_dm_ask(const char *root, os_dm_fn *fn, void *argument, struct metric_error *err);
/* The same from what `dmsetup status` printed. */
void os_dm_parse(struct metric_span text, os_dm_fn *fn, void *argument);

#endif

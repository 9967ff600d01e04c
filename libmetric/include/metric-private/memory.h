/* What metricd's own code needs of the allocator, beyond <metric/memory.h>. */
#ifndef METRIC_PRIVATE_MEMORY_H
#define METRIC_PRIVATE_MEMORY_H

#include <metric/memory.h>

/* Says so and aborts. Call it when another library has failed to allocate. */
_Noreturn void metricd_out_of_memory(void);

#endif

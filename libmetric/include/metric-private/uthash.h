/* uthash, with our hash and our handling of a lack of memory. Include this, and never <uthash.h> itself. */
#ifndef METRIC_PRIVATE_UTHASH_H
#define METRIC_PRIVATE_UTHASH_H

#include <metric-private/hash.h>
#include <metric-private/memory.h>

#define uthash_fatal(message) metricd_out_of_memory()
#ifndef HASH_FUNCTION
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)metricd_hash(key, length, 0))
#endif

#include <uthash.h>

#endif

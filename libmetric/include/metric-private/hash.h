/* Hashes. Neither kind is cryptographic. */
#ifndef METRIC_PRIVATE_HASH_H
#define METRIC_PRIVATE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* XXH3. To hash several pieces, pass the hash of each as the seed of the next, and 0 as the first seed. */
uint64_t metricd_hash(const void *bytes, size_t length, uint64_t seed);
/* The same of a string. NULL counts as the empty string. */
uint64_t metricd_hash_text(const char *text, uint64_t seed);

/* FNV-1a. Its values are in the names of files, series and alerts that others have stored, so it must never change.
 * Anything new should use metricd_hash. */
uint64_t metricd_hash_for_names(const char *text);

#endif

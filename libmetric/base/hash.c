/* Hashes. */
#include <metric-private/hash.h>

#include <string.h>

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL /* one library fewer to load */
#endif
#include <xxhash.h>

uint64_t metricd_hash(const void *bytes, size_t length, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, length, seed);
}

uint64_t metricd_hash_text(const char *text, uint64_t seed)
{
    if (!text)
        text = "";
    return metricd_hash(text, strlen(text), seed);
}

uint64_t metricd_hash_for_names(const char *text)
{
    uint64_t hash = UINT64_C(14695981039346656037);

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return hash;
}

/* Checksums, and whole reads. */
#include "bytes.h"

#include <errno.h>
#include <unistd.h>

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL /* one library fewer to load */
#endif
#include <xxhash.h>

uint64_t checksum(const void *bytes, size_t length, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, length, seed);
}

bool read_at(int fd, void *bytes, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(fd, (char *)bytes + done, length - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

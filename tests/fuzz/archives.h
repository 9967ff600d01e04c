/* What the targets of the two archive formats share. */
#ifndef FUZZ_ARCHIVES_H
#define FUZZ_ARCHIVES_H

#include "fuzz.h"

/* Appends a zstd frame that stores the bytes, of which there are under 128 KiB, as they are. */
void add_zstd_frame(struct metric_buffer *out, struct metric_span bytes);
/* Reads the archive in the ways that clients do. `choice` picks among them, so that an input stays quick. */
void read_archive(const char *path, uint8_t choice);

#endif

/* What the running kernel says of itself, read when it is first needed. */
#ifndef PROBE_KERNEL_H
#define PROBE_KERNEL_H

#include "image.h"

#include <bpf/btf.h>

struct kernel {
    struct btf *btf;
    LIST(struct known_type {
        const char *name;
        const struct c_type *type;
    })
    types;
    struct symbols symbols;
    bool symbols_read;
    struct image *image;
};

/* Made empty at the first call. */
struct kernel *kernel_of(struct probe_script *script);

/* btf.c */

/* Fails if the kernel has none. */
const struct btf *kernel_btf(struct probe_script *script, struct where where);
/* The type with an id in the BTF. */
const struct c_type *btf_c_type(struct program *program, const struct btf *btf, uint32_t id);

#endif

/* Reference counts. */
#include "shared.h"

#include <metric/memory.h>
#include <stdatomic.h>
#include <stdlib.h>

struct header {
    _Alignas(max_align_t) atomic_size_t references;
};

static struct header *header_of(const void *object)
{
    return (struct header *)object - 1;
}

void *shared_new(size_t size)
{
    struct header *header = metric_alloc(1, sizeof *header + size);

    atomic_init(&header->references, 1);
    return header + 1;
}

void *shared_ref(const void *object)
{
    if (object)
        atomic_fetch_add_explicit(&header_of(object)->references, 1, memory_order_relaxed);
    return (void *)object;
}

void shared_unref(const void *object, void (*clear)(void *object))
{
    if (!object)
        return;

    /* Nobody can add a reference without having one, so the only owner can spare the costly atomic subtraction. */
    bool is_shared = atomic_load_explicit(&header_of(object)->references, memory_order_acquire) > 1;
    if (is_shared && atomic_fetch_sub_explicit(&header_of(object)->references, 1, memory_order_acq_rel) != 1)
        return;
    if (clear)
        clear((void *)object);
    free(header_of(object));
}

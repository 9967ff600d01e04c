/* Objects with a hidden, atomic count of references. */
#ifndef BASE_SHARED_H
#define BASE_SHARED_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Zeroed memory with one reference. */
void *shared_new(size_t size) __attribute__((returns_nonnull));
/* Both accept NULL. The last unref calls `clear`, if there is one, and frees the object. */
void *shared_ref(const void *object);
void shared_unref(const void *object, void (*clear)(void *object));

/* For the strings of shared objects, which are often NULL or the very same. */
static inline bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

#endif

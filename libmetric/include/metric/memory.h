/* Allocation. Running out of memory aborts, so bound every size that comes from outside first. */
#ifndef METRIC_MEMORY_H
#define METRIC_MEMORY_H

#include <metric/error.h>
#include <stddef.h>

#define METRIC_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define METRIC_NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* Zeroed memory, released with free(). */
void *metric_alloc(size_t count, size_t size) METRIC_NEVER_NULL;
/* A copy to release with free(); NULL gives NULL. */
char *metric_strdup(const char *text);
char *metric_format(const char *format, ...) METRIC_PRINTF(1, 2) METRIC_NEVER_NULL;
/* Returns `items`, moved if need be, with room for `needed` of them. New room is not zeroed. */
void *metric_grow(void *items, size_t *capacity, size_t needed, size_t size) METRIC_NEVER_NULL;

/* A growing array; all zeros is an empty one. Release it with free(vector.items). */
#define METRIC_VECTOR(type)                                                                                            \
    struct {                                                                                                           \
        __typeof__(type) *items;                                                                                       \
        size_t count, capacity;                                                                                        \
    }
#define METRIC_PUSH(vector, ...)                                                                                       \
    do {                                                                                                               \
        if ((vector).count == (vector).capacity)                                                                       \
            (vector).items =                                                                                           \
                metric_grow((vector).items, &(vector).capacity, (vector).count + 1, sizeof(*(vector).items));          \
        (vector).items[(vector).count++] = (__VA_ARGS__);                                                              \
    } while (0)

/* Many allocations with one lifetime; all zeros is an empty arena. */
struct metric_arena {
    struct metric_chunk *chunks;
    char *next, *end;
};

/* Zeroed memory, aligned for any scalar of up to 8 bytes. */
void *metric_arena_alloc(struct metric_arena *arena, size_t count, size_t size) METRIC_NEVER_NULL;
/* A copy of `length` bytes, with a NUL after them. */
char *metric_arena_copy(struct metric_arena *arena, const void *bytes, size_t length) METRIC_NEVER_NULL;
/* NULL gives NULL. */
const char *metric_arena_strdup(struct metric_arena *arena, const char *text);
char *metric_arena_format(struct metric_arena *arena, const char *format, ...) METRIC_PRINTF(2, 3) METRIC_NEVER_NULL;
/* Releases everything; the arena is then empty and can be used again. */
void metric_arena_free(struct metric_arena *arena);

#endif

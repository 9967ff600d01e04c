/* The one allocator, and arenas.
 *
 * An arena hands out pieces from the front of its latest chunk, and frees nothing until it frees all. Each chunk is
 * four times the one before, up to a limit. Under AddressSanitizer a poisoned gap follows each piece, so overruns still
 * show. */
#include <metric-private/memory.h>
#include <sys/param.h>

#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first chunk is small enough for malloc's per-thread cache, which suffices for most requests. */
enum { FIRST_CHUNK = 1000, LARGEST_CHUNK = 64 * 1024, ALIGNMENT = 8 };

#ifdef __SANITIZE_ADDRESS__
enum { GUARD = 8 };
#else
enum { GUARD = 0 };
#endif

struct metric_chunk {
    struct metric_chunk *next;
    size_t size;
    char bytes[];
};

_Noreturn void metricd_out_of_memory(void)
{
    fputs("libmetric: out of memory\n", stderr);
    abort();
}

static void *checked(void *memory)
{
    if (!memory)
        metricd_out_of_memory();
    return memory;
}

static size_t product(size_t count, size_t size)
{
    size_t total;

    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX / 2)
        metricd_out_of_memory();
    return total ? total : 1;
}

void *metric_alloc(size_t count, size_t size)
{
    size_t total = product(count, size);

    if (total > FIRST_CHUNK)
        return checked(calloc(1, total));
    /* glibc's calloc bypasses the per-thread cache; the barrier stops the compiler from making this one. */
    void *memory = checked(malloc(total));
    __asm__ volatile("" : : "r"(memory) : "memory");
    return memset(memory, 0, total);
}

char *metric_strdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

static char *format_list(const char *format, va_list arguments)
{
    char *text;

    if (vasprintf(&text, format, arguments) < 0)
        metricd_out_of_memory();
    return text;
}

char *metric_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

void *metric_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    size_t doubled = *capacity < 4 ? 8 : *capacity * 2;
    *capacity = needed > doubled ? needed : doubled;
    return checked(realloc(items, product(*capacity, size)));
}

static char *take(struct metric_arena *arena, size_t size)
{
    size_t rounded = (size + GUARD + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);

    if (!arena->next || rounded > (size_t)(arena->end - arena->next)) {
        size_t room = arena->chunks ? arena->chunks->size * 4 : FIRST_CHUNK;
        room = MAX(MIN(room, LARGEST_CHUNK), rounded);

        struct metric_chunk *chunk = checked(malloc(sizeof *chunk + room));
        *chunk = (struct metric_chunk){arena->chunks, room};
        ASAN_POISON_MEMORY_REGION(chunk->bytes, room);
        *arena = (struct metric_arena){chunk, chunk->bytes, chunk->bytes + room};
    }
    char *memory = arena->next;
    arena->next += rounded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *metric_arena_alloc(struct metric_arena *arena, size_t count, size_t size)
{
    size_t total = product(count, size);

    return memset(take(arena, total), 0, total);
}

char *metric_arena_copy(struct metric_arena *arena, const void *bytes, size_t length)
{
    char *copy = take(arena, product(length, 1) + 1);

    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

const char *metric_arena_strdup(struct metric_arena *arena, const char *text)
{
    return text ? metric_arena_copy(arena, text, strlen(text)) : NULL;
}

char *metric_arena_format(struct metric_arena *arena, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    char *copy = metric_arena_copy(arena, text, strlen(text));
    free(text);
    return copy;
}

void metric_arena_free(struct metric_arena *arena)
{
    struct metric_chunk *chunk = arena->chunks;

    *arena = (struct metric_arena){0};
    while (chunk) {
        struct metric_chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
}

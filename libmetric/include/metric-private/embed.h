/* Building a file into a program. */
#ifndef METRIC_PRIVATE_EMBED_H
#define METRIC_PRIVATE_EMBED_H

#include <stdint.h>

/* At file scope, defines `const char symbol[]` as the bytes of the file at `path`, followed by a NUL. The compiler does
 * not report the file as a dependency, so name it in the OBJECT_DEPENDS of the source. */
#define METRICD_EMBED(symbol, path)                                                                                    \
    extern const char symbol[] __attribute__((visibility("hidden")));                                                  \
    extern const char symbol##_end[] __attribute__((visibility("hidden")));                                            \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n" #symbol "_end: .byte 0\n.popsection")

/* The size of the file, which does not count that NUL. */
#define METRICD_EMBEDDED_SIZE(symbol) ((uintptr_t)symbol##_end - (uintptr_t)(symbol))

#endif

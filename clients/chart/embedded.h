/* Text files that are built into a program, by metricd_embed in CMakeLists.txt. */
#ifndef CHART_EMBEDDED_H
#define CHART_EMBEDDED_H

/* A table of these ends with {0}. */
struct embedded {
    const char *name, *text;
};

#define EMBED(symbol, path)                                                                                            \
    extern const char symbol[] __attribute__((visibility("hidden")));                                                  \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection")

#endif

/* The compiled metricd_tiers.erl. */
#include "vm.h"

__asm__(".pushsection .rodata\n"
        "tiers_beam_start: .incbin \"" TIERS_BEAM "\"\n"
        "tiers_beam_end:\n"
        ".popsection");

extern const char tiers_beam_start[] __attribute__((visibility("hidden")));
extern const char tiers_beam_end[] __attribute__((visibility("hidden")));

struct metric_span tiers_beam(void)
{
    return (struct metric_span){tiers_beam_start, (uintptr_t)tiers_beam_end - (uintptr_t)tiers_beam_start};
}

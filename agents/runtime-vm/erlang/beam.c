/* The compiled metricd_tiers.erl. */
#include "vm.h"

#include <metric-private/embed.h>

METRICD_EMBED(tiers_beam_bytes, TIERS_BEAM);

struct metric_span tiers_beam(void)
{
    return (struct metric_span){tiers_beam_bytes, METRICD_EMBEDDED_SIZE(tiers_beam_bytes)};
}

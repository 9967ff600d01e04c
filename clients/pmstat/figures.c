/* From a sample to the figures of a row. */
#include "figures.h"

#include <math.h>

/* Each figure before US is one metric. The processor's shares are worked out from those that follow. */
enum { USER = US, NICE, SYS, INTR, IDLE, WAIT, STEAL, INPUTS };

static const struct metric_selector selectors[INPUTS] = {
    [LOAD] = {"kernel.all.load"},
    [SWPD] = {"swap.used"},
    [FREE] = {"mem.util.free"},
    [BUFF] = {"mem.util.bufmem"},
    [CACHE] = {"mem.util.cached"},
    [PI] = {"swap.pagesin"},
    [PO] = {"swap.pagesout"},
    [BI] = {"disk.all.blkread"},
    [BO] = {"disk.all.blkwrite"},
    [IN] = {"kernel.all.intr"},
    [CS] = {"kernel.all.pswitch"},
    [USER] = {"kernel.all.cpu.user"},
    [NICE] = {"kernel.all.cpu.nice"},
    [SYS] = {"kernel.all.cpu.sys"},
    [INTR] = {"kernel.all.cpu.intr"},
    [IDLE] = {"kernel.all.cpu.idle"},
    [WAIT] = {"kernel.all.cpu.wait.total"},
    [STEAL] = {"kernel.all.cpu.steal"},
};

const struct metric_query figures_query = {INPUTS, selectors};

/* The single value, with sizes in KiB; or of the load, that for one minute. NaN if there is none. */
static double first_value(const struct metric_result *result)
{
    const struct metric_desc *desc = result->desc;
    const struct metric_instance *instance = result->count ? result->values[0].instance : NULL;

    if (result->count == 0 || (instance && !metric_instance_matches(instance, "1")))
        return NAN;
    double value = metric_datum_double(desc->type, result->values[0].datum);
    if (desc->units.space)
        value *= metric_units_factor(desc->units, (struct metric_units){.space = 1, .space_scale = METRIC_KIB});
    return value;
}

/* Old kernels and old recordings lack the lesser kinds of processor time. */
static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

void figures_take(const struct metric_sample *sample, bool extended, double figures[FIGURES])
{
    double in[INPUTS];

    for (int i = 0; i < INPUTS; i++)
        in[i] = NAN;
    for (size_t i = 0; i < sample->count; i++)
        if (sample->results[i].desc->selector < INPUTS)
            in[sample->results[i].desc->selector] = first_value(&sample->results[i]);
    memcpy(figures, in, US * sizeof *figures);

    double user = in[USER] + or_zero(in[NICE]);
    double system = in[SYS] + or_zero(in[INTR]);
    double idle = in[IDLE];
    double wait = or_zero(in[WAIT]);
    double steal = or_zero(in[STEAL]);
    double total = user + system + idle + wait + steal;
    double percent = total > 0 ? 100 / total : NAN;

    if (!extended) {
        system += steal;
        idle += wait;
    }
    figures[US] = user * percent;
    figures[SY] = system * percent;
    figures[ID] = idle * percent;
    figures[WA] = in[WAIT] * percent;
    figures[ST] = in[STEAL] * percent;
}

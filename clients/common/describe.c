/* Descriptors in PCP's words. */
#include "describe.h"

#include "print.h"

void print_desc(const struct metric_desc *desc)
{
    static const char *const types[] = {
        [METRIC_NO_TYPE] = "none",   [METRIC_I32] = "32-bit int",          [METRIC_U32] = "32-bit unsigned int",
        [METRIC_I64] = "64-bit int", [METRIC_U64] = "64-bit unsigned int", [METRIC_FLOAT] = "float",
        [METRIC_DOUBLE] = "double",  [METRIC_STRING] = "string",           [METRIC_HISTOGRAM] = "histogram",
    };

    printf("    Data Type: %s  InDom: ", types[desc->type]);
    print_visible(desc->indom ? desc->indom : "PM_INDOM_NULL");
    printf("\n    Semantics: %s  Units: %s\n", metric_semantics_name(desc->semantics),
           metric_units_format(desc->units).text);
}

void print_instance(const struct metric_instance *instance)
{
    if (!instance)
        return;
    printf("inst [%u or \"", metric_instance_number(instance));
    print_visible(instance->name);
    fputs("\"] ", stdout);
}

void print_labels(const char *host_labels, const struct metric_desc *desc, const struct metric_instance *instance)
{
    const char *sets[] = {host_labels, desc->labels, instance ? instance->labels : NULL};
    struct metric_buffer merged = {0};

    metric_labels_merge(&merged, sets, METRIC_COUNT(sets));
    fputs(merged.bytes, stdout);
    metric_buffer_free(&merged);
}

/* What can be wrong with names, units and help, in a table that the host has accepted. */
#include "check.h"

#include <stdlib.h>
#include <strings.h>

// clang-format off
/* PCP's names have "bytes" and "seconds" for any scale, so those promise only a dimension. */
static const struct name_ending {
    const char *words;
    const char *units;
    bool exact; /* it promises the scale too */
} endings[] = {
    {"bytes", "byte"},                       {"kb kib kbytes", "KiB", true},           {"mb mib mbytes", "MiB", true},
    {"seconds secs", "sec"},                 {"ms msec millis milliseconds", "ms", true},
    {"usec micros microseconds", "us", true}, {"nsec nanos nanoseconds", "ns", true},
};
// clang-format on

static bool is_among(const char *word, const char *words)
{
    struct metric_span rest = metric_span_of(words);

    while (rest.length)
        if (metric_span_is(metric_span_word(&rest, " "), word))
            return true;
    return false;
}

/* What the last word of a name promises, or NULL. */
static const struct name_ending *ending_of(const char *name)
{
    const char *last = name + strlen(name);

    while (last > name && last[-1] != '.' && last[-1] != '_')
        last--;
    for (size_t i = 0; i < METRIC_COUNT(endings); i++)
        if (is_among(last, endings[i].words))
            return &endings[i];
    return NULL;
}

static void check_units(struct agent_check *check, const struct metric_desc *desc)
{
    const struct name_ending *ending = desc->type == METRIC_STRING ? NULL : ending_of(desc->name);
    struct metric_units units = desc->units;
    struct metric_units promised;
    struct metric_error unused;

    if (desc->semantics == METRIC_COUNTER && units.time < 0)
        check_report(check, ERROR, desc->name, "it is a counter in %s: give the total, and clients take the rate",
                     metric_units_format(units).text);
    if (!ending || metric_units_parse(ending->units, &promised, NULL, &unused) < 0)
        return;
    bool has_dimension = promised.space ? units.space == 1 : units.time == 1;
    bool has_scale =
        promised.space ? units.space_scale == promised.space_scale : units.time_scale == promised.time_scale;
    if (!has_dimension || (ending->exact && !has_scale))
        check_report(check, ERROR, desc->name, "its name says %s, but its units are %s",
                     metric_units_format(promised).text, metric_units_format(units).text);
}

static int compare_folded(const void *a, const void *b)
{
    const char *x = *(const char *const *)a, *y = *(const char *const *)b;
    int without_case = strcasecmp(x, y);

    return without_case ? without_case : strcmp(x, y);
}

static void check_case(struct agent_check *check, const struct metric_catalog *catalog)
{
    const char **names = metric_alloc(catalog->count, sizeof *names);

    for (size_t i = 0; i < catalog->count; i++)
        names[i] = catalog->descs[i].name;
    qsort(names, catalog->count, sizeof *names, compare_folded);
    for (size_t i = 1; i < catalog->count; i++)
        if (strcasecmp(names[i - 1], names[i]) == 0 && strcmp(names[i - 1], names[i]) != 0)
            check_report(check, ERROR, names[i], "its name differs only in case from %s", names[i - 1]);
    free(names);
}

void check_descriptors(struct agent_check *check, const struct metric_catalog *catalog)
{
    for (const struct metric_desc *desc = catalog->descs; desc < catalog->descs + catalog->count; desc++) {
        if (desc->type == METRIC_NO_TYPE)
            continue; /* its results say so */
        if (metric_name_within(desc->name, "metricd"))
            check_report(check, ERROR, desc->name, "its name is in the daemon's own subtree");
        if (!strchr(desc->name, '.'))
            check_report(check, ERROR, desc->name, "its name is in no subtree, such as mine.%s", desc->name);
        if (!desc->help || !metric_span_trim(metric_span_of(desc->help)).length)
            check_report(check, ERROR, desc->name, "it has no help");
        check_units(check, desc);
    }
    check_case(check, catalog);
}

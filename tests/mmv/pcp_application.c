/* pcp-application NAME VERSION FLAGS is instrumented with PCP's own library. It prints a line when it has set its
 * values, and again after each that it reads: "add", "begin" or "end" (of a timed section), or "unknown". */
#include <pcp/pmapi.h>

#include <math.h>
#include <pcp/mmv_stats.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONG_NAME "a_name_that_is_too_long_for_the_sixty_four_bytes_that_version_one_has_for_it"

static void declare(mmv_registry_t *registry, long version)
{
    const pmUnits none = {0}, count = MMV_UNITS(0, 0, 1, 0, 0, PM_COUNT_ONE);
    const pmUnits speed = MMV_UNITS(1, -1, 0, PM_SPACE_MBYTE, PM_TIME_SEC, 0);
    const pmUnits thousands = MMV_UNITS(0, 0, 1, 0, 0, 3), micros = MMV_UNITS(0, 1, 0, 0, PM_TIME_USEC, 0);

    mmv_stats_add_indom(registry, 7, "Products", NULL);
    mmv_stats_add_instance(registry, 7, 10, "anvils");
    mmv_stats_add_instance(registry, 7, 3, "giant rubber bands");
    mmv_stats_add_metric(registry, "i32", 1, MMV_TYPE_I32, MMV_SEM_INSTANT, none, 0, "Signed", "More about it");
    mmv_stats_add_metric(registry, "u32", 2, MMV_TYPE_U32, MMV_SEM_DISCRETE, thousands, 0, "Unsigned", NULL);
    mmv_stats_add_metric(registry, "i64", 3, MMV_TYPE_I64, MMV_SEM_INSTANT, none, 0, "Wide", NULL);
    mmv_stats_add_metric(registry, "products.made", 4, MMV_TYPE_U64, MMV_SEM_COUNTER, count, 7, "Made", NULL);
    mmv_stats_add_metric(registry, "float", 5, MMV_TYPE_FLOAT, MMV_SEM_INSTANT, speed, 0, "Single", NULL);
    mmv_stats_add_metric(registry, "double", 6, MMV_TYPE_DOUBLE, MMV_SEM_INSTANT, none, 0, "Double", NULL);
    mmv_stats_add_metric(registry, "products.state", 7, MMV_TYPE_STRING, MMV_SEM_INSTANT, none, 7, "State", NULL);
    mmv_stats_add_metric(registry, "busy", 8, MMV_TYPE_ELAPSED, MMV_SEM_COUNTER, micros, 0, "Timed", NULL);
    if (version >= 2)
        mmv_stats_add_metric(registry, LONG_NAME, 9, MMV_TYPE_U32, MMV_SEM_INSTANT, none, 0, "Long", NULL);
    if (version < 3)
        return;
    mmv_stats_add_registry_label(registry, "team", "\"acme\"", MMV_STRING_TYPE, 0);
    mmv_stats_add_indom_label(registry, 7, "kind", "\"product\"", MMV_STRING_TYPE, 0);
    mmv_stats_add_metric_label(registry, 4, "shift", "2", MMV_NUMBER_TYPE, 1);
    mmv_stats_add_instance_label(registry, 7, 10, "heavy", "true", MMV_BOOLEAN_TYPE, 0);
}

static void set(void *map, const char *name, const char *instance, pmAtomValue value)
{
    mmv_set_atomvalue(map, mmv_lookup_value_desc(map, name, instance), &value);
}

int main(int argc, char **argv)
{
    char line[64];

    if (argc != 4)
        return 2;
    mmv_registry_t *registry = mmv_stats_registry(argv[1], 0, (mmv_stats_flags_t)strtol(argv[3], NULL, 10));
    declare(registry, strtol(argv[2], NULL, 10));
    void *map = mmv_stats_start(registry);
    if (!map)
        return 1;
    set(map, "i32", NULL, (pmAtomValue){.l = -7});
    set(map, "u32", NULL, (pmAtomValue){.ul = 4000000000});
    set(map, "i64", NULL, (pmAtomValue){.ll = INT64_MIN + 1});
    set(map, "products.made", "anvils", (pmAtomValue){.ull = UINT64_MAX - 100});
    set(map, "products.made", "giant rubber bands", (pmAtomValue){.ull = 5});
    set(map, "float", NULL, (pmAtomValue){.f = 1.5F});
    set(map, "double", NULL, (pmAtomValue){.d = -0.1});
    mmv_stats_set_string(map, "products.state", "anvils", "in stock");
    while (puts("done") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        if (strcmp(line, "add\n") == 0) {
            mmv_stats_inc(map, "products.made", "giant rubber bands");
        } else if (strcmp(line, "begin\n") == 0) {
            mmv_stats_interval_start(map, NULL, "busy", NULL);
        } else if (strcmp(line, "end\n") == 0) {
            mmv_stats_interval_end(map, mmv_lookup_value_desc(map, "busy", NULL));
        } else {
            set(map, "u32", NULL, (pmAtomValue){.ul = UINT32_MAX});
            set(map, "double", NULL, (pmAtomValue){.d = NAN});
        }
    }
    _exit(0); /* leaving the file behind, as a crash would */
}

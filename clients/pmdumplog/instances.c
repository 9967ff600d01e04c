/* Printing instances. An archive keeps those that have values, so they are found in its records. */
#include "pmdumplog.h"

#include "print.h"

#include <inttypes.h>
#include <stdlib.h>

struct domain {
    char *name;
    struct metric_instances *known;   /* those that have been printed, and not seen to be gone */
    struct metric_instances *checked; /* the last list that was compared with that */
};

struct domains {
    size_t count, capacity;
    struct domain *items;
};

static struct domain *find_domain(struct domains *domains, const char *name)
{
    for (size_t i = 0; i < domains->count; i++)
        if (strcmp(domains->items[i].name, name) == 0)
            return &domains->items[i];
    METRIC_PUSH(*domains, (struct domain){metric_strdup(name)});
    return &domains->items[domains->count - 1];
}

static void print_added(const struct dump *dump, int64_t time, const char *domain,
                        const struct metric_instances_change *change)
{
    bool json = dump->cli->format == CLI_JSON;

    if (!json) {
        printf("%s InDom: ", dump_time(dump, time).text);
        print_visible(domain);
        printf(": %zu new or renamed\n", change->added_count);
    }
    for (const struct metric_instance *instance = change->added; instance < change->added + change->added_count;
         instance++) {
        if (json) {
            printf("{\"time\":\"%s\"", dump_time(dump, time).text);
            print_json_member("indom", domain);
            printf(",\"id\":%" PRIu32, metric_instance_number(instance));
            print_json_member("instance", instance->name);
            puts("}");
            continue;
        }
        printf("   %" PRIu32 " or \"", metric_instance_number(instance));
        print_visible(instance->name);
        fputs(dump->labels && instance->labels ? "\" " : "\"", stdout);
        print_visible(dump->labels && instance->labels ? instance->labels : "");
        putchar('\n');
    }
}

static void compare(const struct dump *dump, const struct metric_sample *sample, void *domains)
{
    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++) {
        struct domain *domain = result->instances ? find_domain(domains, result->desc->indom) : NULL;
        if (!domain || domain->checked == result->instances)
            continue;

        struct metric_arena arena = {0};
        struct metric_instances_change change = metric_instances_diff(domain->known, result->instances, &arena);
        if (change.added_count) {
            /* One metric may lack instances that another has, so the known ones are pruned only when most are gone. */
            change.removed_count =
                change.removed_count > 2 * result->instances->count + 4096 ? change.removed_count : 0;

            struct metric_instances *known = metric_instances_apply(domain->known, &change);
            print_added(dump, sample->time, domain->name, &change);
            metric_instances_unref(domain->known);
            domain->known = known;
        }
        metric_instances_unref(domain->checked);
        domain->checked = metric_instances_ref(result->instances);
        metric_arena_free(&arena);
    }
}

int dump_instances(const struct dump *dump, struct metric_error *err)
{
    struct domains domains = {0};

    if (dump->cli->format == CLI_TEXT_FORMAT)
        puts("\nInstance Domains in the Log ...");

    int rc = dump_each_record(dump, false, compare, &domains, err);
    for (size_t i = 0; i < domains.count; i++) {
        free(domains.items[i].name);
        metric_instances_unref(domains.items[i].known);
        metric_instances_unref(domains.items[i].checked);
    }
    free(domains.items);
    return rc;
}

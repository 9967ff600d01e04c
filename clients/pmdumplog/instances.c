/* Printing instances. An archive keeps those that have values, so they are found in its records.
 *
 * The name of an instance domain does not identify it: two agents may use one name, with the same ids for different
 * things. So we remember each instance that has been printed by its domain, id, name and labels together. Only a
 * metric's own last list can tell that an id was renamed, and then the old name is forgotten. To keep memory bounded,
 * instances that no metric has any more are forgotten too, once there are many of them. */
#include "pmdumplog.h"

#include "print.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

enum { MOST_DEPARTED = 4096 };

/* The instances that one metric had in its last record with any. */
struct last_list {
    char *metric;
    char *domain;
    struct metric_instances *instances;
};

struct instance_history {
    void *last_lists; /* a search tree, by metric */
    METRIC_VECTOR(struct last_list *) all_last_lists;
    void *printed; /* a search tree of the strings from key_of */
    size_t printed_count, printed_limit;
};

static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int compare_metrics(const void *a, const void *b)
{
    return strcmp(((const struct last_list *)a)->metric, ((const struct last_list *)b)->metric);
}

/* For free(). */
static char *key_of(const char *domain, const struct metric_instance *instance)
{
    return metric_format("%" PRIx64 " %zu %zu %s%s%s", instance->id, strlen(domain), strlen(instance->name), domain,
                         instance->name, instance->labels ? instance->labels : "");
}

/* Returns false if it was known already. */
static bool remember(struct instance_history *history, const char *domain, const struct metric_instance *instance)
{
    char *key = key_of(domain, instance);
    char **stored = tsearch(key, &history->printed, compare_keys);

    if (!stored || *stored != key) {
        free(key);
        return false;
    }
    history->printed_count++;
    return true;
}

static void forget(struct instance_history *history, const char *domain, const struct metric_instance *instance)
{
    char *key = key_of(domain, instance);
    char **found = tfind(key, &history->printed, compare_keys);

    if (found) {
        char *stored = *found;

        tdelete(key, &history->printed, compare_keys);
        free(stored);
        history->printed_count--;
    }
    free(key);
}

static void forget_departed(struct instance_history *history)
{
    const struct metric_instances *previous = NULL;

    tdestroy(history->printed, free);
    history->printed = NULL;
    history->printed_count = 0;
    for (size_t i = 0; i < history->all_last_lists.count; i++) {
        const struct last_list *last = history->all_last_lists.items[i];

        for (size_t j = 0; last->instances != previous && j < last->instances->count; j++)
            remember(history, last->domain, &last->instances->items[j]);
        previous = last->instances;
    }
    history->printed_limit = 3 * history->printed_count + MOST_DEPARTED;
}

static struct last_list *last_list_of(struct instance_history *history, const struct metric_desc *desc)
{
    const struct last_list key = {.metric = (char *)desc->name};
    struct last_list **found = tfind(&key, &history->last_lists, compare_metrics);

    if (found && strcmp((*found)->domain, desc->indom) == 0)
        return *found;

    /* The metric is new, or an upgrade has moved it to another domain. */
    struct last_list *last = found ? *found : metric_alloc(1, sizeof *last);
    if (!found) {
        last->metric = metric_strdup(desc->name);
        tsearch(last, &history->last_lists, compare_metrics);
        METRIC_PUSH(history->all_last_lists, last);
    }
    free(last->domain);
    last->domain = metric_strdup(desc->indom);
    metric_instances_unref(last->instances);
    last->instances = NULL;
    return last;
}

static void free_last_list(void *item)
{
    struct last_list *last = item;

    metric_instances_unref(last->instances);
    free(last->metric);
    free(last->domain);
    free(last);
}

static void print_instances(const struct dump *dump, int64_t time, const char *domain,
                            const struct metric_instance *instances, size_t count)
{
    printf("%s InDom: ", dump_time(dump, time).text);
    print_visible(domain);
    printf(": %zu new or renamed\n", count);
    for (size_t i = 0; i < count; i++) {
        printf("   %" PRIu32 " or \"", metric_instance_number(&instances[i]));
        print_visible(instances[i].name);
        putchar('"');
        if (dump->labels && instances[i].labels) {
            putchar(' ');
            print_visible(instances[i].labels);
        }
        putchar('\n');
    }
}

static void write_instances(struct record_writer *out, int64_t time, const char *domain,
                            const struct metric_instance *instances, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        record_begin(out);
        record_time(out, "time", time);
        record_text(out, "indom", domain);
        record_u64(out, "id", metric_instance_number(&instances[i]));
        record_text(out, "instance", instances[i].name);
        record_end(out);
    }
}

/* Prints those instances of `now` that are not in `before`, and that no other metric has shown yet. */
static void dump_change(const struct dump *dump, struct instance_history *history, int64_t time,
                        const struct last_list *before, const struct metric_instances *now)
{
    struct metric_arena arena = {0};
    struct metric_instances_change change = metric_instances_diff(before->instances, now, &arena);
    size_t new_count = 0;

    for (size_t i = 0; i < change.added_count; i++) {
        const struct metric_instance *old = metric_instances_find(before->instances, change.added[i].id);

        if (old)
            forget(history, before->domain, old);
        if (remember(history, before->domain, &change.added[i]))
            change.added[new_count++] = change.added[i];
    }
    if (new_count && dump->cli->format == CLI_TEXT_FORMAT)
        print_instances(dump, time, before->domain, change.added, new_count);
    else
        write_instances(&dump->cli->out, time, before->domain, change.added, new_count);
    metric_arena_free(&arena);
}

static void take_record(const struct dump *dump, const struct metric_sample *sample, void *state)
{
    struct instance_history *history = state;
    /* The metrics of one domain follow each other and share their lists, so one comparison serves them all. */
    struct metric_instances *compared_before = NULL;
    const struct metric_instances *compared_now = NULL;

    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_result *result = &sample->results[i];
        if (!result->instances)
            continue;

        struct last_list *last = last_list_of(history, result->desc);
        if (last->instances == result->instances)
            continue;
        if (last->instances != compared_before || result->instances != compared_now)
            dump_change(dump, history, sample->time, last, result->instances);
        metric_instances_unref(compared_before);
        compared_before = last->instances;
        compared_now = result->instances;
        last->instances = metric_instances_ref(result->instances);
    }
    metric_instances_unref(compared_before);
    if (history->printed_count > history->printed_limit)
        forget_departed(history);
}

int dump_instances(const struct dump *dump, struct metric_error *err)
{
    struct instance_history history = {.printed_limit = MOST_DEPARTED};

    if (dump->cli->format == CLI_TEXT_FORMAT)
        puts("\nInstance Domains in the Log ...");

    int rc = dump_each_record(dump, false, take_record, &history, err);
    tdestroy(history.printed, free);
    tdestroy(history.last_lists, free_last_list);
    free(history.all_last_lists.items);
    return rc;
}

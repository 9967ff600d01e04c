/* Showing a metric's descriptor, help, labels and values. */
#include "describe.h"

#include "print.h"

#include <stdlib.h>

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

/* For free(). */
static char *merge_labels(const char *host_labels, const struct metric_desc *desc,
                          const struct metric_instance *instance)
{
    const char *sets[] = {host_labels, desc->labels, instance ? instance->labels : NULL};
    struct metric_buffer merged = {0};

    metric_labels_merge(&merged, sets, METRIC_COUNT(sets));
    return merged.bytes;
}

void print_labels(const char *host_labels, const struct metric_desc *desc, const struct metric_instance *instance)
{
    char *labels = merge_labels(host_labels, desc, instance);

    fputs(labels, stdout);
    free(labels);
}

void describe_labels(struct record_writer *out, const char *host_labels, const struct metric_desc *desc,
                     const struct metric_instance *instance)
{
    char *labels = merge_labels(host_labels, desc, instance);

    record_json(out, "labels", labels);
    free(labels);
}

static const char *longest_help(const struct metric_desc *desc)
{
    return desc->long_help ? desc->long_help : desc->help;
}

static size_t instance_count(const struct metric_result *result)
{
    return result->instances ? result->instances->count : 0;
}

/* Text */

static void print_help(const struct describe_options *options, const struct metric_desc *desc)
{
    const char *help = longest_help(desc);

    puts("Help:");
    if (desc->help && desc->long_help && !options->oneline)
        print_lines(desc->help); /* the long help carries on from it */
    print_lines(help ? help : "There is no help for this metric.");
}

static void print_values(const struct metric_result *result)
{
    if (result->error || result->message) {
        fputs(result->error ? "Error: " : "Warning: ", stdout);
        print_visible(result_problem(result));
        putchar('\n');
    }
    if (!result->error && result->count == 0)
        puts("No value(s) available!");
    for (size_t i = 0; i < result->count; i++) {
        fputs("    ", stdout);
        print_instance(result->values[i].instance);
        fputs("value ", stdout);
        print_datum(result->desc->type, result->values[i].datum);
        putchar('\n');
    }
}

static void print_labels_line(const char *host_labels, const struct metric_desc *desc,
                              const struct metric_instance *instance)
{
    fputs("    ", stdout);
    print_instance(instance);
    fputs("labels ", stdout);
    print_labels(host_labels, desc, instance);
    putchar('\n');
}

static void print_metric(const struct describe_options *options, const struct metric_result *result)
{
    const struct metric_desc *desc = result->desc;
    bool takes_several_lines = options->desc || options->values || options->help || options->labels;

    if (takes_several_lines)
        putchar('\n');
    fputs(desc->name, stdout);
    if (options->oneline) {
        fputs(" [", stdout);
        print_visible(desc->help ? desc->help : "no help");
        putchar(']');
    }
    putchar('\n');
    if (options->desc)
        print_desc(desc);
    if (options->help)
        print_help(options, desc);
    if (options->values)
        print_values(result);
    if (options->labels) {
        print_labels_line(options->host_labels, desc, NULL);
        for (size_t i = 0; i < instance_count(result); i++)
            print_labels_line(options->host_labels, desc, &result->instances->items[i]);
    }
}

/* Records */

static void write_labels_of_instances(struct record_writer *out, const char *host_labels,
                                      const struct metric_result *result)
{
    record_begin_list(out, "instances");
    for (size_t i = 0; i < instance_count(result); i++) {
        const struct metric_instance *instance = &result->instances->items[i];

        record_begin_object(out, NULL);
        record_text(out, "instance", instance->name);
        describe_labels(out, host_labels, result->desc, instance);
        record_end_object(out);
    }
    record_end_list(out);
}

static void write_labelled_values(struct record_writer *out, const char *host_labels,
                                  const struct metric_result *result)
{
    record_text(out, "error", result->message);
    record_begin_list(out, "values");
    for (size_t i = 0; i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        record_begin_object(out, NULL);
        record_text(out, "instance", value->instance ? value->instance->name : NULL);
        record_datum(out, "value", result->desc->type, value->datum);
        describe_labels(out, host_labels, result->desc, value->instance);
        record_end_object(out);
    }
    record_end_list(out);
}

static void write_metric(struct record_writer *out, const struct describe_options *options,
                         const struct metric_result *result)
{
    const struct metric_desc *desc = result->desc;
    /* A table has one row for each value, so the labels of instances go there, and not into a list of their own. */
    bool is_table = out->format == CLI_CSV;

    record_begin(out);
    record_desc(out, desc);
    if (options->desc)
        record_text(out, "indom", desc->indom);
    if (options->oneline || options->help)
        record_optional_text(out, "help", desc->help);
    if (options->help)
        record_optional_text(out, "long_help", longest_help(desc));
    if (options->labels)
        describe_labels(out, options->host_labels, desc, NULL);
    if (options->labels && !is_table)
        write_labels_of_instances(out, options->host_labels, result);
    if (options->values && options->labels && is_table && result->count)
        write_labelled_values(out, options->host_labels, result);
    else if (options->values)
        record_result(out, result);
    record_end(out);
}

void describe_begin(struct record_writer *out, const struct describe_options *options, struct metric_arena *arena)
{
    const char *indom = options->desc ? ",indom" : "";
    const char *help = options->oneline ? ",help" : "";
    const char *long_help = options->help ? ",long_help" : "";
    const char *labels = options->labels ? ",labels" : "";
    const char *values = options->values ? ",instance,value,error" : "";

    record_columns(
        out, metric_arena_format(arena, "name,type,semantics,units%s%s%s%s%s", indom, help, long_help, labels, values));
}

void describe_metric(struct record_writer *out, const struct describe_options *options,
                     const struct metric_result *result)
{
    if (out->format == CLI_TEXT_FORMAT)
        print_metric(options, result);
    else
        write_metric(out, options, result);
}

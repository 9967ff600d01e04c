/* One metric as text, JSON or CSV. */
#include "pminfo.h"

#include "describe.h"
#include "print.h"

static const char *best_help(const struct metric_desc *desc)
{
    return desc->long_help ? desc->long_help : desc->help;
}

static size_t instance_count(const struct metric_result *result)
{
    return result->instances ? result->instances->count : 0;
}

static void show_values(const struct metric_result *result)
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

void show_text(const struct show *show, const struct metric_result *result)
{
    const struct metric_desc *desc = result->desc;

    printf("%s%s", show->desc || show->values || show->help || show->labels ? "\n" : "", desc->name);
    if (show->oneline) {
        fputs(" [", stdout);
        print_visible(desc->help ? desc->help : "no help");
        putchar(']');
    }
    putchar('\n');
    if (show->desc)
        print_desc(desc);
    if (show->help) {
        puts("Help:");
        if (desc->help && desc->long_help && !show->oneline)
            print_lines(desc->help); /* the long help carries on from it */
        print_lines(best_help(desc) ? best_help(desc) : "There is no help for this metric.");
    }
    if (show->values)
        show_values(result);
    for (size_t i = 0; show->labels && i <= instance_count(result); i++) {
        const struct metric_instance *instance = i ? &result->instances->items[i - 1] : NULL;

        fputs("    ", stdout);
        print_instance(instance);
        fputs("labels ", stdout);
        print_labels(show->host_labels, desc, instance);
        putchar('\n');
    }
}

void show_json(const struct show *show, const struct metric_result *result)
{
    const struct metric_desc *desc = result->desc;

    putchar('{');
    print_desc_json(desc);
    if (show->desc) {
        fputs(",\"indom\":", stdout);
        print_json(desc->indom);
    }
    print_json_member("help", show->oneline || show->help ? desc->help : NULL);
    print_json_member("long_help", show->help ? best_help(desc) : NULL);
    if (show->labels) {
        fputs(",\"labels\":", stdout);
        print_labels(show->host_labels, desc, NULL);
        fputs(",\"instances\":[", stdout);
        for (size_t i = 0; i < instance_count(result); i++) {
            fputs(i ? ",{\"instance\":" : "{\"instance\":", stdout);
            print_json(result->instances->items[i].name);
            fputs(",\"labels\":", stdout);
            print_labels(show->host_labels, desc, &result->instances->items[i]);
            putchar('}');
        }
        putchar(']');
    }
    if (show->values)
        print_result_json(result);
    puts("}");
}

void show_csv_header(const struct show *show)
{
    printf("name,type,semantics,units%s%s%s%s%s\n", show->desc ? ",indom" : "", show->oneline ? ",help" : "",
           show->help ? ",long_help" : "", show->labels ? ",labels" : "", show->values ? ",instance,value,error" : "");
}

static void show_field(bool shown, const char *text)
{
    if (!shown)
        return;
    putchar(',');
    print_csv(text);
}

static void show_csv_row(const struct show *show, const struct metric_result *result, const struct metric_value *value)
{
    const struct metric_desc *desc = result->desc;
    const char *sets[] = {show->host_labels, desc->labels, value && value->instance ? value->instance->labels : NULL};
    struct metric_buffer labels = {0};

    if (show->labels)
        metric_labels_merge(&labels, sets, METRIC_COUNT(sets));
    print_csv(desc->name);
    printf(",%s,%s,%s", metric_type_name(desc->type), metric_semantics_name(desc->semantics),
           metric_units_format(desc->units).text);
    show_field(show->desc, desc->indom);
    show_field(show->oneline, desc->help);
    show_field(show->help, best_help(desc));
    show_field(show->labels, labels.bytes);
    show_field(show->values, value && value->instance ? value->instance->name : NULL);
    show_field(show->values, NULL);
    if (value)
        print_datum_csv(desc->type, value->datum);
    show_field(show->values, result->error ? result_problem(result) : result->message);
    putchar('\n');
    metric_buffer_free(&labels);
}

void show_csv(const struct show *show, const struct metric_result *result)
{
    if (!show->values || result->count == 0)
        show_csv_row(show, result, NULL);
    for (size_t i = 0; show->values && i < result->count; i++)
        show_csv_row(show, result, &result->values[i]);
}

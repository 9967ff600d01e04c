/* pmval's rows of CSV and JSON. */
#include "pmval.h"

#include "print.h"

static void print_record(const struct metric_reading *reading, const struct metric_result *result, bool json)
{
    const char *host = metric_context_about(reading->context)->hostname;
    struct metric_time_text time = metric_time_format_iso(reading->sample->time);

    if (json) {
        printf("{\"time\":\"%s\"", time.text);
        print_json_member("host", host);
        putchar(',');
        print_desc_json(result->desc);
        print_result_json(result);
        puts("}");
        return;
    }
    for (size_t i = 0; i == 0 || i < result->count; i++) {
        const struct metric_value *value = result->count ? &result->values[i] : NULL;

        printf("%s,", time.text);
        print_csv(host);
        putchar(',');
        print_csv(result->desc->name);
        putchar(',');
        print_csv(value && value->instance ? value->instance->name : NULL);
        putchar(',');
        if (value)
            print_datum_csv(result->desc->type, value->datum);
        printf(",%s,", metric_units_format(result->desc->units).text);
        print_csv(result->error ? result_problem(result) : result->message);
        putchar('\n');
    }
}

void records_header(const struct pmval *pmval)
{
    if (pmval->cli->format == CLI_CSV)
        puts("time,host,name,instance,value,units,error");
}

int records_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    const struct pmval *pmval = state;

    (void)err;
    for (size_t i = 0; i < pmval->watched.count; i++) {
        const struct watched *watched = &pmval->watched.items[i];
        const struct metric_reading *reading = &round->readings[watched->source];
        const struct metric_result *result = result_of(reading->sample, watched->selector);
        struct metric_desc desc = metric_rates_desc(&watched->desc, pmval->flags);
        struct metric_result gap = {&desc, .error = reading->sample->error, .message = reading->sample->message};

        print_record(reading, result && !gap.error ? result : &gap, pmval->cli->format == CLI_JSON);
    }
    return 0;
}

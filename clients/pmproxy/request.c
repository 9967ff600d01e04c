/* Looking into a request. */
#include "request.h"

#include <strings.h>

const char *request_parameter(const struct request *request, const char *name)
{
    for (size_t i = request->parameters.count; i-- > 0;)
        if (strcmp(request->parameters.items[i].name, name) == 0)
            return request->parameters.items[i].value;
    return NULL;
}

/* Of the part of an entry that follows its name, such as ";q=0.5". */
static double weight_of(struct metric_span entry)
{
    double weight = 1;

    while (entry.length) {
        struct metric_span part = metric_span_word(&entry, "; \t");

        if (metric_span_skip(&part, "q="))
            metric_span_double(part, &weight);
    }
    return weight;
}

double header_weight(const char *header, const char *item)
{
    struct metric_span rest = metric_span_of(header ? header : "");
    double best = 0;

    while (rest.length) {
        struct metric_span entry = metric_span_word(&rest, ",");
        struct metric_span name = metric_span_word(&entry, "; \t");
        bool is_item = name.length == strlen(item) && strncasecmp(name.start, item, name.length) == 0;

        if (is_item && weight_of(entry) > best)
            best = weight_of(entry);
    }
    return best;
}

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

double header_weight(const char *header, const char *item)
{
    struct metric_span rest = metric_span_of(header ? header : ""), entry, part;
    double best = 0;

    while ((entry = metric_span_word(&rest, ",")).length) {
        struct metric_span name = metric_span_word(&entry, "; \t");
        double weight = 1;

        while ((part = metric_span_word(&entry, "; \t")).length)
            if (metric_span_skip(&part, "q="))
                metric_span_double(part, &weight);
        if (name.length == strlen(item) && strncasecmp(name.start, item, name.length) == 0 && weight > best)
            best = weight;
    }
    return best;
}

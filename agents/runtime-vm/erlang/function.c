/* Names of Erlang functions in the configuration. */
#include "vm.h"

#include <ctype.h>
#include <inttypes.h>

/* Elixir's names have dots, question marks and exclamation marks. Quotes around the whole name are dropped. */
static bool take_atom(struct metric_span *name)
{
    if (name->length > 2 && name->start[0] == '\'' && name->start[name->length - 1] == '\'')
        *name = (struct metric_span){name->start + 1, name->length - 2};
    for (size_t i = 0; i < name->length; i++)
        if ((name->start[i] & 0x80) || !(isalnum(name->start[i]) || strchr("_@.-?!", name->start[i])))
            return false;
    /* In a trace pattern, '_' stands for every module or function. */
    return name->length > 0 && name->length <= 255 && !metric_span_is(*name, "_");
}

static bool split(const char *text, struct metric_span *module, struct metric_span *function, uint64_t *arity)
{
    const char *colon = strchr(text, ':');
    const char *slash = colon ? strchr(colon, '/') : NULL;

    if (!slash)
        return false;
    *module = (struct metric_span){text, colon - text};
    *function = (struct metric_span){colon + 1, slash - colon - 1};
    if (!take_atom(module) || !take_atom(function))
        return false;
    return metric_span_u64(metric_span_of(slash + 1), arity) && *arity <= 255;
}

int function_parse(const struct metric_node *config, struct metric_buffer *tuple, uint64_t *arity,
                   struct metric_error *err)
{
    if (config->kind != METRIC_NODE_TEXT)
        return metric_node_fail(config, err, "needs a function, as \"module:function/arity\" in quotes");

    struct metric_span module, function;
    if (!split(config->text, &module, &function, arity))
        return metric_node_fail(config, err, "\"%s\" is not of the form module:function/arity", config->text);
    metric_buffer_printf(tuple, "{'%.*s','%.*s',%" PRIu64 "}", METRIC_SPAN_ARGS(module), METRIC_SPAN_ARGS(function),
                         *arity);
    return 0;
}

/* Rows for the keys that a newer kernel has added to its files. */
#include "os.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_FILE = 1 << 20, MAX_KEY = 100 };

bool os_load(struct metric_agent *agent, const char *path, struct metric_buffer *text)
{
    char *whole = metric_format("%s%s", metric_agent_root(agent), path);
    struct metric_error err;

    metric_buffer_clear(text);
    int rc = metric_text_read(text, whole, MAX_FILE, &err);
    free(whole);
    return rc == 0 && text->length > 0;
}

bool os_table_has(const struct os_table *table, const struct metric_source *source, struct metric_span key)
{
    if (key.length == 0)
        return false;
    for (const struct metric_def *row = table->rows; row < table->rows + table->count; row++) {
        const char *own = row->from.source == source ? row->from.key : NULL;

        /* Comparing the first letters spares most of the calls. */
        if (own && own[0] == key.start[0] && metric_span_is(key, own))
            return true;
    }
    return false;
}

/* In lower case, with an underscore for what a name cannot hold: "Active(anon)" gives "active_anon". */
static void add_leaf(struct metric_buffer *name, struct metric_span leaf)
{
    for (size_t i = 0; i < leaf.length; i++) {
        unsigned char c = leaf.start[i];
        char letter = c < 128 && isalnum(c) ? tolower(c) : '_';

        if (c != ')')
            metric_buffer_add(name, &letter, 1);
    }
}

void os_add_found(struct metric_agent *agent, struct metric_def model, struct metric_span key, struct metric_span leaf)
{
    if (leaf.length == 0 || key.length > MAX_KEY)
        return;
    struct metric_buffer name = {0};
    struct metric_buffer help = {0};
    char *own_key = metric_format("%.*s", METRIC_SPAN_ARGS(key));
    struct metric_error err;

    metric_buffer_printf(&name, "%s.", model.name);
    add_leaf(&name, leaf);
    metric_buffer_add_text(&help, "The kernel's figure ");
    metric_buffer_add_visible(&help, own_key);
    metric_buffer_printf(&help, " in %s\nThe agent found this key, and judged its semantics and units by its name.",
                         model.from.source->path ? model.from.source->path : model.help);
    model.name = name.bytes;
    model.help = help.bytes;
    model.from.key = own_key;
    metric_agent_add(agent, &model, &err); /* a name that is taken or malformed costs only that key */
    free(own_key);
    metric_buffer_free(&name);
    metric_buffer_free(&help);
}

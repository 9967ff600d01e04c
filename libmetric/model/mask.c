/* Writing out a text with its secrets masked, or quoted for masking later. */
#include "secret_search.h"

static void add_between(struct metric_buffer *out, const char *start, const char *end)
{
    metric_buffer_add(out, start, (size_t)(end - start));
}

/* The quotes around a value are left, so that JSON stays JSON. */
static struct secret inside_quotes(struct secret secret)
{
    bool is_quoted = secret.end - secret.start > 2 && secret.start[0] == secret.end[-1] &&
                     (secret.start[0] == '"' || secret.start[0] == '\'');

    if (is_quoted && !secret.quote_from)
        return (struct secret){secret.start + 1, secret.end - 1};
    return secret;
}

static bool add_masked(struct metric_buffer *out, struct secret_search search)
{
    const char *done = search.start;
    struct secret secret;
    bool changed = false;

    while (secret_search_next(&search, &secret)) {
        secret = inside_quotes(secret);
        add_between(out, done, secret.start);
        metric_buffer_add_text(out, METRIC_MASK);
        if (!metric_span_is((struct metric_span){secret.start, (size_t)(secret.end - secret.start)}, METRIC_MASK))
            changed = true;
        done = secret.end;
    }
    add_between(out, done, search.end);
    return changed;
}

bool metricd_mask(struct metric_buffer *out, const char *text, enum metric_text_kind kind)
{
    return add_masked(out, secret_search_text(text, kind));
}

void metricd_mask_arguments(struct metric_buffer *out, struct metric_span arguments)
{
    add_masked(out, secret_search_arguments(arguments));
}

/* Whether one of these bytes could make a search of the joined text end the secret elsewhere. */
static bool has_awkward_byte(const char *start, const char *end)
{
    for (const char *at = start; at < end; at++)
        if (*at && ((unsigned char)*at <= ' ' || strchr("\"'\\{", *at)))
            return true;
    return false;
}

static void add_quoted(struct metric_buffer *out, const char *start, const char *end)
{
    metric_buffer_add_text(out, "\"");
    for (const char *at = start; at < end; at++) {
        if (*at == '"' || *at == '\\')
            metric_buffer_add_text(out, "\\");
        metric_buffer_add(out, at, 1);
    }
    metric_buffer_add_text(out, "\"");
}

void metricd_join_arguments(struct metric_buffer *out, struct metric_span arguments)
{
    struct secret_search search = secret_search_arguments(arguments);
    const char *done = search.start;
    size_t first = out->length;
    struct secret secret;

    /* Most command lines have no such byte, and so need no search. */
    bool may_need_quotes = has_awkward_byte(search.start, search.end);
    while (may_need_quotes && secret_search_next(&search, &secret)) {
        if (!secret.quote_from || !has_awkward_byte(secret.start, secret.end))
            continue;
        add_between(out, done, secret.quote_from);
        add_quoted(out, secret.quote_from, secret.end);
        done = secret.end;
    }
    add_between(out, done, search.end);
    for (size_t i = first; i < out->length; i++)
        if (out->bytes[i] == '\0')
            out->bytes[i] = ' ';
}

/* Metric names, subtrees and globs. */
#include <metric-private/ascii.h>
#include <metric/query.h>

#include "base/utf8.h"

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool metric_name_valid(const char *name)
{
    const char *at = name;

    do {
        if (!is_letter(*at))
            return false;
        while (is_letter(*at) || (*at >= '0' && *at <= '9') || *at == '_')
            at++;
    } while (*at++ == '.');
    return at[-1] == '\0' && at - name - 1 <= METRIC_MAX_NAME;
}

bool metric_name_within(const char *name, const char *subtree)
{
    size_t length = strlen(subtree);

    return length == 0 || (strncmp(name, subtree, length) == 0 && (name[length] == '\0' || name[length] == '.'));
}

bool metric_name_is_glob(const char *pattern)
{
    return strpbrk(pattern, "*?") != NULL;
}

/* Only the latest star is ever retried, so the work is at most the product of the two lengths. */
bool metric_name_matches(const char *name, const char *pattern)
{
    const char *after_star = NULL, *retry = NULL;

    if (!*pattern)
        return true;
    for (;;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (!*pattern && (!*name || *name == '.')) {
            return true;
        } else if (*name && (*pattern == *name || *pattern == '?')) {
            pattern++;
            name++;
        } else if (after_star && *retry) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
}

static bool is_ascii(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text >= 0x80)
            return false;
    return true;
}

void metricd_buffer_add_ascii(struct metric_buffer *buffer, const char *text, const char *kept)
{
    if (is_ascii(text)) {
        metric_buffer_add_text(buffer, text);
        return;
    }
    bool is_utf8 = metric_text_is_utf8(text);

    while (*text) {
        char first = *text;
        uint32_t code = (unsigned char)first;

        text += is_utf8 ? utf8_decode(text, &code) : 1;
        if (is_letter(first) || (first >= '0' && first <= '9') || strchr(kept, first))
            metric_buffer_add(buffer, &first, 1);
        else if (!is_utf8)
            metric_buffer_printf(buffer, "x%02x", code);
        else
            metric_buffer_printf(buffer, code > 0xffff ? "U%08x" : "u%04x", code);
    }
}

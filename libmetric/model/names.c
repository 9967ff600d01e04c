/* Metric names, subtrees and globs. */
#include <metric/query.h>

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

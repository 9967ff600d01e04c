/* Rights. */
#include "rights.h"

#include <metric/query.h>
#include <stdlib.h>

void metricd_rights_grant(struct metric_rights *rights, enum metric_right right, const char *pattern)
{
    METRIC_PUSH(rights->patterns[right], metric_strdup(pattern));
    if (right != METRIC_MAY_READ)
        METRIC_PUSH(rights->patterns[METRIC_MAY_READ], metric_strdup(pattern));
}

bool rights_have(const struct metric_rights *rights, enum metric_right right, const char *name)
{
    if (right == METRIC_MAY_READ && !rights->confined)
        return true;
    for (size_t i = 0; i < rights->patterns[right].count; i++)
        if (metric_name_matches(name, rights->patterns[right].items[i]))
            return true;
    return false;
}

bool rights_equal(const struct metric_rights *a, const struct metric_rights *b)
{
    for (size_t right = 0; right < METRIC_RIGHTS; right++) {
        if (a->patterns[right].count != b->patterns[right].count)
            return false;
        for (size_t i = 0; i < a->patterns[right].count; i++)
            if (strcmp(a->patterns[right].items[i], b->patterns[right].items[i]) != 0)
                return false;
    }
    return a->confined == b->confined;
}

void rights_clear(struct metric_rights *rights)
{
    for (size_t right = 0; right < METRIC_RIGHTS; right++) {
        for (size_t i = 0; i < rights->patterns[right].count; i++)
            free(rights->patterns[right].items[i]);
        free(rights->patterns[right].items);
    }
    *rights = (struct metric_rights){0};
}

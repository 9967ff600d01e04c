/* Naming the characters that a message could not show. */
#include "lookalike.h"

#include <metric/memory.h>

static const struct {
    const char *bytes, *name;
} lookalikes[] = {
    {"\u00a0", "a no-break space (U+00A0)"},   {"\u202f", "a narrow no-break space (U+202F)"},
    {"\u2009", "a thin space (U+2009)"},       {"\u3000", "an ideographic space (U+3000)"},
    {"\u200b", "a zero-width space (U+200B)"}, {"\ufeff", "a byte-order mark (U+FEFF)"},
    {"\u00ad", "a soft hyphen (U+00AD)"},      {"\u201c", "a curly quote (U+201C)"},
    {"\u201d", "a curly quote (U+201D)"},      {"\u2018", "a curly quote (U+2018)"},
    {"\u2019", "a curly quote (U+2019)"},      {"\u2013", "an en dash (U+2013)"},
    {"\u2014", "an em dash (U+2014)"},         {"\u2212", "a minus sign (U+2212)"},
    {"\uff1a", "a full-width colon (U+FF1A)"}, {"\uff0c", "a full-width comma (U+FF0C)"},
    {"\x1b", "a terminal's escape code"},
};

const char *lookalike_in(struct metric_span text)
{
    for (size_t i = 0; i < METRIC_COUNT(lookalikes); i++)
        if (memmem(text.start, text.length, lookalikes[i].bytes, strlen(lookalikes[i].bytes)))
            return lookalikes[i].name;
    return NULL;
}

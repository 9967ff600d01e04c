/* Numbers with a decimal point, whatever locale the program has chosen. */
#include "decimal.h"

#include <ctype.h>

locale_t decimal_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0); /* glibc returns one static object */
}

bool decimal_take(const char **text, long double *number)
{
    const char *at = *text;
    long double digits = 0, divisor = 1;
    bool any = false;

    for (; isdigit((unsigned char)*at); at++) {
        digits = digits * 10 + (*at - '0');
        any = true;
    }
    if (*at == '.') {
        for (at++; isdigit((unsigned char)*at); at++) {
            any = true;
            if (divisor >= 1e18L) /* further digits are too small to count */
                continue;
            digits = digits * 10 + (*at - '0');
            divisor *= 10;
        }
    }
    if (!any)
        return false;
    *number = digits / divisor;
    *text = at;
    return true;
}

/* Numbers with a decimal point, whatever locale the program has chosen. */
#ifndef BASE_DECIMAL_H
#define BASE_DECIMAL_H

#include <locale.h>
#include <metric/span.h>

/* The "C" locale, which is not to be freed. */
locale_t decimal_locale(void);
/* Takes digits with at most one point from the front of `*text`. False, with nothing taken, if there are none. */
bool decimal_take(const char **text, long double *number);

#endif

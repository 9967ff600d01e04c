/* Writing names and values to stdout for a person, so that whatever bytes they hold stay text. For JSON and CSV, see
 * record.h. */
#ifndef CLIENTS_PRINT_H
#define CLIENTS_PRINT_H

#include <metric/model.h>
#include <stdio.h>

/* With control characters, and bytes that are not UTF-8, spelt as \xNN. */
void print_visible(const char *text);
/* The same, but with its lines kept as lines, and a newline after the last. */
void print_lines(const char *text);
/* Padded to `width` columns of a terminal: on the left, or on the right if `width` is negative. Never cut. */
void print_padded(const char *text, int width);
/* The columns that print_visible would take. */
int visible_width(const char *text);
/* Exact, with strings in quotes. */
void print_datum(enum metric_type type, union metric_datum datum);

/* The cause of a result's error, or else its warning. The result must have one of them. */
const char *result_problem(const struct metric_result *result);

#endif

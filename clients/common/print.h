/* Writing names and values to stdout, so that whatever bytes they hold stay text. */
#ifndef CLIENTS_PRINT_H
#define CLIENTS_PRINT_H

#include <metric/model.h>
#include <stdio.h>

void print_visible(const char *text);
/* The same, but with its lines kept as lines, and a newline after the last. */
void print_lines(const char *text);
/* Padded to `width` columns of a terminal: on the left, or on the right if `width` is negative. Never cut. */
void print_padded(const char *text, int width);
/* The columns that print_visible would take. */
int visible_width(const char *text);
/* A CSV field or a JSON value. NULL is an empty field, or null. */
void print_csv(const char *text);
void print_json(const char *text);
/* `,"key":"text"`, unless the text is NULL. */
void print_json_member(const char *key, const char *text);

/* Exact, with strings in quotes. */
void print_datum(enum metric_type type, union metric_datum datum);
void print_datum_csv(enum metric_type type, union metric_datum datum);
/* NaN and the infinities, which JSON lacks, are null. */
void print_datum_json(enum metric_type type, union metric_datum datum);

/* `"name":...,"type":...,"semantics":...,"units":...` */
void print_desc_json(const struct metric_desc *desc);
/* `,"values":[...]`, and its error or warning. */
void print_result_json(const struct metric_result *result);
/* The cause of a result's error. */
const char *result_problem(const struct metric_result *result);

#endif

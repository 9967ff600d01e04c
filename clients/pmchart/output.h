/* A figure that is made once: in a file, or on standard output. */
#ifndef PMCHART_OUTPUT_H
#define PMCHART_OUTPUT_H

#include "picture.h"
#include "subject.h"

/* The kinds of picture come first, with their own numbers. */
enum form { AS_PNG = SHEET_PNG, AS_SVG = SHEET_SVG, AS_PDF = SHEET_PDF, AS_TEXT, AS_CSV, AS_JSON, AS_ANY };

struct chart_output {
    enum form form;
    const char *path; /* or NULL */
    struct picture picture;
};

/* From a name such as "svg". */
int form_parse(const char *name, enum form *form, struct metric_error *err);
/* Whether it gets only the table of a ranking's findings, and none of their values. */
bool output_is_table_of_findings(const struct chart_output *output);
/* How many columns of a figure suit it. */
size_t output_resolution(const struct chart_output *output, size_t sources);
/* Writes the file, or to standard output. */
int output_write(const struct chart_output *output, const struct figure *figure, struct metric_error *err);

#endif

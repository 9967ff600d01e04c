/* A figure that is made once: in a file, or on standard output. */
#ifndef PMCHART_OUTPUT_H
#define PMCHART_OUTPUT_H

#include "picture.h"
#include "subject.h"

/* The kinds of picture come first, with their own numbers. */
enum form { AS_PNG = SHEET_PNG, AS_SVG = SHEET_SVG, AS_PDF = SHEET_PDF, AS_TEXT, AS_CSV, AS_JSON, AS_ANY };

struct output {
    enum form form;
    const char *path; /* or NULL */
    struct picture picture;
};

/* From a name such as "svg". */
int form_parse(const char *name, enum form *form, struct metric_error *err);
/* How many columns of a figure suit it. */
size_t output_resolution(const struct output *output, size_t sources);
int output_write(const struct output *output, const struct figure *figure, struct metric_error *err);

#endif

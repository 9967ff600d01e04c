/* One sample line of Prometheus or OpenMetrics text: NAME{KEY="VALUE",...} NUMBER, and perhaps a time and an exemplar.
 * A key may be in quotes; and so may the name, which then stands among the labels. */
#ifndef OPENMETRICS_LINE_H
#define OPENMETRICS_LINE_H

#include <metric/text.h>

enum { MOST_LABELS = 64, LONGEST_LABELS = 4096 };

struct sample_line {
    struct metric_span name; /* still escaped */
    double value, time;      /* the time is NaN if it has none */
    size_t label_count;
    struct sample_label {
        const char *key, *value;
    } labels[MOST_LABELS]; /* by key, and without those whose value is empty, which count as absent */
    char strings[LONGEST_LABELS];
};

/* Fills `line`, whose name borrows from the text. Returns NULL, or what is wrong with the text. */
const char *line_parse(struct sample_line *line, struct metric_span text);
/* A name, plain or in quotes, and still escaped. It is empty if there is none. */
struct metric_span line_take_name(struct metric_span *text);
/* A number, with Inf and NaN. */
bool line_parse_number(struct metric_span text, double *number);
/* Takes a label away, and returns its value; or NULL. */
const char *line_take_label(struct sample_line *line, const char *key);

/* The labels as an instance's name, `cpu:0 mode:idle`, with quotes where it would else be ambiguous. */
void line_write_instance(const struct sample_line *line, struct metric_buffer *out);
/* Replaces `out` with the labels as a JSON object. */
void line_write_labels(const struct sample_line *line, struct metric_buffer *out);

/* Copies text in which \n, \" and \\ stand for a newline, a quote and a backslash, and returns the end of the copy. */
char *line_unescape(char *out, struct metric_span text);

#endif

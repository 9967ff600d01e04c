/* Parsing one sample line. */
#include "line.h"

#include <assert.h>
#include <math.h>
#include <metric-private/labels.h>
#include <strings.h>

static void skip(struct metric_span *text, size_t count)
{
    *text = (struct metric_span){text->start + count, text->length - count};
}

static void skip_blanks(struct metric_span *text)
{
    while (text->length && (*text->start == ' ' || *text->start == '\t'))
        skip(text, 1);
}

static bool take(struct metric_span *text, char wanted)
{
    skip_blanks(text);
    if (!text->length || *text->start != wanted)
        return false;
    skip(text, 1);
    return true;
}

static struct metric_span take_plain_name(struct metric_span *text)
{
    skip_blanks(text);
    struct metric_span name = {text->start, 0};

    for (; name.length < text->length; name.length++) {
        char c = name.start[name.length];
        bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == ':';
        bool inner_digit = name.length && c >= '0' && c <= '9';

        if (!letter && !inner_digit)
            break;
    }
    skip(text, name.length);
    return name;
}

/* What lies between quotes, still escaped. */
static bool take_quoted(struct metric_span *text, struct metric_span *quoted)
{
    if (!take(text, '"'))
        return false;
    for (size_t i = 0; i < text->length && text->start[i]; i++) {
        if (text->start[i] == '"') {
            *quoted = (struct metric_span){text->start, i};
            skip(text, i + 1);
            return true;
        }
        if (text->start[i] == '\\')
            i++;
    }
    return false;
}

struct metric_span line_take_name(struct metric_span *text)
{
    struct metric_span name = take_plain_name(text);

    if (!name.length)
        take_quoted(text, &name);
    return name;
}

char *line_unescape(char *out, struct metric_span text)
{
    for (size_t i = 0; i < text.length; i++) {
        char next = i + 1 < text.length ? text.start[i + 1] : '\0';
        bool escape = text.start[i] == '\\' && (next == 'n' || next == '"' || next == '\\');

        if (escape) {
            *out++ = next == 'n' ? '\n' : next;
            i++;
        } else {
            *out++ = text.start[i];
        }
    }
    *out = '\0';
    return out;
}

/* Keeps the labels sorted by key. False if the key is there already. */
static bool insert(struct sample_line *line, struct sample_label label)
{
    size_t at = line->label_count;

    assert(at < MOST_LABELS);
    for (; at > 0 && strcmp(line->labels[at - 1].key, label.key) > 0; at--)
        line->labels[at] = line->labels[at - 1];
    line->labels[at] = label;
    line->label_count++;
    return at == 0 || strcmp(line->labels[at - 1].key, label.key) != 0;
}

static const char *take_labels(struct sample_line *line, struct metric_span *text)
{
    char *next = line->strings;

    while (!take(text, '}')) {
        skip_blanks(text);
        bool quoted = text->length && *text->start == '"';
        struct metric_span key = line_take_name(text);
        struct metric_span value = {0};
        bool is_label = take(text, '=');

        /* Without a value, a quoted word is the metric's name. */
        bool well_formed = is_label ? take_quoted(text, &value) : quoted;
        if (!key.length || !well_formed)
            return "a label should be KEY=\"VALUE\"";
        if (!is_label && line->name.length)
            return "it has two names";
        if (!is_label)
            line->name = key;
        if (!take(text, ',') && (!text->length || *text->start != '}'))
            return "a comma or a } should follow a label";
        if (!is_label)
            continue;
        size_t room = line->strings + LONGEST_LABELS - next;
        if (line->label_count == MOST_LABELS || key.length + value.length + 2 > room)
            return "it has more than the limit of 64 labels, or of 4096 bytes of them";

        struct sample_label label = {.key = next};
        next = line_unescape(next, key) + 1;
        label.value = next;
        next = line_unescape(next, value) + 1;
        if (!insert(line, label))
            return "it has a label twice";
    }
    return NULL;
}

static void drop_empty_labels(struct sample_line *line)
{
    size_t kept = 0;

    for (size_t i = 0; i < line->label_count; i++)
        if (*line->labels[i].value)
            line->labels[kept++] = line->labels[i];
    line->label_count = kept;
}

static bool is_word(struct metric_span text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.start, word, text.length) == 0;
}

bool line_parse_number(struct metric_span text, double *number)
{
    if (metric_span_double(text, number))
        return true;
    bool negative = metric_span_skip(&text, "-");
    if (!negative)
        metric_span_skip(&text, "+");
    if (is_word(text, "NaN"))
        *number = NAN;
    else if (is_word(text, "Inf") || is_word(text, "Infinity"))
        *number = negative ? -INFINITY : INFINITY;
    else
        return false;
    return true;
}

const char *line_parse(struct sample_line *line, struct metric_span text)
{
    line->label_count = 0;
    line->name = take_plain_name(&text);
    if (text.length && !strchr("{ \t", *text.start))
        return "it does not begin with a metric's name";
    const char *fault = take(&text, '{') ? take_labels(line, &text) : NULL;
    if (fault)
        return fault;
    drop_empty_labels(line);
    if (!line->name.length)
        return "it has no metric's name";
    if (!line_parse_number(metric_span_word(&text, " \t"), &line->value))
        return "its value is not a number";

    struct metric_span word = metric_span_word(&text, " \t");
    if (metric_span_double(word, &line->time))
        word = metric_span_word(&text, " \t");
    else
        line->time = NAN;
    if (word.length && *word.start != '#') /* an exemplar begins with # */
        return "something other than a time follows its value";
    return NULL;
}

const char *line_take_label(struct sample_line *line, const char *key)
{
    for (size_t i = 0; i < line->label_count; i++) {
        const char *value = line->labels[i].value;

        if (strcmp(line->labels[i].key, key) != 0)
            continue;
        line->label_count--;
        memmove(&line->labels[i], &line->labels[i + 1], (line->label_count - i) * sizeof *line->labels);
        return value;
    }
    return NULL;
}

static void add_quoted_if_needed(struct metric_buffer *out, const char *text, const char *ambiguous_characters)
{
    if (strpbrk(text, ambiguous_characters))
        metric_buffer_add_json(out, text);
    else
        metric_buffer_add_text(out, text);
}

void line_write_instance(const struct sample_line *line, struct metric_buffer *out)
{
    metric_buffer_clear(out);
    if (line->label_count == 0)
        metric_buffer_add_text(out, "{}");
    for (size_t i = 0; i < line->label_count; i++) {
        if (i > 0)
            metric_buffer_add_text(out, " ");
        add_quoted_if_needed(out, line->labels[i].key, " \"\n:");
        metric_buffer_add_text(out, ":");
        add_quoted_if_needed(out, line->labels[i].value, " \"\n");
    }
}

void line_write_labels(const struct sample_line *line, struct metric_buffer *out)
{
    metric_buffer_clear(out);
    if (line->label_count == 0)
        metric_buffer_add_text(out, "{}");
    for (size_t i = 0; i < line->label_count; i++)
        metricd_labels_add_text(out, line->labels[i].key, line->labels[i].value);
}

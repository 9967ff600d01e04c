/* Sample lines. */
#include "line.h"

#include <math.h>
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

        if (!((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == ':' ||
              (name.length && c >= '0' && c <= '9')))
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
    for (size_t i = 0; i < text->length && text->start[i]; i += text->start[i] == '\\' ? 2 : 1)
        if (text->start[i] == '"') {
            *quoted = (struct metric_span){text->start, i};
            skip(text, i + 1);
            return true;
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

        i += escape;
        *out++ = escape && next == 'n' ? '\n' : text.start[i];
    }
    *out = '\0';
    return out;
}

static bool insert(struct line *line, struct label label)
{
    size_t at = line->label_count++;
    int order = -1;

    for (; at > 0 && (order = strcmp(line->labels[at - 1].key, label.key)) > 0; at--)
        line->labels[at] = line->labels[at - 1];
    line->labels[at] = label;
    return order != 0;
}

static const char *take_labels(struct line *line, struct metric_span *text)
{
    char *next = line->strings;

    while (!take(text, '}')) {
        skip_blanks(text);
        bool quoted = text->length && *text->start == '"';
        struct metric_span key = line_take_name(text), value = {0};
        bool is_label = take(text, '=');

        if (!key.length || (is_label ? !take_quoted(text, &value) : !quoted))
            return "a label should be KEY=\"VALUE\"";
        if (!is_label && line->name.length)
            return "it has two names";
        line->name = is_label ? line->name : key;
        if (!take(text, ',') && (!text->length || *text->start != '}'))
            return "a comma or a } should follow a label";
        if (!is_label)
            continue;
        if (line->label_count == MOST_LABELS ||
            key.length + value.length + 2 > (size_t)(line->strings + LONGEST_LABELS - next))
            return "it has more than the limit of 64 labels, or of 4096 bytes of them";

        struct label label = {next, line_unescape(next, key) + 1};
        next = line_unescape((char *)label.value, value) + 1;
        if (!insert(line, label))
            return "it has a label twice";
    }
    return NULL;
}

static void drop_empty_labels(struct line *line)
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
    *number = is_word(text, "NaN") ? NAN : negative ? -INFINITY : INFINITY;
    return is_word(text, "NaN") || is_word(text, "Inf") || is_word(text, "Infinity");
}

const char *line_parse(struct line *line, struct metric_span text)
{
    const char *fault = NULL;

    line->label_count = 0;
    line->name = take_plain_name(&text);
    if (text.length && !strchr("{ \t", *text.start))
        return "it does not begin with a metric's name";
    if (take(&text, '{') && (fault = take_labels(line, &text)))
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
    return !word.length || *word.start == '#' ? NULL : "something other than a time follows its value";
}

const char *line_take_label(struct line *line, const char *key)
{
    for (size_t i = 0; i < line->label_count; i++) {
        const char *value = line->labels[i].value;

        if (strcmp(line->labels[i].key, key) != 0)
            continue;
        memmove(&line->labels[i], &line->labels[i + 1], (--line->label_count - i) * sizeof *line->labels);
        return value;
    }
    return NULL;
}

void line_write_instance(const struct line *line, struct metric_buffer *out)
{
    metric_buffer_clear(out);
    for (size_t i = 0; i < line->label_count; i++) {
        const struct label *label = &line->labels[i];

        metric_buffer_add_text(out, i ? " " : "");
        (strpbrk(label->key, " \"\n:") ? metric_buffer_add_json : metric_buffer_add_text)(out, label->key);
        metric_buffer_add_text(out, ":");
        (strpbrk(label->value, " \"\n") ? metric_buffer_add_json : metric_buffer_add_text)(out, label->value);
    }
    metric_buffer_add_text(out, line->label_count ? "" : "{}");
}

void line_write_json(const struct line *line, struct metric_buffer *out)
{
    metric_buffer_clear(out);
    metric_buffer_add_text(out, "{");
    for (size_t i = 0; i < line->label_count; i++) {
        metric_buffer_add_text(out, i ? "," : "");
        metric_buffer_add_json(out, line->labels[i].key);
        metric_buffer_add_text(out, ":");
        metric_buffer_add_json(out, line->labels[i].value);
    }
    metric_buffer_add_text(out, "}");
}

/* Writing names and values to stdout. */
#include "print.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <wchar.h>

static struct metric_buffer scratch;

static void write_scratch(void)
{
    fwrite_unlocked(metric_buffer_text(&scratch), 1, scratch.length, stdout);
    metric_buffer_clear(&scratch);
}

void print_visible(const char *text)
{
    metric_buffer_add_visible(&scratch, text);
    write_scratch();
}

void print_lines(const char *text)
{
    for (struct metric_span rest = metric_span_of(text), line; metric_span_line(&rest, &line);) {
        char *copy = metric_format("%.*s", METRIC_SPAN_ARGS(line));

        for (char *tab = copy; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        print_visible(copy);
        putchar('\n');
        free(copy);
    }
}

/* Loading a locale takes longer than a whole fetch, so that waits for the first character that needs it. */
static int wide_width(const char *text)
{
    static locale_t utf8;
    int width = 0;

    if (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0)))
        return (int)strlen(text);
    locale_t chosen = uselocale(utf8);
    wchar_t character;
    for (int length; (length = mbtowc(&character, text, MB_CUR_MAX)) > 0; text += length)
        width += wcwidth(character) < 0 ? 1 : wcwidth(character);
    uselocale(chosen);
    return width;
}

int visible_width(const char *text)
{
    bool ascii = true;

    metric_buffer_add_visible(&scratch, text);
    for (size_t i = 0; i < scratch.length; i++)
        ascii = ascii && (unsigned char)scratch.bytes[i] < 0x80;
    int width = ascii ? (int)scratch.length : wide_width(scratch.bytes);
    metric_buffer_clear(&scratch);
    return width;
}

void print_padded(const char *text, int width)
{
    char line[64];
    int length = 0;

    /* Most are numbers, which need no escaping. */
    while (length < width && text[length] >= ' ' && text[length] < 0x7f && text[length] != '\\')
        length++;
    if (width > 0 && width <= (int)sizeof line && !text[length]) {
        memset(line, ' ', sizeof line);
        memcpy(line + width - length, text, (size_t)length);
        fwrite_unlocked(line, 1, (size_t)width, stdout);
        return;
    }

    int padding = abs(width) - visible_width(text);
    for (; width > 0 && padding > 0; padding--)
        putchar_unlocked(' ');
    print_visible(text);
    for (; padding > 0; padding--)
        putchar_unlocked(' ');
}

void print_csv(const char *text)
{
    if (text)
        metric_buffer_add_csv(&scratch, text);
    write_scratch();
}

void print_json(const char *text)
{
    if (text)
        metric_buffer_add_json(&scratch, text);
    else
        metric_buffer_add_text(&scratch, "null");
    write_scratch();
}

void print_json_member(const char *key, const char *text)
{
    if (!text)
        return;
    printf(",\"%s\":", key);
    print_json(text);
}

void print_datum(enum metric_type type, union metric_datum datum)
{
    if (type == METRIC_STRING) {
        metric_buffer_add_text(&scratch, "\"");
        metric_buffer_add_visible(&scratch, datum.s);
        metric_buffer_add_text(&scratch, "\"");
    } else {
        metric_buffer_add_datum(&scratch, type, datum);
    }
    write_scratch();
}

void print_datum_csv(enum metric_type type, union metric_datum datum)
{
    if (type == METRIC_STRING)
        print_csv(datum.s);
    else
        print_datum(type, datum); /* which has no comma or quote */
}

static void print_real_json(double value)
{
    print_datum_json(METRIC_DOUBLE, (union metric_datum){.d = value});
}

static void print_histogram_json(const struct metric_histogram *histogram)
{
    printf("{\"count\":%" PRIu64 ",\"sum\":", metric_histogram_count(histogram));
    print_real_json(histogram->sum);
    fputs(",\"bounds\":[", stdout);
    for (size_t i = 0; i < histogram->buckets; i++) {
        fputs(i ? "," : "", stdout);
        print_real_json(histogram->bounds[i]);
    }
    fputs("],\"counts\":[", stdout);
    for (size_t i = 0; i < histogram->buckets; i++)
        printf("%s%" PRIu64, i ? "," : "", histogram->counts[i]);
    fputs("]}", stdout);
}

void print_datum_json(enum metric_type type, union metric_datum datum)
{
    if (type == METRIC_STRING)
        print_json(datum.s);
    else if (type == METRIC_HISTOGRAM)
        print_histogram_json(datum.h);
    else if (isfinite(metric_datum_double(type, datum)))
        print_datum(type, datum);
    else
        print_json(NULL);
}

void print_desc_json(const struct metric_desc *desc)
{
    fputs("\"name\":", stdout);
    print_json(desc->name);
    if (desc->type != METRIC_NO_TYPE)
        printf(",\"type\":\"%s\",\"semantics\":\"%s\",\"units\":\"%s\"", metric_type_name(desc->type),
               metric_semantics_name(desc->semantics), metric_units_format(desc->units).text);
}

const char *result_problem(const struct metric_result *result)
{
    return result->message ? result->message : metric_strerror(result->error);
}

void print_result_json(const struct metric_result *result)
{
    print_json_member(result->error ? "error" : "warning", result->error ? result_problem(result) : result->message);
    fputs(",\"values\":[", stdout);
    for (size_t i = 0; i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        fputs(i ? ",{\"instance\":" : "{\"instance\":", stdout);
        print_json(value->instance ? value->instance->name : NULL);
        fputs(",\"value\":", stdout);
        print_datum_json(result->desc->type, value->datum);
        putchar('}');
    }
    putchar(']');
}

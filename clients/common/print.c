/* Writing names and values to stdout. */
#include "print.h"

#include <locale.h>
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
    struct metric_span rest = metric_span_of(text);
    struct metric_span line;

    while (metric_span_line(&rest, &line)) {
        char *copy = metric_format("%.*s", METRIC_SPAN_ARGS(line));

        for (char *c = copy; *c; c++)
            if (*c == '\t')
                *c = ' ';
        print_visible(copy);
        putchar('\n');
        free(copy);
    }
}

/* Loading a locale takes longer than a whole fetch, so that waits for the first character that needs it. */
static int width_in_utf8(const char *text)
{
    static locale_t utf8;
    int width = 0;

    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!utf8)
        return (int)strlen(text);

    locale_t usual = uselocale(utf8);
    for (;;) {
        wchar_t character;
        int length = mbtowc(&character, text, MB_CUR_MAX);

        if (length <= 0)
            break;
        width += wcwidth(character) < 0 ? 1 : wcwidth(character);
        text += length;
    }
    uselocale(usual);
    return width;
}

static bool is_ascii(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text >= 0x80)
            return false;
    return true;
}

int visible_width(const char *text)
{
    metric_buffer_add_visible(&scratch, text);

    int width = is_ascii(scratch.bytes) ? (int)scratch.length : width_in_utf8(scratch.bytes);
    metric_buffer_clear(&scratch);
    return width;
}

static bool needs_no_escape(char character)
{
    return character >= ' ' && character < 0x7f && character != '\\';
}

/* Most cells of a table are numbers, which can be padded and written in one go. Returns false for any other text. */
static bool print_plain_to_the_right(const char *text, int width)
{
    char cell[64];
    int length = 0;

    if (width <= 0 || width > (int)sizeof cell)
        return false;
    while (length < width && needs_no_escape(text[length]))
        length++;
    if (text[length] != '\0')
        return false;
    memset(cell, ' ', sizeof cell);
    memcpy(cell + width - length, text, (size_t)length);
    fwrite_unlocked(cell, 1, (size_t)width, stdout);
    return true;
}

static void print_spaces(int count)
{
    for (int i = 0; i < count; i++)
        putchar_unlocked(' ');
}

void print_padded(const char *text, int width)
{
    if (print_plain_to_the_right(text, width))
        return;

    int padding = abs(width) - visible_width(text);
    if (width > 0)
        print_spaces(padding);
    print_visible(text);
    if (width < 0)
        print_spaces(padding);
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

const char *result_problem(const struct metric_result *result)
{
    return result->message ? result->message : metric_strerror(result->error);
}

/* Characters and text. */
#include "canvas.h"

#include <langinfo.h>

struct canvas canvas_new(int width, int height, bool colors)
{
    size_t count = (size_t)width * (size_t)height;
    struct canvas canvas = {width, height, strcmp(nl_langinfo(CODESET), "UTF-8") == 0, colors,
                            metric_alloc(count + 1, sizeof *canvas.glyphs)};

    for (size_t i = 0; i < count; i++)
        canvas.glyphs[i] = (struct glyph){' ', NO_COLOR, NO_COLOR};
    return canvas;
}

struct glyph *canvas_at(const struct canvas *canvas, int x, int y)
{
    if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
        return NULL;
    return &canvas->glyphs[y * canvas->width + x];
}

/* What stands in for the characters that we ourselves use, where there is only ASCII. */
static wchar_t ascii_for(wchar_t character)
{
    static const wchar_t fancy[] = L"│┤─┬└┊…■→←↑↓×·µ²░▒▓";
    static const wchar_t plain[] = L"|+-++:~#><^vx.u2:+%";
    const wchar_t *found = wcschr(fancy, character);

    if (found)
        return plain[found - fancy];
    if (character >= 0x2800 && character <= 0x28ff) /* braille */
        return '*';
    return character >= 0x2580 && character <= 0x259f ? '#' : '?'; /* blocks */
}

void canvas_put(struct canvas *canvas, int x, int y, struct glyph glyph)
{
    struct glyph *place = canvas_at(canvas, x, y);

    if (!canvas->unicode && glyph.character > 0x7f)
        glyph.character = ascii_for(glyph.character);
    if (place)
        *place = glyph;
}

/* The text is known to be UTF-8, whatever the locale is. */
static wchar_t next_character(const char **text)
{
    unsigned char lead = (unsigned char)*(*text)++;
    int more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0); /* the bytes that follow it */
    wchar_t character = more ? lead & (0x3f >> more) : lead;

    for (; more > 0 && **text; more--, (*text)++)
        character = character << 6 | (**text & 0x3f);
    return character;
}

static int width_of(wchar_t character)
{
    return wcwidth(character) == 2 ? 2 : 1;
}

int text_width(const char *text)
{
    int width = 0;

    while (*text)
        width += width_of(next_character(&text));
    return width;
}

int canvas_write(struct canvas *canvas, int x, int y, int room, const char *text, uint32_t color,
                 enum terminal_emphasis emphasis)
{
    bool cut = text_width(text) > room;
    int used = 0;

    while (*text) {
        wchar_t character = next_character(&text);
        int width = width_of(character);

        if (used + width > room - cut)
            break;
        if (canvas->unicode && wcwidth(character) < 1)
            character = '?';
        canvas_put(canvas, x + used, y, (struct glyph){character, color, NO_COLOR, emphasis});
        if (width == 2)
            canvas_put(canvas, x + used + 1, y, (struct glyph){0});
        used += width;
    }
    if (cut && room > 0)
        canvas_put(canvas, x + used++, y, (struct glyph){L'…', color, NO_COLOR, emphasis});
    return used;
}

void canvas_print(const struct canvas *canvas, FILE *file)
{
    for (int y = 0; y < canvas->height; y++) {
        const struct glyph *row = &canvas->glyphs[y * canvas->width];
        int end = canvas->width;

        while (end && row[end - 1].character == ' ')
            end--;
        for (int x = 0; x < end; x++)
            if (row[x].character)
                fprintf(file, "%lc", (wint_t)row[x].character);
        fputc('\n', file);
    }
}

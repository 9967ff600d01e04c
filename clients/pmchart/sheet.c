/* Surfaces and text. */
#include "sheet.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <errno.h>
#include <png.h>
#include <zlib.h>

#define FAMILY "DejaVu Sans"

#ifdef __SANITIZE_ADDRESS__
/* fontconfig keeps its patterns behind offsets, which the search for leaks cannot follow. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libfontconfig";
}
#endif

static cairo_status_t collect(void *bytes, const unsigned char *data, unsigned length)
{
    metric_buffer_add(bytes, data, length);
    return CAIRO_STATUS_SUCCESS;
}

static cairo_surface_t *make_surface(enum sheet_format format, int width, int height, struct metric_buffer *bytes)
{
    if (format == SHEET_PNG)
        return cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    if (format == SHEET_SVG)
        return cairo_svg_surface_create_for_stream(collect, bytes, width, height);
    return cairo_pdf_surface_create_for_stream(collect, bytes, width, height);
}

void sheet_open(struct sheet *sheet, enum sheet_format format, int width, int height, struct metric_buffer *bytes)
{
    cairo_surface_t *surface = make_surface(format, width, height, bytes);
    cairo_font_options_t *options = cairo_font_options_create();

    if (format == SHEET_SVG)
        cairo_svg_surface_set_document_unit(surface, CAIRO_SVG_UNIT_PX);
    *sheet = (struct sheet){cairo_create(surface), format, bytes};
    cairo_surface_destroy(surface);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_SLIGHT);
    cairo_set_font_options(sheet->cairo, options);
    cairo_font_options_destroy(options);
}

static void collect_png(png_structp png, png_bytep data, size_t length)
{
    metric_buffer_add(png_get_io_ptr(png), data, length);
}

/* cairo's own writer tries every filter and searches hard, which takes as long as reading a day's samples. */
static cairo_status_t write_png(cairo_surface_t *surface, struct metric_buffer *bytes)
{
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    const int height = cairo_image_surface_get_height(surface);

    if (!info || setjmp(png_jmpbuf(png))) {
        png_destroy_write_struct(&png, &info);
        return CAIRO_STATUS_WRITE_ERROR;
    }
    cairo_surface_flush(surface);
    png_set_write_fn(png, bytes, collect_png, NULL);
    png_set_IHDR(png, info, (png_uint_32)cairo_image_surface_get_width(surface), (png_uint_32)height, 8,
                 PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_filter(png, 0, PNG_FILTER_NONE);
    png_set_compression_level(png, Z_BEST_SPEED);
    png_write_info(png, info);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_bgr(png);
    png_set_filler(png, 0, __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? PNG_FILLER_AFTER : PNG_FILLER_BEFORE);
    for (ptrdiff_t y = 0; y < height; y++)
        png_write_row(png, cairo_image_surface_get_data(surface) + y * cairo_image_surface_get_stride(surface));
    png_write_end(png, info);
    png_destroy_write_struct(&png, &info);
    return CAIRO_STATUS_SUCCESS;
}

int sheet_close(struct sheet *sheet, struct metric_error *err)
{
    cairo_surface_t *surface = cairo_get_target(sheet->cairo);
    cairo_status_t status = cairo_status(sheet->cairo);

    if (status == CAIRO_STATUS_SUCCESS && sheet->format == SHEET_PNG)
        status = write_png(surface, sheet->bytes);
    cairo_surface_finish(surface);
    if (status == CAIRO_STATUS_SUCCESS)
        status = cairo_surface_status(surface);
    cairo_destroy(sheet->cairo);

    const char *end = sheet->format == SHEET_SVG ? strstr(metric_buffer_text(sheet->bytes), "</svg>") : NULL;
    if (end) {
        sheet->bytes->length = (size_t)(end - sheet->bytes->bytes);
        metric_buffer_printf(sheet->bytes,
                             "<g font-family=\"" FAMILY
                             ", Verdana, sans-serif\" xml:space=\"preserve\">\n%s</g>\n</svg>\n",
                             metric_buffer_text(&sheet->texts));
    }
    metric_buffer_free(&sheet->texts);
    return status ? metric_fail(err, -EIO, "cannot draw: %s", cairo_status_to_string(status)) : 0;
}

void sheet_color(struct sheet *sheet, uint32_t color, double opacity)
{
    cairo_set_source_rgba(sheet->cairo, (color >> 16 & 0xff) / 255.0, (color >> 8 & 0xff) / 255.0,
                          (color & 0xff) / 255.0, opacity);
}

double sheet_measure(struct sheet *sheet, const struct font *font, const char *text)
{
    cairo_text_extents_t extents;

    cairo_select_font_face(sheet->cairo, FAMILY, CAIRO_FONT_SLANT_NORMAL,
                           font->bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(sheet->cairo, font->size);
    cairo_text_extents(sheet->cairo, text, &extents);
    return extents.x_advance;
}

/* cairo would turn the letters into outlines, which nobody can search or copy. */
static void add_element(struct sheet *sheet, const struct font *font, double x, double y, const char *text)
{
    metric_buffer_printf(&sheet->texts, "<text x=\"%.1f\" y=\"%.1f\" font-size=\"%g\" fill=\"#%06x\"%s>", x, y,
                         font->size, font->color, font->bold ? " font-weight=\"bold\"" : "");
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            metric_buffer_printf(&sheet->texts, "&#%d;", *text);
        else
            metric_buffer_add(&sheet->texts, text, 1);
    metric_buffer_add_text(&sheet->texts, "</text>\n");
}

double sheet_write(struct sheet *sheet, const struct font *font, double x, double y, double align, double room,
                   const char *text)
{
    struct metric_buffer shown = {0};
    double width = sheet_measure(sheet, font, text);

    metric_buffer_add_text(&shown, text);
    for (size_t length = strlen(text); width > room + 0.01 && length;) {
        bool is_far_too_wide = room > 0 && width > 1.2 * room;

        length = is_far_too_wide ? (size_t)((double)length * 1.1 * room / width) : length - 1;
        while (length && (text[length] & 0xc0) == 0x80)
            length--;
        metric_buffer_clear(&shown);
        metric_buffer_printf(&shown, "%.*s%s", (int)length, text, length ? "…" : "");
        width = sheet_measure(sheet, font, metric_buffer_text(&shown));
    }
    if (sheet->format == SHEET_SVG && shown.length) {
        add_element(sheet, font, x - align * width, y, shown.bytes);
    } else if (shown.length) {
        sheet_color(sheet, font->color, 1);
        cairo_move_to(sheet->cairo, x - align * width, y);
        cairo_show_text(sheet->cairo, shown.bytes);
        cairo_new_path(sheet->cairo);
    }
    metric_buffer_free(&shown);
    return width;
}

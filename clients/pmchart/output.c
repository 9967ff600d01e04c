/* Forms of output. A ranking on standard output is a table of its findings; in a file it is their values. */
#include "output.h"

#include "canvas.h"
#include "export.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_TEXT_WIDTH = 100, DATA_COLUMNS = 10000 };

int form_parse(const char *name, enum form *form, struct metric_error *err)
{
    static const char *const names[AS_ANY] = {"png", "svg", "pdf", "text", "csv", "json"};

    for (enum form known = 0; known < AS_ANY; known++) {
        if (strcasecmp(name, names[known]) == 0 || (known == AS_TEXT && strcasecmp(name, "txt") == 0)) {
            *form = known;
            return 0;
        }
    }
    return metric_fail(err, -EINVAL, "\"%s\" is not one of png, svg, pdf, text, csv and json", name);
}

static int text_columns(void)
{
    const char *chosen = getenv("COLUMNS");
    struct winsize size;
    uint64_t width;

    if (chosen && metric_span_u64(metric_span_of(chosen), &width) && width >= 20 && width <= 1000)
        return (int)width;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= 20 ? size.ws_col : USUAL_TEXT_WIDTH;
}

size_t output_resolution(const struct chart_output *output, size_t sources)
{
    if (output->form < AS_TEXT)
        return picture_resolution(&output->picture, sources);
    return output->form == AS_TEXT ? canvas_resolution(text_columns(), sources) : DATA_COLUMNS;
}

bool output_is_table_of_findings(const struct chart_output *output)
{
    return !output->path && output->form >= AS_TEXT && output->form != AS_ANY;
}

static void print_findings(FILE *file, const struct figure *figure)
{
    static const char *const headings[] = {[BY_INTEREST] = "values", [BY_CORRELATION] = "fit", [BY_CHANGE] = "mean"};
    struct metric_arena arena = {0};
    int width = 0;

    fprintf(file, "%s\n%s\n\n", figure_heading(figure, &arena), figure_period(figure, &arena));
    for (size_t i = 0; i < figure->panels.count; i++)
        if (text_width(figure->panels.items[i].note) > width)
            width = text_width(figure->panels.items[i].note);
    if (figure->panels.count == 0)
        fprintf(file, "%s\n", figure_emptiness(figure));
    else
        fprintf(file, "rank  score  %-*s  series\n", width, headings[figure->ranking]);
    for (size_t i = 0; i < figure->panels.count; i++) {
        const struct panel *panel = &figure->panels.items[i];

        fprintf(file, "%4zu  %5.3f  %s%*s  %s%s\n", panel->finding.rank, panel->finding.score, panel->note,
                width - text_width(panel->note), "", visible(panel->title, &arena), alike_of(panel, &arena));
    }
    metric_arena_free(&arena);
}

static void print_text(FILE *file, const struct figure *figure)
{
    int width = text_columns();
    struct canvas canvas = canvas_new(width, canvas_height_for(figure, width), false);

    canvas_draw(&canvas, figure, canvas.height, &(struct viewpoint){0});
    canvas_print(&canvas, file);
    free(canvas.glyphs);
}

static bool lists_findings(const struct chart_output *output, const struct figure *figure)
{
    return figure->ranking && output_is_table_of_findings(output);
}

/* Makes the contents of any form but text. */
static int render(const struct chart_output *output, const struct figure *figure, struct metric_buffer *bytes,
                  struct metric_error *err)
{
    if (output->form < AS_TEXT) {
        struct picture picture = output->picture;

        picture.format = (enum sheet_format)output->form;
        return picture_draw(&picture, figure, bytes, err);
    }

    struct record_writer out = {output->form == AS_CSV ? CLI_CSV : CLI_JSON, bytes};
    if (lists_findings(output, figure))
        export_findings(&out, figure);
    else
        export_figure(&out, figure);
    record_writer_free(&out);
    return 0;
}

static int write_file(const struct chart_output *output, const struct figure *figure, const struct metric_buffer *bytes,
                      struct metric_error *err)
{
    bool is_stdout = !output->path || strcmp(output->path, "-") == 0;
    FILE *file = is_stdout ? stdout : fopen(output->path, "we");

    if (!file)
        return metric_fail_errno(err, "cannot write %s", output->path);
    if (output->form != AS_TEXT)
        fwrite(metric_buffer_text(bytes), 1, bytes->length, file);
    else if (lists_findings(output, figure))
        print_findings(file, figure);
    else
        print_text(file, figure);
    if (is_stdout)
        return 0;

    bool has_failed = ferror(file);
    if (fclose(file) != 0 || has_failed)
        return metric_fail_errno(err, "cannot write %s", output->path);
    return 0;
}

int output_write(const struct chart_output *output, const struct figure *figure, struct metric_error *err)
{
    struct metric_buffer bytes = {0};
    int rc = output->form == AS_TEXT ? 0 : render(output, figure, &bytes, err);

    /* Only now, so that a failure leaves an older file as it was. */
    if (rc == 0)
        rc = write_file(output, figure, &bytes, err);
    metric_buffer_free(&bytes);
    return rc;
}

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

    for (*form = 0; *form < AS_ANY; ++*form)
        if (strcasecmp(name, names[*form]) == 0 || (*form == AS_TEXT && strcasecmp(name, "txt") == 0))
            return 0;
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

size_t output_resolution(const struct output *output, size_t sources)
{
    return output->form < AS_TEXT    ? picture_resolution(&output->picture, sources)
           : output->form == AS_TEXT ? canvas_resolution(text_columns(), sources)
                                     : DATA_COLUMNS;
}

static void print_findings(FILE *file, const struct figure *figure, struct metric_arena *arena)
{
    int width = 0;

    fprintf(file, "%s\n%s\n\n", figure_heading(figure, arena), figure_period(figure, arena));
    for (size_t i = 0; i < figure->panels.count; i++)
        width = text_width(figure->panels.items[i].note) > width ? text_width(figure->panels.items[i].note) : width;
    if (figure->panels.count == 0)
        fprintf(file, "%s\n", figure_emptiness(figure));
    else
        fprintf(file, "rank  score  %-*s  series\n", width,
                figure->ranking == BY_CHANGE     ? "mean"
                : figure->ranking == BY_INTEREST ? "values"
                                                 : "fit");
    for (const struct panel *panel = figure->panels.items; panel < figure->panels.items + figure->panels.count; panel++)
        fprintf(file, "%4zu  %5.3f  %s%*s  %s%s\n", panel->finding.rank, panel->finding.score, panel->note,
                width - text_width(panel->note), "", visible(panel->title, arena), alike_of(panel, arena));
}

static void print_text(FILE *file, const struct figure *figure)
{
    int width = text_columns();
    struct canvas canvas = canvas_new(width, canvas_height_for(figure, width), false);

    canvas_draw(&canvas, figure, canvas.height, &(struct viewpoint){0});
    canvas_print(&canvas, file);
    free(canvas.glyphs);
}

int output_write(const struct output *output, const struct figure *figure, struct metric_error *err)
{
    bool findings = figure->ranking && !output->path;
    struct metric_buffer bytes = {0};
    struct metric_arena arena = {0};
    struct picture picture = output->picture;
    int rc = 0;

    picture.format = (enum sheet_format)output->form;
    if (output->form < AS_TEXT)
        rc = picture_draw(&picture, figure, &bytes, err);
    else if (output->form == AS_CSV)
        (findings ? export_findings_csv : export_csv)(&bytes, figure);
    else if (output->form == AS_JSON)
        (findings ? export_findings_json : export_json)(&bytes, figure);
    if (output->form == AS_JSON && !findings)
        metric_buffer_add_text(&bytes, "\n");

    /* Only now, so that a failure leaves an older file as it was. */
    FILE *file = rc < 0 ? NULL : output->path && strcmp(output->path, "-") != 0 ? fopen(output->path, "we") : stdout;
    if (file && output->form != AS_TEXT)
        fwrite(metric_buffer_text(&bytes), 1, bytes.length, file);
    else if (file && findings)
        print_findings(file, figure, &arena);
    else if (file)
        print_text(file, figure);
    if (rc == 0 && file != stdout && (!file || (ferror(file) | fclose(file))))
        rc = metric_fail_errno(err, "cannot write %s", output->path);
    metric_buffer_free(&bytes);
    metric_arena_free(&arena);
    return rc;
}

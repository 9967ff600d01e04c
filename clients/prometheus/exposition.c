/* The text formats. */
#include "exposition.h"

#include "points.h"

#include <errno.h>

struct prom_heading {
    bool is_shown;
    struct prom_family family;
    struct metric_span text; /* before its first point; or if it is not shown, in its place */
};

struct page_writer {
    struct metric_buffer *out;
    size_t most_bytes;
    const struct prom_heading *heading;
    bool openmetrics, announced;
};

/* OpenMetrics calls a counter's family by its name without "_total". If another has that name, as the gauge that Go's
 * exporters have beside go_memstats_alloc_bytes_total does, it keeps its suffix and so can have no type. */
static void add_heading(struct metric_buffer *out, const struct prom_family *family, const struct metric_desc *desc,
                        bool openmetrics, struct prom_registry *registry)
{
    static const char *const types[] = {
        [PROM_GAUGE] = "gauge", [PROM_COUNTER] = "counter", [PROM_HISTOGRAM] = "histogram", [PROM_INFO] = "info"};
    bool untyped = openmetrics && prom_registry_claim(registry, &(struct prom_family){family->name, ""}, desc->name);
    const char *suffix = openmetrics && !untyped ? "" : family->suffix;
    enum prom_kind kind = family->kind == PROM_INFO && !openmetrics ? PROM_GAUGE : family->kind;
    struct metric_buffer help = {0};

    metric_buffer_add_visible(&help, desc->help && *desc->help ? desc->help : desc->name);
    metric_buffer_printf(out, "# HELP %s%s ", family->name, suffix);
    prom_add_escaped(out, help.bytes, openmetrics);
    metric_buffer_printf(out, "\n# TYPE %s%s %s\n", family->name, suffix, untyped ? "unknown" : types[kind]);
    if (openmetrics && !untyped && *family->unit)
        metric_buffer_printf(out, "# UNIT %s %s\n", family->name, family->unit);
    metric_buffer_free(&help);
}

void prom_exposition_clear(struct prom_exposition *exposition)
{
    metric_catalog_unref(exposition->catalog);
    exposition->catalog = NULL;
    prom_labeller_clear(&exposition->labeller);
    metric_arena_free(&exposition->arena);
}

static void prepare_headings(struct prom_exposition *exposition, const struct metric_about *about,
                             const struct metric_catalog *catalog)
{
    struct metric_arena *arena = &exposition->arena;
    struct prom_registry registry = {0};
    struct metric_buffer text = {0};

    prom_exposition_clear(exposition);
    prom_labeller_init(&exposition->labeller, about, NULL);
    exposition->catalog = metric_catalog_ref(catalog);
    exposition->headings = metric_arena_alloc(arena, catalog->count, sizeof *exposition->headings);
    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];
        struct prom_heading *heading = &exposition->headings[i];

        bool is_allowed = exposition->private_too || prom_is_public(desc);
        if (!is_allowed || !prom_family_of(&heading->family, desc, arena))
            continue;
        const char *rival = prom_registry_claim(&registry, &heading->family, desc->name);
        heading->is_shown = !rival;
        if (rival && !exposition->openmetrics) /* which has no comments */
            heading->text = metric_span_of(
                metric_arena_format(arena, "# %s is left out: its name here would be that of %s\n", desc->name, rival));
    }
    /* Only now, so that the name of a family takes none from a series. */
    for (size_t i = 0; i < catalog->count; i++) {
        struct prom_heading *heading = &exposition->headings[i];

        if (!heading->is_shown)
            continue;
        metric_buffer_clear(&text);
        add_heading(&text, &heading->family, &catalog->descs[i], exposition->openmetrics, &registry);
        heading->text = metric_span_of(metric_arena_strdup(arena, metric_buffer_text(&text)));
    }
    prom_registry_clear(&registry);
    metric_buffer_free(&text);
}

static void add_point(void *data, const struct prom_point *point)
{
    struct page_writer *page = data;
    struct metric_buffer *out = page->out;

    if (out->length > page->most_bytes || (page->openmetrics && point->not_openmetrics))
        return;
    if (!page->announced)
        metric_buffer_add(out, page->heading->text.start, page->heading->text.length);
    page->announced = true;
    metric_buffer_add_text(out, page->heading->family.name);
    metric_buffer_add_text(out, point->suffix);
    metric_buffer_add(out, "{", 1);
    metric_buffer_add_text(out, point->labels->text);
    if (point->extra.name) {
        metric_buffer_printf(out, "%s%s=\"", point->labels->count ? "," : "", point->extra.name);
        prom_add_escaped(out, point->extra.value, true);
        metric_buffer_add(out, "\"", 1);
    }
    metric_buffer_add(out, "} ", 2);
    prom_add_number(out, point->value);
    metric_buffer_add(out, "\n", 1);
}

int prom_expose(struct metric_buffer *out, struct prom_exposition *exposition, const struct metric_about *about,
                const struct metric_sample *sample, struct metric_error *err)
{
    if (sample->catalog != exposition->catalog)
        prepare_headings(exposition, about, sample->catalog);
    for (size_t i = 0; i < sample->count; i++) {
        const struct prom_heading *heading = &exposition->headings[i];

        if (heading->is_shown)
            prom_points(&exposition->labeller, &heading->family, &sample->results[i], exposition->private_too,
                        add_point,
                        &(struct page_writer){out, exposition->most_bytes, heading, exposition->openmetrics});
        else if (heading->text.length)
            metric_buffer_add(out, heading->text.start, heading->text.length);
    }
    if (exposition->openmetrics)
        metric_buffer_add_text(out, "# EOF\n");
    if (out->length > exposition->most_bytes)
        return metric_fail(err, -E2BIG, "the page is over the limit of %zu MiB; ask for less",
                           exposition->most_bytes >> 20);
    return 0;
}

/* The text formats. */
#include "exposition.h"

#include "points.h"

#include <errno.h>

struct page {
    struct metric_buffer *out;
    const struct prom_exposition *how;
    struct prom_family family;
    const struct metric_desc *unannounced; /* until its first point */
    struct metric_buffer help;
};

static void add_comment(const struct page *page, const char *keyword)
{
    metric_buffer_add_text(page->out, keyword);
    metric_buffer_add_text(page->out, page->family.name);
    metric_buffer_add_text(page->out, page->how->openmetrics ? "" : page->family.suffix);
    metric_buffer_add(page->out, " ", 1);
}

static void announce(struct page *page, const struct metric_desc *desc)
{
    static const char *const types[] = {[PROM_GAUGE] = "gauge\n",
                                        [PROM_COUNTER] = "counter\n",
                                        [PROM_HISTOGRAM] = "histogram\n",
                                        [PROM_INFO] = "info\n"};
    bool openmetrics = page->how->openmetrics;

    metric_buffer_clear(&page->help);
    metric_buffer_add_visible(&page->help, desc->help && *desc->help ? desc->help : desc->name);
    add_comment(page, "# HELP ");
    prom_add_escaped(page->out, page->help.bytes, openmetrics);
    add_comment(page, "\n# TYPE ");
    metric_buffer_add_text(page->out,
                           types[page->family.kind == PROM_INFO && !openmetrics ? PROM_GAUGE : page->family.kind]);
    if (openmetrics && *page->family.unit) {
        add_comment(page, "# UNIT ");
        metric_buffer_add_text(page->out, page->family.unit);
        metric_buffer_add(page->out, "\n", 1);
    }
}

static void add_point(void *data, const struct prom_point *point)
{
    struct page *page = data;
    struct metric_buffer *out = page->out;

    if (out->length > page->how->most_bytes)
        return;
    if (page->unannounced)
        announce(page, page->unannounced);
    page->unannounced = NULL;
    metric_buffer_add_text(out, page->family.name);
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

int prom_expose(struct metric_buffer *out, const struct prom_exposition *how, const struct metric_about *about,
                const struct metric_sample *sample, struct metric_error *err)
{
    struct page page = {out, how};
    struct prom_registry registry = {0};
    struct prom_labeller labeller;

    prom_labeller_init(&labeller, about, NULL);
    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++) {
        if (!(how->private_too || prom_is_public(result->desc)) ||
            !prom_family_of(&page.family, result->desc, &registry.arena))
            continue;
        const char *rival = prom_registry_claim(&registry, &page.family, result->desc->name);
        page.unannounced = result->desc;
        if (!rival)
            prom_points(&labeller, &page.family, result, how->private_too, add_point, &page);
        else if (!how->openmetrics) /* which has no comments */
            metric_buffer_printf(out, "# %s is left out: its name here would be that of %s\n", result->desc->name,
                                 rival);
    }
    if (how->openmetrics)
        metric_buffer_add_text(out, "# EOF\n");
    prom_labeller_clear(&labeller);
    prom_registry_clear(&registry);
    metric_buffer_free(&page.help);
    return out->length <= how->most_bytes
               ? 0
               : metric_fail(err, -E2BIG, "the page is over the limit of %zu MiB; ask for less", how->most_bytes >> 20);
}

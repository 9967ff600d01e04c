/* Views of charts, in YAML or in the syntax of PCP's pmchart. */
#include "fuzz.h"

#include <view.h>

static void check_chart(const struct chart *chart)
{
    EXPECT(chart->style < STYLE_COUNT && chart->top <= MOST_LINES);
    fuzz_read(chart->title);
    for (size_t i = 0; i < chart->plots.count; i++) {
        const struct plot *plot = &chart->plots.items[i];

        EXPECT(plot->selector.name && (plot->color == NO_COLOR || plot->color <= 0xffffff));
        fuzz_read(plot->legend);
        fuzz_read(plot->host);
        fuzz_read(plot->per);
        plot_takes(plot, plot->selector.name, "000007 sleep");
    }
}

void fuzz_one(struct metric_span input)
{
    struct view view = {0};
    struct metric_error err;

    if (fuzz_ok(view_parse(&view, "input", fuzz_text(input), &err), &err)) {
        EXPECT(view.charts.count <= MOST_CHARTS && view.plot_count <= MOST_PLOTS);
        fuzz_read(view.title);
        for (size_t i = 0; i < view.charts.count; i++)
            check_chart(&view.charts.items[i]);
    }
    view_free(&view);
}

/* What `metric top` shows of one sample, as lines of text. It knows nothing of terminals. */
#ifndef TOP_PAGE_H
#define TOP_PAGE_H

#include <metric/metric.h>

enum page_order { BY_CPU, BY_MEMORY, BY_IO };
enum line_style { PLAIN, TITLE, HEADING };

struct page_choices {
    enum page_order order;
    bool only_cgroups;
    char filter[64]; /* rows must hold this text */
};

struct page_line {
    enum line_style style;
    const char *text; /* with no control characters, and not cut to any width */
};

struct page {
    METRIC_VECTOR(struct page_line) lines;
    struct metric_arena arena;
};

/* To be sampled with METRIC_UTILISATION. */
extern const struct metric_query page_query;

/* At most `height` lines, to be released with page_free. `mode` follows the host and the sample's time in the first. */
struct page page_make(const struct metric_sample *sample, const char *host, const char *mode,
                      const struct page_choices *choices, size_t height);
void page_free(struct page *page);

#endif

/* What `metric top` shows of one sample, as lines of text. It knows nothing of terminals. */
#ifndef TOP_PAGE_H
#define TOP_PAGE_H

#include <metric/metric.h>

enum order { BY_CPU, BY_MEMORY, BY_IO };
enum style { PLAIN, TITLE, HEADING };

struct choices {
    enum order order;
    bool only_cgroups;
    char filter[64]; /* rows must hold this text */
};

struct line {
    enum style style;
    const char *text; /* with no control characters, and not cut to any width */
};

struct page {
    METRIC_VECTOR(struct line) lines;
    struct metric_arena arena;
};

/* To be sampled with METRIC_UTILISATION. */
extern const struct metric_query page_query;

/* At most `height` lines. `mode` ends the first. */
struct page page_make(const struct metric_sample *sample, const char *host, const char *mode,
                      const struct choices *choices, size_t height);
void page_free(struct page *page);

#endif

/* Finding and building views, and what their plots take. */
#include "view.h"

#include "embedded.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <errno.h>
#include <math.h>
#include <pcre2.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

enum { LARGEST_VIEW = 1 << 20, MATCH_WORK = 100000 };

struct instance_pattern {
    pcre2_code *code;
    pcre2_match_context *limits;
};

extern const struct embedded ready_views[];

const char *const style_names[STYLE_COUNT] = {"line", "area", "stack", "bar", "utilisation", "scatter"};
const char *const ready_view_names[] = {"overview", "cpu",   "memory", "disk", "network",   "filesystems", "processes",
                                        "erlang",   "tiers", "ruby",   "jvm",  "databases", NULL};

/* PCP's familiar views, and which of ours has their charts. */
static const char *const aliases[][2] = {
    {"Loadavg", "cpu"},        {"Diskbytes", "disk"},         {"Netbytes", "network"},
    {"Netpackets", "network"}, {"Filesystem", "filesystems"}, {"Paging", "memory"},
    {"Swap", "memory"}};

int style_parse(const char *text, enum style *style, struct metric_error *err)
{
    static const struct {
        const char *name;
        enum style style;
    } of_pcp[] = {{"plot", STYLE_LINE}, {"stacking", STYLE_STACK}, {"utilization", STYLE_UTILISATION}};

    for (enum style ours = 0; ours < STYLE_SCATTER; ours++) {
        if (strcasecmp(text, style_names[ours]) == 0) {
            *style = ours;
            return 0;
        }
    }
    for (size_t i = 0; i < METRIC_COUNT(of_pcp); i++)
        if (strcasecmp(text, of_pcp[i].name) == 0) {
            *style = of_pcp[i].style;
            return 0;
        }
    return metric_fail(err, -EINVAL, "the style \"%s\" is not one of line, area, stack, bar and utilisation", text);
}

int color_parse(const char *text, uint32_t *color, struct metric_error *err)
{
    static const struct {
        const char *name;
        uint32_t color;
    } named[] = {{"blue", 0x3d85e0},   {"orange", 0xf28e2b}, {"green", 0x3fae6a},   {"red", 0xe5534b},
                 {"purple", 0xa371e8}, {"violet", 0xc77ddb}, {"cyan", 0x29b6c5},    {"yellow", 0xdcb82a},
                 {"pink", 0xec7cb5},   {"brown", 0xa9795a},  {"magenta", 0xd94fc0}, {"grey", 0x8b949e},
                 {"gray", 0x8b949e},   {"black", 0x000000},  {"white", 0xffffff}};

    for (size_t i = 0; i < METRIC_COUNT(named); i++)
        if (strcasecmp(text, named[i].name) == 0) {
            *color = named[i].color;
            return 0;
        }
    if (text[0] != '#' || strlen(text) != 7 || strspn(text + 1, "0123456789abcdefABCDEF") != 6)
        return metric_fail(err, -EINVAL, "the colour \"%s\" is neither #rrggbb nor a name such as red", text);
    *color = (uint32_t)strtoul(text + 1, NULL, 16);
    return 0;
}

/* A process is shown under a name without its arguments or secrets, which is not the one that its source knows. Its pid
 * alone chooses it under either name, and leaves no way to try guesses at what was left out. */
static void choose_processes_by_pid(struct metric_selector *selector, struct metric_arena *arena)
{
    if (!metric_name_within(selector->name, "proc") && !metric_name_within(selector->name, "hotproc"))
        return;

    const char **instances = metric_arena_alloc(arena, selector->instance_count, sizeof *instances);
    for (size_t i = 0; i < selector->instance_count; i++)
        instances[i] = metric_arena_copy(arena, selector->instances[i], strcspn(selector->instances[i], " "));
    selector->instances = instances;
}

int selector_parse(const char *text, struct metric_selector *selector, struct metric_arena *arena,
                   struct metric_error *err)
{
    struct metric_origin origin;

    if (metric_spec_parse(text, &origin, selector, arena, err) < 0)
        return err->code;
    if (origin.kind != METRIC_ORIGIN_DEFAULT || !*selector->name)
        return metric_fail(err, -EINVAL, "\"%s\" should be METRIC or METRIC[INSTANCE,...]", text);
    choose_processes_by_pid(selector, arena);
    return 0;
}

struct chart *view_add_chart(struct view *view, struct metric_error *err)
{
    if (view->charts.count == MOST_CHARTS) {
        metric_fail(err, -E2BIG, "more than the limit of %d charts", MOST_CHARTS);
        return NULL;
    }
    METRIC_PUSH(view->charts, (struct chart){.low = NAN, .high = NAN, .legend = true});
    return &view->charts.items[view->charts.count - 1];
}

struct plot *view_add_plot(struct view *view, struct metric_error *err)
{
    struct chart *chart = &view->charts.items[view->charts.count - 1];

    if (view->plot_count == MOST_PLOTS) {
        metric_fail(err, -E2BIG, "more than the limit of %d plots", MOST_PLOTS);
        return NULL;
    }
    view->plot_count++;
    METRIC_PUSH(chart->plots, (struct plot){.color = NO_COLOR});
    return &chart->plots.items[chart->plots.count - 1];
}

int view_compile(struct view *view, const char *text, struct instance_pattern **out, struct metric_error *err)
{
    PCRE2_UCHAR cause[128];
    PCRE2_SIZE offset;
    int problem;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &problem, &offset, NULL);

    if (!code) {
        pcre2_get_error_message(problem, cause, sizeof cause);
        return metric_fail(err, -EINVAL, "the pattern \"%.200s\" is wrong at character %zu: %s", text, offset + 1,
                           cause);
    }
    *out = metric_arena_alloc(&view->arena, 1, sizeof **out);
    **out = (struct instance_pattern){code, pcre2_match_context_create(NULL)};
    pcre2_set_match_limit((*out)->limits, MATCH_WORK);
    METRIC_PUSH(view->patterns, *out);
    return 0;
}

static bool matches(const struct instance_pattern *pattern, const char *text)
{
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    int found = pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, data, pattern->limits);

    pcre2_match_data_free(data);
    return found >= 0;
}

bool plot_takes_instance(const struct plot *plot, const char *instance)
{
    if (!instance)
        return true;
    if (!metric_selector_takes_instance(&plot->selector, &(struct metric_instance){.name = instance}))
        return false;
    if (plot->matching && !matches(plot->matching, instance))
        return false;
    return !plot->not_matching || !matches(plot->not_matching, instance);
}

bool plot_takes(const struct plot *plot, const char *metric, const char *instance)
{
    return metric_name_matches(metric, plot->selector.name) && plot_takes_instance(plot, instance);
}

/* A recording may well lack the number of processors; then 100% is one of them, as in top. */
bool plot_needs_divisor(const struct plot *plot)
{
    return plot->per && strcmp(plot->per, "hinv.ncpu") != 0;
}

int view_add_metrics(struct view *view, const char *const *specs, size_t count, enum style style,
                     struct metric_error *err)
{
    struct chart *chart = view_add_chart(view, err);

    if (!chart)
        return err->code;
    chart->style = style;
    chart->by_metric = true;
    for (size_t i = 0; i < count; i++) {
        struct plot *plot = view_add_plot(view, err);

        if (!plot || selector_parse(specs[i], &plot->selector, &view->arena, err) < 0)
            return err->code;
    }
    return 0;
}

int view_parse(struct view *view, const char *file, const char *text, struct metric_error *err)
{
    size_t before = view->charts.count;
    bool of_pcp = strncasecmp(text, "#kmchart", 8) == 0 || strncasecmp(text, "#pmchart", 8) == 0;

    if (strncmp(text, "#!", 2) == 0)
        return metric_fail(err, -EINVAL, "%s is a script; run it, and give what it prints with -c -", file);

    int rc = of_pcp ? view_parse_pcp(view, file, text, err) : view_parse_yaml(view, file, text, err);
    if (rc < 0)
        return rc;
    return view->charts.count > before ? 0 : metric_fail(err, -EINVAL, "%s has no charts", file);
}

static void take_name(struct view *view, const char *file)
{
    const char *slash = strrchr(file, '/');
    const char *base = slash ? slash + 1 : file;
    const char *dot = strrchr(base, '.');

    if (!view->name)
        view->name = metric_arena_copy(&view->arena, base, dot && dot > base ? (size_t)(dot - base) : strlen(base));
    if (!view->title)
        view->title = view->name;
}

int view_load_ready(struct view *view, const char *name, struct metric_error *err)
{
    struct metric_suggestion suggestion = {name};

    for (size_t i = 0; i < METRIC_COUNT(aliases); i++)
        if (strcasecmp(name, aliases[i][0]) == 0)
            name = aliases[i][1];
    for (const struct embedded *file = ready_views; file->name; file++)
        if (strcspn(file->name, ".") == strlen(name) && strncasecmp(file->name, name, strlen(name)) == 0) {
            int rc = view_parse(view, file->name, file->text, err);

            take_name(view, file->name);
            return rc;
        }
    for (const char *const *ready = ready_view_names; *ready; ready++)
        metric_suggestion_offer(&suggestion, *ready);
    if (suggestion.best)
        return metric_fail(err, -ENOENT, "no file or ready view is called \"%s\"; did you mean %s?", name,
                           suggestion.best);
    return metric_fail(err, -ENOENT, "no file or ready view is called \"%s\"; pmchart --list names the views", name);
}

int view_load(struct view *view, const char *name, struct metric_error *err)
{
    struct metric_buffer text = {0};
    struct stat status;

    bool is_path = strcmp(name, "-") == 0 || strchr(name, '/');
    bool is_file = is_path || (stat(name, &status) == 0 && !S_ISDIR(status.st_mode));
    if (!is_file)
        return view_load_ready(view, name, err);

    int rc = metric_text_read(&text, name, LARGEST_VIEW, err);
    if (rc == 0)
        rc = view_parse(view, name, metric_buffer_text(&text), err);
    take_name(view, name);
    metric_buffer_free(&text);
    return rc;
}

void view_free(struct view *view)
{
    for (size_t i = 0; i < view->charts.count; i++)
        free(view->charts.items[i].plots.items);
    for (size_t i = 0; i < view->patterns.count; i++) {
        pcre2_code_free(view->patterns.items[i]->code);
        pcre2_match_context_free(view->patterns.items[i]->limits);
    }
    free(view->charts.items);
    free(view->patterns.items);
    metric_arena_free(&view->arena);
    *view = (struct view){0};
}

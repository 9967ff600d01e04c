/* Functions and statements of a program, or of a kernel whose debug information is here. */
#include "image.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

static bool parse_lines(struct code_query *query, struct metric_span text)
{
    int64_t first = 1;
    int64_t last = INT_MAX;

    if (!metric_span_is(text, "*")) {
        if (!metric_span_i64(metric_span_word(&text, "-"), &first))
            return false;
        last = first;
        if (text.length && (!metric_span_skip(&text, "-") || !metric_span_i64(text, &last)))
            return false;
    }
    query->first = (int)first;
    query->last = (int)last;
    query->lines = true;

    int64_t least = query->relative ? 0 : 1;
    return first >= least && first <= last && last <= INT_MAX;
}

/* The ":" or "+" with which the lines begin after a file's name; or NULL. A name may hold a plus, as "a.c++.in" does.
 */
static char *find_lines(char *file)
{
    char *colon = strrchr(file, ':');
    char *plus = strrchr(file, '+');

    if (colon)
        return colon;
    return plus && strchr("0123456789", plus[1]) ? plus : NULL;
}

struct code_query parse_code_query(struct resolution *resolution)
{
    const struct point *point = resolution->point;
    const char *statement = point_string(point, "statement");
    const char *text = statement ? statement : point_string(point, "function");
    char *function = FORMAT(resolution->program, "%s", text);
    char *file = strchr(function, '@');
    struct code_query query = {
        function,
        .statements = statement,
        .calls_only = point_part(point, "call") || point_part(point, "return") || point_part(point, "exported"),
        .inline_only = point_part(point, "inline"),
        .exported_only = point_part(point, "exported"),
    };

    if (file) {
        *file++ = '\0';
        query.file = file;

        char *lines = find_lines(file);
        query.relative = lines && *lines == '+';
        if (lines && !parse_lines(&query, metric_span_of(lines + 1)))
            fail_point(resolution, "\"%s\" has no proper lines: write :N, :N-M, :* or +N", text);
        if (lines)
            *lines = '\0';
    }
    if (!*function || (statement && !query.lines))
        fail_point(resolution, "\"%s\" should be FUNCTION%s", text, statement ? "@FILE:LINE" : " or FUNCTION@FILE");
    return query;
}

bool file_matches(const char *pattern, const char *path)
{
    while (fnmatch(pattern, path, 0) != 0) {
        const char *slash = strchr(path, '/');

        if (!slash)
            return false;
        path = slash + 1;
    }
    return true;
}

static const char *suffix_of(const struct point *point)
{
    if (point_part(point, "call"))
        return ".call";
    if (point_part(point, "inline"))
        return ".inline";
    return point_part(point, "exported") ? ".exported" : "";
}

static struct site *add_site(struct resolution *resolution, struct image *image, const char *prefix, const char *name,
                             const char *where)
{
    const struct point *point = resolution->point;
    struct site *site = site_add(resolution, image->kernel ? SITE_KERNEL : SITE_USER);

    site->image = image;
    site->pid = image->kernel ? 0 : point_pid(resolution);
    site->function = name;
    site->point =
        FORMAT(resolution->program, "%s.%s(%s)%s", prefix, point_part(point, "statement") ? "statement" : "function",
               quoted(resolution->program, where), suffix_of(point));
    return site;
}

static void add_spots(struct resolution *resolution, struct image *image, const struct code_search *search,
                      const struct code_query *query, const char *prefix)
{
    for (const struct code_spot *spot = search->spots.items; spot < search->spots.items + search->spots.count; spot++) {
        if (must_skip_return(resolution, image, spot->name))
            continue;
        struct site *site = add_site(resolution, image, prefix, spot->name,
                                     FORMAT(resolution->program, "%s@%s:%d", spot->name, spot->file, spot->line));

        site->address = spot->address;
        site->entry = query->statements ? 0 : spot->entry;
        site->origin = spot;
        site->find_variables = find_dwarf_variables;
        site->expendable = search->spots.count > 1;
        if (point_part(resolution->point, "return")) {
            site->frame = image->kernel ? NULL : dwarf_frame_address(resolution->program, site);
            site_make_return(resolution, site);
        }
    }
}

/* These are jumped to, so what lies on top of their stack is no return address. */
static bool is_callable(const char *name)
{
    return strcmp(name, "_start") != 0 && !strstr(name, ".cold") && strncmp(name, "_dl_runtime_", 12) != 0 &&
           strcmp(name, "__restore_rt") != 0;
}

static void add_symbols(struct resolution *resolution, struct image *image, const struct code_query *query,
                        const char *prefix, struct metric_suggestion *suggestion)
{
    const struct symbols *symbols = image_functions(image);
    bool returns = point_part(resolution->point, "return");
    uint64_t last = 0;

    for (size_t i = symbols->count; i-- > 0;) {
        const struct symbol *symbol = &symbols->items[i];

        if (symbol->address == last || (query->exported_only && !symbol->exported))
            continue;
        /* What is not called can be probed only by its exact name, and never at a return. */
        if (!is_callable(symbol->name) && (returns || strcmp(query->function, symbol->name) != 0))
            continue;
        if (fnmatch(query->function, symbol->name, 0) != 0) {
            metric_suggestion_offer(suggestion, symbol->name);
            continue;
        }
        last = symbol->address;
        if (must_skip_return(resolution, image, symbol->name))
            continue;
        struct site *site = add_site(resolution, image, prefix, symbol->name, symbol->name);

        site->address = site->entry = symbol->address;
        if (returns)
            site_make_return(resolution, site);
    }
}

static const char *nearest_lines(struct program *program, const struct code_search *search)
{
    int before = search->line_before;
    int after = search->line_after;

    if (before && after)
        return FORMAT(program, "; try line %d or %d", before, after);
    if (before || after)
        return FORMAT(program, "; try line %d", before ? before : after);
    return "";
}

static _Noreturn void fail_empty(struct resolution *resolution, struct image *image, const struct code_query *query,
                                 const struct code_search *search)
{
    struct program *program = resolution->program;

    if (!image->dwarf && query->file)
        fail_absent(resolution, "%s has no debug information, which files and lines need", image->path);
    if (search->functions && query->lines)
        fail_absent(resolution, "%s has no code at that line%s", resolution->text, nearest_lines(program, search));
    if (search->inlined && query->calls_only)
        fail_absent(resolution, "%s is always inlined in %s, so it is never called and never returns", query->function,
                    image->path);

    const char *file = query->file ? FORMAT(program, " in %s", query->file) : "";
    const char *advice = hint(program, &search->suggestion);
    if (!*advice && !image->dwarf && !image_section(image, ".symtab"))
        advice = ": it is stripped, and no debug file for it is installed";
    fail_absent(resolution, "%s has no %sfunction %s%s%s", image->path, query->inline_only ? "inlined " : "",
                query->function, file, advice);
}

void add_code_sites(struct resolution *resolution, struct image *image, const struct code_query *query,
                    const char *prefix)
{
    struct code_search search = {.suggestion = {query->function}};

    check_returns(resolution, image);
    if (image_dwarf(image))
        search = search_code(resolution->program, image, query);
    add_spots(resolution, image, &search, query, prefix);
    if (!resolution->sites.count && !query->file && !query->inline_only && !image->kernel)
        add_symbols(resolution, image, query, prefix, &search.suggestion);
    if (!resolution->sites.count)
        fail_empty(resolution, image, query, &search);
}

void resolve_process_code(struct resolution *resolution)
{
    struct code_query query = parse_code_query(resolution);
    const char *prefix;
    struct image *image = point_image(resolution, &prefix);

    add_code_sites(resolution, image, &query, prefix);
}

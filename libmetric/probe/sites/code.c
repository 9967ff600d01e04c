/* Functions and statements of a program, or of a kernel whose debug information is here. */
#include "image.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

static bool parse_lines(struct code_query *query, struct metric_span text)
{
    int64_t first = 1, last = INT_MAX;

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
    return first >= !query->relative && first <= last && last <= INT_MAX;
}

struct code_query parse_code_query(struct resolution *resolution)
{
    const struct point *point = resolution->point;
    const char *statement = point_string(point, "statement"),
               *text = statement ? statement : point_string(point, "function");
    char *function = FORMAT(resolution->program, "%s", text), *file = strchr(function, '@');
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

        char *lines = strrchr(file, ':');
        if (!lines && (lines = strrchr(file, '+')) && !strchr("0123456789", lines[1]))
            lines = NULL;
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
    for (const char *tail = path; tail; tail = strchr(tail, '/'), tail += tail != NULL)
        if (fnmatch(pattern, tail, 0) == 0)
            return true;
    return false;
}

/* Why a return that BPF takes over would break this program, or NULL. */
static const char *unwinding_hazard(struct image *image)
{
    uint64_t address;

    if (image_section(image, ".go.buildinfo"))
        return "Go moves its stacks";
    if (image_symbol(image, "__gxx_personality_v0", &address) || image_symbol(image, "__cxa_throw", &address) ||
        image_symbol(image, "rust_eh_personality", &address))
        return "it can throw exceptions";
    return NULL;
}

static void check_returns(struct resolution *resolution, struct image *image)
{
    struct probe_script *script = resolution->script;
    const char *hazard = image->kernel || script->listing || script->use_ptrace ? NULL : unwinding_hazard(image);

    if (hazard && script->options->engine == PROBE_BPF)
        APPEND(resolution->program, script->warnings,
               FORMAT(resolution->program, "a return probe may crash %s, since %s", image->path, hazard));
    else if (hazard)
        fail_with(resolution->program, NEEDS_PTRACE, resolution->point->where,
                  "BPF's return probes may crash %s, since %s; ptrace's are safe", image->path, hazard);
}

/* These look at their return address, or return twice. The kernel's return probes replace that address, and would
 * break every process that runs the file. */
static bool minds_its_return(struct resolution *resolution, const struct image *image, const char *name)
{
    static const char *const names[] = {"setjmp", "sigsetjmp", "vfork",  "getcontext", "swapcontext",
                                        "clone",  "clone3",    "dlopen", "dlmopen",    "dlsym",
                                        "dlvsym", "backtrace", "mcount", "fentry__"};
    const char *asked = point_string(resolution->point, "function");

    if (image->kernel || resolution->script->use_ptrace || resolution->script->listing ||
        !point_part(resolution->point, "return"))
        return false;
    name += strspn(name, "_");
    name += strncmp(name, "libc_", 5) == 0 ? 5 : 0;
    for (size_t i = 0; i < METRIC_COUNT(names); i++) {
        if (strcmp(names[i], name) != 0)
            continue;
        if (!strpbrk(asked, "*?["))
            fail_with(resolution->program, NEEDS_PTRACE, resolution->point->where,
                      "BPF's return probes would break the callers of %s; ptrace's are safe", name);
        return true;
    }
    return false;
}

static struct site *add_site(struct resolution *resolution, struct image *image, const char *prefix, const char *name,
                             const char *where)
{
    const struct point *point = resolution->point;
    struct site *site = site_add(resolution, image->kernel ? SITE_KERNEL : SITE_USER);

    site->image = image;
    site->pid = image->kernel ? 0 : point_pid(resolution);
    site->function = name;
    site->point = FORMAT(resolution->program, "%s.%s(%s)%s", prefix,
                         point_part(point, "statement") ? "statement" : "function", quoted(resolution->program, where),
                         point_part(point, "call")       ? ".call"
                         : point_part(point, "inline")   ? ".inline"
                         : point_part(point, "exported") ? ".exported"
                                                         : "");
    return site;
}

static void add_spots(struct resolution *resolution, struct image *image, const struct code_search *search,
                      const struct code_query *query, const char *prefix)
{
    for (const struct code_spot *spot = search->spots.items; spot < search->spots.items + search->spots.count; spot++) {
        if (minds_its_return(resolution, image, spot->name))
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

        if (symbol->address == last || (query->exported_only && !symbol->exported) ||
            (!is_callable(symbol->name) && (returns || strcmp(query->function, symbol->name) != 0)))
            continue;
        if (fnmatch(query->function, symbol->name, 0) != 0) {
            metric_suggestion_offer(suggestion, symbol->name);
            continue;
        }
        last = symbol->address;
        if (minds_its_return(resolution, image, symbol->name))
            continue;
        struct site *site = add_site(resolution, image, prefix, symbol->name, symbol->name);

        site->address = site->entry = symbol->address;
        if (returns)
            site_make_return(resolution, site);
    }
}

static _Noreturn void fail_empty(struct resolution *resolution, struct image *image, const struct code_query *query,
                                 const struct code_search *search)
{
    struct program *program = resolution->program;
    int before = search->line_before, after = search->line_after;

    if (!image->dwarf && query->file)
        fail_absent(resolution, "%s has no debug information, which files and lines need", image->path);
    if (search->functions && query->lines)
        fail_absent(resolution, "%s has no code at that line%s", resolution->text,
                    before && after   ? FORMAT(program, "; try line %d or %d", before, after)
                    : before || after ? FORMAT(program, "; try line %d", before + after)
                                      : "");
    if (search->inlined && query->calls_only)
        fail_absent(resolution, "%s is always inlined in %s, so it is never called and never returns", query->function,
                    image->path);
    fail_absent(resolution, "%s has no %sfunction %s%s%s%s", image->path, query->inline_only ? "inlined " : "",
                query->function, query->file ? " in " : "", query->file ? query->file : "",
                image->dwarf || image_section(image, ".symtab") || search->suggestion.best
                    ? hint(program, &search->suggestion)
                    : ": it is stripped, and no debug file for it is installed");
}

void add_code_sites(struct resolution *resolution, struct image *image, const struct code_query *query,
                    const char *prefix)
{
    struct code_search search = {.suggestion = {query->function}};

    if (point_part(resolution->point, "return"))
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

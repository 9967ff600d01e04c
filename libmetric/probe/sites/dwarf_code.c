/* Finding functions, their inlined copies and their lines in DWARF. The search walks the tree of each compilation
 * unit, and considers every function and every place where one was inlined. For a line, it reads the rows of the
 * line table that lie within the function, and leaves out those that belong to other functions inlined there. */
#include "image.h"

#include <dwarf.h>
#include <fnmatch.h>

struct dwarf_walk {
    struct program *program;
    struct image *image;
    const struct code_query *query;
    struct code_search *search;
    Dwarf_Die unit;
};

/* A row of the line table that begins a statement. */
struct row_of_code {
    uint64_t address;
    int line;
    const char *file;
    bool ends_prologue;
};

struct code_rows {
    struct row_of_code *items;
    size_t count, capacity;
};

bool next_unit(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *die)
{
    return dwarf_get_units(dwarf, *unit, unit, NULL, NULL, die, NULL) == 0;
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &(Dwarf_Attribute){0}));
}

/* libdw takes file 0 for none, which it was before DWARF 5; and clang puts the main file there. */
static const char *declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    Dwarf_Die unit;
    const char *file = NULL;

    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) == 0 &&
        dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
        dwarf_getsrcfiles(&unit, &files, NULL) == 0)
        file = dwarf_filesrc(files, number, NULL, NULL);
    return file ? file : "?";
}

static const char *full_path(struct dwarf_walk *walk, const char *file)
{
    const char *folder = text_of(&walk->unit, DW_AT_comp_dir);

    return file[0] != '/' && folder && folder[0] == '/' ? FORMAT(walk->program, "%s/%s", folder, file) : file;
}

static size_t first_row_from(Dwarf_Lines *lines, size_t count, uint64_t address)
{
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        Dwarf_Addr found = 0;

        dwarf_lineaddr(dwarf_onesrcline(lines, middle), &found);
        if (found < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct code_rows rows_of(struct dwarf_walk *walk, Dwarf_Die *function)
{
    struct code_rows rows = {0};
    Dwarf_Addr base, start, end;
    Dwarf_Lines *lines;
    size_t count;

    if (dwarf_getsrclines(&walk->unit, &lines, &count) != 0)
        return rows;
    for (ptrdiff_t next = dwarf_ranges(function, 0, &base, &start, &end); next > 0;
         next = dwarf_ranges(function, next, &base, &start, &end))
        for (size_t i = first_row_from(lines, count, start); i < count; i++) {
            Dwarf_Line *line = dwarf_onesrcline(lines, i);
            struct row_of_code row = {.file = dwarf_linesrc(line, NULL, NULL)};
            bool begins = false;
            bool ends = false;

            if (dwarf_lineaddr(line, &row.address) != 0 || row.address >= end)
                break;
            dwarf_lineno(line, &row.line);
            dwarf_linebeginstatement(line, &begins);
            dwarf_lineendsequence(line, &ends);
            dwarf_lineprologueend(line, &row.ends_prologue);
            if ((begins || row.ends_prologue) && !ends && row.file)
                APPEND(walk->program, rows, row);
        }
    return rows;
}

/* Unoptimised code keeps its parameters in slots of the frame, which are right only once the prologue has run. */
static bool lives_in_frame(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Die child;
    Dwarf_Op *operations;
    size_t count;
    bool any = false;

    EACH_CHILD (child, function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        if (dwarf_getlocation(dwarf_attr(&child, DW_AT_location, &attribute), &operations, &count) != 0 || count == 0 ||
            operations[0].atom != DW_OP_fbreg)
            return false;
        any = true;
    }
    return any;
}

static uint64_t after_prologue(struct dwarf_walk *walk, struct code_spot *spot)
{
    struct code_rows rows = rows_of(walk, &spot->function);

    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i].ends_prologue)
            return rows.items[i].address;
    /* gcc marks no end, but its second row comes once the parameters are stored. */
    for (size_t i = 1; i < rows.count; i++)
        if (rows.items[i].address > spot->entry)
            return rows.items[i].address;
    return spot->entry;
}

/* The first address in a function at which its parameters can be read. */
static uint64_t first_address(struct dwarf_walk *walk, struct code_spot *spot)
{
    if (!spot->inlined && lives_in_frame(&spot->function))
        return after_prologue(walk, spot);
    return spot->entry;
}

/* Whether a row is that of a function which was inlined into this one. */
static bool is_of_callee(Dwarf_Die *scope, const struct row_of_code *row, int own_line, int depth)
{
    Dwarf_Die child;
    int line;

    EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);

        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block)
            continue;
        if (tag == DW_TAG_inlined_subroutine && dwarf_decl_line(&child, &line) == 0 && line > own_line &&
            line <= row->line && strcmp(declaring_file(&child), row->file) == 0)
            return true;
        if (depth < MAX_DEPTH && is_of_callee(&child, row, own_line, depth + 1))
            return true;
    }
    return false;
}

static void note_near_line(struct code_search *search, int line, int first)
{
    if (line < first && line > search->line_before)
        search->line_before = line;
    if (line > first && (!search->line_after || line < search->line_after))
        search->line_after = line;
}

/* A line may have several rows, and to probe them all would count it twice. Returns how many lines were wanted. */
static size_t add_lines(struct dwarf_walk *walk, struct code_spot spot, const char *file, bool add)
{
    struct code_search *search = walk->search;
    struct code_rows rows = rows_of(walk, &spot.function);
    int own_line = spot.line;
    int base = walk->query->relative ? own_line : 0;
    int64_t first = (int64_t)walk->query->first + base;
    int64_t last = (int64_t)walk->query->last + base;
    size_t before = search->spots.count;
    size_t found = 0;

    for (const struct row_of_code *row = rows.items; row < rows.items + rows.count; row++) {
        size_t same = before;

        if (row->line < own_line || strcmp(row->file, file) != 0 || is_of_callee(&spot.function, row, own_line, 0))
            continue;
        if (row->line < first || row->line > last) {
            note_near_line(search, row->line, (int)first);
            continue;
        }
        while (same < search->spots.count && search->spots.items[same].line != row->line)
            same++;
        spot.line = row->line;
        spot.address = row->address == spot.entry ? first_address(walk, &spot) : row->address;
        if (add && same == search->spots.count)
            APPEND(walk->program, search->spots, spot);
        found++;
    }
    return found;
}

static bool entry_of(Dwarf_Die *function, Dwarf_Addr *entry)
{
    Dwarf_Addr base, end;

    return dwarf_entrypc(function, entry) == 0 || dwarf_ranges(function, 0, &base, entry, &end) > 0;
}

static bool name_matches(struct dwarf_walk *walk, Dwarf_Die *function, const char *name)
{
    const char *pattern = walk->query->function;
    const char *linked = text_of(function, DW_AT_linkage_name);

    if (fnmatch(pattern, name, 0) == 0 || (linked && strcmp(pattern, linked) == 0))
        return true;
    if (!walk->search->functions && strcmp(name, pattern) != 0)
        metric_suggestion_offer(&walk->search->suggestion, name);
    return false;
}

/* gcc splits the rarely needed rest off a function. Entering that is no call of it. */
static bool is_split_off(struct dwarf_walk *walk, uint64_t entry)
{
    const struct symbol *symbol = symbol_at(image_functions(walk->image), entry);

    return symbol && strstr(symbol->name, ".part.");
}

static void consider(struct dwarf_walk *walk, Dwarf_Die *function, Dwarf_Die *outer)
{
    const struct code_query *query = walk->query;
    struct code_spot spot = {*function, *outer, text_of(function, DW_AT_name), .inlined = function != outer};

    if (!spot.name || !entry_of(function, &spot.entry))
        return;
    /* The linker leaves an address of 0 for code that it dropped. */
    if (!spot.entry || !image_offset(walk->image, spot.entry))
        return;
    if (!name_matches(walk, function, spot.name))
        return;

    const char *file = declaring_file(function);
    spot.file = full_path(walk, file);
    if (query->file && !file_matches(query->file, spot.file))
        return;
    walk->search->functions++;
    walk->search->inlined += spot.inlined;
    dwarf_decl_line(function, &spot.line);
    if (spot.inlined ? query->calls_only : query->inline_only)
        return;
    if (query->exported_only && !dwarf_hasattr_integrate(function, DW_AT_external))
        return;
    if (query->statements) {
        add_lines(walk, spot, file, true);
        return;
    }
    if (!spot.inlined && is_split_off(walk, spot.entry))
        return;
    /* For a function, lines only say which one is meant. */
    if (query->lines && spot.line != query->first && !add_lines(walk, spot, file, false))
        return;
    spot.address = first_address(walk, &spot);
    APPEND(walk->program, walk->search->spots, spot);
}

static bool may_hold_code(int tag, bool within_function)
{
    switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
        return true;
    default:
        return tag == DW_TAG_structure_type && within_function;
    }
}

static void walk_children(struct dwarf_walk *walk, Dwarf_Die *parent, Dwarf_Die *outer, int depth)
{
    Dwarf_Die child;

    EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        bool function = tag == DW_TAG_subprogram;

        if (function || (tag == DW_TAG_inlined_subroutine && outer))
            consider(walk, &child, function ? &child : outer);
        if (depth < MAX_DEPTH && may_hold_code(tag, outer != NULL))
            walk_children(walk, &child, function ? &child : outer, depth + 1);
    }
}

/* Walks all the units, or those whose own name matches `file`. Returns whether there were any. */
static bool walk_units(struct dwarf_walk *walk, const char *file)
{
    bool found = false;

    for (Dwarf_CU *unit = NULL; next_unit(walk->image->dwarf, &unit, &walk->unit);) {
        const char *name = dwarf_diename(&walk->unit);

        if (!file || (name && file_matches(file, full_path(walk, name)))) {
            walk_children(walk, &walk->unit, NULL, 0);
            found = true;
        }
    }
    return found;
}

struct code_search search_code(struct program *program, struct image *image, const struct code_query *query)
{
    struct code_search search = {.suggestion = {query->function}};
    struct dwarf_walk walk = {program, image, query, &search};
    const char *extension = query->file ? strrchr(query->file, '.') : NULL;

    /* A C file is nearly always a unit of its own, which saves reading all the others. A kernel has too many to try. */
    if (extension && strcmp(extension, ".c") == 0) {
        bool has_unit = walk_units(&walk, query->file);

        if (search.functions || (has_unit && image->kernel))
            return search;
    }
    walk_units(&walk, NULL);
    return search;
}

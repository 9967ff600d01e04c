/* Programs and libraries: their ELF symbols, and what their DWARF says. */
#ifndef PROBE_IMAGE_H
#define PROBE_IMAGE_H

#include "script.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <sys/stat.h>

struct symbol {
    const char *name;
    uint64_t address, size;
    bool exported;
};

struct symbols {
    struct symbol *items;
    size_t count, capacity;
};

struct elf_file {
    int fd;
    Elf *elf;
};

struct image {
    const char *path;
    struct stat status;
    struct elf_file main, debug;
    bool fixed; /* it runs at the addresses that it was linked for, plus `slide` */
    bool kernel;
    int64_t slide;

    bool debug_sought, symbols_read;
    Dwarf *dwarf;
    Dwarf_CFI *unwind_tables;
    struct symbols symbols; /* of functions, by address */
};

/* image.c */

/* Opens a file once for each script. NULL, with a reason, if it is no x86-64 program. */
struct image *image_open(struct probe_script *script, const char *path, const char **reason);
/* From the file itself or from its separate debug file; NULL if there is none. */
Dwarf *image_dwarf(struct image *image);
/* Sorted by address, from the file and its debug file. They last as long as the script. */
const struct symbols *image_functions(struct image *image);
/* The last symbol that starts at or before the address, unless it is known to end before it; or NULL. */
const struct symbol *symbol_at(const struct symbols *symbols, uint64_t address);
/* Puts them in the order that symbol_at needs. */
void symbols_sort(struct symbols *symbols);
/* Finds a symbol of any kind, defined or not. */
bool image_symbol(struct image *image, const char *name, uint64_t *address);
/* The first section whose name matches a glob, or NULL. */
Elf_Scn *image_section(const struct image *image, const char *name);
/* Between addresses as linked and offsets in the file. They give 0 for what is not loaded. */
uint64_t image_offset(const struct image *image, uint64_t address);
uint64_t image_address(const struct image *image, uint64_t offset);
/* Whether it is a program, and not a library that any program may load. */
bool image_is_program(const struct image *image);
/* Empty if the file has none. */
struct metric_span image_build_id(const struct image *image);
/* An expression for where something in the image lies when a site in it is hit. */
struct node *image_pointer(struct program *program, const struct site *site, uint64_t address);

/* returns.c: where a return probe under BPF would do harm. These fail with NEEDS_PTRACE. */

/* Fails unless the returns of the file's functions are safe to probe in the way that the script will. */
void check_returns(struct resolution *resolution, struct image *image);
/* Whether a wildcard must leave a function's return out. Fails instead if the point names that function. */
bool must_skip_return(struct resolution *resolution, const struct image *image, const char *name);

/* process.c */

/* The file that a point's process() and library() name. Sets `text` to those parts, with the path in full. */
struct image *point_image(struct resolution *resolution, const char **text);
/* The path of a library that a process has loaded, or NULL. */
const char *loaded_library(struct program *program, pid_t pid, const char *pattern);
/* The target's program, or that of a process. */
const char *program_of(struct resolution *resolution, pid_t pid);
/* The number in process(N) or java(N), or 0. */
pid_t point_pid(struct resolution *resolution);

/* code.c */

/* "function@file:first-last", and the parts that follow it in the point. */
struct code_query {
    const char *function, *file;
    bool lines;
    int first, last;
    bool relative; /* lines count from the function's own */
    bool statements, calls_only, inline_only, exported_only;
};

/* Takes apart the string of a point's function() or statement(), or fails. */
struct code_query parse_code_query(struct resolution *resolution);
/* Whether a glob matches the path, or a tail of it that begins after a slash. */
bool file_matches(const char *pattern, const char *path);
/* Adds the sites that DWARF or else the symbols give, or fails. `prefix` is process("PATH") or kernel. */
void add_code_sites(struct resolution *resolution, struct image *image, const struct code_query *query,
                    const char *prefix);

/* dwarf_code.c */

/* A place in one copy of a function. */
struct code_spot {
    Dwarf_Die function;
    Dwarf_Die outer; /* the function whose frame this is: the same, unless it was inlined */
    const char *name, *file;
    int line;
    uint64_t address, entry;
    bool inlined;
};

struct code_search {
    LIST(struct code_spot) spots;
    size_t functions, inlined;   /* that matched, whether or not they gave a spot */
    int line_before, line_after; /* the nearest that have code, if the wanted ones have none */
    struct metric_suggestion suggestion;
};

/* Finds all that a query stands for. The image must have DWARF. */
struct code_search search_code(struct program *program, struct image *image, const struct code_query *query);
/* The next compilation unit, from NULL. */
bool next_unit(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *die);
#define EACH_CHILD(child, parent)                                                                                      \
    for (int more_ = dwarf_child(parent, &(child)); more_ == 0; more_ = dwarf_siblingof(&(child), &(child)))

/* dwarf_variables.c */

/* For a site whose origin is a code_spot. */
void find_dwarf_variables(struct probe_script *script, struct site *site);

/* dwarf_location.c */

/* Where a variable is at the site, whose origin is a code_spot or NULL. */
struct c_place dwarf_place(struct program *program, const struct site *site, Dwarf_Die *variable);
/* The stack pointer as it will be once the site's function has returned; NULL if the tables do not say. */
struct node *dwarf_frame_address(struct program *program, const struct site *site);

/* dwarf_types.c */

/* The type that a variable, a member or a function has. */
const struct c_type *dwarf_type_of(struct program *program, struct image *image, Dwarf_Die *die);

/* marks.c */

/* Adds a site for each marker that matches, and returns how many. */
size_t add_mark_sites(struct resolution *resolution, struct image *image, const char *provider, const char *name,
                      const char *prefix);

#endif

/* ELF files, and finding their debug information. Nothing is fetched from a network. */
#include "image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

static void file_close(struct elf_file *file)
{
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    *file = (struct elf_file){-1};
}

/* Returns why the open file cannot be probed, or NULL. It is read and not mapped, since a compiler may rewrite it under
 * us; only a huge one, such as a kernel, is mapped. */
static const char *file_begin(struct elf_file *file, struct stat *status)
{
    GElf_Ehdr header;

    if (file->fd < 0 || fstat(file->fd, status) < 0)
        return strerror(errno);
    if (S_ISREG(status->st_mode))
        file->elf = elf_begin(file->fd, status->st_size > (64 << 20) ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
    if (!file->elf || !gelf_getehdr(file->elf, &header))
        return "it is not an ELF program or library";
    if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return "it is not built for x86-64";
    /* The segments are read now, since the tracer needs them and keeps no descriptors. */
    gelf_getphdr(file->elf, 0, &(GElf_Phdr){0});
    return NULL;
}

/* Returns why not, or NULL. */
static const char *file_open(struct elf_file *file, const char *path, struct stat *status)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};

    const char *reason = file_begin(file, status);
    if (reason)
        file_close(file);
    return reason;
}

struct image *image_open(struct probe_script *script, const char *path, const char **reason)
{
    struct image opened = {.debug.fd = -1};
    GElf_Ehdr header;

    for (size_t i = 0; i < script->images.count; i++)
        if (strcmp(script->images.items[i]->path, path) == 0)
            return script->images.items[i];
    *reason = file_open(&opened.main, path, &opened.status);
    if (*reason)
        return NULL;

    struct image *image = NEW(&script->program, struct image);
    *image = opened;
    image->path = metric_arena_strdup(&script->program.arena, path);
    image->fixed = gelf_getehdr(image->main.elf, &header) && header.e_type == ET_EXEC;
    APPEND(&script->program, script->images, image);
    return image;
}

void images_free(struct probe_script *script)
{
    for (size_t i = 0; i < script->images.count; i++) {
        struct image *image = script->images.items[i];

        if (image->unwind_tables)
            dwarf_cfi_end(image->unwind_tables);
        dwarf_end(image->dwarf);
        free(image->symbols.items);
        file_close(&image->debug);
        file_close(&image->main);
    }
}

bool metricd_probe_outdated(const struct probe_script *script)
{
    const struct image *checked = NULL;
    struct stat now;

    for (size_t i = 0; i < script->sites.count; i++) {
        const struct site *site = script->sites.items[i];

        if (site->kind != SITE_USER || site->pid || site->image == checked)
            continue;
        checked = site->image;
        if (stat(checked->path, &now) == 0 &&
            (now.st_ino != checked->status.st_ino || now.st_mtime != checked->status.st_mtime))
            return true;
    }
    return false;
}

static struct metric_span build_id(Elf *elf)
{
    const void *bytes;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);

    return length > 0 ? (struct metric_span){bytes, (size_t)length} : metric_span_of("");
}

struct metric_span image_build_id(const struct image *image)
{
    return build_id(image->main.elf);
}

/* Takes the path over. A debug file of another build would give wrong addresses, so it is passed by. */
static bool try_debug_file(struct image *image, char *path, GElf_Word checksum)
{
    struct stat status = {0};
    struct metric_span id = image_build_id(image);
    bool fits = !file_open(&image->debug, path, &status) && status.st_ino != image->status.st_ino;
    size_t size;

    free(path);
    if (fits && id.length) {
        fits = span_compare(id, build_id(image->debug.elf)) == 0;
    } else if (fits) {
        const char *bytes = elf_rawfile(image->debug.elf, &size);

        fits = bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
    }
    if (!fits)
        file_close(&image->debug);
    return fits;
}

static void find_debug_file(struct image *image)
{
    static const char *const linked_places[] = {"%.*s/%s", "%.*s/.debug/%s", (DEBUG_ROOT "%.*s/%s")};
    struct metric_span id = image_build_id(image);
    struct metric_buffer path = {0};
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(image->main.elf, &checksum);
    const char *slash = strrchr(image->path, '/');
    int folder = slash ? (int)(slash - image->path) : 0;

    if (image->debug_sought || image_section(image, ".debug_info"))
        return;
    image->debug_sought = true;
    metric_buffer_add_text(&path, DEBUG_ROOT "/.build-id/");
    for (size_t i = 0; i < id.length; i++)
        metric_buffer_printf(&path, i == 1 ? "/%02x" : "%02x", (unsigned char)id.start[i]);
    metric_buffer_add_text(&path, ".debug");
    if (try_debug_file(image, path.bytes, checksum) || !link)
        return;
    for (size_t i = 0; i < METRIC_COUNT(linked_places); i++)
        if (try_debug_file(image, metric_format(linked_places[i], folder, image->path, link), checksum))
            return;
}

/* The next section after `section`, from NULL, whose name matches. */
static Elf_Scn *next_section(Elf *elf, Elf_Scn *section, const char *pattern)
{
    GElf_Shdr header;
    size_t names = 0;

    elf_getshdrstrndx(elf, &names);
    for (section = elf_nextscn(elf, section); section; section = elf_nextscn(elf, section)) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (name && fnmatch(pattern, name, FNM_EXTMATCH) == 0)
            return section;
    }
    return NULL;
}

Elf_Scn *image_section(const struct image *image, const char *name)
{
    return next_section(image->main.elf, NULL, name);
}

/* A position-independent program has the same type as a library. The linker marks it in one of two ways. */
bool image_is_program(const struct image *image)
{
    Elf_Data *data = elf_getdata(image_section(image, ".dynamic"), NULL);
    GElf_Dyn entry;

    if (image->fixed)
        return true;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        bool is_pie = entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE);

        if (is_pie || entry.d_tag == DT_DEBUG)
            return true;
    }
    return false;
}

/* libdw 0.188 takes it on trust that the last string of a section ends. */
static bool strings_end(Elf *elf)
{
    const char *strings = "*debug*_str?(.dwo)";

    for (Elf_Scn *section = next_section(elf, NULL, strings); section; section = next_section(elf, section, strings)) {
        const Elf_Data *data = elf_getdata(section, NULL);

        if (data && data->d_buf && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

Dwarf *image_dwarf(struct image *image)
{
    find_debug_file(image);
    if (image->dwarf)
        return image->dwarf;

    Elf *elf = image->debug.elf ? image->debug.elf : image->main.elf;
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL); /* first, since it unpacks the sections */

    if (dwarf && strings_end(elf))
        image->dwarf = dwarf;
    else
        dwarf_end(dwarf);
    return image->dwarf;
}

static bool each_symbol(Elf *elf, bool (*take)(const char *name, const GElf_Sym *symbol, void *state), void *state)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!elf)
        return false;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        if (!gelf_getshdr(section, &header) || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);

        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

            if (name && *name && take(name, &symbol, state))
                return true;
        }
    }
    return false;
}

static bool take_function(const char *name, const GElf_Sym *symbol, void *state)
{
    struct symbols *symbols = state;

    if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF)
        METRIC_PUSH(*symbols, (struct symbol){name, symbol->st_value, symbol->st_size,
                                              GELF_ST_BIND(symbol->st_info) != STB_LOCAL});
    return false;
}

/* Of the names for one address, the plainest comes last. */
static int compare_symbols(const void *first, const void *second)
{
    const struct symbol *a = first;
    const struct symbol *b = second;
    int underscores = (int)strspn(b->name, "_") - (int)strspn(a->name, "_");

    if (a->address != b->address)
        return a->address > b->address ? 1 : -1;
    if (a->exported != b->exported)
        return a->exported - b->exported;
    return underscores ? underscores : strcmp(b->name, a->name);
}

void symbols_sort(struct symbols *symbols)
{
    if (symbols->count)
        qsort(symbols->items, symbols->count, sizeof *symbols->items, compare_symbols);
}

const struct symbols *image_functions(struct image *image)
{
    if (!image->symbols_read) {
        image->symbols_read = true;
        find_debug_file(image);
        each_symbol(image->main.elf, take_function, &image->symbols);
        each_symbol(image->debug.elf, take_function, &image->symbols);
        symbols_sort(&image->symbols);
    }
    return &image->symbols;
}

const struct symbol *symbol_at(const struct symbols *symbols, uint64_t address)
{
    size_t low = 0;
    size_t high = symbols->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (symbols->items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;

    const struct symbol *symbol = &symbols->items[low - 1];
    bool ends_before = symbol->size && address - symbol->address >= symbol->size;
    return ends_before ? NULL : symbol;
}

static bool take_named(const char *name, const GElf_Sym *symbol, void *state)
{
    struct symbol *wanted = state;

    wanted->address = symbol->st_value;
    return strcmp(name, wanted->name) == 0;
}

bool image_symbol(struct image *image, const char *name, uint64_t *address)
{
    struct symbol wanted = {name};

    find_debug_file(image);

    bool found =
        each_symbol(image->main.elf, take_named, &wanted) || each_symbol(image->debug.elf, take_named, &wanted);
    *address = found ? wanted.address : 0;
    return found;
}

static uint64_t convert(const struct image *image, uint64_t value, bool to_offset)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(image->main.elf, i, &segment); i++) {
        uint64_t within = value - (to_offset ? segment.p_vaddr : segment.p_offset);

        if (segment.p_type == PT_LOAD && within < segment.p_filesz)
            return within + (to_offset ? segment.p_offset : segment.p_vaddr);
    }
    return 0;
}

uint64_t image_offset(const struct image *image, uint64_t address)
{
    return convert(image, address, true);
}

uint64_t image_address(const struct image *image, uint64_t offset)
{
    return convert(image, offset, false);
}

struct node *image_pointer(struct program *program, const struct site *site, uint64_t address)
{
    if (site->image->fixed)
        return node_number(program, site->where, (int64_t)(address + (uint64_t)site->image->slide));
    return node_offset(program, node_leaf(program, NODE_TASK, site->where, TASK_SITE_ADDRESS),
                       (int64_t)(address - site->address));
}

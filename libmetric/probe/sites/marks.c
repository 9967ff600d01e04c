/* SDT markers. A marker is a nop that a program's author placed, and an ELF note with its name, its address and its
 * arguments. Each argument is a size and an operand in the assembler's syntax, such as "-4@8(%rbp)"; a negative size
 * means that it is signed. */
#include "image.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { STAPSDT_NOTE = 3 };

struct operand_parser {
    struct program *program;
    const struct site *site;
    const char *at;
};

static struct node *take_register(struct operand_parser *operand)
{
    if (*operand->at != '%')
        return NULL;
    operand->at++;

    size_t length = strcspn(operand->at, ",) ");
    int number = register_named((struct metric_span){operand->at, length});

    operand->at += length;
    return number < 0 ? NULL : node_leaf(operand->program, NODE_REGISTER, operand->site->where, number);
}

/* A sum of numbers and at most one symbol. */
static struct node *take_displacement(struct operand_parser *operand)
{
    struct node *sum = node_number(operand->program, operand->site->where, 0);
    uint64_t address;
    char *end;

    while (*operand->at && !strchr("( ", *operand->at)) {
        int64_t number = (int64_t)strtoull(operand->at, &end, 0);

        if (end != operand->at) {
            sum = node_offset(operand->program, sum, number);
            operand->at = end;
            continue;
        }
        if (*operand->at == '+')
            operand->at++;

        size_t length = strcspn(operand->at, "+-( ");
        if (sum->kind != NODE_NUMBER ||
            !image_symbol(operand->site->image, metric_arena_copy(&operand->program->arena, operand->at, length),
                          &address))
            return NULL;
        sum = image_pointer(operand->program, operand->site, address + (uint64_t)sum->number);
        operand->at += length;
    }
    return sum;
}

/* displacement(base,index,scale) */
static struct node *take_address(struct operand_parser *operand)
{
    struct program *program = operand->program;
    struct node *address = take_displacement(operand);

    if (!address || *operand->at != '(' || strncmp(operand->at, "(%rip)", 6) == 0)
        return address;
    for (int position = 0; position < 2 && (*operand->at == '(' || *operand->at == ','); position++) {
        operand->at++;
        if (*operand->at == ',')
            continue;
        struct node *part = take_register(operand);

        if (!part)
            return NULL;
        if (position && *operand->at == ',')
            part = node_binary(program, OP_MULTIPLY, part,
                               node_number(program, part->where, strtol(operand->at + 1, NULL, 10)));
        address = node_binary(program, OP_ADD, part, address);
    }
    return address;
}

static void find_arguments(struct probe_script *script, struct site *site)
{
    struct program *program = &script->program;
    struct metric_span rest = metric_span_of(site->operands);

    for (struct metric_span word = metric_span_word(&rest, " "); word.length; word = metric_span_word(&rest, " ")) {
        const char *sign = memchr(word.start, '@', word.length);
        long size = sign ? strtol(word.start, NULL, 10) : 8;
        struct operand_parser operand = {program, site, sign ? sign + 1 : word.start};
        struct c_place place = {c_integer(program, "long", (unsigned)labs(size % 16), size < 0)};

        if (*operand.at == '%') {
            place.value = take_register(&operand);
        } else if (*operand.at == '$') {
            operand.at++;
            place.value = take_displacement(&operand);
        } else {
            place.address = take_address(&operand);
        }
        site_add_variable(program, site, FORMAT(program, "arg%zu", site->variables.count + 1), ROLE_PARAMETER, place);
    }
}

struct sdt_note {
    uint64_t address, base, semaphore;
    const char *provider, *name, *operands;
};

static bool read_mark(const char *bytes, size_t size, struct sdt_note *mark)
{
    const char **texts[] = {&mark->provider, &mark->name, &mark->operands};
    size_t offset = 3 * sizeof(uint64_t);

    if (size < offset)
        return false;
    memcpy(mark, bytes, offset);
    for (size_t i = 0; i < METRIC_COUNT(texts); i++) {
        if (!memchr(bytes + offset, '\0', size - offset))
            return false;
        *texts[i] = bytes + offset;
        offset += strlen(*texts[i]) + 1;
    }
    return true;
}

/* Markers' names are written with two underscores where DTrace shows a dash. */
static const char *undashed(struct program *program, const char *name)
{
    const char *dash = strchr(name, '-');

    if (!dash || strchr(name, '['))
        return name;
    return FORMAT(program, "%.*s__%s", (int)(dash - name), name, undashed(program, dash + 1));
}

size_t add_mark_sites(struct resolution *resolution, struct image *image, const char *provider, const char *name,
                      const char *prefix)
{
    struct program *program = resolution->program;
    Elf_Data *notes = elf_getdata(image_section(image, ".note.stapsdt"), NULL);
    GElf_Shdr base = {0};
    GElf_Nhdr note;
    size_t owner, content, count = 0;
    struct sdt_note mark;

    name = strlen(name) < METRIC_MAX_NAME ? undashed(program, name) : name;
    gelf_getshdr(image_section(image, ".stapsdt.base"), &base);
    for (size_t next = 0; notes;) {
        next = gelf_getnote(notes, next, &note, &owner, &content);
        if (next == 0)
            break;
        if (note.n_type != STAPSDT_NOTE || !read_mark((const char *)notes->d_buf + content, note.n_descsz, &mark))
            continue;
        if (fnmatch(provider ? provider : "*", mark.provider, 0) != 0 || fnmatch(name, mark.name, 0) != 0)
            continue;
        struct site *site = site_add(resolution, SITE_USER);
        /* A prelinker may have moved the code since the note was written. */
        uint64_t moved = base.sh_addr ? base.sh_addr - mark.base : 0;
        const struct symbol *function = symbol_at(image_functions(image), mark.address + moved);

        site->image = image;
        site->pid = point_pid(resolution);
        site->address = mark.address + moved;
        site->semaphore = mark.semaphore ? mark.semaphore + moved : 0;
        site->symbol = mark.name;
        site->provider = mark.provider;
        site->operands = mark.operands;
        site->function = function ? function->name : "";
        site->find_variables = find_arguments;
        site->point = FORMAT(program, "%s%s.mark(%s)", prefix,
                             provider ? FORMAT(program, ".provider(%s)", quoted(program, mark.provider)) : "",
                             quoted(program, mark.name));
        count++;
    }
    return count;
}

void resolve_marks(struct resolution *resolution)
{
    const char *prefix, *name = point_string(resolution->point, "mark");
    struct image *image = point_image(resolution, &prefix);

    if (add_mark_sites(resolution, image, point_string(resolution->point, "provider"), name, prefix) == 0)
        fail_absent(resolution, "%s has no marker %s", image->path, name);
}

/* DWARF's types. */
#include "image.h"

#include <dwarf.h>

enum { MAX_TYPE_DEPTH = 32 };

static const struct c_type *convert(struct program *program, struct image *image, Dwarf_Die *die, int depth);

static Dwarf_Die *referred(Dwarf_Die *die, Dwarf_Die *type)
{
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &(Dwarf_Attribute){0}), type);
}

static uint64_t number_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &(Dwarf_Attribute){0}), &number) == 0 ? number : 0;
}

static bool names_type(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_typedef || tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type;
}

/* `tagged` means that the name came after "struct" or the like, so that a typedef will not do. */
static bool find_in(Dwarf_Die *scope, const char *name, bool tagged, Dwarf_Die *found, int depth)
{
    Dwarf_Die child;

    EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);
        const char *own = names_type(tag) ? dwarf_diename(&child) : NULL;
        bool is_named = own && strcmp(own, name) == 0 && (!tagged || tag != DW_TAG_typedef);

        if (is_named && !dwarf_hasattr(&child, DW_AT_declaration)) {
            *found = child;
            return true;
        }
        if (tag == DW_TAG_namespace && depth < MAX_TYPE_DEPTH && find_in(&child, name, tagged, found, depth + 1))
            return true;
    }
    return false;
}

static bool find_definition(struct image *image, const char *name, bool tagged, Dwarf_Die *found)
{
    Dwarf *files[] = {image->dwarf, dwarf_getalt(image->dwarf)};
    Dwarf_Die die;

    for (size_t i = 0; i < METRIC_COUNT(files); i++)
        for (Dwarf_CU *unit = NULL; files[i] && next_unit(files[i], &unit, &die);)
            if (find_in(&die, name, tagged, found, 0))
                return true;
    return false;
}

static struct c_member member_of(struct program *program, struct image *image, Dwarf_Die *die)
{
    struct c_member member = {dwarf_diename(die), dwarf_type_of(program, image, die),
                              8 * number_of(die, DW_AT_data_member_location) + number_of(die, DW_AT_data_bit_offset),
                              (unsigned)number_of(die, DW_AT_bit_size)};

    /* The older form counts from the high end of the unit that holds the field. */
    if (dwarf_hasattr(die, DW_AT_bit_offset))
        member.bit_offset += 8 * number_of(die, DW_AT_byte_size) - number_of(die, DW_AT_bit_offset) - member.bits;
    return member;
}

static struct c_members members_of(struct program *program, const struct c_type *type)
{
    struct c_members members = {0};
    Dwarf_Die die = *(const Dwarf_Die *)type->id, child;

    if (dwarf_hasattr(&die, DW_AT_declaration) && dwarf_diename(&die))
        find_definition(type->owner, dwarf_diename(&die), true, &die);
    EACH_CHILD (child, &die) {
        int tag = dwarf_tag(&child);

        if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) && !dwarf_hasattr(&child, DW_AT_declaration)) {
            struct c_member member = member_of(program, type->owner, &child);

            APPEND(program, members, member);
        }
    }
    return members;
}

static const struct c_type *with_dimensions(struct program *program, const struct c_type *element, Dwarf_Die range,
                                            int depth)
{
    Dwarf_Die next;
    uint64_t count = dwarf_hasattr(&range, DW_AT_upper_bound) ? number_of(&range, DW_AT_upper_bound) + 1
                                                              : number_of(&range, DW_AT_count);

    if (depth < MAX_TYPE_DEPTH && dwarf_siblingof(&range, &next) == 0)
        element = with_dimensions(program, element, next, depth + 1);
    return c_array(program, element, count);
}

static void fill_base(struct c_type *type, Dwarf_Die *die)
{
    uint64_t encoding = number_of(die, DW_AT_encoding);

    type->kind = encoding == DW_ATE_float || encoding == DW_ATE_complex_float ? C_FLOAT : C_INTEGER;
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    type->is_char = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
}

static const struct c_type *convert(struct program *program, struct image *image, Dwarf_Die *die, int depth)
{
    struct c_type *type = NEW(program, struct c_type);
    Dwarf_Die other;

    *type = (struct c_type){C_VOID, "void", .kernel = image->kernel, .owner = image};
    if (!die || depth > MAX_TYPE_DEPTH)
        return type;

    int tag = dwarf_tag(die);
    const char *name = dwarf_diename(die) ? dwarf_diename(die) : "{...}";

    type->size = number_of(die, DW_AT_byte_size);
    switch (tag) {
    case DW_TAG_base_type:
        type->name = name;
        fill_base(type, die);
        return type;
    case DW_TAG_enumeration_type:
        type->kind = C_INTEGER;
        type->name = FORMAT(program, "enum %s", name);
        type->is_signed = !referred(die, &other) || convert(program, image, &other, depth + 1)->is_signed;
        return type;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        type->kind = tag == DW_TAG_union_type ? C_UNION : C_STRUCT;
        type->name = FORMAT(program, "%s %s", tag == DW_TAG_union_type ? "union" : "struct", name);
        type->members = members_of;
        type->id = (uintptr_t)memcpy(NEW(program, Dwarf_Die), die, sizeof *die);
        return type;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return c_pointer(program, convert(program, image, referred(die, &other), depth + 1));
    case DW_TAG_subroutine_type:
        type->name = "function";
        return type;
    default:
        *type = *convert(program, image, referred(die, &other), depth + 1);
    }
    if (tag == DW_TAG_array_type)
        return dwarf_child(die, &other) == 0 ? with_dimensions(program, type, other, 0) : c_array(program, type, 0);
    if (tag == DW_TAG_typedef)
        type->name = name;
    if (tag == DW_TAG_const_type)
        type->name = FORMAT(program, "%s const", type->name);
    return type;
}

const struct c_type *dwarf_type_of(struct program *program, struct image *image, Dwarf_Die *die)
{
    return convert(program, image, referred(die, &(Dwarf_Die){0}), 0);
}

const struct c_type *image_type(struct program *program, struct image *image, const char *name)
{
    struct metric_span rest = metric_span_of(name);
    bool tagged = metric_span_skip(&rest, "struct ") || metric_span_skip(&rest, "union ") ||
                  metric_span_skip(&rest, "class ") || metric_span_skip(&rest, "enum ");
    Dwarf_Die die;

    if (!image_dwarf(image) || !find_definition(image, rest.start, tagged, &die))
        return NULL;
    return convert(program, image, &die, 0);
}

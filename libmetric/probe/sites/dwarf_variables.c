/* The variables that are in scope at a site. */
#include "image.h"

#include <dwarf.h>

static const char *name_of(Dwarf_Die *die)
{
    return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &(Dwarf_Attribute){0}));
}

static enum role role_of(Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;

    if (dwarf_tag(variable) != DW_TAG_variable)
        return ROLE_PARAMETER;
    if (dwarf_getlocation(dwarf_attr_integrate(variable, DW_AT_location, &attribute), &operations, &count) != 0 ||
        count != 1)
        return ROLE_LOCAL;

    uint8_t atom = operations[0].atom;
    bool has_fixed_address = atom == DW_OP_addr || atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index;
    return has_fixed_address ? ROLE_STATIC : ROLE_LOCAL;
}

static bool is_listed(const struct site *site, const char *name)
{
    for (size_t i = 0; i < site->variables.count; i++)
        if (strcmp(site->variables.items[i].name, name) == 0)
            return true;
    return false;
}

static void add_scope(struct program *program, struct site *site, Dwarf_Die *scope, bool statics_only, int depth)
{
    Dwarf_Die child;

    EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);
        const char *name = tag == DW_TAG_formal_parameter || tag == DW_TAG_variable ? name_of(&child) : NULL;

        if (!name || dwarf_hasattr_integrate(&child, DW_AT_declaration) || strncmp(name, "__func__", 8) == 0 ||
            strcmp(name, "__PRETTY_FUNCTION__") == 0)
            continue;
        enum role role = role_of(&child);

        if (!statics_only || (role == ROLE_STATIC && !is_listed(site, name)))
            site_add_variable(program, site, name, role, dwarf_place(program, site, &child));
    }
    EACH_CHILD (child, scope) {
        bool everywhere = !dwarf_hasattr(&child, DW_AT_low_pc) && !dwarf_hasattr(&child, DW_AT_ranges);

        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < MAX_DEPTH &&
            (everywhere || dwarf_haspc(&child, site->address) > 0))
            add_scope(program, site, &child, statics_only, depth + 1);
    }
}

void find_dwarf_variables(struct probe_script *script, struct site *site)
{
    struct program *program = &script->program;
    Dwarf_Die function = ((const struct code_spot *)site->origin)->function, origin;

    if (site->returns) {
        const struct c_type *type = dwarf_type_of(program, site->image, &function);

        if ((type->kind == C_INTEGER || type->kind == C_POINTER) && type->size <= sizeof(int64_t))
            site_add_variable(
                program, site, "return", ROLE_RETURN,
                (struct c_place){type, .value = node_leaf(program, NODE_REGISTER, site->where, REGISTER_AX)});
    }
    add_scope(program, site, &function, site->returns, 0);
    /* gcc keeps a function's statics only with its abstract form. */
    if (dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &(Dwarf_Attribute){0}), &origin))
        add_scope(program, site, &origin, true, 0);
}

static bool find_global(Dwarf_Die *scope, const char *name, bool external_only, Dwarf_Die *found, int depth)
{
    Dwarf_Die child;

    EACH_CHILD (child, scope) {
        const char *own = dwarf_tag(&child) == DW_TAG_variable ? name_of(&child) : NULL;

        if (own && strcmp(own, name) == 0 && (!external_only || dwarf_hasattr_integrate(&child, DW_AT_external)) &&
            (dwarf_hasattr(&child, DW_AT_location) || dwarf_hasattr(&child, DW_AT_const_value))) {
            *found = child;
            return true;
        }
        if (dwarf_tag(&child) == DW_TAG_namespace && depth < MAX_DEPTH &&
            find_global(&child, name, external_only, found, depth + 1))
            return true;
    }
    return false;
}

struct c_place image_variable(struct probe_script *script, struct site *site, const char *name)
{
    struct program *program = &script->program;
    const char *file = strchr(name, '@');
    Dwarf_Die unit, variable;

    if (!image_dwarf(site->image))
        return (struct c_place){0};
    if (file) {
        name = metric_arena_copy(&program->arena, name, (size_t)(file - name));
        file++;
    }
    if (!file && site->find_variables == find_dwarf_variables) {
        Dwarf_Die outer = ((const struct code_spot *)site->origin)->outer;

        if (dwarf_diecu(&outer, &unit, NULL, NULL) && find_global(&unit, name, false, &variable, 0))
            return dwarf_place(program, site, &variable);
    }
    /* To search all of a kernel would take a minute and a gigabyte. */
    if (!file && site->image->kernel)
        return (struct c_place){0};
    for (Dwarf_CU *each = NULL; next_unit(site->image->dwarf, &each, &unit);) {
        const char *unit_name = dwarf_diename(&unit);

        if (file && (!unit_name || !file_matches(file, unit_name)))
            continue;
        if (find_global(&unit, name, !file, &variable, 0))
            return dwarf_place(program, site, &variable);
    }
    return (struct c_place){0};
}

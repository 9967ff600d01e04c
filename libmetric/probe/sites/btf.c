/* The kernel's types, from its BTF. */
#include "kernel.h"

#include <bpf/libbpf.h>

const struct btf *kernel_btf(struct probe_script *script, struct where where)
{
    struct kernel *kernel = kernel_of(script);

    libbpf_set_print(NULL);
    if (!kernel->btf)
        kernel->btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
    if (!kernel->btf)
        fail_with(&script->program, -ENOENT, where,
                  "this needs the kernel's types, but /sys/kernel/btf/vmlinux (CONFIG_DEBUG_INFO_BTF) is %s",
                  errno == ENOENT ? "missing" : "unreadable");
    return kernel->btf;
}

static struct c_members members_of(struct program *program, const struct c_type *type)
{
    const struct btf *btf = type->owner;
    const struct btf_type *whole = btf__type_by_id(btf, (uint32_t)type->id);
    struct c_members members = {0};

    for (uint32_t i = 0; i < btf_vlen(whole); i++) {
        const struct btf_member *member = &btf_members(whole)[i];
        struct c_member made = {member->name_off ? btf__name_by_offset(btf, member->name_off) : NULL,
                                btf_c_type(program, btf, member->type), btf_member_bit_offset(whole, i),
                                btf_member_bitfield_size(whole, i)};

        APPEND(program, members, made);
    }
    return members;
}

const struct c_type *btf_c_type(struct program *program, const struct btf *btf, uint32_t id)
{
    const struct btf_type *own = btf__type_by_id(btf, id);
    const char *name = own->name_off ? btf__name_by_offset(btf, own->name_off) : "{...}";
    struct c_type *type = NEW(program, struct c_type);

    *type = (struct c_type){C_VOID, "void", .kernel = true, .owner = (void *)btf, .id = id};
    if (btf_is_ptr(own))
        return c_pointer(program, btf_c_type(program, btf, own->type));
    if (btf_is_array(own))
        return c_array(program, btf_c_type(program, btf, btf_array(own)->type), btf_array(own)->nelems);
    if (btf_is_typedef(own) || btf_is_mod(own)) {
        *type = *btf_c_type(program, btf, own->type);
        if (btf_is_typedef(own))
            type->name = name;
        else if (btf_is_const(own))
            type->name = FORMAT(program, "%s const", type->name);
    } else if (btf_is_int(own) || btf_is_any_enum(own)) {
        type->kind = C_INTEGER;
        type->name = btf_is_int(own) ? name : FORMAT(program, "enum %s", name);
        type->size = own->size;
        type->is_signed = btf_is_int(own) ? btf_int_encoding(own) & BTF_INT_SIGNED : btf_kflag(own);
        type->is_char = own->size == 1 && strstr(name, "char");
    } else if (btf_is_composite(own) || btf_is_fwd(own)) {
        type->kind = btf_is_union(own) ? C_UNION : C_STRUCT;
        type->name = FORMAT(program, "%s %s", btf_is_union(own) ? "union" : "struct", name);
        type->size = btf_is_fwd(own) ? 0 : own->size;
        type->members = members_of;
    }
    return type;
}

const struct c_type *kernel_type(struct probe_script *script, struct where where, const char *name)
{
    static const uint32_t kinds[] = {BTF_KIND_STRUCT, BTF_KIND_UNION, BTF_KIND_TYPEDEF, BTF_KIND_INT};
    const struct btf *btf = kernel_btf(script, where);
    struct kernel *kernel = script->kernel;
    struct known_type known = {name};
    struct metric_span bare = metric_span_of(name);

    if (!metric_span_skip(&bare, "struct "))
        metric_span_skip(&bare, "union ");
    for (size_t i = 0; i < kernel->types.count; i++)
        if (strcmp(kernel->types.items[i].name, name) == 0)
            return kernel->types.items[i].type;
    for (size_t i = 0; i < METRIC_COUNT(kinds) && !known.type; i++) {
        int32_t id = btf__find_by_name_kind(btf, bare.start, kinds[i]);

        known.type = id > 0 ? btf_c_type(&script->program, btf, (uint32_t)id) : NULL;
    }
    APPEND(&script->program, kernel->types, known);
    return known.type;
}

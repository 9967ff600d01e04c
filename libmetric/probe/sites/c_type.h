/* The types and variables of a probed program, whether DWARF, BTF or a table describes them. */
#ifndef PROBE_C_TYPE_H
#define PROBE_C_TYPE_H

#include "lang/syntax.h"

enum c_kind { C_VOID, C_INTEGER, C_FLOAT, C_POINTER, C_ARRAY, C_STRUCT, C_UNION };

struct c_member {
    const char *name; /* NULL for an anonymous struct or union, or a base class */
    const struct c_type *type;
    uint64_t bit_offset;
    unsigned bits; /* of a bit field; else 0 */
};

struct c_members {
    struct c_member *items;
    size_t count, capacity;
};

struct c_type {
    enum c_kind kind;
    const char *name;
    uint64_t size;
    bool is_signed, is_char;
    bool kernel;                 /* a value of this type lies in the kernel's memory */
    const struct c_type *target; /* of a pointer or an array */
    /* Members are read when they are asked for, since types refer to each other without end. */
    struct c_members (*members)(struct program *program, const struct c_type *type);
    void *owner;
    uintptr_t id;
};

/* Where a value is: in memory at `address`, or in `value`, or nowhere if it was optimised out. */
struct c_place {
    const struct c_type *type;
    struct node *address, *value;
    unsigned bit_offset, bits;
};

enum role { ROLE_RETURN, ROLE_PARAMETER, ROLE_LOCAL, ROLE_STATIC };

struct c_variable {
    const char *name;
    enum role role;
    struct c_place place;
};

struct c_variables {
    struct c_variable *items;
    size_t count, capacity;
};

/* These three make a type in the program's arena. Sizes are in bytes. */
const struct c_type *c_integer(struct program *program, const char *name, unsigned size, bool is_signed);
const struct c_type *c_pointer(struct program *program, const struct c_type *target);
const struct c_type *c_array(struct program *program, const struct c_type *element, uint64_t count);

/* In the order of struct pt_regs, and of struct user_regs_struct. */
// clang-format off
enum cpu_register {
    REGISTER_R15, REGISTER_R14, REGISTER_R13, REGISTER_R12, REGISTER_BP, REGISTER_BX, REGISTER_R11, REGISTER_R10,
    REGISTER_R9, REGISTER_R8, REGISTER_AX, REGISTER_CX, REGISTER_DX, REGISTER_SI, REGISTER_DI, REGISTER_SYSCALL,
    REGISTER_IP, REGISTER_CS, REGISTER_FLAGS, REGISTER_SP,
};
// clang-format on

enum {
    REGISTER_ARGUMENTS = 6,
    USER_CODE_SEGMENT = 0x33, /* of 64-bit programs; the syscalls of others have other numbers */
    PAGE = 4096,
};

extern const enum cpu_register function_arguments[REGISTER_ARGUMENTS], syscall_arguments[REGISTER_ARGUMENTS];
/* Takes any of a register's names, such as rax, eax or al. Returns -1 for others. */
int register_named(struct metric_span name);

#endif

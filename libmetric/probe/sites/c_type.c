/* Types made from other types, and the processor's registers. */
#include "c_type.h"

const enum cpu_register function_arguments[] = {REGISTER_DI, REGISTER_SI, REGISTER_DX,
                                                REGISTER_CX, REGISTER_R8, REGISTER_R9};
const enum cpu_register syscall_arguments[] = {REGISTER_DI,  REGISTER_SI, REGISTER_DX,
                                               REGISTER_R10, REGISTER_R8, REGISTER_R9};

const struct c_type *c_integer(struct program *program, const char *name, unsigned size, bool is_signed)
{
    struct c_type *type = NEW(program, struct c_type);

    *type = (struct c_type){C_INTEGER, name, size, is_signed, .is_char = size == 1 && strstr(name, "char")};
    return type;
}

const struct c_type *c_pointer(struct program *program, const struct c_type *target)
{
    struct c_type *type = NEW(program, struct c_type);

    *type = (struct c_type){C_POINTER, FORMAT(program, "%s*", target->name), sizeof(void *), .kernel = target->kernel,
                            .target = target};
    return type;
}

const struct c_type *c_array(struct program *program, const struct c_type *element, uint64_t count)
{
    struct c_type *type = NEW(program, struct c_type);

    *type = (struct c_type){C_ARRAY, FORMAT(program, "%s[]", element->name), count * element->size,
                            .kernel = element->kernel, .target = element};
    return type;
}

int register_named(struct metric_span name)
{
    static const char *const names[] = {"r15 r15d r15w r15b",  "r14 r14d r14w r14b", "r13 r13d r13w r13b",
                                        "r12 r12d r12w r12b",  "rbp ebp bp bpl",     "rbx ebx bx bl",
                                        "r11 r11d r11w r11b",  "r10 r10d r10w r10b", "r9 r9d r9w r9b",
                                        "r8 r8d r8w r8b",      "rax eax ax al",      "rcx ecx cx cl",
                                        "rdx edx dx dl",       "rsi esi si sil",     "rdi edi di dil",
                                        "orig_rax orig_ax",    "rip eip ip",         "cs",
                                        "rflags eflags flags", "rsp esp sp spl"};

    for (size_t i = 0; i < METRIC_COUNT(names); i++) {
        struct metric_span rest = metric_span_of(names[i]);

        while (rest.length)
            if (span_compare(metric_span_word(&rest, " "), name) == 0)
                return (int)i;
    }
    return -1;
}

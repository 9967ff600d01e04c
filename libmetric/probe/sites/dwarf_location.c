/* DWARF's location expressions, as expressions of ours. A location is a small program for a stack machine, such as
 * "register 7, plus 16". We run it at compile time with trees on the stack in place of numbers, and so get a tree
 * that BPF or the interpreter can work out at each event. What a tree cannot express counts as optimised out. */
#include "image.h"

#include <dwarf.h>
#include <stdlib.h>

enum { STACK_SIZE = 16, MAX_OPERATIONS = 48 };

struct location_machine {
    struct program *program;
    const struct site *site;
    Dwarf_Attribute *attribute; /* NULL for the unwind tables */
    struct node *stack[STACK_SIZE];
    size_t depth;
    bool is_value, nested;
};

static const enum cpu_register registers[] = {REGISTER_AX,  REGISTER_DX,  REGISTER_CX,  REGISTER_BX,  REGISTER_SI,
                                              REGISTER_DI,  REGISTER_BP,  REGISTER_SP,  REGISTER_R8,  REGISTER_R9,
                                              REGISTER_R10, REGISTER_R11, REGISTER_R12, REGISTER_R13, REGISTER_R14,
                                              REGISTER_R15, REGISTER_IP};

static const struct {
    uint8_t atom;
    enum op op;
} operators[] = {{DW_OP_plus, OP_ADD},           {DW_OP_minus, OP_SUBTRACT}, {DW_OP_mul, OP_MULTIPLY},
                 {DW_OP_and, OP_BIT_AND},        {DW_OP_or, OP_BIT_OR},      {DW_OP_xor, OP_BIT_XOR},
                 {DW_OP_shl, OP_LEFT},           {DW_OP_shra, OP_RIGHT},     {DW_OP_eq, OP_EQUAL},
                 {DW_OP_shr, OP_RIGHT_UNSIGNED}, {DW_OP_ne, OP_UNEQUAL},     {DW_OP_lt, OP_LESS},
                 {DW_OP_le, OP_AT_MOST},         {DW_OP_gt, OP_GREATER},     {DW_OP_ge, OP_AT_LEAST},
                 {DW_OP_neg, OP_NEGATE},         {DW_OP_not, OP_INVERT}};

static struct node *run(struct location_machine *machine, const Dwarf_Op *operations, size_t count);

static struct node *pop(struct location_machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : NULL;
}

static struct node *plus(const struct location_machine *machine, struct node *base, Dwarf_Word offset)
{
    return base ? node_offset(machine->program, base, (int64_t)offset) : NULL;
}

static struct node *in_register(const struct location_machine *machine, Dwarf_Word number)
{
    if (number >= METRIC_COUNT(registers) || machine->site->returns)
        return NULL;
    return node_leaf(machine->program, NODE_REGISTER, machine->site->where, registers[number]);
}

static struct node *run_attribute(struct location_machine *machine)
{
    Dwarf_Op *operations;
    size_t count;

    if (dwarf_getlocation_addr(machine->attribute, machine->site->address, &operations, &count, 1) != 1)
        return NULL;
    return run(machine, operations, count);
}

struct node *dwarf_frame_address(struct program *program, const struct site *site)
{
    struct image *image = site->image;
    Dwarf_Frame *frame;
    Dwarf_Op *operations;
    size_t count;

    /* Without that section libdw would read the whole file, after which libelf frees none that it read before. */
    if (!image->unwind_tables && image_section(image, ".eh_frame"))
        image->unwind_tables = dwarf_getcfi_elf(image->main.elf);
    if (dwarf_cfi_addrframe(image->unwind_tables, site->address, &frame) != 0 &&
        dwarf_cfi_addrframe(dwarf_getcfi(image->dwarf), site->address, &frame) != 0)
        return NULL;

    struct node *address = dwarf_frame_cfa(frame, &operations, &count) == 0
                               ? run(&(struct location_machine){program, site, .nested = true}, operations, count)
                               : NULL;
    free(frame);
    return address;
}

static struct node *frame_base(const struct location_machine *machine)
{
    const struct code_spot *spot = machine->site->origin;
    Dwarf_Die outer = spot && !machine->nested ? spot->outer : (Dwarf_Die){0};
    Dwarf_Attribute attribute;

    if (!outer.addr || !dwarf_attr_integrate(&outer, DW_AT_frame_base, &attribute))
        return NULL;
    return run_attribute(&(struct location_machine){machine->program, machine->site, &attribute, .nested = true});
}

/* What a register held at the entry is known only there. */
static struct node *entry_value(const struct location_machine *machine, const Dwarf_Op *operation)
{
    const struct code_spot *spot = machine->site->origin;
    Dwarf_Attribute inner;

    if (!spot || machine->nested || spot->inlined || machine->site->address != spot->entry)
        return NULL;
    if (dwarf_getlocation_attr(machine->attribute, operation, &inner) != 0)
        return NULL;
    return run_attribute(&(struct location_machine){machine->program, machine->site, &inner, .nested = true});
}

static struct node *indexed_address(const struct location_machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute inner;
    Dwarf_Addr address;

    if (dwarf_getlocation_attr(machine->attribute, operation, &inner) != 0 || dwarf_formaddr(&inner, &address) != 0)
        return NULL;
    return image_pointer(machine->program, machine->site, address);
}

static struct node *calculate(struct location_machine *machine, uint8_t atom)
{
    for (size_t i = 0; i < METRIC_COUNT(operators); i++) {
        if (operators[i].atom != atom)
            continue;
        bool unary = operators[i].op >= OP_NEGATE;
        struct node *b = pop(machine);
        struct node *a = unary ? b : pop(machine);

        if (!a || !b)
            return NULL;
        if (unary)
            return node_unary(machine->program, operators[i].op, a);
        return node_binary(machine->program, operators[i].op, a, b);
    }
    return NULL;
}

static struct node *dereference(struct location_machine *machine, const Dwarf_Op *operation)
{
    struct node *address = pop(machine);
    Dwarf_Word size = operation->atom == DW_OP_deref ? 8 : operation->number;

    if (!address || size > 8)
        return NULL;
    return node_read(machine->program, address, (unsigned)size, machine->site->image->kernel);
}

/* What an operation pushes. */
static struct node *step(struct location_machine *machine, const Dwarf_Op *operation)
{
    struct program *program = machine->program;
    const struct site *site = machine->site;
    uint8_t atom = operation->atom;

    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return node_number(program, site->where, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return node_number(program, site->where, (int64_t)operation->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return plus(machine, in_register(machine, atom - DW_OP_breg0), operation->number);
    if ((atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx) {
        machine->is_value = true;
        return in_register(machine, atom == DW_OP_regx ? operation->number : (Dwarf_Word)atom - DW_OP_reg0);
    }
    switch (atom) {
    case DW_OP_addr:
        return image_pointer(program, site, operation->number);
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return indexed_address(machine, operation);
    case DW_OP_bregx:
        return plus(machine, in_register(machine, operation->number), operation->number2);
    case DW_OP_fbreg:
        return plus(machine, frame_base(machine), operation->number);
    case DW_OP_call_frame_cfa:
        return machine->attribute ? dwarf_frame_address(program, site) : NULL;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return entry_value(machine, operation);
    case DW_OP_plus_uconst:
        return plus(machine, pop(machine), operation->number);
    case DW_OP_deref:
    case DW_OP_deref_size:
        return dereference(machine, operation);
    case DW_OP_stack_value:
        machine->is_value = true;
        return pop(machine);
    case DW_OP_dup:
        return machine->depth ? machine->stack[machine->depth - 1] : NULL;
    default:
        return calculate(machine, atom);
    }
}

static struct node *run(struct location_machine *machine, const Dwarf_Op *operations, size_t count)
{
    if (count > MAX_OPERATIONS)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        /* One piece at the end only says how wide the value is. */
        struct node *pushed =
            operations[i].atom == DW_OP_piece && i + 1 == count ? pop(machine) : step(machine, &operations[i]);

        if (!pushed || machine->depth == STACK_SIZE)
            return NULL;
        machine->stack[machine->depth++] = pushed;
    }
    return pop(machine);
}

static unsigned bits_of_form(unsigned form)
{
    switch (form) {
    case DW_FORM_data1:
        return 8;
    case DW_FORM_data2:
        return 16;
    case DW_FORM_data4:
        return 32;
    default:
        return 64;
    }
}

struct c_place dwarf_place(struct program *program, const struct site *site, Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Sword constant;
    struct location_machine machine = {program, site, &attribute};
    struct c_place place = {dwarf_type_of(program, site->image, variable)};

    if (dwarf_attr_integrate(variable, DW_AT_location, &attribute)) {
        struct node *result = run_attribute(&machine);

        if (machine.is_value)
            place.value = result;
        else
            place.address = result;
    } else if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute) &&
               dwarf_formsdata(&attribute, &constant) == 0) {
        /* The fixed forms have no sign; a negative constant comes as sdata. */
        unsigned bits = bits_of_form(dwarf_whatform(&attribute));

        place.value = node_number(program, site->where, extend_bits(constant, bits, false));
    }
    return place;
}

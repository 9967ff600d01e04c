/* Copies of instructions that run at another address. Zydis decodes them.
 *
 * Most instructions do the same anywhere, so the copy is the instruction itself and then a jump back. Three kinds
 * depend on where they are. One that finds its data relative to the instruction pointer gets a corrected displacement.
 * A relative jump becomes an absolute one. A call must push the address after the original, and not after the copy,
 * or backtraces and exceptions would lose their way. */
#include "x86.h"

#include <Zydis/Zydis.h>
#include <assert.h>
#include <string.h>

enum {
    ABSOLUTE_JUMP_SIZE = 14,
    LONG_TO_SHORT_BRANCH = 0x10, /* 0F 8x has a distance of 32 bits, and 7x is the same branch with one of 8 */
    MODRM_PUSH = 6 << 3,         /* turns opcode FF from an indirect call into a push of the same operand */
};

static bool has_relative_data(const ZydisDecodedInstruction *decoded)
{
    return (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) && decoded->raw.modrm.mod == 0 &&
           decoded->raw.modrm.rm == 5 && decoded->raw.disp.size == 32;
}

static bool can_be_moved(const ZydisDecodedInstruction *decoded)
{
    bool is_call = decoded->mnemonic == ZYDIS_MNEMONIC_CALL;
    bool is_relative = decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE;

    if (decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN)
        return false;
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return false;
    /* The push that stands for a call would obey this prefix, and push only two bytes. */
    if (is_call && (decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !decoded->raw.rex.W)
        return false;
    /* With addresses of 32 bits, a displacement wraps and a loop counts in another register. */
    return !is_relative || decoded->address_width == 64 || (is_call && !has_relative_data(decoded));
}

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    bool has_distance = decoded->raw.imm[0].is_relative;

    if (decoded->mnemonic == ZYDIS_MNEMONIC_CALL)
        return has_distance ? X86_CALL : X86_INDIRECT_CALL;
    if (!has_distance)
        return X86_PLAIN;
    return decoded->mnemonic == ZYDIS_MNEMONIC_JMP ? X86_JUMP : X86_BRANCH;
}

bool x86_decode(const uint8_t bytes[X86_LONGEST], struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, X86_LONGEST, &decoded)))
        return false;

    *instruction = (struct instruction){kind_of(&decoded), decoded.length, decoded.raw.modrm.offset};
    if (has_relative_data(&decoded))
        instruction->relative_at = decoded.raw.disp.offset;
    if (decoded.raw.imm[0].is_relative)
        instruction->distance = (int32_t)decoded.raw.imm[0].value.s;
    if (instruction->kind == X86_BRANCH) {
        instruction->short_form = decoded.opcode;
        if (decoded.opcode_map == ZYDIS_OPCODE_MAP_0F)
            instruction->short_form -= LONG_TO_SHORT_BRANCH;
    }
    return can_be_moved(&decoded);
}

/* Each of these writes at `code`, and returns the end of what it wrote. */

static uint8_t *put(uint8_t *code, const void *bytes, size_t length)
{
    return mempcpy(code, bytes, length);
}

static uint8_t *put_jump(uint8_t *code, uint64_t target)
{
    code = put(code, "\xff\x25\0\0\0\0", 6); /* jmp *0(%rip) */
    return put(code, &target, sizeof target);
}

/* Stores a return address at an offset from the stack pointer, and touches no register and no flag. */
static uint8_t *put_return_address(uint8_t *code, uint64_t address, uint8_t offset)
{
    for (int half = 0; half < 2; half++) {
        code = put(code, "\xc7\x44\x24", 3); /* movl $N, offset(%rsp) */
        *code++ = (uint8_t)(offset + 4 * half);
        code = put(code, (const char *)&address + 4 * half, 4);
    }
    return code;
}

/* False if the data are more than 2 GiB from the copy. */
static bool correct_displacement(uint8_t *field, uint64_t from, uint64_t to)
{
    int32_t displacement;

    memcpy(&displacement, field, sizeof displacement);

    int64_t corrected = displacement + (int64_t)(from - to);
    displacement = (int32_t)corrected;
    memcpy(field, &displacement, sizeof displacement);
    return corrected == displacement;
}

bool x86_detour(const uint8_t bytes[X86_LONGEST], const struct instruction *instruction, uint64_t from, uint64_t to,
                uint8_t code[X86_DETOUR_SIZE])
{
    uint64_t next = from + instruction->length;
    uint64_t target = next + (uint64_t)(int64_t)instruction->distance;
    uint8_t *end = code;

    switch (instruction->kind) {
    case X86_PLAIN:
        end = put(end, bytes, instruction->length);
        end = put_jump(end, next);
        break;
    case X86_JUMP:
        end = put_jump(end, target);
        break;
    case X86_BRANCH:
        /* If the branch is taken, it skips the first of two jumps. */
        *end++ = instruction->short_form;
        *end++ = ABSOLUTE_JUMP_SIZE;
        end = put_jump(end, next);
        end = put_jump(end, target);
        break;
    case X86_CALL:
        end = put(end, "\x50", 1); /* push %rax, to make room */
        end = put_return_address(end, next, 0);
        end = put_jump(end, target);
        break;
    case X86_INDIRECT_CALL:
        /* Push the target twice, put the return address in place of the first, and return to the second. */
        end = put(end, bytes, instruction->length);
        code[instruction->modrm_at] |= MODRM_PUSH;
        end = put(end, "\xff\x34\x24", 3); /* push (%rsp) */
        end = put_return_address(end, next, 8);
        end = put(end, "\xc3", 1); /* ret */
        break;
    }
    assert(end <= code + X86_DETOUR_SIZE);
    return !instruction->relative_at || correct_displacement(code + instruction->relative_at, from, to);
}

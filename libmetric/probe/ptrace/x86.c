/* The lengths of instructions, and copies of them that run at another address. */
#include "x86.h"

#include <string.h>

// clang-format off
/* What follows each opcode, sixteen to a row:
 *   .  nothing          b  a byte               z  a word or a double word    v  the same, or 8 bytes with REX.W
 *   m  ModRM            M  ModRM and a byte     Z  ModRM, and as z            t  ModRM, and for TEST its operand
 *   w  a word           e  a word and a byte    a  an address                 j  an 8-bit distance, and J a 32-bit one
 *   p  it is a prefix   x  it is invalid, or treated apart */
static const char one_byte[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "xxxxxxxxxxxxxxxx" "................" "xxxmppppzZbM...." "jjjjjjjjjjjjjjjj"
    "MZxMmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "MMw.xxMZe.xxxbxx" "mmmmxxx.mmmmmmmm" "jjjjbbbbJJxj...." "pxpp..tt......mm";
static const char two_bytes[] =
    "mmmmx.....x.xmxx" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "MMMMmmm.mmxxmmmm"
    "JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mMmxx...mMmmm" "mmmmmmmmmmMmmmmm"
    "mmMmMMMm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

enum { ESCAPE = 0x0f, VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62, GROUP_5 = 0xff, PADDED = 2 * X86_LONGEST + 2 };

struct decoder {
    uint8_t bytes[PADDED];
    size_t at;
    bool short_operand, short_address, wide;
    int map; /* 0 for one byte, 1 after 0F, 2 after 0F 38, 3 after 0F 3A */
    uint8_t opcode;
};

/* Returns the letter of the opcode. */
static char read_opcode(struct decoder *decoder)
{
    const uint8_t *bytes = decoder->bytes;

    for (; decoder->at < X86_LONGEST && one_byte[bytes[decoder->at]] == 'p'; decoder->at++) {
        decoder->short_operand |= bytes[decoder->at] == 0x66;
        decoder->short_address |= bytes[decoder->at] == 0x67;
    }
    if ((bytes[decoder->at] & 0xf0) == 0x40)
        decoder->wide = bytes[decoder->at++] & 8;

    uint8_t first = bytes[decoder->at], second = bytes[decoder->at + 1];
    if (first == VEX2 || first == VEX3 || first == EVEX) {
        decoder->map = first == VEX2 ? 1 : second & (first == VEX3 ? 0x1f : 7);
        decoder->at += first == VEX2 ? 2 : first == VEX3 ? 3 : 4;
        if (decoder->map == 0 || decoder->map > 6)
            return 'x';
    } else if (first == ESCAPE) {
        decoder->map = second == 0x38 ? 2 : second == 0x3a ? 3 : 1;
        decoder->at += decoder->map == 1 ? 1 : 2;
    }
    decoder->opcode = bytes[decoder->at++];
    if (decoder->map > 1)
        return decoder->map == 3 ? 'M' : 'm';
    return (decoder->map ? two_bytes : one_byte)[decoder->opcode];
}

static void read_modrm(struct decoder *decoder, struct instruction *instruction)
{
    uint8_t modrm = decoder->bytes[decoder->at];
    int mode = modrm >> 6, base = modrm & 7;

    instruction->modrm_at = (uint8_t)decoder->at++;
    if (mode == 0 && base == 5)
        instruction->relative_at = (uint8_t)decoder->at;
    if (mode != 3 && base == 4)
        base = decoder->bytes[decoder->at++] & 7;
    decoder->at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
}

static size_t operand_size(const struct decoder *decoder, char letter, int extension)
{
    size_t word = decoder->short_operand && !decoder->wide ? 2 : 4;

    switch (letter) {
    case 'M':
    case 'b':
    case 'j':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'J':
        return 4;
    case 'z':
    case 'Z':
        return word;
    case 'v':
        return decoder->wide ? 8 : word;
    case 'a':
        return decoder->short_address ? 4 : 8;
    case 't':
        return extension > 1 ? 0 : decoder->opcode & 1 ? word : 1;
    default:
        return 0;
    }
}

bool x86_decode(const uint8_t bytes[X86_LONGEST], struct instruction *instruction)
{
    struct decoder decoder = {0};

    memcpy(decoder.bytes, bytes, X86_LONGEST);
    *instruction = (struct instruction){X86_PLAIN};

    char letter = read_opcode(&decoder);
    int extension = decoder.bytes[decoder.at] >> 3 & 7;
    bool plain_map = decoder.map == 0;

    if (strchr("mMZt", letter))
        read_modrm(&decoder, instruction);
    if (letter == 'j')
        instruction->distance = (int32_t)(decoder.bytes[decoder.at] ^ 0x80) - 0x80;
    if (letter == 'J')
        memcpy(&instruction->distance, decoder.bytes + decoder.at, sizeof instruction->distance);
    if (letter == 'j' || letter == 'J') {
        instruction->kind = plain_map && decoder.opcode == 0xe8  ? X86_CALL
                            : plain_map && decoder.opcode > 0xe8 ? X86_JUMP
                                                                 : X86_BRANCH;
        instruction->short_form = plain_map ? decoder.opcode : decoder.opcode - 0x10;
    }
    if (plain_map && decoder.opcode == GROUP_5 && extension == 2)
        instruction->kind = X86_INDIRECT_CALL;
    decoder.at += operand_size(&decoder, letter, extension);
    instruction->length = (uint8_t)decoder.at;

    bool far_call = plain_map && decoder.opcode == GROUP_5 && extension == 3;
    bool transaction = plain_map && decoder.opcode == 0xc7 && extension == 7;
    bool narrow = decoder.short_address && (instruction->relative_at || instruction->kind == X86_BRANCH);

    return letter != 'x' && letter != 'p' && decoder.at <= X86_LONGEST && !far_call && !transaction && !narrow;
}

static uint8_t *put(uint8_t *code, const char *bytes, size_t length)
{
    return (uint8_t *)memcpy(code, bytes, length) + length;
}

static uint8_t *put_jump(uint8_t *code, uint64_t target)
{
    return put(put(code, "\xff\x25\0\0\0\0", 6), (const char *)&target, 8); /* jmp *0(%rip) */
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

bool x86_detour(const uint8_t bytes[X86_LONGEST], const struct instruction *instruction, uint64_t from, uint64_t to,
                uint8_t code[X86_DETOUR_SIZE])
{
    uint64_t next = from + instruction->length, target = next + (uint64_t)(int64_t)instruction->distance;
    int32_t displacement;

    switch (instruction->kind) {
    case X86_JUMP:
        put_jump(code, target);
        return true;
    case X86_BRANCH:
        code[0] = instruction->short_form;
        code[1] = 14; /* over the first jump */
        put_jump(put_jump(code + 2, next), target);
        return true;
    case X86_CALL:
        put_jump(put_return_address(put(code, "\x50", 1), next, 0), target); /* push %rax, to make room */
        return true;
    default:
        break;
    }
    uint8_t *end = put(code, (const char *)bytes, instruction->length);

    if (instruction->kind == X86_INDIRECT_CALL) {
        /* Push the target twice, put the return address in place of the first, and return to the second. */
        code[instruction->modrm_at] |= 6 << 3;
        put(put_return_address(put(end, "\xff\x34\x24", 3), next, 8), "\xc3", 1);
    } else {
        put_jump(end, next);
    }
    if (!instruction->relative_at)
        return true;
    memcpy(&displacement, bytes + instruction->relative_at, sizeof displacement);

    int64_t moved = displacement + (int64_t)(from - to);
    memcpy(code + instruction->relative_at, &(int32_t){(int32_t)moved}, sizeof displacement);
    return moved == (int32_t)moved;
}

/* Running one x86-64 instruction at another address than its own. */
#ifndef PROBE_X86_H
#define PROBE_X86_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { X86_LONGEST = 15, X86_DETOUR_SIZE = 64 };

/* A jump, a branch and a call go a distance that the instruction holds. An indirect jump is plain. */
enum instruction_kind { X86_PLAIN, X86_JUMP, X86_BRANCH, X86_CALL, X86_INDIRECT_CALL };

struct instruction {
    enum instruction_kind kind;
    uint8_t length;
    uint8_t modrm_at;    /* 0 if it has no such byte */
    uint8_t relative_at; /* of a displacement from the next instruction, for data; else 0 */
    uint8_t short_form;  /* of a branch: its opcode with an 8-bit distance */
    int32_t distance;    /* of a jump, a branch or a call */
};

/* Describes the instruction at the front of `bytes`. False if it is invalid or cannot be moved. */
bool x86_decode(const uint8_t bytes[X86_LONGEST], struct instruction *instruction);
/* Writes code for the address `to` that does what the instruction at `from` does, and then goes where that would have.
 * False if its data are out of reach from there. */
bool x86_detour(const uint8_t bytes[X86_LONGEST], const struct instruction *instruction, uint64_t from, uint64_t to,
                uint8_t code[X86_DETOUR_SIZE]);

#endif

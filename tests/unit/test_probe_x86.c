/* Instructions that are moved out of a breakpoint's way do what they did in place. */
#include "check.h"

#include "ptrace/x86.h"

#include <sys/mman.h>

#define BYTES(text) text, sizeof(text) - 1

enum { PAGE = 4096, DATA = 256, ELSEWHERE = 2048 };

TEST(lengths_and_displacements)
{
    static const struct {
        const char *bytes;
        size_t length, relative_at;
    } cases[] = {
        {BYTES("\x55")},                                     /* push %rbp */
        {BYTES("\xf3\x0f\x1e\xfa")},                         /* endbr64 */
        {BYTES("\x48\x81\xec\x00\x01\x00\x00")},             /* sub $256,%rsp */
        {BYTES("\x48\x8b\x44\x24\x08")},                     /* mov 8(%rsp),%rax */
        {BYTES("\x64\x48\x8b\x04\x25\x28\x00\x00\x00")},     /* mov %fs:0x28,%rax */
        {BYTES("\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08")}, /* movabs */
        {BYTES("\x66\xc7\x05\x01\x00\x00\x00\x34\x12"), 3},  /* movw $0x1234,1(%rip) */
        {BYTES("\xf6\x05\x01\x00\x00\x00\x01"), 2},          /* testb $1,1(%rip) */
        {BYTES("\xf7\xd8")},                                 /* neg %eax */
        {BYTES("\x66\x0f\x3a\x0f\xc1\x08")},                 /* palignr */
        {BYTES("\xc5\xf8\x77")},                             /* vzeroupper */
        {BYTES("\xc4\xe2\x7d\x78\x05\x01\x00\x00\x00"), 5},  /* vpbroadcastb 1(%rip) */
        {BYTES("\x62\xf3\x7d\x20\x3f\x47\x01\x00")},         /* vpcmpeqb 32(%rdi) */
    };
    struct instruction instruction;

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint8_t bytes[X86_LONGEST] = {0};

        memcpy(bytes, cases[i].bytes, cases[i].length);
        assert_true(x86_decode(bytes, &instruction));
        assert_int_equal(instruction.length, cases[i].length);
        assert_int_equal(instruction.relative_at, cases[i].relative_at);
    }
    assert_false(x86_decode((uint8_t[X86_LONGEST]){0x06}, &instruction));
    assert_false(x86_decode((uint8_t[X86_LONGEST]){0xff, 0x18}, &instruction));
    assert_false(x86_decode((uint8_t[X86_LONGEST]){0xc7, 0xf8}, &instruction));       /* xbegin */
    assert_false(x86_decode((uint8_t[X86_LONGEST]){0x67, 0x8b, 0x05}, &instruction)); /* mov 0(%eip),%eax */
    assert_false(x86_decode((uint8_t[X86_LONGEST]){0x67, 0xe3}, &instruction));       /* jecxz */
}

/* Each is a function of one argument, of which the instruction at `at` is moved. At DATA lie the number 7 and, 8 bytes
 * on, the address of a function that gives 9. */
TEST(moved_instructions_give_the_same)
{
    static const struct {
        const char *bytes;
        size_t length, at;
        long of_zero, of_one;
    } cases[] = {
        {BYTES("\x48\x8b\x05\xf9\x00\x00\x00\x48\x01\xf8\xc3"), 0, 7, 8},          /* mov DATA(%rip) */
        {BYTES("\x31\xc0\x85\xff\x74\x02\xb0\x05\xc3"), 4, 0, 5},                  /* je */
        {BYTES("\x31\xc0\x85\xff\x0f\x85\x02\x00\x00\x00\xb0\x05\xc3"), 4, 5, 0},  /* jne, far */
        {BYTES("\xeb\x01\xc3\x89\xf8\xeb\xfb"), 5, 0, 1},                          /* jmp, backwards */
        {BYTES("\xe8\x03\x00\x00\x00\xff\xc0\xc3\x89\xf8\xc3"), 0, 1, 2},          /* call */
        {BYTES("\xff\x15\x02\x01\x00\x00\x01\xf8\xc3"), 0, 9, 10},                 /* call *DATA+8(%rip) */
        {BYTES("\xff\x35\x02\x01\x00\x00\xff\x14\x24\x59\x01\xf8\xc3"), 6, 9, 10}, /* call *(%rsp) */
    };
    uint8_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t data[] = {7, (uintptr_t)page + DATA + 16, 0xc300000009b8};
    long (*function)(long) = (long (*)(long))(void *)page;
    struct instruction instruction;

    assert_ptr_not_equal(page, MAP_FAILED);
    memcpy(page + DATA, data, sizeof data);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint8_t *moved = page + cases[i].at, *island = page + 64;

        memcpy(page, cases[i].bytes, cases[i].length);
        assert_int_equal(function(0), cases[i].of_zero);
        assert_true(x86_decode(moved, &instruction));
        assert_true(x86_detour(moved, &instruction, (uintptr_t)moved, (uintptr_t)page + ELSEWHERE, page + ELSEWHERE));
        /* A short jump, and from there a long one, stand in for the breakpoint. */
        memcpy(moved, (uint8_t[]){0xeb, (uint8_t)(island - moved - 2)}, 2);
        *island = 0xe9;
        memcpy(island + 1, &(int32_t){ELSEWHERE - 64 - 5}, 4);
        assert_int_equal(function(0), cases[i].of_zero);
        assert_int_equal(function(1), cases[i].of_one);
    }
    munmap(page, PAGE);
}

TEST(any_bytes_are_decoded_within_bounds)
{
    uint8_t bytes[X86_LONGEST], code[X86_DETOUR_SIZE];
    struct instruction instruction;
    uint64_t seed = 1;

    for (int round = 0; round < 100000; round++) {
        for (size_t i = 0, prefixes = random_below(&seed, 40); i < sizeof bytes; i++)
            bytes[i] = prefixes <= sizeof bytes && i < prefixes ? 0x66 : (uint8_t)random_next(&seed);
        if (!x86_decode(bytes, &instruction))
            continue;
        assert_in_range(instruction.length, instruction.relative_at ? instruction.relative_at + 4 : 1, X86_LONGEST);
        assert_int_equal(x86_detour(bytes, &instruction, 1 << 20, UINT64_C(1) << 40, code), !instruction.relative_at);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_and_displacements),
        cmocka_unit_test(moved_instructions_give_the_same),
        cmocka_unit_test(any_bytes_are_decoded_within_bounds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

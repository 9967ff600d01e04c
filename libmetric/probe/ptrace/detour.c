/* Going on after a breakpoint. It stays in place, so that no other thread can slip past it and none need be stopped;
 * the instruction that it replaced runs in a page that we add to the process. */
#include "tracer.h"
#include "x86.h"

#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SCRATCH_SIZE = 16 * PAGE, LOWEST_ADDRESS = 1 << 20 };

struct survey {
    const struct space *space;
    uint64_t near, previous_end;
    uint64_t gap;     /* the nearest room below `near` */
    uint64_t syscall; /* where there is such an instruction */
};

static bool survey_mapping(const struct mapping *mapping, void *state)
{
    struct survey *survey = state;
    uint8_t page[PAGE];

    if (mapping->start <= survey->near && mapping->start >= survey->previous_end + SCRATCH_SIZE + 2 * PAGE)
        survey->gap = mapping->start - SCRATCH_SIZE - PAGE;
    survey->previous_end = mapping->end > LOWEST_ADDRESS ? mapping->end : LOWEST_ADDRESS;
    for (uint64_t at = mapping->start; strcmp(mapping->path, "[vdso]") == 0 && at < mapping->end; at += PAGE) {
        const uint8_t *found = space_read(survey->space, at, page, PAGE) ? memmem(page, PAGE, "\x0f\x05", 2) : NULL;

        survey->syscall = found ? at + (uint64_t)(found - page) : survey->syscall;
    }
    return false;
}

/* Has the stopped task make one syscall with these registers, and puts it back as it was. */
static int64_t inject(const struct task *task, struct user_regs_struct call, int *status)
{
    struct user_regs_struct saved;
    uint64_t mask, all_but_trap = ~(UINT64_C(1) << (SIGTRAP - 1));
    bool stop_due = false;
    int stop;

    if (ptrace(PTRACE_GETREGS, task->tid, NULL, &saved) < 0 ||
        ptrace(PTRACE_GETSIGMASK, task->tid, sizeof mask, &mask) < 0)
        return -1;
    ptrace(PTRACE_SETSIGMASK, task->tid, sizeof mask, &all_but_trap);
    ptrace(PTRACE_SETREGS, task->tid, NULL, &call);
    do {
        ptrace(PTRACE_SINGLESTEP, task->tid, NULL, NULL);
        while (waitpid(task->tid, &stop, __WALL) < 0)
            if (errno != EINTR)
                return -1;
        if (!WIFSTOPPED(stop) || stop >> 16 == PTRACE_EVENT_EXIT) {
            *status = stop;
            return -1;
        }
        stop_due |= WSTOPSIG(stop) == SIGSTOP;
    } while (WSTOPSIG(stop) == SIGSTOP || stop >> 16);

    bool done = WSTOPSIG(stop) == SIGTRAP && ptrace(PTRACE_GETREGS, task->tid, NULL, &call) == 0;
    ptrace(PTRACE_SETREGS, task->tid, NULL, &saved);
    ptrace(PTRACE_SETSIGMASK, task->tid, sizeof mask, &mask);
    if (stop_due)
        tgkill(task->pid, task->tid, SIGSTOP);
    return done ? (int64_t)call.rax : -1;
}

/* Rules that we do not live under ourselves may kill the task for a syscall that we make it do. */
static bool is_sandboxed(const struct task *task)
{
    return task_status(task->tid, "Seccomp") == SECCOMP_MODE_STRICT ||
           task_status(task->tid, "Seccomp_filters") > task_status(getpid(), "Seccomp_filters");
}

static bool add_scratch(struct task *task, uint64_t near, int *status)
{
    struct survey survey = {task->space, near, LOWEST_ADDRESS};
    struct user_regs_struct call;

    each_mapping(task->tid, survey_mapping, &survey);
    if (!survey.syscall || ptrace(PTRACE_GETREGS, task->tid, NULL, &call) < 0)
        return false;
    call.rip = survey.syscall;
    call.orig_rax = (uint64_t)-1;
    call.rax = SYS_mmap;
    call.rdi = survey.gap;
    call.rsi = SCRATCH_SIZE;
    call.rdx = PROT_READ | PROT_EXEC;
    call.r10 = MAP_PRIVATE | MAP_ANONYMOUS;
    call.r8 = (uint64_t)-1;
    call.r9 = 0;

    bool sandboxed = is_sandboxed(task);
    if (sandboxed && ptrace(PTRACE_SETOPTIONS, task->tid, NULL, TRACE_OPTIONS | PTRACE_O_SUSPEND_SECCOMP) < 0)
        return false;

    int64_t start = inject(task, call, status);
    if (sandboxed)
        ptrace(PTRACE_SETOPTIONS, task->tid, NULL, TRACE_OPTIONS);
    if (start > 0)
        METRIC_PUSH(task->space->scratches, (struct scratch){(uint64_t)start, (uint64_t)start + SCRATCH_SIZE});
    return start > 0;
}

/* As it was before any breakpoint. */
static bool read_instruction(const struct space *space, uint64_t address, uint8_t bytes[X86_LONGEST])
{
    if (pread(space->memory, bytes, X86_LONGEST, (off_t)address) <= 0)
        return false;
    for (size_t i = 0; i < X86_LONGEST; i++) {
        const struct breakpoint *breakpoint = space_find(space, address + i);

        bytes[i] = breakpoint ? breakpoint->original : bytes[i];
    }
    return true;
}

bool detour_make(struct task *task, struct breakpoint *breakpoint, int *status)
{
    struct space *space = task->space;
    uint8_t bytes[X86_LONGEST] = {0}, code[X86_DETOUR_SIZE] = {0};
    struct instruction instruction;

    if (!read_instruction(space, breakpoint->address, bytes) || !x86_decode(bytes, &instruction))
        return false;
    for (size_t i = 0, old = space->scratches.count; i <= old; i++) {
        if (i == old && !add_scratch(task, breakpoint->address, status))
            return false;

        struct scratch *scratch = &space->scratches.items[i];
        if (scratch->next < scratch->end && x86_detour(bytes, &instruction, breakpoint->address, scratch->next, code) &&
            space_write(space, scratch->next, code, sizeof code)) {
            breakpoint->detour = scratch->next;
            scratch->next += sizeof code;
            return true;
        }
    }
    return false;
}

/* The pages come back from their files. The child is stopped just after the syscall instruction that made it. */
void detour_restore_code(struct task *child, int *status)
{
    struct user_regs_struct call;

    if (ptrace(PTRACE_GETREGS, child->tid, NULL, &call) < 0)
        return;
    call.rip -= 2;
    call.orig_rax = (uint64_t)-1;
    call.rax = SYS_madvise;
    call.rdi = 0;
    call.rsi = PAGE;
    call.rdx = MADV_DONTNEED;
    for (struct breakpoint *each = child->space->breakpoints; each && !*status; each = each->hh.next) {
        uint64_t page = each->address - each->address % PAGE;

        each->planted = false;
        if (page != call.rdi) {
            call.rdi = page;
            inject(child, call, status);
        }
    }
}

/* Going on after a breakpoint. The breakpoint stays in place, so that no other thread can slip past it and none need
 * be stopped. The instruction that it replaced runs as a detour: a copy, in memory that we add to the process.
 *
 * Only the process itself can map that memory. So we point a stopped thread at a syscall instruction in its vDSO,
 * let it take one step with the registers of an mmap, and then put its registers back. */
#include "tracer.h"
#include "x86.h"

#include <assert.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AREA_SIZE = 16 * PAGE, LOWEST_ADDRESS = 1 << 20, SYSCALL_SIZE = 2 };

/* What a look through the mappings of a process finds. */
struct room_search {
    const struct space *space;
    uint64_t near, previous_end;
    uint64_t gap;     /* the nearest room below `near` */
    uint64_t syscall; /* where there is such an instruction */
};

/* The address of a syscall instruction in a mapping, or 0. */
static uint64_t find_syscall(const struct space *space, const struct procfs_mapping *mapping)
{
    uint8_t page[PAGE];

    for (uint64_t at = mapping->start; at < mapping->end; at += PAGE) {
        if (!space_read(space, at, page, PAGE))
            continue;
        const uint8_t *found = memmem(page, PAGE, "\x0f\x05", SYSCALL_SIZE);

        if (found)
            return at + (uint64_t)(found - page);
    }
    return 0;
}

static bool search_mapping(const struct procfs_mapping *mapping, void *state)
{
    struct room_search *search = state;
    bool has_room_below = mapping->start >= search->previous_end + AREA_SIZE + 2 * PAGE;

    if (has_room_below && mapping->start <= search->near)
        search->gap = mapping->start - AREA_SIZE - PAGE;
    search->previous_end = mapping->end > LOWEST_ADDRESS ? mapping->end : LOWEST_ADDRESS;
    if (strcmp(mapping->path, "[vdso]") == 0)
        search->syscall = find_syscall(search->space, mapping);
    return false;
}

/* Has the stopped task make one syscall with these registers, and puts it back as it was. */
static int64_t inject(const struct traced_task *task, struct user_regs_struct call, int *status)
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
        if (!WIFSTOPPED(stop) || ptrace_event(stop) == PTRACE_EVENT_EXIT) {
            *status = stop;
            return -1;
        }
        /* It cannot be blocked, so it is held back and sent again afterwards. */
        if (WSTOPSIG(stop) == SIGSTOP)
            stop_due = true;
    } while (WSTOPSIG(stop) == SIGSTOP || ptrace_event(stop));

    bool done = WSTOPSIG(stop) == SIGTRAP && ptrace(PTRACE_GETREGS, task->tid, NULL, &call) == 0;
    ptrace(PTRACE_SETREGS, task->tid, NULL, &saved);
    ptrace(PTRACE_SETSIGMASK, task->tid, sizeof mask, &mask);
    if (stop_due)
        tgkill(task->pid, task->tid, SIGSTOP);
    return done ? (int64_t)call.rax : -1;
}

/* Rules that we do not live under ourselves may kill the task for a syscall that we make it do. */
static bool is_sandboxed(const struct traced_task *task)
{
    return task_status(task->tid, "Seccomp") == SECCOMP_MODE_STRICT ||
           task_status(task->tid, "Seccomp_filters") > task_status(getpid(), "Seccomp_filters");
}

static bool add_detour_area(struct traced_task *task, uint64_t near, int *status)
{
    struct room_search search = {task->space, near, LOWEST_ADDRESS};
    struct user_regs_struct call;

    metricd_procfs_each_mapping((uint32_t)task->tid, search_mapping, &search);
    if (!search.syscall || ptrace(PTRACE_GETREGS, task->tid, NULL, &call) < 0)
        return false;
    call.rip = search.syscall;
    call.orig_rax = (uint64_t)-1;
    call.rax = SYS_mmap;
    call.rdi = search.gap;
    call.rsi = AREA_SIZE;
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
        METRIC_PUSH(task->space->detour_areas, (struct detour_area){(uint64_t)start, (uint64_t)start + AREA_SIZE});
    return start > 0;
}

/* As it was before any breakpoint. */
static bool read_instruction(const struct space *space, uint64_t address, uint8_t bytes[X86_LONGEST])
{
    if (pread(space->memory, bytes, X86_LONGEST, (off_t)address) <= 0)
        return false;
    for (size_t i = 0; i < X86_LONGEST; i++) {
        const struct breakpoint *breakpoint = space_find(space, address + i);

        if (breakpoint)
            bytes[i] = breakpoint->original;
    }
    return true;
}

/* False if the area is full, or too far from the instruction's data. */
static bool write_detour(const struct space *space, struct detour_area *area, struct breakpoint *breakpoint,
                         const uint8_t bytes[X86_LONGEST], const struct instruction *instruction)
{
    uint8_t code[X86_DETOUR_SIZE] = {0};

    if (area->next >= area->end)
        return false;
    if (!x86_detour(bytes, instruction, breakpoint->address, area->next, code))
        return false;
    if (!space_write(space, area->next, code, sizeof code))
        return false;
    breakpoint->detour = area->next;
    area->next += sizeof code;
    return true;
}

bool detour_make(struct traced_task *task, struct breakpoint *breakpoint, int *status)
{
    struct space *space = task->space;
    size_t old_areas = space->detour_areas.count;
    uint8_t bytes[X86_LONGEST] = {0};
    struct instruction instruction;

    assert(breakpoint->planted && !breakpoint->detour);
    if (!read_instruction(space, breakpoint->address, bytes) || !x86_decode(bytes, &instruction))
        return false;
    for (size_t i = 0; i < old_areas; i++)
        if (write_detour(space, &space->detour_areas.items[i], breakpoint, bytes, &instruction))
            return true;
    if (!add_detour_area(task, breakpoint->address, status))
        return false;
    return write_detour(space, &space->detour_areas.items[old_areas], breakpoint, bytes, &instruction);
}

/* The pages come back from their files. The child is stopped just after the syscall instruction that made it. */
void detour_restore_code(struct traced_task *child, int *status)
{
    struct user_regs_struct call;

    if (ptrace(PTRACE_GETREGS, child->tid, NULL, &call) < 0)
        return;
    call.rip -= SYSCALL_SIZE;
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

/* The maps that the BPF programs share, and the writing of those programs. */
#ifndef PROBE_BPF_PROGRAMS_H
#define PROBE_BPF_PROGRAMS_H

#include "source.h"

#include <linux/bpf.h>

enum { MAX_SYSCALL = 512, MAX_PLANS_IN_PROGRAM = 64 };

/* Slots of the table that is mapped into both sides. A count for each site follows, and then the syscalls' tables. */
enum { SLOT_OVERFLOWS, SLOT_UNFOLLOWED, SLOT_SITES };

struct bpf_source {
    int ring, table, family; /* maps; the last is -1 unless processes are followed */
    uint64_t *slots;
    size_t slot_count, next_slot;

    pid_t self;
    pid_t root;         /* of the family: the target, whose events are wanted, or else we, whose events are not */
    bool confined;      /* the root is the target */
    bool has_relatives; /* it had descendants before we came, and their threads are known by tid */
    uint64_t namespace_device, namespace_inode; /* of our pids; 0 for the machine's own */

    size_t ring_size;
    uint64_t *consumer;
    const uint64_t *producer;
    const char *data;
    uint64_t *overflows_seen, total_seen, unfollowed_seen;
    int64_t last_time;

    METRIC_VECTOR(int) links;
    METRIC_VECTOR(int) programs;
    size_t refused; /* sites that the kernel would not have */
};

struct code {
    struct bpf_insn *items;
    size_t count, capacity;
};

/* Sites of one kind that one program serves. Those that capture alike share a plan. */
struct site_group {
    const struct bpf_source *source;
    struct site **sites;
    size_t count;
    uint64_t *cookies;    /* for each site: its plan's number, and in the low half its own index + 1 */
    size_t syscall_slots; /* where the cookies are by syscall, if that is how they are found */
    bool sleepable;
};

/* programs.c: release each result's `items` with free(). */

/* Takes as many of the group's sites as fit one program, and fills in their cookies. */
struct code write_program(struct site_group *group);

enum family_event { FAMILY_FORK, FAMILY_FREE, FAMILY_EXIT };

/* A program that adds a forked task to the family, or removes one that is freed or that exits. */
struct code write_family_program(const struct bpf_source *source, enum family_event event);

/* emit.c */

enum { R0, R1, R2, R3, R4, R5, CONTEXT, RECORD, FAULTS, COOKIE, FRAME };
/* Offsets in the frame. */
enum { AT_IDS = -8, AT_SCRATCH = -16, AT_ADDRESS = -24, AT_TEMPORARIES = -32 };

/* Appends one instruction. `target` and `source` are registers. */
void emit(struct code *code, int operation, int target, int source, int offset, int32_t number);
/* target = source */
void emit_move(struct code *code, int target, int source);
/* target = number */
void emit_number(struct code *code, int target, int64_t number);
/* target = base + offset */
void emit_address(struct code *code, int target, int base, int offset);
/* target = the 8 bytes at base + offset */
void emit_load(struct code *code, int target, int base, int offset);
/* The 8 bytes at base + offset = source */
void emit_store(struct code *code, int base, int offset, int source);
/* Calls a helper of the kernel, which takes R1 to R5, spoils them, and leaves its result in R0. */
void emit_call(struct code *code, enum bpf_func_id helper);
/* The map itself, or the address of its one value. */
void emit_map(struct code *code, int target, int fd, bool value);
/* A forward jump if `target condition number`, for emit_land. */
size_t emit_jump(struct code *code, int condition, int target, int32_t number);
/* Makes that jump lead to the next instruction that is appended. */
void emit_land(struct code *code, size_t jump);

struct emitter {
    struct code *code;
    const struct site *site;
    bool sleepable;
};

/* Leaves the value in R0, and makes FAULTS negative if a read fails. */
void emit_value(const struct emitter *emitter, const struct node *node, int depth);
/* Works out a capture, and stores it in the record that RECORD points to. */
void emit_capture(const struct emitter *emitter, const struct capture *capture);

/* attach.c */

/* Attaches every site that BPF serves. Those that a wildcard chose and the kernel refuses are only counted. */
int attach_sites(struct probe_script *script, struct metric_error *err);
/* Returns a descriptor, which the source keeps, or a negative code. */
int load_program_code(struct bpf_source *source, struct code code, int type, int attach_type, bool sleepable,
                      struct metric_error *err);
/* Attaches a loaded program to a raw tracepoint. The source keeps the link. */
int attach_tracepoint(struct bpf_source *source, int program, const char *name, struct metric_error *err);

/* links.c: each returns a descriptor, or a negative number with errno set. */

enum { PROGRAM_NETFILTER = 32, ATTACH_NETFILTER = 45, ATTACH_UPROBE_MULTI = 48 };

/* One link for all the sites of a group, which are in one file. It needs Linux 6.6. */
int link_uprobes(int program, const struct site_group *group);
/* A perf event for one kprobe, or for one uprobe on a kernel before 6.6. */
int open_probe_event(const struct site *site);
/* The site's sampling event, for a thread and its children or for a processor; the other is -1. */
int open_perf_event(const struct site *site, pid_t tid, int cpu);
/* Runs a program at each occurrence of a perf event. */
int link_event(int program, int event, uint64_t cookie);
/* Runs a program at the site's hook, at the first free priority from the site's on. */
int link_netfilter(int program, const struct site *site);

#endif

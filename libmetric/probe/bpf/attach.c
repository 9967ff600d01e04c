/* Sorting sites into groups, and loading and attaching a program for each. */
#include "programs.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { LOG_SIZE = 1 << 20, KERNEL_ENOTSUPP = 524 };

/* The kernel lets only programs under this licence read memory. */
#define LICENCE "GPL"

bool bpf_permitted(void)
{
    static _Atomic int known;
    const struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV}, {BPF_JMP | BPF_EXIT}};

    if (!known) {
        int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, LICENCE, nothing, METRIC_COUNT(nothing), NULL);

        if (program >= 0)
            close(program);
        known = program >= 0 ? 1 : -1;
    }
    return known > 0;
}

/* The verifier's last words before its statistics. */
static struct metric_span verdict(const char *log)
{
    struct metric_span rest = metric_span_of(log), line, last = metric_span_of("");

    while (metric_span_line(&rest, &line))
        if (line.length && strncmp(line.start, "processed ", 10) != 0)
            last = line;
    return last;
}

int load_program_code(struct bpf_source *source, struct code code, int type, int attach_type, bool sleepable,
                      struct metric_error *err)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
                .prog_flags = sleepable ? BPF_F_SLEEPABLE : 0, .log_size = LOG_SIZE,
                .log_buf = metric_alloc(LOG_SIZE, 1));
    int program = bpf_prog_load(type, "metricd_probe", LICENCE, code.items, code.count, &options);

    if (program < 0)
        metric_fail(err, program, "the kernel refused the BPF program: %s (%.*s)", strerror(-program),
                    METRIC_SPAN_ARGS(verdict(options.log_buf)));
    else
        METRIC_PUSH(source->programs, program);
    free(options.log_buf);
    free(code.items);
    return program;
}

static int keep_link(struct bpf_source *source, int link, const char *privilege, struct metric_error *err)
{
    if (link >= 0) {
        METRIC_PUSH(source->links, link);
        return 0;
    }
    if (errno == EPERM || errno == EACCES)
        return metric_fail(err, -EPERM, "attaching needs root, or %s", privilege);
    if (errno == KERNEL_ENOTSUPP)
        return metric_fail(err, -ENOTSUP, "the kernel cannot probe the instruction that is there");
    return metric_fail_errno(err, "the kernel refused to attach");
}

int attach_tracepoint(struct bpf_source *source, int program, const char *name, struct metric_error *err)
{
    return keep_link(source, bpf_raw_tracepoint_open(name, program), "CAP_BPF and CAP_PERFMON", err);
}

static bool reads_user(const struct node *node, const void *unused)
{
    (void)unused;
    return (node->kind == NODE_READ || node->kind == NODE_READ_TEXT) && !node->kernel;
}

static bool wants_sleep(const struct group *group)
{
    for (size_t i = 0; i < group->count && group->sites[i]->kind <= SITE_SYSCALL; i++)
        for (size_t j = 0; j < group->sites[i]->captures.count; j++)
            if (node_any(group->sites[i]->captures.items[j].what, reads_user, NULL))
                return true;
    return false;
}

static int load_group(struct bpf_source *source, struct group *group, int type, int attach_type,
                      struct metric_error *err)
{
    group->sleepable = wants_sleep(group);

    int program = load_program_code(source, write_program(group), type, attach_type, group->sleepable, err);
    if (program >= 0 || !group->sleepable)
        return program;
    /* Only recent kernels let a syscall's tracepoint sleep. */
    group->sleepable = false;
    return load_program_code(source, write_program(group), type, attach_type, false, err);
}

/* Takes the event over. */
static int attach_event(struct bpf_source *source, int program, int event, uint64_t cookie, const char *privilege,
                        struct metric_error *err)
{
    int rc = keep_link(source, event < 0 ? event : link_event(program, event, cookie), privilege, err);

    if (event >= 0)
        close(event);
    return rc;
}

static int attach_one_by_one(struct bpf_source *source, struct group *group, struct metric_error *err)
{
    int program = load_group(source, group, BPF_PROG_TYPE_KPROBE, 0, err), rc = program < 0 ? program : 0;
    bool user = group->sites[0]->kind == SITE_USER;

    for (size_t turn = 0; turn < group->count && rc == 0; turn++) {
        size_t i = group->count - 1 - turn;

        rc = attach_event(source, program, open_probe_event(group->sites[i]), group->cookies[i],
                          user ? "CAP_SYS_ADMIN on this kernel" : "CAP_PERFMON and CAP_SYS_ADMIN", err);
        if (rc < 0 && rc != -EPERM && rc != -EMFILE && group->sites[i]->expendable) {
            source->refused++;
            rc = 0;
        }
    }
    return rc;
}

static int attach_uprobes(struct bpf_source *source, struct group *group, struct metric_error *err)
{
    int program = load_group(source, group, BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, err);

    if (program >= 0 && keep_link(source, link_uprobes(program, group), "CAP_BPF and CAP_PERFMON", err) == 0)
        return 0;
    return attach_one_by_one(source, group, err);
}

static int attach_perf(struct bpf_source *source, struct group *group, struct metric_error *err)
{
    int program = load_group(source, group, BPF_PROG_TYPE_PERF_EVENT, 0, err), rc = program < 0 ? program : 0;
    struct tasks tasks = source->confined ? process_family(source->root, source->self, true) : (struct tasks){0};
    size_t count = source->confined ? tasks.count : (size_t)get_nprocs_conf();

    for (size_t i = 0; i < count && rc == 0; i++) {
        int event = open_perf_event(group->sites[0], tasks.items ? tasks.items[i] : -1, tasks.items ? -1 : (int)i);

        /* A thread may have ended, and a processor may be off. */
        if (event >= 0 || (errno != ESRCH && errno != ENODEV))
            rc = attach_event(source, program, event, 0, "CAP_PERFMON, or CAP_SYS_ADMIN where perf_event_paranoid is 3",
                              err);
    }
    free(tasks.items);
    return rc;
}

static const char *tracepoint_of(const struct site *site)
{
    return site->kind == SITE_SYSCALL ? (site->returns ? "sys_exit" : "sys_enter")
           : site->kind == SITE_EXEC  ? "sched_process_exec"
           : site->kind == SITE_FORK  ? "sched_process_fork"
           : site->kind == SITE_EXIT  ? "sched_process_exit"
                                      : site->symbol;
}

static int attach_to_tracepoint(struct bpf_source *source, struct group *group, struct metric_error *err)
{
    const struct site *site = group->sites[0];

    if (site->kind == SITE_SYSCALL && site->number != ANY_SYSCALL) {
        if (source->next_slot + MAX_SYSCALL > source->slot_count)
            return metric_fail(err, -E2BIG, "there are too many different probes on syscalls");
        group->syscall_slots = source->next_slot;
        source->next_slot += MAX_SYSCALL;
    }
    int program = load_group(source, group, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, err);

    for (size_t i = 0; i < group->count && group->syscall_slots; i++)
        source->slots[group->syscall_slots + (size_t)group->sites[i]->number] = group->cookies[i];
    if (program < 0)
        return program;

    int rc = attach_tracepoint(source, program, tracepoint_of(site), err);
    source->refused += rc < 0 && site->expendable;
    return site->expendable ? 0 : rc;
}

static int attach_group(struct bpf_source *source, struct group *group, struct metric_error *err)
{
    int program;

    switch (group->sites[0]->kind) {
    case SITE_USER:
        return attach_uprobes(source, group, err);
    case SITE_KERNEL:
        return attach_one_by_one(source, group, err);
    case SITE_PERF:
        return attach_perf(source, group, err);
    case SITE_NETFILTER:
        program = load_group(source, group, PROGRAM_NETFILTER, ATTACH_NETFILTER, err);
        return program < 0 ? program
                           : keep_link(source, link_netfilter(program, group->sites[0]), "CAP_NET_ADMIN", err);
    default:
        return attach_to_tracepoint(source, group, err);
    }
}

/* Gathers the sites that can share the first one's program. A syscall has one site in each program. */
static void gather(struct group *group, struct site *const *waiting, size_t count)
{
    const struct site *first = waiting[0];
    bool shares = first->kind == SITE_USER || first->kind == SITE_KERNEL || first->kind == SITE_SYSCALL;
    bool seen[MAX_SYSCALL] = {0};

    for (size_t i = 0; i < (shares ? count : 1); i++) {
        struct site *site = waiting[i];

        if (!site || site->kind != first->kind || site->returns != first->returns || site->pid != first->pid ||
            (site->kind == SITE_USER && site->image != first->image))
            continue;
        /* What comes after syscall_any in the script must be attached after it, to run after it. */
        if (site->kind == SITE_SYSCALL && site->number == ANY_SYSCALL) {
            if (i == 0)
                group->sites[group->count++] = site;
            return;
        }
        if (site->kind != SITE_SYSCALL || !seen[site->number])
            group->sites[group->count++] = site;
        if (site->kind == SITE_SYSCALL)
            seen[site->number] = true;
    }
}

int attach_sites(struct probe_script *script, struct metric_error *err)
{
    size_t count = script->sites.count;
    struct site **waiting = metric_alloc(2 * count, sizeof *waiting);
    uint64_t *cookies = metric_alloc(count, sizeof *cookies);
    int rc = 0;

    for (size_t i = 0; i < count; i++)
        waiting[i] = site_uses_bpf(script->sites.items[i]) ? script->sites.items[i] : NULL;
    for (size_t i = 0; i < count && rc == 0; i++) {
        struct group group = {script->bpf, waiting + count, .cookies = cookies};
        const struct site *first = waiting[i];

        if (!first)
            continue;
        gather(&group, waiting + i, count - i);
        if (attach_group(script->bpf, &group, err) < 0)
            rc = metric_wrap(err, "%s:%u:%u: %s", first->where.source->name, first->where.line, first->where.column,
                             first->point);
        for (size_t j = 0; j < group.count; j++)
            waiting[group.sites[j]->index] = NULL;
    }
    free(cookies);
    free(waiting);
    return rc;
}

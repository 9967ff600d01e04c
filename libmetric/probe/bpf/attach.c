/* Loading and attaching the BPF programs. A script may have thousands of sites, and loading a program is slow. So
 * sites that are alike, such as all function entries in one file, form a group and share one program. Each is
 * attached with a cookie, a number from which the program learns which site was hit. */
#include "programs.h"

#include <assert.h>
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
static struct metric_span verifier_complaint(const char *log)
{
    struct metric_span rest = metric_span_of(log);
    struct metric_span line;
    struct metric_span last = metric_span_of("");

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
                    METRIC_SPAN_ARGS(verifier_complaint(options.log_buf)));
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

/* Whether the program reads a process's memory, at a place where the kernel may let it wait for a page. */
static bool wants_sleep(const struct site_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct site *site = group->sites[i];

        if (site->kind != SITE_USER && site->kind != SITE_SYSCALL)
            return false;
        for (size_t j = 0; j < site->captures.count; j++)
            if (node_any(site->captures.items[j].what, reads_user, NULL))
                return true;
    }
    return false;
}

static int load_group(struct bpf_source *source, struct site_group *group, int type, int attach_type,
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
    if (event < 0)
        return keep_link(source, event, privilege, err);

    int rc = keep_link(source, link_event(program, event, cookie), privilege, err);
    close(event);
    return rc;
}

static int attach_one_by_one(struct bpf_source *source, struct site_group *group, struct metric_error *err)
{
    bool user = group->sites[0]->kind == SITE_USER;
    const char *privilege = user ? "CAP_SYS_ADMIN on this kernel" : "CAP_PERFMON and CAP_SYS_ADMIN";
    int program = load_group(source, group, BPF_PROG_TYPE_KPROBE, 0, err);

    if (program < 0)
        return program;
    /* At one address, the last to be attached runs first. */
    for (size_t i = group->count; i-- > 0;) {
        int rc = attach_event(source, program, open_probe_event(group->sites[i]), group->cookies[i], privilege, err);

        if (rc == 0)
            continue;
        if (rc == -EPERM || rc == -EMFILE || !group->sites[i]->expendable)
            return rc;
        source->refused++;
    }
    return 0;
}

static int attach_uprobes(struct bpf_source *source, struct site_group *group, struct metric_error *err)
{
    int program = load_group(source, group, BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, err);

    if (program >= 0 && keep_link(source, link_uprobes(program, group), "CAP_BPF and CAP_PERFMON", err) == 0)
        return 0;
    return attach_one_by_one(source, group, err);
}

static int attach_perf_event(struct bpf_source *source, int program, int event, struct metric_error *err)
{
    /* A thread may have ended, and a processor may be off. */
    if (event < 0 && (errno == ESRCH || errno == ENODEV))
        return 0;
    return attach_event(source, program, event, 0, "CAP_PERFMON, or CAP_SYS_ADMIN where perf_event_paranoid is 3", err);
}

/* It takes an event for each thread of the target, or without a target one for each processor. */
static int attach_perf(struct bpf_source *source, struct site_group *group, struct metric_error *err)
{
    const struct site *site = group->sites[0];
    int program = load_group(source, group, BPF_PROG_TYPE_PERF_EVENT, 0, err);
    int rc = 0;

    if (program < 0)
        return program;
    if (source->confined) {
        struct tasks threads = family_threads(source->root, source->self);

        for (size_t i = 0; i < threads.count && rc == 0; i++)
            rc = attach_perf_event(source, program, open_perf_event(site, threads.items[i], -1), err);
        free(threads.items);
    } else {
        int processors = get_nprocs_conf();

        for (int cpu = 0; cpu < processors && rc == 0; cpu++)
            rc = attach_perf_event(source, program, open_perf_event(site, -1, cpu), err);
    }
    return rc;
}

static const char *tracepoint_of(const struct site *site)
{
    switch (site->kind) {
    case SITE_SYSCALL:
        return site->returns ? "sys_exit" : "sys_enter";
    case SITE_EXEC:
        return "sched_process_exec";
    case SITE_FORK:
        return "sched_process_fork";
    case SITE_EXIT:
        return "sched_process_exit";
    default:
        return site->symbol;
    }
}

static int attach_to_tracepoint(struct bpf_source *source, struct site_group *group, struct metric_error *err)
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
    if (rc == 0 || !site->expendable)
        return rc;
    source->refused++;
    return 0;
}

static int attach_netfilter(struct bpf_source *source, struct site_group *group, struct metric_error *err)
{
    int program = load_group(source, group, PROGRAM_NETFILTER, ATTACH_NETFILTER, err);

    if (program < 0)
        return program;
    return keep_link(source, link_netfilter(program, group->sites[0]), "CAP_NET_ADMIN", err);
}

static int attach_group(struct bpf_source *source, struct site_group *group, struct metric_error *err)
{
    switch (group->sites[0]->kind) {
    case SITE_USER:
        return attach_uprobes(source, group, err);
    case SITE_KERNEL:
        return attach_one_by_one(source, group, err);
    case SITE_PERF:
        return attach_perf(source, group, err);
    case SITE_NETFILTER:
        return attach_netfilter(source, group, err);
    default:
        return attach_to_tracepoint(source, group, err);
    }
}

/* Whether one link could serve both. */
static bool are_alike(const struct site *a, const struct site *b)
{
    if (a->kind != b->kind || a->returns != b->returns || a->pid != b->pid)
        return false;
    return a->kind != SITE_USER || a->image == b->image;
}

static bool is_any_syscall(const struct site *site)
{
    return site->kind == SITE_SYSCALL && site->number == ANY_SYSCALL;
}

/* Gathers the sites that can share the first one's program. A syscall has one site in each program. */
static void gather(struct site_group *group, struct site *const *waiting, size_t count)
{
    struct site *first = waiting[0];
    bool shares = first->kind == SITE_USER || first->kind == SITE_KERNEL || first->kind == SITE_SYSCALL;
    bool seen[MAX_SYSCALL] = {0};

    if (!shares || is_any_syscall(first)) {
        group->sites[group->count++] = first;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct site *site = waiting[i];

        if (!site || !are_alike(site, first))
            continue;
        /* What comes after syscall_any in the script must be attached after it, to run after it. */
        if (is_any_syscall(site))
            return;
        if (site->kind == SITE_SYSCALL) {
            assert(site->number < MAX_SYSCALL);
            if (seen[site->number])
                continue;
            seen[site->number] = true;
        }
        group->sites[group->count++] = site;
    }
}

int attach_sites(struct probe_script *script, struct metric_error *err)
{
    size_t count = script->sites.count;
    struct site **waiting = metric_alloc(count, sizeof *waiting); /* NULL where there is nothing to attach */
    struct site **members = metric_alloc(count, sizeof *members);
    uint64_t *cookies = metric_alloc(count, sizeof *cookies);
    int rc = 0;

    for (size_t i = 0; i < count; i++)
        waiting[i] = site_uses_bpf(script->sites.items[i]) ? script->sites.items[i] : NULL;
    for (size_t i = 0; i < count && rc == 0; i++) {
        struct site_group group = {script->bpf, members, .cookies = cookies};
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
    free(members);
    free(waiting);
    return rc;
}

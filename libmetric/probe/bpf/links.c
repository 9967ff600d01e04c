/* Tying programs to events. Links that are newer than Debian 12's headers and libbpf are spelt out. */
#include "programs.h"
#include "sites/image.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PRIORITY_TRIES = 256, SEMAPHORE_SHIFT = 32 };

struct link_request {
    uint32_t program, target, attach_type, flags;
    union {
        struct {
            uint64_t path, offsets, semaphores, cookies;
            uint32_t count, returns, pid, unused;
        } uprobes;
        struct {
            uint32_t family, hook;
            int32_t priority;
        } netfilter;
    };
};

static int create_link(const struct link_request *request)
{
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof *request);
}

static uint64_t semaphore_offset(const struct site *site)
{
    return site->semaphore ? image_offset(site->image, site->semaphore) : 0;
}

/* The one process in which the kernel is to set a site's trap, or 0 for all. The kernel finds a process's memory
 * through its first thread. If that has ended, the trap goes everywhere, and our program drops the other processes. */
static pid_t pid_to_attach(const struct site *site)
{
    if (site->pid && metricd_procfs_living_id((uint32_t)site->pid) != (uint32_t)site->pid)
        return 0;
    return site->pid;
}

int link_uprobes(int program, const struct site_group *group)
{
    const struct site *first = group->sites[0];
    size_t count = group->count;
    uint64_t *offsets = metric_alloc(3 * count, sizeof *offsets);
    uint64_t *semaphores = offsets + count;
    uint64_t *cookies = semaphores + count;
    struct link_request request = {(uint32_t)program, .attach_type = ATTACH_UPROBE_MULTI,
                                   .uprobes = {(uintptr_t)first->image->path, (uintptr_t)offsets, (uintptr_t)semaphores,
                                               (uintptr_t)cookies, (uint32_t)count, first->returns,
                                               (uint32_t)pid_to_attach(first)}};

    /* At one address, the last to be attached runs first. */
    for (size_t i = 0; i < count; i++) {
        const struct site *site = group->sites[count - 1 - i];

        offsets[i] = image_offset(site->image, site->address);
        semaphores[i] = semaphore_offset(site);
        cookies[i] = group->cookies[count - 1 - i];
    }
    int link = create_link(&request);

    free(offsets);
    return link;
}

static int open_event(struct perf_event_attr *event, pid_t tid, int cpu)
{
    event->size = sizeof *event;
    return (int)syscall(SYS_perf_event_open, event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int event_type(const char *name)
{
    char path[96], text[16] = "";

    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/type", name);

    FILE *file = fopen(path, "re");
    if (!file)
        return -1;

    int type = fgets(text, sizeof text, file) ? (int)strtol(text, NULL, 10) : -1;
    fclose(file);
    return type;
}

int open_probe_event(const struct site *site)
{
    int type = event_type(site->kind == SITE_USER ? "uprobe" : "kprobe");
    struct perf_event_attr event = {.type = (uint32_t)type, .config = site->returns};

    if (type < 0) {
        errno = EOPNOTSUPP;
        return -1;
    }
    if (site->kind == SITE_USER) {
        event.config |= semaphore_offset(site) << SEMAPHORE_SHIFT;
        event.uprobe_path = (uintptr_t)site->image->path;
        event.probe_offset = image_offset(site->image, site->address);
    } else if (site->address) {
        event.kprobe_addr = site->address + (site->image ? (uint64_t)site->image->slide : 0);
    } else {
        event.kprobe_func = (uintptr_t)site->symbol;
    }

    pid_t pid = pid_to_attach(site);
    if (pid)
        return open_event(&event, pid, -1);
    return open_event(&event, -1, 0);
}

int open_perf_event(const struct site *site, pid_t tid, int cpu)
{
    struct perf_event_attr event = {.type = site->perf.type,
                                    .config = site->perf.config,
                                    .sample_period = site->perf.frequency ? site->perf.frequency : site->perf.period,
                                    .freq = site->perf.frequency != 0,
                                    .inherit = tid > 0};

    return open_event(&event, tid, cpu);
}

bool bpf_has_perf_event(const struct site *site)
{
    int event = open_perf_event(site, 0, -1);

    if (event >= 0)
        close(event);
    return event >= 0 || (errno != ENOENT && errno != EOPNOTSUPP && errno != ENODEV);
}

int link_event(int program, int event, uint64_t cookie)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

    return bpf_link_create(program, event, BPF_PERF_EVENT, &options);
}

int link_netfilter(int program, const struct site *site)
{
    struct link_request request = {(uint32_t)program, .attach_type = ATTACH_NETFILTER, .uprobes = {0}};
    int link = -1;

    request.netfilter.family = site->netfilter.family;
    request.netfilter.hook = site->netfilter.hook;
    /* A hook takes one program at each priority. */
    for (int i = 0; i < PRIORITY_TRIES; i++) {
        request.netfilter.priority = site->netfilter.priority + i;
        link = create_link(&request);
        if (link >= 0 || errno != EBUSY)
            break;
    }
    return link;
}

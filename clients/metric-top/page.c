/* The page: the machine, then its busiest processes and cgroups. */
#include "page.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define INPUTS(X)                                                                                                      \
    X(LOAD, "kernel.all.load") X(CPUS, "hinv.ncpu")                                                                    \
    X(USER, "kernel.all.cpu.user") X(NICE, "kernel.all.cpu.nice") X(SYS, "kernel.all.cpu.sys")                         \
    X(INTR, "kernel.all.cpu.intr") X(WAIT, "kernel.all.cpu.wait.total") X(STEAL, "kernel.all.cpu.steal")               \
    X(IDLE, "kernel.all.cpu.idle")                                                                                     \
    X(MEMORY, "mem.physmem") X(AVAILABLE, "mem.util.available") X(SWAP_USED, "swap.used") X(SWAP, "swap.length")       \
    X(DISK_READ, "disk.all.read_bytes") X(DISK_WRITE, "disk.all.write_bytes")                                          \
    X(NET_IN, "network.all.in.bytes") X(NET_OUT, "network.all.out.bytes")                                              \
    X(CPU_STALL, "kernel.all.pressure.cpu.some.total") X(MEMORY_STALL, "kernel.all.pressure.memory.some.total")        \
    X(IO_STALL, "kernel.all.pressure.io.some.total")                                                                   \
    X(UTIME, "proc.psinfo.utime") X(STIME, "proc.psinfo.stime") X(RSS, "proc.psinfo.rss")                              \
    X(STATE, "proc.psinfo.sname") X(THREADS, "proc.psinfo.threads") X(OWNER, "proc.id.uid_nm")                         \
    X(READS, "proc.io.read_bytes") X(WRITES, "proc.io.write_bytes")                                                    \
    X(GROUP_CPU, "cgroup.cpu.stat.usage") X(GROUP_CPU_V1, "cgroup.cpuacct.usage")                                      \
    X(GROUP_MEMORY, "cgroup.memory.current")
// clang-format on

#define AS_ENUM(input, name) input,
#define AS_SELECTOR(input, name) {name},
enum input { INPUTS(AS_ENUM) INPUT_COUNT };
static const struct metric_selector selectors[] = {INPUTS(AS_SELECTOR)};
const struct metric_query page_query = {INPUT_COUNT, selectors};

enum { BAR = 20, FEWEST_CGROUPS = 3 };

struct maker {
    struct page page;
    const struct choices *choices;
    const struct metric_result *results[INPUT_COUNT];
};

/* A process or a cgroup. */
struct entry {
    const struct metric_instance *instance;
    double cpu, memory, reads, writes, score;
};

struct entries {
    METRIC_VECTOR(struct entry) all;
};

/* In bytes and seconds; NaN if unknown. */
static double number(const struct maker *maker, enum input input, uint64_t id)
{
    const struct metric_result *result = maker->results[input];
    const struct metric_value *value = result ? metric_result_find(result, id) : NULL;

    if (!value)
        return NAN;
    return metric_datum_double(result->desc->type, value->datum) *
           metric_units_factor(result->desc->units, metric_units_base(result->desc->units));
}

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

static const char *string(const struct maker *maker, enum input input, uint64_t id)
{
    const struct metric_result *result = maker->results[input];
    const struct metric_value *value =
        result && result->desc->type == METRIC_STRING ? metric_result_find(result, id) : NULL;

    return value ? value->datum.s : "?";
}

static const char *decimal(struct maker *maker, double value, int digits)
{
    return isfinite(value) ? metric_arena_format(&maker->page.arena, "%.*f", digits, value) : "?";
}

static const char *size(struct maker *maker, double bytes)
{
    const char *unit = "BKMGTP";

    for (; bytes >= 999.5 && unit[1]; unit++)
        bytes /= 1024;
    if (!isfinite(bytes) || bytes == 0)
        return bytes == 0 ? "0" : "?";
    return metric_arena_format(&maker->page.arena, "%.*f%c", bytes < 99.95 && *unit != 'B', bytes, *unit);
}

static const char *bar(struct maker *maker, double share)
{
    int filled = (int)lround(fmin(fmax(or_zero(share), 0), 1) * BAR);

    return metric_arena_format(&maker->page.arena, "[%-*.*s] %5s%%", BAR, filled, "||||||||||||||||||||",
                               decimal(maker, 100 * share, 1));
}

METRIC_PRINTF(3, 4) static void add_line(struct maker *maker, enum style style, const char *format, ...)
{
    struct metric_buffer visible = {0};
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    metric_buffer_add_visible(&visible, text);
    METRIC_PUSH(maker->page.lines, (struct line){style, metric_arena_strdup(&maker->page.arena, visible.bytes)});
    metric_buffer_free(&visible);
}

static void add_machine(struct maker *m)
{
    double user = number(m, USER, 0) + or_zero(number(m, NICE, 0)),
           system = number(m, SYS, 0) + or_zero(number(m, INTR, 0));
    double wait = or_zero(number(m, WAIT, 0)), steal = or_zero(number(m, STEAL, 0));
    double percent = 100 / (user + system + wait + steal + number(m, IDLE, 0));
    double memory = number(m, MEMORY, 0), used = memory - number(m, AVAILABLE, 0);

    add_line(m, PLAIN, "CPU    %s  user %s  system %s  wait %s  steal %s",
             bar(m, (user + system + steal) * percent / 100), decimal(m, user * percent, 0),
             decimal(m, system * percent, 0), decimal(m, wait * percent, 0), decimal(m, steal * percent, 0));
    add_line(m, PLAIN, "Memory %s  %s of %s  swap %s of %s", bar(m, used / memory), size(m, used), size(m, memory),
             size(m, number(m, SWAP_USED, 0)), size(m, number(m, SWAP, 0)));
    add_line(m, PLAIN, "Load   %s %s %s on %s CPUs   stalled on CPU %s%%  memory %s%%  I/O %s%%",
             decimal(m, number(m, LOAD, 1), 2), decimal(m, number(m, LOAD, 5), 2), decimal(m, number(m, LOAD, 15), 2),
             decimal(m, number(m, CPUS, 0), 0), decimal(m, 100 * number(m, CPU_STALL, 0), 0),
             decimal(m, 100 * number(m, MEMORY_STALL, 0), 0), decimal(m, 100 * number(m, IO_STALL, 0), 0));
    add_line(m, PLAIN, "Disk   read %s/s  write %s/s   Network  in %s/s  out %s/s", size(m, number(m, DISK_READ, 0)),
             size(m, number(m, DISK_WRITE, 0)), size(m, number(m, NET_IN, 0)), size(m, number(m, NET_OUT, 0)));
}

static const struct metric_instances *instances_of(const struct maker *maker, enum input input)
{
    static const struct metric_instances none;

    return maker->results[input] && maker->results[input]->instances ? maker->results[input]->instances : &none;
}

static int compare_scores(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;

    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    if (or_zero(x->memory) != or_zero(y->memory))
        return or_zero(x->memory) > or_zero(y->memory) ? -1 : 1;
    return strcmp(x->instance->name, y->instance->name);
}

static void rank(const struct choices *choices, struct entries *entries)
{
    size_t kept = 0;

    for (size_t i = 0; i < entries->all.count; i++) {
        struct entry entry = entries->all.items[i];

        entry.score = choices->order == BY_IO ? or_zero(entry.reads) + or_zero(entry.writes)
                                              : or_zero(choices->order == BY_CPU ? entry.cpu : entry.memory);
        if (strcasestr(entry.instance->name, choices->filter))
            entries->all.items[kept++] = entry;
    }
    entries->all.count = kept;
    if (kept)
        qsort(entries->all.items, kept, sizeof *entries->all.items, compare_scores);
}

static struct entries list_processes(const struct maker *m)
{
    const struct metric_instances *list = instances_of(m, instances_of(m, UTIME)->count ? UTIME : RSS);
    struct entries entries = {0};

    for (const struct metric_instance *p = list->items; p && p < list->items + list->count; p++)
        METRIC_PUSH(entries.all,
                    (struct entry){p, number(m, UTIME, p->id) + number(m, STIME, p->id), number(m, RSS, p->id),
                                   number(m, READS, p->id), number(m, WRITES, p->id)});
    rank(m->choices, &entries);
    return entries;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->instance->name, ((const struct entry *)b)->instance->name);
}

/* Each controller has an instance domain of its own, so they are joined by path. */
static struct entries list_cgroups(const struct maker *m)
{
    struct entries entries = {0};
    size_t kept = 0;

    for (enum input input = GROUP_CPU; input <= GROUP_MEMORY; input++)
        for (size_t i = 0; i < instances_of(m, input)->count; i++) {
            const struct metric_instance *group = &instances_of(m, input)->items[i];
            double value = number(m, input, group->id);

            if (strcmp(group->name, "/") != 0) /* which is the machine again */
                METRIC_PUSH(entries.all, (struct entry){group, input == GROUP_MEMORY ? NAN : value,
                                                        input == GROUP_MEMORY ? value : NAN});
        }
    if (entries.all.count)
        qsort(entries.all.items, entries.all.count, sizeof *entries.all.items, compare_names);
    for (size_t i = 0; i < entries.all.count; i++) {
        struct entry *entry = &entries.all.items[i], *last = &entries.all.items[kept ? kept - 1 : 0];

        if (kept == 0 || compare_names(last, entry) != 0)
            *(last = &entries.all.items[kept++]) = *entry;
        last->cpu = fmax(last->cpu, entry->cpu);
        last->memory = fmax(last->memory, entry->memory);
    }
    entries.all.count = kept;
    rank(m->choices, &entries);
    return entries;
}

static const char *sorted(const struct maker *maker, enum order order)
{
    return maker->choices->order == order ? "*" : " ";
}

static void add_processes(struct maker *m, const struct entries *entries, size_t end)
{
    const struct metric_result *result = m->results[UTIME];

    add_line(m, PLAIN, "%s", "");
    add_line(m, HEADING, "    PID USER     S   CPU%%%sMEMORY%sREAD/s%sWRITE/s%sTHR COMMAND (%zu)", sorted(m, BY_CPU),
             sorted(m, BY_MEMORY), sorted(m, BY_IO), sorted(m, BY_IO), entries->all.count);
    if (instances_of(m, UTIME)->count + instances_of(m, RSS)->count == 0)
        add_line(m, PLAIN, "no processes: %s",
                 result && result->error && result->error != METRIC_ENAME ? result->message
                                                                          : "none were recorded for this time");
    for (size_t i = 0; i < entries->all.count && m->page.lines.count < end; i++) {
        const struct entry *entry = &entries->all.items[i];
        const char *name = entry->instance->name, *space = strchr(name, ' ');
        uint64_t id = entry->instance->id;

        add_line(m, PLAIN, "%7u %-8.8s %.1s %6s %6s %6s %7s %3s %.400s", metric_instance_number(entry->instance),
                 string(m, OWNER, id), string(m, STATE, id), decimal(m, 100 * entry->cpu, 1), size(m, entry->memory),
                 size(m, entry->reads), size(m, entry->writes), decimal(m, number(m, THREADS, id), 0),
                 space ? space + 1 : name);
    }
}

static void add_cgroups(struct maker *m, const struct entries *entries, size_t end)
{
    add_line(m, PLAIN, "%s", "");
    add_line(m, HEADING, "   CPU%%%sMEMORY%sCGROUP (%zu)", sorted(m, BY_CPU), sorted(m, BY_MEMORY), entries->all.count);
    for (size_t i = 0; i < entries->all.count && m->page.lines.count < end; i++)
        add_line(m, PLAIN, "%7s %6s %.400s", decimal(m, 100 * entries->all.items[i].cpu, 1),
                 size(m, entries->all.items[i].memory), entries->all.items[i].instance->name);
}

static void add_lists(struct maker *maker, size_t height)
{
    struct entries processes = list_processes(maker), cgroups = list_cgroups(maker);
    size_t share = height / 6 > FEWEST_CGROUPS ? height / 6 : FEWEST_CGROUPS;
    size_t for_cgroups =
        cgroups.all.count && height >= 18 ? 2 + (cgroups.all.count < share ? cgroups.all.count : share) : 0;

    if (!maker->choices->only_cgroups)
        add_processes(maker, &processes, height - for_cgroups);
    if (maker->choices->only_cgroups || for_cgroups)
        add_cgroups(maker, &cgroups, height);
    free(processes.all.items);
    free(cgroups.all.items);
}

struct page page_make(const struct metric_sample *sample, const char *host, const char *mode,
                      const struct choices *choices, size_t height)
{
    struct maker maker = {.choices = choices};

    for (size_t i = 0; i < sample->count; i++)
        if (sample->results[i].desc->selector < INPUT_COUNT)
            maker.results[sample->results[i].desc->selector] = &sample->results[i];
    add_line(&maker, TITLE, "%s  %s  %s%s%s", host, metric_time_format(sample->time, "%a %F %T %:z").text, mode,
             choices->filter[0] ? "  only: " : "", choices->filter);
    if (sample->error) {
        add_line(&maker, PLAIN, "No values: %s", sample->message);
    } else {
        add_machine(&maker);
        add_lists(&maker, height);
    }
    maker.page.lines.count = maker.page.lines.count < height ? maker.page.lines.count : height;
    return maker.page;
}

void page_free(struct page *page)
{
    free(page->lines.items);
    metric_arena_free(&page->arena);
}

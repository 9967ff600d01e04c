/* The page: the machine, then its busiest processes and cgroups. */
#include "page.h"

#include "print.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

// clang-format off
enum input {
    LOAD, CPUS, USER, NICE, SYS, INTR, WAIT, STEAL, IDLE,
    MEMORY, AVAILABLE, ZFS_CACHE, SWAP_USED, SWAP,
    DISK_READ, DISK_WRITE, NET_IN, NET_OUT, CPU_STALL, MEMORY_STALL, IO_STALL,
    UTIME, STIME, RSS, STATE, THREADS, OWNER, READS, WRITES,
    GROUP_CPU, GROUP_CPU_V1, GROUP_MEMORY,
    INPUT_COUNT
};
// clang-format on

static const struct metric_selector selectors[INPUT_COUNT] = {
    [LOAD] = {"kernel.all.load"},
    [CPUS] = {"hinv.ncpu"},
    [USER] = {"kernel.all.cpu.user"},
    [NICE] = {"kernel.all.cpu.nice"},
    [SYS] = {"kernel.all.cpu.sys"},
    [INTR] = {"kernel.all.cpu.intr"},
    [WAIT] = {"kernel.all.cpu.wait.total"},
    [STEAL] = {"kernel.all.cpu.steal"},
    [IDLE] = {"kernel.all.cpu.idle"},
    [MEMORY] = {"mem.physmem"},
    /* These two add up to mem.util.available_with_arc. We do not ask for that, since a source that lacks the first
     * would then write a note across the screen. */
    [AVAILABLE] = {"mem.util.available"},
    [ZFS_CACHE] = {"zfs.arc.reclaimable"},
    [SWAP_USED] = {"swap.used"},
    [SWAP] = {"swap.length"},
    [DISK_READ] = {"disk.all.read_bytes"},
    [DISK_WRITE] = {"disk.all.write_bytes"},
    [NET_IN] = {"network.all.in.bytes"},
    [NET_OUT] = {"network.all.out.bytes"},
    [CPU_STALL] = {"kernel.all.pressure.cpu.some.total"},
    [MEMORY_STALL] = {"kernel.all.pressure.memory.some.total"},
    [IO_STALL] = {"kernel.all.pressure.io.some.total"},
    [UTIME] = {"proc.psinfo.utime"},
    [STIME] = {"proc.psinfo.stime"},
    [RSS] = {"proc.psinfo.rss"},
    [STATE] = {"proc.psinfo.sname"},
    [THREADS] = {"proc.psinfo.threads"},
    [OWNER] = {"proc.id.uid_nm"},
    [READS] = {"proc.io.read_bytes"},
    [WRITES] = {"proc.io.write_bytes"},
    [GROUP_CPU] = {"cgroup.cpu.stat.usage"},
    [GROUP_CPU_V1] = {"cgroup.cpuacct.usage"},
    [GROUP_MEMORY] = {"cgroup.memory.current"},
};

const struct metric_query page_query = {INPUT_COUNT, selectors};

enum { BAR_WIDTH = 20, LIST_HEADING_LINES = 2, FEWEST_CGROUPS = 3, LEAST_HEIGHT_FOR_CGROUPS = 18 };

struct page_builder {
    struct page page;
    const struct page_choices *choices;
    const struct metric_result *results[INPUT_COUNT]; /* NULL for those that the sample lacks */
};

/* What a process or a cgroup uses. NaN is unknown. */
struct usage_row {
    const struct metric_instance *instance;
    double cpu, memory, reads, writes;
    double score; /* the figure that it is sorted by */
};

typedef METRIC_VECTOR(struct usage_row) usage_rows;

/* Reading the sample */

/* In bytes and seconds; NaN if unknown. */
static double number_for(const struct page_builder *b, enum input input, uint64_t id)
{
    const struct metric_result *result = b->results[input];
    const struct metric_value *value = result ? metric_result_find(result, id) : NULL;

    if (!value)
        return NAN;

    double factor = metric_units_factor(result->desc->units, metric_units_base(result->desc->units));
    return metric_datum_double(result->desc->type, value->datum) * factor;
}

/* Of a metric that has no instances. */
static double number(const struct page_builder *b, enum input input)
{
    return number_for(b, input, 0);
}

static const char *string_for(const struct page_builder *b, enum input input, uint64_t id)
{
    const struct metric_result *result = b->results[input];

    if (!result || result->desc->type != METRIC_STRING)
        return "?";

    const struct metric_value *value = metric_result_find(result, id);
    return value ? value->datum.s : "?";
}

static const struct metric_instances *instances_of(const struct page_builder *b, enum input input)
{
    static const struct metric_instances none;
    const struct metric_result *result = b->results[input];

    return result && result->instances ? result->instances : &none;
}

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

/* Spelling figures. These texts are in the page's arena. */

static const char *decimal(struct page_builder *b, double value, int digits)
{
    return isfinite(value) ? metric_arena_format(&b->page.arena, "%.*f", digits, value) : "?";
}

static const char *percent(struct page_builder *b, double share, int digits)
{
    return decimal(b, 100 * share, digits);
}

/* Three digits and a unit, such as 12.5M. */
static const char *size(struct page_builder *b, double bytes)
{
    const char *unit = "BKMGTP";

    if (!isfinite(bytes))
        return "?";
    if (bytes == 0)
        return "0";
    while (bytes >= 999.5 && unit[1]) {
        bytes /= 1024;
        unit++;
    }

    int decimals = bytes < 99.95 && *unit != 'B' ? 1 : 0;
    return metric_arena_format(&b->page.arena, "%.*f%c", decimals, bytes, *unit);
}

static const char *bar(struct page_builder *b, double share)
{
    static const char full[BAR_WIDTH + 1] = "||||||||||||||||||||";
    double bounded = fmin(fmax(or_zero(share), 0), 1);
    int filled = (int)lround(bounded * BAR_WIDTH);

    return metric_arena_format(&b->page.arena, "[%-*.*s] %5s%%", BAR_WIDTH, filled, full, percent(b, share, 1));
}

METRIC_PRINTF(3, 4) static void add_line(struct page_builder *b, enum line_style style, const char *format, ...)
{
    struct metric_buffer visible = {0};
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    metric_buffer_add_visible(&visible, text);
    METRIC_PUSH(b->page.lines, (struct page_line){style, metric_arena_strdup(&b->page.arena, visible.bytes)});
    metric_buffer_free(&visible);
}

/* The machine */

/* Old kernels and old recordings lack the lesser kinds of processor time. */
static void add_processors(struct page_builder *b)
{
    double user = number(b, USER) + or_zero(number(b, NICE));
    double system = number(b, SYS) + or_zero(number(b, INTR));
    double wait = or_zero(number(b, WAIT));
    double steal = or_zero(number(b, STEAL));
    double total = user + system + wait + steal + number(b, IDLE);

    add_line(b, PLAIN, "CPU    %s  user %s  system %s  wait %s  steal %s", bar(b, (user + system + steal) / total),
             percent(b, user / total, 0), percent(b, system / total, 0), percent(b, wait / total, 0),
             percent(b, steal / total, 0));
}

static void add_machine(struct page_builder *b)
{
    double memory = number(b, MEMORY);
    double used = memory - number(b, AVAILABLE) - or_zero(number(b, ZFS_CACHE));

    add_processors(b);
    add_line(b, PLAIN, "Memory %s  %s of %s  swap %s of %s", bar(b, used / memory), size(b, used), size(b, memory),
             size(b, number(b, SWAP_USED)), size(b, number(b, SWAP)));
    add_line(b, PLAIN, "Load   %s %s %s on %s CPUs   stalled on CPU %s%%  memory %s%%  I/O %s%%",
             decimal(b, number_for(b, LOAD, 1), 2), decimal(b, number_for(b, LOAD, 5), 2),
             decimal(b, number_for(b, LOAD, 15), 2), decimal(b, number(b, CPUS), 0),
             percent(b, number(b, CPU_STALL), 0), percent(b, number(b, MEMORY_STALL), 0),
             percent(b, number(b, IO_STALL), 0));
    add_line(b, PLAIN, "Disk   read %s/s  write %s/s   Network  in %s/s  out %s/s", size(b, number(b, DISK_READ)),
             size(b, number(b, DISK_WRITE)), size(b, number(b, NET_IN)), size(b, number(b, NET_OUT)));
}

/* Processes and cgroups */

static int compare_names(const void *a, const void *b)
{
    const struct usage_row *x = a, *y = b;

    return strcmp(x->instance->name, y->instance->name);
}

static int compare_scores(const void *a, const void *b)
{
    const struct usage_row *x = a, *y = b;

    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    if (or_zero(x->memory) != or_zero(y->memory))
        return or_zero(x->memory) > or_zero(y->memory) ? -1 : 1;
    return compare_names(a, b);
}

static double score_of(const struct usage_row *row, enum page_order order)
{
    if (order == BY_IO)
        return or_zero(row->reads) + or_zero(row->writes);
    return or_zero(order == BY_CPU ? row->cpu : row->memory);
}

static void filter_and_sort(const struct page_choices *choices, usage_rows *rows)
{
    size_t kept = 0;

    for (size_t i = 0; i < rows->count; i++) {
        struct usage_row row = rows->items[i];

        row.score = score_of(&row, choices->order);
        if (strcasestr(row.instance->name, choices->filter))
            rows->items[kept++] = row;
    }
    rows->count = kept;
    if (kept)
        qsort(rows->items, kept, sizeof *rows->items, compare_scores);
}

/* The list of a rate also has the processes that ended within the step, which that of a size has not. */
static const struct metric_instances *all_processes(const struct page_builder *b)
{
    const struct metric_instances *with_cpu = instances_of(b, UTIME);

    return with_cpu->count ? with_cpu : instances_of(b, RSS);
}

static usage_rows list_processes(const struct page_builder *b)
{
    const struct metric_instances *processes = all_processes(b);
    usage_rows rows = {0};

    for (size_t i = 0; i < processes->count; i++) {
        uint64_t id = processes->items[i].id;
        struct usage_row row = {
            .instance = &processes->items[i],
            .cpu = number_for(b, UTIME, id) + number_for(b, STIME, id),
            .memory = number_for(b, RSS, id),
            .reads = number_for(b, READS, id),
            .writes = number_for(b, WRITES, id),
        };

        METRIC_PUSH(rows, row);
    }
    filter_and_sort(b->choices, &rows);
    return rows;
}

/* Adds a row for each cgroup that has this one figure. */
static void add_cgroup_rows(const struct page_builder *b, enum input input, usage_rows *rows)
{
    const struct metric_instances *groups = instances_of(b, input);

    for (size_t i = 0; i < groups->count; i++) {
        struct usage_row row = {.instance = &groups->items[i], .cpu = NAN, .memory = NAN};

        if (strcmp(row.instance->name, "/") == 0) /* which is the machine again */
            continue;
        if (input == GROUP_MEMORY)
            row.memory = number_for(b, input, row.instance->id);
        else
            row.cpu = number_for(b, input, row.instance->id);
        METRIC_PUSH(*rows, row);
    }
}

static void join_by_name(usage_rows *rows)
{
    size_t kept = 1;

    if (rows->count == 0)
        return;
    qsort(rows->items, rows->count, sizeof *rows->items, compare_names);
    for (size_t i = 1; i < rows->count; i++) {
        const struct usage_row *row = &rows->items[i];
        struct usage_row *last = &rows->items[kept - 1];

        if (compare_names(last, row) == 0) {
            last->cpu = fmax(last->cpu, row->cpu); /* fmax takes a number over NaN */
            last->memory = fmax(last->memory, row->memory);
        } else {
            rows->items[kept++] = *row;
        }
    }
    rows->count = kept;
}

/* Each controller has an instance domain of its own, so they are joined by path. */
static usage_rows list_cgroups(const struct page_builder *b)
{
    usage_rows rows = {0};

    add_cgroup_rows(b, GROUP_CPU, &rows);
    add_cgroup_rows(b, GROUP_CPU_V1, &rows);
    add_cgroup_rows(b, GROUP_MEMORY, &rows);
    join_by_name(&rows);
    filter_and_sort(b->choices, &rows);
    return rows;
}

/* What follows a column's title: a star if the rows are sorted by it. */
static const char *mark(const struct page_builder *b, enum page_order order)
{
    return b->choices->order == order ? "*" : " ";
}

static const char *why_no_processes(const struct page_builder *b)
{
    const struct metric_result *result = b->results[UTIME];

    if (result && result->error && result->error != METRIC_ENAME)
        return result_problem(result);
    return "none were recorded for this time";
}

/* The command comes from the instance's name, which even a process that has ended still has. */
static void add_process(struct page_builder *b, const struct usage_row *row)
{
    const char *space = strchr(row->instance->name, ' ');
    const char *command = space ? space + 1 : row->instance->name;
    uint64_t id = row->instance->id;

    add_line(b, PLAIN, "%7u %-8.8s %.1s %6s %6s %6s %7s %3s %.400s", metric_instance_number(row->instance),
             string_for(b, OWNER, id), string_for(b, STATE, id), percent(b, row->cpu, 1), size(b, row->memory),
             size(b, row->reads), size(b, row->writes), decimal(b, number_for(b, THREADS, id), 0), command);
}

/* These two add lines until the page has `end` of them. */

static void add_processes(struct page_builder *b, const usage_rows *rows, size_t end)
{
    add_line(b, PLAIN, "%s", "");
    add_line(b, HEADING, "    PID USER     S   CPU%%%sMEMORY%sREAD/s%sWRITE/s%sTHR COMMAND (%zu)", mark(b, BY_CPU),
             mark(b, BY_MEMORY), mark(b, BY_IO), mark(b, BY_IO), rows->count);
    if (all_processes(b)->count == 0)
        add_line(b, PLAIN, "no processes: %s", why_no_processes(b));
    for (size_t i = 0; i < rows->count && b->page.lines.count < end; i++)
        add_process(b, &rows->items[i]);
}

static void add_cgroups(struct page_builder *b, const usage_rows *rows, size_t end)
{
    add_line(b, PLAIN, "%s", "");
    add_line(b, HEADING, "   CPU%%%sMEMORY%sCGROUP (%zu)", mark(b, BY_CPU), mark(b, BY_MEMORY), rows->count);
    for (size_t i = 0; i < rows->count && b->page.lines.count < end; i++) {
        const struct usage_row *row = &rows->items[i];

        add_line(b, PLAIN, "%7s %6s %.400s", percent(b, row->cpu, 1), size(b, row->memory), row->instance->name);
    }
}

/* Below the processes, cgroups get about a sixth of a page that is tall enough. */
static size_t lines_for_cgroups(size_t count, size_t height)
{
    size_t most = MAX(height / 6, FEWEST_CGROUPS);

    if (count == 0 || height < LEAST_HEIGHT_FOR_CGROUPS)
        return 0;
    return LIST_HEADING_LINES + MIN(count, most);
}

static void add_lists(struct page_builder *b, size_t height)
{
    usage_rows processes = list_processes(b);
    usage_rows cgroups = list_cgroups(b);
    size_t for_cgroups = lines_for_cgroups(cgroups.count, height);

    if (!b->choices->only_cgroups)
        add_processes(b, &processes, height - for_cgroups);
    if (b->choices->only_cgroups || for_cgroups)
        add_cgroups(b, &cgroups, height);
    free(processes.items);
    free(cgroups.items);
}

struct page page_make(const struct metric_sample *sample, const char *host, const char *mode,
                      const struct page_choices *choices, size_t height)
{
    struct page_builder builder = {.choices = choices};

    for (size_t i = 0; i < sample->count; i++)
        if (sample->results[i].desc->selector < INPUT_COUNT)
            builder.results[sample->results[i].desc->selector] = &sample->results[i];
    add_line(&builder, TITLE, "%s  %s  %s%s%s", host, metric_time_format(sample->time, "%a %F %T %:z").text, mode,
             choices->filter[0] ? "  only: " : "", choices->filter);
    if (sample->error) {
        add_line(&builder, PLAIN, "No values: %s", sample->message);
    } else {
        add_machine(&builder);
        add_lists(&builder, height);
    }
    builder.page.lines.count = MIN(builder.page.lines.count, height);
    return builder.page;
}

void page_free(struct page *page)
{
    free(page->lines.items);
    metric_arena_free(&page->arena);
}

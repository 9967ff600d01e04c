/* From a process's files to the values of its rows. */
#include "container.h"
#include "process.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static const struct process_origin *origin_of(const struct metric_slot *slot)
{
    return slot->def->from.data;
}

/* The key's line, or the whole file. */
static bool text_for(struct process_visit *visit, const struct metric_slot *slot, struct metric_span *text)
{
    const struct process_origin *origin = origin_of(slot);
    const char *key = origin->key;

    if (visit->stand_in && key && strcmp(key, "NSpid") == 0)
        key = "NStgid"; /* the other has the stand-in's own ids */
    return os_process_file(visit, origin->file, text) && (!key || metricd_procfs_find(*text, key, text));
}

static bool is_of_memory(int field)
{
    return field == PROCFS_VSIZE || field == PROCFS_RSS ||
           (field >= PROCFS_START_CODE && field <= PROCFS_INSTRUCTION_POINTER);
}

static bool number_for(struct process_visit *visit, const struct metric_slot *slot, uint64_t *number)
{
    int field = slot->def->from.field;
    struct metric_span text;
    uint64_t numbers[8];

    if (origin_of(slot)->sum && os_process_needs_sums(visit))
        return os_process_sum(visit, origin_of(slot)->sum, number);
    if (origin_of(slot)->file == FILE_STAT) {
        if (field > visit->stat.last || (visit->reads_as_empty && is_of_memory(field)))
            return false;
        *number = visit->stat.fields[field];
        return true;
    }
    if (!text_for(visit, slot, &text) || metric_span_numbers(&text, numbers, field + 1) <= (size_t)field)
        return false;
    *number = numbers[field];
    return true;
}

static void put_string(struct process_visit *visit, struct metric_slot *slot, const char *text)
{
    metric_slot_string(slot, visit->member, metric_span_of(text));
}

void os_put_number(struct process_visit *visit, struct metric_slot *slot)
{
    uint64_t number;

    /* One that does not fit would fail the metric for every process. */
    if (number_for(visit, slot, &number) && (slot->def->type == METRIC_U64 || number <= UINT32_MAX))
        metric_slot_u64(slot, visit->member, number);
}

void os_put_signed(struct process_visit *visit, struct metric_slot *slot)
{
    uint64_t number;

    if (number_for(visit, slot, &number))
        metric_slot_i64(slot, visit->member, (int32_t)number);
}

void os_put_ticks(struct process_visit *visit, struct metric_slot *slot)
{
    uint64_t ticks;

    if (number_for(visit, slot, &ticks))
        metric_slot_u64(slot, visit->member, os_ticks_to_ms(visit->os, ticks));
}

void os_put_pages(struct process_visit *visit, struct metric_slot *slot)
{
    uint64_t pages;

    if (number_for(visit, slot, &pages))
        metric_slot_u64(slot, visit->member, os_pages_to_kib(visit->os, pages));
}

void os_put_bytes_as_kib(struct process_visit *visit, struct metric_slot *slot)
{
    uint64_t bytes;

    if (number_for(visit, slot, &bytes))
        metric_slot_u64(slot, visit->member, bytes / 1024);
}

/* To a reader that may not inspect the process, the kernel shows its code as at 1, and the rest as 0. */
void os_put_address(struct process_visit *visit, struct metric_slot *slot)
{
    bool withheld = visit->stat.last >= PROCFS_START_CODE && visit->stat.fields[PROCFS_START_CODE] == 1;

    if (!withheld || !visit->os->live)
        os_put_number(visit, slot);
}

/* The clock has the time of the threads that have ended, too. */
void os_put_run_time(struct process_visit *visit, struct metric_slot *slot)
{
    int64_t cpu_clock = os_process_cpu_clock(visit);

    if (cpu_clock)
        metric_slot_u64(slot, visit->member, (uint64_t)cpu_clock);
    else
        os_put_number(visit, slot);
}

void os_put_processor(struct process_visit *visit, struct metric_slot *slot)
{
    if (os_process_judge_state(visit))
        os_put_number(visit, slot);
}

void os_put_is_waiting(struct process_visit *visit, struct metric_slot *slot)
{
    if (os_process_judge_state(visit))
        os_put_address(visit, slot);
}

void os_put_text(struct process_visit *visit, struct metric_slot *slot)
{
    struct metric_span text;

    if (!text_for(visit, slot, &text))
        return;
    text = metric_span_trim(text);
    if (text.length)
        metric_slot_string(slot, visit->member, text);
}

void os_put_user(struct process_visit *visit, struct metric_slot *slot)
{
    uint64_t id;

    if (number_for(visit, slot, &id))
        put_string(visit, slot, os_account_name(&visit->scanner->accounts, visit->batch, id, false));
}

void os_put_group(struct process_visit *visit, struct metric_slot *slot)
{
    uint64_t id;

    if (number_for(visit, slot, &id))
        put_string(visit, slot, os_account_name(&visit->scanner->accounts, visit->batch, id, true));
}

void os_put_pid(struct process_visit *visit, struct metric_slot *slot)
{
    metric_slot_u64(slot, visit->member, visit->tid ? visit->tid : visit->pid);
}

void os_put_cmd(struct process_visit *visit, struct metric_slot *slot)
{
    metric_slot_string(slot, visit->member, visit->stat.name);
}

void os_put_state(struct process_visit *visit, struct metric_slot *slot)
{
    if (os_process_judge_state(visit))
        metric_slot_string(slot, visit->member, (struct metric_span){&visit->stat.state, 1});
}

void os_put_arguments(struct process_visit *visit, struct metric_slot *slot)
{
    struct metric_span text;
    char name[128];

    if (!os_process_file(visit, FILE_CMDLINE, &text))
        return;
    if (text.length == 0) {
        snprintf(name, sizeof(name), "(%.*s)", METRIC_SPAN_ARGS(visit->stat.name));
        text = metric_span_of(name);
    }
    metric_slot_string(slot, visit->member, text);
}

void os_put_policy(struct process_visit *visit, struct metric_slot *slot)
{
    static const char *const names[] = {"NORMAL", "FIFO", "RR", "BATCH", "ISO", "IDLE", "DEADLINE", "EXT"};
    uint64_t policy;

    if (number_for(visit, slot, &policy) && policy < METRIC_COUNT(names))
        put_string(visit, slot, names[policy]);
}

void os_put_terminal(struct process_visit *visit, struct metric_slot *slot)
{
    /* From the kernel's Documentation/admin-guide/devices.txt. */
    enum { TTY_MAJOR = 4, FIRST_SERIAL_MINOR = 64, FIRST_PTS_MAJOR = 136, LAST_PTS_MAJOR = 143 };
    uint32_t device = visit->stat.fields[PROCFS_TTY];
    unsigned kind = major(device);
    unsigned unit = minor(device);
    char name[32] = "?";

    if (kind >= FIRST_PTS_MAJOR && kind <= LAST_PTS_MAJOR)
        snprintf(name, sizeof(name), "pts/%u", (kind - FIRST_PTS_MAJOR) * 256 + unit);
    else if (kind == TTY_MAJOR && unit < FIRST_SERIAL_MINOR)
        snprintf(name, sizeof(name), "tty%u", unit);
    else if (kind == TTY_MAJOR)
        snprintf(name, sizeof(name), "ttyS%u", unit - FIRST_SERIAL_MINOR);
    else if (device)
        snprintf(name, sizeof(name), "%u:%u", kind, unit);
    put_string(visit, slot, name);
}

void os_put_wchan(struct process_visit *visit, struct metric_slot *slot)
{
    struct metric_span text;

    if (!os_process_judge_state(visit) || !text_for(visit, slot, &text))
        return;
    text = metric_span_trim(text);
    if (text.length && !metric_span_is(text, "0"))
        metric_slot_string(slot, visit->member, text);
}

/* Lines like "3:cpu:/a" become "cpu:/a;...". */
void os_put_cgroups(struct process_visit *visit, struct metric_slot *slot)
{
    struct metric_buffer list = {0};
    struct metric_span text, line;

    if (!text_for(visit, slot, &text))
        return;
    while (metric_span_line(&text, &line)) {
        metric_span_word(&line, ":");
        metric_span_skip(&line, ":");
        metric_buffer_printf(&list, "%s%.*s", list.length ? ";" : "", METRIC_SPAN_ARGS(line));
    }
    put_string(visit, slot, metric_buffer_text(&list));
    metric_buffer_free(&list);
}

void os_put_container(struct process_visit *visit, struct metric_slot *slot)
{
    struct metric_span text;

    if (!text_for(visit, slot, &text))
        return;
    struct metric_span id = os_container_id(text);
    if (id.length)
        metric_slot_string(slot, visit->member, id);
}

void os_put_link(struct process_visit *visit, struct metric_slot *slot)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(visit->proc, os_process_path(visit, origin_of(slot)->key).text, target, sizeof(target));

    if (length > 0)
        metric_slot_string(slot, visit->member, (struct metric_span){target, length});
}

/* Since Linux 6.2 the folder's size is the count, which saves listing a server's million sockets. */
void os_put_descriptors(struct process_visit *visit, struct metric_slot *slot)
{
    struct process_path path = os_process_path(visit, "fd");
    struct stat about;
    uint64_t count = 0;

    if (visit->os->live && fstatat(visit->proc, path.text, &about, 0) == 0 && about.st_size > 0) {
        metric_slot_u64(slot, visit->member, about.st_size);
        return;
    }
    DIR *folder = os_open_folder(visit->proc, path.text);
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (entry->d_name[0] != '.')
            count++;
    closedir(folder);
    if (os_process_reading_holds(visit))
        metric_slot_u64(slot, visit->member, count);
}

/* Resident and swapped memory, less the key's if the row has one. */
void os_put_memory_held(struct process_visit *visit, struct metric_slot *slot)
{
    const char *less = origin_of(slot)->key;
    struct metric_span status;

    if (!os_process_file(visit, FILE_STATUS, &status))
        return;
    uint64_t held = os_sum(metricd_procfs_number(status, "VmRSS"), metricd_procfs_number(status, "VmSwap"));
    os_put(slot, visit->member, less ? os_difference(held, metricd_procfs_number(status, less)) : held);
}

/* The file reads "/autogroup-12 nice 0". */
void os_put_autogroup(struct process_visit *visit, struct metric_slot *slot)
{
    struct metric_span text;
    struct metric_span word = {0};

    if (!text_for(visit, slot, &text) || !metric_span_skip(&text, "/autogroup-"))
        return;
    for (int i = 0; i <= slot->def->from.field; i++)
        word = metric_span_word(&text, " \n");
    metric_slot_parse(slot, visit->member, word);
}

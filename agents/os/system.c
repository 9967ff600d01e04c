/* What the system is, and the kernel's tables and limits. */
#include "os.h"

#include <sys/utsname.h>

/* The file is a shell's assignments, so a later one replaces an earlier one. */
static void put_distribution(struct metric_batch *batch, struct metric_slot *slot)
{
    struct metric_span text, line;

    if (!os_read_text(batch, &text, "/etc/os-release") && !os_read_text(batch, &text, "/usr/lib/os-release"))
        return;
    while (metric_span_line(&text, &line)) {
        if (!metric_span_skip(&line, "PRETTY_NAME="))
            continue;
        const char *quote = line.length && *line.start == '\'' ? "'" : "\"";
        metric_slot_string(slot, NULL, metric_span_word(&line, quote));
    }
}

static void put_architecture(struct metric_batch *batch, struct metric_slot *slot)
{
    struct metric_span text;
    struct utsname names;

    if (os_of(batch)->live && uname(&names) == 0)
        metric_slot_string(slot, NULL, metric_span_of(names.machine));
    else if (os_read_text(batch, &text, "/proc/sys/kernel/arch"))
        metric_slot_string(slot, NULL, text);
}

static void read_identity(struct metric_batch *batch)
{
    struct metric_slot *architecture = metricd_slot(batch, "architecture");
    struct metric_slot *distribution = metricd_slot(batch, "distribution");

    metric_slot_u64(metricd_slot(batch, "hz"), NULL, os_of(batch)->clock_ticks);
    metric_slot_u64(metricd_slot(batch, "page"), NULL, os_of(batch)->page_size);
    if (architecture)
        put_architecture(batch, architecture);
    if (distribution)
        put_distribution(batch, distribution);
}

static const struct metric_source identity = {.read = read_identity};

// clang-format off
static const struct metric_def rows[] = {
    {"kernel.uname.sysname", METRIC_STRING, METRIC_DISCRETE, "none", "Name of the kernel", OS_FILE("/proc/sys/kernel/ostype", 0)},
    {"kernel.uname.release", METRIC_STRING, METRIC_DISCRETE, "none", "Release of the kernel, as uname -r", OS_FILE("/proc/sys/kernel/osrelease", 0)},
    {"kernel.uname.version", METRIC_STRING, METRIC_DISCRETE, "none", "Build of the kernel, as uname -v", OS_FILE("/proc/sys/kernel/version", 0)},
    {"kernel.uname.nodename", METRIC_STRING, METRIC_DISCRETE, "none", "Name of the host", OS_FILE("/proc/sys/kernel/hostname", 0)},
    {"kernel.uname.machine", METRIC_STRING, METRIC_DISCRETE, "none", "Processor architecture, as uname -m", {&identity, "architecture"}},
    {"kernel.uname.distro", METRIC_STRING, METRIC_DISCRETE, "none", "Name and version of the distribution", {&identity, "distribution"}},
    {"hinv.machine", METRIC_STRING, METRIC_DISCRETE, "none", "Kind of hardware, as uname -m", {&identity, "architecture"}},
    {"hinv.pagesize", METRIC_U32, METRIC_DISCRETE, "byte", "Size of a page of memory", {&identity, "page"}},
    {"kernel.all.hz", METRIC_U32, METRIC_DISCRETE, "count / sec", "Clock ticks a second, the unit of times in /proc", {&identity, "hz"}},
    {"kernel.all.nptys", METRIC_U32, METRIC_INSTANT, "none", "Pseudo-terminals in use", OS_FILE("/proc/sys/kernel/pty/nr", 0)},
    {"kernel.all.pid_max", METRIC_U32, METRIC_DISCRETE, "none", "The number at which pids wrap around", OS_FILE("/proc/sys/kernel/pid_max", 0)},
    {"kernel.all.entropy.avail", METRIC_U32, METRIC_INSTANT, "none", "Bits of entropy in the random pool", OS_FILE("/proc/sys/kernel/random/entropy_avail", 0)},
    {"kernel.all.entropy.poolsize", METRIC_U32, METRIC_INSTANT, "none", "Bits that the random pool can hold", OS_FILE("/proc/sys/kernel/random/poolsize", 0)},
    {"sysfs.kernel.uevent_seqnum", METRIC_U64, METRIC_COUNTER, "count", "Device events sent to user space", OS_FILE("/sys/kernel/uevent_seqnum", 0)},
    {"vfs.files.count", METRIC_I64, METRIC_INSTANT, "none", "Open files", OS_FILE("/proc/sys/fs/file-nr", 0)},
    {"vfs.files.free", METRIC_I64, METRIC_INSTANT, "none", "File structures allocated but unused", OS_FILE("/proc/sys/fs/file-nr", 1)},
    {"vfs.files.max", METRIC_I64, METRIC_INSTANT, "none", "The most files that can be open", OS_FILE("/proc/sys/fs/file-nr", 2)},
    {"vfs.inodes.count", METRIC_I64, METRIC_INSTANT, "none", "Inodes in memory", OS_FILE("/proc/sys/fs/inode-state", 0)},
    {"vfs.inodes.free", METRIC_I64, METRIC_INSTANT, "none", "Inodes in memory that nothing uses", OS_FILE("/proc/sys/fs/inode-state", 1)},
    {"vfs.dentry.count", METRIC_I64, METRIC_INSTANT, "none", "Directory entries in memory", OS_FILE("/proc/sys/fs/dentry-state", 0)},
    {"vfs.dentry.free", METRIC_I64, METRIC_INSTANT, "none", "Directory entries in memory that nothing uses", OS_FILE("/proc/sys/fs/dentry-state", 1)},
    {"vfs.aio.count", METRIC_I64, METRIC_INSTANT, "none", "Asynchronous I/O requests reserved by io_setup", OS_FILE("/proc/sys/fs/aio-nr", 0)},
    {"vfs.aio.max", METRIC_I64, METRIC_INSTANT, "none", "The most asynchronous I/O requests that can be reserved", OS_FILE("/proc/sys/fs/aio-max-nr", 0)},
};
// clang-format on

OS_TABLE(system, rows);

/* The rows of processes and threads: /proc/PID. */
#include "process.h"

#include <errno.h>

#define SCANNER                                                                                                        \
    .read = os_scan_processes, .flags = METRIC_OWN_THREAD, .state_size = sizeof(struct process_scanner),               \
    .close = os_scanner_close, .member_size = sizeof(struct known_process), .close_member = os_process_forget

static const struct metric_source usual = {SCANNER, .data = "keeps its files open"};
/* Walking processes' memory or threads takes long, and must not hold up the usual rows. */
static const struct metric_source deep = {SCANNER};
static const struct metric_source tasks = {SCANNER};

static void read_control(struct metric_batch *batch)
{
    metric_slot_u64(metric_batch_next(batch, NULL), NULL, os_of(batch)->threads);
}

static int store_control(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                         union metric_datum value, struct metric_error *err)
{
    struct os *os = metric_agent_state(metric_batch_agent(batch));

    (void)instance;
    if (value.u > 1)
        return metric_fail(err, -EINVAL, "%s must be 0 or 1", row->name);
    os->threads = value.u;
    return 0;
}

static const struct metric_source control = {.read = read_control, .store = store_control};

// clang-format off
#define ANY(source, indom, name, type, semantics, units, help, put, file, key, word, flags) \
    {"proc." name, METRIC_##type, METRIC_##semantics, units, help, \
     {&source, .field = word, .data = &(const struct process_origin){os_put_##put, file, key}}, &indom, flags}
#define ROW(...) ANY(usual, os_processes, __VA_ARGS__, 0)
#define PRIVATE(...) ANY(usual, os_processes, __VA_ARGS__, METRIC_OWNER_ONLY)
#define DEEP(...) ANY(deep, os_processes, __VA_ARGS__)

#define STAT(leaf, type, semantics, units, put, field, help) ROW("psinfo." leaf, type, semantics, units, help, put, FILE_STAT, NULL, PROCFS_##field)
#define TIME(leaf, field, help) STAT(leaf, U64, COUNTER, "millisec", ticks, field, help)
#define ADDRESS(leaf, field, help) PRIVATE("psinfo." leaf, U64, DISCRETE, "none", help, address, FILE_STAT, NULL, PROCFS_##field)
#define STATUS(name, type, semantics, put, key, help) ROW(name, type, semantics, "none", help, put, FILE_STATUS, key, 0)
#define VM(leaf, key, help) ROW("memory." leaf, U64, INSTANT, "Kbyte", help, number, FILE_STATUS, key, 0)
#define STATM(leaf, word, help) ROW("memory." leaf, U64, INSTANT, "Kbyte", help, pages, FILE_STATM, NULL, word)
#define IO(key, units, help) PRIVATE("io." key, U64, COUNTER, units, help, number, FILE_IO, key, 0)
#define SMAPS(leaf, key, help) DEEP("smaps." leaf, U64, INSTANT, "Kbyte", help, number, FILE_SMAPS, key, 0, METRIC_OWNER_ONLY | METRIC_COSTLY)
#define IDS(prefix, word, kind) \
    ROW("id." prefix "uid", U32, DISCRETE, "none", kind " user id", number, FILE_IDS, "Uid", word), \
    ROW("id." prefix "gid", U32, DISCRETE, "none", kind " group id", number, FILE_IDS, "Gid", word), \
    ROW("id." prefix "uid_nm", STRING, DISCRETE, "none", kind " user, by name if it has one", user, FILE_IDS, "Uid", word), \
    ROW("id." prefix "gid_nm", STRING, DISCRETE, "none", kind " group, by name if it has one", group, FILE_IDS, "Gid", word)
#define SUMMED(name, semantics, units, help, put, file, key, word, counter) \
    {"proc." name, METRIC_U64, METRIC_##semantics, units, help, \
     {&usual, .field = word, .data = &(const struct process_origin){os_put_##put, file, key, counter}}, &os_processes}
#define OVER_THREADS "\nThis is the sum over its threads. The kernel forgets a thread's share when it ends, so there is\n" \
    "no value while threads that end between samples do over a tenth of the work."
#define THREAD(leaf, ...) ANY(tasks, os_threads, "thread." leaf, __VA_ARGS__, METRIC_COSTLY)
#define RUNQ(leaf, count, help) {"proc.runq." leaf, METRIC_I32, METRIC_INSTANT, "count", help, {&usual, .field = count}}

static const struct metric_def rows[] = {
    {"proc.nprocs", METRIC_U32, METRIC_INSTANT, "none", "Processes that exist", {&usual, .field = PROCESSES}},
    RUNQ("runnable", RUNNABLE, "Processes with a thread that is running or waiting for a CPU"),
    RUNQ("blocked", BLOCKED, "Processes with a thread in uninterruptible sleep, and none runnable"),
    RUNQ("sleeping", SLEEPING, "Processes asleep, apart from those under kernel and swapped"),
    RUNQ("kernel", KERNEL, "Kernel threads asleep"),
    RUNQ("swapped", SWAPPED, "Processes asleep with no memory in RAM"),
    RUNQ("stopped", STOPPED, "Processes whose threads are all stopped by a signal or a debugger"),
    RUNQ("defunct", DEFUNCT, "Processes that have ended, and wait for their parent"),
    RUNQ("unknown", UNKNOWN_STATE, "Processes in any other state"),
    {"proc.control.all.threads", METRIC_U32, METRIC_INSTANT, "none", "1 if proc.* lists each thread, 0 if each process\n"
        "Storing a value changes this for all clients. proc.thread.* needs no such switch.", {&control}, .flags = METRIC_WRITABLE},

    ROW("psinfo.pid", U32, DISCRETE, "none", "Process id", pid, NO_FILE, NULL, 0),
    ROW("psinfo.cmd", STRING, DISCRETE, "none", "Short name of the command, which the process may set", cmd, NO_FILE, NULL, 0),
    ANY(usual, os_processes, "psinfo.psargs", STRING, DISCRETE, "none", "Command line, up to 64 KiB; else the short name in brackets\n"
        "Clients over the network get only the program, unless an access rule gives them read_all.\n"
        "A secret-looking value that holds spaces is put in quotes. Recordings have such values masked.",
        arguments, NO_FILE, NULL, 0, METRIC_ARGUMENTS),
    ROW("psinfo.sname", STRING, INSTANT, "none", "State, as one letter\n"
        "R running or waiting for a CPU, S asleep, D in uninterruptible sleep (mostly for disks),\n"
        "I an idle kernel thread, T stopped, t being debugged, Z ended.\n"
        "A process has the state of its most active thread: R before D, D before S, and S before T.", state, NO_FILE, NULL, 0),
    TIME("utime", UTIME, "CPU time in user mode, guests included"),
    TIME("stime", STIME, "CPU time in the kernel"),
    TIME("cutime", CHILD_UTIME, "User time of the children that it has waited for"),
    TIME("cstime", CHILD_STIME, "Kernel time of the children that it has waited for"),
    TIME("guest_time", GUEST_TIME, "CPU time running a virtual machine; part of utime"),
    TIME("cguest_time", CHILD_GUEST_TIME, "Guest time of the children that it has waited for"),
    SUMMED("psinfo.delayacct_blkio_time", COUNTER, "millisec", "Time waiting for block I/O, if kernel.task_delayacct is on" OVER_THREADS,
           ticks, FILE_STAT, NULL, PROCFS_BLOCK_IO_TIME, BLOCK_IO_TIME),
    STAT("start_time", U64, DISCRETE, "millisec", ticks, START_TIME, "When it started, counted from boot"),
    STAT("ppid", U32, DISCRETE, "none", number, PPID, "Process id of its parent"),
    STAT("pgrp", U32, DISCRETE, "none", number, PGRP, "Process group"),
    STAT("session", U32, DISCRETE, "none", number, SESSION, "Session"),
    STAT("tty", U32, DISCRETE, "none", number, TTY, "Device number of its terminal, or 0"),
    STAT("ttyname", STRING, DISCRETE, "none", terminal, TTY, "Name of its terminal, or ?"),
    STAT("tty_pgrp", U32, DISCRETE, "none", number, TTY_PGRP, "Process group in the foreground of its terminal"),
    STAT("flags", U32, DISCRETE, "none", number, FLAGS, "The kernel's PF_ flags"),
    STAT("minflt", U64, COUNTER, "count", number, MINOR_FAULTS, "Page faults that needed no I/O"),
    STAT("maj_flt", U64, COUNTER, "count", number, MAJOR_FAULTS, "Page faults that waited for I/O"),
    STAT("cmin_flt", U64, COUNTER, "count", number, CHILD_MINOR_FAULTS, "Minor faults of the children that it has waited for"),
    STAT("cmaj_flt", U64, COUNTER, "count", number, CHILD_MAJOR_FAULTS, "Major faults of the children that it has waited for"),
    STAT("priority", I32, INSTANT, "none", signed, PRIORITY, "Priority: nice + 20, or below 0 for real-time policies"),
    STAT("nice", I32, INSTANT, "none", signed, NICE, "Niceness, from -20 to 19\n"
        "Each thread has its own, as with priority, policy and blocked signals. These are the oldest living thread's."),
    STAT("rt_priority", U32, INSTANT, "none", number, RT_PRIORITY, "Real-time priority, from 1 to 99; else 0"),
    STAT("policy", U32, INSTANT, "none", number, POLICY, "Scheduling policy, as a SCHED_ number"),
    STAT("policy_s", STRING, INSTANT, "none", policy, POLICY, "Scheduling policy, such as NORMAL or FIFO"),
    STAT("processor", U32, INSTANT, "none", processor, PROCESSOR, "The CPU that its most active thread last ran on"),
    STAT("threads", U32, INSTANT, "none", number, THREADS, "Threads"),
    STAT("vsize", U64, INSTANT, "Kbyte", bytes_as_kib, VSIZE, "Size of its address space"),
    STAT("rss", U64, INSTANT, "Kbyte", pages, RSS, "Memory in RAM\n"
        "Pages that processes share count in full for each. proc.smaps.pss divides them fairly."),
    STAT("rss_rlim", U64, INSTANT, "Kbyte", bytes_as_kib, RSS_LIMIT, "Its limit on memory in RAM, which Linux ignores"),
    STAT("signal", U64, DISCRETE, "none", number, PENDING, "Bits of the pending signals up to 31"),
    STAT("blocked", U64, DISCRETE, "none", number, BLOCKED, "Bits of the blocked signals up to 31"),
    STAT("sigignore", U64, DISCRETE, "none", number, IGNORED, "Bits of the ignored signals up to 31"),
    STAT("sigcatch", U64, DISCRETE, "none", number, CAUGHT, "Bits of the caught signals up to 31"),
    STAT("exit_signal", I32, DISCRETE, "none", signed, EXIT_SIGNAL, "The signal that its parent gets when it ends; -1 for a thread"),
    STAT("it_real_value", U32, DISCRETE, "none", number, ALARM, "Ticks until its alarm; 0 since Linux 2.6.17"),
    STAT("nswap", U64, COUNTER, "count", number, SWAPPED, "Pages swapped; Linux leaves it at 0"),
    STAT("cnswap", U64, COUNTER, "count", number, CHILD_SWAPPED, "Pages that its children swapped; Linux leaves it at 0"),
    ADDRESS("start_code", START_CODE, "Address where its code begins"),
    ADDRESS("end_code", END_CODE, "Address where its code ends"),
    ADDRESS("start_stack", START_STACK, "Address of the bottom of its stack"),
    ADDRESS("esp", STACK_POINTER, "Stack pointer while it dumps core; else 0"),
    ADDRESS("eip", INSTRUCTION_POINTER, "Instruction pointer while it dumps core; else 0"),
    PRIVATE("psinfo.wchan", U64, DISCRETE, "none", "1 if it waits in the kernel; before Linux 4.4, the address", is_waiting, FILE_STAT, NULL, PROCFS_WCHAN),
    PRIVATE("psinfo.wchan_s", STRING, INSTANT, "none", "The kernel function in which its most active thread waits", wchan, FILE_WCHAN, NULL, 0),
    PRIVATE("psinfo.cwd", STRING, DISCRETE, "none", "Working directory", link, NO_FILE, "cwd", 0),
    PRIVATE("psinfo.exe", STRING, DISCRETE, "none", "Path of its program", link, NO_FILE, "exe", 0),
    PRIVATE("fd.count", U32, INSTANT, "count", "Open descriptors", descriptors, NO_FILE, NULL, 0),
    ROW("fd.limit", U64, INSTANT, "count", "The most descriptors that it may have open: its soft limit", number, FILE_LIMITS, "Max open files", 0),
    ROW("fd.hard_limit", U64, INSTANT, "count", "How far it may raise its own limit on descriptors", number, FILE_LIMITS, "Max open files", 1),
    ROW("psinfo.oom_score", U32, INSTANT, "none", "Rank as a victim when memory runs out; the highest goes first", number, FILE_OOM_SCORE, NULL, 0),
    ROW("psinfo.cgroups", STRING, INSTANT, "none", "Its cgroups, as controller:path;...", cgroups, FILE_CGROUP, NULL, 0),
    ROW("psinfo.labels", STRING, INSTANT, "none", "Its SELinux or AppArmor label", text, FILE_LABEL, NULL, 0),
    ROW("id.container", STRING, DISCRETE, "none", "Id of its container, if its cgroup has one", container, FILE_CGROUP, NULL, 0),
    ROW("autogroup.id", U32, DISCRETE, "none", "The scheduler's group for its session", autogroup, FILE_AUTOGROUP, NULL, 0),
    ROW("autogroup.nice", I32, INSTANT, "none", "Niceness of its session's group", autogroup, FILE_AUTOGROUP, NULL, 2),
    {"proc.autogroup.enabled", METRIC_U32, METRIC_INSTANT, "none", "1 if the scheduler groups processes by session",
        OS_FILE("/proc/sys/kernel/sched_autogroup_enabled", 0)},

    STATUS("psinfo.tgid", U32, DISCRETE, number, "Tgid", "Thread group: the pid of a thread's process"),
    STATUS("psinfo.ngid", U32, DISCRETE, number, "Ngid", "NUMA group, or 0"),
    SUMMED("psinfo.vctxsw", INSTANT, "none", "Times that it has gone to sleep" OVER_THREADS,
           number, FILE_STATUS, "voluntary_ctxt_switches", 0, VOLUNTARY_SWITCHES),
    SUMMED("psinfo.nvctxsw", INSTANT, "none", "Times that it has been preempted" OVER_THREADS,
           number, FILE_STATUS, "nonvoluntary_ctxt_switches", 0, FORCED_SWITCHES),
    STATUS("psinfo.cpusallowed", STRING, INSTANT, text, "Cpus_allowed_list", "The CPUs that it may run on"),
    STATUS("psinfo.signal_s", STRING, INSTANT, text, "SigPnd", "Pending signals, as a hexadecimal mask"),
    STATUS("psinfo.blocked_s", STRING, INSTANT, text, "SigBlk", "Blocked signals, as a hexadecimal mask"),
    STATUS("psinfo.sigignore_s", STRING, INSTANT, text, "SigIgn", "Ignored signals, as a hexadecimal mask"),
    STATUS("psinfo.sigcatch_s", STRING, INSTANT, text, "SigCgt", "Caught signals, as a hexadecimal mask"),
    STATUS("namespaces.pid", STRING, DISCRETE, text, "NSpid", "Its id in each pid namespace, from the outermost"),
    STATUS("namespaces.tgid", STRING, DISCRETE, text, "NStgid", "Its thread group in each pid namespace"),
    STATUS("namespaces.pgid", STRING, DISCRETE, text, "NSpgid", "Its process group in each pid namespace"),
    STATUS("namespaces.sid", STRING, DISCRETE, text, "NSsid", "Its session in each pid namespace"),
    IDS("", 0, "Real"), IDS("e", 1, "Effective"), IDS("s", 2, "Saved"), IDS("fs", 3, "File system"),

    STATM("size", 0, "Size of its address space"),
    STATM("rss", 1, "Memory in RAM"),
    STATM("share", 2, "Files and shared memory in RAM"),
    STATM("textrss", 3, "Size of its program's code"),
    STATM("librss", 4, "Libraries in RAM; Linux leaves it at 0"),
    STATM("datrss", 5, "Size of its data and stack"),
    STATM("dirty", 6, "Dirty pages; Linux leaves it at 0"),
    VM("vmsize", "VmSize", "Size of its address space"),
    VM("vmpeak", "VmPeak", "Largest size of its address space so far"),
    VM("vmrss", "VmRSS", "Memory in RAM"),
    VM("vmhwm", "VmHWM", "Most memory in RAM so far"),
    VM("vmswap", "VmSwap", "Private memory in swap"),
    VM("vmlock", "VmLck", "Memory locked in RAM"),
    VM("vmpin", "VmPin", "Memory pinned in place"),
    VM("vmdata", "VmData", "Size of its private data"),
    VM("vmstack", "VmStk", "Size of its first thread's stack"),
    VM("vmexe", "VmExe", "Size of its program's code"),
    VM("vmlib", "VmLib", "Size of its libraries' code"),
    VM("vmpte", "VmPTE", "Page tables"),
    ROW("memory.vmreal", U64, INSTANT, "Kbyte", "Memory in RAM or swap: vmrss + vmswap", memory_held, FILE_STATUS, NULL, 0),
    ROW("memory.vmnonlib", U64, INSTANT, "Kbyte", "vmreal less vmlib, and at least 0", memory_held, FILE_STATUS, "VmLib", 0),

    IO("read_bytes", "byte", "Data that it had read from storage"),
    IO("write_bytes", "byte", "Data that it changed, which is or will be written to storage"),
    IO("cancelled_write_bytes", "byte", "Changed data that it deleted before it was written"),
    IO("rchar", "byte", "Data read by system calls, from caches and pipes too"),
    IO("wchar", "byte", "Data written by system calls, to caches and pipes too"),
    IO("syscr", "count", "System calls that read"),
    IO("syscw", "count", "System calls that wrote"),
    SUMMED("schedstat.cpu_time", COUNTER, "nanosec", "Time that all its threads have run", run_time, FILE_SCHEDSTAT, NULL, 0, RUN_TIME),
    SUMMED("schedstat.run_delay", COUNTER, "nanosec", "Time that it has waited for a CPU" OVER_THREADS, number, FILE_SCHEDSTAT, NULL, 1, RUN_DELAY),
    SUMMED("schedstat.pcount", COUNTER, "count", "Times that it was given a CPU" OVER_THREADS, number, FILE_SCHEDSTAT, NULL, 2, TIMESLICES),

    DEEP("psinfo.environ", STRING, INSTANT, "none", "Environment at its start, up to 64 KiB", text, FILE_ENVIRON, NULL, 0,
         METRIC_OWNER_ONLY | METRIC_COSTLY | METRIC_SENSITIVE | METRIC_ARGUMENTS),
    DEEP("memory.maps", STRING, INSTANT, "none", "Its mappings, up to 1 MiB of text", text, FILE_MAPS, NULL, 0, METRIC_OWNER_ONLY | METRIC_COSTLY),
    SMAPS("rss", "Rss", "Memory in RAM, counted page by page"),
    SMAPS("pss", "Pss", "Its fair share of RAM: each page divided by the number of its users"),
    SMAPS("pss_anon", "Pss_Anon", "Its fair share of anonymous memory"),
    SMAPS("pss_file", "Pss_File", "Its fair share of mapped files"),
    SMAPS("pss_shmem", "Pss_Shmem", "Its fair share of shared memory"),
    SMAPS("shared_clean", "Shared_Clean", "Unchanged pages that others map too"),
    SMAPS("shared_dirty", "Shared_Dirty", "Changed pages that others map too"),
    SMAPS("private_clean", "Private_Clean", "Unchanged pages that it alone maps"),
    SMAPS("private_dirty", "Private_Dirty", "Changed pages that it alone maps"),
    SMAPS("referenced", "Referenced", "Memory used lately"),
    SMAPS("anonymous", "Anonymous", "Memory that no file backs"),
    SMAPS("lazyfree", "LazyFree", "Memory given up by MADV_FREE and not yet reclaimed"),
    SMAPS("anonhugepages", "AnonHugePages", "Anonymous memory in transparent huge pages"),
    SMAPS("shmempmdmapped", "ShmemPmdMapped", "Shared memory mapped in huge pages"),
    SMAPS("filepmdmapped", "FilePmdMapped", "Files mapped in huge pages"),
    SMAPS("shared_hugetlb", "Shared_Hugetlb", "Pooled huge pages that others map too"),
    SMAPS("private_hugetlb", "Private_Hugetlb", "Pooled huge pages that it alone maps"),
    SMAPS("swap", "Swap", "Memory in swap"),
    SMAPS("swappss", "SwapPss", "Its fair share of swap"),
    SMAPS("locked", "Locked", "Its fair share of locked memory"),

    THREAD("cmd", STRING, DISCRETE, "none", "Name of the thread", cmd, NO_FILE, NULL, 0),
    THREAD("tgid", U32, DISCRETE, "none", "The pid of its process", number, FILE_STATUS, "Tgid", 0),
    THREAD("sname", STRING, INSTANT, "none", "State, as in proc.psinfo.sname", state, NO_FILE, NULL, 0),
    THREAD("utime", U64, COUNTER, "millisec", "CPU time in user mode", ticks, FILE_STAT, NULL, PROCFS_UTIME),
    THREAD("stime", U64, COUNTER, "millisec", "CPU time in the kernel", ticks, FILE_STAT, NULL, PROCFS_STIME),
    THREAD("minflt", U64, COUNTER, "count", "Page faults that needed no I/O", number, FILE_STAT, NULL, PROCFS_MINOR_FAULTS),
    THREAD("maj_flt", U64, COUNTER, "count", "Page faults that waited for I/O", number, FILE_STAT, NULL, PROCFS_MAJOR_FAULTS),
    THREAD("priority", I32, INSTANT, "none", "Priority: nice + 20, or below 0 for real-time policies", signed, FILE_STAT, NULL, PROCFS_PRIORITY),
    THREAD("processor", U32, INSTANT, "none", "The CPU that it last ran on", number, FILE_STAT, NULL, PROCFS_PROCESSOR),
    THREAD("run_delay", U64, COUNTER, "nanosec", "Time waiting for a CPU", number, FILE_SCHEDSTAT, NULL, 1),
    THREAD("vctxsw", U64, COUNTER, "count", "Times that it went to sleep", number, FILE_STATUS, "voluntary_ctxt_switches", 0),
    THREAD("nvctxsw", U64, COUNTER, "count", "Times that it was preempted", number, FILE_STATUS, "nonvoluntary_ctxt_switches", 0),
};
// clang-format on

OS_TABLE(process, rows);

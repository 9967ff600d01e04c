"""Faults that collectors tend to have, on made-up machines: processors, counters, files, disks and interfaces."""

import pytest

from rig.programs import run


@pytest.fixture
def start(machine, start_daemon):
    return lambda **keys: start_daemon(os={"root": machine.root, "clock_ticks": 100, "page_size": 4096, **keys})


def values(daemon, *names):
    """By name: the single value, or the values by instance."""
    found = {name: metric.values for name, metric in daemon.fetch_all(*names, status=None).items()}
    return {name: each[None] if None in each else each for name, each in found.items()}


def cpu_times(daemon):
    return {name.removeprefix("kernel.all.cpu."): value for name, value in values(daemon, "kernel.all.cpu").items()}


def growth(before, after):
    return {name: after[name] - before[name] for name in before if after[name] != before[name]}


def disk(name, reads=100, minor=0, read_ms=50, extra=0):
    return f"   8 {minor} {name} {reads} 1 {reads * 8} {read_ms} 7 2 56 30 0 40 80" + " 3" * extra + "\n"


NET_DEV = "Inter-|   Receive |  Transmit\n face |bytes    packets|bytes    packets\n"


def interface(name, received, packets=1):
    return f"{name:>6}:{received} {packets}" + " 0" * 14 + "\n"


# Processors

def test_guest_time_is_inside_user_time(machine, start):
    machine.put("proc/stat", "cpu  100 50 100 100 0 0 0 0 10 5\n")
    daemon = start()
    before = cpu_times(daemon)
    machine.put("proc/stat", "cpu  180 70 110 110 0 0 0 0 70 20\n")
    assert growth(before, cpu_times(daemon)) == {"user": 800, "guest": 600, "vuser": 200, "nice": 200,
                                                 "guest_nice": 150, "vnice": 50, "sys": 100, "idle": 100}


def test_a_small_step_back_is_no_change(machine, start):
    machine.put("proc/stat", "cpu  9 0 9 1000 500 0 0 0 0 0\ncpu0 9 0 9 1000 500 0 0 0 0 0\n")
    daemon = start()
    before = cpu_times(daemon)
    daemon.fetch("kernel.percpu.cpu.idle")
    machine.put("proc/stat", "cpu  9 0 9 1101 499 0 0 0 0 0\ncpu0 9 0 9 998 602 0 0 0 0 0\n")
    assert growth(before, cpu_times(daemon)) == {"idle": 1010}
    assert daemon.fetch("kernel.percpu.cpu.idle").values == {"cpu0": 10000}
    machine.put("proc/stat", "cpu  9 0 9 1101 503 0 0 0 0 0\n")
    assert cpu_times(daemon)["wait.total"] == 5030


@pytest.mark.parametrize("line, idle", [("cpu  1 0 1 999 0 0 0 0 0 0", 9990), ("cpu  9 0 9 10 0 0 0 0 0 0", 100)])
def test_a_reset_or_a_large_step_back_is_not_hidden(line, idle, machine, start):
    machine.put("proc/stat", "cpu  9 0 9 1000 0 0 0 0 0 0\n")
    daemon = start()
    cpu_times(daemon)
    machine.put("proc/stat", line)
    assert cpu_times(daemon)["idle"] == idle


def test_cpus_come_and_go(machine, start):
    def put(users):
        machine.put("proc/stat", "".join(f"cpu{cpu} {user} 0 0 0 0 0 0 0 0 0\n" for cpu, user in users.items()))

    put({0: 10, 1: 11, 2: 12, 3: 13})
    daemon = start()
    assert daemon.fetch("hinv.ncpu").value == len(daemon.fetch("kernel.percpu.cpu.user").values) == 4
    put({0: 10, 1: 11, 3: 13})
    assert values(daemon, "kernel.percpu.cpu.user", "hinv.ncpu") == {
        "kernel.percpu.cpu.user": {"cpu0": 100, "cpu1": 110, "cpu3": 130}, "hinv.ncpu": 3}
    put({0: 10, 1: 11, 2: 1, 3: 13})
    assert daemon.fetch("kernel.percpu.cpu.user").values["cpu2"] == 10


def test_interrupts_go_by_the_heading_when_a_cpu_is_offline(machine, start):
    machine.put("proc/interrupts", "      CPU0  CPU3\n  9:  5  7  IO-APIC 9-fasteoi acpi\nLOC: 10 20 Local\nERR: 4\n")
    assert values(start(), "kernel.percpu.intr", "kernel.percpu.interrupts", "kernel.all.interrupts.errors") == {
        "kernel.percpu.intr": {"cpu0": 15, "cpu3": 27}, "kernel.all.interrupts.errors": 4,
        "kernel.percpu.interrupts": {"9::cpu0": 5, "9::cpu3": 7, "LOC::cpu0": 10, "LOC::cpu3": 20}}


@pytest.mark.parametrize("ticks, page, milliseconds, kib", [(100, 4096, 2500, 12), (1024, 65536, 244, 192)])
def test_ticks_and_pages_are_the_machines_units(ticks, page, milliseconds, kib, machine, start):
    machine.put("proc/stat", "cpu  250 0 0 0\n")
    machine.put("proc/7/stat", "7 (a) S 1 1 1 0 -1 0 0 0 0 0 250 0 0 0 20 0 1 0 5 4096 3 0\n")
    daemon = start(clock_ticks=ticks, page_size=page)
    assert values(daemon, "kernel.all.cpu.user", "kernel.all.cpu.steal", "proc.psinfo.utime", "proc.psinfo.rss") == {
        "kernel.all.cpu.user": milliseconds, "kernel.all.cpu.steal": {},
        "proc.psinfo.utime": {"000007 (a)": milliseconds}, "proc.psinfo.rss": {"000007 (a)": kib}}


@pytest.mark.parametrize("line, message", [("page_size: 5000", "power of two"), ("clock_ticks: 0", "clock_ticks"),
                                           ("rot: /", "root")])
def test_a_wrong_key_is_refused_with_its_line(line, message, folder):
    config = folder / "metricd.yaml"
    config.write_text(f"agents:\n  os:\n    {line}\nlisten: [unix:socket]\n")
    error = run("metricd", "--check", "-c", config, status=1).stderr
    assert "metricd.yaml:3" in error and message in error


# Counters

def test_disk_times_carry_on_past_32_bits(machine, start):
    machine.put("proc/diskstats", disk("sda", 100, read_ms=4294967000))
    daemon = start()
    names = ["disk.dev.read_rawactive", "disk.all.read_rawactive", "disk.all.total_rawactive"]
    assert daemon.fetch(names[0]).values == {"sda": 4294967000}
    for reads, raw, expected in [(101, 704, 4294968000), (102, 804, 4294968100), (103, 4294967295, 8589934591),
                                 (104, 0, 8589934592)]:
        machine.put("proc/diskstats", disk("sda", reads, read_ms=raw))
        assert list(values(daemon, *names).values()) == [{"sda": expected}, expected, expected + 30]


@pytest.mark.parametrize("before, after", [((100, 4294967000), (3, 704)), ((100, 5000), (101, 4000))])
def test_a_reset_of_a_disk_is_not_a_wrap(before, after, machine, start):
    machine.put("proc/diskstats", disk("sda", before[0], read_ms=before[1]))
    daemon = start()
    daemon.fetch("disk.dev.read_rawactive")
    machine.put("proc/diskstats", disk("sda", after[0], read_ms=after[1]))
    assert daemon.fetch("disk.dev.read_rawactive").values == {"sda": after[1]}


@pytest.mark.parametrize("number", [9007199254740993, 2**64 - 2])
def test_all_64_bits_are_kept(number, machine, start):
    machine.put("proc/net/dev", NET_DEV + interface("eth0", number))
    machine.put("proc/stat", f"ctxt {number}\n")
    machine.put("proc/vmstat", f"pgfault {number}\n")
    assert list(values(start(), "network.interface.in.bytes", "kernel.all.pswitch", "mem.vmstat.pgfault").values()) == [
        {"eth0": number}, number, number]


# Files that change with the kernel

def test_diskstats_lines_of_every_length(machine, start):
    machine.put("proc/diskstats", "".join(disk(name, 100, 16 * i, extra=extra) for i, (name, extra) in
                                          enumerate({"sda": 0, "sdb": 4, "sdc": 6, "sdd": 9}.items())))
    assert values(start(), "disk.dev.read_bytes", "disk.dev.discard", "disk.dev.flush", "disk.all.flush") == {
        "disk.dev.read_bytes": {"sda": 400, "sdb": 400, "sdc": 400, "sdd": 400},
        "disk.dev.discard": {"sdb": 3, "sdc": 3, "sdd": 3}, "disk.dev.flush": {"sdc": 3, "sdd": 3}, "disk.all.flush": 6}


def test_protocol_counters_go_by_the_header(machine, start):
    machine.put("proc/net/snmp", "Icmp: InMsgs InCsumErrors InDestUnreachs\nIcmp: 9 0 4\nIp: Orphan\n"
                                 "Tcp: MaxConn InSegs OutSegs\nTcp: -1 5\n")
    assert list(values(start(), "network.icmp.indestunreachs", "network.icmp.inerrors", "network.tcp.maxconn",
                       "network.tcp.insegs", "network.tcp.outsegs").values()) == [4, {}, -1, 5, {}]


def test_new_keys_appear_by_themselves(machine, start):
    machine.put("proc/meminfo", "MemFree: 1 kB\nQuantum(foam):   7 kB\nWidgets: 3\n")
    machine.put("proc/vmstat", "pgfault 1\nnr_novel 8\nnovel_event 9\n")
    machine.put("proc/net/snmp", "Udp: InDatagrams Novel\nUdp: 1 10\nQuic: Streams\nQuic: 13\n")
    machine.put("proc/net/netstat", "TcpExt: TCPNovel\nTcpExt: 11\n")
    machine.put("proc/net/snmp6", "Ip6Novel \t12\n")
    found = start().fetch_all("mem", "network", status=None)
    assert {name: (metric.value, metric.fields["semantics"], metric.fields["units"])
            for name, metric in found.items() if metric.values.get(None, 0) > 1} == {
        "mem.util.quantum_foam": (7, "instant", "Kbyte"), "mem.util.widgets": (3, "instant", "count"),
        "mem.vmstat.nr_novel": (8, "instant", "count"), "mem.vmstat.novel_event": (9, "counter", "count"),
        "network.udp.novel": (10, "counter", "count"), "network.tcp.tcpnovel": (11, "counter", "count"),
        "network.ip6.novel": (12, "counter", "count"), "network.other.quic_streams": (13, "counter", "count")}


def test_lines_have_no_maximum_length(machine, start):
    machine.put("proc/stat", "cpu  1 0 0 0\nintr 7" + " 0" * 100_000 + "\nctxt 42")
    assert values(start(), "kernel.all.intr", "kernel.all.pswitch") == {"kernel.all.intr": 7, "kernel.all.pswitch": 42}


def test_a_missing_file_costs_only_its_metrics(machine, start):
    machine.put("proc/loadavg", "0.50 0.25 2.00 1/100 999\n")
    daemon = start()
    found = daemon.fetch_all("kernel.all.pressure.io.some.total", "kernel.all.load", status=None)
    assert found["kernel.all.load"].values == {"1 minute": 0.5, "5 minute": 0.25, "15 minute": 2}
    assert "pressure/io" in found["kernel.all.pressure.io.some.total"].error
    machine.put("proc/pressure/io", "some avg10=1.00 avg60=2.00 avg300=3.00 total=44\n")
    assert daemon.fetch("kernel.all.pressure.io.some.total").value == 44


@pytest.mark.parametrize("path, text, name, expected", [
    ("proc/diskstats", disk("sda") + "8 16 sdb 1 2 three\n" + disk("sdc", minor=32), "disk.dev.read",
     {"sda": 100, "sdc": 100}),
    ("proc/net/dev", NET_DEV + interface("a", 1) + "b: 1 2 x\n" + interface("c", 3), "network.interface.in.bytes",
     {"a": 1, "c": 3}),
    ("proc/stat", "cpu0 1 0 0 0\ncpu1 1 0 0 0 x\ncpu2 3 0 0 0\n", "kernel.percpu.cpu.user", {"cpu0": 10, "cpu2": 30})])
def test_a_bad_line_costs_that_line_and_is_logged_once(path, text, name, expected, machine, start):
    machine.put(path, text)
    daemon = start()
    for _ in range(3):
        metric = daemon.fetch(name)
        assert metric.values == expected and "malformed" in metric.warning
    assert daemon.log.count("malformed") == 1


def test_a_garbled_value_fails_its_metric_and_recovers(machine, start):
    machine.put("proc/meminfo", "MemFree: 5 kB\nMemAvailable: lots\n")
    daemon = start()
    found = daemon.fetch_all("mem.util.available", "mem.util.free", status=None)
    assert "meminfo: line 2" in found["mem.util.available"].error and found["mem.util.free"].value == 5
    machine.put("proc/meminfo", "MemAvailable: 2048 kB")
    assert daemon.fetch("mem.util.available").value == 2048


def test_available_memory_is_the_kernels_figure(machine, start):
    memory = "MemTotal: 1000 kB\nMemFree: 100 kB\nSwapCached: 1 kB\nCached: 600 kB\nShmem: 500 kB\n"
    machine.put("proc/meminfo", memory + "MemAvailable: 180 kB\n")
    daemon = start()
    names = ["mem.util.available", "mem.util.cached", "mem.util.used", "mem.util.other"]
    assert list(values(daemon, *names).values()) == [180, 600, 900, {}]
    assert "MemTotal - MemFree" in run("pminfo", "-h", daemon.host, "-T", "mem.util.used").stdout
    machine.put("proc/meminfo", memory)
    assert daemon.fetch("mem.util.available").values == {}


def test_reclaim_totals_count_each_page_once(machine, start):
    machine.put("proc/vmstat", "pgsteal_kswapd 5\npgsteal_direct 2\npgsteal_anon 3\npgsteal_file 4\n"
                               "pgscan_direct 9\npgscan_direct_throttle 1\n")
    assert list(values(start(), "mem.vmstat.pgsteal_total", "mem.vmstat.pgscan_direct_total").values()) == [7, 9]


# Disks, mounts and interfaces

@pytest.mark.parametrize("names, disks, partitions", [
    ("nvme0n1 nvme0n1p1 dm-0", "nvme0n1", "nvme0n1p1"),
    ("mmcblk0 mmcblk0p1 loop0 loop0p1 zram0 sr0", "mmcblk0", "mmcblk0p1"),
    ("cciss/c0d0 cciss/c0d0p1 md0 md0p1", "cciss/c0d0", "cciss/c0d0p1 md0p1"),
    ("sdp1 sdp bcache0 drbd0", "sdp bcache0 drbd0", "sdp1"),
    ("xvda1", "xvda1", ""),
    ("nvme0c0n1 nvme0n1 nvme0n1p1", "nvme0c0n1 nvme0n1", "nvme0n1p1"),
    ("sda novel0", "sda novel0", "")])
def test_one_io_counts_once_whatever_the_stacking(names, disks, partitions, machine, start):
    machine.put("proc/diskstats", "".join(disk(name, minor=minor) for minor, name in enumerate(names.split())))
    machine.put("sys/block/novel0/slaves/sda", "")
    found = values(start(), "disk.all.read", "disk.dev.read", "disk.partitions.read")
    assert found == {"disk.all.read": 100, "disk.dev.read": dict.fromkeys(disks.split(), 100),
                     "disk.partitions.read": dict.fromkeys(partitions.split(), 100)}


def test_a_disk_whose_name_extends_anothers_is_no_partition(machine, start):
    machine.put("proc/diskstats", disk("nvme0n1") + disk("nvme0n10", minor=1) + disk("rbd1", minor=2) +
                disk("rbd10", minor=3))
    assert values(start(), "disk.all.read", "hinv.ndisk") == {"disk.all.read": 400, "hinv.ndisk": 4}


def test_a_mapped_device_goes_by_its_name_if_it_has_one(machine, start):
    machine.put("proc/diskstats", disk("dm-0") + disk("dm-1", 5, minor=1))
    machine.put("sys/block/dm-0/dm/name", "vg-root\n")
    assert values(start(), "disk.dm.read", "hinv.map.dmname") == {
        "disk.dm.read": {"vg-root": 100, "dm-1": 5}, "hinv.map.dmname": {"vg-root": "dm-0", "dm-1": "dm-1"}}


def test_mount_points_are_unescaped_and_each_device_is_listed_once(machine, start):
    machine.put("proc/self/mountinfo", r"""20 1 8:1 /sub /bound rw - ext4 /dev/sda1 rw
21 1 8:1 / /mnt/my\040disk rw shared:1 master:2 unbindable - ext4 /dev/sda1 rw
22 1 8:1 / /b rw - ext4 /dev/sda1 rw
23 1 8:2 / /a\011b\012c\134d ro - xfs /dev/sda2 rw
24 1 0:50 / /one rw - fuse.x same rw
25 1 0:51 / /two rw - fuse.x same rw
26 1 8:3 / /covered rw - ext4 /dev/sda3 rw
27 26 0:52 / /covered rw - tmpfs  rw
28 1 0:4 / /proc rw - proc proc rw
cut short
""")
    found = values(start(), "filesys.mountdir", "filesys.readonly", "filesys.capacity")
    assert found["filesys.mountdir"] == {"/dev/sda1": "/mnt/my disk", "/dev/sda2": "/a\tb\nc\\d", "same": "/one",
                                         "/two": "/two"}
    assert [name for name, flag in found["filesys.readonly"].items() if flag] == ["/dev/sda2"]
    assert found["filesys.capacity"] == {}  # they are not mounted here


def test_interface_names_are_not_tidy_words(machine, start):
    received = {"eth0": 5000000000, "eth4.100": 2, "eth4": 3, "eth0:1": 4, "a|b": 5, "é$(x)": 6, "7": 7, "lo": 8}
    machine.put("proc/net/dev", NET_DEV + "".join(interface(name, count, 7) for name, count in received.items()))
    assert values(start(), "network.interface.in.bytes", "network.all.in.packets") == {
        "network.interface.in.bytes": received, "network.all.in.packets": 35}  # not lo, the VLAN or the alias


def test_a_link_without_a_speed_has_none(machine, start):
    for name, speed in {"eth0": "1000", "down": "-1", "odd": "4294967295"}.items():
        machine.put(f"sys/class/net/{name}/speed", speed + "\n")
    assert start().fetch("network.interface.baudrate").values == {"eth0": 125_000_000}


@pytest.mark.parametrize("init_mounts", [False, True])
def test_init_mounts_sees_past_a_sandbox(machine, start_daemon, init_mounts):
    machine.put("proc/1/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n")
    machine.put("proc/self/mountinfo", "90 80 8:1 / / ro - ext4 /dev/sda1 rw\n")
    daemon = start_daemon(os={"root": machine.root, "init_mounts": init_mounts})
    assert daemon.fetch("filesys.readonly").values == {"/dev/sda1": 0 if init_mounts else 1}

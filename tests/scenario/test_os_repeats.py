"""What appears twice: file systems with several mounts, lines that are repeated, and things that share a name."""

import pytest

from rig.programs import ROOT


def mounted(machine, start_daemon, table, path="proc/self/mountinfo"):
    """By name: where each file system is, and whether it is read-only."""
    machine.put(path, table)
    found = start_daemon(os={"root": machine.root}).fetch_all("filesys.mountdir", "filesys.readonly", "hinv.nfilesys")
    places, flags = found["filesys.mountdir"].values, found["filesys.readonly"].values
    assert found["hinv.nfilesys"].value == len(places) and found["filesys.mountdir"].warning == ""
    return {name: (place, flags[name]) for name, place in places.items()}


TABLES = {
    "read-only first": ("2 1 8:1 / /a ro - ext4 /dev/a rw\n3 1 8:1 / /b rw - ext4 /dev/a rw", {"/dev/a": ("/a", 0)}),
    "read-only last": ("2 1 8:1 / /a rw - ext4 /dev/a rw\n3 1 8:1 / /b ro - ext4 /dev/a rw", {"/dev/a": ("/a", 0)}),
    "read-only twice": ("2 1 8:1 / /a ro - ext4 /dev/a rw\n3 1 8:1 / /b ro - ext4 /dev/a rw", {"/dev/a": ("/a", 1)}),
    "read-only after errors": ("2 1 8:1 / /a rw - ext4 /dev/a ro\n3 1 8:1 / /b rw - ext4 /dev/a ro",
                               {"/dev/a": ("/a", 1)}),
    "a writable folder": ("2 1 8:1 /var /b rw - ext4 /dev/a rw\n3 1 8:1 / /a ro - ext4 /dev/a rw",
                          {"/dev/a": ("/a", 0)}),
    "two names of a device": ("2 1 8:1 / /a ro - ext4 /dev/root rw\n3 1 8:1 / /b rw - ext4 /dev/a rw",
                              {"/dev/root": ("/a", 0)}),
    "subvolumes": ("2 1 0:30 /@snap /a ro - btrfs /dev/a rw\n3 1 0:31 /@home /b rw - btrfs /dev/a rw",
                   {"/dev/a": ("/a", 0)}),
    "one export": ("2 1 0:30 / /a ro - nfs4 far:/x ro\n3 1 0:31 / /b rw - nfs4 far:/x rw", {"far:/x": ("/a", 0)}),
    "two devices of one name": ("2 1 8:1 / /a ro - ext4 /dev/a ro\n3 1 8:17 / /b rw - ext4 /dev/a rw",
                                {"/dev/a": ("/a", 1), "/b": ("/b", 0)}),
    "covered, and mounted elsewhere": ("2 1 8:1 / /a rw - ext4 /dev/a rw\n3 1 8:1 / /b rw - ext4 /dev/a rw\n"
                                       "4 2 8:2 / /a ro - ext4 /dev/b ro", {"/dev/a": ("/b", 0), "/dev/b": ("/a", 1)}),
    "covered by a mount that was moved": ("4 2 8:2 / /a rw - ext4 /dev/b rw\n2 1 8:1 / /a rw - ext4 /dev/a rw",
                                          {"/dev/b": ("/a", 0)}),
    "a folder on the way is covered": ("2 1 8:1 / /a/x rw - ext4 /dev/a rw\n5 2 8:3 / /a/x/y rw - ext4 /dev/c rw\n"
                                       "3 1 8:2 / /a rw - ext4 /dev/b rw\n4 1 8:4 / /ab rw - ext4 /dev/d rw",
                                       {"/dev/b": ("/a", 0), "/dev/d": ("/ab", 0)}),
    "the root is listed late": ("2 1 8:2 / /a rw - ext4 /dev/b rw\n1 1 8:1 / / rw - ext4 /dev/a rw",
                                {"/dev/a": ("/", 0), "/dev/b": ("/a", 0)}),
}


@pytest.mark.parametrize("case", TABLES)
def test_a_file_system_is_judged_by_all_its_mounts(case, machine, start_daemon):
    table, expected = TABLES[case]
    assert mounted(machine, start_daemon, table) == expected


def test_so_it_is_without_mountinfo(machine, start_daemon):
    table = "/dev/a /a ext4 ro 0 0\n/dev/a /b ext4 rw 0 0\ntank /c zfs ro 0 0\ntank /d zfs rw 0 0\n"
    assert mounted(machine, start_daemon, table, "proc/mounts") == {"/dev/a": ("/a", 0), "tank": ("/c", 0)}


def test_a_name_does_not_depend_on_what_else_is_fetched(machine, start_daemon):
    machine.put("proc/self/mountinfo", "2 1 0:30 / /a rw - tmpfs none rw\n3 1 0:31 / /b rw - fuse.x none rw\n")
    found = start_daemon(os={"root": machine.root}).fetch_all("filesys.mountdir", "tmpfs.used")
    assert found["filesys.mountdir"].values == {"none": "/b"}


def test_a_covered_tree_of_groups_is_read_in_its_other_place(machine, start_daemon):
    machine.put("proc/self/mountinfo", "2 1 0:9 / /a rw - cgroup2 none rw\n3 2 0:7 / /a rw - tmpfs none rw\n"
                                       "4 1 0:9 / /b rw - cgroup2 none rw\n")
    machine.put("b/cpu.stat", "usage_usec 9\n")
    assert start_daemon(os={"root": machine.root}).fetch("cgroup.cpu.stat.usage").values == {"/": 9}


@pytest.mark.parametrize("first", ["read-only", "out of reach"])
def test_the_alarm_sounds_for_a_full_file_system_whose_first_mount_is(first, as_root, folder, machine, start_daemon,
                                                                      watch):
    """A real tmpfs stands in for the disk."""
    for place in "a", "b":
        (machine.root / place).mkdir()
    machine.put("proc/self/mountinfo", f"2 1 8:1 / {'/a ro' if first == 'read-only' else '/gone rw'} - ext4 /dev/a rw\n"
                                       "3 1 8:1 / /b rw - ext4 /dev/a rw\n")
    setup = f'cd {machine.root}; mount -t tmpfs -o size=1m ram b; head -c 1048576 /dev/zero > b/file; ' \
            'mount --bind -o ro b a; exec "$@"'
    daemon = start_daemon(os={"root": machine.root}, options={"prefix": ("unshare", "-m", "sh", "-ec", setup, "sh")})
    rules = (ROOT / "conf/rules/system.pmie").read_text()
    rule = rules[rules.index("filesys.nearly_full ="):].split(";")[0]
    (folder / "rule").write_text(f'alert = "print"; clear = "print"; {rule};')
    assert "nearly full: /dev/a at 100%" in watch("pmie", "-h", daemon.host, "-t", "50ms", folder / "rule").line()


def disk(reads):
    return f"8 0 sda {reads}{' 0' * 10}\n"


def softnet(packets):
    return f"{packets:08x}{' 00000000' * 12}\n"


CGROUPS = "none /v2 cgroup2 rw 0 0\nnone /v1 cgroup rw,blkio 0 0\n"
# A file, its heading, its line for a figure, and the values that a figure of 5 gives.
LINES = [
    ("proc/meminfo", "MemTotal: 9 kB\n", "MemFree: {} kB\n".format, {"mem.util.free": 5, "mem.util.used": 4}),
    ("proc/vmstat", "", "pgsteal_kswapd {}\n".format, {"mem.vmstat.pgsteal_total": 5}),
    ("proc/stat", "", "ctxt {}\n".format, {"kernel.all.pswitch": 5}),
    ("proc/stat", "", "cpu0 {} 0 0 0\n".format, {"kernel.percpu.cpu.user": 50, "hinv.ncpu": 1}),
    ("proc/diskstats", "", disk, {"disk.all.read": 5, "disk.dev.read": 5, "hinv.ndisk": 1}),
    ("proc/net/dev", "", ("eth0: {}" + " 0" * 15 + "\n").format,
     {"network.all.in.bytes": 5, "network.interface.in.bytes": 5, "hinv.ninterface": 1}),
    ("proc/net/snmp", "", "Tcp: InSegs\nTcp: {}\n".format, {"network.tcp.insegs": 5}),
    ("proc/net/snmp6", "", "Ip6InReceives \t{}\n".format, {"network.ip6.inreceives": 5}),
    ("proc/net/sockstat", "", "TCP: inuse {}\n".format, {"network.sockstat.tcp.inuse": 5}),
    ("proc/net/softnet_stat", "", softnet, {"network.softnet.processed": 5}),
    ("proc/net/rpc/nfs", "", "rpc {} 0 0\n".format, {"rpc.client.rpccnt": 5}),
    ("proc/interrupts", " CPU0\n", " 9: {} acpi\n".format, {"kernel.percpu.intr": 5}),
    ("proc/pressure/io", "", "some avg10=0 total={}\n".format, {"kernel.all.pressure.io.some.total": 5}),
    ("proc/cpuinfo", "", "processor: 0\ncpu MHz: {}\n\n".format, {"hinv.cpu.clock": 5}),
    ("proc/zoneinfo", "Node 0, zone DMA\n", "  pages free {}\n".format, {"mem.zoneinfo.free": 20}),
    ("proc/buddyinfo", "", "Node 0, zone DMA {}\n".format, {"mem.buddyinfo.pages": 5}),
    ("proc/sysvipc/shm", "key shmid perms size\n", "1 2 600 {}\n".format, {"ipc.shm.tot": 5}),
    ("proc/spl/kstat/zfs/arcstats", "", "size 4 {}\n".format, {"zfs.arc.size": 5}),
    ("sys/devices/system/node/node0/meminfo", "", "Node 0 MemFree: {} kB\n".format, {"mem.numa.util.free": 5}),
    ("v2/cpu.stat", "", "usage_usec {}\n".format, {"cgroup.cpu.stat.usage": 5}),
    ("v2/io.stat", "", "8:0 rbytes={}\n".format, {"cgroup.io.stat.rbytes": 5}),
    ("v1/blkio.throttle.io_serviced", "", "8:0 Read {}\n".format,
     {"cgroup.blkio.all.throttle.io_serviced.read": 5, "cgroup.blkio.dev.throttle.io_serviced.read": 5}),
]


@pytest.mark.parametrize("path, heading, line, expected", LINES, ids=[case[0] for case in LINES])
def test_a_repeated_line_counts_once_and_a_contradiction_is_reported(path, heading, line, expected, machine,
                                                                     start_daemon):
    machine.put("proc/mounts", CGROUPS)
    daemon = start_daemon(os={"root": machine.root, "clock_ticks": 100, "page_size": 4096})
    for second in 5, 7, 8:
        machine.put(path, heading + line(5) + line(second))
        found = daemon.fetch_all(*expected)
        assert {name: list(metric.values.values()) for name, metric in found.items()} == {
            name: [value] for name, value in expected.items()}
        assert {"listed twice" in metric.warning for metric in found.values()} == {second != 5}
    assert daemon.log.count("listed twice") == 1


def test_the_choice_is_the_same_when_many_keys_are_fetched(machine, start_daemon):
    machine.put("proc/meminfo", "MemFree: 5 kB\nMemFree: 7 kB\n")
    free = start_daemon(os={"root": machine.root}).fetch_all("mem.util")["mem.util.free"]
    assert free.value == 5 and "proc/meminfo: MemFree is listed twice with different figures" in free.warning


def test_a_device_of_two_types_is_reported(machine, start_daemon):
    machine.put("proc/self/mountinfo", "2 1 8:1 / /a rw - ext4 /dev/a rw\n3 1 8:1 / /b rw - xfs /dev/a rw\n")
    found = start_daemon(os={"root": machine.root}).fetch("filesys.type")
    assert found.values == {"/dev/a": "ext4"} and "/b: its device is listed twice" in found.warning


def test_different_things_of_one_name_are_all_served(machine, start_daemon):
    machine.put("proc/slabinfo", "".join(f"{name} {count} 9 8 1 1 : slabdata 1 1 0\n"
                                         for name, count in [("bio", 1), ("bio#2", 2), ("bio", 3)]))
    machine.put("proc/swaps", "/swap file 10 0 -2\n/swap file 20 0 -3\n")
    machine.put("status", "".join(f"fast: {start} 8 cache 8 1/2 128 1/2 {hits} 0 0 0 0 0 0 1 writeback\n"
                                  for start, hits in [(0, 4), (8, 6)]))
    daemon = start_daemon(os={"root": machine.root, "dm_status_file": machine.root / "status"})
    assert daemon.fetch("mem.slabinfo.objects.active").values == {"bio": 1, "bio#2": 2, "bio#3": 3}
    assert daemon.fetch("swapdev.length").values == {"/swap": 10, "/swap#2": 20}
    assert daemon.fetch("dmcache.read_hits").values == {"fast": 4, "fast#2": 6}

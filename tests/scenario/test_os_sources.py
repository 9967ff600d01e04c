"""Sources that neither the captured machines nor a virtual one have, from files in the kernel's formats."""

import struct

import pytest


def utmp(kind, user):
    return struct.pack("hi32s4s32s308x", kind, 1, b"pts/0", b"ts/0", user)


CASES = {
    "raid": ({"proc/diskstats": "".join(f"9 {i} md{i}{' 1' * 11}\n" for i in range(3)),
              "proc/partitions": "major minor #blocks name\n\n9 1 2048 md1\n",
              "sys/block/md0/md/array_state": "clean\n", "sys/block/md0/md/degraded": "1\n",
              "sys/block/md1/md/array_state": "active\n", "sys/block/md2/md/array_state": "inactive\n"},
             {"disk.md.status": {"md0": 1, "md1": 0, "md2": 2}, "disk.md.capacity": {"md0": 0, "md1": 2048, "md2": 0}}),
    "paths": ({"proc/diskstats": f"8 0 sda{' 1' * 11}\n8 16 sdb{' 2' * 11}\n104 0 cciss/c0d0{' 1' * 11}\n",
               "sys/block/sda/device/wwid": "naa.60ab\n", "sys/block/sdb/device/wwid": "naa.60ab\n",
               "sys/block/cciss!c0d0/queue/scheduler": "none [mq-deadline] bfq\n",
               "sys/class/scsi_device/2:0:1:0/device/block/sdb/dev": ""},
              {"disk.wwid.read": {"360ab": 3}, "disk.wwid.scsi_paths": {"360ab": "sda sdb"},
               "disk.dev.scheduler": {"cciss/c0d0": "mq-deadline"}, "hinv.map.scsi": {"scsi2:0:1:0": "sdb"}}),
    "fibre": ({"sys/class/fc_host/host3/statistics/rx_words": "0x10\n",
               "sys/class/fc_host/host3/statistics/rx_frames": "0xff\n",
               "sys/class/fc_host/host3/statistics/nos_count": "0xffffffffffffffff\n"},
              {"fchost.in.bytes": {"host3": 64}, "fchost.in.frames": {"host3": 255}, "fchost.nos_count": {},
               "hinv.nfchost": {None: 1}}),
    "serial": ({"proc/tty/driver/serial": "serinfo:1.0 driver revision:\n"
                "0: uart:16550A port:000003F8 irq:4 tx:12 rx:3 fe:1 RTS|DTR\n1: uart:unknown port:000002F8 irq:3\n"},
               {"tty.serial.tx": {"ttyS0": 12}, "tty.serial.frame": {"ttyS0": 1}, "tty.serial.parity": {"ttyS0": 0}}),
    "frequency": ({"sys/devices/system/cpu/cpu1/cpufreq/scaling_max_freq": "3500000\n",
                   "sys/devices/system/cpu/cpu1/cpufreq/stats/time_in_state": "800000 3\n3500000 4\n",
                   "sys/devices/system/cpu/cpu2/online": "0\n"},
                  {"hinv.cpu.frequency_scaling.max": {"cpu1": 3500}, "hinv.cpu.frequency_scaling.time": {"cpu1": 70000},
                   "hinv.cpu.online": {"cpu1": 1, "cpu2": 0}}),
    "softnet": ({"proc/net/softnet_stat": "0000000a" + " 00000000" * 11 + " 00000003\n"},
                {"network.softnet.percpu.processed": {"cpu3": 10}}),
    "nfsd": ({"proc/fs/nfsd/pool_stats": "# pool packets-arrived sockets-enqueued threads-woken threads-timedout\n"
              "0 10 4 3 0\n1 5 1 1 0\n"},
             {"nfs.server.threads.pools": {None: 2}, "nfs.server.threads.requests": {None: 15}}),
    "locks": ({"proc/locks": "1: POSIX  ADVISORY  WRITE 5 08:01:7 0 EOF\n1: -> POSIX  ADVISORY  WRITE 6 08:01:7 0 EOF\n"
               "2: OFDLCK ADVISORY  READ -1 08:01:8 0 9\n3: LEASE  ACTIVE    READ 7 08:01:9 0 EOF\n"},
              {"vfs.locks.posix.count": {None: 2}, "vfs.locks.posix.write": {None: 1},
               "vfs.locks.lease.read": {None: 1}, "vfs.locks.flock.count": {None: 0}}),
    "slabs": ({"proc/slabinfo": "slabinfo - version: 2.1\n"
               "dentry 90 105 192 21 2 : tunables 0 0 0 : slabdata 5 5 0\n"},
              {"mem.slabinfo.objects.active": {"dentry": 90}, "mem.slabinfo.slabs.total_size": {"dentry": 40960}}),
    "logins": ({"run/utmp": utmp(7, b"root") + utmp(7, b"rooted") + utmp(8, b"gone"),
                "etc/os-release": 'NAME="x"\nPRETTY_NAME="Some Linux 9"\n'},
               {"kernel.all.nusers": {None: 2}, "kernel.all.nroots": {None: 1},
                "kernel.uname.distro": {None: "Some Linux 9"}}),
    "limits": ({"proc/sys/fs/file-nr": "1024\t0\t9223372036854775807\n", "proc/swaps": "Filename Type Size Used\n"
                "/my\\040swap file 100 30 -2\n"},
               {"vfs.files.max": {None: 2**63 - 1}, "swapdev.free": {"/my swap": 70},
                "swapdev.priority": {"/my swap": -2}}),
    "states": ({f"proc/{pid}/stat": f"{pid} (a) {state} 1 1 1 34817 -1 {flags}{' 0' * 14} {rss}\n"
                for pid, (state, flags, rss) in enumerate([("R", 0, 1), ("D", 2097152, 0), ("I", 2097152, 0),
                                                           ("S", 0, 1), ("S", 0, 0), ("t", 0, 1), ("Z", 0, 0)], 1)},
               {**{f"proc.runq.{state}": {None: 1} for state in "runnable blocked kernel sleeping swapped stopped "
                   "defunct".split()}, "proc.psinfo.ttyname": {f"{pid:06} (a)": "pts/1" for pid in range(1, 8)}}),
}


@pytest.mark.parametrize("files, expected", CASES.values(), ids=CASES)
def test_source(files, expected, machine, start_daemon):
    for path, text in files.items():
        machine.put(path, text)
    daemon = start_daemon(os={"root": machine.root, "clock_ticks": 100, "page_size": 4096})
    assert {name: metric.values for name, metric in daemon.fetch_all(*expected).items()} == expected

"""Seeds for what agents read: the files of this machine and of captured ones, and what real runtimes write."""

import os
import re
import struct
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from fuzz.texts import CUT
from rig.programs import BUILD, SHARED
from rig.targets import TARGETS, Target

CPUS = "sys/devices/system/cpu/{online,cpu[01]/{online,cpufreq/*,topology/*,thermal_throttle/*,cpufreq/stats/*}}"
NODES = "sys/devices/system/node/node[01]/{meminfo,numastat,cpulist,cpumap,cpu[01]/online}"
BLOCK = "sys/block/{sda,vda,nvme0n1,md[01],dm-[01],zram0}/{size,*stat,dm/name,queue/scheduler,device/wwid,md/*}"
MOUNTS = "proc/{mounts,self/mountinfo,1/mountinfo}"
# Subtrees, and the files that they are read from.
SOURCES = {
    "kernel.all.cpu kernel.percpu.cpu kernel.pernode hinv.ncpu kernel.all.intr": f"proc/stat {NODES}",
    "kernel.all.load kernel.all.uptime kernel.all.pressure": "proc/{loadavg,uptime,pressure/*}",
    "kernel.percpu.interrupts kernel.percpu.softirqs": "proc/{interrupts,softirqs}",
    "kernel.uname": "etc/os-release proc/sys/kernel/{ostype,osrelease,version,hostname}",
    "vfs": "proc/locks proc/sys/fs/{file-nr,inode-state,dentry-state,aio-nr}",
    "hinv.cpu hinv.map": f"proc/cpuinfo {CPUS}",
    "mem.util !mem.util swap.free": "proc/meminfo",
    "!mem.vmstat swap.in": "proc/vmstat",
    "mem.numa !mem.numa hinv.node": NODES,
    "mem.zoneinfo !mem.zoneinfo": "proc/zoneinfo",
    "mem.buddyinfo mem.slabinfo swapdev": "proc/{buddyinfo,slabinfo,swaps}",
    "ipc": "proc/sysvipc/* proc/sys/kernel/{sem,shm*,msg*}",
    "disk.dev disk.all disk.dm disk.md disk.partitions disk.wwid zram": f"proc/{{diskstats,partitions}} {BLOCK}",
    "zfs": "proc/spl/kstat/zfs/arcstats",
    "hwmon": "sys/class/hwmon/hwmon[03]/{name,temp1_*,fan2_*}",
    "dmcache": "dmsetup-status.txt",
    "filesys tmpfs": MOUNTS,
    "nfs nfs3 nfs4 rpc": "proc/net/rpc/{nfs,nfsd} proc/fs/nfsd/pool_stats",
    "network.interface network.all": "proc/net/{dev,if_inet6} sys/class/net/{lo,eth0}/{mtu,speed,duplex,address,flags}",
    "network.ip network.tcp !network.tcp network.icmpmsg network.mptcp": "proc/net/{snmp,netstat}",
    "network.ip6 !network.icmp6 network.sockstat network.softnet": "proc/net/{snmp6,sockstat*,softnet_stat}",
    "network.tcpconn network.udpconn network.unix network.tcpconn6": "proc/net/{tcp,tcp6,udp,raw,unix}",
    "tty tape fchost": "proc/tty/driver/serial sys/class/{scsi_tape/st0/stats/*,fc_host/host?/statistics/*}",
    "proc.psinfo proc.id proc.memory proc.io proc.schedstat proc.namespaces proc.smaps proc.runq proc.fd":
        "etc/{passwd,group} proc/PID/{stat,statm,status,io,schedstat,cmdline,cgroup,wchan,oom_score,smaps_rollup}",
    "cgroup.cpu cgroup.memory cgroup.io cgroup.pressure cgroup.blkio cgroup.cpuacct cgroup.mounts cgroup.subsys":
        f"proc/{{cgroups,diskstats}} {MOUNTS} sys/fs/cgroup/{{,init.scope/,memory/,blkio/,cpu*/}}{{cpu*.*,io.*,"
        "memory.{stat,current,pressure,usage_in_bytes},blkio.io_*d,blkio.throttle.io_*,cgroup.controllers}",
}
# What few machines have.
RARE = {
    "ipc": ["proc/sysvipc/shm\nkey shmid perms size cpid lpid nattch uid rss swap\n-7 3 1600 4096 1 2 1 0 4096 0\n",
            "proc/sysvipc/msg\nkey msqid perms cbytes qnum lspid lrpid uid\n9 1 644 10 2 1 1 5\n",
            "etc/passwd\na:x:5:5"],
    "tty": ["proc/tty/driver/serial\nserinfo:1.0\n0: uart:16550A port:000003F8 irq:4 tx:12 rx:0 fe:1 RTS|DTR\n"],
    "kernel.all.nusers": ["run/utmp\n" + "\7".ljust(44, "\0") + "root".ljust(340, "\0")],
    "kernel.all.nroots": ["run/systemd/sessions/1\nUID=0\nSTATE=active\nCLASS=user\n"],
    "hwmon": ["sys/class/hwmon/hwmon0/name\ndrivetemp\n", "sys/class/hwmon/hwmon0/temp1_input\n30000\n",
              "sys/class/hwmon/hwmon0/device/block/sda/stat\n1 0 8 0 1 0 8\n",
              "sys/class/hwmon/hwmon1/power1_average\n5\n"],
    "network.all": ["proc/net/dev\na:" + " 1" * 16 + "\nb.7:" + " 1" * 16, "sys/class/net/a/uevent\nDEVTYPE=bond\n",
                    "sys/class/net/b.7/ifindex\n2\n", "sys/class/net/b.7/iflink\n3\n"],
    "cgroup.blkio.all": ["proc/mounts\nnone /cg cgroup blkio\n", "proc/devices\nBlock devices:\n7 loop\n",
                         "proc/diskstats\n8 0 sda" + " 1" * 11 + "\n253 0 dm-0" + " 1" * 11,
                         "sys/block/dm-0/slaves/sda1\n",
                         "cg/blkio.throttle.io_serviced\n8:0 Read 1\n253:0 Read 1\n7:0 Read 1\n"],
    "rpc.server": ["proc/fs/nfsd/pool_stats\n# pool packets-arrived\n0 5 4 3 2\n1 1 1 1 1\n"],
    "disk.wwid": ["proc/diskstats\n8 0 sda 1 2 3 4 5 6 7 8 9 10 11\n8 16 sdb 1 2 3 4 5 6 7 8 9 10 11\n",
                  "sys/block/sda/device/wwid\nnaa.600 a\n", "sys/block/sdb/wwid\nnaa.600 a\n"],
    "filesys": ["proc/self/mountinfo\n1 0 8:1 / / rw shared:1 - ext4 /dev/a\\040b rw\n"
                "2 1 0:2 / /.. rw - xfs /dev/b ro\n"],
    "proc.autogroup": ["proc/1/autogroup\n/autogroup-5 nice -3\n", "proc/1/stat\n1 (a) S" + " 1" * 49,
                       "proc/sys/kernel/sched_autogroup_enabled\n1\n"],
}


def expand(pattern: str) -> list[str]:
    """As a shell does with braces."""
    found = re.fullmatch(r"(.*)\{([^{}]*)\}(.*)", pattern)
    return [each for word in found[2].split(",") for each in expand(found[1] + word + found[3])] if found else [pattern]


def shortened(text: bytes) -> bytes:
    """Short seeds are quick, and a mutation then lands where it matters."""
    lines = text.splitlines(keepends=True)
    kept = b"".join(lines if len(text) < 1500 else lines[:14] + lines[14:][-8:])
    return kept if len(kept) < 3000 else b"".join(line[:200].rstrip() + b"\n" for line in kept.splitlines())


def files_of(root: Path, patterns: str) -> Iterator[bytes]:
    pid = str(os.getpid()) if root == Path("/") else min((path.name for path in root.glob("proc/[0-9]*")), default="1")
    for pattern in (each for words in patterns.replace("PID", pid).split() for each in expand(words)):
        for path in sorted(root.glob(pattern)):
            with suppress(OSError):
                yield f"{path.relative_to(root)}\n".encode() + shortened(path.read_bytes())


def proc(folder: Path) -> Iterator[bytes]:
    yield from (CUT.join(part.encode() for part in (subtree, *files)) for subtree, files in RARE.items())
    for packed in SHARED.glob("machines/*.tar.xz"):
        subprocess.run(["tar", "-C", folder, "--one-top-level", "-xf", packed], check=True)
    for root in [Path("/"), *folder.iterdir()]:
        for subtrees, patterns in SOURCES.items():
            if files := list(files_of(root, patterns)):
                yield from (CUT.join([subtree.encode(), *files]) for subtree in subtrees.split())


def narrowed_perfdata(data: bytes, wanted: bytes) -> bytes:
    """With only the entries whose names match. Offsets within an entry count from its start."""
    at, count = struct.unpack_from("=II", data, 24)
    entries = []
    for _ in range(count):
        length, name_at = struct.unpack_from("=II", data, at)
        entries += [data[at:at + length]] * bool(length < 200 and re.match(wanted, data[at + name_at:at + length]))
        at += length
    return data[:24] + struct.pack("=II", 32, len(entries)) + b"".join(entries)


def runtimes(folder: Path) -> Iterator[bytes]:
    yield b"M" + Path("/proc/self/maps").read_bytes().splitlines()[0]

    jvm = Target("java", "-Xmx64m", "-XX:+UseSerialGC", "-cp", str(TARGETS), "Collect")
    try:
        jvm.answer()
        jvm.ask("3 1")
        file = next(Path("/tmp").glob(f"hsperfdata_*/{jvm.pid}"))
        for wanted in rb"sun.gc.collector.0", rb"sun.gc.generation.1", rb"java\.|sun.rt.(safe|app|create)":
            yield b"J" + narrowed_perfdata(file.read_bytes(), rb"sun.os.hrt|" + wanted)
    finally:
        jvm.kill()
    file.unlink()

    env = {**os.environ, "METRICD_RUBY_DIRECTORY": str(folder), "METRICD_RUBY_OBJECTS": "1"}
    script = f'GC.start; sleep 0.2; print File.read(Dir["{folder}/*/*"][0])'
    words = subprocess.check_output(["ruby", f"-r{BUILD}/lib/metricd/ruby/metricd_probe.rb", "-e", script], env=env)
    yield from (b"R" + words, b"Rprogram shop a%20b/c 1.5 a/d =x%41 a/e! !Error")

    terms = ('[1, -300, 1 bsl 64, -(1 bsl 70), 0.5, ok, \'\\x{100}\', <<"b">>, <<1:3>>, "text", [a | b], {},'
             ' #{k => []}, self(), make_ref(), hd(erlang:ports()), fun erlang:abs/1, fun() -> 1 end, {exit, [1]}]')
    script = (f'T = {terms}, [io:format("~s~n", [binary:encode_hex(term_to_binary(X, [{{minor_version, V}}]))])'
              ' || X <- [T | T], V <- [0, 2]], halt().')
    for line in subprocess.check_output(["erl", "-noshell", "-eval", script], text=True).split():
        yield b"E" + bytes.fromhex(line)

"""The os agent on the running machine: beside PCP, and under loads of known size."""

import fcntl
import os
import re
import subprocess
import sys

import pytest

from rig.peer import run_peer


def peer_values(pmcd, names):
    found = {}
    for line in run_peer("pminfo", "-h", f"unix:{pmcd.socket}", "-b", "1", "-f", *names).stdout.splitlines():
        if line in names:
            name = line
        elif match := re.fullmatch(r'\s+(?:inst \[\d+ or "(.*)"\] )?value "?(.*?)"?', line):
            found[name, match[1]] = match[2]
    return found


def our_values(daemon, names):
    return {(name, instance): value for name, metric in daemon.fetch_all(*names, status=None).items()
            for instance, value in metric.values.items()}


def test_what_stays_the_same_is_what_pcp_says(pmcd, start_daemon):
    names = ["hinv.ncpu", "hinv.ndisk", "hinv.nnode", "hinv.pagesize", "hinv.physmem", "hinv.hugepagesize",
             "hinv.cpu.vendor", "hinv.cpu.model_name", "hinv.cpu.cache", "hinv.map.cpu_num", "kernel.all.hz",
             "kernel.all.boottime", "kernel.all.pid_max", "kernel.uname.sysname", "kernel.uname.release",
             "kernel.uname.version", "kernel.uname.machine", "kernel.uname.nodename", "mem.physmem", "swap.length",
             "mem.zoneinfo.present", "network.interface.mtu", "network.interface.up", "network.interface.hw_addr",
             "network.interface.inet_addr", "network.tcp.rtomin", "disk.dev.capacity", "disk.dev.scheduler",
             "ipc.sem.max_semid", "ipc.msg.max_msgsz", "ipc.msg.sz_pool", "ipc.msg.max_msgseg", "ipc.msg.max_seg",
             "ipc.sem.max_semval", "ipc.sem.max_undoent", "ipc.shm.max_segproc"]
    theirs = peer_values(pmcd, names)
    ours = {key: str(value) for key, value in our_values(start_daemon(os={}), names).items()}
    assert len(theirs) >= len(names) - 3
    assert {key: ours.get(key) for key in theirs} == theirs


def test_counters_lie_between_two_of_pcps_readings(pmcd, start_daemon):
    names = ["kernel.all.pswitch", "kernel.all.sysfork", "kernel.all.intr", "kernel.all.uptime", "kernel.percpu.sirq",
             "kernel.all.cpu.user", "kernel.all.cpu.sys", "kernel.percpu.cpu.user", "kernel.pernode.cpu.sys",
             "disk.all.read", "disk.all.write_bytes", "disk.all.blkread", "disk.dev.total", "disk.dev.avactive",
             "mem.vmstat.pgfault", "mem.vmstat.pgpgout", "mem.numa.alloc.hit", "swap.pagesin",
             "network.interface.in.bytes", "network.interface.total.packets", "network.tcp.insegs",
             "network.tcp.hpacks", "network.ip.inoctets", "network.udp.indatagrams", "network.softnet.processed"]
    daemon = start_daemon(os={})
    before, ours, after = peer_values(pmcd, names), our_values(daemon, names), peer_values(pmcd, names)
    assert len(before) >= len(names) - 3
    assert {key: (value, ours.get(key), after[key]) for key, value in before.items()
            if not float(value) <= ours.get(key, -1) <= float(after[key])} == {}


def test_a_sleeping_process_is_what_pcp_says(pmcd, start_daemon):
    names = ["proc.psinfo." + leaf for leaf in "cmd psargs ppid utime stime rss vsize start_time minflt threads "
             "sname nice cpusallowed vctxsw cgroups".split()] + ["proc.id.uid_nm", "proc.io.rchar", "proc.memory.vmrss"]
    daemon = start_daemon(os={})
    with subprocess.Popen(["sh", "-c", "echo; read x"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        theirs, ours = ({name: str(value) for (name, instance), value in found.items()
                         if instance.startswith(f"{child.pid:06} sh")}
                        for found in (peer_values(pmcd, names), our_values(daemon, names)))
    assert len(theirs) == len(names) and ours == theirs


def growth(daemon, names, load):
    before = our_values(daemon, names)
    load()
    return {key: value - before.get(key, 0) for key, value in our_values(daemon, names).items()}


def test_a_known_load_on_the_processors(start_daemon):
    script = "import os\nwhile os.times().user < 0.5: sum(range(10000))\nfor _ in range(50): os.system('')"
    grown = growth(start_daemon(os={}), ["kernel.all.cpu", "kernel.all.sysfork", "kernel.all.uptime"],
                   lambda: subprocess.run([sys.executable, "-c", script], check=True))
    cpu = {name.removeprefix("kernel.all.cpu."): value for (name, _), value in grown.items()}
    assert cpu["user"] + cpu["nice"] >= 400 and cpu["sys"] >= 0 and grown["kernel.all.sysfork", None] >= 50
    total = sum(cpu[part] for part in ("user", "nice", "sys", "intr", "idle", "wait.total"))
    elapsed = grown["kernel.all.uptime", None] * 1000 * os.cpu_count()
    assert 0.7 * total <= elapsed <= 1.3 * (total + cpu["steal"])


def test_a_known_load_on_a_disk(folder, start_daemon):
    if os.major(folder.stat().st_dev) == 0:
        pytest.skip("needs a temporary folder on a block device")

    def write():
        with open(folder / "load", "wb") as file:
            file.write(os.urandom(8 << 20))
            os.fsync(file.fileno())

    grown = growth(start_daemon(os={}), ["disk.all.write_bytes", "disk.all.blkwrite"], write)
    assert 8192 <= grown["disk.all.write_bytes", None] == pytest.approx(grown["disk.all.blkwrite", None] / 2, abs=64)


def test_an_exact_load_in_namespaces_of_its_own(as_root, folder, start_daemon):
    (folder / "ram").mkdir()
    setup = "ip link set lo up && ip address add 127.1.0.1/8 dev lo && ip address add 127.2.0.1/8 dev lo label lo:a && "
    setup += f'mount -t tmpfs -o size=4m ram {folder}/ram && exec "$@"'
    daemon = start_daemon(os={}, options={"prefix": ("unshare", "--net", "--mount", "--ipc", "sh", "-c", setup, "sh")})
    script = f"""if True:
        import ctypes, socket
        receiver = socket.socket(type=socket.SOCK_DGRAM)
        receiver.bind(("127.0.0.1", 9))
        for _ in range(100):
            socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(1000), ("127.0.0.1", 9))
            receiver.recv(1000)
        open("{folder}/ram/file", "wb").write(bytes(1 << 20))
        ctypes.CDLL(None).shmget(0xbeef, 12345, 0o1640)"""
    subprocess.run(["nsenter", "-t", str(daemon.pid), "-n", "-m", "-i", sys.executable, "-c", script], check=True)
    expected = {("network.interface.in.bytes", "lo"): 102800, ("network.interface.out.packets", "lo"): 100,
                ("network.udp.indatagrams", None): 100, ("network.all.in.bytes", None): 0,
                ("network.interface.inet_addr", "lo"): "127.0.0.1", ("tmpfs.used", f"{folder}/ram"): 1024,
                ("network.interface.inet_addr", "lo:a"): "127.2.0.1",
                ("tmpfs.full", f"{folder}/ram"): 25, ("ipc.shm.tot", None): 12345, ("ipc.shm.perms", "0"): 640,
                ("ipc.shm.key", "0"): "0x0000beef", ("ipc.shm.owner", "0"): "root"}
    found = our_values(daemon, {name for name, _ in expected})
    assert {key: found.get(key) for key in expected} == expected


def test_sockets_are_counted_exactly(as_root, start_daemon):
    """There are enough to fill several of the kernel's replies."""
    prefix = ("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
    daemon = start_daemon(os={}, options={"prefix": prefix})
    script = """if True:
        from socket import *
        listeners = [create_server(("127.0.0.1", 0)), create_server(("::1", 0), family=AF_INET6)]
        held = [(create_connection(each.getsockname()[:2]), each.accept()) for each in listeners[:1] * 250 + listeners]
        for port in range(1000, 1200):
            held += [socketpair(AF_UNIX, SOCK_DGRAM)[0], socket(type=SOCK_DGRAM)]
            held[-1].bind(("127.0.0.1", port))
        print(flush=True)
        input()"""
    expected = {"tcpconn.established": 502, "tcpconn.listen": 1, "tcpconn6.established": 2, "tcpconn6.listen": 1,
                "tcpconn.time_wait": 0, "udpconn.listen": 200, "udpconn6.listen": 0, "unix.datagram.count": 200}
    with subprocess.Popen(["nsenter", "-t", str(daemon.pid), "-n", sys.executable, "-c", script],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        found = {name: daemon.fetch(f"network.{name}").value for name in expected}
        holder.stdin.write(b"\n")
    assert found == expected
    assert "network.tcpconn.listen" not in daemon.fetch_all("network", status=None)


def test_locks_are_counted(folder, start_daemon):
    with open(folder / "locked", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert start_daemon(os={}).fetch("vfs.locks.flock.write").value >= 1

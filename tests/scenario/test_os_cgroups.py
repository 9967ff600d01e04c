"""Control groups of both versions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CONTAINER = "0123456789abcdef" * 4


def fetch(daemon, *names):
    found = daemon.fetch_all(*(f"cgroup.{name}" for name in names))
    return [found[f"cgroup.{name}"].values for name in names]


def test_version_2(machine, start_daemon):
    machine.put("proc/self/mountinfo", "1 0 0:9 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n")
    machine.put("proc/diskstats", "8 0 sda" + " 1" * 11)
    box = f"/docker-{CONTAINER}.scope"
    for path, text in {
        "/cpu.stat": "usage_usec 9\n", "/cgroup.controllers": "cpu memory\n",
        "/a b/memory.max": "max\n", "/a b/cpu.max": "max 100000\n",
        "/a b/io.stat": "7:0 8:0 rbytes=5 wbytes=6\n9:9 rbytes=7\n",
        f"{box}/memory.max": "4096\n", f"{box}/cpu.max": "5000 20000\n",
        f"{box}/cpu.stat": "usage_usec 4\nthrottled_usec 3\n",
        f"{box}/memory.stat": "workingset_refault_anon 1\nworkingset_refault_file 2\n",
    }.items():
        machine.put(f"sys/fs/cgroup{path}", text)
    daemon = start_daemon(os={"root": machine.root})
    assert fetch(daemon, "cpu.stat.usage", "memory.limit", "io.stat.rbytes", "memory.stat.workingset.refault") == [
        {"/": 9, box: 4}, {box: 4096}, {"/a b::sda": 5, "/a b::9:9": 7}, {box: 3}]
    assert fetch(daemon, "cpusched.cfs_quota", "cpusched.cfs_period", "cpusched.throttled_time") == [
        {"/a b": -1, box: 5000}, {"/a b": 100000, box: 20000}, {box: 3000}]
    assert fetch(daemon, "memory.id.container", "mounts.subsys", "cpuacct.usage") == [
        {box: CONTAINER}, {"/sys/fs/cgroup": "cpu,memory"}, {}]


def test_version_1(machine, start_daemon):
    machine.put("proc/mounts", "".join(f"cgroup /cg/{name} cgroup rw,nosuid,{name} 0 0\n"
                                       for name in ("cpuset", "cpu,cpuacct", "memory", "blkio")))
    for path, text in {
        "cpu,cpuacct/web/cpuacct.stat": "user 250\nsystem 1\n", "cpu,cpuacct/web/cpuacct.usage_percpu": "5 6 \n",
        "cpu,cpuacct/web/cpu.cfs_quota_us": "-1\n", "cpuset/web/cpuset.cpus": "0-3,8\n",
        "memory/memory.limit_in_bytes": "9223372036854771712\n", "memory/web/memory.usage_in_bytes": "8192\n",
        "memory/web/memory.stat": "rss_huge 9\nrss 1\ntotal_rss 2\n",
        "blkio/web/blkio.throttle.io_serviced": "8:0 Read 3\n8:0 Total 4\n8:16 Read 5\n8:16 Total 5\nTotal 9\n",
    }.items():
        machine.put(f"cg/{path}", text)
    daemon = start_daemon(os={"root": machine.root, "clock_ticks": 100})
    assert fetch(daemon, "cpuacct.stat.user", "cpuacct.usage_percpu", "cpusched.cfs_quota", "cpuset.cpus") == [
        {"/web": 2500}, {"/web::cpu0": 5, "/web::cpu1": 6}, {"/web": -1}, {"/web": "0-3,8"}]
    assert fetch(daemon, "memory.limit", "memory.usage", "memory.stat.rss", "memory.stat.total.rss") == [
        {}, {"/web": 8192}, {"/web": 1}, {"/web": 2}]
    assert fetch(daemon, "blkio.all.throttle.io_serviced.total", "blkio.dev.throttle.io_serviced.read") == [
        {"/web": 9}, {"/web::8:0": 3, "/web::8:16": 5}]


def test_escaped_names_are_plain_unless_two_would_be_the_same(machine, start_daemon):
    machine.put("proc/mounts", "cgroup2 /cg cgroup2 rw 0 0\n")
    for usage, name in enumerate([r"a\x2db\x2dc", r"x\x2dy", "x-y"]):
        machine.put(f"cg/{name}/cpu.stat", f"usage_usec {usage}\n")
    found, = fetch(start_daemon(os={"root": machine.root}), "cpu.stat.usage")
    assert len(found) == 3 and (found["/a-b-c"], found["/x-y"]) == (0, 2)


@pytest.mark.parametrize("kind, option, metric, unit", [("cgroup2", "rw", "cpu.stat.usage", 1e6),
                                                        ("cgroup", "cpuacct", "cpuacct.usage", 1e9)])
def test_a_real_group_is_charged_for_its_work(kind, option, metric, unit, as_root, start_daemon):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    tops = [Path(mount[1]) for mount in mounts if mount[2] == kind and {option, "rw"} <= set(mount[3].split(","))]
    if not tops:
        pytest.skip(f"needs a writable {kind} tree with {option}")
    daemon = start_daemon(os={})
    name = f"/metricd-test-{os.getpid()}"
    group = tops[0] / name[1:]
    group.mkdir()
    try:
        script = f"open('{group}/cgroup.procs', 'w').write('0')\nimport time\nend = time.process_time() + 0.5\n" \
                 "while time.process_time() < end: pass"
        subprocess.run([sys.executable, "-c", script], check=True)
        assert 0.49 < fetch(daemon, metric)[0][name] / unit < 0.7
    finally:
        group.rmdir()
    assert name not in fetch(daemon, metric)[0]

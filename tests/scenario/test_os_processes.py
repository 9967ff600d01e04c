"""Processes: made-up ones with awkward names and fates, and real ones."""

import contextlib
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from rig.programs import free_port, run, wait_for

ALICE, BOB = 61001, 61002


def stat_line(pid, name, state=b"S", ticks=0, start=1000):
    return b"%d (%s) %s 1 1 1 0 -1 0 0 0 0 0 %d 0 0 0 20 0 1 0 %d 4096 3 0\n" % (pid, name, state, ticks, start)


def by_pid(metric):
    return {int(name.split()[0]): value for name, value in metric.values.items()}


@pytest.fixture
def spawn(request):
    """spawn(script) starts Python, and returns once the script has printed a line. step() gives it one in turn."""
    def start(script="", prefix=(), **options):
        process = subprocess.Popen([*prefix, sys.executable, "-c", f"import ctypes, os, threading\n{script}\nprint()\n"
                                    "input()"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, cwd="/",
                                   env={"PYTHONUNBUFFERED": "1", "SECRET": "hunter2"}, **options)
        request.addfinalizer(lambda: (process.kill(), process.communicate()))
        assert process.stdout.readline()
        return process

    return start


def step(process):
    process.stdin.write(b"\n")
    assert process.stdout.readline()


def test_a_process_picks_its_own_name(machine, start_daemon):
    names = {7: b"web: main", 8: b"(sd-pam)", 9: b") R 99 (", 10: b"two\nlines", 11: b"", 12: b"a) S 5 5"}
    for pid, name in names.items():
        machine.put(f"proc/{pid}/stat", stat_line(pid, name))
    found = start_daemon(os={"root": machine.root}).fetch_all("proc.psinfo")
    assert by_pid(found["proc.psinfo.cmd"]) == {pid: name.decode() for pid, name in names.items()}
    assert by_pid(found["proc.psinfo.sname"]) == dict.fromkeys(names, "S")
    assert by_pid(found["proc.psinfo.ppid"]) == dict.fromkeys(names, 1)


def test_names_are_untrusted_bytes(machine, start_daemon):
    names = [b"\x1b[2J", b'"<b>', b"\xff", b"\xfe", b"\\xff", b"\x9b2J"]
    for pid, name in enumerate(names, 1):
        machine.put(f"proc/{pid}/stat", stat_line(pid, name))
        machine.put(f"proc/{pid}/cmdline", name + b"\0")
    daemon = start_daemon(os={"root": machine.root})
    for metric in daemon.fetch_all("proc.psinfo.cmd", "proc.psinfo.psargs").values():
        assert len(set(metric.values.values())) == len(names)
    for form in ("text", "csv"):
        assert run("pminfo", "-h", daemon.host, "-f", "--format", form, "proc.psinfo.cmd").stdout.replace(
            "\n", "").replace("\r", "").isprintable()


def test_a_process_that_ends_mid_read_is_passed_over_quietly(machine, start_daemon):
    machine.put("proc/1/stat", stat_line(1, b"whole"))
    machine.put("proc/1/status", "Uid:\t5\t5\t5\t5\n")
    machine.put("proc/2/stat", stat_line(2, b"no status"))
    machine.put("proc/3/status", "Uid:\t5\t5\t5\t5\n")
    machine.put("proc/4/stat", "")
    machine.put("proc/5/stat", stat_line(5, b"cut")[:20])
    daemon = start_daemon(os={"root": machine.root})
    log = daemon.log
    found = daemon.fetch_all("proc.psinfo.cmd", "proc.id.uid")
    assert by_pid(found["proc.psinfo.cmd"]) == {1: "whole", 2: "no status"} and by_pid(found["proc.id.uid"]) == {1: 5}
    assert not any(metric.warning for metric in found.values()) and daemon.log == log


def test_users_are_named_by_the_roots_own_files(machine, start_daemon):
    machine.put("etc/passwd", "root:x:0:0::/:\nshop::1234:1::/:\n")
    for pid, uid in {1: 1234, 2: 1}.items():
        machine.put(f"proc/{pid}/stat", stat_line(pid, b"a"))
        machine.put(f"proc/{pid}/status", f"Uid:\t{uid}\t0\t0\t0\n")
    assert by_pid(start_daemon(os={"root": machine.root}).fetch("proc.id.uid_nm")) == {1: "shop", 2: "1"}


def test_a_command_line_that_blocks_costs_only_itself(machine, start_daemon):
    for pid in (1, 2, 3):
        machine.put(f"proc/{pid}/stat", stat_line(pid, b"short", ticks=pid))
    machine.put("proc/3/cmdline", "/bin/three\0-v\0")
    blocked = machine.root / "proc/2/cmdline"
    os.mkfifo(blocked)
    daemon = start_daemon(os={"root": machine.root, "clock_ticks": 100, "timeout": "4s"})
    counts = set()
    for _ in range(5):
        found = daemon.fetch_all("proc.psinfo.utime", "proc.psinfo.psargs")
        assert found["proc.psinfo.utime"].values == {"000001 (short)": 10, "000002 (short)": 20,
                                                     "000003 /bin/three": 30}
        assert by_pid(found["proc.psinfo.psargs"]) == {3: "/bin/three -v"}
        assert "process 2" in found["proc.psinfo.psargs"].warning
        counts.add(len(os.listdir(f"/proc/{daemon.pid}/task")))
    assert len(counts) == 1
    with open(blocked, "w"):
        machine.put("proc/2/cmdline", "/bin/two\0")
    wait_for(lambda: by_pid(daemon.fetch("proc.psinfo.psargs")).get(2) == "/bin/two", "the command line")


def test_a_stuck_scan_of_processes_does_not_delay_pmstat(machine, start_daemon, watch):
    machine.put("proc/loadavg", "7.25 0 0 1/1 1\n")
    (machine.root / "proc/1").mkdir()
    os.mkfifo(machine.root / "proc/1/stat")
    daemon = start_daemon(os={"root": machine.root, "timeout": "5m"})
    scan = watch("pminfo", "-h", daemon.host, "-f", "proc.psinfo.cmd")
    with open(machine.root / "proc/1/stat", "wb") as stat:  # this returns once the scan is reading
        assert "7.25" in run("pmstat", "-h", daemon.host, "-t", "0.05", "-s", "3").stdout
        assert daemon.fetch("kernel.all.load").values["1 minute"] == 7.25
        stat.write(stat_line(1, b"at last"))
    scan.until(lambda line: "at last" in line)


def test_a_real_process(start_daemon, spawn):
    child = spawn("held = bytearray(b'x') * (64 << 20)\nfiles = [open('/dev/null') for _ in range(20)]\n"
                  "while os.times().user < 0.3: pass\nos.nice(3)\n"
                  "threading.Thread(target=threading.Event().wait, daemon=True).start()")
    found = {name: by_pid(metric).get(child.pid) for name, metric in
             start_daemon(os={}).fetch_all("--all", "proc.psinfo", "proc.fd", "proc.id", "proc.smaps").items()}
    assert 300 <= found["proc.psinfo.utime"] < 3000
    assert 65536 < found["proc.psinfo.rss"] < 100_000 and 65536 < found["proc.smaps.pss_anon"] < 100_000
    assert "SECRET=hunter2" in found["proc.psinfo.environ"] and "bytearray" in found["proc.psinfo.psargs"]
    exact = {"psinfo.ppid": os.getpid(), "psinfo.nice": os.nice(0) + 3, "psinfo.threads": 2, "fd.count": 23,
             "psinfo.cwd": "/", "psinfo.exe": os.path.realpath(sys.executable), "id.uid": os.getuid(),
             "psinfo.policy_s": "NORMAL"}
    assert {name: found[f"proc.{name}"] for name in exact} == exact


def test_each_process_has_its_limit_on_descriptors(start_daemon, spawn):
    child, daemon = spawn(), start_daemon(os={})
    for limits in ((100, 200), (50, 60)):  # another process may change them while it sleeps
        resource.prlimit(child.pid, resource.RLIMIT_NOFILE, limits)
        assert tuple(by_pid(daemon.fetch(f"proc.fd.{leaf}"))[child.pid] for leaf in ("limit", "hard_limit")) == limits


def test_what_is_remembered_of_a_sleeper_is_read_again_once_it_has_run(start_daemon, spawn):
    child = spawn("print()\ninput()\nos.write(os.open('/dev/null', os.O_WRONLY), bytes(1 << 20))\nprint()\ninput()\n"
                  "os.execv('/bin/sh', ['/bin/sh', '-c', 'echo; read x'])")
    daemon = start_daemon(os={})
    for _ in range(3):
        written = by_pid(daemon.fetch("proc.io.wchar"))[child.pid]
    step(child)
    assert by_pid(daemon.fetch("proc.io.wchar"))[child.pid] == written + (1 << 20) + 1
    step(child)
    assert daemon.fetch("proc.psinfo.psargs").values[f"{child.pid:06} /bin/sh"] == "/bin/sh -c echo; read x"


def test_threads_on_request(start_daemon, spawn):
    child = spawn("named = threading.Event()\n"
                  "def work(): ctypes.CDLL(None).prctl(15, b'my worker'); named.set(); threading.Event().wait()\n"
                  "threading.Thread(target=work, daemon=True).start(); named.wait()")
    tid, = {int(name) for name in os.listdir(f"/proc/{child.pid}/task")} - {child.pid}
    daemon = start_daemon(os={})
    assert not [name for name in daemon.fetch_all("proc", status=None) if "thread." in name or "environ" in name]
    assert daemon.fetch("proc.thread.tgid").values[f"{tid:06} my worker"] == child.pid
    assert tid not in by_pid(daemon.fetch("proc.psinfo.cmd"))
    run("pmstore", "-h", daemon.host, "proc.control.all.threads", "1")
    assert by_pid(daemon.fetch("proc.psinfo.cmd"))[tid] == "my worker"
    assert "0 or 1" in run("pmstore", "-h", daemon.host, "proc.control.all.threads", "2", status=1).stderr


@contextlib.contextmanager
def sleepers(count):
    started = [subprocess.Popen(["sleep", "300"]) for _ in range(count)]
    try:
        yield {process.pid for process in started}
    finally:
        for process in started:
            process.kill()
            process.wait()


def open_stat_files(daemon):
    """The pids whose stat file any of its threads has open."""
    found = set()
    for link in Path(f"/proc/{daemon.pid}/task").glob("*/fd/*"):
        with contextlib.suppress(OSError):
            parts = os.readlink(link).split("/")
            if len(parts) == 4 and parts[3].startswith("stat") and parts[2].isdigit():
                found.add(int(parts[2]))
    return found


def test_open_files_follow_processes_and_take_no_descriptors_from_clients(start_daemon):
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))}
    daemon = start_daemon(os={}, options=limit)
    with sleepers(400) as pids:
        for _ in range(3):
            assert pids <= by_pid(daemon.fetch("proc.psinfo.utime")).keys()
        assert pids <= open_stat_files(daemon)
        assert len(os.listdir(f"/proc/{daemon.pid}/fd")) < 64
    assert not pids & by_pid(daemon.fetch("proc.psinfo.utime")).keys()
    assert not pids & open_stat_files(daemon)


@pytest.mark.parametrize("budget", [0, 5])
def test_open_files_stay_within_their_budget(budget, start_daemon):
    daemon = start_daemon(os={"kept_files": budget})
    with sleepers(10) as pids:
        for _ in range(3):
            assert pids <= by_pid(daemon.fetch("proc.psinfo.utime")).keys()
        assert len(open_stat_files(daemon)) == budget


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def seen_by(uid, daemon, name):
    return by_pid(daemon.fetch(name, user=uid, group=uid, extra_groups=[], status=None))


PRIVATE = ["proc.psinfo.environ", "proc.io.rchar", "proc.smaps.rss", "proc.memory.maps", "proc.psinfo.cwd",
           "proc.psinfo.exe", "proc.fd.count", "proc.psinfo.start_stack"]


def test_a_client_sees_what_its_user_could_read(as_root, start_daemon, spawn):
    own, other = spawn(prefix=as_user(ALICE)), spawn(prefix=as_user(BOB))
    guarded = [spawn("ctypes.CDLL(None).prctl(4, 0)", prefix=as_user(ALICE)),  # not dumpable
               spawn(prefix=[*as_user(ALICE), "--inh-caps=+net_raw", "--ambient-caps=+net_raw"]),
               spawn(f"os.setresuid(0, {ALICE}, 0); ctypes.CDLL(None).prctl(4, 1)")]
    everyone = {process.pid for process in (own, other, *guarded)}
    readable = {pid for pid in everyone if subprocess.run([*as_user(ALICE), "cat", f"/proc/{pid}/environ"],
                                                          capture_output=True).returncode == 0}
    assert readable == {own.pid}
    address = f"127.0.0.1:{free_port()}"
    daemon = start_daemon({"user": "root"}, os={})
    daemon.config["listen"].append(address)
    assert daemon.reload()
    for name in PRIVATE:
        assert everyone & seen_by(ALICE, daemon, name).keys() == readable, name
        assert everyone <= by_pid(daemon.fetch(name)).keys(), name
        assert "inst [" not in run("pminfo", "-h", address, "-f", name, status=None).stdout, name
    assert everyone <= seen_by(ALICE, daemon, "proc.psinfo.psargs").keys()


def test_an_owner_loses_sight_of_a_process_that_shuts_it_out(as_root, start_daemon, spawn):
    child = spawn("print()\ninput()\nctypes.CDLL(None).prctl(4, 0)", prefix=as_user(ALICE))
    daemon = start_daemon({"user": "root"}, os={})
    for _ in range(2):
        assert child.pid in seen_by(ALICE, daemon, "proc.io.rchar")
    step(child)
    assert child.pid not in seen_by(ALICE, daemon, "proc.io.rchar")


@pytest.mark.parametrize("mode", ["invisible", "noaccess"])
def test_hidepid_hides_others_processes(mode, as_root, start_daemon, spawn):
    own, other = spawn(prefix=as_user(ALICE)), spawn(prefix=as_user(BOB))
    remount = ("unshare", "--mount", "sh", "-c", f'mount -t proc -o hidepid={mode} proc /proc && exec "$@"', "sh")
    daemon = start_daemon({"user": "root"}, os={}, options={"prefix": remount})
    for name in ("proc.psinfo.cmd", "proc.thread.cmd"):
        seen = seen_by(ALICE, daemon, name)
        assert own.pid in seen and other.pid not in seen and 1 not in seen
        assert {1, own.pid, other.pid} <= by_pid(daemon.fetch(name)).keys()


def test_only_the_agent_for_processes_need_hold_a_privilege(as_root, start_daemon, spawn):
    child = spawn(prefix=as_user(ALICE))
    plain = start_daemon({"user": "nobody"}, os={})
    assert child.pid in by_pid(plain.fetch("proc.psinfo.rss"))
    for name in ("proc.io.rchar", "proc.psinfo.start_stack", "proc.psinfo.environ", "proc.smaps.rss"):
        assert child.pid not in by_pid(plain.fetch(name)), name

    split = start_daemon({"user": "nobody"}, os={"exclude": ["proc"]}, processes={
        "module": "os", "metrics": ["proc"], "isolate": True, "user": "nobody",
        "capabilities": ["CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH"]})
    assert split.fetch("kernel.all.load").values
    for name in PRIVATE:
        assert child.pid in seen_by(ALICE, split, name) and child.pid not in seen_by(BOB, split, name), name


def test_environments_are_recorded_only_when_named(start_daemon, spawn, folder):
    spawn()
    daemon = start_daemon(os={})
    for name, recorded in (("proc.psinfo", False), ("proc.psinfo.environ", True)):
        run("pmlogger", "-h", daemon.host, "--all", "-t", "0.1", "-s", "2", folder / name, name)
        dump = run("pmdumplog", folder / name).stdout
        assert ("PYTHONUNBUFFERED=1 SECRET=***" in dump) == recorded and "SECRET=hunter2" not in dump

"""process-tap against real processes."""

import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from rig.programs import environment, json_lines, program, run, wait_for
from rig.targets import Target

TICK = 1e6 / os.sysconf("SC_CLK_TCK")
# It evaluates each line. A child lives until its entry in `leashes` is closed.
CONSOLE = """
import mmap, os, resource, signal, sys, threading, time
leashes = {}
def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
def child(work, stays=True):
    (hold, leash), (done, tell) = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        for fd in (leash, *leashes.values()): os.close(fd)
        work(); os.write(tell, b"x"); stays and os.read(hold, 1); os._exit(0)
    os.read(done, 1)
    for fd in (hold, done, tell): os.close(fd)
    leashes[pid] = leash
    return pid
def end(pid):
    os.close(leashes.pop(pid))
    try: os.waitpid(pid, 0)
    except ChildProcessError: pass
def used():
    both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(one.ru_utime + one.ru_stime for one in both) * 1e6
print("ready", flush=True)
for line in sys.stdin: print(eval(line), flush=True)
"""


@pytest.fixture
def console(request):
    def start(*words, **options):
        process = Target(sys.executable, "-c", CONSOLE, *words, **options)
        request.addfinalizer(process.kill)
        assert process.answer() == "ready"
        return process

    return start


@pytest.fixture
def observe(start_daemon):
    def start(*watches, **settings):
        return start_daemon(**{"process-tap": {"watch": list(watches), "timeout": "40s", **settings}})

    return start


def figures(daemon, name="it"):
    return {metric[4:]: result.values.get(name) for metric, result in daemon.fetch_all("tap").items()}


def test_tap_starts_with_no_watches(start_daemon):
    metrics = start_daemon(**{"process-tap": {}}).fetch_all("tap")
    assert "tap.cpu.total" in metrics and not any(metric.values or metric.error for metric in metrics.values())


def test_tap_gives_each_figure_of_a_process(console, observe, folder, isolate):
    process = console()
    daemon = observe({"name": "it", "pid": process.pid}, isolate=isolate)
    process.ask("resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))")
    before = figures(daemon)
    process.ask("len(b'x' * (80 << 20)), len(globals().setdefault('kept', b'y' * (30 << 20)))")
    process.ask(f"len(globals().setdefault('files', [open('{folder}/data', 'wb', 0) for _ in range(20)]))")
    process.ask("files[0].write(b'z' * 3000000)")
    process.ask("globals().update(naps=threading.Semaphore(0), never=threading.Event())")
    process.ask("[threading.Thread(target=lambda: ([time.sleep(0.001) for _ in range(50)], naps.release(), "
                "never.wait()), daemon=True).start() for _ in range(3)], [naps.acquire() for _ in range(3)]")
    wait_for(lambda: figures(daemon)["memory.pss"] - before["memory.pss"] > 25 << 10, "the proportional memory")
    after = figures(daemon)
    grown = {name: after[name] - before[name] for name in after}

    assert 30 << 10 <= grown["memory.rss"] < 40 << 10 and 79 << 10 <= grown["memory.peak"] < 90 << 10
    assert after["memory.pss"] <= after["memory.rss"] <= after["memory.peak_sum"] < after["memory.peak"]
    assert (grown["threads"], grown["fd.count"], after["fd.limit"]) == (3, 20, 100)
    assert after["fd.usage"] == len(os.listdir(f"/proc/{process.pid}/fd")) / 100
    assert 3000000 <= grown["io.written"] < 3001000 and grown["faults.minor"] >= 50
    assert grown["switches.voluntary"] >= 150 and grown["scheduler.wait"] > 0
    assert abs(after["cpu.total"] - float(process.ask("used()"))) <= 3 * TICK


def test_tap_counts_children_once_whether_it_saw_them_or_not(console, observe):
    process = console()
    daemon = observe({"name": "it", "pid": process.pid})
    samples = [figures(daemon)]
    seen = process.ask("child(lambda: (burn(0.3), os.write(os.open('/dev/null', os.O_WRONLY), bytes(5000000))))")
    samples.append(figures(daemon))
    process.ask(f"end({seen}), [end(child(lambda: burn(0.004), False)) for _ in range(50)]")
    samples += [figures(daemon), figures(daemon)]

    assert [(s["processes.count"], s["processes.starts"], s["processes.exits"]) for s in samples] == [
        (1, 1, 0), (2, 2, 0), (1, 2, 1), (1, 2, 1)]
    assert samples[1]["cpu.total"] - samples[0]["cpu.total"] >= 300000 - 2 * TICK
    assert abs(samples[-1]["cpu.total"] - float(process.ask("used()"))) <= 5 * TICK
    assert 5000000 <= samples[-1]["io.written"] - samples[0]["io.written"] < 5010000


def test_tap_totals_stay_when_nobody_inherits_them(console, observe):
    process = console()
    daemon = observe({"name": "it", "pid": process.pid})
    process.ask("signal.signal(signal.SIGCHLD, signal.SIG_IGN)")
    unwaited = process.ask("child(lambda: burn(0.2))")
    first = figures(daemon)
    process.ask(f"end({unwaited})")
    second = figures(daemon)
    process.finish()
    last = figures(daemon)
    assert 200000 - 2 * TICK <= first["cpu.total"] <= second["cpu.total"] <= last["cpu.total"]
    assert (last["processes.count"], last["processes.exits"], last["memory.rss"]) == (0, 2, 0)
    assert f"process {process.pid} has ended" in daemon.fetch("tap.threads").warning


def test_tap_totals_never_fall_while_children_come_and_go(console, observe, watch):
    process = console()
    daemon = observe({"name": "it", "pid": process.pid})
    pmval = watch("pmval", "-h", daemon.host, "-r", "--format", "json", "-t", "0.005", "tap.cpu.total")
    pmval.line()
    process.ask("[end(child(lambda: (end(child(lambda: burn(0.012), False)), burn(0.012)), False)) for _ in range(30)]")
    figures(daemon)
    total = figures(daemon)["cpu.total"]
    series = [0]
    while series[-1] < total:
        series += [value["value"] for value in json.loads(pmval.line())["values"]]
    assert series == sorted(series) and len(set(series)) > 3
    assert abs(total - float(process.ask("used()"))) <= 5 * TICK


def test_tap_selects_by_command_pid_file_and_descent(console, observe, folder):
    word = uuid.uuid4().hex
    first, other = console(word), console("other")
    first.ask("child(lambda: None)")
    name = Path(sys.executable).name
    daemon = observe({"name": "command", "command": f"^{name} .* {word}$"},
                     {"name": "alone", "pid": first.pid, "descendants": False},
                     {"name": "both", "command": word, "user": os.geteuid() + 1},
                     {"name": "file", "pid_file": folder / "pid"})
    counts = daemon.fetch("tap.processes.count")
    assert counts.values == {"command": 2, "alone": 1, "both": 0, "file": 0}
    assert f"open {folder}/pid: No such file" in counts.warning

    console(word)
    (folder / "pid").write_text(f"\ufeff {other.pid}\r\n")
    assert daemon.fetch("tap.processes.count").values == {"command": 3, "alone": 1, "both": 0, "file": 1}
    other.finish()
    (folder / "pid").write_text(str(first.pid))
    os.utime(folder / "pid", (time.time() - 3600,) * 2)
    stale = daemon.fetch("tap.processes.count")
    assert stale.values["file"] == 0 and "is stale" in stale.warning
    (folder / "pid").touch()
    assert daemon.fetch("tap.processes.count").values["file"] == 2
    (folder / "pid").write_text("soon\n")
    assert "does not hold a pid" in daemon.fetch("tap.processes.count").warning


def test_tap_selects_by_user(as_root, console, observe):
    uid = 3000000 + os.getpid()
    process = console()
    daemon = observe({"name": "it", "user": uid})
    assert figures(daemon)["processes.count"] == 0
    process.ask(f"burn(0.2), os.setuid({uid})")
    joined = figures(daemon)
    assert joined["processes.count"] == 1 and joined["cpu.total"] < 100000, "its past is no part of this interval"


def test_tap_selects_by_cgroup(as_root, console, observe):
    mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 rw" in line]
    if not mounts:
        pytest.skip("needs a writable cgroup2")
    group = Path(mounts[0]) / f"tap-{uuid.uuid4().hex}"
    (group / "inner").mkdir(parents=True)
    process = console()
    try:
        daemon = observe({"name": "it", "cgroup": f"/{group.name}"}, {"name": "prefix", "cgroup": group.name[:-1]})
        assert daemon.fetch("tap.processes.count").values == {"it": 0, "prefix": 0}
        (group / "inner/cgroup.procs").write_text(str(process.pid))
        assert daemon.fetch("tap.processes.count").values == {"it": 1, "prefix": 0}
    finally:
        process.kill()
        (group / "inner").rmdir()
        group.rmdir()


REUSE = """
import signal, subprocess, sys, time
def spawn():
    open("/proc/sys/kernel/ns_last_pid", "w").write("499")
    return subprocess.Popen(["sleep", "600"])
old = spawn()
pmval = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
pmval.stdout.readline()
pmval.send_signal(signal.SIGSTOP)
old.kill(); old.wait(); time.sleep(0.03)  # start times are clock ticks
assert spawn().pid == old.pid == 500
pmval.send_signal(signal.SIGCONT)
for _ in range(20):
    while b'"value"' not in (last := pmval.stdout.readline()): pass
print(last.decode(), end="")
"""


def test_tap_does_not_take_a_reused_pid_for_the_old_process(folder):
    namespace = ["unshare", "-rpf", "--mount-proc", "--kill-child"]
    if subprocess.run([*namespace, "test", "-w", "/proc/sys/kernel/ns_last_pid"], capture_output=True).returncode:
        pytest.skip("needs pid namespaces")
    (folder / "tap.yaml").write_text("agents: {process-tap: {watch: [{name: pid, pid: 500}, "
                                     "{name: command, command: ^sleep}]}}")
    done = subprocess.run([*namespace, sys.executable, "-c", REUSE, program("pmval"), f"--local={folder}/tap.yaml",
                           "-r", "--format", "json", "-t", "0.05", "tap.processes.starts"], capture_output=True,
                          text=True, env=environment(), timeout=60)
    assert done.returncode == 0, done.stderr
    assert {v["instance"]: v["value"] for v in json_lines(done.stdout)[0]["values"]} == {"pid": 1, "command": 2}


def test_tap_says_what_it_may_not_read(as_root, console, start_daemon):
    process = console(user=12345)
    metrics = start_daemon(options={"prefix": ("setpriv", "--bounding-set=-all")},
                           **{"process-tap": {"watch": [{"name": "it", "pid": process.pid}]}}).fetch_all("tap")
    assert metrics["tap.memory.rss"].values["it"] > 0 and not metrics["tap.memory.rss"].warning
    for name in ("tap.io.read", "tap.memory.pss", "tap.fd.count"):
        assert not metrics[name].values and f"descriptors of process {process.pid}" in metrics[name].warning


@pytest.mark.parametrize("watches, complaint", [
    ("{name: a}", 'watch a needs "pid"'),
    ("{name: a, pid: 1, pid_file: x}", "not both"),
    ("{name: a, command: '(x'}", "missing closing parenthesis"),
    ("{name: a, user: no-such-user}", 'there is no user "no-such-user"'),
    ("{name: a, comand: x}", 'did you mean "command"'),
    ("{name: a, pid: 1}, {name: a, pid: 2}", "two watches are called a"),
])
def test_tap_refuses_a_wrong_watch(folder, watches, complaint):
    (folder / "tap.yaml").write_text(f"agents:\n  process-tap:\n    watch: [{watches}]\n")
    stderr = run("pminfo", f"--local={folder}/tap.yaml", status=1).stderr
    assert "tap.yaml:3" in stderr and complaint in stderr

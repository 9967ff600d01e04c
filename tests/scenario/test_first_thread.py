"""Processes whose first thread is asleep, stopped or gone while others work."""

import ctypes
import os
import shutil
import uuid
from pathlib import Path

import pytest

from rig.pmtap import tap
from rig.programs import BUILD, run, wait_for
from rig.targets import TARGETS, Target, freeze, thaw

ALICE = 61001
HELD = 32 << 10  # KiB
PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_DETACH = 0x4206, 0x4207, 17


def states(pid):
    """Of its threads, the first one's first."""
    return "".join(Path(f"/proc/{pid}/task/{tid}/stat").read_text().rpartition(")")[2].split()[0]
                   for tid in os.listdir(f"/proc/{pid}/task"))


def order(process, line, then):
    process.ask(line)
    wait_for(lambda: states(process.pid)[1:] == then, f"the states {then}")


@pytest.fixture
def threads(request, folder):
    """threads("exit") or threads("sleep") starts tests/targets/threads.c."""
    shutil.copy(TARGETS / "threads", folder)  # where any user can run it

    def start(first, *words, **options):
        process = Target(folder / "threads", first, *words, cwd="/", **options)
        request.addfinalizer(process.kill)
        process.answer()
        wait_for(lambda: states(process.pid) == ("ZS" if first == "exit" else "SS"), "its threads to settle")
        return process

    return start


def figures(daemon, process, *names, **options):
    found = daemon.fetch_all("--all", *(f"proc.{name}" for name in names), status=None, **options)
    return {name.removeprefix("proc."): value for name, metric in found.items()
            for instance, value in metric.values.items() if instance and instance.startswith(f"{process.pid:06} ")}


def state(daemon, process):
    return figures(daemon, process, "psinfo.sname")["psinfo.sname"]


def test_a_process_that_lost_its_first_thread_has_the_figures_of_one_that_did_not(threads, start_daemon, folder):
    whole, headless = threads("sleep", env={"A": "b"}), threads("exit", "-v", env={"A": "b"})
    daemon = start_daemon(os={})
    usual, found = (figures(daemon, process, "psinfo", "memory", "smaps", "fd", "io", "id", "namespaces", "autogroup")
                    for process in (whole, headless))
    assert found.keys() == usual.keys()
    for name in ("psinfo.rss", "psinfo.vsize", "memory.rss", "memory.size", "memory.vmrss", "memory.vmreal",
                 "smaps.pss"):
        assert found[name] > HELD, name
    for name in ("psinfo.sname", "psinfo.cmd", "psinfo.environ", "psinfo.exe", "psinfo.cwd", "psinfo.cgroups",
                 "psinfo.threads", "fd.count", "fd.limit"):
        assert found[name] == usual[name], name
    assert found["psinfo.start_stack"] and found["psinfo.wchan"] == 1 and found["fd.count"] == 23
    assert found["psinfo.psargs"] == f"{folder}/threads exit -v" and "[stack]" in found["memory.maps"]
    assert found["namespaces.pid"].split()[-1] == str(headless.pid)
    assert f"{headless.pid:06} {folder}/threads" in daemon.fetch("proc.psinfo.rss").values

    page = run("metric", "top", "-h", daemon.host, "-b", "-s", "1", "-t", "0.1", "-n", "10000").stdout
    [row] = [line.split() for line in page.splitlines() if line.split()[:1] == [str(headless.pid)]]
    assert row[2] == "S" and row[4].endswith("M")


def test_its_user_and_its_io_are_those_of_the_living(as_root, threads, start_daemon):
    process = threads("exit")
    order(process, "hire", "SS")
    order(process, "drop", "SS")
    order(process, "switch", "SS")
    daemon = start_daemon({"user": "root"}, os={})
    found = figures(daemon, process, "id.uid", "io.wchar", "fd.count", user=ALICE, group=ALICE, extra_groups=[])
    assert found["id.uid"] == ALICE and found["io.wchar"] > 1 << 20 and found["fd.count"] == 23


@pytest.mark.parametrize("first", ["sleep", "exit"])
def test_the_state_is_that_of_the_most_active_thread(first, threads, start_daemon):
    process, daemon = threads(first), start_daemon(os={})
    assert [state(daemon, process) for _ in range(2)] == ["S", "S"]
    order(process, "spin", "R")
    assert figures(daemon, process, "psinfo.sname", "psinfo.wchan_s", "psinfo.wchan") == {
        "psinfo.sname": "R", "psinfo.wchan": 0}
    order(process, "block", "D")
    assert [state(daemon, process) for _ in range(2)] == ["D", "D"]
    assert "futex" not in figures(daemon, process, "psinfo.wchan_s").get("psinfo.wchan_s", "")
    order(process, "rest", "S")
    assert state(daemon, process) == "S"


def test_a_process_is_stopped_only_if_all_its_threads_are(threads, start_daemon):
    process, daemon = threads("sleep"), start_daemon(os={})
    freeze(process.pid)
    assert state(daemon, process) == "T"
    thaw(process.pid)
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(PTRACE_SEIZE, process.pid, None, None) != 0:
        pytest.skip("needs the privilege to trace a child")
    try:
        ptrace(PTRACE_INTERRUPT, process.pid, None, None)
        wait_for(lambda: states(process.pid) == "tS", "the first thread to stop")
        assert state(daemon, process) == "S"
        order(process, "spin", "R")
        assert state(daemon, process) == "R"
    finally:
        ptrace(PTRACE_DETACH, process.pid, None, None)


def stat_line(pid, state, threads, rss):
    return f"{pid} (a) {state} 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 1000 {rss * 4096} {rss} 0\n"


def test_processes_are_counted_by_all_their_threads(machine, start_daemon):
    processes = {10: "ZS", 20: "SSR", 30: "SD", 40: "tS", 50: "TT", 60: "Z", 70: "DR", 80: "ZT"}
    for pid, letters in processes.items():
        for tid, letter in enumerate(letters, pid):
            line = stat_line(tid, letter, len(letters), 0 if letter == "Z" else 3)
            machine.put(f"proc/{pid}/task/{tid}/stat", line)
            if tid == pid:
                machine.put(f"proc/{pid}/stat", line)
    machine.put("proc/90/stat", stat_line(90, "Z", 2, 0))  # whose living thread cannot be found
    machine.put("proc/90/statm", "0 0 0 0 0 0 0\n")
    daemon = start_daemon(os={"root": machine.root})
    counts = daemon.fetch_all("proc.runq")
    assert {name.removeprefix("proc.runq."): metric.value for name, metric in counts.items()} == {
        "runnable": 2, "blocked": 1, "sleeping": 2, "stopped": 2, "defunct": 1, "unknown": 1, "kernel": 0, "swapped": 0}
    for name in ("psinfo.rss", "psinfo.vsize", "memory.rss", "psinfo.sname"):
        assert not [instance for instance in daemon.fetch(f"proc.{name}").values if instance.startswith("000090")]


@pytest.mark.parametrize("first", ["sleep", "exit"])
def test_switches_and_the_schedulers_figures_are_of_all_threads(first, threads, start_daemon):
    process, daemon = threads(first), start_daemon(os={})

    def after(line, then):
        order(process, line, then)
        return figures(daemon, process, "psinfo.vctxsw", "schedstat")

    steps = [after("rest", "S"), after("switch", "S"), after("hire", "SS")]
    for name in ("psinfo.vctxsw", "schedstat.pcount"):
        assert steps[1][name] >= steps[0][name] + 150 and steps[2][name] >= steps[1][name] + 150
    process.ask("dismiss")
    wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 2, "the thread to end")
    steps += [after("rest", "S"), after("rest", "S")]
    assert all(steps[4][name] >= steps[2][name] for name in steps[2])

    process.ask("churn")
    unseen = figures(daemon, process, "psinfo.vctxsw", "schedstat")
    assert list(unseen) == ["schedstat.cpu_time"]
    assert unseen["schedstat.cpu_time"] >= steps[4]["schedstat.cpu_time"] + 1e8


@pytest.mark.parametrize("key", ["pid", "command", "user"])
def test_a_watch_finds_and_measures_a_process_that_lost_its_first_thread(key, threads, start_daemon, request):
    mark = uuid.uuid4().hex
    process = threads("exit", mark)
    if key == "user":
        request.getfixturevalue("as_root")
        order(process, "drop", "S")
    order(process, "switch", "S")
    watch = {"pid": {"pid": process.pid}, "command": {"command": f"exit {mark}"},
             "user": {"pid": process.pid, "user": ALICE}}[key]
    config = {"user": "root"} if key == "user" else {}
    daemon = start_daemon(config, **{"process-tap": {"watch": [{"name": "it", **watch}]}})
    found = {name: metric.values.get("it") for name, metric in daemon.fetch_all("tap").items()}
    assert found["tap.processes.count"] == 1 and found["tap.fd.count"] == 23 and found["tap.io.written"] > 1 << 20
    assert found["tap.memory.rss"] > HELD and found["tap.memory.pss"] > HELD


def test_a_watch_that_began_before_the_first_thread_ended_goes_on(folder):
    script = ("import ctypes, os, sys, threading, time\n"
              "def lines(): return open(sys.argv[1]).read().count('\\n') if os.path.exists(sys.argv[1]) else 0\n"
              "def wait(count):\n"
              "    while lines() < count: time.sleep(0.01)\n"
              "def work(): held = b'x' * (32 << 20); wait(lines() + 6); os._exit(0)\n"
              "wait(2); threading.Thread(target=work).start(); ctypes.CDLL(None).pthread_exit(None)")
    results, _ = tap(folder / "run", "-t", "0.05", "--", "python3", "-c", script, folder / "run/procstat.jsonl")
    living = [line for line in results.lines("procstat") if line["threads"] == 2 and line["memory_rss"] > HELD << 10]
    assert len(living) >= 3
    assert all(line["fd_count"] >= 3 and line["memory_pss"] > 0 for line in living)


def test_a_runtime_that_lost_its_first_thread_is_still_found(start_daemon, folder, request):
    exit_thread = {"x86_64": 60, "aarch64": 93}[os.uname().machine]
    env = {**os.environ, "RUBYOPT": f"-r{BUILD}/lib/metricd/ruby/metricd_probe.rb",
           "METRICD_RUBY_DIRECTORY": str(folder)}
    ruby = Target("ruby", "-e", f"Thread.new {{ sleep }}; Thread.pass; GC.start; syscall({exit_thread}, 0)", env=env)
    request.addfinalizer(ruby.kill)
    wait_for(lambda: states(ruby.pid).startswith("ZS"), "its first thread to end")
    daemon = start_daemon(**{"runtime-vm": {"ruby": {"directory": folder, "containers": False}}})
    assert daemon.fetch("ruby.running").values == {f"{ruby.pid} -e": 1}

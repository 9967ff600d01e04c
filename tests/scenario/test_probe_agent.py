"""Probe scripts in the process-tap agent."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from rig.daemon import fetch_all
from rig.probes import private_copy
from rig.programs import free_port, run, wait_for

SALES = """
    global calls, last_coupon, by_kind, depth, sizes, work_ns, steps
    private global hidden
    probe process(@1).function("price") { calls++; hidden++; last_coupon = user_string($coupon); depth = $discount }
    probe process(@1).function("tick") { by_kind[execname(), $number % 2]++; sizes <<< $number }
    probe process(@1).function("descend").return { work_ns[ppfunc()] <<< gettimeofday_ns() - @entry(gettimeofday_ns()) }
    probe process(@1).function("descend") { steps <<< $depth }
    probe end { print(@hist_linear(steps, 1, 3, 1)) }"""


@pytest.fixture
def start_scripts(folder, start_daemon):
    """Each entry's `text` becomes its file."""
    def start(*entries, **keys):
        for entry in entries:
            if "text" in entry:
                (folder / entry["file"]).write_text(entry.pop("text"))
                entry["file"] = str(folder / entry["file"])
        daemon = start_daemon(**{"process-tap": {"scripts": entries, **keys}})
        wait_for(lambda: len(status(daemon, "running")) == len(entries), "the scripts")
        return daemon

    return start


def status(daemon, name):
    metric = daemon.fetch_all(f"probe.status.{name}", status=None).get(f"probe.status.{name}")
    return metric.values if metric else {}


def test_globals_are_metrics(bpf, start_scripts, open_shop, isolate):
    shop = open_shop()
    daemon = start_scripts({"file": "my-sales.stp", "text": SALES, "arguments": [str(shop.path)]}, isolate=isolate)
    for order in "sell", "sell", "threads 1 5", "descend 3":
        shop.order(order)
    metrics = {name.split(".")[-1]: metric for name, metric in daemon.fetch_all("probe.my_sales").items()}
    assert {name: [metric.fields[key] for key in ("type", "semantics")] for name, metric in metrics.items()} == {
        "calls": ["i64", "counter"], "last_coupon": ["string", "instant"], "by_kind": ["i64", "counter"],
        "depth": ["i64", "instant"], "sizes": ["histogram", "counter"], "work_ns": ["histogram", "counter"],
        "steps": ["histogram", "counter"]}
    assert (metrics["calls"].value, metrics["last_coupon"].value, metrics["depth"].value) == (2, "SPRING", -7)
    assert metrics["by_kind"].values == {"shop,0": 3, "shop,1": 2}
    sizes, steps = metrics["sizes"].value, metrics["steps"].value
    assert (sizes["bounds"][:4], sizes["counts"][:5], sizes["sum"]) == ([0, 1, 3, 7], [1, 1, 2, 1, 0], 10)
    assert (steps["bounds"][:4], steps["counts"]) == ([0, 1, 2, 3], [0, 1, 1, 1, 0])
    assert metrics["work_ns"].fields["units"] == "nanosec" and sum(metrics["work_ns"].values["descend"]["counts"]) == 3
    assert [status(daemon, name)["my_sales"] for name in ("running", "sites", "hits", "lost", "errors", "error")] == \
        [1, 5, 13, 0, 0, ""]
    assert "read-only" in run("pmstore", "-h", daemon.host, "probe.my_sales.calls", 0, status=1).stderr


def test_they_are_logged_and_alerted_on(bpf, start_scripts, open_shop, folder):
    shop = open_shop()
    daemon = start_scripts({"file": "sales.stp", "text": SALES, "arguments": [str(shop.path)]})
    shop.order("sell")
    shop.order("threads 1 4")
    run("pmlogger", "-h", daemon.host, "-t", "0.05", "-s", 2, folder / "archive")
    assert json.loads(run("pminfo", "-a", folder / "archive", "-f", "--format", "json", "probe.sales.by_kind").stdout)[
        "values"] == [{"instance": "shop,0", "value": 2}, {"instance": "shop,1", "value": 2}]
    assert "too generous" in run("pmie", "-h", daemon.host, "-t", "0.05", "-T", "0.1",
                                 input='probe.sales.depth < -5 -> print "too generous";').stdout


ARGUMENTS = """
    global line, copied, piece, token, group, caught, by_line, from_key, by_name, count
    function same(text) { return text }
    probe process(@1).function("price") {
        line = cmdline_str(); copied = same(line); piece = substr(line, strpos(line, " ") + 1, 99)
        tokenize(line, " "); tokenize(" "); token = tokenize(" ")
        if (line =~ " (al.*)") group = matched(1)
        try { error(line) } catch (why) { caught = why }
        by_line[line]++; foreach (key in by_line) from_key = key
        by_name[execname()]++; count += isinstr(line, "alice")
        error(line)
    }"""
EXECS = """
    global executed, programs
    probe syscall.execve { executed = argstr; programs[user_string($filename, "?")]++ }"""
ARGV = 'global second probe process(@1).function("main") { second = user_string($argv[2]) }'


def test_network_clients_get_no_arguments_from_a_script(bpf, start_daemon, folder):
    app, address = private_copy(folder, "shop"), f"127.0.0.1:{free_port()}"
    with subprocess.Popen(["sh"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as shell:
        for name, text in {"a": ARGUMENTS, "b": EXECS, "c": ARGV}.items():
            (folder / f"{name}.stp").write_text(text)
        scripts = [{"file": f"{folder}/{name}.stp", "pid": shell.pid, "arguments": [str(app)]} for name in "abc"]
        daemon = start_daemon({"listen": [f"unix:{folder}/s", address]}, **{"process-tap": {"scripts": scripts}})
        daemon.host = f"unix:{folder}/s"
        wait_for(lambda: status(daemon, "running") == dict.fromkeys("abc", 1), "the scripts")
        print(f"{app} sell alice --password hunter2", file=shell.stdin, flush=True)
        wait_for(lambda: status(daemon, "errors")["a"], "the command")
        private = [f"probe.a.{name}" for name in "line copied piece token group caught by_line from_key".split()]
        private += ["probe.b.executed", "probe.c.second"]
        assert [name for name, metric in daemon.fetch_all(*private).items() if "alice" not in str(metric.values)] == []

        everything = run("pminfo", "-h", address, "-f", "probe", *private, status=None)
        assert "alice" not in everything.stdout + everything.stderr
        public = fetch_all("-h", address, "probe.a.line", "probe.a.by_name", "probe.a.count", "probe.b.programs")
        assert [metric.values for metric in public.values()] == [
            {None: str(app)}, {"shop": 1}, {None: 1}, {str(app): 1}]

        run("pmlogger", "-h", daemon.host, "-s", 1, folder / "archive")
        recorded = run("pminfo", "-a", folder / "archive", "-f", "probe").stdout
        assert "--password ***" in recorded and "hunter2" not in recorded


def test_the_ready_scripts_follow_a_pid_file(bpf, start_scripts, open_shop, folder):
    app, pid_file = private_copy(folder, "shop"), folder / "shop.pid"
    daemon = start_scripts(*({"file": f"{name}.stp", "pid_file": str(pid_file), "arguments": [str(app), "tick"]}
                             for name in ("function_latency", "syscalls", "files_opened", "profile")))
    assert all("shop.pid" in error for error in status(daemon, "error").values())
    for calls in 3, 5:
        shop = open_shop()
        pid_file.write_text(f"{shop.pid}\r\n")
        wait_for(lambda: set(status(daemon, "running").values()) == {1}, "the scripts to start")
        shop.order(f"threads 1 {calls}")
        shop.order("open /missing")
        assert daemon.fetch("probe.function_latency.calls").values == {"tick": calls}
        assert daemon.fetch("probe.syscalls.failures").values["openat"] == 1
        assert daemon.fetch("probe.files_opened.failures").values == {"/missing,ENOENT": 1}
        wait_for(lambda: shop.order("threads 1 2000") == [] and daemon.fetch("probe.profile.cpu_ms").values, "a sample")
        shop.close()
        wait_for(lambda: set(status(daemon, "running").values()) == {0}, "the scripts to stop")


def test_a_stale_pid_file_does_not_get_a_stranger_probed(start_scripts, open_shop, folder):
    pid_file = folder / "shop.pid"
    pid_file.write_text(f"{open_shop().pid}\n")
    os.utime(pid_file, (1e9, 1e9))
    daemon = start_scripts({"file": "a.stp", "text": "probe begin {}", "pid_file": str(pid_file)})
    assert "shop.pid is stale" in status(daemon, "error")["a"]
    pid_file.touch()
    wait_for(lambda: status(daemon, "running") == {"a": 1}, "the start")


def test_a_program_that_is_replaced_is_probed_anew(bpf, start_scripts, open_shop, folder):
    app = private_copy(folder, "shop")
    daemon = start_scripts({"file": "a.stp", "text": f'global n probe process("{app}").function("tick") {{ n++ }}'})
    os.replace(private_copy(folder, "shop-O2"), app)
    wait_for(lambda: "has been replaced" in daemon.log and status(daemon, "running") == {"a": 1}, "the new start")
    open_shop().order("threads 1 6")
    assert daemon.fetch("probe.a.n").value == 6


def test_one_script_in_trouble_costs_no_other(start_scripts):
    daemon = start_scripts(
        {"file": "fine.stp", "text": 'global n, step probe timer.ms(10) { n += step } probe begin { log("hello") }',
         "globals": {"step": 7}},
        {"file": "faulty.stp", "text": "global n probe timer.ms(10) { n++; x = 1 / (n % 2) }"},
        {"file": "runaway.stp", "text": "probe timer.ms(10) { while (1) {} }", "limits": {"MAXACTION": 100}},
        {"file": "mistyped.stp", "text": 'probe begin { x = 1 + "a" }'},
        {"file": "guru.stp", "text": "probe begin { $x = 1 }"})
    wait_for(lambda: status(daemon, "errors")["faulty"] > 2)
    assert status(daemon, "running") == {"fine": 1, "faulty": 1, "runaway": 0, "mistyped": 0, "guru": 0}
    errors = status(daemon, "error")
    assert "division by 0" in errors["faulty"] and "more than 100 statements" in errors["runaway"]
    assert "mistyped.stp:1:23: a number is needed" in errors["mistyped"] and "cannot change" in errors["guru"]
    count = daemon.fetch("probe.fine.n").value
    assert count > 0 and count % 7 == 0 and "script fine: hello" in daemon.log


def test_hits_that_the_kernel_skips_count_as_lost(bpf, start_scripts, open_shop):
    shop = open_shop()
    # A fork makes the kernel fault, and so does the handler's read, within the probe.
    daemon = start_scripts({"file": "nested.stp", "pid": shop.pid, "text":
                            'global n probe kernel.trace("page_fault_kernel") { n[user_string(8, "")]++ }'})
    shop.order("children 3 1")
    hits = status(daemon, "hits")["nested"]
    assert status(daemon, "lost")["nested"] >= hits > 0


def test_an_agent_without_privilege_says_which_it_needs(as_root, start_scripts, folder):
    app = private_copy(folder, "shop")
    daemon = start_scripts({"file": "function_latency.stp", "arguments": [str(app), "tick"]}, capabilities=[])
    assert "needs root, or CAP_BPF and CAP_PERFMON" in status(daemon, "error")["function_latency"]


def test_an_agent_with_the_capability_syslog_can_name_kernel_addresses(as_root, start_scripts):
    with open("/proc/kallsyms") as symbols:
        address = next((line.split()[0] for line in symbols if line.split()[2] == "schedule"), "0")
    if int(address, 16) == 0:
        pytest.skip("needs the kernel's symbols")
    script = f"global name probe begin {{ name = symname(0x{address}) }}"
    daemon = start_scripts({"file": "where.stp", "text": script}, user="nobody", capabilities=["syslog"])
    wait_for(lambda: status(daemon, "running") == {"where": 1}, "the script to run")
    assert daemon.fetch("probe.where.name").value == "schedule"


@pytest.mark.parametrize("entries, message", [
    ("[bad.stp]", "bad.stp:2:3: expected"),
    ("[missing.stp]", "missing.stp"),
    ("[{file: syscalls.stp, guru: true}]", 'unknown key "guru"'),
    ("[syscalls.stp, syscalls.stp]", "already a script called syscalls"),
    ("[{file: syscalls.stp, name: status}]", 'cannot be called "status"'),
    ("[{file: syscalls.stp, limits: {MAXACTION: 0}}]", "MAXACTION=0: it takes a number from 1"),
])
def test_a_wrong_configuration_is_refused(folder, entries, message):
    (folder / "bad.stp").write_text("probe begin {\n  ) }")
    (folder / "metricd.yaml").write_text(f"listen: [unix:{folder}/s]\nagents:\n  process-tap:\n    scripts: {entries}")
    complaint = run("metricd", "--check", "-c", folder / "metricd.yaml", status=1).stderr
    assert "metricd.yaml:4" in complaint and message in complaint


def test_the_engine_is_loaded_only_for_scripts(start_daemon, folder):
    daemon = start_daemon(**{"process-tap": {"watch": [{"name": "none", "command": "^none$"}]}})
    daemon.fetch_all("tap")
    maps = Path(f"/proc/{daemon.pid}/maps")
    assert "process-tap.so" in maps.read_text() and not any(name in maps.read_text() for name in ("libbpf", "libdw"))
    (folder / "tick.stp").write_text("global n probe begin { n = 4 }")
    daemon.config["agents"]["process-tap"]["scripts"] = [str(folder / "tick.stp")]
    assert daemon.reload()
    assert wait_for(lambda: daemon.fetch_all("probe.tick.n", status=None).get("probe.tick.n").values) == {None: 4}
    assert "libbpf" in maps.read_text()

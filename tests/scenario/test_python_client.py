"""Reading from Python: contexts, columns and monitors; and the guide's code."""

import re
import signal
import subprocess

import pytest

from rig.archives import Script
from rig.extending import PYTHON, blocks, run_as_user, run_python, user_environment
from rig.programs import ROOT, run, wait_for

EXAMPLES = ROOT / "docs/examples/python"
MONITOR = '''
import sys
from metricd.monitor import MetricGroupManager, MetricGroupPrinter, visible

class Disks(MetricGroupPrinter):
    """Shows the disks."""
    def add_options(self, parser):
        parser.add_argument("-x", default="")
        parser.add_argument("words", nargs="*")
    def report(self, sample):
        reads = sample["disk.dev.read"]
        print(sample.number, f"{sample.time:%T}{self.options.x}", *(f"{visible(name)}={reads.number(name):g}"
                                                                  for name in reads.instances), *self.options.words)
    def end(self):
        print("end")

sys.exit(MetricGroupManager(["disk.dev.read"], Disks(), optional=["not.there"], interval="10s").run())
'''


@pytest.fixture
def archive(folder):
    """From 22:13:20 UTC, a record every 10 s, with a gap between the fifth and the sixth."""
    script = Script().metric("disk_dev_read", indom="disk").metric("kernel_all_pswitch")
    script.metric("big", semantics="instant").metric("state", "string", "instant", "none")
    script.metric("kernel_all_load", "float", "instant", "none", "load")
    for step in range(7):
        if step == 5:
            script.gap(45)
        disks = {(0, "sda"): 10 * step**2, **({(1, "\x1b[2J"): 20 * step} if step > 2 else {})}
        script.row(10 * step, disk_dev_read=disks, kernel_all_pswitch=50 * step,
                   kernel_all_load={(1, "1 minute"): step / 2}, state=f"s{step}", big=2**64 - 1)
    script.write(folder / "history")
    return folder / "history"


@pytest.fixture
def monitor(folder):
    (folder / "disks.py").write_text(MONITOR)
    return lambda *arguments, **options: run_as_user(PYTHON, folder / "disks.py", *arguments, **options)


def test_a_context_describes_fetches_and_stores(start_daemon):
    daemon = start_daemon(os={})
    run_python("""
        import os, sys, pytest
        from metricd import Error
        from metricd.client import Context, Window
        with Context(sys.argv[1]) as host:
            load = host.describe("kernel.all")["kernel.all.load"]
            assert (load.type, load.semantics, load.units, load.labels["agent"]) == ("float", "instant", "none", "os")
            assert load.help and load.indom and host.span is None
            sample = host.fetch("hinv.ncpu", "kernel.all.load[1]", 'kernel.all.load["15 minute"]', "no.such")
            assert sample["hinv.ncpu"].value == os.cpu_count() and sample.hostname == os.uname().nodename
            assert sample["kernel.all.load"].instances == ["1 minute", "15 minute"]
            assert sample["no.such"].error == "Unknown metric name" and not sample["no.such"].values
            host.store("metricd.control.note", "caf\u00e9")
            assert host.fetch("metricd.control.note")["metricd.control.note"].value == "caf\u00e9"
            with pytest.raises(Error, match="did you mean hinv.ncpu"):
                host.describe("hinv.ncpo")
            with pytest.raises(Error, match="read-only"):
                host.store("hinv.ncpu", 1)
            with pytest.raises(Error, match="a window that ends"):
                host.columns("hinv.ncpu", window=Window())
            unfinished = host.samples("kernel.all.pswitch", window=Window(0.05))
            rate = next(unfinished)["kernel.all.pswitch"]
            assert rate.descriptor.units == "count / sec" and rate.number() >= 0
        for use in (lambda: next(unfinished), host.fetch):
            with pytest.raises(ValueError, match="closed"):
                use()
        with pytest.raises(Error, match="nonexistent"):
            Context("unix:/nonexistent")
        assert Context(local=True).fetch("hinv.ncpu")["hinv.ncpu"].value == os.cpu_count()
        """, daemon.host)


def test_an_archive_in_columns(archive, folder):
    (folder / "derived").write_text("double.load = 2 * kernel.all.load\nbroken = (\n")
    run_python("""
        import sys, pandas, pytest
        from datetime import datetime, timezone
        from metricd.client import Context, Window
        with pytest.warns(RuntimeWarning, match="derived:2"):
            archive = Context(archive=sys.argv[1], derived=[sys.argv[2]])
        at = datetime(2023, 11, 14, 22, 13, 40, tzinfo=timezone.utc)
        assert archive.span[0] < at < archive.span[1]
        assert [metric.value for metric in archive.fetch("big", "state", time=at).values()] == [2**64 - 1, "s2"]

        frame = pandas.DataFrame(archive.columns("disk", "state", "double.load")).set_index("time")
        assert str(frame.index.dtype) == "datetime64[ns, UTC]" and frame.index[1] == at
        assert frame.fillna(-1).to_dict("list") == {
            "disk.dev.read[sda]": [1, 3, 5, 7, -1, -1, 11], "disk.dev.read[\\x1b[2J]": [-1, -1, -1, 2, -1, -1, 2],
            "state": ["s1", "s2", "s3", "s4", -1, "s5", "s6"], "double.load[1 minute]": [1, 2, 3, 4, -1, 5, 6]}
        totals = archive.columns("disk.dev.read[sda]", window=Window(20, 2, start=at), raw=True)
        assert list(totals["disk.dev.read[sda]"]) == [40, 160]
        peaks = archive.columns("disk.dev.read[sda]", window=Window("20s", finish="40s", replay="max"))
        assert list(peaks["disk.dev.read[sda]"])[-2:] == [3, 7]
        """, archive, folder / "derived")


def test_quantiles_are_those_of_the_clients(folder):
    (folder / "h.prom").write_text("# TYPE h histogram\n" + "".join(
        f'h_bucket{{le="{bound}"}} {total}\n' for bound, total in ((1, 0), (2, 30), (4, 30), (8, 96), ("+Inf", 100))))
    (folder / "config").write_text("agents: {openmetrics: {sources: {name: t, path: h.prom}, timeout: 60s}}")
    shown = run("pminfo", f"--local={folder}/config", "-f", "openmetrics.t.h").stdout
    theirs = {int(share) / 100: float(value) for share, value in re.findall(r"p(\d\d)=([\d.]+)", shown)}
    ours = run_python("""
        import sys
        from metricd.client import Context
        histogram = Context(local=sys.argv[1]).fetch("openmetrics.t.h")["openmetrics.t.h"].value
        print(histogram.count, *(histogram.quantile(float(share)) for share in sys.argv[2:]))
        """, folder / "config", *theirs).stdout.split()
    assert len(theirs) > 1 and list(map(float, ours)) == pytest.approx([100, *theirs.values()], rel=1e-2)


def test_a_monitor_takes_windows_zones_and_options_of_its_own(archive, monitor):
    done = monitor("-a", archive)
    assert done.stdout.splitlines() == [
        "0 22:13:30 sda=1", "1 22:13:40 sda=3", "2 22:13:50 sda=5", "3 22:14:00 sda=7 \\x1b[2J=2", "4 22:14:10",
        "5 22:14:20 sda=11 \\x1b[2J=2", "end"]
    done = monitor("-a", archive, "-t", "20s", "-s", 1, "-Z", "-05:30", "-x", "!", "word")
    assert done.stdout == "0 16:43:40! sda=2 word\nend\n"
    assert monitor("-a", archive, "-S", "-10s", "-z").stdout.startswith("0 17:14:20 sda=11")
    done = monitor("-a", archive, "-Z", "Asia/Tokyo", "-S", "@07:13:30", "-T", "10s")
    assert done.stdout == "0 07:13:40 sda=3\nend\n"
    assert monitor("-a", archive, "--records").stderr.endswith("22:14:05: the host was lost\n")


def test_a_monitor_has_the_options_of_the_clients(monitor):
    def options(text):
        return set(re.findall(r"(?<![\w-])(--?[\w?][\w-]*)", " ".join(re.findall(r"^ +(-.*?)(?:  |$)", text, re.M))))

    ours = monitor("--help").stdout
    assert "Shows the disks." in ours and monitor("-V").stdout.startswith("disks.py version ")
    pmstats_own = {"--format", "-l", "--suffix", "-x", "--xcpu", "-P", "--pause"}
    assert {"-h", "--align"} < options(run("pmstat", "--help").stdout) - pmstats_own <= options(ours)


@pytest.mark.parametrize("arguments, text", [
    (["-t", "soon"], '"soon"'), (["-s", "0"], "is not a number of samples"), (["-Z", "Mars/Base"], "Mars/Base"),
    (["--bogus"], "--bogus; see --help"), (["-a", "/nonexistent"], "/nonexistent"), (["-S", "@2030-01-01"], "2030")])
def test_a_monitor_explains_misuse_in_one_line(archive, monitor, arguments, text):
    done = monitor("-a", archive, *arguments, status=1)
    assert done.stderr.startswith("disks.py: ") and done.stderr.count("\n") == 1 and text in done.stderr


def test_a_monitor_finds_its_source(monitor, start_daemon, folder):
    assert "the agents run in this process" in monitor("-t", "0.01", "-s", 1).stderr
    assert monitor("--local", "word", "-t", "0.01", "-s", 1).stdout.endswith(" word\nend\n")
    assert "disk.dev.read: Unknown metric name" in monitor("-h", start_daemon().host, status=1).stderr
    (folder / "hosts").write_text(f"\ufeff{start_daemon(os={}).host} # up\r\nunix:/nonexistent\r\n")
    done = monitor("-H", folder / "hosts", "-t", "0.3", "-s", 3)
    assert done.stdout.endswith("end\n") and done.stdout.count("\n") > 1 and "unix:/nonexistent" in done.stderr


def test_a_monitor_waits_for_its_daemon_and_ends_on_an_interrupt(folder, start_daemon, monitor):
    daemon = start_daemon(os={})
    with (folder / "out").open("w") as out:
        process = subprocess.Popen([PYTHON, folder / "disks.py", "-h", daemon.host, "-t", "0.1"],
                                   stdout=out, stderr=out, env=user_environment(),
                                   preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def last_line():
        return ("\n" + (folder / "out").read_text()).splitlines()[-1]

    try:
        wait_for(lambda: last_line()[:1].isdigit())
        daemon.stop()
        wait_for(lambda: last_line().startswith("disks.py: "))
        daemon.start()
        wait_for(lambda: last_line()[:1].isdigit())
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and last_line() == "end"
    finally:
        process.kill()


def test_the_guide(folder, archive, start_daemon):
    agent, tool, analysis = blocks("python.md", "python")
    trial, runs = blocks("python.md", "sh")
    (folder / "spool.py").write_text(agent)
    (folder / "metric-busy").write_text(tool)
    (folder / "metric-busy").chmod(0o755)
    (folder / "spool.yaml").write_text(blocks("python.md", "yaml")[0])
    daemon = start_daemon(config={"include": folder / "spool.yaml"}, os={})
    wait_for(lambda: daemon.fetch("spool.files", status=None).values)
    assert re.fullmatch(r"spool.files \{'.': \d+\}\n", run_python(agent).stdout)
    env = {"PATH": f"{user_environment()['PATH']}:{folder}", "METRICD_SOCKET": str(daemon.socket)}
    assert "0 errors" in run_as_user("sh", "-ec", trial, cwd=folder, env=env).stdout
    lines = run_as_user("sh", "-ec", runs, cwd=folder, env=env).stdout.splitlines()
    assert re.fullmatch(r"\d\d:\d\d:\d\d +\d+ +\d+\.\d\d", lines[1]) and lines[2].split() == ["07:13:30", "5", "0.50"]
    assert run_python(analysis, cwd=folder).stdout == "3.0 5.0\n"


STATUS = """\
dmcache1: 0 52428800 cache 8 410/837632 512 671/117856 7574 11290 33550 507552 0 600 0 1 writeback 2 x 1
fast:one: 0 2097152 cache 8 27/2048 512 100/400 11 12 13 14 15 16 3 2 metadata2 writethrough 2 x 1 smq 0 rw -
broken: 0 2048 cache Fail
"""


def test_the_dmcache_collector_agrees_with_the_os_agent(folder, machine, start_daemon):
    machine.put("status", STATUS)
    (folder / "dmsetup").write_text(f'#!/bin/sh\ntest "$*" = "status --target=cache" && cat {machine.root}/status\n')
    (folder / "dmsetup").chmod(0o755)
    (folder / "dmcache_agent.py").symlink_to(EXAMPLES / "dmcache_agent.py")
    (folder / "example.yaml").write_text(blocks("python.md", "yaml")[1])
    path = {"PATH": f"{folder}:/usr/bin:/bin"}
    example = start_daemon(config={"include": folder / "example.yaml"}, options={"env": user_environment(**path)})
    built_in = start_daemon(os={"root": machine.root, "dm_status_file": machine.root / "status"})
    wait_for(lambda: example.fetch("dmcache.size", status=None).values)
    ours, theirs = ({name: metric.values for name, metric in daemon.fetch_all("dmcache").items()}
                    for daemon in (example, built_in))
    assert len(ours) == 13 and ours.items() <= theirs.items() and ours["dmcache.cache.used"]["dmcache1"] == 171776
    run("dbpmda", "-k", "timeout: 60s", "-t", "1ms", "check", EXAMPLES / "dmcache_agent.py", env=path)


def test_the_dmcache_monitor_agrees_with_the_built_in_view(folder):
    script, names = Script(), ("dmcache.read_hits", "dmcache.read_misses", "dmcache.write_hits", "dmcache.write_misses")
    sizes = {"dmcache.metadata.used": 1, "dmcache.metadata.total": 8, "dmcache.cache.used": 3, "dmcache.cache.total": 4}
    for name in (*names, "disk.dm.read", *sizes):
        script.add("metric", name, "u64", "instant" if name in sizes else "counter", "count", name[:4], "Help")
    for step in range(3):
        values = {**sizes, "disk.dm.read": step * 7, **{name: step * 12**power for power, name in enumerate(names)}}
        script.add("row", (1_700_000_000 + step) * 10**9, (step + 1) * 10**9, 1,
                   *(field for name, value in values.items()
                     for field in (name, 2, 0, "slow", value, 1, "fast", value * 2)))
    script.write(folder / "history")
    (folder / "metric-caches").symlink_to(EXAMPLES / "dmcache_monitor.py")
    for more in ([], ["-R", 1, "slow"]):
        ours, theirs = (run_as_user("metric", "-a", folder / "history", command, *more,
                                    env={"PATH": f"{user_environment()['PATH']}:{folder}"}).stdout
                        for command in ("caches", "dmcache"))
        assert ours == theirs and "1.73K" in ours


def test_the_examples_are_short():
    lengths = {path.name: len(path.read_text().splitlines())
               for path in (*EXAMPLES.glob("*.py"), EXAMPLES.parent / "c/agent.c")}
    assert lengths["agent.c"] < 40 and lengths["dmcache_agent.py"] < 80 and lengths["dmcache_monitor.py"] < 80

"""pmlogger, against real daemons."""

import json
import os
import signal
import subprocess
import time

import pytest

from rig.archives import Script, records, volumes
from rig.programs import BUILD, environment, json_lines, program, run, wait_for

LOAD = "kernel.all.load"


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(os={})


def dump(archive, *arguments):
    return json_lines(run("pmdumplog", "--format", "json", archive, *arguments, status=None).stdout)


def names(archive):
    return set(run("pminfo", "-a", archive, status=None).stdout.split())


def rows(archive, name=LOAD):
    return sum("gap" not in line for line in dump(archive, name))


def test_with_no_configuration_it_records_the_system_and_its_processes(daemon, folder, watch):
    archive = folder / "new/history"
    logger = watch("pmlogger", "-h", daemon.host, archive)
    wait_for(lambda: {LOAD, "proc.psinfo.rss", "metricd.version"} <= names(archive))
    assert "being written by another program" in run("pmlogger", "-h", daemon.host, archive, status=1).stderr

    wait_for(lambda: daemon.fetch("metricd.logger.last_success").values)
    report = {name: metric.values[str(archive)] for name, metric in daemon.fetch_all("metricd.logger").items()}
    assert report["metricd.logger.pid"] == logger.process.pid and report["metricd.logger.interval"] == 10
    assert report["metricd.logger.drops"] == 0 and report["metricd.logger.age"] < 60
    assert abs(report["metricd.logger.last_success"] - time.time()) < 60
    assert logger.stop() == 0 and logger.stderr == ""
    assert daemon.fetch("metricd.logger.pid").values == {}

    costly = set(run("pminfo", "-h", daemon.host).stdout.split()) - set(daemon.fetch_all())
    assert costly and not costly & names(archive) and "proc.psinfo.environ" not in names(archive)
    assert archive.stat().st_mode & 0o777 == 0o750
    assert run("pminfo", "-tTl", "-a", archive, LOAD).stdout == run("pminfo", "-tTl", "-h", daemon.host, LOAD).stdout


def test_sensitive_metrics_are_recorded_only_when_named_in_full(daemon, folder):
    for name, arguments in [("subtree", ["--all", "proc.psinfo"]), ("glob", ["--all", "proc.psinfo.e*", LOAD]),
                            ("full", ["proc.psinfo.environ"])]:
        run("pmlogger", "-h", daemon.host, "-s", 1, folder / name, *arguments)
        assert names(folder / name) and ("proc.psinfo.environ" in names(folder / name)) == (name == "full")


YAML = """
interval: 100ms
groups:
  - metrics: ['kernel.all.load["5 minute"]', mem.util]
    exclude: [mem.util.cached]
  - {interval: 400ms, metrics: [mem.util.free, kernel.all.pswitch]}
  - {interval: once, metrics: hinv.ncpu}
exclude: mem.util.dirty
keep: {age: 1d, size: 10MB, free: 1%}
"""
PCP = """#pmlogconf 2.0
%define quick "100 msec"
log mandatory off mem.util.cached
%include "more.conf"
log advisory on every %quick { kernel.all.load [ 5 ], mem.util }  # by its id
%ifdef nothing
log on once kernel
%else
log on 0.4 sec { mem.util.free kernel.all.pswitch }
%endif
log mandatory off { mem.util.dirty }
[access]
disallow .* : all;
"""


@pytest.mark.parametrize("text", [YAML, PCP, "\ufeff" + PCP.replace("\n", "\r\n")], ids=["yaml", "pcp", "windows"])
def test_groups(daemon, folder, watch, text):
    (folder / "config").write_text(text)
    (folder / "more.conf").write_text("log mandatory on once { hinv.ncpu }")
    archive = folder / "archive"
    logger = watch("pmlogger", "-h", daemon.host, "-c", folder / "config", archive)
    wait_for(lambda: rows(archive, "kernel.all.pswitch") >= 4)
    assert logger.stop() == 0 and logger.stderr == ""
    assert rows(archive, "mem.util.free") == rows(archive) > 1.5 * rows(archive, "kernel.all.pswitch")
    assert rows(archive, "hinv.ncpu") == 1
    assert list(records(archive, LOAD)[0][1]) == ["5 minute"]
    assert "mem.util.bufmem" in names(archive) and not {"mem.util.cached", "mem.util.dirty"} & names(archive)
    assert {name for name in names(archive) if name.startswith("kernel")} == {LOAD, "kernel.all.pswitch"}


@pytest.mark.parametrize("text, message", [
    ("groups:\n  - metric: mem\n", "config:2: unknown key"),
    ("groups:\n  - {interval: soon, metrics: mem}\n", "config:2:"),
    ("keep:\n  free: 120%\n", "config:2: \"120%\" is not a whole percentage"),
    ("keep: {size: 100}\n", "at least 1MiB"),
    ("\nlog mandatory on 10 { mem }", "config:2: expected a unit such as sec, but found \"{\""),
    ("log mandatory on once { mem", "config:1: expected a metric or } before the end"),
    ("log sometimes", "expected on or off"),
    ('%include "config"', "8 within each other"),
    ("%shell true", "%shell is neither a macro"),
])
def test_mistakes_in_the_configuration(folder, text, message):
    (folder / "config").write_text(text)
    assert message in run("pmlogger", "-c", folder / "config", folder / "archive", status=1).stderr
    assert not (folder / "archive").exists()


def test_checking_warns_of_unknown_metrics(daemon, folder):
    (folder / "config").write_text("log on once {\n kernel.all.lod }")
    with (folder / "config").open() as text:
        done = run("pmlogger", "-C", "-h", daemon.host, stdin=text)
    assert "standard input:2: kernel.all.lod: Unknown metric name; did you mean kernel.all.load?" in done.stderr


def test_it_waits_for_the_daemon_and_outlives_it(daemon, folder, watch):
    archive = folder / "archive"
    (folder / "config").write_text("log on once hinv.ncpu\nlog on 50 msec kernel.all.load")
    daemon.stop()
    logger = watch("pmlogger", "-h", daemon.host, "-c", folder / "config", archive)
    wait_for(lambda: "waiting for it" in logger.stderr)
    daemon.start()
    wait_for(lambda: rows(archive) > 2)
    daemon.kill()
    wait_for(lambda: "gap" in dump(archive)[-1])
    daemon.start()
    wait_for(lambda: rows(archive, "hinv.ncpu") >= 2 and daemon.fetch("metricd.logger.rows").values)
    logger.process.send_signal(signal.SIGHUP)
    wait_for(lambda: volumes(archive))
    wait_for(lambda: rows(archive, "hinv.ncpu") > rows(volumes(archive)[0], "hinv.ncpu") >= 2)
    assert logger.stop() == 0 and "recording again" in logger.stderr
    assert len(dump(archive, "-M")) == 1 and len(volumes(archive)) == 2
    assert rows(volumes(archive)[1], "hinv.ncpu") >= 1


def test_new_metrics_and_instances_are_picked_up(start_daemon, machine, folder, watch):
    disk = "8 {} sd{} 1 0 0 0 0 0 0 0 0 0 0\n".format
    machine.put("proc/diskstats", disk(0, "a"))
    for name in "ab":
        machine.put(f"sys/block/sd{name}/dev", "")
    daemon = start_daemon()
    archive = folder / "archive"
    logger = watch("pmlogger", "-h", daemon.host, "-t", "50ms", archive, "metricd.pid", "disk.dev")
    wait_for(lambda: names(archive) and "disk.dev: Unknown metric name" in logger.stderr)
    daemon.config["agents"] = {"os": {"root": machine.root}}
    assert daemon.reload()
    wait_for(lambda: "disk.dev.read" in names(archive))
    machine.put("proc/diskstats", disk(0, "a") + disk(16, "b"))
    wait_for(lambda: records(archive, "disk.dev.read")[-1][1] == {"sda": 1, "sdb": 1})


def test_a_frozen_host_holds_up_no_other(start_daemon, folder, watch):
    daemons = [start_daemon(os={}) for _ in range(2)]
    (folder / "config").write_text(json.dumps({"hosts": [daemon.host for daemon in daemons] + ["unix:../x"]}))
    logger = watch("pmlogger", "-c", folder / "config", "-t", "50ms", folder / "fleet", LOAD, cwd=folder / "daemon0")
    archives = [folder / "fleet" / daemon.host.replace("/", "%2F") for daemon in daemons]
    wait_for(lambda: all(rows(archive) for archive in archives))
    os.kill(daemons[0].pid, signal.SIGSTOP)
    before = rows(archives[1])
    wait_for(lambda: rows(archives[1]) > before + 20)
    assert logger.stop() == 0
    assert sorted((folder / "fleet").iterdir()) == sorted([*archives, folder / "fleet/unix:..%2Fx"])
    for archive in archives:
        run("pmlogcheck", archive)


def test_kill_9_loses_nothing_that_a_reader_has_seen(daemon, folder, watch):
    archive, seen = folder / "archive", []
    for life in range(4):
        logger = watch("pmlogger", "-h", daemon.host, "-t", "5ms", "-v", 7, archive, LOAD)
        wait_for(lambda: len(dump(archive)) > len(seen) + 10)
        seen = dump(archive)
        logger.stop(signal.SIGKILL)
        assert dump(archive)[:len(seen)] == seen
        seen = dump(archive)
    assert len(dump(archive, "-M")) == 3
    assert daemon.fetch("metricd.logger.pid").values.keys() <= {str(archive)}


def test_limits_and_agents_of_its_own(folder):
    run("pmlogger", "-L", "-t", "20ms", "-s", 6, "-v", 2, folder / "count", LOAD)
    assert rows(folder / "count") == 6 and len(volumes(folder / "count")) == 3
    run("pmlogger", "-L", "-t", "20ms", "-T", "1s", "-r", "-l", folder / "log", folder / "time", LOAD)
    assert "MiB a day" in (folder / "log").read_text()
    run("pmlogger", "-L", "-t", "20ms", "-s", "1KB", folder / "size", LOAD)
    assert 1 < rows(folder / "size") < 200
    assert "-s: \"soon\" is not" in run("pmlogger", "-s", "soon", folder / "x", status=1).stderr


def test_only_programs_that_open_an_archive_load_the_compression_libraries(daemon, folder):
    def loads_zstd(*arguments):
        done = subprocess.run([program("pminfo"), *arguments], env=environment(LD_DEBUG="files"), capture_output=True)
        return b"libzstd" in done.stderr or b"liblzma" in done.stderr

    assert not loads_zstd("-h", daemon.host, LOAD) and loads_zstd("-a", folder)


def slow_disk(delay):
    return {"LD_PRELOAD": str(BUILD / "tests/archives/slow-disk.so"), "DISK_DELAY": str(delay),
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


def test_the_last_sample_before_a_pause_is_synced(daemon, folder, watch):
    logger = watch("pmlogger", "-h", daemon.host, "-t", "1d", "--sync", "2s", folder / "archive", LOAD,
                   env=slow_disk(folder / "none"))
    wait_for(lambda: rows(folder / "archive"))
    logger.until(lambda line: line == f"synced {(folder / 'archive/journal').stat().st_size}")


def test_a_slow_disk_costs_one_gap_and_not_every_other_sample(daemon, folder, watch):
    archive, delay = folder / "archive", folder / "delay"
    (folder / "config").write_text("log on once hinv.ncpu\nlog on 1 msec kernel.all.load")
    delay.write_text("." * 50)
    logger = watch("pmlogger", "-h", daemon.host, "-c", folder / "config", "--sync", 0, archive, env=slow_disk(delay))
    wait_for(lambda: "the disk is too slow" in logger.stderr)
    before = rows(archive)
    wait_for(lambda: rows(archive) > before + 10)
    delay.unlink()
    wait_for(lambda: dump(archive, "-M") and "gap" not in dump(archive, LOAD)[-1])
    assert [line["gap"] for line in dump(archive, "-M")] == ["the disk was too slow"]
    assert logger.stderr.count("the disk is too slow") == 1
    wait_for(lambda: "gap" not in dump(archive, "hinv.ncpu")[-1], "what is recorded once to come again", 20)
    assert logger.stop() == 0
    assert rows(archive, "hinv.ncpu") == 2


def test_it_warns_of_a_folder_that_holds_another_host(daemon, folder):
    Script().metric("n").row(0, n=1).write(folder, env={"ARCHIVE_HOST": "elsewhere"})
    arguments = ["pmlogger", "-h", daemon.host, "-s", 1, folder, LOAD]
    assert f"warning: {folder} was recorded from elsewhere, but this is " in run(*arguments).stderr
    assert run(*arguments).stderr == ""


def test_the_default_socket_has_a_name_in_messages(folder, watch):
    logger = watch("pmlogger", folder / "archive")
    wait_for(lambda: "waiting for it" in logger.stderr)
    assert logger.stderr.startswith("pmlogger: local daemon: ")
    assert run("pminfo", "-h", "unix:", status=1).stderr.startswith("pminfo: local daemon: ")


def test_macros_that_double_are_bounded_in_all(folder):
    (folder / "bomb").write_text("%define a x\n" + "%define a %a%a\n" * 1000 + "log on once kernel\n")
    assert "passes the limit of 16 MiB" in run("pmlogger", "-C", "-c", folder / "bomb", status=1).stderr


def test_a_host_that_refuses_is_reported_while_the_others_go_on(daemon, folder, watch):
    metrics = sorted(daemon.fetch_all("mem", "network"))[:257]  # a daemon allows 256 different intervals
    groups = [{"interval": f"{number + 1}s", "metrics": name} for number, name in enumerate(metrics)]
    (folder / "config").write_text(json.dumps({"groups": groups}))
    logger = watch("pmlogger", "-c", folder / "config", "-h", daemon.host, "-h", f"unix:{folder}/down", folder / "a")
    wait_for(lambda: "different intervals; nothing more is recorded in" in logger.stderr)
    assert logger.process.poll() is None and logger.stop() == 1

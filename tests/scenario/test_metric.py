"""The `metric` command: its summary, dmcache, and top in a real terminal."""

import json
import os
import re
import shlex
import subprocess

import pytest

from rig.programs import assert_no_sanitizer_report, environment, free_port, json_lines, program, run, wait_for


def test_the_summary_shows_agents_loggers_and_rule_engines(start_daemon, puppet, folder, watch):
    (puppet.folder / "refuse").touch()
    daemon = start_daemon(config={"hostname": "slick"}, os={}, p=puppet.config())
    (folder / "rules").write_text('hinv.ncpu < 1 -> print "none";')
    logger = watch("pmlogger", "-h", daemon.host, "-t1", folder / "archive", "hinv")
    watch("pmie", "-h", daemon.host, "-t1", folder / "rules")
    wait_for((folder / "archive/journal").exists)
    watch("pmpush", "-u", f"http://127.0.0.1:{free_port()}/write", folder / "archive",
          env={"METRICD_SOCKET": str(daemon.socket)})

    def summary():
        text = run("metric", "-h", daemon.host).stdout
        return all(words in text for words in ("pmie:", "last wrote", "pmpush:")) and text

    text = wait_for(summary)
    assert text.startswith(f"metricd configuration on slick:\n\n platform: Linux {os.uname().nodename} ")
    for pattern in (rf" hardware: {os.cpu_count()} cpus?, \d+ disks?, .*\d+MB RAM", " timezone: UTC",
                    r"   daemon: Version [\d.]+, 3 agents, \d+ clients, up", r" +os: running, \d+ metrics",
                    r" +p: failed, \d+ metrics \[told to refuse\]",
                    f" pmlogger: .*archive, pid {logger.process.pid}, last wrote", r"     pmie: .*rules, 1 rule",
                    r"   pmpush: .*archive.*127.0.0.1"):
        assert re.search(f"^{pattern}", text, re.M), pattern
    assert {"key": "host", "value": "slick"} in json_lines(run("metric", "-h", daemon.host, "--format", "json").stdout)
    assert "daemon: not running" in run("metric").stdout


def test_a_command_gets_the_options_on_both_sides_of_its_name(start_daemon, folder):
    daemon = start_daemon()
    done = run("metric", "--host", daemon.host, "pmprobe", "-v", "metricd.pid")
    assert done.stdout == f"metricd.pid 1 {daemon.pid}\n"
    (folder / "metric-mine").write_text('#!/bin/sh\necho "$@"\n')
    (folder / "metric-mine").chmod(0o755)
    assert run("metric", "-zt", "2", "mine", "x", env={"PATH": str(folder)}).stdout == "-zt 2 x\n"
    assert 'unknown command "tpo"; did you mean top?' in run("metric", "tpo", status=1).stderr


def test_dmcache(start_daemon, machine, watch):
    def put_counts(hits):
        machine.put("status", "".join(
            f"{name}: 0 52428800 cache 8 410/4100 512 {used}/1000 {hits} {3 * hits} 0 0 0 600 0 1 writeback 2 "
            "migration_threshold 2048 smq 0 rw -\n" for name, used in (("slow", 1000), ("fast", 255))))

    put_counts(0)
    machine.put("sys/block/dm-0/dm/name", "fast\n")
    machine.put("proc/diskstats", "253 0 dm-0 5 0 0 0 5 0 0 0 0 0 0\n")
    host = start_daemon(config={"hostname": "slick"},
                        os={"root": machine.root, "dm_status_file": machine.root / "status"}).host
    lines = run("metric", "--host", host, "dmcache", "-s1", "-t0.1").stdout.splitlines()
    assert lines[0].endswith(" (host slick)") and lines[1:] == [
        "---device--- ---%used--- ---------reads--------- --------writes---------",
        "              meta cache     hit    miss     ops     hit    miss     ops",
        "fast         10.0% 25.5%    0.00    0.00    0.00    0.00    0.00    0.00",
        "slow         10.0%  100%    0.00    0.00       ?    0.00    0.00       ?"]

    table, records = (watch("metric", "-h", host, "dmcache", "-r", "-t0.2", "--format", form, "slow")
                      for form in ("text", "json"))
    table.until(lambda line: line.startswith("slow"))
    assert json.loads(records.line())["read_ratio"] == 0
    put_counts(1000)
    assert re.fullmatch(r"slow +10.0% +100% +[\d.]+K +[\d.]+K +25.0% +0.00 +0.00 +0.0%",
                        table.until(lambda line: "K" in line))
    record = json.loads(records.until(lambda line: json.loads(line)["read_hits"]))
    assert record["read_misses"] == pytest.approx(3 * record["read_hits"])


class Terminal:
    def __init__(self, folder, *command):
        self.socket, self.stderr = folder / "tmux", folder / "stderr"
        script = f"{shlex.join(map(str, command))} 2>{self.stderr}; echo status $?; exec cat"
        self.tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 30, script)

    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-S", self.socket, *map(str, arguments)], check=True, capture_output=True,
                              text=True, env=environment(SHELL="/bin/sh")).stdout

    def shows(self, pattern, *keys):
        """Presses the keys, and waits for the pattern."""
        if keys:
            self.tmux("send-keys", *keys)
        try:
            return wait_for(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.M), pattern)
        finally:
            print(self.tmux("capture-pane", "-p"))


@pytest.fixture
def terminal(folder, request):
    def start(*arguments):
        started = Terminal(folder, program("metric"), *arguments)
        request.addfinalizer(lambda: started.tmux("kill-server"))
        return started

    yield start
    assert_no_sanitizer_report((folder / "stderr").read_text())


def test_top_finds_a_busy_process_and_survives_resizing_and_a_restart(start_daemon, terminal, request):
    busy = subprocess.Popen(["spinner\x1b[2J漢", "-c", "while :; do :; done"], executable="/bin/sh")
    request.addfinalizer(lambda: (busy.kill(), busy.wait()))
    daemon = start_daemon(os={})
    top = terminal("-h", daemon.host, "top", "-t", "0.5")
    top.shows(r"^CPU +\[[| ]{20}\] +[\d.]+%")
    top.shows(rf"COMMAND \(1\)\s+{busy.pid} \S+ +R +[1-9][\d.]+ .* spinner\\x1b\[2J漢",
              "/", "spinner\\", "BSpace", "Enter")
    top.shows(r"MEMORY\*", "m")
    top.tmux("resize-window", "-x", 30, "-y", 5)
    top.shows(r"\A(.*\n){4}q quit")
    top.tmux("resize-window", "-x", 100, "-y", 30)
    daemon.kill()
    top.shows("^No values: ")
    daemon.start()
    top.shows(rf"^ *{busy.pid} ")
    top.shows("^status 0", "q")


def test_top_steps_and_jumps_through_a_recording(shared, terminal):
    archive = shared / "recordings/pcp-pidstat-process-states"
    records = json_lines(run("pmval", "-a", archive, "--records", "--format", "json", "proc.psinfo.rss").stdout)
    top = terminal("top", "-a", archive, "-Z", "UTC", "-o", "memory")
    hour, minute, second = top.shows(r" (\d\d):(\d\d):(\d\d) \+00:00  recorded; step 1m").groups()

    def clock(minutes):
        later = int(hour) * 60 + int(minute) + minutes
        return f"{later // 60 % 24:02}:{later % 60:02}:{second}"

    top.shows(clock(1), "Right")
    top.shows(clock(11), "NPage")
    top.shows(f"{clock(9)} .* step 2m", "+", "Left")
    top.shows(clock(4), "g", "-5m", "Enter")
    top.shows('"soon" is not a time', "g", "soon", "Enter")
    record = records[len(records) // 2]
    largest = max(record["values"], key=lambda value: value["value"])["instance"].split()[0]
    top.shows(rf"{record['time'][11:19]} [\s\S]*COMMAND.*\n +{int(largest)} ", "g", record["time"], "Enter")
    top.shows(rf"{clock(1)} .*\nCPU .* user \d", "Home")
    top.shows("^status 0", "q")


def test_top_prints_pages_with_cgroups_when_not_on_a_terminal(start_daemon, machine):
    machine.put("proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n")
    for name, memory in (("small", 1 << 20), ("large", 3 << 30)):
        machine.put(f"sys/fs/cgroup/{name}/memory.current", f"{memory}\n")
        machine.put(f"sys/fs/cgroup/{name}/cpu.stat", "usage_usec 5\n")
    host = start_daemon(os={"root": machine.root}).host
    lines = run("metric", "top", "-h", host, "-G", "-s1", "-t0.1").stdout.splitlines()
    assert [line.split() for line in lines[-2:]] == [["0.0", "3.0G", "/large"], ["0.0", "1.0M", "/small"]]

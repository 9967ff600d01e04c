"""pmtap with commands and processes of any kind, and pmtap compare."""

import csv
import json
import os
import pty
import re
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rig.pmtap import Results, tap
from rig.programs import PATIENCE, environment, json_lines, program, run, wait_for
from rig.targets import Target

TICK = 1 / os.sysconf("SC_CLK_TCK")
BURN = "import time\nwhile time.process_time() < %s: pass"
MAKEFILE = """all: $(addprefix job,$(shell seq 300)) big
job%:
\t@awk 'BEGIN { for (i = 0; i < 20000; i++) s += i }'
big:
\t@awk 'BEGIN { s = "x"; for (i = 0; i < 26; i++) s = s s }'
"""


@pytest.fixture
def out(folder):
    return folder / "run"


@pytest.fixture
def start(out, request):
    """pmtap, left running, with pipes to its command."""
    def start_pmtap(*arguments, **options):
        pmtap = Target(program("pmtap"), "-o", out, *arguments, marker="=", env=environment(), **options)
        request.addfinalizer(pmtap.kill)
        request.addfinalizer(pmtap.process.stdin.close)
        return pmtap

    return start_pmtap


@pytest.mark.parametrize("command", [
    [sys.executable, "-c", "len(b'x' * (200 << 20))\n" + BURN % 0.7], ["make", "-s", "-j2"]], ids=["one", "build"])
@pytest.mark.parametrize("interval", ["0.02", "1h"])
def test_pmtap_agrees_with_time(folder, out, command, interval):
    (folder / "Makefile").write_text(MAKEFILE)
    results, _ = tap(out, "-t", interval, "--", "/usr/bin/time", "-v", "-o", "time", *command, cwd=folder)
    report = dict(line.strip().rsplit(": ", 1) for line in (folder / "time").read_text().splitlines() if ": " in line)
    # time cuts each figure to hundredths, and its own start is in ours.
    for key, title in ("cpu_user", "User time (seconds)"), ("cpu_system", "System time (seconds)"):
        assert results.summary[key] == pytest.approx(float(report[title]) + 0.005, rel=0.02, abs=TICK)
    assert results.summary["peak_memory"] == int(report["Maximum resident set size (kbytes)"]) * 1024 > 60 << 20
    last = results.last("procstat")
    assert (last["cpu_total"], last["memory_peak"]) == (results.summary["cpu"], results.summary["peak_memory"])
    assert last["faults_minor"] == pytest.approx(int(report["Minor (reclaiming a frame) page faults"]), abs=500)
    assert last["switches_voluntary"] >= int(report["Voluntary context switches"])
    series = [line["cpu_total"] for line in results.lines("procstat") if line["cpu_total"] is not None]
    assert series == sorted(series) and (len(series) > 3 or interval == "1h")


def test_pmtap_writes_flat_lines_and_an_archive_as_it_goes(start, out):
    pmtap, results = start("-t", "0.05", "--tap", "procstat,system", "--tap", "mem.util", "cat"), Results(out)
    wait_for(lambda: len(results.lines("procstat")) > 3, "lines to tail")
    assert pmtap.ask("=through") == "through" and pmtap.finish() == 0
    wait_for(lambda: f"results are in {out}" in pmtap.output, "the summary")

    lines = results.lines("procstat")
    assert results.taps == {"procstat", "system", "mem.util"}
    assert len({tuple(line) for line in lines}) == 1
    assert all(isinstance(value, (int, float, type(None))) for line in lines for value in line.values())
    times = [line["elapsed"] for line in lines]
    assert times[0] == 0 and times == sorted(times) and times[-1] >= results.summary["elapsed"]
    assert (lines[0]["processes_exits"], lines[-1]["processes_exits"], lines[-1]["io_written"]) == (0, 1, 9)
    assert 0 < results.last("mem.util")["available"] < results.last("system")["mem_physmem"] > 1 << 26
    assert subprocess.check_output(["jq", ".threads", out / "procstat.jsonl"]).startswith(b"1\n")

    replayed = json_lines(run("pmval", "-a", out, "--records", "-r", "--format", "json", "tap.memory.rss").stdout)
    assert [line["values"][0]["value"] * 1024 for line in replayed] == [line["memory_rss"] for line in lines]
    assert "alive" in run("pmie", "-a", out, "-t", "0.05", input='some_inst tap.threads > 0 -> print "alive";').stdout


def test_pmtap_leaves_the_command_its_words_files_and_signal_settings(out):
    def ignore():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    command = ["grep", "-h", "-e", "^Sig[BI]", "-e", "-o", "/proc/self/status", "-"]
    plain = subprocess.run(command, input="-o\n", capture_output=True, text=True, preexec_fn=ignore)
    _, done = tap(out, "-q", *command, input="-o\n", preexec_fn=ignore)
    assert (done.stdout, done.stderr) == (plain.stdout, "") and plain.stdout.count("\n") == 3
    assert tap(out / "fds", "ls", "/proc/self/fd")[1].stdout.split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize("script, status, said", [("exit 7", 7, "exited with 7"), ("kill -KILL $$", 137, "signal 9")])
def test_pmtap_exits_with_the_status_of_the_command(out, script, status, said):
    results, done = tap(out, "--", "sh", "-c", script, status=status)
    assert results.summary["status"] == status and said in done.stderr and done.stdout == ""


COUNT_SIGNALS = """
import os, signal, sys
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("=ready", os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGTERM: print(f"={number.name}", flush=True)
sys.exit(3)
"""


def test_pmtap_passes_signals_on(start):
    pmtap = start(sys.executable, "-c", COUNT_SIGNALS)
    pmtap.answer()
    for number in signal.SIGUSR1, signal.SIGINT:
        pmtap.process.send_signal(number)
        assert pmtap.answer() == number.name
    pmtap.process.terminate()
    assert pmtap.process.wait(PATIENCE) == 3


def test_a_signal_for_the_process_group_reaches_the_command_once(start):
    # These signals queue, and the lower one is taken first, by pmtap and by the command.
    pmtap = start(sys.executable, "-c", """if True:
        import signal
        wanted = {signal.SIGRTMIN, signal.SIGRTMAX}
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        print("=ready", flush=True)
        for _ in range(3):
            count = 0
            while signal.sigwait(wanted) == signal.SIGRTMIN: count += 1
            print(f"={count}", flush=True)""", start_new_session=True)
    pmtap.answer()
    for send in os.killpg, os.kill, os.killpg:
        send(pmtap.process.pid, signal.SIGRTMIN)
        pmtap.process.send_signal(signal.SIGRTMAX)
        assert pmtap.answer() == "1"
    assert pmtap.process.wait(PATIENCE) == 0


def test_pmtap_leaves_the_terminal_to_the_command(out):
    ours, theirs = pty.openpty()
    pmtap = subprocess.Popen(["setsid", "-c", program("pmtap"), "-o", out, sys.executable, "-c", COUNT_SIGNALS],
                             stdin=theirs, stdout=theirs, stderr=theirs, env=environment())
    screen = b""

    def shows(text):
        nonlocal screen
        while text not in screen:
            assert select.select([ours], [], [], PATIENCE)[0], screen
            screen += os.read(ours, 4096)

    try:
        shows(b"=ready True")
        os.write(ours, b"\x03")
        shows(b"=SIGINT")
        pmtap.terminate()
        shows(b"exited with 3")
        assert pmtap.wait(PATIENCE) == 3 and screen.count(b"=SIGINT") == 1
    finally:
        os.close(ours)
        os.close(theirs)
        pmtap.kill()


def test_pmtap_counts_a_server_that_detaches(out):
    # cat waits for the pipe to close, and so for the orphan, which no sample ever sees with its parent.
    results, _ = tap(out, "-t", "1h", "sh", "-c", '(setsid "$0" -c "$1" &) | cat', sys.executable, BURN % 0.5)
    assert 0.5 - 2 * TICK <= results.summary["cpu"] < 0.8


def test_a_server_that_one_run_leaves_behind_does_not_count_for_the_next(out, folder):
    server = BURN % 0.5 + "\nimport os\nprint(os.getpid(), flush=True)\ntime.sleep(60)"
    script = 'if [ -e pid ]; then kill "$(cat pid)"; fi; ("$0" -c "$1" 2>&1 &) | head -n 1 > pid'
    tap(out, "--repeat", 2, "sh", "-c", script, sys.executable, server, cwd=folder)
    os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
    for number in "12":
        assert 0.5 - 4 * TICK <= Results(out / number).summary["cpu"] < 0.8


def test_pmtap_killed_leaves_the_command_running_and_the_lines_whole(start, out):
    pmtap, results = start("-t", "0.01", "--tap", "procstat,system", "cat"), Results(out)
    wait_for(lambda: len(results.lines("procstat")) > 30, "some lines")
    pmtap.kill()
    assert pmtap.ask("=still here") == "still here"
    for path in out.glob("*.jsonl"):
        assert path.read_text().endswith("}\n") and len(json_lines(path.read_text())) >= 30
    assert len(run("pmval", "-a", out, "--records", "--format", "json", "tap.threads").stdout.splitlines()) >= 30
    assert "has not finished" in run("pmtap", "compare", out, out, status=1).stderr


def test_pmtap_that_cannot_write_lets_the_command_finish(start, out):
    pmtap = start("-t", "0.01", "--tap", "procstat", "cat",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)))
    wait_for(lambda: "File too large" in pmtap.output, "the complaint")
    assert pmtap.ask("=still here") == "still here" and pmtap.finish() == 1
    assert (out / "procstat.jsonl").read_text().endswith("}\n")


def test_pmtap_attaches_until_the_process_ends(start, out, request):
    process, results = Target(sys.executable, "-c", BURN % 0.4 + "\nprint(flush=True); input()"), Results(out)
    request.addfinalizer(process.kill)
    process.answer()
    assert len(tap(out.with_name("three"), "-p", process.pid, "-t", "0.01", "-s", 3)[0].lines("procstat")) == 3
    assert tap(out.with_name("brief"), "-p", process.pid, "-T", "0.2")[0].summary["elapsed"] >= 0.2
    pmtap = start("-p", process.pid, "-t", "1h")
    wait_for(lambda: results.lines("procstat"), "the first line")
    process.kill()
    assert pmtap.process.wait(PATIENCE) == 0 and results.taps == {"procstat"}
    first, last = results.lines("procstat")
    assert (first["processes_count"], last["processes_count"]) == (1, 0)
    assert first["cpu_total"] >= 0.4 - 2 * TICK and results.summary["cpu"] < 0.1, "the summary is of our time alone"


def test_pmtap_stops_watching_at_a_signal_and_keeps_it_from_the_process(start, out, request):
    process = Target("cat")
    request.addfinalizer(process.kill)
    pmtap = start("-p", process.pid, "-t", "1h")
    wait_for(lambda: Results(out).lines("procstat"), "the first line")
    pmtap.process.send_signal(signal.SIGINT)
    assert pmtap.process.wait(PATIENCE) == 0 and process.ask("hello") == "hello"
    assert len(Results(out).lines("procstat")) == 2 and Results(out).summary["finished"]


def test_pmtap_never_overwrites(folder, out):
    tap(out, "true")
    before = {path: path.read_bytes() for path in out.iterdir()}
    for more in [], ["--repeat", 2], ["--format", "csv"]:
        assert "never overwritten" in tap(out, *more, "touch", folder / "ran", status=1)[1].stderr
    assert {path: path.read_bytes() for path in out.iterdir()} == before and not (folder / "ran").exists()
    for _ in range(3):
        run("pmtap", "true", cwd=folder)
    assert len(list(folder.glob("pmtap-true-*/run.json"))) == 3


@pytest.mark.parametrize("arguments, status, complaint", [
    (["--", "no-such-program"], 127, "cannot run no-such-program: command not found"),
    (["--", "/etc/passwd"], 126, "cannot run /etc/passwd: Permission denied"),
    (["-p", 2**31 - 1], 1, f"there is no process {2**31 - 1}"),
    (["-o", "/dev/null/run", "true"], 1, "cannot make the folder /dev/null/run: Not a directory"),
    (["--tap", "gcstats", "true"], 1, "did you mean gcstat?"),
    (["--tap", "mem.util.availble", "true"], 1, "did you mean mem.util.available?"),
    (["--tap", "../x={}", "true"], 1, '"../x" cannot name a tap'),
    (["--tap", "mnesia", "true"], 1, "tap mnesia needs --node"),
    (["--node", "a@localhost", "--cookie-file", "absent"], 1, "cannot read the cookie file absent"),
    (["-t", "0", "true"], 1, "is not from 1ms"),
    ([], 1, "it needs a command"),
])
def test_pmtap_says_what_is_wrong_and_leaves_nothing(folder, arguments, status, complaint):
    stderr = run("pmtap", *arguments, status=status, cwd=folder).stderr
    assert complaint in stderr and stderr.count("\n") == 1 and not list(folder.iterdir())


def test_pmtap_names_a_missing_interpreter(folder, out):
    (folder / "script").write_text("#!/no/such/shell\n")
    (folder / "script").chmod(0o755)
    assert "its interpreter is missing" in tap(out, folder / "script", status=127)[1].stderr


def test_pmtap_without_permission(as_root, folder, out, request):
    def unprivileged(*arguments):
        return subprocess.run(["setpriv", "--bounding-set=-all", program("pmtap"), *map(str, arguments)],
                              capture_output=True, text=True, env=environment(), timeout=PATIENCE)

    (folder / "locked").mkdir(0o555)
    refused = unprivileged("-o", folder / "locked", "touch", folder / "ran")
    assert refused.returncode == 1 and not (folder / "ran").exists()
    assert refused.stderr == f"pmtap: cannot write to the folder {folder}/locked: Permission denied\n"

    process = Target("cat", user=12345)
    request.addfinalizer(process.kill)
    process.ask("started")
    done = unprivileged("-o", out, "-p", process.pid, "-s", 3, "-t", "0.01")
    assert done.returncode == 0 and done.stderr.count("pmtap: tap procstat: no permission to read the I/O") == 1
    assert Results(out).last("procstat")["io_read"] is None and Results(out).last("procstat")["memory_rss"] > 0


def test_pmtap_gives_one_table(out):
    results, _ = tap(out, "--format", "csv", "-t", "0.02", "--tap", "procstat,gcstat,kernel.uname.sysname",
                     "ruby", "-e", "Process.wait(fork { 3.times { GC.start } })")
    header, *rows = csv.reader((out / "samples.csv").open())
    table = [dict(zip(header, row, strict=True)) for row in rows]
    assert results.taps == set() and header[:3] == ["elapsed", "timestamp", "pid"]
    assert (table[0]["gcstat.count"], table[0]["kernel.uname.sysname.sysname"]) == ("", "Linux")
    assert len({row["pid"] for row in table if row["gcstat.count"]}) == 2
    assert float([row for row in table if row["procstat.threads"]][-1]["procstat.cpu_total"]) == results.summary["cpu"]


def test_pmtap_repeats_and_compares(folder):
    for name, size in ("small", 20), ("large", 100):
        tap(folder / name, "--repeat", 3, sys.executable, "-c", f"len(b'x' * ({size} << 20))")
    peaks = [sorted(Results(folder / name / n).summary["peak_memory"] for n in "123") for name in ("small", "large")]
    compared = {line["figure"]: line for line in
                json_lines(run("pmtap", "compare", "--format", "json", "small", "large", cwd=folder).stdout)}
    memory = compared["peak_memory"]
    assert [[memory[side + end] for end in ("_min", "", "_max")] for side in "ab"] == peaks
    assert peaks[1][1] - peaks[0][1] == pytest.approx(80 << 20, rel=0.02) and "allocations" not in compared
    failed = run("pmtap", "compare", "--threshold", "peak_memory=50%", "small", "large", cwd=folder, status=1)
    assert "small (3 runs)" in failed.stdout and "peak_memory grew" in failed.stderr
    run("pmtap", "compare", "--threshold", "peak_memory=0", "large", "small", cwd=folder)

    tap(folder / "failing", "--repeat", 3, "false", status=1)
    assert [path.name for path in (folder / "failing").iterdir()] == ["1"]


def write_runs(folder: Path, *runs):
    for number, figures in enumerate(runs, 1):
        (folder / str(number)).mkdir(parents=True)
        (folder / f"{number}/run.json").write_text(json.dumps({"finished": True, "status": 0, **figures}))


def test_pmtap_compare_shows_medians_changes_and_the_spread(folder):
    write_runs(folder / "a", *({"elapsed": time, "allocations": 1000000, "collections": 0} for time in (2, 9, 1)))
    write_runs(folder / "b", {"elapsed": 3, "allocations": 900000, "collections": 4, "cpu": 1})

    def compare(*arguments, status=0):
        return run("pmtap", "compare", *arguments, "a", "b/1", cwd=folder, status=status)

    assert [re.split(r" {2,}", line.strip()) for line in compare().stdout.splitlines()] == [
        ["a (3 runs)", "b/1", "change"],
        ["time", "2.000 s (1.000 to 9.000)", "3.000 s", "+50.0%", "within the spread"],
        ["CPU", "-", "1.000 s", "-"],
        ["allocations", "1,000,000 (1,000,000 to 1,000,000)", "900,000", "-10.0%"],
        ["collections", "0 (0 to 0)", "4", "from 0"]]
    assert compare("--format", "csv").stdout.splitlines()[1] == "elapsed,2,1,9,3,3,3,50,false"
    compare("--threshold", "elapsed=50")
    assert "elapsed grew from 2.000 s to 3.000 s" in compare("--threshold", "elapsed=49.9", status=1).stderr
    assert compare("--threshold", "1000", status=1).stderr == (
        "pmtap compare: a has no figure for cpu\n"
        "pmtap compare: collections grew from 0 to 4, which is more than 1000%\n")
    assert '"speed" is not one of' in compare("--threshold", "speed=1", status=1).stderr


@pytest.mark.parametrize("text, complaint", [
    ('\ufeff{"finished": true,\r\n"elapsed": 1}', None),
    ('{"finished": true, "elapsed": 1, "status": 2}', "exited with 2"),
    ('{"finished": true, "elapsed": "soon"}', '"elapsed" is not a number'),
    ('{"finished": tr', "not the summary of a run"),
    (None, "is not a run of pmtap"),
])
def test_pmtap_compare_passes_only_sound_runs(folder, text, complaint):
    if text:
        (folder / "run.json").write_text(text)
    done = run("pmtap", "compare", "--threshold", "5", folder, folder, status=1 if complaint else 0)
    assert complaint in done.stderr if complaint else done.stderr == ""

"""What the clients show of a recording: which moment, its date, and the processes that did not last."""

import os
import re
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from rig.archives import Script, hourly, records, replay, values_of
from rig.programs import json_lines, run, wait_for

CLOCK = r"\d\d:\d\d:\d\d"


def test_a_page_of_top_has_the_time_that_was_asked_for(folder):
    script = Script().metric("proc_psinfo_utime", units="millisec", indom="proc")
    script.metric("proc_psinfo_stime", units="millisec", indom="proc")
    for minute in range(10):  # in minute n, it uses n percent
        used = {(7, "000007 work"): 600 * sum(range(minute + 1))}
        script.row(60 * minute + 0.001, proc_psinfo_utime=used, proc_psinfo_stime={(7, "000007 work"): 0})
    script.write(folder / "a")
    start = datetime.fromisoformat(json_lines(run("pmdumplog", "-l", "--format=json", folder / "a").stdout)[0]["first"])

    for option, asked, shown in ("-O", 5, 5), ("-S", 2, 2), ("-O", 1, 1), ("-O", 9, 9), ("-O", 0, 1):
        moment = f"@{start + timedelta(minutes=asked):%FT%T}"
        done = run("metric", "top", "-b", "-s1", "-a", folder / "a", option, moment)
        assert f"{start + timedelta(minutes=shown):%F %T}" in done.stdout.splitlines()[0]
        assert re.search(rf"^ +7 \? +\? +{shown}\.0 .* work$", done.stdout, re.M) and done.stderr == ""


@pytest.mark.parametrize("command, dated", [
    ("pmval -t1h -s1 -a {} n", rf"^\w{{3}} \w{{3}} +\d+ {CLOCK}\.000 \d{{4}} "),
    ("pmrep -p -t1h -s1 -a {} n", rf"^\d{{4}}-\d\d-\d\d {CLOCK} "),
    ("pmdumplog -T1h {}", rf"^\w{{3}} \w{{3}} +\d+ {CLOCK}\.000000 \d{{4}} 1 metric"),
    ("pmlogsummary -T3h -mi {}", rf"'\w{{3}} \w{{3}} +\d+ {CLOCK}\.000 \d{{4}}'")])
def test_times_have_dates_in_a_recording_of_several_days(command, dated, folder):
    for hours in 20, 50:
        hourly(range(hours)).write(folder / str(hours))
        text = run(*command.format(folder / str(hours)).split()).stdout
        assert re.search(CLOCK, text) and bool(re.search(dated, text, re.M)) == (hours > 24)


def record_a_short_life(host, archive, watch):
    """Returns its instance name, the milliseconds that it used, and a step that begins before it and ends after it.
    Returns None if the machine was so busy that the daemon withheld its counters or began them afresh."""
    logger = watch("pmlogger", "-h", host, "-t1", archive, "proc.psinfo", "proc.id.uid_nm", "proc.io")

    def recorded(name="proc.psinfo.rss"):
        done = run("pmdumplog", "--format=json", archive, name, status=None)
        return [values_of(line) or {} for line in json_lines(done.stdout) if "gap" not in line]

    wait_for(recorded)
    spin = "import sys, time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\nsys.stdin.read()"
    with subprocess.Popen(["short-lived", "-c", spin], executable=sys.executable, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as child:
        name = f"{child.pid:06} short-lived"
        child.stdout.readline()
        seen = len(recorded())
        wait_for(lambda: len(recorded()) >= seen + 2)
    wait_for(lambda: all(name not in record for record in recorded()[-2:]))
    assert logger.stop() == 0

    rates = replay(archive, "--records", "-i", os.getpid(), "proc.psinfo.utime")
    times = [time for time, value in records(archive, "proc.psinfo.rss") if value != "gap"]
    if not all(value for time, value in rates if times[0] < time <= times[-1]):
        return None
    used = sum(max(record.get(name, 0) for record in recorded(f"proc.psinfo.{part}")) for part in ("utime", "stime"))
    return name, used, round(times[-1] - times[0] - 0.5, 3)


def test_a_process_that_lived_within_one_step_shows_what_it_did(start_daemon, folder, watch):
    host = start_daemon(os={}).host
    for attempt in range(5):
        archive = folder / f"archive{attempt}"
        if life := record_a_short_life(host, archive, watch):
            break
    name, used, step = life
    expected = pytest.approx(used / 10 / step, rel=0.05)
    assert used >= 180

    page = run("metric", "top", "-b", "-s1", "-n1000", "-a", archive, "-t", step).stdout
    row = re.search(rf"^ *{int(name.split()[0])} .* short-lived$", page, re.M).group().split()
    assert float(row[3]) == expected and row[5] != "?"
    report = json_lines(run("pmrep", "-s1", "-ojson", "-a", archive, "-t", step, ":pidstat").stdout)
    [cpu] = [line for line in report if line["label"] == "%CPU"]
    assert {value["instance"]: value["value"] for value in cpu["values"]}[name] == expected
    table = run("pmval", "-s1", "-f3", "-a", archive, "-t", step, "-i", "short-lived", "proc.psinfo.minflt").stdout
    assert re.search(rf"{name}\n{CLOCK}\.\d+ +[1-9]\d+\.", table)


def test_pmdumplog_lists_each_instance_once_when_domains_share_a_name(folder):
    script = Script().metric("a_n", indom="thing").metric("a_m", indom="thing").metric("b_n", indom="thing")
    for second, name in enumerate(["apple"] * 3 + ["pear"] * 3 + ["apple"] * 3):
        script.row(second, a_n={(1, name): 1}, a_m={(1, name): 1}, b_n={(1, "bolt"): 1, (2, "nut"): 1})
    script.write(folder / "a")
    listed = json_lines(run("pmdumplog", "-i", "--format=json", folder / "a").stdout)
    assert [line["instance"] for line in listed] == ["apple", "bolt", "nut", "pear", "apple"]


def test_what_zfs_can_give_back_is_not_in_use(machine, start_daemon):
    machine.put("proc/meminfo", "MemTotal: 1024000 kB\nMemFree: 102400 kB\nMemAvailable: 204800 kB\n")
    machine.put("proc/spl/kstat/zfs/arcstats",
                f"13 1 0x01 123 33456 2345 6789\nname type data\nsize 4 {600 << 20}\nc_min 4 {100 << 20}\n")
    host = start_daemon(os={"root": machine.root}).host
    assert "30.0%  300M of 1.0G" in run("metric", "top", "-h", host, "-s1", "-t0.1").stdout
    report = json_lines(run("pmrep", "-h", host, "-s1", "-ojson", ":free").stdout)
    figures = {line["label"]: line["values"][0]["value"] for line in report if line["values"]}
    assert (figures["used"], figures["available"]) == (300, 700)

"""pmlogsummary, pmdumplog, pmlogextract and pmlogcheck."""

import csv
import io
import os
import pty
import random
import subprocess
import time

import pytest

from rig.archives import Failure, Script, records, replay, volumes
from rig.programs import environment, json_lines, program, run

A, B = (1, "a"), (2, "b")


def kinds():
    script = Script().metric("c").metric("g", "double", "instant", "Kbyte").metric("d", "u32", "discrete", "none")
    return script.metric("busy", units="millisec", indom="cpu").metric("s", "string", "instant", "none", "cpu")


def summary(archive, *arguments):
    lines = json_lines(run("pmlogsummary", "--format", "json", archive, *arguments).stdout)
    return {(line["name"], line["instance"]): line for line in lines}


def test_summary_columns(folder):
    script = kinds().row(0, c=0, g=1, d=4, busy={A: 0, B: 0}, s={A: "x"}).row(10, c=100, g=5, busy={A: 5000, B: 0})
    script.row(40, c=130, g="nan").row(50, c=20, g=3).gap(50.001).row(90, c=1000, g=100).row(100, c=1040, g=0)
    script.write(folder)
    assert run("pmlogsummary", "-HbmiMIy", folder).stdout.splitlines() == [
        "metric stochastic_average time_average minimum minimum_time maximum maximum_time count units",
        '*busy ["a"] 0.500 0.500 0.500 22:13:30.000 0.500 22:13:30.000 1 none',
        '*busy ["b"] 0.000 0.000 0.000 22:13:30.000 0.000 22:13:30.000 1 none',
        "c  5.000 3.400 1.000 22:14:00.000 10.000 22:13:30.000 3 count / sec",
        "d  4.000 4.000 4.000 22:13:20.000 4.000 22:13:20.000 1 none",
        "g  21.800 23.200 0.000 22:15:00.000 100.000 22:14:50.000 5 Kbyte",
    ]
    assert run("pmlogsummary", "-s", folder, "c").stdout == "c  170.000 count\n"
    assert run("pmlogsummary", "-FH", "-B", 2, "-p", 0, folder, "g", "busy[a]").stdout.splitlines()[:2] == [
        "metric,instance,time_average,bins,units", "g,,23,[<=50],4,[<=100],1,Kbyte"]
    assert summary(folder, "-y", "-S", 5, "-T", 40, "c")["c", None]["time_average"] == 1
    done = run("pmlogsummary", folder, "c", "bussy", status=1)
    assert "did you mean busy?" in done.stderr and done.stdout.startswith("c ")


def test_percentiles_are_exact_for_few_values_and_close_for_many(folder):
    chance = random.Random(1)
    reals = [chance.lognormvariate(0, 2) for _ in range(20000)]
    script = kinds()
    for second, real in enumerate(reals):
        script.row(second, g=real, d=second % 100 + 1)
    script.write(folder)
    lines = summary(folder, "-P", "50,99.9,100")
    assert [lines["d", None][key] for key in ("p50", "p99.9", "p100")] == [50, 100, 100]
    reals.sort()
    assert [lines["g", None][key] for key in ("p50", "p99.9")] == pytest.approx([reals[9999], reals[19979]], rel=0.01)
    assert lines["g", None]["p100"] == reals[-1]


def test_summary_follows_an_instance_through_renaming_and_restarts(folder):
    script = kinds().row(0, busy={A: 0}).row(1, busy={(1, "z"): 100})
    script.row(2, busy={(1, "other"): 0, (5, "z"): 9000}, epoch=2).row(3, busy={(5, "z"): 9300}, epoch=2).write(folder)
    lines = summary(folder, "-y")
    assert (lines["busy", "z"]["time_average"], lines["busy", "z"]["count"]) == (pytest.approx(0.2), 2)
    assert lines["busy", "other"]["count"] == 0 and len(lines) == 2


def test_dump_in_every_format(folder):
    nasty = (2, '=1+"\x1b[2J')
    kinds().row(0, c=2**64 - 1, s={A: "x", nasty: "y"}).gap(0.001).row(5, c=Failure(), s={}).write(folder)
    assert run("pmdumplog", folder).stdout.splitlines() == [
        "", "22:13:20.000000 2 metrics", "    c: value 18446744073709551615", "    s:",
        '        inst [1 or "a"] value "x"', '        inst [2 or "=1+"\\x1b[2J"] value "y"',
        "", "22:13:20.001000  <mark> the host was lost",
        "", "22:13:25.000000 2 metrics", "    c: it broke", "    s: No values returned!"]
    table = list(csv.reader(io.StringIO(run("pmdumplog", "--format", "csv", folder).stdout)))
    assert [row[1:] for row in table[3:]] == [["s", "'=1+\"\\x1b[2J", "y", ""], ["", "", "", "the host was lost"],
                                              ["c", "", "", "it broke"]]
    assert records(folder, "c", "-r") == [(5, None), (0.001, "gap"), (0, 2**64 - 1)]
    assert records(folder, "s[a]", "-T", 0) == [(0, {"a": "x"})]
    assert run("pmdumplog", "-Mx", folder).stdout.strip().startswith("Tue Nov 14 22:13:20.001000 2023  <mark>")
    everything = run("pmdumplog", "-az", folder).stdout
    for part in ["from host testhost", "commencing Tue Nov 14 17:13:20.000000 2023", "timezone: America/New_York",
                 "Semantics: counter  Units: count", '{"site":"lab"}', "c [All about c]", '   1 or "a"', "3 rows"]:
        assert part in everything


def seconds(first, last, step=1):
    script = kinds().row(first, d=4)
    for second in range(first, last, step):
        script.row(second, c=second * 3, busy={A: second, B: 2 * second})
    return script


def test_a_metric_that_is_twice_in_a_sample_is_written_once(folder):
    script = kinds().row(0, busy={A: 1, (3, "c"): 3}).row(0, busy={A: 1, B: 2})
    second = script.lines.pop().split("\t", 4)[4]
    script.lines[-1] = script.lines[-1].rstrip("\n") + "\t" + second
    script.write(folder)
    assert records(folder, "busy") == [(0, {"a": 1, "b": 2, "c": 3})]


def test_extract_cuts_and_filters(folder):
    seconds(0, 100).write(folder / "in")
    (folder / "list").write_text('# what to keep\r\nd\r\nbusy [ "b",\r\n nothing ]\r\n')
    assert 'no instance "nothing"' in run("pmlogextract", "-c", folder / "list", folder / "in", folder / "out",
                                          status=1).stderr
    (folder / "list").write_text('# what to keep\r\nd\r\nbusy [\r\n "b" ]\r\n')
    assert run("pmlogextract", "-S", 10, "-T", 2, "-c", folder / "list", folder / "in", folder / "out").stdout == ""
    assert records(folder / "out", "busy") == [(10, {"b": 20}), (11, {"b": 22}), (12, {"b": 24})]
    assert replay(folder / "out", "-O", "-0", "d") == [(12, 4)]
    assert run("pminfo", "-ta", folder / "out").stdout == "busy [All about busy]\nd [All about d]\n"

    run("pmlogextract", "--metric", "c", "-s", 2, folder / "in", folder / "two")
    assert records(folder / "two", "c") == [(0, 0), (1, 3)]
    assert "already holds an archive" in run("pmlogextract", folder / "in", folder / "two", status=1).stderr
    assert "Unknown metric" in run("pmlogextract", "--metric", "x", folder / "in", folder / "no", status=1).stderr
    assert records(folder / "two", "c") == [(0, 0), (1, 3)] and not (folder / "no").exists()


def test_extract_merges(folder):
    seconds(0, 5).write(folder / "first")
    seconds(2, 8).write(folder / "overlap")
    seconds(20, 22).write(folder / "later")
    kinds().row(0.5, g=1).row(1.5, g=2).gap(1.6).row(3.5, g=3).write(folder / "beside")
    run("pmlogextract", *(folder / name for name in ("later", "overlap", "beside", "first", "out")))
    assert records(folder / "out", "c") == [*((n, 3 * n) for n in range(8)), (7.001, "gap"), (20, 60), (21, 63)]
    assert replay(folder / "out", "g")[:4] == [(0.5, 1), (1.5, 2), (2.5, None), (3.5, 3)]

    seconds(0, 5).write(folder / "elsewhere", env={"ARCHIVE_HOST": "other"})
    assert "is from other" in run("pmlogextract", folder / "first", folder / "elsewhere", folder / "x", status=1).stderr


def test_extract_thins_out_and_keeps_the_rates(folder):
    seconds(0, 200).gap(199.001).row(300, c=0).row(301, c=3).write(folder / "in")
    run("pmlogextract", "-t", "1m", folder / "in", folder / "out")
    assert [time for time, _ in records(folder / "out", "c")] == [0, 40, 100, 160, 199, 199.001, 300, 301]
    assert summary(folder / "out")["c", None]["time_average"] == pytest.approx(3)


def test_a_single_volume_and_a_folder_of_hosts(folder):
    seconds(0, 3).write(folder / "web1")
    assert records(volumes(folder / "web1")[0], "c") == [(0, 0), (1, 3), (2, 6)]
    assert f"such as {folder}/web1" in run("pmlogcheck", folder, status=1).stderr
    Script().write(folder / "empty")
    assert "0 rows" in run("pmlogcheck", folder / "empty").stdout
    assert "holds no samples" in run("pmlogsummary", folder / "empty", status=1).stderr


def test_a_long_job_shows_progress_on_a_terminal(folder):
    seconds(0, 3000).write(folder)
    ours, theirs = pty.openpty()
    with subprocess.Popen([program("pmdumplog"), folder], stdout=subprocess.PIPE, stderr=theirs,
                          env=environment()) as dump:
        os.close(theirs)
        dump.stdout.read(10000)
        time.sleep(0.6)  # it is held up by the pipe for longer than it keeps quiet
        dump.stdout.read()
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    assert "\rpmdumplog: " in shown and "%  2023-11-14 2" in shown and shown.endswith("\r\x1b[K")


def test_summary_says_what_it_leaves_out(folder):
    script = Script().metric("a_c").metric("a_s", "string", "discrete", "none")
    script.row(0, a_c=1, a_s="x").row(1, a_c=2, a_s="x").write(folder)
    done = run("pmlogsummary", folder)
    assert done.stdout.split()[0] == "a.c" and done.stderr == ""
    assert "a.s is text, and is left out" in run("pmlogsummary", folder, "a.s").stderr


def test_summary_of_histograms(folder):
    script = Script().metric("h", "histogram", units="sec", indom="tier").metric("now", "histogram", "instant")
    script.row(0, h={A: "50 1 5 2 5 4 5", B: "0 1 0"}, now="3 2 2")
    script.row(1, h={A: "54 1 11 2 5 4 5", B: "0 1 0"}, now="1 2 1").row(2, h={A: "60 1 11 2 7 4 6", B: "0 1 0"})
    script.gap(3).row(4, h={A: "900 1 99 2 99 4 99"})  # what came in the gap is not known to lie in the window
    script.row(5, epoch=2, h={A: "0 1 0 8 0"}).row(6, epoch=2, h={A: "10 1 0 8 1"}).write(folder)
    lines = summary(folder, "-bmMIy", "-P", "30,70,100", "-B", 2)
    wanted = {"time_average": 2, "stochastic_average": 2, "count": 10, "minimum": 0, "maximum": 8, "p30": 0.5,
              "p70": 1.5, "p100": 8, "bin1_count": 9, "bin2_count": 1, "units": "sec"}
    assert {key: lines["h", "a"][key] for key in wanted} == wanted
    assert lines["h", "a"]["maximum_time"].startswith("2023-11-14T22:13:26")
    assert (lines["h", "b"]["count"], lines["h", "b"]["p70"], lines["now", None]["count"]) == (0, None, 3)
    assert summary(folder, "-sy", "now", "n*")["now", None]["sum"] == 4
    assert run("pmlogsummary", "-y", "-T", 2, folder, "h[a]").stdout == 'h ["a"] 1.111 9 sec\n'


def test_extract_keeps_different_records_of_the_same_moment(folder):
    for name, instance in [("a", A), ("b", B)]:
        Script().metric("i", indom="x").row(0, i={instance: 1}).row(1, i={instance: 2}).write(folder / name)
    run("pmlogextract", folder / "a", folder / "b", folder / "out")
    kept = [(time, *item) for time, values in records(folder / "out", "i") for item in values.items()]
    assert kept == [(0, "a", 1), (0, "b", 1), (1, "a", 2), (1, "b", 2)]


def test_a_list_of_archives_that_overlap_is_warned_of(folder):
    for name, span in [("first", (0, 10)), ("overlap", (4, 12)), ("later", (10, 20))]:
        seconds(*span).write(folder / name)
    assert "overlap overlaps first in time" in run("pmlogsummary", "-s", "overlap,first", "c", cwd=folder).stderr
    assert run("pmlogsummary", "-s", "later,first", "c", cwd=folder).stderr == ""

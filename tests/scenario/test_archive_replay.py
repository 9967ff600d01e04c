"""Replay: steps, edges, gaps, clocks, reductions and following."""

import lzma
import random
import subprocess
import time

import pytest

from rig.archives import START, Failure, Script, records, replay, since_start, volumes, writer_command
from rig.programs import ROOT, environment, json_lines, run

A, B = (1, "a"), (2, "b")


def at(seconds):
    return f"@{START + seconds}"


def three_kinds():
    return Script().metric("c").metric("g", "i64", "instant").metric("d", "u32", "discrete")


def test_each_semantics_is_interpolated_in_its_own_way(folder):
    three_kinds().row(0, c=0, g=-1, d=7).row(10, c=105, g=5).row(20, c=205).write(folder)
    assert [value for _, value in replay(folder, "-r", "-t", 2.5, "-T", 10, "c")] == [0, 26, 53, 79, 105]
    assert replay(folder, "-t", 5, "c") == [(5, pytest.approx(10.6)), (10, pytest.approx(10.4)), (15, 10), (20, 10)]
    assert replay(folder, "-t", 8, "-T", 20, "g") == [(0, -1), (8, -1), (16, None)]
    assert replay(folder, "-t", 8, "d") == [(0, 7), (8, 7), (16, 7)]


def test_the_first_and_last_samples_are_shown(folder):
    script = three_kinds().row(0, d=1)
    script.row(0.02, g=1, c=0).row(600.02, g=2, c=600).row(1200.021, g=3, c=1200).row(1200.5, d=1).write(folder)
    assert replay(folder, "-t", "10m", "g") == [(0.02, 1), (600.02, 2), (1200.021, 3)]
    assert replay(folder, "-t", "7m", "g") == [(0.02, 1), (420.02, 1), (840.02, 2), (1200.021, 3)]
    assert replay(folder, "-t", "10m", "c") == [(600.02, 1), (1200.021, pytest.approx(1, rel=1e-5))]


def test_windows(folder):
    script = three_kinds()
    for second in range(3000):  # several blocks, in two files
        script.row(second, g=second)
        script.add("rotate" if second == 1500 else "")
    script.write(folder)
    assert len(volumes(folder)) == 2

    def values(*options):
        return [value for _, value in replay(folder, *options, "g")]

    assert values("-S", "1499", "-T", "3") == [1499, 1500, 1501, 1502]
    assert values("-S", "899.5", "-s", "2") == [899, 900]
    assert values("-S", "1500.5", "-s", "2") == [1500, 1501]
    assert values("-S", "-2") == [2997, 2998, 2999]
    assert values("-O", "-0") == [2999]
    assert values("-A", "1min", "-t", "1min", "-s", "2") == [40, 100]
    assert values("-Z", "UTC", "-S", "@22:14", "-T", "@22:14:01") == [40, 41]
    assert values("-z", "-S", "@17:14", "-s", "1") == [40]
    assert "after the last sample" in run("pmval", "-a", folder, "-S", "2h", "g", status=1).stderr


def test_nothing_crosses_a_gap_a_restart_or_a_fall(folder):
    script = three_kinds().row(0, c=0, g=1, d=1).row(10, c=10, g=1).gap(10.001).row(30, c=30, g=2).row(40, c=40, g=2)
    script.row(50, c=500, g=3, epoch=2).row(60, c=510, epoch=2).row(70, c=5, epoch=2).row(80, c=15, epoch=2)
    script.write(folder)
    assert [time for time, rate in replay(folder, "-t", 5, "c") if rate] == [5, 10, 35, 40, 55, 60, 75, 80]
    assert {rate for _, rate in replay(folder, "-t", 5, "c")} == {1, None}
    assert replay(folder, "-t", 35, "-T", 35, "c") == [(35, None)]
    assert [value for _, value in replay(folder, "-t", 10, "-T", 30, "d")] == [1, 1, None, None]
    assert "22:13:40.000 No values available (the host was lost)" in run("pmval", "-a", folder, "-t", 10, "g").stdout


def test_what_was_recorded_once_or_seldom_is_found_from_afar(folder):
    script = three_kinds().metric("slow").row(0, d=8, slow=0)
    for second in range(12000):  # more than is ever held in memory
        script.row(second, c=second)
    script.row(12000, slow=24000, c=12000).write(folder)
    assert replay(folder, "-S", 11000, "-s", 1, "d") == [(11000, 8)]
    lines = json_lines(run("pmval", "--format", "json", "-a", folder, "-S", 1000, "-s", 2, "c", "slow").stdout)
    assert [line["values"][0]["value"] for line in lines] == [1, 2, 1, 2]
    assert "value 8" in run("pminfo", "-f", "-a", folder, "-O", "-0", "d").stdout


def test_instances_errors_and_descriptors_change(folder):
    script = Script().metric("m", "u32", "instant", indom="things")
    script.row(0, m={A: 1}).row(1, m={A: 2, B: 20}).row(2, m={(2, "b2"): 30}).row(3, m=Failure())
    script.metric("m", "u64", "instant", indom="things").row(4, m={A: 2**40}).write(folder)
    assert replay(folder, "m") == [(0, {"a": 1}), (1, {"a": 2, "b": 20}), (2, {"b2": 30}), (3, None),
                                   (4, {"a": 2**40})]
    assert replay(folder, "-i", "a", "-T", 2, "m") == [(0, {"a": 1}), (1, {"a": 2}), (2, None)]
    lines = json_lines(run("pmval", "--format", "json", "-a", folder, "m").stdout)
    assert [line["type"] for line in lines] == ["u32"] * 4 + ["u64"] and lines[3]["error"] == "it broke"


def test_a_one_second_spike_is_found_with_a_coarse_step(folder):
    script, total = three_kinds().row(0, d=3), 0
    for second in range(2501):
        total += 5000 if second == 1234 else 2
        script.row(second, c=total, g=-40 if second == 700 else 10)
    script.write(folder)
    assert replay(folder, "-t", 1000, "--reduce", "max", "c") == [(1000, 2), (2000, 5000), (2500, 2)]
    assert replay(folder, "-t", 1000, "--reduce", "min", "g") == [(1000, -40), (2000, 10), (2500, 10)]
    assert replay(folder, "-t", 1000, "--reduce", "mean", "c")[1] == (2000, pytest.approx(6.998))
    assert replay(folder, "-t", 1000, "--reduce", "mean", "-S", 899.5, "-T", 1500, "c") == [
        (1899.5, pytest.approx(6.998)), (2399.5, 2)]
    assert replay(folder, "-t", 1000, "--reduce", "max", "-S", 1000, "-T", 1500, "d") == [(2000, 3), (2500, 3)]
    assert max(rate for _, rate in replay(folder, "-t", 1000, "c")) < 10


def test_records_of_two_groups_each_have_their_rates(folder):
    script = three_kinds().metric("slow")
    for second in range(0, 30, 10):
        script.row(second, c=second).row(second + 1, slow=2 * second)
    script.gap(22).row(30, c=30).row(31, slow=60).write(folder)
    assert [row for row in replay(folder, "--records", "c", "slow") if row[1]] == [(10, 1), (11, 2), (20, 1), (21, 2)]


def test_histograms_are_interpolated_and_added_up(folder):
    script = Script().metric("h", "histogram", units="sec")
    for second in range(5):
        script.row(second, h=f"{second * 3} 1 {second * 2} inf {second * 10}")
    script.write(folder)
    assert replay(folder, "-t", 0.5, "h")[0][1]["counts"] == [1, 5]
    assert replay(folder, "-t", 4, "--reduce", "max", "h")[0][1]["counts"] == [8, 40]


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_step_of_the_clock_loses_and_misplaces_nothing(folder, step):
    script = three_kinds()
    times = [4000 + 10 * n + (step if n >= 4 else 0) for n in range(8)]
    for n, wall in enumerate(times):
        script.row(wall, clock=10 * n, c=50 * n, g=n)
    script.write(folder)
    assert records(folder, "g") == replay(folder, "-t", 10, "g") == list(zip(times, range(8)))
    assert replay(folder, "--records", "c") == replay(folder, "-t", 10, "c") == [(wall, 5) for wall in times[1:]]
    assert replay(folder, "-t", 100, "--reduce", "max", "g") == [(times[3], 3), (times[7], 7)]
    assert replay(folder, "-t", 10, "-S", at(times[5]), "-T", 10, "g") == [(times[5], 5), (times[6], 6)]
    assert run("pmlogsummary", "-mMy", folder, "c").stdout.split()[1:5] == ["5.000", "5.000", "5.000", "7"]


def test_times_that_the_clock_repeats_are_both_shown(folder):
    script = three_kinds()
    for n in range(12):
        script.row(n if n < 8 else n - 6, clock=n, g=n)
    script.write(folder)
    window = ["-S", at(3), "-T", at(4)]
    assert replay(folder, *window, "g") == records(folder, "g", *window) == [(3, 3), (4, 4), (3, 9), (4, 10)]


def test_the_hour_that_daylight_saving_repeats(folder):
    half_past_one = 1730611800 - START  # in New York, on 2024-11-03, for the first time
    three_kinds().row(half_past_one, g=1).row(half_past_one + 3600, g=2).write(folder)
    lines = json_lines(run("pmval", "--format", "json", "-z", "-t", "1h", "-a", folder, "g").stdout)
    assert [(line["time"], line["values"][0]["value"]) for line in lines] == [
        ("2024-11-03T01:30:00.000000-04:00", 1), ("2024-11-03T01:30:00.000000-05:00", 2)]
    assert replay(folder, "-S", "@2024-11-03T01:30:00-05:00", "g") == [(half_past_one + 3600, 2)]


def test_several_archives_share_their_steps(folder):
    three_kinds().row(0, g=1).row(10, g=2).row(20, g=3).write(folder / "early")
    three_kinds().row(9, g=10).row(19, g=20).row(30, g=30).write(folder / "late")
    assert replay(folder / "early", "-a", folder / "late", "-t", 10, "g") == [
        (0, 1), (0, None), (10, 2), (10, 10), (20, 3), (20, 20), (30, None), (30, 30)]


@pytest.mark.parametrize("mode", [[], ["--records"], ["--reduce", "max"]])
def test_following_through_a_restart_sealing_and_rotation(folder, watch, mode):
    archive = folder / "archive"
    three_kinds().row(0, g=0).write(archive)
    follower = watch("pmval", "--format", "json", "--follow", *mode, "-a", archive, "g")

    def follow_to(last):
        rows = []
        while not rows or rows[-1][0] < last:
            line = json_lines(follower.line())[0]
            rows += [(since_start(line["time"]), value["value"]) for value in line["values"]]
        return [row for row in rows if row[0] > 0]

    with subprocess.Popen(writer_command(archive), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True,
                          env=environment()) as writer:
        writer.stdin.write(three_kinds().text)
        for first, last in [(1, 5), (6, 6), (7, 1000), (1001, 1003)]:
            script = Script().add("rotate" if first == 1001 else "")
            for second in range(first, last + 1):
                script.row(second, g=second)
            writer.stdin.write(script.text)
            writer.stdin.flush()
            assert follow_to(last) == [(second, second) for second in range(first, last + 1)]
    assert follower.stderr == ""


def test_replay_in_real_time(folder):
    three_kinds().row(0, g=0).row(1, g=1).write(folder)
    began = time.monotonic()
    assert len(replay(folder, "-d", "-t", 0.25, "g")) == 5
    assert time.monotonic() - began >= 1
    assert run("pmval", "-U", folder, "g").stdout.splitlines()[-1].split() == ["22:13:21.000", "1"]


@pytest.mark.parametrize("arguments, message", [
    (["-a", "/nonexistent"], "/nonexistent: No such file"),
    (["-a", "/etc/passwd"], "/etc/passwd is not an archive"),
    (["-a", "/dev/null"], "not a regular file"),
    (["-a", ROOT / "docs"], "docs is not an archive"),
    (["-a", "x", "--reduce", "median"], "not one of min, max and mean"),
    (["-L", "--follow"], "need an archive"),
])
def test_misuse(arguments, message):
    assert message in run("pmval", *arguments, "g", status=1).stderr


def test_the_archive_of_version_1_still_opens():
    """Never make this fixture again: it stands for the archives that users already have."""
    archive = ROOT / "tests/archives/version-1"
    expected = lzma.decompress(archive.with_suffix(".jsonl.xz").read_bytes()).decode()
    assert run("pmdumplog", "--format", "json", "-Ldehim", archive).stdout == expected
    assert "no damage; 63 rows in 3 blocks" in run("pmlogcheck", archive).stdout


def test_reals_are_shown_as_printf_would_show_them(folder):
    chance = random.Random(1)
    reals = [chance.choice([1, -1]) * 10 ** chance.uniform(-8, 12) for _ in range(3000)]
    reals += [0.1, 0.099996, 0.99996, 1.0005, 2.5, 1000, 1234.5, 9999.4, 9999.5, 99995, 1e-300, 1e300]
    script = Script().metric("r", "double", "instant")
    for second, real in enumerate(reals):
        script.row(second, r=real)
    script.write(folder)
    shown = [line.split()[1] for line in run("pmval", "-a", folder, "r").stdout.splitlines()[-len(reals):]]
    assert shown == [("%.3E" if abs(real) < 0.1 or abs(real) >= 9999.5 else "%#.4g") % real for real in reals]


@pytest.mark.parametrize("before_gap", ["", "rotate"])
def test_the_end_is_the_last_record_and_not_a_gap_after_it(folder, before_gap):
    three_kinds().row(0, g=5).row(1, g=6).add(before_gap).gap(3).write(folder)
    assert run("pminfo", "-f", "-a", folder, "-O", "-0", "g").stdout.split() == ["g", "value", "6"]
    assert replay(folder, "-O", "-0", "g") == [(1, 6)]
    assert records(folder, "g") == [(0, 5), (1, 6), (3, "gap")]
    assert "; 3 rows in" in run("pmlogcheck", folder).stdout

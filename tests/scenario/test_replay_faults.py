"""Replay gives the right values at ticks, for short lives, at a time of day, and after a wrong clock."""

import subprocess

import pytest

from rig.archives import DAY, HOUR, START, Script, numbers, replay, since_start
from rig.programs import BUILD, environment, json_lines, run

YEAR = 365 * DAY
MINUTE = -START % 60  # the first whole one


def at(seconds):
    return f"@{START + seconds}"


@pytest.mark.parametrize("absent", ["left out", "without a value"])
@pytest.mark.parametrize("mode", [["--records"], ["-t", 1], ["-t", 1, "--reduce", "max"]])
def test_one_metrics_absence_changes_no_others_rates(folder, absent, mode):
    script = Script().metric("r_a").metric("r_b")
    for second in range(12):
        lacking = {} if absent == "left out" else {"r_a": {}}
        script.row(second, r_b=second**2, **({"r_a": second} if second % 4 else lacking))
    script.write(folder)
    lines = json_lines(run("pmval", "--format", "json", "-a", folder, *mode, "r.a", "r.b").stdout)
    assert [line["values"][0]["value"] for line in lines if line["name"] == "r.b" and line["values"]] == \
        [2 * second - 1 for second in range(1, 12)]


def test_a_scan_of_a_derived_metric_gives_its_gaps_both_times(folder):
    script = Script().metric("mem_physmem", "u64", "discrete", "Kbyte")
    script.metric("mem_util_available", "u64", "instant", "Kbyte")
    for second in (0, 1, 5):
        script.row(second, mem_physmem=100, mem_util_available=25)
        script.gap(1.5) if second == 1 else None
    script.write(folder)
    done = subprocess.run([BUILD / "tests/bench/scan-archive", folder, "mem.util.percent"], capture_output=True,
                          text=True, env=environment())
    assert (done.returncode, done.stdout) == (0, "3\n"), done.stderr


def late_records(folder, interval, lateness):
    """The counter has one spike, in the third interval."""
    script = Script().metric("g", "u64", "instant").metric("d", "u64", "discrete").metric("c")
    for tick in range(8):
        script.row(MINUTE + tick * interval + lateness, g=tick, d=tick, c=1_200_000 * (tick >= 3))
    script.write(folder)


@pytest.mark.parametrize("interval, lateness", [(60, 0.001), (60, 0.4), (10, 0.001), (1, 0.05), (10, -0.001)])
def test_a_record_belongs_to_its_tick(folder, interval, lateness):
    late_records(folder, interval, lateness)
    third = at(MINUTE + 3 * interval)
    shown = run("pminfo", "-f", "-a", folder, "-O", third, "g", "d", "c").stdout.split()
    assert shown == ["g", "value", "3", "d", "value", "3", "c", "value", "1200000"]

    window = ["-t", interval, "-S", at(MINUTE + interval), "-T", 4 * interval]
    assert [value for _, value in replay(folder, *window, "g")] == [1, 2, 3, 4, 5]
    for mode in ([], ["--reduce", "max"], ["--reduce", "mean"]):
        assert [rate for _, rate in replay(folder, *window, *mode, "c")] == [0, 1_200_000 / interval, 0, 0]
    assert run("pmlogsummary", "-mM", "-p", 0, *window[2:], folder, "g").stdout.split()[2:4] == ["1", "5"]


def test_a_record_that_is_far_from_a_step_is_not_moved_to_it(folder):
    late_records(folder, 10, 2)
    assert replay(folder, "-t", 10, "-S", at(MINUTE + 30), "-s", 1, "g") == [(MINUTE + 30, 2)]


def process(pid, started):
    return (started << 32 | pid, f"{pid} job")


def test_what_an_instance_did_within_a_step_counts_in_that_step(folder):
    old, brief, missed = process(50, 1), process(7, 900), process(60, 2)
    script = Script().metric("proc_io", indom="process").metric("proc_cmd", "string", "discrete", "none", "process")
    script.metric("disk_io", indom="disk")
    for second in range(0, 121, 10):
        done = {old: second, process(70, 3): 0}
        done.update({20: {brief: 600}, 30: {brief: 1200}}.get(second, {}))
        if second >= 90:  # an old process that could not be read before must not count from zero
            done[missed] = 10**9
        disks = {(1, "sdx"): 10**9 + 5 * second} if second in (20, 30) else {}
        script.row(second, proc_io=done, proc_cmd={key: "job" for key in done}, disk_io=disks)
    script.write(folder)
    for mode in ([], ["--reduce", "mean"]):
        assert replay(folder, "-t", 60, *mode, "proc.io") == [
            (60, {"50 job": 1, "70 job": 0, "7 job": 20}), (120, {"50 job": 1, "70 job": 0, "60 job": 0})]
        assert replay(folder, "-t", 60, *mode, "disk.io")[0] == (60, {"sdx": 5})
    assert "7 job" in replay(folder, "-t", 60, "proc.cmd")[1][1]
    assert [rates.get("7 job") for _, rates in replay(folder, "--records", "proc.io")][:4] == [None, 60, 60, None]
    (folder / "derived").write_text("busy = rate(proc.io)")
    assert replay(folder, "-t", 60, "--derived", folder / "derived", "busy")[-2][1]["7 job"] == 20


@pytest.mark.parametrize("mode", [[], ["--reduce", "mean"]])
@pytest.mark.parametrize("formula, expected", [
    ("proc.a + proc.b", 30), ("rate(proc.a + proc.b)", 30), ("(proc.a - proc.b) / 2", 5), ("3 * both", 90),
    ("rate(both)", 30)])
def test_a_formula_counts_a_short_life_too(folder, formula, expected, mode):
    old, brief = process(50, 1), process(7, 900)
    script = Script().metric("proc_a", indom="process").metric("proc_b", indom="process")
    for second in range(0, 61, 10):
        half = {old: second, **{20: {brief: 300}, 30: {brief: 600}}.get(second, {})}
        script.row(second, proc_a={key: 2 * value for key, value in half.items()}, proc_b=half)
    script.write(folder)
    (folder / "derived").write_text(f"both = proc.a + proc.b\nmine = {formula}\n")
    # rate() makes a gauge, whose mean is that of the records that have it: two of the step's six.
    of_brief = 3 * expected if mode and formula.startswith("rate") else expected
    assert replay(folder, "-t", 60, *mode, "--derived", folder / "derived", "mine")[-1] == \
        (60, {"50 job": expected / 10, "7 job": of_brief})


def test_a_counter_that_falls_and_passes_its_old_value_within_a_step_has_no_plain_rate(folder):
    Script().metric("c").row(0, c=100).row(1, c=110).row(2, c=5).row(3, c=500).row(4, c=510).write(folder)
    assert replay(folder, "-t", 4, "c") == [(4, None)]


def test_a_spike_while_a_counter_could_not_be_read_counts_in_a_step_that_holds_it(folder):
    Script().metric("c").row(0, c=0).row(1, c=1).row(2, c={}).row(3, c=4000).row(4, c=4000).write(folder)
    assert replay(folder, "-t", 4, "c") == replay(folder, "-t", 4, "--reduce", "mean", "c") == [(4, 1000)]


@pytest.fixture
def fortnight(folder):
    """Each hour from 2023-11-14 23:00 to 11-28 09:00; n is the day of the month and the hour, as in 2809."""
    script = Script().metric("n", "u64", "instant")
    for hour in range(23, 14 * 24 + 10):
        script.row(hour * HOUR - START % DAY, n=(14 + hour // 24) * 100 + hour % 24)
    script.write(folder)
    return folder


@pytest.mark.parametrize("options, expected", [
    (["-O", "@03:00", "-s", 1], [2803]), (["-S", "@22:00", "-T", "@01:00"], [2722, 2723, 2800, 2801]),
    (["-S", "@08:00", "-T", "@11:00"], [2808, 2809]), (["-S", "@Nov 20 03:00", "-T", "@04:00"], [2003, 2004]),
    (["-S", "@Nov 20", "-T", "@Nov 22", "-O", "@23:00"], [2123, 2200]), (["-S", "@10:00", "-s", 1], [2710])])
def test_a_time_of_day_is_its_latest_occurrence(fortnight, options, expected):
    assert [value for _, value in replay(fortnight, "-t", "1h", *options, "n")] == expected


def glitched(folder, error, restarts):
    """A record each 10 s for 50 minutes, and between two of them, one under a wrong clock."""
    def rows(ticks, offset=0):
        script = Script().metric("n", "u64", "instant")
        for tick in ticks:
            script.row(10 * tick + offset, clock=10 * tick, n=int(tick))
        return script

    parts = [rows(range(270)), rows([269.1], error), rows(range(270, 300))]
    for script in parts if restarts else [Script([line for part in parts for line in part.lines])]:
        script.write(folder)


@pytest.mark.parametrize("restarts", [False, True], ids=["while running", "at a restart"])
@pytest.mark.parametrize("error", [YEAR, -YEAR, 2 * HOUR, 3 * DAY])
def test_one_wrong_clock_breaks_no_replay(folder, error, restarts):
    glitched(folder, error, restarts)

    def values(*options):
        return [value for _, value in replay(folder, "-t", 10, *options, "n")]

    assert values("-S", at(2800), "-s", 12) == list(range(280, 292))
    assert values("-S", at(1000), "-s", 12) == list(range(100, 112))
    assert values("-S", at(2800)) == list(range(280, 300))
    assert values("-S", at(2800), "--reduce", "max") == list(range(281, 300))
    assert values("-S", "100", "-s", 1) == [10] and values("-O", "-0") == [299]
    assert run("pminfo", "-f", "-a", folder, "-O", at(2850), "n").stdout.split()[-1] == "285"

    rows = replay(folder, "-t", 10, "-S", "-10m", "n")
    assert rows[0] == (2390, 239) and rows[-1] == (2990, 299)
    assert abs(error) < DAY or (len(rows) < 70 and max(time for time, _ in rows) == 2990)

    whole = values()
    assert len(whole) < (1500 if abs(error) < DAY else 400)
    assert [value for value in whole if value not in (None, 269)] == [*range(269), *range(270, 300)]


def test_what_was_recorded_under_a_wrong_clock_can_still_be_read_and_copied(folder):
    glitched(folder / "a", YEAR, restarts=False)
    assert replay(folder / "a", "-S", at(YEAR + 2691), "-s", 1, "n") == [(YEAR + 2691, 269)]
    run("pmlogextract", folder / "a", folder / "b")
    assert numbers(folder / "a") == numbers(folder / "b") == [*range(270), *range(269, 300)]
    assert since_start(json_lines(run("pmdumplog", "-l", "--format", "json", folder / "a").stdout)[0]["last"]) == 2990


@pytest.mark.parametrize("epoch, expected", [(1 + 2**20, 5), (2, None)], ids=["held up", "restarted"])
def test_a_read_that_was_held_up_costs_a_step_only_its_own_interval(folder, epoch, expected):
    script = Script().metric("c")
    for second in range(0, 61, 10):
        script.row(second, epoch=epoch if second >= 30 else 1, c=5 * second + (900 if second >= 30 else 0))
    script.write(folder)
    assert replay(folder, "-t", 60, "c") == [(60, expected)]


def test_the_last_row_has_every_group_of_its_tick(folder):
    script = Script().metric("g", semantics="instant").metric("c").metric("h", semantics="instant")
    for second in (40, 100, 160):
        script.row(second + 0.0003, g=second, c=2 * second).row(second + 0.0007, h=second)
    script.write(folder)
    last = run("pmrep", "-a", folder, "-t", 50, "-o", "csv", "g", "c", "h").stdout.splitlines()[-1]
    assert [float(word) for word in last.split(",")[1:]] == [160, 2, 160]


def test_a_record_at_the_windows_end_is_in_its_records_and_its_extract(folder):
    late_records(folder / "all", 60, 0.001)
    window = ["-S", at(MINUTE + 60), "-T", at(MINUTE + 180)]
    run("pmlogextract", *window, folder / "all", folder / "cut")
    assert [value for _, value in replay(folder / "all", "--records", *window, "g")] == [1, 2, 3]
    assert [value for _, value in replay(folder / "cut", "--records", "g")] == [1, 2, 3]


@pytest.mark.parametrize("strays, error", [(range(3), 100 - START), (range(3), -YEAR), (range(599, 600), YEAR)])
def test_a_wrong_clock_at_either_end_is_not_counted_from(folder, strays, error):
    script = Script().metric("n", "u64", "instant")
    for second in range(600):
        script.row(second + (error if second in strays else 0), clock=second, n=second)
    script.write(folder)
    first, last = (3, 599) if error < 0 else (0, 598)
    assert [value for _, value in replay(folder, "-t", 1, "-S", "5m", "-s", 1, "n")] == [first + 300]
    assert [value for _, value in replay(folder, "-t", 60, "-S", "-2m", "n")] == [last - 120, last - 60, last]

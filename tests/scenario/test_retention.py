"""The limits on an archive's age and size: how they are written, and what they may never delete."""

import os
import random
import shutil
import time

import pytest

from rig.archives import DAY, HOUR, START, Feeder, Script, hourly, noisy, numbers, volumes
from rig.programs import BUILD, run

LOAD = "kernel.all.load"
HEADING = "# What pmlogger keeps in this folder, unless it is given other limits.\n"


def past_days(archive, days):
    """A history such as a logger writes, with a file for each day, up to now. Returns the files."""
    hourly(range(24 * days), start=time.time() - START - days * DAY).write(
        archive, keep_age=90 * DAY, env={"ARCHIVE_HOST": os.uname().nodename})
    return volumes(archive)


def record(archive, *options, clock_error=0, status=0):
    wrong_clock = {"LD_PRELOAD": str(BUILD / "tests/archives/wrong-clock.so"), "CLOCK_ERROR": str(clock_error),
                   "ASAN_OPTIONS": "verify_asan_link_order=0"}
    return run("pmlogger", "-L", "-s", 1, *options, archive, LOAD, env=wrong_clock, status=status).stderr


def test_the_oldest_data_goes_first_and_the_size_is_never_passed(folder):
    writer, sizes = Feeder(folder, keep_size=2**20), []
    for start in range(0, 3000, 50):
        assert writer.feed(noisy(range(start, start + 50))) == 0
        sizes.append(sum(path.stat().st_size for path in folder.iterdir()))
    writer.close()
    kept = numbers(folder)
    assert 2**19 < sizes[-1] and max(sizes) <= 2**20 and kept == list(range(kept[0], 3000)) and kept[0] > 0
    run("pmlogcheck", folder)


def test_retention_by_age_deletes_only_the_loggers_own_files(folder):
    archive = folder / "archive"
    hourly(range(0, 3)).write(archive)  # with no retention, as pmlogextract writes
    hourly(range(0, 3)).write(folder / "other", keep_age=HOUR)
    hourly(range(3, 6)).write(archive, keep_age=24 * HOUR)
    own = volumes(archive)[1]
    shutil.copy(own, folder / "saved.metrics")
    strangers = [volumes(archive)[0], archive / "notes.txt", archive / f"{own.name}.bak"]
    strangers += [archive / f"00000000-20200101T00000{n}Z.metrics" for n in range(4)]
    strangers[1].write_text("mine")
    shutil.copy(own, strangers[2])
    shutil.copy(volumes(folder / "other")[0], strangers[3])
    strangers[4].write_text("only a name")
    strangers[5].symlink_to(folder / "saved.metrics")
    strangers[6].mkdir()

    hourly(range(6, 100)).write(archive, keep_age=24 * HOUR)
    assert all(path.exists() for path in strangers) and not own.exists()
    for path in strangers[3:]:
        path.rmdir() if path.is_dir() else path.unlink()
    kept = numbers(archive)
    assert kept[:3] == [0, 1, 2] and kept[3:] == list(range(kept[3], 100)) and 70 <= kept[3] <= 75


def test_setting_the_clock_forward_deletes_nothing_early(folder):
    script = hourly(range(0, 10))
    for hour in range(10, 15):
        script.row((hour + 10000) * HOUR, clock=hour * HOUR, n=hour)
    script.write(folder / "soon", keep_age=24 * HOUR)
    assert numbers(folder / "soon") == list(range(15))
    for hour in range(15, 80):
        script.row((hour + 10000) * HOUR, clock=hour * HOUR, n=hour)
    script.write(folder / "later", keep_age=24 * HOUR)
    assert 50 <= numbers(folder / "later")[0] <= 55


def test_a_host_that_comes_back_with_its_clock_far_ahead_deletes_nothing(folder):
    script = hourly(range(0, 10)).gap(9 * HOUR + 1)
    for hour in range(10, 15):
        script.row((hour + 10000) * HOUR, clock=(hour - 10) * HOUR, n=hour)
    script.write(folder, keep_age=24 * HOUR)
    assert numbers(folder) == list(range(15))


def test_a_host_whose_clock_is_ahead_of_ours_from_the_start_deletes_nothing(folder):
    now = time.time() - START
    Script().metric("n").row(now - HOUR, n=0).write(folder, keep_age=24 * HOUR)
    Script().metric("n").row(now + 10000 * HOUR, n=1).write(folder, keep_age=24 * HOUR)
    assert numbers(folder) == [0, 1]


@pytest.mark.parametrize("error", [365 * DAY, 30 * DAY, 10 * DAY, -365 * DAY, -10 * DAY])
def test_a_logger_that_starts_under_a_wrong_clock_deletes_nothing(folder, error):
    week = past_days(folder, 7)
    for clock_error in (error, error, 0, 0, error):
        assert "deleted" not in record(folder, "--keep-age", "8d", clock_error=clock_error)
    assert volumes(folder)[:7] == week and len(volumes(folder)) == 12


@pytest.mark.parametrize("seed", range(12))
def test_one_wrong_clock_never_deletes_a_row_before_its_time_nor_keeps_all_for_ever(folder, seed):
    chance = random.Random(seed)
    error = chance.choice([-1, 1]) * chance.choice([HOUR, 5 * HOUR, 20 * HOUR, 3 * DAY, 400 * DAY])
    wrong_from = chance.randrange(60)
    wrong_until = wrong_from + chance.choice([1, 7, 30, 1000])
    hour = 0
    while hour < 150:
        script = Script().metric("n")
        for hour in range(hour, hour + chance.choice([1, 5, 20])):
            if chance.random() < 0.1:
                script.gap(hour * HOUR - HOUR + 1)
            hourly([hour], script, start=error if wrong_from <= hour < wrong_until else 0)
        script.write(folder, keep_age=DAY)
        kept = numbers(folder)
        assert kept == list(range(kept[0], hour + 1)) and kept[0] <= max(0, hour - 24)
        hour += 1
    assert kept[0] > hour - 60


def test_a_logger_that_runs_now_and_then_still_deletes_by_age(folder):
    for day in range(12):
        hourly([24 * day]).write(folder, keep_age=5 * DAY)
    assert numbers(folder) == [24 * day for day in range(5, 12)]


def limits_read(*options):
    return run("pmlogger", "-C", "-L", *options).stdout


@pytest.mark.parametrize("text, meaning", [
    ("1y", "365d"), ("3 months", "93d"), ("2w", "14d"), ("1.5 Years", "547d12h"), ("6mo", "186d"), ("30min", "30min"),
    ("1h30m", "1h30min"), ("1 week 2 days", "9d"), ("P2W", "14d"), ("90s", "1min30s"), ("0", "none"), ("0d", "none")])
def test_ages_that_are_clear(text, meaning):
    assert f"age: {meaning}, " in limits_read("--keep-age", text)


def test_any_age_that_is_remembered_reads_back_the_same(folder):
    chance = random.Random(1)
    for _ in range(10):
        age = f"{chance.randrange(1, 10 ** chance.randrange(1, 12))}ms"
        record(folder, "--keep-age", age)
        meaning = limits_read("--keep-age", age).partition("age: ")[2].partition(",")[0]
        assert f"age: {meaning}," in limits_read(folder)


@pytest.mark.parametrize("limit, text, advice", [
    ("age", "30", "write 30d for days, 30h for hours or 30s for seconds"), ("age", "6M", "write 6months or 6min"),
    ("age", "6m", "write 6months or 6min"), ("age", "1y6m", "write 6months or 6min"), ("age", "1d12", "needs a unit"),
    ("age", "1.000d", "marks thousands"), ("age", "2 fortnights", "must be among"), ("age", "-1", "is not an age"),
    ("age", "101y", "100 years"), ("age", "1,5d", "needs a unit"), ("size", "2000000", "2000000MiB or 2000000B"),
    ("size", "500", "needs a unit"), ("size", "1.500MB", "marks thousands"), ("size", "100KB", "at least 1MiB")])
def test_an_ambiguous_limit_is_refused_and_deletes_nothing(folder, limit, text, advice):
    week = past_days(folder / "archive", 7)
    (folder / "config").write_text(f"keep:\n  {limit}: {text}\n")
    assert advice in record(folder / "archive", f"--keep-{limit}={text}", status=1)
    log = record(folder / "archive", "-c", folder / "config", status=1)
    assert "config:2: " in log and advice in log
    assert volumes(folder / "archive") == week


def test_checking_says_what_would_be_deleted_and_deletes_nothing(folder):
    week = past_days(folder, 7)
    assert "would delete nothing now" in limits_read("--keep-age", "2w", folder)
    preview = limits_read("--keep-age", "80h", folder)
    assert volumes(folder) == week and not (folder / "keep.yaml").exists()

    log = record(folder, "--keep-age", "80h")
    gone = [file for file in week if not file.exists()]
    assert gone == week[:3] and "would delete 3 files now" in preview
    assert [file for file in week if f"would delete {file.name}, which ended at " in preview] == gone
    assert [file for file in week if f"deleted {file.name}, which ended at " in log] == gone
    assert "to keep no more than 3d8h\n" in log


def test_a_folder_remembers_its_limits(folder):
    old = past_days(folder, 30)[0]
    assert record(folder, "--keep-age", "90d", "--keep-size", "5000001B", "--keep-free", 0) == ""
    assert "keeps its earlier limits (age: 90d, size: 5000001B, free: 0%)" in record(folder) and old.exists()
    assert "(age: 90d, free: 0%)" in record(folder, "--keep-size", "2GiB") and old.exists()
    assert "size: 2048MiB" in record(folder) and old.exists()
    assert f"{folder}: deleted {old.name}" in record(folder, "--keep-age", "20d") and not old.exists()


@pytest.mark.parametrize("written, meaning", [("30m", "30min"), ("1d5m3s", "1d5min3s"), ("0s", "none"), ("90d", "90d")])
def test_the_limits_that_the_first_release_wrote_keep_their_meaning(folder, written, meaning):
    (folder / "keep.yaml").write_text(f"{HEADING}age: {written}\nsize: 5000001B\nfree: 7%\n")
    assert f"the limits are age: {meaning}, size: 5000001B, free: 7%\n" in limits_read(folder)


@pytest.mark.parametrize("age", ["30", "6M"])
def test_an_ambiguous_age_that_someone_put_in_the_folder_deletes_nothing(folder, age):
    week = past_days(folder, 7)
    (folder / "keep.yaml").write_text(f"{HEADING}age: {age}\nsize: 1024MiB\nfree: 5%\n")
    assert "keep.yaml:2: " in record(folder) and volumes(folder)[:7] == week


@pytest.mark.parametrize("text", ["shopping: [milk]\n", "age: 90d  # mine\n", "\0\1", None],
                         ids=["other", "limits", "binary", "link"])
def test_a_keep_yaml_that_is_not_the_loggers_own_is_left_alone(folder, text):
    mine = folder / "keep.yaml"
    mine.symlink_to("elsewhere") if text is None else mine.write_text(text)
    assert "keep.yaml is not pmlogger's own" in record(folder, "--keep-size", "2GiB")
    assert mine.is_symlink() if text is None else mine.read_text() == text


def test_a_new_folder_remembers_the_defaults(folder):
    for _ in range(2):
        assert run("pmlogger", "-L", "-s", 1, folder / "archive", LOAD).stderr == ""
    assert (folder / "archive/keep.yaml").read_text().endswith("\nage: 14d\nsize: 1024MiB\nfree: 5%\n")


@pytest.mark.parametrize("record", [None, "", "age: 1d\nsize: lots\n"], ids=["missing", "empty", "damaged"])
def test_a_history_whose_limits_are_unknown_is_not_given_the_defaults(folder, record):
    archive = folder / "archive"
    old = past_days(archive, 30)[0]
    if record is not None:
        (archive / "keep.yaml").write_text(record)
    logs = [run("pmlogger", "-L", "-s", 1, archive, LOAD).stderr for _ in range(2)]
    assert all("has none until --keep-age is given" in log for log in logs) and old.exists()
    assert ("keep.yaml:2: " in logs[0]) == bool(record)


@pytest.mark.parametrize("offsets", [(7, 14, 14), (-20, -10, 0), (3, 6, 9)])
def test_a_clock_that_is_set_again_and_again_deletes_nothing(folder, offsets):
    hourly(range(0, 240, 2)).write(folder, keep_age=14 * DAY)
    for turn, days in enumerate(offsets):
        hourly(range(240 + 2 * turn, 242 + 2 * turn), start=days * DAY).write(folder, keep_age=14 * DAY)
    assert numbers(folder) == [*range(0, 240, 2), *range(240, 246)]

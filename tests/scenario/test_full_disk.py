"""Recording on a disk that some other program fills."""

import os
import shutil
import signal
import subprocess

import pytest

from rig.archives import DAY, Feeder, noisy, numbers, volumes
from rig.programs import json_lines, run, wait_for

DEFAULTS = {"keep_age": 14 * DAY, "keep_size": 2**30, "keep_free": 5}
LOAD = "kernel.all.load"


class Disk:
    def __init__(self, path):
        self.path, self.archive, self.hog = path, path / "archive", path / "hog"

    def take(self, size):
        """Returns whether the other program got it all."""
        with self.hog.open("ab", buffering=0) as hog:
            try:
                return hog.write(bytes(size)) == size
            except OSError:
                return False

    def fill(self, leaving=0):
        for size in (2**20, 4096):
            while shutil.disk_usage(self.path).free - size >= leaving and self.take(size):
                continue

    def sizes(self):
        return {file: file.stat().st_size for file in volumes(self.archive)}

    def used_by_archive(self):
        return sum(file.stat().st_blocks * 512 for file in self.archive.iterdir())


@pytest.fixture
def make_disk(folder, as_root, request):
    def make(size, kind="tmpfs", options=""):
        disk = folder / "disk"
        disk.mkdir()
        command = ["mount", "-t", "tmpfs", "-o", f"size={size}{options}", "tmpfs", disk]
        if kind == "ext4":
            subprocess.run(["/sbin/mkfs.ext4", "-q", "-m0", "-b4096", folder / "image", size], check=True)
            command = ["mount", "-o", "loop", folder / "image", disk]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip(f"needs the right to mount {kind}")
        request.addfinalizer(lambda: subprocess.run(["umount", "-l", disk], check=True))
        return Disk(disk)

    return make


def twenty_files(writer):
    """Returns how many rows they hold."""
    for file in range(20):
        assert writer.feed(noisy(range(file * 100, file * 100 + 100)).add("rotate")) == 0
    return 2000


@pytest.mark.parametrize("kind", ["tmpfs", "ext4"])
def test_a_disk_that_fills_slowly_costs_no_sample_and_no_more_history_than_is_written_anew(make_disk, kind):
    disk = make_disk("6m" if kind == "tmpfs" else "11m", kind)
    writer = Feeder(disk.archive, **DEFAULTS)
    row = twenty_files(writer)
    disk.fill(leaving=shutil.disk_usage(disk.path).total // 15)
    history, used = sum(disk.sizes().values()), disk.used_by_archive()

    # It goes on until the whole history has been replaced, and all that time the other program takes what it can.
    for row in range(row, 5000, 20):
        if not disk.take(20000):
            disk.fill()
        assert writer.feed(noisy(range(row, row + 20))) == 0
        assert history <= sum(disk.sizes().values()) and disk.used_by_archive() < 1.15 * used
    writer.close()
    kept = numbers(disk.archive)
    assert kept == list(range(kept[0], 5000)) and len(kept) >= 1900
    run("pmlogcheck", disk.archive)


def test_a_reader_that_holds_old_files_open_does_not_use_up_the_reserve(make_disk):
    disk = make_disk("6m")
    writer, held = Feeder(disk.archive, **DEFAULTS), []
    for row in range(twenty_files(writer), 5000, 100):
        held += [os.open(file, os.O_RDONLY) for file in (disk.archive / "journal", volumes(disk.archive)[0])]
        disk.fill()
        assert writer.feed(noisy(range(row, row + 100))) == 0
    writer.close()
    for fd in held:
        os.close(fd)


def test_a_backup_of_hard_links_is_not_harmed(make_disk):
    disk = make_disk("6m")
    writer = Feeder(disk.archive, **DEFAULTS)
    row = twenty_files(writer)
    oldest = volumes(disk.archive)[0]
    os.link(oldest, disk.path / "backup.metrics")
    disk.fill()
    assert writer.feed(noisy(range(row, row + 600))) == 0
    writer.close()
    assert not oldest.exists() and numbers(disk.path / "backup.metrics") == list(range(100))


@pytest.mark.parametrize("stopped_when", ["short", "roomy"])
def test_a_writer_that_starts_on_a_full_disk_records(make_disk, stopped_when):
    disk = make_disk("6m")
    writer = Feeder(disk.archive, **DEFAULTS)
    row = twenty_files(writer)
    if stopped_when == "short":
        disk.fill()
    writer.feed(noisy([row]))
    writer.close()
    assert (disk.archive / "journal.reserve").exists() == (stopped_when == "short")

    disk.fill()
    writer = Feeder(disk.archive, **DEFAULTS)
    for row in range(2001, 3001, 50):
        assert writer.feed(noisy(range(row, row + 50))) == 0
        disk.fill()
    writer.close()
    kept = numbers(disk.archive)
    assert kept == list(range(kept[0], 3001)) and len(kept) > (1900 if stopped_when == "short" else 1400)


def test_no_file_is_given_up_for_a_row_that_would_still_not_fit(make_disk):
    disk = make_disk("6m")
    writer = Feeder(disk.archive, **DEFAULTS)
    row = twenty_files(writer)
    writer.close()
    before = disk.sizes()

    disk.fill()
    for _ in range(3):
        assert noisy([row], width=40_000).write(disk.archive, status=None, **DEFAULTS).returncode != 0
    assert disk.sizes().items() >= before.items()


def test_an_only_file_is_never_given_up_for_samples_that_are_not_written_yet(make_disk):
    disk = make_disk("6m")
    noisy(range(300)).write(disk.archive, **DEFAULTS)
    disk.fill()
    writer = Feeder(disk.archive, **DEFAULTS)
    assert writer.feed(noisy(range(300, 400))) == 100
    assert numbers(disk.archive) == list(range(300))
    disk.hog.unlink()
    writer.close()
    assert numbers(disk.archive) == list(range(400))


def test_a_disk_that_is_out_of_inodes_costs_no_sample(make_disk):
    disk = make_disk("6m", options=",nr_inodes=64")
    writer = Feeder(disk.archive, **DEFAULTS)
    for row in range(twenty_files(writer), 3000, 100):
        with pytest.raises(OSError):
            for number in range(64):
                (disk.path / f"{row}-{number}").touch()
        assert writer.feed(noisy(range(row, row + 100)).add("rotate")) == 0
    writer.close()
    assert numbers(disk.archive)[-1900:] == list(range(1100, 3000))


def test_rows_wait_when_even_the_spare_inodes_are_used_up(make_disk):
    disk = make_disk("6m", options=",nr_inodes=32")
    writer, failures = Feeder(disk.archive, **DEFAULTS), 0
    for row in range(10):
        failures += writer.feed(noisy([row]).add("rotate"))
        with pytest.raises(OSError):
            for number in range(32):
                (disk.path / f"taken-{row}-{number}").touch()
    for file in disk.path.glob("taken-*"):
        file.unlink()
    writer.close()
    assert failures and numbers(disk.archive) == list(range(10))


def test_an_archive_that_fills_the_disk_itself_stops_at_the_limit(make_disk):
    disk = make_disk("2m")
    writer = Feeder(disk.archive, keep_free=50)
    assert writer.feed(noisy(range(3000))) == 0
    assert shutil.disk_usage(disk.path).free > 0.45 * 2**21
    writer.close()
    kept = numbers(disk.archive)
    assert kept == list(range(kept[0], 3000)) and 500 < len(kept) < 1700


def test_with_no_reserve_900_samples_wait_in_memory(make_disk):
    disk = make_disk("2m")
    writer = Feeder(disk.archive)
    assert writer.feed(noisy(range(100), width=4)) == 0

    disk.fill()  # briefly
    assert writer.feed(noisy(range(100, 200), width=4)) > 0
    assert numbers(disk.archive)[:100] == list(range(100))
    disk.hog.unlink()
    assert writer.feed(noisy(range(200, 880), width=4)) == 0
    assert numbers(disk.archive) == list(range(880))

    disk.fill()  # for too long, and just before both a block and a file are due
    assert writer.feed(noisy(range(880, 950), width=4).add("rotate")) > 0
    assert writer.feed(noisy(range(950, 2000), width=4)) == 1050
    on_disk = len(numbers(disk.archive))
    disk.hog.unlink()
    assert writer.feed(noisy(range(2000, 2010), width=4)) == 0
    writer.close()
    assert numbers(disk.archive) == [*range(on_disk + 900), *range(2000, 2010)]
    assert "No space left on device" in run("pmdumplog", "-M", disk.archive).stdout
    run("pmlogcheck", disk.archive)


def samples(archive):
    return json_lines(run("pmdumplog", "--format", "json", archive, LOAD, status=None).stdout)


def test_the_logger_records_everything_from_96_percent_to_a_full_disk_and_back(make_disk, start_daemon, watch):
    disk, daemon = make_disk("40m"), start_daemon(os={})
    disk.fill(leaving=int(0.04 * 40 * 2**20))
    logger = watch("pmlogger", "-h", daemon.host, "-t", "100ms", disk.archive)
    wait_for(lambda: len(samples(disk.archive)) >= 5)
    assert "less than 5% of the disk is free; recording goes on" in logger.stderr

    before = len(samples(disk.archive))
    wait_for(lambda: disk.fill() or len(samples(disk.archive)) >= before + 25)
    disk.hog.unlink()
    logger.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "the disk has room again" in logger.stderr)
    assert logger.stop() == 0 and "deleted" not in logger.stderr and "cannot" not in logger.stderr
    assert not any("gap" in sample for sample in samples(disk.archive))
    assert sorted(file.name for file in disk.archive.iterdir() if file.suffix != ".metrics") == \
        ["journal", "keep.yaml", "lock"]


def test_a_logger_that_cannot_write_at_all_tells_the_daemon(make_disk, start_daemon, watch):
    disk, daemon = make_disk("2m"), start_daemon(os={})
    disk.fill()
    logger = watch("pmlogger", "-h", daemon.host, "-t", "1ms", disk.archive, LOAD)
    wait_for(lambda: any(daemon.fetch("metricd.logger.drops").values.values()))
    assert "No space left on device" in daemon.fetch("metricd.logger.problem").values[str(disk.archive)]
    assert logger.stderr.count("carrying on until it can write again") == 1
    disk.hog.unlink()
    wait_for(lambda: "writing again" in logger.stderr and (disk.archive / "keep.yaml").exists())
    assert logger.stop() == 0 and len(samples(disk.archive)) > 900

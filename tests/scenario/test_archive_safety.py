"""Crashes, power cuts and damage."""

import os
import random
import resource
import subprocess
import time

import pytest

from rig.archives import Feeder, Script, counting, noisy, numbers, records, replay, volumes, writer_command
from rig.programs import environment, json_lines, run


def answers(output):
    return [line.split() for line in output.splitlines() if line.startswith("ok ")]


def short_life():
    """Seals a block (by a step of the clock), rotates, and closes."""
    script = counting(0, 2)
    for second in (2, 3):
        script.row(second + 100, clock=second, n=second)
    return script.add("rotate").row(104, clock=4, n=4)


def cut_power(archive, output, zeroed):
    """Takes from each file whatever was written since it was last synced."""
    synced = {int(line.split()[1]): int(line.split()[2]) for line in output.splitlines() if line.startswith("synced")}
    for path in archive.iterdir():
        size = path.stat().st_size
        os.truncate(path, min(size, synced.get(path.stat().st_ino, 0)))
        if zeroed:
            os.truncate(path, size)


@pytest.mark.parametrize("power", ["stays on", "drops bytes", "zeroes bytes"])
def test_a_crash_in_any_system_call_loses_no_row_that_was_written(folder, power):
    for call in range(1, 100):
        archive = folder / str(call)
        done = short_life().write(archive, status=None, env={"CRASH_AT": str(call)}, sync=1e-6)
        if done.returncode == 0:
            break
        assert done.returncode == -9
        if power != "stays on":
            cut_power(archive, done.stdout, zeroed="zeroes" in power)
        survivors, written = numbers(archive), len(answers(done.stdout))
        assert survivors in (list(range(written)), list(range(written + 1))), call

        # Recovery itself is interrupted, and then left to finish.
        Script().write(archive, status=None, env={"CRASH_AT": str(1 + call % 8)})
        counting(200, 202).write(archive)
        assert numbers(archive) == survivors + [200, 201], call
        run("pmlogcheck", archive)
    assert 25 < call < 99


def test_kill_9_at_random_moments(folder):
    chance, expected = random.Random(1), []
    for life in range(12):
        script = Script().metric("n")
        for start in range(life * 10000, life * 10000 + 4000, 1000):
            counting(start, start + 1000, script).add("rotate")
        (folder / "input").write_text(script.text)
        with (folder / "input").open() as text, subprocess.Popen(
                writer_command(folder / "archive"), stdin=text, stdout=subprocess.PIPE, text=True,
                env=environment()) as writer:
            output = "".join(writer.stdout.readline() for _ in range(chance.choice([890, 995, 1500])))
            time.sleep(chance.random() / 500)
            writer.kill()
            output += writer.stdout.read()
        found, written = numbers(folder / "archive"), len(answers(output))
        assert found[:len(expected)] == expected and len(found) - len(expected) in (written, written + 1)
        assert found[len(expected):] == list(range(life * 10000, life * 10000 + len(found) - len(expected)))
        expected = found


@pytest.mark.parametrize("zeroed", [False, True])
def test_a_power_cut_loses_one_sync_period_at_most(folder, zeroed):
    script = Script().metric("n")
    for second in range(55):
        script.row(second, n=second).add("sleep", 10)
    output = script.row(55, n=55).row(56, n=56).add("die").write(folder, status=-9, sync=0.2).stdout
    cut_power(folder, output, zeroed)
    kept, written = numbers(folder), answers(output)
    assert kept == list(range(len(kept))) and len(written) == 57
    lost = written[len(kept):]
    assert not lost or int(lost[-1][1]) - int(lost[0][2]) < 0.2e9
    assert output.count("synced") < 57  # and not by syncing every row


@pytest.mark.parametrize("zeroed", [False, True])
def test_a_torn_record_needs_no_repair(folder, zeroed):
    counting(0, 10).add("die").write(folder, status=-9)
    size = (folder / "journal").stat().st_size
    os.truncate(folder / "journal", size - 9)
    os.truncate(folder / "journal", size if zeroed else size - 9)
    assert "lost all metrics after 2023-11-14T22:13:28" in run("pmlogcheck", folder, status=1).stdout
    assert counting(10, 15).write(folder).stderr.count("warning") == 1
    assert numbers(folder) == [*range(9), *range(10, 15)]
    assert run("pmdumplog", folder).stderr == ""


@pytest.mark.parametrize("fault", ["empty", "garbage", "missing", "pipe"])
def test_one_bad_file_hides_no_other(folder, fault):
    counting(20, 30, counting(10, 20, counting(0, 10).add("rotate")).add("rotate")).write(folder)
    second = volumes(folder)[1]
    second.unlink()
    if fault == "pipe":
        os.mkfifo(second)
    elif fault != "missing":
        second.write_bytes(random.Random(1).randbytes(5000 if fault == "garbage" else 0))
    assert [time for time, rate in replay(folder, "n") if rate] == [*range(1, 10), *range(21, 30)]
    report = run("pmlogcheck", "--format", "json", folder, status=1).stdout
    loss = [line for line in json_lines(report) if line["kind"] == "damage" and "first" in line][0]
    assert (loss["first"][11:19], loss["last"][11:19]) == ("22:13:29", "22:13:40")
    assert ("a file is missing" if fault == "missing" else second.name) in loss["text"]
    assert loss["text"] in run("pmval", "-a", folder, "n").stderr


def test_a_damaged_page_costs_only_its_metrics(folder):
    noisy(range(200)).write(folder)
    data = bytearray(volumes(folder)[0].read_bytes())
    data[-1000] ^= 1
    volumes(folder)[0].write_bytes(data)
    assert "lost z.noise from 2023-11-14T22:13:20.000000+00:00 to 2023-11-14T22:16:39.000000+00:00" in \
        run("pmlogcheck", folder, status=1).stdout
    assert len(records(folder, "a.noise")[5][1]) == 40 and numbers(folder) == list(range(200))
    done = run("pminfo", "-f", "-a", folder, "z.noise")
    assert "the archive is damaged here" in done.stdout and "lost z.noise" in done.stderr


@pytest.mark.parametrize("lost", [10, None], ids=["cut", "deleted"])
def test_a_writer_goes_on_in_a_volume_that_is_shorter_than_the_journal_says(folder, lost):
    script = Script().metric("n")
    for second in range(6):  # setting the clock seals a block
        script.row(second + second // 2 * 100, clock=second, n=second)
    script.add("die").write(folder, status=None)
    volume, = volumes(folder)
    os.truncate(volume, volume.stat().st_size - lost) if lost else volume.unlink()
    done = counting(300, 301).write(folder)
    assert f"{volume.name} is missing or cut short" in done.stdout + done.stderr
    assert numbers(folder) == [0, 1] * bool(lost) + [4, 5, 300]


def test_a_writer_starts_even_if_the_journal_is_ruined(folder):
    counting(0, 10).write(folder)
    (folder / "journal").write_text("dear diary")
    assert "it is now called journal.damaged-" in counting(20, 22).write(folder).stderr
    assert numbers(folder) == [*range(10), 20, 21]
    assert next(folder.glob("journal.damaged-*")).read_text() == "dear diary"


def test_a_write_that_fails_halfway_is_finished_later(folder):
    writer = Feeder(folder)
    assert writer.feed(noisy(range(5))) == 0
    limit = (folder / "journal").stat().st_size + 1000
    resource.prlimit(writer.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    assert writer.feed(noisy(range(5, 10))) == 4
    assert numbers(folder) == list(range(6)) and run("pmdumplog", folder).stderr == ""
    resource.prlimit(writer.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert writer.feed(noisy([10])) == 0
    assert numbers(folder) == list(range(11))
    writer.close()


def test_churn_costs_about_one_name_a_sample(folder):
    chance = random.Random(1)
    names = [f"{pid} {chance.randbytes(15).hex()}" for pid in range(1200)]
    sizes = []
    for rows in (1, 201):
        script = Script().metric("p", "u32", "instant", indom="proc")
        for row in range(rows):
            script.row(row, p={(pid, names[pid]): 1 for pid in range(row, row + 1000)})
        script.write(folder / str(rows))
        sizes.append(volumes(folder / str(rows))[0].stat().st_size)
    assert (sizes[1] - sizes[0]) / 200 < 45


def test_a_summary_or_a_copy_that_lacks_data_finishes_and_fails(folder):
    archive = folder / "in"
    counting(20, 30, counting(10, 20, counting(0, 10).add("rotate")).add("rotate")).write(archive)
    volumes(archive)[1].unlink()
    loss = "lost all metrics from 2023-11-14T22:13:29.000000+00:00 to 2023-11-14T22:13:40"
    done = run("pmlogsummary", "-y", archive, "n", status=1)
    assert done.stdout.split()[2] == "18" and loss in done.stderr
    assert loss in run("pmlogextract", archive, folder / "out", status=1).stderr
    assert numbers(folder / "out") == [*range(10), *range(20, 30)]
    run("pmlogsummary", "-S", 21, archive)
    run("pmlogextract", "-T", 8, archive, folder / "before")

"""What people do to an archive by mistake: remove it under its logger, or write a report over it."""

import json
import random
import shutil

import pytest

from rig.archives import Feeder, Script, counting, numbers, records, replay, volumes
from rig.programs import json_lines, run, wait_for

LOAD = "kernel.all.load"


def remove_contents(archive):
    for file in archive.iterdir():
        file.unlink()


# What is done when one file is closed with rows 0 to 9, the open one has rows 10 to 909, and the journal the next ten;
# and the first row that is left in the end.
MISTAKES = {
    "folder": (shutil.rmtree, 910),
    "parent": (lambda archive: shutil.rmtree(archive.parent), 910),
    "contents": (remove_contents, 910),
    "journal": (lambda archive: (archive / "journal").unlink(), 0),
    "lock": (lambda archive: (archive / "lock").unlink(), 0),
    "volumes": (lambda archive: [file.unlink() for file in volumes(archive)], 910),
    "moved": (lambda archive: archive.rename(archive.with_name("old")), 921),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_writer_begins_again_when_its_files_are_taken_away(folder, mistake):
    archive = folder / "parent/archive"
    commit, first_left = MISTAKES[mistake]
    writer = Feeder(archive, sync=1e-6)
    assert writer.feed(counting(10, 920, counting(0, 10).add("rotate"))) == 0
    commit(archive)
    assert writer.feed(counting(920, 930)) == 0
    assert numbers(archive) == list(range(first_left, 930))
    assert "being written by another program" in counting(0, 1).write(archive, status=1).stderr
    writer.close()
    assert numbers(archive) == list(range(first_left, 930))
    assert "All about n" in run("pminfo", "-t", "-a", volumes(archive)[0], "n").stdout
    if mistake == "moved":
        assert numbers(archive.with_name("old")) == list(range(921))
    if mistake in ("moved", "lock", "folder"):
        run("pmlogcheck", archive)


def test_removing_the_lock_lets_no_second_writer_in(folder):
    writer = Feeder(folder)
    writer.feed(counting(0, 10))
    (folder / "lock").unlink()
    assert "being written by another program" in counting(100, 110).write(folder, status=1).stderr
    writer.feed(counting(10, 20))
    writer.close()
    assert numbers(folder) == list(range(20))
    run("pmlogcheck", folder)


def test_a_writer_waits_for_another_that_has_taken_the_place_of_its_folder(folder):
    archive = folder / "archive"
    first = Feeder(archive, sync=1e-6)
    first.feed(counting(0, 5))
    shutil.rmtree(archive)
    second = Feeder(archive)
    assert second.feed(counting(100, 105)) == 0
    assert first.feed(counting(5, 10)) == 5
    second.close()
    assert first.feed(counting(10, 15)) == 0
    first.close()
    assert numbers(archive) == [*range(100, 105), *range(15)]
    run("pmlogcheck", archive)


def test_the_logger_says_that_its_folder_was_removed_and_followers_go_on(start_daemon, folder, watch):
    archive, daemon = folder / "archive", start_daemon(os={})
    logger = watch("pmlogger", "-h", daemon.host, "-t", "50ms", "--sync", "200ms", "--keep-age", "3d", archive, LOAD)
    wait_for(lambda: run("pminfo", "-a", archive, status=None).stdout)
    follower = watch("pmval", "-a", archive, "--records", "--follow", "--format", "json", LOAD)
    times = [json.loads(follower.line())["time"] for _ in range(3)]

    archive.rename(folder / "doomed")  # in one step, as rm may find a new journal in its way
    wait_for(lambda: "while it was being written; beginning again" in logger.stderr)
    shutil.rmtree(folder / "doomed")
    wait_for(lambda: (archive / "keep.yaml").exists())
    assert "age: 3d" in (archive / "keep.yaml").read_text()
    newest = json_lines(run("pmdumplog", "--format", "json", archive).stdout)[-1]["time"]
    while times[-1] <= newest:
        times.append(json.loads(follower.line())["time"])
    assert times == sorted(set(times)) and logger.stop() == 0


def test_a_follower_goes_on_in_a_new_archive_at_the_same_path(folder, watch):
    archive = folder / "archive"
    counting(0, 50).write(archive)
    follower = watch("pmval", "-a", archive, "-r", "--records", "--follow", "--format", "json", "n")
    follower.until(lambda line: '"value":49' in line)
    shutil.rmtree(archive)
    counting(100, 103).write(archive)
    for value in (100, 101, 102):
        follower.until(lambda line: f'"value":{value}' in line)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("target", ["volume", "link", "journal", "keep.yaml", "00000009-20300101T000000Z.metrics"])
def test_no_program_writes_its_output_over_an_archive(folder, target):
    archive = folder / "archive"
    counting(0, 10).write(archive)
    (folder / "rules").write_text("n > 1;")
    (folder / "link.csv").symlink_to(volumes(archive)[0])
    path = {"volume": volumes(archive)[0], "link": folder / "link.csv"}.get(target, archive / target)
    before = contents(folder)
    for command in [["pmrep", "-a", archive, "-F", path, "n"], ["pmrep", "-L", "-s", 1, "-F", path, LOAD],
                    ["pmchart", "-a", archive, "-o", path, "n"], ["pmie", "-a", archive, "-l", path, folder / "rules"],
                    ["pmlogger", "-L", "-s", 1, "-l", path, folder / "other"],
                    ["pmstap", "-o", path, "-e", "probe begin { exit() }"]]:
        assert f"{path} belongs to an archive" in run(*command, status=1).stderr
    assert contents(folder) == before


def test_no_program_writes_its_output_over_one_of_pcps_archives(folder):
    for name in ("day.0.xz", "day.meta.xz", "day.index"):
        (folder / name).write_text("precious")
    for path in contents(folder):
        assert "belongs to an archive" in run("pmrep", "-L", "-s", 1, "-F", path, LOAD, status=1).stderr
    run("pmrep", "-L", "-s", 1, "-F", folder / "day", LOAD)


def test_no_program_writes_its_output_over_a_file_that_it_reads(folder):
    texts = {"report": "[mine]\nkernel.all.load =\n", "derived": "a.b = 1\n", "script": "probe begin { exit() }"}
    for name, text in texts.items():
        (folder / name).write_text(text)
    for command in [["pmrep", "-L", "-s", 1, "-c", "report", "-F", "./report", ":mine"],
                    ["pmrep", "-L", "-s", 1, "--derived=/dev/null:derived", "-Fderived", LOAD],
                    ["pmstap", "-o", "script", "script"]]:
        assert "is also an input" in run(*command, status=1, cwd=folder).stderr
    assert {path.name: text.decode() for path, text in contents(folder).items()} == texts


def test_a_report_may_replace_an_earlier_one_beside_the_archive(folder):
    counting(0, 10).write(folder)
    (folder / "report").write_text("metricd\nwas here")
    run("pmrep", "-a", folder, "-F", folder / "report", "n")
    assert "count/s" in (folder / "report").read_text()


def two_agents():
    return Script().metric("app_mail_depth", "u32", "instant", indom="queue").metric(
        "app_web_depth", "u32", "instant", indom="queue")


def test_two_domains_of_one_name_keep_their_own_instances(folder):
    script = two_agents()
    for second in range(3):
        script.row(second, app_mail_depth={(0, "outbox"): 1}, app_web_depth={(0, "uploads"): 2})
    script.write(folder)
    assert replay(folder, "app.web.depth")[0] == (0, {"uploads": 2})
    assert replay(folder, "app.mail.depth")[0] == (0, {"outbox": 1})
    rows = run("pmrep", "-a", folder, "-s", 1, "-X", "queue", "-o", "csv", "app").stdout.splitlines()[1:]
    assert [row.replace('"', "").split(",")[-3:] for row in rows] == [["outbox", "1", ""], ["uploads", "", "2"]]


@pytest.mark.parametrize("seed", range(4))
def test_every_metric_is_replayed_with_its_own_instance_names(folder, seed):
    """Domains of one name agree at first, and then come to differ, and to agree again, at any row."""
    chance, names = random.Random(seed), [f"app_m{number}" for number in range(6)]
    script, rows = Script(), []
    for name in names:
        script.metric(name, indom="queue")
    for second in range(40):
        spellings = "a" if second < 3 else chance.choice(["a", "ab", "abcd"])
        row = {name: {(id, f"{chance.choice(spellings)}{id}"): second for id in range(3) if chance.random() < 0.7}
               for name in chance.sample(names, chance.choice([6, 6, 3]))}
        script.row(second, **row)
        rows.append(row)
    script.add("die").write(folder / "journal-only", status=-9)
    run("pmlogextract", folder / "journal-only", folder / "sealed")
    for name in names:
        expected = [(second, {key[1]: value for key, value in row[name].items()} or None)
                    for second, row in enumerate(rows) if name in row]
        for archive in ("journal-only", "sealed"):
            assert records(folder / archive, name.replace("_", ".")) == expected

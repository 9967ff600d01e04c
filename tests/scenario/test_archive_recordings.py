"""PCP's own archives: read, converted, and compared with what PCP makes of them."""

import functools
import lzma
import random
import re
import shutil
import struct
import subprocess
from collections import defaultdict

import pytest

from rig.peer import run_peer
from rig.programs import json_lines, run

# The bytes of "PCP + xz", and of VictoriaMetrics's data and index, from the recordings' README.
PEER_SIZES = {
    "20130706-a": (137_588, 0.922 * 103_174),
    "20180606": (321_304, 0.707 * 628_140),
    "pcp-pidstat-process-states": (250_788, 0.795 * 1_318_326),
    "linux-1s": (565_280, 0.396 * 1_262_839),
}
REPLAYED = {
    "20130706-a": ("47s", ["disk.dev.read", "kernel.all.load", "kernel.all.cpu.user", "hinv.ncpu"]),
    "20180606": ("97s", ["network.interface.in.bytes", "mem.util.free", "kernel.percpu.cpu.sys"]),
    "pcp-pidstat-process-states": ("7s", ["kernel.all.cpu.user", "kernel.all.load"]),
    "linux-1s": ("1.25s", ["disk.dev.write_bytes", "kernel.all.pswitch", "mem.util.free"]),
}


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    @functools.cache
    def convert(recording):
        folder = tmp_path_factory.mktemp("converted") / "archive"
        assert run("pmlogextract", recording, folder, timeout=300).stderr == ""
        return folder

    return convert


def parse_dump(text):
    """Each record's heading, and the lines of its metrics by name. PCP's order differs, and it has PMIDs."""
    text = re.sub(r"(?m)^    \d+\.\d+\.\d+ \((\S+)\):", r"    \1:", text).replace(":\n        inst", ": inst")
    for record in text.replace("\n        inst", "\0inst").strip("\n").split("\n\n"):
        heading, *lines = record.split("\n")
        yield heading, dict(line.strip().split(": ", 1) for line in lines)


def same_value(ours, theirs):
    """PCP prints 8 digits of a float and 16 of a double; we print as many as it takes."""
    (our_name, _, mine), (their_name, _, its) = ours.rpartition("value "), theirs.rpartition("value ")
    single = struct.unpack("f", struct.pack("f", float(mine)))[0]
    return our_name == their_name and its in (f"{float(mine):.16g}", f"{single:.8g}")


def assert_same_records(ours, theirs):
    count = 0
    for (our_heading, our_metrics), (heading, metrics) in zip(parse_dump(ours), parse_dump(theirs), strict=True):
        assert our_heading == heading and our_metrics.keys() == metrics.keys()
        for name, text in metrics.items():
            count += text.count("value ")
            if our_metrics[name] == text:
                continue
            if "value " not in text:  # an error, in each side's own words
                assert "No values" not in text and "value" not in our_metrics[name]
                continue
            for mine, its in zip(sorted(our_metrics[name].split("\0")), sorted(text.split("\0")), strict=True):
                assert mine == its or same_value(mine, its), (heading, name)
    return count


@pytest.mark.parametrize("name", PEER_SIZES)
def test_recording_converts_exactly_and_is_small(shared, convert, name):
    recording = shared / "recordings" / name
    archive = convert(recording)
    ours = run("pmdumplog", "-x", archive, timeout=300).stdout
    assert assert_same_records(ours, run_peer("pmdumplog", "-x", recording).stdout) > 100_000

    size = sum(path.stat().st_size for path in archive.iterdir())
    assert size <= PEER_SIZES[name][0] / 2 and size < PEER_SIZES[name][1]
    assert "no damage" in run("pmlogcheck", archive).stdout
    assert run("pminfo", "-dtTa", archive).stdout == run("pminfo", "-dtTa", recording).stdout


def parse_summary(text):
    """The figures and units of each series. Processes that had one name are told apart by their order."""
    series = defaultdict(list)
    for line in text.splitlines():
        name, instance, *figures = line.lstrip("*").split("\t")
        series[name, instance.split(" ")[0] if name.startswith("proc.") else instance].append(figures)
    return series


@pytest.mark.parametrize("name", PEER_SIZES)
def test_summary_agrees_with_pcp(shared, convert, name):
    recording = shared / "recordings" / name
    theirs = parse_summary(run_peer("pmlogsummary", "-fbmMy", "-p", "6", recording).stdout)
    ours = parse_summary(run("pmlogsummary", "-fbmMy", "-p", "6", convert(recording)).stdout)
    descs = json_lines(run("pminfo", "-d", "--format", "json", "-a", recording).stdout)
    semantics = {desc["name"]: desc["semantics"] for desc in descs}
    assert ours.keys() == theirs.keys() and len(ours) > 90

    for key, ((mine,), (its,)) in ((key, (ours[key], theirs[key])) for key in theirs):
        assert mine[-1] == its[-1], key
        if len(its) == 1:
            continue
        expected = [float(figure) for figure in its[:-1]]
        if semantics[key[0]] == "instant" and expected[4] == 1:
            expected[1] = expected[0]  # PCP gives a single value a time average of 0
        # PCP counts a discrete value once more at each gap and at the end, which moves its plain mean.
        first = 1 if semantics[key[0]] == "discrete" else 0
        assert [float(figure) for figure in mine[first:-1]] == pytest.approx(expected[first:], rel=1e-6, abs=2e-6), key


def parse_pmval(text):
    """The values by day and millisecond. PCP prints microseconds, and may spell 05.000000 as 04.1000000."""
    table = {}
    for day, *clock, fraction, cells in re.findall(r"(?m)^(.{10}) (\d+):(\d+):(\d+)\.(\d+) \d+(.*)", text):
        seconds = functools.reduce(lambda total, part: total * 60 + int(part), clock, 0)
        time = seconds * 1000 + int(fraction) // (1 if len(fraction) == 3 else 1000)
        table[day, time] = [float(cell) for cell in cells.split() if re.fullmatch(r"[\d.]+", cell)]
    return table


@pytest.mark.parametrize("name", PEER_SIZES)
def test_replay_agrees_with_pcp(shared, convert, name):
    recording = shared / "recordings" / name
    step, metrics = REPLAYED[name]
    for metric in metrics:
        options = ["-X", "-f", "4", "-w", "30", "-A", "1min", "-t", step, metric]
        theirs = parse_pmval(run_peer("pmval", "-a", recording, *options).stdout)
        assert sum(map(bool, theirs.values())) > 100
        for archive in (recording, convert(recording)):
            ours = parse_pmval(run("pmval", "-a", archive, *options).stdout)
            # The last step moves to the last record, if it is close to it.
            for time, values in list(theirs.items())[:-1]:
                assert ours.get(time, []) == pytest.approx(values, abs=1.1e-4), (metric, time)


@pytest.mark.parametrize("version", [2, 3])
def test_archives_of_pcps_logger_in_several_volumes(pmcd, folder, version):
    config = "log mandatory on once { hinv.ncpu kernel.uname.release }\n" \
             "log mandatory on 100 msec { kernel.all.load kernel.percpu.cpu.user proc.psinfo.ppid }\n"
    churn = subprocess.Popen(["sh", "-c", "for i in $(seq 30); do sleep 0.1; done"])
    run_peer("pmlogger", "-h", pmcd.host, "-V", version, "-s", 14, "-v", 5, "-l", folder / "log", folder / "a",
             input=config)
    churn.wait()
    assert (folder / "a.1").exists()
    theirs = run_peer("pmdumplog", folder / "a").stdout
    theirs = re.sub(r"(?m)^(\d\d:\d\d:\d\d\.\d{6})\d*", r"\1", theirs)
    assert assert_same_records(run("pmdumplog", folder / "a.meta").stdout, theirs) > 50
    assert f"Version {version})" in run("pmdumplog", "-l", folder / "a.0").stdout


@pytest.fixture
def plain(shared, folder):
    """An uncompressed copy of a recording, as folder/day."""
    source = shared / "recordings/20130706-a"
    shutil.copyfile(f"{source}.meta", folder / "day.meta")
    (folder / "day.0").write_bytes(lzma.open(f"{source}.0.xz").read())
    return folder / "day"


def test_help_and_labels_come_along(shared):
    lines = json_lines(run("pmdumplog", "--format", "json", "-deh", shared / "recordings/linux-1s",
                           "disk.dev.read").stdout)
    assert lines[0]["help"] == "per-disk read operations"
    assert lines[0]["labels"]["agent"] == "linux" and lines[0]["labels"]["hostname"] == "vm"
    assert '"device_name":"vda"' in run("pminfo", "-l", "-a", shared / "recordings/linux-1s", "disk.dev.read").stdout


def test_a_folder_and_a_list_are_one_timeline(plain, folder):
    (folder / "parts").mkdir()
    run_peer("pmlogextract", "-T", "2h", plain, folder / "parts/z")
    run_peer("pmlogextract", "-S", "3h", "-T", "2h", plain, folder / "parts/a")
    (folder / "parts/empty.meta").touch()
    outputs = [run("pmval", "-t", "30m", "-a", name, "mem.util.free")
               for name in (folder / "parts", f"{folder}/parts/a,{folder}/parts/z.0")]
    rows = [[line for line in done.stdout.splitlines() if line[2:3] == ":"] for done in outputs]
    assert rows[0] == rows[1] and rows[0] == sorted(rows[0]) and len(rows[0]) == 11
    assert sum("nothing was recorded" in row for row in rows[0]) == 2
    assert "empty.meta" in outputs[0].stderr


def test_types_that_we_lack_are_skipped_with_a_note(plain):
    meta = bytearray(plain.with_suffix(".meta").read_bytes())
    at = meta.index(b"hinv.machine") - 24  # from its name back to its type
    meta[at:at + 4] = struct.pack(">I", 9)
    plain.with_suffix(".meta").write_bytes(meta)
    done = run("pminfo", "-f", "-a", plain, "hinv")
    assert "hinv.ncpu" in done.stdout and "hinv.machine" not in done.stdout
    assert "skipping hinv.machine: event records" in done.stderr


@pytest.mark.parametrize("suffix, compress", [("", "cat"), (".xz", "xz -0"), (".zst", "zstd")])
def test_each_compression_whole_and_torn(plain, suffix, compress):
    whole = run("pmdumplog", plain, "mem.util.free").stdout
    data = plain.with_suffix(".0").read_bytes()
    plain.with_suffix(".0").unlink()
    data = subprocess.run(compress.split(), input=data, capture_output=True, check=True).stdout
    plain.with_suffix(f".0{suffix}").write_bytes(data)
    done = run("pmdumplog", plain, "mem.util.free")
    assert (done.stdout, done.stderr) == (whole, "")

    plain.with_suffix(f".0{suffix}").write_bytes(data[:len(data) // 2])
    done = run("pmdumplog", plain, "mem.util.free")
    assert whole.startswith(done.stdout) and len(done.stdout) > len(whole) // 4
    assert "cut short: lost its metrics after 2013-07-0" in done.stderr
    run("pmlogcheck", plain, status=1)


def test_garbled_pcp_archives_do_no_harm(plain):
    chance = random.Random(1)
    originals = {path: path.read_bytes()[:12000] for path in (plain.with_suffix(".meta"), plain.with_suffix(".0"))}
    for _ in range(40):
        for path, original in originals.items():
            data = bytearray(original)
            for _ in range(chance.choice([1, 20])):
                data[chance.randrange(132, len(data))] = chance.choice([0, 0x7f, 0xff, chance.randrange(256)])
            path.write_bytes(data)
        assert run("pmdumplog", "-a", plain, status=None).returncode in (0, 1)

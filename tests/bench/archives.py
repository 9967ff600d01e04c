"""Archives: their size, the speed of replay, and the logger's cost."""

import os
import random
import shutil
import subprocess
import threading
from pathlib import Path
from typing import Iterator, Sequence

from bench.frame import Bench, Result, interleave, peak_memory, row, time_command
from rig.daemon import Daemon
from rig.peer import peer_environment, peer_path, run_peer
from rig.programs import BUILD, SHARED, environment, program, run

RECORDINGS = SHARED / "recordings"
METRIC = "kernel.all.cpu.user"
JOBS = [("one metric over a day", "pmval", ["-a", "{}", METRIC], 50), ("summary of a day", "pmlogsummary", ["{}"], 5)]
# VictoriaMetrics 1.79's data and index, in bytes, as the recordings' README gives them.
VICTORIA_METRICS = {"20130706-a": 0.922 * 103_174, "20180606": 0.707 * 628_140,
                    "pcp-pidstat-process-states": 0.795 * 1_318_326, "linux-1s": 0.396 * 1_262_839}


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def size_with_xz(name: str) -> int:
    """As PCP's daily job leaves an archive."""
    total = 0
    for path in RECORDINGS.glob(f"{name}.*"):
        plain = subprocess.run(["xz", "-dcf", path], check=True, capture_output=True).stdout
        total += len(plain if path.suffix == ".index" else subprocess.run(
            ["xz", "-0", "--block-size=10MiB"], input=plain, check=True, capture_output=True).stdout)
    return total


@row
def archive_size(bench: Bench) -> Iterator[Result]:
    for name, database in VICTORIA_METRICS.items():
        run("pmlogextract", RECORDINGS / name, bench.folder / name)
        ours = [size_of(bench.folder / name) / 1000]
        yield Result(f"size of {name}", "kB", [size_with_xz(name) / 1000], ours, 2, peer_name="PCP + xz")
        yield Result(f"size of {name}", "kB", [database / 1000], ours, 1, "a stored figure", "VictoriaMetrics")


@row
def archive_replay(bench: Bench) -> Iterator[Result]:
    """Needs 4 GB of disk for PCP's day. Times are processor time."""
    day, days, theirs = bench.folder / "day", bench.folder / "days", bench.folder / "pcp"
    helpers = BUILD / "tests/archives"
    subprocess.run([helpers / "prolong-archive", RECORDINGS / "linux-1s", "86400", day, theirs], check=True)
    their_size = sum(path.stat().st_size for path in bench.folder.glob("pcp.*"))
    sizes = f"{their_size / 1e6:.0f} and {size_of(day) / 1e6:.1f} MB"

    for work, tool, arguments, target in JOBS:
        commands = [[word.format(archive) for word in arguments] for archive in (theirs, day)]
        costs = interleave(lambda: time_command([peer_path(tool), *commands[0]], peer_environment())[1] * 1e3,
                           lambda: time_command([program(tool), *commands[1]], runs=3)[1] * 1e3, 3)
        yield Result(work, "ms", *costs, target, sizes)
    for path in bench.folder.glob("pcp.*"):
        path.unlink()

    # Both sides should be equal, so the target leaves a tenth for noise.
    subprocess.run([helpers / "repeat-archive", day, "10", days], check=True)
    hours = [[program("pmval"), "-a", archive, "-S", start, "-T", "1h", METRIC]
             for archive, start in ((day, "12h"), (days, "5d12h"))]
    costs = interleave(lambda: time_command(hours[0], runs=15)[1] * 1e3,
                       lambda: time_command(hours[1], runs=15)[1] * 1e3, 9)
    yield Result("an hour out of ten days", "ms", *costs, 0.9, peer_name="one day")
    for _, tool, arguments, _ in JOBS:
        short, long = (peak_memory(program(tool), *(word.format(archive) for word in arguments))
                       for archive in (day, days))
        yield Result(f"memory of {tool} over ten days", "MiB", [short], [long], 0.9, peer_name="one day")


def names_with_values(text: str) -> set[str]:
    """From pmprobe."""
    return {line.split()[0] for line in text.splitlines() if int(line.split()[1]) > 0}


def cpu_of(command: Sequence[object], env: dict[str, str], archive: Path) -> float:
    archive.mkdir()
    seconds = time_command([*command, archive / "a"], env)[1]
    shutil.rmtree(archive)
    return seconds


@row
def archive_logger(bench: Bench) -> Iterator[Result]:
    """Each round is one whole block, so that sealing it is counted, and so is starting up."""
    daemon, pmcd, samples = bench.metricd(), bench.pmcd(), 900
    ours = {name for name, metric in daemon.fetch_all().items() if metric.values}
    theirs = names_with_values(run_peer("pmprobe", "-h", pmcd.host, check=False).stdout)
    names = sorted(name for name in ours & theirs if not name.startswith(("proc.", "cgroup.")))
    config = bench.folder / "config"
    config.write_text("log mandatory on 10 msec {\n" + "\n".join(names) + "\n}\n")
    options = ["-c", config, "-s", samples, "-l", bench.folder / "log"]
    costs = interleave(
        lambda: cpu_of([peer_path("pmlogger"), "-h", f"unix:{pmcd.socket}", *options], peer_environment(),
                       bench.folder / "archive") / samples * 1e6,
        lambda: cpu_of([program("pmlogger"), "-h", daemon.host, *options], environment(),
                       bench.folder / "archive") / samples * 1e6, 2)
    yield Result("logger, for each sample", "µs", *costs, 1, f"{len(names)} metrics")


def busy_interfaces(bench: Bench, count: int) -> Daemon:
    """A daemon whose made-up network interfaces all count up, by random amounts."""
    net = bench.folder / "machine/proc/net"
    net.mkdir(parents=True)
    chance, stop = random.Random(1), threading.Event()
    texts = ["Inter-|\n face |\n" + "".join(
        f"if{i}: {' '.join(str(turn * 10**6 + chance.randrange(10**6)) for _ in range(16))}\n" for i in range(count))
        for turn in range(31)]
    (net / "dev").write_text(texts[0])

    def keep_changing() -> None:
        while not stop.wait(0.005):
            (net / "draft").write_text(chance.choice(texts))
            os.replace(net / "draft", net / "dev")

    thread = threading.Thread(target=keep_changing)
    thread.start()
    bench.stack.callback(thread.join)
    bench.stack.callback(stop.set)
    return bench.metricd({"agents": {"os": {"root": bench.folder / "machine"}}})


@row
def archive_logger_memory(bench: Bench) -> Iterator[Result]:
    daemon = busy_interfaces(bench, 1250)
    names = ["network.interface.in", "network.interface.out", "network.interface.collisions"]
    series = sum(len(metric.values) for metric in daemon.fetch_all(*names).values())
    assert series >= 20_000, series
    peak = peak_memory(program("pmlogger"), "-h", daemon.host, "-t", "40ms", "-s", 300, bench.folder / "a", *names)
    yield Result("logger's peak memory", "MiB", [64], [peak], 1, f"{series} series, all changing", "limit")

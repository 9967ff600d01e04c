"""Runs everything under faults for some minutes, and then judges memory, descriptors, clients and the archive."""

import itertools
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Iterator

from bench.serving import resident_mib
from rig.programs import json_lines, run, wait_for
from soak.faults import WITNESSES, all_faults
from soak.world import World

FAULT_SECONDS, CALM_SECONDS = 6, 6
RECOVERY_SECONDS = 15  # agents and targets are tried again within 10 s
LONGEST_HOLE = 2.5

Readings = dict[str, list[tuple[float, float, int]]]  # time, resident MiB and descriptors, by process
Window = tuple[str, float, float]  # what was harmed, from when, and until when


def measure(world: World, readings: Readings) -> None:
    pids = {name: process.pid for name, process in world.programs.items()}
    for name, pid in {**pids, **{f"agent {name}": pid for name, pid in world.agent_pids().items()}}.items():
        with suppress(FileNotFoundError, ProcessLookupError):
            readings[name].append((time.time(), resident_mib([pid], "Rss:"), len(os.listdir(f"/proc/{pid}/fd"))))
    assert all(process.poll() is None for process in world.programs.values()), "a program has ended"


def browse(world: World) -> None:
    assert world.proxy.request("/metrics").status == 200
    world.proxy.get("charts", view=random.choice(["overview", "processes", "erlang", "databases"]), start="-10m")


def torment(world: World, seconds: float, readings: Readings) -> list[Window]:
    faults, windows, began = all_faults(world), [], time.time()
    random.shuffle(faults)
    for fault in itertools.cycle(faults):
        if (start := time.time()) - began > seconds:
            break
        print(f"{start - began:5.0f} s: {fault.kind} {fault.victim}", flush=True)
        with fault.during():
            time.sleep(FAULT_SECONDS / 2)
            browse(world)
            time.sleep(FAULT_SECONDS / 2)
        windows.append((fault.victim, start, time.time() + RECOVERY_SECONDS))
        time.sleep(CALM_SECONDS)
        measure(world, readings)
    time.sleep(RECOVERY_SECONDS)
    return windows


def judge_growth(readings: Readings, began: float, ended: float) -> Iterator[str]:
    """The last third of the run is set against the middle one."""
    print("\n| Process | Peak MiB in each third | Peak descriptors |\n|---|---|---|")
    for name, series in readings.items():
        thirds = [[entry for entry in series if int(3 * (entry[0] - began) / (ended - began)) == n] for n in range(3)]
        memory, files = ([max(entry[field] for entry in third) for third in thirds] for field in (1, 2))
        print(f"| {name} | {', '.join(f'{peak:.1f}' for peak in memory)} | {', '.join(map(str, files))} |")
        if memory[2] > memory[1] * 1.1 + 1 or files[2] > files[1] + 4:
            yield f"{name} has not levelled off"


def judge_archive(world: World, windows: list[Window], began: float, ended: float) -> Iterator[str]:
    if (check := run("pmlogcheck", world.archive, status=None)).returncode:
        yield check.stdout + check.stderr
    print("\n| Metric | Samples | Holes, all of which a fault must explain |\n|---|---|---|")
    for name, causes in WITNESSES.items():
        records = json_lines(run("pmdumplog", "--format", "json", world.archive, name).stdout)
        times = [datetime.fromisoformat(record["time"]).timestamp() for record in records if record.get("values")]
        times = [began, *(moment for moment in times if began < moment < ended), ended]
        holes = [(start, end) for start, end in itertools.pairwise(times) if end - start > LONGEST_HOLE]
        print(f"| {name} | {len(times) - 2} | {len(holes)} |")
        excused = {second for victim, start, end in windows if victim in causes
                   for second in range(int(start) - 2, int(end) + 1)}
        yield from (f"{name} is missing from {start - began:.0f} s to {end - began:.0f} s, and no fault explains that"
                    for start, end in holes if not excused.issuperset(range(int(start), int(end) + 1)))


def judge_clients(world: World, samples_before: list[int], seconds: float) -> Iterator[str]:
    least = min(after - before for before, after in zip(samples_before, world.crowd.samples))
    print(f"\nEach of {len(samples_before)} clients got at least {least} samples in {seconds:.0f} s.")
    if least < 0.99 * seconds - 2:
        yield "a client missed ticks"
    yield from world.crowd.trouble


def main() -> int:
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 20
    random.seed(1)
    with tempfile.TemporaryDirectory(prefix="soak-") as folder, ExitStack() as stack:
        os.chmod(folder, 0o755)
        world = World(Path(folder), stack)
        for name in WITNESSES:
            wait_for(lambda: run("pmdumplog", world.archive, name, status=None).stdout.count(" value ") > 0, name)
        readings: Readings = defaultdict(list)
        began, samples_before = time.time(), list(world.crowd.samples)
        windows = torment(world, minutes * 60, readings)
        ended = time.time()
        failures = [*judge_clients(world, samples_before, ended - began), *judge_growth(readings, began, ended)]
        world.logger.stop()
        failures += judge_archive(world, windows, began, ended)
    print("", *failures, f"soak: {len(windows)} faults, {len(failures)} failures", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

"""How the cost of replay grows with the metrics, the instances and the days of an archive."""

import random
from pathlib import Path
from typing import Iterator

from bench.frame import Bench, Result, compare_growth, row
from rig.archives import DAY, Script
from rig.programs import program

MINUTE = 60


def many_metrics(path: Path, size: int) -> None:
    """Two hours of 1,000 counters for each unit of size."""
    chance = random.Random(1)
    counters = {f"work_g{number // 100}_m{number}": 0 for number in range(1000 * size)}
    script = Script()
    for name in counters:
        script.metric(name)
    for minute in range(120):
        counters = {name: value + chance.randrange(100) for name, value in counters.items()}
        script.row(minute * MINUTE, None, 1, **counters)
    script.write(path)


def churning(path: Path, minutes: int, alive: int, new: int) -> None:
    """A counter and a gauge of so many instances, of which so many are replaced each minute."""
    chance = random.Random(1)
    script = Script().metric("work_g0_m0", indom="job").metric("work_g0_m1", semantics="instant", indom="job")
    for minute in range(minutes):
        jobs = [(number, f"job{number}") for number in range(minute * new, minute * new + alive)]
        script.row(minute * MINUTE, work_g0_m0={job: 100 * minute + chance.randrange(100) for job in jobs},
                   work_g0_m1={job: chance.randrange(100) for job in jobs})
    script.write(path)


def many_instances(path: Path, size: int) -> None:
    churning(path, 120, 500 * size, 10 * size)


def many_days(path: Path, size: int) -> None:
    churning(path, size * DAY // MINUTE, 50, 10)


def commands(archive: Path) -> dict[str, list[object]]:
    return {
        "pmrep --reduce": [program("pmrep"), "-a", archive, "-t", "10m", "--reduce", "max", "-o", "json", "work"],
        "pmlogsummary": [program("pmlogsummary"), archive, "work"],
        "pmchart": [program("pmchart"), "-a", archive, "-o", archive.with_suffix(".txt"), "work.g0.m0"],
        "pmchart --compare": [program("pmchart"), "-a", archive, "--compare", "-S", "-30m"],
    }


@row
def replay_growth(bench: Bench) -> Iterator[Result]:
    for what, make in (("metrics", many_metrics), ("instances", many_instances), ("days", many_days)):
        small, large = bench.folder / f"{what}-1", bench.folder / f"{what}-10"
        make(small, 1)
        make(large, 10)
        for client, command in commands(small).items():
            yield from compare_growth(f"the {what}: {client}", command, commands(large)[client])

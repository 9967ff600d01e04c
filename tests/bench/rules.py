"""Rules over a day's archive, and how the cost of rules and derived metrics grows."""

import os
import subprocess
from pathlib import Path
from typing import Iterator

from bench.frame import Bench, Result, compare_growth, interleave, row, time_command
from rig.archives import Script
from rig.peer import peer_environment, peer_path
from rig.programs import SHARED, environment, program, run

DAY = SHARED / "recordings/20180606"
# Each is used ten times, with N from 1 to 10, so that some fire often, some seldom and some never.
CONDITIONS = [
    "100 * (kernel.all.cpu.user + kernel.all.cpu.sys) / hinv.ncpu > N",
    "some_inst 100 * (kernel.percpu.cpu.user + kernel.percpu.cpu.sys) > 5 * N",
    "kernel.all.load #'1 minute' > hinv.ncpu * N / 10",
    "100 * mem.util.available / mem.physmem < 8 * N",
    "30 %_sample swap.pagesout @0..9 >= N",
    "some_inst (disk.dev.total > N count / sec && disk.dev.write > disk.dev.read)",
    "some_inst disk.dev.write_rawactive / disk.dev.write > N msec / count",
    'some_inst match_inst "^e" network.interface.in.bytes + network.interface.out.bytes > N Kbyte / sec',
    "some_inst filesys.full > 9 * N",
    "rising avg_sample kernel.all.pswitch @0..4 > 100 * N",
]


@row
def rules(bench: Bench) -> Iterator[Result]:
    file, native = bench.folder / "rules", bench.folder / "day"
    file.write_text("".join(f'r{number}_{n} = {text.replace("N", str(n))} -> print 30 min "r{number}_{n}" " %v";\n'
                            for number, text in enumerate(CONDITIONS) for n in range(1, 11)))
    run("pmlogextract", DAY, native)
    window = ["-t", "60", "-A", "1min"]
    peer = [peer_path("pmie"), "-q", "-a", str(DAY), *window, str(file)]
    for work, archive in ("100 rules over a day", native), ("100 rules over a day, in PCP's format", DAY):
        ours = [program("pmie"), "-a", str(archive), *window, str(file)]
        fired = [subprocess.run(command, env=env, check=True, capture_output=True).stdout.count(b"\n")
                 for command, env in ((peer, peer_environment()), (ours, environment()))]
        assert abs(fired[0] - fired[1]) <= fired[0] // 100 < fired[0], f"the two fired {fired} times"
        costs = interleave(lambda: quietly(peer, peer_environment()), lambda: quietly(ours, environment()), 5)
        yield Result(work, "ms", *costs, 5, f"{fired[0]} and {fired[1]} actions")


def quietly(command: list[str], env: dict[str, str]) -> float:
    """PCP's pmie has remarks for standard error, which do not belong among the results."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            return time_command(command, env)[0] * 1000
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def wide_archive(path: Path, metrics: int) -> Path:
    """Ten records of so many gauges."""
    names = [f"wide_g{number // 100}_m{number}" for number in range(metrics)]
    script = Script()
    for name in names:
        script.metric(name, semantics="instant")
    for second in range(10):
        script.row(second, None, 1, **dict.fromkeys(names, second))
    script.write(path)
    return path


def deep_archive(path: Path, instances: int) -> Path:
    """Ten records of two metrics, which number the same names in opposite orders. A tenth are new in each record."""
    script = Script().metric("up", semantics="instant", indom="queue").metric("down", indom="queue")
    for second in range(10):
        numbers = range(second * instances // 10, second * instances // 10 + instances)
        script.row(second, up={(number, f"q{number}"): second % 2 for number in numbers},
                   down={(2 * instances - number, f"q{number}"): second for number in numbers})
    script.write(path)
    return path


def growing_work(folder: Path, size: int) -> dict[str, list[object]]:
    """Commands whose rules, definitions, metrics and instances are all in proportion to `size`."""
    folder.mkdir()
    wide, deep = wide_archive(folder / "wide", 2 * size), deep_archive(folder / "deep", 2 * size)
    pairs = [" + ".join(f"wide.g{number // 100}.m{number}" for number in (2 * n, 2 * n + 1)) for n in range(size)]
    texts = {
        "plain": "".join(f'{pair} > 17 -> print "high";\n' for pair in pairs),
        "definitions": "".join(f"sum.s{n} = {pair}\n" for n, pair in enumerate(pairs)),
        "derived": "".join(f'sum.s{n} > 17 -> print "high";\n' for n in range(size)),
        "named": "".join(f'up #q{2 * size - 1 - n % (size // 5)} + {n} < 0 -> print "low";\n' for n in range(size)),
        "alerts": 'some_inst (up > 0 && down > 0) -> print "%i" recovered -> print "%i";\n'
                  'some_inst rate max_host up > 5 -> print "fast";\n',
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    pmie, derived = [program("pmie"), "-t", 1, "-a"], ["--derived", folder / "definitions"]
    return {
        "rules and metrics": [*pmie, wide, folder / "plain"],
        "rules on derived metrics": [*pmie, wide, *derived, folder / "derived"],
        "derived metrics, fetched": [program("pminfo"), "-f", "-a", wide, *derived, "sum"],
        "rules on named instances": [*pmie, deep, folder / "named"],
        "instances, paired by name, with alerts": [*pmie, deep, folder / "alerts"],
    }


@row
def rules_growth(bench: Bench) -> Iterator[Result]:
    small, large = growing_work(bench.folder / "small", 1000), growing_work(bench.folder / "large", 10000)
    for work in small:
        yield from compare_growth(f"the {work}", small[work], large[work])

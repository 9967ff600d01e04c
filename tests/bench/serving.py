"""What it costs to serve the system's metrics."""

import subprocess
from pathlib import Path
from typing import Iterator

from bench.frame import Bench, Result, compare_fetches, family, interleave, row, time_command
from rig.daemon import Daemon
from rig.peer import Pmcd, peer_environment, peer_path, run_peer
from rig.programs import BUILD, program, run

# What PCP's pmstat fetches.
PMSTAT = [
    "kernel.all.load", "swap.used", "mem.util.free", "mem.util.bufmem", "mem.util.cached", "swap.pagesin",
    "swap.pagesout", "disk.all.blkread", "disk.all.blkwrite", "kernel.all.intr", "kernel.all.pswitch",
    *(f"kernel.all.cpu.{kind}" for kind in ("user", "nice", "sys", "intr", "idle", "wait.total", "steal", "guest",
                                            "guest_nice")),
]


@row
def fetches(bench: Bench) -> Iterator[Result]:
    pmcd, metricd = bench.pmcd(), bench.metricd()
    for work, names, count, target in (("one metric, `kernel.all.load`", ["kernel.all.load"], 10000, 1.7),
                                       (f"pmstat's {len(PMSTAT)} metrics", PMSTAT, 2000, 2.5)):
        yield compare_fetches(f"server CPU: {work}", bench.load(pmcd, names), bench.load(metricd, names), count, target)


@row
def floor(bench: Bench) -> Iterator[Result]:
    """Waking a server costs it the same whatever it does then, and on a virtual machine that can be most of a fetch."""
    ours, count = bench.load(bench.metricd(), ["kernel.all.load"]), 10000
    command = [str(BUILD / "tests/bench/serving-floor"), "/proc/loadavg", str(count)]
    costs = interleave(lambda: float(subprocess.check_output(command)) * 1e6, lambda: ours.fetch(count) * 1e6, 9)
    yield Result("server CPU: one metric, beside a bare server that parses and encodes nothing", "µs", *costs, 0,
                 peer_name="floor")


@row
def watchers(bench: Bench) -> Iterator[Result]:
    peer, ours = bench.load(bench.pmcd(), PMSTAT, 1000), bench.load(bench.metricd(), PMSTAT, 1000)
    costs = interleave(lambda: peer.watch(4) * 100, lambda: ours.watch(4) * 100, 3)
    yield Result("server CPU: 1,000 clients, pmstat's set, each second", "% of a core", *costs, 20,
                 f"{peer.values:.0f} and {ours.values:.0f} values a sample")


@row
def whole_pminfo(bench: Bench) -> Iterator[Result]:
    peer_host, our_host = f"unix:{bench.pmcd().socket}", bench.metricd().host
    cases: list[tuple[list[str], int, float]] = [(["kernel.all.load"], 60, 2), ([], 3, 3)]
    for names, runs, target in cases:
        peer_arguments, our_arguments = ["-h", peer_host, "-f", *names], ["-h", our_host, "-f", "--all", *names]
        counts = [output.stdout.count(" value ")
                  for output in (run_peer("pminfo", *peer_arguments), run("pminfo", *our_arguments))]
        costs = interleave(
            lambda: time_command([peer_path("pminfo"), *peer_arguments], peer_environment(), runs)[0] * 1e3,
            lambda: time_command([program("pminfo"), *our_arguments], runs=runs)[0] * 1e3, 7)
        yield Result(f"wall time: `{' '.join(['pminfo -f', *names])}`, whole process", "ms", *costs, target,
                     f"{counts[0]} and {counts[1]} values")


def resident_mib(pids: list[int], field: str) -> float:
    lines = (line for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


@row
def idle_memory(bench: Bench) -> Iterator[Result]:
    servers: list[Pmcd | Daemon] = [bench.pmcd(), bench.metricd()]
    for server in servers:
        bench.load(server, PMSTAT).stop()
    peer, ours = (family(server.pid) for server in servers)
    yield Result("resident memory, idle, system agents only", "MiB", [resident_mib(peer, "Rss:")],
                 [resident_mib(ours, "Rss:")], 1.5,
                 f"with the launcher; shared pages apportioned, {resident_mib(peer, 'Pss:'):.1f} and "
                 f"{resident_mib(ours, 'Pss:'):.1f}")

"""What it costs to serve all of a machine, and its processes."""

import os
import resource
import signal
import statistics
import threading
import time
from contextlib import contextmanager
from typing import Iterator

from bench.frame import Bench, Load, Result, compare_fetches, interleave, row
from bench.serving import PMSTAT
from rig.daemon import Daemon
from rig.peer import Pmcd, run_peer

PROCESS = [f"proc.psinfo.{leaf}" for leaf in ("utime", "stime", "rss", "vsize")]


@row
def all_system_metrics(bench: Bench) -> Iterator[Result]:
    """Those that both know. Either reads the socket tables, which are most of the cost, only if asked."""
    pmcd, metricd = bench.pmcd(), bench.metricd()
    theirs = set(run_peer("pminfo", "-h", pmcd.host).stdout.split())
    choices: dict[str, list[str]] = {"": ["--all"], " but the costly ones": []}
    for label, options in choices.items():
        names = [name for name in metricd.fetch_all(*options, status=None)
                 if name in theirs and not name.startswith(("proc.", "cgroup."))]
        yield compare_fetches(f"server CPU: all {len(names):,} system metrics{label}", bench.load(pmcd, names),
                              bench.load(metricd, names), 30, 1.7)


@contextmanager
def sleepers(count: int) -> Iterator[None]:
    """They end by themselves in ten minutes, should the benchmark die."""
    pids: list[int] = []
    try:
        for _ in range(count):
            pids.append(os.posix_spawn("/bin/sleep", ["sleep", "600"], {"LC_ALL": "C"}))
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        for pid in pids:
            os.waitpid(pid, 0)


def pmstat_milliseconds(bench: Bench, server: Daemon | Pmcd, scans: Load) -> float:
    """The median wait for pmstat's set, while another client asks for processes without a pause."""
    watcher, done, waits = bench.load(server, PMSTAT), threading.Event(), []

    def scan() -> None:
        while not done.is_set():
            scans.fetch(2)

    scanner = threading.Thread(target=scan)
    scanner.start()
    for _ in range(9):
        time.sleep(0.03)
        began = time.perf_counter()
        watcher.fetch(1)
        waits.append(time.perf_counter() - began)
    done.set()
    scanner.join()
    return statistics.median(waits) * 1e3


@row
def processes(bench: Bench) -> Iterator[Result]:
    def few_descriptors() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    def each(load: Load, count: int) -> float:
        return load.fetch(count) * 1e6 / (load.values / len(PROCESS))

    pmcd, metricd, limited = bench.pmcd(), bench.metricd(), bench.metricd(preexec_fn=few_descriptors)
    with sleepers(2000):
        peer, ours = bench.load(pmcd, PROCESS), bench.load(metricd, PROCESS)
        yield compare_fetches("server CPU: 4 metrics of 2,000 processes", peer, ours, 10, 1.8)
        yield Result("reply bytes, the processes above", "bytes", [peer.reply_bytes], [ours.reply_bytes], 4)
        at_2000 = [each(ours, 10) for _ in range(5)]
        with sleepers(18000):
            peer.fetch(1), ours.fetch(2)
            yield compare_fetches("server CPU: 4 metrics of 20,000 processes", peer, ours, 2, 1.8, rounds=5)
            for label, load in (("", ours), (", 1,024 descriptors", bench.load(limited, PROCESS))):
                yield Result(f"server CPU a process: at 20,000{label}", "µs", at_2000,
                             [each(load, 2) for _ in at_2000], 1 / 1.5, peer_name="at 2,000,")
            costs = interleave(lambda: pmstat_milliseconds(bench, pmcd, peer),
                               lambda: pmstat_milliseconds(bench, metricd, ours), 3)
            yield Result("wait for pmstat's set, while 20,000 processes are fetched", "ms", *costs, 10)

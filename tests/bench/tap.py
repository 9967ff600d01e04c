"""The cost of watching one program from outside."""

import shutil
import time
from typing import Iterator

from bench.frame import Bench, Result, cpu_seconds, interleave, row, time_command
from rig.pmtap import Results
from rig.programs import environment, program, wait_for
from rig.targets import Target

# What ps can tell of procstat's figures.
FIGURES = "cputimes,%cpu,rss,pss,min_flt,maj_flt,nlwp,rchars,wchars,rops,wops,rbytes,wbytes"
# It wakes between any two samples, so that nothing can be skipped as unchanged.
PROGRAM = ["ruby", "-e", "$stdout.sync = true; p $$; Array.new(100) { +'x' } until IO.select([$stdin], [], [], 0.01)"]
INTERVAL = 0.05


def per_sample(pmtap: Target, results: Results) -> float:
    samples, cpu = len(results.lines("procstat")), cpu_seconds([pmtap.pid])
    time.sleep(1)
    return (cpu_seconds([pmtap.pid]) - cpu) / (len(results.lines("procstat")) - samples) * 1e6


def per_ps(option: str, pid: str) -> float:
    """At the same pace, since a program that has slept starts with cold caches."""
    costs = []
    for _ in range(10):
        time.sleep(INTERVAL)
        costs.append(time_command([shutil.which("ps"), "-o", FIGURES, option, pid])[1])
    return sum(costs) / len(costs) * 1e6


@row
def tap(bench: Bench) -> Iterator[Result]:
    for taps, work in (("procstat", "a sample of a process"),
                       ("procstat,gcstat,objspace,jvm", "the same, with all the taps that a command gets")):
        results = Results(bench.folder / taps)
        pmtap = Target(program("pmtap"), "-q", "-t", INTERVAL, "-o", results.folder, "--tap", taps, *PROGRAM,
                       env=environment())
        try:
            pid = pmtap.answer()
            wait_for(lambda: len(results.lines("procstat")) > 5, "pmtap to settle")
            costs = interleave(lambda: per_ps("-p", pid), lambda: per_sample(pmtap, results), 5)
            quick = per_ps("-q", pid)
        finally:
            pmtap.finish()
        yield Result(f"pmtap: {work}", "µs", *costs, 10,
                     f"CPU time, with the files and the archive; ps -q, which looks at no other process, takes "
                     f"{quick:,.0f} µs", "ps -p")

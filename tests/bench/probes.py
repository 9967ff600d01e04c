"""pmstap beside bpftrace, each counting the calls of one function."""

import os
import re
import subprocess
import time
from pathlib import Path
from typing import Iterator

from bench.frame import Bench, Result, interleave, row
from rig.probes import has_bpf, private_copy
from rig.programs import environment, program

CALLS = 600_000
# For bpftrace, and for pmstap.
HANDLERS = {"counting": ("@n = count()", "n++"),
            "counting by an argument": ("@n[arg0 & 7] = count()", "n[long_arg(1) & 7]++")}


def commands(shop: Path, handler: str) -> tuple[list[str], list[str]]:
    peer, ours = HANDLERS[handler]
    return (["bpftrace", "-q", "-e", f"uprobe:{shop}:tick {{ {peer} }}", "-c", str(shop)],
            [program("pmstap"), "-e", f'global n probe process.function("tick") {{ {ours} }}', "-c", str(shop)])


def measure(command: list[str], calls: int) -> dict[str, float]:
    """The shop is started once the probe is in place, so its first answer ends the start-up."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                          env=environment()) as tool:
        assert tool.stdin and tool.stdout
        print("wait", file=tool.stdin, flush=True)
        assert tool.stdout.readline() == "done\n", f"{command} failed"
        started = time.perf_counter()
        print(f"threads 1 {calls}", file=tool.stdin, flush=True)
        assert tool.stdout.readline() == "done\n"
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{tool.pid}/status").read_text())[0]
        tool.stdin.close()
        counted = sum(map(int, re.findall(r"(?:: |=)(\d+)$", tool.stdout.read(), re.M)))
        usage = os.wait4(tool.pid, 0)[2]
    assert counted == calls, f"{command} counted {counted} of {calls}"
    return {"start": started - began, "whole": time.perf_counter() - began, "memory": int(peak) / 1024,
            "cpu": usage.ru_utime + usage.ru_stime}


def start_up(command: list[str]) -> float:
    """Attaching is slower while the kernel still tears down the probes of the run before, so each waits first."""
    time.sleep(0.3)
    return measure(command, 1)["start"] * 1000


def cost_of_a_hit(command: list[str]) -> float:
    """Processor time of the tool and the program together, less that of starting."""
    return (measure(command, CALLS)["cpu"] - measure(command, 1)["cpu"]) / CALLS * 1e6


@row
def probes(bench: Bench) -> Iterator[Result]:
    if not has_bpf():
        print("probes: skipped, since it needs root and a kernel with BPF")
        return
    shop = private_copy(bench.folder, "shop")
    peer, ours = commands(shop, "counting")
    costs = interleave(lambda: start_up(peer), lambda: start_up(ours), 7)
    whole = [measure(command, 1)["whole"] * 1000 for command in (peer, ours)]
    yield Result("Start-up, until a uprobe is in place", "ms", *costs, 5,
                 f"with detaching, {whole[0]:.0f} and {whole[1]:.0f} ms", "bpftrace")
    costs = interleave(lambda: measure(peer, 1)["cpu"] * 1000, lambda: measure(ours, 1)["cpu"] * 1000, 3)
    yield Result("Start-up and end, processor time", "ms", *costs, 5, "", "bpftrace")
    costs = interleave(lambda: measure(peer, CALLS)["memory"], lambda: measure(ours, CALLS)["memory"], 1)
    yield Result("Peak memory with a uprobe", "MB", *costs, 5, "ours with its buffer of 8 MiB", "bpftrace")
    for handler in HANDLERS:
        peer, ours = commands(shop, handler)
        costs = interleave(lambda: cost_of_a_hit(peer), lambda: cost_of_a_hit(ours), 3)
        yield Result(f"A uprobe hit, {handler}", "µs", *costs, 1 / 1.3, "tool and program together", "bpftrace")

"""Runs the rows whose names hold any of the arguments, or all, and prints a Markdown table."""

import importlib
import os
import pkgutil
import platform
import resource
import statistics
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path

from bench.frame import ROWS, Bench, Result
from rig.peer import PEER


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table_row(result: Result) -> str:
    cells = [
        result.work,
        f"{result.peer_name} {figure(statistics.median(result.peer))} {result.unit}",
        f"{figure(statistics.median(result.ours))} {result.unit}",
        f"{figure(result.ratio)} ({figure(min(result.ratios))} to {figure(max(result.ratios))})",
        f"{result.target:.3g}, {'met' if result.ratio >= result.target else 'MISSED'}" if result.target else "none",
        result.note,
    ]
    return f"| {' | '.join(cells)} |"


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())


def main() -> int:
    if not PEER.exists() or os.geteuid() != 0:
        sys.exit("bench: running PCP needs ../shared/tools/pcp-peer, and root")
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name != "__main__":
            importlib.import_module(f"bench.{module.name}")
    chosen = [name for name in ROWS if len(sys.argv) == 1 or any(word in name for word in sys.argv[1:])]
    if not chosen:
        sys.exit(f"bench: no row matches; they are {', '.join(ROWS)}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    print(f"{os.cpu_count()} cores of {processor()}, Linux {platform.release()}. Medians of interleaved rounds.\n")
    print("| Work | Peer | metricd | Peer / metricd (spread) | Target | Notes |\n|---|---|---|---|---|---|", flush=True)
    broken = 0
    for name in chosen:
        try:
            with tempfile.TemporaryDirectory(prefix="bench-") as folder, ExitStack() as stack:
                os.chmod(folder, 0o755)
                for result in ROWS[name](Bench(Path(folder), stack)):
                    print(table_row(result), flush=True)
        except Exception:  # one broken row should not cost the minutes that the others take
            traceback.print_exc()
            broken += 1
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())

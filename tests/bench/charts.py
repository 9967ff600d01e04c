"""Charts: what drawing costs beside reading, and the size of a reply."""

import re
import subprocess
from typing import Iterator

from bench.frame import Bench, Result, interleave, row, time_command
from rig.programs import BUILD, ROOT, SHARED, program
from rig.proxy import Proxy


def total_cpu(pid: int) -> float:
    """In seconds, with that of threads which have ended."""
    with open(f"/proc/{pid}/stat") as stat:
        return sum(map(int, stat.read().rpartition(")")[2].split()[11:13])) / 100


@row
def charts_over_a_day(bench: Bench) -> Iterator[Result]:
    """The overview's six charts. The peer is the archive's own scan of their metrics, which does nothing else."""
    day = bench.folder / "day"
    subprocess.run([BUILD / "tests/archives/prolong-archive", SHARED / "recordings/linux-1s", "86400", day], check=True)
    names = set(re.findall(r"\b(?:kernel|mem|disk|network|hinv)\.[\w.]+",
                           (ROOT / "conf/views/overview.yaml").read_text()))
    scan = [str(BUILD / "tests/bench/scan-archive"), str(day), *sorted(names)]
    values = f"{int(subprocess.run(scan, check=True, capture_output=True).stdout):,} values"

    def read() -> float:
        return time_command(scan, runs=3)[1] * 1e3

    for form in ("txt", "png", "svg"):
        command = [program("pmchart"), "-a", day, "-c", "overview", "-o", bench.folder / f"day.{form}"]
        costs = interleave(read, lambda: time_command(command, runs=3)[1] * 1e3, 5)
        yield Result(f"six charts of a day, as {form}", "ms", *costs, 0.5, values, "reading")

    proxy = Proxy("-a", day)
    bench.stack.callback(proxy.stop)

    def ask(span: str, width: int) -> float:
        reply = proxy.ask("charts", view="overview", start=f"-{span}", width=width)
        assert len(reply.json["charts"]) == 6
        return len(reply.body) / 1000

    def serve() -> float:
        before = total_cpu(proxy.pid)
        for _ in range(10):
            ask("1d", 600)
        return (total_cpu(proxy.pid) - before) / 10 * 1e3

    yield Result("six charts of a day, for the page", "ms", *interleave(read, serve, 3), 0.5, values, "reading")
    # Both have 480 columns and should be equal, but for the lengths of their numbers.
    yield Result("reply for 24 hours, 480 wide", "kB", [ask("2h", 480)], [ask("1d", 480)], 0.7, peer_name="2 hours")
    yield Result("reply for 24 hours, 48 wide", "kB", [ask("1d", 480)], [ask("1d", 48)], 7, peer_name="480 wide")

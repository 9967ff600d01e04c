"""What a benchmark row is, and the tools for measuring one."""

import os
import statistics
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence

from rig.daemon import Daemon
from rig.peer import Pmcd, peer_environment
from rig.programs import BUILD, environment


@dataclass
class Result:
    """Costs, so less is better: one of each side for each round. The target is the least `peer / ours`."""

    work: str
    unit: str
    peer: list[float]
    ours: list[float]
    target: float
    note: str = ""
    peer_name: str = "PCP"

    @property
    def ratios(self) -> list[float]:
        return [peer / ours for peer, ours in zip(self.peer, self.ours)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)


class Bench:
    """A folder for one row, and servers that stop when the row ends."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder = folder
        self.stack = stack
        self._started = 0

    def _next_folder(self) -> Path:
        self._started += 1
        return self.folder / f"server{self._started}"

    def metricd(self, config: dict[str, Any] | None = None, **options: Any) -> Daemon:
        daemon = Daemon(self._next_folder(), config or {"agents": {"os": {}}}, **options)
        self.stack.callback(daemon.stop)
        return daemon

    def pmcd(self) -> Pmcd:
        peer = Pmcd(self._next_folder())
        self.stack.callback(peer.stop)
        return peer

    def load(self, server: Daemon | Pmcd, names: Sequence[str], clients: int = 1) -> "Load":
        load = Load(server, names, clients)
        self.stack.callback(load.stop)
        return load


Row = Callable[[Bench], Iterable[Result]]
ROWS: dict[str, Row] = {}


def row(function: Row) -> Row:
    """Registers a generator of results under its own name, by which `./dev bench NAME` picks it."""
    ROWS[function.__name__] = function
    return function


def interleave(peer: Callable[[], float], ours: Callable[[], float], rounds: int) -> tuple[list[float], list[float]]:
    """Measures both in each round, taking turns to go first."""
    costs: tuple[list[float], list[float]] = ([], [])
    for number in range(rounds):
        for side in (number % 2, 1 - number % 2):
            costs[side].append((peer, ours)[side]())
    return costs


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return [pid, *(member for child in children for member in family(int(child)))]


def cpu_seconds(pids: Iterable[int]) -> float:
    """Time on a processor so far, of all the threads that the processes have now."""
    tasks = (task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def time_command(command: Sequence[object], env: dict[str, str] | None = None, runs: int = 1) -> tuple[float, float]:
    """The median wall and processor seconds of a whole process, whose output is thrown away."""
    arguments = [str(word) for word in command]
    to_nowhere = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    variables = env or environment()
    walls, cpus = [], []
    for _ in range(runs):
        began = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(arguments[0], arguments, variables, file_actions=to_nowhere), 0)
        walls.append(time.perf_counter() - began)
        cpus.append(usage.ru_utime + usage.ru_stime)
        assert status == 0, f"{arguments} failed"
    return statistics.median(walls), statistics.median(cpus)


def peak_memory(*command: object) -> float:
    """In MiB. A child of Python's would count Python's memory as its own."""
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], check=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment())
    return int(done.stderr.split()[-1]) / 1024


def compare_growth(work: str, small: Sequence[object], large: Sequence[object]) -> Iterator[Result]:
    """Ten times the work may cost twelve times as much, so the other side is twelve times the cost of a tenth."""
    measures: dict[str, Callable[[Sequence[object]], float]] = {
        "ms": lambda command: time_command(command)[1] * 1000,
        "MiB": lambda command: peak_memory(*command),
    }
    for unit, measure in measures.items():
        costs = interleave(lambda: 12 * measure(small), lambda: measure(large), 5 if unit == "ms" else 1)
        yield Result(f"ten times {work}", unit, *costs, 1, peer_name="12 times a tenth")


class Load:
    """Clients of one daemon, over its unix socket. `values` and `reply_bytes` are those of one sample."""

    def __init__(self, server: Daemon | Pmcd, names: Sequence[str], clients: int) -> None:
        ours = isinstance(server, Daemon)
        self._pids = family(server.pid)
        self._clients = clients
        self._process = subprocess.Popen(
            [str(BUILD / "tests/bench" / ("load-metricd" if ours else "load-pcp")), f"unix:{server.socket}",
             str(clients), *names],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment() if ours else peer_environment())
        self.values = self.reply_bytes = 0.0
        self.fetch(2)  # the first opens files and sends names

    def _order(self, verb: str, amount: int, samples: int) -> float:
        assert self._process.stdin and self._process.stdout
        before = cpu_seconds(self._pids)
        print(verb, amount, file=self._process.stdin, flush=True)
        self.values, self.reply_bytes = (int(word) / samples for word in self._process.stdout.readline().split())
        return (cpu_seconds(self._pids) - before) / amount

    def fetch(self, count: int) -> float:
        """The server's processor seconds for one fetch."""
        return self._order("fetch", count, count)

    def watch(self, seconds: int) -> float:
        """The server's processor seconds for one sample to every client."""
        return self._order("watch", seconds, seconds * self._clients)

    def stop(self) -> None:
        if self._process.returncode is None:
            self._process.communicate()


def compare_fetches(work: str, peer: Load, ours: Load, count: int, target: float, rounds: int = 9) -> Result:
    """The servers' processor time for a fetch, in rounds of `count` fetches."""
    costs = interleave(lambda: peer.fetch(count) * 1e6, lambda: ours.fetch(count) * 1e6, rounds)
    return Result(work, "µs", *costs, target, f"{peer.values:.0f} and {ours.values:.0f} values")

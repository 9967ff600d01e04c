"""Making archives with chosen contents, and reading them back."""

import random
import subprocess
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, Iterable, Sequence

from rig.programs import BUILD, PATIENCE, assert_no_sanitizer_report, environment, json_lines, run

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
START = 1_700_000_000  # 2023-11-14 22:13:20 UTC, from which the times of a Script count
SECOND = 10**9
HOUR, DAY = 3600, 86400  # in seconds


def nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000


def since_start(iso: str) -> float:
    return (datetime.fromisoformat(iso) - EPOCH - timedelta(seconds=START)).total_seconds()


@dataclass
class Failure:
    """As a value in Script.row: the metric failed."""

    code: int = -5


@dataclass
class Script:
    """The input of tests/archives/write_archive.c. Names have _ for each dot, so that they can be keywords."""

    lines: list[str] = field(default_factory=list)

    def add(self, *fields: object) -> "Script":
        self.lines.append("\t".join(map(str, fields)) + "\n")
        return self

    def metric(self, name: str, type: str = "u64", semantics: str = "counter", units: str = "count",
               indom: str = "") -> "Script":
        return self.add("metric", name.replace("_", "."), type, semantics, units, indom, f"All about {name}")

    def row(self, time: float, clock: float | None = None, epoch: int = 1, **values: Any) -> "Script":
        """`clock` is the monotonic time. A value is a number or text, or a dict of them by (id, name)."""
        fields: list[object] = []
        for name, value in values.items():
            members = sorted(value.items()) if isinstance(value, dict) else [((0, ""), value)]
            fields.append(name.replace("_", "."))
            if isinstance(value, Failure):
                fields.append(value.code)
            else:
                fields += [len(members), *(part for key, datum in members for part in (*key, datum))]
        monotonic = nanoseconds(100_000 + (time if clock is None else clock))
        return self.add("row", START * SECOND + nanoseconds(time), monotonic, epoch, *fields)

    def gap(self, time: float, message: str = "the host was lost") -> "Script":
        return self.add("gap", START * SECOND + nanoseconds(time), message)

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def write(self, folder: Path, status: int | None = 0, env: dict[str, str] | None = None,
              **options: float) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(writer_command(folder, **options), input=self.text, capture_output=True, text=True,
                              env=environment(**(env or {})), timeout=PATIENCE)
        assert_no_sanitizer_report(done.stderr)
        assert status is None or done.returncode == status, done.stderr
        return done


def writer_command(folder: Path, keep_age: float = 0, keep_size: float = 0, keep_free: float = 0, sync: float = 0,
                   file_size: float = 0) -> list[str]:
    numbers = [nanoseconds(keep_age), keep_size, keep_free, nanoseconds(sync), file_size]
    return [str(BUILD / "tests/archives/write-archive"), str(folder), *(str(int(number)) for number in numbers)]


class Feeder:
    """A writer that is given its rows a few at a time."""

    def __init__(self, archive: Path, **options: float) -> None:
        self.process = subprocess.Popen(writer_command(archive, **options), stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True, env=environment())

    def feed(self, script: Script) -> int:
        """Returns how many rows failed."""
        failures = 0
        for line in script.lines:
            print(line, end="", file=self.process.stdin, flush=True)
            if line.startswith("row"):
                failures += not self._answer().startswith("ok")
        return failures

    def _answer(self) -> str:
        return next(line for line in self.process.stdout or () if not line.startswith("synced"))

    def close(self) -> None:
        self.process.communicate()
        assert self.process.returncode == 0


def counting(first: int, last: int, script: Script | None = None) -> Script:
    """A row each second, in which the metric n is that second."""
    script = script or Script().metric("n")
    for second in range(first, last):
        script.row(second, n=second)
    return script


def noisy(seconds: Sequence[int], width: int = 40) -> Script:
    """The same, with twice `width` values beside it that do not compress."""
    chance = random.Random(seconds[0])
    script = Script().metric("n").metric("a_noise", indom="i").metric("z_noise", indom="i")
    for second in seconds:
        noise = [{(i, f"i{i}"): chance.getrandbits(62) for i in range(width)} for _ in range(2)]
        script.row(second, n=second, a_noise=noise[0], z_noise=noise[1])
    return script


def hourly(hours: Iterable[int], script: Script | None = None, start: float = 0) -> Script:
    """A row at each of those hours after `start`, in which n is the hour. The monotonic clock ignores `start`."""
    script = script or Script().metric("n")
    for hour in hours:
        script.row(start + hour * HOUR, clock=hour * HOUR, n=hour)
    return script


def numbers(archive: Path) -> list[int]:
    """Every recorded value of n."""
    done = run("pmdumplog", "--format", "json", archive, "n", status=None)
    assert done.returncode == 0 or "holds no samples" in done.stderr or "is not an archive" in done.stderr
    return [line["values"][0]["value"] for line in json_lines(done.stdout) if "gap" not in line]


def values_of(line: dict[str, Any]) -> Any:
    """A single value, a dict by instance, or None."""
    values = {entry["instance"]: entry["value"] for entry in line.get("values", [])}
    return values.get(None, values or None)


def records(archive: Path, name: str, *options: object) -> list[tuple[float, Any]]:
    """The time and the raw values of each record of a metric; a gap has "gap"."""
    lines = json_lines(run("pmdumplog", "--format", "json", *options, archive, name).stdout)
    return [(since_start(line["time"]), "gap" if "gap" in line else values_of(line)) for line in lines]


def replay(archive: Path, *arguments: object) -> list[tuple[float, Any]]:
    """The time and the values of each row of pmval."""
    lines = json_lines(run("pmval", "--format", "json", "-a", archive, *arguments).stdout)
    return [(since_start(line["time"]), values_of(line)) for line in lines]


def volumes(archive: Path) -> list[Path]:
    return sorted(archive.glob("*.metrics"))

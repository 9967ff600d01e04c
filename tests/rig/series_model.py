"""Random recordings, and a plain model of their values over time, written from the rules in docs/archives.md."""

import math
import random
from dataclasses import dataclass
from typing import Any, Iterator

from rig.archives import Failure, Script

Instance = tuple[int, str]
SINGLE: Instance = (0, "")


@dataclass(frozen=True)
class Metric:
    name: str
    semantics: str
    indom: str
    interval: int  # of its group, in seconds
    phase: int = 0


METRICS = [
    Metric("m.bytes", "counter", "", 1), Metric("m.level", "instant", "", 1), Metric("m.disks", "counter", "disk", 1),
    Metric("proc.work", "counter", "process", 3), Metric("proc.size", "instant", "process", 3),
    Metric("m.slow", "counter", "", 13, 4), Metric("m.depth", "instant", "disk", 13, 4),
    Metric("m.setting", "discrete", "", 29, 1),
]


@dataclass
class Record:
    tick: int  # when it was due
    time: float  # a moment later
    epoch: int
    stretch: int  # how many gaps came before it
    values: dict[Instance, int] | None  # None if it failed


class Recording:
    """It has gaps, restarts, failures, falling counters, missing values, churn, and groups at several intervals."""

    def __init__(self, seed: int, seconds: int) -> None:
        self.script = Script()
        self.records: dict[str, list[Record]] = {metric.name: [] for metric in METRICS}
        self.gaps: list[float] = []
        self._chance = random.Random(seed)
        self._totals: dict[tuple[str, Instance], int] = {}
        self._processes: list[Instance] = []
        self._epoch = self._last_pid = 1
        for metric in METRICS:
            self.script.metric(metric.name, "u64", metric.semantics, "count", metric.indom)
        second = 0
        while second <= seconds:
            self._record(second)
            second += 1
            if second < seconds - 40 and self._happens(0.01):
                self.gaps.append(second - 0.5)
                self.script.gap(second - 0.5)
                second += self._chance.randrange(1, 30)
            self._epoch += self._happens(0.008)
            if self._happens(0.02):
                self.script.add("rotate")

    def _happens(self, likelihood: float) -> bool:
        return self._chance.random() < likelihood

    def _record(self, second: int) -> None:
        for interval, phase in sorted({(metric.interval, metric.phase) for metric in METRICS}):
            if second % interval != phase:
                continue
            if interval == 3:
                self._churn()
            time = second + (interval + self._chance.randrange(10) / 10) / 1000
            row: dict[str, Any] = {}
            for metric in (metric for metric in METRICS if metric.interval == interval):
                values = self._values(metric)
                self.records[metric.name].append(Record(second, time, self._epoch, len(self.gaps), values))
                row[metric.name] = Failure() if values is None else values
            self.script.row(time, epoch=self._epoch, **row)

    def _churn(self) -> None:
        self._processes = [process for process in self._processes if not self._happens(0.3)]
        while self._happens(0.5):
            self._last_pid += 1
            self._processes.append((self._last_pid << 32 | self._last_pid, f"{self._last_pid} job"))

    def _values(self, metric: Metric) -> dict[Instance, int] | None:
        if metric.indom != "process" and self._happens(0.02):
            return None
        instances = {"": [SINGLE], "disk": [(1, "sda"), (2, "sdb")], "process": self._processes}[metric.indom]
        values = {}
        for instance in instances:
            key = (metric.name, instance)
            if metric.semantics != "counter" or (metric.indom != "process" and self._happens(0.01)):
                self._totals[key] = 0
            if instance != (2, "sdb") or self._happens(0.02):  # mostly constant, which is stored in its own way
                self._totals[key] = self._totals.get(key, 0) + self._chance.choice([0, 7, 1000, 123456])
            if metric.indom == "process" or not self._happens(0.04):
                values[instance] = self._totals.setdefault(key, 0)
        return values


def linked(before: Record, after: Record) -> bool:
    same_source = (before.epoch, before.stretch) == (after.epoch, after.stretch)
    return same_source and before.values is not None and after.values is not None


@dataclass
class Rise:
    """A counter's increase from one record to a later one."""

    instance: Instance
    before: Record
    after: Record
    amount: int
    adjacent: bool

    @property
    def seconds(self) -> float:
        return self.after.time - self.before.time


def rises(metric: Metric, records: list[Record]) -> Iterator[Rise]:
    last_seen: dict[Instance, tuple[int, int]] = {}
    for at, record in enumerate(records):
        for instance, value in (record.values or {}).items():
            is_new_process = metric.indom == "process" and at > 0 and instance not in last_seen
            if instance in last_seen or is_new_process:
                then, earlier = last_seen.get(instance, (at - 1, 0))
                if linked(records[then], record):
                    yield Rise(instance, records[then], record, value - earlier, then == at - 1)
            last_seen[instance] = (at, value)


@dataclass
class Step:
    """The time after `begin`, up to `end`, on a grid of steps of that length."""

    begin: int
    end: int

    def time_of(self, record: Record) -> float:
        on_boundary = (record.tick - self.begin) % (self.end - self.begin) == 0
        return record.tick if on_boundary else record.time

    def part(self, before: Record, after: Record) -> tuple[float, float]:
        """Where the step begins and ends along the time between two records, from 0 to 1."""
        start, stop = self.time_of(before), self.time_of(after)
        begin, end = (min(max((edge - start) / (stop - start), 0), 1) for edge in (self.begin, self.end))
        return begin, end


Figures = dict[str, float]  # min, mean and max


def counter_in(metric: Metric, records: list[Record], step: Step) -> tuple[dict[Instance, Figures], set[Instance]]:
    """Also gives the instances that fell."""
    parts: dict[Instance, list[tuple[float, float, float]]] = {}
    fell = set()
    for rise in rises(metric, records):
        begin, end = step.part(rise.before, rise.after)
        if begin == end or (not rise.adjacent and (begin, end) != (0, 1)):
            continue
        if rise.amount < 0:
            fell.add(rise.instance)
            continue
        amount = math.floor(rise.amount * end + 0.5) - math.floor(rise.amount * begin + 0.5)
        parts.setdefault(rise.instance, []).append((amount, rise.seconds * (end - begin), rise.amount / rise.seconds))

    recorded = 0.0
    for before, after in zip(records, records[1:]):
        begin, end = step.part(before, after)
        recorded += (after.time - before.time) * (end - begin) * linked(before, after)
    figures = {}
    for instance, its_parts in parts.items():
        amounts, times, rates = (list(column) for column in zip(*its_parts))
        if metric.indom == "process" and sum(times) < recorded - 1e-6:
            times, rates = [recorded], [*rates, 0]
        mean = sum(amounts) / sum(times)
        figures[instance] = {"min": min(*rates, mean), "mean": mean, "max": max(*rates, mean)}
    return figures, fell


def held_at_end(metric: Metric, recording: Recording, step: Step) -> dict[Instance, int]:
    records = recording.records[metric.name]
    past = [record for record in records if step.time_of(record) <= step.end]
    if not past or any(past[-1].time < gap <= step.end for gap in recording.gaps):
        return {}
    values = past[-1].values or {}
    if metric.semantics == "discrete" or step.time_of(past[-1]) == step.end:
        return values
    if len(past) == len(records) or not linked(past[-1], records[len(past)]):
        return {}
    return {instance: value for instance, value in values.items() if instance in (records[len(past)].values or {})}


def reduced(metric: Metric, recording: Recording, step: Step) -> dict[Instance, Figures]:
    """What --reduce and a chart give."""
    records = recording.records[metric.name]
    if metric.semantics == "counter":
        return counter_in(metric, records, step)[0]
    within = [record.values or {} for record in records if step.begin < step.time_of(record) <= step.end]
    values: dict[Instance, list[int]] = {}
    for some in within or [held_at_end(metric, recording, step)]:
        for instance, value in some.items():
            values.setdefault(instance, []).append(value)
    return {instance: {"min": min(some), "mean": sum(some) / len(some), "max": max(some)}
            for instance, some in values.items()}


def source_at_end(metric: Metric, recording: Recording, step: Step) -> tuple[int, int] | None:
    """The epoch and the stretch in which the metric is working at the step's end, if it is."""
    past = [record for record in recording.records[metric.name] if step.time_of(record) <= step.end]
    if not past or past[-1].values is None or any(past[-1].time < gap <= step.end for gap in recording.gaps):
        return None
    return (past[-1].epoch, past[-1].stretch) if metric.indom or held_at_end(metric, recording, step) else None


def plain(metric: Metric, recording: Recording, step: Step) -> dict[Instance, float]:
    """What a plain step gives: a gauge at its end, and a counter's mean rate unless something broke it."""
    if metric.semantics != "counter":
        return dict(held_at_end(metric, recording, step))
    source = source_at_end(metric, recording, step)
    if not source or source != source_at_end(metric, recording, Step(2 * step.begin - step.end, step.begin)):
        return {}
    figures, fell = counter_in(metric, recording.records[metric.name], step)
    return {instance: some["mean"] for instance, some in figures.items() if instance not in fell}


def summary(metric: Metric, recording: Recording, first: int, last: int) -> dict[Instance, Figures]:
    """What pmlogsummary gives for the records that were due from `first` to `last`."""
    records = [record for record in recording.records[metric.name] if first <= record.tick <= last]
    observed: dict[Instance, list[tuple[float, float]]] = {}
    if metric.semantics == "counter":
        for rise in rises(metric, records):
            if rise.amount >= 0:
                observed.setdefault(rise.instance, []).append((rise.amount / rise.seconds, rise.seconds))
    else:
        for instance, value in (item for record in records for item in (record.values or {}).items()):
            observed.setdefault(instance, []).append((value, 1))
    return {instance: {"min": min(some)[0], "max": max(some)[0],
                       "mean": sum(value * weight for value, weight in some) / sum(weight for _, weight in some)}
            for instance, some in observed.items()}

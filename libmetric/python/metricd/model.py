"""Descriptors, values and samples, which are the same for every source."""

import bisect
import itertools
import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Iterator, Literal, Mapping, Sequence

Type = Literal["i32", "u32", "i64", "u64", "float", "double", "string", "histogram"]
Semantics = Literal["counter", "instant", "discrete"]

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def moment(nanoseconds: int) -> datetime:
    """A time since 1970, in UTC."""
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000)


class Error(Exception):
    """A failure, with one of the codes of <metric/error.h> or a negative errno."""

    def __init__(self, message: str, code: int = -22) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Histogram:
    """counts[i] observations were above bounds[i - 1] and at most bounds[i]. The last bound may be math.inf."""

    bounds: Sequence[float]
    counts: Sequence[int]
    sum: float

    @property
    def count(self) -> int:
        return sum(self.counts)

    def quantile(self, share: float) -> float:
        """The value below which `share` (0 to 1) of them lie, interpolated within its bucket.

        It is NaN if there are none, or if it lies in a bucket that has no upper or no lower bound.
        """
        totals = list(itertools.accumulate(self.counts))
        if not totals or not totals[-1]:
            return math.nan
        rank = min(max(share, 0), 1) * totals[-1]
        at = bisect.bisect_left(totals, rank or 1)
        upper = self.bounds[at]
        least = 0 if self.bounds[0] >= 0 else -math.inf
        lower = self.bounds[at - 1] if at else least
        if math.isinf(upper) or math.isinf(lower):
            return math.nan
        return upper - (upper - lower) * (totals[at] - rank) / self.counts[at]


Value = int | float | str | Histogram


@dataclass(frozen=True)
class Descriptor:
    """What a metric is. Both `type` and `semantics` are "none" for a name that the source does not know."""

    name: str
    type: Type | Literal["none"]
    semantics: Semantics | Literal["none"]
    units: str
    indom: str | None = None
    help: str = ""
    long_help: str = ""
    labels: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Metric:
    """What one metric gave. `values` are by instance name, or None for a single value; an unknown one has no entry."""

    descriptor: Descriptor
    values: Mapping[str | None, Value]
    error: str | None = None
    warning: str | None = None

    @property
    def value(self) -> Value | None:
        return self.values.get(None)

    @property
    def instances(self) -> list[str]:
        """Those that have a value."""
        return [name for name in self.values if name is not None]

    def number(self, instance: str | None = None) -> float:
        """The value, or NaN if it is unknown or not a number; so it can go straight into arithmetic."""
        value = self.values.get(instance)
        return value if isinstance(value, (int, float)) else math.nan


@dataclass(frozen=True)
class Sample(Mapping[str, Metric]):
    """One moment of one host: its metrics, by name. With an `error` it is a gap, and no metric has values."""

    hostname: str
    time_ns: int
    metrics: Mapping[str, Metric]
    number: int = 0
    error: str | None = None

    @property
    def time(self) -> datetime:
        """In the reporting zone."""
        return moment(self.time_ns).astimezone()

    def __getitem__(self, name: str) -> Metric:
        return self.metrics[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

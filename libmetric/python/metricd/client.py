"""Reading metrics: from a daemon, from agents in this process, or from an archive, ours or PCP's.

    with Context(archive="history") as archive:
        frame = pandas.DataFrame(archive.columns("kernel.all.cpu", "disk.dev.read[sda]")).set_index("time")

Wherever names are taken, each is a metric, a subtree or a glob, and may end in [INSTANCE,...].
"""

import errno
import math
import os
import warnings
from array import array
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Iterable, Iterator, Literal, MutableSequence, Sequence

from metricd._convert import Query, SampleReader, c_text, call, descriptors, text
from metricd._libmetric import ffi, lib
from metricd.model import Descriptor, Error, Sample, moment

__all__ = ["Context", "Window", "rounds", "set_credentials", "set_zone", "version", "visible"]

Path = str | os.PathLike[str]
Moment = str | datetime


def version() -> str:
    return text(lib.metric_version())


def set_zone(zone: str) -> None:
    """Sets the whole process's zone, in which times are read and shown: "UTC", "Asia/Tokyo" or "+05:30"."""
    call(lib.metric_zone_set, c_text(zone))


def set_credentials(*, token_file: Path | None = None, ca_file: Path | None = None, cert_file: Path | None = None,
                    key_file: Path | None = None, no_verify: bool = False) -> None:
    """Sets what the whole process shows to a tls:// daemon, and whom it trusts, as the options of those names do."""
    files = [c_text(path) for path in (token_file, ca_file, cert_file, key_file)]
    lib.metric_credentials_set(ffi.new("struct metric_credentials *", [*files, no_verify]))


def visible(words: str) -> str:
    """Other people's text, such as an instance's name, made harmless for a terminal: controls become \\xNN."""
    buffer = ffi.gc(ffi.new("struct metric_buffer *"), lib.metric_buffer_free)
    lib.metric_buffer_add_visible(buffer, os.fsencode(words))
    return text(lib.metric_buffer_text(buffer))


@ffi.def_extern()  # type: ignore[misc]
def report_definition(state: Any, problem: Any) -> None:
    warnings.warn(text(problem), RuntimeWarning)


@dataclass(frozen=True)
class Window:
    """Which samples to take. Texts are as for -t, -S, -T, -O and -A; a number is seconds.

    The last three are for archives: `replay` gives the records themselves, or a figure of each step's records, in place
    of even steps; `follow` waits at the end for more; `paced` gives the samples in real time.
    """

    interval: str | float = 1.0
    samples: int | None = None
    start: Moment | None = None
    finish: Moment | None = None
    origin: Moment | None = None
    align: str | None = None
    replay: Literal["records", "min", "max", "mean"] | None = None
    follow: bool = False
    paced: bool = False


def _resolve(window: Window, contexts: Sequence["Context"]) -> Any:
    abouts = [context._about for context in contexts]
    live = any(about.live for about in abouts)
    if live and (window.replay or window.follow or window.paced):
        raise Error("reducing, records, following and real time need an archive")
    for about in abouts:
        if not live and not about.last:
            raise Error(f"{text(about.origin)} holds no samples", -errno.ENODATA)
    if window.samples is not None and not 0 < window.samples < 2**63:
        raise Error(f'"{window.samples}" is not a number of samples, 1 or more')
    resolved = ffi.new("struct metric_window *", {
        "samples": window.samples or 0,
        "replay": getattr(lib, f"METRIC_REPLAY_{window.replay.upper()}") if window.replay else 0,
        "flags": window.follow * lib.METRIC_FOLLOW | window.paced * lib.METRIC_PACED})
    interval = window.interval if isinstance(window.interval, str) else f"{window.interval:.9f}"
    call(lib.metric_interval_parse, c_text(interval), ffi.addressof(resolved, "interval"))
    if resolved.interval <= 0:
        raise Error(f'the interval "{window.interval}" must be more than zero')
    texts = [c_text(f"@{when.astimezone().isoformat()}" if isinstance(when, datetime) else when)
             for when in (window.start, window.finish, window.origin, window.align)]
    call(lib.metric_window_resolve, resolved, ffi.new("struct metric_window_options *", texts),
         lib.metric_time_now() if live else min(about.first for about in abouts),
         lib.METRIC_NEVER if live else max(about.last for about in abouts))
    return resolved


def rounds(contexts: Sequence["Context"], names: Iterable[str], window: Window = Window(), *, raw: bool = False,
           costly: bool = False) -> Iterator[list[Sample]]:
    """A sample of each context, again and again. The contexts are all live or all archives.

    Counters come as rates a second, unless `raw`; the first round then only primes them, and is not given. `costly`
    takes in the metrics that subtrees leave out. A host that is down gives gaps, and is waited for.
    """
    handles = ffi.new("struct metric_context *[]", [context._handle for context in contexts])
    query = Query(names, lib.METRIC_QUERY_ALL if costly else 0)
    opened, taken = ffi.new("struct metric_sampler **"), ffi.new("struct metric_round **")
    call(lib.metric_sampler_open, opened, handles, len(contexts), query.pointer, _resolve(window, contexts),
         lib.METRIC_RAW if raw else lib.METRIC_PRIMED)
    sampler = ffi.gc(opened[0], lib.metric_sampler_close)
    readers = [SampleReader() for _ in contexts]
    deadline, error = ffi.new("int64_t *"), ffi.new("struct metric_error *")
    for context in contexts:
        context._samplers.append(sampler)
    try:
        while all(context._handle for context in contexts):
            deadline[0] = lib.METRIC_NEVER
            outcome = lib.metric_sampler_poll(sampler, deadline, taken, error)
            if outcome == lib.METRIC_EAGAIN:
                lib.metric_context_wait(handles, len(contexts), -1, deadline[0])  # a signal ends it
            elif outcome == lib.METRIC_EEND:
                return
            elif outcome < 0:
                raise Error(text(error.text), outcome)
            else:
                yield [reader.read(taken[0].readings[at].sample, context._heard(), taken[0].number)
                       for at, (context, reader) in enumerate(zip(contexts, readers))]
    finally:
        ffi.release(sampler)
        for context in contexts:
            context._samplers.remove(sampler)


class Context:
    """One source, for one thread at a time: this machine's daemon, unless another is named.

    `host` is as for -h. `local` runs agents in this process: True for the default ones, or a configuration file.
    `derived` are files or folders of derived metrics. Without `wait`, a daemon that is down is no error.
    Damage in an archive, and definitions that are left out, come as a RuntimeWarning.
    """

    def __init__(self, host: str | None = None, *, archive: Path | None = None, local: bool | Path = False,
                 derived: Iterable[Path] = (), wait: bool = True) -> None:
        self._open: Any = None
        self._samplers: list[Any] = []
        self._derived = ffi.gc(lib.metric_derived_new(lib.report_definition, ffi.NULL), lib.metric_derived_free)
        if (host is not None) + (archive is not None) + (local is not False) > 1:
            raise ValueError("give one of host, archive and local")
        kind = (lib.METRIC_ORIGIN_HOST if host is not None else lib.METRIC_ORIGIN_ARCHIVE if archive is not None
                else lib.METRIC_ORIGIN_DEFAULT if local is False else lib.METRIC_ORIGIN_LOCAL)
        path = archive if isinstance(local, bool) else local
        where = c_text(host if host is not None else path)
        paths = list(derived)
        for path in paths:
            call(lib.metric_derived_add_path, self._derived, c_text(path))
        opened = ffi.new("struct metric_context **")
        call(lib.metric_context_open, opened, ffi.new("struct metric_origin *", {"kind": kind, "text": where}),
             0 if wait else lib.METRIC_NO_WAIT)
        self._open = opened[0]
        if paths:
            lib.metric_context_derive(self._open, self._derived)

    def close(self) -> None:
        for sampler in self._samplers:
            ffi.release(sampler)
        if self._open:
            lib.metric_context_close(self._open)
        self._open = None

    def __del__(self) -> None:
        self.close()

    def __enter__(self) -> "Context":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _handle(self) -> Any:
        if not self._open:
            raise ValueError("the context is closed")
        return self._open

    @property
    def _about(self) -> Any:
        return lib.metric_context_about(self._handle)

    def _heard(self) -> str:
        """Passes on what an archive has come upon, and gives the host's name."""
        while note := lib.metric_archive_note(self._handle):
            warnings.warn(text(note.text), RuntimeWarning)
        return self.hostname

    @property
    def hostname(self) -> str:
        return text(self._about.hostname)

    @property
    def zone(self) -> str | None:
        """The host's own, for set_zone."""
        return text(self._about.zone) or None

    @property
    def span(self) -> tuple[datetime, datetime] | None:
        """The times of an archive's first and last samples; None if it is live or empty."""
        about = self._about
        return None if about.live or not about.last else (moment(about.first), moment(about.last))

    def describe(self, *names: str) -> dict[str, Descriptor]:
        """What the metrics are, with help and labels; all of them, if none is named. An unknown name is an Error."""
        query, found = Query(names, lib.METRIC_QUERY_ALL | lib.METRIC_QUERY_HELP), ffi.new("struct metric_catalog **")
        call(lib.metric_context_describe, self._handle, query.pointer, found)
        described = descriptors(ffi.gc(found[0], lib.metric_catalog_unref))
        for name in (descriptor.name for descriptor in described if descriptor.type == "none"):
            closest = text(ffi.gc(lib.metric_context_suggest(self._handle, c_text(name)), lib.free))
            raise Error(f"{name}: Unknown metric name" + (closest and f"; did you mean {closest}?"), lib.METRIC_ENAME)
        return {descriptor.name: descriptor for descriptor in described}

    def fetch(self, *names: str, time: Moment | None = None, costly: bool = False) -> Sample:
        """One sample, with counters as they are: of now, or from an archive at `time` (as for -O) or at its start."""
        query, found = Query(names, lib.METRIC_QUERY_ALL if costly else 0), ffi.new("struct metric_sample **")
        if time is not None and self._about.live:
            raise Error("a sample of another time needs an archive")
        when = 0 if time is None else _resolve(Window(origin=time), [self]).start
        call(lib.metric_context_fetch, self._handle, query.pointer, when, found)
        return SampleReader().read(ffi.gc(found[0], lib.metric_sample_unref), self._heard())

    def store(self, name: str, value: int | float | str, instance: str | None = None) -> None:
        call(lib.metric_context_store, self._handle, c_text(name), c_text(instance), c_text(str(value)))

    def samples(self, *names: str, window: Window = Window(), raw: bool = False,
                costly: bool = False) -> Iterator[Sample]:
        """As `rounds`, for this context alone."""
        for (sample,) in rounds([self], names, window, raw=raw, costly=costly):
            yield sample

    def columns(self, *names: str, window: Window = Window(replay="records"), raw: bool = False,
                costly: bool = False) -> dict[str, MutableSequence[Any]]:
        """Columns of one length, for pandas.DataFrame: "time", in UTC, then "METRIC" or "METRIC[INSTANCE]".

        By default there is a row for each record of an archive. Numbers are arrays of doubles, with NaN where there is
        no value; strings and histograms are lists, with None. A gap is a row with no values.
        """
        if self._about.live and window.samples is None and window.finish is None:
            raise Error("columns need an archive, or a window that ends")
        self.describe(*names)
        times: list[datetime] = []
        columns: dict[str, MutableSequence[Any]] = {}
        for sample in self.samples(*names, window=window, raw=raw, costly=costly):
            for name, metric in sample.metrics.items():
                for instance, value in metric.values.items():
                    key = name if instance is None else f"{name}[{instance}]"
                    number = isinstance(value, (int, float))
                    if key not in columns:
                        columns[key] = array("d")
                    column = columns[key]
                    if not number and isinstance(column, array):
                        column = columns[key] = list(column)
                    if len(column) < len(times):
                        _pad(column, len(times))
                    column.append(value)
            times.append(moment(sample.time_ns))
        for column in columns.values():
            _pad(column, len(times))
        return {"time": times, **{"time[]" if key == "time" else key: column for key, column in columns.items()}}


def _pad(column: MutableSequence[Any], length: int) -> None:
    column.extend([math.nan if isinstance(column, array) else None] * (length - len(column)))

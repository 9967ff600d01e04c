"""Between Python's objects and libmetric's structures."""

import json
import os
from operator import attrgetter
from typing import Any, Callable, Iterable

from metricd._libmetric import ffi, lib
from metricd.model import Descriptor, Error, Histogram, Metric, Sample, Value


def text(pointer: Any) -> str:
    """Bytes that are not UTF-8 become \\xNN, as they do in every client."""
    return str(ffi.string(pointer), "utf-8", "backslashreplace") if pointer else ""


def c_text(value: str | os.PathLike[str] | None) -> Any:
    if value is None:
        return ffi.NULL
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ValueError(f"{value!r} holds a NUL")
    return ffi.new("char[]", encoded)


def call(function: Callable[..., int], *arguments: object) -> int:
    """Calls a function whose last argument is a metric_error, and raises that."""
    error = ffi.new("struct metric_error *")
    outcome = function(*arguments, error)
    if outcome < 0:
        raise Error(text(error.text), outcome)
    return outcome


class Query:
    """Metrics, subtrees and globs, each perhaps with [INSTANCE,...]. `pointer` lasts as long as this does."""

    def __init__(self, names: Iterable[str], flags: int) -> None:
        self._specs = [c_text(name) for name in names] or [c_text("")]
        self._arena = ffi.gc(ffi.new("struct metric_arena *"), lib.metric_arena_free)
        self._selectors = ffi.new("struct metric_selector[]", len(self._specs))
        origin = ffi.new("struct metric_origin *")
        for at, spec in enumerate(self._specs):
            self._selectors[at].name = spec
            if "[" in text(spec):
                call(lib.metric_spec_parse, spec, origin, self._selectors + at, self._arena)
            if origin.kind != lib.METRIC_ORIGIN_DEFAULT:
                raise Error(f'"{text(spec)}" should be METRIC or METRIC[INSTANCE,...]')
        self.pointer = ffi.new("struct metric_query *", {"count": len(self._specs), "selectors": self._selectors,
                                                         "flags": flags})


def descriptors(catalog: Any) -> list[Descriptor]:
    def one(desc: Any) -> Descriptor:
        kind: Any = text(lib.metric_type_name(desc.type))
        semantics: Any = text(lib.metric_semantics_name(desc.semantics))
        units = lib.metric_units_format(desc.units)
        return Descriptor(text(desc.name), kind, semantics, text(units.text), text(desc.indom) or None,
                          text(desc.help), text(desc.long_help), json.loads(text(desc.labels) or "{}"))

    return [one(catalog.descs[at]) for at in range(catalog.count)] if catalog else []


def _histogram(datum: Any) -> Histogram:
    return Histogram(ffi.unpack(datum.h.bounds, datum.h.buckets), ffi.unpack(datum.h.counts, datum.h.buckets),
                     datum.h.sum)


_READERS: dict[str, Callable[[Any], Value]] = {
    **dict.fromkeys(("i32", "i64"), attrgetter("i")),
    **dict.fromkeys(("u32", "u64", "none"), attrgetter("u")),
    **dict.fromkeys(("float", "double"), attrgetter("d")),
    "string": lambda datum: text(datum.s),
    "histogram": _histogram,
}


def _cause(failed: Any) -> str:
    return text(failed.message) or text(lib.metric_strerror(failed.error))


def _metric(descriptor: Descriptor, result: Any) -> Metric:
    if result.error:
        return Metric(descriptor, {}, _cause(result))
    read = _READERS[descriptor.type]
    found = result.values[0:result.count] if result.count else ()
    values = {text(value.instance.name) if descriptor.indom else None: read(value.datum) for value in found}
    return Metric(descriptor, values, None, text(result.message) or None)


class SampleReader:
    """Converts one source's samples, and their descriptors only when those change."""

    def __init__(self) -> None:
        self._catalog = ffi.NULL
        self._descriptors: list[Descriptor] = []

    def read(self, sample: Any, hostname: str, number: int = 0) -> Sample:
        if sample.catalog != self._catalog:
            self._catalog = ffi.gc(lib.metric_catalog_ref(sample.catalog), lib.metric_catalog_unref)
            self._descriptors = descriptors(sample.catalog)
        metrics: dict[str, Metric] = {}
        for at, descriptor in enumerate(self._descriptors):
            metric = _metric(descriptor, sample.results + at)
            if twin := metrics.get(descriptor.name):  # chosen twice, perhaps with other instances
                metric = Metric(descriptor, {**twin.values, **metric.values}, twin.error and metric.error,
                                twin.warning or metric.warning)
            metrics[descriptor.name] = metric
        return Sample(hostname, sample.time, metrics, number, _cause(sample) if sample.error else None)

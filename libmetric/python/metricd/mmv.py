"""Metrics from inside an application, in a memory-mapped file that the mmv agent serves as mmv.NAME.*.

    metrics = Metrics("shop")
    orders = metrics.counter("orders", help="Orders placed")
    checkout = metrics.timer("checkout", help="Time to check out")

    with checkout.time():
        orders.add()

Threads, and the children of a fork, share the values. <metric/mmv.h> has the limits.
"""

import errno
import os
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence, TypeVar

from metricd._libmmv import ffi, lib

__all__ = ["Counter", "Gauge", "Histogram", "Metrics", "Timer"]


class _Handle:
    _cell: Any = ffi.NULL  # once the file is closed, and updates then do nothing


class Counter(_Handle):
    def add(self, amount: int = 1) -> None:
        lib.metric_mmv_count(self._cell, amount)


class Gauge(_Handle):
    def set(self, value: float) -> None:
        """NaN means that the level is unknown."""
        lib.metric_mmv_set(self._cell, value)

    def add(self, amount: float) -> None:
        lib.metric_mmv_adjust(self._cell, amount)


class Histogram(_Handle):
    def observe(self, value: float) -> None:
        lib.metric_mmv_observe(self._cell, value)


class Timer(Histogram):
    """A histogram of seconds."""

    @contextmanager
    def time(self) -> Iterator[None]:
        """Times a `with` block, or each call of the function that it decorates, even if that raises."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.observe(time.perf_counter() - start)


H = TypeVar("H", bound=_Handle)


def _encode(text: str | os.PathLike[str] | None) -> Any:
    if text is not None and "\0" in os.fspath(text):
        raise ValueError(f"{text!r} holds a NUL")
    return ffi.NULL if text is None else os.fsencode(text)


def _checked(pointer: Any) -> Any:
    if pointer:
        return pointer
    code, message = ffi.errno, ffi.string(lib.metric_mmv_error()).decode(errors="replace")
    raise ValueError(message) if code in (errno.EINVAL, errno.EEXIST) else OSError(code, message)


class Metrics:
    """One file. It lasts until it is closed, or nothing refers to it or its values, or the program ends.

    `directory` is by default $METRICD_MMV_DIRECTORY, or else /run/metricd/mmv. With `keep`, the last values outlast the
    program. With `replace`, it takes the name over from a program that is still running.

    Asking again for a name and instance gives the same value. A bad name is a ValueError; other failures are OSError.
    """

    def __init__(self, name: str, directory: str | os.PathLike[str] | None = None, *, keep: bool = False,
                 replace: bool = False) -> None:
        flags = keep * lib.METRIC_MMV_KEEP | replace * lib.METRIC_MMV_REPLACE
        opened = _checked(lib.metric_mmv_open(_encode(name), _encode(directory), flags))
        self._file = ffi.gc(opened, lib.metric_mmv_close)
        self._handles: dict[tuple[type, str, str | None], Any] = {}

    def close(self) -> None:
        self._file = None
        for handle in list(self._handles.values()):
            handle._cell = ffi.NULL

    def __enter__(self) -> "Metrics":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _get(self, kind: type[H], function: Callable[..., Any], name: str, instance: str | None,
             texts: Sequence[str], *more: object) -> H:
        key = (kind, name, instance)
        if key not in self._handles:
            file = self._file
            if file is None:
                raise ValueError("the metrics are closed")
            cell = _checked(function(file, *map(_encode, (name, instance, *texts)), *more))
            fresh = kind()
            # The cell holds the file open, so that closing never unmaps it under an update on another thread.
            fresh._cell = ffi.gc(cell, lambda unused: file)
            self._handles.setdefault(key, fresh)
        handle: H = self._handles[key]
        return handle

    def counter(self, name: str, instance: str | None = None, *, units: str = "count", help: str = "") -> Counter:
        return self._get(Counter, lib.metric_mmv_get_counter, name, instance, (units, help))

    def gauge(self, name: str, instance: str | None = None, *, units: str = "none", help: str = "") -> Gauge:
        return self._get(Gauge, lib.metric_mmv_get_gauge, name, instance, (units, help))

    def histogram(self, name: str, instance: str | None = None, *, bounds: Sequence[float], units: str = "none",
                  help: str = "") -> Histogram:
        """`bounds` are the buckets' upper ends, finite and rising. One more bucket takes all that is larger."""
        return self._get(Histogram, lib.metric_mmv_get_histogram, name, instance, (units, help), list(bounds),
                         len(bounds))

    def timer(self, name: str, instance: str | None = None, *, help: str = "") -> Timer:
        return self._get(Timer, lib.metric_mmv_get_timer, name, instance, (help,))

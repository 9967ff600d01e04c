"""What a script sends to the python agent. agents/python/frames.h describes the frames."""

import math
import struct
from array import array
from functools import partial
from typing import Any, Callable, Mapping

from metricd.model import Histogram

SIZE = struct.Struct("=I")
LARGEST = 64 << 20
MOST_BUCKETS = 1024
ABSENT = b"-"

CODES = {"i32": "q", "i64": "q", "u32": "Q", "u64": "Q", "float": "d", "double": "d", "string": "s", "histogram": "h"}

Packer = Callable[[Any], bytes]


def encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")  # file names that are not UTF-8 keep their bytes
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")


def frame(kind: bytes, body: bytes = b"") -> bytes:
    if len(body) >= LARGEST:
        raise ValueError(f"a reply of {len(body)} bytes is over the limit of 64 MiB")
    return SIZE.pack(len(body) + 1) + kind + body


def _sized(content: bytes) -> bytes:
    return SIZE.pack(len(content)) + content


def failure(message: str) -> bytes:
    return b"e" + _sized(encode(message))


def _datum(code: str, value: Any) -> bytes:
    if code == "s" and isinstance(value, str):
        return _sized(encode(value))
    if code == "h" and isinstance(value, Histogram) and len(value.bounds) <= MOST_BUCKETS:
        buckets = len(value.bounds)
        return struct.pack(f"=Id{buckets}d{buckets}Q", buckets, value.sum, *value.bounds, *value.counts)
    if code in "sh":
        raise TypeError
    return struct.pack("=" + code, value if code == "d" else round(value))


def _is_known(code: str, value: object) -> bool:
    return value is not None and not (code in "qQ" and isinstance(value, float) and math.isnan(value))


def _instances(code: str, names: str, count: int, data: bytes) -> bytes:
    if count and names.count("\0") != count - 1:
        raise ValueError
    return b"".join((b"I", SIZE.pack(count), _sized(encode(names)), code.encode(), data))


def _numbers_by_name(code: str, values: Any) -> bytes:
    return _instances(code, "\0".join(values), len(values), array(code, list(values.values())).tobytes())


def _refuse(values: object) -> bytes:
    raise TypeError


def quick_packer(kind: str, has_instances: bool) -> Packer:
    """Packs what a metric usually gives, and raises on anything else, for `pack` to deal with."""
    code = CODES[kind]
    if code in "sh":
        return _refuse
    return partial(_numbers_by_name, code) if has_instances else partial(struct.Struct(f"=c{code}").pack, code.encode())


def pack(name: str, kind: str, has_instances: bool, given: object) -> bytes:
    """Packs anything: a value that does not fit becomes a failure of this metric alone."""
    code = CODES[kind]
    if isinstance(given, Exception):
        return failure(f"{name}: {given}")
    if not _is_known(code, given):
        return ABSENT
    if has_instances != isinstance(given, Mapping):
        needed = "a mapping from instance names to values" if has_instances else "a single value, as it has no indom"
        return failure(f"{name} needs {needed}, not {type(given).__name__}")
    data = {}
    for instance, value in given.items() if isinstance(given, Mapping) else [("", given)]:
        try:
            if _is_known(code, value):
                data[str(instance).replace("\0", "\\x00")] = _datum(code, value)
        except (TypeError, ValueError, OverflowError, struct.error):
            where = f"{name}[{instance}]" if has_instances else name
            return failure(f"{where}: this {type(value).__name__} does not fit the type {kind}")
    packed = b"".join(data.values())
    return _instances(code, "\0".join(data), len(data), packed) if has_instances else code.encode() + packed

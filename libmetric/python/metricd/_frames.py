"""What a script sends to the python agent. agents/python/frames.h describes the frames."""

import math
import struct
from functools import partial
from operator import itemgetter
from typing import Any, Callable, Mapping, Sequence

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


def _numbers_packer(codes: str) -> Callable[..., bytes]:
    """Python converts to a long several times faster than to a long long, even where they are the same."""
    return struct.Struct(codes.replace("q", "l").replace("Q", "L") if struct.calcsize("l") == 8 else codes).pack


def _instances_packer(code: str) -> Packer:
    """It remembers all that depends on the names alone, since those seldom change."""
    known: list[str] = []
    head = _instances(code, "", 0, b"")
    numbers = _numbers_packer("")

    def pack_instances(values: Any) -> bytes:
        nonlocal known, head, numbers
        data = values.values()
        if (names := list(values)) != known:
            head = _instances(code, "\0".join(names), len(names), b"")
            known, numbers = names, _numbers_packer(f"{len(names)}{code}")
        return head + numbers(*data)

    return pack_instances


def _refuse(values: object) -> bytes:
    raise TypeError


def quick_packer(kind: str, has_instances: bool) -> Packer:
    """Packs what a metric usually gives, and raises on anything else, for `pack` to deal with."""
    code = CODES[kind]
    if code in "sh":
        return _refuse
    if has_instances:
        return _instances_packer(code)
    return partial(struct.Struct(f"=c{code}").pack, code.encode())


def run_packer(names: Sequence[str], kinds: Sequence[str]) -> Packer:
    """The same for two or more single numbers, which it takes from the mapping of all values in one step."""
    codes = "".join(CODES[kind] for kind in kinds)
    head, take, numbers = b"N" + _sized(codes.encode()), itemgetter(*names), _numbers_packer(codes)
    return lambda values: head + numbers(*take(values))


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
    data: dict[str, bytes] = {}
    for instance, value in given.items() if isinstance(given, Mapping) else [("", given)]:
        try:
            if not _is_known(code, value):
                continue
            key, datum = str(instance).replace("\0", "\\x00"), _datum(code, value)
            if data.setdefault(key, datum) != datum:  # as the keys 1 and "1" can
                return failure(f"{name}: two instances are called {key}, and their values differ")
        except (TypeError, ValueError, OverflowError, struct.error):
            where = f"{name}[{instance}]" if has_instances else name
            return failure(f"{where}: this {type(value).__name__} does not fit the type {kind}")
    packed = b"".join(data.values())
    return _instances(code, "\0".join(data), len(data), packed) if has_instances else code.encode() + packed

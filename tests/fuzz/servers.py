"""Seeds for what pmproxy is asked, what pmpush notes, and what epmd and an Erlang node answer."""

import struct
from pathlib import Path
from typing import Iterator

from fuzz.texts import CUT
from rig.archives import SECOND, START


def pmproxy(_: Path) -> Iterator[bytes]:
    window = f"from={START} to={START + 5}.5 step=1s top=2"
    for route, parameters in [
            ("sources", ""), ("views", ""), ("metrics", "source=b metric=disk.*"), ("values", "metric=h time=-3s"),
            ("values", f"metric=disk.dev.read[sda,sdb] metric=s metric=d time={START + 1}"),
            ("charts", f"view=v source=a source=b {window}"), ("charts", "metric=kernel style=utilisation width=3"),
            ("charts", "metric=* from=2023-11-14T22:13:20Z format=csv"), ("interesting", window),
            ("pivot", "pivot=i per_unit=1 format=csv step=500ms"), ("pivot", "pivot=kernel.all.load[1]"),
            ("compare", "metric=disk"), ("compare", f"baseline=b baseline_from=-3s baseline_to=-1s {window}")]:
        yield "\n".join([f"/api/v1/{route}", "localhost:44422", *parameters.split()]).encode()
    yield from [b"/metrics\napplication/openmetrics-text;q=0.9, text/plain;q=0.5\nmetric=disk\nmetric=h",
                b"/metrics\n[::1]:1\nsource=b", b"/login", b"/index.html"]


def pmpush(_: Path) -> Iterator[bytes]:
    for done, sent in (0, 1), (1, 1), (2, 4), (2.25, 6), (10**9, 10**9):
        marks = [(time, 1, time) for time in (START * SECOND + int(second * SECOND) for second in (done, sent))]
        yield b"pmpush 1" + b"".join(b" %020d" % number for mark in marks for number in mark) + b"\n"


def atom(name: bytes) -> bytes:
    return b"w" + bytes([len(name)]) + name


def tuple_of(*items: bytes) -> bytes:
    return b"h" + bytes([len(items)]) + b"".join(items)


def list_of(*items: bytes) -> bytes:
    return b"l" + struct.pack(">I", len(items)) + b"".join(items) + b"j"


def erlang(_: Path) -> Iterator[bytes]:
    port = b"w\0\x63\xddM\0\0\6\0\5\0\4shop\0\0"
    challenge = b"N" + struct.pack(">QIIH", 0xd07df7fbd, 7, 4, 6) + b"shop@h"
    for words in [b"sok", challenge, b"a" + bytes(16)], [b"salive"], [b"snot_allowed"]:
        yield b"J" + port + CUT + b"".join(struct.pack(">H", len(word)) + word for word in words)
    yield b"Jw\1" + CUT + b"\0\0\x11\x11name ledger at port 40001\nname b at port 1\n"

    pid, ok = b"X" + atom(b"shop@h") + bytes(12), atom(b"ok")
    for failure in atom(b"timeout"), tuple_of(atom(b"error"), atom(b"undef")):
        answers = [tuple_of(ok, b"j"), tuple_of(ok, list_of(ok, ok, ok, ok)), pid,
                   tuple_of(list_of(tuple_of(ok, b"a\1")), list_of(failure))]
        messages = [b"p\x83" + tuple_of(b"a\2", atom(b""), pid) + b"\x83" + tuple_of(b"a" + bytes([tag]), answer)
                    for tag, answer in enumerate(answers, 1)]
        yield b"M" + CUT.join(struct.pack(">I", len(message)) + message for message in [*messages, b""])

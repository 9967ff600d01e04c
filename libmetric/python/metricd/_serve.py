"""A script's side of its talk with the python agent: one request, then one reply."""

import faulthandler
import os
import signal
import socket
import sys
import threading
import traceback
import zlib
from contextlib import suppress
from typing import TYPE_CHECKING, Mapping

from metricd import _frames
from metricd._plan import Plan, Row

if TYPE_CHECKING:
    from metricd.agent import Agent

MOST_METRICS = 100000
MOST_TRACEBACK_LINES = 40


def _log_traceback(error: Exception) -> str:
    """Logs it, and gives the one line for clients.

    The log drops lines that it has had lately. Each has a tag of its traceback, so that one that recurs is dropped as a
    whole, and another that shares some lines is not.
    """
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    places = traceback.extract_tb(frames)
    tag = zlib.crc32(repr((type(error), [(place.filename, place.lineno) for place in places])).encode()) & 0xffff
    lines = [line for part in traceback.format_exception(type(error), error, frames) for line in part.splitlines()
             if line.strip(" ^~")]
    print("\n".join(f"[{tag:04x}] {line}" for line in lines[-MOST_TRACEBACK_LINES:]), file=sys.stderr, flush=True)
    own = [place for place in places if place.filename == getattr(sys.modules["__main__"], "__file__", None)]
    return (f"line {own[-1].lineno}: " if own else "") + traceback.format_exception_only(type(error), error)[-1].strip()


def _parse(code: str, text: str) -> str | float:
    if code == "s":
        return text
    return float(text) if code == "d" else int(text)


class Session:
    def __init__(self, agent: "Agent") -> None:
        self.rows: dict[str, Row] = {}
        self.restarted = False
        self._agent = agent
        self._lock = threading.Lock()  # for the rows and for sending, since any thread may add a metric
        self._socket: socket.socket | None = None
        self._answering = False
        self._announced = False
        self._names: tuple[str, ...] = ()
        self._plan: Plan | None = None

    def add(self, name: str, row: Row) -> None:
        with self._lock:
            if name in self.rows:
                raise ValueError(f"{name}: the name is taken")
            if len(self.rows) == MOST_METRICS:
                raise ValueError(f"{name}: more than the limit of {MOST_METRICS} metrics")
            self.rows[name] = row
            self._changed()

    def remove(self, name: str) -> None:
        with self._lock:
            del self.rows[name]
            self._changed()

    def _changed(self) -> None:
        self._announced = False
        self._plan = None
        if not self._answering:
            self._send(b"")

    def _send(self, reply: bytes) -> None:
        if self._socket is None:
            return
        if not self._announced:
            catalog = "".join(f"{field}\0" for row in self.rows.values() for field in row.fields)
            reply = _frames.frame(b"C", _frames.encode(catalog)) + reply
            self._announced = True
        self._socket.sendall(reply)

    def serve(self, connection: socket.socket) -> None:
        faulthandler.enable()
        faulthandler.register(signal.SIGRTMAX)  # the agent sends it to a script that is late, to log where it is
        os.register_at_fork(after_in_child=lambda: None if connection.fileno() < 0 else os.close(connection.detach()))
        with connection, connection.makefile("rb") as requests, suppress(ConnectionError):
            with self._lock:
                self._socket = connection
                self._send(b"")
            while len(size := requests.read(4)) == 4:
                request = requests.read(_frames.SIZE.unpack(size)[0])
                self._answering = True
                reply = self._answer(request)
                with self._lock:
                    self._send(_frames.frame(b"R") + reply if self.restarted else reply)
                    self._answering = self.restarted = False
        self._socket = None

    def _answer(self, request: bytes) -> bytes:
        try:
            return self._fetch(request) if request.startswith(b"F") else self._store(request)
        except Exception as error:
            return _frames.frame(b"E", _frames.encode(_log_traceback(error)))

    def _own_name(self, name: str) -> str:
        """The script's keys are most likely the very strings that it gave to add_metric, and those compare at once."""
        return self.rows[name].fields[0] if name in self.rows else name

    def _fetch(self, request: bytes) -> bytes:
        with self._lock:
            if request != b"F":
                self._names, self._plan = tuple(map(self._own_name, request[1:-1].decode().split("\0"))), None
            plan = self._plan = self._plan or Plan(self._names, self.rows)
        values = self._agent.fetch(self._names)
        if not isinstance(values, (dict, Mapping)):
            raise TypeError(f"fetch must return a mapping from metric names to values, not {type(values).__name__}")
        return _frames.frame(b"V", plan.pack(values))

    def _store(self, request: bytes) -> bytes:
        name, instance, text = request[1:-1].decode(errors="surrogateescape").split("\0")
        row = self.rows[name]
        code = _frames.CODES[row.type]
        try:
            self._agent.store(name, instance if row.has_instances else None, _parse(code, text))
        except ValueError as refusal:
            return _frames.frame(b"E", _frames.encode(str(refusal)))
        return _frames.frame(b"V")

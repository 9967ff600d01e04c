"""A client written from proto/metricd.proto and docs/protocol.md alone. It shares no code with libmetric."""

import functools
import importlib.util
import socket
import struct
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rig.programs import PATIENCE, ROOT


@functools.cache
def messages() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["protoc", f"--proto_path={ROOT / 'proto'}", f"--python_out={folder}", "metricd.proto"],
                       check=True)
        spec = importlib.util.spec_from_file_location("metricd_pb2", Path(folder) / "metricd_pb2.py")
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


def frame(message: Any) -> bytes:
    body = message.SerializeToString()
    return struct.pack(">I", len(body)) + bytes(body)


@dataclass
class Slot:
    descriptor: Any
    instances: dict[int, bytes] = field(default_factory=dict)
    epoch: int = 0


class MetricSet:
    """What a client remembers of a prepared set."""

    def __init__(self, layout: Any) -> None:
        self.slots = [Slot(descriptor) for descriptor in layout.metrics]

    def _apply_changes(self, sample: Any) -> None:
        if sample.HasField("layout"):
            self.slots = MetricSet(sample.layout).slots
        for change in sample.epochs:
            for number in change.slots:
                self.slots[number].epoch = change.epoch
        for change in sample.changes:
            for number in change.slots:
                instances = self.slots[number].instances
                for gone in change.removed:
                    del instances[gone]
                instances.update({added.id: added.name for added in change.added})

    def read(self, sample: Any) -> dict[str, Any]:
        """By name: an error code, or the values by instance name, which is None for a single value."""
        self._apply_changes(sample)
        types = messages()
        unsigned, signed, real = iter(sample.unsigned_values), iter(sample.signed_values), iter(sample.real_values)
        lists = {types.U32: unsigned, types.U64: unsigned, types.I32: signed, types.I64: signed, types.FLOAT: real,
                 types.DOUBLE: real, types.STRING: iter(sample.string_values),
                 types.HISTOGRAM: iter(sample.histogram_values)}
        errors = {note.slot: note.code for note in sample.notes if note.code}
        present = {partial.slot: int.from_bytes(partial.present, "little") for partial in sample.partials}
        results: dict[str, Any] = {}
        for number, slot in enumerate(self.slots):
            names: list[bytes | None] = [name for _, name in sorted(slot.instances.items())]
            names = names if slot.descriptor.indom else [None]
            results[slot.descriptor.name] = errors.get(number) or {
                name: next(lists[slot.descriptor.type])
                for place, name in enumerate(names) if present.get(number, -1) >> place & 1}
        assert all(next(values, None) is None for values in lists.values())
        return results


class Connection:
    def __init__(self, address: Path | tuple[str, int], greet: bool = True) -> None:
        if isinstance(address, Path):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(str(address))
        else:
            self.socket = socket.create_connection(address)
        self.socket.settimeout(PATIENCE)
        self.last_id = self.last_size = 0
        self.sets: dict[int, MetricSet] = {}
        self.welcome = self.ask(hello={"version": 1}).welcome if greet else None

    def request(self, **body: Any) -> bytes:
        self.last_id += 1
        return frame(messages().Request(id=self.last_id, **body))

    def send(self, **body: Any) -> int:
        self.socket.sendall(self.request(**body))
        return self.last_id

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (more := self.socket.recv(size - len(data))):
            data += more
        return data

    def receive(self) -> Any:
        """The next reply, or None once the daemon has closed the connection."""
        try:
            header = self._read(4)
        except ConnectionResetError:
            return None
        if not header:
            return None
        self.last_size = struct.unpack(">I", header)[0]
        return messages().Reply.FromString(self._read(self.last_size))

    def ask(self, **body: Any) -> Any:
        asked = self.send(**body)
        reply = self.receive()
        assert reply.id == asked, reply
        return reply

    def prepare(self, *names: str, number: int = 1, **options: Any) -> MetricSet:
        reply = self.ask(prepare={"set": number, "selectors": [{"name": name} for name in names], **options})
        assert reply.HasField("layout"), reply
        self.sets[number] = MetricSet(reply.layout)
        return self.sets[number]

    def fetch(self, number: int = 1) -> dict[str, Any]:
        return self.sets[number].read(self.ask(fetch={"set": number}).sample)

    def value(self, name: str) -> Any:
        """One metric's single value, or its values or error code."""
        self.prepare(name, number=0)
        result = self.fetch(0)[name]
        return result[None] if isinstance(result, dict) and None in result else result

    def close(self) -> None:
        self.socket.close()

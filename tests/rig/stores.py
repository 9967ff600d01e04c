"""Prometheus, VictoriaMetrics and node_exporter on loopback, and a store that does as it is told."""

import json
import struct
import subprocess
import threading
import urllib.error
import urllib.parse
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Callable, Iterator

import snappy  # type: ignore[import]

from rig.programs import PATIENCE, free_port, wait_for

Labels = frozenset[tuple[str, str]]
Series = dict[Labels, list[tuple[int, Any]]]  # samples as milliseconds and value
STALE = "stale"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def series(name: str, **labels: str) -> Labels:
    return frozenset({"__name__": name, **labels}.items())


class Server:
    ready_path = "/"

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}/api/v1/write"
        self.start()

    def command(self) -> list[str]:
        raise NotImplementedError

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_for(self._is_ready, self.command()[0])

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            self.get(self.ready_path)
        except OSError:
            return False
        return True

    def get(self, path: str, **query: object) -> bytes:
        with direct.open(f"http://{self.address}{path}?{urllib.parse.urlencode(query)}", timeout=PATIENCE) as reply:
            return bytes(reply.read())

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(PATIENCE)


class NodeExporter(Server):
    def command(self) -> list[str]:
        return ["prometheus-node-exporter", f"--web.listen-address={self.address}", "--no-collector.systemd"]


class Prometheus(Server):
    ready_path = "/-/ready"

    def __init__(self, folder: Path, scrapes: tuple[dict[str, Any], ...] = ()) -> None:
        folder.mkdir()
        (folder / "config").write_text(json.dumps({"scrape_configs": scrapes}, default=str))
        super().__init__(folder)

    def command(self) -> list[str]:
        return ["prometheus", f"--config.file={self.folder}/config", f"--storage.tsdb.path={self.folder}/data",
                f"--web.listen-address={self.address}", "--web.enable-remote-write-receiver"]

    def query(self, text: str, **more: object) -> list[Any]:
        return list(json.loads(self.get("/api/v1/query", query=text, **more))["data"]["result"])

    def samples(self, selector: str) -> Series:
        """Those of the last hour, without stale markers."""
        return {frozenset(entry["metric"].items()): [(round(time * 1000), float(value))
                                                     for time, value in entry["values"]]
                for entry in self.query(f"{selector}[1h]")}


class VictoriaMetrics(Server):
    ready_path = "/health"

    def command(self) -> list[str]:
        return ["victoria-metrics", f"-storageDataPath={self.folder}/data", f"-httpListenAddr={self.address}",
                "-retentionPeriod=50y", "-memory.allowedBytes=200MB"]

    def samples(self, selector: str) -> Series:
        """Without stale markers. It keeps a sample twice if it was sent twice, which counts as once here."""
        self.get("/internal/force_flush")
        found: dict[Labels, set[tuple[int, float]]] = {}
        for line in self.get("/api/v1/export", **{"match[]": selector}).replace(b"NaN", b"null").splitlines():
            entry = json.loads(line)
            found.setdefault(frozenset(entry["metric"].items()), set()).update(
                (time, float(value)) for time, value in zip(entry["timestamps"], entry["values"]) if value is not None)
        return {labels: sorted(samples) for labels, samples in found.items()}


def fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Protobuf's wire format, read without our own .proto file."""
    at = 0

    def varint() -> int:
        nonlocal at
        number = shift = 0
        while True:
            number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
            if data[at - 1] < 128:
                return number

    while at < len(data):
        number, kind = divmod(varint(), 8)
        if kind == 0:
            yield number, varint()
        else:
            length = 8 if kind == 1 else varint()
            at += length
            yield number, data[at - length:at]


def read_write_request(body: bytes) -> Series:
    found: Series = {}
    for _, entry in fields(snappy.uncompress(body)):
        parts = [(number, dict(fields(part))) for number, part in fields(entry)]
        labels = [(part[1].decode(), part[2].decode()) for number, part in parts if number == 1]
        assert [name for name, _ in labels] == sorted({name for name, _ in labels})
        bits = [(part[2], part.get(1, bytes(8))) for number, part in parts if number == 2]
        found.setdefault(frozenset(labels), []).extend(
            (time, STALE if value == struct.pack("<Q", 0x7ff0000000000002) else struct.unpack("<d", value)[0])
            for time, value in bits)
    return found


class Receiver:
    """Takes remote writes. `answer` gets each body, and gives a status and text, or None to hang up."""

    def __init__(self) -> None:
        self.requests: list[tuple[Any, bytes]] = []
        self.series: Series = {}
        self.answer: Callable[[bytes], tuple[int, str] | None] = lambda body: (204, "")
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.requests.append((self.headers, body))
                if answer := receiver.answer(body):
                    for labels, samples in read_write_request(body).items() if answer[0] < 300 else ():
                        receiver.series.setdefault(labels, []).extend(samples)
                    self.send_response(answer[0])
                    self.end_headers()
                    self.wfile.write(answer[1].encode())

            def log_message(self, *arguments: Any) -> None:
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/write"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        self.server.shutdown()
        self.server.server_close()

"""Small archives for rules, and a receiver of webhooks."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Sequence

from rig.archives import Script, since_start, values_of
from rig.programs import json_lines, run


def record(path: Path, step: float = 1, **metrics: tuple[str, Sequence[Any]]) -> Path:
    """Each metric is "TYPE SEMANTICS UNITS [INDOM]" and its values: numbers, dicts by instance, or None for none.
    In a name, _ is a dot and __ is an underscore."""
    script = Script()
    ids: dict[str, int] = {}
    for name, (kind, _) in metrics.items():
        script.metric(name.replace("__", "~"), *kind.split())
    for index in range(max(len(values) for _, values in metrics.values())):
        row: dict[str, Any] = {}
        for name, (_, values) in metrics.items():
            value = values[min(index, len(values) - 1)]
            if value is None or isinstance(value, dict):
                value = {(ids.setdefault(key, len(ids)), key): datum for key, datum in (value or {}).items()}
            row[name.replace("__", "~")] = value
        script.row(index * step, **row)
    script.lines = [line.replace("~", "_") for line in script.lines]
    script.write(path)
    return path


def evaluate(archive: Path, expression: str, *options: object) -> list[Any]:
    """The value of the last statement at each second."""
    done = run("pmie", "-v", "-t", 1, "--format", "json", "-a", archive, *options, input=expression)
    return [values_of(line) for line in json_lines(done.stdout)]


def rehearse(archive: Path, rules: str, *options: object) -> list[tuple[float, str]]:
    """The time and the text of each action."""
    done = run("pmie", "-t", 1, "--format", "json", "-a", archive, *options, input=rules)
    return [(since_start(line["time"]), line["text"]) for line in json_lines(done.stdout)]


class Receiver:
    """An HTTP server on loopback, which answers with `statuses` in turn and then with 200."""

    def __init__(self) -> None:
        self.statuses: list[int] = []
        self.bodies: list[Any] = []
        self.gate = threading.Event()  # while it is clear, requests hang
        self.gate.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                assert self.headers["Content-Type"] == "application/json"
                receiver.bodies.append(json.loads(body))
                receiver.gate.wait()
                self.send_response(receiver.statuses.pop(0) if receiver.statuses else 200)
                self.end_headers()

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        self.gate.set()
        self._server.shutdown()
        self._server.server_close()

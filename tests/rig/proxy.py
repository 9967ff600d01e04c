"""A private pmproxy, and reading what it and pmchart say."""

import http.client
import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from rig.archives import START
from rig.programs import PATIENCE, Watcher, wait_for


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body.decode())

    @property
    def error(self) -> str:
        return str(self.json["error"])


class Proxy:
    """Listens on any free port of loopback."""

    def __init__(self, *arguments: object, **options: Any) -> None:
        self.watcher = Watcher("pmproxy", "--listen", "127.0.0.1:0", *arguments, **options)
        self.pid = self.watcher.process.pid
        wait_for(lambda: "ready on" in self.watcher.stderr or self.watcher.process.poll() is not None, "pmproxy")
        address = re.search(r"ready on (\w+://.*:(\d+)/)", self.watcher.stderr)
        assert address, self.watcher.stderr
        self.url, self.port = address[1], int(address[2])

    def request(self, target: str, method: str = "GET", **headers: str) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, target, headers=headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def ask(self, route: str, **parameters: Any) -> Reply:
        """A list repeats its parameter, and `start` stands for `from`."""
        named = {"from" if name == "start" else name: value for name, value in parameters.items()}
        return self.request(f"/api/v1/{route}?{urlencode(named, doseq=True)}")

    def get(self, route: str, **parameters: Any) -> Any:
        reply = self.ask(route, **parameters)
        assert reply.status == 200, reply.body
        return reply.json

    def stop(self) -> None:
        assert self.watcher.stop() == 0, self.watcher.stderr


def points(figure: Any, series: Any, kind: str = "mean") -> dict[float, float]:
    """The values of a figure's series that are not in a gap, by the time since START."""
    return {round(figure["start"] - START + column * figure["step"], 3): value
            for column, value in enumerate(series.get(kind, series["mean"])) if value is not None}


def series_of(figure: Any) -> dict[str, Any]:
    """Of all its charts, by label."""
    return {series["label"]: series for chart in figure["charts"] for series in chart["series"]}

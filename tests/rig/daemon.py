"""A private metricd."""

import json
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig.programs import (PATIENCE, assert_no_sanitizer_report, environment, json_lines, program, resume_if_stopped,
                          run, wait_for)


@dataclass
class Metric:
    """One line of `pminfo -f --format json`."""

    fields: dict[str, Any]

    @property
    def values(self) -> dict[str | None, Any]:
        return {entry["instance"]: entry["value"] for entry in self.fields["values"]}

    @property
    def value(self) -> Any:
        assert None in self.values, self.fields
        return self.values[None]

    @property
    def error(self) -> str:
        return str(self.fields.get("error", ""))

    @property
    def warning(self) -> str:
        return str(self.fields.get("warning", ""))


def fetch_all(*arguments: object, **options: Any) -> dict[str, Metric]:
    """What `pminfo -f` gives for the arguments, by name."""
    done = run("pminfo", "-f", "--format", "json", *arguments, **options)
    return {line["name"]: Metric(line) for line in json_lines(done.stdout)}


class Daemon:
    """Listens on a unix socket in `folder`, unless `config` says otherwise. `prefix` is a command to run it under."""

    def __init__(self, folder: Path, config: dict[str, Any], prefix: tuple[str, ...] = (), **options: Any) -> None:
        folder.mkdir(exist_ok=True)
        self.socket = folder / "metricd.sock"
        self.host = f"unix:{self.socket}"
        self.config_file = folder / "metricd.yaml"
        self.log_file = folder / "metricd.log"
        self.config = {"listen": [self.host], **config}
        self._command = [*prefix, program("metricd"), "-c", str(self.config_file)]
        self._options: dict[str, Any] = {"env": environment(), **options}
        self.log_file.touch()
        self.config_file.write_text(json.dumps(self.config, default=str))  # JSON is YAML
        self.start()

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    @property
    def pid(self) -> int:
        return self.process.pid

    def start(self) -> None:
        before = self.log.count("metricd: ready")
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stderr=log, **self._options)
        wait_for(lambda: self.process.poll() is not None or self.log.count("metricd: ready") > before, "metricd")
        assert self.process.poll() is None, self.log

    def reload(self, text: str | None = None) -> bool:
        """Writes `config`, or else `text`, sends SIGHUP, and says whether the daemon took it."""
        def outcomes() -> tuple[int, int]:
            log = self.log
            return log.count("metricd: reloaded"), log.count("keeping the old configuration")

        before = outcomes()
        self.config_file.write_text(json.dumps(self.config, default=str) if text is None else text)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: outcomes() != before, "the reload")
        return outcomes()[0] > before[0]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """Demands a clean exit, unless it has been stopped or killed already."""
        if self.process.returncode is None:
            resume_if_stopped(self.process)
            self.process.terminate()
            try:
                assert self.process.wait(PATIENCE) == 0, self.log
            finally:
                self.kill()
        assert_no_sanitizer_report(self.log)

    def fetch_all(self, *names: str, **options: Any) -> dict[str, Metric]:
        return fetch_all("-h", self.host, *names, **options)

    def fetch(self, name: str, **options: Any) -> Metric:
        return self.fetch_all(name, **options)[name]

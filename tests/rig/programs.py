"""Finding and running the built programs."""

import json
import os
import queue
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Callable, TypeVar

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BUILD = Path(os.environ.get("METRICD_BUILD", ROOT / "build/sanitize"))
PATIENCE = 60.0  # seconds before a condition that should come at once counts as never coming

T = TypeVar("T")


def program(name: str) -> str:
    return str(BUILD / "bin" / name)


def environment(**extra: str) -> dict[str, str]:
    """No program under test finds a daemon, a zone or a locale that the test did not give it."""
    return {**os.environ, "METRICD_SOCKET": "/nonexistent/metricd.sock", "TZ": "UTC", "LC_ALL": "C.UTF-8", **extra}


def assert_no_sanitizer_report(stderr: str) -> None:
    assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr


def run(name: str, *arguments: object, status: int | None = 0, env: dict[str, str] | None = None,
        **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs one of our programs to its end, and checks its exit status unless that is None."""
    options.setdefault("timeout", PATIENCE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True,
                          env=environment(**(env or {})), **options)
    assert_no_sanitizer_report(done.stderr)
    assert status is None or done.returncode == status, f"{done.args} gave {done.returncode}:\n{done.stderr}"
    return done


def json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines()]


def wait_for(condition: Callable[[], T], what: str = "the condition", patience: float = PATIENCE) -> T:
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {patience} s for {what}"
        time.sleep(0.02)
    return result


def resume_if_stopped(process: "subprocess.Popen[Any]") -> None:
    """Only then, since a SIGCONT hangs the leak check of a program that is exiting."""
    if process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text(errors="replace")
        pending = int(status.partition("ShdPnd:")[2].split()[0], 16)
        if "State:\tT" in status or pending >> (signal.SIGSTOP - 1) & 1:
            process.send_signal(signal.SIGCONT)


def free_port() -> int:
    """A loopback port below the range that the kernel hands to clients, so none takes it before it is bound."""
    while True:
        port = 20000 + int.from_bytes(os.urandom(2), "big") % 12000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Watcher:
    """One of our programs, left running, whose output is read line by line as it comes."""

    def __init__(self, name: str, *arguments: object, env: dict[str, str] | None = None, **options: Any) -> None:
        self.process = subprocess.Popen([program(name), *map(str, arguments)], stdin=subprocess.DEVNULL,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                        env=environment(**(env or {})), **options)
        self.stderr = ""
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._readers = [threading.Thread(target=reader, daemon=True) for reader in (self._read_out, self._read_err)]
        for reader in self._readers:
            reader.start()

    def _read_out(self) -> None:
        for line in self.process.stdout or ():
            self._lines.put(line.rstrip("\n"))
        self._lines.put(None)

    def _read_err(self) -> None:
        for line in self.process.stderr or ():
            self.stderr += line

    def line(self) -> str:
        line = self._lines.get(timeout=PATIENCE)
        assert line is not None, f"{self.process.args!r} ended: {self.stderr}"
        return line

    def until(self, wanted: Callable[[str], object]) -> str:
        """Skips to the first line that is wanted."""
        deadline = time.monotonic() + PATIENCE
        while not wanted(line := self.line()):
            assert time.monotonic() < deadline, f"no such line came; the last was {line}"
        return line

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        resume_if_stopped(self.process)
        self.process.send_signal(how)
        status = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join(PATIENCE)
        assert_no_sanitizer_report(self.stderr)
        return status

"""Programs for agents to watch, which take a line of input and give a line of output."""

import json
import os
import queue
import signal
import subprocess
import threading
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Callable

from rig.daemon import Daemon
from rig.programs import BUILD, PATIENCE, Watcher, wait_for

TARGETS = BUILD / "tests/targets"


def freeze(pid: int) -> None:
    """Returns once every thread has stopped."""
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: all(stat.read_text().rpartition(")")[2].split()[0] == "T"
                         for stat in Path(f"/proc/{pid}/task").glob("*/stat")), "the process to stop")


def thaw(pid: int) -> None:
    os.kill(pid, signal.SIGCONT)


def rate_crosses(event: Callable[[], object], daemon: Daemon, name: str) -> bool:
    """Whether pmval takes a rate between the samples before and after the event; either way, rates must go on.

    The daemon is frozen meanwhile, though its isolated agents are not. So no sample sees the target down."""
    pmval = Watcher("pmval", "-h", daemon.host, "--format", "json", "-t", "0.1", name)
    try:
        pmval.until(lambda line: json.loads(line)["values"])
        freeze(daemon.pid)
        try:
            event()
            over = datetime.now(timezone.utc)
        finally:
            thaw(daemon.pid)
        lines = [pmval.until(lambda line: datetime.fromisoformat(json.loads(line)["time"]) > over), pmval.line()]
        pmval.until(lambda line: json.loads(line)["values"])
        return all(json.loads(line)["values"] for line in lines)
    finally:
        pmval.stop()


def write_secret(path: Path, text: str) -> Path:
    path.touch(0o600)
    path.write_text(text + "\n")
    return path


class Target:
    """Its lines that start with `marker` are answers, and the others are kept in `output`."""

    def __init__(self, *command: object, marker: str = "", **options: Any) -> None:
        self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=subprocess.STDOUT, text=True, errors="replace", **options)
        self.pid = self.process.pid
        self.output = ""
        self._answers: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self._read, args=(marker,), daemon=True).start()

    def _read(self, marker: str) -> None:
        for line in self.process.stdout or ():
            if line.startswith(marker):
                self._answers.put(line[len(marker):].rstrip("\n"))
            else:
                self.output += line
        self._answers.put(None)

    def answer(self) -> str:
        answer = self._answers.get(timeout=PATIENCE)
        assert answer is not None, f"{self.process.args!r} ended: {self.output}"
        return answer

    def ask(self, line: str) -> str:
        assert self.process.stdin
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        return self.answer()

    def finish(self) -> int:
        """Ends its input, and gives its exit status."""
        assert self.process.stdin
        self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

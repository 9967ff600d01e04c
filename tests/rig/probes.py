"""Probe scripts, and the programs that they are tried on."""

import functools
import shutil
import subprocess
from pathlib import Path
from typing import Any

from rig.programs import BUILD, PATIENCE, ROOT, Watcher, run, wait_for

PROBED = BUILD / "tests/probes"
NOBODY: dict[str, Any] = {"user": 65534, "group": 65534, "extra_groups": []}


@functools.cache
def has_bpf() -> bool:
    """Asks the kernel's own accounts, so that a fault of pmstap's cannot turn into skipped tests."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    sys_admin, whole_machine = 1 << 21, Path("/proc/self/uid_map").read_text().split() == ["0", "0", "4294967295"]
    return bool(int(status["CapEff"], 16) & sys_admin) and whole_machine and Path("/sys/kernel/btf/vmlinux").exists()


def line_of(source: str, text: str) -> int:
    lines = (ROOT / "tests/probes" / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def private_copy(folder: Path, name: str, called: str | None = None) -> Path:
    """A probe goes into a file, and so into every process that runs it. No other test runs this copy."""
    return Path(shutil.copy(PROBED / name, folder / (called or name)))


def stap(script: str, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    return run("pmstap", *arguments, "-e", script, **options)


def refusal(script: str, *arguments: object, **options: Any) -> str:
    return stap(script, *arguments, status=1, **options).stderr


def when_running(watcher: Watcher) -> Watcher:
    """For a pmstap that was started with -v."""
    wait_for(lambda: "pmstap: running" in watcher.stderr or watcher.process.poll() is not None, "the probes")
    assert "pmstap: running" in watcher.stderr, watcher.stderr
    return watcher


class Shop:
    """The program of tests/probes/shop.c, taking orders from its input."""

    def __init__(self, path: Path, **options: Any) -> None:
        self.path = path
        self.process = subprocess.Popen([path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)
        self.pid = self.process.pid
        self.order("wait")

    def send(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def answer(self) -> list[str]:
        assert self.process.stdout
        lines: list[str] = []
        while (line := self.process.stdout.readline()) != "done\n":
            assert line, f"the shop ended with {self.process.wait(PATIENCE)}"
            lines.append(line.rstrip("\n"))
        return lines

    def order(self, line: str) -> list[str]:
        self.send(line)
        return self.answer()

    def close(self) -> int:
        if self.process.returncode is None:
            self.process.communicate(timeout=PATIENCE)
        return self.process.wait()

    def kill(self) -> None:
        self.process.kill()
        self.close()

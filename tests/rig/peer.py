"""Real PCP, by way of ../shared/tools/pcp-peer."""

import functools
import os
import subprocess
from pathlib import Path
from typing import Any

from rig.programs import PATIENCE, SHARED, environment, free_port

PEER = SHARED / "tools/pcp-peer"


@functools.cache
def peer_path(tool: str) -> str:
    return subprocess.run([PEER, "path", tool], check=True, capture_output=True, text=True).stdout.strip()


@functools.cache
def peer_environment() -> dict[str, str]:
    """What a tool needs when it is started by its path, as a benchmark does."""
    script = 'echo "$PCP_CONF"; echo "$PATH"'
    conf, path = subprocess.run([PEER, "run", "sh", "-c", script], check=True, capture_output=True,
                                text=True).stdout.splitlines()
    return environment(PCP_CONF=conf, PATH=path, PMLOGGER_LOCAL="1")


def run_peer(tool: str, *arguments: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    options.setdefault("timeout", PATIENCE)
    return subprocess.run([peer_path(tool), *map(str, arguments)], check=check, capture_output=True, text=True,
                          errors="replace", env=peer_environment(), **options)


class Pmcd:
    """PCP's daemon on loopback, with its agents loaded into it: its fastest set-up."""

    def __init__(self, folder: Path, root: Path | None = None) -> None:
        self.folder = folder
        self.port = free_port()
        self.socket = folder / "pmcd.socket"
        self.host = f"127.0.0.1:{self.port}"
        subprocess.run([str(PEER), "start", str(folder), str(self.port), *([str(root)] if root else [])], check=True,
                       env={**os.environ, "PCP_PEER_AGENTS": "dso"})
        self.pid = int((folder / "pid").read_text())

    def stop(self) -> None:
        subprocess.run([PEER, "stop", self.folder], check=True)

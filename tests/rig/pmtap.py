"""Running pmtap, and reading what it leaves."""

import json
import subprocess
from pathlib import Path
from typing import Any

from rig.programs import json_lines, run


class Results:
    """The folder of one run, which may still be going."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def taps(self) -> set[str]:
        return {path.name.removesuffix(".jsonl") for path in self.folder.glob("*.jsonl")}

    @property
    def summary(self) -> Any:
        return json.loads((self.folder / "run.json").read_text())

    def lines(self, tap: str) -> list[Any]:
        path = self.folder / f"{tap}.jsonl"
        return json_lines(path.read_text().rpartition("\n")[0]) if path.exists() else []

    def last(self, tap: str) -> Any:
        return (self.lines(tap) or [{}])[-1]


def tap(folder: Path, *arguments: object, **options: Any) -> tuple[Results, subprocess.CompletedProcess[str]]:
    return Results(folder), run("pmtap", "-o", folder, *arguments, **options)

"""Steering the test agent in tests/agents/puppet.c."""

import shutil
from pathlib import Path
from typing import Any

from rig.programs import BUILD

TEST_AGENTS = BUILD / "lib/test-agents"


class Puppet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        shutil.copy(TEST_AGENTS / "puppet.so", folder)  # where any user can load it
        self.list_items({})

    def config(self, **keys: Any) -> dict[str, Any]:
        return {"path": self.folder / "puppet.so", "folder": self.folder, **keys}

    def list_items(self, items: dict[str, int | tuple[int, int, int]]) -> None:
        """Each is a value, or a value, an owner and whether it is hidden."""
        rows = ((name, (item, 0, 0) if isinstance(item, int) else item) for name, item in items.items())
        text = "".join(f"{value} {owner} {hidden} {name}\n" for name, (value, owner, hidden) in rows)
        (self.folder / "draft").write_bytes(text.encode(errors="surrogateescape"))
        (self.folder / "draft").replace(self.folder / "items")

    def hang(self, thread: str = "main") -> None:
        (self.folder / f"hang-{thread}").touch()

    def release(self, thread: str = "main") -> None:
        (self.folder / f"hang-{thread}").unlink()

"""A program in a terminal of tmux's."""

import shlex
import subprocess
from pathlib import Path
from typing import Callable

from rig.programs import PATIENCE, assert_no_sanitizer_report, environment, program, wait_for


class Terminal:
    def __init__(self, folder: Path, name: str, *arguments: object, size: tuple[int, int] = (100, 30),
                 **variables: str) -> None:
        self._socket, self._errors, self._status = folder / "tmux", folder / "stderr", folder / "status"
        self._variables = environment(**variables)
        command = shlex.join([program(name), *map(str, arguments)])
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c",
                  f"{command} 2>{shlex.quote(str(self._errors))}; echo $? >{shlex.quote(str(self._status))}; cat")

    def tmux(self, *arguments: object) -> str:
        return subprocess.run(["tmux", "-u", "-S", str(self._socket), *map(str, arguments)], env=self._variables,
                              check=True, capture_output=True, text=True, timeout=PATIENCE).stdout

    @property
    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def until(self, wanted: str | Callable[[str], object]) -> str:
        """Returns the first screen that has this text, or that passes this test."""
        def matching() -> str:
            screen = self.screen
            return screen if (wanted in screen if isinstance(wanted, str) else wanted(screen)) else ""

        try:
            return wait_for(matching, repr(wanted))
        except AssertionError:
            print(self.screen, self._errors.read_text())
            raise

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def resize(self, width: int, height: int) -> None:
        self.tmux("resize-window", "-x", width, "-y", height)

    def quit(self) -> int:
        self.press("q")
        status = wait_for(lambda: self._status.exists() and self._status.read_text(), "the end")
        assert_no_sanitizer_report(self._errors.read_text())
        return int(status)

    def stop(self) -> None:
        self.tmux("kill-server")

"""Running what users write: programs that load our libraries, and the code in the manual."""

import functools
import json
import re
import subprocess
import textwrap
from pathlib import Path
from typing import Any

from rig.programs import BUILD, PATIENCE, ROOT, assert_no_sanitizer_report, environment

PYTHON = "/usr/bin/python3"


@functools.cache
def sanitizer_environment() -> dict[str, str]:
    """What a program that was built without the sanitizers needs, to load a library that was built with them."""
    libraries = subprocess.run(["ldd", BUILD / "lib/libmetric.so.1"], capture_output=True, text=True, check=True).stdout
    found = re.search(r"=> (\S*libasan\S*)", libraries)
    return {"LD_PRELOAD": found.group(1), "ASAN_OPTIONS": "detect_leaks=0"} if found else {}


def user_environment(**extra: str) -> dict[str, str]:
    """That of someone who uses the build in place."""
    return environment(**{"PYTHONPATH": str(BUILD / "lib/metricd/python"), "PYTHONDONTWRITEBYTECODE": "1",
                          "PATH": f"{BUILD}/bin:/usr/bin:/bin", **sanitizer_environment(), **extra})


def run_as_user(*command: object, status: int = 0, env: dict[str, str] | None = None,
                **options: Any) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE,
                          stdin=subprocess.DEVNULL, env=user_environment(**(env or {})), **options)
    assert_no_sanitizer_report(done.stderr)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run_python(code: str, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    return run_as_user(PYTHON, "-c", textwrap.dedent(code), *arguments, **options)


def blocks(page: str, language: str) -> list[str]:
    """The code on a page of the manual."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def local_source(folder: Path, **agents: object) -> str:
    """The option by which a client runs these agents itself."""
    (folder / "local.yaml").write_text(json.dumps({"agents": agents}, default=str))
    return f"--local={folder}/local.yaml"


class Application:
    """A program that prints a line when it is ready, and another for each that it is told."""

    def __init__(self, *command: object, env: dict[str, str], **options: Any) -> None:
        self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True, env=env, **options)
        self._hear()

    def _hear(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        assert line, "the application has ended"
        return line.strip()

    def tell(self, line: str) -> str:
        print(line, file=self.process.stdin, flush=True)
        return self._hear()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

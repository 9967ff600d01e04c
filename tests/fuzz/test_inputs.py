"""Runs each fuzz target, without libFuzzer, on the inputs that are kept for it."""

import subprocess
from pathlib import Path

import pytest

from fuzz.catalog import HERE, TARGETS
from fuzz.hosts import write_hosts
from rig.programs import BUILD, PATIENCE, environment


@pytest.mark.parametrize("name", sorted(source.stem for source in HERE.glob("targets/*.c")))
def test_fuzz_inputs(name: str, folder: Path) -> None:
    inputs = sorted(HERE.glob(f"inputs/{name}/*"))
    assert inputs and TARGETS[name].sources()
    env = environment(FUZZ_HOSTS=str(write_hosts(folder / "hosts")), TMPDIR=str(folder))
    done = subprocess.run([BUILD / f"tests/fuzz/fuzz-{name}", *inputs], stdin=subprocess.DEVNULL, env=env, cwd=folder,
                          capture_output=True, text=True, errors="replace", timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    assert done.stderr.endswith(f"Executed {len(inputs)} inputs\n")

"""Runs each cmocka program, so that one runner counts every test."""

import subprocess
from pathlib import Path

import pytest

from rig.programs import BUILD


@pytest.mark.parametrize("name", sorted(source.stem for source in Path(__file__).parent.glob("test_*.c")))
def test_unit(name, tmp_path):
    done = subprocess.run([BUILD / "tests/unit" / name], cwd=tmp_path, capture_output=True, text=True,
                          errors="replace", timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[  PASSED  ]" in done.stdout + done.stderr

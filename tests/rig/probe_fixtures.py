"""Fixtures for the tests of probe scripts."""

from pathlib import Path
from typing import Any, Callable

import pytest

from rig.probes import Shop, has_bpf, private_copy


@pytest.fixture
def bpf() -> None:
    if not has_bpf():
        pytest.skip("needs root, and a kernel with BPF and BTF")


@pytest.fixture(params=["bpf", "ptrace"])
def engine(request: Any) -> list[str]:
    """Options that choose each source of events in turn."""
    if request.param == "bpf":
        request.getfixturevalue("bpf")
    return ["--engine", request.param]


@pytest.fixture
def open_shop(folder: Path, request: Any) -> Callable[..., Shop]:
    def start(name: str = "shop", **options: Any) -> Shop:
        shop = Shop(folder / name if (folder / name).exists() else private_copy(folder, name), **options)
        request.addfinalizer(shop.kill)
        return shop

    return start

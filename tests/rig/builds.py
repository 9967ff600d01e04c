"""Which builds of other projects' programs the tests run against: Debian's, or those in tests/newest-builds.

`./dev test --newest` installs the latter and names their folder in METRICD_NEWEST. Then only the tests that have a
Build among their parameters are run."""

import os
from dataclasses import dataclass
from pathlib import Path

from rig.programs import ROOT

NEWEST = os.environ.get("METRICD_NEWEST")


@dataclass(frozen=True)
class Build:
    package: str  # as conda-forge calls it
    version: str | None = None  # None for Debian's

    def __str__(self) -> str:
        return f"{self.package}-{self.version or 'debian'}"

    @property
    def prefix(self) -> Path | None:
        """The folder that it is installed in, unless it is Debian's."""
        return Path(NEWEST, str(self)) if NEWEST and self.version else None


def newest() -> list[Build]:
    lines = (ROOT / "tests/newest-builds").read_text().splitlines()
    return [Build(*line.split("=")) for line in lines if not line.startswith("#")]


def of(package: str) -> list[Build]:
    """The builds of a package that this run tests."""
    if NEWEST:
        return [build for build in newest() if build.package == package]
    return [Build(package)]

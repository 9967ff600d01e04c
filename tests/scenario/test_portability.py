"""The tree builds on other systems than Debian 12: with an older glibc, with newer compilers, and for Arm."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from rig import builds
from rig.programs import BUILD, ROOT

OLDEST_GLIBC = (2, 34)  # RHEL 9's
COMPILERS = {"gcc_impl_linux-64": "x86_64", "gcc_impl_linux-aarch64": "aarch64"}


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def test_nothing_that_is_installed_needs_a_newer_glibc_than_the_oldest_supported():
    files = [path for folder in ("bin", "lib") for path in (BUILD / folder).rglob("*") if path.is_file()]
    needs = {(file.name, symbol, (int(major), int(minor))) for file in filter(is_elf, files)
             for symbol, major, minor in re.findall(r"(\w+)@GLIBC_(\d+)\.(\d+)", output_of("nm", "-Du", file))}
    assert {"metricd", "pmpush", "probe.so"} <= {name for name, _, _ in needs}
    assert [need for need in needs if need[2] > OLDEST_GLIBC] == []


def test_the_manual_lists_the_newest_builds_that_are_tested():
    page = (ROOT / "docs/install.md").read_text()
    assert [build for build in builds.newest() if build.version not in page] == []


@pytest.mark.newest
@pytest.mark.parametrize("compiler", [build for build in builds.newest() if build.package in COMPILERS], ids=str)
def test_a_newer_gcc_compiles_every_file_without_a_warning(compiler):
    """These compilers bring the headers of RHEL 9's glibc and kernel. Those of other libraries are Debian's, and since
    Debian's libraries themselves suit neither that glibc nor Arm, only objects are made."""
    processor = COMPILERS[compiler.package]
    folder = compiler.prefix / "metricd-objects"
    headers = ["/usr/include", f"/usr/include/{output_of('cc', '-print-multiarch').strip()}"]
    # Some tests are for x86-64 alone, and Debian has Python's headers only for the machine's own processor.
    parts = ["-DMETRICD_TESTS=ON"] if processor == "x86_64" else ["-DMETRICD_PYTHON=OFF"]
    output_of("cmake", "-G", "Ninja", "-S", ROOT, "-B", folder, *parts, "-DCMAKE_SYSTEM_NAME=Linux",
              f"-DCMAKE_SYSTEM_PROCESSOR={processor}", f"-DCMAKE_LIBRARY_ARCHITECTURE={Path(headers[1]).name}",
              f"-DCMAKE_C_COMPILER={compiler.prefix}/bin/{processor}-conda-linux-gnu-gcc",
              f"-DCMAKE_C_FLAGS=-Werror -idirafter {headers[0]} -idirafter {headers[1]}",
              "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2", "-DCMAKE_C_CREATE_SHARED_LIBRARY=touch <TARGET>",
              env={**os.environ, "PKG_CONFIG_SYSTEM_INCLUDE_PATH": ":".join(headers)})
    commands = json.loads((folder / "compile_commands.json").read_text())
    objects = [os.path.relpath(Path(command["directory"], re.search(r" -o (\S+)", command["command"]).group(1)), folder)
               for command in commands if command["file"].endswith(".c")]
    assert any("db-txn" in name for name in objects) and any("pmproxy" in name for name in objects)
    assert "warning:" not in output_of("ninja", "--quiet", "-C", folder, "-k", 0, "-j", os.cpu_count(), *objects)

    included = set(output_of("ninja", "-C", folder, "-t", "deps", *objects).split())
    debians_own = set(output_of("dpkg", "--listfiles", "libc6-dev", "linux-libc-dev").split())
    assert included & debians_own == set(), "RHEL 9 lacks these headers"


def test_erlc_compiles_every_module_without_a_warning(each_erlang, folder):
    sources = [*ROOT.glob("agents/**/*.erl"), *ROOT.glob("tests/targets/*.erl")]
    assert output_of("erlc", "-Werror", "-o", folder, *sources) == ""
    assert (folder / "metricd_tiers.beam").exists()

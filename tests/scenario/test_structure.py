"""What libmetric exports, and what may include what."""

import re
import subprocess

from rig.programs import BUILD, ROOT

INCLUDE = ROOT / "libmetric/include"
LIBRARY = BUILD / "lib/libmetric.so.1"


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def functions_declared_in(folder):
    text = "".join(header.read_text() for header in (INCLUDE / folder).glob("*.h"))
    return set(re.findall(r"\b(\w+)\(", re.sub(r"(?s)/\*.*?\*/", "", text)))


def test_each_export_is_either_installed_or_named_and_versioned_as_private():
    rows = [line.split() for line in output("nm", "-D", "--defined-only", LIBRARY).splitlines()]
    exported = {name for _, kind, name in rows if kind != "A"}  # those are the versions themselves
    public = {f"{name}@@METRIC_1" for name in functions_declared_in("metric") if name.startswith("metric_")}
    private = {f"{name}@@METRICD_PRIVATE" for name in functions_declared_in("metric-private")
               if name.startswith("metricd_")}
    assert exported - public - private == set()
    assert {"metric_context_open@@METRIC_1", "metricd_hash@@METRICD_PRIVATE"} <= exported


def test_installed_headers_include_no_private_one():
    assert [header.name for header in (INCLUDE / "metric").glob("*.h") if "metric-private" in header.read_text()] == []


def test_the_library_loads_nothing_heavy():
    needed = re.findall(r"NEEDED.*\[lib([\w-]+)", output("readelf", "-d", LIBRARY))
    assert "uv" in needed
    assert {"curl", "ssl", "crypto", "xxhash", "zstd"}.isdisjoint(needed)

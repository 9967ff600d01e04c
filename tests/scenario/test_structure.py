"""What libmetric exports, and what may include what."""

import functools
import re
import subprocess
from pathlib import Path

import pytest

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


# Each folder of libmetric may use only those before it.
LAYERS = ["base", "model", "config", "tls", "wire", "agent", "host", "server", "source", "archive", "series", "expr",
          "context", "procfs", "probe", "mmv"]
# What a program or an agent may use besides its own folder and libmetric/include, in the same order.
SHARED_CODE = {"daemon": [], "agents": ["agents/common"],
               "clients": ["clients/common", "clients/chart", "clients/prometheus"]}


def sources(*folders):
    return [path.relative_to(ROOT) for folder in folders for path in (ROOT / folder).rglob("*.[ch]")]


def owner(path):
    """Such as "libmetric/host", "clients/pmval" or "daemon"."""
    return "daemon" if path.parts[0] == "daemon" else "/".join(path.parts[:2])


def includes(path):
    """For each #include of a file of this tree, its name and the folders that have such a file."""
    for bracket, name in re.findall(r'(?m)^\s*#\s*include\s*([<"])(.+?)[>"]', (ROOT / path).read_text()):
        beside = (ROOT / path.parent / name).resolve()
        if bracket == '"' and beside.exists():
            yield name, {owner(beside.relative_to(ROOT))}
        elif bracket == '"' or not is_system_header(name):
            owners = {owner(file) for file in ALL_SOURCES if str(file).endswith("/" + name.replace("../", ""))}
            if owners:
                yield name, owners


@functools.cache
def is_system_header(name):
    return any(Path("/usr/include").glob(name)) or any(Path("/usr/include").glob(f"*-linux-*/{name}"))


ALL_SOURCES = sources("libmetric", *SHARED_CODE)


def may_use(folder):
    top, _, name = folder.partition("/")
    if folder == "libmetric/include":
        return {folder}
    if top == "libmetric":
        return {"libmetric/include", *(f"libmetric/{layer}" for layer in LAYERS[:LAYERS.index(name) + 1])}
    shared = SHARED_CODE[top]
    return {"libmetric/include", folder, *(shared[:shared.index(folder)] if folder in shared else shared)}


def test_folders_depend_one_way():
    uses = [(path, name, owners) for path in ALL_SOURCES for name, owners in includes(path)]
    assert len(uses) > 1000
    assert [f"{path}: {name}" for path, name, owners in uses if owners.isdisjoint(may_use(owner(path)))] == []


def test_no_folder_reaches_a_later_one_through_its_private_header():
    later = [f"{path}: {name}" for path in sources(*(f"libmetric/{layer}" for layer in LAYERS))
             for name, _ in includes(path)
             if name.startswith("metric-private/") and Path(name).stem in LAYERS[LAYERS.index(path.parts[1]) + 1:]]
    assert later == []


@pytest.mark.parametrize("pattern, home", [
    (r"Metricd__|metricd\.pb-c", "libmetric/wire/metricd/"),
    (r"<uthash\.h>", "libmetric/include/metric-private/uthash.h"),
    (r"\.incbin", "libmetric/include/metric-private/embed.h"),
    (r"curl_global_init|curl_easy_init", "libmetric/include/metric-private/curl.h"),
    (r"== METRIC_(I32|U32|FLOAT) \|\| \S+ == METRIC_(I64|U64|DOUBLE)|\[METRIC_U64\] = \{",
     ("libmetric/include/metric-private/types.h", "agents/mmv/pcp.c")),  # which decodes PCP's own types
    (r"kind [=!]= METRIC_ORIGIN_(ARCHIVE|LOCAL)", ("clients/common/", "libmetric/")),
    (r"(?i)\\xef\\xbb|\\xff\\xfe|\\ufeff", "libmetric/base/text_file.c"),
])
def test_a_job_is_done_in_one_place(pattern, home):
    users = [str(path) for path in ALL_SOURCES if re.search(pattern, (ROOT / path).read_text())]
    assert users and [user for user in users if not user.startswith(home)] == []

"""Other projects build against an installation, wherever it has been moved to."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from rig.extending import PYTHON, blocks, run_as_user, user_environment
from rig.programs import BUILD, environment, wait_for


@pytest.fixture(scope="module")
def prefix():
    with tempfile.TemporaryDirectory(prefix="metricd-") as folder:
        subprocess.run(["cmake", "--install", BUILD], check=True, stdout=subprocess.DEVNULL,
                       env=environment(DESTDIR=f"{folder}/root"))
        yield next(Path(folder).glob("root/**/bin/metricd")).parents[1].rename(Path(folder, "moved"))


@pytest.fixture
def env(prefix, folder):
    """Nothing in it leads to the checkout. The compiler can do without the sanitizers' library."""
    libraries = next(prefix.glob("lib*/**/libmetric.so")).parent
    for tool in ("cc", "cmake"):
        (folder / tool).write_text(f'#!/bin/sh\nunset LD_PRELOAD\nPATH=/usr/bin:/bin exec {tool} "$@"\n')
        (folder / tool).chmod(0o755)
    return {"PATH": f"{folder}:{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": f"{libraries}/pkgconfig",
            "LD_LIBRARY_PATH": str(libraries), "CMAKE_PREFIX_PATH": str(prefix), "PYTHONPATH": "",
            "METRICD_MMV_DIRECTORY": str(folder / "mmv")}


@pytest.fixture
def examples(prefix, folder):
    return shutil.copytree(prefix / "share/doc/metricd/examples/c", folder / "examples")


def test_the_examples_build_with_pkg_config(env, examples, start_daemon):
    env["METRICD_SOCKET"] = str(start_daemon(os={}).socket)
    done = run_as_user("sh", "-ec", blocks("agents.md", "sh")[1], cwd=examples, env=env)
    assert re.search(r'scratch.free\n    inst \[0 or "/tmp"\] value \d+', done.stdout) and "0 errors" in done.stdout
    assert len(re.findall(r"\d\d:\d\d:\d\d kernel.all.load 15 minute [\d.]+\n", done.stdout)) == 3
    assert "[libmetric.so.1]" in run_as_user("readelf", "-d", examples / "client").stdout


def test_the_examples_build_with_cmake(env, examples, folder):
    del env["LD_LIBRARY_PATH"], env["PKG_CONFIG_PATH"]
    run_as_user("sh", "-ec", "cmake -G Ninja -B build; cmake --build build; cmake --install build", cwd=examples,
                env=env)
    (folder / "config").write_text("agents: {scratch: {}}")
    assert run_as_user("pminfo", f"--local={folder}/config", env=env).stdout == "scratch.files\nscratch.free\n"
    client, application = examples / "build/client", examples / "build/application"
    assert "unix:/nonexistent" in run_as_user(client, "a", "unix:/nonexistent", env=env, status=1).stderr
    assert "going on without metrics: cannot use the directory" in run_as_user(application, env=env).stderr


def test_each_header_stands_alone_in_strict_c_and_the_application_library_in_libc(prefix, env):
    headers = sorted((prefix / "include/metric").glob("*.h"))
    assert len(headers) > 10
    run_as_user("cc", "-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", f"-I{prefix}/include",
                *headers, env=env)
    library = f"{env['LD_LIBRARY_PATH']}/libmetric-mmv.so.1"
    needed = set(re.findall(r"NEEDED.*\[(\w+)", run_as_user("readelf", "-d", library).stdout))
    assert needed - {"libasan", "libubsan", "ld"} == {"libc"}
    symbols = [line.split()[-2:] for line in run_as_user("nm", "-D", library).stdout.splitlines()]
    assert not [name for kind, name in symbols if kind == "T" and not name.startswith("metric_mmv_")]
    assert not [name for _, name in symbols if name.split("@")[0] in ("abort", "exit", "_exit", "__assert_fail")]


@pytest.mark.parametrize("language", ["c", "python"])
def test_the_guide_to_instrumenting(prefix, env, folder, start_daemon, language):
    (folder / "mmv.yaml").write_text(blocks("instrumenting.md", "yaml")[0])
    daemon = start_daemon(config={"include": folder / "mmv.yaml"}, options={"env": user_environment(
        METRICD_MMV_DIRECTORY=env["METRICD_MMV_DIRECTORY"], PCP_TMP_DIR=str(folder / "pcp"))})
    wait_for(lambda: (folder / "mmv").exists() and (folder / "mmv").stat().st_mode & 0o7777 == 0o1777)
    code, = blocks("instrumenting.md", language)
    if language == "c":
        (folder / "shop.c").write_text(code)
        run_as_user("sh", "-ec", blocks("instrumenting.md", "sh")[0], cwd=folder, env=env)
    else:  # as Python finds it in a prefix that it searches
        env["PYTHONPATH"] = str(next(prefix.glob("lib*/python3*/*-packages")))
        del env["LD_LIBRARY_PATH"]
    command = [folder / "shop"] if language == "c" else [PYTHON, "-c", code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0,
                          env=user_environment(**env)) as shop:
        shop.stdin.write(b"abc")
        wait_for(lambda: [sum(timer["counts"])
                          for timer in daemon.fetch("mmv.shop.checkout", status=None).values.values()] == [3])
        assert daemon.fetch("mmv.shop.orders").values == {"web": 3}
    assert shop.returncode == 0


def test_python_runs_from_the_installation(prefix, env, folder):
    del env["LD_LIBRARY_PATH"]
    (folder / "spool.py").write_text(blocks("python.md", "python")[0])
    run_as_user("dbpmda", "-k", "timeout: 60s", "-t", "1ms", "check", folder / "spool.py", env=env)
    env["PYTHONPATH"] = str(next(prefix.glob("lib*/python3*/*-packages")))
    maps = run_as_user(sys.executable, "-c", "from metricd.client import Context; c = Context(local=True); "
                       "print(open('/proc/self/maps').read())", env=env).stdout
    assert f"{prefix}/lib" in maps and str(BUILD) not in maps and Path(env["PYTHONPATH"], "metricd/py.typed").exists()

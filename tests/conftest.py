"""Fixtures for every test."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("rig")

from rig import builds  # noqa: E402
from rig.daemon import Daemon  # noqa: E402
from rig.erlang import Cluster  # noqa: E402
from rig.peer import Pmcd  # noqa: E402
from rig.probe_fixtures import bpf, engine, open_shop  # noqa: E402, F401
from rig.programs import SHARED, Watcher  # noqa: E402
from rig.proxy import Proxy  # noqa: E402
from rig.puppet import Puppet  # noqa: E402
from rig.wire import Connection  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--qemu", action="store_true", help="also run the tests that boot a kernel under qemu")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if item.get_closest_marker("qemu") and not config.getoption("--qemu"):
            return False
        if builds.NEWEST:
            parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
            return any(isinstance(parameter, builds.Build) for parameter in parameters)
        return not item.get_closest_marker("newest")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = [item for item in items if is_wanted(item)]


@pytest.fixture
def folder():
    """Unlike tmp_path, it is short enough for a socket's path, and other users can enter it."""
    path = Path(tempfile.mkdtemp(prefix="metricd-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture
def start_daemon(folder, request):
    """start_daemon(os={"root": ...}) runs those agents; `config` has any other keys, and `options` go to Daemon."""
    started = []

    def start(config=None, options=None, **agents):
        daemon = Daemon(folder / f"daemon{len(started)}", {"agents": agents, **(config or {})}, **(options or {}))
        started.append(daemon)
        request.addfinalizer(daemon.stop)
        request.addfinalizer(lambda: print(daemon.log))  # shown if the test failed
        return daemon

    return start


@pytest.fixture
def watch(request):
    """watch("pmval", ...) starts a program that is stopped when the test ends."""
    def start(*arguments, **options):
        watcher = Watcher(*arguments, **options)
        request.addfinalizer(watcher.stop)
        return watcher

    return start


@pytest.fixture
def start_proxy(request):
    def start(*arguments, **options):
        proxy = Proxy(*arguments, **options)
        request.addfinalizer(proxy.stop)
        return proxy

    return start


@pytest.fixture
def pmcd(shared, as_root, folder):
    peer = Pmcd(folder / "pcp")
    yield peer
    peer.stop()


def put_on_path(build, monkeypatch):
    if build.prefix:
        monkeypatch.setenv("PATH", str(build.prefix / "bin"), prepend=os.pathsep)
    return build


@pytest.fixture(params=builds.of("erlang"), ids=str)
def each_erlang(request, monkeypatch):
    """Runs the test once for each build that is to be tested, with its programs first on PATH. So do the next two."""
    return put_on_path(request.param, monkeypatch)


@pytest.fixture(params=builds.of("openjdk"), ids=str)
def each_jdk(request, monkeypatch):
    return put_on_path(request.param, monkeypatch)


@pytest.fixture(params=builds.of("ruby"), ids=str)
def each_ruby(request, monkeypatch):
    return put_on_path(request.param, monkeypatch)


@pytest.fixture
def cluster(folder, each_erlang):
    """cluster.start("shop") starts an Erlang node."""
    nodes = Cluster(folder)
    yield nodes
    nodes.stop()


class Machine:
    """A made-up /proc and /sys tree."""

    def __init__(self, root):
        self.root = root
        (root / "proc").mkdir(parents=True)
        (root / "sys").mkdir()

    def put(self, path, text):
        """Replaces a file in one step, so that a reader never sees half of it."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = self.root / "draft"
        draft.write_bytes(text if isinstance(text, bytes) else text.encode())
        draft.replace(target)


@pytest.fixture
def machine(folder):
    return Machine(folder / "machine")


@pytest.fixture
def puppet(folder):
    return Puppet(folder / "puppet")


@pytest.fixture(params=[False, True], ids=["in_daemon", "isolated"])
def isolate(request):
    return request.param


@pytest.fixture
def connect(request):
    """connect(daemon) speaks the protocol from Python."""
    def start(where, **options):
        connection = Connection(getattr(where, "socket", where), **options)
        request.addfinalizer(connection.close)
        return connection

    return start

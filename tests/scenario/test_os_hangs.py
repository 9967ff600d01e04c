"""A file system that never answers."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rig import deadfs
from rig.programs import json_lines, program, run, wait_for


@pytest.fixture
def dead_mounts(as_root, folder):
    """dead_mounts(n) gives the server, and a prefix that runs a command where its mounts are seen."""
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("needs FUSE")
    servers = []

    def start(count):
        folders = [folder / f"dead{i}" for i in range(count)]
        for path in folders:
            path.mkdir()
        servers.append(server := subprocess.Popen([sys.executable, deadfs.__file__, *folders], stdout=subprocess.PIPE))
        assert server.stdout.readline() == b"ready\n"
        return server, ("nsenter", "--mount", "--target", str(server.pid))

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def held_by(daemon):
    """Its threads, descriptors and child processes."""
    tasks = list(Path(f"/proc/{daemon.pid}/task").iterdir())
    children = [pid for pid in os.listdir("/proc") if pid.isdigit() and parent_of(pid) == daemon.pid]
    return len(tasks), len(os.listdir(f"/proc/{daemon.pid}/fd")), len(children)


def parent_of(pid):
    try:
        return int(Path(f"/proc/{pid}/stat").read_bytes().rsplit(b")", 1)[1].split()[1])
    except OSError:
        return None


def test_a_dead_mount_costs_only_its_own_values(dead_mounts, start_daemon, folder):
    server, prefix = dead_mounts(1)
    daemon = start_daemon(os={"timeout": "10s"}, options={"prefix": prefix})
    names = ["filesys.capacity", "filesys.mountdir", "tmpfs.used", "kernel.all.load", "network.interface.in.bytes"]
    first = daemon.fetch_all(*names)
    assert f"{folder}/dead0: the file system does not answer" in first["filesys.capacity"].warning
    assert first["filesys.mountdir"].values["dead0"] == f"{folder}/dead0"
    healthy = first["filesys.capacity"].values
    assert healthy and "dead0" not in healthy
    held = held_by(daemon)

    watched = run("pmval", "-h", daemon.host, "-r", "-t", "2ms", "-s", "1000", "--format", "json", "filesys.capacity",
                  "kernel.all.load")
    lines = json_lines(watched.stdout)
    assert len(lines) == 2000 and all(line["values"] for line in lines)
    assert all(now <= before + slack for now, before, slack in zip(held_by(daemon), held, (0, 1, 0)))
    assert daemon.log.count("does not answer") == 1

    server.send_signal(signal.SIGUSR1)
    wait_for(lambda: daemon.fetch("filesys.capacity").values.get("dead0") == 4000, "the mount to be used again")
    assert daemon.fetch("filesys.full").values["dead0"] == 75 and not daemon.fetch("filesys.full").warning


def test_many_dead_mounts_take_a_bounded_number_of_helpers(dead_mounts, start_daemon):
    _, prefix = dead_mounts(20)
    daemon = start_daemon(os={"timeout": "2s"}, options={"prefix": prefix})
    others = held_by(daemon)[2]
    wait_for(lambda: daemon.fetch("filesys.capacity", status=None) and held_by(daemon)[2] >= others + 16, "helpers")
    for _ in range(3):
        assert daemon.fetch("filesys.capacity").values
    assert held_by(daemon)[2] == others + 16
    daemon.stop()  # while the server lives


def test_a_client_with_its_own_agent_ends_despite_a_dead_mount(dead_mounts):
    _, prefix = dead_mounts(1)
    done = subprocess.run([*prefix, program("pminfo"), "-L", "-f", "--format", "json", "filesys.used"],
                          capture_output=True, text=True, timeout=60, check=True)
    assert "does not answer" in json_lines(done.stdout)[0]["warning"]

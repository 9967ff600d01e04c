"""What is done to the world, and which metrics may be missing because of it."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Callable, ContextManager, Iterator

from bench.frame import family
from rig.programs import wait_for
from soak.world import World

# A metric for each part, and the agents and targets that it depends on. The first depends on nothing.
WITNESSES = {
    "kernel.all.load": (),
    "proc.nprocs": ("processes",),
    "erlang.process.count": ("runtime-vm", "erlang"),
    "ruby.gc.count": ("runtime-vm", "ruby"),
    "jvm.gc.count": ("runtime-vm", "jvm"),
    "mnesia.table.size": ("db-txn", "erlang"),
    "postgresql.connections.limit": ("db-txn", "postgresql"),
    "mysql.queries.count": ("db-txn", "mariadb"),
    "tap.cpu.total": ("process-tap",),
    "probe.churn.starts": ("process-tap",),
    "mmv.shop.orders": ("mmv", "application"),
    "openmetrics.node.node_load1": ("openmetrics", "exporter"),
    "soak.clock": ("python",),
}


@dataclass
class Fault:
    kind: str
    victim: str
    during: Callable[[], ContextManager[None]]


def signal_all(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def frozen(find: Callable[[], int]) -> Iterator[None]:
    pids = family(find())
    signal_all(pids, signal.SIGSTOP)
    try:
        yield
    finally:
        signal_all(pids, signal.SIGCONT)


@contextmanager
def agent_killed(find: Callable[[], int]) -> Iterator[None]:
    os.kill(find(), signal.SIGKILL)
    yield


@contextmanager
def target_killed(world: World, name: str) -> Iterator[None]:
    target = world.targets[name]
    signal_all(family(target.process.pid), signal.SIGKILL)
    target.process.wait()
    try:
        yield
    finally:
        target.start()


@contextmanager
def reloaded(world: World, agent: str) -> Iterator[None]:
    """Once with a broken file, and once with a change that restarts the agent."""
    assert not world.daemon.reload("agents: {nonsense: [")
    keys = world.daemon.config["agents"][agent]
    keys["timeout"] = "2s" if keys.get("timeout") == "3s" else "3s"
    assert world.daemon.reload()
    yield


@contextmanager
def disk_full(world: World) -> Iterator[None]:
    filler = world.disk / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while file.write(bytes(1 << 20)):
            pass
    try:
        time.sleep(10)
        yield
        assert "recording goes on" in world.logger.stderr, "the logger did not notice the full disk"
        assert "No space" not in world.logger.stderr, "the logger's reserve did not last"
    finally:
        filler.unlink()


def agent_pid(world: World, name: str) -> int:
    return wait_for(lambda: world.agent_pids().get(name, 0), name)


def target_pid(world: World, name: str) -> int:
    return int(world.targets[name].process.pid)


def all_faults(world: World) -> list[Fault]:
    faults = [Fault("filled", "the disk", partial(disk_full, world))] * 2
    for name in world.daemon.config["agents"]:
        faults.append(Fault("reloaded", name, partial(reloaded, world, name)))
        if name != "os":  # which runs in the daemon itself
            faults += [Fault("froze", name, partial(frozen, partial(agent_pid, world, name))),
                       Fault("killed", name, partial(agent_killed, partial(agent_pid, world, name)))]
    for name in world.targets:
        faults += [Fault("froze", name, partial(frozen, partial(target_pid, world, name))),
                   Fault("killed", name, partial(target_killed, world, name))]
    return faults

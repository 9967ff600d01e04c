"""What watching an Erlang node costs that node, in its own processor time."""

import statistics
from typing import Any, Callable, Iterator

from bench.frame import Bench, Load, Result, cpu_seconds, interleave, row
from rig.daemon import Daemon
from rig.erlang import Cluster, Node
from rig.programs import wait_for

FETCHES = 300
TIERS = {"entry": "shop:handle/1", "logic": "shop:place/2", "db": "shop:write/1"}


def start_node(bench: Bench, *flags: str) -> Node:
    cluster = Cluster(bench.folder)
    bench.stack.callback(cluster.stop)
    return cluster.start("shop", *flags)


def microseconds_each(node: Node, count: int, work: Callable[[int], Any]) -> float:
    before = cpu_seconds([node.pid])
    work(count)
    return (cpu_seconds([node.pid]) - before) / count * 1e6


@row
def erlang_sample(bench: Bench) -> Iterator[Result]:
    """erlang.up alone makes the emptiest remote call there is, erlang:node(), over the same link."""
    node = start_node(bench)
    node.eval("""ledger:start(), ledger:commit(100),
                 [mnesia:create_table(list_to_atom([Letter]), []) || Letter <- "abcdefgh"], ok""")
    agents = {"runtime-vm": {"erlang": [node.settings]}, "db-txn": {"mnesia": [node.settings]}}
    daemon = bench.metricd({"agents": agents})
    empty, full = bench.load(daemon, ["erlang.up"]), bench.load(daemon, ["erlang", "mnesia"])

    def cpu(load: Load) -> float:
        return microseconds_each(node, FETCHES, load.fetch)

    def time(load: Load) -> float:
        """Both agents' waits are added up, though they wait side by side."""
        before = sum(daemon.fetch("metricd.agent.read_time").values[agent] for agent in agents)
        load.fetch(FETCHES)
        after = sum(daemon.fetch("metricd.agent.read_time").values[agent] for agent in agents)
        return float(after - before) / FETCHES

    for what, cost in ("the node's CPU", cpu), ("time in calls", time):
        calls, samples = interleave(lambda: 10 * cost(empty), lambda: cost(full), 15)
        worth = statistics.median(10 * sample / ten for ten, sample in zip(calls, samples))
        yield Result(f"an Erlang sample with mnesia: {what}", "µs", calls, samples, 1,
                     f"{full.values:.0f} values, 11 tables; worth {worth:.1f} empty calls", "10 empty remote calls,")


@row
def erlang_tiers(bench: Bench) -> Iterator[Result]:
    """One node serves both sides; for the untraced one, our module has left it. It has one scheduler: with two, a
    request costs several times as much whenever its processes happen to be apart, and that would swamp the rest."""
    node = start_node(bench, "+S", "1:1")
    node.eval("shop:start()")
    daemon = bench.metricd({"agents": {"runtime-vm": {"erlang": [node.settings]}}})
    requests = 100000

    def rush(_: int) -> None:
        node.eval(f"shop:rush({requests})")

    def untraced() -> float:
        set_tiers(daemon, node, {})
        wait_for(lambda: node.eval("erlang:module_loaded(metricd_tiers)") == "false", "the module to leave")
        return microseconds_each(node, requests, rush)

    def traced() -> float:
        set_tiers(daemon, node, {"tiers": TIERS, "sample_one_in": 100})
        wait_for(lambda: daemon.fetch("erlang.tier.state").values.get(node.name) == "tracing", "tracing")
        before = timed_requests(daemon, node)
        cost = microseconds_each(node, requests, rush)
        assert timed_requests(daemon, node) - before == requests / 100, "it did not time one request in 100"
        return cost

    plain, timed = interleave(untraced, traced, 15)
    added = statistics.median(ours - theirs for theirs, ours in zip(plain, timed))
    yield Result("a request through 3 tiers, one in 100 timed: the node's CPU", "µs", [cost + 3 for cost in plain],
                 timed, 1, f"adds {added:.2f} µs to {statistics.median(plain):.2f} µs", "untraced plus 3 µs,")


def set_tiers(daemon: Daemon, node: Node, settings: dict[str, Any]) -> None:
    config: dict[str, Any] = daemon.config
    config["agents"]["runtime-vm"]["erlang"] = [{**node.settings, **settings}]
    assert daemon.reload()


def timed_requests(daemon: Daemon, node: Node) -> int:
    return int(sum(daemon.fetch("erlang.tier.time").values[f"{node.name}/db"]["counts"]))

"""Seeds for the protocol: sessions of a client, and what a real daemon answers."""

from pathlib import Path
from typing import Any, Iterator

from fuzz.texts import CUT
from rig.daemon import Daemon
from rig.puppet import Puppet
from rig.wire import Connection, messages


def prepare(*names: str, instances: tuple[bytes, ...] = (), **options: Any) -> dict[str, Any]:
    return {"prepare": {"set": 1, "selectors": [{"name": name, "instances": instances} for name in names], **options}}


def requests(_: Path) -> Iterator[bytes]:
    fetch, release = {"fetch": {"set": 1}}, {"release": {"set": 1}}
    add, remove = ({"store": {"name": "name", "value": name}} for name in (b"b.new", b"b.count"))
    sessions: list[list[dict[str, Any]]] = [
        [prepare("", all=True, help=True), fetch, fetch, release, fetch],
        [prepare("b", "a.*", "nothing", instances=(b"sda", b"7", b"1")), fetch, fetch, prepare("name"), fetch],
        [prepare("b", follow=True), add, fetch, remove, fetch, add, fetch],
        [prepare("a"), {"subscribe": {"set": 1, "interval_ns": 10**6}}, *[fetch] * 40, {"subscribe": {"set": 1}}],
        [{"store": {"name": "b.secret", "instance": b"sda", "value": b"-5"}}, {"store": {"name": "a.admin"}}, {}],
    ]
    for session in sessions:
        bodies = [{"hello": {"version": 1, "token": "secret"}}, *session]
        parts = [messages().Request(id=number, **body).SerializeToString() for number, body in enumerate(bodies, 1)]
        yield from (bytes([client]) + CUT.join(parts) for client in (0, 1, 3, 4, 8, 9, 12, 17))


def renumbered(reply: Any, number: int) -> bytes:
    reply.id = number
    return bytes(reply.SerializeToString())


def replies(folder: Path) -> Iterator[bytes]:
    puppet = Puppet(folder / "puppet")
    daemon = Daemon(folder / "daemon", {"hostname": "host", "agents": {"p": puppet.config(), "os": {}}})
    try:
        for names in ["p.type"], ["p.item"], ["p.type.latency"], ["p.reads"], ["kernel.all.load", "nothing"]:
            client = Connection(daemon.socket, greet=False)
            welcome, layout, samples = client.ask(hello={"version": 1}), client.ask(**prepare(*names, help=True)), []
            for items in {"a": 1, "b c": 2}, {"b c": 3, "d": 4}, {"d": 5}:
                puppet.list_items({name: (value, value, value % 2) for name, value in items.items()})
                samples.append(client.ask(fetch={"set": 1}))
            error = client.ask(fetch={"set": 2})
            client.close()
            yield b"\0" + CUT.join(map(renumbered, [welcome, layout, *samples, error], [1, 2, 3, 4, 4, 4]))
            for selector, metric in enumerate(layout.layout.metrics):  # the daemon asks its child for each by name
                metric.selector, metric.source = selector, 0
            yield b"\1" + CUT.join(map(renumbered, [welcome, layout, layout, *samples, error], range(1, 8)))
    finally:
        daemon.stop()

"""The protocol, spoken from Python."""

import errno
import math
import os
import random
import socket
import struct
import time
from pathlib import Path

import pytest

from rig.programs import wait_for
from rig.wire import MetricSet, frame, messages

UNKNOWN_NAME, PROTOCOL = -12357, -12366


def test_every_type_arrives_exactly(start_daemon, puppet, isolate, connect):
    client = connect(start_daemon(p=puppet.config(isolate=isolate)))
    assert (client.welcome.version, client.welcome.hostname) == (1, socket.gethostname())
    client.prepare("p.type", "p.nothing")
    got = client.fetch()
    latency = got.pop("p.type.latency")[None]
    assert (list(latency.bounds), list(latency.counts), latency.sum) == ([1, 10, math.inf], [1, 3, 0], 16)
    assert got == {
        "p.type.least": {None: -2**63}, "p.type.most": {None: 2**64 - 1}, "p.type.real": {None: 100},
        "p.type.single": {None: struct.unpack("f", struct.pack("f", 0.1))[0]},
        "p.type.text": {None: b'=a"\x1b[2J\xff'}, "p.type.absent": {}, "p.type.too_big": -errno.ERANGE,
        "p.nothing": UNKNOWN_NAME,
    }


def test_descriptors_carry_help_only_when_asked(start_daemon, puppet, isolate, connect):
    client = connect(start_daemon(p=puppet.config(isolate=isolate)))
    assert client.prepare("p.reads").slots[0].descriptor.help == ""
    reads, level = (slot.descriptor for slot in client.prepare("p.reads", "p.item.level", help=True).slots)
    assert (reads.help, reads.long_help, reads.units, reads.indom) == ("Reads", "Of the main source.", "count", "")
    assert (level.units, level.indom, level.selector) == ("Kbyte", "item", 1)
    assert level.labels == '{"agent":"p","kind":"toy"}'


def test_instance_names_are_sent_only_when_they_change(start_daemon, puppet, isolate, connect):
    items = {f"a long name for instance {n}": n for n in range(1000)}
    puppet.list_items(items)
    client = connect(start_daemon(p=puppet.config(isolate=isolate)))
    metrics = client.prepare("p.item")
    first = client.ask(fetch={"set": 1}).sample
    assert [len(change.added) for change in first.changes] == [1000]  # once, for three metrics
    metrics.read(first)
    assert not client.ask(fetch={"set": 1}).sample.changes
    assert client.last_size < 3 * 1000 * 2

    del items["a long name for instance 7"]
    puppet.list_items({**items, "new": 5})
    sample = client.ask(fetch={"set": 1}).sample
    assert [(list(change.removed), [added.name for added in change.added]) for change in sample.changes] == [
        ([7], [b"new"])]
    assert metrics.read(sample)["p.item.level"] == {name.encode(): value for name, value in {**items, "new": 5}.items()}


def test_churning_instances_stay_right_and_no_id_is_reused(start_daemon, puppet, isolate, connect):
    client = connect(start_daemon(p=puppet.config(isolate=isolate)))
    metrics = client.prepare("p.item.count", "p.reads", "p.item.level")
    generator, living, retired = random.Random(7), {}, set()
    for _ in range(150):
        items = {f"n{n}": generator.getrandbits(63) for n in generator.sample(range(30), generator.randrange(20))}
        puppet.list_items(items)
        got = client.fetch()
        assert got["p.item.count"] == got["p.item.level"] == {name.encode(): value for name, value in items.items()}
        now = dict(metrics.slots[0].instances)
        retired |= living.keys() - now.keys()
        assert not retired & now.keys() and all(living.get(key, name) == name for key, name in now.items())
        living = now


def test_a_request_selects_instances(start_daemon, puppet, connect):
    puppet.list_items({"000042 sh": 1, "eth4": 2, "eth4.100": 3, "1 minute": 4, "15 minute": 5})
    client = connect(start_daemon(p=puppet.config()))
    selector = {"name": "p.item.level", "instances": [b"42", b"eth4", b"1", b"missing"]}
    metrics = MetricSet(client.ask(prepare={"set": 1, "selectors": [selector]}).layout)
    assert metrics.read(client.ask(fetch={"set": 1}).sample) == {
        "p.item.level": {b"000042 sh": 1, b"eth4": 2, b"1 minute": 4}}
    assert not client.ask(fetch={"set": 1}).sample.changes


def test_a_fetch_is_never_served_from_an_older_read(start_daemon, puppet, isolate, connect):
    daemon = start_daemon(p=puppet.config(isolate=isolate))
    clients = [connect(daemon) for _ in range(3)]
    for client in clients:
        client.prepare("p.clock")
    for _ in range(50):
        asked = [(time.monotonic_ns(), client.send(fetch={"set": 1}))[0] for client in clients]
        for client, when in zip(clients, asked):
            assert client.sets[1].read(client.receive().sample)["p.clock"][None] > when


def test_subscribers_share_reads_on_multiples_of_their_interval(start_daemon, puppet, isolate, connect):
    daemon = start_daemon(p=puppet.config(isolate=isolate))
    clients = [connect(daemon) for _ in range(20)]
    interval = 400_000_000
    for number, client in enumerate(clients):
        client.prepare("p.reads", *(["p.uid"] if number % 2 else []))
        assert client.ask(subscribe={"set": 1, "interval_ns": interval}).HasField("done")
    joined = time.time_ns()
    seen = set()
    for client in clients:
        samples = (client.receive().sample for _ in range(100))
        later = ((sample.time_ns, client.sets[1].read(sample)["p.reads"][None]) for sample in samples)
        later = (pair for pair in later if pair[0] > joined)
        seen.add(tuple(next(later) for _ in range(6)))
    assert len(seen) == 1
    times, reads = zip(*seen.pop())
    assert list(reads) == list(range(reads[0], reads[0] + 6))
    assert min(moment % interval for moment in times) < interval / 8

    unsubscribe = clients[0].send(subscribe={"set": 1, "interval_ns": 0})
    wait_for(lambda: clients[0].receive().id == unsubscribe)
    assert connect(daemon).value("metricd.clients.subscriptions") == 19


def test_subscribers_to_overlapping_sets_each_get_their_own_values(start_daemon, puppet, isolate, connect):
    daemon = start_daemon(p=puppet.config(isolate=isolate))
    values = {"p.type.least": -2**63, "p.type.most": 2**64 - 1, "p.uid": os.geteuid(), "p.type.real": 100.0}
    least, most, uid, real = values
    sets = [(most, least), (most, least), (uid, most, uid), (real, uid, least, most), (most, least)]
    clients = [connect(daemon) for _ in sets]
    for client, names in zip(clients, sets):
        client.prepare(*names)
        client.ask(subscribe={"set": 1, "interval_ns": 10**8})
    for _ in range(5):
        for client, names in zip(clients, sets):
            assert client.sets[1].read(client.receive().sample) == {name: {None: values[name]} for name in names}


def test_describe_tells_only_of_changes(start_daemon, puppet, connect):
    client = connect(start_daemon(p=puppet.config()))
    known = len(client.prepare("p").slots)
    assert client.ask(describe={"set": 1}).HasField("done")
    client.ask(store={"name": "p.control.add", "value": b"late"})
    assert len(client.ask(describe={"set": 1}).layout.metrics) == known + 1
    assert client.ask(describe={"set": 1}).HasField("done") and client.value("p.reads") == 1


def test_a_layout_follows_the_namespace(start_daemon, puppet, isolate, connect):
    daemon = start_daemon(p=puppet.config(isolate=isolate))
    client, follower, admin = connect(daemon), connect(daemon), connect(daemon)
    client.prepare("p.later", "p.uid")
    follower.prepare("p.later", follow=True)
    assert client.fetch()["p.later"] == UNKNOWN_NAME

    assert admin.ask(store={"name": "p.control.add", "value": b"later.one"}).HasField("done")
    assert [metric.name for metric in follower.receive().layout.metrics] == ["p.later.one"]
    assert client.fetch()["p.later.one"] == {None: 0}
    admin.ask(store={"name": "p.control.add", "value": b"elsewhere"})
    wait_for(lambda: admin.value("p.elsewhere") == 0)
    assert not client.ask(fetch={"set": 1}).sample.HasField("layout")

    admin.ask(store={"name": "p.control.remove", "value": b"p.later"})
    assert follower.receive().layout.metrics[0].type == messages().NO_TYPE
    assert client.fetch()["p.later"] == UNKNOWN_NAME


@pytest.mark.parametrize("body, text", [
    ({"fetch": {"set": 9}}, "set 9 has not been prepared"),
    ({"release": {"set": 9}}, "set 9 has not been prepared"),
    ({"subscribe": {"set": 1, "interval_ns": 5}}, "from 1ms to 366d"),
    ({"subscribe": {"set": 1, "interval_ns": 2**64 - 1}}, "from 1ms to 366d"),
    ({"store": {"name": "metricd.pid", "value": b"1"}}, "read-only"),
    ({"store": {"name": "metricd.control.log_clients", "value": b"-1"}}, "does not fit the type u32"),
    ({"prepare": {"selectors": [{"name": "x" * 256}]}}, "limit of 255 bytes"),
    ({"prepare": {"selectors": [{"name": "*"}] * 65}}, "limit of 64 globs"),
    ({"prepare": {"selectors": [{"name": "a", "instances": [b"i"] * 1025}]}}, "limit of 1024 named instances"),
    ({"prepare": {"selectors": [{}] * 20000}}, "more metrics than the 200000"),
])
def test_a_wrong_request_fails_alone(start_daemon, connect, body, text):
    client = connect(start_daemon())
    client.prepare("metricd.clients.count")
    assert text in client.ask(**body).error.text
    assert client.fetch() == {"metricd.clients.count": {None: 1}}


def test_a_request_from_a_newer_client_fails_alone(start_daemon, connect):
    client = connect(start_daemon(), greet=False)
    assert client.ask(hello={"version": 7}).welcome.version == 1
    client.socket.sendall(b"\0\0\0\x05" + b"\x08\x63" + b"\xa2\x06\x00")  # id 99, and an empty field 100
    reply = client.receive()
    assert (reply.id, reply.error.code) == (99, -errno.ENOSYS)
    assert client.value("metricd.clients.count") == 1


def peak_kib(daemon):
    return int(Path(f"/proc/{daemon.pid}/status").read_text().split("VmPeak:")[1].split()[0])


@pytest.mark.parametrize("data, text", [
    (struct.pack(">I", 2_000_000_000) + b"x" * 96, "over the limit of 1048576"),
    (b"GET / HTTP/1.1\r\n\r\n", "speaking metricd's protocol"),
    (struct.pack(">I", 100) + b"short", "ended within a frame"),
    (b"\0\0", "ended within a frame"),
    (b"\0\0\0\x03\xff\xff\xff", "is not a metricd.Request"),
    (b"\0\0\0\x08\x08\x01\x1a\x80\xa8\xd6\xb9\x07", "is not a metricd.Request"),  # a field of 2000000000 bytes
    (b"\0\0\0\0", "needs an id and a body"),
    (b"\0\0\0\x04\x08\x01\x22\x00", "Hello must be the first"),
    (b"\0\0\0\x04\x08\x01\x12\x00", "needs a version"),
])
def test_a_bad_frame_gets_an_error_and_a_closed_connection(start_daemon, connect, data, text):
    daemon = start_daemon()
    bystander, client = connect(daemon), connect(daemon, greet=False)
    before = peak_kib(daemon)
    client.socket.sendall(data)
    client.socket.shutdown(socket.SHUT_WR)
    reply = client.receive()
    assert (reply.id, reply.error.code) == (0, PROTOCOL) and text in reply.error.text
    assert client.receive() is None
    assert bystander.value("metricd.clients.dropped") == 1
    assert peak_kib(daemon) - before < 16 * 1024


def test_a_frame_that_would_swell_is_refused(start_daemon, connect):
    client = connect(start_daemon())
    client.send(prepare={"selectors": [{}] * 500_000})
    assert client.receive().error.code == PROTOCOL


def test_a_client_that_has_finished_sending_is_still_answered(start_daemon, puppet, connect):
    client = connect(start_daemon(p=puppet.config()), greet=False)
    client.send(hello={"version": 1})
    client.send(prepare={"set": 1, "selectors": [{"name": "p.reads"}]})
    for _ in range(1000):  # many more than a socket holds of small messages, in either direction
        client.send(fetch={"set": 1})
    client.socket.shutdown(socket.SHUT_WR)
    assert [reply.id for reply in iter(client.receive, None)] == list(range(1, 1003))


def test_damaged_conversations_never_harm_the_daemon(start_daemon, puppet, connect):
    daemon = start_daemon(p=puppet.config(targets=["a", "b"]))
    puppet.list_items({"x": 1, "y": 2})
    request = messages().Request
    requests = [
        request(id=2, prepare={"set": 1, "selectors": [{"name": "p.*", "instances": [b"x"]}], "follow": True}),
        request(id=3, subscribe={"set": 1, "interval_ns": 1_000_000}), request(id=4, fetch={"set": 1}),
        request(id=5, store={"name": "p.control.setting", "value": b"1"}), request(id=6, release={"set": 1}),
    ]
    generator = random.Random(1)
    for _ in range(400):
        data = bytearray(b"".join(frame(generator.choice(requests)) for _ in range(12)))
        for _ in range(generator.randrange(3)):
            data[generator.randrange(len(data))] = generator.randrange(256)
        client = connect(daemon)
        client.socket.sendall(data)
        if generator.random() < 0.5:
            client.socket.shutdown(socket.SHUT_WR)
            list(iter(client.receive, None))
        client.close()
    client = connect(daemon)
    wait_for(lambda: client.value("metricd.clients.count") == 1)
    assert client.value("metricd.clients.subscriptions") == client.value("metricd.clients.queued") == 0

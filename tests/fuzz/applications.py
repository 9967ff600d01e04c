"""Seeds for what applications publish: files from our library and from PCP's, and a real exporter's text."""

import struct
import subprocess
from pathlib import Path
from typing import Iterator

from fuzz.texts import CUT, examples
from rig.extending import PYTHON, Application, run_python
from rig.programs import BUILD, environment

EXPORTER = """
import prometheus_client as client, prometheus_client.openmetrics.exposition as openmetrics
for kind, use in ("Counter", "inc"), ("Gauge", "set"), ("Summary", "observe"), ("Histogram", "observe"):
    registry = client.CollectorRegistry()
    metric = getattr(client, kind)("wait_seconds", "Help", ["path"], registry=registry)
    getattr(metric.labels('a"b'), use)(0.3)
    for form in client, openmetrics:
        print(form.generate_latest(registry).decode(), end="\\0")
print(client.generate_latest().decode())
"""


def mmv(folder: Path) -> Iterator[bytes]:
    (folder / "mmv").mkdir()
    uses = ["m.counter('orders', 'web', help='Orders').add(5); m.counter('orders', 'post')",
            "m.gauge('queue', units='byte').set(2.5)", "m.histogram('size', bounds=[1, 10]).observe(3)"]
    for number, use in enumerate([*uses, "; ".join(uses)]):
        run_python(f"from metricd.mmv import Metrics; m = Metrics('m{number}', '{folder}', keep=True); {use}")
        yield (data := (folder / f"m{number}").read_bytes())[:len(data.rstrip(b"\0")) + 64]
    for version in 1, 2, 3:
        application = Application(BUILD / "tests/mmv/pcp-application", "shop", version, version % 2 * 4,
                                  env=environment(PCP_TMP_DIR=str(folder)))
        application.tell("begin")
        yield (folder / "mmv/shop").read_bytes()
        application.kill()


def openmetrics(_: Path) -> Iterator[bytes]:
    texts = subprocess.check_output([PYTHON, "-c", EXPORTER]).split(b"\0")
    yield from [*texts, texts[0] + CUT + texts[1], *map(str.encode, examples(r"^# TYPE |^\w+\{.*\} \d"))]


def python(_: Path) -> Iterator[bytes]:
    def text(data: bytes) -> bytes:
        return struct.pack("=I", len(data)) + data

    data = [("u64", b"Q", struct.pack("=Q", 5)), ("i32", b"q", struct.pack("=q", -5)), ("string", b"s", text(b"up")),
            ("double", b"d", struct.pack("=d", 0.5)), ("histogram", b"h", struct.pack("=I3d2Q", 2, 3, 1, 10, 4, 5))]
    for kind, code, datum in data:
        one, many = (f"{name}|{kind}|instant|sec|Help|{{}}|c|{indom}|||".replace("|", "\0").encode()
                     for name, indom in (("a.b", ""), ("a.c", "things")))
        each = b"I" + struct.pack("=I", 2) + text(b"x\0y") + code + datum * 2
        yield CUT.join([b"C" + one + many, b"V" + code + datum + each, b"V-e" + text(b"no"), b"C" + many, b"V" + each])

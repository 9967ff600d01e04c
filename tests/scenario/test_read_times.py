"""A rate is right or absent, however the reads behind it were held up.

Each source here counts the milliseconds of the monotonic clock, so its true rate is 1000 a second."""

import http.server
import json
import threading
import time

import pytest

from rig.programs import json_lines, run, wait_for

# Some of every six reads wait before they look at the clock, or after, or stop the process that asked meanwhile.
SCRIPT = """\
import os, signal, sys, time
from metricd.agent import Agent

def hold(where):
    if where == sys.argv[1]:
        time.sleep(0.17)

class Clock(Agent):
    reads = 0

    def fetch(self, names):
        self.reads += 1
        hold("always")
        if self.reads % 6 == 4 and sys.argv[1] == "stop":
            os.kill(os.getppid(), signal.SIGSTOP)
            hold("stop")
            os.kill(os.getppid(), signal.SIGCONT)
        if self.reads % 6 == 4 or (self.reads == 1 and sys.argv[1] == "first"):
            hold("before")
            hold("first")
        if self.reads % 6 in (3, 4):  # two reads that take equally long, and look at different points
            hold("alternate" if self.reads % 6 == 3 else None)
        now = time.monotonic() * 1000
        if self.reads % 6 == 4:
            hold("alternate")
        return {"clock.ms": now}

agent = Clock()
agent.add_metric("clock.ms", "double", "counter", "count", help="Milliseconds")
agent.run()
"""


@pytest.fixture
def clock_daemon(folder, start_daemon):
    def start(how, isolate):
        (folder / "clock.py").write_text(SCRIPT)
        script = {"file": folder / "clock.py", "arguments": [how]}
        daemon = start_daemon(python={"scripts": [script], "isolate": isolate, "timeout": "30s"})
        wait_for(lambda: run("pminfo", "-h", daemon.host, "clock.ms", status=None).returncode == 0)
        return daemon

    return start


def rates_in(records):
    return [record["values"][0]["value"] for record in records if record["values"]]


def watch_rates(watch, daemon, name, wanted=6):
    pmval = watch("pmval", "-h", daemon.host, "-t", "0.25", "--format", "json", name)
    records = []
    wait_for(lambda: records.append(json.loads(pmval.line())) or len(rates_in(records)) == wanted, "the rates")
    return records


def assert_true(rates):
    assert rates and rates == pytest.approx([1000] * len(rates), rel=0.2)


@pytest.mark.parametrize("how, isolate", [("before", False), ("before", True), ("stop", False), ("stop", True),
                                          ("alternate", True), ("first", True)])
def test_a_read_that_is_held_up_gives_no_wrong_rate(clock_daemon, watch, how, isolate):
    records = watch_rates(watch, clock_daemon(how, isolate), "clock.ms")
    assert_true(rates_in(records))
    assert any("held up" in record.get("warning", "") for record in records)


def test_a_source_that_is_always_slow_has_rates(clock_daemon, watch):
    assert_true(rates_in(watch_rates(watch, clock_daemon("always", True), "clock.ms")))


def test_no_wrong_rate_is_recorded(clock_daemon, folder):
    daemon = clock_daemon("before", True)
    run("pmlogger", "-h", daemon.host, "-t", "0.25", "-s", 15, folder / "history", "clock.ms")
    for replay in (["--records"], ["-t", "0.25"], ["-t", "0.5"]):
        assert_true(rates_in(json_lines(run("pmval", "-a", folder / "history", *replay, "--format", "json",
                                            "clock.ms").stdout)))
    summary, = json_lines(run("pmlogsummary", "-mM", "--format", "json", folder / "history", "clock.ms").stdout)
    assert_true([summary["minimum"], summary["maximum"]])


class Exporter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.server.requests % 6 == 4:
            time.sleep(0.17)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"clock_total {time.monotonic() * 1000}\n".encode())

    def log_message(self, *arguments):
        pass


def test_an_exporter_that_is_slow_now_and_then_gives_no_wrong_rate(start_daemon, watch, request):
    server = http.server.HTTPServer(("127.0.0.1", 0), Exporter)
    server.requests = 0
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    request.addfinalizer(lambda: (server.shutdown(), server.server_close()))
    source = {"name": "s", "url": f"http://127.0.0.1:{server.server_port}/"}
    daemon = start_daemon(openmetrics={"sources": [source], "timeout": "30s"})
    assert_true(rates_in(watch_rates(watch, daemon, "openmetrics.s.clock_total")))


def test_a_target_that_is_held_up_costs_no_other_its_counters(start_daemon, puppet, connect):
    client = connect(start_daemon(p=puppet.config(timeout="5m", targets=["a", "b"])))
    metrics = client.prepare("p.target.reads")
    wait_for(lambda: 0.92 < time.time() % 1 < 0.97)  # so that the first tick comes just after the fetch
    client.fetch()
    puppet.hang("b")
    client.ask(subscribe={"set": 1, "interval_ns": 10**9})
    time.sleep(2.5)  # the length of the stall
    puppet.release("b")
    samples = [metrics.read(client.receive().sample)["p.target.reads"] for _ in range(2)]
    assert [sorted(values) for values in samples] == [[b"a"], [b"a"]]


def test_someone_who_asks_for_one_row_gets_a_rate(clock_daemon):
    host = clock_daemon("before", False).host
    for _ in range(4):  # enough for the slow read to fall on the first sample of one run, and the second of another
        [record] = json_lines(run("pmval", "-h", host, "-s1", "-t", "0.25", "--format", "json", "clock.ms").stdout)
        assert_true(rates_in([record]))

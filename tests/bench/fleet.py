"""Many hosts, and feeding Prometheus's kind of store."""

import gzip
import json
import re
import signal
import urllib.request
from datetime import datetime
from time import clock_gettime
from typing import Iterator

from bench.frame import Bench, Result, cpu_seconds, family, interleave, row, time_command
from bench.serving import PMSTAT, resident_mib
from rig.programs import Watcher, free_port, json_lines, program, run, wait_for
from rig.stores import NodeExporter, VictoriaMetrics, direct

HOSTS, FROZEN, TICKS = 200, 10, 15


def second_of(time: str) -> int:
    return int(datetime.fromisoformat(time).timestamp())


def follower_cost(watcher: Watcher, cpu: float) -> str:
    return (f"{cpu / TICKS / (HOSTS - FROZEN) * 1e6:.0f} µs and "
            f"{resident_mib([watcher.process.pid], 'Rss:') * 1024 / HOSTS:.0f} KiB a host")


@row
def fleet(bench: Bench) -> Iterator[Result]:
    """The peer is the number of ticks that were due, and ours is that and the missed ones: so 1 is none missed."""
    daemons = [bench.metricd({"hostname": f"host{n}", "agents": {"os": {}}}) for n in range(HOSTS)]
    (bench.folder / "hosts").write_text("".join(f"{daemon.host}\n" for daemon in daemons))
    common = ["-H", bench.folder / "hosts", "-t", 1]
    logger = Watcher("pmlogger", *common, bench.folder / "log", *PMSTAT)
    bench.stack.callback(logger.stop)
    wait_for(lambda: len(list(bench.folder.glob("log/*/journal"))) == HOSTS, "the logger")
    pmstat = Watcher("pmstat", *common, "--format", "json")
    bench.stack.callback(pmstat.stop)
    first = max(second_of(json.loads(pmstat.line())["time"]) for _ in range(2 * HOSTS)) + 1

    for daemon in daemons[:FROZEN]:
        daemon.process.send_signal(signal.SIGSTOP)
    before = [cpu_seconds([watcher.process.pid]) for watcher in (pmstat, logger)]
    rows = [json.loads(pmstat.line()) for _ in range(TICKS * HOSTS)]
    notes = [follower_cost(watcher, cpu_seconds([watcher.process.pid]) - cpu)
             for watcher, cpu in zip((pmstat, logger), before)]
    for daemon in daemons[:FROZEN]:
        daemon.process.send_signal(signal.SIGCONT)
    logger.stop()

    due = {(f"host{n}", second) for n in range(FROZEN, HOSTS) for second in range(first, first + TICKS)}
    shown = {(line["host"], second_of(line["time"])) for line in rows if line["us"] is not None}
    logged = set()
    for archive in (bench.folder / "log").iterdir():
        host = re.search(r"host\d+", run("pmdumplog", "-l", archive).stdout)
        records = json_lines(run("pmdumplog", "--format", "json", archive, "kernel.all.pswitch").stdout)
        logged |= {(host[0], second_of(line["time"])) for line in records if host and line.get("values")}
    for name, seen, note in ("pmstat", shown, notes[0]), ("pmlogger", logged, notes[1]):
        yield Result(f"one {name} follows {HOSTS} daemons each second, {FROZEN} of them frozen", "ticks", [len(due)],
                     [len(due) + len(due - seen)], 1, f"{len(due - seen)} missed; {note}", "due:")


def scrape(url: str) -> tuple[int, int]:
    """As Prometheus does it. The number of series, and of bytes on the wire."""
    headers = {"Accept-Encoding": "gzip", "Accept": "application/openmetrics-text;version=1.0.0,text/plain;q=0.5"}
    with direct.open(urllib.request.Request(url, headers=headers)) as reply:
        body = reply.read()
    return sum(not line.startswith(b"#") for line in gzip.decompress(body).splitlines()), len(body)


@row
def scrapes(bench: Bench) -> Iterator[Result]:
    exporter, daemon, port = NodeExporter(bench.folder / "exporter"), bench.metricd(), free_port()
    bench.stack.callback(exporter.stop)
    proxy = Watcher("pmproxy", "-h", daemon.host, "--listen", f"127.0.0.1:{port}")
    bench.stack.callback(proxy.stop)
    wait_for(lambda: "ready on" in proxy.stderr, "pmproxy")
    urls = f"http://{exporter.address}/metrics", f"http://127.0.0.1:{port}/metrics"

    def cost(url: str, pids: list[int]) -> float:
        before = process_seconds(pids)
        series = sum(scrape(url)[0] for _ in range(20))
        return (process_seconds(pids) - before) / series * 1e6

    counts = [scrape(url) for url in urls]
    costs = interleave(lambda: cost(urls[0], [exporter.process.pid]),
                       lambda: cost(urls[1], [proxy.process.pid, *family(daemon.pid)]), 9)
    yield Result("CPU for each series of a scrape, daemon and proxy together", "µs", *costs, 3,
                 f"{counts[0][0]} and {counts[1][0]} series; ours are {counts[1][1] / 1000:.0f} kB with gzip",
                 "node_exporter")


def process_seconds(pids: list[int]) -> float:
    """Time on a processor so far, that of threads which have ended included."""
    return sum(clock_gettime((~pid << 3) | 2) for pid in pids)  # the clock of clock_getcpuclockid(3)


@row
def pushes(bench: Bench) -> Iterator[Result]:
    store, daemon = VictoriaMetrics(bench.folder / "store"), bench.metricd()
    bench.stack.callback(store.stop)
    run("pmlogger", "-h", daemon.host, "-t", "20ms", "-s", 300, bench.folder / "log")
    command = ["--once", "--again", "-u", store.url, bench.folder / "log"]
    samples = int(run("pmpush", *command).stderr.splitlines()[-1].split()[1])
    theirs, ours = [], []
    for number in range(5):
        before = process_seconds([store.process.pid])
        with_label = [program("pmpush"), "-l", f"round={number}", *command]
        ours.append(time_command(with_label)[1] / samples * 1e9)
        store.get("/internal/force_flush")
        theirs.append((process_seconds([store.process.pid]) - before) / samples * 1e9)
    yield Result("CPU for each sample of a backfill, beside that of the store which takes it", "ns", theirs, ours, 0,
                 f"{samples:,} samples", "VictoriaMetrics")

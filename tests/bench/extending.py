"""What it costs to add metrics: inside an application, and from Python."""

import subprocess
from pathlib import Path
from typing import Iterator

from bench.frame import Bench, Result, compare_fetches, interleave, row
from rig.peer import Pmcd, peer_environment, peer_path, run_peer
from rig.programs import BUILD, free_port, wait_for

# Either agent keeps its values ready in the form that it is asked for them, so that only the modules are compared.
OURS = """
from metricd.agent import Agent
METRICS, INSTANCES = {shape}
values = {{f"demo.m{{m}}": {{f"i{{i}}": m + i for i in range(INSTANCES)}} or m for m in range(METRICS)}}
class Demo(Agent):
    def fetch(self, names):
        return values
agent = Demo()
for name in values:
    agent.add_metric(name, "u64", "counter", "count", "thing" if INSTANCES else None)
agent.run()
"""
THEIRS = """
import cpmapi as c
from pcp.pmapi import pmUnits
from pcp.pmda import PMDA, pmdaIndom, pmdaInstid, pmdaMetric
METRICS, INSTANCES = {shape}
values = [[[m + i, 1] for i in range(INSTANCES or 1)] for m in range(METRICS)]
agent = PMDA("demo", 400, logfile="{folder}/demo.log")
indom = agent.indom(0) if INSTANCES else c.PM_INDOM_NULL
if INSTANCES:
    agent.add_indom(pmdaIndom(indom, [pmdaInstid(i, f"i{{i}}") for i in range(INSTANCES)]))
for m in range(METRICS):
    agent.add_metric(f"demo.m{{m}}", pmdaMetric(agent.pmid(0, m), c.PM_TYPE_U64, indom, c.PM_SEM_COUNTER,
                                              pmUnits(0, 0, 1, 0, 0, 0)))
agent.set_fetch_callback(lambda cluster, item, instance: values[item][instance if INSTANCES else 0])
agent.set_user("root")
agent.run()
"""


class PythonPmcd(Pmcd):
    """PCP's daemon, with one agent in Python."""

    def __init__(self, folder: Path, shape: tuple[int, int]) -> None:
        folder.mkdir()
        (folder / "demo.py").write_text(THEIRS.format(shape=shape, folder=folder))
        (folder / "names").write_text("root {\n demo 400:*:*\n}\n")
        own = Path(peer_path("pminfo")).parents[1] / "lib/pcp/pmdas/pmcd/pmda_pmcd.so"
        (folder / "conf").write_text(f"pmcd 2 dso pmcd_init {own}\n"
                                     f"demo 400 pipe binary /usr/bin/python3 {folder}/demo.py\n")
        self.socket = folder / "socket"
        self._process = subprocess.Popen(
            [peer_path("pmcd"), "-f", "-A", "-U", "root", "-i", "127.0.0.1", "-p", str(free_port()),
             "-s", str(self.socket), "-n", "names", "-c", "conf", "-l", "log", "-x", "fatal"],
            cwd=folder, env=peer_environment())
        self.pid = self._process.pid

    def await_agent(self) -> None:
        host = f"unix:{self.socket}"
        wait_for(lambda: " value " in run_peer("pminfo", "-h", host, "-f", "demo.m0", check=False).stdout)

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()


@row
def python_agent(bench: Bench) -> Iterator[Result]:
    for shape, work in (((10, 100), "10 metrics of 100 instances"), ((1000, 0), "1,000 single values")):
        pmcd = PythonPmcd(bench.folder / f"pcp{shape[0]}", shape)
        bench.stack.callback(pmcd.stop)
        pmcd.await_agent()
        (bench.folder / "demo.py").write_text(OURS.format(shape=shape))
        metricd = bench.metricd({"agents": {"python": {"scripts": [bench.folder / "demo.py"]}}})
        names = [f"demo.m{number}" for number in range(shape[0])]
        yield compare_fetches(f"CPU of daemon and Python agent: {work}", bench.load(pmcd, names),
                              bench.load(metricd, names), 200, 2, rounds=21)


@row
def counter_update(bench: Bench) -> Iterator[Result]:
    def cost(kind: str) -> float:
        return float(subprocess.check_output([BUILD / "tests/bench/counter-cost", bench.folder, kind]))

    costs = interleave(lambda: cost("bare"), lambda: cost("counter"), 9)
    yield Result("CPU: adding to a counter inside an application", "ns", *costs, 0.5,
                 f"a timer's start and stop take {cost('timer'):.0f} ns", "a bare atomic add")

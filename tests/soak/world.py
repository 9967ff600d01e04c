"""Everything that runs during a soak: the targets, the daemon with all its agents, and its clients."""

import os
import selectors
import shutil
import struct
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable

from rig.daemon import Daemon
from rig.databases import Mariadb, Postgresql
from rig.erlang import Cluster
from rig.extending import PYTHON, user_environment
from rig.programs import BUILD, ROOT, Watcher, run, wait_for
from rig.proxy import Proxy
from rig.stores import NodeExporter, VictoriaMetrics
from rig.targets import TARGETS, Target
from rig.wire import Connection

CLIENTS = 200
SETS = [["kernel.all", "mem.util"], ["disk", "network.interface"], ["proc.psinfo.rss", "tap"],
        ["erlang", "ruby", "jvm"], ["db", "mnesia"], ["mmv", "soak", "probe", "metricd"]]
# Named, since processes would else be recorded only once a minute.
RECORDED = ["kernel", "mem", "disk", "network", "filesys", "cgroup", "proc.nprocs", "proc.psinfo.rss", "erlang", "ruby",
            "jvm", "db", "mnesia", "postgresql", "mysql", "tap", "probe", "mmv", "openmetrics", "soak", "metricd"]

AGENT = """
import time
from metricd.agent import Agent

class Soak(Agent):
    def fetch(self, names):
        return {"soak.clock": {str(int(time.time()) + n): n for n in range(5)}}  # its instances churn

agent = Soak()
agent.add_metric("soak.clock", "u64", "instant", "count", indom="second", help="Comes and goes")
agent.run()
"""
APPLICATION = """
import time
from metricd.mmv import Metrics
metrics = Metrics("shop")
orders = metrics.counter("orders", help="Orders")
print("ready", flush=True)
while True:
    orders.add()
    time.sleep(0.01)
"""
RUBY = '$stdout.sync = true; puts "ready"; loop { Array.new(1000) { "x" * 50 }; GC.start; sleep 0.5 }'
CHURN = 'echo ready; while :; do "$0" 0.7 & sleep 0.05; done'
JVM = 'mount --bind "$0" /tmp && cd /tmp && exec java -Xmx32m Collect'  # it always publishes in /tmp


class Restartable:
    """A target that says when it is ready."""

    def __init__(self, start: Callable[[], Target]) -> None:
        self._start = start
        self.start()

    def start(self) -> None:
        self.target = self._start()
        self.process = self.target.process

    def stop(self) -> None:
        self.target.kill()


def ready(*command: object, **options: Any) -> Target:
    target = Target(*command, **options)
    assert target.answer() == "ready"
    return target


class Crowd:
    """Clients that subscribe and count their samples, and a few that come and go."""

    def __init__(self, daemon: Daemon) -> None:
        self.samples = [0] * CLIENTS
        self.trouble: list[str] = []
        self._over = threading.Event()
        self._selector = selectors.DefaultSelector()
        for number in range(CLIENTS):
            client = Connection(daemon.socket)
            client.prepare(*SETS[number % len(SETS)])
            client.ask(subscribe={"set": 1, "interval_ns": 10**9})
            self._selector.register(client.socket, selectors.EVENT_READ, (number, client, bytearray()))
        self._threads = [threading.Thread(target=self._listen), threading.Thread(target=self._visit, args=(daemon,))]
        for thread in self._threads:
            thread.start()

    def _listen(self) -> None:
        while not self._over.is_set():
            for key, _ in self._selector.select(0.2):
                number, client, unread = key.data
                if not (more := client.socket.recv(1 << 16)):
                    self.trouble.append(f"client {number} was dropped")
                    self._selector.unregister(key.fileobj)
                unread += more
                while len(unread) >= 4 and len(unread) >= (size := 4 + struct.unpack_from(">I", unread)[0]):
                    del unread[:size]
                    self.samples[number] += 1

    def _visit(self, daemon: Daemon) -> None:
        while not self._over.wait(0.5):
            if (done := run("pminfo", "-f", "-h", daemon.host, "kernel.all.load", status=None)).returncode:
                self.trouble.append(done.stderr)

    def stop(self) -> None:
        self._over.set()
        for thread in self._threads:
            thread.join()


class World:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self.disk = folder / "disk"
        self.archive = self.disk / "archive"
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128M", "soak", self.disk], check=True)
        stack.callback(lambda: subprocess.run(["umount", self.disk]))
        self._start_targets()
        self.daemon = self._keep(Daemon(folder / "daemon", {"agents": self._agents()}))
        self._start_clients()

    def _keep(self, thing: Any) -> Any:
        self._stack.callback(thing.stop)
        return thing

    def _start_node(self) -> Target:
        shutil.rmtree(self.folder / "ledger.mnesia", ignore_errors=True)
        node = self.cluster.start("ledger")
        node.eval("ledger:start()")
        return node

    def _start_targets(self) -> None:
        folder = self.folder
        for name in "mmv", "ruby", "tmp":
            (folder / name).mkdir()
        shutil.copy(TARGETS / "Collect.class", folder / "tmp")
        shutil.copy("/bin/sleep", folder / "nap")
        self.cluster: Cluster = self._keep(Cluster(folder))
        ruby = {**os.environ, "METRICD_RUBY_DIRECTORY": str(folder / "ruby"),
                "RUBYOPT": f"-r{BUILD}/lib/metricd/ruby/metricd_probe.rb"}
        application = user_environment(METRICD_MMV_DIRECTORY=str(folder / "mmv"))
        starters: dict[str, Callable[[], Any]] = {
            "erlang": lambda: Restartable(self._start_node),
            "ruby": lambda: Restartable(lambda: ready("ruby", "-e", RUBY, env=ruby)),
            "jvm": lambda: Restartable(lambda: ready("unshare", "-m", "sh", "-c", JVM, folder / "tmp")),
            "application": lambda: Restartable(lambda: ready(PYTHON, "-c", APPLICATION, env=application)),
            "postgresql": lambda: Postgresql(folder / "postgresql"),
            "mariadb": lambda: Mariadb(folder / "mariadb"),
            "exporter": lambda: NodeExporter(folder / "exporter"),
            "store": lambda: VictoriaMetrics(folder / "store"),
        }
        self.targets = {name: self._keep(start()) for name, start in starters.items()}
        self.churn = self._keep(Restartable(lambda: ready("sh", "-c", CHURN, folder / "nap")))

    def _agents(self) -> dict[str, Any]:
        folder, targets = self.folder, self.targets
        node = {"node": "ledger@localhost", "cookie_file": self.cluster.cookie_file, "epmd_port": self.cluster.port}
        (folder / "agent.py").write_text(AGENT)
        (folder / "churn.stp").write_text(f'global starts = 0\nprobe process("{folder}/nap").begin {{ starts++ }}\n')
        return {
            "os": {"exclude": ["proc"]},
            "processes": {"module": "os", "metrics": ["proc"], "isolate": True},
            "runtime-vm": {"erlang": [node], "ruby": {"directory": folder / "ruby", "containers": False},
                           "jvm": {"directory": folder / "tmp", "containers": False}},
            "db-txn": {"mnesia": [node], "postgresql": [targets["postgresql"].settings("admin")],
                       "mysql": [{"name": "legacy", "socket": targets["mariadb"].socket, "user": "root"}]},
            "process-tap": {"watch": [{"name": "churn", "pid": self.churn.process.pid}],
                            "scripts": [folder / "churn.stp"], "isolate": True},
            "mmv": {"directory": folder / "mmv", "isolate": True},
            "openmetrics": {"sources": [{"name": "node", "url": f"http://{targets['exporter'].address}/metrics"}],
                            "metrics": ["openmetrics.node.node_load1"], "isolate": True},
            "python": {"scripts": [folder / "agent.py"], "isolate": True},
        }

    def _start_clients(self) -> None:
        host = ["-h", self.daemon.host]
        # Four samples a second, so that the logger goes through several blocks.
        self.logger = self._keep(Watcher("pmlogger", *host, "-t", "250ms", self.archive, *RECORDED))
        wait_for((self.archive / "journal").exists, "the logger")
        rules = self._keep(Watcher("pmie", *host, *sorted((ROOT / "conf/rules").glob("*.pmie"))))
        # The proxy grows until its memory of the past is full, which must happen early for a leak to show.
        self.proxy = self._keep(Proxy(*host, "--memory", "2m", "--history", self.archive))
        pusher = self._keep(Watcher("pmpush", "-u", self.targets["store"].url, "--state", self.folder, self.archive,
                                    "kernel.all", "soak"))
        self.programs = {"pmlogger": self.logger.process, "pmie": rules.process, "pmproxy": self.proxy.watcher.process,
                         "pmpush": pusher.process, "metricd": self.daemon.process}
        self.crowd = self._keep(Crowd(self.daemon))

    def agent_pids(self) -> dict[str, int]:
        """Of those that run in a child now."""
        pids = self.daemon.fetch("metricd.agent.pid").values
        return {str(name): pid for name, pid in pids.items() if pid != self.daemon.pid}

"""Erlang nodes on loopback, with an epmd of their own."""

import os
import socket
import subprocess
from pathlib import Path
from typing import Any

from rig.programs import free_port, wait_for
from rig.targets import TARGETS, Target, write_secret

COOKIE = "TopSecretCookie"
LOOPBACK_ONLY = ("-start_epmd", "false", "-kernel", "inet_dist_use_interface", "{127,0,0,1}")
# Schedulers that spin while idle would swamp a measure of CPU time, and slow the other tests.
NO_SPINNING = ("+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Node(Target):
    def __init__(self, cluster: "Cluster", name: str, *flags: object, **variables: str) -> None:
        self.name = name if "@" in name else f"{name}@localhost"
        self.settings: dict[str, Any] = {"node": self.name, "cookie_file": cluster.cookie_file,
                                         "epmd_port": cluster.port}
        style = "-name" if "." in self.name else "-sname"
        super().__init__("erl", style, self.name, "-noshell", "+S", "2:2", *NO_SPINNING, *LOOPBACK_ONLY, "-pa",
                         TARGETS, "-mnesia", "dir", f'"{cluster.folder}/{name}.mnesia"', *flags, "-s", "console",
                         marker="=> ", cwd=cluster.folder, env={**cluster.environment, **variables})

    def eval(self, expressions: str) -> str:
        """The result, as Erlang prints it. Variables stay bound."""
        answer = self.ask(expressions.replace("\n", " ") + ".")
        assert not answer.startswith("failed"), answer
        return answer


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.cookie_file = write_secret(folder / ".erlang.cookie", COOKIE)
        self.environment = {**os.environ, "HOME": str(folder), "ERL_EPMD_PORT": str(self.port),
                            "ERL_CRASH_DUMP_SECONDS": "0"}
        self._nodes: list[Node] = []
        self._epmd = subprocess.Popen(["epmd", "-address", "127.0.0.1", "-port", str(self.port)],
                                      stderr=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port), "epmd")

    def start(self, name: str, *flags: object, **variables: str) -> Node:
        node = Node(self, name, *flags, **variables)
        self._nodes.append(node)
        assert node.answer() == "ready"
        return node

    def stop(self) -> None:
        for node in self._nodes:
            node.kill()
        self._epmd.kill()
        self._epmd.wait()

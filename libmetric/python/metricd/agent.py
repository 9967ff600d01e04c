"""Serving metrics of your own. `python: {scripts: [FILE]}` in the configuration runs the file in a supervised process.

    class Spool(Agent):
        def __init__(self) -> None:
            super().__init__()
            self.add_metric("spool.files", "u32", "instant", "count", help="Files waiting in the spool")

        def fetch(self, names: Sequence[str]) -> Values:
            return {"spool.files": len(os.listdir("/var/spool/mine"))}

    Spool().run()

What it prints goes to the daemon's log. Run by hand, it prints one sample.
"""

import json
import os
import re
import socket
from dataclasses import dataclass
from typing import Mapping, Sequence, get_args

from metricd._plan import Row
from metricd._serve import Session
from metricd.model import Semantics, Type, Value

__all__ = ["Agent", "InstanceDomain", "Values"]

Values = Mapping[str, Value | Mapping[str, Value | None] | Exception | None]
"""By metric: a value; or values by instance name; or an exception, to fail that metric alone. None is no value."""

_NAME = re.compile(r"[A-Za-z]\w*(\.[A-Za-z]\w*)*", re.ASCII)


@dataclass(frozen=True)
class InstanceDomain:
    """What several values of a metric are of. Each instance has its name as a label, with the key `label` or `name`."""

    name: str
    help: str = ""
    label: str | None = None


class Agent:
    """Subclass it: call `add_metric` for each metric, write `fetch`, and end the script with `run`."""

    def __init__(self) -> None:
        self._session = Session(self)

    def add_metric(self, name: str, type: Type, semantics: Semantics, units: str = "none",
                   indom: InstanceDomain | str | None = None, help: str = "", *,
                   labels: Mapping[str, object] | None = None, costly: bool = False, admin_only: bool = False,
                   writable: bool = False) -> None:
        """Adds a metric, at any time. `units` are like "count", "KiB" or "ms". The first line of `help` is its summary.

        A `costly` metric is left out of subtrees. A `writable` one needs `store`.
        """
        if not _NAME.fullmatch(name) or len(name) > 255:
            raise ValueError(f"{name!r} is not a metric name: each part is a letter, then letters, digits or _")
        for given, known in ((type, get_args(Type)), (semantics, get_args(Semantics))):
            if given not in known:
                raise ValueError(f"{name}: {given!r} is not one of {', '.join(known)}")
        domain = InstanceDomain(indom) if isinstance(indom, str) else indom
        if domain and not domain.name:
            raise ValueError(f"{name}: its instance domain needs a name")
        fields = [name, type, semantics, units, help, json.dumps(dict(labels), allow_nan=False) if labels else "",
                  "c" * costly + "a" * admin_only + "w" * writable,
                  *((domain.name, domain.help, domain.label or domain.name) if domain else ("", "", ""))]
        if any("\0" in field for field in fields):
            raise ValueError(f"{name}: its description holds a NUL")
        self._session.add(name, Row(type, domain is not None, fields))

    def remove_metric(self, name: str) -> None:
        self._session.remove(name)

    def new_epoch(self) -> None:
        """Says, from `fetch`, that what is being read has restarted: no rate will reach back past these values."""
        self._session.restarted = True

    def fetch(self, names: Sequence[str]) -> Values:
        """Gives the values of now. `names` are the metrics that are wanted; giving others too does no harm.

        The instances that it gives are all there are. An exception fails this fetch only, and its traceback is logged.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a fetch method")

    def store(self, name: str, instance: str | None, value: Value) -> None:
        """Sets a `writable` metric. Raise ValueError to refuse the value."""
        raise NotImplementedError(f"{type(self).__name__} needs a store method")

    def run(self) -> None:
        """Serves until the daemon stops, or takes this script out of its configuration."""
        descriptor = os.environ.pop("METRICD_AGENT_FD", None)
        if descriptor is None:
            for name, value in self.fetch(tuple(self._session.rows)).items():
                print(name, repr(value))
            return
        os.set_inheritable(int(descriptor), False)
        self._session.serve(socket.socket(fileno=int(descriptor)))

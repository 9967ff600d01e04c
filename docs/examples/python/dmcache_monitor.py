#!/usr/bin/python3
"""A monitor for dmcache.*. Put it on the PATH as metric-caches, and `metric caches` runs it."""

import argparse
import math
import sys

from metricd import Sample
from metricd.monitor import MetricGroupManager, MetricGroupPrinter, visible

RATES = ["dmcache.read_hits", "dmcache.read_misses", "disk.dm.read",
         "dmcache.write_hits", "dmcache.write_misses", "disk.dm.write"]


def share(used: float, total: float) -> str:
    return f"{used / total:.1%}" if total > 0 and used >= 0 else "?%"


def rate(value: float) -> str:
    for suffix in ("", "K", "M", "G"):
        if value < 999.995:
            return f"{value:.2f}{suffix}"
        value /= 1000
    return "?" if math.isnan(value) else f"{value:.2f}T"


class Caches(MetricGroupPrinter):
    """Shows the use of each dm-cache device, and its hits, misses and operations a second."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("devices", nargs="*", metavar="DEVICE", help="only these")
        parser.add_argument("-R", "--repeat", type=int, default=10, metavar="N", help="a heading every N samples")

    def report(self, sample: Sample) -> None:
        if sample.number % max(self.options.repeat, 1) == 0:
            print(f"@ {sample.time:%a %b %e %T %Y} (host {visible(sample.hostname)})")
            print("---device--- ---%used--- ---------reads--------- --------writes---------")
            print("              meta cache     hit    miss     ops     hit    miss     ops")
        caches = sample["dmcache.cache.total"]
        devices = [name for name in sorted(caches.instances) if name in (self.options.devices or [name])]
        for device in devices:
            shares = [share(sample[f"dmcache.{part}.used"].number(device),
                            sample[f"dmcache.{part}.total"].number(device)) for part in ("metadata", "cache")]
            rates = [rate(sample[name].number(device)) for name in RATES]
            print(visible(device).ljust(12), *(text.rjust(5) for text in shares), *(text.rjust(7) for text in rates))
        if not devices:
            print(visible(caches.error or "No values available"))


if __name__ == "__main__":
    sys.exit(MetricGroupManager(["dmcache"], Caches(), optional=["disk.dm.read", "disk.dm.write"]).run())

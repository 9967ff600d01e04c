"""A collector: dmcache.*, from `dmsetup status`, with an instance for each cached device."""

import subprocess
from collections import defaultdict
from typing import Sequence

from metricd import Value
from metricd.agent import Agent, InstanceDomain, Values

MODES = ("writeback", "writethrough", "passthrough")
COUNTERS = {  # in the order of the status line
    "read_hits": "Reads that the cache served",
    "read_misses": "Reads that went to the slow device",
    "write_hits": "Writes to blocks in the cache",
    "write_misses": "Writes to blocks that were not in the cache",
    "demotions": "Blocks removed from the cache",
    "promotions": "Blocks brought into the cache",
}
SIZES = {
    "size": "Size of the cached device",
    "metadata.used": "Space for metadata that is in use",
    "metadata.total": "Space for metadata",
    "cache.used": "Space in the cache that is in use",
    "cache.total": "Space in the cache",
    "dirty": "Data in the cache that the slow device does not have yet",
}


def parse(status: str) -> dict[str, Value]:
    """Sizes come in sectors of half a KiB, and in blocks of some sectors."""
    _, sectors, _, *words = status.replace("/", " ").split()
    meta_block, meta_used, meta_total, block, used, total, *counts, dirty, features = map(int, words[:14])
    sizes = int(sectors), meta_used * meta_block, meta_total * meta_block, used * block, total * block, dirty * block
    mode = next((word for word in words[14:14 + features] if word in MODES), MODES[0])
    return {"io_mode": mode, **dict(zip(COUNTERS, counts)), **{leaf: size // 2 for leaf, size in zip(SIZES, sizes)}}


class DmCache(Agent):
    def __init__(self) -> None:
        super().__init__()
        caches = InstanceDomain("dm_cache", "Device-mapper cache devices", label="device_name")
        for leaf, text in COUNTERS.items():
            self.add_metric(f"dmcache.{leaf}", "u64", "counter", "count", caches, text)
        for leaf, text in SIZES.items():
            self.add_metric(f"dmcache.{leaf}", "u64", "instant", "KiB", caches, text)
        self.add_metric("dmcache.io_mode", "string", "discrete", "none", caches, "How writes reach the slow device")

    def fetch(self, names: Sequence[str]) -> Values:
        report = subprocess.run(["dmsetup", "status", "--target=cache"], check=True, stdout=subprocess.PIPE, text=True)
        values: dict[str, dict[str, Value]] = defaultdict(dict)
        for line in report.stdout.splitlines():
            device, _, status = line.rpartition(": ")
            if device and "/" in status:  # a broken device says only "Fail" or "Error"
                for leaf, value in parse(status).items():
                    values[f"dmcache.{leaf}"][device] = value
        return values


if __name__ == "__main__":
    DmCache().run()

"""Made-up recordings for charts and rankings."""

import math
import random
from pathlib import Path

from rig.archives import Script

GAP = (200, 260)
SPIKE = 433
PLANTED = "s0617"
# Names for instances, and how each should look in a picture.
HOSTILE = {name: name.replace("\udcff", "\\xff").replace("\x1b", "\\x1b").replace("\uffff", "\ufffd") for name in (
    "<img src=x onerror=alert(1)>", "</text><script>alert(1)</script>", "\"it's\" &amp; ]]>", "caf\udcff",
    "\x1b[2Jclear", "=1+1", "not\uffff")}


def write_shop(folder: Path) -> Path:
    """Ten minutes at one second, with a gap, and one second's spike in shop.orders and shop.queue."""
    script = Script().metric("shop_orders").metric("shop_queue", "u32", "instant")
    script.metric("shop_heap", "u64", "instant", "Kbyte").metric("shop_sent", "u64", "counter", "byte", "link")
    script.metric("shop_busy", "u64", "counter", "millisec").metric("shop_name", "string", "discrete", "none")
    chance, orders, sent, busy = random.Random(7), 0, [0, 0], 0
    for second in range(601):
        if second == GAP[0]:
            script.gap(second)
        if GAP[0] <= second < GAP[1]:
            continue
        orders += 5000 if second == SPIKE else chance.randrange(40, 60)
        sent = [sent[0] + chance.randrange(2000, 3000), sent[1] + chance.randrange(500, 900)]
        busy += chance.randrange(200, 400)
        script.row(second, shop_orders=orders, shop_queue=900 if second == SPIKE else chance.randrange(5, 15),
                   shop_heap=4096 + second, shop_sent={(1, "east"): sent[0], (2, "west"): sent[1]}, shop_busy=busy,
                   shop_name="corner")
    script.write(folder)
    return folder


def write_haystack(folder: Path, seed: int = 1, change_at: float = 60, rows: int = 120) -> Path:
    """1,000 series of many kinds: constant, noisy, drifting, periodic, bursty and around zero.

    From `change_at` on, hay.level[PLANTED] is a quarter higher. hay.work[PLANTED] follows hay.sessions, with noise."""
    sizes, chance = random.Random(0), random.Random(seed)
    size = [10 ** sizes.uniform(0, 7) for _ in range(1000)]
    script = Script().metric("hay_sessions", "u32", "instant").metric("hay_level", "double", "instant", "byte", "level")
    script.metric("hay_work", "double", "counter", "count", "work")
    walks, totals = [0.0] * 1000, [0.0] * 1000

    def level(number: int, row: int) -> float:
        walks[number] += chance.gauss(0, 0.01)
        kinds = [1, chance.gauss(1, 0.05), 1 + walks[number], 1 + 0.5 * math.sin(row / 3 + number),
                 chance.expovariate(1) * (chance.random() < 0.1), chance.gauss(0, 1), chance.uniform(0, 2)]
        return size[number] * kinds[number % len(kinds)]

    for row in range(rows + 1):
        sessions = int(500 + 300 * math.sin(row / 4.7) + chance.uniform(-100, 100))
        levels = {(number, f"s{number:04}"): level(number, row) for number in range(500, 1000)}
        levels[617, PLANTED] = 4000 * chance.gauss(1.25 if row > change_at else 1, 0.05)
        for number in range(499):
            totals[number] += 3 * sessions + chance.gauss(0, 150) if number == 217 else abs(level(number, row))
        work = {(number, PLANTED if number == 217 else f"s{number:04}"): totals[number] for number in range(499)}
        script.row(row, hay_sessions=sessions, hay_level=levels, hay_work=work)
    script.write(folder)
    return folder

"""ZFS's cache, and the figures, rule and charts of memory that allow for it."""

import pytest

from rig.programs import ROOT, json_lines, run
from rig.rules import record

MEMINFO = "MemTotal: 1000 kB\nMemFree: 10 kB\nMemAvailable: 20 kB\nBuffers: 5 kB\nCached: 15 kB\n"
DERIVED = ["zfs.arc.reclaimable", "mem.util.available_with_arc", "mem.util.other_without_arc", "mem.util.percent"]


def put_arc(machine, **figures):
    machine.put("proc/spl/kstat/zfs/arcstats", "13 1 0x01 123 33456 2345 6789\nname                    type data\n" +
                "".join(f"{name:<32}4    {value}\n" for name, value in figures.items()))


def test_the_arc_has_pcps_names(machine, start_daemon):
    put_arc(machine, hits=1, demand_data_misses=2, mfu_size=3, l2_read_bytes=4, size=2**40, c_min=6, arc_meta_used=7)
    found = start_daemon(os={"root": machine.root}).fetch_all("zfs")
    assert {name: (metric.value, metric.fields["semantics"], metric.fields["units"])
            for name, metric in found.items() if metric.values} == {
        "zfs.arc.hits": (1, "counter", "count"), "zfs.arc.demand.data_misses": (2, "counter", "count"),
        "zfs.arc.mfu.size": (3, "instant", "byte"), "zfs.arc.l2.read_bytes": (4, "counter", "byte"),
        "zfs.arc.size": (2**40, "instant", "byte"), "zfs.arc.c_min": (6, "instant", "byte"),
        "zfs.arc.meta_used": (7, "instant", "byte")}


@pytest.mark.parametrize("kib, expected", [(700, [600, 620, 370, 38]), (50, [0, 20, 970, 98]),
                                           (None, [None, 20, 970, 98])], ids=["large", "at its least", "no ZFS"])
def test_what_the_arc_can_give_back_is_available(kib, expected, machine, start_daemon):
    machine.put("proc/meminfo", MEMINFO)
    if kib:
        put_arc(machine, size=kib * 1024, c_min=100 * 1024)
    found = start_daemon(os={"root": machine.root}).fetch_all(*DERIVED, status=None)
    assert [found[name].values.get(None) for name in DERIVED] == expected
    assert found["mem.util.available_with_arc"].warning == ""


def history(folder, arc):
    """Twenty minutes with 2% available. `arc` is its size in KiB in each half, or None if it was not recorded."""
    def kib(value):
        return "u64 instant KB", [value] * 40

    zfs = {"zfs_arc_size": ("u64 instant byte", [size and size * 1024 for size in arc for _ in range(20)]),
           "zfs_arc_c__min": ("u64 instant byte", [size and 100 * 1024 for size in arc for _ in range(20)])}
    return record(folder / "archive", 30, mem_physmem=kib(1000), mem_util_available=kib(20), mem_util_other=kib(970),
                  mem_util_free=kib(30), **(zfs if arc else {}))


@pytest.mark.parametrize("arc, fires", [((700, 700), False), ((110, 110), True), ((), True), ((None, 700), True)],
                         ids=["large", "small", "an old recording", "across an upgrade"])
def test_memory_low_does_not_cry_wolf(arc, fires, folder):
    done = run("pmie", "--format", "json", "-a", history(folder, arc), ROOT / "conf/rules/system.pmie", status=1)
    texts = [line["text"] for line in json_lines(done.stdout) if line["name"] == "memory.low"]
    assert any("nearly used up" in text for text in texts) == fires
    assert "zfs" not in done.stderr and "_arc" not in done.stderr


@pytest.mark.parametrize("view", ["memory", "overview"])
@pytest.mark.parametrize("arc, expected", [
    ((700, 700), {"used": {370}, "ZFS cache": {600}, "free": {30}}), ((), {"used": {970}, "free": {30}}),
    ((None, 700), {"used": {970, 370}, "ZFS cache": {600}, "free": {30}})],
    ids=["ZFS", "an old recording", "across an upgrade"])
def test_the_memory_chart_shows_the_arc_as_a_cache(view, arc, expected, folder, start_proxy):
    reply = start_proxy("-a", history(folder, arc)).ask("charts", view=view, start="-20m", width=400).json
    chart, = (chart for chart in reply["charts"] if chart["title"] == "Memory")
    assert {line["label"]: {value / 1024 for value in line["mean"] if value is not None}
            for line in chart["series"]} == expected

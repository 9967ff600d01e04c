"""What a watching client makes of counters and instances that misbehave."""

import json
import os
from pathlib import Path

import pytest

from rig.programs import environment
from rig.wire import Connection


@pytest.fixture
def steps(machine, start_daemon, watch):
    """steps(path, texts, is_step, command...) is what a client prints across each change of a file's text.

    While the file stays the same the rates do too, so `is_step` can tell the line that spans a change."""
    def collect(path, texts, is_step, *command):
        machine.put(path, texts[0])
        daemon = start_daemon(os={"root": machine.root, "clock_ticks": 100, "timeout": "1m"})
        client = watch(*command, "-h", daemon.host, "-t", "100ms", "--format", "json")
        client.line()
        lines = []
        for text in texts[1:]:
            machine.put(path, text)
            lines.append(json.loads(client.until(lambda line: is_step(json.loads(line)))))
        return lines

    return collect


def rates(line):
    return {entry["instance"]: entry["value"] for entry in line["values"] if entry["value"] is not None}


def growth(steps, path, texts, metric, ruler):
    """Each change, as the growth of every instance that has a rate. The `ruler` grows by 1000 at each."""
    lines = map(rates, steps(path, texts, lambda line: rates(line).get(ruler), "pmval", metric))
    return [{name: round(rate / line[ruler] * 1000) for name, rate in line.items() if name != ruler} for line in lines]


def test_guest_time_and_a_step_back_leave_the_shares_right(steps):
    texts = ["cpu 0 0 0 990 500 0 0 0 0 0", "cpu 80 0 10 1000 500 0 0 0 60 0", "cpu 80 0 10 1101 499 0 0 0 60 0"]
    lines = steps("proc/stat", texts, lambda line: line.get("id"), "pmstat", "-x")
    assert [(line["us"], line["sy"], line["id"], line["wa"]) for line in lines] == [(80, 10, 10, 0), (0, 0, 100, 0)]


def test_a_cpu_that_returns_with_lower_counters_has_no_rate_until_the_next_sample(steps):
    texts = [f"cpu0 {i * 100} 0 0 0\n{line}" for i, line in
             enumerate(["cpu2 900 0 0 0", "", "cpu2 5 0 0 0", "cpu2 6 0 0 0", "cpu2 2 0 0 0"])]
    assert growth(steps, "proc/stat", texts, "kernel.percpu.cpu.user", "cpu0") == [{}, {}, {"cpu2": 10}, {}]


@pytest.mark.parametrize("counts, expected", [
    ((9000000000, 300, 400), [{}, {"eth0": 100}]),
    ((4294967000, 300), [{}]),
    ((9007199254740993, 9007199254740994, 2**64 - 3, 2**64 - 2), [{"eth0": 1}, pytest.approx({"eth0": 2**64 - 2**53}),
                                                                  {"eth0": 1}])])
def test_a_reset_has_no_rate_and_a_step_of_one_is_one(counts, expected, steps):
    texts = [f"lo: {i * 1000}{' 0' * 15}\neth0: {count}{' 0' * 15}\n" for i, count in enumerate(counts)]
    assert growth(steps, "proc/net/dev", texts, "network.interface.in.bytes", "lo") == expected


def test_a_wrap_has_a_rate(steps):
    texts = [f"8 0 sda {i} 0 0 {time}{' 0' * 7}\n8 16 sdb {i} 0 0 {i * 1000}{' 0' * 7}\n"
             for i, time in enumerate((4294967000, 704))]
    assert growth(steps, "proc/diskstats", texts, "disk.dev.read_rawactive", "sdb") == [{"sda": 1000}]


@pytest.mark.parametrize("ticks", [3, 9500])
def test_a_reused_pid_is_another_process(ticks, steps):
    texts = [f"500 ({name}) S 1 1 1 0 -1 0 0 0 0 0 {used} 0 0 0 20 0 1 0 {start} 4096 3\n"
             for name, start, used in (("old", 1000, 9000), ("new", 70000, ticks), ("new", 70000, ticks + 1))]
    lines = steps("proc/500/stat", texts, lambda line: list(rates(line).values()) != [0], "pmval", "proc.psinfo.utime")
    assert [list(rates(line)) for line in lines] == [[], ["000500 (new)"]]


AT_A_TIME, GENERATIONS = 50, 2000


def replace_interfaces(machine, generation):
    """Half of the names are never seen again, and half come back later."""
    machine.put("proc/net/dev", "".join(f"{name}:{' 0' * 16}\n" for i in range(AT_A_TIME // 2)
                                        for name in (f"veth{generation}.{i}", f"tap{generation % 3}.{i}")))


def replace_processes(machine, generation):
    for pid in range(generation * AT_A_TIME + 1, (generation + 1) * AT_A_TIME + 1):
        if generation == 0:
            machine.put(f"proc/{pid}/stat", "1 (a) S" + " 1" * 30)
            machine.put(f"proc/{pid}/status", "Uid: 1 1 1 1\n")
        else:
            os.rename(f"{machine.root}/proc/{pid - AT_A_TIME}", f"{machine.root}/proc/{pid}")


def resident_kib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") // 1024


@pytest.mark.parametrize("metric, replace", [("network.interface.in.bytes", replace_interfaces),
                                             ("proc.id.uid", replace_processes)])
def test_as_100000_instances_come_and_go_memory_levels_off_and_no_id_is_reused(metric, replace, machine, start_daemon):
    reusing_memory = environment(ASAN_OPTIONS="quarantine_size_mb=0:thread_local_quarantine_size_kb=0")
    daemon = start_daemon(os={"root": machine.root, "timeout": "1m"}, options={"env": reusing_memory})
    client = Connection(daemon.socket)
    slot, = client.prepare(metric).slots
    ids, sizes = set(), []
    for generation in range(GENERATIONS):
        replace(machine, generation)
        assert len(client.fetch()[metric]) == AT_A_TIME
        ids.update(slot.instances)
        sizes.append(resident_kib(daemon.pid))
    client.close()
    assert len(ids) == AT_A_TIME * GENERATIONS
    assert sizes[-1] - sizes[GENERATIONS // 4] < 1024

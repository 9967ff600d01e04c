"""Each ready rule, on an hour in which it should fire and on one in which it should not."""

import re

import pytest
from rig.programs import ROOT, json_lines, run
from rig.rules import record

RULES = ROOT / "conf/rules"
STEP, ROWS = 30, 120


def steady(kind, value, instance=None):
    return (f"{kind} things", [{instance: value}] * ROWS) if instance else (kind, [value] * ROWS)


def gauge(value, instance=None, units="none"):
    return steady(f"double instant {units}", value, instance)


def changing(kind, first, per_second, instance=None):
    values = [round(first + per_second * STEP * row) for row in range(ROWS)]
    return (f"{kind} things", [{instance: value} for value in values]) if instance else (kind, values)


def counter(per_second, instance=None, units="count"):
    return changing(f"u64 counter {units}", 0, per_second, instance)


def processors(user, load):
    return {**{f"kernel_all_cpu_{state}": counter(0, units="ms") for state in ("nice", "sys", "intr", "steal")},
            "kernel_all_cpu_user": counter(user, units="ms"), "hinv_ncpu": gauge(2),
            "kernel_all_load": gauge(load, "1 minute")}


def disk(requests, milliseconds):
    return {"disk_dev_read": counter(requests, "sda"), "disk_dev_write": counter(0, "sda"),
            "disk_dev_read__rawactive": counter(requests * milliseconds, "sda", "ms"),
            "disk_dev_write__rawactive": counter(0, "sda", "ms")}


# A rule, what it should say, how to make its metrics, the arguments that are trouble, and those that are not.
CASES = [
    ("cpu.saturated", "97% busy", processors, (1940, 6), [(1940, 2), (900, 6)]),
    ("memory.low", "2% available", lambda free: {"mem_util_available": gauge(free, units="KB"),
                                                 "mem_physmem": gauge(1000, units="KB")}, (20,), [(60,)]),
    ("memory.pressure", "20% of the time", lambda us: {
        "kernel_all_pressure_memory_full_total": counter(us, units="us")}, (200_000,), [(50_000,)]),
    ("memory.swapping", "500 pages", lambda back, out: {"swap_pagesin": counter(back), "swap_pagesout": counter(out)},
     (500, 400), [(0, 400), (500, 0)]),
    ("filesys.nearly_full", "sda1 at 97%", lambda full, readonly: {"filesys_full": gauge(full, "sda1"),
                                                                   "filesys_readonly": gauge(readonly, "sda1")},
     (97, 0), [(90, 0), (100, 1)]),
    ("filesys.filling", "sda1 at 85%", lambda speed: {
        "filesys_full": gauge(85, "sda1"), "filesys_avail": changing("u64 instant KB", 10**7, -speed, "sda1")},
     (1000,), [(400,), (-1000,)]),
    ("disk.slow", "sda takes 250 ms", disk, (10, 250), [(10, 20), (0.1, 250), (0, 0)]),
    ("network.errors", "eth0 has 5 a second", lambda errors: {"network_interface_in_errors": counter(errors, "eth0"),
                                                              "network_interface_out_errors": counter(0, "eth0")},
     (5,), [(0.1,)]),
    ("descriptors.near_limit", "95% of the limit", lambda used: {"vfs_files_count": gauge(used),
                                                                 "vfs_files_max": gauge(1000)}, (950,), [(800,)]),
    ("erlang.down", "shop", lambda up: {"erlang_up": gauge(up, "shop")}, (0,), [(1,)]),
    ("erlang.run_queue_long", "50 in shop", lambda queue: {"erlang_run__queue": gauge(queue, "shop"),
                                                           "erlang_schedulers": gauge(4, "shop")}, (50,), [(10,)]),
    ("erlang.mailbox_long", "log has 20000 messages", lambda length: {"erlang_top_mailbox": gauge(length, "log")},
     (20000,), [(500,)]),
    ("db.down", "main", lambda up: {"db_up": gauge(up, "main")}, (0,), [(1,)]),
    ("db.aborting", "30 a second in main", lambda aborts, commits: {
        "db_txn_aborts": counter(aborts, "main"), "db_txn_commits": counter(commits, "main")},
     (30, 100), [(30, 1000), (0.5, 0)]),
    ("db.lock_queue", "25 in main", lambda waiting: {"db_locks_waiting": gauge(waiting, "main")}, (25,), [(3,)]),
    ("host.down", "does not answer", lambda silent: {
        "metricd_uptime": ("double instant sec", [5] * 60 + [None] * silent + [5] * 10)}, (10,), [(0,)]),
    ("agent.down", "os", lambda up: {"metricd_agent_up": gauge(up, "os")}, (0,), [(1,)]),
    ("logging.stopped", "nothing in /log for 600 s", lambda age: {
        "metricd_logger_age": gauge(age, "/log", "sec"), "metricd_logger_interval": gauge(60, "/log", "sec")},
     (600,), [(70,)]),
    ("actions.failing", "pmie 7", lambda failures: {"metricd_pmie_actions_failed": counter(failures, "7")},
     (1,), [(0,)]),
]


def firings(path, name, metrics):
    done = run("pmie", "--format", "json", "-a", record(path, STEP, **metrics), RULES, status=1)  # others lack metrics
    assert "fault" not in done.stderr
    return [line["text"] for line in json_lines(done.stdout) if line["name"] == name]


@pytest.mark.parametrize("name, message, make, trouble, calm", CASES, ids=[case[0] for case in CASES])
def test_fires_in_trouble(folder, name, message, make, trouble, calm):
    texts = firings(folder / "archive", name, make(*trouble))
    assert 1 <= len(texts) <= 6 and message in texts[0]
    assert re.search(r"\. [A-Z].{20,}\.$", texts[0]), "it ends with a sentence on what to do"


@pytest.mark.parametrize("name, message, make, trouble, calm", CASES, ids=[case[0] for case in CASES])
def test_is_quiet_otherwise(folder, name, message, make, trouble, calm):
    for number, arguments in enumerate(calm):
        assert firings(folder / f"archive{number}", name, make(*arguments)) == []


def test_every_rule_has_a_case():
    names = [name for path in RULES.iterdir() for name in re.findall(r"^(\S+) =$", path.read_text(), re.M)]
    assert sorted(names) == sorted(case[0] for case in CASES)


def test_they_fit_the_real_agents_and_advise_on_real_metrics(start_daemon):
    daemon = start_daemon(**{"os": {}, "runtime-vm": {}, "db-txn": {}})
    assert run("pmie", "-C", "-h", daemon.host, RULES).stderr == ""
    advice = "".join(re.findall(r'^ +" .*', "".join(path.read_text() for path in RULES.iterdir()), re.M))
    run("pminfo", "-h", daemon.host, *set(re.findall(r"\b(?!fs\.)[a-z]+(?:\.[a-z_]+)+", advice)))

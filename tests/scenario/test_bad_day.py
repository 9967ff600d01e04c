"""Frozen agents, stalled clients and lost daemons.

Where something must not be delayed, the stall is left in place for the whole test: progress is the proof."""

import json
import os
import resource
import signal
import socket
import time
from datetime import datetime
from pathlib import Path

import pytest

from rig.programs import PATIENCE, json_lines, run, wait_for

TIMEOUT, NOT_RUNNING = -12353, -12386
NEVER = "5m"  # a timeout longer than any test


def agent_metric(daemon, name, agent="p"):
    return daemon.fetch(f"metricd.agent.{name}").values.get(agent)


def test_a_frozen_agent_delays_no_other(start_daemon, puppet, isolate, connect):
    daemon = start_daemon(p=puppet.config(isolate=isolate, timeout=NEVER), os={})
    stuck, other = connect(daemon), connect(daemon)
    stuck.prepare("p.reads")
    puppet.hang()
    stuck.send(fetch={"set": 1})
    other.prepare("kernel.all.load", "filesys.full", "p.side")
    for number in range(1, 101):
        got = other.fetch()
        assert len(got["kernel.all.load"]) == 3 and got["p.side"] == {None: number}
    puppet.release()
    assert stuck.sets[1].read(stuck.receive().sample) == {"p.reads": {None: 1}}


def threads_and_descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/task")), len(os.listdir(f"/proc/{pid}/fd"))


def test_a_hung_agent_costs_only_its_metrics_and_comes_back(start_daemon, puppet, isolate, connect):
    daemon = start_daemon(p=puppet.config(isolate=isolate, timeout="1s"))
    client = connect(daemon)
    client.prepare("p.reads", "metricd.pid")
    pid = client.value("metricd.agent.pid")[b"p"]
    puppet.hang()
    assert client.fetch() == {"p.reads": TIMEOUT, "metricd.pid": {None: daemon.pid}}
    before = threads_and_descriptors(pid)
    for _ in range(1000):  # each would take a second, if it were waited for
        assert client.fetch()["p.reads"] == TIMEOUT
    assert threads_and_descriptors(pid) == before
    assert (agent_metric(daemon, "state"), agent_metric(daemon, "timeouts")) == ("stalled", 1)
    assert "did not answer within 1s when asked for p.reads" in daemon.log

    puppet.release()
    fresh = wait_for(lambda: (got := client.fetch()["p.reads"]) != TIMEOUT and got)
    assert fresh == {None: 2}  # the late reply was dropped
    assert agent_metric(daemon, "state") == "running" and "is in use again" in daemon.log


def test_a_read_that_ended_before_its_thread_hung_keeps_its_values(start_daemon, puppet, connect):
    os.mkfifo(puppet.folder / "pipe")
    client = connect(start_daemon(p=puppet.config(timeout="1s")))
    client.prepare("p.reads", "p.item.count")
    (puppet.folder / "pipe").replace(puppet.folder / "items")  # opening it blocks
    assert client.fetch() == {"p.reads": {None: 1}, "p.item.count": TIMEOUT}
    (puppet.folder / "items").write_text("")


def test_a_tick_does_not_wait_for_the_later_reads_of_others(start_daemon, puppet, connect):
    daemon = start_daemon(p=puppet.config(timeout="5m"))
    first, second = connect(daemon), connect(daemon)
    first.prepare("p.control.setting")
    second.prepare("p.reads")
    puppet.hang()
    for client in first, second:
        client.ask(subscribe={"set": 1, "interval_ns": 10**9})
    assert first.sets[1].read(first.receive().sample) == {"p.control.setting": {None: 0}}
    puppet.release()


def test_the_timeout_holds_from_the_moment_an_agent_has_opened(start_daemon, puppet, isolate, connect):
    client = connect(start_daemon(p=puppet.config(isolate=isolate, timeout="100ms")))
    client.prepare("p.reads")
    puppet.hang()
    asked = time.monotonic()
    assert client.fetch() == {"p.reads": TIMEOUT}
    assert time.monotonic() - asked < 3  # and not the 5 s that it was given to open
    puppet.release()


def test_a_stopped_child_times_out_and_is_used_again(start_daemon, puppet):
    daemon = start_daemon(p=puppet.config(isolate=True, timeout="1s"))
    pid = agent_metric(daemon, "pid")
    os.kill(pid, signal.SIGSTOP)
    assert "did not answer within 1s" in daemon.fetch("p.reads").error
    os.kill(pid, signal.SIGCONT)
    wait_for(lambda: daemon.fetch("p.reads").values)
    assert (agent_metric(daemon, "pid"), agent_metric(daemon, "restarts")) == (pid, 0)


def test_a_hung_target_delays_no_other(start_daemon, puppet, isolate):
    daemon = start_daemon(p=puppet.config(isolate=isolate, timeout="1s", targets=["a", "b", "c"]))
    assert daemon.fetch("p.target.reads").values == {"a": 1, "b": 1, "c": 1}
    puppet.hang("b")
    partly = wait_for(lambda: (got := daemon.fetch("p.target.reads")).values and got)
    assert partly.values.keys() == {"a", "c"} and "b did not answer" in partly.warning
    puppet.release("b")
    wait_for(lambda: len(daemon.fetch("p.target.reads").values) == 3)


def test_a_subscription_misses_no_tick_while_an_agent_hangs(start_daemon, puppet, isolate, connect):
    client = connect(start_daemon(p=puppet.config(isolate=isolate, timeout="1s")))
    metrics = client.prepare("p.reads", "metricd.clients.missed_ticks")
    puppet.hang()
    client.ask(subscribe={"set": 1, "interval_ns": 250_000_000})
    samples = [client.receive().sample for _ in range(8)]
    assert all(metrics.read(sample) == {"p.reads": TIMEOUT, "metricd.clients.missed_ticks": {None: 0}}
               for sample in samples)
    assert samples[2].time_ns - samples[0].time_ns < 1e9  # read on time, though sent after the timeout
    puppet.release()


def test_ticks_that_share_a_late_read_show_no_fallen_counter(start_daemon, puppet, watch):
    daemon = start_daemon(p=puppet.config(timeout=NEVER))
    pmval = watch("pmval", "-h", daemon.host, "-t", "0.1", "p.reads")
    pmval.until(lambda line: line.strip()[:1].isdigit())
    puppet.hang()
    pmval.until(lambda line: "no answer" in line)
    puppet.release()
    assert pmval.until(lambda line: line.strip() in ("?", "!")).strip() == "?"


def test_a_slow_agent_gives_no_wrong_rate(start_daemon, puppet, isolate, watch):
    daemon = start_daemon(p=puppet.config(isolate=isolate, timeout=NEVER))
    pmval = watch("pmval", "-h", daemon.host, "-t", "0.5", "--format", "json", "metricd.pid", "p.clock", "p.reads")
    pacer = watch("pmval", "-h", daemon.host, "-t", "0.5", "-r", "metricd.uptime")
    pmval.until(lambda line: '"p.clock"' in line)
    puppet.hang()
    started = daemon.fetch("metricd.uptime").value
    pacer.until(lambda line: line.strip()[:1].isdigit() and float(line) > started + 2.5)
    puppet.release()
    clocks = [json.loads(pmval.until(lambda line: '"p.clock"' in line)) for _ in range(10)]
    rates = [record["values"][0]["value"] for record in clocks if record["values"]]
    assert any("held up" in record.get("warning", "") for record in clocks)
    assert rates and rates == pytest.approx([1] * len(rates), abs=0.3)


def test_the_daemon_stops_though_its_agents_are_stuck(start_daemon, puppet):
    daemon = start_daemon(p=puppet.config(timeout="100ms"), q=puppet.config(isolate=True))
    child = agent_metric(daemon, "pid", "q")
    os.kill(child, signal.SIGSTOP)
    puppet.hang()
    assert daemon.fetch("p.reads").error
    daemon.stop()
    wait_for(lambda: has_ended(child))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_an_agent_killed_again_and_again_comes_back_with_back_off(start_daemon, puppet, connect):
    daemon = start_daemon(p=puppet.config(isolate=True))
    client = connect(daemon)
    metrics = client.prepare("p.reads")
    epochs, waits = set(), []
    for _ in range(8):
        pid = client.value("metricd.agent.pid")[b"p"]
        killed = time.monotonic()
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: client.value("metricd.agent.pid").get(b"p") != pid)
        assert wait_for(lambda: (got := client.fetch()["p.reads"]) != NOT_RUNNING and got) == {None: 1}
        waits.append(time.monotonic() - killed)
        epochs.add(metrics.slots[0].epoch)
    assert len(epochs) == agent_metric(daemon, "restarts") == 8
    assert waits[0] < waits[4] < waits[6] and 10 <= waits[7] < 12.8  # doubling from 0.1 s, but for the cap
    assert "was ended by signal 9" in daemon.log


def test_sigterm_to_the_whole_group_is_an_orderly_stop(start_daemon, puppet):
    daemon = start_daemon(p=puppet.config(isolate=True), options={"start_new_session": True})
    before = daemon.log
    os.killpg(daemon.pid, signal.SIGTERM)
    assert daemon.process.wait(60) == 0 and daemon.log == before + "metricd: agent p: closed\n"


def test_sigterm_to_one_agent_restarts_it(start_daemon, puppet):
    daemon = start_daemon(p=puppet.config(isolate=True))
    os.kill(agent_metric(daemon, "pid"), signal.SIGTERM)
    wait_for(lambda: "was ended by signal 15" in daemon.log and agent_metric(daemon, "restarts") == 1)


def test_children_do_not_outlive_a_killed_daemon(start_daemon, puppet):
    daemon = start_daemon(p=puppet.config(isolate=True))
    child = agent_metric(daemon, "pid")
    launcher = int(Path(f"/proc/{child}/stat").read_text().rsplit(") ", 1)[1].split()[1])
    os.kill(child, signal.SIGSTOP)
    daemon.kill()
    wait_for(lambda: has_ended(child) and has_ended(launcher))


def test_half_a_request_delays_nobody(start_daemon, connect):
    daemon = start_daemon()
    slow, other = connect(daemon), connect(daemon)
    request = slow.request(prepare={"set": 1, "selectors": [{"name": "metricd.pid"}]})
    for byte in request[:-1]:
        slow.socket.send(bytes([byte]))
        assert other.value("metricd.pid") == daemon.pid
    slow.socket.send(request[-1:])
    assert slow.receive().layout.metrics[0].name == "metricd.pid"


def test_a_client_that_never_reads_delays_nobody_in_bounded_memory(start_daemon, puppet, connect):
    puppet.list_items({f"i{n}": 2**60 + n for n in range(3000)})  # 80 kB a sample
    daemon = start_daemon(p=puppet.config())
    subscriber, asker, other = connect(daemon), connect(daemon), connect(daemon)
    metrics = subscriber.prepare("p.item")
    subscriber.ask(subscribe={"set": 1, "interval_ns": 5_000_000})
    asker.prepare("p.item")
    asker.socket.sendall(b"".join(asker.request(fetch={"set": 1}) for _ in range(300)))

    wait_for(lambda: other.value("metricd.clients.missed_ticks") > 200)
    assert other.value("metricd.clients.queued") < 1 << 20
    puppet.list_items({"after": 1})
    wait_for(lambda: metrics.read(subscriber.receive().sample)["p.item.level"] == {b"after": 1})
    assert [asker.receive().id for _ in range(300)] == list(range(3, 303))


def test_ten_thousand_clients_are_held_and_the_next_is_refused_cleanly(start_daemon, connect):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < 12000:
        pytest.skip("needs the privilege to open 12000 files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    daemon = start_daemon(config={"max_clients": 10000})
    clients = [connect(daemon) for _ in range(10000)]
    assert clients[0].value("metricd.clients.count") == clients[-1].value("metricd.clients.count") == 10000
    assert "limit of 10000 clients" in run("pminfo", "-h", daemon.host, status=1).stderr
    clients.pop().close()
    wait_for(lambda: run("pminfo", "-h", daemon.host, status=None).returncode == 0)


def test_clients_leave_descriptors_for_agents(start_daemon, connect):
    daemon = start_daemon(os={}, options={"prefix": ("prlimit", "--nofile=200:200")})
    clients = [connect(daemon) for _ in range(150)]
    assert "limit of 150 clients" in connect(daemon, greet=False).receive().error.text
    assert clients[0].value("mem.util.free") > 0


def seconds(record):
    return datetime.fromisoformat(record["time"]).timestamp()


def test_a_watcher_shows_a_gap_while_the_daemon_is_down_and_resumes(start_daemon, puppet, watch):
    daemon = start_daemon(p=puppet.config())
    pmval = watch("pmval", "-h", daemon.host, "-t", "0.5", "--format", "json", "p.clock")
    pmstat = watch("pmstat", "-h", daemon.host, "-t", "0.5")
    assert json.loads(pmval.line())["values"]
    pmstat.until(lambda line: "?" in line)
    daemon.kill()
    pmval.until(lambda line: "error" in line)
    gaps = [json.loads(pmval.line()) for _ in range(4)]
    assert all(gap["values"] == [] and daemon.host in gap["error"] for gap in gaps)
    pmstat.until(lambda line: "no values" in line)

    daemon.start()  # on the socket that the dead one left
    first = json.loads(pmval.until(lambda line: "error" not in line))
    assert first["values"] == []  # the counter is past its old value, but no rate crosses a gap
    assert json.loads(pmval.line())["values"][0]["value"] == pytest.approx(1, abs=0.5)
    pmstat.until(lambda line: "?" in line)


def test_a_watcher_keeps_trying_twice_a_second_however_long_the_daemon_is_down(start_daemon, watch):
    daemon = start_daemon()
    pmval = watch("pmval", "-h", daemon.host, "-t", "0.5", "--format", "json", "metricd.pid")
    pmval.line()
    daemon.kill()
    path = Path(daemon.host.removeprefix("unix:"))
    path.unlink()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        listener.settimeout(PATIENCE)
        times = []
        for _ in range(9):  # by the last of which a delay that only doubled would be many seconds
            listener.accept()[0].close()
            times.append(time.monotonic())
    delays = [later - earlier for earlier, later in zip(times, times[1:])]
    assert 0.3 < min(delays[-3:]) < 0.75
    path.unlink()
    daemon.start()
    pmval.until(lambda line: "error" in line)
    pmval.until(lambda line: "error" not in line)


TICK = 2  # seconds; a sample in the last tenth of that stands for the tick that follows it


def thaw_just_before_a_tick(process):
    time.sleep((0.91 * TICK - time.time()) % TICK)
    process.send_signal(signal.SIGCONT)


def distance_from_a_sample_just_before_a_tick(attempt):
    """attempt() gives the times of two samples. If the first came too late to prove anything, it is repeated."""
    for _ in range(5):
        first, second = attempt()
        if 0.905 < first % TICK / TICK < 0.99:
            return second - first
    pytest.fail("no sample came just before a tick")


def test_no_rate_is_taken_over_an_instant_when_the_daemon_thaws(start_daemon, connect):
    daemon = start_daemon()

    def attempt():
        client = connect(daemon)
        client.prepare("metricd.pid")
        client.ask(subscribe={"set": 1, "interval_ns": TICK * 10**9})
        client.receive()
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(TICK)  # so that a tick is overdue
        thaw_just_before_a_tick(daemon.process)
        times = [client.receive().sample.time_ns / 1e9 for _ in range(2)]
        client.close()
        return times

    assert distance_from_a_sample_just_before_a_tick(attempt) > TICK / 2


def test_no_rate_is_taken_over_an_instant_when_a_watcher_reconnects(start_daemon, watch):
    daemon = start_daemon()
    pmval = watch("pmval", "-h", daemon.host, "-t", TICK, "--format", "json", "metricd.pid")
    pmval.line()

    def attempt():
        daemon.kill()
        pmval.until(lambda line: "error" in line)
        pmval.process.send_signal(signal.SIGSTOP)
        daemon.start()
        time.sleep(0.5)  # so that its next try is overdue
        thaw_just_before_a_tick(pmval.process)
        return [seconds(json.loads(pmval.until(lambda line: "error" not in line))) for _ in range(2)]

    assert distance_from_a_sample_just_before_a_tick(attempt) > TICK / 2


def test_a_frozen_host_shows_as_such_and_the_others_stay_on_time(start_daemon, watch):
    a, b, c = (start_daemon(config={"hostname": name}, os={}) for name in "abc")
    pmstat = watch("pmstat", "-t", "0.5", "--format", "json", "-h", a.host, "-h", b.host, "-h", c.host)

    def next_round():
        return [json.loads(pmstat.line()) for _ in range(3)]

    wait_for(lambda: not any("error" in row for row in next_round()))
    b.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: "no answer" in next_round()[1].get("error", ""))
    rounds = [next_round() for _ in range(8)]
    assert all("no answer" in rows[1]["error"] and rows[1]["load"] is None for rows in rounds)
    for healthy in (0, 2):
        ticks = {int(seconds(rows[healthy]) * 2) for rows in rounds if rows[healthy]["load"] is not None}
        assert len(ticks) >= 7 and max(ticks) - min(ticks) <= 8
    b.process.send_signal(signal.SIGCONT)
    wait_for(lambda: next_round()[1]["in"] is not None)


def test_hosts_that_are_down_or_frozen_from_the_start_are_shown(start_daemon, folder):
    up, frozen = start_daemon(os={}), start_daemon(os={})
    frozen.process.send_signal(signal.SIGSTOP)
    down = f"unix:{folder}/nobody.sock"
    done = run("pmstat", "-s", 3, "-t", "0.5", "--format", "json", "-h", down, "-h", frozen.host, "-h", up.host,
               timeout=PATIENCE)
    last = json_lines(done.stdout)[-3:]
    assert "cannot connect" in last[0]["error"] and "no answer" in last[1]["error"] and last[2]["in"] is not None
    assert "none of the hosts" in run("pmstat", "-s", 1, "-h", down, "-h", down + "2", status=1).stderr


def test_pmval_starts_though_some_hosts_are_down_or_frozen(start_daemon, folder, watch):
    up, frozen = start_daemon(), start_daemon()
    frozen.process.send_signal(signal.SIGSTOP)
    down = f"unix:{folder}/nobody.sock"
    hosts = ["-h", down, "-h", frozen.host, "-h", up.host]
    pmval = watch("pmval", "-t", "0.2", "--format", "json", *hosts, "metricd.pid")

    def next_round():
        return [json.loads(pmval.line()) for _ in range(3)]

    rows = wait_for(lambda: (rows := next_round())[2]["values"] and rows)
    assert "cannot connect" in rows[0]["error"] and "no answer" in rows[1]["error"]
    assert [row["name"] for row in rows] == ["metricd.pid"] * 3 and rows[2]["values"][0]["value"] == up.pid
    frozen.process.send_signal(signal.SIGCONT)
    assert wait_for(lambda: next_round()[1]["values"])[0]["value"] == frozen.pid
    assert f" {up.pid} (" in run("pmval", "-s", 3, "-t", "0.5", *hosts, "metricd.pid").stdout
    assert "none of the hosts" in run("pmval", "-h", down, "-h", down + "2", "metricd.pid", status=1).stderr


def test_a_host_that_refuses_the_subscription_ends_no_other(start_daemon, connect):
    full, healthy = start_daemon(os={}), start_daemon(os={})
    hog = connect(full)
    for number in range(256):
        hog.prepare("metricd.pid", number=number)
        hog.ask(subscribe={"set": number, "interval_ns": 10**16 + number})
    done = run("pmstat", "-s", 3, "-t", "0.5", "--format", "json", "-h", full.host, "-h", healthy.host)
    rows = json_lines(done.stdout)
    assert len(rows) == 6 and "256 different intervals" in rows[-2]["error"]
    assert "256 different intervals" in run("pmstat", "-h", full.host, status=1).stderr

"""Processes that stop running without ending: hosts, isolated agents and the launcher."""

import os
import signal
import time
from pathlib import Path

import pytest

from rig.programs import json_lines, run, wait_for


def agent_metric(daemon, name):
    return daemon.fetch(f"metricd.agent.{name}").values


def stat_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()


def has_ended(pid):
    try:
        return stat_of(pid)[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def launcher_of(daemon):
    return int(stat_of(agent_metric(daemon, "pid")["p"])[1])


@pytest.fixture
def freeze(request):
    """Stops a process, and sees that it is not left so if the test fails."""
    def thaw(descriptor):
        try:
            signal.pidfd_send_signal(descriptor, signal.SIGCONT)
        except ProcessLookupError:
            pass
        os.close(descriptor)

    def stop(pid):
        descriptor = os.pidfd_open(pid)
        request.addfinalizer(lambda: thaw(descriptor))
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: stat_of(pid)[0] == "T")

    return stop


@pytest.fixture
def two_hosts(start_daemon):
    healthy, stopped = (start_daemon(config={"hostname": name}, os={}) for name in ("healthy", "stopped"))
    stopped.process.send_signal(signal.SIGSTOP)
    return "-h", healthy.host, "-h", stopped.host


@pytest.mark.parametrize("window", ["-t 0.5 -s 4", "-t 0.2 -s 6", "-t 0.02 -s 30", "-t 0.2 -T 1.5", "-t 0.2 -T 0.7"])
def test_a_stopped_host_makes_no_other_look_absent_in_pmstat(two_hosts, window):
    rows = json_lines(run("pmstat", *two_hosts, *window.split(), "--format", "json").stdout)
    assert rows and [row.get("error") for row in rows[0::2]] == [None] * (len(rows) // 2)
    assert all(row["load"] is not None for row in rows[0::2])
    assert all("no answer" in row["error"] for row in rows[1::2])


def test_a_stopped_host_makes_no_other_look_absent_in_pmval(two_hosts):
    rows = json_lines(run("pmval", *two_hosts, "-t", "0.2", "-s", 5, "--format", "json", "hinv.ncpu").stdout)
    assert [bool(row["values"]) for row in rows] == [True, False] * 5


def test_a_stopped_host_makes_no_other_look_absent_in_pmie(two_hosts):
    done = run("pmie", *two_hosts, "-t", "0.2", "-T", "3", "-v", input="some_host hinv.ncpu > 0;\n")
    verdicts = [line.split()[-1] for line in done.stdout.splitlines() if line]
    assert verdicts and set(verdicts) == {"true"} and two_hosts[1] not in done.stderr


def test_a_frozen_agent_is_replaced_and_a_slow_one_is_not(start_daemon, puppet, freeze):
    """Nobody fetches from `stopped`. `hung` runs, but one of its calls never returns."""
    agent = puppet.config(isolate=True, timeout="1s")
    daemon = start_daemon(stopped=agent, hung=agent, slow=agent)
    before = agent_metric(daemon, "pid")
    freeze(before["stopped"])
    puppet.hang()
    assert "did not answer" in daemon.fetch("hung.reads").error
    freeze(before["slow"])
    assert "did not answer" in daemon.fetch("slow.side").error
    time.sleep(5)  # the length of its stall
    os.kill(before["slow"], signal.SIGCONT)

    wait_for(lambda: has_ended(before["stopped"]) and has_ended(before["hung"]), "the frozen processes to be killed")
    puppet.release()
    wait_for(lambda: all(daemon.fetch(f"{name}.reads").values for name in ("stopped", "hung", "slow")))
    assert agent_metric(daemon, "restarts") == {"metricd": 0, "stopped": 1, "hung": 1, "slow": 0}
    assert "agent stopped: it has stopped answering" in daemon.log


@pytest.mark.parametrize("how", ["noticed", "unnoticed", "hung"])
def test_a_reload_replaces_a_frozen_agent_and_no_other(start_daemon, puppet, freeze, how):
    daemon = start_daemon(p=puppet.config(isolate=True, timeout="500ms"), q=puppet.config(isolate=True, timeout="1m"))
    before = agent_metric(daemon, "pid")
    if how == "hung":
        puppet.hang()
    else:
        freeze(before["p"])
    if how != "unnoticed":
        assert "did not answer" in daemon.fetch("p.reads").error
    assert daemon.reload()
    wait_for(lambda: agent_metric(daemon, "restarts")["p"] == 1, "it to be replaced before it would be unasked", 8)
    (puppet.folder / "hang-main").unlink(missing_ok=True)
    wait_for(lambda: daemon.fetch("p.reads").values and has_ended(before["p"]))
    assert agent_metric(daemon, "pid")["q"] == before["q"]


def test_a_stopped_launcher_delays_no_restart_no_reload_and_no_stop(start_daemon, puppet, freeze):
    daemon = start_daemon(p=puppet.config(isolate=True))
    launcher = launcher_of(daemon)
    freeze(launcher)
    os.kill(agent_metric(daemon, "pid")["p"], signal.SIGKILL)
    wait_for(lambda: agent_metric(daemon, "restarts")["p"] == 1 and daemon.fetch("p.reads").values)

    freeze(launcher)
    daemon.config["agents"]["q"] = puppet.config(isolate=True)
    assert daemon.reload() and daemon.fetch("q.reads").values

    child = agent_metric(daemon, "pid")["p"]
    freeze(launcher)
    freeze(child)
    daemon.stop()
    assert has_ended(launcher)
    wait_for(lambda: has_ended(child))


def test_a_daemon_that_gave_up_root_still_wakes_its_launcher(as_root, start_daemon, puppet, freeze):
    daemon = start_daemon(config={"user": "nobody"}, p=puppet.config(isolate=True))
    launcher = launcher_of(daemon)
    freeze(launcher)
    daemon.stop()
    assert has_ended(launcher)


def test_a_stopped_launcher_does_not_outlive_a_killed_daemon(start_daemon, puppet, freeze):
    daemon = start_daemon(p=puppet.config(isolate=True))
    launcher, child = launcher_of(daemon), agent_metric(daemon, "pid")["p"]
    freeze(launcher)
    freeze(child)
    daemon.kill()
    wait_for(lambda: has_ended(launcher) and has_ended(child))


@pytest.fixture
def frozen_cgroup(as_root):
    """SIGCONT does not wake a process that is moved into it."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2" and os.access(mount[1], os.W_OK)]
    if not roots:
        pytest.skip("needs a writable cgroup2 file system")
    cgroup = roots[0] / f"metricd-frozen-{os.getpid()}"
    cgroup.mkdir()
    (cgroup / "cgroup.freeze").write_text("1")
    yield cgroup
    for pid in (cgroup / "cgroup.procs").read_text().split():
        os.kill(int(pid), signal.SIGKILL)
    wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    cgroup.rmdir()


def test_a_launcher_that_cannot_be_woken_is_not_waited_for(start_daemon, puppet, frozen_cgroup):
    daemon = start_daemon(p=puppet.config(isolate=True))
    launcher = launcher_of(daemon)
    (frozen_cgroup / "cgroup.procs").write_text(str(launcher))
    assert not daemon.reload() and "the launcher did not check the file" in daemon.log
    assert daemon.fetch("p.reads").values

    daemon.config["agents"]["q"] = puppet.config()
    daemon.config_file.write_text("{")  # the verdict that is still owed will be a refusal, and must not count
    (frozen_cgroup / "cgroup.freeze").write_text("0")
    assert daemon.reload() and daemon.fetch("q.reads").values

    (frozen_cgroup / "cgroup.freeze").write_text("1")
    daemon.stop()
    wait_for(lambda: has_ended(launcher))

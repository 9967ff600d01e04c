"""The agent host: loading, the three places where an agent can run, and who may see what."""

import json
import os
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest

from rig.daemon import fetch_all
from rig.programs import BUILD, run, wait_for
from rig.puppet import TEST_AGENTS

NOBODY = pwd.getpwnam("nobody").pw_uid
DENIED = -12387


def write_config(folder, **agents):
    path = folder / "config.yaml"
    path.write_text(json.dumps({"listen": ["unix:socket"], "agents": agents}, default=str))
    return path


def test_one_object_gives_the_same_in_the_daemon_in_a_child_and_in_a_client(start_daemon, folder):
    agent = {"path": TEST_AGENTS / "fault-none.so"}
    total = int(Path("/proc/meminfo").read_text().split()[1])
    inside, isolated = start_daemon(small=agent), start_daemon(small={**agent, "isolate": True})
    sources = (["-h", inside.host], ["-h", isolated.host], [f"--local={write_config(folder, small=agent)}"])
    outputs = [fetch_all(*source, "-dtl", "small") for source in sources]
    assert outputs[0] == outputs[1] == outputs[2]
    assert (outputs[0]["small.total"].value, outputs[0]["small.mib"].value) == (total, total // 1024)
    assert inside.fetch("metricd.agent.pid").values["small"] == inside.pid
    assert isolated.fetch("metricd.agent.pid").values["small"] != isolated.pid
    assert "fault-none.so" not in Path(f"/proc/{isolated.pid}/maps").read_text()


def test_an_agent_of_an_older_minor_version_loads(start_daemon, isolate):
    found = start_daemon(old={"path": TEST_AGENTS / "minor-0.so", "isolate": isolate}).fetch_all("-l", "old")
    assert {name: metric.values for name, metric in found.items()} == {
        "old.first": {"one": 10}, "old.second": {"one": 20}, "old.third": {"one": 30}}
    assert (found["old.second"].fields["units"], found["old.second"].fields["labels"]["row"]) == ("byte", 2)


@pytest.mark.parametrize("fault, text", [
    ("other_major", "was built for agent ABI 2.1, and this is 1."),
    ("newer_minor", "was built for agent ABI 1."),
    ("short_rows", "rows of the wrong size"),
    ("same_name", "small.total: the name is taken"),
    ("leaf_and_subtree", "small.total.mib: clashes with small.total"),
    ("bad_name", '"small.2x" is not a metric name'),
    ("bad_units", 'small.total: units "furlong"'),
    ("no_source", "small.mib: its source needs"),
    ("crash", "crashed while it was being loaded"),
    ("missing", "No such file"),
])
def test_a_faulty_agent_is_refused_with_the_reason(folder, fault, text):
    config = write_config(folder, small={"path": TEST_AGENTS / f"fault-{fault}.so"})
    for flags in (["--check"], []):
        stderr = run("metricd", "-c", config, *flags, status=1).stderr
        assert f"{config}:1: agent small" in stderr and text in stderr and stderr.count("\n") == 1
    if fault != "crash":
        assert text in run("pminfo", f"--local={config}", status=1).stderr


def test_a_library_that_is_no_agent_is_refused(folder):
    config = write_config(folder, x={"path": BUILD / "lib/libmetric.so"})
    assert "is not an agent" in run("metricd", "--check", "-c", config, status=1).stderr


def test_timers_and_descriptors_run_between_reads(start_daemon, puppet, isolate):
    os.mkfifo(puppet.folder / "fifo")
    daemon = start_daemon(p=puppet.config(isolate=isolate))
    (puppet.folder / "fifo").write_text("hello")
    wait_for(lambda: daemon.fetch("p.bytes").value == 5 and daemon.fetch("p.ticks").value > 3)
    daemon.stop()
    assert "agent p: closed" in daemon.log


def test_an_agent_that_cannot_open_says_why_and_is_tried_again(start_daemon, puppet, isolate):
    (puppet.folder / "refuse").touch()
    daemon = start_daemon(p=puppet.config(isolate=isolate))
    assert daemon.fetch("p.reads").error == "agent p is not running: told to refuse"
    assert daemon.fetch("metricd.agent.state").values["p"] == "failed"
    (puppet.folder / "refuse").unlink()
    wait_for(lambda: daemon.fetch("p.reads").values)
    assert daemon.fetch("metricd.agent.up").values["p"] == 1


def test_an_agent_that_hangs_while_opening_does_not_keep_the_daemon_from_serving(start_daemon, puppet):
    puppet.hang("open")
    daemon = start_daemon(p=puppet.config())
    assert daemon.fetch("metricd.agent.state").values["p"] == "starting"
    puppet.release("open")
    wait_for(lambda: daemon.fetch("p.reads", status=None).values)


def test_a_child_that_exits_is_restarted(start_daemon, puppet):
    daemon = start_daemon(p=puppet.config(isolate=True))
    assert "its process has ended" in run("pmstore", "-h", daemon.host, "-f", "p.control.crash", 1, status=1).stderr
    wait_for(lambda: daemon.fetch("p.reads").values and "exited with status 3" in daemon.log)


def test_a_bad_line_is_a_warning_that_is_logged_once(start_daemon, puppet):
    (puppet.folder / "items").write_text("1 0 0 good\nbad\n")
    daemon = start_daemon(p=puppet.config())
    for _ in range(3):
        level = daemon.fetch("p.item.level")
        assert level.values == {"good": 1} and level.warning == f"{puppet.folder}/items: a line makes no sense"
    assert daemon.log.count("makes no sense") == 1


def test_one_object_serves_different_subtrees(start_daemon):
    daemon = start_daemon(os={"exclude": ["mem"]}, memory={"module": "os", "metrics": ["mem"], "isolate": True})
    labels = {name: metric.fields["labels"]["agent"]
              for name, metric in daemon.fetch_all("-l", "mem.physmem", "kernel.all.load").items()}
    assert labels == {"mem.physmem": "memory", "kernel.all.load": "os"}
    assert "left out" not in daemon.log


def test_of_two_agents_with_one_name_the_first_serves_it(start_daemon):
    agent = {"path": TEST_AGENTS / "fault-none.so"}
    daemon = start_daemon(first=agent, second=agent)
    assert daemon.fetch_all("-l", "small.mib")["small.mib"].fields["labels"]["agent"] == "first"
    assert "agent second: small.mib is left out, since agent first serves" in daemon.log


def test_costly_metrics_are_fetched_only_by_name_or_with_all(start_daemon, puppet):
    daemon = start_daemon(p=puppet.config())
    assert "p.costly" not in daemon.fetch_all("p", "p.c*")
    assert "p.costly" in daemon.fetch_all("p", "--all") and daemon.fetch("p.costly").values
    assert "p.costly" in run("pminfo", "-h", daemon.host, "p").stdout.split()


def connect_as(uid, connect, daemon):
    os.seteuid(uid)
    try:
        return connect(daemon, greet=False)
    finally:
        os.seteuid(0)


def test_each_client_sees_what_its_user_may(as_root, start_daemon, puppet, isolate, connect):
    puppet.list_items({"theirs": (1, 0, 0), "mine": (2, NOBODY, 0), "hidden": (3, 0, 1), "my hidden": (4, NOBODY, 1)})
    daemon = start_daemon(p=puppet.config(isolate=isolate))
    user = connect_as(NOBODY, connect, daemon)
    user.ask(hello={"version": 1})
    metrics = user.prepare("p.item.level", "p.item.secret", "p.admin")
    assert user.fetch() == {"p.item.level": {b"theirs": 1, b"mine": 2, b"my hidden": 4},
                            "p.item.secret": {b"mine": 2, b"my hidden": 4}, "p.admin": DENIED}
    assert b"hidden" not in metrics.slots[1].instances.values()
    assert user.ask(store={"name": "p.control.setting", "value": b"1"}).error.code == DENIED
    assert len(daemon.fetch("p.item.secret").values) == 4 and daemon.fetch("p.admin").values


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines() if ":\t" in line)


def test_root_drops_to_the_user_and_only_a_child_keeps_a_capability(as_root, start_daemon, puppet):
    daemon = start_daemon(config={"user": "nobody"}, inside=puppet.config(), plain=puppet.config(isolate=True),
                          able=puppet.config(user="daemon", capabilities=["sys_ptrace"]),
                          root=puppet.config(user="root", capabilities=[]))
    other = pwd.getpwnam("daemon").pw_uid
    expected = {"inside": (NOBODY, 0), "plain": (NOBODY, 0), "able": (other, 1 << 19), "root": (0, 0)}
    pids = daemon.fetch("metricd.agent.pid").values
    for agent, (uid, capabilities) in expected.items():
        status = status_of(pids[agent])
        assert daemon.fetch(f"{agent}.uid").value == uid and status["Uid"].split() == [str(uid)] * 4
        assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == capabilities
        assert status["NoNewPrivs"] == "1"
    sockets = [link for link in Path(f"/proc/{pids['able']}/fd").iterdir()
               if int(link.name) > 2 and os.readlink(link).startswith("socket")]
    assert len(sockets) == 1


def test_an_ordinary_user_runs_it_with_no_configuration_of_theirs(as_root, folder, watch):
    for part in ("bin/metricd", "bin/pminfo", "lib/libmetric.so.1", "lib/metricd/agents/os.so"):
        (folder / part).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / part, folder / part)
    (folder / "run").mkdir()
    os.chown(folder / "run", NOBODY, -1)
    env = {"METRICD_SOCKET": "", "XDG_RUNTIME_DIR": str(folder / "run")}
    as_user = ["setpriv", f"--reuid={NOBODY}", "--regid=65534", "--clear-groups"]
    # A network of its own, since the default port may be in use on this machine.
    daemon = watch(shutil.which("unshare"), "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *as_user,
                   folder / "bin/metricd", env=env)
    wait_for(lambda: "ready" in daemon.stderr or daemon.process.poll() is not None)
    assert f"unix:{folder}/run/metricd.sock, 127.0.0.1:44421" in daemon.stderr
    done = subprocess.run([*as_user, folder / "bin/pminfo", "-f", "metricd.pid", "kernel.all.load"], env=env,
                          executable=shutil.which("setpriv"), capture_output=True, text=True)
    assert f"value {daemon.process.pid}\n" in done.stdout and "15 minute" in done.stdout and done.stderr == ""
    assert daemon.stop() == 0 and not list((folder / "run").iterdir())

"""runtime-vm against real JVMs. A JVM always publishes in /tmp, so each is given a /tmp of its own."""

import json
import shlex
import subprocess

import pytest

from rig.programs import environment, json_lines, program
from rig.targets import TARGETS, Target, freeze

JAVA = "java -Xms64m -Xmx64m -XX:TieredStopAtLevel=1"


@pytest.fixture
def own_tmp(folder):
    """A command that runs the shell text after it with `folder`/tmp for /tmp, where the class is too."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs mount namespaces")
    (folder / "tmp").mkdir()
    (folder / "tmp/Collect.class").write_bytes((TARGETS / "Collect.class").read_bytes())
    return f"mount --bind {folder}/tmp /tmp && cd /tmp"


@pytest.fixture
def java(own_tmp, request):
    def start(collector):
        script = f"{own_tmp} && exec {JAVA} -XX:+Use{collector}GC Collect --key=secret"
        jvm = Target("unshare", "-rm", "sh", "-c", script)
        request.addfinalizer(jvm.kill)
        assert jvm.answer() == "ready"
        return jvm

    return start


@pytest.fixture
def daemon(start_daemon, folder):
    return start_daemon(**{"runtime-vm": {"jvm": {"directory": folder / "tmp", "containers": False}, "timeout": "40s"}})


@pytest.mark.parametrize("collector", ["G1", "Serial", "Parallel"])
def test_jvm_is_found_and_its_collections_are_counted_exactly(java, daemon, collector):
    assert daemon.fetch("jvm.gc.count").values == {}
    jvm = java(collector)
    name = f"{jvm.pid} Collect"
    before = daemon.fetch_all("jvm")
    assert jvm.ask("13 5") == "done"
    freeze(jvm.pid)  # which makes no difference
    after = daemon.fetch_all("jvm")

    def grown(metric):
        return after[metric].values[name] - before[metric].values[name]

    pauses = 26 if collector == "Parallel" else 13  # which collects the young first
    assert (grown("jvm.gc.count"), grown("jvm.threads.live"), grown("jvm.threads.daemon")) == (pauses, 5, 5)
    assert [metric for metric in after if not after[metric].values] == []
    assert max(after["jvm.collector.count"].values.values()) == 13
    assert after["jvm.gc.cause"].values[name] == "System.gc()" and grown("jvm.safepoint.count") >= 13
    assert 13 * 50 < grown("jvm.gc.time") <= grown("jvm.safepoint.time") < after["jvm.uptime"].values[name] * 1e6
    assert 0 < after["jvm.heap.used"].values[name] < after["jvm.heap.capacity"].values[name] < 65 << 20
    assert {f"{jvm.pid}/{space}" for space in ("eden", "old", "metaspace")} <= set(after["jvm.space.used"].values)
    assert after["jvm.classes.loaded"].values[name] > 300


def test_jvm_file_that_is_left_behind_or_damaged_is_passed_over(java, daemon, folder, request):
    killed, living = java("Serial"), java("Serial")
    killed.kill()
    file, = folder.glob(f"tmp/hsperfdata_*/{killed.pid}")
    assert list(daemon.fetch("jvm.gc.count").values) == [f"{living.pid} Collect"]

    heir = Target("cat")  # as if it had been given the same pid
    request.addfinalizer(heir.kill)
    file = file.rename(file.with_name(str(heir.pid)))
    assert list(daemon.fetch("jvm.gc.count").values) == [f"{living.pid} Collect"]
    file.write_bytes(file.read_bytes()[:1000])
    count = daemon.fetch("jvm.gc.count")
    assert list(count.values) == [f"{living.pid} Collect"]
    assert f"process {heir.pid}: hsperfdata is damaged" in count.warning


def test_jvm_of_another_user_needs_a_capability(as_root, java, start_daemon, folder):
    jvm = java("Serial")
    settings = {"jvm": {"directory": folder / "tmp", "containers": False}, "timeout": "40s", "user": "nobody"}
    count = start_daemon(**{"runtime-vm": settings}).fetch("jvm.gc.count")
    assert count.values == {} and f"process {jvm.pid} of user 0: no permission" in count.warning
    count = start_daemon(**{"runtime-vm": {**settings, "capabilities": ["dac_read_search"]}}).fetch("jvm.gc.count")
    assert count.values == {f"{jvm.pid} Collect": 0}


def test_jvm_in_a_container_is_found(own_tmp, folder, request):
    """The agent is in a pid namespace too, so that it searches only the processes of this test."""
    if subprocess.run(["unshare", "-rpf", "--mount-proc", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs pid namespaces")
    config = folder / "local.yaml"
    config.write_text(json.dumps({"agents": {"runtime-vm": {"timeout": "40s"}}}))
    contained = shlex.quote(f"{own_tmp} && exec {JAVA} Collect")
    # The build may lie under either of the folders that are covered, so it is mounted where it stays in sight.
    script = f"""cd {program("..")} && mount -t tmpfs none /mnt && mkdir /mnt/build && mount -c --bind . /mnt/build
                 mkfifo /mnt/in /mnt/out && exec 3<>/mnt/in 4<>/mnt/out 5<{config}
                 unshare -mpf --mount-proc sh -c {contained} <&3 >&4 &
                 read line <&4; echo 4 0 >&3; read line <&4
                 cat <&5 >/mnt/local.yaml; mount -t tmpfs none /tmp
                 /mnt/build/bin/pminfo --local=/mnt/local.yaml -f --format json jvm.gc.count"""
    done = subprocess.run(["unshare", "-rpf", "--mount-proc", "--kill-child", "sh", "-c", script], env=environment(),
                          capture_output=True, text=True, timeout=60)
    (value,), = [line["values"] for line in json_lines(done.stdout)]
    assert value["value"] == 4 and value["instance"].endswith(" Collect") and value["instance"] != "1 Collect"
    assert list(folder.glob("tmp/hsperfdata_*/1"))

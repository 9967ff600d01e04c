"""runtime-vm against real JVMs. A JVM always publishes in /tmp, so each is given a /tmp of its own."""

import json
import re
import shlex
import subprocess

import pytest

from rig.programs import environment, json_lines, program, run, wait_for
from rig.targets import TARGETS, Target, freeze

JAVA = "java -Xms64m -Xmx64m -XX:TieredStopAtLevel=1"


@pytest.fixture
def own_tmp(folder, each_jdk):
    """A command that runs the shell text after it with `folder`/tmp for /tmp, where the class is too."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs mount namespaces")
    (folder / "tmp").mkdir()
    (folder / "tmp/Collect.class").write_bytes((TARGETS / "Collect.class").read_bytes())
    cover = f"mount --rbind {folder}/tmp /tmp && cd /tmp"
    if not each_jdk.prefix or not each_jdk.prefix.is_relative_to("/tmp"):
        return cover
    in_sight = folder / each_jdk.prefix.relative_to("/")
    in_sight.mkdir(parents=True)
    return f"mount --bind {each_jdk.prefix} {in_sight} && {cover}"


@pytest.fixture
def java(own_tmp, request):
    def start(collector, flags=""):
        script = f"{own_tmp} && exec {JAVA} -XX:+Use{collector}GC {flags} Collect --key=secret"
        jvm = Target("unshare", "-rm", "sh", "-c", script)
        request.addfinalizer(jvm.kill)
        assert jvm.answer() == "ready"
        return jvm

    return start


@pytest.fixture
def daemon(start_daemon, folder):
    return start_daemon(**{"runtime-vm": {"jvm": {"directory": folder / "tmp", "containers": False}, "timeout": "40s"}})


@pytest.mark.parametrize("collector", ["G1", "Serial", "Parallel"])
def test_jvm_is_found_and_its_collections_are_counted_exactly(java, daemon, collector, each_jdk):
    assert daemon.fetch("jvm.gc.count").values == {}
    jvm = java(collector)
    name = f"{jvm.pid} Collect"
    before = daemon.fetch_all("jvm")
    assert jvm.ask("13 5") == "done"
    freeze(jvm.pid)  # which makes no difference
    after = daemon.fetch_all("jvm")

    def grown(metric):
        return after[metric].values[name] - before[metric].values[name]

    version = after["jvm.version"].values[name]
    assert version.startswith(each_jdk.version or "")
    before_25 = int(version.split(".")[0]) < 25
    pauses = 26 if collector == "Parallel" and before_25 else 13  # which collected the young first
    assert (grown("jvm.gc.count"), grown("jvm.threads.live"), grown("jvm.threads.daemon")) == (pauses, 5, 5)
    assert [metric for metric in after if not after[metric].values] == ([] if before_25 else ["jvm.locks.contended"])
    assert "From JDK 25 on" in run("pminfo", "-h", daemon.host, "-T", "jvm.locks.contended").stdout
    assert max(after["jvm.collector.count"].values.values()) == 13
    assert after["jvm.gc.cause"].values[name] == "System.gc()" and grown("jvm.safepoint.count") >= 13
    assert 13 * 50 < grown("jvm.gc.time") <= grown("jvm.safepoint.time") < after["jvm.uptime"].values[name] * 1e6
    assert 0 < after["jvm.heap.used"].values[name] < after["jvm.heap.capacity"].values[name] < 65 << 20
    assert {f"{jvm.pid}/{space}" for space in ("eden", "old", "metaspace")} <= set(after["jvm.space.capacity"].values)
    assert {f"{jvm.pid}/{space}" for space in ("old", "metaspace")} <= set(after["jvm.space.used"].values)
    assert (f"{jvm.pid}/eden" in after["jvm.space.used"].values) == (before_25 or collector == "G1")
    assert after["jvm.classes.loaded"].values[name] > 300


def settled(jvm, daemon):
    """The JVM's own pauses, milliseconds and heap, and our metrics, from a time when no collection came between."""
    def read():
        own = jvm.ask("own")
        metrics = daemon.fetch_all("jvm")
        return jvm.ask("own") == own and (*map(int, own.split()), metrics)

    return wait_for(read, "the collector to rest")


@pytest.mark.parametrize("collector", ["Serial", "Parallel", "G1", "Z"])
def test_jvm_pauses_and_heap_are_the_jvm_s_own(java, daemon, collector, each_jdk):
    jvm = java(collector)
    name = f"{jvm.pid} Collect"
    assert daemon.fetch("jvm.heap.used").values.get(name) != 0, "some collectors have not measured it yet"
    assert jvm.ask("churn") == "done"
    pauses, milliseconds, heap, metrics = settled(jvm, daemon)
    counts, times = metrics["jvm.collector.count"].values, metrics["jvm.collector.time"].values
    assert metrics["jvm.gc.count"].values[name] == sum(counts.values()) > 3
    assert metrics["jvm.gc.time"].values[name] == sum(times.values()) <= metrics["jvm.safepoint.time"].values[name]
    if collector == "G1" and each_jdk.version is None:  # JDK 17 has no bean for these
        del counts[f"{jvm.pid}/G1 concurrent cycle pauses"], times[f"{jvm.pid}/G1 concurrent cycle pauses"]
    assert sum(counts.values()) == pauses
    # The JVM reads its clock at other places for the two, and rounds each bean's time down.
    assert sum(times.values()) / 1000 == pytest.approx(milliseconds, rel=0.25, abs=25)
    # It leaves one of two survivor spaces out of its own figure.
    survivors = [0, *(metrics["jvm.space.capacity"].values.get(f"{jvm.pid}/{space}", 0) for space in ("s0", "s1"))]
    assert heap - 4096 <= metrics["jvm.heap.capacity"].values[name] <= heap + 2 * max(survivors) + 4096


def test_jvm_under_shenandoah_concurrent_work_is_not_taken_for_pauses(java, daemon, each_jdk):
    for mode in ["satb", "generational"] if each_jdk.version else ["satb"]:
        jvm = java("Shenandoah", f"-XX:ShenandoahGCMode={mode} -Xmx2g")
        name = f"{jvm.pid} Collect"
        assert jvm.ask("churn") == "done"
        pauses, _, _, metrics = settled(jvm, daemon)
        for metric in "jvm.gc.count", "jvm.gc.time":
            assert metrics[metric].values == {} and re.search("Shenandoah.*see jvm.safepoint", metrics[metric].warning)
        assert metrics["jvm.collector.count"].values == metrics["jvm.collector.time"].values == {}
        assert metrics["jvm.safepoint.count"].values[name] >= pauses > 3

        def has_its_own_heap():
            _, _, heap, now = settled(jvm, daemon)
            return now["jvm.heap.capacity"].values[name] == now["jvm.space.capacity"].values[f"{jvm.pid}/Heap"] == heap

        wait_for(has_its_own_heap, "the heap that is taken, and not its limit")
        jvm.kill()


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

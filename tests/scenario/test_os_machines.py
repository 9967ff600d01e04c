"""The os agent reads captured machines as PCP does, and describes its metrics as PCP does."""

import csv
import lzma
import math
import random
import re
import subprocess
from pathlib import Path

import pytest

from rig.programs import json_lines, run

MACHINES = ["big-480cpu", "cciss-md-dm", "cgroup-v2", "dm-cache", "kvm-host-32cpu", "mixed", "numa-4node",
            "nvme-dm-zram", "procs-2.6.32", "procs-5.5", "threads-4.2"]

# Where we differ on purpose: our value on each such line, or None for none. docs/os-agent.md has the reasons.
DIFFERENCES = {
    "cgroup-v2": {"cgroup.pressure.io.full.avg1min": [0.03], "cgroup.pressure.io.full.avg5min": [0.01],
                  "cgroup.pressure.io.some.avg1min": [0.04], "cgroup.pressure.io.some.avg5min": [0.01]},
    "kvm-host-32cpu": {"mem.zoneinfo.nr_anon_transparent_hugepages": [358400, 3434496, 6488064],
                       "mem.zoneinfo.nr_kernel_stack": [None] * 4},
    "mixed": {"hinv.cpu.frequency_scaling.count": [None] * 4, "mem.zoneinfo.nr_kernel_stack": [18864],
              "nfs4.client.reqs": [None], "rpc.server.nettcpconn": [1]},
    "numa-4node": {"mem.numa.util.mapped": [34320, 8008, 36204, 28024]},
    "nvme-dm-zram": {"kernel.percpu.interrupts": [None] * 2},
    "procs-2.6.32": {"proc.id.gid": [40, 497], "proc.psinfo.threads": [5]},
    "procs-5.5": {"proc.psinfo.ngid": [0] * 3},
    "threads-4.2": {"proc.psinfo.ngid": [0] * 65},
}

# Rows of PCP's that docs/os-agent.md lists as left out, and as described otherwise.
LEFT_OUT = re.compile(r"""cgroup.memory.stat.recent.* | mem.numa.max_bandwidth | swapdev.vlength
    | ipc.shm.swap_(attempts|successes)
    | mem.util.(quicklists|reverseMaps|shared) | mem.vmstat.(.*_high|pgsteal_(dma|dma32|movable|normal))
    | mem.vmstat.(compact_(blocks_moved|pagemigrate_failed|pages_moved)|kswapd_(skip_.*|steal)|.*mlockfreed)
    | proc.control.perclient.* | proc.namespaces.envid | rpc.server.fh_(cached|concurrent|fixup|valid)
    | sysfs.kernel.debug.extfrag_unusable""", re.VERBOSE)
CORRECTED = re.compile(r"""cgroup.memory.stat.(pg(activate|deactivate|lazyfreed?|refill|scan|steal)|thp_.*|workingset.*)
    | hinv.cpu.thermal_throttle.package.time | ipc.msg.last_send_pid | network.tcp.(maxconn|tcpmemorypressureschrono)
    | proc.psinfo.exit_signal | mem.vmstat.workingset_nodes""", re.VERBOSE)


def local_config(folder, **keys):
    config = folder / "local.yaml"
    config.write_text("agents:\n  os:\n" + "".join(f"    {key}: {value}\n" for key, value in keys.items()))
    return f"--local={config}"


def unescape(text):
    return re.sub(r"\\(.)", lambda match: {"t": "\t", "n": "\n"}.get(match[1], match[1]), text)


def instance_key(metric, name):
    """Processes are matched by pid."""
    return name.split(" ")[0] if name and metric.startswith("proc.") else name or ""


def agrees(ours, theirs):
    if isinstance(ours, float) or (isinstance(ours, int) and not re.fullmatch(r"-?\d+", theirs)):
        return math.isclose(ours, float(theirs), rel_tol=1e-6)
    return str(ours) == theirs


def unpack(name, shared, folder):
    """Returns the option that makes a client read the machine."""
    root = folder / name
    root.mkdir()
    subprocess.run(["tar", "-C", root, "-xf", shared / f"machines/{name}.tar.xz"], check=True)
    status = {"dm_status_file": root / "dmsetup-status.txt"} if name == "dm-cache" else {}
    return local_config(folder, root=root, clock_ticks=100, page_size=4096, **status)


@pytest.mark.parametrize("name", MACHINES)
def test_every_expected_value(name, shared, folder):
    source = unpack(name, shared, folder)
    ours = {(line["name"], instance_key(line["name"], entry["instance"])): entry["value"]
            for line in json_lines(run("pminfo", source, "--all", "-f", "--format", "json", status=None).stdout)
            for entry in line["values"]}

    differences, count = {}, 0
    with lzma.open(shared / f"machines/{name}.expected.tsv.xz", "rt") as expected:
        for count, line in enumerate(expected, 1):
            metric, instance, theirs = map(unescape, line.rstrip("\n").split("\t"))
            key = (metric, instance_key(metric, instance))
            if key not in ours or not agrees(ours[key], theirs):
                differences.setdefault(metric, []).append(ours.get(key))
    assert count > 10
    assert differences == DIFFERENCES.get(name, {})


def test_an_empty_root_tells_nothing_of_this_machine(machine, folder):
    source = local_config(folder, root=machine.root)
    lines = json_lines(run("pminfo", source, "--all", "-f", "--format", "json", status=None).stdout)
    assert len(lines) > 1500
    assert {line["name"] for line in lines if line["values"]} == {"hinv.pagesize", "kernel.all.hz",
                                                                  "proc.control.all.threads"}


def test_names_and_descriptors_are_pcps(shared, machine, folder):
    source = local_config(folder, root=machine.root)  # empty, so that no row is found in it
    ours = {line["name"]: line for line in json_lines(run("pminfo", source, "--all", "-dt", "--format", "json").stdout)}
    with open(shared / "spec/os-metrics.tsv") as table:
        theirs = list(csv.DictReader(table, delimiter="\t"))
    for row in theirs:
        name, own = row["name"], ours.get(row["name"])
        assert (own is None) == bool(LEFT_OUT.fullmatch(name)), name
        same = own and own["type"] in (row["type"], row["type"].replace("32", "64")) and (
            own["semantics"], own["units"], own.get("indom") or "-") == (row["semantics"], row["units"], row["indom"])
        assert same or row["tier"] != "core", name
        assert not own or (own["help"] and same != bool(CORRECTED.fullmatch(name))), name


def garble(text, chance):
    """Cuts it short, or replaces, drops and repeats some of its words."""
    words = re.split(rb"(\s+)", text[:chance.randrange(len(text) + 1)] if chance.random() < 0.3 else text)
    for _ in range(1 + len(words) // 20):
        at = chance.randrange(len(words))
        words[at] = chance.choice([b"", b"\n", b"\0", b"-1", b"0", b":", b"(", b")", b"\\", b"9" * 19, b"9" * 30,
                                   b"%d" % (2**64 - 1), b"\xff" * 5000, words[at] * 3, chance.choice(words)])
    return b"".join(words)


@pytest.mark.parametrize("name", ["mixed", "nvme-dm-zram", "cgroup-v2", "procs-5.5", "dm-cache"])
def test_garbled_files_do_no_harm(name, shared, folder):
    """The sanitizers are the judges."""
    source = unpack(name, shared, folder)
    for path in ("mountinfo", "net/dev", "net/if_inet6", "net/unix", "net/tcp", "sysvipc/shm", "locks", "uptime"):
        target = folder / name / ("proc/1" if path == "mountinfo" else "proc") / path
        if name == "mixed":
            target.parent.mkdir(exist_ok=True)
            target.write_bytes(Path("/proc", "self" if path == "mountinfo" else "", path).read_bytes())
    files = {path: path.read_bytes() for path in sorted((folder / name).rglob("*"))
             if path.is_file() and not path.is_symlink() and not re.search("/(pci|cgroup/(user|machine))", str(path))}
    for seed in range(3):
        chance = random.Random(seed)
        for path, text in files.items():
            if path.name != "mounts":  # or no cgroup would be found
                path.write_bytes(garble(text, chance))
        done = run("pminfo", source, "--all", "-f", "--format", "json", status=None)
        assert done.returncode in (0, 1) and len(json_lines(done.stdout)) > 1500, seed

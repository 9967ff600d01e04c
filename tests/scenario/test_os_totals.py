"""Totals over devices count each packet and each request once, whatever stands on what."""

import json
import os
import random
import subprocess
import sys

import pytest

from rig.programs import json_lines, run


def link(machine, path, target):
    (machine.root / path).parent.mkdir(parents=True, exist_ok=True)
    os.symlink(target, machine.root / path)


def net_dev(received):
    return "".join(f"{name}: {count}{' 0' * 15}\n" for name, count in received.items())


def put_interface(machine, name, card=False, master=None, lower=None, **files):
    """As the kernel lays it out."""
    folder = f"devices/pci0000:00/0000:00:03.0/net/{name}" if card else f"devices/virtual/net/{name}"
    link(machine, f"sys/class/net/{name}", f"../../{folder}")
    for file, text in {"type": 1, **files}.items():
        machine.put(f"sys/{folder}/{file}", f"{text}\n")
    for file, target in {"device": card and "../..", "master": master and f"../{master}",
                         f"lower_{lower}": lower and f"../{lower}"}.items():
        if target:
            link(machine, f"sys/{folder}/{file}", target)


# Interfaces: those that should count, and all of them with what /sys shows. Their names give nothing away.
NETWORKS = {
    "bond, VLAN and bridge": ("a b", {
        "a": {"card": True, "master": "both"}, "b": {"card": True, "master": "both"},
        "both": {"uevent": "DEVTYPE=bond", "lower": "a"}, "seven": {"uevent": "DEVTYPE=vlan", "lower": "both"},
        "lan": {"uevent": "DEVTYPE=bridge"}, "lo": {"type": 772}}),
    "team, macvlan and ifb": ("a", {
        "a": {"card": True, "master": "crew"}, "crew": {}, "second": {"lower": "crew"}, "shaper": {}}),
    "tunnels and guests": ("a", {
        "a": {"card": True}, "vpn": {"type": 65534, "tun_flags": "0x1001"}, "office": {"uevent": "DEVTYPE=wireguard"},
        "overlay": {"uevent": "DEVTYPE=vxlan"}, "far": {"type": 778}, "vm": {"tun_flags": "0x1002"},
        "box": {"ifindex": 9, "iflink": 20}}),
    "a card with the name of a bridge": ("br0", {"br0": {"card": True}, "vpn": {"type": 65534}}),
    "an accelerated card on Azure": ("a", {"a": {"card": True, "lower": "b"}, "b": {"card": True, "master": "a"}}),
    "the ports of a switch chip": ("a", {"a": {"card": True}, "lan1": {"card": True, "uevent": "DEVTYPE=dsa"}}),
    "a container": ("eth0", {"lo": {"type": 772}, "eth0": {"ifindex": 2, "iflink": 14}}),
    "a container whose link has any name": ("veth1", {"lo": {"type": 772}, "veth1": {"ifindex": 2, "iflink": 2}}),
    "a container on two networks": ("eth0 eth1", {"eth0": {"ifindex": 2, "iflink": 14}, "eth1": {}}),
    "a container with a tunnel and containers of its own": ("eth0", {
        "eth0": {"ifindex": 2, "iflink": 3}, "lan": {"ifindex": 3, "iflink": 3, "uevent": "DEVTYPE=bridge"},
        "box": {"ifindex": 4, "iflink": 2, "master": "lan"}, "vpn": {"type": 65534}}),
    "a container with a bridged link": ("out", {"out": {"ifindex": 2, "iflink": 9, "master": "lan"}, "lan": {}}),
    "a container with a card as well": ("eth0 net1", {"eth0": {"ifindex": 2, "iflink": 9}, "net1": {"card": True}}),
    "a rootless container": ("tap0", {"tap0": {"tun_flags": "0x1002"}, "vpn": {"type": 65534}}),
    "a container with only a tunnel": ("vpn", {"lo": {"type": 772}, "vpn": {"type": 65534}}),
    "a pair that leads nowhere": ("", {"a": {"ifindex": 2, "iflink": 3}, "b": {"ifindex": 3, "iflink": 2}}),
}


def assert_counted(machine, start_daemon, names, counted):
    received = {name: 2**i for i, name in enumerate(names)}
    machine.put("proc/net/dev", net_dev(received))
    daemon = start_daemon(os={"root": machine.root})
    assert daemon.fetch("network.all.in.bytes").value == sum(received[name] for name in counted)
    assert daemon.fetch("network.interface.in.bytes").values == received
    assert daemon.fetch("network.interface.counted").values == {name: int(name in counted) for name in names}


@pytest.mark.parametrize("case", NETWORKS)
def test_traffic_counts_at_the_edge(case, machine, start_daemon):
    counted, interfaces = NETWORKS[case]
    for name, about in interfaces.items():
        put_interface(machine, name, **about)
    assert_counted(machine, start_daemon, list(interfaces), counted.split())


@pytest.mark.parametrize("counted, others", [
    ("eth0 eth1", "lo bond0 bond0.7 br0"), ("enp3s0 wlan0 ib0 lan", "enp3s0.5 docker0 veth1a2b tun0 wg0 virbr0 vnet3"),
    ("eth0", "lo tunl0 sit0"), ("veth0", "lo tun0"), ("tun0", "lo"), ("bond0", "lo bond0.7")])
def test_without_sys_names_decide(counted, others, machine, start_daemon):
    assert_counted(machine, start_daemon, f"{counted} {others}".split(), counted.split())


@pytest.mark.parametrize("seed", range(3))
def test_any_stack_on_any_cards_counts_only_the_cards(seed, machine, start_daemon):
    chance = random.Random(seed)
    names = chance.sample([f"{stem}{number}" for stem in ("eth", "br", "tun", "veth", "x") for number in range(9)], 30)
    cards = [name for name in names if name.startswith("eth")] + names[:1]
    for name in names:
        about = chance.choice([{"lower": chance.choice(names)}, {"uevent": "DEVTYPE=bridge"}, {"type": 65534}, {},
                               {"ifindex": chance.randrange(1, 9), "iflink": chance.randrange(1, 9)}])
        put_interface(machine, name, **({"card": True} if name in cards else about))
    assert_counted(machine, start_daemon, names, set(cards))


# This runs in a network namespace that stands for a container. Another stands for its host, and a third for a guest.
REAL_DEVICES = """
import json, socket, subprocess, sys
from rig.daemon import fetch_all

def shell(script, pid=None):
    subprocess.run([*(["nsenter", "-n", "-t", str(pid)] if pid else []), "sh", "-ec", script], check=True)

def namespace():
    holder = subprocess.Popen(["unshare", "-n", "sh", "-c", "echo; read x"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE)
    holder.stdout.readline()
    return holder

host, guest = namespace(), namespace()
for pid in None, host.pid, guest.pid:
    shell("f=/proc/sys/net/ipv6/conf/default/disable_ipv6; [ ! -e $f ] || echo 1 > $f", pid)
shell("ip link set lo up;" + sys.argv[1].replace("HOST", str(host.pid)).replace("GUEST", str(guest.pid)))
shell("ip address add 10.0.0.1/24 dev far; ip link set far up; ip link add over type vxlan id 1 remote 10.0.0.2 "
      "dstport 4789; ip address add 10.1.0.1/24 dev over; ip link set over up", host.pid)
shell("for name in $(ip -br link | cut -d' ' -f1 | cut -d@ -f1); do ip link set $name up; done", guest.pid)
sender = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(20):
    sender.sendto(bytes(1000), (sys.argv[2], 9))
found = fetch_all("-L", "network.all.out.bytes", "network.interface.out.bytes")
print(json.dumps([found["network.all.out.bytes"].value, found["network.interface.out.bytes"].values]))
"""
UP = "; for name in $(ip -br link | cut -d' ' -f1 | cut -d@ -f1); do ip link set $name up; done"


def way_out(name, addressed=True):
    return f"ip link add {name} type veth peer far netns HOST" + f"; ip address add 10.0.0.2/24 dev {name}" * addressed


def bridge(*ports):
    return "; ip link add lan type bridge; ip address add 10.0.0.2/24 dev lan" + "".join(
        f"; ip link set {port} master lan" for port in ports)


@pytest.mark.parametrize("edge, upper, script, address", [
    ("out", "out", way_out("out"), "10.0.0.1"),
    ("out", "lan", way_out("out", False) + bridge("out"), "10.0.0.1"),
    ("eth0", "lan", way_out("eth0", False) + "; ip link add inner type veth peer eth0 netns GUEST" +
     bridge("eth0", "inner"), "10.0.0.1"),
    ("veth0", "vpn", way_out("veth0") + "; ip link add vpn type vxlan id 1 remote 10.0.0.1 dstport 4789"
     "; ip address add 10.1.0.2/24 dev vpn", "10.1.0.1"),
    ("out", "second", way_out("out", False) + "; ip link add second link out type macvlan"
     "; ip address add 10.0.0.2/24 dev second", "10.0.0.1"),
    ("out", "v1", way_out("out", False) + "; ip link add v1 type veth peer v2; ip link add lan type bridge; ip link "
     "set v2 master lan; ip link set out master lan; ip address add 10.0.0.2/24 dev v1", "10.0.0.1"),
], ids=["alone", "bridge", "guest", "tunnel", "macvlan", "local pair"])
def test_real_devices_in_a_container(edge, upper, script, address, as_root):
    """/sys still shows the machine's own interfaces there, and must not be believed."""
    probe = "ip link add v1 type veth peer v2; ip link add v3 type bridge; ip link add v4 link v1 type macvlan; " \
            "ip link add v5 type vxlan id 1 dstport 4789"
    if subprocess.run(["unshare", "-n", "sh", "-ec", probe], capture_output=True).returncode:
        pytest.skip("needs a kernel with veth, bridge, macvlan and vxlan")
    done = subprocess.run(["unshare", "-n", sys.executable, "-c", REAL_DEVICES, script + UP, address],
                          env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    total, each = json.loads(done.stdout)
    assert each[upper] >= 20000 and each[edge] >= 20000
    assert total == pytest.approx(each[edge], abs=1000)  # a stray ARP or IGMP packet may fall between the two reads


def diskstats(reads):
    return "".join(f"8 {minor} {name} {count}{' 0' * 10}\n" for minor, (name, count) in enumerate(reads.items()))


@pytest.mark.parametrize("path, text_of, total, each, a, b", [
    ("proc/net/dev", net_dev, "network.all.in.bytes", "network.interface.in.bytes", "eth0", "eth1"),
    ("proc/diskstats", diskstats, "disk.all.read", "disk.dev.read", "sda", "sdb")], ids=["network", "disks"])
@pytest.mark.parametrize("before, after", [(None, 10**9), (10, None), (10, 0)], ids=["joins", "leaves", "is reset"])
def test_a_total_has_no_false_rate_when_a_part(before, after, path, text_of, total, each, a, b, machine, start_daemon,
                                               watch):
    def put(first, second):
        machine.put(path, text_of({a: first} if second is None else {a: first, b: second}))

    def rates(line):
        return {entry["instance"]: entry["value"] for entry in json.loads(line)["values"] if entry["value"] is not None}

    put(0, before)
    daemon = start_daemon(os={"root": machine.root, "timeout": "1m"})
    totals, parts = (watch("pmval", "-h", daemon.host, "-t", "50ms", "--format", "json", name)
                     for name in (total, each))
    for client in totals, parts:
        client.until(rates)
    put(1000, after)
    assert rates(totals.until(lambda line: rates(line) != {None: 0})) == {}
    assert rates(parts.until(lambda line: rates(line).get(a) != 0))[a] > 0
    put(2000, after)
    assert rates(totals.until(lambda line: any(rates(line).values())))[None] > 0


def test_a_processor_that_comes_back_is_no_burst_for_its_node(machine, start_daemon, watch):
    machine.put("sys/devices/system/node/node0/cpulist", "0-1\n")
    machine.put("proc/stat", "cpu0 5 0 0 0\n")
    daemon = start_daemon(os={"root": machine.root, "timeout": "1m"})
    client = watch("pmval", "-h", daemon.host, "-t", "50ms", "--format", "json", "kernel.pernode.cpu.user")
    client.until(lambda line: '"value":0' in line)
    machine.put("proc/stat", "cpu0 5 0 0 0\ncpu1 900000 0 0 0\n")
    line = json.loads(client.until(lambda line: '"value":0' not in line))
    assert [entry for entry in line["values"] if entry["value"] is not None] == []


@pytest.mark.parametrize("reads, expected", [({"dm-3": 7, "loop0": 1}, 7), ({"md0": 7, "md0p1": 7, "dm-0": 7}, 7)])
def test_a_volume_counts_where_no_disk_is_shown(reads, expected, machine, start_daemon):
    machine.put("proc/diskstats", diskstats(reads))
    assert start_daemon(os={"root": machine.root}).fetch("disk.all.read").value == expected


DEVICES = {"sda": "8:0", "sda1": "8:1", "sdb": "8:16", "sdc": "8:32", "md0": "9:0", "dm-0": "253:0", "dm-1": "253:1",
           "dm-2": "253:2", "loop0": "7:0", "zram0": "252:0", "zd0": "230:0", "bcache0": "251:0", "nvme0c0n1": "0:0",
           "nvme0c1n1": "0:0", "nvme0n1": "259:0"}
SLAVES = {"dm-0": "sda1", "md0": "sda1 sdb", "dm-1": "md0", "dm-2": "sdc", "bcache0": "sda sdb"}
# What a group was charged on each device, and the total.
CHARGES = {
    "volume": ({"dm-0": 90, "sda": 100}, 100),
    "partition": ({"sda1": 90, "sda": 100}, 100),
    "volume-on-mirror": ({"dm-1": 100, "md0": 100, "sda": 100, "sdb": 101}, 201),
    "mirror-that-hides-its-disks": ({"dm-1": 90, "md0": 100, "sda": 0}, 100),
    "loop": ({"loop0": 90, "dm-0": 100, "sda": 100, "zram0": 7}, 100),
    "zvol": ({"zd0": 90, "sdb": 100}, 100),
    "bcache": ({"bcache0": 100, "sda": 60, "sdb": 41}, 101),
    "multipath": ({"dm-2": 100, "sdc": 0}, 100),
    "nvme-multipath": ({"nvme0n1": 100}, 100),
    "multipath-and-a-disk": ({"dm-2": 100, "sda": 11}, 111),
}


@pytest.mark.parametrize("listed, with_sys", [(True, True), (True, False), (False, False)],
                         ids=["whole", "no sys", "no diskstats"])
def test_a_groups_io_counts_once(listed, with_sys, machine, start_daemon):
    machine.put("proc/mounts", "cgroup /cg cgroup rw,blkio 0 0\n")
    if listed:
        machine.put("proc/diskstats", "".join(f"{numbers.replace(':', ' ')} {name}{' 1' * 11}\n"
                                              for name, numbers in DEVICES.items()))
    else:
        machine.put("proc/devices", "Character devices:\n253 tpm\n\nBlock devices:\n  8 sd\n251 bcache\n252 zram\n"
                                    "253 device-mapper\n")
    for name, slaves in SLAVES.items() if with_sys else ():
        for slave in slaves.split():
            machine.put(f"sys/block/{name}/slaves/{slave}", "")
    # Only /sys tells that a volume does not stand on a disk, and only diskstats what is a partition.
    unknowable = {"multipath-and-a-disk": not with_sys, "partition": not listed}
    charges = {group: case for group, case in CHARGES.items() if not unknowable.get(group)}
    for group, (charged, _) in charges.items():
        machine.put(f"cg/{group}/blkio.throttle.io_service_bytes", "".join(
            f"{DEVICES[name]} Read {count}\n{DEVICES[name]} Write 0\n{DEVICES[name]} Total {count}\n"
            for name, count in charged.items()) + "Total 999\n")
    found = start_daemon(os={"root": machine.root}).fetch_all("cgroup.blkio.all.throttle.io_service_bytes")
    for leaf in "read", "total":
        assert found[f"cgroup.blkio.all.throttle.io_service_bytes.{leaf}"].values == {
            f"/{group}": total for group, (_, total) in charges.items()}


def test_the_vmstat_report_counts_io_at_the_disks(machine, start_daemon):
    """The kernel's pgpgout has the writes to a loop device, and those to its file as well."""
    machine.put("proc/vmstat", "pgpgin 0\npgpgout 8000\n")
    machine.put("proc/diskstats", "7 0 loop0 0 0 0 0 1 0 8000 0 0 0 0\n8 0 sda 0 0 0 0 1 0 8000 0 0 0 0\n")
    daemon = start_daemon(os={"root": machine.root})
    lines = json_lines(run("pmrep", "-h", daemon.host, "-r", "-s1", "--format", "json", ":vmstat", status=None).stdout)
    assert "4000" in json.dumps(lines) and "8000" not in json.dumps(lines)

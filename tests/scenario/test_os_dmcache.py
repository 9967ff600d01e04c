"""dm-cache: from a saved status, and from a real kernel."""

import shutil
from pathlib import Path

import pytest

from rig import qemu
from rig.programs import BUILD, json_lines, program

STATUS = """\
vg-root: 0 1000 linear
fast:one: 0 2097152 cache 8 27/2048 512 100/400 11 12 13 14 15 16 3 3 metadata2 writethrough no_discard_passdown \
2 migration_threshold 2048 smq 0 rw -
broken: 0 2048 cache Fail
No devices found
"""


def test_a_saved_status_gives_the_right_units(machine, start_daemon):
    machine.put("status", STATUS)
    daemon = start_daemon(os={"root": machine.root, "dm_status_file": machine.root / "status"})
    found = daemon.fetch_all("dmcache")
    assert {name.removeprefix("dmcache."): metric.values for name, metric in found.items()} == {
        name: {"fast:one": value} for name, value in {
            "size": 1048576, "metadata.block_size": 4096, "metadata.used": 108, "metadata.total": 8192,
            "cache.block_size": 262144, "cache.used": 25600, "cache.total": 102400, "dirty": 768,
            "read_hits": 11, "read_misses": 12, "write_hits": 13, "write_misses": 14, "demotions": 15,
            "promotions": 16, "io_mode": "writethrough", "io_mode_code": 1}.items()}
    assert 'broken has the status "Fail"' in found["dmcache.size"].warning
    (machine.root / "status").unlink()
    assert str(machine.root / "status") in daemon.fetch("dmcache.size", status=None).error


# The 300 long names do not fit the first reply to the ioctl that lists devices.
GUEST = """
for module in crc32c_generic 'brd rd_nr=3 rd_size=65536' dm-cache dm-cache-smq; do modprobe $module; done
for i in $(seq 300); do printf 'x%0100d,,,rw,0 8 error;' $i; done | dmsetup create --concise --noudevsync
dmsetup create fast --noudevsync --table '0 131072 cache /dev/ram0 /dev/ram1 /dev/ram2 128 1 writeback smq 0'
dmsetup mknodes fast
for i in 1 2 3 4 5 6 7 8; do
    dd if=/dev/zero of=/dev/mapper/fast bs=64k count=32 oflag=direct 2>/dev/null
    dd if=/dev/mapper/fast of=/dev/null bs=64k count=32 iflag=direct 2>/dev/null
done
dmsetup suspend --noudevsync fast
dmsetup status >/tmp/status
echo 'agents: {os: {dm_status_file: /tmp/status}}' >/tmp/saved.yaml
pminfo -L -f --format json dmcache disk.dm.write
echo ---
pminfo --local=/tmp/saved.yaml -f --format json dmcache
echo ---
setpriv --bounding-set=-sys_admin pminfo -L -f dmcache.size || true
echo ---
mkdir -p /etc; echo nobody:x:65534:65534::/:/bin/false >/etc/passwd; chmod 1777 /tmp
echo '{listen: [unix:/tmp/socket], user: nobody, agents: {os: {metrics: [dmcache], isolate: true, user: nobody,
    capabilities: [CAP_SYS_ADMIN, CAP_DAC_OVERRIDE], timeout: 1m}}}' >/tmp/daemon.yaml
metricd -c /tmp/daemon.yaml 2>/tmp/log &
until grep -q ready /tmp/log; do kill -0 $!; sleep 1; done
pminfo -h unix:/tmp/socket -f --format json dmcache
"""


@pytest.mark.qemu
def test_a_real_cache_device(folder):
    programs = [Path(program("pminfo")), Path(program("metricd")), BUILD / "lib/metricd/agents/os.so",
                Path("/sbin/dmsetup"), Path(shutil.which("setpriv"))]
    modules = "brd dm-mod dm-bufio dm-bio-prison dm-persistent-data dm-cache dm-cache-smq libcrc32c crc32c_generic"
    script = GUEST.replace("setpriv", str(programs[-1]))  # not busybox's
    by_ioctl, by_dmsetup, unprivileged, by_daemon = qemu.boot(folder, script, programs, modules.split()).split("---\n")
    asked, saved, served = ({line["name"]: {entry["instance"]: entry["value"] for entry in line["values"]}
                             for line in json_lines(text)} for text in (by_ioctl, by_dmsetup, by_daemon))

    assert asked.pop("disk.dm.write")["fast"] == 256
    assert asked == saved == served
    cache = {name.removeprefix("dmcache."): values["fast"] for name, values in asked.items()}
    assert (cache["size"], cache["cache.total"], cache["cache.block_size"]) == (65536, 65536, 65536)
    assert (cache["metadata.total"], cache["metadata.block_size"], cache["io_mode"]) == (65536, 4096, "writeback")
    assert cache["read_hits"] + cache["read_misses"] == 256
    # A write that fills a block as it is promoted counts as neither hit nor miss.
    assert 256 - cache["promotions"] <= cache["write_hits"] + cache["write_misses"] <= 256
    assert cache["read_hits"] > 0 and cache["cache.used"] == cache["promotions"] * 64 > 0
    assert "CAP_SYS_ADMIN" in unprivileged

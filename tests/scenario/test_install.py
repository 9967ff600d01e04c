"""The product as it is installed, by plain CMake and from its packages, once its source tree is gone."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rig import qemu
from rig.packages import Overlay, build_both, call, files_of
from rig.peer import peer_path
from rig.programs import ROOT, environment, json_lines, wait_for

NAMES = "metricd-pcp-names"


@pytest.fixture(scope="session")
def built(tmp_path_factory, worker_id):
    """One build for all the workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "installed"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            folder.mkdir()
            build_both(folder)
            (folder / "done").touch()
    assert (folder / "done").exists(), "the build failed in another test"
    return folder


@pytest.fixture
def packages(built):
    return {path.name.split("_")[0]: path for path in (built / "packages").glob("*.deb")}


@pytest.fixture
def system(as_root, built, folder):
    overlay = Overlay(folder, built / "packages")
    if not overlay.works:
        pytest.skip("needs namespaces and overlayfs")
    if overlay.run("getent passwd metricd || true"):
        overlay.run("dpkg --purge $(dpkg-query -W -f '${Package} ' '*metric[d-]*'); rm -rf /var/log/metricd")
    yield overlay
    overlay.stop()


def start(system, name):
    """Runs a unit's command as its user."""
    unit = dict(re.findall(r"^(\w+)=(.*)", system.run(f"cat /lib/systemd/system/{name}.service"), re.M))
    return int(system.run(f"{unit['ExecStart']} >/tmp/{name}.log 2>&1 & echo $!", user=unit.get("User", "root")))


def test_plain_cmake_installs_a_product_that_needs_no_source_tree(built, folder):
    programs, socket = built / "prefix/bin", folder / "socket"
    (folder / "config").write_text(f"listen: [unix:{socket}]\nagents: {{os: {{}}, runtime-vm: {{}}, db-txn: {{}}}}\n")

    def metric(*arguments):
        return call(programs / "metric", *arguments, cwd=folder, METRICD_SOCKET=str(socket))

    with subprocess.Popen([programs / "metricd", "-c", folder / "config"], stderr=subprocess.PIPE, text=True,
                          env=environment()) as daemon:
        try:
            assert any(line.startswith("metricd: ready") for line in daemon.stderr)
            assert re.findall(r"(\S+): running", metric()) == ["metricd", "os", "runtime-vm", "db-txn"]
            metric("pmlogger", "-t", "0.1", "-s", 5, "history", "kernel.all", "mem", "swap", "hinv")
        finally:
            daemon.terminate()
    recorded = json_lines(metric("pminfo", "-a", "history", "-f", "--format", "json", "hinv.ncpu"))
    assert recorded[0]["values"][0]["value"] == os.cpu_count()
    assert "free" in metric("pmrep", "-a", "history", "-t", "0.1", "-5", ":vmstat")
    metric("pmie", "--syntax", built / "prefix/share/metricd/rules")
    assert (built / "prefix/share/man/man1/pminfo.1").exists() and not (built / "prefix/etc").exists()


def test_the_base_package_alone_records_as_its_own_user(system):
    system.run("dpkg -i metricd_*.deb")
    daemon = start(system, "metricd")
    wait_for(lambda: "metricd: ready" in system.run("cat /tmp/metricd.log"), "the daemon")
    start(system, "metricd-logger")
    start(system, "metricd-rules")
    wait_for(lambda: re.search(r"pmlogger: /var/log/metricd, pid \d+, last wrote.*pmie: ", system.run("metric"), re.S))
    wait_for(lambda: "value" in system.run("metric pminfo -a /var/log/metricd -f kernel.all.load || true"))
    assert "denied" not in system.run("cat /tmp/metricd*.log")
    system.run("ls /var/log/metricd", user="nobody", status=2)

    # The launcher is root, in order to start the one agent that has any privilege.
    assert system.run(f"ps -o user= {daemon}") == "metricd\n"
    privileges = system.run("""for pid in $(pgrep '^(metricd|md-.*|pmlogger|pmie)$'); do
        echo $(ps -o comm=,ruser=,euser= $pid) $(sed -n 's/^CapPrm:.0*/0x/p' /proc/$pid/status); done""")
    assert {line for line in privileges.splitlines() if not line.endswith(" metricd metricd 0x")} == {
        "md-os-private metricd metricd 0x80004"}  # sys_ptrace and dac_read_search
    assert {"metricd", "pmlogger", "pmie"} <= set(privileges.split())
    wait_for(lambda: "inst [1 " in system.run("metric pminfo -f proc.io.rchar || true"))
    own = system.run("metric pminfo -f proc.io.rchar", user="nobody")
    assert "pminfo" in own and "inst [1 " not in own

    for name in system.run("ls /usr/libexec/metricd | grep pm").split():
        assert system.run(f"metric {name} --version").startswith(f"{name} version")
    assert "peak" in system.run("cd /tmp; metric pmtap -- sleep 0.2", user="nobody")
    assert "pmproxy is not installed" in system.run("metric pmproxy", status=1)


def test_removal_keeps_archives(system):
    system.run("dpkg -i *.deb; /usr/bin/python3 -c 'import metricd.monitor'")
    system.run("metric pmlogger -L -s 1 /var/log/metricd hinv")
    everything = "$(ls | sed 's/_.*//')"
    before = system.run("sha256sum /var/log/metricd/*")
    system.run(f"dpkg --remove {everything}; test ! -e /usr/libexec/metricd; test -e /etc/metricd/metricd.yaml")
    assert "keeping the archives" in system.run(f"dpkg --purge {everything}")
    assert system.run("find /etc /lib/systemd/ /usr/share/man /usr/bin /usr/lib/*/ -maxdepth 3 -name '*metricd*'") == ""
    assert system.run("sha256sum /var/log/metricd/*") == before


def test_the_names_package_puts_the_programs_on_path(system):
    system.run(f"dpkg -i metricd_*.deb {NAMES}_*.deb")
    assert f"value {os.cpu_count()}" in system.run("pminfo -L -f hinv.ncpu")
    assert "in the package metricd-push, which is not installed" in system.run("pmpush", status=1)
    assert "pmpush version" in system.run("dpkg -i metricd-push_*.deb; pmpush --version")


def test_an_agent_builds_against_the_dev_package(system):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs/agents.md").read_text(), re.S).group(1)
    system.run(f"dpkg -i *.deb; cat >/tmp/mine.c <<'END'\n{source}END")
    assert "value" in system.run("""cd /tmp; cc -shared -fPIC -o mine.so mine.c $(pkg-config --cflags --libs metricd)
        echo 'agents: {mine: {path: mine.so}}' >mine.yaml; metric pminfo --local=mine.yaml -f mine""")


def test_python_publishes_to_the_packaged_daemon(system):
    system.run("dpkg -i *.deb; rm -rf /run/metricd")
    start(system, "metricd")
    wait_for(lambda: "metricd: ready" in system.run("cat /tmp/metricd.log"), "the daemon")
    system.run('''/usr/bin/python3 -c 'if True:
        import time, metricd.mmv
        shop = metricd.mmv.Metrics("shop")
        shop.counter("orders").add(7)
        time.sleep(600)' >/tmp/application.log 2>&1 &''', user="nobody")
    wait_for(lambda: "value 7" in system.run("cat /tmp/application.log; metric pminfo -f mmv.shop.orders || true"))


def test_charts_are_drawn_from_an_archive(system):
    system.run("dpkg -i *.deb; cd /tmp; pmlogger -L -t 0.1 -s 5 history kernel; pmchart -a history -c cpu -o cpu.svg")
    assert "<path" in system.run("cat /tmp/cpu.svg")


def test_every_packaged_program_runs_and_every_agent_loads(system):
    system.run("dpkg -i *.deb")
    for name in system.run("ls /usr/libexec/metricd | grep pm").split():
        assert system.run(f"{name} --version") == system.run(f"metric {name} --version")
    assert "not found" not in system.run("ldd /usr/lib/*/metricd/{agents,modules}/*.so")
    system.run("""for agent in /usr/lib/*/metricd/agents/*.so; do echo "  $(basename $agent .so): {}"; done |
        sed '1i agents:' >/tmp/all.yaml
        echo 'listen: [unix:socket]' >>/tmp/all.yaml; metricd --check -c /tmp/all.yaml""")


def test_the_units_are_sound_and_hardened(system):
    system.run("dpkg -i *.deb")
    units = system.run("ls /lib/systemd/system/metricd*.service").split()
    assert len(units) == 5 and system.run(f"systemd-analyze verify --man=no {' '.join(units)}") == ""
    for unit in units:
        # Exposure is out of 100, and about 95 with no hardening.
        system.run(f"systemd-analyze security --offline=yes --threshold={45 if 'metricd.s' in unit else 20} {unit}")
        system.run(f"test -L /etc/systemd/system/multi-user.target.wants/{Path(unit).name}")


def test_the_base_package_is_lean(packages):
    needs = set(re.findall(r"(?:^|, )([^ ,\n]+)", call("dpkg-deb", "--field", packages["metricd"], "Depends")))
    assert needs == {"passwd", "libc6", "libcap2", "libjson-c5", "liblzma5", "libncursesw6", "libpcre2-8-0", "libssl3",
                     "libprotobuf-c1", "libtinfo6", "libuv1", "libyaml-0-2", "libzstd1"}
    on_path = {name for name in files_of(packages["metricd"]) if "/bin/" in name}
    assert on_path == {"/usr/bin/metric", "/usr/bin/metricd"}


def test_every_program_has_a_man_page(packages):
    for package in packages.values():
        files = files_of(package)
        pages = {Path(name).name.rsplit(".", 2)[0] for name in files if re.match("/usr/share/man/man[18]", name)}
        programs = {Path(name).name for name in files if re.match("/usr/(bin|libexec)/", name)}
        assert [name for name in programs if not {name, f"metric-{name}"} & pages] == []


def test_only_the_names_package_shares_files_with_pcp(shared, packages):
    pcp = Path(peer_path("pminfo")).parents[2]
    assert {name for name, package in packages.items()
            if any(os.path.lexists(f"{pcp}{file}") for file in files_of(package))} == {NAMES}
    assert call("dpkg-deb", "--field", packages[NAMES], "Conflicts") == "pcp, pcp-gui\n"


def test_a_file_that_belongs_to_no_package_is_an_error(folder):
    for name in ("usr/libexec/metricd/pminfo", "usr/libexec/metricd/pmnew", "usr/lib/any/metricd/agents/new.so"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    said = call(sys.executable, "place.py", "contents", folder, folder / "out", "any", "metricd", "metricd-push",
                status=1, cwd=ROOT / "conf/debian")
    assert re.findall(r"(\S+) belongs to no package", said) == ["usr/lib/any/metricd/agents/new.so",
                                                                "usr/libexec/metricd/pmnew"]
    assert "metricd-push would be empty" in said and not (folder / "out").exists()


@pytest.mark.qemu
def test_a_new_debian_runs_the_packages_under_systemd(as_root, folder):
    clean, root = qemu.UNPACKED / "debian", folder / "root"
    if not (clean / "done").exists():
        shutil.rmtree(clean, ignore_errors=True)
        call("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", clean)
        (clean / "done").touch()
    call("cp", "-a", clean, root)
    call(ROOT / "conf/debian/build.sh", ROOT / "build/package", root / "packages")
    shutil.copytree(ROOT / "tests/packages", root / "checks")
    call("unshare", "--mount", "--pid", "--fork", f"--root={root}", "--mount-proc", "/checks/prepare.sh")
    call("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "2G")
    shutil.rmtree(root)

    modules = """virtio virtio_ring virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk crc32c_generic
        libcrc32c crc16 mbcache jbd2 ext4 brd dm-mod dm-bufio dm-bio-prison dm-persistent-data dm-cache dm-cache-smq
        inet_diag tcp_diag""".split()
    assert "all checks passed" in qemu.boot(folder, f"modprobe -a {' '.join(modules)}", [], modules, folder / "disk")

"""metricd's configuration, addresses and reloading."""

import os
import re
import signal
import socket
import subprocess

import pytest

from rig.programs import BUILD, environment, free_port, program, run, wait_for

LISTEN = "listen: [unix:socket]\n"


@pytest.mark.parametrize("text, message", [
    (LISTEN + "agnets: {}", ':2: unknown key "agnets"; did you mean "agents"?'),
    (LISTEN + "agents:\n  so: {}", ':3: unknown agent "so"; did you mean "os"?'),
    (LISTEN + "agents:\n  os:\n    roto: /", ':4: unknown key "roto"; did you mean "root"?'),
    (LISTEN + "agents:\n  os:\n    isolated: true", ':4: unknown key "isolated"; did you mean "isolate"?'),
    (LISTEN + "agents:\n  os:\n    timeout: soon", ':4: timeout: "soon" is not an interval'),
    (LISTEN + "agents:\n  os:\n    timeout: 1h", ":4: timeout: 1h is above the limit of 5m"),
    (LISTEN + "agents:\n  os:\n    isolate: maybe", ':4: isolate: "maybe" is neither true nor false'),
    (LISTEN + "agents:\n  os: {user: nobody, isolate: false}", ':3: "user" and "capabilities" need "isolate: true"'),
    (LISTEN + "agents:\n  os: {capabilities: [fly]}", ':3: unknown capability "fly"'),
    (LISTEN + "agents: [os]", ':2: agents: needs entries of the form "name: value"'),
    (LISTEN + "agents:\n\tos: {}", ":3: YAML is indented with spaces, and this line has a tab"),
    (LISTEN + "user: no-such-user", ':2: there is no user "no-such-user"'),
    (LISTEN + LISTEN, ':2: "listen" was already given on line 1'),
    (LISTEN + "allow: [10.0.0.0/33]", ':2: allow: "10.0.0.0/33" is not an address or a network'),
    (LISTEN + "include: nowhere", "nowhere: No such file or directory"),
    (LISTEN + "allow: " + "[" * 100, ":2: nested deeper than the limit of 32"),
    ("listen: [0.0.0.0:44421]", ':1: listen: 0.0.0.0:44421 is beyond loopback, so "allow" must say who may read'),
    ('listen: ["[::]:44421"]', "is beyond loopback"),
    ("listen: [127.0.0.1:70000]", 'the port "70000" is not from 1 to 65535'),
    ("listen: [unix:" + "x" * 200 + "]", "a socket's path has at most 107 bytes"),
    ("", ":1: no client could connect"),
])
def test_a_wrong_configuration_is_named_with_its_line(folder, text, message):
    (folder / "c.yaml").write_text(text)
    stderr = run("metricd", "--check", "-c", folder / "c.yaml", status=1).stderr
    assert stderr.startswith(f"metricd: {folder}/c.yaml:") and message in stderr and stderr.count("\n") == 1


def test_an_alias_bomb_is_refused(folder):
    lines = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 60))]
    (folder / "c.yaml").write_text("\n".join(lines))
    assert "past the limit of 100000 values" in run("metricd", "--check", "-c", folder / "c.yaml", status=1).stderr


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.encode("utf-8-sig"),
    lambda text: ("---\n" + text.rstrip()).encode(),
], ids=["crlf", "byte_order_mark", "no_last_newline"])
def test_files_as_people_save_them_and_relative_paths(folder, machine, save):
    machine.put("proc/meminfo", "MemTotal: 1234 kB\n")
    (folder / "conf.d").mkdir()
    (folder / "c.yaml").write_bytes(save("hostname: blåbär\nlabels:\n  rack: 7\ninclude: conf.d\n"))
    (folder / "conf.d/os.yaml").write_bytes(save("agents:\n  os:\n    root: ../machine\n"))
    (folder / "conf.d/os.yaml.bak").write_text("{{{")
    stdout = run("pminfo", f"--local={folder}/c.yaml", "-fl", "mem.physmem").stdout
    assert "value 1234\n" in stdout and '"hostname":"blåbär"' in stdout and '"rack":"7"' in stdout


def test_another_encoding_is_refused(folder):
    (folder / "c.yaml").write_bytes(LISTEN.encode("utf-16"))
    assert "c.yaml:1: not UTF-8 text (byte 0xff)" in run("metricd", "--check", "-c", folder / "c.yaml", status=1).stderr


def test_check_touches_nothing(folder, puppet):
    (folder / "c.yaml").write_text(f"{LISTEN}agents:\n  p: {{path: puppet/puppet.so, folder: puppet}}")
    puppet.hang("open")
    assert run("metricd", "--check", "-c", folder / "c.yaml").stdout == f"{folder}/c.yaml is good\n"
    assert not (folder / "socket").exists()


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        return True
    except OSError:
        return False


def test_every_form_of_host_reaches_it(start_daemon, folder):
    if not has_ipv6():
        pytest.skip("needs a kernel with IPv6")
    four, six, closed = free_port(), free_port(), free_port()
    daemon = start_daemon(config={"listen": [f"unix:{folder}/s", f"127.0.0.1:{four}", f"[::1]:{six}"]})
    for host in (f"127.0.0.1:{four}", f"[::1]:{six}", f"localhost:{six}", f"LOCALHOST:{four}",
                 f"pcp://127.0.0.1:{four}", f"127.0.0.1:{closed},{four}", f"unix://{folder}/s", "unix:", "local:"):
        done = run("pmprobe", "-v", "-h", host, "metricd.pid", env={"METRICD_SOCKET": f"{folder}/s"})
        assert done.stdout == f"metricd.pid 1 {daemon.pid}\n"
    assert str(daemon.pid) in run("pmval", "-s1", f"[::1]:{six}:metricd.pid").stdout


def test_tcp_clients_get_public_metrics_and_cannot_store(start_daemon, puppet, connect):
    puppet.list_items({"seen": (1, os.geteuid(), 0), "hidden": (2, os.geteuid(), 1)})
    port = free_port()
    start_daemon(config={"listen": [f"127.0.0.1:{port}"]}, p=puppet.config())
    client = connect(("127.0.0.1", port))
    client.prepare("p.item.level", "p.item.secret", "p.admin")
    assert client.fetch() == {"p.item.level": {b"seen": 1}, "p.item.secret": {}, "p.admin": -12387}
    assert "storing needs root" in run("pmstore", "-h", f"127.0.0.1:{port}", "p.control.setting", 1, status=1).stderr


def test_allow_says_who_may_read_from_beyond_loopback(as_root, start_daemon, watch):
    addresses = "10.1.2.3 10.1.4.3 fd00::1 fd01::1"
    setup = f'ip link set lo up; for a in {addresses}; do ip address add $a dev lo; done; exec "$@"'
    daemon = start_daemon(config={"listen": ["0.0.0.0:5000", "[::]:5000"], "allow": ["10.1.2.0/23", "fd00::/16"]},
                          options={"prefix": ("unshare", "-n", "sh", "-ec", setup, "sh")})
    inside = ["nsenter", "-n", "-t", str(daemon.pid)]

    def ask(host):
        return subprocess.run([*inside, program("pminfo"), "-h", f"{host}:5000"], capture_output=True, text=True,
                              env=environment()).stderr

    assert ask("10.1.2.3") == ask("[fd00::1]") == ask("127.0.0.1") == ""
    assert '"allow" list does not have 10.1.4.3' in ask("10.1.4.3") and "does not have [fd01::1]" in ask("[fd01::1]")

    watcher = watch("/usr/bin/env", *inside, program("pmval"), "-t", "0.1", "10.1.2.3:5000:metricd.pid")
    watcher.until(lambda line: line.strip() == str(daemon.pid))
    daemon.config["allow"] = ["10.1.4.3"]
    assert daemon.reload()
    watcher.until(lambda line: "does not have 10.1.2.3" in line)


def test_a_reload_widens_and_narrows_the_address_of_one_port(as_root, start_daemon):
    setup = 'ip link set lo up; ip address add 10.1.2.3 dev lo; exec "$@"'
    daemon = start_daemon(config={"listen": ["127.0.0.1:5000"], "allow": ["10.1.2.3"]},
                          options={"prefix": ("unshare", "-n", "sh", "-ec", setup, "sh")})

    def reached():
        pminfo = ("nsenter", "-n", "-t", daemon.pid, program("pminfo"), "-h")
        return [host for host in ("127.0.0.1", "10.1.2.3")
                if run("/usr/bin/env", *pminfo, f"{host}:5000", status=None).returncode == 0]

    daemon.config["listen"] = ["0.0.0.0:5000", "10.9.9.9:5001"]  # the second is no address of this machine
    assert not daemon.reload() and reached() == ["127.0.0.1"]
    daemon.config["listen"] = ["0.0.0.0:5000"]
    assert daemon.reload() and reached() == ["127.0.0.1", "10.1.2.3"]
    daemon.config["listen"] = ["10.1.2.3:5000"]
    assert daemon.reload() and reached() == ["10.1.2.3"]


def test_a_stale_socket_is_reclaimed_but_never_a_live_one(start_daemon):
    daemon = start_daemon()
    for state in (signal.SIGSTOP, signal.SIGCONT):
        daemon.process.send_signal(state)
        assert "in use by another daemon" in run("metricd", "-c", daemon.config_file, status=1).stderr
    assert daemon.fetch("metricd.pid").value == daemon.pid
    daemon.kill()
    assert daemon.socket.exists()
    daemon.start()
    assert daemon.fetch("metricd.pid").value == daemon.pid
    daemon.stop()
    assert not daemon.socket.exists()
    daemon.socket.write_text("precious")
    assert "not a socket" in run("metricd", "-c", daemon.config_file, status=1).stderr
    assert daemon.socket.read_text() == "precious"


def test_a_reload_keeps_clients_and_unchanged_agents(start_daemon, puppet, isolate, connect):
    daemon = start_daemon(kept=puppet.config(isolate=isolate), changed=puppet.config(isolate=isolate),
                          gone=puppet.config(isolate=isolate))
    client = connect(daemon)
    client.prepare("kept.reads", "changed.reads", "gone.reads", "added.reads")
    assert list(client.fetch().values()) == [{None: 1}, {None: 1}, {None: 1}, -12357]

    port = free_port()
    daemon.config["listen"] = [f"127.0.0.1:{port}"]
    daemon.config["agents"] = {"kept": puppet.config(isolate=isolate), "changed": puppet.config(isolate=not isolate),
                               "added": puppet.config(isolate=isolate)}
    assert daemon.reload()
    assert list(client.fetch().values()) == [{None: 2}, {None: 1}, -12357, {None: 1}]
    assert connect(("127.0.0.1", port)).value("metricd.config.reloads") == 1 and not daemon.socket.exists()
    wait_for(lambda: "agent gone: closed" in daemon.log)


def test_a_bad_file_keeps_the_old_configuration(start_daemon, puppet, connect):
    daemon = start_daemon(p=puppet.config(isolate=True))
    client = connect(daemon)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        texts = ["agents: [", f"listen: [{daemon.host}]\nagents: {{os: {{rot: /}}}}",
                 f"listen: [unix:other, 127.0.0.1:{taken.getsockname()[1]}]"]
        for text in texts:
            assert not daemon.reload(text)
    assert client.value("metricd.config.failures") == 3 and not daemon.socket.with_name("other").exists()
    os.kill(client.value("metricd.agent.pid")[b"p"], signal.SIGKILL)
    wait_for(lambda: client.value("metricd.agent.restarts")[b"p"] and daemon.fetch("p.reads").values)


def test_a_reload_frees_clients_from_a_stuck_agent(start_daemon, puppet, isolate, connect):
    daemon = start_daemon(p=puppet.config(isolate=isolate, timeout="5m"))
    client = connect(daemon)
    metrics = client.prepare("p.reads")
    puppet.hang()
    client.send(fetch={"set": 1})
    daemon.config["agents"] = {}
    assert daemon.reload()
    assert metrics.read(client.receive().sample) == {"p.reads": -12386}
    puppet.release()
    wait_for(lambda: "agent p: closed" in daemon.log)


def test_nothing_looks_for_libraries_in_the_current_folder():
    files = [*(BUILD / "bin").iterdir(), *(BUILD / "lib/metricd").rglob("*.so")]
    listing = subprocess.run(["readelf", "-d", *files], check=True, capture_output=True, text=True).stdout
    folders = [folder for path in re.findall(r"r(?:un)?path: \[(.*)]", listing) for folder in path.split(":")]
    assert folders and all(folder.startswith("$ORIGIN/") for folder in folders)


@pytest.mark.parametrize("name", ["metricd", "pminfo"])
def test_the_core_loads_no_heavy_library(name):
    loaded = subprocess.run(["ldd", program(name)], check=True, capture_output=True, text=True).stdout
    assert "libmetric" in loaded
    heavy = ("cairo", "curl", "libpq", "bpf", "ssl", "zstd", "lzma", "pcre")
    assert [library for library in heavy if library in loaded] == []


@pytest.mark.parametrize("abstract", [False, True])
def test_it_tells_a_service_manager_when_it_is_ready(start_daemon, folder, abstract):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" * abstract + f"{folder}/notify")
        manager.settimeout(60)
        start_daemon(os={}, options={"env": environment(NOTIFY_SOCKET="@" * abstract + f"{folder}/notify")})
        assert manager.recv(100) == b"READY=1"

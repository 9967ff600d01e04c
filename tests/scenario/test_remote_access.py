"""TLS, tokens, certificates, access rules, and each client's share of the limits."""

import json
import os
import socket
import ssl
import subprocess

import pytest

from rig.certificates import Authority
from rig.daemon import fetch_all
from rig.programs import environment, free_port, program, run, wait_for

TOKEN, OTHER_TOKEN = "0123456789abcdef-first", "0123456789abcdef-second"
DENIED = -12387


@pytest.fixture
def authority(folder):
    return Authority(folder / "authority")


@pytest.fixture
def secure(start_daemon, authority, folder, puppet):
    """secure(access=...) starts a daemon with TLS, whose `remote` holds a client's options."""
    (folder / "token").write_text(f"{TOKEN}\n")
    (folder / "other").write_bytes(f"\ufeff{OTHER_TOKEN}\r\n".encode())

    def start(name="localhost", days=2, tls=None, scheme="", **config):
        certificate, key = authority.issue(name, days=days)
        port = free_port()
        daemon = start_daemon(p=puppet.config(), os={}, config={
            "listen": [f"unix:{folder}/s", f"{scheme}127.0.0.1:{port}"],
            "tls": {"cert_file": certificate, "key_file": key, **(tls or {})}, **config})
        daemon.port, daemon.socket, daemon.host = port, folder / "s", f"unix:{folder}/s"
        daemon.remote = ["-h", f"tls://localhost:{port}", "--ca-file", authority.file]
        return daemon

    return start


def refusal(*options, **more):
    done = run("pminfo", "-f", *options, "metricd.pid", status=1, **more)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    return done.stderr


def pid_seen(*options, **more):
    return fetch_all(*options, "metricd.pid", **more)["metricd.pid"].value


def test_everything_reads_the_same_over_tls(secure, authority, puppet):
    puppet.list_items({f"item {n} {'x' * 200}": (n, 0, 0) for n in range(3000)})
    daemon = secure()
    assert fetch_all(*daemon.remote, "p.item.level") == daemon.fetch_all("p.item.level")
    assert len(daemon.fetch("p.item.level").values) == 3000
    assert pid_seen("-h", f"tls://localhost:{daemon.port}", env={"METRICD_CA_FILE": str(authority.file)}) == daemon.pid
    assert pid_seen("-h", f"pcps://localhost:{daemon.port}", env={"SSL_CERT_FILE": str(authority.file)}) == daemon.pid
    assert pid_seen("-h", f"127.0.0.1:{daemon.port}") == daemon.pid


def test_the_daemons_certificate_is_verified(secure, authority):
    daemon = secure("db1.example.org")
    host = ["-h", f"tls://localhost:{daemon.port}"]
    assert 'certificate is not for the host name "localhost"' in refusal(*daemon.remote)
    assert 'not for the host name "127.0.0.1"' in refusal("-h", f"tls://127.0.0.1:{daemon.port}", *daemon.remote[2:])
    assert "not trusted: unable to get local issuer certificate; name its authority with --ca-file" in refusal(*host)
    assert pid_seen(*host, "--no-verify") == daemon.pid

    certificate, key = authority.issue("localhost", days=-1)
    daemon.config["tls"] = {"cert_file": certificate, "key_file": key}
    assert daemon.reload() and "certificate has expired" in refusal(*daemon.remote)
    authority.issue("localhost", "127.0.0.1")
    assert daemon.reload() and pid_seen("-h", f"tls://127.0.0.1:{daemon.port}", *daemon.remote[2:]) == daemon.pid


def test_each_side_says_when_the_other_is_wrong_about_tls(secure, start_daemon):
    port = free_port()
    start_daemon(config={"listen": [f"127.0.0.1:{port}"]})
    assert 'its configuration has no "tls" key' in refusal("-h", f"tls://127.0.0.1:{port}")
    assert "needs TLS: connect to it as tls://HOST" in refusal("-h", f"127.0.0.1:{secure(scheme='tls://').port}")


def test_a_server_that_answers_in_plain_never_gets_the_token(folder, watch):
    (folder / "token").write_text(TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = watch("pminfo", "-h", f"tls://127.0.0.1:{server.getsockname()[1]}", "--token-file", folder / "token")
        with server.accept()[0] as peer:
            heard = peer.recv(65536)
            peer.sendall(bytes.fromhex("00000006" "08011a020801"))  # a Welcome
            while more := peer.recv(65536):
                heard += more
    assert client.process.wait(60) == 1 and TOKEN.encode() not in heard
    wait_for(lambda: "it does not speak TLS" in client.stderr)


def test_tokens_say_who_may_read_and_store_what(secure, folder, puppet):
    puppet.list_items({"seen": (1, 4242, 0), "hidden": (2, 4242, 1)})
    daemon = secure(access=[{"token_file": folder / "token", "read": ["metricd.pid", "p.item", "kernel.*.load"]},
                            {"token_file": folder / "other", "read": "*", "read_all": "p.item.level",
                             "store": "p.control"}])
    first, second = ([*daemon.remote, "--token-file", folder / name] for name in ("token", "other"))
    (folder / "wrong").write_text(TOKEN[:-1])
    assert "wrong token" in refusal(*daemon.remote, "--token-file", folder / "wrong")
    assert "refused a client from 127.0.0.1:" in daemon.log and TOKEN[:-1] not in daemon.log
    assert "it may need tls://, with --token-file" in refusal(*daemon.remote)
    assert "none of the daemon's access rules" in refusal("-h", f"127.0.0.1:{daemon.port}", *first[2:])
    assert daemon.fetch("metricd.clients.refused").value == 3

    names = run("pminfo", *first).stdout.split()
    assert {"kernel.all.load", "metricd.pid", "p.item.level"} <= set(names)
    assert [name for name in names if not name.startswith("p.item.")] == ["kernel.all.load", "metricd.pid"]
    for outside in ("mem.physmem", "disk"):
        [metric] = fetch_all(*first, outside, status=None).values()
        assert "access rules do not let this client read it" in metric.error and metric.values == {}
    assert fetch_all(*first, "p.item.level")["p.item.level"].values == {"seen": 1}

    seen = fetch_all(*second, "p.item.secret", "p.item.level", "p.admin", status=None)
    assert seen["p.item.level"].values == {"seen": 1, "hidden": 2}
    assert seen["p.item.secret"].values == {} and "only for root" in seen["p.admin"].error
    run("pmstore", *second, "p.control.setting", 7)
    assert daemon.fetch("p.control.setting").value == 7
    assert "storing needs" in run("pmstore", *second, "metricd.control.note", "x", status=1).stderr


def test_storing_is_refused_on_the_wire_too(secure, folder, authority, connect):
    daemon = secure(access=[{"token_file": folder / "token", "read": "*", "read_all": "*"}, {"read": "kernel"}])
    client = connect(("127.0.0.1", daemon.port), greet=False)
    client.socket = ssl.create_default_context(cafile=authority.file).wrap_socket(client.socket,
                                                                                  server_hostname="localhost")
    assert client.ask(hello={"version": 1, "token": TOKEN}).welcome.pid == daemon.pid
    assert client.ask(store={"name": "p.control.setting", "value": b"7"}).error.code == DENIED

    plain = connect(("127.0.0.1", daemon.port), greet=False)
    plain.send(hello={"version": 1, "token": TOKEN})
    plain.send(prepare={"set": 1, "selectors": [{"name": "p.admin"}]})
    assert "only taken over TLS" in plain.receive().error.text and plain.receive() is None
    anyone = connect(("127.0.0.1", daemon.port))
    assert anyone.value("metricd.pid") == DENIED and len(anyone.value("kernel.all.load")) == 3


def test_client_certificates(secure, authority, folder):
    daemon = secure(tls={"client_ca_file": authority.file},
                    access=[{"certificate": ".ops.example.org", "read": "*"}, {"certificate": "*", "read": "hinv"},
                            {"certificate": "both", "token_file": folder / "token", "read": "*"}])

    def showing(issuer, name, **options):
        certificate, key = issuer.issue(name, **options)
        return [*daemon.remote, "--cert-file", certificate, "--key-file", key]

    def may_read(options):
        return {name for name, metric in fetch_all(*options, "metricd.pid", "hinv.ncpu", status=None).items()
                if metric.values}

    assert may_read(showing(authority, "ann.ops.example.org")) == {"metricd.pid", "hinv.ncpu"}
    assert may_read(showing(authority, "ann.notops.example.org")) == {"hinv.ncpu"}
    assert may_read(showing(authority, "both")) == {"hinv.ncpu"}
    assert may_read([*showing(authority, "both"), "--token-file", folder / "token"]) == {"metricd.pid", "hinv.ncpu"}
    assert "none of the daemon's access rules" in refusal(*daemon.remote)
    assert "client's certificate: certificate has expired" in refusal(*showing(authority, "old", days=-1))
    stranger = showing(Authority(folder / "stranger"), "eve.ops.example.org")
    assert "does not trust the client's certificate" in refusal(*stranger)


def test_a_reload_takes_away_a_token_and_a_running_client_picks_up_the_new_one(secure, folder, watch):
    daemon = secure(access=[{"token_file": folder / "token", "read": "*"}])
    (folder / "mine").write_text(TOKEN)
    watcher = watch("pmval", *daemon.remote, "--token-file", folder / "mine", "-t", "0.1", "metricd.pid")
    watcher.until(lambda line: line.strip() == str(daemon.pid))
    assert daemon.reload() and daemon.fetch("metricd.clients.dropped").value == 0

    (folder / "token").write_text(OTHER_TOKEN)
    assert daemon.reload()
    watcher.until(lambda line: "wrong token" in line)
    (folder / "mine").write_text(OTHER_TOKEN)
    watcher.until(lambda line: line.strip() == str(daemon.pid))

    daemon.config["access"][0]["read"] = "hinv"
    assert daemon.reload()
    watcher.until(lambda line: "access rules do not let this client read it" in line)


def test_pmlogger_records_over_tls(secure, folder):
    daemon = secure(access=[{"token_file": folder / "token", "read": "kernel.all"}])
    run("pmlogger", *daemon.remote, "--token-file", folder / "token", "-t", "0.1", "-s", "3", folder / "log")
    names = run("pminfo", "-a", folder / "log").stdout.split()
    assert "kernel.all.load" in names and "mem.physmem" not in names


def test_a_host_that_moves_to_tls_keeps_its_history(secure, authority, folder):
    host = f"localhost:{secure().port}"
    for scheme in "", "tls://":
        (folder / "logger.yaml").write_text(f"hosts: [{scheme}{host}]")
        run("pmlogger", "-c", folder / "logger.yaml", "--ca-file", authority.file, "-s", 1, folder / "log", "hinv.ncpu")
    assert run("pmdumplog", folder / "log" / host, "hinv.ncpu").stdout.count("hinv.ncpu") == 2


def test_beyond_loopback_allow_and_tls_and_from_all_count(as_root, start_daemon, authority):
    setup = 'ip link set lo up; for a in 10.1.2.3 10.1.2.4 10.9.9.9; do ip address add $a dev lo; done; exec "$@"'
    certificate, key = authority.issue("db", "10.1.2.3", "10.1.2.4", "10.9.9.9")
    daemon = start_daemon(options={"prefix": ("unshare", "-n", "sh", "-ec", setup, "sh")}, config={
        "listen": ["0.0.0.0:44421"], "allow": ["10.1.2.0/24"], "tls": {"cert_file": certificate, "key_file": key},
        "access": [{"from": ["10.1.2.3", "127.0.0.0/8"], "read": "*"}]})

    def ask(host):
        return subprocess.run(["nsenter", "-n", "-t", str(daemon.pid), program("pminfo"), "-h", host, "--ca-file",
                               authority.file], capture_output=True, text=True, env=environment()).stderr

    assert ask("tls://10.1.2.3") == ask("127.0.0.1") == ""
    assert '"allow" list does not have 10.9.9.9' in ask("tls://10.9.9.9")
    assert "none of the daemon's access rules" in ask("tls://10.1.2.4")
    assert "needs TLS" in ask("10.1.2.3")
    daemon.config["tls"]["optional"] = True
    assert daemon.reload() and ask("10.1.2.3") == ""


def test_a_rule_for_a_local_user_adds_to_what_it_has(as_root, start_daemon, puppet, folder, connect):
    port = free_port()
    start_daemon(p=puppet.config(), config={"listen": [f"unix:{folder}/s", f"127.0.0.1:{port}"],
                                            "access": [{"user": "nobody", "store": "p.control"}]})

    def connect_as(uid):
        os.seteuid(uid)
        try:
            return connect(folder / "s", greet=False)
        finally:
            os.seteuid(0)

    for uid, code in (65534, 0), (4242, DENIED):
        client = connect_as(uid)
        client.ask(hello={"version": 1})
        assert client.ask(store={"name": "p.control.setting", "value": b"7"}).error.code == code
        assert client.value("p.admin") == DENIED and client.value("p.control.setting") == 7
    assert pid_seen("-h", f"127.0.0.1:{port}")


@pytest.mark.parametrize("config, message", [
    ({"listen": ["tls://127.0.0.1:1"]}, 'tls://127.0.0.1:1 needs the "tls" key'),
    ({"tls": {"cert_file": "none.pem"}}, "none.pem: No such file"),
    ({"tls": {"cert_file": "token"}}, "token is not a usable unencrypted key in PEM"),
    ({"tls": {"cert_file": "authority/a.pem", "key_file": "authority/ca.key"}}, "is not that of the certificate"),
    ({"access": [{"token_file": "token", "read": "*"}]}, 'needs the "tls" key'),
    ({"access": [{"certificate": "a", "read": "*"}]}, 'needs "client_ca_file"'),
    ({"access": [{"from": [], "read": "*"}]}, '"from" is empty'),
    ({"access": [{"token_file": None, "read": "*"}]}, 'token_file: needs a value'),
    ({"access": [{"from": "10.0.0.0/8"}]}, "grants nothing"),
    ({"access": [{"read": "kernel..all"}]}, "not a subtree or a glob"),
    ({"access": [{"raed": "*"}]}, 'did you mean "read"'),
    ({"access": [{"user": "nobody-at-all", "read": "*"}]}, "there is no user"),
    ({"tls": {"cert_file": "authority/a.pem", "key_file": "authority/a.key"},
      "access": [{"token_file": "token", "read": "*"}]}, "under 16 characters"),
])
def test_wrong_keys_are_named_with_their_line(folder, authority, config, message):
    authority.issue("a")
    (folder / "token").write_text("short")
    (folder / "m.yaml").write_text(json.dumps({"listen": ["unix:s"], **config}))
    for check in ["--check"], []:
        complaint = run("metricd", *check, "-c", folder / "m.yaml", status=1).stderr
        assert "m.yaml:1: " in complaint and message in complaint


def test_a_clients_wrong_files_are_named(folder):
    (folder / "two").write_text("two words")
    for option, message in [("--token-file", "must hold one token"), ("--ca-file", "not a usable list of authorities"),
                            ("--key-file", "needs its certificate")]:
        assert message in refusal("-h", "tls://127.0.0.1:1", option, folder / "two")


def test_one_address_cannot_use_up_the_limits_for_the_rest(start_daemon, folder, connect):
    port = free_port()
    start_daemon(os={}, config={"listen": [f"unix:{folder}/s", f"127.0.0.1:{port}"], "max_clients": 20})
    greedy = [connect(("127.0.0.1", port)) for _ in range(10)]
    assert "has 10 connections, which is its share of the 20" in refusal("-h", f"127.0.0.1:{port}")

    def subscribe(client, number, interval, name="metricd.pid"):
        client.prepare(name, number=number)
        return client.ask(subscribe={"set": number, "interval_ns": interval}).error.text

    hour = 3600 * 10**9
    assert {subscribe(greedy[n % 2], n, 24 * hour + n) for n in range(32)} == {""}
    assert "limit of 32 different intervals" in subscribe(greedy[2], 1, 25 * hour)
    assert subscribe(greedy[2], 1, 24 * hour) == ""
    greedy[0].ask(release={"set": 30})
    assert "limit of 500000 metrics a second" in subscribe(greedy[2], 2, 10**6, name="")
    assert subscribe(greedy[2], 2, 25 * hour) == ""

    other = connect(folder / "s")
    assert subscribe(other, 1, 26 * hour) == "" and other.value("metricd.clients.count") == 11


def test_a_client_that_never_says_hello_is_let_go(secure, connect):
    daemon = secure()
    greeted, silent, halfway = connect(daemon), *(connect(("127.0.0.1", daemon.port), greet=False) for _ in range(2))
    halfway.socket.sendall(bytes.fromhex("1603010200"))
    assert "no Hello came within 10 s" in silent.receive().error.text and halfway.receive() is None
    assert greeted.value("metricd.pid") == daemon.pid


def test_noise_after_a_handshake_harms_nobody(secure, authority):
    daemon = secure()
    context = ssl.create_default_context(cafile=authority.file)
    for noise in b"\x17\x03\x03\x00\x20" + bytes(32), b"\xff" * 100, b"\x15\x03\x03\x00\x02\x01\x00":
        with socket.create_connection(("127.0.0.1", daemon.port), timeout=60) as raw, raw.dup() as twin:
            with context.wrap_socket(raw, server_hostname="localhost"):
                twin.sendall(noise)
                while twin.recv(65536):
                    pass
    assert pid_seen(*daemon.remote) == daemon.pid

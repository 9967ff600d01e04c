"""Who gets a process's arguments, and what becomes of the secrets in those and in other strings."""

import json
import subprocess
import sys

import pytest

from rig import rules, stores
from rig.archives import Script
from rig.certificates import Authority
from rig.daemon import fetch_all
from rig.peer import run_peer
from rig.pmtap import tap
from rig.programs import free_port, run, wait_for

TOKEN = "0123456789abcdef-first"
ARGUMENTS = ["--user=alice", "--password=hunter2", "--api-key", "hunter2 hunter2", "postgres://me:hunter2@db/shop",
             "go"]
MASKED = '--user=alice --password=*** --api-key "***" postgres://me:***@db/shop go'


@pytest.fixture
def launch(request):
    """launch(argv) starts a process with just that command line, and gives its pid once it has."""
    def start(argv, **options):
        process = subprocess.Popen(argv, executable="/bin/sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                                   **options)
        request.addfinalizer(lambda: (process.kill(), process.communicate()))
        process.stdin.write(b"echo\n")
        assert process.stdout.readline()
        return process.pid

    return start


@pytest.fixture
def shop(launch):
    return launch(["/opt/shop", "-s", "--", *ARGUMENTS], env={"DB_PASSWORD": "hunter2 hunter2", "LANG": "C"})


@pytest.fixture
def token_file(folder):
    (folder / "token").write_text(TOKEN)
    return folder / "token"


@pytest.fixture
def on_tcp(start_daemon, folder):
    """on_tcp(agents...) starts a daemon that also listens at its `address`."""
    def start(config=None, **agents):
        address = f"127.0.0.1:{free_port()}"
        daemon = start_daemon({"listen": [f"unix:{folder}/s", address], **(config or {})}, **agents)
        daemon.address, daemon.host = address, f"unix:{folder}/s"
        return daemon

    return start


@pytest.fixture
def store():
    server = stores.Receiver()
    yield server
    server.stop()


def of_processes(pids, metric):
    return {name: value for name, value in metric.values.items() if int(name.split()[0]) in pids}


def arguments_of(pid, *source, **options):
    [line] = of_processes([pid], fetch_all(*source, "proc.psinfo.psargs", **options)["proc.psinfo.psargs"]).values()
    return line


def pushed(store, archive, *names):
    run("pmpush", "--once", "--again", "-u", store.url, archive, *names)
    return repr(store.series)


def test_arguments_are_for_local_users(on_tcp, shop, isolate):
    daemon = on_tcp(os={"isolate": isolate})
    assert arguments_of(shop, "-h", daemon.address) == "/opt/shop"
    for source in (["-h", daemon.host], ["-L"]):
        assert arguments_of(shop, *source).startswith("/opt/shop -s -- --user=alice --password=hunter2 ")
    followed = run("pmval", "-h", daemon.address, "-t", "0.05", "-s", "3", f"proc.psinfo.psargs[{shop}]").stdout
    assert followed.count('"/opt/shop"') >= 3 and "alice" not in followed


def test_any_local_user_has_them(as_root, on_tcp, shop):
    assert "hunter2" in arguments_of(shop, "-h", on_tcp(os={}).host, user=61001, group=61001, extra_groups=[])


def test_over_tls_they_need_a_grant(on_tcp, shop, folder, token_file):
    authority = Authority(folder / "authority")
    certificate, key = authority.issue("localhost", "127.0.0.1")
    daemon = on_tcp({"tls": {"cert_file": certificate, "key_file": key},
                     "access": [{"read": "*"}, {"token_file": token_file, "read_all": "proc.psinfo.psargs"}]}, os={})
    remote = ["-h", f"tls://{daemon.address}", "--ca-file", authority.file]
    assert arguments_of(shop, *remote) == "/opt/shop"
    assert "--password=hunter2" in arguments_of(shop, *remote, "--token-file", token_file)


def test_a_title_gives_away_no_arguments(on_tcp, launch):
    titles = ["shop --user alice", "shop\talice", "shop[alice]", "shop,user=alice", "ftp://alice:x@db"]
    pids = [launch([title]) for title in titles] + [launch(["", "-s", "alice"])]
    renamed = subprocess.Popen([sys.executable, "-uc", "import ctypes; ctypes.CDLL(None).prctl(15, b'shop -u alice'); "
                                "print(); input()"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        renamed.stdout.readline()
        found = fetch_all("-h", on_tcp(os={}).address, "proc.psinfo.psargs", "proc.psinfo.cmd", "proc.thread.cmd")
    finally:
        renamed.communicate(b"\n")
    for metric in found.values():
        seen = of_processes([*pids, renamed.pid], metric)
        assert len(seen) == len(pids) + 1 and "alice" not in json.dumps(seen) and "-s" not in json.dumps(seen)


def test_pmproxy_gives_them_only_for_a_token(start_daemon, start_proxy, shop, token_file):
    proxy = start_proxy("-h", start_daemon(os={}).host, "--client-token-file", token_file)
    values, scrape = (f"{route}?metric=proc.psinfo.psargs[{shop}]" for route in ("/api/v1/values", "/metrics"))
    granted = {"Authorization": f"Bearer {TOKEN}"}
    for _ in range(2):  # the second time, what pmproxy keeps between scrapes is in use
        assert proxy.request(values).json["metrics"][0]["values"][0]["value"] == "/opt/shop"
        assert b'value="/opt/shop"' in proxy.request(scrape).body
        assert b"--password=hunter2" in proxy.request(values, **granted).body
        scraped = proxy.request(scrape, **granted).body
        assert b"--user=alice --password=***" in scraped and b"hunter2" not in scraped


@pytest.mark.parametrize("recorder", ["pmlogger", "pmrep"])
def test_what_is_recorded_and_pushed_is_masked(recorder, start_daemon, start_proxy, shop, folder, store):
    archive = folder / "archive"
    target, chosen = {"pmlogger": ([archive], f"[{shop}]"),
                      "pmrep": (["-o", "archive", "-F", archive], f",,{shop}")}[recorder]
    names = [f"proc.psinfo.{leaf}{chosen}" for leaf in ("psargs", "environ")]
    run(recorder, "-h", start_daemon(os={}).host, "-t", "0.05", "-s", "3", *target, *names)
    dump = run("pmdumplog", archive).stdout
    assert "hunter2" not in dump and "DB_PASSWORD=***" in dump and "LANG=C" in dump
    assert arguments_of(shop, "-a", archive) == f"/opt/shop -s -- {MASKED}"
    assert MASKED in pushed(store, archive, "proc.psinfo.psargs")
    [result] = start_proxy("-a", archive).get("values", metric="proc.psinfo.psargs")["metrics"]
    assert [value["value"] for value in result["values"]] == ["/opt/shop"]


def check_unmasked_archive(archive, pid, start_proxy, store, token_file, folder):
    """Nothing passes its secrets on, and only a token gets its arguments."""
    assert "hunter2" in run("pmdumplog", archive).stdout
    (folder / "derived").write_text("my.line = proc.psinfo.psargs\nmy.memory = proc.psinfo.rss * 2\n")
    proxy = start_proxy("-a", archive, "--client-token-file", token_file, "--derived", folder / "derived")
    routes = [f"{route}metric={name}" for route in ("/api/v1/values?", "/metrics?")
              for name in ("proc.psinfo.psargs", "proc.psinfo.pid", "my.line")]
    routes += [f"/api/v1/charts?top=200&{rest}" for rest in
               ("metric=proc.psinfo.rss", "metric=my.memory", "metric=proc.psinfo.rss&format=csv",
                f"metric=proc.psinfo.rss[%22{pid:06}%20/opt/shop%22]")]
    for route in routes:
        public = proxy.request(route).body
        assert b"shop" in public and b"alice" not in public and b"hunter2" not in public, route
        assert b"hunter2" not in proxy.request(route, Authorization=f"Bearer {TOKEN}").body, route
    assert b"alice" in proxy.request(routes[0], Authorization=f"Bearer {TOKEN}").body
    assert b"LANG" not in proxy.request("/api/v1/values?metric=proc.psinfo.environ").body
    sent = pushed(store, archive, "proc")
    assert "--user=alice" in sent and "hunter2" not in sent


@pytest.mark.parametrize("indom", ["process", "3.9"], ids=["earlier_release", "converted_from_pcp"])
def test_old_recordings_are_not_passed_on_as_they_are(indom, start_proxy, store, token_file, folder):
    line = " ".join(["/opt/shop", *ARGUMENTS])
    process = (7, f"000007 {line if indom == '3.9' else '/opt/shop'}")
    script = Script().metric("proc_psinfo_rss", "u64", "instant", "Kbyte", indom)
    script.metric("proc_psinfo_pid", "u32", "discrete", "none", indom)
    for leaf in ("psargs", "environ"):
        script.metric(f"proc_psinfo_{leaf}", "string", "discrete", "none", indom)
    for second in range(5):
        script.row(second, proc_psinfo_rss={process: 10 + second}, proc_psinfo_psargs={process: line},
                   proc_psinfo_pid={process: 7},
                   proc_psinfo_environ={process: "DB_PASSWORD=hunter2 hunter2 LANG=C"})
    script.write(folder / "old")
    check_unmasked_archive(folder / "old", 7, start_proxy, store, token_file, folder)


def test_nor_are_those_of_pcp(pmcd, shop, start_proxy, store, token_file, folder):
    (folder / "config").write_text("log mandatory on 100 msec {%s}\n" % " ".join(
        f"proc.psinfo.{leaf} [\"{shop:06}\"]" for leaf in ("psargs", "pid", "rss", "environ")))
    run_peer("pmlogger", "-h", f"unix:{pmcd.socket}", "-c", folder / "config", "-l", folder / "log", "-s", "4",
             folder / "of_pcp")
    check_unmasked_archive(folder / "of_pcp", shop, start_proxy, store, token_file, folder)


def test_names_labels_and_other_strings_are_masked_too(on_tcp, start_proxy, machine, folder):
    (machine.root / "dav").mkdir()
    machine.put("proc/self/mountinfo", "1 1 0:50 / /dav rw - ext4 https://me:hunter2@example.org/dav rw\n")
    (folder / "t.prom").write_text('# HELP probes Of postgres://u:hunter2@h\n'
                                   'probes{target="ftp://me:hunter2@a"} 1\nprobes{target="ftp://me:hunter22@a"} 2\n'
                                   'probes{key="red"} 3\n')
    daemon = on_tcp(os={"root": machine.root}, openmetrics={"sources": [{"name": "t", "path": folder / "t.prom"}]})
    run("pmstore", "-h", daemon.host, "metricd.control.note", "deploy --token=hunter2")
    names = ["openmetrics.t.probes", "metricd.control.note", "filesys.mountdir"]
    wait_for(lambda: daemon.fetch(names[0], status=None).values)
    assert run("pminfo", "-h", daemon.host, "-f", *names).stdout.count("hunter2") == 4

    run("pmlogger", "-h", daemon.host, "-t", "0.05", "-s", "2", folder / "archive", *names)
    proxy = start_proxy("-h", daemon.host)
    scraped = proxy.request("/metrics?" + "&".join(f"metric={name}" for name in names)).body.decode()
    for text in (run("pminfo", "-h", daemon.address, "-fl", *names).stdout, scraped,
                 run("pminfo", "-a", folder / "archive", "-flt", *names).stdout):
        assert "hunter2" not in text and "ftp://me:***@a" in text and "red" in text and "--token=***" in text
        assert "https://me:***@example.org/dav" in text
    assert len({line.rpartition(" ")[0] for line in scraped.splitlines() if "ftp://" in line}) == 2

    def chart():
        return proxy.ask("charts", metric=names[0]).body

    assert b"hunter2" not in wait_for(lambda: b"ftp://" in chart() and chart())


def test_pmtap_masks_the_command_that_it_notes(folder):
    results, _ = tap(folder / "run", "--tap", "proc.psinfo.psargs", "--", "sh", "-c", ":", *ARGUMENTS)
    assert results.summary["command"] == ["sh", "-c", ":", "--user=alice", "--password=***", "--api-key", "***",
                                          "postgres://me:***@db/shop", "go"]
    for text in (json.dumps(results.lines("proc.psinfo.psargs")), run("pmdumplog", results.folder).stdout):
        assert "--user=alice --password=***" in text and "--password=hunter2" not in text


def test_webhooks_are_masked(start_daemon, shop):
    receiver = rules.Receiver()
    try:
        run("pmie", "-h", start_daemon(os={}).host, "-t", "0.1", "-T", "0.3", input=(
            f"some_inst (proc.psinfo.psargs != \"\" && proc.psinfo.pid == {shop}) "
            f"-> webhook \"{receiver.url}\" \"%v\";"))
    finally:
        receiver.stop()
    sent = json.dumps(receiver.bodies)
    assert "--user=alice --password=***" in sent and "hunter2" not in sent

"""pmproxy's /metrics, TLS and tokens, with Prometheus's own programs and parser."""

import base64
import gzip
import http.client
import socket
import ssl
import subprocess

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse_openmetrics
from prometheus_client.parser import text_string_to_metric_families as parse_text

from rig.archives import START, Script
from rig.certificates import Authority
from rig.programs import json_lines, program, run, wait_for
from rig.proxy import Proxy
from rig.stores import Prometheus, Receiver, series

TOKEN = "0123456789abcdef0123"
OPENMETRICS = "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1"
HOSTILE = 'a "b" \\ {c}, d\te \udcff'


@pytest.fixture
def serve(request):
    def start(*arguments):
        proxy = Proxy(*arguments)
        request.addfinalizer(proxy.stop)
        return proxy

    return start


@pytest.fixture
def daemon(start_daemon, puppet):
    puppet.list_items({HOSTILE: 3, "x" * 3000: 4, "x" * 3001: 5, "hidden": (6, 4242, 1)})
    return start_daemon(os={}, p=puppet.config(), config={"hostname": "db1", "labels": {"data-Centre": "oslo"}})


@pytest.fixture
def token(folder):
    (folder / "token").write_text(f"{TOKEN}\n")
    return folder / "token"


def values(reply, parse=parse_text):
    assert reply.status == 200, reply.body
    samples = [sample for family in parse(reply.body.decode()) for sample in family.samples]
    found = {frozenset({"__name__": sample.name, **sample.labels}.items()): sample.value for sample in samples}
    assert len(found) == len(samples)
    return found


def names(found):
    return {dict(labels)["__name__"] for labels in found}


def assert_promtool_is_content(reply):
    done = subprocess.run(["promtool", "check", "metrics"], input=reply.body, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"") and b"is left out" not in reply.body


def test_both_formats_hold_the_machine_and_are_clean(daemon, serve):
    proxy = serve("-h", daemon.host, "--show-restricted")
    text, open_metrics = proxy.request("/metrics"), proxy.request("/metrics", Accept=OPENMETRICS)
    assert text.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert open_metrics.headers["Content-Type"].startswith("application/openmetrics-text; version=1.0.0")
    assert_promtool_is_content(text)
    assert_promtool_is_content(proxy.request("/metrics?metric=proc&metric=network.tcpconn.listen"))

    for found in values(text), values(open_metrics, parse_openmetrics):
        assert len(names(found)) > 900 and "proc_psinfo_rss_bytes" not in names(found)
        host = {("hostname", "db1"), ("data_centre", "oslo")}
        assert found[frozenset({("__name__", "mem_physmem_bytes"), *host})] == daemon.fetch("mem.physmem").value * 1024
        assert found[frozenset({("__name__", "p_type_real_seconds"), *host})] == 0.1
        levels = {dict(labels)["item_name"]: value for labels, value in found.items()
                  if ("__name__", "p_item_level_bytes") in labels}
        assert levels['a "b" \\ {c}, d\\x09e \\xff'] == 3072 and len(levels) == 4 and max(map(len, levels)) <= 1024
    assert b"# UNIT mem_physmem_bytes bytes\n" in open_metrics.body


def test_every_metric_that_we_ship_has_a_clean_name_of_its_own(folder, serve):
    (folder / "all.yaml").write_text("agents: {os: {}, runtime-vm: {}, db-txn: {}, process-tap: {}}")
    descs = json_lines(run("pminfo", "-d", "--all", "--format", "json", f"--local={folder}/all.yaml").stdout)
    script, row = Script(), []
    for desc in descs:
        script.add("metric", desc["name"], desc["type"], desc["semantics"], desc["units"], desc["indom"] or "", "Help")
        row += [desc["name"], 1, 0, "one", "1 1 1" if desc["type"] == "histogram" else 1]
    script.add("row", START * 10**9, 1, 1, *row).write(folder / "a")
    subtrees = "&".join(f"metric={name}" for name in {desc["name"].split(".")[0] for desc in descs})
    reply = serve("-a", folder / "a").request(f"/metrics?{subtrees}")
    assert_promtool_is_content(reply)
    assert reply.body.count(b"# TYPE") == sum(desc["type"] != "string" or desc["semantics"] == "discrete"
                                              for desc in descs) > 1900


def test_names_units_and_labels(folder, serve):
    script, row = Script(), []
    for name, kind, semantics, units, indom, value in [
            ("a.readBytes", "u64", "counter", "Kbyte", "a.disk", 2), ("a.wait_ms", "u64", "counter", "ms", "", 1380),
            ("a.total", "u64", "counter", "count", "", 1), ("a.user.count", "u32", "instant", "count", "60.1", 7),
            ("a.speed", "float", "discrete", "Mbyte / sec", "", 0.1), ("a.name_s", "string", "discrete", "", "", "v"),
            ("a.state", "string", "instant", "", "", "up"), ("a.nan", "double", "instant", "", "job", "nan"),
            ("a.took", "histogram", "counter", "us", "", "4500 500 1 1000 2 inf 1")]:
        script.add("metric", name, kind, semantics, units, indom, 'Some "help" \\')
        row += [name, 1, 0, "i", value]
    script.add("row", START * 10**9, 1, 1, *row).write(folder / "a")
    proxy = serve("-a", folder / "a")
    reply = proxy.request("/metrics")
    lines = reply.body.decode().replace('hostname="testhost",site="lab"', "_").splitlines()
    assert [line for line in lines if line[0] != "#"] == [
        'a_names_info{_,value="v"} 1', 'a_nan{_,instname="i"} NaN', 'a_read_bytes_total{_,disk="i"} 2048',
        "a_speed_bytes_per_second{_} 104857.6", 'a_took_seconds_bucket{_,le="0.0005"} 1',
        'a_took_seconds_bucket{_,le="0.001"} 3', 'a_took_seconds_bucket{_,le="+Inf"} 4', "a_took_seconds_sum{_} 0.0045",
        "a_took_seconds_count{_} 4", "a_total{_} 1", 'a_user_count_value{_,instname="i"} 7',
        "a_wait_seconds_total{_} 1.38"]
    assert_promtool_is_content(reply)
    families = list(parse_openmetrics(proxy.request("/metrics", Accept=OPENMETRICS).body.decode()))
    assert {family.documentation for family in families} == {'Some "help" \\'}
    assert [family.type for family in families[:3]] == ["info", "gauge", "counter"]


def test_an_exporters_series_are_passed_on_whole_and_with_their_own_labels(start_daemon, serve, folder, request):
    (folder / "go.prom").write_text('alloc_bytes 1\nalloc_bytes_total 2\nwork_total{cpu="0",mode="a b",no=""} 3\n'
                                    'work_total 4\nodd{aB="x"} 5\nodd{a_b="x"} 6\n')
    daemon = start_daemon(openmetrics={"sources": [{"name": "go", "path": folder / "go.prom"}]},
                          config={"hostname": "db1"})
    expected = {series(f"openmetrics_go_{name}", hostname="db1", **labels): value for name, labels, value in [
        ("alloc_bytes", {}, 1), ("alloc_bytes_total", {}, 2), ("work_total", {"cpu": "0", "mode": "a b"}, 3),
        ("work_total", {}, 4), ("odd", {"a_b": "x", "go": "aB:x"}, 5), ("odd", {"a_b": "x"}, 6)]}
    proxy, target = serve("-h", daemon.host), "/metrics?metric=openmetrics.go"
    assert_promtool_is_content(proxy.request(target))
    assert values(proxy.request(target)) == expected
    assert values(proxy.request(target, Accept=OPENMETRICS), parse_openmetrics) == expected

    receiver = Receiver()
    request.addfinalizer(receiver.stop)
    run("pmlogger", "-h", daemon.host, "-s", 1, folder / "log", "openmetrics.go")
    run("pmpush", "--once", "-u", receiver.url, folder / "log")
    assert {labels: samples[0][1] for labels, samples in receiver.series.items()} == expected


LABELLED = """
from metricd.agent import Agent

class Shop(Agent):
    def fetch(self, names):
        return {"shop.open": 1, "shop.queue": {"web": 2}, "shop.plain": {"web": 3}}

agent = Shop()
agent.add_metric("shop.open", "u32", "instant", "none", help="Open", labels={"team": "a", "hostname": "x"})
agent.add_metric("shop.queue", "u32", "instant", "none", indom="till", help="Queue", labels={"team": "web"})
agent.add_metric("shop.plain", "u32", "instant", "none", indom="till", help="Plain")
agent.run()
"""


def test_the_labels_of_a_metric_are_passed_on(start_daemon, serve, folder, request):
    (folder / "shop.py").write_text(LABELLED)
    daemon = start_daemon(python={"scripts": [folder / "shop.py"], "timeout": "60s"}, config={"hostname": "db1"})
    expected = {series("shop_open", hostname="db1", team="a", exported_hostname="x"): 1,
                series("shop_queue", hostname="db1", team="web", till="web"): 2,
                series("shop_plain", hostname="db1", till="web"): 3}
    assert values(serve("-h", daemon.host).request("/metrics?metric=shop")) == expected

    receiver = Receiver()
    request.addfinalizer(receiver.stop)
    run("pmlogger", "-h", daemon.host, "-s", 1, folder / "log", "shop")
    run("pmpush", "--once", "-u", receiver.url, folder / "log")
    assert {labels: samples[0][1] for labels, samples in receiver.series.items()} == expected


def test_selection_gzip_and_several_hosts(daemon, start_daemon, serve):
    other = start_daemon(config={"hostname": "db2"})
    proxy = serve("-h", daemon.host, "-h", other.host)
    chosen = values(proxy.request("/metrics?metric=kernel.all.load&metric=kernel.*.load&metric=p.reads&metric=none"))
    assert names(chosen) == {"kernel_all_load", "p_reads_total"} and len(chosen) == 4
    assert "did you mean kernel?" in proxy.request("/metrics?metric=kernle").error
    assert b'{hostname="db2"}' in proxy.request(f"/metrics?source={other.host}").body

    packed = proxy.request("/metrics", **{"Accept-Encoding": "deflate, gzip"})
    assert packed.headers["Content-Encoding"] == "gzip" and len(gzip.decompress(packed.body)) > 4 * len(packed.body)
    assert "Content-Encoding" not in proxy.request("/metrics", **{"Accept-Encoding": "gzip;q=0"}).headers
    other.stop()
    assert proxy.request(f"/metrics?source={other.host}").status == 502


def test_each_scrape_is_fresh_whatever_has_changed(daemon, puppet, serve):
    proxy = serve("-h", daemon.host)

    def scrape(name):
        return [value for labels, value in values(proxy.request("/metrics")).items() if ("__name__", name) in labels]

    assert scrape("p_reads_total") < scrape("p_reads_total")
    puppet.list_items({"new": 9})
    assert scrape("p_item_count_total") == [9]
    run("pmstore", "-f", "-h", daemon.host, "p.control.add", "late")
    assert any(name.startswith("p_late") for name in names(values(proxy.request("/metrics"))))
    daemon.stop()
    daemon.start()
    wait_for(lambda: proxy.get("sources")["sources"][0]["state"] == "up")
    assert scrape("metricd_pid") == [daemon.pid]


def test_only_a_token_shows_what_is_not_public(daemon, serve, token):
    proxy = serve("-h", daemon.host, "--client-token-file", token)
    password = "Basic " + base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for target in "/metrics?metric=p", "/api/v1/values?metric=p.admin&metric=p.item":
        assert b"hidden" not in proxy.request(target).body
        for shown in f"Bearer {TOKEN}", password:
            assert b"hidden" in proxy.request(target, Authorization=shown).body
    assert (names(values(proxy.request("/metrics", Authorization=password))) - names(values(proxy.request("/metrics")))
            >= {"p_admin", "p_item_secret"})
    for wrong in f"Bearer {TOKEN}0", "Bearer", "Basic !", password[:-6]:
        reply = proxy.request("/metrics", Authorization=wrong)
        assert (reply.status, reply.error) == (401, "wrong token") and "Basic" in reply.headers["WWW-Authenticate"]
    assert [proxy.request("/login", **headers).status for headers in ({}, {"Authorization": password})] == [401, 200]


def test_prometheus_scrapes_over_tls_the_series_that_pmpush_sends(daemon, serve, token, folder, request):
    authority = Authority(folder / "authority")
    certificate, key = authority.issue("proxy", "127.0.0.1")
    proxy = serve("-h", daemon.host, "--client-token-file", token, "--require-token", "--tls-cert-file", certificate,
                  "--tls-key-file", key)
    assert proxy.url.startswith("https://")
    for target in "/", "/metrics", "/api/v1/views":
        client = http.client.HTTPSConnection("127.0.0.1", proxy.port,
                                             context=ssl.create_default_context(cafile=authority.file))
        client.request("GET", target)
        assert client.getresponse().status == 401
        client.close()

    subtrees = ["p.item", "p.type", "kernel.percpu.cpu", "kernel.uname", "mem.util"]
    store = Prometheus(folder / "store", ({
        "job_name": "metricd", "scrape_interval": "1s", "scheme": "https", "tls_config": {"ca_file": authority.file},
        "authorization": {"credentials_file": token}, "params": {"metric": subtrees},
        "static_configs": [{"targets": [f"127.0.0.1:{proxy.port}"]}]},))
    receiver = Receiver()
    request.addfinalizer(store.stop)
    request.addfinalizer(receiver.stop)
    run("pmlogger", "-h", daemon.host, "-s", 1, folder / "log", *subtrees)
    run("pmpush", "--once", "--private", "-u", receiver.url, folder / "log")
    scraped = wait_for(lambda: store.samples('{hostname="db1"}'), "a scrape")
    assert {frozenset(label for label in labels if label[0] not in ("job", "instance")) for labels in scraped} == set(
        receiver.series) and len(scraped) > 60
    assert store.query("up")[0]["value"][1] == "1"


def test_one_address_cannot_take_every_connection(daemon, serve):
    proxy = serve("-h", daemon.host)
    greedy = [socket.create_connection(("127.0.0.1", proxy.port), 60, ("127.0.0.2", 0)) for _ in range(300)]
    assert greedy[-1].recv(1) == b"" and proxy.request("/metrics?metric=hinv").status == 200
    for connection in greedy:
        connection.close()


@pytest.mark.parametrize("arguments, message", [
    (["--token-file", "token"], "did you mean --client-token-file?"),
    (["--memory", "1s"], "is not from 1m to 1d"),
    (["--require-token"], "needs --client-token-file"),
    (["--tls-cert-file", "token"], "are not a certificate and its unencrypted key"),
    (["--tls-cert-file", "none"], "none: No such file"),
])
def test_options_that_would_not_work_are_refused(folder, token, arguments, message):
    assert message in run("pmproxy", "--listen", "127.0.0.1:0", *arguments, status=1, cwd=folder).stderr


def test_tokens_beyond_loopback_need_tls(as_root, token):
    done = run("/usr/bin/unshare", "-n", program("pmproxy"), "--listen", "0.0.0.0:0", "--client-token-file", token,
               status=1)
    assert "tokens need TLS" in done.stderr

"""The openmetrics agent: real exporters, files, and sources that misbehave."""

import http.server
import json
import math
import os
import random
import ssl
import subprocess
import threading
import urllib.request

import prometheus_client
import pytest
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.parser import text_string_to_metric_families

from rig.daemon import fetch_all
from rig.extending import blocks, local_source, run_as_user
from rig.programs import free_port, json_lines, run, wait_for

TEXT = r"""
# HELP jobs_total Jobs, with a \\ and\nmore
# TYPE jobs_total counter
jobs_total{queue="mail",state="done"} 1.5e3 1700000000000
jobs_total { state = "two words" , queue="caf\u00e9 \"\\\n", empty="", } 2
jobs_total 3
# A comment
rule:load:avg -Inf
unknown NaN
_hidden_total +7
# TYPE wait_seconds histogram
wait_seconds_bucket{le="1",path="/"} 5
wait_seconds_sum{path="/"} 2.5
wait_seconds_bucket{path="/",le="0.1"} 2
wait_seconds_count{path="/"} 6
# TYPE size_bytes summary
size_bytes{quantile="0.5"} 10
size_bytes_sum 100
size_bytes_count 4
""".replace(r"\u00e9", "\u00e9")


def read_once(folder, *sources, names=("openmetrics",), **options):
    source = local_source(folder, openmetrics={"sources": sources, "timeout": "60s"})
    found = fetch_all(source, "-dtTl", *names, **options)
    return {name.removeprefix("openmetrics."): metric for name, metric in found.items()}


def read_text(folder, text):
    (folder / "t.prom").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_once(folder, {"name": "t", "path": "t.prom"})


def summed_up(found):
    return {name: (m.fields["semantics"], m.fields["units"], m.values) for name, m in found.items()
            if not name.startswith("control.")}


def histogram(value):
    return [math.inf if bound is None else bound for bound in value["bounds"]], value["counts"], value["sum"]


class Exporter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        self.server.open.wait()
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        try:
            self.wfile.write(self.server.body)
        except OSError:
            pass

    def log_message(self, *arguments):
        pass


@pytest.fixture
def exporter(request):
    def start(body, context=None):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Exporter)
        server.socket = context.wrap_socket(server.socket, server_side=True) if context else server.socket
        server.body, server.status, server.requests, server.open = body, 200, [], threading.Event()
        server.url = f"http{'s' if context else ''}://127.0.0.1:{server.server_port}/metrics"
        server.open.set()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        request.addfinalizer(lambda: (server.open.set(), server.shutdown(), server.server_close()))
        return server

    return start


@pytest.fixture
def node_exporter(folder):
    """Its text files give it a histogram, since it has none of its own."""
    registry = prometheus_client.CollectorRegistry()
    waits = prometheus_client.Histogram("wait_seconds", "Waits", ["path"], registry=registry, buckets=[0.1, 1])
    for path, wait in (("/", 0.05), ("/", 0.5), ("/", 0.75), ("/", 4), ("/cart", 1)):
        waits.labels(path).observe(wait)
    (folder / "node").mkdir()
    prometheus_client.write_to_textfile(str(folder / "node/waits.prom"), registry)
    address = f"127.0.0.1:{free_port()}"
    collectors = [f"--collector.{name}" for name in "cpu loadavg meminfo netdev stat textfile uname".split()]
    process = subprocess.Popen(["prometheus-node-exporter", f"--web.listen-address={address}", "--log.level=error",
                                "--collector.disable-defaults", f"--collector.textfile.directory={folder}/node",
                                *collectors])
    try:
        wait_for(lambda: scrape(f"http://{address}/metrics"), "node_exporter")
        yield f"http://{address}/metrics"
    finally:
        process.kill()
        process.wait()


def scrape(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return answer.read().decode()
    except OSError:
        return None


def by_labels(metric):
    """Its values, by the labels that the instances have."""
    common = metric.fields["labels"].keys()
    labels = {entry["instance"]: frozenset(item for item in entry["labels"].items() if item[0] not in common)
              for entry in metric.fields["instances"]}
    return {labels.get(instance, frozenset()): value for instance, value in metric.values.items()}


def plain_samples(text):
    """As Prometheus's own parser reads them."""
    return {(sample.name, frozenset(item for item in sample.labels.items() if item[1])): sample.value
            for family in text_string_to_metric_families(text) if family.type != "histogram"
            for sample in family.samples}


def test_a_real_node_exporter(folder, node_exporter):
    before = scrape(node_exporter)
    (folder / "saved.prom").write_text(before)
    found = read_once(folder, {"name": "node", "url": node_exporter}, {"name": "saved", "path": "saved.prom"})
    earlier, later = plain_samples(before), plain_samples(scrape(node_exporter))
    assert found["control.problem"].values == {"node": "", "saved": ""}
    saved, live = ({(name.split(".")[1], labels): value for name, metric in found.items()
                    if name.startswith(source) and metric.fields["type"] == "double"
                    for labels, value in by_labels(metric).items()} for source in ("saved.", "node."))
    assert len(saved) > 150 and saved == earlier
    steady = [key for key in earlier.keys() & later.keys()
              if key[0] in ("node_context_switches_total", "node_memory_MemTotal_bytes", "node_uname_info",
                            "go_gc_duration_seconds_count", "go_gc_duration_seconds_sum") or ("mode", "user") in key[1]]
    assert len(steady) > 5 and all(earlier[key] <= live[key] <= later[key] for key in steady)

    described = {name: (found[f"node.{name}"].fields["semantics"], found[f"node.{name}"].fields["units"])
                 for name in ("node_cpu_seconds_total", "node_memory_MemTotal_bytes", "node_load1", "wait_seconds",
                              "go_gc_duration_seconds", "go_gc_duration_seconds_sum", "go_gc_duration_seconds_count")}
    assert list(described.values()) == [("counter", "sec"), ("instant", "byte"), ("instant", "none"),
                                        ("counter", "sec"), ("instant", "sec"), ("counter", "sec"),
                                        ("counter", "count")]
    assert "cpu:0 mode:idle" in found["node.node_cpu_seconds_total"].values
    assert list(found["node.go_gc_duration_seconds"].values) == [f"quantile:{q}" for q in (0, 0.25, 0.5, 0.75, 1)]
    assert {name: histogram(value) for name, value in found["node.wait_seconds"].values.items()} == {
        "path:/": ([0.1, 1, math.inf], [1, 2, 1], 5.3), "path:/cart": ([0.1, 1, math.inf], [0, 1, 0], 1)}


def test_what_is_recorded_replays_the_same(folder, start_daemon):
    """Metrics of one instance domain have different instances here, as in no other agent."""
    (folder / "t.prom").write_text(TEXT)
    daemon = start_daemon(openmetrics={"sources": {"name": "t", "path": folder / "t.prom"}, "timeout": "60s"})
    run("pmlogger", "-h", daemon.host, "-t", "0.1", "-s", 3, folder / "history")
    live, replayed = (fetch_all(*source, "-l", "openmetrics.t")
                      for source in (["-h", daemon.host], ["-a", folder / "history"]))
    assert len(live) == 8 and summed_up(live) == summed_up(replayed)
    assert by_labels(live["openmetrics.t.jobs_total"]) == by_labels(replayed["openmetrics.t.jobs_total"])


def test_the_guide(folder, node_exporter):
    config, = blocks("openmetrics.md", "yaml")
    (folder / "sources.yaml").write_text(config.replace("http://127.0.0.1:9100/metrics", node_exporter)
                                         + "    timeout: 60s\n")
    output = run_as_user("sh", "-ec", blocks("openmetrics.md", "sh")[0], cwd=folder).stdout
    assert 'Units: byte\n    inst [0 or "disk:home"] value 5500000000\n' in output and "node_load1\n" in output


@pytest.mark.parametrize("save", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n"),
                                  lambda text: text.strip().replace("} ", "}\t")], ids=["clean", "windows", "typed"])
def test_the_text_format(folder, save):
    found = read_text(folder, save(TEXT))
    assert found["control.problem"].values == {"t": ""} and found["control.samples"].values == {"t": 13}
    assert histogram(found.pop("t.wait_seconds").values["path:/"]) == ([0.1, 1, math.inf], [2, 3, 1], 2.5)
    assert summed_up(found) == {
        "t.jobs_total": ("counter", "count", {"queue:mail state:done": 1500, "{}": 3,
                                              'queue:"caf\u00e9 \\"\\\\\\n" state:"two words"': 2}),
        "t.rule_load_avg": ("instant", "none", {None: None}), "t.unknown": ("instant", "none", {}),
        "t.x_hidden_total": ("counter", "count", {None: 7}), "t.size_bytes": ("instant", "byte", {"quantile:0.5": 10}),
        "t.size_bytes_sum": ("counter", "byte", {None: 100}), "t.size_bytes_count": ("counter", "count", {None: 4})}
    jobs = found["t.jobs_total"]
    assert (jobs.fields["help"], jobs.fields["long_help"]) == ("Jobs, with a \\ and", "more")
    assert by_labels(jobs)[frozenset({"queue": 'caf\u00e9 "\\\n', "state": "two words"}.items())] == 2


def test_openmetrics_as_prometheus_writes_it(folder):
    registry = prometheus_client.CollectorRegistry()
    prometheus_client.Counter("sent", "Sent", unit="bytes", registry=registry).inc(5, exemplar={"trace": "a b"})
    prometheus_client.Histogram("wait", "Waits", registry=registry, buckets=[1]).observe(2, exemplar={"trace": "c"})
    prometheus_client.Info("build", "Build", registry=registry).info({"version": "1.2"})
    prometheus_client.Enum("state", "State", states=["on", "off"], registry=registry).state("off")
    text = openmetrics.generate_latest(registry).decode().replace("# EOF", """# TYPE depth gaugehistogram
        depth_bucket{le="+Inf"} 3\ndepth_gcount 3\ndepth_gsum 7\n# EOF""")
    found = read_text(folder, text)
    assert "_created" in text and found["control.problem"].values == {"t": ""}
    assert histogram(found.pop("t.wait").value) == ([1, math.inf], [0, 1], 2)
    assert found["t.depth"].fields["semantics"] == "instant"
    assert histogram(found.pop("t.depth").value) == ([math.inf], [3], 7)
    assert summed_up(found) == {"t.sent_bytes_total": ("counter", "byte", {None: 5}),
                                "t.build_info": ("instant", "none", {"version:1.2": 1}),
                                "t.state": ("instant", "none", {"state:on": 0, "state:off": 1})}


def test_names_in_quotes_as_prometheus_3_has_them(folder):
    found = read_text(folder, r"""
        # HELP "http.sent.bytes" All of it
        # TYPE "http.sent.bytes" counter
        {"http.sent.bytes", "net.host"="a", "x y"="b"} 5
        {code="200","http.sent.bytes"} 6
        {"http.sent"} 7
        plain{"a.b"="c"} 8
        # TYPE "my \"wait" histogram
        {"my \"wait_bucket",le="1"} 2
        {"my \"wait_count"} 3
        {"my \"wait_sum"} 4
        """)
    assert found["control.problem"].values == {"t": ""} and found["t.http_sent_bytes"].fields["help"] == "All of it"
    assert histogram(found.pop("t.my___wait").value) == ([1, math.inf], [2, 1], 4)
    assert summed_up(found) == {"t.http_sent_bytes": ("counter", "byte", {'net.host:a "x y":b': 5, "code:200": 6}),
                                "t.http_sent": ("instant", "none", {None: 7}),
                                "t.plain": ("instant", "none", {"a.b:c": 8})}
    assert by_labels(found["t.http_sent_bytes"])[frozenset({"net.host": "a", "x y": "b"}.items())] == 5


def test_a_bad_line_costs_itself_and_names_its_cause(folder):
    cases = {
        "secret words": "line 2: its value is not a number",
        "9lives 1": "line 2: it does not begin with a metric's name",
        'a{b="c} 1': 'line 2: a label should be KEY="VALUE"',
        'a{b="1",b="2"} 1': "line 2: it has a label twice",
        'a{"b"} 1': "line 2: it has two names",
        '{a="b"} 1': "line 2: it has no metric's name",
        "a 1 2 3": "line 2: something other than a time follows its value",
        "# TYPE a dial": "line 2: its type is unknown",
        f'a{{b="{"x" * 5000}"}} 1': "line 2: it has more than the limit of 64 labels, or of 4096 bytes of them",
        '# TYPE h histogram\nh_bucket{le="1"} 5\nh_bucket{le="+Inf"} 4': "whose counts rise",
        "# TYPE h histogram\nh_bucket 5": 'line 3: a bucket needs a number in its label "le"',
        "a:b 1\na_b 2": "a_b: the name is taken",
    }
    for number, line in enumerate(cases):
        (folder / f"{number}.prom").write_text(f"first 1\n{line}\nlast 2\n")
    found = read_once(folder, *({"name": f"s{number}", "path": f"{number}.prom"} for number in range(len(cases))))
    for number, cause in enumerate(cases.values()):
        assert found["control.problem"].values[f"s{number}"].endswith(cause)
        assert (found[f"s{number}.first"].value, found[f"s{number}.last"].value) == (1, 2)


@pytest.mark.parametrize("text, cause", [
    (TEXT.encode("utf-16"), "not UTF-8 text"), ("<html>\n", "it is not Prometheus text: line 1"),
    ("# HELP a A\ra 1\r", "its lines end in CR alone"), ("a 1\n" * 200001, "more than the limit of 200000 samples"),
], ids=["utf16", "html", "cr", "many"])
def test_what_cannot_be_read_at_all(folder, text, cause):
    found = read_text(folder, text)
    assert found["control.up"].values == {"t": 0} and cause in found["control.problem"].values["t"]


def test_garbled_text_does_no_harm(folder):
    """The sanitizers are the judges."""
    chance = random.Random(1)
    for number in range(200):
        text = bytearray(TEXT.encode())
        for _ in range(chance.randint(1, 20)):
            at = chance.randrange(len(text))
            text[at:at + chance.randrange(4)] = chance.choice(
                [b"", b"\n", b"\0", b'"', b"\\", b"{", b"}", b",", b"\xff", b"1e999", b"-", b"NaN", b"_sum", b"9" * 30])
        (folder / f"{number}.prom").write_bytes(text[:chance.choice([None, chance.randrange(len(text))])])
    found = read_once(folder, *({"name": f"s{number}", "path": f"{number}.prom"} for number in range(200)))
    assert len(found) > 800 and len(set(found["control.problem"].values.values())) > 50


def test_a_folder_is_followed_as_it_changes(folder, start_daemon):
    (folder / "texts").mkdir()
    (folder / "secret").write_text("secret 1\n")
    daemon = start_daemon(openmetrics={"isolate": False, "timeout": "30s",
                                       "sources": {"name": "t", "path": folder / "texts", "rescan": "40ms"}})
    (folder / "texts/link.prom").symlink_to(folder / "secret")
    os.mkfifo(folder / "texts/pipe.prom")
    for name in ("a.prom", "b.prom", "c.prom.tmp"):
        (folder / "texts" / name).write_text(f'runs_total{{job="{name}"}} 1\nonly_{name[0]} 1\n')
    wait_for(lambda: run("pminfo", "-h", daemon.host, "openmetrics.t", status=None).stdout.split() == [
        f"openmetrics.t.{name}" for name in ("only_a", "only_b", "runs_total")])
    runs = daemon.fetch("openmetrics.t.runs_total")
    assert runs.values == {"job:a.prom": 1, "job:b.prom": 1} and "link.prom: it is not a regular file" in runs.warning
    (folder / "texts/a.prom").unlink()
    assert daemon.fetch("openmetrics.t.runs_total").values == {"job:b.prom": 1}
    wait_for(lambda: "Unknown" in daemon.fetch("openmetrics.t.only_a", status=None).error)


def test_a_silent_source_delays_once_and_no_other(start_daemon, exporter):
    silent, fine = exporter(b"n 1\n"), exporter(b"n 2\n")
    daemon = start_daemon(openmetrics={"sources": [{"name": "silent", "url": silent.url, "rescan": "100ms"},
                                                   {"name": "fine", "url": fine.url}], "timeout": "3s"})
    wait_for(lambda: all(daemon.fetch(f"openmetrics.{name}.n", status=None).values for name in ("silent", "fine")))
    silent.open.clear()
    wait_for(lambda: "silent: it did not answer within 2" in daemon.fetch("openmetrics.silent.n").error)
    asked = len(silent.requests)
    for _ in range(3):
        found = daemon.fetch_all("openmetrics")
        assert found["openmetrics.fine.n"].value == 2 and "did not answer" in found["openmetrics.silent.n"].error
        assert found["openmetrics.control.up"].values == {"silent": 0, "fine": 1}
    assert len(silent.requests) <= asked + 1
    silent.open.set()
    wait_for(lambda: daemon.fetch("openmetrics.silent.n").values)


def test_failures_are_named_and_end_with_their_cause(start_daemon, exporter):
    server = exporter(b"n 1\n")
    daemon = start_daemon(openmetrics={"isolate": False, "timeout": "30s", "sources": [
        {"name": "s", "url": server.url.replace("//", "//user:hunter2@")},
        {"name": "down", "url": f"http://user:hunter2@127.0.0.1:{free_port()}/"}]})
    assert daemon.fetch("openmetrics.control.problem").values["down"] == "cannot connect: Connection refused"
    for server.status, server.body, cause in ((500, b"n 1\n", "HTTP status 500"),
                                              (302, b"", "redirects are not followed"),
                                              (200, b"#" * (33 << 20), "larger than the limit of 32 MiB")):
        assert cause in daemon.fetch("openmetrics.s.n").error
    server.status, server.body = 200, b"n 2\n"
    assert daemon.fetch("openmetrics.s.n").value == 2 and "hunter2" not in daemon.log


def test_the_password_in_a_url_is_shown_nowhere(folder, start_daemon, exporter):
    server = exporter(b"n 1\n")
    urls = [server.url.replace("//", "//user:hunter2@"), server.url.replace("http://", "https://user:hunter2@"),
            f"http://user:hunter2@127.0.0.1:{free_port()}/?token=hunter2"]
    daemon = start_daemon(openmetrics={"timeout": "30s",
                                       "sources": [{"name": f"s{n}", "url": url} for n, url in enumerate(urls)]})
    shown = run("pminfo", "-h", daemon.host, "-dfltT", "--all").stdout
    assert "openmetrics.s0.n" in shown and "cannot connect" in shown and "hunter2" not in shown + daemon.log

    url = "http://user:hunter2@127.0.0.1:1/"
    for sources in ([{"name": "a", "url": "ftp" + url[4:]}], [{"name": "a", "url": url + " x"}], [url], url,
                    [{"name": "a", "url": [url]}], [{"name": "a", "uri": url}]):
        (folder / "config").write_text(json.dumps({"listen": "unix:s",
                                                   "agents": {"openmetrics": {"sources": sources}}}))
        assert "hunter2" not in run("metricd", "--check", "-c", folder / "config", status=1).stderr


def test_no_rate_crosses_a_restart_of_the_exporter(start_daemon, exporter, watch):
    server = exporter(b"process_start_time_seconds 1\nn_total 1\n")
    daemon = start_daemon(openmetrics={"sources": {"name": "s", "url": server.url}, "timeout": "30s"})
    watcher = watch("pmval", "-h", daemon.host, "-t", "0.05", "--format", "json", "openmetrics.s.n_total")
    watcher.line()
    server.body = b"process_start_time_seconds 2\nn_total 1e9\n"
    assert json_lines(watcher.until(lambda line: '"value":0}' not in line))[0]["values"] == []
    # A scrape that is held up gives no rate either, and may swallow one rise.
    for total in range(2, 20):
        server.body = b"process_start_time_seconds 2\nn_total %de9\n" % total
        if values := json_lines(watcher.until(lambda line: '"value":0}' not in line))[0]["values"]:
            break
    assert values[0]["value"] > 0


def test_https_with_a_token(folder, exporter):
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=exporter -days 1 "
                   "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(), cwd=folder, check=True,
                   capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    server = exporter(b"n 1\n", context)
    (folder / "token").write_text("sesame\r\n")
    found = read_once(folder, {"name": "trusted", "url": server.url, "ca_file": "cert.pem", "token_file": "token"},
                      {"name": "stranger", "url": server.url, "token_file": "token"},
                      env={"ASAN_OPTIONS": "detect_leaks=0"})  # OpenSSL frees a thread's state after we have gone
    assert found["trusted.n"].value == 1 and "certificate" in found["control.problem"].values["stranger"]
    assert {headers["Authorization"] for headers in server.requests} == {"Bearer sesame"}


@pytest.mark.parametrize("source, text", [
    ({"name": "a"}, 'either a "url" or a "path"'), ({"name": "a-b", "path": "x"}, 'cannot be called "a-b"'),
    ({"name": "a", "url": "file:///nonexistent"}, "should be like http://"), ({"path": "x"}, '"name"')])
def test_a_wrong_configuration(folder, source, text):
    (folder / "config").write_text(json.dumps({"listen": "unix:s", "agents": {"openmetrics": {"sources": [source]}}}))
    assert text in run("metricd", "--check", "-c", folder / "config", status=1).stderr

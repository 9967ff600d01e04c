"""pmproxy's API, and what it refuses."""

import csv
import io
import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.archives import START, Script, replay
from rig.programs import ROOT, program, run, wait_for
from rig.proxy import Proxy, points, series_of
from rig.recordings import GAP, PLANTED, SPIKE, write_haystack, write_shop


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("recordings") / "shop")


@pytest.fixture(scope="module")
def proxy(shop):
    server = Proxy("-a", shop)
    yield server
    server.stop()


def state_of(proxy, name):
    return next(source for source in proxy.get("sources")["sources"] if source["name"] == name)


def test_it_lists_sources_views_metrics_and_values(proxy):
    assert proxy.get("sources")["sources"] == [{
        "name": "shop", "hostname": state_of(proxy, "shop")["hostname"], "state": "up", "problem": None,
        "growing": False, "first": START, "last": START + 600, "kind": "archive", "recorded": True}]
    assert {view["name"] for view in proxy.get("views")["views"]} == {
        path.stem for path in (ROOT / "conf/views").glob("*.yaml")}
    assert proxy.get("metrics", metric="shop.sent")["metrics"] == [{
        "name": "shop.sent", "type": "u64", "semantics": "counter", "units": "byte", "indom": "link",
        "help": "All about shop_sent", "long_help": None}]
    assert len(proxy.get("metrics")["metrics"]) == 6
    heap, name = proxy.get("values", metric=["shop.heap", "shop.name"], time=START + 10)["metrics"]
    assert (heap["values"][0]["value"], name["values"][0]["value"]) == (4106, "corner")


def test_charts_have_the_values_of_pmval_and_keep_gaps(proxy, shop):
    figure = proxy.get("charts", metric=["shop.orders", "shop.sent[west]"], width=1000)
    series = series_of(figure)
    assert points(figure, series["shop.orders"]) == {
        time: value for time, value in replay(shop, "-t", 1, "shop.orders") if value is not None}
    assert points(figure, series["west"]) == {
        time: value["west"] for time, value in replay(shop, "-t", 1, "shop.sent") if value}
    assert not set(points(figure, series["west"])) & set(range(*GAP))
    assert [chart["units"] for chart in figure["charts"]] == ["count / sec", "byte / sec"]


def test_a_reply_follows_the_width_and_keeps_spikes(proxy):
    figure = proxy.get("charts", metric="shop.orders", width=20)
    orders = series_of(figure)["shop.orders"]
    assert (figure["step"], figure["columns"]) == (30, 21)
    assert [time - SPIKE < 30 for time, most in points(figure, orders, "max").items() if most == 5000] == [True]
    assert max(points(figure, orders).values()) < 250 and figure["charts"][0]["high"] == 5000


def test_csv_has_the_same_values(proxy):
    reply = proxy.ask("charts", metric="shop.heap", start=START + 1, to=START + 3, format="csv")
    assert reply.headers["Content-Disposition"].startswith("attachment")
    assert list(csv.reader(io.StringIO(reply.body.decode()))) == [
        ["time", "shop.heap (byte)"],
        *([f"2023-11-14T22:13:2{second}.000000+00:00", str((4096 + second) * 1024)] for second in (1, 2, 3))]


def test_rankings(folder, start_proxy):
    proxy = start_proxy("-a", write_haystack(folder / "hay"))

    def first(route, **parameters):
        figure = proxy.get(route, top=3, **parameters)
        assert figure["examined"] == 1000 and len(figure["charts"]) == 3
        return figure["charts"][0]["finding"]

    assert (first("compare")["metric"], first("compare")["instance"]) == ("hay.level", PLANTED)
    against = first("pivot", pivot="hay.sessions")
    assert (against["metric"], against["instance"], round(against["slope"])) == ("hay.work", PLANTED, 3)
    assert first("interesting")["rank"] == 1
    assert "must be one series" in proxy.ask("pivot", pivot="hay.level").error


@pytest.mark.parametrize("target, status, text", [
    ("charts?metric=shop.heap&width=10001", 400, "limit of 10000"),
    ("charts?metric=shop.heap&step=1ms", 400, "limit of 10000 steps"),
    ("charts?" + "metric=a&" * 65, 400, "limit of 64"),
    ("charts?metric=" + "a" * 9000, 414, "limit of 8192"),
    ("charts?metric=shop.heap&from=soon", 400, 'from: "soon"'),
    ("charts?metric=shop.heap&from=-99999d", 400, "from"),
    ("charts?metric=shop.heap&from=-30000d", 400, "1970"),
    (f"charts?metric=shop.heap&from={START + 9}&to={START}", 400, "before the end"),
    ("charts?metric=shop.heap&widht=5", 400, 'unknown parameter "widht"'),
    ("charts?metric=shop.heap%00x", 400, "NUL"),
    ("charts?metric=shop.heap&format=xml", 400, "neither json nor csv"),
    ("charts", 400, "either a view or metrics"),
    ("charts?view=nothing", 404, "no view"),
    ("pivot", 400, "pivot"),
    ("interesting?metric=shop.hep", 404, "did you mean shop.heap"),
    ("values?metric=shop.hep", 404, "did you mean shop.heap"),
    ("nothing", 404, "there is no"),
], ids=lambda value: str(value)[:40])
def test_a_bad_request_gets_a_status_and_a_reason(proxy, target, status, text):
    reply = proxy.request("/api/v1/" + target)
    assert reply.status == status and text in reply.error


def test_a_request_that_is_too_large_to_read_is_refused_too(proxy):
    try:
        assert proxy.request("/api/v1/charts?metric=" + "a" * 40000).status == 414
    except ConnectionError:  # the answer may be lost, when the rest of the request finds the socket closed
        pass
    assert proxy.ask("views").status == 200


def test_too_many_points_are_refused(folder, start_proxy):
    proxy = start_proxy("-a", write_haystack(folder / "hay", rows=10))
    reply = proxy.ask("charts", metric="hay.level[" + ",".join(f"s0{n}" for n in range(500, 650)) + "]", top=200,
                      step="1ms")
    assert reply.status == 400 and "limit of 1000000 points" in reply.error


def test_only_the_configured_sources_and_files_are_reached(proxy, folder):
    other = write_shop(folder / "other")
    (folder / "view.yaml").write_text("charts: [{plots: [shop.heap]}]")
    with socket.create_server(("127.0.0.1", 0)) as bait:
        bait.setblocking(False)
        host = f"127.0.0.1:{bait.getsockname()[1]}"
        for name in (other, f"../..{other}", host, f"shop,{other}"):
            for route, extra in (("charts", {"metric": "shop.heap"}), ("metrics", {}), ("interesting", {})):
                assert proxy.ask(route, source=name, **extra).status == 404
            assert proxy.ask("compare", baseline=name).status == 404
        for spec in (f"{other}/shop.heap", f"{host}:shop.heap"):
            assert [proxy.ask(route, metric=spec).status for route in ("charts", "values", "compare")] == [400] * 3
            assert proxy.ask("pivot", pivot=spec).status == 400
        with pytest.raises(BlockingIOError):
            bait.accept()
    assert proxy.ask("charts", view=folder / "view.yaml").status == 404
    for path in (f"{folder}/view.yaml", f"/../../..{folder}/view.yaml", f"/%2e%2e/%2e%2e{folder}/view.yaml"):
        assert proxy.request(path).status == 404


def test_a_foreign_host_header_and_other_methods_are_refused(proxy, shop, start_proxy):
    for host in ("example.org", f"example.org:{proxy.port}", "localhost.example.org", "127.0.0.1.example.org", "[::1"):
        assert [proxy.request(path, Host=host).status for path in ("/", "/api/v1/sources")] == [403, 403]
    for host in ("localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:44422"):
        assert proxy.request("/", Host=host).status == 200
    named = start_proxy("-a", shop, "--server-name", "charts.example.org")
    assert [named.request("/", Host=host).status for host in ("charts.example.org:443", "example.org")] == [200, 403]
    assert [proxy.request("/api/v1/views", method).status for method in ("POST", "DELETE", "HEAD")] == [405, 405, 200]
    assert "default-src 'self'" in proxy.request("/").headers["Content-Security-Policy"]


def test_a_live_host_through_its_ups_and_downs(start_daemon, start_proxy, puppet):
    puppet.list_items({"a": 7})
    daemon = start_daemon(p=puppet.config())
    proxy = start_proxy("-h", daemon.host, "-t", "100ms")

    def levels():
        series = series_of(proxy.get("charts", metric="p.item.level", start="-30s", step="100ms"))
        return [value and value / 1024 for value in series["a"]["mean"]] if series else []

    wait_for(lambda: 7 in levels(), "the first value")
    daemon.kill()
    wait_for(lambda: state_of(proxy, daemon.host)["state"] == "down", "the loss")
    assert proxy.ask("metrics").status == 502 and state_of(proxy, daemon.host)["problem"]
    wait_for(lambda: levels()[-5:] == [None] * 5, "a gap")
    puppet.list_items({"a": 9})
    daemon.start()
    values = wait_for(lambda: 9 in levels() and levels(), "the return")
    assert set(values) == {None, 7, 9} and values[values.index(9) - 1] is None

    daemon.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: "answer" in (state_of(proxy, daemon.host)["problem"] or ""), "the silence")
    assert 9 in levels()


def test_a_history_gives_the_time_before_the_proxy_started(start_daemon, start_proxy, puppet, folder):
    puppet.list_items({"a": 7})
    daemon = start_daemon(p=puppet.config())
    run("pmlogger", "-h", daemon.host, "-t", "100ms", "-s", 5, folder / "past", "p.item.level")
    puppet.list_items({"a": 9})
    proxy = start_proxy("-h", daemon.host, "--history", folder / "past", "-t", "100ms")

    def levels():
        series = series_of(proxy.get("charts", metric="p.item.level"))
        return [value / 1024 for value in series["a"]["mean"] if value]

    assert wait_for(lambda: 9 in levels() and levels())[0] == 7

    def level(**when):
        return proxy.get("values", metric="p.item.level", **when)["metrics"][0]["values"][0]["value"]

    assert (level(), level(time="-150ms")) == (9, 7)
    assert "no recording" in start_proxy("-h", daemon.host).ask("values", metric="p.item.level", time="-1m").error


def test_an_archive_is_read_as_it_grows(folder, start_proxy):
    Script().metric("a", "u32", "instant").row(0, a=1).row(1, a=2).write(folder / "log")
    proxy = start_proxy("-a", folder / "log")
    assert state_of(proxy, "log")["last"] == START + 1
    Script().metric("a", "u32", "instant").row(5, a=3).row(6, a=4).write(folder / "log")
    figure = proxy.get("charts", metric="a")
    assert points(figure, series_of(figure)["a"]) == {0: 1, 1: 2, 5: 3, 6: 4}


def test_what_is_restricted_is_not_served_unless_asked(start_daemon, start_proxy, puppet):
    puppet.list_items({"open": 1, "secret": (2, os.getuid(), 1)})
    daemon = start_daemon(p=puppet.config())
    for options, expected in (((), {"open"}), (("--show-restricted",), {"open", "secret"})):
        proxy = start_proxy("-h", daemon.host, "-t", "100ms", *options)
        assert set(wait_for(lambda: series_of(proxy.get("charts", metric="p.item.level", start="-5s")))) == expected
        level, private = proxy.get("values", metric=["p.item.level", "p.item.secret"])["metrics"]
        assert {value["instance"] for value in level["values"]} == expected
        assert bool(private["values"]) == bool(options)
        assert ("p.item.secret" in json.dumps(proxy.get("metrics"))) == bool(options)


def test_an_instance_that_becomes_private_is_no_longer_drawn(start_daemon, start_proxy, puppet):
    puppet.list_items({"open": 1, "shy": (2, os.getuid(), 0)})
    proxy = start_proxy("-h", start_daemon(p=puppet.config()).host, "-t", "100ms")

    def drawn():
        return series_of(proxy.get("charts", metric="p.item.level", start="-30s", step="100ms"))

    wait_for(lambda: "shy" in drawn())
    puppet.list_items({"open": 3, "shy": (4, os.getuid(), 1)})
    wait_for(lambda: 3 * 1024 in drawn()["open"]["mean"])
    assert set(drawn()) == {"open"}


def test_many_requests_at_once_get_the_same_answer(proxy):
    def ask(number):
        return proxy.ask("interesting").body if number % 2 else proxy.ask("charts", metric="shop").body

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(ask, range(48)))
    assert answers == answers[:2] * 24 and all(b'"charts"' in answer for answer in answers)


def test_misuse_and_a_taken_port(proxy, shop):
    assert "Address already in use" in run("pmproxy", "-a", shop, "--listen", proxy.port, status=1).stderr
    assert "ADDRESS:PORT" in run("pmproxy", "-a", shop, "--listen", "127.0.0.1:http", status=1).stderr
    assert "after each -h" in run("pmproxy", "-a", shop, "--history", shop, status=1).stderr


def test_it_loads_no_library_for_drawing():
    libraries = subprocess.run(["ldd", program("pmproxy")], capture_output=True, text=True, check=True).stdout
    assert "microhttpd" in libraries and "cairo" not in libraries and "curses" not in libraries

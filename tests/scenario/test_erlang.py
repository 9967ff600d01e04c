"""runtime-vm against real Erlang nodes."""

import json
import socket
import time

import pytest

from rig.daemon import fetch_all
from rig.erlang import COOKIE
from rig.programs import free_port, json_lines, run, wait_for
from rig.targets import freeze, rate_crosses, thaw, write_secret

SHOP = "shop@localhost"


@pytest.fixture
def observe(start_daemon):
    return lambda *nodes, timeout="40s": start_daemon(**{"runtime-vm": {"erlang": list(nodes), "timeout": timeout}})


def values(daemon, *names, instance=SHOP):
    return {name: metric.values.get(instance) for name, metric in daemon.fetch_all(*names).items()}


def test_erlang_figures_follow_known_work(cluster, observe):
    node = cluster.start("shop", "+P", "4096", "+t", "100000")
    daemon = observe(node.settings)
    before = values(daemon, "erlang")
    assert before["erlang.up"] == 1 and before["erlang.error"] == ""
    assert before["erlang.pid"] == node.pid and before["erlang.schedulers"] == 2
    assert before["erlang.release"] == json.loads(node.eval("erlang:system_info(otp_release)"))
    for what in "process", "port", "atom":
        assert before[f"erlang.{what}.limit"] == int(node.eval(f"erlang:system_info({what}_limit)"))
    assert before["erlang.memory.total"] == before["erlang.memory.processes"] + before["erlang.memory.system"]

    node.eval("""[spawn(shop, hang, []) || _ <- lists:seq(1, 50)], [ets:new(t, []) || _ <- lists:seq(1, 7)],
                 [list_to_atom("new" ++ integer_to_list(N)) || N <- lists:seq(1, 5000)],
                 Big = binary:copy(<<0>>, 20000000), [garbage_collect() || _ <- lists:seq(1, 300)],
                 Port = open_port({spawn, "cat"}, [binary]), port_command(Port, binary:copy(<<0>>, 1000000)), ok""")
    after = values(daemon, "erlang")
    grown = {name: after[name] - before[name] for name in before if isinstance(before[name], (int, float))}
    assert (grown["erlang.process.count"], grown["erlang.ets.count"], grown["erlang.port.count"]) == (50, 7, 1)
    assert 5000 <= grown["erlang.atom.count"] < 8000
    assert 19e6 < grown["erlang.memory.binary"] < 25e6
    assert grown["erlang.gc.count"] >= 300 and grown["erlang.gc.reclaimed"] > 0 and grown["erlang.reductions"] > 5000
    assert grown["erlang.io.output"] >= 65536 and grown["erlang.context_switches"] > 0 and grown["erlang.uptime"] > 0

    node.eval("[spawn(fun Spin() -> Spin() end) || _ <- lists:seq(1, 12)], ok")
    wait_for(lambda: daemon.fetch("erlang.run_queue").values[SHOP] >= 10, "a run queue")


@pytest.mark.parametrize("mode", ["interactive", "embedded"])
def test_erlang_node_is_joined_hidden_and_left_unchanged(cluster, start_daemon, mode):
    if mode == "embedded":  # which loads no module on demand
        node = cluster.start("shop", "-mode", mode, "-eval", "code:load_file(console)")
    else:
        node = cluster.start("shop")
    daemon = start_daemon(**{"runtime-vm": {"erlang": [node.settings], "timeout": "40s"},
                             "db-txn": {"mnesia": [node.settings], "timeout": "40s"}})
    metrics = daemon.fetch_all("erlang", "ejabberd", "db")
    assert metrics["erlang.reductions"].values[SHOP] > 0
    assert metrics["ejabberd.sessions"].values == {} and not metrics["ejabberd.sessions"].error
    assert metrics["db.error"].values[SHOP] == "the node is up, but mnesia is not running"
    assert node.eval("{nodes(), length(nodes(hidden))}") == "{[],2}"
    assert node.eval("[M || M <- erlang:loaded(), string:find(atom_to_list(M), \"mnesia\") =/= nomatch orelse "
                     "string:find(atom_to_list(M), \"metricd\") =/= nomatch]") == "[]"

    run("pmval", "-h", daemon.host, "-t", "1ms", "-s", "300", "erlang.process.count")
    ours = "[whereis(Name) || Name <- nodes(hidden)]"
    assert node.eval(f"[Size < 100 || P <- {ours}, {{_, Size}} <- [process_info(P, stack_size)]]") == "[true,true]"
    node.eval(f"Killed = {ours}, [exit(P, kill) || P <- Killed]")
    wait_for(lambda: node.eval(f"length([P || P <- {ours} -- Killed, is_pid(P)])") == "2", "both agents to recover")
    node.eval(f"Ours = {ours}")
    daemon.stop()
    wait_for(lambda: node.eval("lists:any(fun erlang:is_process_alive/1, Ours)") == "false", "our processes to go")
    assert node.output == ""


def test_erlang_heaviest_processes_and_tables_come_on_request(cluster, observe):
    node = cluster.start("shop")
    node.eval("""register(postbox, spawn(shop, hang, [])), [postbox ! N || N <- lists:seq(1, 1234)],
                 proc_lib:spawn_opt(shop, hang, [], [{min_heap_size, 5000000}]),
                 register(spinner, spawn_opt(fun Spin() -> Spin() end, [{priority, low}])),
                 [ets:insert(ets:new(big, []), [{N} || N <- lists:seq(1, 20000)]) || _ <- [1, 2]], ok""")
    daemon = observe({**node.settings, "top": 2})
    assert not [name for name in daemon.fetch_all("erlang") if name.startswith(("erlang.top", "erlang.ets.table"))]

    metrics = daemon.fetch_all("--all", "erlang")
    top = {what: max(metrics[f"erlang.top.{what}"].values.items(), key=lambda item: item[1])
           for what in ("memory", "mailbox", "activity")}
    assert top["mailbox"] == (f"{SHOP}/{node.eval('whereis(postbox)')} postbox", 1234)
    assert top["memory"][0].endswith(" shop:hang/0") and top["memory"][1] > 40e6
    assert top["activity"][0].endswith(" spinner")
    assert 3 <= len(metrics["erlang.top.reductions"].values) <= 6
    assert metrics["erlang.ets.table.size"].values[f"{SHOP}/big"] == 40000


def test_erlang_figures_of_the_application_become_metrics(cluster, folder):
    node = cluster.start("shop")
    node.eval("""persistent_term:put(figures, [{poems, 9007199254740993}, {duration, infinity}, {'avg pain', -1.5},
                   {queue, #{<<"in">> => 3, 404 => 4}}, {open, true}, {password, "hunter2"}, stray, {{a, b}, 1}])""")
    figures = {"vogons": {"call": "shop:figures/0", "counters": ["poems"]}, "broken": "shop:missing/0"}
    config = folder / "local.yaml"
    config.write_text(json.dumps({"agents": {"runtime-vm": {"erlang": [{**node.settings, "figures": figures}],
                                                            "timeout": "40s"}}}, default=str))
    metrics = fetch_all(f"--local={config}", "erlang.app")
    assert {name.removeprefix("erlang.app.vogons."): metric.values[SHOP] for name, metric in metrics.items()} == {
        "poems": 9007199254740993, "avg_pain": -1.5, "queue.in": 3, "queue.n404": 4, "open": 1}
    assert metrics["erlang.app.vogons.poems"].fields["semantics"] == "counter"
    assert metrics["erlang.app.vogons.open"].fields["semantics"] == "instant"


def test_erlang_function_that_hangs_or_fails_costs_only_its_figures(cluster, observe):
    node = cluster.start("shop")
    node.eval("persistent_term:put(figures, [{poems, 1}])")
    figures = {"vogons": "shop:figures/0", "stuck": "shop:hang/0", "broken": "shop:missing/0"}
    daemon = observe({**node.settings, "figures": figures}, timeout="4s")
    wait_for(lambda: "figures stuck: stopped for taking too long" in daemon.log, "the hung function to be stopped")
    assert "figures broken: failed on the node: undef" in daemon.log
    assert node.eval("[P || P <- processes(), process_info(P, current_function) == "
                     "{current_function, {shop, hang, 0}}]") == "[]"
    assert values(daemon, "erlang.app", "erlang.up") == {"erlang.app.vogons.poems": 1, "erlang.up": 1}

    node.eval("persistent_term:erase(figures)")
    metrics = daemon.fetch_all("erlang")
    assert metrics["erlang.app.vogons.poems"].error == f"{SHOP}: failed on the node: badarg"
    assert metrics["erlang.process.count"].values[SHOP] > 0


def test_erlang_each_failure_has_its_own_message_and_no_secret_shows(cluster, observe, folder):
    port = free_port()
    node = cluster.start("shop", "-kernel", "inet_dist_listen_min", port, "inet_dist_listen_max", port)
    wrong = write_secret(folder / "wrong", "NotTheCookie")
    with socket.socket() as closed:  # bound, so that nothing else can listen there
        closed.bind(("127.0.0.1", 0))
        nowhere = closed.getsockname()[1]
        daemon = observe(*[{**node.settings, "name": name, **changes} for name, changes in {
            "cookie": {"cookie_file": wrong}, "file": {"cookie_file": folder / "absent"},
            "unknown": {"node": "shpo@localhost"}, "epmd": {"epmd_port": nowhere}, "port": {"port": nowhere},
            "other": {"port": cluster.port}, "direct": {"port": port, "epmd_port": nowhere}}.items()])
        errors = daemon.fetch("erlang.error").values
    assert errors["cookie"] == "wrong cookie: the node refused ours"
    assert errors["file"].startswith(f"open {folder}/absent") and errors["file"].endswith("No such file or directory")
    assert errors["unknown"] == "unknown node: epmd on localhost has no node called shpo (it has shop)"
    assert errors["epmd"] == f"cannot reach epmd at localhost port {nowhere}: Connection refused"
    assert errors["port"] == f"cannot reach the node at localhost port {nowhere}: Connection refused"
    assert errors["other"].startswith("no Erlang handshake at that port")
    assert errors["direct"] == ""

    count = daemon.fetch("erlang.process.count")
    assert list(count.values) == ["direct"] and "cookie: wrong cookie" in count.warning
    shown = run("pminfo", "-h", daemon.host, "-dflT", "erlang", "metricd").stdout + daemon.log
    assert COOKIE not in shown and "NotTheCookie" not in shown

    wrong.write_bytes(b"\xef\xbb\xbf" + COOKIE.encode() + b"\r\n")
    wait_for(lambda: daemon.fetch("erlang.up").values["cookie"] == 1, "the mended cookie to be taken")


def test_erlang_connection_outlives_idle_ticks(cluster, observe):
    node = cluster.start("shop", "-kernel", "net_ticktime", "4")
    daemon = observe(node.settings)
    assert daemon.fetch("erlang.up").values[SHOP] == 1
    node.eval("monitor_node(hd(nodes(hidden)), true)")
    assert node.eval("receive {nodedown, _} -> down after 6000 -> up end") == "up"


def test_erlang_frozen_node_delays_no_other(cluster, observe):
    frozen, other = cluster.start("frozen@127.0.0.1"), cluster.start("shop")
    daemon = observe(frozen.settings, other.settings, timeout="6s")
    wait_for(lambda: daemon.fetch("erlang.up").values == {frozen.name: 1, SHOP: 1})
    freeze(frozen.pid)
    assert daemon.fetch("erlang.up").values == {frozen.name: 0, SHOP: 1}

    began = time.monotonic()
    lines = json_lines(run("pmval", "-h", daemon.host, "--format", "json", "-t", "0.05", "-s", "10",
                           "erlang.process.count").stdout)
    assert time.monotonic() - began < 15, "it waited for the frozen node: that takes 3 s each time"
    assert len(lines) == 10 and all(SHOP in json.dumps(line) for line in lines)
    assert daemon.fetch("erlang.error").values[frozen.name] == "no answer within 3s"
    thaw(frozen.pid)
    wait_for(lambda: daemon.fetch("erlang.up").values[frozen.name] == 1, "the node to be back")


def test_erlang_restarted_node_comes_back_with_no_false_rate(cluster, observe):
    node = cluster.start("shop")
    daemon = observe(node.settings)

    def restart():
        node.kill()
        again = cluster.start("shop")
        again.eval("[erlang:bump_reductions(4000) || _ <- lists:seq(1, 100000)], ok")  # past the old count
        wait_for(lambda: again.eval("length(nodes(hidden))") == "1", "the agent to join again, unasked")

    assert not rate_crosses(restart, daemon, "erlang.reductions")


@pytest.mark.parametrize("settings, message", [
    ({"node": "shop"}, 'node "shop" is not of the form NAME@HOST'),
    ({"cookie": "x"}, "cookie_file"),
    ({"tiers": {"db": "a:b/1"}}, 'tiers needs "entry"'),
    ({"tiers": {"entry": "a:b"}}, '"a:b" is not of the form module:function/arity'),
    ({"tiers": {"entry": "a:'_'/1"}}, "is not of the form"),
    ({"tiers": {"entry": "a',halt(),'b:c/1"}}, "is not of the form"),
    ({"tiers": {"entry": "a:b/1", "db": ["c:d/0", "'a':b/1"]}}, "'a':b/1 is named twice"),
    ({"figures": {"mine": "a:b/1"}}, "a:b/1 must be a function of no arguments"),
    ({"figures": {"my own": "a:b/0"}}, "cannot be part of a metric's name"),
    ({"sample_one_in": 0}, "below the limit of 1"),
])
def test_erlang_wrong_settings_are_named(folder, settings, message):
    config = folder / "metricd.yaml"
    agents = {"runtime-vm": {"erlang": [{"node": SHOP, "cookie_file": "c", **settings}]}}
    config.write_text(json.dumps({"listen": ["unix:socket"], "agents": agents}))
    complaint = run("metricd", "--check", "-c", config, status=1).stderr
    assert message in complaint and "metricd.yaml:1" in complaint

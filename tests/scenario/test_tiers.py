"""Timing requests by tier, in a real node: see targets/shop.erl."""

import os
import signal
from pathlib import Path

import pytest

from rig.programs import wait_for

SHOP = "shop@localhost"
TIERS = {"entry": "shop:handle/1", "logic": "shop:place/2", "db": ["shop:write/1"]}
# Modules, old code, processes, patterns, traced processes, and the trace control word.
TRACES = """{erlang:module_loaded(metricd_tiers), erlang:check_old_code(metricd_tiers),
             [P || P <- processes() -- [self()], {_, {M, _, _}} <- [process_info(P, current_function)],
                   lists:member(M, [metricd_tiers, erl_eval, prim_eval])],
             [{M, F, A} || M <- erlang:loaded() -- [metricd_tiers], {F, A} <- M:module_info(functions),
                           erlang:trace_info({M, F, A}, all) =/= {all, false}],
             [P || P <- [new_processes | processes()], {flags, [_ | _]} <- [erlang:trace_info(P, flags)]],
             erlang:system_info(trace_control_word)}"""
NO_TRACES = "{false,false,[],[],[],0}"


@pytest.fixture
def node(cluster):
    shop = cluster.start("shop")
    shop.eval("shop:start()")
    return shop


@pytest.fixture
def time_tiers(node, start_daemon):
    def start(expected="tracing", **settings):
        daemon = start_daemon(**{"runtime-vm": {"erlang": [{**node.settings, "tiers": TIERS, **settings}],
                                                "timeout": "40s"}})
        await_state(daemon, expected)
        return daemon

    return start


def await_state(daemon, expected):
    wait_for(lambda: daemon.fetch("erlang.tier.state").values.get(SHOP) == expected, f"the state {expected}")


def by_tier(daemon, name):
    return {instance.removeprefix(f"{SHOP}/"): value for instance, value in daemon.fetch(name).values.items()}


def counts(daemon):
    return {tier: sum(histogram["counts"]) for tier, histogram in by_tier(daemon, "erlang.tier.time").items()}


def figure(daemon, name):
    return daemon.fetch(f"erlang.tier.{name}").values[SHOP]


def test_tiers_with_known_sleeps_concurrent_callers_and_a_cast(node, time_tiers):
    daemon = time_tiers()
    node.eval("shop:run(20, 10)")
    times = by_tier(daemon, "erlang.tier.time")
    dropped = figure(daemon, "dropped")  # two schedulers can draw the same number
    timed = 200 - dropped
    assert dropped <= 10 and counts(daemon) == {"entry": timed, "logic": timed, "db": timed}
    assert by_tier(daemon, "erlang.tier.calls") == {"entry": timed, "logic": timed, "db": 2 * timed}
    for tier, slept in ("entry", 35), ("logic", 30), ("db", 20):
        # With the cast, db would be half as much again; and without adding up its calls, half.
        assert times[tier]["sum"] / timed == pytest.approx(float(node.eval(f"shop:spent({tier})")) / 200, rel=0.15)
        filled = [bound for bound, count in zip(times[tier]["bounds"], times[tier]["counts"]) if count]
        assert filled[0] >= slept

    daemon.stop()
    wait_for(lambda: node.eval(TRACES) == NO_TRACES, "the node to be as it was")
    assert node.output == ""


def test_tiers_report_shows_count_mean_and_percentiles(node, time_tiers, watch):
    report = watch("pmrep", "-h", time_tiers().host, "-t", "0.2", ":erlang-tiers")
    assert report.until(lambda line: "Tier" in line).split()[-6:] == ["Tier", "count", "mean", "p50", "p95", "p99"]
    report.until(lambda line: f"{SHOP}/db" in line)
    node.eval("shop:run(1, 5)")
    seen = 0
    while seen < 5:
        row = report.until(lambda line: f"{SHOP}/db" in line and line.split()[-5] not in ("0", "N/A"))
        count, mean, p50, p95, p99 = map(float, row.split()[-5:])
        seen += count
        assert 20 <= p50 <= p95 <= p99 and 20 <= mean <= p99 * 1.15
    assert seen == 5


def test_tiers_leave_the_node_after_kill_9(node, time_tiers):
    assert node.eval(TRACES) == NO_TRACES
    daemon = time_tiers()
    node.eval("shop:rush(3)")
    assert node.eval(TRACES).startswith("{true,false,[<")
    children = [pid for file in Path(f"/proc/{daemon.pid}/task").glob("*/children") for pid in file.read_text().split()]
    children += [pid for child in children for pid in Path(f"/proc/{child}/task/{child}/children").read_text().split()]
    for pid in [daemon.pid, *children]:
        os.kill(int(pid), signal.SIGSTOP)  # so that none sees another die, and takes its leave in good order
    for pid in reversed(children):
        os.kill(int(pid), signal.SIGKILL)
    daemon.kill()
    wait_for(lambda: node.eval(TRACES) == NO_TRACES, "the node to be as it was")


def test_tiers_sample_one_request_in_n(node, time_tiers):
    daemon = time_tiers(sample_one_in=100)
    node.eval("shop:rush(5000)")
    assert counts(daemon) == {"entry": 50, "logic": 50, "db": 50}
    assert figure(daemon, "requests") == 5000


def test_tiers_count_exceptions_and_killed_requests_but_no_work_outside_one(node, time_tiers):
    daemon = time_tiers()
    node.eval("shop:write(fast), shop:crash(), shop:write(fast)")
    assert counts(daemon) == by_tier(daemon, "erlang.tier.exceptions") == {"entry": 1, "logic": 0, "db": 1}
    node.eval("exit(shop:stick(), kill)")  # which only some releases report as an exception
    wait_for(lambda: counts(daemon)["entry"] + figure(daemon, "dropped") == 2, "the killed request to end")


def test_tiers_drop_what_was_timed_by_a_clock_that_jumped(node, time_tiers):
    """Each erlang:now() is a microsecond after the last, so quick calls push that clock ahead."""
    daemon = time_tiers()
    node.eval("shop:hurry_clock(5000000), shop:rush(3)")
    assert (counts(daemon)["entry"], figure(daemon, "dropped")) == (0, 3)


def test_tiers_are_armed_again_after_a_reload(node, time_tiers):
    daemon = time_tiers()
    node.eval("code:purge(shop), {module, shop} = code:load_file(shop)")
    wait_for(lambda: figure(daemon, "rearms") == 3, "the patterns to be set again")
    node.eval("shop:run(1, 4)")
    assert by_tier(daemon, "erlang.tier.calls") == {"entry": 4, "logic": 4, "db": 8}


def test_tiers_stop_under_overload_and_resume_with_fewer_requests(node, time_tiers):
    daemon = time_tiers(event_limit=600)
    node.eval("shop:rush(20000)")
    await_state(daemon, "paused: too many trace events")
    assert figure(daemon, "overloads") == 1 and figure(daemon, "requests") < 20000
    await_state(daemon, "tracing")
    before = counts(daemon)["db"]
    node.eval("shop:rush(100)")
    assert figure(daemon, "one_in") == 10 and counts(daemon)["db"] == before + 10


def test_tiers_name_a_function_that_the_node_lacks(node, time_tiers):
    expected = "tracing, but the node has no function shop:write/9"
    daemon = time_tiers(expected, tiers={**TIERS, "db": "shop:write/9"})
    node.eval("shop:rush(2)")
    assert counts(daemon) == {"entry": 2, "logic": 2, "db": 0}
    assert daemon.fetch("erlang.tier.time").warning == f"{SHOP}: {expected}"


def test_tiers_work_beside_an_ordinary_tracer_and_give_way_to_a_rival(node, time_tiers):
    node.eval("""Tracer = spawn(shop, hang, []), erlang:trace(processes, true, [call, {tracer, Tracer}]),
                 erlang:trace_pattern({shop, write, 1}, true, [local])""")
    daemon = time_tiers()
    node.eval("shop:rush(3)")
    assert counts(daemon)["db"] == 3
    assert node.eval("process_info(Tracer, message_queue_len)") == "{message_queue_len,3}"

    node.eval("erlang:trace_pattern({shop, place, 2}, true, [{meta, Tracer}])")
    await_state(daemon, "waiting: someone else uses sequential tracing, or meta tracing of these functions")
    assert node.eval("[erlang:trace_info({shop, F, A}, meta) || {F, A} <- [{handle, 1}, {place, 2}]] == "
                     "[{meta, false}, {meta, Tracer}]") == "true"
    node.eval("erlang:trace_pattern({shop, place, 2}, false, [meta])")
    await_state(daemon, "tracing")
    daemon.stop()
    wait_for(lambda: node.eval("erlang:module_loaded(metricd_tiers)") == "false", "the module to leave")
    assert node.eval("erlang:trace_info({shop, write, 1}, traced)") == "{traced,local}"


def test_tiers_count_a_recursive_call_once_and_stop_at_a_loop(node, time_tiers):
    daemon = time_tiers(event_limit=10000000)
    node.eval("shop:handle({again, 50})")
    assert by_tier(daemon, "erlang.tier.calls") == {"entry": 1, "logic": 0, "db": 1}
    node.eval("shop:handle({again, 10001})")
    await_state(daemon, "paused: too many trace events")
    await_state(daemon, "tracing")


def test_tiers_stay_off_while_a_traced_loop_holds_its_stack(node, time_tiers):
    daemon = time_tiers(tiers={"entry": "shop:idle/0"}, event_limit=10000000)
    pid = node.eval("Loop = spawn(shop, idle, [])")
    rounds = "[Loop ! {ping, self()} || _ <- lists:seq(1, 11000)], [receive pong -> ok end || _ <- lists:seq(1, 11000)]"
    node.eval(f"{rounds}, ok")
    await_state(daemon, f"stopped: traced calls do not return in {pid}; name a callback, not a loop")
    stack = node.eval("process_info(Loop, stack_size)")
    assert node.eval(f"{rounds}, process_info(Loop, stack_size)") == stack
    node.eval("exit(Loop, kill)")
    await_state(daemon, "tracing")


def test_tiers_count_large_arguments_towards_an_overload(node, time_tiers):
    daemon = time_tiers(event_limit=600)
    node.eval("catch shop:handle(lists:seq(1, 1000000)), ok")
    await_state(daemon, "paused: too many trace events")


def test_tiers_stop_when_a_few_events_that_wait_take_much_memory(node, time_tiers):
    daemon = time_tiers(event_limit=10000000)
    node.eval("""{meta, Collector} = erlang:trace_info({shop, handle, 1}, meta), erlang:suspend_process(Collector),
                 [catch shop:handle(lists:seq(1, 250000)) || _ <- lists:seq(1, 12)],
                 erlang:resume_process(Collector)""")
    wait_for(lambda: figure(daemon, "overloads") == 1, "tracing to stop itself")


def test_tiers_pass_from_one_metricd_to_the_next(node, time_tiers):
    first = time_tiers()
    second = time_tiers("waiting: another metricd is timing this node's requests")
    node.eval("shop:rush(2)")
    assert counts(first)["db"] == 2 and "another metricd" in second.fetch("erlang.tier.time").error
    first.stop()
    await_state(second, "tracing")
    node.eval("shop:rush(3)")
    assert counts(second)["db"] == 3


def test_tiers_recover_when_their_process_is_killed(node, time_tiers):
    daemon = time_tiers()
    node.eval("shop:rush(2), Old = whereis(metricd_tiers), exit(Old, kill)")
    await_state(daemon, "tracing")
    node.eval("shop:rush(3), true = Old =/= whereis(metricd_tiers)")
    assert counts(daemon)["db"] == 3

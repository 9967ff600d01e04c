"""Agents in Python: what they can give, and that none harms another."""

import json
import random
import signal
import textwrap
from pathlib import Path

import pytest

from rig.daemon import fetch_all
from rig.extending import local_source
from rig.programs import json_lines, run, wait_for

FRAME = """\
import math, os, subprocess, sys, threading, time
from pathlib import Path
from metricd import Histogram
from metricd.agent import Agent, InstanceDomain
HERE = Path(__file__).parent
class Mine(Agent):
    def fetch(self, names):
        return eval((HERE / "{name}.fetch").read_text())
    def store(self, name, instance, value):
        if value == 13:
            raise ValueError("not that one")
        (HERE / "{name}.fetch").write_text(repr({{name: {{instance: value}} if instance else value}}))
agent = Mine()
add = agent.add_metric
{declarations}
agent.run()
"""


class Script:
    """Its fetch gives whatever expression the test last chose."""

    def __init__(self, folder, name, declarations=None, gives=None):
        self.path = folder / f"{name}.py"
        declarations = declarations or f'add("{name}.n", "u64", "counter", "count", help="A number")'
        self.path.write_text(FRAME.format(name=name, declarations=textwrap.dedent(declarations)))
        self.gives(gives or f'{{"{name}.n": 1}}')

    def gives(self, expression):
        self.path.with_suffix(".new").write_text(expression.strip())
        self.path.with_suffix(".new").replace(self.path.with_suffix(".fetch"))


def python(*scripts, **keys):
    return {"scripts": [script.path for script in scripts], "timeout": "30s", **keys}


def control(daemon, leaf, script):
    return daemon.fetch(f"python.control.{leaf}", status=None).values.get(script.path.name)


def answering(daemon, *names):
    """On a busy machine, a script may still be starting."""
    wait_for(lambda: all(daemon.fetch(name, status=None).values for name in names), "the scripts")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_every_type_and_its_description(folder, start_daemon, isolate):
    script = Script(folder, "all", """
        queues = InstanceDomain("queue", "Queues", label="q")
        for kind in ("i32", "u32", "i64", "u64", "float", "double", "string", "histogram"):
            add(f"all.one.{kind}", kind, "instant", "KiB / s", help="Short\\nAnd long", labels={"team": "a"})
            add(f"all.many.{kind}", kind, "discrete", indom=queues)
        add("all.costly", "u32", "instant", costly=True)
        """, """
        {**{f"all.{shape}.{kind}":
            value if shape == "one" else {"caf\u00e9": value, "none": None, os.fsdecode(b"\\xff"): value}
            for shape in ("one", "many") for kind, value in dict(
                i32=-2**31, u32=True, i64=-2**63, u64=2**64 - 1, float=0.5, double=3, string="a\\tb",
                histogram=Histogram([1, math.inf], [2, 3], 9.5)).items()}, "all.costly": 7.0}""")
    daemon = start_daemon(python=python(script, isolate=isolate))
    answering(daemon, "all.one.u32")
    found = daemon.fetch_all("-dtTl", "all")
    assert "all.costly" not in found and daemon.fetch("all.costly").value == 7
    for kind, value in dict(i32=-2**31, u32=1, i64=-2**63, u64=2**64 - 1, float=0.5, double=3, string="a\tb").items():
        assert found[f"all.one.{kind}"].value == value and found[f"all.one.{kind}"].fields["type"] == kind
        assert found[f"all.many.{kind}"].values == {"caf\u00e9": value, "\\xff": value}
    assert found["all.many.histogram"].values["caf\u00e9"] == found["all.one.histogram"].value
    assert found["all.one.histogram"].value.items() >= {"counts": [2, 3], "sum": 9.5}.items()
    one, many = found["all.one.u32"].fields, found["all.many.u32"].fields
    assert one.items() >= {"units": "Kbyte / sec", "help": "Short", "long_help": "And long"}.items()
    assert one["labels"]["team"] == "a"
    assert [many["indom"], many["semantics"], many["instances"][0]["labels"]["q"]] == ["queue", "discrete", "caf\u00e9"]


def test_a_wrong_value_or_declaration_costs_that_metric_alone(folder, start_daemon):
    script = Script(folder, "odd", """
        for leaf in ("good", "text", "negative", "large", "mapping", "failed", "missing", "nan"):
            add(f"odd.{leaf}", "u32", "instant")
        for leaf in ("single", "part", "keys"):
            add(f"odd.{leaf}", "u32", "instant", indom="thing")
        add("odd.huge", "float", "instant")
        add("odd.units", "u32", "instant", "furlong")
        """, """{"odd.good": 1, "odd.text": "1", "odd.negative": -1, "odd.large": 2**32, "odd.mapping": {"a": 1},
                 "odd.failed": OSError("no sensor"), "odd.nan": math.nan, "odd.single": 1,
                 "odd.part": {"a": 1, "b": []},
                 "odd.keys": {7: 1, "a\\0b": 2}, "odd.huge": 1e39, "odd.misspelt": 1}""")
    daemon = start_daemon(python=python(script))
    answering(daemon, "odd.good")
    assert {name[4:]: metric.error or metric.values for name, metric in daemon.fetch_all("odd").items()} == {
        "good": {None: 1}, "missing": {}, "nan": {}, "keys": {"7": 1, "a\\x5cx00b": 2},
        "text": "odd.text: this str does not fit the type u32",
        "negative": "odd.negative: this int does not fit the type u32",
        "large": "odd.large: a value does not fit the type u32",
        "huge": "odd.huge: a value does not fit the type float",
        "mapping": "odd.mapping needs a single value, as it has no indom, not dict",
        "single": "odd.single needs a mapping from instance names to values, not int",
        "part": "odd.part[b]: this list does not fit the type u32", "failed": "odd.failed: no sensor"}
    assert 'odd.units: units "furlong"' in control(daemon, "problem", script)
    wait_for(lambda: "fetch gave 'odd.misspelt', which add_metric has not added" in daemon.log)


def test_an_exception_costs_that_fetch_and_is_logged_once_in_full(folder, start_daemon):
    bad, good = Script(folder, "bad"), Script(folder, "good")
    daemon = start_daemon(python=python(bad, good), os={})
    answering(daemon, "bad.n", "good.n")
    pid = control(daemon, "pid", bad)
    for expression, error in 2 * [("1 / 0", "ZeroDivisionError: division by zero"), ("{}['x']", "KeyError: 'x'")]:
        bad.gives(expression)
        found = daemon.fetch_all("bad.n", "good.n", "hinv.ncpu")
        assert found["bad.n"].error == f"bad.py: line 8: {error}" and found["good.n"].value and found["hinv.ncpu"].value
    bad.gives("None")
    assert "fetch must return a mapping" in daemon.fetch("bad.n").error
    bad.gives("print('\\x1b[2J said') or {'bad.n': 5}")
    assert daemon.fetch("bad.n").value == 5 and control(daemon, "pid", bad) == pid
    wait_for(lambda: "agent python: bad.py: \\x1b[2J said\n" in daemon.log)
    assert daemon.log.count(f'File "{bad.path}", line 8, in fetch') == 2
    assert daemon.log.count("] ZeroDivisionError: division by zero") == 1


@pytest.mark.parametrize("hang", ["time.sleep(999)", "sum(iter(int, 1))"], ids=["asleep", "holding_the_gil"])
def test_a_script_that_hangs_delays_once_and_is_killed_with_its_children(folder, start_daemon, hang):
    bad, good = Script(folder, "bad"), Script(folder, "good")
    daemon = start_daemon(python=python(bad, good, timeout="2s", kill_after="3s"), os={})
    answering(daemon, "bad.n", "good.n")
    pids = [control(daemon, "pid", script) for script in (bad, good)]
    bad.gives(f"(HERE / 'child').write_text(str(subprocess.Popen(['sleep', '999']).pid)) and {hang}")
    for _ in range(2):
        found = daemon.fetch_all("bad.n", "good.n", "hinv.ncpu")
        assert found["bad.n"].error and found["good.n"].value and found["hinv.ncpu"].value
        bad.gives("{'bad.n': 2}")
    wait_for(lambda: daemon.fetch("bad.n").values == {None: 2}, "the restart")
    assert "bad.py: it did not answer within the timeout of 2s" in daemon.log
    assert "bad.py: it hung, and was killed" in daemon.log
    assert f'File "{bad.path}", line 8 in fetch' in daemon.log
    wait_for(lambda: not is_running(pids[0]) and not is_running(int((folder / "child").read_text())))
    assert (control(daemon, "restarts", bad), control(daemon, "pid", good)) == (1, pids[1])


def test_a_late_answer_is_dropped_and_the_script_is_used_again(folder, start_daemon):
    slow = Script(folder, "slow")
    daemon = start_daemon(python=python(slow, timeout="1s", kill_after="5m"))
    answering(daemon, "slow.n")
    slow.gives("any(time.sleep(0.02) for _ in iter((HERE / 'go').exists, True)) or {'slow.n': 666}")
    assert "did not answer" in daemon.fetch("slow.n").error
    wait_for(lambda: control(daemon, "up", slow) == 0)
    slow.gives("{'slow.n': 2}")
    (folder / "go").touch()
    assert wait_for(lambda: daemon.fetch("slow.n").values) == {None: 2} and control(daemon, "restarts", slow) == 0


@pytest.mark.parametrize("ending, text", [
    ("sys.exit(3)", "it exited with status 3"),
    ("os.kill(os.getpid(), 9)", "it was ended by signal 9 (Killed)"),
    ("os.write(3, b'\\xff' * 9) and time.sleep(99)", "it sent a frame of 4294967295 bytes"),
    ("os.write(3, b'\\2\\0\\0\\0VI') and time.sleep(99)", "its values for bad.n make no sense"),
])
def test_a_script_that_ends_is_started_again(folder, start_daemon, ending, text):
    bad, good = Script(folder, "bad"), Script(folder, "good")
    daemon = start_daemon(python=python(bad, good))
    answering(daemon, "bad.n", "good.n")
    pid = control(daemon, "pid", good)
    bad.gives(ending)
    found = daemon.fetch_all("bad.n", "good.n")
    assert found["bad.n"].error == f"bad.py: {text}" and found["good.n"].value == 1
    bad.gives("{'bad.n': 1}")
    answering(daemon, "bad.n")
    assert (control(daemon, "restarts", bad), control(daemon, "pid", good)) == (1, pid)


@pytest.mark.parametrize("change, crosses", [("None", True), ("self.new_epoch()", False), ("sys.exit()", False)])
def test_no_rate_crosses_a_new_epoch_or_a_restart(folder, start_daemon, watch, change, crosses):
    script = Script(folder, "mine")
    daemon = start_daemon(python=python(script))
    answering(daemon, "mine.n")
    watcher = watch("pmval", "-h", daemon.host, "-t", "0.2", "--format", "json", "mine.n")
    watcher.line()
    script.gives(f"(HERE / 'mine.fetch').write_text(repr({{'mine.n': 10**9}})) and {change} or {{'mine.n': 10**9}}")
    assert bool(json_lines(watcher.until(lambda line: '"value":0}' not in line))[0]["values"]) == crosses
    assert '"value":0}' in watcher.until(lambda line: '"value"' in line)


@pytest.mark.parametrize("text, problem", [
    ("def broken(:\n", "it exited with status 1: SyntaxError: invalid syntax"),
    ("print('hello')\n", "it ended without calling run() on its agent"),
    (FRAME.format(name="x", declarations="add('2fast', 'u32', 'instant')"), "ValueError: '2fast' is not a metric name"),
    (FRAME.format(name="x", declarations="add('a.b', 'int', 'instant')"), "ValueError: a.b: 'int' is not one of i32,"),
], ids=["syntax", "no_run", "name", "type"])
def test_a_script_that_cannot_start_says_why(folder, start_daemon, text, problem):
    bad, good = Script(folder, "bad"), Script(folder, "good")
    bad.path.write_text(text)
    daemon = start_daemon(python=python(bad, good))
    wait_for(lambda: problem in control(daemon, "problem", bad), problem)
    answering(daemon, "good.n")
    Script(folder, "bad")
    answering(daemon, "bad.n")


def test_metrics_come_and_go_and_can_be_stored(folder, start_daemon):
    script = Script(folder, "live", """
        add("live.n", "u32", "instant", writable=True)
        add("live.limit", "double", "instant", indom="queue", writable=True)
        """)
    daemon = start_daemon(python=python(script))
    answering(daemon, "live.n")
    run("pmstore", "-h", daemon.host, "live.n", 7)
    assert daemon.fetch("live.n").value == 7
    assert "live.py: not that one" in run("pmstore", "-h", daemon.host, "live.n", 13, status=1).stderr
    run("pmstore", "-h", daemon.host, "-f", "-i", "mail", "live.limit", 0.25)
    assert daemon.fetch("live.limit").values == {"mail": 0.25}

    script.gives("self.remove_metric('live.limit') or "
                 "threading.Timer(0, add, ['live.limit.now', 'i32', 'instant']).start() or {'live.n': 8}")
    assert daemon.fetch("live.n").value == 8
    script.gives("{'live.limit.now': -1}")
    answering(daemon, "live.limit.now")


def test_any_mix_of_metrics_instances_and_gaps_arrives_as_given(folder, start_daemon):
    """One script is asked for set after set, since it remembers how it packed the last."""
    chance = random.Random(1)
    kinds = {f"mix.m{number:02}": (chance.choice(["u64", "i64", "double", "string"]), chance.random() < 0.3)
             for number in range(24)}
    script = Script(folder, "mix", f"for name, (kind, many) in {kinds}.items(): "
                                   "add(name, kind, 'instant', indom='x' if many else None)", "{'mix.m00': None}")
    daemon = start_daemon(python=python(script))
    wait_for(lambda: control(daemon, "up", script))

    def value(kind, gaps):
        number = {"u64": chance.getrandbits(64), "i64": -chance.getrandbits(63)}.get(kind, chance.random())
        return None if chance.random() < gaps else str(number) if kind == "string" else number

    for turn in range(24):
        gaps = chance.choice([0, 0.2])
        given = {name: {instance: value(kind, gaps) for instance in chance.sample("abcd", chance.randrange(5))}
                 if many else value(kind, gaps) for name, (kind, many) in kinds.items()}
        wanted = list(kinds) if turn % 3 else chance.sample(list(kinds), chance.randint(1, 23))
        script.gives(repr(given))
        assert {name: metric.values for name, metric in daemon.fetch_all(*wanted).items()} == {
            name: {key: datum for key, datum in (given[name] if kinds[name][1] else {None: given[name]}).items()
                   if datum is not None} for name in wanted}


def test_instances_keep_their_ids_whichever_metrics_are_fetched(folder, start_daemon):
    script = Script(folder, "ids", "for leaf in 'ab': add(f'ids.{leaf}', 'u32', 'counter', indom='x')",
                    "{'ids.a': {'one': 1, 'two': 2}, 'ids.b': {'two': 2, 'three': 3}}")
    daemon = start_daemon(python=python(script))
    answering(daemon, "ids.a")
    outputs = [run("pminfo", "-h", daemon.host, "-f", name).stdout for name in ("ids.a", "ids.b", "ids.a", "ids.b")]
    assert outputs[:2] == outputs[2:] and all('inst [1 or "two"]' in output for output in outputs)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_no_script_outlives_the_daemon(folder, start_daemon, how):
    script = Script(folder, "mine", "threading.Thread(target=time.sleep, args=[999]).start()")
    daemon = start_daemon(python=python(script))
    wait_for(lambda: control(daemon, "up", script))
    pid = control(daemon, "pid", script)
    daemon.process.send_signal(how)
    daemon.process.wait()
    wait_for(lambda: not is_running(pid))


def test_a_script_has_its_own_process_in_a_client_too(folder):
    bad, good = Script(folder, "bad", gives="os._exit(1)"), Script(folder, "good", gives="{'good.n': int(sys.argv[1])}")
    scripts = ["bad.py", {"file": "good.py", "arguments": [42]}]
    source = local_source(folder, python={"scripts": scripts, "timeout": "30s"})
    found = fetch_all(source, "bad", "good")
    assert found["good.n"].value == 42 and found["bad.n"].error == "bad.py: it exited with status 1"
    assert bad.path.exists() and not list(good.path.parent.glob("__pycache__"))


def test_scripts_of_another_user_get_the_capabilities(as_root, folder, start_daemon):
    script = Script(folder, "caps", "add('caps.status', 'string', 'instant')",
                    "{'caps.status': Path('/proc/self/status').read_text()}")
    daemon = start_daemon(theirs=python(script, module="python", user="nobody", capabilities=["dac_read_search"]))
    answering(daemon, "caps.status")
    status = daemon.fetch("caps.status").value
    assert "Uid:\t65534\t" in status and "CapEff:\t0000000000000004" in status and "SigBlk:\t0000000000000000" in status
    assert daemon.fetch("python.theirs.up").values == {"caps.py": 1}


@pytest.mark.parametrize("keys, text", [
    ({"scripts": ["absent.py"]}, "absent.py: No such file"),
    ({"scripts": ["a.py", "a.py"]}, 'two scripts are called a.py: give one another "name"'),
    ({"scripts": "a.py", "interpreter": "/nonexistent"}, "the interpreter /nonexistent: No such file"),
    ({"script": "a.py"}, 'did you mean "scripts"'),
])
def test_a_wrong_configuration(folder, keys, text):
    Script(folder, "a")
    (folder / "config").write_text(json.dumps({"listen": "unix:s", "agents": {"python": keys}}))
    assert text in run("metricd", "--check", "-c", folder / "config", status=1).stderr

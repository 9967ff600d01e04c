"""dbpmda: its commands, what a check finds, and that it finds nothing in the agents that we ship."""

import json
import re

import pytest

from rig.programs import BUILD, json_lines, run
from rig.puppet import TEST_AGENTS

SCRIPT = """
import itertools, os
from metricd import Histogram
from metricd.agent import Agent

class Mine(Agent):
    fetches = itertools.count()
    stored = {"a b": 1, "c": 2}
    def fetch(self, names):
        n = next(self.fetches)
        return {%s}
    def store(self, name, instance, value):
        self.stored[instance] = value

agent = Mine()
add = agent.add_metric
%s
agent.run()
"""
PATIENT = ("-k", "timeout: 60s")


@pytest.fixture
def script(folder):
    def write(values='"mine.n": n, "mine.deep.limit": self.stored', declarations="""
add("mine.n", "u64", "counter", "count", help="Fetches\\nAll of them")
add("mine.deep.limit", "u32", "instant", indom="queue", help="Limits", writable=True)"""):
        (folder / "mine.py").write_text(SCRIPT % (values, declarations))
        return folder / "mine.py"

    return write


def findings(*arguments, status=1, **options):
    lines = json_lines(run("dbpmda", "--format", "json", "-t", "10ms", *arguments, status=status, **options).stdout)
    return [(line["severity"], line["metric"], line["message"]) for line in lines]


def test_every_shipped_agent_passes_its_check(folder):
    done = run("dbpmda", *PATIENT, "check", status=None,
               env={"METRICD_MMV_DIRECTORY": f"{folder}/mmv", "PCP_TMP_DIR": str(folder)})
    checked = {line.split(":")[0] for line in done.stdout.splitlines() if " samples: 0 errors" in line}
    shipped = {path.stem for path in (BUILD / "lib/metricd/agents").glob("*.so")}
    assert done.returncode == 0 and checked == shipped >= {"os", "mmv", "python", "openmetrics"}, done.stdout


def test_a_session(script):
    commands = f"""\ufeff# As a Windows editor would save it\r
        open {script()} {{timeout: 60s}}\r
        list mine
        children mine
        desc mine.n
        text mine.n
        instance queue
        store mine.deep.limit["a b"] 7
        fetch mine.deep.limit[c]
        close
        status
        quit
        help"""
    assert run("dbpmda", input=commands).stdout == """\
mine.deep.limit [Limits]
mine.n [Fetches]
non-leaf deep
    leaf n

mine.n
    Data Type: 64-bit unsigned int  InDom: PM_INDOM_NULL
    Semantics: counter  Units: count

mine.n
Help:
Fetches
All of them
inst [0 or "a b"]\x20
inst [1 or "c"]\x20

mine.deep.limit
    inst [0 or "a b"] value 7

mine.deep.limit
    inst [1 or "c"] value 2
Agent: none is open
Timer: off
"""


def test_timing_and_pcps_spellings(script):
    commands = [f"open dso {TEST_AGENTS}/fault-none.so small_init 253", "timer on", "traverse small", "timer off",
                f"open pipe /usr/bin/python3 {script()}", "wait 0.01", "time 20 mine", "fetch mine.n"]
    lines = run("dbpmda", "-ie", input="\n".join(commands)).stdout.splitlines()
    assert lines[2:5] == ["dbpmda> traverse small", "small.mib [RAM]", "small.total [RAM]"]
    assert lines[5].startswith("Timer: ")
    assert lines[10].startswith("3 values, 0 failed metrics; first fetch ") and lines[-1] == "    value 21"


def test_a_bad_command_is_explained_and_the_rest_are_run(script):
    done = run("dbpmda", *PATIENT, script(), "fech", "fetch mine.m", "store mine.n 1", "store mine.n", 'fetch "a',
               "instance mine.n", "close", "list", "open nothing.so", "open oss", "status", status=1)
    assert done.stdout.startswith("Agent: none")
    assert [line.removeprefix("dbpmda: ") for line in done.stderr.splitlines()] == [
        'unknown command "fech"; did you mean fetch?', "mine.m: Unknown metric name; did you mean mine.n?",
        "mine.n: the metric is read-only", "usage: store METRIC VALUE", "a quote is not closed",
        '"mine.n" is no instance domain, nor a metric with one', "list: no agent is open; use open AGENT",
        "nothing.so: No such file or directory", 'command line:1: unknown agent "oss"; did you mean "os"?']


def test_a_check_finds_each_kind_of_mistake(script):
    path = script('"a.falls": 9 - n, "a.fine": n, "a.waits": Histogram([1], [9 - n], 0), "a.churn": {str(n): 1}, '
                  '"a.blank": {"": 1}, "a.broken": OSError("no sensor"), '
                  '"a.grows": dict.fromkeys("abcdef"[:n + 1], 1)', """
for name in ("a.falls", "a.fine", "a.Fine", "a.broken", "loose", "metricd.mine"):
    add(name, "u32", "counter", "count", help="Help")
for name in ("a.churn", "a.blank", "a.grows"):
    add(name, "u32", "instant", indom=name, help="Help")
add("a.waits", "histogram", "counter", "ms", help="Help")
add("a.mute", "u32", "instant")
add("a.rate", "u32", "counter", "byte / sec", help="Help")
add("a.wait_ms", "u32", "instant", "sec", help="Help")
add("a.sent_bytes", "u32", "instant", "count", help="Help")
add("a.far", "u32", "instant", "furlong", help="Help")""")
    found = findings(*PATIENT, "check", path)
    assert {severity for severity, _, _ in found} == {"error"}
    assert sorted((metric, re.split(":|,? mean", message)[0]) for _, metric, message in found) == [
        ("a.blank", "an instance has no name"), ("a.broken", "a.broken"), ("a.churn", "its instances are unstable"),
        ("a.falls", "it is a counter, but fell from 9 to 8"), ("a.fine", "its name differs only in case from a.Fine"),
        ("a.mute", "it has no help"), ("a.rate", "it is a counter in byte / sec"),
        ("a.sent_bytes", "its name says byte, but its units are count"),
        ("a.wait_ms", "its name says millisec, but its units are sec"),
        ("a.waits", "it is a counter, but fell from count=9"),
        ("loose", "its name is in no subtree, such as mine.loose"),
        ("metricd.mine", "its name is in the daemon's own subtree"), ("mine.py", "a metric is left out")]
    assert findings(*PATIENT, "check", script(), status=0) == []
    restless = script('"mine.n": self.new_epoch() or n')
    assert findings(*PATIENT, "check", restless) == [
        ("error", "mine.n", "its source restarts at every fetch, so it can have no rate")]


def test_a_check_finds_instances_that_are_numbered_by_position():
    found = findings("check", TEST_AGENTS / "careless.so")
    assert [(metric, message.split(",")[0]) for _, metric, message in found] == [
        ("careless.shuffled", "its instances are unstable: ids changed between 5 of the samples"),
        ("careless.twins", 'two instances are called "twin"')]


@pytest.mark.parametrize("fault, text", [
    ("bad_name", '"small.2x" is not a metric name'), ("bad_units", 'units "furlong"'),
    ("other_major", "was built for agent ABI 2."), ("crash", "the agent crashed, with signal 9")])
def test_an_agent_that_cannot_be_loaded(fault, text):
    (severity, _, message), = findings("check", TEST_AGENTS / f"fault-{fault}.so", TEST_AGENTS / "fault-none.so")
    assert severity == "error" and text in message


def test_a_crash_in_a_command_is_reported_and_survived():
    done = run("dbpmda", TEST_AGENTS / "careless.so", "store careless.fatal 1", f"open {TEST_AGENTS}/fault-none.so",
               "children", status=1)
    assert (done.stderr, done.stdout) == ("dbpmda: the agent crashed, with signal 9 (Killed)\n", "non-leaf small\n")


def test_the_agents_of_a_configuration(folder, script):
    (folder / "config").write_text(json.dumps({"agents": {
        "mine": {"module": "python", "scripts": script().name, "timeout": "60s"},
        "small": {"path": str(TEST_AGENTS / "fault-none.so")}}}))
    assert run("dbpmda", "-c", folder / "config", "-t", "1ms", "-s", 3, "check").stdout == (
        "mine: 6 metrics in 3 samples: 0 errors, 0 warnings\nsmall: 2 metrics in 3 samples: 0 errors, 0 warnings\n")
    assert run("dbpmda", "-c", folder / "config", "small", "children").stdout == "non-leaf small\n"

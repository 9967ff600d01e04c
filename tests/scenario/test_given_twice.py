"""What is given twice is served once if it agrees, and reported if it does not; and different names stay different."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from rig.daemon import fetch_all
from rig.extending import local_source, run_python
from rig.programs import run
from rig.puppet import TEST_AGENTS


def read_texts(folder, sources):
    """Each source is a list of the texts of its files. Returns the metrics, and each source's problem."""
    for name, texts in sources.items():
        (folder / name).mkdir()
        for number, text in enumerate(texts):
            (folder / name / f"{number}.prom").write_text(f"{text}\nfine_{number} 1\n")
    listed = [{"name": name, "path": name} for name in sources]
    found = fetch_all(local_source(folder, openmetrics={"sources": listed, "timeout": "60s"}), "-dt", "openmetrics")
    assert all(found[f"openmetrics.{name}.fine_0"].value == 1 for name in sources)
    return ({name.removeprefix("openmetrics."): metric for name, metric in found.items()},
            found["openmetrics.control.problem"].values)


HISTOGRAM = '# TYPE a histogram\na_bucket{le="1"} 2\na_bucket{le="+Inf"} 3\n'


def test_an_exporter_may_repeat_itself(folder):
    same = '# HELP a Help\n# TYPE a counter\na{x="1"} 5'
    found, problems = read_texts(folder, {
        "same": [f"{same}\n{same}", same], "points": ["a 1 100\na 3 300\na 2 200"],
        "buckets": [HISTOGRAM + 'a_bucket{le="1.0"} 2\na_count 3\na_sum 4\na_sum 4'], "late": ["a 1\n# TYPE a gauge"]})
    assert set(problems.values()) == {""}
    assert (found["same.a"].values, found["points.a"].value, found["late.a"].value) == ({"x:1": 5}, 3, 1)
    assert found["buckets.a"].value.items() >= {"counts": [2, 1], "sum": 4}.items()


def test_an_exporter_that_contradicts_itself_is_reported(folder):
    """Each case has its texts, the values that are left of `a` or None if it is left out, and the report."""
    cases = {
        "series": (['a{x="1",y="2"} 1\na{x="3"} 3\na{y="2",x="1",z=""} 2\na{x="1",y="2"} 1'], {"x:3": 3}, "twice"),
        "single": (["a 1\na 2"], {}, "given twice with different values"),
        "instant": (["a 1 100\na 2 100"], {}, "given twice with different values"),
        "files": (["a 1", "a 2"], {}, "given twice with different values"),
        "type": (["# TYPE a counter\n# TYPE a gauge\na 1"], None, "0.prom: line 2: its type differs"),
        "types": (['# TYPE a gauge\na{f="0"} 1', '# TYPE a counter\na{f="1"} 1'], None, "1.prom: line 1: its type"),
        "late": (["a 1\n# TYPE a counter"], None, "its type is given only after"),
        "help": (["# HELP a First\n# HELP a Second\na 1"], {None: 1}, "line 2: its help differs"),
        "label": (['a{x="",x="1"} 1'], None, "it has a label twice"),
        "bucket": ([HISTOGRAM + 'a_bucket{le="1.0"} 1'], {}, "one of its buckets has two different counts"),
        "open": (['# TYPE a histogram\na_bucket{le="1"} 2'], {}, "needs a +Inf bucket or a count"),
    }
    found, problems = read_texts(folder, {name: texts for name, (texts, _, _) in cases.items()} | {
        "count": [HISTOGRAM + "a_count 9"], "sum": [HISTOGRAM + "a_sum 1\na_sum 2"]})
    for name, (_, values, report) in cases.items():
        assert report in problems[name] and report in found[f"{name}.fine_0"].warning, name
        assert (found[f"{name}.a"].values if f"{name}.a" in found else None) == values, name
    assert found["help.a"].fields["help"] == "First"
    assert found["count.a"].value["counts"] == [2, 1] and "count differs from its +Inf bucket" in problems["count"]
    assert found["sum.a"].value["sum"] is None and "given twice" in problems["sum"]


def test_a_c_agent_that_gives_an_instance_two_values_is_reported(start_daemon, puppet):
    daemon = start_daemon(p=puppet.config())
    (puppet.folder / "items").write_text("1 0 0 a\n1 0 0 a\n")
    level = daemon.fetch("p.item.level")
    assert (level.values, level.warning) == ({"a": 1}, "")
    (puppet.folder / "items").write_text("1 0 0 a\n2 0 0 b\n3 0 0 a\n")
    level = daemon.fetch("p.item.level")
    assert level.values == {"a": 3, "b": 2} and "two different values for one instance" in level.warning
    assert "two different values" in daemon.log


def test_targets_that_disagree_are_reported(folder):
    found = fetch_all(local_source(folder, rivals={"path": TEST_AGENTS / "rivals.so"}), "rivals")
    assert (found["rivals.single"].values, found["rivals.each"].values) == ({}, {"agreed": 7})
    assert all("two targets gave different ones" in metric.warning for metric in found.values())


def read_script(folder, declarations, values):
    (folder / "a.py").write_text("from metricd.agent import Agent\nclass Mine(Agent):\n"
                                 f"    def fetch(self, names): return {values}\n"
                                 f"agent = Mine()\nadd = agent.add_metric\n{declarations}\nagent.run()\n")
    return fetch_all(local_source(folder, python={"scripts": ["a.py"], "timeout": "60s"}), "-l", "a", "python")


def test_a_script_that_gives_an_instance_or_a_label_twice_is_reported(folder):
    found = read_script(folder, 'add("a.n", "u32", "instant", indom="d")\n'
                        'add("a.labelled", "u32", "instant", labels={1: "x", "1": "y"})', '{"a.n": {1: 5, "1": 6}}')
    assert "two instances are called 1" in found["a.n"].error
    assert "each key once" in found["python.control.problem"].values["a.py"] and "a.labelled" not in found


def test_an_mmv_file_with_two_places_for_one_value_is_reported(folder):
    (folder / "mmv").mkdir()
    run_python("""
        from metricd.mmv import Metrics
        with Metrics("shop", keep=True) as shop:
            for count, instance in enumerate(("twin-1", "alone", "twin-2")):
                shop.counter("orders", instance).add(count)
        """, env={"METRICD_MMV_DIRECTORY": str(folder / "mmv")})
    (folder / "mmv/shop").write_bytes((folder / "mmv/shop").read_bytes().replace(b"twin-2", b"twin-1"))
    found = fetch_all(local_source(folder, mmv={"directory": "mmv", "timeout": "60s"}), "mmv")
    assert found["mmv.shop.orders"].values == {"alone": 1}
    assert "the file has it twice" in found["mmv.control.problem"].values[f"{folder}/mmv/shop"]


@pytest.mark.parametrize("text", ["labels: {site: a, site: b}", "agents: {os: {}, os: {}}", "user: a\nuser: b",
                                  "agents: {os: {timeout: 1s, 'timeout': 2s}}"])
def test_a_key_given_twice_in_the_configuration_is_refused(folder, text):
    (folder / "config").write_text(f"listen: unix:s\n{text}\n")
    assert "was already given on line" in run("metricd", "--check", "-c", folder / "config", status=1).stderr


def test_labels_keep_their_types_and_texts(folder):
    labels = {"sites": ["troms\u00f8", 1.5, None, {"\u6771\u4eac": [True, "\x1b\x7f\u202e"]}], "n": 7,
              "path": "C:\\xampp\\\u00f8", "C:\\x": "a\0\u00f8\U0001f600", "quote": "it's \"a:b\""}
    found = read_script(folder, f'add("a.n", "u32", "instant", labels={labels!r})', '{"a.n": 1}')
    assert json.dumps({key: found["a.n"].fields["labels"].get(key) for key in labels}) == json.dumps(labels)


def test_names_that_are_not_ascii_stay_apart_on_the_way_in_and_out(folder, start_daemon, start_proxy):
    names = ["\u6e29\u5ea6", "\u6e7f\u5ea6", "t\u00f8", "t\u00e5", "t\u00d8", "t\u00f8.a", "t\u00f8_a", "t\u00f8-a",
             "\U0001f600", "\U0001f601"]
    keys = ",".join(f'"{name}"="{number}"' for number, name in enumerate(names))
    (folder / "t.prom").write_text("".join(f'{{"{name}_bytes"}} {number}\n' for number, name in enumerate(names))
                                   + f"labelled{{{keys}}} 100\n")
    daemon = start_daemon(openmetrics={"sources": {"name": "t", "path": folder / "t.prom"}, "timeout": "60s"})
    found = daemon.fetch_all("-l", "openmetrics.t")
    labels = found.pop("openmetrics.t.labelled").fields["instances"][0]["labels"]
    assert [labels[name] for name in names] == [str(number) for number in range(len(names))]
    assert sorted(metric.value for metric in found.values()) == list(range(len(names)))
    assert found["openmetrics.t.tu00f8_bytes"].fields["units"] == "byte"

    page = start_proxy("-h", daemon.host).request("/metrics?metric=openmetrics.t").body.decode()
    samples = {each.value: each for family in text_string_to_metric_families(page) for each in family.samples}
    assert sorted(samples) == [*range(len(names)), 100]
    assert samples[100].labels.items() >= {"u6e29u5ea6": "0", "u6e7fu5ea6": "1", "tu00f8": "2", "tu00e5": "3"}.items()
    assert not any(key.startswith("exported_") for key in samples[100].labels)


def test_the_os_agent_gives_nothing_twice_on_this_machine():
    found = fetch_all("-L", "--all")
    assert len(found) > 900 and [name for name, metric in found.items() if "two different" in metric.warning] == []

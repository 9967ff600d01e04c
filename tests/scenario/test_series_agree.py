"""On random recordings, every client gives the values over time that a plain model does, and so they all agree."""

import csv
import random

import pytest

from rig import series_model as model
from rig.archives import START, since_start
from rig.programs import json_lines, run
from rig.proxy import points
from rig.series_model import METRICS, Recording, Step

SECONDS = 400
NAMES = [metric.name for metric in METRICS]


class Case:
    """A recording, a window of whole steps in it, and some of its metrics in some order."""

    def __init__(self, seed, archive):
        self.chance = random.Random(seed)
        self.recording = Recording(seed, SECONDS)
        self.recording.script.write(archive)
        self.archive = archive
        self.step = [2, 5, 10, 30, 60][seed % 5]
        self.first = (-START) % self.step + self.step * self.chance.randrange(1, 1 + 60 // self.step)
        self.last = self.first + (SECONDS - 130) // self.step * self.step
        self.steps = [Step(begin, begin + self.step) for begin in range(self.first, self.last, self.step)]
        self.window = ["-S", f"@{START + self.first}", "-T", f"@{START + self.last}"]
        self.options = ["-a", archive, *self.window, "-t", self.step]

    def companies(self):
        """A metric's values must not depend on what is asked for with it."""
        return [NAMES, self.chance.sample(NAMES, 3), [self.chance.choice(NAMES)]]

    def expected(self, rule, names, figure=None):
        return {(metric.name, instance[1], step.end): value[figure] if figure else value
                for metric in METRICS if metric.name in names for step in self.steps
                for instance, value in rule(metric, self.recording, step).items()}

    def after_first(self, values):
        return {key: value for key, value in values.items() if key[2] > self.first}


@pytest.fixture(scope="module", params=range(10))
def case(request, tmp_path_factory):
    return Case(request.param, tmp_path_factory.mktemp("series") / "archive")


def assert_same(shown, expected, precision=1e-7):
    assert expected
    wrong = [(key, shown.get(key), expected.get(key)) for key in sorted(shown.keys() | expected.keys())
             if key not in shown or key not in expected or shown[key] != pytest.approx(expected[key], precision, 1e-6)]
    assert not wrong, f"{len(wrong)} of {len(expected)} differ: {wrong[:3]}"


def values_of(output):
    return {(line["name"], entry["instance"] or "", round(since_start(line["time"]))): entry["value"]
            for line in json_lines(output) for entry in line.get("values", []) if entry["value"] is not None}


def test_pmval_in_plain_steps(case):
    for names in case.companies():
        shown = values_of(run("pmval", "--format", "json", *case.options, *names).stdout)
        assert_same(case.after_first(shown), case.expected(model.plain, names))


@pytest.mark.parametrize("figure", ["min", "mean", "max"])
def test_pmval_reducing(case, figure):
    for names in case.companies():
        shown = values_of(run("pmval", "--format", "json", "--reduce", figure, *case.options, *names).stdout)
        assert_same(shown, case.expected(model.reduced, names, figure))


@pytest.mark.parametrize("mode, rule, figure", [([], model.plain, None), (["--reduce", "mean"], model.reduced, "mean")])
def test_pmrep(case, mode, rule, figure):
    for names in case.companies():
        table = run("pmrep", "-o", "csv", "-X", "instance", "-P", 9, "-f", "%s", *mode, *case.options, *names).stdout
        heading, *rows = csv.reader(table.splitlines())
        shown = {}
        for time, instance, *cells in (row for row in rows if row != heading):
            for name, cell in zip(heading[2:], cells):
                has_instances = METRICS[NAMES.index(name)].indom
                if cell:
                    shown[name, instance if has_instances else "", int(time) - START] = float(cell)
        assert_same(case.after_first(shown), case.expected(rule, names, figure))


def test_pmie(case):
    for names in case.companies():
        rules = "".join(f"'{name}' = {name};\n" for name in names)
        shown = values_of(run("pmie", "-v", "--format", "json", *case.options, input=rules).stdout)
        assert_same(case.after_first(shown), case.expected(model.plain, names))


def test_the_chart_api(case, start_proxy):
    proxy = start_proxy("-a", case.archive)
    for names in case.companies():
        figure = proxy.get("charts", metric=names, start=START + case.first + 1, to=START + case.last, step=case.step,
                           top=200)
        assert figure["step"] == case.step
        for kind in ("min", "mean", "max"):
            shown = {(series["metric"], series["instance"] or "", round(time)): value
                     for chart in figure["charts"] for series in chart["series"]
                     for time, value in points(figure, series, kind).items()}
            assert_same(shown, case.expected(model.reduced, names, kind), precision=1e-5)


def test_pmlogsummary(case):
    for names in case.companies():
        lines = json_lines(run("pmlogsummary", "-bmMy", "--format", "json", *case.window, case.archive, *names).stdout)
        shown, expected = {}, {}
        for line in (line for line in lines if line["count"]):
            is_counter = METRICS[NAMES.index(line["name"])].semantics == "counter"
            mean = line["time_average" if is_counter else "stochastic_average"]
            for kind, value in {"min": line["minimum"], "mean": mean, "max": line["maximum"]}.items():
                shown[line["name"], line["instance"] or "", kind] = value
        for metric in (metric for metric in METRICS if metric.name in names):
            for instance, figures in model.summary(metric, case.recording, case.first, case.last).items():
                expected.update({(metric.name, instance[1], kind): value for kind, value in figures.items()})
        assert_same(shown, expected)


def test_a_derived_metric_is_reduced_as_its_operand_is(case):
    (case.archive.parent / "derived").write_text("".join(f"same.{name} = {name}\n" for name in NAMES[:3]))
    output = run("pmval", "--format", "json", "--derived", case.archive.parent / "derived", "--reduce", "mean",
                 *case.options, *(f"same.{name}" for name in NAMES[:3])).stdout
    shown = {(name.removeprefix("same."), *rest): value for (name, *rest), value in values_of(output).items()}
    assert_same(shown, case.expected(model.reduced, NAMES[:3], "mean"))
